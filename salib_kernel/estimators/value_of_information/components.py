"""The conditional means and the simulated outcomes of one fitted component of the benefits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from salib_kernel.estimators.monte_carlo.averaging import ExpansionAverager
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_conditional_mean
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.intervals import DETECTION_LIMIT
from salib_kernel.surrogates.benefits import FittedContrast
from salib_kernel.surrogates.fit import ProjectedFunctions
from salib_kernel.surrogates.functions import FunctionBatch

# What the expansion misses of a main effect is small. So it is computed at this many times fewer
# values of the input, each with this many times more points, and is interpolated between them.
REMAINDER_THINNING = 4


@dataclass(frozen=True, eq=False)
class ComponentSimulator:
    """The surrogate of one component, or its replicates.

    Attributes
    ----------
    component
        The fit, and its coefficients in the benefits.
    simulator
        The functions, with the noise.
    replicate_indices
        Shape (replicates,). The function that stands for this component in each joint replicate of
        all the components.
    """

    component: FittedContrast
    simulator: OutputSimulator
    replicate_indices: np.ndarray

    def project_on_expansion(self) -> Self:
        """Return the component with its functions replaced by their projection on an expansion."""
        functions = FunctionBatch(self._projection.expansion)
        return replace(self, simulator=replace(self.simulator, functions=functions))

    def compute_conditional_mean(
        self, averager: ExpansionAverager, fixed_values: Mapping[int, np.ndarray], point_count: int
    ) -> np.ndarray:
        """Compute the mean of the component given some of the inputs.

        Independent inputs are integrated exactly out of the projection on an expansion. The
        remainder is integrated by quasi-Monte Carlo.

        Parameters
        ----------
        averager
            It holds the joint distribution of the inputs.
        fixed_values
            The values to condition on, of shape (values,), by input index. If it is empty, the
            result is the unconditional mean, as one value.
        point_count
            The number of points over which the other inputs are averaged.

        Returns
        -------
        numpy.ndarray
            Shape (replicates, values).
        """
        expansion, remainder, _ = self._projection
        means = averager.compute_conditional_mean(expansion, fixed_values, point_count)
        if remainder is not None:
            means = means + self._average_remainder(remainder, averager, fixed_values, point_count)
        return means[self.replicate_indices]

    def simulate_outcomes(
        self, columns: Sequence[np.ndarray], noise_uniforms: np.ndarray
    ) -> np.ndarray:
        """Simulate the component with its noise at `columns`, as (replicates, points)."""
        return self.simulator.simulate_outputs(columns, noise_uniforms)[self.replicate_indices]

    def estimate_undetected_scale(self, includes_interactions: bool) -> float:
        """Return the standard deviation of an effect that the fit may have missed.

        The variance of a main effect is at most the detection limit. With `includes_interactions`,
        it may also be as large as the cross-validated MSE less the noise.
        """
        fit = self.component.fit
        column = self.component.column
        mse = fit.cv_mse[column]
        variance = DETECTION_LIMIT * mse / fit.training.design.effective_sample_size
        if includes_interactions:
            variance = max(variance, mse - fit.irreducible_variance[column])
        return float(np.sqrt(variance))

    def _average_remainder(
        self,
        remainder: FunctionBatch,
        averager: ExpansionAverager,
        fixed_values: Mapping[int, np.ndarray],
        point_count: int,
    ) -> np.ndarray:
        """Return the mean of `remainder` given `fixed_values`, with shape (functions, values).

        The remainder consists of interactions, so the error of common points would act as an effect
        of the fixed inputs. Shifted points cut the error of EVPPI to a half or less at equal cost.
        """
        sampled_inputs = {*remainder.input_indices, *fixed_values}
        distribution = averager.distribution.select_blocks(sampled_inputs)
        compute_mean = partial(
            compute_conditional_mean, remainder, distribution, shift_points=bool(fixed_values)
        )
        kinds = [self.component.fit.target.inputs[index].kind for index in fixed_values]
        if kinds != ["continuous"]:
            return compute_mean(fixed_values, point_count)

        [(input_index, x)] = fixed_values.items()
        knots = np.unique(np.r_[np.sort(x)[::REMAINDER_THINNING], x.max()])
        knot_means = compute_mean({input_index: knots}, point_count * REMAINDER_THINNING)
        return np.array([np.interp(x, knots, curve) for curve in np.nan_to_num(knot_means)])

    @cached_property
    def _projection(self) -> ProjectedFunctions:
        """The functions, as an expansion and a remainder."""
        return self.component.fit.project_on_expansion(self.simulator.functions)

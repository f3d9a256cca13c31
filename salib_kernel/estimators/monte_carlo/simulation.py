"""Simulation of an output from its surrogate: the regression function plus irreducible noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.inference.replicates import POSTERIOR_REPLICATES, build_replicates
from salib_kernel.surrogates.conditional_distribution import ConditionalDistribution
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BasisCache, FunctionBatch, evaluate_in_blocks
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.tolerances import NEGLIGIBLE_VARIANCE_FRACTION

# Within this many cross-validated root mean squared errors of a censoring limit, a simulated value
# may be moved to the limit.
SNAP_TOLERANCE_MULTIPLIER = 3.0
# The arithmetic operations for each function, at one point.
COST_PER_FUNCTION = 4


class OutputSimulators(NamedTuple):
    """The simulators of one output.

    Attributes
    ----------
    point_estimate
        Has one function, the posterior mean.
    replicates
        Has the functions of `SurrogateReplicates`, and possibly one more with greater noise.
    distribution
        The blocks of the target distribution that `replicates` depend on.
    """

    point_estimate: OutputSimulator
    replicates: OutputSimulator
    distribution: JointDistribution


@dataclass(frozen=True, eq=False)
class OutputSimulator:
    """A generative model of one standardized output: Y = f(X) + noise, on the output's support.

    Attributes
    ----------
    functions
        The regression function f, or its replicates.
    noise
        The noise around each function.
    output_type
        The values that the output can take.
    snap_tolerances
        Shape (2,). The least and the greatest distance from a censoring limit within which values
        are moved to it. The first reflects the error of f, and the second also the noise. Both
        are 0 if `noise` has its own model of the censoring.
    """

    functions: FunctionBatch
    noise: ConditionalDistribution
    output_type: OutputType
    snap_tolerances: np.ndarray

    @classmethod
    def from_fit(cls, fit: SurrogateFit, output: int) -> Self:
        """Return the simulator of the posterior mean of the column `output` of `fit`."""
        cv_mse = fit.cv_mse[output]
        output_type = fit.ensemble.output_types[output]
        surrogate_mse = max(cv_mse - fit.irreducible_variance[output], 0)
        noise = fit.get_conditional_distribution(output)
        multiplier = 0.0 if noise.models_censoring else SNAP_TOLERANCE_MULTIPLIER
        return cls(
            functions=fit.get_mean_functions(slice(output, output + 1)),
            noise=noise,
            output_type=output_type,
            snap_tolerances=multiplier * np.sqrt([surrogate_mse, cv_mse]),
        )

    @classmethod
    def from_fit_and_replicates(cls, fit: SurrogateFit, output: int) -> OutputSimulators:
        """Return the simulators of the column `output` of `fit` and of its replicates.

        The noise variance of each replicate is scaled in proportion to its residual variance.
        Unexplained variance that was attributed to lack of fit may be noise after all, so a last
        replicate adds it to the noise of the posterior mean. That one enters the bias bounds.
        """
        point_estimate = cls.from_fit(fit, output)
        replicates = build_replicates(fit, slice(output, output + 1))
        functions = replicates.functions
        residual_variances = replicates.residual_variance[0]
        variance_ratios = residual_variances / (residual_variances[0] + 1e-300)
        added_variances = np.zeros(functions.count)

        lack_of_fit = (fit.unresolved_variance - fit.irreducible_variance)[output]
        if lack_of_fit > NEGLIGIBLE_VARIANCE_FRACTION:
            functions = FunctionBatch.concatenate([functions, point_estimate.functions], 1)
            variance_ratios = np.append(variance_ratios, variance_ratios[0])
            added_variances = np.append(added_variances, lack_of_fit)

        noise = point_estimate.noise.to_replicates(functions, variance_ratios, added_variances)
        replicate_simulator = replace(point_estimate, functions=functions, noise=noise)
        distribution = fit.target.select_blocks(replicate_simulator.input_indices)
        return OutputSimulators(point_estimate, replicate_simulator, distribution)

    @property
    def input_indices(self) -> frozenset[int]:
        """The inputs that the functions or the noise depend on."""
        return self.functions.input_indices | self.noise.input_indices

    @property
    def cost(self) -> float:
        """The approximate number of arithmetic operations for each point."""
        return self.functions.cost + self.noise.cost + COST_PER_FUNCTION * self.functions.count

    def simulate_outputs(
        self, columns: Sequence[np.ndarray], noise_uniforms: np.ndarray
    ) -> np.ndarray:
        """Simulate the output as runs would show it, by inverse transform sampling.

        For a binary output, f rescaled to [0, 1] is the probability of the upper level. Any other
        output is f plus noise, moved to the nearest level or to a nearby censoring limit.

        Parameters
        ----------
        columns
            One array of shape (points,) for each input.
        noise_uniforms
            Shape (points,). A uniform number for each point, which all functions share.

        Returns
        -------
        ndarray of shape (functions, points)
        """
        levels = self.output_type.support.levels
        if levels is not None and levels.size == 2:
            thresholds = levels[1] - noise_uniforms * np.ptp(levels)
            is_upper_level = self.functions.evaluate(columns) > thresholds
            return levels[is_upper_level.astype(np.intp)]

        def evaluate_with_noise(block: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
            # The uniform numbers are the last column, so that they are divided into blocks too.
            return self.noise.sample_outputs(block, cache, self.functions(block, cache), block[-1])

        values = evaluate_in_blocks(evaluate_with_noise, [*columns, noise_uniforms])
        return self.output_type.snap_to_support(values, self.snap_tolerances)


def align_replicates(simulators: Sequence[OutputSimulator]) -> list[np.ndarray]:
    """Match the replicates of several outputs, to form replicates of their joint distribution.

    Bootstrap replicates keep their positions, since they share the random signs of the rows.
    Posterior draws share only a seed, so each output's are rotated by a different offset. An output
    with fewer replicates than another is padded with its point estimate.

    Returns
    -------
    list of ndarray of shape (joint replicates,)
        For each of `simulators`, the index of its function in each joint replicate.
    """
    positions = np.arange(max(simulator.functions.count for simulator in simulators))
    alignments = []
    for offset, simulator in enumerate(simulators):
        function_indices = np.where(positions < simulator.functions.count, positions, 0)
        function_indices[POSTERIOR_REPLICATES] = np.roll(positions[POSTERIOR_REPLICATES], offset)
        alignments.append(function_indices)
    return alignments

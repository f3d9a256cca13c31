"""Greedy construction of a network: add hidden units while the leave-one-out error falls.

The search amplifies a perturbation up to a millionfold. So it needs double precision for its result
to be the same in other units, and with another BLAS kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import special

from salib_kernel.data.design import FOLD_COUNT
from salib_kernel.surrogates.expansion.fold_fits import FoldFit
from salib_kernel.surrogates.network.cascade import CascadeNetwork
from salib_kernel.surrogates.network.features import NetworkFeatures
from salib_kernel.surrogates.network.levenberg_marquardt import (
    OptimizerState,
    minimize_levenberg_marquardt,
)
from salib_kernel.surrogates.network.regression import LinearizedFit, NetworkRegression
from salib_kernel.surrogates.network.unit_search import find_best_unit

STEPS_PER_UNIT = 5  # the least optimizer steps after each new unit; 3 raise the error by 6%
MAX_HIDDEN_UNITS = 12
IMPROVEMENT_RATIO = 0.9  # an MSE below this multiple of the best so far counts as an improvement
MAX_ERROR_RATIO = 1.3  # a new unit is discarded if the MSE exceeds this multiple of the best
# Units are selected on this many rows per input, for at least MIN_COUNTED_INPUTS inputs. Further
# rows mostly refine the parameters.
GROWTH_ROWS_PER_INPUT = 100
MIN_COUNTED_INPUTS = 10
# The error of a sensitivity index is of order sqrt(MSE / rows). So the MSE at which no further unit
# or restart is needed is proportional to the rows, between two bounds.
TARGET_MSE_PER_ROW = 1.2e-7
MIN_TARGET_MSE = 5e-6
MAX_TARGET_MSE = 1e-4
INITIAL_NOISE_VARIANCE = 0.05  # of the standardized output
RESET_DAMPING = 0.1  # the damping after a new unit
MIN_RESIDUAL_DOF_FRACTION = 0.1  # limits the optimism factor to 10


@dataclass(frozen=True, eq=False)
class NetworkCandidate:
    """A network with its training data and the state of its training.

    Attributes
    ----------
    network
        The architecture.
    feature_values
        Shape (features, rows). The features at the training rows.
    target
        Shape (rows,). The standardized output, or the indicator of the upper class.
    classes
        The two values of a binary output, whose log odds the network then models. Otherwise None.
    design_effect
        The number of clustered rows that carry the information of one independent row.
    state
        The parameters, their prior variances and the rest of the optimizer's state.
    test_mse
        The MSE on the held-out fold, or 0 if the network has not been tested.
    """

    network: CascadeNetwork
    feature_values: np.ndarray
    target: np.ndarray
    classes: tuple[float, float] | None
    design_effect: float
    state: OptimizerState
    test_mse: float = 0.0

    @classmethod
    def initialize(
        cls, fold: FoldFit, logarithmic: bool, classes: tuple[float, float] | None = None
    ) -> Self:
        """Fit a network without hidden units to the first rows of `fold`.

        If `logarithmic`, the primary features are the logarithms of the inputs, and the network
        starts as a power law. Given the `classes` of a binary output, it predicts their log odds.
        """
        features = NetworkFeatures.from_expansion(fold.inputs, fold.expansion, logarithmic)
        network = CascadeNetwork(features)
        prior = network.build_prior()
        theta = np.zeros(prior.base_variances.size)
        if classes:
            noise_variance = 1.0
        else:
            noise_variance = INITIAL_NOISE_VARIANCE
            # Start the Box-Cox parameter b in the direction of the output's skewness.
            skewness = np.mean(fold.y**3)
            theta[1] = 0.3 * np.tanh(skewness).round(2)
        candidate = cls(
            network=network,
            feature_values=np.empty((features.family.size, 0)),
            target=np.empty(0),
            classes=classes,
            design_effect=fold.expansion.design_effect,
            state=OptimizerState(theta, prior, prior.base_variances, noise_variance),
        )
        max_rows = GROWTH_ROWS_PER_INPUT * max(len(features.bases), MIN_COUNTED_INPUTS)
        return candidate.replace_data(fold, max_rows).optimize(STEPS_PER_UNIT)

    def replace_data(self, fold: FoldFit, max_rows: int | None = None) -> Self:
        """Return the same network with the first `max_rows` rows of `fold` as its training data."""
        feature_values = self.network.features([column[:max_rows] for column in fold.columns])
        y = fold.y[:max_rows, 0]
        target = (y == self.classes[1]) if self.classes else y
        return replace(self, feature_values=feature_values, target=target.astype(float))

    def optimize(self, min_steps: int) -> Self:
        """Continue training for at least `min_steps` Levenberg-Marquardt steps."""
        regression = NetworkRegression(
            forward=partial(self.network.forward, feature_values=self.feature_values),
            y=self.target,
            is_logistic=bool(self.classes),
            design_effect=self.design_effect,
        )
        return replace(self, state=minimize_levenberg_marquardt(regression, self.state, min_steps))

    def add_hidden_units(
        self, seed: int, max_stalled_steps: int, target_mse: float | None = None
    ) -> Self:
        """Add units greedily and return the last network that improved the leave-one-out MSE.

        Parameters
        ----------
        seed
            The seed of the search for units.
        max_stalled_steps
            Stop after this many consecutive units fail to reduce the MSE by `IMPROVEMENT_RATIO`.
        target_mse
            Stop when the MSE is below this value, which defaults to `self.target_mse`.

        Returns
        -------
        NetworkCandidate
            A network with at most `MAX_HIDDEN_UNITS` units.
        """
        if target_mse is None:
            target_mse = self.target_mse
        rng = np.random.default_rng(seed)
        best = self
        current = self
        stalled_steps = 0
        for _ in range(MAX_HIDDEN_UNITS - self.network.hidden_unit_count):
            if stalled_steps >= max_stalled_steps or best.loo_mse < target_mse:
                break
            candidate = current._insert_best_unit(rng).optimize(STEPS_PER_UNIT)
            if candidate.loo_mse < IMPROVEMENT_RATIO * best.loo_mse:
                best = candidate
                stalled_steps = 0
            else:
                stalled_steps += 1
            # Keep a slightly worse network, since some terms need two units to reduce the MSE.
            if candidate.loo_mse < MAX_ERROR_RATIO * best.loo_mse:
                current = candidate
        return best

    def compute_output(
        self, feature_values: np.ndarray, perturbation: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return the output g, of shape (rows,), with `perturbation` added to the parameters."""
        return self.network(self.state.parameters + perturbation, feature_values).output

    def record_test_mse(self, columns: Sequence[np.ndarray], y: np.ndarray) -> Self:
        """Return a copy with the MSE on the held-out `columns` and `y` as its `test_mse`.

        The leave-one-out MSE does not suffice, since the search for units can overfit a few rows.
        """
        predictions = self.compute_output(self.network.features(columns))
        if self.classes:
            predictions = np.interp(special.expit(predictions), (0, 1), self.classes)
        return replace(self, test_mse=float(np.mean((y - predictions) ** 2)))

    @property
    def linearized_fit(self) -> LinearizedFit:
        """The linearization at the end of the last `optimize`."""
        assert self.state.linearized_fit is not None
        return self.state.linearized_fit

    @property
    def loo_mse(self) -> float:
        """The linearized leave-one-out MSE on the output's scale, times `optimism_factor`."""
        lower_class, upper_class = self.classes or (0, 1)
        class_distance = upper_class - lower_class
        return self.linearized_fit.loo_mse * class_distance**2 * self.optimism_factor

    @property
    def pooled_mse(self) -> float:
        """The mean of `loo_mse` and `test_mse`, weighted by their fractions of the rows.

        Networks from different folds are thereby compared on the same rows.
        """
        return self.loo_mse + (self.test_mse - self.loo_mse) / FOLD_COUNT

    @property
    def target_mse(self) -> float:
        """The MSE below which no further unit or restart is needed."""
        return float(np.clip(TARGET_MSE_PER_ROW * self.target.size, MIN_TARGET_MSE, MAX_TARGET_MSE))

    @property
    def optimism_factor(self) -> float:
        """Rows over residual degrees of freedom, which corrects the MSE of a flexible fit."""
        model_dof_fraction = self.design_effect * self.state.effective_dof / self.target.size
        return 1 / max(1 - model_dof_fraction, MIN_RESIDUAL_DOF_FRACTION)

    def _insert_best_unit(self, rng: np.random.Generator) -> Self:
        """Insert the unit that best explains the residuals, and restart the optimizer.

        Each prior variance rises to at least its base, so that pruned parameters can return.
        """
        state = self.state
        fit = self.linearized_fit
        forward_pass = self.network(state.parameters, self.feature_values)
        unit = find_best_unit(
            sources=forward_pass.nodes[1:],
            importance=self.network.features.importance,
            residuals=fit.pearson_residuals,
            rng=rng,
            hat_factor=fit.hat_factor,
            output_derivative=forward_pass.link_derivative * fit.root_weights,
            preactivations=forward_pass.preactivations,
        )
        network, theta, variances = self.network.insert_unit(
            unit, state.parameters, state.prior_variances
        )
        prior = network.build_prior()
        state = replace(
            state,
            parameters=theta,
            prior=prior,
            prior_variances=np.fmax(variances, prior.base_variances),
            damping=RESET_DAMPING,
            step_count=0,
        )
        return replace(self, network=network, state=state)


def select_best_candidates(
    candidates: Sequence[NetworkCandidate], count: int
) -> list[NetworkCandidate]:
    """Return the `count` candidates with the smallest `pooled_mse`, best first."""
    return sorted(candidates, key=lambda candidate: candidate.pooled_mse)[:count]

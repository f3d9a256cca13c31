"""A fitted mixture, as the conditional distribution of the output around a batch of functions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from salib_kernel.distributions.marginal import DRAW_COUNT
from salib_kernel.surrogates.functions import (
    BasisCache,
    BasisExpansion,
    FunctionBatch,
    evaluate_terms,
)
from salib_kernel.surrogates.mixture import density
from salib_kernel.surrogates.mixture.features import CONSTANT, FITTED_VALUE, FeatureSet
from salib_kernel.surrogates.mixture.output_scale import OutputScale
from salib_kernel.surrogates.mixture.regression import MixtureRegression, clip_predictors

# The arithmetic operations for each component of each function, at one point.
COST_PER_COMPONENT = 60
# The largest deviation of a replicate of g, in widths of the components. A narrow component shows
# that g errs far less there than its least-squares replicates do.
MAX_MISFIT = 0.4
# The factor on the posterior draws, for the error of selecting the components and the features.
# Without it, the intervals of an event's indices cover 84% on hard simulators, and with it 92%.
SELECTION_ERROR_FACTOR = 1.5
# The step of the finite difference of the features by the fitted value.
DIFFERENCE_STEP = 1e-3


@dataclass(frozen=True, eq=False)
class MixtureNoise:
    """A `ConditionalDistribution` whose predictors follow the inputs and each function's value g.

    Attributes
    ----------
    output_scale
        The scale of the output, and of g, on which the mixture is fitted.
    features, regression
        The candidate features, and the fit to the rows.
    row_columns
        The inputs at those rows.
    coefficients
        Shape (predictors, components, functions, features).
    shrinkage
        Shape (functions,). The factor on each function's deviation from the first.
    """

    output_scale: OutputScale
    features: FeatureSet
    regression: MixtureRegression
    row_columns: Sequence[np.ndarray]
    coefficients: np.ndarray
    shrinkage: np.ndarray

    @classmethod
    def from_regression(
        cls,
        output_scale: OutputScale,
        features: FeatureSet,
        regression: MixtureRegression,
        row_columns: Sequence[np.ndarray],
        scale_ratio: float,
    ) -> Self:
        """Return the model for one function, with each component widened by `scale_ratio`.

        The ratio restores the noise that g has absorbed at the rows that it was fitted to.
        """
        coefficients = regression.coefficients[:, :, None].copy()
        coefficients[density.LOG_SCALE, ..., CONSTANT] += np.log(scale_ratio)
        shrinkage = np.ones(1, np.float32)
        return cls(output_scale, features, regression, row_columns, coefficients, shrinkage)

    @property
    def input_indices(self) -> frozenset[int]:
        return self._expansion.input_indices

    @property
    def cost(self) -> float:
        return self._expansion.cost + COST_PER_COMPONENT * self.coefficients[0, ..., 0].size

    @property
    def has_selection_error(self) -> bool:
        return True

    @property
    def models_censoring(self) -> bool:
        return True

    def to_replicates(
        self, functions: FunctionBatch, variance_ratios: np.ndarray, added_variances: np.ndarray
    ) -> Self:
        """Return the distribution around each of `functions`, of which the first is the estimate.

        The coefficients are refitted to each function, to first order, so that an error of g which
        they would absorb does not count twice. The posterior and bootstrap replicates then get
        draws from the Laplace approximation of the posterior, which replace the variances.
        """
        regression = self.regression
        values = self.output_scale.apply(functions.evaluate(self.row_columns))
        # Shape (rows, functions). Each function's deviation, in widths of the row's component.
        deviations = (self._compute_fitted_value_scores() * (values - values[0])).T
        gradients = regression.observations.row_weight * regression.row_scores @ deviations
        changes = -regression.solve_information(gradients)
        misfit = np.sqrt(np.mean((deviations + regression.row_scores.T @ changes) ** 2, axis=0))
        shrinkage = MAX_MISFIT / np.maximum(misfit, MAX_MISFIT)
        changes *= shrinkage

        draws = regression.sample_steps(DRAW_COUNT // 2, np.random.default_rng(0))
        draws *= SELECTION_ERROR_FACTOR
        changes[:, 1 : 1 + 2 * DRAW_COUNT] += np.hstack([draws, -draws, draws, -draws])

        coefficients = self.coefficients.repeat(functions.count, axis=2)
        predictor, component, feature = regression.active
        coefficients[predictor, component, :, feature] += changes
        return replace(self, coefficients=coefficients, shrinkage=shrinkage.astype(np.float32))

    def sample_outputs(
        self,
        columns: Sequence[np.ndarray],
        cache: BasisCache,
        values: np.ndarray,
        uniforms: np.ndarray,
    ) -> np.ndarray:
        predictors = self._compute_predictors(columns, cache, values)
        return self.output_scale.invert(density.sample_values(predictors, uniforms))

    def compute_exceedance_probability(
        self,
        columns: Sequence[np.ndarray],
        cache: BasisCache,
        values: np.ndarray,
        threshold: np.ndarray | float,
        side: float,
    ) -> np.ndarray:
        predictors = self._compute_predictors(columns, cache, values)
        scaled_threshold = self.output_scale.apply(np.asarray(threshold, np.float32))
        return density.compute_tail_probability(predictors, scaled_threshold, side)

    def compute_noise_scores(self, rng: np.random.Generator) -> np.ndarray:
        """Return a uniform number for each row, from which `sample_outputs` gives its output.

        It is drawn at random from all such numbers: a randomized probability integral transform.
        """
        predictors = self.regression.predictors
        bounds = self.regression.observations.bounds
        weights = density.compute_weights(predictors)
        lower, upper = weights * special.ndtr(
            density.compute_normal_scores(predictors, bounds[:, None])
        )
        masses = upper - lower + density.MIN_ROW_PROBABILITY
        cumulative_masses = masses.cumsum(axis=0)
        targets = rng.random(bounds.shape[1]) * cumulative_masses[-1]
        component = (cumulative_masses[:-1] < targets).sum(axis=0)
        uniforms = weights.cumsum(axis=0) - weights + upper - (cumulative_masses - targets)
        return uniforms[component, np.arange(component.size)]

    @cached_property
    def _expansion(self) -> BasisExpansion:
        """The part of the predictors that is a function of the inputs alone."""
        coefficients = self.coefficients[..., CONSTANT:]
        flat_coefficients = coefficients.reshape(-1, coefficients.shape[-1]).T
        return BasisExpansion(self.features.terms, flat_coefficients).pruned

    def _compute_predictors(
        self, columns: Sequence[np.ndarray], cache: BasisCache, values: np.ndarray
    ) -> np.ndarray:
        """Return the predictors, with shape (predictors, components, functions, points)."""
        term_values = evaluate_terms(self._expansion.terms, columns, cache)
        predictors = self._expansion.coefficients.T.astype(np.float32) @ term_values
        predictors = predictors.reshape(*self.coefficients.shape[:-1], -1)
        dependencies = np.argwhere(self.regression.prior_scales[..., :CONSTANT])
        values = self.output_scale.apply(values)
        values = values[0] + self.shrinkage[:, None] * (values - values[0])
        fitted_features = values[None]
        if (dependencies[:, -1] != FITTED_VALUE).any():
            fitted_features = self.features.transform_fitted_values(values)
        for predictor, component, feature in dependencies:
            slopes = self.coefficients[predictor, component, :, feature, None].astype(np.float32)
            predictors[predictor, component] += slopes * fitted_features[feature]
        return clip_predictors(predictors)

    def _compute_fitted_value_scores(self) -> np.ndarray:
        """Return the derivative of each row's log probability by g, with shape (rows,)."""
        regression = self.regression
        fitted_features = regression.observations.features[:CONSTANT]
        moved = self.features.transform_fitted_values(
            fitted_features[FITTED_VALUE] + DIFFERENCE_STEP
        )
        slopes = regression.coefficients[..., :CONSTANT] @ (moved - fitted_features)
        return (regression.likelihood.scores * slopes).sum(axis=(0, 1)) / DIFFERENCE_STEP

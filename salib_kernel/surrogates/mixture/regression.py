r"""Penalized maximum likelihood for a mixture with given components, and its choice of features.

Each predictor is linear in the features, with independent normal priors on its coefficients. The
information matrix H is the outer product of the rows' scores plus the prior precision (Berndt,
Hall, Hall and Hausman, 1974). Models are compared by the Laplace approximation of their evidence.

A group of features enters a predictor if a score test says that the evidence would rise. With its
score q, its information S given the present coefficients, and the prior covariance T, the rise is

.. math:: \frac12 q^T (S + T^{-1})^{-1} q - \frac12 \log |I + T S| - \log (\text{groups})
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from salib_kernel.surrogates.mixture.density import (
    LOG_LOWER_POWER,
    LOG_SCALE,
    LOGIT,
    MEDIAN,
    RowLikelihood,
    compute_row_likelihood,
)
from salib_kernel.surrogates.mixture.features import FeatureGroup

# By predictor, the largest prior standard deviation of a feature's coefficient.
PRIOR_SCALES = np.array([1.5, 1.0, 0.5, 0.4, 0.4])
# A group takes the multiple of those that gives the largest evidence.
PRIOR_SCALE_MULTIPLES = np.array([1, 0.3, 0.1, 0.03, 0.01])
# The ranges of log s and of log p, which keep the density finite.
LOG_SCALE_RANGE = (-12.0, 4.0)
LOG_POWER_RANGE = (-3.0, 2.0)
# The floor on the information about a median, over that of rows with known components.
MIN_INFORMATION_FRACTION = 0.05
# The iteration stops when a step gains less than this much log posterior.
CONVERGENCE_TOLERANCE = 0.1
MAX_ITERATIONS = 15
MAX_STEP_HALVINGS = 8
MAX_SELECTION_ROUNDS = 12
# A round adds the best group of each predictor that gains this fraction of the largest gain.
MIN_RELATIVE_GAIN = 0.3
# The most log posterior that a draw may lose, over the loss in the Laplace approximation. That
# approximation fails where a component fits its rows exactly, as for a rounded output.
MAX_LOSS_RATIO = 4.0


@dataclass(frozen=True, eq=False)
class MixtureRows:
    """The rows to fit.

    Attributes
    ----------
    features
        Shape (features, rows).
    bounds
        Shape (2, rows). The interval in which each output lies.
    row_weight
        The information of a row, over that of an independent one.
    """

    features: np.ndarray
    bounds: np.ndarray
    row_weight: float


def clip_predictors(predictors: np.ndarray) -> np.ndarray:
    """Hold the scales and the powers in `predictors` to their ranges, in place."""
    np.clip(predictors[LOG_SCALE], *LOG_SCALE_RANGE, out=predictors[LOG_SCALE])
    np.clip(predictors[LOG_LOWER_POWER:], *LOG_POWER_RANGE, out=predictors[LOG_LOWER_POWER:])
    return predictors


@dataclass(frozen=True, eq=False)
class MixtureRegression:
    """Coefficients with their prior. Each array has shape (predictors, components, features).

    Attributes
    ----------
    observations
        The rows.
    coefficients, prior_means
        The present values, and the means of their prior.
    prior_scales
        The prior standard deviations. They are 0 for the features that are not selected.
    selection_penalty
        The negative log prior probability of the selected groups.
    """

    observations: MixtureRows
    coefficients: np.ndarray
    prior_means: np.ndarray
    prior_scales: np.ndarray
    selection_penalty: float = 0.0

    @cached_property
    def active(self) -> tuple[np.ndarray, ...]:
        """The index of the selected coefficients."""
        return np.nonzero(self.prior_scales)

    @cached_property
    def predictors(self) -> np.ndarray:
        """Shape (predictors, components, rows)."""
        used = np.unique(self.active[-1])
        return clip_predictors(self.coefficients[..., used] @ self.observations.features[used])

    @cached_property
    def likelihood(self) -> RowLikelihood:
        """The log probability of each row, and its derivatives by the predictors."""
        return compute_row_likelihood(self.predictors, self.observations.bounds)

    @cached_property
    def row_scores(self) -> np.ndarray:
        """Shape (selected coefficients, rows). The derivatives of the rows' log probabilities."""
        predictor, component, feature = self.active
        return self.likelihood.scores[predictor, component] * self.observations.features[feature]

    @cached_property
    def information_factor(self) -> np.ndarray:
        """The lower Cholesky factor of H."""
        information = self.row_scores @ self.row_scores.T + self._compute_information_floor()
        information *= self.observations.row_weight
        precisions = self.prior_scales[self.active] ** -2
        # The relative ridge keeps H positive definite if a very narrow component dominates it.
        information += np.diag(precisions + 1e-10 * information.diagonal())
        return np.linalg.cholesky(information)

    @cached_property
    def log_posterior(self) -> float:
        """The log likelihood plus the log prior density, up to its normalization."""
        log_likelihood = self.observations.row_weight * self.likelihood.log_probabilities.sum()
        return float(log_likelihood - self._prior_z_scores @ self._prior_z_scores / 2)

    @cached_property
    def log_evidence(self) -> float:
        """The log marginal likelihood, with the prior of the selection."""
        volume_ratios = self.information_factor.diagonal() * self.prior_scales[self.active]
        return self.log_posterior - float(np.log(volume_ratios).sum()) - self.selection_penalty

    def solve_information(self, vectors: np.ndarray) -> np.ndarray:
        """Return the inverse of H times `vectors`, whose first axis is the coefficients."""
        return linalg.cho_solve((self.information_factor, True), vectors, check_finite=False)

    def maximize_posterior(self) -> Self:
        """Return the posterior mode, by scoring steps that are halved until they gain."""
        current = self
        for _ in range(MAX_ITERATIONS):
            step = current.solve_information(current._gradient)
            for halving_count in range(MAX_STEP_HALVINGS):
                trial = current._add_step(step / 2**halving_count)
                gain = trial.log_posterior - current.log_posterior
                if gain > 0:
                    current = trial
                    break
            if not gain > CONVERGENCE_TOLERANCE:
                break
        return current

    def select_features(self, groups: Sequence[FeatureGroup]) -> Self:
        """Add `groups` to the predictors by forward selection, while the evidence rises."""
        current = self.maximize_posterior()
        for _ in range(MAX_SELECTION_ROUNDS):
            extended = current._add_best_groups(groups)
            if extended is None:
                break
            extended = extended.maximize_posterior()
            if extended.log_evidence < current.log_evidence:
                break
            current = extended
        return current

    def sample_steps(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw changes of the selected coefficients, with shape (coefficients, `count`).

        They follow the Laplace approximation of the posterior. A step that loses too much of the
        exact log posterior, on average over its two signs, is shortened.
        """
        normal_draws = rng.normal(size=(len(self.information_factor), count))
        steps = linalg.solve_triangular(self.information_factor.T, normal_draws)
        max_losses = MAX_LOSS_RATIO * (normal_draws**2).sum(axis=0) / 2
        values = [
            [self._add_step(sign * step).log_posterior for step in steps.T] for sign in (1, -1)
        ]
        losses = self.log_posterior - np.mean(values, axis=0)
        return steps * np.sqrt(max_losses / np.maximum(losses, max_losses))

    def _add_step(self, step: np.ndarray) -> Self:
        """Return the model with `step` added to the selected coefficients."""
        coefficients = self.coefficients.copy()
        coefficients[self.active] += step
        return replace(self, coefficients=coefficients)

    def _compute_information_floor(self) -> np.ndarray:
        """Return a fraction of the information on the medians, were each row's component known.

        A component that fits its rows exactly, such as a point mass, has scores of 0. They would
        suggest that its median could be anywhere.
        """
        predictor, component, feature = self.active
        resolution = np.diff(self.observations.bounds, axis=0).min()
        variances = np.exp(2 * self.predictors[LOG_SCALE]) + resolution**2
        row_factors = np.sqrt(MIN_INFORMATION_FRACTION * self.likelihood.memberships / variances)
        is_median = predictor == MEDIAN
        component = component[is_median]
        factors = row_factors[component] * self.observations.features[feature[is_median]]
        floor = np.zeros((predictor.size, predictor.size))
        floor[np.ix_(is_median, is_median)] = (
            factors @ factors.T * (component == component[:, None])
        )
        return floor

    @property
    def _prior_z_scores(self) -> np.ndarray:
        return (self.coefficients - self.prior_means)[self.active] / self.prior_scales[self.active]

    @property
    def _gradient(self) -> np.ndarray:
        likelihood_gradient = self.observations.row_weight * self.row_scores.sum(axis=1)
        return likelihood_gradient - self._prior_z_scores / self.prior_scales[self.active]

    def _add_best_groups(self, groups: Sequence[FeatureGroup]) -> Self | None:
        """Return the model with the prior of more groups switched on, or None if none gains."""
        group_penalty = np.log(len(groups))
        # Shape (groups, prior scale multiples, predictors, components).
        gains = np.array([self._compute_evidence_gains(group) for group in groups]) - group_penalty
        gains[:, :, LOGIT, 0] = -np.inf  # the first component is the reference category
        best_gains = gains.max(axis=(0, 1))
        selected = np.argwhere(best_gains > max(MIN_RELATIVE_GAIN * best_gains.max(), 0))
        if not selected.size:
            return None
        prior_scales = self.prior_scales.copy()
        for predictor, component in selected:
            best = gains[:, :, predictor, component].argmax()
            group_index, multiple_index = np.unravel_index(best, gains.shape[:2])
            group = groups[group_index]
            scale = PRIOR_SCALES[predictor] * PRIOR_SCALE_MULTIPLES[multiple_index]
            prior_scales[predictor, component, group.indices] = scale * group.prior_scales
        penalty = self.selection_penalty + group_penalty * len(selected)
        return replace(self, prior_scales=prior_scales, selection_penalty=penalty)

    def _compute_evidence_gains(self, group: FeatureGroup) -> np.ndarray:
        """Return the rise from `group`, as (prior scale multiples, predictors, components)."""
        row_weight = self.observations.row_weight
        features = self.observations.features[group.indices] * group.prior_scales[:, None]
        scaled_scores = self.likelihood.scores * PRIOR_SCALES[:, None, None]
        # Shape (predictors, components, features of the group, rows).
        scores = scaled_scores[:, :, None] * features
        whitened_scores, whitened_gradient = self._whitened_scores
        overlap = row_weight * (scores.reshape(-1, scores.shape[-1]) @ whitened_scores.T)
        overlap = overlap.reshape(*scores.shape[:-1], -1)
        information = row_weight * (scores @ scores.mT) - overlap @ overlap.mT
        gradient = row_weight * scores.sum(axis=-1) - overlap @ whitened_gradient

        eigenvalues, eigenvectors = np.linalg.eigh(information)
        squared_gradient = np.vecmat(gradient, eigenvectors) ** 2
        variances = PRIOR_SCALE_MULTIPLES[:, None, None, None] ** 2
        growth = 1 + variances * eigenvalues.clip(0)
        gains = (variances * squared_gradient / growth - np.log(growth)).sum(axis=-1) / 2
        return np.where(self.prior_scales[..., group.indices[0]] > 0, -np.inf, gains)

    @cached_property
    def _whitened_scores(self) -> tuple[np.ndarray, np.ndarray]:
        """`row_scores` and the gradient, times the inverse of `information_factor`."""
        inverse = np.linalg.inv(self.information_factor)
        return inverse @ self.row_scores, inverse @ self._gradient

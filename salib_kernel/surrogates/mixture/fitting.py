"""The number of components of a mixture, and their starting values."""

from dataclasses import replace

import numpy as np

from salib_kernel.surrogates.mixture.density import (
    LOG_SCALE,
    LOGIT,
    MEDIAN,
    PREDICTOR_COUNT,
)
from salib_kernel.surrogates.mixture.features import CONSTANT, FITTED_VALUE, FeatureGroup
from salib_kernel.surrogates.mixture.regression import MixtureRegression, MixtureRows

MAX_COMPONENTS = 4
# By predictor, the prior standard deviation of its intercept. That of log p makes the weight of
# each tail uncertain, beyond the rows too.
INTERCEPT_PRIOR_SCALES = np.array([3.0, 2.0, 2.0, 0.6, 0.6])
# The prior standard deviation of the slope of a median on the fitted value.
SLOPE_PRIOR_SCALE = 0.7
# A component starts with at least this many rows, and this fraction of the residuals' scale.
MIN_COMPONENT_ROWS = 3
MIN_RELATIVE_START_SCALE = 0.02
# A row is an outlier if its log probability is this far below the median, as at 6 normal sigmas.
OUTLIER_LOG_RATIO = 18.0


def fit_mixture(
    observations: MixtureRows, groups: list[FeatureGroup], y: np.ndarray
) -> MixtureRegression:
    """Add components to the mixture while its evidence rises.

    Each number of components has two starts, since the modes may be distinct in the outputs `y`, of
    shape (rows,), or only in their residuals. Any rows that the best fit so far makes very
    improbable start one more.
    """
    residuals = y - observations.features[FITTED_VALUE]
    min_scale = MIN_RELATIVE_START_SCALE * residuals.std()
    labels = np.zeros(y.size, np.intp)
    best = _build_start(observations, y, labels, min_scale).select_features(groups)
    clusterings = [(y, labels), (residuals, labels)]
    for _ in range(MAX_COMPONENTS - 1):
        clusterings = [
            (values, _split_cluster(values, labels, min_scale)) for values, labels in clusterings
        ]
        starts = [_build_start(observations, y, labels, min_scale) for _, labels in clusterings]
        log_probabilities = best.likelihood.log_probabilities
        is_outlier = log_probabilities < np.median(log_probabilities) - OUTLIER_LOG_RATIO
        if is_outlier.any():
            outlier_start = _build_start(observations, y, is_outlier * 1, min_scale)
            starts.append(_append_last_component(best, outlier_start))
        candidates = [start.select_features(groups) for start in starts]
        candidates = [best, *filter(_has_rows_in_each_component, candidates)]
        candidate = max(candidates, key=lambda regression: regression.log_evidence)
        if candidate is best:
            break
        best = candidate
    return best


def _has_rows_in_each_component(regression: MixtureRegression) -> bool:
    """Return False if a component has lost its rows, so that only its prior describes it."""
    return bool(regression.likelihood.memberships.sum(axis=1).min() > 0.5)


def _build_start(
    observations: MixtureRows, y: np.ndarray, labels: np.ndarray, min_scale: float
) -> MixtureRegression:
    """Start each component from the line of `y` on the fitted value, in the rows with its label."""
    counts = np.bincount(labels)
    shape = (PREDICTOR_COUNT, counts.size, len(observations.features))
    coefficients = np.zeros(shape)
    coefficients[LOGIT, :, CONSTANT] = np.log(counts / counts[0])
    fitted = observations.features[FITTED_VALUE]
    for component in range(counts.size):
        is_member = labels == component
        centered = fitted[is_member] - fitted[is_member].mean()
        ridge = y[is_member].var() / SLOPE_PRIOR_SCALE**2 + 1e-12
        slope = centered @ y[is_member] / (centered @ centered + ridge)
        offsets = y[is_member] - slope * fitted[is_member]
        coefficients[MEDIAN, component, FITTED_VALUE] = slope
        coefficients[MEDIAN, component, CONSTANT] = offsets.mean()
        coefficients[LOG_SCALE, component, CONSTANT] = np.log(np.hypot(offsets.std(), min_scale))

    prior_scales = np.zeros(shape)
    prior_scales[..., CONSTANT] = INTERCEPT_PRIOR_SCALES[:, None]
    prior_scales[LOGIT, 0] = 0
    prior_scales[MEDIAN, :, FITTED_VALUE] = SLOPE_PRIOR_SCALE
    # An outlying component is located by its few rows, and not drawn to the others.
    prior_means = coefficients.copy()
    prior_means[LOGIT] = 0
    return MixtureRegression(observations, coefficients, prior_means, prior_scales)


def _append_last_component(base: MixtureRegression, other: MixtureRegression) -> MixtureRegression:
    """Return `base` with the last component of `other` as a further one."""
    arrays = {
        name: np.concatenate([getattr(base, name), getattr(other, name)[:, -1:]], axis=1)
        for name in ("coefficients", "prior_means", "prior_scales")
    }
    return replace(base, **arrays)


def _split_cluster(values: np.ndarray, labels: np.ndarray, min_scale: float) -> np.ndarray:
    """Split one cluster of `values` in two, and return labels that increase with `values`.

    The split maximizes the likelihood of normal clusters with their own variances (Kittler and
    Illingworth, 1986), so it also finds a point mass or a few outliers.
    """
    best_gain = -np.inf
    new_labels = labels
    for label in range(labels.max() + 1):
        members = np.sort(values[labels == label])
        lower_costs = _compute_prefix_costs(members, min_scale)
        upper_costs = _compute_prefix_costs(members[::-1], min_scale)[::-1]
        gains = lower_costs[-1] - lower_costs[:-1] - upper_costs[1:]
        gains[np.diff(members) == 0] = -np.inf
        if gains.max(initial=-np.inf) > best_gain:
            best_gain = gains.max()
            new_labels = labels + (values > members[gains.argmax()])
    return new_labels


def _compute_prefix_costs(values: np.ndarray, min_scale: float) -> np.ndarray:
    """Return the negative log likelihood of each prefix of `values` as one normal cluster."""
    counts = np.arange(1, values.size + 1)
    variances = (values**2).cumsum() / counts - (values.cumsum() / counts) ** 2
    costs = counts * (np.log(variances.clip(0) + min_scale**2) / 2 - np.log(counts))
    return np.where(counts < MIN_COMPONENT_ROWS, np.inf, costs)

r"""Total indices that are measured directly, from rows that differ in one input only.

Let :math:`W_i(y)` be the mean variance of y within the sets of rows that differ only in input i.
For pairs it is half their mean squared difference, which is Jansen's estimator. However rough the
model is,

.. math:: E \, W_i(y) = V^T_i + f_i \, \sigma^2

where :math:`V^T_i` is the total variance of the input, :math:`\sigma^2` is the noise variance, and
:math:`f_i` is `MatchedSets.noise_fraction`. For a standardized output this gives two estimates of a
total index:

- The *measured* total is :math:`W_i(y) - f_i \sigma^2`.
- The *corrected* total is the surrogate's, plus the part of the unexplained fraction U that the
  residuals r attribute to the input: :math:`U \, (W_i(r) - f_i \sigma^2) / \overline{r^2}`, with
  the ratio clipped to [0, 1].

The result is their weighted mean, in which the measured total gains weight as the fit gets worse.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from salib_kernel.data.replicates import estimate_pure_error
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.estimators.sobol.matched_sets import MatchedSets, WithinVariance, get_matched_sets
from salib_kernel.inference.intervals import Estimate
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.tolerances import NEGLIGIBLE_VARIANCE_FRACTION

# Over this range of the cross-validated MSE, the weight of the measured total rises from 0 to 1.
BLENDING_MSE_RANGE = (0.1, 0.4)
# A within-set variance ties with the smallest if it is within this many standard errors of it.
MAX_TIE_Z_SCORE = 4
# The range of the kurtosis within which residuals count as normal noise.
MIN_NOISE_KURTOSIS = 2.3
MAX_NOISE_KURTOSIS = 4.5
# If all inputs tie, noise must account for over this fraction of the mean squared residual.
MIN_NOISE_FRACTION = 0.7

# The fields of `Estimate` that are averaged between the corrected and the measured totals.
BLENDED_FIELDS = (
    "value",
    "surrogate_se",
    "untransformed_se",
    "lower_bias_bound",
    "upper_bias_bound",
    "unresolved_variance",
)


class _NoiseEstimate(NamedTuple):
    """The noise within the sets of each input, f_i sigma^2, with shape (inputs, outputs).

    Attributes
    ----------
    value
        The amount that is subtracted from the within-set variances.
    lower, upper
        The range in which the true amount may lie.
    """

    value: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def blend_paired_totals(
    estimate: Estimate, fit: SurrogateFit, outputs: slice, layout: IndexLayout
) -> Estimate:
    """Replace the total of each input that has matched sets by the blend of its two estimates.

    A measured total needs no bound for unresolved variance, so that bound shrinks as its weight
    grows. The uncertainty about the noise is added to the bias bounds.

    Parameters
    ----------
    estimate
        Shape (`layout.size`, outputs). The indices of the surrogate.
    fit
        The surrogate.
    outputs
        The columns of `fit` to which `estimate` refers.
    layout
        The position of each index in `estimate`.
    """
    cv_mse = fit.cv_mse[outputs]
    if cv_mse.max() < NEGLIGIBLE_VARIANCE_FRACTION:
        return estimate
    sets_by_input = get_matched_sets(fit.design)
    if not sets_by_input:
        return estimate
    matched_sets = list(sets_by_input.values())
    positions = layout.ST.start + np.array(list(sets_by_input))

    y = fit.ensemble.y[:, outputs]
    residual_rows, residuals = _select_residuals(fit, outputs)
    mean_square = np.mean(residuals**2, axis=0) + 1e-300
    within_residuals = _estimate_within_variances(matched_sets, residual_rows, residuals)
    within_y = _estimate_within_variances(matched_sets, np.arange(fit.design.row_count), y)

    # No within-set variance is below its noise, so the smallest bounds sigma^2 from above.
    noise_fractions = np.array([[sets.noise_fraction] for sets in matched_sets])
    smaller_variances = np.minimum(within_residuals.value, within_y.value)
    max_noise = (smaller_variances / noise_fractions).min(axis=0)
    pure_error = estimate_pure_error(fit.design, y)
    if pure_error is None:
        is_noise = _detect_noise_floor(within_residuals, noise_fractions, residuals, mean_square)
        noise = _NoiseEstimate(
            value=np.where(is_noise, max_noise, 0.0) * noise_fractions,
            lower=np.zeros(within_y.value.shape),
            upper=max_noise * noise_fractions,
        )
    else:
        known_noise = np.minimum(pure_error.variance, max_noise) * noise_fractions
        noise = _NoiseEstimate(value=known_noise, lower=known_noise, upper=known_noise)

    corrected = _correct_totals(
        _select_entries(estimate, positions),
        estimate.value[layout.unexplained],
        within_residuals,
        noise.value,
        mean_square,
    )
    measured = _measure_totals(within_y, noise.value)
    measured_weight = np.interp(cv_mse, BLENDING_MSE_RANGE, (0, 1))
    blended = _average_estimates(corrected, measured, measured_weight)
    # More noise than was subtracted would lower the totals, and less would raise them.
    blended = blended.add_bias_bounds(noise.upper - noise.value, noise.value - noise.lower)
    return _replace_entries(estimate, positions, blended)


def _select_residuals(fit: SurrogateFit, outputs: slice) -> tuple[np.ndarray, np.ndarray]:
    """Return row indices, and the residuals at those rows with shape (rows, outputs).

    They are the cross-validated residuals, unless the table has more rows than were fitted. Then
    they are the residuals of the leading model at all rows.
    """
    if fit.training.has_test_set:
        residuals = fit.ensemble.leading_model.residuals[:, outputs].astype(float)
        return np.arange(fit.design.row_count), residuals
    return fit.training.test_indices, fit.ensemble.cv_residuals[:, outputs]


def _estimate_within_variances(
    matched_sets: Sequence[MatchedSets], rows: np.ndarray, values: np.ndarray
) -> WithinVariance:
    """Return W_i of `values` at `rows` for the sets of each input, as (inputs, outputs)."""
    estimates = [sets.estimate_within_variance(rows, values) for sets in matched_sets]
    return WithinVariance(
        value=np.array([estimate.value for estimate in estimates]),
        standard_error=np.array([estimate.standard_error for estimate in estimates]),
    )


def _detect_noise_floor(
    within_residuals: WithinVariance,
    noise_fractions: np.ndarray,
    residuals: np.ndarray,
    mean_square: np.ndarray,
) -> np.ndarray:
    """Return whether the smallest W_i(r) / f_i is noise rather than lack of fit, as (outputs,).

    Noise puts the same floor under every input, so several inputs tie at the minimum, whereas the
    minimum of a rough deterministic model is unique. If all inputs tie, the residuals must also be
    about normal, and the floor must account for most of their `mean_square`.
    """
    variances = within_residuals.value / noise_fractions
    standard_errors = within_residuals.standard_error / noise_fractions
    floor = variances.min(axis=0)
    is_tied = variances - floor < MAX_TIE_Z_SCORE * standard_errors

    kurtosis = np.mean((residuals / np.sqrt(mean_square)) ** 4, axis=0)
    is_normal = (kurtosis > MIN_NOISE_KURTOSIS) & (kurtosis < MAX_NOISE_KURTOSIS)
    is_dominant = floor > MIN_NOISE_FRACTION * mean_square
    return np.where(is_tied.all(axis=0), is_normal & is_dominant, is_tied.sum(axis=0) > 1)


def _correct_totals(
    totals: Estimate,
    unexplained: np.ndarray,
    within_residuals: WithinVariance,
    noise: np.ndarray,
    mean_square: np.ndarray,
) -> Estimate:
    """Add to the surrogate's `totals` the part of `unexplained` that each input accounts for.

    The `mean_square` of the residuals can exceed `unexplained`, since it includes the error of the
    fit. That excess fraction of W_i(r) remains as unresolved variance.
    """
    lack_of_fit = np.clip(within_residuals.value - noise, 0, mean_square)
    correction_se = np.minimum(within_residuals.standard_error, mean_square)
    excess_fraction = np.maximum(1 - unexplained / mean_square, 0)
    return replace(
        totals,
        value=totals.value + unexplained * lack_of_fit / mean_square,
        untransformed_se=np.hypot(totals.untransformed_se, correction_se),
        unresolved_variance=within_residuals.value * excess_fraction,
    )


def _measure_totals(within_y: WithinVariance, noise: np.ndarray) -> Estimate:
    """Return W_i(y) less the `noise`, whose standard error is taken as the smallest of any W_i."""
    noise_se = np.where(noise > 0, within_y.standard_error.min(axis=0), 0.0)
    return Estimate(
        within_y.value - noise, untransformed_se=np.hypot(within_y.standard_error, noise_se)
    )


def _average_estimates(first: Estimate, second: Estimate, second_weight: np.ndarray) -> Estimate:
    """Return the weighted mean of each of the `BLENDED_FIELDS` of two estimates."""
    fields = {
        name: (1 - second_weight) * getattr(first, name) + second_weight * getattr(second, name)
        for name in BLENDED_FIELDS
    }
    return Estimate(**fields)


def _broadcast_fields(estimate: Estimate) -> dict[str, Any]:
    """Return a new array with the shape of the values for each of the `BLENDED_FIELDS`."""
    zeros = np.zeros(estimate.value.shape)
    return {name: getattr(estimate, name) + zeros for name in BLENDED_FIELDS}


def _select_entries(estimate: Estimate, positions: np.ndarray) -> Estimate:
    """Return the `BLENDED_FIELDS` of `estimate` at `positions`."""
    fields = _broadcast_fields(estimate)
    return Estimate(**{name: values[positions] for name, values in fields.items()})


def _replace_entries(estimate: Estimate, positions: np.ndarray, entries: Estimate) -> Estimate:
    """Return `estimate` with its `BLENDED_FIELDS` at `positions` taken from `entries`."""
    fields = _broadcast_fields(estimate)
    for name, values in fields.items():
        values[positions] = getattr(entries, name)
    return replace(estimate, **fields)

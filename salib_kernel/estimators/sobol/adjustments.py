"""What the residuals add to the Sobol' indices of a surrogate, and to their intervals.

`adjust_indices` applies all of these. Variances are fractions of Var Y, e is the cross-validated
MSE, and the unexplained fraction is at first the surrogate's residual variance.

=====================  ==============  ==========================================================
Adjustment             Indices         Effect
=====================  ==============  ==========================================================
residual components    all             moves what kernel regression finds in the residuals from
                                       the unexplained fraction to its terms
spurious separation    all, if binary  lowers the lower bound, since the classes may overlap
spurious structure     totals          lowers the lower bound, since noise may have been fitted
detection limits       all             raises upper bounds by the unresolved variance
paired rows            totals          blends in Jansen's estimate from rows that differ in one
                                       input
unexplained fraction   unexplained     raises the estimate to at least 0.8 e, with an interval
                                       that spans the residual variance and e
=====================  ==============  ==========================================================

One step follows. `SobolIndices.compute_intervals` enforces the identities among the indices, such
as S1 <= ST, and that too can move an estimate (see `estimators.anova.constraints`).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.sobol.paired_rows import blend_paired_totals
from salib_kernel.estimators.sobol.residual_components import find_residual_components
from salib_kernel.inference.intervals import Estimate, subtract_pure_error
from salib_kernel.surrogates.classifier import compute_spurious_separation_odds
from salib_kernel.surrogates.expansion.search import EXACT_FIT_MSE
from salib_kernel.surrogates.fit import SurrogateFit

# A fold is fitted on four fifths of the rows, so the full fit errs by at least this fraction of e.
# The same floor is applied, conservatively, where e comes from leave-one-out or from a test set.
FULL_FIT_ERROR_RATIO = 0.8


class _ResidualCorrection(NamedTuple):
    """The change of each index, its variance and its bias bound, as (indices, outputs).

    `recovered_variance`, of shape (outputs,), is the total that leaves the unexplained fraction.
    """

    shift: np.ndarray | float = 0.0
    variance: np.ndarray | float = 0.0
    upper_bias_bound: np.ndarray | float = 0.0
    recovered_variance: np.ndarray | float = 0.0


class _ErrorFractions(NamedTuple):
    """Fractions of Var Y, each with shape (outputs,).

    Of the cross-validated `mse`, `irreducible` would remain with any number of runs, and
    `unresolved` could belong to the inputs.
    """

    mse: np.ndarray
    irreducible: np.ndarray
    unresolved: np.ndarray


def adjust_indices(indices: SobolIndices, fit: SurrogateFit, outputs: slice) -> SobolIndices:
    """Return the `indices` of the columns `outputs` of `fit`, with every adjustment applied."""
    correction = _estimate_residual_correction(indices, fit, outputs)
    errors = _compute_error_fractions(indices, fit, outputs, correction)

    # The adjustments of all indices.
    surrogate_estimate = indices.estimate
    values = surrogate_estimate.value + correction.shift
    separation_bound = _bound_spurious_separation(values, indices.layout.ST, fit)
    lower_bounds = np.zeros(values.shape)
    lower_bounds[indices.layout.ST] = _bound_spurious_structure(fit, outputs)
    lower_bounds = np.maximum(lower_bounds, separation_bound)
    estimate = replace(
        surrogate_estimate,
        value=values,
        untransformed_se=np.sqrt(surrogate_estimate.untransformed_se**2 + correction.variance),
        lower_bias_bound=surrogate_estimate.lower_bias_bound + lower_bounds,
        upper_bias_bound=surrogate_estimate.upper_bias_bound + correction.upper_bias_bound,
    )
    adjusted = replace(
        indices,
        estimate=estimate,
        irreducible_fraction=errors.irreducible / (errors.mse + 1e-300),
        details={"held_out_error": errors.mse},
    ).with_detection_limits(errors.mse, errors.unresolved)

    # The adjustments of the totals, and of the unexplained fraction.
    estimate = blend_paired_totals(adjusted.estimate, fit, outputs, indices.layout)
    estimate = _adjust_unexplained_fraction(estimate, indices.layout.unexplained, errors.mse)
    return replace(adjusted, estimate=estimate)


def _estimate_residual_correction(
    indices: SobolIndices, fit: SurrogateFit, outputs: slice
) -> _ResidualCorrection:
    """Estimate the main and pair effects in the residuals, and their effect on `indices`."""
    components = find_residual_components(
        fit.target.data,
        fit.ensemble.leading_model.residuals[:, outputs],
        fit.ensemble.reference_expansion.compute_input_importance(),
    )
    if not components.variance.any():
        return _ResidualCorrection()
    total_variance = indices.variance.value
    unexplained = indices.estimate.value[indices.layout.unexplained]
    fractions = components.variance / total_variance
    fractions *= np.clip(unexplained / (fractions.sum(axis=0) + 1e-300), 0, 1)
    recovered_variance = fractions.sum(axis=0)
    remainder = unexplained - recovered_variance

    aggregation = indices.layout.build_aggregation_matrix(components.supports)
    component_aggregation = aggregation[:, :-1]
    # n times the variance of a mean square V of a normal signal in noise R is 4 V R + 2 V^2.
    scaled_variances = 4 * fractions * remainder + 2 * fractions**2
    return _ResidualCorrection(
        shift=aggregation @ np.vstack([fractions, remainder - unexplained]),
        variance=component_aggregation @ scaled_variances / fit.design.effective_sample_size,
        upper_bias_bound=component_aggregation @ components.bias_bound / total_variance,
        recovered_variance=recovered_variance,
    )


def _compute_error_fractions(
    indices: SobolIndices, fit: SurrogateFit, outputs: slice, correction: _ResidualCorrection
) -> _ErrorFractions:
    """Return the errors of the fit that remain after `correction`, over the output's variance."""
    total_variance = indices.variance.value
    cv_mse = fit.cv_mse[outputs]
    mse = np.maximum(cv_mse / total_variance - correction.recovered_variance, 0)
    y = fit.ensemble.y[:, outputs]
    unresolved = subtract_pure_error(fit.design, y, mse * total_variance) / total_variance
    unresolved *= fit.unresolved_variance[outputs] / (cv_mse + 1e-300)
    irreducible = np.minimum(fit.irreducible_variance[outputs] / total_variance, mse)
    return _ErrorFractions(mse, irreducible, unresolved)


def _bound_spurious_structure(fit: SurrogateFit, outputs: slice) -> np.ndarray:
    """Return how far a total may be too high because noise was fitted, with shape (outputs,).

    The held-out MSE e that the fit does not attribute to noise may still be noise, which it has
    absorbed as interactions. That is likelier the larger e is, so the bound is that part times e.
    On small tables with skewed noise it removes the misses, which were 10 in 36 tables.
    """
    mse = np.minimum(fit.cv_mse[outputs], 1)
    return mse * np.maximum(mse - fit.residual_variance[outputs], 0)


def _bound_spurious_separation(
    values: np.ndarray, total_positions: slice, fit: SurrogateFit
) -> np.ndarray | float:
    """Return how far the indices `values` of a binary output may be too high, or else 0.

    A fit may separate classes that really overlap. Each index may then fall by the probability of
    that times itself. A misplaced boundary also adds up to half of the lack of fit to any total.
    """
    y = fit.ensemble.y
    is_binary = y.shape[1] == 1 and fit.ensemble.output_types[0].is_binary
    if not is_binary or fit.cv_mse[0] < EXACT_FIT_MSE:
        return 0.0
    odds = compute_spurious_separation_odds(fit.training, y[:, 0])
    bounds = np.abs(values) * odds / (1 + odds)
    lack_of_fit = fit.cv_mse - fit.residual_variance
    bounds[total_positions] = np.maximum(bounds[total_positions], lack_of_fit / 2)
    return bounds


def _adjust_unexplained_fraction(estimate: Estimate, position: int, mse: np.ndarray) -> Estimate:
    """Raise the unexplained fraction, at `position`, to at least `FULL_FIT_ERROR_RATIO` * `mse`.

    Its bias bounds then reach down to its former value, the residual variance, and up to `mse`.
    """
    residual_variance = estimate.value[position]
    values = estimate.value.copy()
    values[position] = np.maximum(residual_variance, FULL_FIT_ERROR_RATIO * mse)
    lower_bounds = np.zeros(values.shape)
    upper_bounds = np.zeros(values.shape)
    lower_bounds[position] = values[position] - residual_variance
    upper_bounds[position] = np.maximum(mse - values[position], 0)
    return replace(estimate, value=values).add_bias_bounds(lower_bounds, upper_bounds)

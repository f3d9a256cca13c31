"""From kernel estimates of variance terms to Sobol' indices and the bounds of their intervals.

These steps are the same for independent and for dependent inputs.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from salib_kernel.data.design import Design
from salib_kernel.data.grid import MAX_GRID_CELLS, Grid
from salib_kernel.errors import InputError
from salib_kernel.estimators.anova.indices import SobolIndices, build_index_transform
from salib_kernel.estimators.anova.layout import IndexLayout, IndexSet
from salib_kernel.estimators.kernel_anova.decomposition import KernelDecomposition
from salib_kernel.estimators.kernel_anova.influence import RatioGradients, compute_standard_errors
from salib_kernel.estimators.kernel_anova.terms import VarianceTerm
from salib_kernel.inference.intervals import Estimate, subtract_pure_error
from salib_kernel.inference.transforms import LogTransform
from salib_kernel.tolerances import MIN_VARIANCE

# The coarsest grid on which an interaction can be detected has this many cells for each column.
MIN_CELLS_PER_COLUMN = 4
# That grid needs this many effective rows in each cell.
MIN_ROWS_PER_CELL = 10
# An estimate that is too low also has too small a standard error, so the intervals reach further up
# by this multiple of mse / n. Without it 3% of the intervals are too low, and with it 1%.
UPPER_QUADRATIC_ERROR = 4.0
# The scale of `_estimate_extreme_row_error`. Without it, 13% of the intervals of a lognormal output
# miss, and 10% of those of 5 to 30 events. With it, about 5% of each do.
EXTREME_ROW_ERROR = 0.22
# Backfitting stops short of an exact fit by a residual that can move an index by about this much.
CONVERGENCE_ERROR = 1e-4


def list_columns(design: Design, inputs: IndexSet) -> tuple[int, ...]:
    """Return the indices of the columns of the reported `inputs`, in the order of `inputs`."""
    return tuple(column for group in inputs for column in design.get_group_columns(group))


def can_smooth_jointly(design: Design, inputs: IndexSet) -> bool:
    """Return whether the residual is to be smoothed over all columns of `inputs`.

    A single column needs no such term. A single group goes without it if the rows are too few or
    its grid too large, and then has only the variance of its fitted components.

    Raises
    ------
    InputError
        If the grid of several inputs has too many cells.
    """
    columns = list_columns(design, inputs)
    if len(columns) < 2:
        return False
    cell_count = Grid.from_design(design, columns).size
    if len(inputs) == 1:
        return cell_count <= MAX_GRID_CELLS and _has_enough_rows(design, inputs)
    if cell_count > MAX_GRID_CELLS:
        names = [design.columns[column].name for column in columns]
        raise InputError(
            f"The direct estimator cannot smooth over {names} jointly: their grid has "
            f"{cell_count:,} cells, and the maximum is {MAX_GRID_CELLS:,}. "
            'Lower max_order, or use method="auto".'
        )
    return True


class IndexEstimate(NamedTuple):
    """All indices as (indices, outputs), and the `mse` of the fit over Var Y as (outputs,)."""

    estimate: Estimate
    mse: np.ndarray


def combine_terms(
    decomposition: KernelDecomposition,
    Y: np.ndarray,
    terms: Sequence[VarianceTerm],
    coefficients: sparse.csr_array,
) -> IndexEstimate:
    """Return linear combinations of `terms` over Var Y, with standard errors and bias bounds.

    Smoothing biases a term downward. So the bias bound of one with a positive coefficient extends
    the interval upward, and that of one with a negative coefficient extends it downward.

    Parameters
    ----------
    decomposition
        The source of Var Y.
    Y
        Shape (rows, outputs). The standardized outputs.
    terms
        The estimated variances.
    coefficients
        Shape (indices, terms). Each row is one combination.
    """
    design = decomposition.design
    total = decomposition.estimate_total_variance()
    total_variance = np.maximum(total.value, MIN_VARIANCE)
    values = coefficients @ np.array([term.value for term in terms]) / total_variance
    bias_bounds = np.array([term.bias_bound for term in terms]) / total_variance

    # By the delta method, the ratio S = V / T has the influence of V - S T, over T.
    y = Y[:, 0] if Y.shape[1] == 1 else None
    gradients = RatioGradients(coefficients, values)
    sandwich_errors = compute_standard_errors(design, [*terms, total], gradients, y)

    # An index is quadratic in the fit, so it also has an error of order mse / n.
    mse = decomposition.residual_variance * decomposition.inflation / total_variance
    has_terms = np.diff(coefficients.indptr) > 0
    quadratic_error = np.outer(has_terms, mse / design.effective_sample_size)
    # What the rows cannot show moves an index through its own terms, or through Var Y.
    term_bounds = np.array([term.extrapolation_bound + 0 * term.value for term in terms])
    extrapolation_bounds = np.maximum(
        abs(coefficients) @ term_bounds, np.abs(values) * total.extrapolation_bound
    )
    margins = CONVERGENCE_ERROR * has_terms[:, None] + extrapolation_bounds / total_variance
    nonadditive_fraction = mse + decomposition.pair_variance / total_variance
    extreme_row_error = _estimate_extreme_row_error(design, Y, nonadditive_fraction)
    estimate = Estimate(
        values,
        surrogate_se=np.outer(has_terms, extreme_row_error),
        untransformed_se=sandwich_errors / total_variance,
        lower_bias_bound=-(coefficients.minimum(0) @ bias_bounds),
        upper_bias_bound=coefficients.maximum(0) @ bias_bounds,
    )
    return IndexEstimate(
        estimate.add_bias_bounds(
            margins,
            UPPER_QUADRATIC_ERROR * quadratic_error + margins,
        ),
        mse,
    )


def assemble_indices(
    decomposition: KernelDecomposition, Y: np.ndarray, layout: IndexLayout, result: IndexEstimate
) -> SobolIndices:
    """Add the bounds for undetectable effects to `result`, and attach the outputs' moments.

    An interaction with too few rows to be detected may be anything from 0 to its estimate plus the
    unresolved variance. That is the part of the unexplained fraction that replicates do not show to
    be noise. `Y` holds the standardized outputs, with shape (rows, outputs).
    """
    design = decomposition.design
    estimate = result.estimate
    unexplained = np.maximum(estimate.value[layout.unexplained], 0)
    unresolved_variance = subtract_pure_error(design, Y, unexplained)
    is_unsupported = np.array(
        [[len(term) > 1 and not _has_enough_rows(design, term)] for term in layout.terms]
    )
    lower_bounds = np.zeros(estimate.value.shape)
    upper_bounds = np.zeros(estimate.value.shape)
    magnitudes = np.nan_to_num(np.abs(estimate.value[layout.S]))
    lower_bounds[layout.S] = np.where(is_unsupported, magnitudes, 0.0)
    upper_bounds[layout.S] = np.where(is_unsupported, unresolved_variance, 0.0)
    upper_bounds[layout.S_closed] = upper_bounds[layout.S]
    estimate = replace(
        estimate.add_bias_bounds(lower_bounds, upper_bounds),
        transform=build_index_transform(layout, design),
    )
    indices = SobolIndices(
        layout=layout,
        design=design,
        estimate=estimate,
        variance=_estimate_standardized_variance(design, Y),
        mean=estimate_standardized_mean(design),
        details={
            "bandwidth": _collect_bandwidths(decomposition, layout, Y.shape[1]),
            "supported_order": np.array(_find_supported_order(design, layout)),
        },
    )
    return indices.with_detection_limits(result.mse, unresolved_variance)


def estimate_standardized_mean(design: Design) -> Estimate:
    """Return the mean of a standardized output: 0, with the standard error 1 / sqrt(n)."""
    return Estimate(np.zeros(1), untransformed_se=design.effective_sample_size**-0.5)


def _estimate_extreme_row_error(
    design: Design, Y: np.ndarray, nonadditive_fraction: np.ndarray
) -> np.ndarray:
    """Return the standard error of arcsin(sqrt(S)) due to the extreme rows that were not drawn.

    If k rows hold most of the variance of `Y`, n over the excess kurtosis is about k. The fit
    follows those rows, so their residuals understate its error. An index S is then like a
    proportion of k trials: the result is a multiple of sqrt(u / (k - 1)), with shape (outputs,).
    Here u is the `nonadditive_fraction` of the variance, which the main effects leave. So one
    extreme row proves nothing, and an estimate of 0 does not rule out an effect.
    """
    excess_kurtosis = np.maximum(_compute_kurtosis(design, Y) - 3, 1e-9)
    degrees_of_freedom = np.maximum(design.effective_row_count / excess_kurtosis - 1, 0.01)
    return EXTREME_ROW_ERROR * np.sqrt(np.minimum(nonadditive_fraction, 1) / degrees_of_freedom)


def _compute_kurtosis(design: Design, Y: np.ndarray) -> np.ndarray:
    """Return the weighted kurtosis of the standardized outputs `Y`, with shape (outputs,)."""
    if design.weights is None:
        squares = np.square(Y)
        return np.einsum("io,io->o", squares, squares) / len(Y)
    probabilities = design.weights / len(Y)
    squares = np.square(Y - probabilities @ Y)
    return probabilities @ squares**2 / np.maximum(probabilities @ squares, MIN_VARIANCE) ** 2


def _estimate_standardized_variance(design: Design, Y: np.ndarray) -> Estimate:
    """Return Var `Y` = 1, with the log-scale standard error sqrt((kurtosis - 1) / n)."""
    kurtosis = _compute_kurtosis(design, Y)
    standard_error = np.sqrt(np.maximum(kurtosis - 1, 0) / design.effective_sample_size)
    return Estimate(np.ones(Y.shape[1]), LogTransform(), surrogate_se=standard_error)


def _collect_bandwidths(
    decomposition: KernelDecomposition, layout: IndexLayout, output_count: int
) -> np.ndarray:
    """Return each input's bandwidth as (inputs, outputs), or NaN unless it has just one column."""
    bandwidths = np.full((layout.input_count, output_count), np.nan)
    for group in range(layout.input_count):
        columns = decomposition.design.get_group_columns(group)
        if len(columns) == 1:
            bandwidths[group] = decomposition.get_bandwidths(columns[0])
    return bandwidths


def _has_enough_rows(design: Design, term: IndexSet) -> bool:
    """Return whether there are enough rows to smooth jointly over all columns of `term`."""
    columns = [design.columns[index] for index in list_columns(design, term)]
    if len(columns) < 2:
        return True
    axis_sizes = [min(column.mass.size, MIN_CELLS_PER_COLUMN) for column in columns]
    cell_count = float(np.prod(axis_sizes, dtype=float))
    return design.effective_sample_size >= MIN_ROWS_PER_CELL * cell_count


def _find_supported_order(design: Design, layout: IndexLayout) -> int:
    """Return the highest order up to which every listed term has enough rows."""
    for term in layout.terms:
        if len(term) > 1 and not _has_enough_rows(design, term):
            return len(term) - 1
    return layout.max_order

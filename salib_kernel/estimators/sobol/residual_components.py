r"""Main and pair effects in the residuals of a surrogate, estimated by kernel regression.

The residual r = Y - g(X) may have an ANOVA component :math:`r_u` that the surrogate g cannot
represent. Its variance :math:`\int r_u \, r \, dP` belongs to the term u. It is estimated as
:math:`S_u \operatorname{Var} r`, where :math:`S_u` is the `KernelSmoother` index of the residuals.

A candidate u is kept only if it passes two tests: a cheap one-way ANOVA on the cells of its grid,
and then a test of :math:`S_u` itself.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from salib_kernel.binning import compute_anova_z_scores
from salib_kernel.data.design import Design
from salib_kernel.data.grid import MAX_GRID_CELLS, Grid
from salib_kernel.estimators.anova.layout import IndexSet
from salib_kernel.estimators.kernel_anova.smoother import KernelSmoother, SmoothedIndex
from salib_kernel.runtime import map_over_columns
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.tolerances import NEGLIGIBLE_VARIANCE_FRACTION

# Pair effects are sought among this many of the most important inputs.
MAX_PAIR_INPUTS = 12
# The threshold is high because dozens of terms are tested, and a false one only adds error.
MIN_Z_SCORE = 4.5
# The screening test is more lenient than the final one.
MIN_SCREENING_Z_SCORE = MIN_Z_SCORE - 1
# The degrees of freedom that are allowed for the selection of the bandwidth.
BANDWIDTH_DEGREES_OF_FREEDOM = 10
# A component that this many rows cannot detect has under 0.3% of the residual variance.
MAX_SCREENING_ROWS = 1 << 17


@dataclass(frozen=True)
class ResidualComponents:
    """The ANOVA components of the residuals.

    Attributes
    ----------
    supports
        The reported inputs of each component.
    variance
        Shape (supports, outputs). It is 0 where the component is not significant.
    bias_bound
        Shape (supports, outputs). How much smoothing may have lowered `variance`.
    """

    supports: list[IndexSet]
    variance: np.ndarray
    bias_bound: np.ndarray


def find_residual_components(
    training: TrainingData, residuals: np.ndarray, importance: np.ndarray
) -> ResidualComponents:
    """Estimate the significant main and pair effects in `residuals`.

    Parameters
    ----------
    training
        The rows. No effect is sought unless they are a random sample of the input distribution.
    residuals
        Shape (rows, outputs). The residuals of the standardized outputs.
    importance
        Shape (inputs,). The importance of each of the surrogate's inputs, which selects the pairs.
    """
    design = training.design
    centered = residuals - residuals.mean(axis=0, dtype=float).astype(residuals.dtype)
    residual_variance = np.mean(centered**2, axis=0, dtype=float)
    candidates = []
    if residual_variance.max() > NEGLIGIBLE_VARIANCE_FRACTION and design.is_random_sample:
        candidates = _list_candidates(training, importance)
    screened = _screen_candidates(training, candidates, centered, residual_variance)
    supports = list(screened)

    variances = np.zeros((len(supports), residuals.shape[1]))
    bias_bounds = np.zeros(variances.shape)
    for output in np.flatnonzero(np.any(list(screened.values()), axis=0)):
        y = centered[:, output].astype(float)
        smoother = KernelSmoother(design, y, ordering=training.ordering)
        for index, support in enumerate(supports):
            if not screened[support][output]:
                continue
            blocks = [(column,) for column in _get_columns(training, support)]
            term = smoother.estimate_term(blocks)
            if _is_significant(term, design):
                variances[index, output] = term.value * residual_variance[output]
                bias_bounds[index, output] = term.bias_bound * residual_variance[output]

    _keep_largest_per_block(training, supports, variances)
    bias_bounds[variances == 0] = 0
    reported_supports = [training.to_group_support(support) for support in supports]
    return ResidualComponents(reported_supports, variances, bias_bounds)


def _get_columns(training: TrainingData, inputs: IndexSet) -> tuple[int, ...]:
    """Return the design's column index for each of the surrogate's `inputs`."""
    return tuple(training.column_order[index] for index in inputs)


def _list_candidates(training: TrainingData, importance: np.ndarray) -> list[IndexSet]:
    """List every input, and the pairs among the most important inputs that are independent."""
    dependent_columns = {
        column for block in training.design.dependence_blocks for column in block.column_indices
    }
    leading_inputs = np.argsort(-importance, kind="stable")[:MAX_PAIR_INPUTS].tolist()
    pair_inputs = [
        index
        for index in sorted(leading_inputs)
        if training.column_order[index] not in dependent_columns
    ]
    main_effects = [(index,) for index in range(importance.size)]
    return [*main_effects, *combinations(pair_inputs, 2)]


def _screen_candidates(
    training: TrainingData,
    candidates: Sequence[IndexSet],
    residuals: np.ndarray,
    residual_variance: np.ndarray,
) -> dict[IndexSet, np.ndarray]:
    """Return the `candidates` that pass the screening test for any output, with a mask of those."""
    design = training.design
    rows = slice(None, None, math.ceil(design.row_count / MAX_SCREENING_ROWS))
    sampled_residuals = np.ascontiguousarray(residuals[rows], dtype=float)
    has_residuals = residual_variance > NEGLIGIBLE_VARIANCE_FRACTION

    def screen_candidate(support: IndexSet) -> np.ndarray:
        grid = Grid.from_design(design, _get_columns(training, support))
        if grid.size > MAX_GRID_CELLS:
            return np.zeros(residual_variance.size, dtype=bool)
        cells = grid.get_cell_indices(rows)
        z_scores = compute_anova_z_scores(
            cells, np.bincount(cells), sampled_residuals, residual_variance
        )
        return (z_scores > MIN_SCREENING_Z_SCORE) & has_residuals

    masks = map_over_columns(screen_candidate, candidates, "Checking", len(sampled_residuals))
    return {support: mask for support, mask in zip(candidates, masks, strict=True) if mask.any()}


def _is_significant(term: SmoothedIndex, design: Design) -> bool:
    """Test whether the index S of `term` exceeds 0.

    If there is no effect, n S is about a centered chi-squared variable with the fit's degrees of
    freedom. The selection of the bandwidth adds further degrees of freedom, which are not centered.
    """
    null_std = np.sqrt(2 * (term.degrees_of_freedom + BANDWIDTH_DEGREES_OF_FREEDOM))
    critical_value = MIN_Z_SCORE * null_std + BANDWIDTH_DEGREES_OF_FREEDOM
    return bool(term.value * design.effective_sample_size > critical_value)


def _keep_largest_per_block(
    training: TrainingData, supports: Sequence[IndexSet], variances: np.ndarray
) -> None:
    """Set all but the largest of the `variances` in each dependence block to 0, in place.

    Dependent inputs would otherwise each count the same component.
    """
    for block in training.design.dependence_blocks:
        indices = [
            index
            for index, support in enumerate(supports)
            if training.column_order[support[0]] in block.column_indices
        ]
        if indices:
            block_variances = variances[indices]
            is_largest = block_variances == block_variances.max(axis=0)
            variances[indices] = np.where(is_largest, block_variances, 0.0)

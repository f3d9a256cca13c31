"""Recognition of quasi-random designs, whose regular patterns are not dependence."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from salib_kernel.data.design import Column
from salib_kernel.distributions.strata import compute_spacing_dispersion

# The dispersion of a design column's spacings, relative to that of random draws. A function of two
# design columns has a larger one.
MAX_DESIGN_SPACING_DISPERSION = 0.4
# One input follows another if its rank changes by less than a threshold, on average, between
# neighbors in the other. The threshold is 1% of the number of rows, within these limits.
MIN_RANK_STEP_THRESHOLD = 2.2
MAX_RANK_STEP_THRESHOLD = 12
# The number of rank intervals per input in the contingency table that is searched for a pattern.
RANK_BIN_COUNT = 8


def is_low_discrepancy(
    columns: Sequence[Column], correlations: np.ndarray, effective_sample_size: float
) -> bool:
    """Return whether most pairs of continuous columns are far less correlated than random draws.

    Parameters
    ----------
    columns
        The columns.
    correlations
        Those of their score functions, of shape (columns, functions, columns, functions). The first
        two functions are used.
    effective_sample_size
        That of the rows from which `correlations` was computed.
    """
    continuous_indices = np.flatnonzero([column.kind == "continuous" for column in columns])
    first, second = np.triu_indices(continuous_indices.size, k=1)
    pair_count = first.size
    if pair_count < 3:
        return False
    pair_correlations = correlations[continuous_indices[first], :2, continuous_indices[second], :2]
    mean_squared_z_scores = (effective_sample_size * pair_correlations**2).mean(axis=(1, 2))
    # For random rows the median is 0.84, with a standard error of 0.8 / sqrt(pair_count). The
    # threshold is four standard errors lower.
    threshold = np.clip(0.84 - 3.2 / pair_count**0.5, 0.15, 0.6)
    return bool(np.median(mean_squared_z_scores) < threshold)


def is_digital_net_artifact(first: Column, second: Column, has_trend: bool) -> bool:
    """Return whether the apparent dependence of two columns is an artifact of a Sobol' design.

    A few two-dimensional projections of such a design are checkerboards. That is a defect of the
    points and not dependence between the inputs, unless one input follows the other.

    Parameters
    ----------
    first, second
        Two columns of a low-discrepancy table that a test found dependent.
    has_trend
        Whether a low-order test did so, in which case an artifact needs further evidence.
    """
    _, first_ranks = np.unique(first.values, return_inverse=True)
    _, second_ranks = np.unique(second.values, return_inverse=True)
    if _has_functional_dependence(second_ranks, first_ranks) or _has_functional_dependence(
        first_ranks, second_ranks
    ):
        return False
    if not has_trend:
        return True

    continuous_columns = [column for column in (first, second) if column.kind == "continuous"]
    for column in continuous_columns:
        dispersion_ratio, _ = compute_spacing_dispersion(np.unique(column.values))
        if dispersion_ratio > MAX_DESIGN_SPACING_DISPERSION:
            return False
    if len(continuous_columns) < 2:  # discrete levels hide a checkerboard
        return True
    return _is_checkerboard(first_ranks, second_ranks)


def _has_functional_dependence(response_ranks: np.ndarray, predictor_ranks: np.ndarray) -> bool:
    """Return whether the response changes little between neighbors in the predictor.

    The arguments are dense ranks of shape (rows,). The predictor must have at least as many
    distinct values as the response.
    """
    row_count = response_ranks.size
    sorted_response = response_ranks[np.lexsort((response_ranks, predictor_ranks))]
    mean_step = np.abs(np.diff(sorted_response)).mean() * row_count / (response_ranks.max() + 1)
    threshold = np.clip(row_count / 100, MIN_RANK_STEP_THRESHOLD, MAX_RANK_STEP_THRESHOLD)
    return bool(mean_step < threshold and predictor_ranks.max() >= response_ranks.max())


def _is_checkerboard(first_ranks: np.ndarray, second_ranks: np.ndarray) -> bool:
    """Return whether Walsh functions describe the table of binned ranks better than cosines do.

    The three largest squared Walsh coefficients are compared with all nine of the first three
    cosines. A table whose occupied cells have equal counts is a checkerboard too.
    """
    size = RANK_BIN_COUNT
    first_bins = size * first_ranks // (first_ranks.max() + 1)
    second_bins = size * second_ranks // (second_ranks.max() + 1)
    counts = np.bincount(first_bins * size + second_bins, minlength=size**2).reshape(size, size)

    walsh_basis = linalg.hadamard(size)[1:]
    cosine_basis = 2**0.5 * np.cos(np.pi * np.outer([1, 2, 3], np.arange(size) + 0.5) / size)
    walsh_squares = (walsh_basis @ counts @ walsh_basis.T) ** 2.0
    cosine_squares = (cosine_basis @ counts @ cosine_basis.T) ** 2.0
    is_walsh_better = np.sort(walsh_squares, axis=None)[-3:].sum() > cosine_squares.sum()
    return bool(is_walsh_better or np.ptp(counts[counts > 0]) == 0)

"""Inference of the kind of an input from its distinct values."""

import numpy as np

from salib_kernel.data.design import CELLS_PER_INPUT
from salib_kernel.data.variables import (
    MAX_IRREGULAR_LEVELS,
    MIN_IDENTIFIER_UNIQUE_FRACTION,
    Variable,
    is_identifier_candidate,
)

# Up to this many repeated values are discrete levels if they are evenly spaced.
MAX_EVENLY_SPACED_LEVELS = 256
# A column is inferred to be discrete only if it has this many rows per level on average.
MIN_ROWS_PER_LEVEL = 3
# Consecutive gaps are equal if they differ by less than this fraction. By chance, 1 in 40 do.
GAP_TOLERANCE = 0.05


def infer_kind(variable: Variable, levels: np.ndarray, counts: np.ndarray) -> str:
    """Determine the kind of `variable` from its declared kind and its values.

    Parameters
    ----------
    variable
        The variable.
    levels
        Shape (levels,). Its sorted distinct values on the selected rows.
    counts
        Shape (levels,). The number of rows with each value.

    Returns
    -------
    str
        "continuous", "discrete", "categorical", "constant" or "identifier".
    """
    row_count = counts.sum()
    if levels.size == 1:
        return "constant"
    if variable.kind == "categorical":
        is_mostly_unique = (counts == 1).sum() >= MIN_IDENTIFIER_UNIQUE_FRACTION * row_count
        return "identifier" if is_mostly_unique else "categorical"
    if variable.kind == "discrete" and levels.size > CELLS_PER_INPUT:
        return "continuous"
    if variable.kind is not None:
        return variable.kind
    if levels.size == row_count and is_identifier_candidate(variable, is_distinct=True):
        return "identifier"
    if levels.size <= min(MAX_EVENLY_SPACED_LEVELS, row_count / MIN_ROWS_PER_LEVEL):
        has_repeated_levels = levels.size <= 3 or (counts > 1).mean() >= 0.5
        if has_repeated_levels and (
            levels.size <= MAX_IRREGULAR_LEVELS or is_evenly_spaced(levels)
        ):
            return "discrete"
    return "continuous"


def is_identifier(variable: Variable) -> bool:
    """Return whether `infer_kind` takes `variable`, on all its rows, for a label of the runs."""
    if variable.kind is None and not is_identifier_candidate(variable, is_distinct=True):
        return False
    return infer_kind(variable, *np.unique_counts(variable.values)) == "identifier"


def is_evenly_spaced(levels: np.ndarray) -> bool:
    """Return whether consecutive gaps in sorted `levels` are equal far more often than by chance.

    Positive levels are also tested on the logarithmic scale.
    """
    scales = [levels, np.log(levels)] if levels[0] > 0 else [levels]
    gaps = np.diff(scales)
    is_equal_gap = np.abs(np.diff(gaps)) < GAP_TOLERANCE * gaps[:, 1:]
    comparison_count = is_equal_gap.shape[1]
    # A tenth of the comparisons, plus a margin for sampling error.
    threshold = 0.1 * comparison_count + np.sqrt(comparison_count) / 2
    return bool(is_equal_gap.sum(axis=1).max() > threshold)

"""Detection of exact or nearly exact constraints among three or more columns.

Each function returns an adjacency matrix of shape (columns, columns) that need not be symmetric.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy import special

from salib_kernel.data.design import Column
from salib_kernel.data.scores import FALSE_POSITIVE_RATE, compute_critical_value, subsample_rows
from salib_kernel.input_model.dependence_graph import build_empty_adjacency

# The family-wise significance level of the regressions of each input on all others.
COLLINEARITY_ALPHA = 1e-9
# The partial correlation above which a collinear input is joined to another input.
MIN_PARTIAL_CORRELATION = 0.25
# The rows on which generators are sought, and the family-wise significance level of that search.
MAX_GENERATOR_ROWS = 500
GENERATOR_ALPHA = 0.05


def detect_multicollinearity(
    columns: Sequence[Column], rows: np.ndarray, effective_sample_size: float, min_r_squared: float
) -> np.ndarray:
    """Find inputs that are nearly linear functions of the others, by the F-test of their R^2.

    An example is a composition of many parts that sum to 1, whose pairwise correlations are weak.

    Parameters
    ----------
    columns
        The columns. Categorical ones are omitted.
    rows
        The indices of the rows to use.
    effective_sample_size
        That of those rows.
    min_r_squared
        The R^2 that a collinear input must exceed, besides being significant.

    Returns
    -------
    ndarray of shape (columns, columns)
        Edges from each collinear input to those with which it has a large partial correlation.
    """
    adjacency = build_empty_adjacency(len(columns))
    numeric_indices = [i for i, column in enumerate(columns) if column.kind != "categorical"]
    numeric_count = len(numeric_indices)
    residual_dof = effective_sample_size - numeric_count
    if numeric_count < 3 or residual_dof < 5:
        return adjacency

    # Center the columns and scale them to unit length, in two steps to avoid overflow.
    values = np.array([columns[index].values[rows] for index in numeric_indices], dtype=float)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.abs(values).max(axis=1, keepdims=True) + 1e-300
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    precision = np.linalg.inv(values @ values.T + 1e-9 * np.eye(numeric_count))
    # Two outliers in one row are no evidence, so omit a column with half its variance in one row.
    is_outlier_free = (values**2).max(axis=1) < 0.5

    residual_fractions = np.minimum(1 / precision.diagonal(), 1)  # 1 - R^2
    p_values = special.betainc(residual_dof / 2, (numeric_count - 1) / 2, residual_fractions)
    is_collinear = (
        (residual_fractions < 1 - min_r_squared)
        & (p_values * numeric_count < COLLINEARITY_ALPHA)
        & is_outlier_free
    )

    scales = np.sqrt(np.outer(residual_fractions, residual_fractions))
    partial_correlations = np.abs(precision) * scales
    critical_value = compute_critical_value(1, FALSE_POSITIVE_RATE / numeric_count)
    significant_correlation = np.sqrt(critical_value / residual_dof)
    threshold = max(min(significant_correlation, 0.9), MIN_PARTIAL_CORRELATION)
    # Among exactly collinear inputs, any partial correlation above rounding error is real.
    is_exact = residual_fractions < 1e-6
    thresholds = np.where(np.outer(is_exact, is_exact), 0.01, threshold)

    has_edge = is_collinear[:, None] & is_outlier_free & (partial_correlations > thresholds)
    adjacency[np.ix_(numeric_indices, numeric_indices)] = has_edge
    np.fill_diagonal(adjacency, False)
    return adjacency


def detect_exclusive_indicators(
    columns: Sequence[Column], rows: np.ndarray, effective_sample_size: float
) -> np.ndarray:
    """Find sets of binary columns of which at most one is set in any row, as in one-hot encoding.

    A column is *set* where it has its rarer value. The sets are grown greedily, from the most
    frequently set columns.

    Parameters
    ----------
    columns
        The columns. Only the binary ones are tested.
    rows
        The indices of the rows to use.
    effective_sample_size
        That of those rows.

    Returns
    -------
    ndarray of shape (columns, columns)
        Edges from the first column of each significant set to the others.
    """
    adjacency = build_empty_adjacency(len(columns))
    binary_indices = np.flatnonzero([is_binary(column) for column in columns])
    binary_count = binary_indices.size
    if binary_count < 3:
        return adjacency
    binary_columns = [columns[index] for index in binary_indices.tolist()]
    indicators = np.array(
        [column.cells[rows] != column.counts.argmax() for column in binary_columns],
        dtype=np.float32,
    )
    is_exclusive = indicators @ indicators.T == 0
    # A column that is never set in `rows` would otherwise be exclusive with itself.
    np.fill_diagonal(is_exclusive, False)
    frequencies = indicators.mean(axis=1)

    is_unassigned = np.ones(binary_count, dtype=bool)
    for first in np.argsort(-frequencies, kind="stable"):
        if not is_unassigned[first]:
            continue
        selected = [first]
        is_candidate = is_unassigned & is_exclusive[first]
        while is_candidate.any():
            most_frequent = np.argmax(np.where(is_candidate, frequencies + 1, 0))
            selected.append(most_frequent)
            is_candidate &= is_exclusive[most_frequent]

        # Under independence the number of coincidences is about Poisson, so the p-value of none is
        # exp(-expected_coincidences). It has a Bonferroni correction for the number of such sets.
        p = frequencies[selected]
        expected_coincidences = effective_sample_size * (p.sum() ** 2 - (p**2).sum()) / 2
        set_count = special.comb(binary_count, min(len(selected), binary_count // 2, 20))
        if expected_coincidences > np.log(set_count) - np.log(FALSE_POSITIVE_RATE / 10):
            adjacency[binary_indices[first], binary_indices[selected[1:]]] = True
            is_unassigned[selected] = False
    return adjacency


def detect_factorial_generators(
    columns: Sequence[Column], effective_sample_size: float
) -> np.ndarray:
    """Find discrete columns that are an exact function of two others, but of neither alone.

    The generators of a fractional factorial design are such functions. The design may be too small
    for `detect_three_way_dependence`, but the relation holds in every row.

    Parameters
    ----------
    columns
        The columns. Continuous ones are omitted.
    effective_sample_size
        That of all rows.

    Returns
    -------
    ndarray of shape (columns, columns)
        Edges from each such column to the two that determine it.
    """
    adjacency = build_empty_adjacency(len(columns))
    discrete_indices = [i for i, column in enumerate(columns) if column.kind != "continuous"]
    discrete_count = len(discrete_indices)
    if discrete_count < 3:
        return adjacency
    row_count = columns[0].cells.size
    rows = subsample_rows(row_count, MAX_GENERATOR_ROWS)
    subsample_size = effective_sample_size * (rows.size / row_count)
    codes = np.array([columns[index].cells[rows] for index in discrete_indices], dtype=np.intp)
    collision_probabilities = np.array(
        [((np.bincount(column_codes) / rows.size) ** 2).sum() for column_codes in codes]
    )

    def find_determined_columns(keys: np.ndarray) -> tuple[np.ndarray, int]:
        """Return a mask of the columns that `keys` determines, and the number of distinct keys."""
        _, first_rows, key_indices = np.unique(keys, return_index=True, return_inverse=True)
        is_function = (codes[:, first_rows[key_indices]] == codes).all(axis=1)
        return is_function, first_rows.size

    is_function_of_one = [find_determined_columns(column_codes)[0] for column_codes in codes]
    for i, j in combinations(range(discrete_count), 2):
        is_function_of_pair, key_count = find_determined_columns(codes[i] << 16 | codes[j])
        requires_both = is_function_of_pair & ~is_function_of_one[i] & ~is_function_of_one[j]
        # Every row that repeats a key must repeat the level too. The correction is for all triples.
        p_values = collision_probabilities ** max(subsample_size - key_count, 0)
        is_significant = p_values * discrete_count**3 / 2 < GENERATOR_ALPHA
        for k in np.flatnonzero(requires_both & is_significant).tolist():
            adjacency[discrete_indices[k], [discrete_indices[i], discrete_indices[j]]] = True
    return adjacency


def is_binary(column: Column) -> bool:
    """Return whether the rows of `column` occupy exactly two cells."""
    return bool(np.count_nonzero(column.counts) == 2)

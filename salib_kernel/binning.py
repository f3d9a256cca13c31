"""Binning of rows into cells, and sums within cells or groups."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

# From this many rows a sparse matrix sums a third faster than np.bincount, which checks each index.
MIN_SPARSE_SUM_ROWS = 100_000
# The floor of the ANOVA statistic's finite-sample correction, for cells of about one row each.
MIN_VARIANCE_CORRECTION = 0.05


def bin_occupied_cells(column: np.ndarray, cell_width: float) -> tuple[np.ndarray, np.ndarray]:
    """Bin `column` into cells of equal width, and number only the cells that hold a row.

    An outlier therefore adds one cell, however distant it is.

    Parameters
    ----------
    column
        Shape (rows,).
    cell_width
        With 0, each distinct value is a cell.

    Returns
    -------
    cell_indices : numpy.ndarray
        Shape (rows,). The cell of each row.
    cell_means : numpy.ndarray
        Shape (cells,). The mean of `column` in each cell, in increasing order.

    Examples
    --------
    >>> bin_occupied_cells(np.array([100.5, 0.0, 0.5]), cell_width=1.0)
    (array([1, 0, 0]), array([  0.25, 100.5 ]))
    """
    if not cell_width:
        return pd.factorize(column, sort=True)
    cell_indices, occupied_cells = pd.factorize(np.floor(column / cell_width), sort=True)
    counts, totals = sum_by_cell(cell_indices, [None, column], occupied_cells.size)
    return cell_indices, totals / counts


def flatten_cell_indices(indices_by_axis: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """Return each row's index in the flattened grid of the given `shape`.

    This is `np.ravel_multi_index` without bounds checks and in the narrowest integer type, which
    is much faster. `indices_by_axis` has one array of shape (rows,) for each axis.
    """
    index_type = np.min_scalar_type(math.prod(shape)).type
    flat_indices = indices_by_axis[0]
    for axis_indices, axis_size in zip(indices_by_axis[1:], shape[1:], strict=True):
        flat_indices = flat_indices.astype(index_type, copy=False) * index_type(axis_size)
        flat_indices += axis_indices.astype(index_type, copy=False)
    return flat_indices


def sum_by_cell(
    cell_indices: np.ndarray, columns: Sequence[np.ndarray | None], cell_count: int
) -> np.ndarray:
    """Sum each column within each cell.

    Parameters
    ----------
    cell_indices
        Shape (rows,). The cell of each row, from 0 to `cell_count` - 1.
    columns
        Arrays of shape (rows,). None stands for a column of ones, and so counts the rows.
    cell_count
        The number of cells.

    Returns
    -------
    numpy.ndarray
        Shape (columns, cell_count).
    """
    row_count = cell_indices.size
    if row_count < MIN_SPARSE_SUM_ROWS:
        sums = [np.bincount(cell_indices, column, minlength=cell_count) for column in columns]
        return np.array(sums, dtype=float)
    # Converting a one-row CSR matrix to a dense array sums the entries that share an index.
    indices = cell_indices.astype(np.int32)
    index_pointers = np.array([0, row_count], dtype=np.int32)
    sums = []
    for column in columns:
        entries = np.ones(row_count, dtype=np.int32) if column is None else column
        matrix = sparse.csr_array((entries, indices, index_pointers), shape=(1, cell_count))
        sums.append(matrix.toarray()[0])
    return np.array(sums, dtype=float)


def build_group_sum_matrix(
    labels: np.ndarray, weights: np.ndarray | None = None, group_count: int | None = None
) -> sparse.csc_array:
    """Return the sparse matrix M for which ``M @ values`` sums `values` within each group.

    Parameters
    ----------
    labels
        Shape (rows,). The group of each row, numbered from 0.
    weights
        Shape (rows,). The weight of each row, 1 by default.
    group_count
        The number of groups, by default the largest label plus 1.

    Returns
    -------
    scipy.sparse.csc_array
        Shape (groups, rows).
    """
    entries = np.ones(labels.size) if weights is None else weights
    shape = None if group_count is None else (group_count, labels.size)
    return sparse.csc_array((entries, labels, np.arange(labels.size + 1)), shape)


def sum_outputs_by_cell(
    cells: np.ndarray, values: np.ndarray, weights: np.ndarray | None, cell_count: int
) -> np.ndarray:
    """Map `values` of shape (rows, outputs) to weighted sums of shape (outputs, `cell_count`)."""
    if values.shape[1] > 1:
        return (build_group_sum_matrix(cells, weights, cell_count) @ values).T
    weighted = values[:, 0] if weights is None else values[:, 0] * weights
    return sum_by_cell(cells, [weighted], cell_count)


def compute_anova_z_scores(
    cells: np.ndarray,
    counts: np.ndarray,
    residuals: np.ndarray,
    variance: np.ndarray,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """Test whether the mean residual differs between cells, by a one-way ANOVA.

    The statistic is the between-cell sum of squares over `variance`. For n rows in C occupied
    cells, it has about the mean C and the variance 2 C (1 - C / n) if there is no effect.

    Parameters
    ----------
    cells
        Shape (rows,). The cell of each row.
    counts
        Shape (cells,). The weighted number of rows in each cell.
    residuals
        Shape (rows, outputs). They are centered.
    variance
        Shape (outputs,). That of `residuals`, times the design effect of any weights or clusters.
    weights
        Shape (rows,). The weight of each row, 1 by default.

    Returns
    -------
    numpy.ndarray
        Shape (outputs,). The standardized statistic.
    """
    sums = sum_outputs_by_cell(cells, residuals, weights, counts.size)
    statistic = sums**2 @ (1 / (counts + 1e-300)) / (variance + 1e-300)
    occupied_count = np.count_nonzero(counts)
    correction = max(1 - occupied_count / cells.size, MIN_VARIANCE_CORRECTION)
    return (statistic - occupied_count) / np.sqrt(2 * occupied_count * correction)


def sum_squares_within_groups(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each group's sum of squared deviations from its own mean.

    Parameters
    ----------
    labels
        Shape (rows,). The group of each row, numbered from 0. No group is empty.
    values
        Shape (rows, outputs).

    Returns
    -------
    numpy.ndarray
        Shape (groups, outputs).
    """
    group_sum = build_group_sum_matrix(labels)
    group_means = group_sum @ values / np.bincount(labels)[:, None]
    return group_sum @ (values - group_means[labels]) ** 2

"""Score tests on ranks and levels, shared by the tests for dependence and for missingness."""

from collections.abc import Sequence
from itertools import batched
from weakref import WeakKeyDictionary

import numpy as np
from scipy import special
from scipy.linalg import lapack

from salib_kernel.chunking import BLOCKS_PER_TASK, CACHE_BLOCK_ROWS, iter_row_slices
from salib_kernel.data.design import Column
from salib_kernel.runtime import map_in_parallel, raise_if_cancelled

# Tests of high-order scores and of triples use this many rows. Tests of trends use all rows.
MAX_SUBSAMPLE_ROWS = 20_000
# The probability that the overall test finds dependence where there is none.
FALSE_POSITIVE_RATE = 1e-3
# Triples of inputs are tested only up to this number of inputs.
MAX_TRIPLE_INPUTS = 24

# The normal score of each cell of a column, which several tests of dependence read.
_NORMAL_SCORE_CACHE: WeakKeyDictionary[Column, np.ndarray] = WeakKeyDictionary()


class ScoreFunctions:
    """Functions of each input that are centered and orthonormal under its empirical distribution.

    For an ordered input they are orthonormalized cosines of the rank, so the first detects
    monotone dependence and later ones detect curvature and oscillation. For a categorical input
    they are contrasts between its most frequent levels. An input with m occupied cells has at
    most m - 1 functions, and its remaining functions are zero.

    Attributes
    ----------
    columns
        The inputs.
    tables
        For each input, the function values in each cell, with shape (cells, functions).
    bounds
        Shape (inputs, functions). The maximum absolute value of each function over the rows.
    leverage
        Shape (inputs, functions). Entry k is the maximum over the rows of the sum of squares of
        functions 0 to k.
    """

    def __init__(self, columns: Sequence[Column], function_count: int) -> None:
        self.columns = columns
        occupied_tables = [_build_score_table(column, function_count) for column in columns]
        self.tables = []
        for column, occupied_table in zip(columns, occupied_tables, strict=True):
            table = np.zeros((column.counts.size, function_count), np.float32)
            table[np.flatnonzero(column.counts)] = occupied_table.T
            self.tables.append(table)
        self.bounds = np.array([np.abs(table).max(axis=1) for table in occupied_tables])
        cumulative_sum = np.tri(function_count, dtype=np.float32)
        self.leverage = np.array(
            [(cumulative_sum @ table**2).max(axis=1) for table in occupied_tables]
        )

    def evaluate_rows(
        self, rows: slice | np.ndarray, function_count: int | None = None
    ) -> np.ndarray:
        """Return the first `function_count` scores, with shape (rows, inputs, functions)."""
        scores = [
            np.ascontiguousarray(table[:, :function_count]).take(column.cells[rows], axis=0)
            for table, column in zip(self.tables, self.columns, strict=True)
        ]
        return np.stack(scores, axis=1)

    def compute_correlations(self, rows: np.ndarray | None, function_count: int) -> np.ndarray:
        """Return the mean product of every pair of scores, which on all rows is their correlation.

        Parameters
        ----------
        rows
            The indices of the rows to average over, or None for all rows.
        function_count
            The number of leading functions of each input.

        Returns
        -------
        numpy.ndarray
            Shape (inputs, functions, inputs, functions).
        """
        row_count = self.columns[0].cells.size if rows is None else rows.size
        score_count = len(self.columns) * function_count
        tables = [np.ascontiguousarray(table[:, :function_count].T) for table in self.tables]

        def sum_products(blocks: Sequence[slice]) -> np.ndarray:
            gram = np.zeros((score_count, score_count), np.float32)
            for block in blocks:
                raise_if_cancelled()
                block_rows = block if rows is None else rows[block]
                scores = np.concatenate(
                    [
                        table.take(column.cells[block_rows], axis=1)
                        for table, column in zip(tables, self.columns, strict=True)
                    ]
                )
                gram += scores @ scores.T
            return gram

        row_slices = iter_row_slices(row_count, CACHE_BLOCK_ROWS)
        tasks = list(batched(row_slices, BLOCKS_PER_TASK, strict=False))
        gram = np.sum(map_in_parallel(sum_products, tasks, "Testing the inputs"), axis=0)
        return gram.reshape(len(self.columns), function_count, -1, function_count) / row_count


def subsample_rows(row_count: int, max_rows: int = MAX_SUBSAMPLE_ROWS) -> np.ndarray:
    """Return the sorted indices of a reproducible random subset of at most `max_rows` rows."""
    if row_count <= max_rows:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, max_rows, replace=False))


def compute_normal_scores(column: Column, rows: slice | np.ndarray) -> np.ndarray:
    """Return Blom's normal scores of `rows`: ndtri((r - 3/8) / (n + 1/4)) for cell midrank r."""
    if column not in _NORMAL_SCORE_CACHE:
        counts = column.counts
        plotting_positions = (np.cumsum(counts) - counts / 2 + 0.125) / (column.cells.size + 0.25)
        _NORMAL_SCORE_CACHE[column] = special.ndtri(plotting_positions)
    return _NORMAL_SCORE_CACHE[column].take(column.cells[rows])


def compute_squared_z_scores(mean: np.ndarray, bound: np.ndarray, sample_size: float) -> np.ndarray:
    """Return squared z-scores of means of bounded terms, reduced by Bennett's inequality.

    The statistic is n * mean**2 * 2 * h(u) / u**2, with u = |mean| * bound and
    h(u) = (1 + u) * log(1 + u) - u. It tends to n * mean**2 as u tends to 0. Without the
    reduction, two rare levels that occur together once would appear dependent.

    Parameters
    ----------
    mean
        Means of terms that have expectation 0 and variance 1 under the null hypothesis.
    bound
        The maximum absolute value of a term. It broadcasts with `mean`.
    sample_size
        The effective number of terms, n.

    Returns
    -------
    numpy.ndarray
        The broadcast shape of `mean` and `bound`.
    """
    u = np.maximum(np.abs(mean) * bound, 1e-3)  # The floor avoids 0 / 0.
    bennett_function = (1 + u) * np.log1p(u) - u
    return sample_size * mean**2 * 2 * bennett_function / u**2


def compute_critical_value(
    degrees_of_freedom: np.ndarray | int, significance_level: float
) -> np.ndarray:
    """Return the chi-square critical value for a sum of squared z-scores."""
    return special.chdtri(np.maximum(degrees_of_freedom, 1), significance_level)


def _build_score_table(column: Column, function_count: int) -> np.ndarray:
    """Return the score functions of `column` in its occupied cells, as (functions, cells).

    A basis whose first function is constant is orthonormalized under the cell frequencies, by
    Cholesky factorization (Gram-Schmidt). The constant is then dropped.
    """
    all_frequencies = column.counts / column.cells.size
    occupied_cells = np.flatnonzero(all_frequencies)
    frequencies = all_frequencies[occupied_cells]
    nonzero_count = min(function_count, occupied_cells.size - 1)
    if column.kind == "categorical":
        frequency_ranks = np.argsort(np.argsort(-frequencies, kind="stable"))
        # With more levels than functions, each indicator covers several levels.
        indicators = frequency_ranks[:, None] % (nonzero_count + 1) == np.arange(nonzero_count)
        basis = np.vstack([np.ones(occupied_cells.size), indicators.T])
    else:
        midranks = np.cumsum(frequencies) - frequencies / 2
        angles = np.pi * midranks * np.arange(nonzero_count + 1)[:, None]
        basis = np.cos(angles, dtype=np.float32).astype(float)
    gram = (basis * frequencies) @ basis.T
    cholesky_factor = np.linalg.cholesky(gram + 1e-12 * np.diag(gram.diagonal()))
    inverse_factor, _ = lapack.dtrtri(cholesky_factor, lower=1)
    table = np.zeros((function_count, occupied_cells.size), np.float32)
    table[:nonzero_count] = inverse_factor[1:] @ basis
    return table

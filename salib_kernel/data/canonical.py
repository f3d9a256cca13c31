"""A canonical order of rows, columns and levels, which depends only on the table's contents.

Folds, subsamples and tie-breaking all follow this order, so results are invariant to shuffling
rows, reordering columns and renaming levels. The sort keys are hashes of cell indices, which do
not depend on units or offsets. The output only breaks the ties that remain in a symmetric design,
such as a factorial.
"""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from salib_kernel.chunking import CACHE_BLOCK_ROWS
from salib_kernel.data.design import FOLD_COUNT, Column, Design
from salib_kernel.runtime import map_over_columns

# Levels that are still tied after this many rounds of refinement are interchangeable.
MAX_REFINEMENT_ROUNDS = 4
# Sort keys are rounded to this many decimals, so that the order of summation breaks no tie.
SORT_KEY_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class CanonicalOrdering:
    """The canonical order of a design, and the cross-validation folds that follow from it.

    Attributes
    ----------
    design
        The design that is ordered.
    row_order
        Shape (rows,). A pseudo-random permutation that keeps the clusters of the first
        clustering contiguous.
    column_order
        A permutation of the column indices.
    level_orders
        A permutation of the levels of each categorical column, by column index.
    """

    design: Design
    row_order: np.ndarray
    column_order: list[int]
    level_orders: dict[int, np.ndarray]

    @cached_property
    def folds(self) -> np.ndarray:
        """The fold of each row, constant within a cluster, with shape (clusterings, rows).

        Without clusters the shape is (1, rows).
        """
        row_ranks = np.empty(self.row_order.size, np.intp)
        row_ranks[self.row_order] = np.arange(self.row_order.size)
        if self.design.clusterings:
            ranks = [_rank_clusters(labels, row_ranks) for labels in self.design.clusterings]
        else:
            ranks = [row_ranks]
        return (np.array(ranks) % FOLD_COUNT).astype(np.int8)

    def split_fold(self, rows: np.ndarray, fold: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Split `rows` into the training rows and the test rows of one fold.

        Parameters
        ----------
        rows
            The indices of the rows to split.
        fold
            One fold number for each row of `folds`.

        Returns
        -------
        is_training, is_test : numpy.ndarray
            Masks over `rows`. A test row is in the fold for every clustering and a training row
            for none, so with crossed clusterings some rows are neither.
        """
        is_in_fold = self.folds[:, rows] == np.array(fold)[:, None]
        return ~is_in_fold.any(axis=0), is_in_fold.all(axis=0)


def compute_canonical_ordering(design: Design, y: np.ndarray) -> CanonicalOrdering:
    """Order the levels, then the columns, then the rows of `design`.

    Each cell of each column has a hash, and the hash of a row is a symmetric function of the
    hashes of its cells. Each stage adds the order that it finds to the cell hashes, so that the
    next stage can distinguish more.

    Parameters
    ----------
    design
        The inputs.
    y
        Shape (rows,). One standardized output.

    Returns
    -------
    CanonicalOrdering
    """
    hasher = _TableHasher(design, y)
    level_orders = hasher.order_levels()
    column_order = hasher.order_columns()

    cell_hashes = list(hasher.cell_hashes)
    for column_index, level_order in level_orders.items():
        level_ranks = np.argsort(level_order)
        cell_hashes[column_index] = _hash_integers(level_ranks.astype(np.uint64))
    for rank, column_index in enumerate(column_order):
        cell_hashes[column_index] = _hash_integers(cell_hashes[column_index] + np.uint64(rank))
    row_order = _order_rows(design, _hash_rows(design, cell_hashes), y)
    return CanonicalOrdering(design, row_order, column_order, level_orders)


class _TableHasher:
    """Hashes of a table that are invariant to the order of its columns and the names of levels.

    Attributes
    ----------
    design
        The inputs.
    y
        Shape (rows,). One standardized output.
    rectified_y
        ``y + abs(y)``, whose asymmetry distinguishes a contrast from its negative.
    cell_hashes
        For each column, an array of shape (cells,).
    row_hashes
        Shape (rows,).
    """

    def __init__(self, design: Design, y: np.ndarray) -> None:
        self.design = design
        self.y = y
        self.rectified_y = y + np.abs(y)
        self.cell_hashes = [_hash_cells(column) for column in design.columns]
        self.row_hashes = _hash_rows(design, self.cell_hashes)

    def order_levels(self) -> dict[int, np.ndarray]:
        """Return the level order of each categorical column, and refine the hashes with it.

        As in color refinement of a graph, a level is identified by the rows that contain it, and
        so by the levels of other columns in those rows. Rounds repeat while any levels tie.
        """
        categorical_indices = [
            index
            for index, column in enumerate(self.design.columns)
            if column.kind == "categorical"
        ]
        if not categorical_indices:
            return {}
        level_orders = {}
        for _ in range(MAX_REFINEMENT_ROUNDS):
            has_ties = False
            for index in categorical_indices:
                keys = self._compute_level_keys(index)
                level_orders[index] = np.lexsort(keys)
                # np.unique sorts by the first key, whereas np.lexsort sorts by the last.
                _, ranks = np.unique(keys.T[:, ::-1], axis=0, return_inverse=True)
                ranks = ranks.ravel().astype(np.uint64)
                self.cell_hashes[index] = _hash_integers(self.cell_hashes[index] + ranks)
                if ranks.max() + 1 < ranks.size:
                    has_ties = True
            self.row_hashes = _hash_rows(self.design, self.cell_hashes)
            if not has_ties:
                break
        return level_orders

    def order_columns(self) -> list[int]:
        """Return the column indices in canonical order."""
        column_indices = range(len(self.design.columns))
        keys = map_over_columns(self._compute_column_keys, column_indices, "Ordering", self.y.size)
        return np.lexsort(np.reshape(keys, (-1, 3)).T).tolist()

    def _compute_level_keys(self, column_index: int) -> np.ndarray:
        """Return sort keys with shape (4, levels). The last, minus the count, is primary."""
        column = self.design.columns[column_index]
        context = self._hash_row_context(column_index)
        level_sums = [
            np.bincount(column.cells, weights=weights, minlength=column.mass.size)
            for weights in (self.rectified_y, context * self.y, context)
        ]
        # Adding 0.0 turns -0.0 into 0.0.
        return np.array([*np.round(level_sums, SORT_KEY_DECIMALS), -column.counts]) + 0.0

    def _compute_column_keys(self, column_index: int) -> np.ndarray:
        """Return three sort keys. The last, which does not depend on `y`, is primary."""
        context = self._hash_row_context(column_index)
        cell_sums = np.bincount(self.design.columns[column_index].cells, weights=self.rectified_y)
        keys = np.array([cell_sums @ cell_sums / self.y.size, context @ self.y, context.sum()])
        return np.round(keys, SORT_KEY_DECIMALS)

    def _hash_row_context(self, column_index: int) -> np.ndarray:
        """Return a hash of each row together with its cell in one column, with shape (rows,).

        The hashes are multiples of 2**-16 in [0, 1), so their sums are exact in any order.
        """
        salted_hashes = _hash_integers(self.cell_hashes[column_index] + np.uint64(1))
        hashes = self.row_hashes + salted_hashes.take(self.design.columns[column_index].cells)
        return (hashes >> np.uint64(48)).astype(np.int64) * 2.0**-16


def _order_rows(design: Design, row_hashes: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the permutation that sorts the rows by cluster and then by hash."""
    order = np.argsort(row_hashes)
    sorted_hashes = row_hashes[order]
    if (sorted_hashes[1:] == sorted_hashes[:-1]).any():
        # Rehash equal rows with their rank in y, to spread them over the folds.
        order = np.lexsort((y, row_hashes))
        tie_ranks = np.arange(row_hashes.size) - np.searchsorted(sorted_hashes, sorted_hashes)
        order = order[np.argsort(_hash_integers(sorted_hashes + tie_ranks.astype(np.uint64)))]
    if design.clusterings:
        row_ranks = np.argsort(order)
        order = np.lexsort((row_ranks, _rank_clusters(design.clusterings[0], row_ranks)))
    return order


def _rank_clusters(labels: np.ndarray, row_ranks: np.ndarray) -> np.ndarray:
    """Return for each row the rank of its cluster, in order of the clusters' minimum row rank."""
    min_row_ranks = np.full(labels.max() + 1, row_ranks.size)
    np.minimum.at(min_row_ranks, labels, row_ranks)
    cluster_ranks = np.argsort(np.argsort(min_row_ranks))
    return cluster_ranks[labels]


def _hash_cells(column: Column) -> np.ndarray:
    """Return a hash of each cell's index, or of its count if the levels have no order."""
    if column.kind == "categorical":
        return _hash_integers(~column.counts.astype(np.uint64))
    return _hash_integers(np.arange(column.mass.size, dtype=np.uint64))


def _hash_rows(design: Design, cell_hashes: list[np.ndarray]) -> np.ndarray:
    """Return for each row a hash of the sum of its cells' hashes."""
    if not cell_hashes:
        return _hash_integers(np.zeros(design.row_count, np.uint64))

    def hash_block(rows: slice) -> np.ndarray:
        summands = (
            hashes.take(column.cells[rows])
            for column, hashes in zip(design.columns, cell_hashes, strict=True)
        )
        return _hash_integers(reduce(np.add, summands))

    blocks = list(design.iter_row_blocks(CACHE_BLOCK_ROWS))
    return np.concatenate(map_over_columns(hash_block, blocks, "Ordering", design.row_count))


def _hash_integers(values: np.ndarray) -> np.ndarray:
    """Return the SplitMix64 hash of each uint64 in `values`."""
    return pd.util.hash_array(values + np.uint64(0x9E3779B97F4A7C15))

"""The rows that a surrogate is trained on, and the splits that validate it.

A small table is fitted whole and validated by k-fold cross-validation. Of a large table only
`MAX_TRAIN_ROWS` rows are fitted, and the others are a test set. No split divides a cluster.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from salib_kernel.data.canonical import CanonicalOrdering, compute_canonical_ordering
from salib_kernel.data.design import FOLD_COUNT, Design
from salib_kernel.distributions.marginal import DRAW_COUNT
from salib_kernel.surrogates.inputs import SurrogateInput

# The training rows of a large table. A few hundred terms gain little from more, and the other rows
# still correct the fit.
MAX_TRAIN_ROWS = 6000
# The smallest separate test set. It determines a standard error to a few percent.
MIN_TEST_ROWS = 2000
# The largest separate test set. It can be large, because it costs no refit.
MAX_TEST_ROWS = 30_000
# Each fold costs a refit, so folds are added only until they test this many independent rows. That
# determines a standard error to about 6%.
TARGET_FOLD_TEST_ROWS = 400


@dataclass(frozen=True, eq=False)
class ValidationSplit:
    """One fold, or a separate test set.

    Attributes
    ----------
    train_mask
        Selects the rows to refit on from `TrainingData.train_indices`. It is None for a separate
        test set, which needs no refit.
    test_indices
        The rows of the table to predict.
    """

    train_mask: np.ndarray | None
    test_indices: np.ndarray


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A design in canonical order, so that a fit does not depend on the order of the table.

    Attributes
    ----------
    design
        The input columns and their distribution.
    ordering
        The canonical order of the rows, the columns and the levels.
    """

    design: Design
    ordering: CanonicalOrdering

    @classmethod
    def from_design(cls, design: Design, y: np.ndarray) -> Self:
        """Order `design` with the mean of the outputs `y`, which have shape (rows, outputs)."""
        return cls(design, compute_canonical_ordering(design, y.mean(axis=1)))

    @property
    def column_order(self) -> list[int]:
        """For each of `inputs`, the index of its column in the design."""
        return self.ordering.column_order

    @cached_property
    def group_indices(self) -> list[int]:
        """For each of `inputs`, the index of the reported input, or group, that it belongs to."""
        return [self.design.group_indices[index] for index in self.column_order]

    def to_group_support(self, input_indices: tuple[int, ...]) -> tuple[int, ...]:
        """Return the sorted, distinct groups of the surrogate's inputs `input_indices`."""
        return tuple(sorted({self.group_indices[index] for index in input_indices}))

    @property
    def is_orthonormal(self) -> bool:
        """Whether the rows are a sample of a distribution under which the terms are orthonormal."""
        return self.design.has_independent_columns and self.design.is_random_sample

    @property
    def has_test_set(self) -> bool:
        """Whether the table has more rows than are fitted."""
        return self.train_indices.size < self.design.row_count

    @cached_property
    def inputs(self) -> list[SurrogateInput]:
        """The inputs of the surrogate, in canonical order."""
        columns = self.design.columns
        level_orders = self.ordering.level_orders
        inputs = []
        for index in self.column_order:
            column = columns[index]
            input_ = SurrogateInput.from_column(column, level_orders.get(index), len(columns))
            if column.name in self.design.nominal_columns:
                input_ = replace(input_, has_nominal_part=True)
            inputs.append(input_)
        return inputs

    @cached_property
    def train_indices(self) -> np.ndarray:
        """The rows to fit, in canonical order. They cover as many clusters as possible."""
        rows = self.ordering.row_order
        if rows.size <= MAX_TRAIN_ROWS + MIN_TEST_ROWS:
            return rows
        if not self.design.clusterings:
            return rows[:MAX_TRAIN_ROWS]
        # Take the first row of every cluster, then the second, and so on. The canonical order keeps
        # each cluster contiguous.
        labels = self.design.clusterings[0][rows]
        cluster_starts = np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])
        cluster_sizes = np.diff(np.r_[cluster_starts, rows.size])
        rank_in_cluster = np.arange(rows.size) - np.repeat(cluster_starts, cluster_sizes)
        selected = np.argsort(rank_in_cluster, kind="stable")[:MAX_TRAIN_ROWS]
        return rows[np.sort(selected)]

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """The cluster of each training row, numbered from 0 in order, or None without clusters."""
        if not self.design.clusterings:
            return None
        labels = self.design.clusterings[0][self.train_indices]
        return np.r_[0, np.cumsum(np.diff(labels) != 0)]

    @cached_property
    def splits(self) -> list[ValidationSplit]:
        """One separate test set, if there are enough rows for it, and otherwise the folds."""
        rows = self.ordering.row_order
        clusterings = self.design.clusterings
        if clusterings:
            labels = clusterings[0]
            independent_rows = rows[~np.isin(labels[rows], labels[self.train_indices])]
        else:
            independent_rows = rows[self.train_indices.size :]
        if independent_rows.size >= MIN_TEST_ROWS and len(clusterings) < 2:
            return [ValidationSplit(None, independent_rows[:MAX_TEST_ROWS])]
        return self._build_folds()

    def _build_folds(self) -> list[ValidationSplit]:
        """Return the first folds that together test `TARGET_FOLD_TEST_ROWS` independent rows."""
        ordering = self.ordering
        splits = []
        test_count = 0
        for fold_index in range(FOLD_COUNT):
            # With crossed clusterings, a test row is in this fold of each, and a training row in
            # this fold of neither.
            fold = (fold_index,) * len(ordering.folds)
            _, is_test_row = ordering.split_fold(ordering.row_order, fold)
            test_indices = ordering.row_order[is_test_row]
            if test_indices.size:
                train_mask, _ = ordering.split_fold(self.train_indices, fold)
                splits.append(ValidationSplit(train_mask, test_indices))
            test_count += test_indices.size
            effective_count = test_count * self.design.effective_sample_size / self.design.row_count
            if effective_count >= TARGET_FOLD_TEST_ROWS:
                break
        return splits

    @cached_property
    def test_indices(self) -> np.ndarray:
        """The test rows of all `splits`, in the order of the cross-validation residuals."""
        return np.concatenate([split.test_indices for split in self.splits])

    @cached_property
    def bootstrap_signs(self) -> np.ndarray:
        """Shape (test rows, DRAW_COUNT). The multipliers of a wild cluster bootstrap.

        Each cluster has one Rademacher sign in each draw. With two crossed clusterings, the signs
        of both are added, so that their variances add, which is conservative.
        """
        rng = np.random.default_rng(1)
        test_count = self.test_indices.size

        def sample_signs(cluster_indices: np.ndarray) -> np.ndarray:
            signs = rng.choice(np.array([-1, 1], np.float32), (test_count, DRAW_COUNT))
            return signs[cluster_indices]

        # The clustering with more clusters comes first.
        clusterings = sorted(self.design.clusterings, key=lambda labels: -labels.max())
        fine_labels = clusterings[0][self.test_indices] if clusterings else self.test_indices
        fine_indices, _ = pd.factorize(fine_labels)
        multipliers = sample_signs(fine_indices)
        for labels in clusterings[1:]:
            test_labels = labels[self.test_indices]
            coarse_indices, _ = pd.factorize(test_labels)
            # Crossed folds test only part of each large cluster. Its other rows would have
            # correlated errors, so the variance is scaled up to the size of the whole cluster.
            cluster_sizes = np.bincount(labels)[test_labels]
            tested_sizes = np.bincount(coarse_indices)[coarse_indices]
            scales = np.sqrt(cluster_sizes / tested_sizes)
            multipliers += sample_signs(coarse_indices) * scales[:, None]
        return multipliers

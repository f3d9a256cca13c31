"""Sets of rows that differ in one input only, as in Saltelli designs and crossed scenarios."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from salib_kernel.binning import sum_squares_within_groups
from salib_kernel.data.clusters import label_leave_one_column_out
from salib_kernel.data.design import Column, Design
from salib_kernel.input_model.design_detection import GRID

# An input needs this many sets of two or more distinct rows.
MIN_SET_COUNT = 16
# A table with more values (rows times columns) is not searched.
MAX_TABLE_VALUES = 20_000_000
# The sets of an input are complete if over this fraction of them have all of its levels.
MIN_COMPLETE_FRACTION = 0.9
# The range for the variance of an input's ranks within its sets, over their overall variance.
# Outside it, the values in a set are not a random sample of the input.
MIN_VARIANCE_RATIO = 0.7
MAX_VARIANCE_RATIO = 1.4


class WithinVariance(NamedTuple):
    """The mean variance within sets, and its standard error. The last axis is the outputs."""

    value: np.ndarray
    standard_error: np.ndarray


@dataclass(frozen=True, eq=False)
class MatchedSets:
    """A partition of the rows into sets that agree on all inputs but one.

    Attributes
    ----------
    labels
        Shape (rows,). The set of each row.
    is_complete
        Whether nearly every set has each level of that input, and so is a population rather than
        a sample.
    noise_fraction
        The fraction of the noise variance that `estimate_within_variance` includes: 1 - 1 / L for
        complete sets of L levels, and otherwise 1.
    """

    labels: np.ndarray
    is_complete: bool
    noise_fraction: float

    def estimate_within_variance(self, rows: np.ndarray, values: np.ndarray) -> WithinVariance:
        """Average the variance of `values` over the sets that have at least two of `rows`.

        Bessel's correction is applied unless the sets are complete.

        Parameters
        ----------
        rows
            Shape (selected rows,). Row indices.
        values
            Shape (selected rows, outputs).

        Returns
        -------
        WithinVariance
            Shape (outputs,). With fewer than two such sets it is 0, with an infinite error.
        """
        labels = pd.factorize(self.labels[rows])[0]
        set_sizes = np.bincount(labels)
        has_pair = set_sizes > 1
        divisors = set_sizes[has_pair] if self.is_complete else set_sizes[has_pair] - 1
        variances = sum_squares_within_groups(labels, values)[has_pair] / divisors[:, None]
        set_count, output_count = variances.shape
        if set_count < 2:
            return WithinVariance(np.zeros(output_count), np.full(output_count, np.inf))
        standard_error = variances.std(axis=0, ddof=1) / np.sqrt(set_count)
        return WithinVariance(variances.mean(axis=0), standard_error)


_MATCHED_SETS_CACHE: WeakKeyDictionary[Design, dict[int, MatchedSets]] = WeakKeyDictionary()


def get_matched_sets(design: Design) -> dict[int, MatchedSets]:
    """Return the matched sets of `design` by reported input. All outputs share one search."""
    if design not in _MATCHED_SETS_CACHE:
        _MATCHED_SETS_CACHE[design] = _find_matched_sets(design)
    return _MATCHED_SETS_CACHE[design]


def _find_matched_sets(design: Design) -> dict[int, MatchedSets]:
    """Find the inputs that `design` varies on their own, and according to their distribution."""
    is_structured = bool(design.clusterings) or design.design_name == GRID
    value_count = design.row_count * len(design.columns)
    if not is_structured or not design.is_random_sample or value_count > MAX_TABLE_VALUES:
        return {}

    groups = sorted(set(design.group_indices))
    levels_by_group = [_label_levels(design, group) for group in groups]
    row_labels, set_labels_by_group = label_leave_one_column_out(levels_by_group)
    _, distinct_rows = np.unique(row_labels, return_index=True)
    dependent_groups = set()
    if not design.has_independent_groups:
        dependent_groups = {
            design.group_indices[column]
            for block in design.dependence_blocks
            for column in block.column_indices
        }

    sets_by_group = {}
    for group, levels, set_labels in zip(groups, levels_by_group, set_labels_by_group, strict=True):
        set_sizes = np.bincount(set_labels[distinct_rows])
        if np.count_nonzero(set_sizes > 1) < MIN_SET_COUNT or group in dependent_groups:
            continue
        level_count = levels.max() + 1
        if np.mean(set_sizes == level_count) > MIN_COMPLETE_FRACTION:
            sets_by_group[group] = MatchedSets(
                set_labels, is_complete=True, noise_fraction=1 - 1 / level_count
            )
        elif design.clusterings:
            sets = MatchedSets(set_labels, is_complete=False, noise_fraction=1.0)
            first_column = design.columns[design.get_group_columns(group)[0]]
            if _is_randomly_sampled(sets, first_column, distinct_rows):
                sets_by_group[group] = sets
    return sets_by_group


def _label_levels(design: Design, group: int) -> np.ndarray:
    """Return labels, numbered from 0, that are equal for rows that agree on the input `group`."""
    columns = [design.columns[index].values for index in design.get_group_columns(group)]
    labels, _ = label_leave_one_column_out(columns)
    return labels


def _is_randomly_sampled(sets: MatchedSets, column: Column, rows: np.ndarray) -> bool:
    """Return whether `column` varies as much within `sets` as independent draws of it would."""
    midranks = (np.cumsum(column.mass) - column.mass / 2)[column.cells]
    within_variance = sets.estimate_within_variance(rows, midranks[rows, None]).value[0]
    return bool(MIN_VARIANCE_RATIO < within_variance / midranks.var() < MAX_VARIANCE_RATIO)

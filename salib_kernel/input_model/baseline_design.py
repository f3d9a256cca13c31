"""Detection of columns that are varied separately, each while the others stay at a baseline.

One-at-a-time, star and axial designs have this geometry, and so do groups of inputs that were
varied in separate campaigns. For two such columns with the baselines a and b, the product
(x - a)(z - b) is 0 in every row, so no row shows their interaction. Only pairs of columns are
compared, so it does not matter which other columns cross the design.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from salib_kernel.data.samples import ColumnSample

# A value that this fraction of the rows share is an exact baseline.
MIN_BASELINE_FRACTION = 0.2
# A jittered baseline extends this many widths of the shortest third of the values from their
# median. For normal jitter that is over 5 standard deviations.
JITTER_WIDTH_MULTIPLIER = 6.0
# Two columns are separate if they vary together at most this often, relative to independent ones.
MAX_OVERLAP_RATIO = 0.1
# The probability that independent columns are taken for separate ones.
SEPARATION_ALPHA = 0.01
# A design that has all the columns needs no such test if over this fraction of the rows vary one.
MIN_VARIED_FRACTION = 0.6
# A joint row, such as an added random run, varies this fraction of at least 3 columns. A design may
# have at most `MAX_JOINT_ROW_FRACTION` of them. A central composite design has more.
MIN_JOINT_COLUMN_FRACTION = 0.75
MAX_JOINT_ROW_FRACTION = 1 / 3


class _BaselineColumn(NamedTuple):
    """A column's `sample`, and whether it `is_varied` from its baseline in each row."""

    sample: ColumnSample
    is_varied: np.ndarray

    @property
    def is_exact(self) -> bool:
        """Whether the baseline is one value, without jitter."""
        return np.unique(self.sample.values[~self.is_varied]).size == 1

    def select_rows(self, rows: np.ndarray) -> _BaselineColumn:
        """Return the column at the indices `rows`, with the same baseline."""
        return _BaselineColumn(self.sample.select_rows(rows), self.is_varied[rows])


def find_separately_varied_columns(samples: Sequence[ColumnSample]) -> frozenset[str]:
    """Return the names of the columns that a design varies separately from some others.

    Parameters
    ----------
    samples
        The columns that vary.

    Returns
    -------
    frozenset of str
        Empty if there is no such design.
    """
    columns = [_BaselineColumn(sample, _find_varied_rows(sample)) for sample in samples]
    columns = [column for column in columns if column.is_varied.any()]
    if len(columns) < 2:
        return frozenset()
    draws = pd.DataFrame(
        {sample.name: sample.values for sample in samples if _has_repeated_draws(sample)}
    )
    names = _find_separate_sets(columns, draws, len(samples))
    if names or len(columns) < 3:
        return names

    varied_counts = np.sum([column.is_varied for column in columns], axis=0)
    is_joint = varied_counts >= MIN_JOINT_COLUMN_FRACTION * len(columns)
    if not 0 < is_joint.sum() <= MAX_JOINT_ROW_FRACTION * np.count_nonzero(varied_counts):
        return names
    rows = np.flatnonzero(~is_joint)
    columns = [column.select_rows(rows) for column in columns if column.is_varied[rows].any()]
    return _find_separate_sets(columns, draws[draws.index.isin(rows)], len(samples))


def _has_repeated_draws(sample: ColumnSample) -> bool:
    """Return whether a continuous column repeats values, but none often enough for a baseline."""
    return (
        sample.kind == "continuous" and 0 < sample.collision_probability < MIN_BASELINE_FRACTION**2
    )


def _find_varied_rows(sample: ColumnSample) -> np.ndarray:
    """Return whether each value differs from the baseline. All are False if there is none."""
    values = sample.values
    if sample.tie_fraction >= MIN_BASELINE_FRACTION / 2:
        levels, counts = np.unique(values, return_counts=True)
        is_mode = counts == counts.max()
        if counts.max() >= MIN_BASELINE_FRACTION * values.size or sample.kind == "categorical":
            return (values != levels[counts.argmax()]) & (is_mode.sum() == 1)
    if sample.kind == "categorical":
        return np.zeros(values.size, bool)
    sorted_values = np.sort(values)
    span = values.size // 3
    widths = sorted_values[span:] - sorted_values[:-span]
    start = widths.argmin()
    baseline = np.median(sorted_values[start : start + span + 1])
    return np.abs(values - baseline) > JITTER_WIDTH_MULTIPLIER * widths[start]


def _find_separate_sets(
    columns: Sequence[_BaselineColumn], draws: pd.DataFrame, input_count: int
) -> frozenset[str]:
    """Return the names in the sets of mutually separate `columns` that are due to a design.

    Each column in turn starts a set, to which the others are added greedily, the most often varied
    first. `input_count` also counts the columns that have no baseline.

    Replicates of a random draw would overstate the evidence. So a set must also pass on the rows
    that are distinct in its own columns and in `draws`, the continuous columns with repeats. The
    jitter of a baseline counts as such a draw.
    """
    if len(columns) < 2:
        return frozenset()
    is_varied = np.array([column.is_varied for column in columns], np.float32)
    row_count = is_varied.shape[1]
    overlaps = (is_varied @ is_varied.T).astype(float)
    counts = overlaps.diagonal()
    is_separate = overlaps <= MAX_OVERLAP_RATIO * np.outer(counts, counts) / row_count

    separate_sets = set()
    for first_index in range(len(columns)):
        indices = [first_index]
        is_eligible = is_separate[first_index].copy()
        while is_eligible.any():
            indices.append(int(np.argmax(counts * is_eligible)))
            is_eligible &= is_separate[indices[-1]]
        separate_sets.add(tuple(sorted(indices)))

    names: set[str] = set()
    for separate_set in separate_sets:
        members = [columns[index] for index in separate_set]
        # Bonferroni's correction, for the sets of this size.
        log_alpha = math.log(SEPARATION_ALPHA) - math.log(math.comb(len(columns), len(members)))
        if not _is_designed(members, input_count, log_alpha):
            continue
        values = {member.sample.name: member.sample.values for member in members}
        has_draws = not draws.empty or not all(member.is_exact for member in members)
        if has_draws:
            distinct_rows = np.flatnonzero(~draws.assign(**values).duplicated())
            members = [member.select_rows(distinct_rows) for member in members]
        if not has_draws or _is_designed(members, input_count, log_alpha):
            names.update(values)
    return frozenset(names)


def _is_designed(columns: Sequence[_BaselineColumn], input_count: int, log_alpha: float) -> bool:
    """Return whether a design, and not chance or the inputs' meaning, separates `columns`.

    Chance is rejected at the level exp(`log_alpha`). Some inputs exclude each other by definition:
    the indicators of one categorical variable, and amounts such as a gain and a loss. Their
    baselines are limits of their ranges. A design from such a corner has all `input_count` columns,
    or else it is balanced: it runs each value of a column equally often, and more than once.
    """
    if sum(not _is_indicator(column.sample) for column in columns) < 2:
        return False
    row_count = columns[0].is_varied.size
    counts = np.array([column.is_varied.sum() for column in columns])
    level_counts = [
        np.unique(sample.values[is_varied], return_counts=True)[1] for sample, is_varied in columns
    ]
    is_balanced = all(entry.min() == entry.max() > 1 for entry in level_counts)
    has_two_levels = all(entry.size == 1 for entry in level_counts)
    if has_two_levels and (np.ptp(counts) > 0 or counts.sum() == row_count):
        return False  # rescaled indicators have unequal counts, or no row at the baseline
    is_exact = all(column.is_exact for column in columns)
    if is_exact and len(columns) == input_count and counts.sum() > MIN_VARIED_FRACTION * row_count:
        return True

    log_probability = _compute_log_disjoint_probability(counts, row_count)
    if is_balanced:
        log_probability += sum(map(_compute_log_balance_probability, level_counts))
    is_plausible = is_balanced or any(map(_has_interior_baseline, columns))
    return is_plausible and log_probability < log_alpha


def _is_indicator(sample: ColumnSample) -> bool:
    """Return whether `sample` has only the values 0 and 1, or two labels with those codes."""
    return np.array_equal(sample.levels, [0, 1])


def _has_interior_baseline(column: _BaselineColumn) -> bool:
    """Return whether an ordered `column` is varied to both sides of its baseline."""
    sample, is_varied = column
    values = sample.values[is_varied]
    baseline = sample.values[~is_varied][0]
    return sample.kind != "categorical" and bool(values.min() < baseline < values.max())


def _compute_log_disjoint_probability(counts: np.ndarray, row_count: int) -> float:
    """Return the log probability that random subsets of the rows, of sizes `counts`, are disjoint.

    With n rows it is n! / (n - sum k)! over the product of n! / (n - k)!, for the sizes k.
    """

    def compute_log_permutations(count: float) -> float:
        return math.lgamma(row_count + 1) - math.lgamma(max(row_count - count, 0) + 1)

    return compute_log_permutations(counts.sum()) - sum(map(compute_log_permutations, counts))


def _compute_log_balance_probability(level_counts: np.ndarray) -> float:
    """Return the multinomial log probability of `level_counts`, for equally likely levels."""
    total = level_counts.sum()
    log_arrangements = math.lgamma(total + 1) - sum(map(math.lgamma, level_counts + 1))
    return log_arrangements - total * math.log(level_counts.size)

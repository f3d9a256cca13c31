"""Detection of experimental designs, whose rows are not random draws, by their exact structure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from salib_kernel.data.clusters import Clusters, label_leave_one_column_out
from salib_kernel.data.samples import ColumnSample
from salib_kernel.distributions import strata
from salib_kernel.errors import InputError
from salib_kernel.input_model.baseline_design import find_separately_varied_columns
from salib_kernel.input_model.declared_marginals import build_target_distribution

# The names of the designs, as they appear in the attribute "design" of a result.
ONE_AT_A_TIME = "one at a time"
MORRIS = "Morris"
EFAST = "eFAST"
GRID = "grid"

MAX_DESIGN_VALUES = 5_000_000  # rows times columns; designs of these kinds are far smaller
MAX_GRID_LEVELS = 65  # the nodes of the finest rule of a sparse grid
MIN_RANDOM_LEVELS = 6  # fewer levels may be nested in those of another column by design
MORRIS_LEVEL_COUNTS = (4, 6, 8, 10)  # the numbers of levels of a Morris grid that are recognized
GRID_SYMMETRY_ALPHA = 1e-3  # the probability that random rows have the symmetric counts of a grid
MAX_GRID_CORRELATION = 0.3  # of ranks; the columns of a grid are nearly orthogonal
# The periodicity test for eFAST: the fewest spacings, the tolerance relative to their mean, and the
# number of periods that are tried.
MIN_EFAST_SPACINGS = 16
EFAST_SPACING_TOLERANCE = 0.02
MAX_EFAST_PERIODS = 200


@dataclass(frozen=True)
class ExperimentalDesign:
    """A design that set the values of some or all columns.

    Attributes
    ----------
    name
        `ONE_AT_A_TIME`, `MORRIS`, `EFAST` or `GRID`. None if only some columns form a grid.
        `ONE_AT_A_TIME` stands for any design that varies some columns only separately.
    factor_names
        The names of the columns whose values the design set.
    has_random_columns
        Whether a one-at-a-time design is crossed with columns that no design set.
    """

    name: str | None
    factor_names: frozenset[str]
    has_random_columns: bool = False

    @property
    def is_sample(self) -> bool:
        """Whether the rows can represent a distribution on their levels, and its dependence."""
        return self.name in (None, GRID)

    def is_design_factor(self, column_name: str, uses_surrogate: bool) -> bool:
        """Return whether a column's designed values can represent a continuous distribution.

        Without a surrogate to interpolate between levels, only the values of eFAST can.
        """
        return column_name in self.factor_names and (uses_surrogate or self.name == EFAST)

    def require_estimator_support(self, uses_surrogate: bool) -> None:
        """Raise `InputError` for a one-at-a-time design with the direct estimator."""
        if self.name == ONE_AT_A_TIME and not uses_surrogate:
            raise InputError(
                'The rows vary the inputs one at a time, so method="direct" cannot estimate '
                'conditional means from them. Use method="auto".'
            )

    def remove_spurious_clusters(self, clusters: Clusters) -> Clusters:
        """Drop clusters that a baseline or an eFAST search curve causes: they share no draw."""
        if self.name in (ONE_AT_A_TIME, EFAST) and not self.has_random_columns:
            return Clusters(replicate_labels=clusters.replicate_labels)
        return clusters


def detect_experimental_design(samples: Sequence[ColumnSample]) -> ExperimentalDesign | None:
    """Test in turn for a one-at-a-time, Morris, eFAST and grid design.

    Parameters
    ----------
    samples
        The columns that vary.

    Returns
    -------
    ExperimentalDesign or None
        None if no column was set by a recognized design.
    """
    input_count = len(samples)
    if input_count == 0 or samples[0].values.size * input_count > MAX_DESIGN_VALUES:
        return None
    all_names = frozenset(sample.name for sample in samples)

    separate_names = find_separately_varied_columns(samples)
    if separate_names:
        crossed_samples = [sample for sample in samples if sample.name not in separate_names]
        crossed_factors = _find_grid_factors(crossed_samples) if crossed_samples else []
        # Undeclared values may be random draws that the crossing repeats, with a sampling error.
        factor_names = separate_names.union(_list_declared_names(crossed_factors))
        return ExperimentalDesign(ONE_AT_A_TIME, factor_names, factor_names != all_names)
    if input_count > 1 and all(sample.tie_fraction > 0 for sample in samples):
        values = np.array([sample.values for sample in samples])
        if _is_morris(samples, values):
            return ExperimentalDesign(MORRIS, all_names)
    if input_count > 1 and all(_is_efast_column(sample, input_count) for sample in samples):
        return ExperimentalDesign(EFAST, all_names)

    factors = _find_grid_factors(samples)
    if not factors:
        return None
    if _is_pick_freeze(factors):
        # Its values are random draws. Only a declaration shows that few of them are not levels.
        names = _list_declared_names([sample for sample in factors if sample.kind == "discrete"])
        return ExperimentalDesign(None, frozenset(names)) if names else None
    name = GRID if len(factors) == input_count else None
    return ExperimentalDesign(name, frozenset(sample.name for sample in factors))


def _list_declared_names(samples: Sequence[ColumnSample]) -> list[str]:
    """Return the names of the columns that have a declared distribution."""
    return [
        sample.name
        for sample in samples
        if build_target_distribution(sample, is_forced=True) is not None
    ]


def _is_morris(samples: Sequence[ColumnSample], values: np.ndarray) -> bool:
    """Return whether the (inputs, rows) `values` have the trajectories or the levels of Morris."""
    if any(sample.levels.size > MAX_GRID_LEVELS for sample in samples):
        return False
    return (
        _has_ordered_trajectories(samples, values)
        or _has_shuffled_trajectories(samples, values)
        or all(_has_morris_levels(sample) for sample in samples)
    )


def _has_ordered_trajectories(samples: Sequence[ColumnSample], values: np.ndarray) -> bool:
    """Return whether the rows form three or more equal blocks in which each input changes once.

    The blocks must share levels, unlike trajectories between random points.
    """
    input_count, row_count = values.shape
    is_change = np.diff(values) != 0
    # The first trajectory ends when the last input has changed for the first time.
    length = int(is_change.argmax(axis=1).max()) + 2
    if row_count % length != 0 or length <= 2 or row_count < 3 * length:
        return False
    if all(sample.levels.size >= 2 * row_count // length for sample in samples):
        return False
    # (inputs, trajectories, steps), without the steps from one trajectory to the next.
    padded = np.pad(is_change, [(0, 0), (0, 1)])
    changes = padded.reshape(input_count, -1, length)[..., :-1]
    return bool((changes.sum(axis=2) == 1).all() and changes.any(axis=0).all())


def _has_shuffled_trajectories(samples: Sequence[ColumnSample], values: np.ndarray) -> bool:
    """Return whether every row is one Morris step from another, and not by chance."""
    input_count, row_count = values.shape
    if row_count % (input_count + 1) != 0 or any(sample.levels.size % 2 for sample in samples):
        return False
    ranks = np.array([np.searchsorted(sample.levels, sample.values) for sample in samples])
    permuted_ranks = np.random.default_rng(0).permuted(ranks, axis=1)
    # Otherwise neighbors arise by chance, or because the rows fill a grid.
    is_informative = _count_isolated_rows(permuted_ranks, [1] * input_count) >= 5
    has_collinear_pair = not np.abs(np.corrcoef(values) - np.eye(input_count)).max() < 0.9
    # Morris steps over half of the levels. The rows of Saltelli differ by any amount.
    steps = [sample.levels.size // 2 for sample in samples]
    return is_informative and not has_collinear_pair and _count_isolated_rows(ranks, steps) == 0


def _count_isolated_rows(ranks: np.ndarray, steps: Sequence[int]) -> int:
    """Count the rows from which no other differs in just one input, by a multiple of its step.

    `ranks` has shape (inputs, rows), and numbers the levels of each input from 0.
    """
    row_labels, leave_one_out_labels = label_leave_one_column_out(list(ranks))
    duplicate_counts = np.bincount(row_labels)[row_labels]
    is_isolated = np.ones(ranks.shape[1], bool)
    for column, step, labels in zip(ranks, steps, leave_one_out_labels, strict=True):
        step_labels = labels.astype(np.int64) * step + column % step
        is_isolated &= np.bincount(step_labels)[step_labels] == duplicate_counts
    return int(is_isolated.sum())


def _has_morris_levels(sample: ColumnSample) -> bool:
    """Return whether the p levels lie near the declared quantiles 0, 1 / (p - 1), ..., 1.

    This identifies a Morris design whose trajectories are incomplete. Integer levels do not count.
    """
    levels = sample.levels
    if levels.size not in MORRIS_LEVEL_COUNTS or sample.kind == "categorical":
        return False
    if not (levels % 1).any():
        return False
    target = build_target_distribution(sample, is_forced=True)
    if not hasattr(target, "pdf"):
        return False
    return bool(np.abs(target.cdf(levels) - np.linspace(0, 1, levels.size)).max() < 0.01)


def _is_efast_column(sample: ColumnSample, input_count: int) -> bool:
    """Return whether the spacings of the sorted values are periodic but not constant.

    The triangle waves of eFAST's search curves produce such spacings on the probability scale. Only
    the central three quarters of the values are tested.
    """
    if sample.kind != "continuous" or sample.values.size % input_count != 0:
        return False
    sorted_values = sample.levels
    target = build_target_distribution(sample, is_forced=True)
    if hasattr(target, "pdf"):
        sorted_values = target.cdf(sorted_values)
    spacings = np.diff(sorted_values[sorted_values.size // 8 : -sorted_values.size // 8])
    if spacings.size < MIN_EFAST_SPACINGS:
        return False

    tolerance = EFAST_SPACING_TOLERANCE * spacings.mean()
    median_absolute_deviation = np.median(np.abs(spacings - np.median(spacings)))
    if median_absolute_deviation < tolerance:
        return False
    repeats_first_spacing = np.abs(spacings[1 : spacings.size // 2] - spacings[0]) < tolerance
    periods = 1 + np.flatnonzero(repeats_first_spacing)
    return any(
        np.abs(spacings[period:] - spacings[:-period]).max() < tolerance
        for period in periods[:MAX_EFAST_PERIODS]
    )


def _find_grid_factors(samples: Sequence[ColumnSample]) -> list[ColumnSample]:
    """Return the columns of a factorial, central composite, quadrature or sparse grid.

    They have few levels, level counts that are too regular to be random, and little correlation.
    """
    row_count = samples[0].values.size
    max_levels = min(MAX_GRID_LEVELS, row_count / 2)
    candidates = [sample for sample in samples if sample.levels.size <= max_levels]
    candidates = _exclude_scenario_columns(candidates)
    if not candidates:
        return []

    is_regular = _find_regular_level_counts(candidates, row_count)
    factors = [candidates[index] for index in np.flatnonzero(is_regular)]
    if len(factors) < 2:
        return factors
    ranks = [sample.distribution.compute_ranks(sample.values) for sample in factors]
    max_correlations = np.abs(np.corrcoef(ranks) - np.eye(len(factors))).max(axis=1)
    return [factors[index] for index in np.flatnonzero(max_correlations < MAX_GRID_CORRELATION)]


def _exclude_scenario_columns(samples: Sequence[ColumnSample]) -> list[ColumnSample]:
    """Drop each column whose many levels first occur in the same rows as another's.

    Random scenarios that are each run many times have equal level counts, as a grid has, but their
    columns all change together.
    """
    keys = []
    for sample in samples:
        _, first_rows = np.unique(sample.values, return_index=True)
        keys.append(np.sort(first_rows).tobytes())
    key_counts = Counter(keys)
    return [
        sample
        for sample, key in zip(samples, keys, strict=True)
        if key_counts[key] < 2 or sample.levels.size < MIN_RANDOM_LEVELS
    ]


def _is_pick_freeze(samples: Sequence[ColumnSample]) -> bool:
    """Return whether the rows only recombine pairs of random points, as those of Saltelli do.

    Their level counts are equal, as in a grid, but a value meets only two values of another column.
    """
    if len(samples) < 2 or any(sample.levels.size < MIN_RANDOM_LEVELS for sample in samples):
        return False
    for first, second in pairwise(samples):
        pairs = np.unique([first.values, second.values], axis=1)
        if np.unique_counts(pairs[0]).counts.max() > 2:
            return False
    return True


def _find_regular_level_counts(samples: Sequence[ColumnSample], row_count: int) -> np.ndarray:
    """Find the columns whose level counts are too regular for random draws.

    The counts may be too nearly equal, or they may have a pattern that is improbable in one column
    or in all together. A pattern is symmetry about the middle level, or equality to the sorted
    counts of another column.

    Returns
    -------
    ndarray of shape (columns,)
        A boolean mask.
    """
    level_counts = [np.unique(sample.values, return_counts=True)[1] for sample in samples]
    is_regular = strata.detect_stratified_columns(
        [strata.compute_count_dispersion(counts / row_count, row_count) for counts in level_counts]
    )

    sorted_counts = [tuple(np.sort(counts)) for counts in level_counts]
    multiplicities = Counter(sorted_counts)
    is_symmetric = np.array([(counts == counts[::-1]).all() for counts in level_counts])
    is_shared = np.array([multiplicities[counts] > 1 for counts in sorted_counts])
    has_pattern = is_symmetric | is_shared
    # Two Poisson counts with mean c are equal with a probability of about (4 pi c)^(-1/2).
    pattern_p_values = np.array(
        [np.prod((4 * np.pi * counts[: counts.size // 2]) ** -0.5) for counts in level_counts]
    )

    if not is_symmetric.all():
        joint_p_value = np.prod(pattern_p_values[1:])  # the first column only sets the pattern
    elif len(multiplicities) == 1 and len(samples) > 2:
        joint_p_value = np.prod(pattern_p_values) ** 2  # the columns also agree with each other
    else:
        joint_p_value = np.prod(pattern_p_values)
    if has_pattern.all() and joint_p_value < GRID_SYMMETRY_ALPHA:
        return np.ones(len(samples), dtype=bool)
    return is_regular | (has_pattern & (pattern_p_values < GRID_SYMMETRY_ALPHA))

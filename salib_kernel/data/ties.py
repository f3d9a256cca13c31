"""Tests of whether rows agree on some columns by design or by chance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from salib_kernel.data.partitions import compute_collision_probability, hash_columns
from salib_kernel.data.samples import ColumnSample
from salib_kernel.integral.standardization import NORMAL_INTERQUARTILE_RANGE

# Clusters that involve a smaller fraction of the rows cannot change an estimate.
MIN_CLUSTERED_FRACTION = 0.01
# Tied pairs are in excess above this multiple of their expected number for independent inputs.
MIN_COLLISION_RATIO = 3.0
# An excess of no more than this many tied pairs may be chance.
MIN_EXCESS_PAIRS = 6


def is_tied_by_design(samples: Sequence[ColumnSample], labels: np.ndarray) -> bool:
    """Test whether rows agree on `samples` more often or more evenly than independent draws do.

    Parameters
    ----------
    samples
        The columns on which the rows agree.
    labels
        Shape (rows,). Equal for rows that agree on those columns.

    Returns
    -------
    bool
    """
    group_sizes = np.bincount(labels)
    row_count = labels.size
    if group_sizes.size == row_count:
        return False
    is_balanced = np.gcd.reduce(group_sizes) > 1 or _is_underdispersed(group_sizes)

    if are_all_discrete(samples):
        # Levels also repeat by chance, and more often if the inputs are dependent.
        if is_balanced:
            return bool(group_sizes.size < 0.8 * _count_distinct_permuted_rows(samples))
        # With fewer than n**2 combinations of levels, some ties are expected.
        log_combination_count = sum(np.log(sample.levels.size) for sample in samples)
        if log_combination_count < 2 * np.log(row_count):
            return False
    elif len(samples) == 1:
        # Rounding leaves many values unrepeated, and the groups of the others uneven in size.
        repeated_sizes = group_sizes[group_sizes > 1]
        return bool(
            repeated_sizes.size > 0.8 * group_sizes.size
            and repeated_sizes.std() < 0.8 * repeated_sizes.mean()
            and not samples[0].is_rounded
        )
    elif is_balanced:
        return True

    observed_probability = compute_collision_probability(labels)
    marginal_probabilities = [sample.collision_probability for sample in samples]
    # Two columns must also share over a tenth of the ties of the one that has fewer.
    if len(samples) <= 2 and observed_probability <= 0.1 * min(marginal_probabilities):
        return False
    expected_probability = float(np.prod(marginal_probabilities))
    return has_excess_collisions(observed_probability, expected_probability, row_count)


def are_all_discrete(samples: Sequence[ColumnSample]) -> bool:
    """Return whether none of `samples` is continuous."""
    return all(sample.kind != "continuous" for sample in samples)


def has_excess_collisions(
    observed_probability: float, expected_probability: float, row_count: int
) -> bool:
    """Test whether far more pairs of rows are tied than expected, and enough to affect estimates.

    Parameters
    ----------
    observed_probability
        The fraction of pairs of rows that are tied.
    expected_probability
        The probability of a tie if the inputs are independent.
    row_count
        The number of rows.

    Returns
    -------
    bool
    """
    pair_count = row_count * (row_count - 1) / 2
    excess_pairs = (observed_probability - MIN_COLLISION_RATIO * expected_probability) * pair_count
    return excess_pairs > max(MIN_CLUSTERED_FRACTION * row_count / 2, MIN_EXCESS_PAIRS)


def _is_underdispersed(group_sizes: np.ndarray) -> bool:
    """Return whether `group_sizes` minus 1 varies far less than a Poisson count.

    Quartiles estimate the mean and variance, so a few lost rows or chance ties have no effect.
    """
    lower_quartile, median, upper_quartile = np.percentile(group_sizes, [25, 50, 75])
    robust_variance = ((upper_quartile - lower_quartile) / NORMAL_INTERQUARTILE_RANGE) ** 2
    return bool(robust_variance < 0.4 * (median - 1))


def _count_distinct_permuted_rows(samples: Sequence[ColumnSample]) -> int:
    """Return the number of distinct rows after each column is permuted independently."""
    rng = np.random.default_rng(0)
    permuted_columns = [rng.permutation(np.sort(sample.values)) for sample in samples]
    return pd.unique(sum(hash_columns(permuted_columns))).size

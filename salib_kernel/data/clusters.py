"""Detection of clusters: rows that share a random draw by design, and so are not independent.

Rows form a cluster when they agree on some columns more often, and more evenly, than independent
draws would. Replicates agree on all columns, crossed scenarios on the columns of one factor, a
Saltelli block on single columns, and common random numbers on the seed. In a Morris trajectory or
a Markov chain each row is linked to the next.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from salib_kernel.data.chains import label_chain_batches
from salib_kernel.data.design import FOLD_COUNT, compute_effective_sample_size
from salib_kernel.data.partitions import (
    compute_collision_probability,
    hash_columns,
    label_equal_rows,
    merge_partitions,
    select_clusterings,
    split_point_masses,
)
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.ties import (
    MIN_CLUSTERED_FRACTION,
    are_all_discrete,
    has_excess_collisions,
    is_tied_by_design,
)

# Fewer combinations of discrete levels are the levels of a factor, and not random scenarios.
MIN_SCENARIO_COUNT = 20
# Thresholds on chi-square per degree of freedom, at which discrete columns are grouped. It is
# near 0 for crossed columns, 1 for independent ones, and the cluster size within one scenario.
ASSOCIATION_THRESHOLDS = (0.5, 3.0)
# The number of continuous columns whose ties are tested. A design is evident in far fewer.
MAX_TESTED_COLUMNS = 12
# The number of most-tied columns with which a continuous column is tested as a pair.
MAX_PAIRED_COLUMNS = 3
# The most values that a search among discrete columns reads. Designs on few levels are far smaller.
MAX_SEARCHED_VALUES = 5_000_000


@dataclass(frozen=True)
class Clusters:
    """The cluster structure of a table. Each array of labels has shape (rows,).

    Attributes
    ----------
    input_clusterings
        Up to two clusterings of the rows by shared draws of the inputs.
    noise_clusterings
        Up to two clusterings by shared draws of the inputs or by shared random seeds.
    replicate_labels
        Labels that are equal for rows with identical inputs, or None if all rows differ.
    is_replicated
        Whether identical rows are due to the design and not to chance.
    is_chain
        Whether the clusters are batches of serially correlated rows.
    replicate_numbers
        The other identifiers than seeds whose values repeat. Only an output can show whether they
        index common random numbers.
    """

    input_clusterings: tuple[np.ndarray, ...] = ()
    noise_clusterings: tuple[np.ndarray, ...] = ()
    replicate_labels: np.ndarray | None = None
    is_replicated: bool = False
    is_chain: bool = False
    replicate_numbers: tuple[ColumnSample, ...] = ()


def find_clusters(
    samples: Sequence[ColumnSample], identifiers: Sequence[ColumnSample], is_designed: bool
) -> Clusters:
    """Find the replicates and the clusters of a table.

    Parameters
    ----------
    samples
        The non-constant inputs.
    identifiers
        The identifier columns. One clusters the noise if its name contains "seed", or if its
        variable has `has_shared_noise` set.
    is_designed
        Whether the rows follow an experimental design, and so cannot be a Markov chain.

    Returns
    -------
    Clusters
    """
    if not samples:
        return Clusters()
    row_count = samples[0].values.size
    tied_samples = [
        sample for sample in samples if sample.tie_fraction >= MIN_CLUSTERED_FRACTION / 2
    ]
    row_labels = label_equal_rows(samples) if len(tied_samples) == len(samples) else None

    partitions = []
    replicate_labels = None
    is_replicated = False
    if row_labels is not None and row_labels.max() + 1 < row_count:
        replicate_labels = row_labels
        is_replicated = is_tied_by_design(samples, row_labels)
        if is_replicated:
            partitions.append(row_labels)
    partitions += _find_shared_draws(tied_samples, input_count=len(samples))
    if row_labels is not None and not partitions:
        partitions = _find_trajectories(samples, row_labels)
    clusterings = select_clusterings(list(map(split_point_masses, partitions)), row_count)

    is_chain = False
    batch_labels = None if is_designed else label_chain_batches(samples)
    if batch_labels is not None:
        # Batches replace the clusters if they at least halve the effective sample size.
        batch_count = batch_labels[-1] + 1
        is_chain = compute_effective_sample_size(row_count, clusterings) >= 2 * batch_count
        if is_chain:
            clusterings = (batch_labels,)

    seed_partitions = []
    replicate_numbers = []
    for identifier in identifiers:
        if identifier.tie_fraction == 0:
            continue
        if "seed" in identifier.name.casefold() or identifier.variable.has_shared_noise:
            seed_partitions.append(label_equal_rows([identifier]))
        else:
            replicate_numbers.append(identifier)
    noise_clusterings = clusterings
    if seed_partitions:
        noise_clusterings = select_clusterings([*clusterings, *seed_partitions], row_count)
    return Clusters(
        clusterings,
        noise_clusterings,
        replicate_labels,
        is_replicated,
        is_chain,
        tuple(replicate_numbers),
    )


def reclassify_scenario_columns(samples: Sequence[ColumnSample]) -> list[ColumnSample]:
    """Return `samples` with the columns of repeated scenarios reclassified as continuous.

    A few continuous draws that are each run many times resemble discrete levels. Such columns
    have irregular non-integer values, and two or more of them partition the rows identically.
    """
    partition_by_index = {
        index: pd.factorize(sample.values)[0].astype(np.uint8).tobytes()
        for index, sample in enumerate(samples)
        if _has_irregular_levels(sample)
    }
    column_counts = Counter(partition_by_index.values())
    reclassified = list(samples)
    for index, partition in partition_by_index.items():
        if column_counts[partition] > 1:
            reclassified[index] = samples[index].as_continuous()
    return reclassified


def label_leave_one_column_out(
    columns: Sequence[np.ndarray],
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Label the rows that agree on all columns, and those that agree on all but one.

    Parameters
    ----------
    columns
        Arrays of shape (rows,).

    Returns
    -------
    row_labels : numpy.ndarray
        Shape (rows,). Equal for rows that agree on all columns.
    leave_one_out_labels : list of numpy.ndarray
        For each column, labels that are equal for rows that agree on all the other columns.
    """
    column_hashes = hash_columns(columns)
    row_hashes = sum(column_hashes)
    row_labels = pd.factorize(row_hashes)[0]
    return row_labels, [pd.factorize(row_hashes - hashes)[0] for hashes in column_hashes]


def _has_irregular_levels(sample: ColumnSample) -> bool:
    """Return whether `sample` was inferred to be discrete, but its levels resemble random draws."""
    return bool(
        sample.kind == "discrete"
        and sample.variable.kind is None
        and sample.levels.size >= FOLD_COUNT
        and (sample.levels % 1).any()
        and not sample.is_rounded
    )


def _find_shared_draws(tied_samples: Sequence[ColumnSample], input_count: int) -> list[np.ndarray]:
    """Return a partition for each proper subset of the inputs on which rows agree by design."""
    partitions = []
    for subset in (*_iter_continuous_subsets(tied_samples), *_iter_discrete_subsets(tied_samples)):
        if len(subset) == input_count:
            continue
        labels = split_point_masses(label_equal_rows(subset))
        is_factor = are_all_discrete(subset) and labels.max() + 1 < MIN_SCENARIO_COUNT
        if not is_factor and is_tied_by_design(subset, labels):
            partitions.append(labels)
    return partitions


def _iter_continuous_subsets(tied_samples: Sequence[ColumnSample]) -> Iterator[list[ColumnSample]]:
    """Yield single continuous columns, and pairs of them, on which rows may agree by design."""
    samples = [sample for sample in tied_samples if sample.kind == "continuous"]
    samples.sort(key=lambda sample: -sample.tie_fraction)
    for index, sample in enumerate(samples[:MAX_TESTED_COLUMNS]):
        if not sample.is_rounded:
            labels = split_point_masses(label_equal_rows([sample]))
            if is_tied_by_design([sample], labels):
                yield [sample]
                continue
        # Rounding explains the ties in one column, but not ties that coincide in two.
        for other_sample in samples[: min(index, MAX_PAIRED_COLUMNS)]:
            yield [sample, other_sample]


def _iter_discrete_subsets(tied_samples: Sequence[ColumnSample]) -> Iterator[list[ColumnSample]]:
    """Yield the set of all discrete columns, and then each group of associated ones."""
    samples = [sample for sample in tied_samples if sample.kind != "continuous"]
    column_count = len(samples)
    if column_count < 2:
        return
    yield samples
    if column_count**2 * samples[0].values.size > MAX_SEARCHED_VALUES:
        return
    level_codes = [np.searchsorted(sample.levels, sample.values) for sample in samples]
    association = np.zeros((column_count, column_count))
    for i, j in combinations(range(column_count), 2):
        association[i, j] = _compute_reduced_chi_square(level_codes[i], level_codes[j])
    groups: set[tuple[int, ...]] = set()
    for threshold in ASSOCIATION_THRESHOLDS:
        component_count, components = connected_components(association > threshold, directed=False)
        for component in range(component_count):
            groups.add(tuple(np.flatnonzero(components == component)))
    for group in sorted(groups):
        if len(group) > 1:
            yield [samples[index] for index in group]


def _compute_reduced_chi_square(first_codes: np.ndarray, second_codes: np.ndarray) -> float:
    """Return Pearson's chi-square per degree of freedom for two columns of level codes."""
    marginal_products = np.outer(np.bincount(first_codes), np.bincount(second_codes))
    expected = marginal_products.ravel() / first_codes.size
    joint_codes = first_codes * (second_codes.max() + 1) + second_codes
    observed = np.bincount(joint_codes, minlength=expected.size)
    chi_square = ((observed - expected) ** 2 / expected).sum()
    return float(chi_square / (first_codes.max() * second_codes.max()))


def _find_trajectories(samples: Sequence[ColumnSample], row_labels: np.ndarray) -> list[np.ndarray]:
    """Find blocks of rows that are connected by changes of one discrete input at a time.

    These are Morris trajectories, or Saltelli blocks of inputs with few levels.

    Parameters
    ----------
    samples
        All inputs.
    row_labels
        Shape (rows,). Equal for rows with identical inputs.

    Returns
    -------
    list of numpy.ndarray
        One array of block labels, or an empty list if there are no such blocks.
    """
    row_count = row_labels.size
    if not are_all_discrete(samples) or row_count * len(samples) > MAX_SEARCHED_VALUES:
        return []
    marginal_probabilities = np.array([sample.collision_probability for sample in samples])
    # The sum over inputs of the probability that two independent rows agree on all the others.
    expected_probability = (np.prod(marginal_probabilities) / marginal_probabilities).sum()
    if expected_probability * row_count > 1:  # Chance alone then connects most rows.
        return []
    _, partitions = label_leave_one_column_out([sample.values for sample in samples])
    duplicate_probability = compute_collision_probability(row_labels)
    observed_probability = sum(
        compute_collision_probability(labels) - duplicate_probability for labels in partitions
    )
    if not has_excess_collisions(observed_probability, expected_probability, row_count):
        return []
    block_labels = reduce(merge_partitions, partitions)
    # A Saltelli block of d inputs has at most 2 * (d + 1) rows. Longer blocks come from a
    # factorial design in which some inputs vary together.
    mean_block_size = row_count / (block_labels.max() + 1)
    return [block_labels] if mean_block_size <= 2 * (len(samples) + 1) else []

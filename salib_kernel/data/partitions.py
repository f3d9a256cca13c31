"""Partitions of the rows. Each is an array of labels of shape (rows,), numbered from 0."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from salib_kernel.data.design import FOLD_COUNT, compute_effective_sample_size
from salib_kernel.data.samples import ColumnSample

# A value in more than this fraction of the rows, and far more frequent than the others, is a
# point mass of the distribution and not a shared random draw.
MIN_POINT_MASS_FRACTION = 0.1
# Two partitions are crossed if merging them cuts the effective number of clusters by more than
# this factor.
MAX_MERGE_REDUCTION = 5


def hash_columns(columns: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return a uint64 hash of each value in each column. Their sum over columns hashes a row."""
    # Random odd multipliers distinguish the columns, and adding 0.0 turns -0.0 into 0.0.
    multipliers = np.random.default_rng(0).integers(2**64, size=len(columns), dtype=np.uint64) | 1
    return [
        pd.util.hash_array(values + 0.0) * multiplier
        for values, multiplier in zip(columns, multipliers, strict=True)
    ]


def label_equal_rows(samples: Sequence[ColumnSample]) -> np.ndarray:
    """Return labels that are equal for rows that agree on all of `samples`."""
    row_hashes = sum(hash_columns([sample.values for sample in samples]))
    return pd.factorize(row_hashes)[0]


def compute_collision_probability(labels: np.ndarray) -> float:
    """Return the probability that two distinct random rows have the same label."""
    counts = np.bincount(labels)
    return float(counts @ (counts - 1.0)) / (labels.size * (labels.size - 1))


def split_point_masses(labels: np.ndarray) -> np.ndarray:
    """Return `labels` with each disproportionately large group split into single rows.

    Rows that share a point mass, such as the value 0, are still independent.
    """
    counts = np.bincount(labels)
    median_count = np.median(counts)
    is_large_fraction = counts > MIN_POINT_MASS_FRACTION * labels.size
    is_point_mass = (is_large_fraction & (counts > 2 * median_count)) | (counts > 50 * median_count)
    if not is_point_mass.any():
        return labels
    unique_labels = counts.size + np.arange(labels.size)
    return pd.factorize(np.where(is_point_mass[labels], unique_labels, labels))[0]


def merge_partitions(first_labels: np.ndarray, second_labels: np.ndarray) -> np.ndarray:
    """Return the finest partition that keeps together the groups of both arguments.

    Its groups are the connected components of the bipartite graph in which each row is an edge
    between its two labels.
    """
    first_count = first_labels.max() + 1
    node_count = first_count + second_labels.max() + 1
    edges = (first_labels, first_count + second_labels)
    graph = sparse.coo_array((np.ones(first_labels.size, bool), edges), (node_count, node_count))
    _, components = connected_components(graph, directed=False)
    return pd.factorize(components[first_labels])[0]


def select_clusterings(partitions: Sequence[np.ndarray], row_count: int) -> tuple[np.ndarray, ...]:
    """Merge nested or overlapping partitions, and return the two coarsest that remain.

    Crossed partitions stay separate, since merging them would give a single cluster. A partition
    is ignored if it groups no rows, or has fewer effective clusters than there are folds.

    Parameters
    ----------
    partitions
        Arrays of labels, each of shape (rows,).
    row_count
        The number of rows.

    Returns
    -------
    tuple of numpy.ndarray
        Up to two arrays of labels, in increasing order of their effective number of clusters.
    """

    def count_effective_clusters(labels: np.ndarray) -> float:
        return compute_effective_sample_size(row_count, (labels,))

    clusterings: list[np.ndarray] = []
    for labels in sorted(partitions, key=count_effective_clusters):
        if not FOLD_COUNT <= count_effective_clusters(labels) < row_count:
            continue
        for index, clustering in enumerate(clusterings):
            merged = merge_partitions(clustering, labels)
            min_count = max(count_effective_clusters(clustering) / MAX_MERGE_REDUCTION, FOLD_COUNT)
            if count_effective_clusters(merged) >= min_count:
                clusterings[index] = merged
                break
        else:
            clusterings.append(labels)
    return tuple(sorted(clusterings, key=count_effective_clusters)[:2])

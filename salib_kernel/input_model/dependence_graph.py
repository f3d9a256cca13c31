"""The undirected graph whose edges join dependent columns.

An *adjacency matrix* is a boolean array of shape (columns, columns).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from salib_kernel.distributions.replicates import InconclusiveCorrelation

# The allowance for an inconclusive dependence grows from none to all while the evidence grows by
# this factor. A slower growth widens more intervals of independent inputs than it makes cover.
ALLOWANCE_EVIDENCE_RATIO = 1.75


@dataclass(frozen=True, eq=False)
class DependenceGraph:
    """The outcome of the tests of independence.

    Attributes
    ----------
    adjacency
        Symmetric, and True for each pair of dependent columns.
    inconclusive_correlations
        The pairs in different components that may nevertheless be correlated.
    """

    adjacency: np.ndarray
    inconclusive_correlations: Sequence[InconclusiveCorrelation] = ()


def compute_allowance_weights(log_evidence: np.ndarray | float) -> np.ndarray:
    """Return the fraction of an alternative dependence for which the intervals allow.

    It is 1 + log_evidence / log(`ALLOWANCE_EVIDENCE_RATIO`), clipped to [0, 1], where
    `log_evidence` is relative to the evidence that earns the full allowance. So one more row never
    makes an interval jump.
    """
    return np.clip(1 + log_evidence / np.log(ALLOWANCE_EVIDENCE_RATIO), 0, 1)


def build_empty_adjacency(column_count: int) -> np.ndarray:
    """Return the adjacency matrix of `column_count` independent columns."""
    return np.zeros((column_count, column_count), dtype=bool)


def label_connected_components(adjacency: np.ndarray) -> np.ndarray:
    """Return one label for each column, which is equal within a connected component."""
    if not adjacency.any():
        return np.arange(len(adjacency))
    return connected_components(sparse.csr_array(adjacency), directed=False)[1]


def find_connected_components(adjacency: np.ndarray) -> list[tuple[int, ...]]:
    """Return the sorted column indices of each connected component with two or more columns."""
    labels = label_connected_components(adjacency)
    shared_labels = np.flatnonzero(np.bincount(labels) > 1)
    return [tuple(np.flatnonzero(labels == label).tolist()) for label in shared_labels]

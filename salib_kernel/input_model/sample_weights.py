"""The weight of each row in the estimation of the input distribution.

These weights do not apply to the surrogate, which is fitted to every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from salib_kernel.data.chains import compute_doubled_ranks
from salib_kernel.data.clusters import Clusters
from salib_kernel.data.design import compute_effective_sample_size
from salib_kernel.data.samples import ColumnSample

# The size of the resample that replaces unequal weights: per row, and in total.
RESAMPLE_SIZE_PER_ROW = 16
MAX_RESAMPLE_SIZE = 1 << 17
# The clusters of a Markov chain are long enough for their means to be independent. Variances and
# correlations mix twice as fast.
DRAWS_PER_CHAIN_CLUSTER = 2


@dataclass(frozen=True, eq=False)
class SampleWeights:
    """The weights and the clustering of the rows, as a sample of the input distribution.

    Attributes
    ----------
    row_count
        The number of rows.
    clusters
        The sets of rows that share a random draw.
    weights
        Nonnegative, of shape (rows,). None means equal weights.
    row_hashes
        Shape (rows,), from `hash_rows`. They order the rows of equal weight.
    """

    row_count: int
    clusters: Clusters
    weights: np.ndarray | None = None
    row_hashes: np.ndarray | None = None

    @cached_property
    def resampled_rows(self) -> slice | np.ndarray:
        """Row indices, repeated in proportion to the weights by systematic resampling.

        Tests and estimates on these rows need no weights. With unequal weights, the sequence of
        rows does not depend on their order in the table.
        """
        if self.weights is None:
            return slice(None)
        rows = np.flatnonzero(self.weights)
        if np.ptp(self.weights[rows]) == 0:
            return rows
        if self.row_hashes is not None:
            rows = rows[np.argsort(self.row_hashes[rows])]
        rows = rows[np.argsort(self.weights[rows], kind="stable")]
        sorted_weights = self.weights[rows]
        resample_size = max(min(RESAMPLE_SIZE_PER_ROW * rows.size, MAX_RESAMPLE_SIZE), rows.size)
        positions = (np.arange(resample_size) + 0.5) / resample_size * sorted_weights.sum()
        return rows[np.searchsorted(np.cumsum(sorted_weights), positions)]

    @cached_property
    def effective_sample_size(self) -> float:
        """Kish's effective sample size, (sum w)^2 / sum w^2 over the total weights w of clusters.

        With two crossed clusterings, it is the smaller of the two values.
        """
        clusterings = self.clusters.input_clusterings
        if self.weights is None:
            size = compute_effective_sample_size(self.row_count, clusterings)
        else:
            cluster_weights = [
                np.bincount(labels, weights=self.weights)
                for labels in clusterings or [np.arange(self.row_count)]
            ]
            size = min(float(w.sum() ** 2 / (w @ w)) for w in cluster_weights)
        if self.clusters.is_chain:
            return min(size * DRAWS_PER_CHAIN_CLUSTER, self.row_count)
        return size


def hash_rows(samples: Sequence[ColumnSample]) -> np.ndarray:
    """Hash the ranks of each row, whatever the order of the rows and columns, and their units.

    A categorical level has no rank, and is represented by its frequency.
    """
    hashes = np.zeros(samples[0].values.size, np.uint64)
    for sample in samples:
        keys = compute_doubled_ranks(sample.values)
        if sample.kind == "categorical":
            keys = -np.bincount(keys)[keys]
        hashes += pd.util.hash_array(keys)
    return hashes


def compute_replicate_weights(clusters: Clusters, output: np.ndarray | None) -> np.ndarray | None:
    """Weight the replicates of a noisy run so that together they count as one draw of the inputs.

    Rows that repeat with identical outputs, as resampled particles do, keep their multiplicity.

    Parameters
    ----------
    clusters
        The clusters of the rows, with the labels of the replicates.
    output
        One output, of shape (rows,), or None if none is in memory.

    Returns
    -------
    ndarray of shape (rows,), or None
        One over each row's number of replicates. None if the rows are to have equal weights.
    """
    labels = clusters.replicate_labels
    if labels is None or output is None or not clusters.is_replicated or clusters.is_chain:
        return None
    replicate_counts = np.bincount(labels)
    representative_output = np.empty(labels.max() + 1)
    representative_output[labels] = output
    is_noisy = (np.abs(output - representative_output[labels]) > 0).any()
    if is_noisy and np.ptp(replicate_counts) > 0:
        return 1 / replicate_counts[labels]
    return None

"""The rows of an empirical block, and the summaries of them that do not depend on their weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from salib_kernel.distributions.marginal import DiscretizedDistribution

# The scale of the distance between levels, in standard deviations of a continuous input. It is so
# large that a neighbor on the same level is always preferred.
LEVEL_DISTANCE = 8.0
# A numeric input with at most this many distinct values is scaled by `LEVEL_DISTANCE` too.
MAX_SEPARATED_LEVELS = 3


@dataclass(frozen=True, eq=False)
class EmpiricalRows:
    """Observations of the inputs of one block.

    Attributes
    ----------
    kinds
        For each position, "continuous", "discrete" or "categorical".
    values
        Shape (block inputs, rows).
    clusters
        Shape (rows,): the cluster label of each row.
    """

    kinds: Sequence[str]
    values: np.ndarray
    clusters: np.ndarray

    @property
    def row_count(self) -> int:
        return self.clusters.size

    @cached_property
    def marginals(self) -> list[DiscretizedDistribution]:
        """The unweighted empirical distribution at each position."""
        return [
            DiscretizedDistribution.from_masses(column, np.ones(column.size))
            for column in self.values
        ]

    @cached_property
    def means(self) -> np.ndarray:
        """Shape (block inputs,)."""
        return self.values.mean(axis=1)

    @cached_property
    def standard_deviations(self) -> np.ndarray:
        """Shape (block inputs,), and never 0."""
        return self.values.std(axis=1) + 1e-300

    @property
    def stratum_count(self) -> int:
        """About the square root of `row_count`: a power of two, to suit Sobol' points."""
        return 2 ** int(np.log2(self.row_count) / 2)

    @cached_property
    def stratified_order(self) -> np.ndarray:
        """The row indices, sorted by the stratum of the first input and then by the last input."""
        first_ranks = np.argsort(np.argsort(self.values[0], kind="stable"))
        strata = first_ranks * self.stratum_count // first_ranks.size
        return np.lexsort((self.values[-1], strata))

    @cached_property
    def embeddings(self) -> list[np.ndarray]:
        """For each position, `embed_values` of the rows."""
        return [self.embed_values(position, column) for position, column in enumerate(self.values)]

    def embed_values(self, position: int, values: np.ndarray) -> np.ndarray:
        """Map `values` of one input to the coordinates in which distances are measured.

        A numeric input maps to its rank, scaled to unit variance. Each level of a categorical input
        maps to a fixed random point in the plane.

        Returns
        -------
        ndarray of shape (1, points) or (2, points)
        """
        marginal = self.marginals[position]
        level_count = marginal.nodes.size
        if self.kinds[position] == "categorical":
            level_coordinates = np.random.default_rng(position).normal(size=(2, level_count))
            level_indices = np.searchsorted(marginal.nodes[:-1], values)
            return LEVEL_DISTANCE * level_count**0.5 * level_coordinates[:, level_indices]
        coordinates = marginal.compute_ranks(values)[None] * 12**0.5
        if level_count <= MAX_SEPARATED_LEVELS:
            return coordinates * LEVEL_DISTANCE
        return coordinates


def label_distinct_points(values: np.ndarray) -> np.ndarray:
    """Label the points in `values`, of shape (inputs, points), so that equal points share a label.

    The labels are consecutive integers from 0, in order of first appearance.
    """
    labels = np.zeros(values.shape[1], np.intp)
    for column in values:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        labels = pd.factorize(labels * labels.size + codes)[0]
    return labels

"""Marginal distributions, discretized so that one code path serves every kind of input.

Throughout this package, a *rank* is a value on the probability scale, u = F(x), and a *normal
score* is its standard normal quantile.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from scipy import special

from salib_kernel.chunking import iter_row_slices

# The number of posterior draws of any uncertain quantity. Their standard deviation then has a
# relative error of about 1/8, or 1/6 if they are antithetic pairs and the estimand is linear.
DRAW_COUNT = 32

# The largest normal score of any grid. Five standard deviations omit 6e-7 of the mass.
MAX_SCORE = 5.0
# Strata are evenly spaced in normal score, so their mass decreases in the tails, which hold much of
# the variance of a skewed model.
_EDGE_SCORES = np.linspace(-MAX_SCORE, MAX_SCORE, 2049)
_EDGE_RANKS = np.r_[0.0, special.ndtr(_EDGE_SCORES[1:-1]), 1.0]
MIDPOINT_SCORES = (_EDGE_SCORES[1:] + _EDGE_SCORES[:-1]) / 2

# The steps of the lookup table for normal scores. It changes no level's mass by more than 0.0001.
_LOOKUP_STEP_COUNT = 1 << 14
_LOOKUP_RANKS = special.ndtr(np.linspace(-MAX_SCORE, MAX_SCORE, _LOOKUP_STEP_COUNT + 1))

# A distribution is long-tailed if its range exceeds that of its central 99.8% by this factor.
_LONG_TAIL_RANGE_RATIO = 1.2

# With this many buckets per edge, about 1.5% of the values need a binary search.
_BUCKETS_PER_EDGE = 64
# The number of values in one pass over the bucket table, so that they stay in the CPU cache.
_ROW_BLOCK_SIZE = 1 << 15
# Marks a bucket that contains an edge, and so does not determine the bin.
_AMBIGUOUS_BUCKET = -1


@dataclass(frozen=True, eq=False)
class DiscretizedDistribution:
    """A univariate distribution with finite support.

    Attributes
    ----------
    nodes
        Shape (nodes,): the support points, in increasing order.
    mass
        Shape (nodes,): their probabilities, which are positive and sum to 1.
    """

    nodes: np.ndarray
    mass: np.ndarray

    @classmethod
    def from_masses(cls, points: np.ndarray, mass: np.ndarray) -> Self:
        """Sort `points`, merge equal ones, drop those whose `mass` is 0, and normalize."""
        if mass.all() and (points[1:] > points[:-1]).all():
            return cls(points, mass / mass.sum())
        has_mass = mass > 0
        nodes, node_indices = np.unique(points[has_mass], return_inverse=True)
        merged_mass = np.bincount(node_indices, weights=mass[has_mass])
        return cls(nodes, merged_mass / merged_mass.sum())

    @classmethod
    def from_distribution(cls, distribution: Any) -> Self:
        """Discretize a frozen SciPy distribution by the midpoint rule in normal scores."""
        midpoints = distribution.ppf(special.ndtr(MIDPOINT_SCORES))
        return cls.from_masses(midpoints, np.diff(_EDGE_RANKS))

    @classmethod
    def from_quantiles(cls, scores: np.ndarray, quantiles: np.ndarray) -> Self:
        """Discretize the distribution that has these `quantiles` at these normal `scores`."""
        midpoints = np.interp(MIDPOINT_SCORES, scores, quantiles)
        return cls.from_masses(midpoints, np.diff(_EDGE_RANKS))

    @classmethod
    def from_sample(cls, sorted_values: np.ndarray) -> Self:
        """Build the empirical distribution of `sorted_values`, with one node for each stratum.

        The node is the stratum's median observation, since a mean could lie outside the support.
        """
        median_indices, stratum_sizes = _stratify_sample(sorted_values.size)
        return cls.from_masses(sorted_values[median_indices], stratum_sizes)

    @property
    def has_long_tail(self) -> bool:
        """Whether the outer 0.1% of the mass at each end spans a large part of the range."""
        minimum, lower, upper, maximum = self.compute_quantiles(np.array([0.0, 0.001, 0.999, 1.0]))
        return bool(maximum - minimum > _LONG_TAIL_RANGE_RATIO * (upper - lower))

    @cached_property
    def ranks(self) -> np.ndarray:
        """The mid-distribution function at each node, P(X < x) + P(X = x) / 2."""
        return np.cumsum(self.mass) - self.mass / 2

    def equals(self, other: DiscretizedDistribution) -> bool:
        """Return whether `other` has exactly the same nodes and masses."""
        return np.array_equal(self.nodes, other.nodes) and np.array_equal(self.mass, other.mass)

    def compute_quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Evaluate the quantile function at `probabilities`."""
        return self.nodes[self._node_locator(np.asarray(probabilities))]

    def transform_normal_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the quantiles at the normal `scores`, from the nearest entry of a lookup table."""
        positions = scores * (_LOOKUP_STEP_COUNT / 2 / MAX_SCORE) + (_LOOKUP_STEP_COUNT + 1) / 2
        return self._quantile_table.take(positions.astype(np.intp), mode="clip")

    def compute_ranks(self, values: np.ndarray) -> np.ndarray:
        """Interpolate the mid-distribution function linearly at `values`."""
        return np.interp(values, self.nodes, self.ranks)

    def reorder_levels(self, level_order: np.ndarray | None) -> DiscretizedDistribution:
        """Renumber the levels, so that level `level_order[k]` becomes level k."""
        if level_order is None:
            return self
        return DiscretizedDistribution(self.nodes, self.mass[level_order])

    def sample_bayesian_bootstrap(
        self, sample_size: float, rng: np.random.Generator
    ) -> DiscretizedDistribution:
        """Draw new masses for the same nodes from Dirichlet(sample_size * mass)."""
        weights = rng.gamma(sample_size * self.mass) + 1e-300
        return DiscretizedDistribution(self.nodes, weights / weights.sum())

    def standardize_values(self, node_values: np.ndarray) -> np.ndarray:
        """Shift and scale a function, given by its `node_values`, to mean 0 and variance 1."""
        # Scale to a unit range first, so that the squares cannot overflow.
        scaled = (node_values - node_values[0]) / np.ptp(node_values)
        centered = scaled - self.mass @ scaled
        return centered / np.sqrt(self.mass @ centered**2)

    @cached_property
    def _node_locator(self) -> BinLocator:
        return BinLocator(np.cumsum(self.mass)[:-1])

    @cached_property
    def _quantile_table(self) -> np.ndarray:
        return self.compute_quantiles(_LOOKUP_RANKS)


@lru_cache(maxsize=16)
def _stratify_sample(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the median index and the size of each nonempty stratum of a sorted sample."""
    boundaries = np.unique(np.round(_EDGE_RANKS * row_count).astype(np.intp))
    # Strata of even size take the upper and the lower median in turn.
    parity = np.arange(boundaries.size - 1) % 2
    median_indices = (boundaries[:-1] + boundaries[1:] - parity) // 2
    return median_indices, np.diff(boundaries)


type PosteriorSampler = Callable[
    [np.random.Generator, np.ndarray | None], list[DiscretizedDistribution]
]
"""Maps `(rng, level_order)` to `DRAW_COUNT` posterior draws of a marginal distribution.

`level_order` renumbers the levels of a categorical input, as in `reorder_levels`.
"""


@dataclass(frozen=True, eq=False)
class BayesianBootstrap:
    """The `PosteriorSampler` of Rubin's Bayesian bootstrap.

    Attributes
    ----------
    distribution
        The empirical distribution of the sample.
    sample_size
        The effective number of independent observations.
    """

    distribution: DiscretizedDistribution
    sample_size: float

    def __call__(
        self, rng: np.random.Generator, level_order: np.ndarray | None
    ) -> list[DiscretizedDistribution]:
        reordered = self.distribution.reorder_levels(level_order)
        return [
            reordered.sample_bayesian_bootstrap(self.sample_size, rng) for _ in range(DRAW_COUNT)
        ]


class BinLocator:
    """Computes ``np.searchsorted(edges, values, "right")``, several times faster on long arrays.

    The range of the edges is divided into equal buckets, and a table gives the bin of each bucket.
    Only values in a bucket that contains an edge need a binary search.

    Attributes
    ----------
    edges
        Shape (edges,), in increasing order.
    """

    def __init__(self, edges: np.ndarray) -> None:
        self.edges = edges

    def __call__(self, values: np.ndarray, dtype: type = np.intp) -> np.ndarray:
        """Return the bin index of each of `values`. `dtype` is a signed integer type."""
        edges = self.edges
        # The table does not pay off for few values or edges, and an extreme range would overflow.
        is_small = values.size < max(edges.size, 500) or edges.size < 4
        if is_small or not 1e-290 < edges[-1] - edges[0] < 1e290:
            return np.searchsorted(edges, values, side="right").astype(dtype, copy=False)
        bin_indices: np.ndarray = np.empty(values.size, dtype)
        for rows in iter_row_slices(values.size, _ROW_BLOCK_SIZE):
            buckets = self._compute_buckets(values[rows])
            bin_indices[rows] = self._bucket_bins.take(buckets, mode="clip")
        ambiguous = np.flatnonzero(bin_indices == _AMBIGUOUS_BUCKET)
        bin_indices[ambiguous] = np.searchsorted(edges, values[ambiguous], side="right")
        return bin_indices

    @cached_property
    def _bucket_bins(self) -> np.ndarray:
        """The bin index of each bucket, or `_AMBIGUOUS_BUCKET`."""
        bucket_count = _BUCKETS_PER_EDGE * self.edges.size + 1
        edge_counts = np.bincount(self._compute_buckets(self.edges), minlength=bucket_count)
        dtype = np.int16 if self.edges.size < 2**15 else np.int32
        return np.where(edge_counts, _AMBIGUOUS_BUCKET, np.cumsum(edge_counts)).astype(dtype)

    def _compute_buckets(self, values: np.ndarray) -> np.ndarray:
        """Return the bucket index of each of `values`."""
        lower = self.edges[0]
        upper = self.edges[-1]
        positions = values.clip(lower, upper, dtype=float)
        positions -= lower
        positions *= _BUCKETS_PER_EDGE * self.edges.size / (upper - lower)
        return positions.astype(np.intp)


def locate_bins(edges: np.ndarray, values: np.ndarray, dtype: type = np.intp) -> np.ndarray:
    """Return ``np.searchsorted(edges, values, "right")`` as the signed integer type `dtype`.

    Use `BinLocator` instead for `edges` that are searched repeatedly.
    """
    # A table that is used once pays off only if there are several values for each edge.
    if values.size > 4 * edges.size:
        return BinLocator(edges)(values, dtype)
    return np.searchsorted(edges, values, side="right").astype(dtype, copy=False)

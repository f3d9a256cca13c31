"""Donor rows for conditional sampling from an empirical block, as in hot-deck imputation.

A *recipient* row keeps its fixed inputs, and takes the free ones from a similar *donor* row.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from salib_kernel.distributions.empirical_rows import EmpiricalRows, label_distinct_points
from salib_kernel.distributions.neighbors import PROBE_ROW_COUNT, NeighborSearch
from salib_kernel.distributions.regression import (
    MAX_FIT_ROWS,
    MIN_ROWS_PER_FEATURE,
    ConditionalRegression,
)

# The number of nearest neighbors that are a row's donors. They add 1 / NEIGHBOR_COUNT to the
# sampling variance, and more of them would add bias.
NEIGHBOR_COUNT = 6
# The most neighbors that a search adds to make up for those in the recipient's cluster.
MAX_EXTRA_NEIGHBORS = 64
# The limit on cached pools times the block's values: about 300 MB.
MAX_CACHED_VALUES = 1 << 24
# Rows count as quasi-random if their residuals are this many standard errors anticorrelated with
# those of their donors, given each of a few inputs. The correlation is then about -0.07.
MIN_ANTICORRELATION_Z_SCORE = 3.0
MAX_TESTED_INPUTS = 4
MAX_TESTED_ROWS = 4096


class DonorCache:
    """The `DonorPool` of one block's `rows` for each set of fixed inputs, built on demand."""

    def __init__(self, rows: EmpiricalRows) -> None:
        self.rows = rows
        self._pools: dict[tuple[int, ...], DonorPool] = {}

    def get_pool(self, fixed_positions: tuple[int, ...]) -> DonorPool:
        """Return the pool for `fixed_positions`, and cache it if there is room."""
        pool = self._pools.get(fixed_positions)
        if pool is None:
            pool = DonorPool(self, list(fixed_positions))
            if len(self._pools) * self.rows.values.size < MAX_CACHED_VALUES:
                self._pools[fixed_positions] = pool
        return pool

    @cached_property
    def has_quadratic_dependence(self) -> bool:
        """Whether squares and products improve the regression of any input on all the others."""
        positions = range(len(self.rows.kinds))
        for free_position in positions:
            fixed_positions = tuple(position for position in positions if position != free_position)
            if len(self.get_pool(fixed_positions).regression.coefficients) > 1:
                return True
        return False

    @cached_property
    def is_quasi_random(self) -> bool:
        """Whether the neighbors in one input are spread too evenly over the others for chance."""
        positions = range(min(len(self.rows.kinds), MAX_TESTED_INPUTS))
        pools = [self.get_pool((position,)) for position in positions]
        correlation = np.mean([pool.mean_donor_correlation for pool in pools])
        # Each pair of neighbors is counted about twice.
        pair_count = len(pools) * min(self.rows.row_count, MAX_TESTED_ROWS) * NEIGHBOR_COUNT / 2
        return bool(correlation * pair_count**0.5 < -MIN_ANTICORRELATION_Z_SCORE)


class DonorPool:
    """The donors of every row, for one set of fixed inputs.

    Rows with equal fixed inputs form a *cell*. A row's donors are its cell if that spans enough
    clusters. Otherwise they are its nearest neighbors, which are found when it is first drawn.

    Attributes
    ----------
    rows
        The observations.
    fixed_positions, free_positions
        The positions that are conditioned on, and the others.
    cells
        Shape (rows,): the cell label of each row.
    uses_neighbors
        Whether any row takes its donors from a nearest-neighbor search.
    donor_table
        All rows sorted by cell, followed by `NEIGHBOR_COUNT` entries for each row that uses the
        search.
    donor_offsets, donor_counts
        Shape (rows,): the start and the length of each row's donors in `donor_table`. The length is
        0 until the row's neighbors have been found.
    """

    def __init__(self, cache: DonorCache, fixed_positions: list[int]) -> None:
        rows = cache.rows
        row_count = rows.row_count
        self._cache = cache
        self.rows = rows
        self.fixed_positions = fixed_positions
        self.free_positions = sorted(set(range(len(rows.kinds))) - set(fixed_positions))
        if all(rows.marginals[position].nodes.size < row_count for position in fixed_positions):
            self.cells = label_distinct_points(rows.values[fixed_positions])
        else:  # an input without ties puts every row in a cell of its own
            self.cells = np.arange(row_count)

        cell_sizes = np.bincount(self.cells)
        self.donor_offsets = (np.cumsum(cell_sizes) - cell_sizes)[self.cells]
        self.donor_counts = cell_sizes[self.cells]
        sparse_rows = self._find_sparse_rows(cell_sizes)
        self.uses_neighbors = bool(sparse_rows.size)
        self.donor_offsets[sparse_rows] = row_count + NEIGHBOR_COUNT * np.arange(sparse_rows.size)
        self.donor_counts[sparse_rows] = 0
        rows_by_cell = np.argsort(self.cells, kind="stable")
        neighbor_entries = np.zeros(NEIGHBOR_COUNT * sparse_rows.size, int)
        self.donor_table = np.concatenate([rows_by_cell, neighbor_entries], dtype=np.int32)

    @cached_property
    def regression(self) -> ConditionalRegression:
        """The regression that adjusts a donor's free inputs to the recipient's fixed inputs."""
        max_degree = self._select_max_degree()
        return ConditionalRegression(
            self.rows, self.fixed_positions, self.free_positions, max_degree
        )

    @cached_property
    def search(self) -> NeighborSearch:
        """The nearest-neighbor search by the fixed inputs."""
        return NeighborSearch(self.regression)

    @cached_property
    def residual_autocorrelation(self) -> float:
        """The largest correlation of a free input's residuals between rows and their donors.

        It measures local structure that the regression misses. One standard error is subtracted,
        and the result is at least 0.
        """
        row_count = min(self.rows.row_count, PROBE_ROW_COUNT)
        correlations = self._correlate_with_donors(row_count, (0.0, 0.25, 0.5))
        return max(float(correlations.max()) - row_count**-0.5, 0.0)

    @cached_property
    def mean_donor_correlation(self) -> float:
        """That correlation, averaged over all donors and free inputs. It is 0 without neighbors."""
        if not (self.uses_neighbors and self.free_positions):
            return 0.0
        quantiles = (np.arange(NEIGHBOR_COUNT) + 0.5) / NEIGHBOR_COUNT
        row_count = min(self.rows.row_count, MAX_TESTED_ROWS)
        return float(self._correlate_with_donors(row_count, quantiles).mean())

    @property
    def self_donor_probability(self) -> float:
        """The probability with which a row must keep its own values, for an unbiased variance.

        The neighbors of a quasi-random row have a correlation r < 0 with it, which multiplies
        their mean squared difference by 1 - r. The probability -r / (1 - r) undoes that.
        """
        if not self._cache.is_quasi_random:
            return 0.0
        correlation = min(self.mean_donor_correlation, 0.0)
        return -correlation / (1 - correlation)

    def select_donors(
        self, recipients: np.ndarray, uniform_samples: np.ndarray, weights: np.ndarray | None
    ) -> np.ndarray:
        """Draw one donor for each recipient, by inverse transform sampling.

        Parameters
        ----------
        recipients
            Shape (points,): row indices.
        uniform_samples
            Shape (points,).
        weights
            Shape (rows,): the weight of each row as a donor, or None for equal weights.

        Returns
        -------
        ndarray of shape (points,)
            Row indices.
        """
        counts = self.donor_counts[recipients]
        if not counts.all():
            self._store_neighbors(pd.unique(recipients[counts == 0]))
            counts = self.donor_counts[recipients]
        offsets = self.donor_offsets[recipients]
        if weights is None:
            return self.donor_table[offsets + (uniform_samples * counts).astype(np.intp)]

        cumulative_weights = np.concatenate([[0], np.cumsum(weights.take(self.donor_table))])
        lower = cumulative_weights[offsets]
        targets = lower + uniform_samples * (cumulative_weights[offsets + counts] - lower)
        uses_cells = not self.uses_neighbors or (self.donor_offsets < self.rows.row_count).any()
        if uses_cells:
            entries = np.searchsorted(cumulative_weights[1:-1], targets, side="right")
            return self.donor_table[entries]
        # No row has more than `NEIGHBOR_COUNT` donors, so a linear search suffices.
        boundaries = cumulative_weights.take(offsets + np.arange(1, NEIGHBOR_COUNT)[:, None])
        return self.donor_table[offsets + (boundaries <= targets).sum(axis=0)]

    def select_other_donors(
        self, recipients: np.ndarray, uniform_samples: np.ndarray
    ) -> np.ndarray:
        """Like `select_donors` with equal weights, but no recipient is its own donor.

        A cell contains its recipient. Among m random rows, drawing that too would multiply the
        expected conditional variance by 1 - 1/m.
        """
        counts = self.donor_counts[recipients]
        offsets = self.donor_offsets[recipients]
        uses_cell = offsets < self.rows.row_count
        # Draw from all but the last row of a cell, which then substitutes for the recipient.
        scales = np.where(uses_cell, 1 - 1 / counts.clip(min=1), 1)
        donors = self.select_donors(recipients, uniform_samples * scales, None)
        return np.where(donors == recipients, self.donor_table[offsets + counts - 1], donors)

    def _correlate_with_donors(self, row_count: int, quantiles: Iterable[float]) -> np.ndarray:
        """Correlate each free input's residuals at `row_count` rows with those at their donors.

        The donors are those that the uniform numbers `quantiles` select.
        """
        recipients = np.arange(row_count)
        donors = [
            self.select_donors(recipients, np.full(row_count, quantile), None)
            for quantile in quantiles
        ]
        residuals = self.regression.residuals
        centered = residuals - residuals.mean(axis=1, keepdims=True)
        input_variances = self.rows.standard_deviations[self.free_positions] ** 2
        variances = centered.var(axis=1) + 1e-12 * input_variances + 1e-300
        covariances = np.mean(centered[:, None, recipients] * centered[:, donors], axis=(1, 2))
        return covariances / variances

    def _find_sparse_rows(self, cell_sizes: np.ndarray) -> np.ndarray:
        """Return the indices of the rows whose cells span too few clusters to be their donors."""
        row_count = self.rows.row_count
        if cell_sizes.size == row_count:
            cluster_counts = cell_sizes
        else:
            cell_cluster_pairs = pd.unique(self.cells * row_count + self.rows.clusters)
            cluster_counts = np.bincount(cell_cluster_pairs // row_count)
        # In a balanced design, such as a grid, each cell is the exact conditional distribution.
        is_balanced = cluster_counts.min() == cluster_counts.max() > 1
        if is_balanced:
            return np.empty(0, np.intp)
        return np.flatnonzero(cluster_counts[self.cells] <= NEIGHBOR_COUNT)

    def _select_max_degree(self) -> int:
        """Return the highest degree of the regression: 0 for none, 1 or 2."""
        row_count = self.rows.row_count
        fixed_kinds = [self.rows.kinds[position] for position in self.fixed_positions]
        predictor_count = len(fixed_kinds) - fixed_kinds.count("categorical")
        is_needed = self.uses_neighbors and bool(self.free_positions)
        if not (is_needed and 0 < predictor_count < row_count - 2):
            return 0
        quadratic_feature_count = predictor_count * (predictor_count + 3) / 2
        if MIN_ROWS_PER_FEATURE * quadratic_feature_count > min(row_count, MAX_FIT_ROWS):
            return 1
        if predictor_count <= 2 or len(self.free_positions) == 1:
            return 2
        return 2 if self._cache.has_quadratic_dependence else 1

    def _store_neighbors(self, recipients: np.ndarray) -> None:
        """Find the nearest neighbors of `recipients`, and store them as their donors."""
        row_count = self.rows.row_count
        max_cluster_size = int(np.bincount(self.rows.clusters).max())
        query_count = min(NEIGHBOR_COUNT + min(max_cluster_size, MAX_EXTRA_NEIGHBORS), row_count)
        neighbors, counts = self._query_neighbors(recipients, query_count)
        entries = self.donor_offsets[recipients, None] + np.arange(neighbors.shape[1])
        self.donor_table[entries] = neighbors
        self.donor_counts[recipients] = counts

    def _query_neighbors(
        self, recipients: np.ndarray, query_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find the donors of `recipients` among their `query_count` nearest rows.

        Returns
        -------
        neighbors : ndarray of shape (recipients, at most NEIGHBOR_COUNT)
            The nearest rows, with those of other clusters first.
        counts : ndarray of shape (recipients,)
            How many of them are donors: those of other clusters, and of these only the leading
            exact matches if there are any. It is at least 1.
        """
        clusters = self.rows.clusters
        candidates = self.search.find_neighbors(recipients, query_count)
        is_same_cluster = clusters[candidates] == clusters[recipients, None]
        other_clusters_first = np.argsort(is_same_cluster, axis=1, kind="stable")
        neighbors = np.take_along_axis(candidates, other_clusters_first, axis=1)[:, :NEIGHBOR_COUNT]
        eligible_counts = np.clip((~is_same_cluster).sum(axis=1), 1, neighbors.shape[1])
        is_same_cell = self.cells[neighbors] == self.cells[recipients, None]
        match_counts = is_same_cell.cumprod(axis=1).sum(axis=1)
        counts = np.where(
            match_counts > 0, np.minimum(match_counts, eligible_counts), eligible_counts
        )
        return neighbors, counts

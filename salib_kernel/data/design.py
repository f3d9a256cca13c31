"""The validated inputs that the estimators use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from salib_kernel.chunking import CACHE_BLOCK_ROWS, iter_row_slices
from salib_kernel.distributions.bivariate import BivariateCopulaPosterior
from salib_kernel.distributions.correlation import CorrelationPosterior
from salib_kernel.distributions.marginal import DiscretizedDistribution, PosteriorSampler
from salib_kernel.distributions.replicates import InconclusiveCorrelation

# The number of cells (bins) of a continuous input. A power of two, so that coarser grids nest.
CELLS_PER_INPUT = 2048
# The number of cross-validation folds.
FOLD_COUNT = 5


@dataclass(frozen=True, eq=False)
class Column:
    """One non-constant input: its values, its marginal distribution and the binning of its rows.

    Attributes
    ----------
    name
        The name of the input.
    kind
        "continuous", "discrete" or "categorical".
    values
        Shape (rows,). The values of a categorical input are level numbers.
    distribution
        The marginal distribution.
    is_declared
        False if `distribution` was estimated from the rows.
    cells
        Shape (rows,). The cell index of each row. Cells partition the probability scale of a
        continuous input, and are the levels of any other.
    mass
        Shape (cells,). The probability of each cell under `distribution`.
    posterior
        A sampler of the posterior of an estimated distribution, or None if it has no error.
    family
        The name of the parametric family that was identified from the rows.
    design_levels
        The few values at which an experimental design set a continuous input, if it did.
    matches_distribution
        False if `values` is not a sample of `distribution`.
    fitting_distribution
        A distribution with wider support, which covers the rows that `distribution` excludes.
    """

    name: str
    kind: str
    values: np.ndarray
    distribution: DiscretizedDistribution
    is_declared: bool
    cells: np.ndarray
    mass: np.ndarray
    posterior: PosteriorSampler | None = None
    family: str = "none"
    design_levels: np.ndarray | None = None
    matches_distribution: bool = True
    fitting_distribution: DiscretizedDistribution | None = None

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows in each cell, with shape (cells,)."""
        return np.bincount(self.cells, minlength=self.mass.size)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The minimum and maximum of `values`."""
        # A column of a row-major table is slow to read, so each block is read into the cache once.
        blocks = (self.values[rows] for rows in iter_row_slices(self.values.size, CACHE_BLOCK_ROWS))
        extremes = np.array([(block.min(), block.max()) for block in map(np.copy, blocks)])
        return extremes.min(), extremes.max()

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        """Return the column restricted to `rows`, with the same cells and distribution."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        return replace(self, values=self.values[rows], cells=self.cells[rows])

    def with_distribution(
        self,
        distribution: DiscretizedDistribution,
        cell_values: np.ndarray | None = None,
        **changes: Any,
    ) -> Self:
        """Return the column with the same rows and cells under another distribution.

        Parameters
        ----------
        distribution
            The new marginal distribution, from which `mass` is recomputed.
        cell_values
            One representative value for each cell of positive mass. If it is None or has another
            length, the mean value of each occupied cell is used.
        **changes
            New values for other fields.

        Returns
        -------
        Column
        """
        if self.kind != "continuous" and np.array_equal(
            distribution.nodes, self.distribution.nodes
        ):
            mass = distribution.mass
        else:
            mass = self._compute_cell_masses(distribution, cell_values)
        return replace(self, distribution=distribution, mass=mass, **changes)

    def _compute_cell_masses(
        self, distribution: DiscretizedDistribution, cell_values: np.ndarray | None
    ) -> np.ndarray:
        """Return the probability of each cell, with boundaries midway between the cell values."""
        occupied_cells = np.flatnonzero(self.mass)
        if cell_values is None or cell_values.size != occupied_cells.size:
            occupied_cells = np.flatnonzero(self.counts)
            value_sums = np.bincount(self.cells, weights=self.values)
            cell_values = value_sums[occupied_cells] / self.counts[occupied_cells]
        edges = cell_values[1:] / 2 + cell_values[:-1] / 2
        if self.kind == "continuous":
            edge_cdf = np.interp(edges, distribution.nodes, distribution.ranks, left=0, right=1)
        else:
            cumulative_mass = np.r_[0, np.cumsum(distribution.mass)]
            edge_cdf = cumulative_mass[np.searchsorted(distribution.nodes, edges)]
        occupied_mass = np.diff(np.r_[0, edge_cdf, 1])
        return np.bincount(occupied_cells, weights=occupied_mass, minlength=self.mass.size)


@dataclass(frozen=True, eq=False)
class DependenceBlock:
    """A set of mutually dependent columns.

    A block with no copula follows the empirical joint distribution of its rows.

    Attributes
    ----------
    column_indices
        Indices into `Design.columns`.
    declared_correlation
        The correlation matrix of a declared Gaussian copula.
    fitted_copula
        The posterior of a copula that was estimated from the rows.
    """

    column_indices: tuple[int, ...]
    declared_correlation: np.ndarray | None = None
    fitted_copula: CorrelationPosterior | BivariateCopulaPosterior | None = None

    @property
    def kind(self) -> str:
        """The dependence model: "fitted copula", "declared copula" or "rows"."""
        if self.fitted_copula is not None:
            return "fitted copula"
        return "rows" if self.declared_correlation is None else "declared copula"


@dataclass(frozen=True, eq=False)
class Design:
    """The input columns, the dependence between them, and the clustering and weights of the rows.

    Attributes
    ----------
    row_count
        The number of rows.
    columns
        The non-constant inputs.
    group_indices
        For each column, the index of the reported input (group) that contains it.
    group_count
        The number of reported inputs.
    dependence_blocks
        The sets of dependent columns. All other columns are independent.
    clusterings
        Up to two arrays of cluster labels, each of shape (rows,). There are two when the clusters
        are crossed, as when scenarios are run under many policies.
    replicate_labels
        Shape (rows,). Labels that are equal for rows with identical inputs, or None.
    weights
        Shape (rows,). The weight of each row under the input distribution, with mean 1. None
        stands for equal weights.
    sample_weights
        Shape (rows,). The weight of each row in the estimation of the input distribution. None
        stands for equal weights.
    inconclusive_correlations
        The dependence between columns that the rows neither establish nor rule out.
    is_random_sample
        False if the unweighted rows are not a sample of the input distribution.
    is_represented_by_rows
        Whether the rows, with `weights`, stand for the input distribution.
    importance_weights
        Shape (rows,). If they do not, the weights with which they would, with mean 1. None if there
        are no such weights.
    design_name
        The name of the experimental design, if one was detected.
    nominal_columns
        The names of the discrete columns whose levels have effects unrelated to their order.
    """

    row_count: int
    columns: tuple[Column, ...]
    group_indices: tuple[int, ...]
    group_count: int
    dependence_blocks: tuple[DependenceBlock, ...] = ()
    clusterings: tuple[np.ndarray, ...] = ()
    replicate_labels: np.ndarray | None = None
    weights: np.ndarray | None = None
    sample_weights: np.ndarray | None = None
    inconclusive_correlations: tuple[InconclusiveCorrelation, ...] = ()
    is_random_sample: bool = True
    is_represented_by_rows: bool = True
    importance_weights: np.ndarray | None = None
    design_name: str | None = None
    nominal_columns: tuple[str, ...] = ()

    @property
    def has_independent_columns(self) -> bool:
        """Whether the columns are mutually independent."""
        return not self.dependence_blocks

    @cached_property
    def has_independent_groups(self) -> bool:
        """Whether the reported inputs are independent: each block lies within one group."""
        return all(
            len({self.group_indices[index] for index in block.column_indices}) == 1
            for block in self.dependence_blocks
        )

    @property
    def fitting_design(self) -> Self:
        """The same rows under distributions that cover them all, so that a fit can use each."""
        if all(column.fitting_distribution is None for column in self.columns):
            return self
        columns = tuple(
            column
            if column.fitting_distribution is None
            else column.with_distribution(column.fitting_distribution, fitting_distribution=None)
            for column in self.columns
        )
        return replace(self, columns=columns)

    @cached_property
    def effective_sample_size(self) -> float:
        """The equivalent number of independent rows, allowing for clusters and weights."""
        cluster_count = compute_effective_sample_size(self.row_count, self.clusterings)
        return cluster_count * self.effective_row_count / self.row_count

    @cached_property
    def effective_row_count(self) -> float:
        """Kish's effective sample size, n / mean(weights**2), which ignores clusters."""
        weights = self.get_row_weights(slice(None))
        return self.row_count / float(np.mean(np.square(weights)))

    def get_group_columns(self, group: int) -> tuple[int, ...]:
        """Return the indices of the columns of the reported input with index `group`."""
        return self._columns_by_group.get(group, ())

    def get_row_weights(self, rows: slice | np.ndarray) -> np.ndarray | float:
        """Return the weights of `rows`, or the scalar 1.0 if all rows have equal weight."""
        return 1.0 if self.weights is None else self.weights[rows]

    def iter_row_blocks(self, size: int) -> Iterator[slice]:
        """Return an iterator over consecutive slices of `size` rows."""
        return iter_row_slices(self.row_count, size)

    @cached_property
    def _columns_by_group(self) -> dict[int, tuple[int, ...]]:
        columns_by_group: dict[int, tuple[int, ...]] = {}
        for column_index, group in enumerate(self.group_indices):
            columns_by_group[group] = (*columns_by_group.get(group, ()), column_index)
        return columns_by_group


def compute_effective_sample_size(row_count: int, clusterings: tuple[np.ndarray, ...]) -> float:
    """Return the effective number of clusters, n**2 / sum(cluster_sizes**2).

    This is Kish's effective sample size with the cluster sizes as weights.

    Parameters
    ----------
    row_count
        The number of rows, n.
    clusterings
        Arrays of cluster labels, each of shape (rows,).

    Returns
    -------
    float
        The minimum over `clusterings`, or n if there is none.
    """
    cluster_sizes = (np.bincount(labels).astype(float) for labels in clusterings)
    return min(
        (row_count**2 / (sizes @ sizes) for sizes in cluster_sizes), default=float(row_count)
    )

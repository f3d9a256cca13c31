"""The values of one input on the selected rows, and their binning under a distribution."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from salib_kernel.data.design import CELLS_PER_INPUT, Column
from salib_kernel.data.kinds import infer_kind, is_evenly_spaced
from salib_kernel.data.variables import Variable
from salib_kernel.distributions.continuous import select_order_statistic_indices
from salib_kernel.distributions.marginal import DiscretizedDistribution, locate_bins

# Levels that occur once would fit noise, so they are pooled above this fraction of the rows.
MAX_SINGLETON_FRACTION = 0.02
# The number of distinct values of a continuous column that are kept to test their spacing.
MAX_RETAINED_LEVELS = 4096
# The probability that is truncated from each tail of a declared discrete distribution.
TRUNCATED_TAIL_PROBABILITY = 1e-9


@dataclass(frozen=True, eq=False)
class ColumnSample:
    """One variable on the selected rows, with the statistics that a single sort provides.

    Attributes
    ----------
    variable
        The variable.
    values
        Shape (rows,). Its values on the selected rows.
    kind
        "continuous", "discrete", "categorical", "constant" or "identifier".
    distribution
        The empirical distribution.
    edges
        The lower edge of each bin: sample quantiles if continuous, and otherwise `levels`.
    levels
        The sorted distinct values. If continuous, only the central `MAX_RETAINED_LEVELS`.
    value_range
        The minimum and maximum.
    collision_probability
        The probability that two distinct random rows have the same value.
    tie_fraction
        The fraction of rows that repeat the value of an earlier row.
    order_statistics
        The order statistics from which a parametric family is identified.
    """

    variable: Variable
    values: np.ndarray
    kind: str
    distribution: DiscretizedDistribution
    edges: np.ndarray
    levels: np.ndarray
    value_range: tuple[float, float]
    collision_probability: float
    tie_fraction: float
    order_statistics: np.ndarray

    @classmethod
    def from_variable(
        cls, variable: Variable, rows: slice | np.ndarray, kind: str | None = None
    ) -> Self:
        """Sort the values of `variable` on `rows`, and summarize them.

        Parameters
        ----------
        variable
            The variable, with no missing value in `rows`.
        rows
            A slice, a mask or row indices.
        kind
            The kind of the input, or None to infer it.

        Returns
        -------
        ColumnSample
        """
        values = variable.values[rows]
        row_count = values.size
        sorted_values = np.sort(values)
        levels, counts = _count_sorted_values(sorted_values)
        distinct_count = levels.size
        has_ties = distinct_count < row_count
        kind = kind or infer_kind(variable, levels, counts)
        collision_probability = 0.0
        if has_ties:
            collision_probability = float(counts @ (counts - 1.0)) / (row_count * (row_count - 1))

        if kind == "continuous":
            distribution = DiscretizedDistribution.from_sample(sorted_values)
            bin_count = min(row_count, CELLS_PER_INPUT)
            edges = sorted_values[np.arange(bin_count) * row_count // bin_count]
            if has_ties:
                edges = np.unique(edges)
            start = max(distinct_count - MAX_RETAINED_LEVELS, 0) // 2
            levels = levels[start : start + MAX_RETAINED_LEVELS].copy()
        else:
            distribution = DiscretizedDistribution(levels, counts / row_count)
            edges = levels
        return cls(
            variable=variable,
            values=values,
            kind=kind,
            distribution=distribution,
            edges=edges,
            levels=levels,
            value_range=(sorted_values[0], sorted_values[-1]),
            collision_probability=collision_probability,
            tie_fraction=1 - distinct_count / row_count,
            order_statistics=sorted_values[select_order_statistic_indices(row_count)],
        )

    @property
    def name(self) -> str:
        """The name of the input."""
        return self.variable.name

    @property
    def is_varying(self) -> bool:
        """Whether the column is analyzed: it is neither a constant nor an identifier."""
        return self.kind not in ("constant", "identifier")

    @property
    def is_rounded(self) -> bool:
        """Whether the distinct values are evenly spaced, as rounded values are."""
        return is_evenly_spaced(self.levels)

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        """Return the sample restricted to `rows`, which may repeat, with the same kind."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        return self.from_variable(replace(self.variable, values=self.values), rows, self.kind)

    def as_continuous(self) -> Self:
        """Return the same values as a continuous sample."""
        variable = replace(self.variable, values=self.values)
        return self.from_variable(variable, slice(None), "continuous")

    def to_column(self) -> Column:
        """Bin the values under their empirical distribution."""
        row_count = self.values.size
        cells = locate_bins(self.edges[1:], self.values)
        values = self.values
        distribution = self.distribution
        mass = distribution.mass
        if self.kind == "continuous":
            # A point mass spans many cells, so each bin maps to the cell of its midrank.
            counts = np.bincount(cells)
            doubled_midranks = 2 * np.cumsum(counts) - counts
            cell_by_bin = (doubled_midranks * CELLS_PER_INPUT // (2 * row_count)).astype(np.uint16)
            cells = cell_by_bin[cells]
            mass = np.bincount(cell_by_bin, weights=counts, minlength=CELLS_PER_INPUT) / row_count
        elif self.kind == "categorical":
            pooled_codes = _pool_rare_levels(np.bincount(cells))
            cells = pooled_codes[cells]
            mass = np.bincount(pooled_codes, weights=mass)
            values = cells.astype(np.uint16)
            distribution = DiscretizedDistribution(np.arange(mass.size, dtype=float), mass)
        cells = cells.astype(np.uint16)
        return Column(
            self.name, self.kind, values, distribution, is_declared=False, cells=cells, mass=mass
        )

    def to_rounded_column(self, distribution: Any) -> Column:
        """Bin the values as draws of a continuous SciPy `distribution`, rounded to `levels`."""
        edges = (self.levels[1:] + self.levels[:-1]) / 2
        # The offset gives every observed level a positive probability.
        mass = np.diff(np.r_[0, distribution.cdf(edges), 1]) + 1e-12
        cells = locate_bins(edges, self.values).astype(np.uint16)
        discretized = DiscretizedDistribution(self.levels, mass)
        return Column(
            self.name, self.kind, self.values, discretized, is_declared=True, cells=cells, mass=mass
        )

    def to_declared_column(self, distribution: Any) -> Column:
        """Bin the values under a SciPy `distribution`. Values outside it get the nearest cell."""
        discretized, edges, mass = discretize_distribution(distribution)
        cells = locate_bins(edges, self.values, np.int16).view(np.uint16)
        kind = "discrete" if mass is discretized.mass else "continuous"
        return Column(
            self.name, kind, self.values, discretized, is_declared=True, cells=cells, mass=mass
        )


class Discretization(NamedTuple):
    """A distribution and its partition into cells.

    Attributes
    ----------
    distribution
        The discretized distribution.
    edges
        Shape (cells - 1,). The boundaries between the cells.
    mass
        Shape (cells,). The probability of each cell. If the cells are the levels of a discrete
        distribution, it is the same object as ``distribution.mass``.
    """

    distribution: DiscretizedDistribution
    edges: np.ndarray
    mass: np.ndarray


# The key is the distribution's identity. That is safe, as problem parsing freezes its own copy.
@lru_cache(maxsize=1024)
def discretize_distribution(distribution: Any) -> Discretization:
    """Partition a frozen SciPy distribution into cells.

    A discrete distribution with at most `CELLS_PER_INPUT` levels gets one cell for each level.
    Any other gets `CELLS_PER_INPUT` cells of equal probability, unless a single level would span
    several of them. Then the likely levels keep their own cells, and the others are merged.
    """
    if hasattr(distribution, "pmf"):
        if hasattr(distribution.dist, "xk"):  # The levels are listed, and shifted by `loc`.
            shift = distribution.support()[0] - distribution.dist.xk[0]
            levels = (distribution.dist.xk + shift) * 1.0
            probabilities = distribution.dist.pk
        else:
            lower, upper = distribution.ppf(
                [TRUNCATED_TAIL_PROBABILITY, 1 - TRUNCATED_TAIL_PROBABILITY]
            )
            levels = np.arange(lower, min(upper, lower + CELLS_PER_INPUT) + 1)
            probabilities = distribution.pmf(levels)
        if levels.size <= CELLS_PER_INPUT:
            return _discretize_levels(levels, probabilities)
    edges = distribution.ppf(np.arange(1, CELLS_PER_INPUT) / CELLS_PER_INPUT)
    discretized = DiscretizedDistribution.from_distribution(distribution)
    steps = discretized.nodes - discretized.nodes[0]
    if (np.diff(edges) == 0).any() and steps[-1] >= 1 and np.allclose(steps, steps.round()):
        levels = discretized.nodes[0] + np.unique(steps.round())
        mass = np.diff(np.r_[0, distribution.cdf((levels[1:] + levels[:-1]) / 2), 1])
        return _discretize_levels(levels, mass)
    return Discretization(discretized, edges, np.full(CELLS_PER_INPUT, 1 / CELLS_PER_INPUT))


def _discretize_levels(levels: np.ndarray, mass: np.ndarray) -> Discretization:
    """Return one cell for each of the `levels` whose `mass` is positive."""
    distribution = DiscretizedDistribution.from_masses(levels, mass)
    edges = (distribution.nodes[1:] + distribution.nodes[:-1]) / 2
    return Discretization(distribution, edges, distribution.mass)


def _count_sorted_values(sorted_values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values and their counts, without a copy if all values differ."""
    is_new_value = sorted_values[1:] != sorted_values[:-1]
    if is_new_value.all():
        return sorted_values, np.broadcast_to(1, sorted_values.size)
    starts = np.flatnonzero(np.r_[True, is_new_value])
    return sorted_values[starts], np.diff(np.r_[starts, sorted_values.size])


def _pool_rare_levels(counts: np.ndarray) -> np.ndarray:
    """Return a new code for each level, given its count. Rare levels share the last code.

    Levels are pooled if there are too many for `CELLS_PER_INPUT` cells, or if many occur once.
    """
    if counts.size >= CELLS_PER_INPUT:
        max_rare_count = np.sort(counts)[-CELLS_PER_INPUT]
    elif (counts == 1).sum() > MAX_SINGLETON_FRACTION * counts.sum():
        max_rare_count = 1
    else:
        max_rare_count = 0
    is_rare = counts <= max_rare_count
    if is_rare.all():
        is_rare = np.arange(counts.size) >= CELLS_PER_INPUT - 1
    return np.where(is_rare, np.count_nonzero(~is_rare), np.cumsum(~is_rare) - 1)

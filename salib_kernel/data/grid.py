"""The rows of a design binned on a few inputs, and the integral weights of the grid cells."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from salib_kernel.binning import flatten_cell_indices, sum_by_cell
from salib_kernel.data.design import Column, Design
from salib_kernel.integral.weights import leave_one_out_density, stable_weights
from salib_kernel.smoothing.binned import RELATIVE_TOLERANCE
from salib_kernel.smoothing.candidates import (
    DEFAULT_KERNELS,
    KernelCandidates,
    list_kernel_candidates,
)
from salib_kernel.smoothing.matrices import (
    Convolution,
    apply_product_kernel,
    compute_outer_product,
    compute_self_weight,
)

# The number of rows under the density kernel. The weights then add 3% to the variance.
DENSITY_NEIGHBOR_COUNT = 30
# Integral weights are near 1. The cap keeps a row with no close neighbors from dominating.
MAX_INTEGRAL_WEIGHT = 3.0
# The largest number of cells in a grid that the estimators fill.
MAX_GRID_CELLS = 1 << 20

# An entry lasts as long as its key, so a Grid must not refer to its Design.
_GRID_CACHE: WeakKeyDictionary[Design, dict[tuple[int, ...], Grid]] = WeakKeyDictionary()


@dataclass(frozen=True)
class SmoothingOptions:
    """The user's smoothing options for one input.

    Attributes
    ----------
    kernel
        The name of the kernel family, or None for the default of the input's kind.
    bandwidth
        A number, "plugin", or None to select it by cross-validation.
    arm
        The half-width of the support of a discrete triangular kernel, in levels. None is 1 if the
        bandwidth is given, and otherwise leaves the arm to cross-validation too.
    """

    kernel: str | None = None
    bandwidth: float | str | None = None
    arm: int | None = None


@dataclass(frozen=True, eq=False)
class GridAxis:
    """One input on a grid.

    Attributes
    ----------
    column
        The input.
    step
        The number of consecutive cells of `column` that form one grid cell.
    mass
        Shape (size,). The probability of each grid cell.
    """

    column: Column
    step: int
    mass: np.ndarray

    @classmethod
    def from_column(cls, column: Column, max_size: int) -> Self:
        """Return an axis of at most `max_size` cells. Categorical levels are never merged."""
        step = 1 if column.kind == "categorical" else math.ceil(column.mass.size / max_size)
        return cls(column, step, _sum_consecutive_cells(column.mass, step))

    @property
    def size(self) -> int:
        """The number of grid cells."""
        return self.mass.size

    def get_cell_indices(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return the grid cell of each of `rows`."""
        cells = self.column.cells[rows]
        return cells // self.step if self.step > 1 else cells

    def list_kernel_candidates(
        self, options: SmoothingOptions, min_window_mass: float
    ) -> KernelCandidates:
        """Return the kernels to cross-validate, or the single kernel that `options` fixes.

        Parameters
        ----------
        options
            The user's options for this input.
        min_window_mass
            The probability that the narrowest kernel must span, unless each cell is one level.

        Returns
        -------
        KernelCandidates
            Bandwidths are on the probability scale for a continuous input and otherwise in
            levels. Those of the triangular and nominal kernels are dimensionless.
        """
        family = options.kernel or DEFAULT_KERNELS[self.column.kind]
        is_continuous = self.column.kind == "continuous"
        cell_width = 1 / self.size if is_continuous else self.step
        bandwidth_unit = 1 if family in ("triangular", "nominal") else cell_width
        fixed_bandwidth = None
        if isinstance(options.bandwidth, float):
            fixed_bandwidth = options.bandwidth / bandwidth_unit
        arm = (1 if options.arm is None else options.arm) // self.step
        is_binned = is_continuous or self.step > 1
        min_window_cells = min_window_mass * self.size if is_binned else 0.0
        candidates = list_kernel_candidates(
            family, self.size, is_continuous, fixed_bandwidth, arm, min_window_cells
        )
        bandwidths = tuple(bandwidth * bandwidth_unit for bandwidth in candidates.bandwidths)
        return KernelCandidates(bandwidths, candidates.kernels)


class Grid:
    """The rows of a design, binned on some of its columns.

    Attributes
    ----------
    axes
        One axis for each column.
    shape
        The number of cells along each axis.
    size
        The total number of cells.
    """

    def __init__(self, design: Design, column_indices: Sequence[int]) -> None:
        max_axis_size = _select_axis_size(design.effective_sample_size, len(column_indices))
        self.axes = [
            GridAxis.from_column(design.columns[index], max_axis_size) for index in column_indices
        ]
        self.shape = tuple(axis.size for axis in self.axes)
        self.size = math.prod(self.shape)
        self._row_weights = design.weights
        self._effective_sample_size = design.effective_sample_size
        self._has_independent_columns = design.has_independent_columns
        self._counts: np.ndarray | None = None
        if len(self.axes) == 1 and design.weights is None:
            axis = self.axes[0]
            self._counts = _sum_consecutive_cells(axis.column.counts.astype(float), axis.step)

    @staticmethod
    def from_design(design: Design, column_indices: tuple[int, ...]) -> Grid:
        """Return the cached grid of `design` on `column_indices`, which all outputs share."""
        grids = _GRID_CACHE.setdefault(design, {})
        if column_indices not in grids:
            grids[column_indices] = Grid(design, column_indices)
        return grids[column_indices]

    @property
    def counts(self) -> np.ndarray:
        """The weighted number of rows in each cell, with shape `shape`."""
        return self.sum_columns([])[0] if self._counts is None else self._counts

    @cached_property
    def weights(self) -> np.ndarray:
        """The target density times the I_c weight of a row in each cell, with shape `shape`.

        The weights have mean 1 over the rows. With dependent inputs the target is the empirical
        joint distribution, so they are all 1.
        """
        if not self._has_independent_columns:
            return np.ones(self.shape)
        neighbor_fraction = DENSITY_NEIGHBOR_COUNT / self._effective_sample_size
        window_mass = neighbor_fraction ** (1 / len(self.axes))
        weights = _compute_integral_weights(self.axes, self.counts, window_mass)
        mean_weight = (weights * self.counts).sum() / self.counts.sum()
        return weights / mean_weight if mean_weight > 0 else np.ones(self.shape)

    def get_cell_indices(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return the index of each of `rows` in the flattened grid."""
        return self._compute_flat_indices(rows).astype(np.intp)

    def sum_columns(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Sum each of `columns` within the grid cells.

        Parameters
        ----------
        columns
            Arrays of shape (rows,). The row weights are not applied to them.

        Returns
        -------
        numpy.ndarray
            Shape (1 + len(columns), *shape): `counts`, followed by the sums.
        """
        cells = self._compute_flat_indices(slice(None))
        if self._counts is None:
            sums = sum_by_cell(cells, [self._row_weights, *columns], self.size)
            self._counts = sums[0].reshape(self.shape).copy()
        else:
            sums = np.vstack([self._counts.ravel(), sum_by_cell(cells, columns, self.size)])
        return sums.reshape(-1, *self.shape)

    def _compute_flat_indices(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return the flat cell index of each of `rows`, in a narrow integer dtype."""
        return flatten_cell_indices([axis.get_cell_indices(rows) for axis in self.axes], self.shape)


def _sum_consecutive_cells(cell_values: np.ndarray, step: int) -> np.ndarray:
    """Return the sum of each `step` consecutive entries of `cell_values`."""
    return np.add.reduceat(cell_values, np.arange(0, cell_values.size, step))


def _select_axis_size(sample_size: float, axis_count: int) -> int:
    """Return the number of cells on each axis: a power of two from 4 to 2048.

    The grid is just fine enough that the binning error is below the sampling error.
    """
    if axis_count == 1:
        target_size = 6 * sample_size**0.5
    else:
        total_cells = min(max(sample_size / 2, 1024), 2**14)
        target_size = total_cells ** (1 / axis_count)
    exponent = round(math.log2(target_size))
    return 2 ** min(max(exponent, 2), 11)


def _compute_integral_weights(
    axes: Sequence[GridAxis], counts: np.ndarray, window_mass: float
) -> np.ndarray:
    """Return the ratio of the target density to the leave-one-out density estimate in each cell.

    With leave-one-out estimate f and its variance v, the weight is target * f / (f**2 + v), at
    most `MAX_INTEGRAL_WEIGHT`. The target is smoothed with the same kernels as the rows. For a
    discrete input with no smoothing this is post-stratification.

    Parameters
    ----------
    axes
        The axes of the grid.
    counts
        The weighted number of rows in each cell, with one dimension for each axis.
    window_mass
        The probability that the kernel spans on each axis.

    Returns
    -------
    numpy.ndarray
        The same shape as `counts`.
    """
    kernels = [
        _select_density_kernel(axis.column.kind, axis.mass.tobytes(), window_mass) for axis in axes
    ]
    self_weight = compute_self_weight(kernels)
    self_contribution = np.minimum(counts, 1) * self_weight
    kernel_sums = apply_product_kernel(counts, kernels) - self_contribution
    # In a cell with no neighbors the subtraction leaves only rounding error.
    kernel_sums = kernel_sums * (kernel_sums > RELATIVE_TOLERANCE * self_weight)
    squared_kernels = [kernel.squared for kernel in kernels]
    squared_kernel_sums = apply_product_kernel(counts, squared_kernels) - self_contribution**2
    density, variance = leave_one_out_density(kernel_sums, squared_kernel_sums, round(counts.sum()))
    target_density = compute_outer_product(
        [np.maximum(kernel.apply(axis.mass), 0) for kernel, axis in zip(kernels, axes, strict=True)]
    )
    return np.minimum(target_density * stable_weights(density, variance), MAX_INTEGRAL_WEIGHT)


@lru_cache(maxsize=256)
def _select_density_kernel(kind: str, mass_bytes: bytes, window_mass: float) -> Convolution:
    """Return the narrowest kernel that spans the probability `window_mass`, or else the widest.

    The probability that a kernel K spans at x is E[K(x, X)]**2 / E[K(x, X)**2]. It is averaged
    over x.

    Parameters
    ----------
    kind
        The kind of the input, which determines the kernel family.
    mass_bytes
        The cell probabilities as float64 bytes, so that equal distributions share a cache entry.
    window_mass
        The probability to span.
    """
    mass = np.frombuffer(mass_bytes)
    # Away from point masses a Gaussian's span is known, so much narrower ones are skipped.
    min_window_cells = (window_mass / 2 - mass.max() * 4) * mass.size
    candidates = list_kernel_candidates(
        DEFAULT_KERNELS[kind], mass.size, kind == "continuous", span=min_window_cells
    )
    for kernel in candidates.kernels:
        smoothed_mass = np.maximum(kernel.apply(mass), 0)
        second_moment = kernel.squared.apply(mass)
        spanned_mass = mass @ (smoothed_mass**2 / np.maximum(second_moment, 1e-300))
        if spanned_mass >= window_mass:
            break
    return kernel

"""Binned kernel sums by discrete cosine transforms, in time linear in the number of points."""

import functools
import math

import numpy as np
from scipy import fft

from salib_kernel.binning import flatten_cell_indices, sum_by_cell
from salib_kernel.kernels import Radial, RadialOrder4

# The cells that the largest bandwidth should span, by dimension: enough for the binning error to
# stay below the estimator's error at a million points.
TARGET_CELLS_PER_BANDWIDTH = frozendict({1: 4096, 2: 64, 3: 16, 4: 10, 5: 7})
# A grid of this many cells is transformed in tens of milliseconds.
DEFAULT_CELL_BUDGET = 2**20
# The grid exceeds that budget only if the largest bandwidth would span fewer cells than this.
COARSE_CELLS_PER_BANDWIDTH = 4
# The limit on the grid in that case.
MAX_CELLS = 2**22
# Fewer points give a less precise estimate, for which a coarser grid suffices.
CELL_BUDGET_PER_POINT = 32
# A narrower kernel has too few grid values to satisfy its moment conditions.
MIN_CELLS_PER_BANDWIDTH = 2


class GridSums:
    """Kernel sums between the centers of the points' cells, with reflection in the faces of a box.

    It approximates `PairSums`, and has the same parameters and methods. A "stencil" is a symmetric
    function on the grid, stored at non-negative offsets. Multiplying the DCT-II of the binned
    values by the DCT-I of a stencil convolves them, with reflection in every face.

    Attributes
    ----------
    min_bandwidth
        The smallest bandwidth that the grid resolves.
    """

    def __init__(self, points: np.ndarray, box: np.ndarray, max_bandwidth: float) -> None:
        # Replace an infinite face by one so distant that no image is within range of a point.
        padding = max_bandwidth / 2
        padded_box = np.column_stack([points.min(axis=0) - padding, points.max(axis=0) + padding])
        low, high = np.where(np.isfinite(box), box, padded_box).T
        side_lengths = high - low
        self._shape = _choose_grid_shape(side_lengths, len(points), max_bandwidth)
        self._cell_widths = side_lengths / self._shape
        self.min_bandwidth = MIN_CELLS_PER_BANDWIDTH * float(self._cell_widths.max())

        positions = (points - low) / self._cell_widths
        axis_indices = np.clip(positions.astype(np.intp), 0, np.array(self._shape) - 1)
        self._offsets_from_center = positions - axis_indices - 0.5
        self._cell_indices = flatten_cell_indices(list(axis_indices.T), self._shape).astype(np.intp)
        self._count_transform = self._transform_values(np.ones(len(points)))

    def compute_kernel_moments(self, kernel: Radial) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of K_ij and of K_ij^2 over j != i, each with shape (n,)."""
        stencil = self._build_stencil(kernel)
        spectrum = self._transform_stencil(stencil)
        kernel_sum = self._convolve(self._count_transform, spectrum)
        kernel_sum -= self._compute_self_weights(stencil)
        # Rounding must not give an isolated point a tiny density, and so a huge weight.
        kernel_sum[np.abs(kernel_sum) < 1e-7 * stencil.flat[0]] = 0.0

        squared_stencil = stencil**2
        squared_sum = self._convolve(
            self._count_transform, self._transform_stencil(squared_stencil)
        )
        squared_sum -= self._compute_self_weights(squared_stencil)
        # The square of a sum over images has cross terms, which are not a convolution. Their mean
        # is the kernel's autocorrelation between a point and its images.
        autocorrelation = fft.idctn(spectrum**2, type=1)
        squared_sum *= self._compute_self_weights(autocorrelation) / autocorrelation.flat[0]
        return self._get_point_values(kernel_sum), self._get_point_values(squared_sum)

    def smooth_values(self, kernel: Radial, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of K_ij * values[j] over j != i, and the term j = i; shapes (n,)."""
        stencil = self._build_stencil(kernel)
        total = self._convolve(self._transform_values(values), self._transform_stencil(stencil))
        self_terms = self._get_point_values(self._compute_self_weights(stencil)) * values
        return self._get_point_values(total) - self_terms, self_terms

    def compute_binning_correction(self, kernel: Radial) -> np.ndarray:
        """Return the density at the center of each point's cell, divided by that at the point.

        The latter is a first-order Taylor approximation, and the ratio is capped at 2.
        """
        spectrum = self._transform_stencil(self._build_stencil(kernel))
        density = self._convolve(self._count_transform, spectrum)
        density_change = sum(
            self._get_point_values(np.gradient(density, axis=axis)) * offsets
            for axis, offsets in enumerate(self._offsets_from_center.T)
        )
        return 1 / np.maximum(1 + density_change / self._get_point_values(density), 0.5)

    def _get_point_values(self, grid_values: np.ndarray) -> np.ndarray:
        """Return the entry of `grid_values` at each point's cell."""
        return grid_values.ravel()[self._cell_indices]

    def _build_stencil(self, kernel: Radial) -> np.ndarray:
        """Discretize `kernel`, and adjust it to keep its unit mass and its order on the grid."""
        h = kernel.bandwidth
        axis_offsets = []
        axis_multiplicities = []
        for cell_width, cell_count in zip(self._cell_widths, self._shape, strict=True):
            steps = np.arange(min(math.ceil(h / cell_width), cell_count))
            axis_offsets.append(steps * cell_width)
            # A positive offset also represents its negative.
            axis_multiplicities.append(np.where(steps > 0, 2.0, 1.0))
        offsets = np.meshgrid(*axis_offsets, indexing="ij")
        distances = np.sqrt(sum(offset * offset for offset in offsets))
        multiplicities = functools.reduce(np.multiply.outer, axis_multiplicities)
        volumes = multiplicities * self._cell_widths.prod()
        stencil = kernel.evaluate_profile(distances)
        if not isinstance(kernel, RadialOrder4):
            return stencil / np.vdot(stencil, volumes)

        # Add the quadratic that makes the mass 1 and each second moment 0. Odd moments vanish by
        # symmetry.
        monomials = np.stack([np.ones_like(distances), *((offset / h) ** 2 for offset in offsets)])
        monomials = (monomials * (distances < h)).reshape(len(monomials), -1)
        moment_matrix = monomials * volumes.ravel()
        target_moments = np.eye(len(monomials))[0]
        moment_errors = target_moments - moment_matrix @ stencil.ravel()
        coefficients = np.linalg.lstsq(moment_matrix @ monomials.T, moment_errors)[0]
        return stencil + (coefficients @ monomials).reshape(stencil.shape)

    def _transform_values(self, values: np.ndarray) -> np.ndarray:
        """Sum `values` by cell, and return the DCT-II of the sums."""
        cell_sums = sum_by_cell(self._cell_indices, [values], math.prod(self._shape))
        return fft.dctn(cell_sums.reshape(self._shape))

    def _transform_stencil(self, stencil: np.ndarray) -> np.ndarray:
        """Return the DCT-I of `stencil`, padded with zeros to cell_count + 1 along each axis."""
        # One axis at a time, so that the early transforms skip the padding of the later axes.
        for axis, cell_count in enumerate(self._shape):
            stencil = fft.dct(stencil, type=1, n=cell_count + 1, axis=axis)
        return stencil

    def _convolve(self, value_transform: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
        """Return the convolution of binned values with a stencil, from their two transforms."""
        grid_slices = tuple(slice(cell_count) for cell_count in self._shape)
        return fft.idctn(value_transform * spectrum[grid_slices], overwrite_x=True)

    def _compute_self_weights(self, stencil: np.ndarray) -> np.ndarray:
        """Sum `stencil` over the offsets from each cell to itself and to its nearest images."""
        for axis, cell_count in enumerate(self._shape):
            cells = np.arange(cell_count)
            image_offsets = 2 * np.minimum(cells, cells[::-1]) + 1
            trailing_shape = (1,) * (stencil.ndim - axis - 1)
            is_in_support = (image_offsets < stencil.shape[axis]).reshape(-1, *trailing_shape)
            image_weights = is_in_support * stencil.take(image_offsets, axis=axis, mode="clip")
            stencil = stencil.take([0], axis=axis) + image_weights
        return stencil


def _choose_grid_shape(
    side_lengths: np.ndarray, point_count: int, max_bandwidth: float
) -> tuple[int, ...]:
    """Return the number of cells along each side: the target resolution, within the budgets."""
    d = side_lengths.size
    cell_budget = min(CELL_BUDGET_PER_POINT * point_count, DEFAULT_CELL_BUDGET)
    budget_width, min_width = (side_lengths.prod() / np.array([cell_budget, MAX_CELLS])) ** (1 / d)
    target_width = max_bandwidth / TARGET_CELLS_PER_BANDWIDTH[d]
    coarse_width = max_bandwidth / COARSE_CELLS_PER_BANDWIDTH
    cell_width = max(target_width, min(budget_width, coarse_width), min_width)
    cell_counts = [max(round(length / cell_width), 2) for length in side_lengths]
    return tuple(fft.next_fast_len(cell_count, real=True) for cell_count in cell_counts)

"""Kernels as matrices between cells, which map sums by cell to kernel-weighted sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Protocol

import numpy as np
from scipy import fft

from salib_kernel.chunking import CACHE_BLOCK_VALUES, iter_row_slices
from salib_kernel.kernels import Kernel

# Along a longer axis, Fourier transforms are faster than a matrix product.
MAX_DENSE_CELLS = 128
# Weights up to this fraction of the central weight are set to 0, which keeps the support, and so
# the corner blocks of `Convolution.squared`, small.
MIN_RELATIVE_WEIGHT = 1e-6


class KernelMatrix(Protocol):
    """A matrix of kernel weights between cells, which need not be stored."""

    @property
    def diagonal(self) -> np.ndarray:
        """The weight that each cell gives to itself."""

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """Multiply `sums` by the matrix along the last axis."""


def apply_product_kernel(sums: np.ndarray, kernels: Sequence[KernelMatrix | None]) -> np.ndarray:
    """Apply one of the `kernels` along each trailing axis of `sums`. None skips that axis."""
    for axis, kernel in enumerate(kernels, start=-len(kernels)):
        if kernel is not None:
            sums = kernel.apply(sums.swapaxes(axis, -1)).swapaxes(axis, -1)
    return sums


def compute_self_weight(kernels: Sequence[KernelMatrix | None]) -> np.ndarray:
    """Return the diagonal of a product kernel, on the grid. A None axis has length 1."""
    diagonals = [np.ones(1) if kernel is None else kernel.diagonal for kernel in kernels]
    return compute_outer_product(diagonals)


def compute_outer_product(vectors: Sequence[np.ndarray]) -> np.ndarray:
    """Return the outer product of `vectors`, with one axis for each."""
    return reduce(np.multiply.outer, vectors)


@dataclass(frozen=True, eq=False)
class Convolution:
    """The matrix of a symmetric kernel between L evenly spaced cells.

    Entry (i, j) is w(|i - j|). With reflection, the images of cell j in the two ends add
    w(i + j + 1) and w(2L - 1 - i - j).

    Attributes
    ----------
    weights
        Shape (L,). The kernel w at offsets 0 to L - 1; it is 0 beyond. The shape (kernels, 1, L)
        applies several kernels at once.
    is_mirrored
        Whether the kernel is reflected at both ends.
    corner_block
        A square block that is added to the matrix's first corner and, reversed, to its last.
    """

    weights: np.ndarray
    is_mirrored: bool
    corner_block: np.ndarray | None = None

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The weight that each cell gives to itself, including through its images."""
        cells = np.arange(self.weights.shape[-1])
        diagonal = self._compute_entries(cells, cells)
        if self.corner_block is None:
            return diagonal
        corner = np.pad(self.corner_block.diagonal(), (0, cells.size - len(self.corner_block)))
        return diagonal + corner + corner[::-1]

    @cached_property
    def squared(self) -> Convolution:
        """The matrix of squared entries.

        Near an end, an entry is direct + reflected, so its square has the cross term
        2 * direct * reflected. That term is not a convolution, and becomes the `corner_block`.
        """
        if not self.is_mirrored:
            return Convolution(self.weights**2, is_mirrored=False)
        j = np.arange(np.count_nonzero(self.weights))
        i = j[:, None]
        direct = self.weights[np.abs(i - j)]
        reflected = np.pad(self.weights, (0, self.weights.size))[i + j + 1]
        return Convolution(self.weights**2, is_mirrored=True, corner_block=2 * reflected * direct)

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """Multiply `sums` by the matrix along the last axis."""
        cell_count = sums.shape[-1]
        if cell_count <= MAX_DENSE_CELLS:
            return sums @ self._dense_matrix
        # A circular convolution of period 2L. The second half holds the images, or else zeros.
        signal = np.concatenate([sums, sums[..., ::-1]], axis=-1) if self.is_mirrored else sums
        smoothed = fft.irfft(fft.rfft(signal, n=2 * cell_count) * self._spectrum)[..., :cell_count]
        if self.corner_block is not None:
            block_size = len(self.corner_block)
            first_cells = np.s_[..., :block_size]
            last_cells_reversed = np.s_[..., : -block_size - 1 : -1]
            for cells in (first_cells, last_cells_reversed):
                smoothed[cells] += np.ascontiguousarray(sums[cells]) @ self.corner_block
        return smoothed

    @cached_property
    def _periodic_weights(self) -> np.ndarray:
        """The kernel at offsets 0 to 2L - 1, taken modulo 2L."""
        zero = np.zeros_like(self.weights[..., :1])
        return np.concatenate([self.weights, zero, self.weights[..., :0:-1]], axis=-1)

    @cached_property
    def _spectrum(self) -> np.ndarray:
        """The Fourier transform of `_periodic_weights`, which is real by symmetry."""
        return fft.rfft(self._periodic_weights).real

    @cached_property
    def _dense_matrix(self) -> np.ndarray:
        """The matrix, with shape (L, L), or (kernels, L, L) for stacked kernels."""
        cells = np.arange(self.weights.shape[-1])
        matrix = self._compute_entries(cells[:, None], cells)
        if self.corner_block is None:
            return matrix if matrix.ndim == 2 else np.ascontiguousarray(matrix[:, 0])
        corner = np.pad(self.corner_block, (0, cells.size - len(self.corner_block)))
        return matrix + corner + corner[::-1, ::-1]

    def _compute_entries(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Return the entries (i, j) of the matrix, without the `corner_block`."""
        direct = self._periodic_weights[..., i - j]
        if not self.is_mirrored:
            return direct
        return direct + self._periodic_weights[..., i + j + 1]


@lru_cache(maxsize=512)
def build_convolution(kernel: Kernel | None, cell_count: int, is_mirrored: bool) -> Convolution:
    """Discretize `kernel` at offsets in cells, with a total weight of 1. None is the point mass."""
    offsets = np.arange(cell_count)
    weights = np.where(offsets == 0, 1.0, 0.0) if kernel is None else kernel(offsets)
    weights = np.where(weights > MIN_RELATIVE_WEIGHT * weights[0], weights, 0.0)
    two_sided_total = 2 * weights.sum() - weights[0]
    return Convolution(weights / two_sided_total, is_mirrored)


@lru_cache(maxsize=64)
def stack_convolutions(kernels: tuple[Convolution, ...]) -> Convolution:
    """Combine `kernels` into one that maps (..., 1, any, cells) to (..., kernels, any, cells)."""
    stacked_weights = np.array([[kernel.weights] for kernel in kernels])
    return Convolution(stacked_weights, kernels[0].is_mirrored)


@dataclass(frozen=True, eq=False)
class PairwiseKernelMatrix:
    """The matrix of a product kernel between arbitrary points, evaluated in blocks.

    Attributes
    ----------
    kernels
        The kernel of each input.
    sources
        Shape (cells, inputs). The positions of the cells that are summed.
    targets
        Shape (targets, inputs). The positions at which the sums are evaluated. None means the
        `sources` with a zero diagonal, which gives leave-one-out sums without cancellation error.
    """

    kernels: Sequence[Kernel]
    sources: np.ndarray
    targets: np.ndarray | None

    @property
    def diagonal(self) -> np.ndarray:
        """The weight that each source gives to a target at the same position."""
        if self.targets is None:
            return np.zeros(len(self.sources))
        return np.full(len(self.sources), np.prod([kernel(0) for kernel in self.kernels]))

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """Map `sums` of shape (..., cells) to kernel-weighted sums of shape (..., targets)."""
        targets = self.sources if self.targets is None else self.targets
        source_count = len(self.sources)
        flat_sums = sums.reshape(-1, source_count)
        smoothed = np.empty((len(flat_sums), len(targets)))
        for rows in iter_row_slices(len(targets), max(CACHE_BLOCK_VALUES // source_count, 1)):
            block = targets[rows]
            weights = np.ones((len(block), source_count))
            for kernel, target, source in zip(self.kernels, block.T, self.sources.T, strict=True):
                weights *= kernel(target[:, None] - source)
            if self.targets is None:
                np.fill_diagonal(weights[:, rows], 0.0)
            smoothed[:, rows] = flat_sums @ weights.T
        return smoothed.reshape(*sums.shape[:-1], len(targets))

"""The cells on which the main effect of one input is smoothed, and its candidate kernels."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.estimators.kernel_anova.levels import find_level_edges
from salib_kernel.kernels import Kernel
from salib_kernel.smoothing.candidates import (
    DEFAULT_KERNELS,
    GAUSSIAN_SPAN,
    build_kernel,
    list_bandwidths,
    list_nominal_kernels,
    list_radial_kernels,
    list_triangular_kernels,
)
from salib_kernel.smoothing.local_linear import DenseKernels, KernelStack
from salib_kernel.smoothing.matrices import Convolution

# A continuous input has about 2 sqrt(n) cells, so that binning errs less than sampling does.
CELLS_PER_ROOT_ROW = 2
MIN_CELL_COUNT = 64
MAX_CELL_COUNT = 256
# The standard deviations of the continuous kernels, over the input's range of cells. The last
# gives nearly a straight line. A finer sequence takes longer, and lowers no error.
RELATIVE_STDS = (0.001, 0.004, 0.012, 0.03, 0.06, 0.12, 0.25, 1.0)
# A continuous kernel must span this many rows, or the variance of its fit is too uncertain.
MIN_WINDOW_ROWS = 4
# A kernel with a smaller standard deviation, in levels, is nearly the point mass.
MIN_LEVEL_STD = 0.4
# Every cell has this weight relative to the central one, so that an empty window has a fit.
BACKGROUND_WEIGHT = 1e-9


class MainEffectKernels(NamedTuple):
    """The kernels for one input.

    Attributes
    ----------
    edges
        Shape (cells + 1,). The boundaries of the cells, as indices of the column's finer cells.
    kernels
        The matrices of the candidates, from narrow to wide, and then any that the user has fixed.
    bandwidths
        Shape (kernels,). On the probability scale for a continuous input, and otherwise in levels.
        Those of the triangular and nominal kernels are dimensionless.
    candidate_count
        The number of kernels among which cross-validation selects.
    """

    edges: np.ndarray
    kernels: KernelStack
    bandwidths: np.ndarray
    candidate_count: int


def build_main_effect_kernels(
    column: Column, options: SmoothingOptions, sample_size: float, has_levels: bool
) -> MainEffectKernels:
    """Return the kernels for `column`, given the effective `sample_size` of the table.

    If it `has_levels` that repeat, each is a cell, and the first kernel is the point mass.
    """
    family = options.kernel or DEFAULT_KERNELS[column.kind]
    fixed_bandwidth = options.bandwidth if isinstance(options.bandwidth, float) else None
    if column.kind != "continuous":
        return _build_level_kernels(family, column.mass.size, fixed_bandwidth, options.arm)
    stds = [std for std in RELATIVE_STDS if GAUSSIAN_SPAN * std * sample_size >= MIN_WINDOW_ROWS]
    if has_levels:
        edges = find_level_edges(column)
        stds = [std for std in stds if std * (edges.size - 1) >= MIN_LEVEL_STD]
        return _build_continuous_kernels(family, edges, (0.0, *stds), fixed_bandwidth)
    exponent = round(math.log2(CELLS_PER_ROOT_ROW * sample_size**0.5))
    cell_count = min(max(2**exponent, MIN_CELL_COUNT), MAX_CELL_COUNT)
    return _build_standard_kernels(
        family, column.mass.size, cell_count, tuple(stds), fixed_bandwidth
    )


@lru_cache(maxsize=8)
def _build_standard_kernels(
    family: str,
    fine_cell_count: int,
    cell_count: int,
    stds: tuple[float, ...],
    fixed_bandwidth: float | None,
) -> MainEffectKernels:
    """Return continuous kernels on `cell_count` cells that narrow toward the tails."""
    edge_ranks = (1 - np.cos(np.linspace(0, np.pi, cell_count + 1))) / 2
    edges = np.unique(np.rint(edge_ranks * fine_cell_count).astype(int))
    return _build_continuous_kernels(family, edges, stds, fixed_bandwidth)


def _build_continuous_kernels(
    family: str, edges: np.ndarray, stds: tuple[float, ...], fixed_bandwidth: float | None
) -> MainEffectKernels:
    """Return kernels on the probability scale, between the cells that have these `edges`."""
    centers = (edges[1:] + edges[:-1]) / 2 / edges[-1]
    kernels = list_radial_kernels(family, stds)
    if fixed_bandwidth is not None:
        kernels.append(build_kernel(family, fixed_bandwidth))
    matrices = np.array(
        [_evaluate_kernel(kernel, centers[:, None] - centers) for kernel in kernels]
    )
    bandwidths = np.array(list_bandwidths(kernels))
    return MainEffectKernels(edges, DenseKernels(matrices), bandwidths, len(stds))


@lru_cache(maxsize=64)
def _build_level_kernels(
    family: str, level_count: int, fixed_bandwidth: float | None, arm: int | None
) -> MainEffectKernels:
    """Return kernels on the levels of a discrete or categorical input."""
    kernels: list[Kernel | None]
    min_arm = 1 if arm is None else arm
    if family == "triangular":
        # An arm of over twice the range gives nearly a straight line.
        kernels = [*list_triangular_kernels(min_arm, 4 * level_count if arm is None else arm)]
    elif family == "nominal":
        kernels = list_nominal_kernels(level_count)
    else:
        stds = [std * level_count for std in RELATIVE_STDS if std * level_count >= MIN_LEVEL_STD]
        kernels = list_radial_kernels(family, (0.0, *stds))
    if fixed_bandwidth is not None:
        kernels.append(build_kernel(family, fixed_bandwidth, level_count, min_arm))
    weights = np.array([[_evaluate_kernel(kernel, np.arange(level_count))] for kernel in kernels])
    return MainEffectKernels(
        edges=np.arange(level_count + 1),
        kernels=Convolution(weights, is_mirrored=False),
        bandwidths=np.array(list_bandwidths(kernels)),
        candidate_count=len(kernels) - (fixed_bandwidth is not None),
    )


def _evaluate_kernel(kernel: Kernel | None, offsets: np.ndarray) -> np.ndarray:
    """Return `kernel` at `offsets`, scaled to 1 at offset 0, plus `BACKGROUND_WEIGHT`."""
    weights = offsets == 0 if kernel is None else kernel(offsets) / kernel(0)
    return weights + BACKGROUND_WEIGHT

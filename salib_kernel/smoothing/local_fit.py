"""Local constant and local linear fits at arbitrary points, from kernel-weighted means."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from salib_kernel.binning import bin_occupied_cells, flatten_cell_indices, sum_by_cell
from salib_kernel.errors import InputError
from salib_kernel.kernels import Epanechnikov, Gaussian, Kernel, Nominal
from salib_kernel.smoothing.binned import BinnedRegression
from salib_kernel.smoothing.matrices import PairwiseKernelMatrix

# Added to the local variance of each standardized input. Where the neighbors do not vary along an
# input, its slope is then 0 instead of a ratio of rounding errors.
RIDGE = 1e-10
# This many kernel values are summed in tens of milliseconds.
MAX_FAST_PAIRS = 4e6
# This many take about a minute.
MAX_PAIRS = 2.5e9
# Cells per bandwidth, finest first. A local mean is constant within a cell, so the finest that is
# fast is used.
RESOLUTIONS = (256, 64, 16, 8, 4)
# Bounds the memory of the grid.
MAX_GRID_CELLS = 2**21
# The multiply-adds of a matrix product that take as long as one kernel value.
MULTIPLY_ADDS_PER_PAIR = 50


class _OccupiedGrid(NamedTuple):
    """Points binned on a grid.

    Attributes
    ----------
    cell_indices
        Shape (points,). Each point's index in the flattened grid.
    cell_positions
        For each axis, the mean coordinate of each of its cells.
    """

    cell_indices: np.ndarray
    cell_positions: list[np.ndarray]


def fit_local_polynomial(
    X: np.ndarray,
    y: np.ndarray,
    kernels: Sequence[Kernel],
    degree: int,
    query_points: np.ndarray | None,
    *,
    coarse: bool = False,
) -> np.ndarray:
    r"""Evaluate a Nadaraya-Watson or local linear regression.

    With kernel-weighted means and covariances around :math:`x`, the local linear fit is

    .. math:: \hat m(x) = \bar y + (x - \bar X)^T \mathrm{Cov}(X)^{-1} \mathrm{Cov}(X, y),

    and the Nadaraya-Watson fit is its first term. Nominal inputs have no slope.

    Parameters
    ----------
    X
        Shape (n, d). The encoded inputs.
    y
        Shape (n,). The response.
    kernels
        The kernel of each input.
    degree
        0 or 1.
    query_points
        Shape (queries, d). With None, each row of `X` gets its leave-one-out fit.
    coarse
        If True, bin at the lowest resolution, which suffices to compare bandwidths.

    Returns
    -------
    numpy.ndarray
        Shape (queries,) or (n,). NaN where the kernel's support holds no row.
    """
    has_slope = [degree == 1 and not isinstance(kernel, Nominal) for kernel in kernels]
    slope_count = sum(has_slope)
    linear_inputs = X[:, has_slope]
    centers = linear_inputs.mean(axis=0)
    scales = linear_inputs.std(axis=0)
    scales[scales == 0] = 1.0

    # The variables are the standardized inputs that have a slope, then the centered response.
    variables = np.vstack([((linear_inputs - centers) / scales).T, y - y.mean()])
    variable_count = slope_count + 1
    # All products of two variables are needed, except the square of the response.
    i, j = np.triu_indices(slope_count, m=variable_count)
    monomials = np.vstack([variables, variables[i] * variables[j]])
    local_moments = _compute_local_means(X, monomials, kernels, query_points, coarse=coarse)
    means = local_moments[:variable_count]
    product_means = local_moments[variable_count:]
    fit = y.mean() + means[-1]
    if slope_count == 0:
        return fit

    covariance_entries = np.nan_to_num(product_means - means[i] * means[j]).T
    covariances = np.zeros((len(fit), variable_count, variable_count))
    covariances[:, i, j] = covariance_entries
    covariances[:, j, i] = covariance_entries
    input_covariances = covariances[:, :-1, :-1] + RIDGE * np.eye(slope_count)
    slopes = np.linalg.solve(input_covariances, covariances[:, :-1, -1:])[..., 0]
    points = X if query_points is None else query_points
    offsets = (points[:, has_slope] - centers) / scales - means[:-1].T
    return fit + (offsets * slopes).sum(axis=1)


def _compute_local_means(
    X: np.ndarray,
    values: np.ndarray,
    kernels: Sequence[Kernel],
    query_points: np.ndarray | None,
    *,
    coarse: bool,
) -> np.ndarray:
    """Compute the Nadaraya-Watson fit of each row of `values`, which has shape (variables, n).

    The sums are taken on a grid if that is cheaper, and over all pairs of points otherwise. The
    other parameters are those of `fit_local_polynomial`.

    Returns
    -------
    numpy.ndarray
        Shape (variables, queries), or (variables, n) for leave-one-out.
    """
    n = len(X)
    if query_points is None:
        all_points = X
        pair_count = n * n
    else:
        all_points = np.vstack([X, query_points])
        pair_count = n * len(query_points)

    grid = _choose_grid(all_points, kernels, pair_count, coarse=coarse)
    if grid is not None:
        shape = [positions.size for positions in grid.cell_positions]
        cell_count = math.prod(shape)
        sums = sum_by_cell(grid.cell_indices[:n], [None, *values], cell_count)
        regression = BinnedRegression(sums.reshape(-1, 1, *shape))
        axis_kernels = [
            PairwiseKernelMatrix([kernel], sources=positions[:, None], targets=positions[:, None])
            for kernel, positions in zip(kernels, grid.cell_positions, strict=True)
        ]
        if query_points is None:
            return regression.fit_leave_one_out(axis_kernels, grid.cell_indices, values)
        return regression.fit(axis_kernels).reshape(-1, cell_count)[:, grid.cell_indices[n:]]

    if pair_count > MAX_PAIRS:
        raise InputError(
            f"Smoothing {n} rows over {X.shape[1]} inputs at these bandwidths needs "
            f"{pair_count:.1e} kernel values, which exceeds the limit of {MAX_PAIRS:.1e}. Use "
            "fewer rows or inputs, or wider bandwidths."
        )
    # Each row is a cell with count 1.
    regression = BinnedRegression(np.vstack([np.ones(n), values])[:, None])
    return regression.fit([PairwiseKernelMatrix(kernels, sources=X, targets=query_points)])


def _choose_grid(
    points: np.ndarray, kernels: Sequence[Kernel], pair_count: int, *, coarse: bool
) -> _OccupiedGrid | None:
    """Bin `points` on the finest grid that is fast and halves the cost of `pair_count` pairs.

    The coarsest grid need not be fast. Return None if no grid qualifies.
    """
    resolutions: Sequence[float]
    if coarse:
        resolutions = RESOLUTIONS[-1:]
    elif pair_count > MAX_FAST_PAIRS:
        resolutions = RESOLUTIONS
    else:
        resolutions = [math.inf]  # Only equal values share a cell, so the fit is exact.
    for resolution in resolutions:
        indices_by_axis = []
        cell_positions = []
        for column, kernel in zip(points.T, kernels, strict=True):
            indices, positions = bin_occupied_cells(column, _compute_cell_width(kernel, resolution))
            indices_by_axis.append(indices)
            cell_positions.append(positions)
        shape = [positions.size for positions in cell_positions]
        cell_count = math.prod(shape)
        # Each axis evaluates its kernel matrix, and multiplies the whole grid by it.
        cost = sum(length * (length + cell_count / MULTIPLY_ADDS_PER_PAIR) for length in shape)
        budget = MAX_PAIRS if resolution == resolutions[-1] else MAX_FAST_PAIRS
        if cell_count <= MAX_GRID_CELLS and cost < min(budget, pair_count / 2):
            return _OccupiedGrid(flatten_cell_indices(indices_by_axis, shape), cell_positions)
    return None


def _compute_cell_width(kernel: Kernel, resolution: float) -> float:
    """Return the width that gives `resolution` cells per bandwidth, or 0 for a discrete kernel."""
    if isinstance(kernel, Gaussian):
        return kernel.bandwidth / resolution
    if isinstance(kernel, Epanechnikov):
        # It is about half as wide as a Gaussian of the same bandwidth.
        return kernel.bandwidth / resolution / 2
    return 0.0

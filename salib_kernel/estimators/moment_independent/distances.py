"""Borgonovo's delta and PAWN, from a contingency table of an input's cells by the output's bins.

With the joint masses p[c, b] of the cell c and the bin b, and their margins p[c] and p[b], both are
functions of the departure from independence, D[c, b] = p[c, b] - p[c] p[b].

Each takes an absolute value or a maximum, which noise in the counts would inflate. So they are
cross-fitted on two independent halves of the points: one half chooses the signs or the location of
the maximum, the other measures D there, and the two assignments are averaged.

A table `counts` has shape (2 halves, functions, cells, bins).
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import ndimage

from salib_kernel.chunking import iter_row_slices

# PAWN divides an ordered input into this many slices of about equal probability.
PAWN_SLICE_COUNT = 10
# Tables are smoothed in blocks of this many values, which stay in the CPU cache.
BLOCK_VALUE_COUNT = 1 << 16

HALF_AXIS = 0
FUNCTION_AXIS = 1
CELL_AXIS = 2
BIN_AXIS = 3


def compute_delta(counts: np.ndarray, is_ordered: bool, bandwidths: Sequence[float]) -> np.ndarray:
    r"""Compute Borgonovo's delta, the expected total variation distance of Y given X from Y.

    .. math:: \delta = \frac12 E \int |f_{Y | X}(y) - f_Y(y)| dy
              \approx \frac12 \sum_{c, b} s[c, b] D[c, b]

    Here s is the sign of the other half's D, after Gaussian smoothing. A wrong sign can only lower
    the expected sum, so the result is the largest over the `bandwidths`.

    Parameters
    ----------
    counts
        Shape (2, functions, cells, bins).
    is_ordered
        Whether the cells have an order. If not, D is smoothed along the bins only.
    bandwidths
        Standard deviations of the smoothing kernel, as fractions of the length of each axis.

    Returns
    -------
    numpy.ndarray
        Shape (functions,).
    """
    block_size = max(BLOCK_VALUE_COUNT // counts[:, 0].size, 1)
    positive_sums = np.empty((len(bandwidths), counts.shape[FUNCTION_AXIS]))
    for functions in iter_row_slices(counts.shape[FUNCTION_AXIS], block_size):
        departures, _ = _compute_departures(counts[:, functions])
        for index, bandwidth in enumerate(bandwidths):
            smoothed = departures
            if bandwidth:
                smoothed = smoothed @ _build_smoothing_matrix(counts.shape[BIN_AXIS], bandwidth)
            if bandwidth and is_ordered:
                smoothed = _build_smoothing_matrix(counts.shape[CELL_AXIS], bandwidth) @ smoothed
            is_positive = np.flip(smoothed > 0, axis=HALF_AXIS).astype(departures.dtype)
            sums = np.vecdot(is_positive, departures)
            positive_sums[index, functions] = sums.sum(axis=(HALF_AXIS, CELL_AXIS), dtype=float)
    # D sums to 0, so its sum where s is positive is half that of s D. The 2 averages the halves.
    return positive_sums.max(axis=0) / 2


@lru_cache(maxsize=32)
def _build_smoothing_matrix(size: int, bandwidth: float) -> np.ndarray:
    """Return the symmetric matrix of a Gaussian filter. A product with it is far faster."""
    return ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), bandwidth * size, axis=0)


def compute_pawn(counts: np.ndarray, is_ordered: bool) -> np.ndarray:
    r"""Compute PAWN, the median Kolmogorov-Smirnov distance over the slices I of the input.

    .. math:: PAWN = median_I \max_y |F_{Y | X \in I}(y) - F_Y(y)|

    At the upper edge of the bin B, the difference of the distribution functions is
    :math:`\sum_{c \in I} \sum_{b \le B} D[c, b] / \sum_{c \in I} p[c]`. It is taken at the bin, and
    with the sign, of the other half's largest absolute difference. A slice that is empty in either
    half is left out.

    Parameters
    ----------
    counts
        Shape (2, functions, cells, bins).
    is_ordered
        Whether adjacent cells are merged into `PAWN_SLICE_COUNT` slices. If not, each is a slice.

    Returns
    -------
    numpy.ndarray
        Shape (functions,).
    """
    if is_ordered:
        cell_counts = counts.sum(axis=(HALF_AXIS, FUNCTION_AXIS)).sum(axis=1, dtype=float)
        midpoint_levels = (np.cumsum(cell_counts) - cell_counts / 2) / cell_counts.sum()
        slice_indices = (midpoint_levels * PAWN_SLICE_COUNT).astype(int)
        membership = (np.unique(slice_indices)[:, None] == slice_indices).astype(np.float32)
        counts = membership @ counts
    slice_departures, slice_masses = _compute_departures(counts)
    cdf_differences = slice_departures.cumsum(axis=BIN_AXIS) / np.maximum(slice_masses, 1e-30)

    other_half = np.flip(cdf_differences, axis=HALF_AXIS)
    extreme_bins = np.abs(other_half).argmax(axis=BIN_AXIS, keepdims=True)
    signed_differences = cdf_differences * np.sign(other_half)
    half_distances = np.take_along_axis(signed_differences, extreme_bins, axis=BIN_AXIS)
    distances = half_distances.mean(axis=HALF_AXIS, dtype=float)[..., 0]
    is_occupied = slice_masses.min(axis=(HALF_AXIS, FUNCTION_AXIS))[:, 0] > 0
    return np.median(distances[:, is_occupied], axis=1)


def _compute_departures(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return D, shaped like `counts`, and the masses p[c], of shape (2, functions, cells, 1)."""
    cell_counts = counts.sum(axis=BIN_AXIS, keepdims=True)
    bin_counts = counts.sum(axis=CELL_AXIS, keepdims=True)
    total = bin_counts.sum(axis=BIN_AXIS, keepdims=True)
    cell_masses = cell_counts / total
    return (counts - cell_masses * bin_counts) / total, cell_masses

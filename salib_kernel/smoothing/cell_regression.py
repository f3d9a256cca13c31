"""Kernel regression of many responses on one binned input."""

import numpy as np

from salib_kernel.binning import build_group_sum_matrix
from salib_kernel.smoothing.binned import RELATIVE_TOLERANCE, BinnedRegression
from salib_kernel.smoothing.candidates import DEFAULT_KERNELS, list_kernel_candidates
from salib_kernel.smoothing.matrices import apply_product_kernel


def regress_cells(
    cells: np.ndarray,
    responses: np.ndarray,
    size: int,
    kind: str = "continuous",
    bandwidth: float | None = None,
    weights: np.ndarray | None = None,
) -> tuple[np.ndarray, float]:
    """Compute the Nadaraya-Watson fit of each response at each cell, and its bandwidth.

    All responses share the kernel, so fits of the indicators ``y <= t`` form a distribution
    function. The arrays are not validated.

    Parameters
    ----------
    cells : ndarray of int, shape (rows,)
        Each row's cell, from 0 to `size` - 1. Cross-validation tries standard deviations of up
        to 42 cells, so 128 or 256 cells suit most tables.
    responses : ndarray, shape (rows, k)
        One column per response.
    size : int
        The number of cells.
    kind : {"continuous", "discrete", "categorical"}
        Selects the Gaussian kernel mirrored at both ends, the triangular or the nominal one.
    bandwidth : float, optional
        In cells for the Gaussian kernel. By default it minimizes the leave-one-out error summed
        over the responses, so give them comparable scales.
    weights : ndarray, shape (rows,), optional
        Weights of the rows. They do not enter the choice of bandwidth.

    Returns
    -------
    fit : ndarray, shape (size, k)
        NaN where the kernel's support holds no row.
    bandwidth : float
        The given or selected bandwidth.

    Examples
    --------
    >>> y = np.array([[0.0, 1.0], [2.0, 1.0], [4.0, 0.0], [6.0, 0.0]])
    >>> regress_cells(np.array([0, 0, 1, 1]), y, 2, "categorical", bandwidth=0.25)[0]
    array([[2.  , 0.75],
           [4.  , 0.25]])
    """
    response_means = responses.mean(axis=0)
    # The sums of these columns by cell are the counts and the sums of the centered responses.
    summands = np.column_stack([np.ones(len(cells)), responses])
    centered_responses = summands[:, 1:]
    centered_responses -= response_means

    def bin_rows(row_weights: np.ndarray | None) -> BinnedRegression:
        sums = build_group_sum_matrix(cells, row_weights, size) @ summands
        return BinnedRegression(sums.T[:, None])

    regression = bin_rows(None)
    is_mirrored = kind == "continuous"
    candidates = list_kernel_candidates(DEFAULT_KERNELS[kind], size, is_mirrored, bandwidth)
    best_index = 0
    if bandwidth is None:
        row_squares = np.einsum("rk,rk->r", centered_responses, centered_responses)
        squared_sums = np.bincount(cells, weights=row_squares, minlength=size)
        (best_index,) = regression.cross_validate([candidates.kernels], squared_sums[None])
    kernel = candidates.kernels[best_index]

    if weights is not None:
        regression = bin_rows(weights / weights.mean())
    counts = regression.sums[0, 0]
    has_neighbors = apply_product_kernel(counts, [kernel]) > RELATIVE_TOLERANCE * kernel.diagonal
    centered_fit = np.where(has_neighbors, regression.fit([kernel]), np.nan)
    return centered_fit.T + response_means, candidates.bandwidths[best_index]

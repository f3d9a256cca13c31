"""The order statistics that summarize a continuous column, and tests on their ranks.

A few dozen order statistics replace the column, so that the cost of fitting a family does not grow
with the number of rows.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre

from salib_kernel.distributions.departures import TILT_DEGREE

# The size of the grid of order statistics, before four special ones are added.
GRID_SIZE = 48
# The fraction of the rows in each tail. For an unbounded tail, the quantile at this fraction is
# more informative about the location and scale than the sample extreme is.
TAIL_FRACTION = 0.1

# Shape (TILT_DEGREE + 1, TILT_DEGREE). Column k - 1 is the Legendre series, in 2u - 1, of the
# polynomial P_k that is orthonormal for u in (0, 1).
TILT_POLYNOMIALS = np.eye(TILT_DEGREE + 1)[:, 1:] * np.sqrt(2 * np.arange(1, TILT_DEGREE + 1) + 1)


@lru_cache(maxsize=16)
def select_order_statistic_indices(row_count: int) -> np.ndarray:
    """Select indices into a sorted column of `row_count` values.

    Returns
    -------
    ndarray of shape (statistics,)
        Increasing indices: Chebyshev-Lobatto points, which are denser toward both ends, together
        with the second most extreme value and the `TAIL_FRACTION` quantile of each tail.
    """
    angles = np.linspace(0, np.pi / 2, GRID_SIZE)
    grid_indices = np.round((row_count - 1) * np.sin(angles) ** 2).astype(int)
    tail_depth = round(TAIL_FRACTION * row_count)
    return np.unique(np.r_[grid_indices, 1, row_count - 2, tail_depth, row_count - 1 - tail_depth])


def compute_smooth_test_scores(ranks: np.ndarray, row_count: int) -> np.ndarray:
    """Approximate the components of Neyman's smooth test from the selected order statistics.

    Parameters
    ----------
    ranks
        Shape (candidates, statistics): each candidate distribution's cdf at the order statistics.
    row_count
        The number of rows n in the column.

    Returns
    -------
    ndarray of shape (candidates, TILT_DEGREE)
        sqrt(n) times the sample mean of P_k(F(x)), linearized about the expected ranks. These are
        approximately standard normal if F is the true cdf.
    """
    expected_ranks, score_weights = _linearize_smooth_test(row_count)
    return np.nan_to_num((ranks - expected_ranks) @ score_weights)


@lru_cache(maxsize=16)
def _linearize_smooth_test(row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the expected ranks, and the matrix that maps deviations from them to z-scores."""
    expected_ranks = (select_order_statistic_indices(row_count) + 1) / (row_count + 1)
    derivatives = 2 * legendre.legval(2 * expected_ranks - 1, legendre.legder(TILT_POLYNOMIALS))
    score_weights = derivatives * np.gradient(expected_ranks) * np.sqrt(row_count)
    return expected_ranks, score_weights.T


def compute_squared_stratum_errors(ranks: np.ndarray, row_count: int, jitter: float) -> np.ndarray:
    """Measure how far the order statistics of a stratified column are from their strata's centers.

    Parameters
    ----------
    ranks
        Shape (..., statistics): a candidate distribution's cdf at the order statistics.
    row_count
        The number of rows, and so of strata.
    jitter
        The width, in strata, of the interval in which each value is uniformly distributed.

    Returns
    -------
    ndarray of shape (..., statistics)
        The squared distances, in strata, over their variance jitter^2 / 12.
    """
    distances = row_count * ranks - select_order_statistic_indices(row_count) - 0.5
    return 12 * (distances / jitter) ** 2

"""Tests of whether a column is a sample of its declared marginal distribution."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from salib_kernel.data.design import Column
from salib_kernel.data.samples import ColumnSample

# Family-wise significance levels over all columns of a table. Bounds without an entry in `dists`
# are often a formality, so they are rejected more readily.
NAMED_DISTRIBUTION_ALPHA = 1e-3
BOUNDS_ONLY_ALPHA = 1e-2
MAX_LEGENDRE_DEGREE = 4  # the order of Neyman's smooth test
# The bins of the G-test: the effective rows that each should have, and their largest number.
ROWS_PER_BIN = 12
MAX_BINS = 64


def is_sample_of_distribution(
    sample: ColumnSample, column: Column, target: Any, effective_sample_size: float, test_count: int
) -> bool:
    """Test the null hypothesis that a column was drawn from `target`.

    A value outside the support rejects it outright. Otherwise five p-values are combined with a
    Bonferroni correction: Neyman's smooth tests of orders 2 and 4, a G-test on binned counts, a
    test that the sample range is too short, and a test for outliers.

    Parameters
    ----------
    sample
        The values of the column.
    column
        The same values, binned under `target`.
    target
        The declared distribution, frozen.
    effective_sample_size
        The number of independent draws to which the rows are equivalent.
    test_count
        The number of columns that are tested, for a second Bonferroni correction.

    Returns
    -------
    bool
        True unless the hypothesis is rejected.
    """
    is_continuous = column.kind == "continuous"
    is_rounded = not is_continuous and not hasattr(target, "pmf")
    if find_rows_outside_support(sample, target, is_rounded=is_rounded) is not None:
        return False

    frequencies = column.counts / column.values.size
    components = effective_sample_size * (frequencies @ compute_legendre_scores(column)) ** 2
    p_values = [
        special.chdtrc(min(2, components.size), components[:2].sum()),
        special.chdtrc(components.size, components.sum()),
        _compute_g_test_p_value(frequencies, column.mass, effective_sample_size),
        _compute_range_p_value(frequencies, column.mass, effective_sample_size),
        _compute_outlier_p_value(sample, target, effective_sample_size) if is_continuous else 1,
    ]
    has_bounds_only = sample.variable.declaration.dist is None
    alpha = BOUNDS_ONLY_ALPHA if has_bounds_only else NAMED_DISTRIBUTION_ALPHA
    return bool(min(p_values) * len(p_values) * test_count > alpha)


def find_rows_outside_support(
    sample: ColumnSample, target: Any, *, is_rounded: bool = False
) -> np.ndarray | None:
    """Find the rows whose values `target` cannot produce.

    Parameters
    ----------
    sample
        The values of the column.
    target
        A frozen distribution.
    is_rounded
        Whether the values were rounded to their levels. If so, they may exceed a continuous support
        by half of the smallest spacing of the levels.

    Returns
    -------
    ndarray of shape (rows,), or None
        A boolean mask, or None if every value is in the support.
    """
    if hasattr(target, "pmf"):
        if target.pmf(sample.levels).all() and target.pmf(sample.value_range).all():
            return None
        return target.pmf(sample.values) == 0

    lower, upper = target.support()
    minimum, maximum = sample.value_range
    tolerance = 1e-6 * (maximum - minimum)  # text files round their numbers
    if is_rounded and sample.levels.size > 1:
        tolerance += np.diff(sample.levels).min() / 2
    if lower - tolerance <= minimum and maximum <= upper + tolerance:
        return None
    return (sample.values < lower - tolerance) | (sample.values > upper + tolerance)


def compute_legendre_scores(column: Column) -> np.ndarray:
    """Evaluate polynomials of the mid-rank that are orthonormal under the column's distribution.

    Returns
    -------
    ndarray of shape (cells, degrees)
        The degrees run from 1 to `MAX_LEGENDRE_DEGREE`, or to cells - 1 if that is smaller.
    """
    return _orthonormalize_polynomials(column.mass.tobytes())


@lru_cache(maxsize=64)
def _orthonormalize_polynomials(mass_bytes: bytes) -> np.ndarray:
    """Compute the scores from float64 cell masses, so that equal masses share a cache entry."""
    mass = np.frombuffer(mass_bytes)
    sqrt_mass = np.sqrt(mass)[:, None]
    mid_ranks = compute_mid_ranks(mass)
    degree = min(MAX_LEGENDRE_DEGREE, mid_ranks.size - 1)
    polynomials = np.polynomial.legendre.legvander(2 * mid_ranks - 1, degree)
    return np.linalg.qr(polynomials * sqrt_mass).Q[:, 1:] / sqrt_mass


def compute_mid_ranks(mass: np.ndarray) -> np.ndarray:
    """Return the cumulative `mass` at the middle of each cell."""
    return np.cumsum(mass) - mass / 2


def _compute_g_test_p_value(
    frequencies: np.ndarray, mass: np.ndarray, effective_sample_size: float
) -> float:
    """Compare the cells' observed `frequencies` with their `mass`, in nearly equiprobable bins."""
    bin_count = np.clip(effective_sample_size // ROWS_PER_BIN, 2, MAX_BINS)
    bin_indices = (compute_mid_ranks(mass) * bin_count).astype(int)
    has_cells = np.bincount(bin_indices) > 0
    observed = np.bincount(bin_indices, weights=frequencies)[has_cells]
    expected = np.bincount(bin_indices, weights=mass)[has_cells]
    statistic = 2 * effective_sample_size * special.kl_div(observed, expected).sum()
    return special.chdtrc(max(observed.size - 1, 1), statistic)


def _compute_range_p_value(
    frequencies: np.ndarray, mass: np.ndarray, effective_sample_size: float
) -> float:
    """Return the two-sided p-value of the larger tail that contains no row."""
    occupied_cells = np.flatnonzero(frequencies)
    mass_from_minimum = mass[occupied_cells[0] :].sum()
    mass_to_maximum = mass[: occupied_cells[-1] + 1].sum()
    return 2 * min(mass_from_minimum, mass_to_maximum) ** effective_sample_size


def _compute_outlier_p_value(
    sample: ColumnSample, target: Any, effective_sample_size: float
) -> float:
    """Approximate the probability of two rows as far in an unbounded tail as the second farthest.

    The farthest row alone is not enough, since it may be a data error.
    """
    lower, upper = target.support()
    levels = sample.levels
    if np.isfinite([lower, upper]).all() or levels.size < 2:
        return 1.0
    minimum, maximum = sample.value_range
    expected_rows_beyond = min(target.cdf(minimum), target.sf(maximum)) * effective_sample_size
    if expected_rows_beyond > 0.01:  # even the farthest row is plausible
        return 1.0
    lower_tail_mass = target.cdf(levels[1]) if np.isinf(lower) else 1
    upper_tail_mass = target.sf(levels[-2]) if np.isinf(upper) else 1
    return float((min(lower_tail_mass, upper_tail_mass) * levels.size) ** 2)

"""Detection of stratified columns, as in a Latin hypercube or a Sobol' design.

A stratified column is underdispersed: its values are spaced more evenly than random draws. It
therefore determines its distribution with almost no sampling error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

# The order m of the m-spacings. At order 1, a Latin hypercube is only slightly underdispersed.
SPACING_ORDER = 4
# The significance level at which underdispersion is conclusive without other evidence.
CONCLUSIVE_LEVEL = 1e-5
# The significance level for one column, if the table as a whole is underdispersed.
SUPPORTED_LEVEL = 0.1
# The significance level for the number of columns that reach `SUPPORTED_LEVEL`.
COLUMN_COUNT_LEVEL = 1e-3
# In an underdispersed table, a column below this ratio is stratified whatever its p-value.
MAX_SUPPORTED_RATIO = 0.3
# The dispersion ratio that corresponds to a jitter of one stratum, as in a Latin hypercube.
LATIN_HYPERCUBE_RATIO = 0.07


class Dispersion(NamedTuple):
    """A statistic that, for random draws, is about chi-square over its degrees of freedom.

    Attributes
    ----------
    ratio
        The observed dispersion over its expectation for random draws.
    degrees_of_freedom
        0 if the column cannot be tested.
    """

    ratio: float
    degrees_of_freedom: float


# That of a column that cannot be tested, which is never evidence of stratification.
UNINFORMATIVE_DISPERSION = Dispersion(1.0, 0.0)


def compute_spacing_dispersion(sorted_values: np.ndarray) -> Dispersion:
    """Measure how much adjacent m-spacings of a continuous column differ.

    For random draws from any smooth density, adjacent m-spacings a and b have a / (a + b)
    approximately Beta(m, m), with mean 1/2 and variance 1 / (4 (2 m + 1)).

    Parameters
    ----------
    sorted_values
        Shape (rows,), in increasing order.

    Returns
    -------
    Dispersion
        The mean of (a / (a + b) - 1/2)^2 over that variance.
    """
    # Trim 5% from each tail, where the density itself changes between spacings.
    trim_count = sorted_values.size // 20
    central_values = sorted_values[trim_count : sorted_values.size - trim_count]
    spacings = central_values[SPACING_ORDER:] - central_values[:-SPACING_ORDER]
    lower_spacings = spacings[:-SPACING_ORDER]
    upper_spacings = spacings[SPACING_ORDER:]
    if lower_spacings.size < SPACING_ORDER or not spacings.all():
        return UNINFORMATIVE_DISPERSION
    fractions = lower_spacings / (lower_spacings + upper_spacings)
    ratio = np.mean((fractions - 0.5) ** 2) * 4 * (2 * SPACING_ORDER + 1)
    # The spacings overlap, so there are fewer degrees of freedom than fractions.
    return Dispersion(float(ratio), 1.3 * fractions.size / SPACING_ORDER)


def compute_count_dispersion(mass: np.ndarray, row_count: float) -> Dispersion:
    """Measure how much the level counts of a discrete column differ.

    Parameters
    ----------
    mass
        Shape (levels,): the relative frequency of each level.
    row_count
        The number of rows.

    Returns
    -------
    Dispersion
        Pearson's chi-square against equal probabilities, over its degrees of freedom.
    """
    degrees_of_freedom = mass.size - 1
    chi_square = row_count * mass.size * ((mass - 1 / mass.size) ** 2).sum()
    return Dispersion(float(chi_square / degrees_of_freedom), degrees_of_freedom)


def detect_stratified_columns(dispersions: Sequence[Dispersion]) -> np.ndarray:
    """Test each column for underdispersion, by the lower tail of the chi-square distribution.

    A short column cannot reach `CONCLUSIVE_LEVEL`, so weaker evidence suffices if the columns are
    jointly underdispersed.

    Parameters
    ----------
    dispersions
        That of each column.

    Returns
    -------
    ndarray of shape (columns,)
        Whether each column is stratified.
    """
    ratios, degrees_of_freedom = np.array(dispersions).reshape(-1, 2).T
    positive_degrees = np.maximum(degrees_of_freedom, 1)
    p_values = special.chdtr(positive_degrees, ratios * positive_degrees)
    is_underdispersed = p_values < SUPPORTED_LEVEL

    count_p_value = special.bdtrc(is_underdispersed.sum() - 1, p_values.size, SUPPORTED_LEVEL)
    pooled_p_value = special.chdtr(max(degrees_of_freedom.sum(), 1), ratios @ degrees_of_freedom)
    is_stratified = p_values < CONCLUSIVE_LEVEL
    if count_p_value < COLUMN_COUNT_LEVEL or pooled_p_value < CONCLUSIVE_LEVEL:
        is_stratified |= is_underdispersed | (ratios < MAX_SUPPORTED_RATIO)
    return is_stratified & (degrees_of_freedom > 0)


def estimate_jitter_width(dispersion_ratio: float) -> float:
    """Return the width, in strata, of the interval that holds a value: 1 in a Latin hypercube."""
    return max(float(np.sqrt(dispersion_ratio / LATIN_HYPERCUBE_RATIO)), 1.0)


def compute_equivalent_sample_size(row_count: float, jitter: float | None) -> float:
    """Return the number of random draws that would determine the distribution equally well.

    `jitter` is None for a column of random draws. In a stratified column only the outermost strata
    leave much error, so the result is quadratic in `row_count`.
    """
    if jitter is None:
        return row_count
    return max(row_count**2 / (8 * jitter**2), row_count)

"""The latent normal scores of a Gaussian copula whose marginals have point masses.

By Mehler's formula, functions f and g of two standard normal variables with the correlation rho
have the covariance sum_k f_k g_k rho^k, where f_k and g_k, k >= 1, are their coefficients in the
orthonormal Hermite polynomials.
"""

import numpy as np
from numpy.polynomial import hermite_e
from scipy import special

# The number of terms of the series. Each omitted term has a factor below 0.015 up to rho = 0.9.
HERMITE_DEGREE = 40
# The magnitudes of rho between which the series is inverted by linear interpolation.
_CORRELATION_GRID = np.linspace(0, 0.99, 100)
_ORDERS = np.arange(1, HERMITE_DEGREE + 1)
_GRID_POWERS = _CORRELATION_GRID[:, None] ** _ORDERS


def compute_hermite_coefficients(values: np.ndarray) -> np.ndarray:
    """Expand the standardized quantile function of `values`, as a function of the normal score.

    A step of height h at the score t adds h phi(t) He_{k-1}(t) / sqrt(k!) to coefficient k.

    Parameters
    ----------
    values
        Shape (rows,), not all equal.

    Returns
    -------
    ndarray of shape (HERMITE_DEGREE,)
        The coefficients from k = 1.
    """
    levels, counts = np.unique(values, return_counts=True)
    thresholds = special.ndtri(np.cumsum(counts)[:-1] / values.size)
    step_heights = np.diff(levels) / values.std()
    densities = np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)
    polynomials = hermite_e.hermevander(thresholds, HERMITE_DEGREE - 1)
    return (step_heights * densities) @ polynomials / np.sqrt(special.factorial(_ORDERS))


def compute_latent_correlation(
    correlation: float, first_coefficients: np.ndarray, second_coefficients: np.ndarray
) -> float:
    """Return the rho at which two variables have the Pearson `correlation`.

    The coefficients are those of `compute_hermite_coefficients`. If no rho attains `correlation`,
    the result is 0.99 with its sign.
    """
    sign = np.sign(correlation)
    magnitudes = sign * _GRID_POWERS @ (sign**_ORDERS * first_coefficients * second_coefficients)
    # The exact function is monotone, but the truncated series may oscillate near the ends.
    magnitudes = np.maximum.accumulate(magnitudes)
    return float(sign * np.interp(abs(correlation), magnitudes, _CORRELATION_GRID))

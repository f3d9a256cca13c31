"""The sampling variance of the estimated integral."""

import functools
import math

import numpy as np
from scipy import special

from salib_kernel.kernels import RadialOrder4

# Gauss-Legendre nodes for the radial integrals of `variance_constant`.
QUADRATURE_NODE_COUNT = 200
# The integral over frequencies is truncated here, well after its integrand has become negligible.
MAX_FREQUENCY = 100.0


@functools.cache
def variance_constant(dimension: int) -> float:
    r"""Compute :math:`V_K = \int (K * K - K)^2` for the radial kernel of order 4.

    With :math:`F` the Fourier transform of :math:`K`, Parseval's identity gives

    .. math:: V_K = \int K^2 + (2 \pi)^{-d} \int (F^4 - 2 F^3).

    Both integrands are radial, so each integral is a quadrature over spherical shells.

    Examples
    --------
    >>> round(variance_constant(2), 3)
    0.166
    """
    d = dimension
    kernel = RadialOrder4(d, bandwidth=1.0)
    radii, quadrature_weights = special.roots_sh_legendre(QUADRATURE_NODE_COUNT)
    shell_volumes = d * kernel.volume * radii ** (d - 1) * quadrature_weights
    kernel_values = kernel.evaluate_profile(radii)
    # The mean of exp(i w.x) over a sphere of radius r is 0F1(; d/2; -(|w| r / 2)^2).
    phases = np.outer(MAX_FREQUENCY * radii, radii)
    spherical_means = special.hyp0f1(d / 2, -((phases / 2) ** 2))
    F = spherical_means @ (shell_volumes * kernel_values)
    frequency_scale = (MAX_FREQUENCY / (2 * math.pi)) ** d
    spectral_term = shell_volumes @ (F**4 - 2 * F**3) * frequency_scale
    return float(shell_volumes @ kernel_values**2 + spectral_term)


def pair_variance(values: np.ndarray, weights: np.ndarray, kernel: RadialOrder4, n: int) -> float:
    r"""Estimate the limit variance for a smooth integrand, which comes from pairs of points.

    .. math::
        \frac{2 V_K}{n^2 h^d} \int \frac{\phi^2}{f^2}, \qquad
        \int \frac{\phi^2}{f^2} \approx \frac{1}{n} \sum_i \phi(X_i)^2 |w_i|^3

    Portier and Delyon's slides lack the factor 2: each pair enters the sum twice.

    Parameters
    ----------
    values, weights
        Shape (rows,). The integrand, and the estimates :math:`w_i` of 1 / density.
    kernel
        The kernel of the density estimate.
    n
        The number of points, including any that `values` omits because the integrand is 0.
    """
    d = kernel.dimension
    integral = values**2 @ np.abs(weights) ** 3 / n
    return float(2 * variance_constant(d) * integral / (n**2 * kernel.bandwidth**d))


def influence_variance(influence: np.ndarray, pairs: float, n: int) -> float:
    """Estimate the total variance, including what jumps and noise in the integrand add.

    The infinitesimal jackknife, Var(influence) / n, counts the variance from pairs twice. So the
    result is the jackknife minus `pairs`, and at least `pairs`.

    Parameters
    ----------
    influence
        Shape (rows,). Each point's influence on the estimate. Omitted points count as 0.
    pairs
        The result of `pair_variance`.
    n
        The number of points.
    """
    mean_square = influence @ influence / n
    mean = influence.sum() / n
    jackknife_variance = (mean_square - mean**2) / n
    return float(max(jackknife_variance - pairs, pairs))

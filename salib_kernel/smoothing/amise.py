"""The plug-in bandwidth of the discrete triangular kernel."""

import numpy as np
from numpy.typing import ArrayLike

from salib_kernel.errors import InputError
from salib_kernel.kernels import DiscreteTriangular


def amise_bandwidth(counts: ArrayLike, means: ArrayLike, variances: ArrayLike, arm: int) -> float:
    r"""Compute the bandwidth that minimizes the asymptotic mean integrated squared error (AMISE).

    Let :math:`p`, :math:`m` and :math:`\sigma^2` be the mass, mean and variance at a level, and
    :math:`w_k = \log((a + 1) / k)`. With sums over :math:`k = 1..a` and both signs,

    .. math::
        B(x) = \sum_k w_k \frac{p(x \pm k)}{p(x)}, \quad
        b(x) = \sum_k w_k \frac{p(x \pm k)}{p(x)} (m(x \pm k) - m(x)),

    .. math::
        \mathrm{AMISE} = h^2 \sum_x b^2 + \frac{1}{n} \sum_x (1 - hB)^2 \frac{\sigma^2}{p}, \quad
        h_{opt} = \frac{\sum_x B \sigma^2 / p}{n \sum_x b^2 + \sum_x B^2 \sigma^2 / p}.

    These replace the paper's AMISE and :math:`h_{opt}`, which disagree with each other.

    Parameters
    ----------
    counts, means, variances : array_like, shape (levels,)
        The number of rows, and the response's mean and variance, in level order. Levels
        with no rows are skipped. A NaN variance is replaced by the pooled variance.
    arm : int
        :math:`a`, the kernel's largest offset, in levels.

    Returns
    -------
    float
        :math:`h_{opt}`, or 0 if no variance is known or the AMISE does not depend on h.

    Examples
    --------
    >>> round(amise_bandwidth([50, 50, 50], [0, 1, 4], [1, 1, 1], arm=1), 4)
    0.0082
    """
    counts = np.asarray(counts, dtype=float)
    means = np.asarray(means, dtype=float)
    variances = np.asarray(variances, dtype=float)
    if counts.ndim != 1 or not counts.shape == means.shape == variances.shape:
        raise InputError(
            "counts, means and variances must each have one value per level, got shapes "
            f"{counts.shape}, {means.shape} and {variances.shape}."
        )
    is_observed = counts > 0
    has_variance = is_observed & np.isfinite(variances)
    if not has_variance.any():
        return 0.0
    pooled_variance = np.average(variances[has_variance], weights=counts[has_variance])
    level_variances = np.where(has_variance, variances, pooled_variance)[is_observed]
    variances_of_means = level_variances / counts[is_observed]  # sigma^2 / (n p)
    centered_means = np.where(is_observed, means - means[is_observed].mean(), 0.0)
    w = DiscreteTriangular(arm, bandwidth=0.0).expansion_coefficients
    two_sided_w = np.concatenate([w[::-1], [0.0], w])

    def sum_over_neighbors(values: np.ndarray) -> np.ndarray:
        """Return sum_k w_k values(x +- k) / counts(x) at each observed level x."""
        neighbor_sums = np.convolve(values, two_sided_w)[arm : arm + counts.size]
        return neighbor_sums[is_observed] / counts[is_observed]

    B = sum_over_neighbors(counts)
    b = sum_over_neighbors(counts * centered_means) - B * centered_means[is_observed]
    denominator = b @ b + B**2 @ variances_of_means
    return float(B @ variances_of_means / denominator) if denominator > 0 else 0.0


def compute_amise_bandwidth_from_levels(levels: np.ndarray, y: np.ndarray, arm: int) -> float:
    """Return `amise_bandwidth` from each row's level, numbered from 0, and its response `y`."""
    counts = np.bincount(levels)
    means = np.bincount(levels, weights=y) / np.maximum(counts, 1)
    squared_deviations = np.bincount(levels, weights=(y - means[levels]) ** 2)
    degrees_of_freedom = np.where(counts > 1, counts - 1, np.nan)
    return amise_bandwidth(counts, means, squared_deviations / degrees_of_freedom, arm)

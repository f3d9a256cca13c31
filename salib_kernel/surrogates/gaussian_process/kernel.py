"""The covariance function of the Gaussian process, for fixed hyperparameters.

With phi_f the univariate features::

    k(x, x') = c + sum_f tau_f * phi_f(x) * phi_f(x') + sum_m s_m * G_m(x, x')

    G_m(x, x') = exp(-4^m * |z(x) - z(x')|^2 / 2),  m = 0, ..., 3
    z(x)       = (sqrt(omega_f) * phi_f(x) for each f,  w_k . phi(x) for each direction k)

The first sum is the additive component. The second, the joint component, is a scale mixture of
Gaussian kernels. It is close to one Gaussian kernel if the variances s_m decay quickly, and
resembles a Matern kernel if they decay slowly.

The metric is diagonal plus low rank: the factor analysis distance of Rasmussen and Williams (2006,
section 5.1). A simulator often changes fastest along a few combinations of its inputs, such as a
dimensionless group, and the directions w_k learn those.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

CONSTANT_VARIANCE = 4.0  # c, the prior variance of the mean
GAUSSIAN_COUNT = 4  # Gaussian kernels in the joint component
RELATIVE_PRECISIONS = 4.0 ** np.arange(GAUSSIAN_COUNT)  # 4^m: each has half the last length scale
# A correlation is raised to this before its fourth power is taken. Subnormal results would make the
# products that follow many times slower.
MIN_CORRELATION = 1e-6


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariance function k.

    Attributes
    ----------
    additive_scales
        Shape (features, 1). The square roots of tau.
    inverse_lengths
        Shape (features, 1). The square roots of omega.
    directions
        Shape (directions, features). The weights w.
    joint_variances
        Shape (GAUSSIAN_COUNT,). The variances s.
    """

    additive_scales: np.ndarray
    inverse_lengths: np.ndarray
    directions: np.ndarray
    joint_variances: np.ndarray

    def astype(self, dtype: type) -> Kernel:
        """Return a copy whose arrays have the given `dtype`."""
        return Kernel(**{name: array.astype(dtype) for name, array in vars(self).items()})

    def compute_coordinates(self, feature_values: np.ndarray) -> np.ndarray:
        """Map phi, of shape (features, points), to z, of shape (features + directions, points)."""
        return np.vstack([self.inverse_lengths * feature_values, self.directions @ feature_values])

    def __call__(self, values_a: np.ndarray, values_b: np.ndarray) -> np.ndarray:
        """Return the (p, q) covariances of feature values shaped (features, p), (features, q)."""
        gaussians = compute_gaussian_kernels(
            self.compute_coordinates(values_a), self.compute_coordinates(values_b)
        )
        additive_covariance = (self.additive_scales**2 * values_a).T @ values_b
        joint_covariance = combine_gaussian_kernels(self.joint_variances, gaussians)
        return CONSTANT_VARIANCE + additive_covariance + joint_covariance


def compute_gaussian_kernels(points_a: np.ndarray, points_b: np.ndarray) -> np.ndarray:
    """Return the matrices G_m.

    Only G_0 needs an exponential, since G_(m+1) is the elementwise fourth power of G_m.

    Parameters
    ----------
    points_a, points_b
        Shapes (coordinates, p) and (coordinates, q). The coordinates z.

    Returns
    -------
    np.ndarray
        Shape (GAUSSIAN_COUNT, p, q).
    """
    gaussians = np.empty((GAUSSIAN_COUNT, points_a.shape[1], points_b.shape[1]), points_a.dtype)
    # -|a - b|^2 / 2 = a . b - |a|^2 / 2 - |b|^2 / 2, which rounding can make slightly positive.
    exponent = np.matmul(points_a.T, points_b, out=gaussians[0])
    exponent -= np.einsum("ij,ij->j", points_a, points_a)[:, None] / 2
    exponent -= np.einsum("ij,ij->j", points_b, points_b) / 2
    np.exp(exponent.clip(4 * np.log(MIN_CORRELATION).item(), 0, out=exponent), out=exponent)
    for wider, gaussian in pairwise(gaussians):
        np.maximum(wider, MIN_CORRELATION, out=gaussian)
        gaussian *= gaussian
        gaussian *= gaussian
    return gaussians


def combine_gaussian_kernels(coefficients: np.ndarray, gaussians: np.ndarray) -> np.ndarray:
    """Return ``sum_m coefficients[m] * gaussians[m]``."""
    return (coefficients @ gaussians.reshape(GAUSSIAN_COUNT, -1)).reshape(gaussians.shape[1:])

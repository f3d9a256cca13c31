"""Posterior sample paths for fixed hyperparameters, by Matheron's rule.

If f is a draw from the prior and e a draw of the noise at the rows X, a posterior draw is::

    k(x, X) K^-1 t  +  f(x) - k(x, X) K^-1 (f(X) + e)

The first term is the posterior mean, and the rest is a deviation with mean 0. The constant and the
additive component of f are drawn exactly, and the joint component by random Fourier features.

Reference: Wilson, Borovitskiy, Terenin, Mostowsky and Deisenroth (2020), Efficiently sampling
functions from Gaussian process posteriors, ICML.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from salib_kernel.chunking import iter_row_slices
from salib_kernel.surrogates.gaussian_process.kernel import (
    CONSTANT_VARIANCE,
    GAUSSIAN_COUNT,
    RELATIVE_PRECISIONS,
    Kernel,
    compute_gaussian_kernels,
)
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior
from salib_kernel.surrogates.gaussian_process.warping import ProbitLink, WarpedLink

KERNEL_BLOCK_ENTRIES = 1 << 16  # of each G_m at a time, so that all of them fit in the CPU cache
FREQUENCY_COUNT = 32  # random Fourier features for each Gaussian kernel
# Single precision is used if its rounding error is below this fraction of the leave-one-out RMSE.
MAX_RELATIVE_ROUNDING_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class RandomFourierFeatures:
    """Prior draws of the joint component, as functions of the coordinates z.

    With R = `FREQUENCY_COUNT`, standard normal w_r and xi_mr, and uniform phases b_mr::

        f(z) = sum_m sum_r sqrt(2 * s_m / R) * xi_mr * cos(2^m * w_r . z + b_mr)

    Attributes
    ----------
    frequencies
        Shape (R, coordinates). w, which all Gaussian kernels and all draws share.
    phases
        Shape (GAUSSIAN_COUNT, R, 1). b, which all draws share.
    amplitudes
        Shape (draws, GAUSSIAN_COUNT * R). The coefficients of the cosines.
    """

    frequencies: np.ndarray
    phases: np.ndarray
    amplitudes: np.ndarray

    @classmethod
    def sample(cls, kernel: Kernel, draw_count: int, rng: np.random.Generator) -> Self:
        """Draw `draw_count` functions for the joint component of `kernel`."""
        coordinate_count = len(kernel.inverse_lengths) + len(kernel.directions)
        frequencies = rng.standard_normal((FREQUENCY_COUNT, coordinate_count))
        phases = rng.uniform(-np.pi, np.pi, (GAUSSIAN_COUNT, FREQUENCY_COUNT, 1))
        scales = np.sqrt(2 * kernel.joint_variances / FREQUENCY_COUNT).repeat(FREQUENCY_COUNT)
        amplitudes = scales * rng.standard_normal((draw_count, scales.size))
        # Cosines are ten times faster in single precision.
        return cls(
            frequencies.astype(np.float32), phases.astype(np.float32), amplitudes.astype(np.float32)
        )

    def __call__(self, coordinates: np.ndarray) -> np.ndarray:
        """Map `coordinates`, of shape (coordinates, rows), to values of shape (draws, rows)."""
        projections = self.frequencies @ coordinates.astype(np.float32, copy=False)
        angles = np.sqrt(RELATIVE_PRECISIONS, dtype=np.float32)[:, None, None] * projections
        angles += self.phases
        cosines = np.cos(angles, out=angles)
        return self.amplitudes @ cosines.reshape(GAUSSIAN_COUNT * FREQUENCY_COUNT, -1)


@dataclass(frozen=True, eq=False)
class SamplePaths:
    """The posterior mean and some deviations from it, as functions that can be evaluated anywhere.

    Function 0 is the latent mean. Each other function plus its prior draw of the joint component is
    one deviation. Function i is::

        intercepts[i] + coefficients[i] . phi(x) + sum_m s_m * G_m(x, X) @ kernel_weights[i]

    Attributes
    ----------
    feature_indices
        The positions of the features phi among all those of the embedding.
    link
        Maps latent values to the output.
    kernel
        The covariance function.
    joint_prior_draws
        One draw for each deviation.
    coordinates
        Shape (coordinates, training rows). z at X.
    intercepts
        Shape (1 + deviations, 1).
    coefficients
        Shape (1 + deviations, features).
    kernel_weights
        Shape (1 + deviations, training rows).
    deviation_scale
        A factor on the deviations, which calibrates them.
    """

    feature_indices: np.ndarray
    link: WarpedLink | ProbitLink
    kernel: Kernel
    joint_prior_draws: RandomFourierFeatures
    coordinates: np.ndarray
    intercepts: np.ndarray
    coefficients: np.ndarray
    kernel_weights: np.ndarray
    deviation_scale: float

    @classmethod
    def from_posterior(
        cls,
        posterior: GPPosterior,
        pair_count: int,
        rng: np.random.Generator,
        deviation_scale: float = 1.0,
    ) -> Self:
        """Draw the deviations for `pair_count` antithetic pairs. With 0, only the mean is kept."""
        kernel = posterior.kernel
        additive_features = posterior.additive_features
        feature_count = len(additive_features)

        # Draw f(X) + e from the prior.
        joint_prior_draws = RandomFourierFeatures.sample(kernel, pair_count, rng)
        prior_intercepts = np.sqrt(CONSTANT_VARIANCE) * rng.standard_normal((pair_count, 1))
        prior_coefficients = rng.standard_normal((pair_count, feature_count))
        prior_values = prior_intercepts + prior_coefficients @ additive_features
        prior_values += joint_prior_draws(posterior.coordinates)
        prior_values += np.sqrt(posterior.nugget) * rng.standard_normal(prior_values.shape)

        # The weights are K^-1 t for the mean, and -K^-1 (f(X) + e) for a deviation.
        inverse_cholesky = posterior.inverse_cholesky
        deviation_weights = -prior_values @ inverse_cholesky.T @ inverse_cholesky
        weights = np.vstack([posterior.alpha, deviation_weights])

        # Merge the constant and additive terms of k(x, X) @ weights with those of the prior draw.
        intercepts = np.vstack([0.0, prior_intercepts])
        intercepts += CONSTANT_VARIANCE * weights.sum(axis=1, keepdims=True)
        coefficients = np.vstack([np.zeros(feature_count), prior_coefficients])
        coefficients += weights @ additive_features.T
        coefficients *= kernel.additive_scales.T

        loo_mse = posterior.held_out_mse
        link = posterior.warped_output.link.limit_extrapolation(loo_mse)
        dtype = _select_dtype(posterior, weights, loo_mse)
        return cls(
            feature_indices=posterior.prior.features.indices,
            link=link,
            kernel=kernel.astype(dtype),
            joint_prior_draws=joint_prior_draws,
            coordinates=posterior.coordinates.astype(dtype),
            intercepts=intercepts.astype(dtype),
            coefficients=coefficients.astype(dtype),
            kernel_weights=weights.astype(dtype),
            deviation_scale=deviation_scale,
        )

    @property
    def pair_count(self) -> int:
        """The number of deviations."""
        return len(self.kernel_weights) - 1

    def predict_median(self, feature_values: np.ndarray) -> np.ndarray:
        """Return the posterior median of E(y | x), from the latent mean, of shape (rows,)."""
        latent = self._evaluate_functions(feature_values, function_count=1)
        return self.link.invert(latent[0].astype(float))

    def __call__(self, feature_values: np.ndarray) -> np.ndarray:
        """Return the median and the sample paths, of shape (1 + 2 * deviations, rows).

        Rows 2 i + 1 and 2 i + 2 are the latent mean plus and minus deviation i, through the link.
        """
        latent = self._evaluate_functions(feature_values, 1 + self.pair_count)
        latent = latent.astype(np.float32, copy=False)
        deviations = self.deviation_scale * latent[1:]
        deviations += self.link.compute_continuation_error(latent[0])
        pairs = np.stack([latent[0] + deviations, latent[0] - deviations], axis=1)
        return self.link.invert(np.vstack([latent[0], pairs.reshape(-1, latent.shape[1])]))

    def _evaluate_functions(self, feature_values: np.ndarray, function_count: int) -> np.ndarray:
        """Return the latent mean and ``function_count - 1`` deviations: shape (functions, rows).

        `feature_values`, of shape (features, rows), are all those of the embedding.
        """
        values = feature_values[self.feature_indices].astype(self.coordinates.dtype, copy=False)
        coordinates = self.kernel.compute_coordinates(values)
        latent = self.intercepts[:function_count] + self.coefficients[:function_count] @ values
        weights = self.kernel_weights[:function_count, None] * self.kernel.joint_variances[:, None]
        weights = weights.reshape(function_count, -1)
        block_size = KERNEL_BLOCK_ENTRIES // self.coordinates.shape[1]
        for rows in iter_row_slices(values.shape[1], block_size):
            gaussians = compute_gaussian_kernels(self.coordinates, coordinates[:, rows])
            latent[:, rows] += weights @ gaussians.reshape(weights.shape[1], -1)
        if function_count > 1:
            latent[1:] += self.joint_prior_draws(coordinates)
        return latent


def _select_dtype(posterior: GPPosterior, kernel_weights: np.ndarray, loo_mse: float) -> type:
    """Return float32 if its estimated rounding error is negligible, and otherwise float64."""
    # The exponent of G_m has a rounding error proportional to 4^m * |z|^2.
    mean_squared_norm = np.mean(np.sum(posterior.coordinates**2, axis=0))
    joint_scale = posterior.kernel.joint_variances @ RELATIVE_PRECISIONS
    kernel_error_scale = joint_scale * (1 + mean_squared_norm)
    max_weight_norm = np.linalg.norm(kernel_weights, axis=1).max()
    rounding_error = np.finfo(np.float32).eps * (1 + kernel_error_scale * max_weight_norm)
    if rounding_error < MAX_RELATIVE_ROUNDING_ERROR * np.sqrt(loo_mse):
        return np.float32
    return np.float64

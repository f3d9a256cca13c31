"""The posterior density of the hyperparameters, with the latent function integrated out.

The model for the latent values t = link(y) at the rows is::

    theta ~ N(0, I),        t | theta ~ N(0, K),        K = k(X, X) + diag(sigma_i^2 + jitter)

where `prior` maps theta to the kernel k and to the noise variances sigma_i^2. Up to a constant, the
negative log posterior density is::

    U(theta) = t' K^-1 t / 2 + log det(K) / 2 + theta' theta / 2 - sum_i log(dt_i / dy_i)

For censored rows, t and K contain the sites of expectation propagation, and U includes the
correction from `censoring`.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from salib_kernel.surrogates.gaussian_process.censoring import Sites
from salib_kernel.surrogates.gaussian_process.kernel import (
    CONSTANT_VARIANCE,
    Kernel,
    combine_gaussian_kernels,
    compute_gaussian_kernels,
)
from salib_kernel.surrogates.gaussian_process.observations import Observations
from salib_kernel.surrogates.gaussian_process.prior import Hyperprior
from salib_kernel.surrogates.gaussian_process.warping import ProbitLink

RELATIVE_JITTER = 1e-9  # times 1 + s_0; keeps the factorization and the gradient accurate
MAX_COORDINATE = 8.0  # the density counts as 0 if any coordinate of theta reaches this magnitude
COLD_START_SWEEPS = 8  # sweeps of expectation propagation from the default sites
WARM_START_SWEEPS = 3  # sweeps from the sites of a nearby theta


class HeldOutResiduals(NamedTuple):
    """The latent `residuals` of held-out rows, and their `variances`. Both have shape (rows,)."""

    residuals: np.ndarray
    variances: np.ndarray


class GPPosterior:
    """The Gaussian process conditioned on the observations, for one value of theta.

    Attributes
    ----------
    prior, observations, theta
        The prior of the hyperparameters, the data, and the hyperparameters' coordinates.
    sites
        The sites of the censored rows, or None if there are none. The constructor's argument is
        their starting value.
    variances, kernel
        The variances at theta, and the covariance function k.
    feature_values, additive_features
        Shape (features, rows). phi and sqrt(tau) * phi, for the features that `prior` selects.
    coordinates
        Shape (features + directions, rows). z.
    gaussians
        Shape (GAUSSIAN_COUNT, rows, rows). The matrices G_m.
    row_noise_variances
        Shape (rows,). sigma_i^2.
    warped_output
        The link, and the output on the latent scale.
    latent
        Shape (rows,). t.
    nugget
        Shape (rows,). The diagonal that K adds to k(X, X): noise, jitter and site variances.
    inverse_cholesky
        Shape (rows, rows). L^-1, where K = L L'.
    alpha
        Shape (rows,). K^-1 t.
    negative_log_posterior
        U(theta).

    Raises
    ------
    np.linalg.LinAlgError
        If K is not numerically positive definite.
    """

    def __init__(
        self,
        prior: Hyperprior,
        observations: Observations,
        theta: np.ndarray,
        sites: Sites | None = None,
    ) -> None:
        self.prior = prior
        self.observations = observations
        self.theta = theta
        self.sites = sites

        variances = self.variances = prior.compute_variances(theta)
        directions = np.zeros((prior.form.direction_count, variances.additive.size))
        trend_weights = prior.get_standardized_weights(theta) * np.sqrt(variances.direction)
        directions[:, prior.trend_indices] = trend_weights
        self.kernel = Kernel(
            additive_scales=np.sqrt(variances.additive)[:, None],
            inverse_lengths=np.sqrt(variances.precision)[:, None],
            directions=directions,
            joint_variances=variances.joint,
        )
        self.feature_values = observations.feature_values[prior.features.indices]
        self.additive_features = self.kernel.additive_scales * self.feature_values
        self.coordinates = self.kernel.compute_coordinates(self.feature_values)
        self.gaussians = compute_gaussian_kernels(self.coordinates, self.coordinates)

        noise_variance = float(variances.noise[0])
        self.row_noise_variances = np.full(observations.y.size, noise_variance)
        # The probit link already makes the variance of a binary output depend on its mean.
        if prior.form.is_noisy and not observations.is_binary:
            self.row_noise_variances *= observations.relative_noise_variances
        self.nugget = self.row_noise_variances + RELATIVE_JITTER * (1 + variances.joint[0])

        link_parameters = prior.compute_link_parameters(theta)
        self.warped_output = observations.transform_output(link_parameters, noise_variance)
        self.latent = self.warped_output.latent.copy()

        kernel_matrix = combine_gaussian_kernels(variances.joint, self.gaussians)
        kernel_matrix += self.additive_features.T @ self.additive_features
        kernel_matrix += CONSTANT_VARIANCE

        if observations.censored_indices.size:
            negative_log_likelihood = self._run_expectation_propagation(kernel_matrix)
        else:
            negative_log_likelihood = self._condition_on_latent(kernel_matrix)
        log_jacobian = self.warped_output.log_jacobian.sum()
        self.negative_log_posterior = float(
            negative_log_likelihood + theta @ theta / 2 - log_jacobian
        )

    def take_step(self, step: np.ndarray) -> GPPosterior | None:
        """Return the posterior at ``theta + step``, or None if its density counts as 0."""
        theta = self.theta + step
        is_in_bounds = np.abs(theta).max() < MAX_COORDINATE
        if not is_in_bounds:
            return None
        try:
            return GPPosterior(self.prior, self.observations, theta, self.sites)
        except np.linalg.LinAlgError:
            return None

    def hold_out_rows(self, precision_matrix: np.ndarray) -> HeldOutResiduals:
        """Hold out each row or cluster I in closed form, given P = K^-1 or an adjustment of it.

        The residuals have the covariance ``(P_II)^-1``, and are that times alpha_I.
        """
        variances = 1 / precision_matrix.diagonal()
        residuals = variances * self.alpha
        clusters = self.observations.clusters
        if clusters is not None:
            for label in np.unique(clusters):
                rows = np.flatnonzero(clusters == label)
                covariance = np.linalg.inv(precision_matrix[np.ix_(rows, rows)])
                residuals[rows] = covariance @ self.alpha[rows]
                variances[rows] = covariance.diagonal()
        return HeldOutResiduals(residuals, variances)

    @cached_property
    def held_out(self) -> HeldOutResiduals:
        """The result of `hold_out_rows` with the hyperparameters fixed."""
        return self.hold_out_rows(self.inverse_cholesky.T @ self.inverse_cholesky)

    @property
    def held_out_function_variances(self) -> np.ndarray:
        """Shape (rows,). The `held_out` variances of the latent function, without the nugget."""
        return np.maximum(self.held_out.variances - self.nugget, 0)

    @property
    def held_out_mse(self) -> float:
        """The mean square of the `held_out` residuals, at most 1."""
        return min(float(np.mean(self.held_out.residuals**2)), 1.0)

    def compute_output_covariance(self, feature_values: np.ndarray) -> np.ndarray:
        """Return the posterior covariance of the function at new points, on the output's scale.

        The latent covariance is ``k(x, x') - k(x, X) K^-1 k(X, x')``. The delta method maps it to
        the output, using the secant of the inverse link over the mean plus or minus one standard
        deviation.

        Parameters
        ----------
        feature_values
            Shape (features, points). All features of the embedding.

        Returns
        -------
        np.ndarray
            Shape (points, points).
        """
        feature_values = feature_values[self.prior.features.indices]
        cross_covariance = self.kernel(self.feature_values, feature_values)
        whitened = self.inverse_cholesky @ cross_covariance
        covariance = self.kernel(feature_values, feature_values)
        covariance -= whitened.T @ whitened
        mean = self.alpha @ cross_covariance
        sd = np.sqrt(covariance.diagonal().clip(1e-12))
        link = self.warped_output.link
        secant_slopes = (link.invert(mean + sd) - link.invert(mean - sd)) / (2 * sd)
        covariance *= secant_slopes
        covariance *= secant_slopes[:, None]
        return covariance

    def compute_variance_at_shuffled_rows(self) -> np.ndarray:
        """Return the latent predictive variance after each input is permuted, of shape (rows,)."""
        rng = np.random.default_rng(0)
        input_index = self.prior.features.input_index
        values = self.feature_values.copy()
        for index in np.unique(input_index):
            values[input_index == index] = rng.permutation(values[input_index == index], axis=1)
        whitened = self.inverse_cholesky @ self.kernel(self.feature_values, values)
        variances = self.kernel(values, values).diagonal() - np.sum(whitened**2, axis=0)
        return np.maximum(variances, 0) + self.nugget.min()

    def compute_output_noise_variance(self, output_mse: float) -> float:
        """Return the part of `output_mse`, the held-out MSE on the output's scale, that is noise.

        It is the same fraction as of the held-out variance on the latent scale. Mapping the latent
        noise through the link would understate skewed or censored noise. A binary output has the
        Bernoulli variance at its fitted mean.
        """
        link = self.warped_output.link
        if isinstance(link, ProbitLink):
            mean = link.invert(self.latent - self.nugget * self.alpha)
            return float(np.mean((mean - link.low) * (link.high - mean)))
        noise_variance = self.row_noise_variances.mean()
        function_variance = self.held_out_function_variances.mean()
        return float(output_mse * noise_variance / (noise_variance + function_variance))

    def _condition_on_latent(self, kernel_matrix: np.ndarray) -> float:
        """Set `inverse_cholesky` and `alpha`, and return ``(t' K^-1 t + log det(K)) / 2``.

        `kernel_matrix` is k(X, X), and is overwritten.
        """
        kernel_matrix.flat[:: len(kernel_matrix) + 1] += self.nugget
        cholesky_factor, status = lapack.dpotrf(kernel_matrix.T, lower=True, overwrite_a=True)
        if status != 0:
            raise np.linalg.LinAlgError(
                f"The covariance matrix is not positive definite (dpotrf returned {status})."
            )
        half_log_determinant = np.log(cholesky_factor.diagonal()).sum()
        self.inverse_cholesky = lapack.dtrtri(cholesky_factor, lower=True, overwrite_c=True)[0]
        whitened = self.inverse_cholesky @ self.latent
        self.alpha = whitened @ self.inverse_cholesky
        return whitened @ whitened / 2 + half_log_determinant

    def _run_expectation_propagation(self, kernel_matrix: np.ndarray) -> float:
        """Update the sites, and return the EP approximation to the negative log likelihood.

        `latent`, `nugget` and `alpha` correspond to the sites before the last update.
        """
        rows = self.observations.censored_indices
        sides = self.observations.censored_sides[rows]
        limits = self.warped_output.latent[rows]
        noise_variances = self.nugget[rows]
        if self.sites is None:
            sites = Sites(offset=sides, variance=np.ones(rows.size))
            sweep_count = COLD_START_SWEEPS
        else:
            sites = self.sites
            sweep_count = WARM_START_SWEEPS
        for _ in range(sweep_count):
            self.latent[rows] = limits + sites.offset
            self.nugget[rows] = noise_variances + sites.variance
            negative_log_likelihood = self._condition_on_latent(kernel_matrix.copy())
            loo_precisions = np.sum(self.inverse_cholesky[:, rows] ** 2, axis=0)
            sites, log_correction = sites.match_moments(sides, self.alpha[rows], loo_precisions)
        self.sites = sites
        return negative_log_likelihood - log_correction

"""The gradient and the average information of U, the objective in `posterior`.

With alpha = K^-1 t and E = K^-1 - alpha alpha', a parameter p of the covariance matrix has::

    dU/dp = trace(E dK_p) / 2

and the average information (Gilmour, Thompson and Cullis, 1995), a positive semidefinite
approximation to the Hessian, has the entries ``(dK_p alpha)' K^-1 (dK_q alpha) / 2``. So each
parameter needs one trace and one vector dK alpha. With psi_f = sqrt(tau_f) * phi_f and
M = sum_m 4^m * s_m * G_m, the matrices dK are::

    dK / d(log tau_f)    = psi_f psi_f'
    dK / d(log s_m)      = s_m * G_m
    dK / d(log sigma^2)  = diag(sigma_i^2)
    dK_ik                = -M_ik * (z_i - z_k) * (dz_i - dz_k),  for a change dz of a coordinate z

That change is z / 2 for log omega_f, and phi_f for a weight of a direction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from salib_kernel.surrogates.gaussian_process.kernel import (
    GAUSSIAN_COUNT,
    RELATIVE_PRECISIONS,
    combine_gaussian_kernels,
)
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior

LINK_DIFFERENCE_STEP = 1e-5  # in theta, for the forward difference in a parameter of the link


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """The approximation ``U + gradient' step + step' hessian step / 2`` at `posterior`.

    Attributes
    ----------
    posterior
        The process at the current theta.
    gradient
        Shape (coordinates,). dU/dtheta, with the sites and the jitter held fixed.
    information_factor
        Shape (coordinates, rows). S, such that S S' is the average information of the likelihood.
    """

    posterior: GPPosterior
    gradient: np.ndarray
    information_factor: np.ndarray

    @cached_property
    def hessian(self) -> np.ndarray:
        """H = S S' + I, where the identity is the prior's part."""
        hessian = self.information_factor @ self.information_factor.T
        hessian.flat[:: len(hessian) + 1] += 1
        return hessian

    @cached_property
    def log_evidence(self) -> float:
        """Laplace's approximation to the log marginal likelihood, ``-U - log det(H) / 2``."""
        log_determinant = float(np.linalg.slogdet(self.hessian).logabsdet)
        return -self.posterior.negative_log_posterior - log_determinant / 2


class _Sensitivities(NamedTuple):
    """The matrices of the module's docstring that all parameters share: E, M, and E times M."""

    alpha: np.ndarray
    E: np.ndarray
    M: np.ndarray
    weighted_M: np.ndarray

    def differentiate_coordinates(self, z: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Return the derivative table for `changes`, of shape (parameters, rows), of coordinates z.

        `z` has the same shape, or (rows,) if all parameters change the same coordinate. Each row of
        a derivative table is ``trace(E dK)`` followed by ``dK alpha``.
        """
        alpha = self.alpha
        M = self.M
        trace_gradients = z @ self.weighted_M - z * self.weighted_M.sum(axis=0)
        traces = 2 * np.sum(trace_gradients * changes, axis=1)
        products = z * ((changes * alpha) @ M) + changes * ((z * alpha) @ M)
        products -= z * changes * (M @ alpha) + (z * changes * alpha) @ M
        return np.column_stack([traces, products])


def differentiate_posterior(posterior: GPPosterior) -> QuadraticModel:
    """Return the quadratic model of U, by the chain rule through the prior's design matrix.

    Row p of S is ``L^-1 dK_p alpha / sqrt(2)``, where K = L L'. For a parameter of the link it is
    ``L^-1 dt/dp``, as in the Gauss-Newton method, and dU/dp is ``alpha' dt - sum d log(dt/dy)``.
    """
    prior = posterior.prior
    theta = posterior.theta
    sensitivities = _compute_sensitivities(posterior)

    # A standardized weight changes its direction's coordinate by sqrt(v_f) * phi_f.
    trends = posterior.feature_values[prior.trend_indices]
    changes = np.sqrt(posterior.variances.direction)[:, None] * trends
    weight_tables = [
        sensitivities.differentiate_coordinates(z, changes)
        for z in posterior.coordinates[len(posterior.feature_values) :]
    ]
    # A change of log v_f is one of half as much, relatively, in the weight of f in each direction.
    direction_table = np.zeros((len(trends), 1 + trends.shape[1]))
    for weights, table in zip(prior.get_standardized_weights(theta), weight_tables, strict=True):
        direction_table += weights[:, None] / 2 * table

    variance_table = _differentiate_variances(posterior, sensitivities, direction_table)
    effect_table = (prior.design.T @ variance_table) * prior.differentiate_effects(theta)[:, None]
    table = np.vstack([effect_table, *weight_tables])
    d_latent, d_log_jacobian = _differentiate_link(posterior)
    link_gradient = d_latent @ posterior.alpha - d_log_jacobian
    gradient = theta + np.concatenate([table[:, 0] / 2, link_gradient])
    factor = np.vstack([table[:, 1:] / np.sqrt(2), d_latent])
    whitened_factor = blas.dtrmm(1.0, posterior.inverse_cholesky, factor.T, lower=True).T
    return QuadraticModel(posterior, gradient, whitened_factor)


def _compute_sensitivities(posterior: GPPosterior) -> _Sensitivities:
    alpha = posterior.alpha
    lower_triangle, _ = lapack.dlauum(posterior.inverse_cholesky, lower=True)
    E = lower_triangle + lower_triangle.T
    np.fill_diagonal(E, lower_triangle.diagonal())
    E -= alpha[:, None] * alpha
    coefficients = posterior.variances.joint * RELATIVE_PRECISIONS
    M = combine_gaussian_kernels(coefficients, posterior.gaussians)
    return _Sensitivities(alpha, E, M, E * M)


def _differentiate_variances(
    posterior: GPPosterior, sensitivities: _Sensitivities, direction_table: np.ndarray
) -> np.ndarray:
    """Return the derivative table of the log variances, in the order of `prior.Variances`."""
    alpha = posterior.alpha
    E = sensitivities.E
    psi = posterior.additive_features
    additive_traces = np.einsum("ij,ij->i", psi @ E, psi)
    additive_table = np.column_stack([additive_traces, (psi @ alpha)[:, None] * psi])
    z = posterior.coordinates[: len(psi)]
    precision_table = sensitivities.differentiate_coordinates(z, z / 2)
    gaussian_traces = posterior.gaussians.reshape(GAUSSIAN_COUNT, -1) @ E.ravel()
    gaussian_table = np.column_stack([gaussian_traces, posterior.gaussians @ alpha])
    joint_table = posterior.variances.joint[:, None] * gaussian_table
    noise_variances = posterior.row_noise_variances
    noise_table = np.append(noise_variances @ E.diagonal(), noise_variances * alpha)
    return np.vstack([additive_table, precision_table, direction_table, joint_table, noise_table])


def _differentiate_link(posterior: GPPosterior) -> tuple[np.ndarray, np.ndarray]:
    """Return the forward differences of t and of sum log(dt/dy) in each coordinate of the link."""
    prior = posterior.prior
    current = posterior.warped_output
    latent_changes = np.empty((prior.form.link_parameter_count, current.latent.size))
    log_jacobian_changes = np.empty(len(latent_changes))
    for index in range(len(latent_changes)):
        theta = posterior.theta.copy()
        theta[prior.blocks["link"].start + index] += LINK_DIFFERENCE_STEP
        shifted = posterior.observations.transform_output(prior.compute_link_parameters(theta), 0.0)
        latent_changes[index] = shifted.latent - current.latent
        log_jacobian_changes[index] = np.sum(shifted.log_jacobian - current.log_jacobian)
    return latent_changes / LINK_DIFFERENCE_STEP, log_jacobian_changes / LINK_DIFFERENCE_STEP

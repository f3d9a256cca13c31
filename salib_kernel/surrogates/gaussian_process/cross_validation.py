"""Held-out predictions of the Gaussian process at its training rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.surrogates.gaussian_process.derivatives import QuadraticModel
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior
from salib_kernel.surrogates.gaussian_process.warping import ProbitLink


class OutputErrors(NamedTuple):
    """The result of `compute_output_errors`."""

    observed: float
    expected: float


def compute_latent_residuals(mode: QuadraticModel) -> np.ndarray:
    """Return each row's latent residual without that row or its cluster, in closed form.

    To account, to first order, for the change in the hyperparameters, K^-1 is replaced by::

        P = K^-1 - A' H^-1 A,        A = S L^-1

    where K = L L', S is the information factor and H = S S' + I.
    """
    inverse_cholesky = mode.posterior.inverse_cholesky
    A = mode.information_factor @ inverse_cholesky
    P = inverse_cholesky.T @ inverse_cholesky - A.T @ np.linalg.solve(mode.hessian, A)
    return mode.posterior.hold_out_rows(P).residuals


def predict_leave_one_out(posterior: GPPosterior, latent_residuals: np.ndarray) -> np.ndarray:
    """Return the predictions, on the output's scale, that have the given `latent_residuals`."""
    link = posterior.warped_output.link.limit_extrapolation(posterior.held_out_mse)
    if isinstance(link, ProbitLink):
        # The predictive probability also averages over the uncertainty of the latent function.
        function_variance = posterior.held_out_function_variances
        link = replace(link, noise_scale=np.sqrt(function_variance + posterior.variances.noise))
    # Without clipping, a steep link would let one outlying residual dominate the MSE.
    y = posterior.observations.y
    return link.invert(posterior.latent - latent_residuals).clip(y.min() - 1, y.max() + 1)


def compute_output_errors(mode: QuadraticModel) -> OutputErrors:
    """Return the held-out MSE on the output's scale, and the one that the process expects."""
    posterior = mode.posterior
    predictions = predict_leave_one_out(posterior, compute_latent_residuals(mode))
    residuals, variances = posterior.held_out
    upper, lower = (
        predict_leave_one_out(posterior, residuals - sign * np.sqrt(variances)) for sign in (1, -1)
    )
    return OutputErrors(
        observed=float(np.mean((posterior.observations.y - predictions) ** 2)),
        expected=float(np.mean((upper - lower) ** 2) / 4),
    )

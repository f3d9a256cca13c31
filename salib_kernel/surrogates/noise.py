"""How much of a fit's residual variance is noise, as opposed to lack of fit."""

from typing import NamedTuple

import numpy as np

from salib_kernel.data.replicates import estimate_pure_error
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.protocol import Surrogate


class _Ramp(NamedTuple):
    """A score that is linear between 0 at `start` and 1 at `end`, and constant outside."""

    start: float
    end: float

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.start) / (self.end - self.start), 0, 1)


# One sign of lack of fit is that much of the cross-validation MSE is estimation error: over 60% on
# rough models, and under 30% on noisy ones.
ESTIMATION_ERROR_RAMP = _Ramp(start=0.3, end=0.55)
# The other is that the error is concentrated in a few rows, and is also small.
KURTOSIS_RAMP = _Ramp(start=3.5, end=6.0)
SMALL_MSE_RAMP = _Ramp(start=0.03, end=0.01)


def compute_local_error_score(cv_residuals: np.ndarray) -> np.ndarray:
    """Return a score from 0 to 1 for a local lack of fit, from residuals (rows, outputs)."""
    cv_mse = np.mean(cv_residuals**2, axis=0) + 1e-300
    kurtosis = np.mean((cv_residuals**2 / cv_mse) ** 2, axis=0)
    return KURTOSIS_RAMP(kurtosis) * SMALL_MSE_RAMP(cv_mse)


def estimate_irreducible_variance(
    training: TrainingData, y: np.ndarray, surrogate: Surrogate
) -> np.ndarray:
    """Estimate the part of the residual variance that more runs would not explain.

    This is a heuristic. The residual variance is multiplied by one minus a lack-of-fit score, which
    is the larger of the two signs that the ramps of this module describe. If the table has
    replicates, the result is clipped to the bounds of their pure-error variance.

    Parameters
    ----------
    training
        The design, which identifies the replicates.
    y
        Shape (rows, outputs). The standardized outputs.
    surrogate
        The fit to `y`.

    Returns
    -------
    numpy.ndarray
        Shape (outputs,).
    """
    cv_mse = np.mean(surrogate.cv_residuals**2, axis=0) + 1e-300
    estimation_error_score = ESTIMATION_ERROR_RAMP(1 - surrogate.residual_variance / cv_mse)
    local_error_score = compute_local_error_score(surrogate.cv_residuals)
    lack_of_fit_score = np.maximum(estimation_error_score, local_error_score)
    variance = surrogate.residual_variance * (1 - lack_of_fit_score)

    pure_error = estimate_pure_error(training.design, y)
    if pure_error is None:
        return variance
    # Replicates that agree exactly may be duplicated rows, which say nothing about the noise.
    bounded_variance = np.clip(variance, pure_error.lower, pure_error.upper)
    return np.where(pure_error.variance > 0, bounded_variance, variance)

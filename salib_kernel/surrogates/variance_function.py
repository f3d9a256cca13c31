r"""A model of heteroscedastic noise.

At a point x with the fitted value g, the standard deviation of the noise is proportional to

.. math:: s(x, g) = (a + b g + c |g|) \, h(x).

The slopes have spike-and-slab priors. The pattern h is an expansion, or 1 unless that predicts
held-out rows. Each of the two factors is scaled to a mean square of about 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from salib_kernel.distributions.marginal import DRAW_COUNT
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.functions import BasisCache, BasisExpansion, evaluate_in_blocks

# The prior standard deviation of a nonzero slope of s. A slope is 0 with prior probability 0.5.
SLAB_SD = 0.25
# Added to the variances of g and |g|. A fit that explains less variance than this cannot predict
# the size of the noise.
REGRESSOR_RIDGE = 0.1
# The floors on the two factors of s, relative to their typical value of 1.
MIN_FITTED_VALUE_FACTOR = 0.2
MIN_PATTERN_FACTOR = 0.05
# A pattern must reduce the held-out sum of squares by this many times the variance of its target.
MIN_PATTERN_GAIN = 12.0
# On fewer rows that takes a held-out R^2 above 0.2, which absolute residuals seldom allow.
MIN_PATTERN_ROWS = 60
# The floor on the noise variance in the fit of a pattern, whose target is mostly noise.
MIN_PATTERN_NOISE_VARIANCE = 0.3


class VarianceFunctionFit(NamedTuple):
    """The result of `VarianceFunction.fit`.

    Attributes
    ----------
    function
        The fitted model.
    relative_sd
        Shape (rows,). The estimate of s at the rows that it was fitted to.
    """

    function: VarianceFunction
    relative_sd: np.ndarray


@dataclass(frozen=True, eq=False)
class VarianceFunction:
    """The relative standard deviation s. See the module for the notation.

    Attributes
    ----------
    coefficients
        Shape (1 + draws, 3). The estimate of (a, b, c), and then draws from its posterior.
    pattern
        The function h, or None if it is 1.
    """

    coefficients: np.ndarray
    pattern: BasisExpansion | None = None

    @classmethod
    def fit(
        cls,
        training: TrainingData,
        columns: list[np.ndarray],
        fitted: np.ndarray,
        residuals: np.ndarray,
    ) -> VarianceFunctionFit:
        """Fit (a, b, c), and then h to what remains.

        Parameters
        ----------
        training
            The inputs.
        columns
            For each input, its encoded values, of shape (rows,).
        fitted, residuals
            Shape (rows,). The fitted values g of a standardized output, and their residuals.

        Returns
        -------
        VarianceFunctionFit
        """
        regressors = np.array([np.ones(fitted.size), fitted, np.abs(fitted)])
        absolute_residuals = np.abs(residuals)
        coefficients = _fit_coefficients(regressors, absolute_residuals)
        relative_sd = np.maximum(coefficients[0] @ regressors, MIN_FITTED_VALUE_FACTOR)
        pattern = fit_residual_pattern(training, columns, absolute_residuals / relative_sd)
        if pattern is not None:
            relative_sd *= np.maximum(evaluate_in_blocks(pattern, columns)[0], MIN_PATTERN_FACTOR)
        return VarianceFunctionFit(cls(coefficients.astype(np.float32), pattern), relative_sd)

    def __call__(
        self,
        columns: Sequence[np.ndarray],
        cache: BasisCache,
        values: np.ndarray,
        draw_indices: np.ndarray,
    ) -> np.ndarray:
        """Evaluate s for a batch of functions.

        Parameters
        ----------
        columns, cache
            The points, and the cache of basis values.
        values
            Shape (functions, points). The value g of each function.
        draw_indices
            Shape (functions,). The row of `coefficients` that each function uses.

        Returns
        -------
        numpy.ndarray
            Shape (functions, points).
        """
        a, b, c = self.coefficients[draw_indices].T[..., None]
        relative_sd = np.maximum(a + b * values + c * np.abs(values), MIN_FITTED_VALUE_FACTOR)
        if self.pattern is None:
            return relative_sd
        return relative_sd * np.maximum(self.pattern(columns, cache), MIN_PATTERN_FACTOR)


HOMOSCEDASTIC = VarianceFunction(np.array([[1, 0, 0]], np.float32))


def _fit_coefficients(regressors: np.ndarray, absolute_residuals: np.ndarray) -> np.ndarray:
    """Regress `absolute_residuals` on the regressors.

    The regressors are first orthonormalized, so that each slope can be estimated separately.

    Parameters
    ----------
    regressors
        Shape (3, rows). The values of 1, g and ``|g|``.
    absolute_residuals
        Shape (rows,).

    Returns
    -------
    numpy.ndarray
        Shape (1 + DRAW_COUNT, 3). The estimate of (a, b, c), and then posterior draws.
    """
    gram = regressors @ regressors.T / absolute_residuals.size
    ridge = np.diag([0, REGRESSOR_RIDGE, REGRESSOR_RIDGE])
    whitening = np.linalg.inv(np.linalg.cholesky(gram + ridge))
    rng = np.random.default_rng(0)
    slopes = [
        _estimate_slope(regressor, absolute_residuals, rng)
        for regressor in whitening[1:] @ regressors
    ]
    whitened_coefficients = np.column_stack([np.ones(1 + DRAW_COUNT), *slopes])
    coefficients = whitened_coefficients @ whitening
    # Scale each function to mean square 1.
    return coefficients / np.linalg.norm(whitened_coefficients, axis=1, keepdims=True)


def _estimate_slope(x: np.ndarray, response: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    r"""Estimate the slope of ``response / mean(response)`` on `x`, under a spike-and-slab prior.

    The prior is 0 or :math:`N(0, \tau^2)` with equal probability, for tau = `SLAB_SD`. For the
    least-squares slope z with the sampling variance v, let :math:`\kappa = \tau^2 / (\tau^2 + v)`.
    The posterior is :math:`N(\kappa z, \kappa v)` with the odds
    :math:`\sqrt{1 - \kappa} \exp(\kappa z^2 / 2v)`, and otherwise 0.

    Parameters
    ----------
    x
        Shape (rows,). A centered regressor.
    response
        Shape (rows,).
    rng
        Shuffles the draws.

    Returns
    -------
    numpy.ndarray
        Shape (1 + DRAW_COUNT,). The posterior mean, and then stratified posterior draws.
    """
    centered_response = response / (response.mean() + 1e-300) - 1
    sum_of_squares = x @ x + 1e-9
    slope = x @ centered_response / sum_of_squares
    # The sampling variance is the larger of the sandwich estimate and that under a slope of 0.
    sandwich_variance = x**2 @ (centered_response - slope * x) ** 2 / sum_of_squares
    sampling_variance = max(sandwich_variance, centered_response.var()) / sum_of_squares + 1e-12

    shrinkage = SLAB_SD**2 / (SLAB_SD**2 + sampling_variance)
    log_bayes_factor = (shrinkage * slope**2 / sampling_variance + np.log1p(-shrinkage)) / 2
    inclusion_probability = special.expit(log_bayes_factor)
    posterior_mean = inclusion_probability * shrinkage * slope

    # A uniform number below the inclusion probability selects a quantile of the slab.
    uniforms = (rng.permutation(DRAW_COUNT) + 0.5) / DRAW_COUNT
    slab_probabilities = uniforms / inclusion_probability
    normal_scores = special.ndtri(slab_probabilities.clip(max=0.99))
    slab_draws = shrinkage * slope + np.sqrt(shrinkage * sampling_variance) * normal_scores
    return np.r_[posterior_mean, np.where(slab_probabilities < 1, slab_draws, 0)]


def fit_residual_pattern(
    training: TrainingData, columns: list[np.ndarray], values: np.ndarray
) -> BasisExpansion | None:
    """Fit an expansion to a statistic of the residuals, if two-fold cross-validation supports it.

    Parameters
    ----------
    training
        The inputs.
    columns
        For each input, its encoded values, of shape (rows,).
    values
        Shape (rows,). The statistic, such as the absolute value of each residual.

    Returns
    -------
    BasisExpansion or None
        The fit to all rows, scaled to mean square 1. It is None if the first fold predicts worse
        than the mean, or if the two together gain less than `MIN_PATTERN_GAIN`.
    """
    if values.size < MIN_PATTERN_ROWS:
        return None
    mean = values.mean()
    standard_deviation = values.std() + 1e-300
    y = ((values - mean) / standard_deviation)[:, None]

    def fit_rows(rows: np.ndarray | slice) -> Expansion:
        train_columns = [column[rows] for column in columns]
        return Expansion.fit(
            training.inputs, train_columns, y[rows], None, MIN_PATTERN_NOISE_VARIANCE
        )

    gain = 0.0
    for fold in range(2):
        is_test_row = np.arange(len(y)) % 2 == fold
        predictions = fit_rows(~is_test_row)([column[is_test_row] for column in columns])
        test_y = y[is_test_row]
        gain += np.sum(test_y**2 - (test_y - predictions) ** 2)
        if gain < 0:
            return None
    if gain < MIN_PATTERN_GAIN:
        return None

    expansion = fit_rows(slice(None))
    coefficients = expansion.coefficients * standard_deviation
    coefficients[0] += mean
    fitted = expansion.ridge.features.T @ coefficients
    return BasisExpansion(expansion.terms, coefficients / np.sqrt(np.mean(fitted**2)))

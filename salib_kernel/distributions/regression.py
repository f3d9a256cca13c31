"""Polynomial regression of the free inputs of an empirical block on its fixed inputs."""

from functools import cached_property

import numpy as np

from salib_kernel.distributions.empirical_rows import EmpiricalRows

# A least-squares fit, such as one with squares and products, needs this many rows for each feature.
MIN_ROWS_PER_FEATURE = 8
# This many rows determine the regression, so the others are not used in the fit.
MAX_FIT_ROWS = 4096
# A higher degree must reduce the leave-one-out error to less than this fraction.
IMPROVEMENT_RATIO = 0.9
# The lower limit of 1 - leverage, which bounds the leave-one-out residuals.
MIN_LEVERAGE_COMPLEMENT = 0.05
# A fit is exact if its leave-one-out error is below this fraction of the variance.
EXACT_FIT_TOLERANCE = 1e-18
# Directions of the Gram matrix below this fraction of its largest eigenvalue are dropped.
RANK_TOLERANCE = 1e-10


class ConditionalRegression:
    """The least-squares regression of each numeric free input on the numeric fixed inputs.

    Each response takes the degree, up to `max_degree`, that leave-one-out cross-validation selects.
    The prediction is 0 for a categorical response, and for every response if `max_degree` is 0.

    Attributes
    ----------
    rows
        The observations.
    fixed_positions, free_positions
        The positions of the predictors and of the responses.
    coefficients
        For each degree from 1, shape (free inputs, features). A response's row is 0 except at its
        selected degree.
    fitted_values
        Shape (free inputs, rows): the responses less their leverage-adjusted residuals.
    """

    def __init__(
        self,
        rows: EmpiricalRows,
        fixed_positions: list[int],
        free_positions: list[int],
        max_degree: int,
    ) -> None:
        self.rows = rows
        self.fixed_positions = fixed_positions
        self.free_positions = free_positions
        self.coefficients: list[np.ndarray] = []
        self.fitted_values = np.zeros((len(free_positions), rows.row_count))
        if max_degree > 0:
            self._fit_polynomials(max_degree)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Shape (free inputs, rows): the responses less `fitted_values`."""
        return self.rows.values[self.free_positions] - self.fitted_values

    def predict_responses(self, fixed_values: np.ndarray) -> np.ndarray:
        """Map `fixed_values` of shape (fixed inputs, points) to shape (free inputs, points)."""
        predictions = np.zeros((len(self.free_positions), fixed_values.shape[1]))
        for degree, coefficients in enumerate(self.coefficients, start=1):
            predictions += coefficients @ self._build_features(fixed_values, degree)
        return predictions

    def _fit_polynomials(self, max_degree: int) -> None:
        """Fill `coefficients` and `fitted_values`, trying the degrees in increasing order."""
        rows = self.rows
        fit_count = min(rows.row_count, MAX_FIT_ROWS)
        predictors = rows.values[self.fixed_positions]
        responses = rows.values[self.free_positions, :fit_count]
        # No degree can improve on -inf, so a categorical response is never fitted.
        is_categorical = [rows.kinds[position] == "categorical" for position in self.free_positions]
        best_errors = np.where(is_categorical, -np.inf, np.inf)
        variances = rows.standard_deviations[self.free_positions] ** 2
        exact_errors = EXACT_FIT_TOLERANCE * fit_count * variances

        for degree in range(1, max_degree + 1):
            if (best_errors < exact_errors).all():
                break
            features = self._build_features(predictors[:, :fit_count], degree)
            coefficients, residuals, leverages = _solve_least_squares(features, responses)
            leverage_complements = np.maximum(1 - leverages, MIN_LEVERAGE_COMPLEMENT)
            loo_errors = ((residuals / leverage_complements) ** 2).sum(axis=1)
            is_improved = loo_errors < IMPROVEMENT_RATIO * best_errors
            if not is_improved.any():
                continue
            best_errors[is_improved] = loo_errors[is_improved]
            self.coefficients = [lower * ~is_improved[:, None] for lower in self.coefficients]
            self.coefficients.append(coefficients * is_improved[:, None])
            # Dividing by sqrt(1 - leverage) gives the residuals the variance of a new row's error.
            fitted_values = responses - residuals / np.sqrt(leverage_complements)
            self.fitted_values[is_improved, :fit_count] = fitted_values[is_improved]
            if fit_count < rows.row_count:
                other_features = self._build_features(predictors[:, fit_count:], degree)
                predictions = self.coefficients[-1][is_improved] @ other_features
                self.fitted_values[is_improved, fit_count:] = predictions

    def _build_features(self, fixed_values: np.ndarray, degree: int) -> np.ndarray:
        """Return the monomials of the standardized numeric predictors, shape (features, points)."""
        rows = self.rows
        means = rows.means[self.fixed_positions, None]
        standard_deviations = rows.standard_deviations[self.fixed_positions, None]
        is_numeric = [rows.kinds[position] != "categorical" for position in self.fixed_positions]
        linear = ((fixed_values - means) / standard_deviations)[is_numeric]
        first, second = np.triu_indices(len(linear) if degree > 1 else 0)
        constant = np.ones((1, linear.shape[1]))
        return np.concatenate([constant, linear, linear[first] * linear[second]])


def _solve_least_squares(
    features: np.ndarray, responses: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress `responses` on possibly collinear `features`, by their Gram matrix's eigenvectors.

    Parameters
    ----------
    features
        Shape (features, rows).
    responses
        Shape (responses, rows).

    Returns
    -------
    coefficients : ndarray of shape (responses, features)
    residuals : ndarray of shape (responses, rows)
    leverages : ndarray of shape (rows,)
    """
    eigenvalues, eigenvectors = np.linalg.eigh(features @ features.T)
    is_retained = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
    whitening = (eigenvectors[:, is_retained] / np.sqrt(eigenvalues[is_retained])).T
    orthonormal_basis = whitening @ features
    leverages = np.einsum("ij,ij->j", orthonormal_basis, orthonormal_basis)
    projections = responses @ orthonormal_basis.T
    residuals = responses - projections @ orthonormal_basis
    return projections @ whitening, residuals, leverages

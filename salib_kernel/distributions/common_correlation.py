"""Partial pooling of a correlation matrix toward one correlation that all pairs have in common.

As in a two-way analysis of variance, entry (i, j) is m + a_i + a_j + e_ij. The input effects a and
the residuals e have normal priors with unknown variances, so each is shrunk as far as sampling
error explains its size.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

# With fewer inputs, the residuals have no degrees of freedom.
MIN_POOLED_INPUTS = 4


@dataclass(frozen=True, eq=False)
class CorrelationPooling:
    """The linear shrinkage of a sample correlation matrix.

    Attributes
    ----------
    sign_products
        Shape (inputs, inputs): the sign with which each pair has the common correlation.
    effect_weight, residual_weight
        The fractions of the input effects and of the residuals that the posterior mean keeps.
    common_se
        The standard error of the common correlation.
    """

    sign_products: np.ndarray
    effect_weight: float
    residual_weight: float
    common_se: float

    @classmethod
    def fit(cls, correlation: np.ndarray, sample_size: float) -> Self:
        """Estimate the shrinkage of the sample matrix `correlation` of `sample_size` rows."""
        size = len(correlation)
        sign_products = select_sign_products(correlation, sample_size)
        mean, effects, residuals = _decompose_matrix(correlation * sign_products)
        # The sampling variances under equal correlations.
        residual_variance = (1 - mean) ** 2 / sample_size
        effect_variance = residual_variance * (1 + (size - 2) * max(mean, 0))
        effect_chi_square = np.sum(np.triu(effects, k=1) ** 2) / effect_variance
        residual_chi_square = np.sum(np.triu(residuals, k=1) ** 2) / residual_variance
        return cls(
            sign_products,
            _estimate_signal_fraction(effect_chi_square, size - 1),
            _estimate_signal_fraction(residual_chi_square, size * (size - 3) / 2),
            (1 + (size - 1) * mean) * np.sqrt(residual_variance / special.comb(size, 2)),
        )

    def shrink_matrix(self, correlation: np.ndarray) -> np.ndarray:
        """Return the posterior mean, given the sample matrix `correlation`."""
        mean, effects, residuals = _decompose_matrix(correlation * self.sign_products)
        shrunk = mean + self.effect_weight * effects + self.residual_weight * residuals
        np.fill_diagonal(shrunk, 1)
        return shrunk * self.sign_products

    def compute_deviation(self, sampling_error: np.ndarray, common_score: float) -> np.ndarray:
        """Turn a draw of the matrix's `sampling_error` into one of the posterior less its mean.

        The common correlation deviates by `common_score` standard errors. It dominates the error of
        a sum, so the caller stratifies it.
        """
        _, effects, residuals = _decompose_matrix(sampling_error * self.sign_products)
        deviation = (
            np.sqrt(self.effect_weight) * effects + np.sqrt(self.residual_weight) * residuals
        )
        deviation += common_score * self.common_se
        np.fill_diagonal(deviation, 0)
        return deviation * self.sign_products


def select_sign_products(correlation: np.ndarray, sample_size: float) -> np.ndarray:
    """Return s s' for the signs s with which the inputs load on a common factor.

    They are all 1, unless those of the leading eigenvector gain more likelihood than choosing among
    all sign patterns would.
    """
    size = len(correlation)
    signs = np.where(np.linalg.eigh(correlation).eigenvectors[:, -1] < 0, -1.0, 1.0)
    upper = np.triu(correlation, k=1)
    log_ratio = sample_size * ((signs @ upper @ signs) ** 2 - upper.sum() ** 2) / size / (size - 1)
    return np.outer(signs, signs) if log_ratio > size * np.log(2) else np.ones((size, size))


def _decompose_matrix(matrix: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Return m, and the matrices a_i + a_j and e_ij, of the off-diagonal entries of `matrix`."""
    size = len(matrix)
    row_sums = matrix.sum(axis=1) - matrix.diagonal()
    mean = row_sums.mean() / (size - 1)
    input_effects = (row_sums - row_sums.mean()) / (size - 2)
    effects = np.add.outer(input_effects, input_effects)
    return mean, effects, matrix - mean - effects


def _estimate_signal_fraction(chi_square: float, degrees_of_freedom: float) -> float:
    """Return 1 - E B, where B `chi_square` is chi-square and B has a uniform prior on (0, 1)."""
    noise_fractions = np.geomspace(1e-4, 1, 1000)
    # The grid is logarithmic, which adds 1 to the exponent of B.
    log_posterior = (degrees_of_freedom / 2 + 1) * np.log(noise_fractions)
    log_posterior -= noise_fractions * chi_square / 2
    return float(1 - special.softmax(log_posterior) @ noise_fractions)

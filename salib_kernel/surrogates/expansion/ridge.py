r"""Bayesian ridge regression on a fixed set of terms.

With the feature matrix :math:`\Phi`, of shape (terms, rows), the model of each output is

.. math::

    y = \Phi^T \beta + \epsilon, \qquad
    \beta_t \sim N(0, \tau_t), \qquad
    \epsilon \sim N(0, \sigma^2 I).

Given the prior variances :math:`\tau` and the noise variance :math:`\sigma^2`, the posterior is

.. math::

    \beta \mid y \sim N(A \Phi y, \; \sigma^2 A), \qquad
    A = (\Phi \Phi^T + \operatorname{diag}(\sigma^2 / \tau))^{-1},

and the hat matrix is :math:`H = \Phi^T A \Phi`. In this module the terms include the constant,
which is the first.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from salib_kernel.binning import build_group_sum_matrix

# The prior variance of the intercept, which is diffuse for a standardized output.
INTERCEPT_PRIOR_VARIANCE = 100.0
# A squared z-score that is seldom reached by chance, even among thousands of coefficients.
MIN_SIGNIFICANT_SQUARED_Z = 12.0
# A floor on the noise variance, which keeps the system solvable when the terms interpolate.
MIN_NOISE_VARIANCE = 1e-9
# Added to the penalty, relative to the Gram matrix's diagonal, for terms that are collinear.
RELATIVE_JITTER = 1e-13


class NoiseEstimate(NamedTuple):
    """The noise of a regression.

    Attributes
    ----------
    variance
        Shape (outputs,). The variance of one row's noise.
    design_effect
        Shape (outputs,). The number of clustered rows that carry the information of one
        independent row.
    """

    variance: np.ndarray
    design_effect: np.ndarray

    def pool_outputs(self, min_variance: float) -> tuple[float, float]:
        """Return one effective noise variance and one design effect for all outputs.

        The effective variance is the mean `variance`, at least `min_variance`, times the design
        effect. With it, a regression can treat clustered rows as independent.
        """
        design_effect = float(np.average(self.design_effect, weights=self.variance))
        return max(float(self.variance.mean()), min_variance) * design_effect, design_effect


@dataclass(frozen=True, eq=False)
class BayesianRidge:
    """The part of the posterior that does not depend on y. See the module for the notation.

    Attributes
    ----------
    features
        Shape (terms, rows). The matrix Phi, whose first row is the constant.
    covariance_factor
        Shape (terms, terms). The lower triangular R with ``R.T @ R`` equal to A.
    prior_variances
        Shape (terms,). The vector tau.
    noise_variance
        The variance sigma**2.
    """

    features: np.ndarray
    covariance_factor: np.ndarray
    prior_variances: np.ndarray
    noise_variance: float

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        gram: np.ndarray,
        term_variances: np.ndarray,
        noise_variance: float,
    ) -> Self:
        """Factorize the posterior covariance by a Cholesky decomposition.

        Parameters
        ----------
        features
            Shape (terms, rows).
        gram
            Shape (terms, terms). The product ``features @ features.T``.
        term_variances
            Shape (terms - 1,). The prior variances of all coefficients but the intercept.
        noise_variance
            The variance sigma**2.
        """
        prior_variances = np.r_[INTERCEPT_PRIOR_VARIANCE, term_variances]
        penalty = noise_variance / prior_variances + RELATIVE_JITTER * gram.diagonal()
        precision = gram + np.diag(penalty)
        # The transpose has the column-major order in which LAPACK works in place.
        upper_factor = linalg.cholesky(precision.T, overwrite_a=True, check_finite=False)
        inverse_transpose, _ = lapack.dtrtri(upper_factor, overwrite_c=True)
        return cls(features, inverse_transpose.T, prior_variances, noise_variance)

    def with_noise_variance(self, noise_variance: float) -> Self:
        """Refit with the same features and prior, and another `noise_variance`."""
        gram = self.features @ self.features.T
        return self.fit(self.features, gram, self.prior_variances[1:], noise_variance)

    def solve_coefficients(self, y: np.ndarray) -> np.ndarray:
        """Return the posterior mean, of shape (terms, outputs), for `y` of (rows, outputs)."""
        return self.solve_normal_equations(self.features @ y)

    def solve_normal_equations(self, moments: np.ndarray) -> np.ndarray:
        """Return ``A @ moments``, which is the posterior mean if `moments` is ``Phi @ y``."""
        return self.covariance_factor.T @ (self.covariance_factor @ moments)

    def solve_with_relaxed_shrinkage(self, moments: np.ndarray) -> np.ndarray:
        r"""Return the coefficients of many outputs, with less shrinkage of significant ones.

        The outputs share one prior, which shrinks a term too much for an output in which that term
        is unusually large. Let :math:`\kappa_t` be the shrinkage factor, and
        :math:`z^2 = \beta_t^2 / (\sigma^2 A_{tt} \kappa_t)` the squared z-score of the unshrunk
        estimate :math:`\beta_t / \kappa_t`. Where :math:`\kappa_t > 1/2`, that estimate is
        multiplied by :math:`\max(\kappa_t, 1 - (c / z^2)^2)`, with c equal to
        `MIN_SIGNIFICANT_SQUARED_Z`.

        Parameters
        ----------
        moments
            Shape (terms, outputs). The product ``Phi @ y``.

        Returns
        -------
        numpy.ndarray
            Shape (terms, outputs).
        """
        coefficients = self.solve_normal_equations(moments)
        shrinkage = self.shrinkage_factors[:, None]
        sampling_variances = self.noise_variance * self.unscaled_variances[:, None] * shrinkage
        squared_z = np.maximum(coefficients**2 / sampling_variances, MIN_SIGNIFICANT_SQUARED_Z)
        relaxed_shrinkage = 1 - (MIN_SIGNIFICANT_SQUARED_Z / squared_z) ** 2
        multipliers = np.maximum(relaxed_shrinkage / shrinkage, 1)
        return coefficients * np.where(shrinkage > 0.5, multipliers, 1)

    @cached_property
    def unscaled_variances(self) -> np.ndarray:
        """Shape (terms,). The diagonal of A: posterior variances over the noise variance."""
        return np.einsum("ij,ij->j", self.covariance_factor, self.covariance_factor)

    @cached_property
    def shrinkage_factors(self) -> np.ndarray:
        """Shape (terms,). One minus the ratio of posterior to prior variance.

        Each is the fraction of its coefficient that remains after shrinkage.
        """
        variance_ratios = self.noise_variance * self.unscaled_variances / self.prior_variances
        return np.clip(1 - variance_ratios, 1e-9, 1 - 1e-12)

    @property
    def degrees_of_freedom(self) -> float:
        """The effective number of parameters, which is the trace of the hat matrix."""
        return self.shrinkage_factors.sum()

    @cached_property
    def leverage(self) -> np.ndarray:
        """Shape (rows,). The diagonal of the hat matrix, kept below 1."""
        # This is (R Phi)^T. A triangular product takes half the time of a general one.
        whitened = blas.dtrmm(1.0, self.covariance_factor.T, self.features.T, side=1)
        return np.minimum(np.einsum("ij,ij->i", whitened, whitened), 1 - 1e-9)

    def estimate_noise_variance(
        self, residuals: np.ndarray, clusters: np.ndarray | None
    ) -> NoiseEstimate:
        r"""Estimate the noise variance and the design effect from the fit's residuals.

        Without clusters the variance is RSS / (n - df), and the design effect is 1. With m
        clusters, a one-way ANOVA splits both RSS and df into parts between and within clusters,
        which give two mean squares. Then

        .. math::

            \sigma^2 = \frac{m \, MS_{between} + (n - m) \, MS_{within}}{n}, \qquad
            \text{design effect} = \max(MS_{between} / \sigma^2, 1).

        Parameters
        ----------
        residuals
            Shape (rows, outputs). In-sample residuals.
        clusters
            Shape (rows,). The cluster of each row, or None if the rows are independent.

        Returns
        -------
        NoiseEstimate
        """
        row_count = len(residuals)
        total_ss = np.einsum("io,io->o", residuals, residuals)
        if clusters is None:
            mean_square = total_ss / _compute_residual_df(row_count, self.degrees_of_freedom)
            variance = np.maximum(mean_square, MIN_NOISE_VARIANCE)
            return NoiseEstimate(variance, np.ones(total_ss.size))

        cluster_sizes = np.bincount(clusters)
        cluster_count = int(np.count_nonzero(cluster_sizes))
        # The rows of this matrix are the clusters' indicator vectors, scaled to unit length.
        indicators = build_group_sum_matrix(clusters, cluster_sizes[clusters] ** -0.5)

        between_ss = ((indicators @ residuals) ** 2).sum(axis=0)
        between_model_df = ((indicators @ self.features.T @ self.covariance_factor.T) ** 2).sum()
        between_ms = between_ss / _compute_residual_df(cluster_count, between_model_df)

        within_count = row_count - cluster_count
        within_ss = np.maximum(total_ss - between_ss, 0)
        within_model_df = self.degrees_of_freedom - between_model_df
        within_ms = within_ss / _compute_residual_df(within_count, within_model_df)

        pooled_ms = (cluster_count * between_ms + within_count * within_ms) / row_count
        variance = np.maximum(pooled_ms, MIN_NOISE_VARIANCE)
        return NoiseEstimate(variance, np.maximum(between_ms / variance, 1))


def _compute_residual_df(observation_count: float, model_df: float) -> float:
    """Return the residual degrees of freedom, at least 1% of the count and always positive."""
    return max(observation_count - model_df, 0.01 * observation_count, 0.01)

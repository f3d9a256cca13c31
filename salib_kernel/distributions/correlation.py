"""The posterior of a Gaussian or Student copula, and a goodness-of-fit test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.polynomial import legendre
from scipy import special
lazy from scipy import stats

from salib_kernel.distributions.blocks import Block
from salib_kernel.distributions.common_correlation import (
    MIN_POOLED_INPUTS,
    CorrelationPooling,
    select_sign_products,
)
from salib_kernel.distributions.copula import BlockLayout
from salib_kernel.distributions.departures import resample_systematic
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.marginal import DiscretizedDistribution

# The prior standard deviation of Fisher's z, for a pair whose correlation is not 0.
FISHER_Z_PRIOR_SD = 0.4
# The smallest eigenvalue of a correlation matrix that is accepted as positive definite.
MIN_EIGENVALUE = 1e-6
# From this inclusion probability, the point estimate of a correlation is not shrunk.
MIN_UNSHRUNK_PROBABILITY = 0.75
# The significance level of the tests of the shrunk matrix.
SHRINKAGE_TEST_LEVEL = 0.01
# The smooth test has degree 4 up to this many inputs, and degree 2 above it.
MAX_QUARTIC_TEST_INPUTS = 20
# The degrees of freedom of the copula, about evenly spaced in their reciprocal, and their prior.
DEGREES_OF_FREEDOM_GRID = (np.inf, 20.0, 10.0, 6.5, 5.0, 4.0, 3.0, 2.3)
DEGREES_OF_FREEDOM_PRIOR = np.array([0.72, 0.04, 0.04, 0.04, 0.04, 0.04, 0.04, 0.04])


@dataclass(frozen=True, eq=False)
class CorrelationPosterior:
    """The `CopulaPosterior` of a Gaussian or Student copula.

    Each correlation has a spike-and-slab prior, and is 0 with probability 0.5. If the rows reject
    the resulting zeros as a whole, the correlations are pooled toward a common value instead.

    Attributes
    ----------
    sample_correlation
        Shape (inputs, inputs): the sample correlation matrix of the normal scores.
    sample_size
        The effective number of independent observations.
    declared_correlation
        Shape (inputs, inputs): the correlations that are known, and NaN elsewhere.
    misspecification_probability
        1 if the goodness-of-fit test was about to reject the copula.
    degree_probabilities
        The probabilities of the leading values of `DEGREES_OF_FREEDOM_GRID`.
    """

    sample_correlation: np.ndarray
    sample_size: float
    declared_correlation: np.ndarray | None = None
    misspecification_probability: float = 0.0
    degree_probabilities: tuple[float, ...] = (1.0,)

    @cached_property
    def correlations(self) -> np.ndarray:
        """The point estimate, in which correlations that may be 0 are shrunk."""
        if self._pooling is None:
            shrunk = _shrink_correlations(self.sample_correlation, self._inclusion_probabilities)
        else:
            shrunk = self._pooling.shrink_matrix(self.sample_correlation)
        return _impose_declared_correlations(shrunk, self.declared_correlation)

    @property
    def degrees_of_freedom(self) -> float:
        """Their posterior median."""
        median_index = resample_systematic(np.array(self.degree_probabilities), 1)[0]
        return DEGREES_OF_FREEDOM_GRID[median_index]

    def fit_degrees_of_freedom(self, scores: np.ndarray, sample_size: float) -> Self:
        """Weigh the degrees of freedom by their likelihood at the estimated correlations.

        `scores` are normal scores of shape (inputs, rows), worth `sample_size` independent rows.
        """
        mean_log_densities = [
            EllipticalCopula(self.correlations, degrees).compute_log_density(scores).mean()
            for degrees in DEGREES_OF_FREEDOM_GRID
        ]
        log_likelihoods = sample_size * np.array(mean_log_densities)
        probabilities = special.softmax(np.log(DEGREES_OF_FREEDOM_PRIOR) + log_likelihoods)
        # Tail dependence raises the variance of a sample correlation by about this factor.
        variance_factor = 1 + probabilities @ (1.8 / np.array(DEGREES_OF_FREEDOM_GRID))
        return replace(
            self,
            sample_size=self.sample_size / variance_factor,
            degree_probabilities=tuple(probabilities.tolist()),
        )

    def build_block(
        self, layout: BlockLayout, marginals: Sequence[DiscretizedDistribution]
    ) -> Block:
        correlation = layout.convert_correlation(self.correlations)
        copula = EllipticalCopula(correlation, self.degrees_of_freedom)
        return copula.build_block(layout.input_indices, marginals)

    def sample_blocks(
        self,
        layout: BlockLayout,
        marginal_draws: Sequence[Sequence[DiscretizedDistribution]],
        rng: np.random.Generator,
    ) -> list[Block]:
        draw_count = len(marginal_draws)
        # The caller may replace the last draws, so the heavy-tailed ones come first.
        indices = resample_systematic(np.array(self.degree_probabilities), draw_count)[::-1]
        common_scores = special.ndtri((rng.permutation(draw_count) + 0.5) / draw_count)
        blocks: list[Block] = []
        for index, score, marginals in zip(indices, common_scores, marginal_draws, strict=True):
            correlation = self._sample_matrix(layout, score, rng)
            copula = EllipticalCopula(correlation, DEGREES_OF_FREEDOM_GRID[index])
            blocks.append(copula.build_block(layout.input_indices, marginals))
        return blocks

    def _sample_matrix(
        self, layout: BlockLayout, common_score: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw a correlation matrix of the block's inputs.

        A Wishart matrix is drawn and scaled to a unit diagonal. Each
        correlation is then kept with its inclusion probability, or pooled. The draws are made in
        the block's order, so that they do not depend on the order of the table's columns.
        """
        size = len(layout.input_indices)
        scale_matrix = make_positive_definite(layout.reorder_matrix(self.sample_correlation))
        covariance = stats.wishart.rvs(max(self.sample_size, size), scale_matrix, random_state=rng)
        correlation = _scale_to_unit_diagonal(covariance)
        if self._pooling is None:
            upper_uniforms = np.triu(rng.random((size, size)), k=1)
            inclusion_probabilities = layout.reorder_matrix(self._inclusion_probabilities)
            correlation *= upper_uniforms + upper_uniforms.T <= inclusion_probabilities
        else:
            sign_products = layout.reorder_matrix(self._pooling.sign_products)
            pooling = replace(self._pooling, sign_products=sign_products)
            deviation = pooling.compute_deviation(correlation - scale_matrix, common_score)
            correlation = layout.reorder_matrix(self.correlations) + deviation

        declared = self.declared_correlation
        if declared is not None:
            declared = layout.reorder_matrix(declared)
        return layout.apply_signs(_impose_declared_correlations(correlation, declared))

    @cached_property
    def _pooling(self) -> CorrelationPooling | None:
        """The pooling that replaces the spike-and-slab prior, if the rows reject its zeros."""
        if len(self.sample_correlation) < MIN_POOLED_INPUTS or not self._are_zeros_rejected:
            return None
        return CorrelationPooling.fit(self.sample_correlation, self.sample_size)

    @cached_property
    def _inclusion_probabilities(self) -> np.ndarray:
        """Shape (inputs, inputs): the posterior probability that each correlation is not 0."""
        probabilities = self._pairwise_probabilities
        return np.ones(probabilities.shape) if self._are_zeros_rejected else probabilities

    @cached_property
    def _pairwise_probabilities(self) -> np.ndarray:
        """The same, from each sample correlation alone."""
        fisher_z = np.arctanh(self.sample_correlation.clip(-0.999, 0.999))
        z_scores = fisher_z * np.sqrt(self.sample_size)
        log_bayes_factors = compute_correlation_log_bayes_factor(z_scores, self.sample_size)
        probabilities = special.expit(log_bayes_factors)
        np.fill_diagonal(probabilities, 1)
        return probabilities

    @cached_property
    def _are_zeros_rejected(self) -> bool:
        """Whether correlations that are individually weak are jointly significant.

        A likelihood-ratio test finds any pattern, as when a sum of the inputs is confined to an
        interval. A z-test of their sum has far more power against a common correlation.
        """
        probabilities = self._pairwise_probabilities
        shrunk = make_positive_definite(
            _shrink_correlations(self.sample_correlation, probabilities)
        )
        unshrunk = make_positive_definite(self.sample_correlation)
        eigenvalues = np.linalg.eigvals(np.linalg.solve(shrunk, unshrunk)).real
        deviance = self.sample_size * np.sum(eigenvalues - 1 - np.log(eigenvalues))
        is_shrunk = np.triu(probabilities < MIN_UNSHRUNK_PROBABILITY)
        shrunk_pair_count = max(is_shrunk.sum(), 1)
        signed = unshrunk * select_sign_products(unshrunk, self.sample_size)
        sum_chi_square = self.sample_size * signed[is_shrunk].sum() ** 2 / shrunk_pair_count
        p_values = special.chdtrc([shrunk_pair_count, 1], [deviance, sum_chi_square])
        return bool(p_values.min() < SHRINKAGE_TEST_LEVEL)


def _shrink_correlations(
    correlation: np.ndarray, inclusion_probabilities: np.ndarray
) -> np.ndarray:
    """Multiply by a factor that rises linearly from 0 at probability 0.25 to 1 at 0.75."""
    return correlation * np.clip(2 * inclusion_probabilities - 0.5, 0, 1)


def _impose_declared_correlations(
    correlation: np.ndarray, declared: np.ndarray | None
) -> np.ndarray:
    """Substitute the entries of `declared` that are not NaN, and restore positive definiteness."""
    if declared is not None:
        correlation = np.where(np.isnan(declared), correlation, declared)
    return make_positive_definite(correlation)


def compute_correlation_log_bayes_factor(z_scores: np.ndarray, sample_size: float) -> np.ndarray:
    """Compute the log Bayes factor of a nonzero correlation against a zero one.

    Parameters
    ----------
    z_scores
        Statistics that are standard normal if the correlation is 0, and otherwise have the variance
        1 + sample_size * FISHER_Z_PRIOR_SD^2.
    sample_size
        The effective number of independent observations.

    Returns
    -------
    ndarray
        The log ratio of those two normal densities, in the shape of `z_scores`.
    """
    prior_variance = sample_size * FISHER_Z_PRIOR_SD**2
    return (z_scores**2 * prior_variance / (1 + prior_variance) - np.log1p(prior_variance)) / 2


def compute_goodness_of_fit_p_value(
    scores: np.ndarray, correlation: np.ndarray, sample_size: float, fitted: bool
) -> float:
    """Test a Gaussian copula by Neyman's smooth test on the whitened normal scores.

    Under the null hypothesis the whitened scores are independent and standard normal. The
    components of the test are the means of the Legendre polynomials of their ranks, and of the
    products of those polynomials for each pair of inputs.

    Parameters
    ----------
    scores
        Shape (inputs, rows): the normal scores.
    correlation
        Shape (inputs, inputs): the correlation matrix of the copula.
    sample_size
        The effective number of independent rows.
    fitted
        Whether `correlation` was estimated from `scores`. If so, the products of two linear
        polynomials are omitted.

    Returns
    -------
    float
        The Bonferroni combination of a chi-square test of all components and a test of the largest
        one. It may exceed 1.
    """
    input_count = len(scores)
    degree = 4 if input_count <= MAX_QUARTIC_TEST_INPUTS else 2
    # Symmetric (ZCA) whitening, so that the order of the columns does not affect the result.
    eigenvalues, eigenvectors = np.linalg.eigh(make_positive_definite(correlation))
    whitening = (eigenvectors / np.sqrt(eigenvalues)) @ eigenvectors.T
    ranks = special.ndtr(whitening @ scores)

    polynomials = legendre.legvander(2 * ranks - 1, degree)[..., 1:]
    orthonormal = polynomials * np.sqrt(2 * np.arange(1, degree + 1) + 1)
    features = np.moveaxis(orthonormal, 2, 1).reshape(input_count * degree, -1)
    moments = features @ features.T / features.shape[1]
    moments = moments.reshape(input_count, degree, input_count, degree)
    first_inputs, second_inputs = np.triu_indices(input_count, k=1)
    pair_components = moments[first_inputs, :, second_inputs].reshape(first_inputs.size, -1)
    if fitted:
        pair_components = pair_components[:, 1:]

    squared_z_scores = sample_size * np.r_[pair_components.ravel(), features.mean(axis=1)] ** 2
    sum_p_value = special.chdtrc(squared_z_scores.size, squared_z_scores.sum())
    max_p_value = squared_z_scores.size * special.chdtrc(1, squared_z_scores.max())
    return 2 * float(min(sum_p_value, max_p_value))


def make_positive_definite(correlation: np.ndarray) -> np.ndarray:
    """Raise the eigenvalues of `correlation` to `MIN_EIGENVALUE`, and restore its unit diagonal.

    A matrix that has no smaller eigenvalue is returned as it is.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    if eigenvalues[0] >= MIN_EIGENVALUE:
        return correlation
    clipped_eigenvalues = np.maximum(eigenvalues, MIN_EIGENVALUE)
    return _scale_to_unit_diagonal((eigenvectors * clipped_eigenvalues) @ eigenvectors.T)


def _scale_to_unit_diagonal(covariance: np.ndarray) -> np.ndarray:
    """Return the correlation matrix of `covariance`."""
    variances = covariance.diagonal()
    return covariance / np.sqrt(np.outer(variances, variances))

"""The Student t copula of any number of inputs, and its limit, the Gaussian copula.

The *scores* x of d inputs have a multivariate t distribution with the correlation matrix R and v
degrees of freedom. Their squared Mahalanobis distance q = x' R^-1 x is d times an F(d, v) variable,
whereas that of normal scores is chi-square. So the two copulas differ by a radial transform.

Given k of the scores, the residual of the others from their regression has v + k degrees of
freedom, and its squared scale is multiplied by (1 + q / v) / (1 + k / v), with the q of those k.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import special
lazy from scipy import stats

from salib_kernel.distributions.blocks import (
    BlockSample,
    ParametricBlock,
    mask_impossible_points,
    sample_ranks,
)
from salib_kernel.distributions.marginal import DiscretizedDistribution

# Conditioning values are treated as impossible if their deviance exceeds this value.
MAX_COPULA_DEVIANCE = 9.0
# If two draws tie with a lower probability, a value determines about 99% of its score's variance.
MIN_TIE_PROBABILITY = 0.04
# The number of Gibbs sweeps, after which scores are nearly independent of their initial values.
GIBBS_SWEEP_COUNT = 4
# The normal scores at which the quantile functions are tabulated, since they are slow to evaluate.
_TABLE_SCORES = np.linspace(-6, 6, 513)
_TABLE_RANKS = special.ndtr(_TABLE_SCORES)


@dataclass(frozen=True, eq=False)
class EllipticalCopula:
    """A Gaussian or Student t copula. Its methods take scores of shape (inputs, points).

    Attributes
    ----------
    correlation
        Shape (inputs, inputs): the correlation matrix of the scores.
    degrees_of_freedom
        Infinite for the Gaussian copula.
    """

    correlation: np.ndarray
    degrees_of_freedom: float = np.inf

    @property
    def is_gaussian(self) -> bool:
        """Whether the scores are normal."""
        return self.degrees_of_freedom == np.inf

    def build_block(
        self, input_indices: tuple[int, ...], marginals: Sequence[DiscretizedDistribution]
    ) -> EllipticalCopulaBlock:
        """Join `marginals` by this copula."""
        return EllipticalCopulaBlock(input_indices, marginals, self)

    def select_positions(self, positions: list[int]) -> Self:
        """Return the copula of the inputs at `positions`."""
        return replace(self, correlation=self.correlation[np.ix_(positions, positions)])

    def convert_from_normal(self, normal_scores: np.ndarray) -> np.ndarray:
        """Return the scores that have the ranks of `normal_scores`."""
        if self.is_gaussian:
            return normal_scores
        return np.interp(normal_scores, _TABLE_SCORES, _tabulate_t_scores(self.degrees_of_freedom))

    def convert_to_normal(self, scores: np.ndarray) -> np.ndarray:
        """Return the normal scores that have the ranks of `scores`."""
        if self.is_gaussian:
            return scores
        return np.interp(scores, _tabulate_t_scores(self.degrees_of_freedom), _TABLE_SCORES)

    def compute_squared_distances(self, scores: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distance of each point."""
        return (scores * (np.linalg.inv(self.correlation) @ scores)).sum(axis=0)

    def compute_residual_scale(self, scores: np.ndarray) -> np.ndarray | float:
        """Return the factor by which `scores` change the scale of any other score's residual."""
        if self.is_gaussian:
            return 1.0
        distances = self.compute_squared_distances(scores)
        degrees = self.degrees_of_freedom
        return np.sqrt((degrees + distances) / (degrees + len(scores)))

    def compute_log_density(self, normal_scores: np.ndarray) -> np.ndarray:
        """Return the log density of the copula at the ranks of each point."""
        scores = self.convert_from_normal(normal_scores)
        if self.is_gaussian:
            deviance = self.compute_squared_distances(scores) - (scores**2).sum(axis=0)
            return -(deviance + np.linalg.slogdet(self.correlation).logabsdet) / 2
        joint = stats.multivariate_t(shape=self.correlation, df=self.degrees_of_freedom)
        return joint.logpdf(scores.T) - stats.t.logpdf(scores, self.degrees_of_freedom).sum(axis=0)

    def remove_tail_dependence(self, normal_scores: np.ndarray) -> np.ndarray:
        """Transform a sample of this copula to one of the Gaussian with the same `correlation`."""
        if self.is_gaussian:
            return normal_scores
        scores = self.convert_from_normal(normal_scores)
        distances = np.maximum(self.compute_squared_distances(scores), 1e-300)
        survival = special.fdtrc(len(scores), self.degrees_of_freedom, distances / len(scores))
        return scores * np.sqrt(special.chdtri(len(scores), survival) / distances)

    def resample_scores(
        self,
        scores: np.ndarray,
        independent_scores: np.ndarray,
        marginals: Sequence[DiscretizedDistribution],
    ) -> np.ndarray:
        """Redraw `scores` given the values to which `marginals` map them.

        This is Gibbs sampling of the truncated distribution. It preserves the distribution of the
        scores, and one sweep is an exact draw if only one marginal has point masses. The scores of
        a marginal with few ties are unchanged.

        `independent_scores` are other draws of the copula. They supply the last sweep's randomness,
        which keeps a low discrepancy.
        """
        bounds = {
            position: self._find_score_bounds(marginal, scores[position])
            for position, marginal in enumerate(marginals)
            if marginal.mass @ marginal.mass > MIN_TIE_PROBABILITY
        }
        if not bounds:
            return scores
        warmup_count = GIBBS_SWEEP_COUNT - 1 if len(bounds) > 1 else 0
        warmup_uniforms = np.random.default_rng(0).random((warmup_count, *scores.shape))
        normal_scores = self.remove_tail_dependence(self.convert_to_normal(independent_scores))
        whitened_scores = np.linalg.inv(np.linalg.cholesky(self.correlation)) @ normal_scores
        precision = np.linalg.inv(self.correlation)
        conditional = replace(self, degrees_of_freedom=self.degrees_of_freedom + len(scores) - 1)
        scores = scores.copy()
        for uniforms in [*warmup_uniforms, special.ndtr(whitened_scores)]:
            for position, score_bounds in bounds.items():
                others = [other for other in range(len(scores)) if other != position]
                variance = 1 / precision[position, position]
                mean = scores[position] - variance * precision[position] @ scores
                scale_factor = self.select_positions(others).compute_residual_scale(scores[others])
                scale = np.sqrt(variance) * scale_factor
                residual_bounds = conditional.convert_to_normal((score_bounds - mean) / scale)
                lower, upper = special.ndtr(residual_bounds)
                ranks = np.clip(lower + uniforms[position] * (upper - lower), 1e-12, 1 - 1e-12)
                draws = mean + scale * conditional.convert_from_normal(special.ndtri(ranks))
                scores[position] = draws.clip(*score_bounds)
        return scores

    def _find_score_bounds(
        self, marginal: DiscretizedDistribution, scores: np.ndarray
    ) -> np.ndarray:
        """Return the ends, shape (2, points), of the interval that has the value of each score."""
        normal_thresholds = special.ndtri(np.cumsum(marginal.mass[:-1]).clip(max=1))
        thresholds = self.convert_from_normal(normal_thresholds)
        node_indices = np.searchsorted(thresholds, scores)
        return np.r_[-np.inf, thresholds, np.inf][[node_indices, node_indices + 1]]


@dataclass(frozen=True, eq=False)
class EllipticalCopulaBlock(ParametricBlock):
    """A `Block` of `marginals` that are joined by `copula`.

    The state of a sample is its scores, of shape (block inputs, points).
    """

    input_indices: tuple[int, ...]
    marginals: Sequence[DiscretizedDistribution]
    copula: EllipticalCopula
    _slope_cache: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def gaussian_correlation(self) -> np.ndarray | None:
        return self.copula.correlation if self.copula.is_gaussian else None

    def transform_uniform(self, uniform_samples: np.ndarray) -> BlockSample:
        normal_scores = special.ndtri(uniform_samples)
        scores = np.linalg.cholesky(self.copula.correlation) @ normal_scores
        if not self.copula.is_gaussian:
            radial_table = _tabulate_radial_factors(len(scores), self.copula.degrees_of_freedom)
            scores *= np.interp((normal_scores**2).sum(axis=0), *radial_table)
        columns = [self._compute_values(position, row) for position, row in enumerate(scores)]
        return BlockSample(columns, scores)

    def resample_conditional(
        self, sample_a: BlockSample, sample_b: BlockSample, fixed_positions: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Condition the scores by Matheron's rule.

        With a and b the scores of the two samples, and B = R[free, fixed] R[fixed, fixed]^-1, the
        free scores are B a[fixed] + s (b[free] - B b[fixed]), where s is the ratio of the residual
        scales. A value with a point mass does not determine its score, so a[fixed] is first redrawn
        given the values.
        """
        fixed = list(fixed_positions)
        free = sorted(set(range(len(self.input_indices))) - set(fixed))
        copula = self.copula.select_positions(fixed)
        if fixed_positions not in self._slope_cache:
            slopes = np.linalg.solve(copula.correlation, self.copula.correlation[fixed][:, free]).T
            self._slope_cache[fixed_positions] = slopes
        marginals = [self.marginals[position] for position in fixed]
        scores_b = sample_b.state[fixed]
        scores_a = copula.resample_scores(sample_a.state[fixed], scores_b, marginals)
        ratio = copula.compute_residual_scale(scores_a) / copula.compute_residual_scale(scores_b)
        shifts = self._slope_cache[fixed_positions] @ (scores_a - ratio * scores_b)
        columns = list(sample_a.columns)
        for position, scores in zip(free, ratio * sample_b.state[free] + shifts, strict=True):
            columns[position] = self._compute_values(position, scores)
        return columns

    def sample_conditional(
        self, fixed_values: Mapping[int, np.ndarray], base_sample: BlockSample
    ) -> list[np.ndarray]:
        columns = list(base_sample.columns)
        normal_scores = self.copula.convert_to_normal(base_sample.state).copy()
        for position, values in fixed_values.items():
            uniforms = special.ndtr(normal_scores[position])
            ranks = sample_ranks(self.marginals[position], values, uniforms)
            columns[position] = values
            normal_scores[position] = special.ndtri(ranks.clip(1e-9, 1 - 1e-9))
        fixed = sorted(fixed_values)
        sample = BlockSample(columns, self.copula.convert_from_normal(normal_scores))
        columns = self.resample_conditional(sample, base_sample, tuple(fixed))

        # The deviance is -2 log of the copula's density, without the factor of its determinant.
        copula = self.copula.select_positions(fixed)
        log_determinant = np.linalg.slogdet(copula.correlation).logabsdet
        deviance = -2 * copula.compute_log_density(normal_scores[fixed]) - log_determinant
        return mask_impossible_points(columns, deviance > MAX_COPULA_DEVIANCE)

    def replace_marginals(self, marginals: Sequence[DiscretizedDistribution]) -> Self:
        return replace(self, marginals=marginals)

    def _compute_values(self, position: int, scores: np.ndarray) -> np.ndarray:
        """Return the values of the input at `position` that have these `scores`."""
        normal_scores = self.copula.convert_to_normal(scores)
        return self.marginals[position].transform_normal_scores(normal_scores)


@lru_cache(maxsize=16)
def _tabulate_t_scores(degrees_of_freedom: float) -> np.ndarray:
    return special.stdtrit(degrees_of_freedom, _TABLE_RANKS)


@lru_cache(maxsize=64)
def _tabulate_radial_factors(
    input_count: int, degrees_of_freedom: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return squared norms of normal vectors, and the factors that make those t vectors."""
    normal_distances = special.chdtri(input_count, _TABLE_RANKS[::-1])
    t_distances = input_count * special.fdtri(input_count, degrees_of_freedom, _TABLE_RANKS)
    return normal_distances, np.sqrt(t_distances / normal_distances)

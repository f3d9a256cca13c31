"""Noise of one shape, whose size may vary: the simplest conditional distribution of an output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.distributions.marginal import DRAW_COUNT, DiscretizedDistribution
from salib_kernel.distributions.residuals import estimate_residual_distribution
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.functions import BasisCache, FunctionBatch
from salib_kernel.surrogates.variance_function import HOMOSCEDASTIC, VarianceFunction

# A smaller noise variance, for a standardized output, is treated as 0.
MIN_NOISE_VARIANCE = 1e-7
# The multiples of sigma over which the likelihood is maximized. Residuals at the fitted rows are
# smaller than the noise, and a part of them may have been attributed to lack of fit.
PROFILED_SCALE_RATIOS = np.geomspace(0.7, 1.4, 21)
# The floor on a row's probability, for a row beyond the end of the error distribution.
OUTLIER_PROBABILITY = 1e-9
# The arithmetic operations for each function that has noise, at one point.
COST_PER_NOISY_FUNCTION = 20

# Tail probabilities are tabulated on a grid that is uniform in arcsinh of the standardized noise.
_TAIL_GRID_LIMIT = 6.0
_TAIL_GRID_STEPS = 4096
_TAIL_GRID = np.sinh(np.linspace(-_TAIL_GRID_LIMIT, _TAIL_GRID_LIMIT, _TAIL_GRID_STEPS + 1))
_STANDARD_NORMAL = DiscretizedDistribution.from_quantiles(
    np.array([-5.0, 5.0]), np.array([-5.0, 5.0])
)


class _TailTables(NamedTuple):
    """The lower and upper tail probabilities on `_TAIL_GRID`, of all distributions in turn."""

    lower: np.ndarray
    upper: np.ndarray


@dataclass(frozen=True, eq=False)
class LocationScaleNoise:
    r"""A `ConditionalDistribution` whose error has the same shape everywhere.

    .. math:: Y = f(x) + \sigma \, s(x, f(x)) \, \epsilon

    Here s is the variance function, and the error :math:`\epsilon` has mean 0 and a variance of
    about 1.

    Attributes
    ----------
    scales
        Shape (functions,). The factor sigma of each function.
    draw_indices
        Shape (functions,). The version of s and of the error distribution that each function uses:
        0 for the estimate, and a positive index for a posterior draw.
    row_errors
        Shape (rows,). The residuals that it was fitted to, over s.
    error_distributions
        The estimated distribution of the error, and then its posterior draws.
    variance_function
        The relative standard deviation s.
    """

    scales: np.ndarray
    draw_indices: np.ndarray
    row_errors: np.ndarray
    error_distributions: Sequence[DiscretizedDistribution] = (_STANDARD_NORMAL,)
    variance_function: VarianceFunction = HOMOSCEDASTIC

    @classmethod
    def fit(
        cls,
        training: TrainingData,
        columns: list[np.ndarray],
        y: np.ndarray,
        residuals: np.ndarray,
        variance: float,
    ) -> Self:
        """Fit the noise of one function to its residuals.

        Parameters
        ----------
        training
            The inputs.
        columns
            For each input, its encoded values, of shape (rows,).
        y, residuals
            Shape (rows,). The standardized output and the residuals at those rows.
        variance
            The value of sigma**2. The residuals determine only s and the error distribution.
        """
        residuals = residuals.astype(float)
        draw_indices = np.zeros(1, np.intp)
        if variance <= MIN_NOISE_VARIANCE or np.abs(residuals).std() == 0:
            return cls(np.zeros(1), draw_indices, residuals)
        variance_function, relative_sd = VarianceFunction.fit(
            training, columns, y - residuals, residuals
        )
        errors = residuals / relative_sd
        distributions = _fit_error_distributions(errors)
        return cls(np.sqrt([variance]), draw_indices, errors, distributions, variance_function)

    @property
    def input_indices(self) -> frozenset[int]:
        pattern = self.variance_function.pattern
        return frozenset() if pattern is None else pattern.input_indices

    @property
    def cost(self) -> float:
        pattern = self.variance_function.pattern
        pattern_cost = 0.0 if pattern is None else pattern.cost
        return pattern_cost + COST_PER_NOISY_FUNCTION * int(np.count_nonzero(self.scales))

    @property
    def has_selection_error(self) -> bool:
        return False

    @property
    def models_censoring(self) -> bool:
        return False

    def to_replicates(
        self, functions: FunctionBatch, variance_ratios: np.ndarray, added_variances: np.ndarray
    ) -> Self:
        draw_indices = np.zeros(functions.count, np.intp)
        draws = np.arange(1, 1 + DRAW_COUNT)
        draw_indices[draws] = draws % len(self.error_distributions)
        scales = np.sqrt(self.scales**2 * variance_ratios + added_variances)
        return replace(self, scales=scales, draw_indices=draw_indices)

    def compute_standard_deviation(
        self, columns: Sequence[np.ndarray], cache: BasisCache, values: np.ndarray
    ) -> np.ndarray:
        """Return ``sigma * s``, of shape (functions, points). It is always positive."""
        relative_sd = self.variance_function(columns, cache, values, self.draw_indices)
        return (self.scales[:, None].astype(np.float32) + np.float32(1e-20)) * relative_sd

    def sample_outputs(
        self,
        columns: Sequence[np.ndarray],
        cache: BasisCache,
        values: np.ndarray,
        uniforms: np.ndarray,
    ) -> np.ndarray:
        if not self.scales.any():
            return values
        used_draws, function_draws = np.unique(self.draw_indices, return_inverse=True)
        errors = np.array(
            [self.error_distributions[draw].compute_quantiles(uniforms) for draw in used_draws],
            np.float32,
        )
        standard_deviations = self.compute_standard_deviation(columns, cache, values)
        return values + standard_deviations * errors[function_draws]

    def compute_exceedance_probability(
        self,
        columns: Sequence[np.ndarray],
        cache: BasisCache,
        values: np.ndarray,
        threshold: np.ndarray | float,
        side: float,
    ) -> np.ndarray:
        margins = np.asarray(threshold, np.float32) - values
        is_exceeded = margins < 0 if side > 0 else margins > 0
        probabilities = is_exceeded.astype(np.float32)
        noisy = np.flatnonzero(self.scales)
        if not noisy.size:
            return probabilities

        model = replace(self, scales=self.scales[noisy], draw_indices=self.draw_indices[noisy])
        standard_deviations = model.compute_standard_deviation(columns, cache, values[noisy])
        grid_indices = _find_nearest_grid_indices(margins[noisy] / standard_deviations)
        table = self._tail_tables.upper if side > 0 else self._tail_tables.lower
        table_offsets = model.draw_indices[:, None] * _TAIL_GRID.size
        probabilities[noisy] = table.take(grid_indices + table_offsets)
        return probabilities

    def compute_noise_scores(self, rng: np.random.Generator) -> np.ndarray:
        return self.row_errors

    def compute_log_likelihood(
        self, columns: Sequence[np.ndarray], fitted: np.ndarray, bounds: np.ndarray
    ) -> float:
        """Return the log probability that each output lies in its interval, at the best sigma.

        `fitted` holds f at `columns`, with shape (rows,), and `bounds` has shape (2, rows).
        """
        (standard_deviation,) = self.compute_standard_deviation(columns, BasisCache(), fitted[None])
        distribution = self.error_distributions[0]
        errors = (bounds - fitted) / standard_deviation / PROFILED_SCALE_RATIOS[:, None, None]
        cdf = np.interp(errors, distribution.nodes, distribution.ranks, left=0, right=1)
        probabilities = cdf[:, 1] - cdf[:, 0] + OUTLIER_PROBABILITY
        return float(np.log(probabilities).sum(axis=1).max())

    @cached_property
    def _tail_tables(self) -> _TailTables:
        cdf = np.concatenate(
            [
                np.interp(_TAIL_GRID, distribution.nodes, distribution.ranks, left=0, right=1)
                for distribution in self.error_distributions
            ]
        )
        return _TailTables(cdf.astype(np.float32), (1 - cdf).astype(np.float32))


def _find_nearest_grid_indices(errors: np.ndarray) -> np.ndarray:
    """Return the index of the point of `_TAIL_GRID` that is nearest to each standardized error."""
    positions = np.arcsinh(errors).clip(-_TAIL_GRID_LIMIT, _TAIL_GRID_LIMIT)
    steps_per_unit = np.float32(_TAIL_GRID_STEPS / 2 / _TAIL_GRID_LIMIT)
    # The offset is the index of 0, plus one half so that the truncation rounds.
    return (positions * steps_per_unit + (_TAIL_GRID_STEPS + 1) / 2).astype(np.intp)


def _fit_error_distributions(errors: np.ndarray) -> list[DiscretizedDistribution]:
    """Return the estimated distribution of the standardized `errors`, and then posterior draws.

    All have mean 0, and the interquartile range of the estimate over the standard deviation of
    `errors`. Scaling each draw to unit variance would let its tails change the width of its center.
    """
    estimate, draws = estimate_residual_distribution(errors)
    quartiles = np.array([0.25, 0.75])
    target_iqr = np.ptp(estimate.compute_quantiles(quartiles)) / errors.std()

    def standardize_distribution(distribution: DiscretizedDistribution) -> DiscretizedDistribution:
        iqr = np.ptp(distribution.compute_quantiles(quartiles))
        factor = target_iqr / iqr if target_iqr and iqr else 1 / errors.std()
        mean = distribution.mass @ distribution.nodes
        return DiscretizedDistribution((distribution.nodes - mean) * factor, distribution.mass)

    return [standardize_distribution(distribution) for distribution in (estimate, *draws)]

"""Prediction intervals for the output at a point, by conformal prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from salib_kernel.inference.extrapolation import compute_second_difference
from salib_kernel.inference.replicates import (
    EXTRAPOLATION_REPLICATES,
    POSTERIOR_REPLICATES,
    build_replicates,
)
from salib_kernel.surrogates.conditional_distribution import MAX_NOISE_ROWS
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BasisCache, FunctionBatch
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.location_scale import MIN_NOISE_VARIANCE, LocationScaleNoise

# At least this fraction of the cross-validated MSE is attributed to residual variance, however
# large the posterior variance is.
MIN_RESIDUAL_FRACTION = 0.5
# If noise is this fraction of that MSE, the interval follows its conditional distribution.
MIN_NOISE_FRACTION = 0.6
# A quantile is found by this many bisections of the arcsinh of its distance from the prediction,
# in standard deviations of the noise, between minus and plus the limit.
BISECTION_COUNT = 20
BISECTION_LIMIT = 8.0
# The smallest tail probability that a conditional distribution resolves.
MIN_TAIL_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class PredictionInterval:
    r"""An interval that contains the surrogate's prediction, in standardized units.

    If the error is mostly noise, the bounds are quantiles of its conditional distribution. Their
    tail probability is (1 - c) / 2, or less if more of the held-out rows would lie outside
    (Chernozhukov, Wuthrich and Zhu, 2021).

    Otherwise the interval is symmetric. The predictive standard deviation
    :math:`s(x) = \sqrt{v(x) + \sigma^2(x)}` combines the mean squared deviation v of the posterior
    draws from the prediction, and a heteroscedastic residual variance. The nonconformity scores are
    :math:`|r_i| / s(x_i)`, for n cross-validation residuals.
    At the confidence level c, the half-width is

    .. math:: \sqrt{(\max(q, z) \, s(x))^2 + (z \, b(x))^2} .

    Here q is the score of rank :math:`\min(\lfloor c (n + 1) \rfloor + 1, n)`, z is the normal
    quantile at (1 + c) / 2, and b is an allowance for extrapolation. The same residuals also fit s,
    so the finite-sample guarantee of split conformal prediction holds only approximately.

    Attributes
    ----------
    fit, output
        The surrogate, and the output's column in it.
    """

    fit: SurrogateFit
    output: int

    def compute_margins(self, columns: Sequence[np.ndarray], conf_level: float) -> np.ndarray:
        """Return the distances of the lower and upper bound from the prediction, as (2, points)."""
        normal_quantile = special.ndtri((1 + conf_level) / 2)
        if self._is_mostly_noise:
            margins = self._compute_noise_margins(columns, conf_level)
            # The held-out rows have calibrated the average posterior variance.
            variances = self._compute_posterior_variance(columns) - self._mean_posterior_variance
            margins = np.hypot(margins, normal_quantile * np.sqrt(variances.clip(0)))
        else:
            calibration_sd = self._compute_predictive_sd(self._calibration_columns)
            scores = np.abs(self._calibration_residuals) / calibration_sd
            factor = max(_select_conformal_score(scores, conf_level), normal_quantile)
            margins = np.tile(factor * self._compute_predictive_sd(columns), (2, 1))
        return np.hypot(margins, normal_quantile * self._compute_extrapolation_allowance(columns))

    @property
    def _is_mostly_noise(self) -> bool:
        noise_variance = self.fit.irreducible_variance[self.output]
        min_variance = max(MIN_NOISE_FRACTION * self.fit.cv_mse[self.output], MIN_NOISE_VARIANCE)
        is_binary = self.fit.ensemble.output_types[self.output].is_binary
        return bool(noise_variance > min_variance) and not is_binary

    def _compute_noise_margins(
        self, columns: Sequence[np.ndarray], conf_level: float
    ) -> np.ndarray:
        """Return the distances of two conditional quantiles from the prediction, as (2, points)."""
        noise = self.fit.get_conditional_distribution(self.output)
        y = self.fit.ensemble.y[self.fit.training.test_indices[:MAX_NOISE_ROWS], self.output]
        held_out_predictions = (y - self._calibration_residuals)[None].astype(np.float32)
        (upper_tails,) = noise.compute_exceedance_probability(
            self._calibration_columns, BasisCache(), held_out_predictions, y, 1
        )
        conformal_tail = -_select_conformal_score(
            -np.minimum(upper_tails, 1 - upper_tails), conf_level
        )
        tail_probability = np.clip(conformal_tail, MIN_TAIL_PROBABILITY, (1 - conf_level) / 2)

        predictions = self._predict(columns)[None].astype(np.float32)
        noise_sd = np.sqrt(self.fit.irreducible_variance[self.output])
        cache = BasisCache(columns)
        margins = []
        for side in (-1, 1):
            position = np.zeros(predictions.size)
            for step in BISECTION_LIMIT / 2 ** np.arange(1, 1 + BISECTION_COUNT):
                bounds = predictions[0] + side * noise_sd * np.sinh(position)
                (tails,) = noise.compute_exceedance_probability(
                    columns, cache, predictions, bounds, side
                )
                position += np.where(tails > tail_probability, step, -step)
            margins.append(noise_sd * np.sinh(position.clip(0)))
        return np.array(margins)

    @cached_property
    def _mean_posterior_variance(self) -> float:
        return float(self._compute_posterior_variance(self._calibration_columns).mean())

    @cached_property
    def _replicates(self) -> FunctionBatch:
        return build_replicates(self.fit, slice(self.output, self.output + 1)).functions

    @cached_property
    def _calibration_columns(self) -> list[np.ndarray]:
        training = self.fit.training
        return get_input_values(training.inputs, training.test_indices[:MAX_NOISE_ROWS])

    @cached_property
    def _calibration_residuals(self) -> np.ndarray:
        return self.fit.ensemble.cv_residuals[:MAX_NOISE_ROWS, self.output]

    @cached_property
    def _residual_model(self) -> LocationScaleNoise:
        """The model of sigma(x): the part of the cross-validated MSE that v does not explain."""
        residuals = self._calibration_residuals
        cv_mse = float(np.mean(residuals**2)) + 1e-20
        variance = max(cv_mse - self._mean_posterior_variance, MIN_RESIDUAL_FRACTION * cv_mse)
        rows = self.fit.training.test_indices[:MAX_NOISE_ROWS]
        y = self.fit.ensemble.y[rows, self.output]
        return LocationScaleNoise.fit(
            self.fit.training, self._calibration_columns, y, residuals, variance
        )

    def _predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        return self.fit.ensemble.predict(columns)[:, self.output]

    def _compute_posterior_variance(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return v(x), with shape (points,)."""
        values = self._replicates.evaluate(columns)
        return np.mean((values[POSTERIOR_REPLICATES] - values[0]) ** 2, axis=0, dtype=float)

    def _compute_predictive_sd(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return s(x), with shape (points,)."""
        (residual_sd,) = self._residual_model.compute_standard_deviation(
            columns, BasisCache(), self._predict(columns)[None]
        )
        return np.sqrt(self._compute_posterior_variance(columns) + residual_sd**2 + 1e-20)

    def _compute_extrapolation_allowance(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return b(x), with shape (points,).

        It is the largest absolute deviation of an extrapolation replicate from the prediction. If x
        lies outside the bounding box of the rows, by the vector d, it is at least the absolute
        second differences of the prediction with step d that end at the box and at x.
        """
        values = self._replicates.evaluate(columns)
        deviations = np.abs(values[EXTRAPOLATION_REPLICATES] - values[0])
        max_deviation = deviations.max(axis=0, initial=0)

        observed_columns = get_input_values(self.fit.training.inputs, slice(None))
        boundary = [
            column.clip(observed.min(), observed.max())
            for column, observed in zip(columns, observed_columns, strict=True)
        ]
        if all(map(np.array_equal, columns, boundary, strict=True)):
            return max_deviation
        one_step_further = [
            2 * column - clipped for column, clipped in zip(columns, boundary, strict=True)
        ]
        second_differences = [
            compute_second_difference(self._predict, columns, boundary),
            compute_second_difference(self._predict, one_step_further, columns),
        ]
        return np.maximum(max_deviation, np.abs(second_differences).max(axis=0))


def _select_conformal_score(scores: np.ndarray, conf_level: float) -> float:
    """Return the score of rank min(floor(c (n + 1)) + 1, n) among n `scores`, at the level c."""
    return float(np.sort(scores)[min(int(conf_level * (scores.size + 1)), scores.size - 1)])

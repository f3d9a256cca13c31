r"""The kernel check: every estimate of a surrogate is compared with one from the rows alone.

Two estimates differ by the gap g. With the margins m and m' that their intervals at three standard
errors have towards each other, and a negligible difference t, their z-score is

.. math:: z = 3 |g| / \sqrt{m^2 + m'^2 + t^2}

An output's score is the largest z-score of its quantities, with a Bonferroni correction. As the
score rises, each interval first extends to cover that of the rows. Then the estimate moves to
theirs, and the other bound follows it. All three are continuous in the score.

Two estimates can also be *pooled*. With the widths d and d' of their intervals, the rows' then has
at least the weight d^k / (d^k + d'^k), so the result is never much wider than the narrower one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from salib_kernel.inference.intervals import Interval
from salib_kernel.inference.row_estimates import RowSample
from salib_kernel.surrogates.fit import SurrogateFit

# Intervals are compared at this critical value, so that no estimate depends on `conf_level`.
REFERENCE_CRITICAL_VALUE = 3.0
# The negligible difference t, over the scale of a quantity. The bias of smoothing does not vanish
# as fast as the standard error does, so a long table would otherwise always be in conflict.
NEGLIGIBLE_DIFFERENCE = 0.015
# The scores over which the interval extends, and over which the estimate moves.
EXTENSION_SCORES = (2.0, 3.25)
SHIFT_SCORES = (2.5, 4.0)
# The exponent k. Inverse variances, with k = 2, would add the rows' error to a surrogate that is
# far more accurate than its interval says, as most are on deterministic models.
POOLING_EXPONENT = 6
# A larger score is a clear conflict.
MAX_CONSISTENT_SCORE = 3.25
# A surrogate with the relative mean squared error e errs by at most sqrt(e n) standard errors of a
# mean of n rows. This multiple of that allows for the error of e.
MAX_ERROR_MULTIPLE = 2.0
# A quantity that the rows do not estimate may err by this multiple of the largest gap.
UNMEASURED_ERROR_MULTIPLE = 2.0


class IntervalEstimate(Protocol):
    """Point estimates that have an interval at any confidence level."""

    def compute_interval(self, critical_value: float) -> Interval:
        """Return the estimates and their bounds, with the outputs on the last axis."""


class EstimatePair(NamedTuple):
    """Two estimates of the same quantities.

    Attributes
    ----------
    surrogate, rows
        The estimates with and without the surrogate. A quantity that is NaN is not compared.
    scale
        The unit in which a gap is small or large.
    max_score
        Shape (outputs,). The largest z-score that an error of the surrogate could explain.
    """

    surrogate: IntervalEstimate
    rows: IntervalEstimate
    scale: np.ndarray | float = 1.0
    max_score: np.ndarray | float = np.inf


@dataclass(frozen=True, eq=False)
class IntervalFunction:
    """An `IntervalEstimate` whose interval a `function` of the critical value computes."""

    function: Callable[[float], Interval]

    def compute_interval(self, critical_value: float) -> Interval:
        """Return the value of `function`."""
        return self.function(critical_value)


@dataclass(frozen=True, eq=False)
class KernelCheck:
    """The outcome of the check. The arrays have shape (outputs,).

    Attributes
    ----------
    score
        The corrected z-score, or NaN if nothing could be compared.
    largest_gap
        The largest gap of any quantity, over its scale.
    min_row_weight
        The weight that the rows' estimates have even if they agree with the surrogate's, after
        `pool_estimates`.
    """

    score: np.ndarray
    largest_gap: np.ndarray
    min_row_weight: np.ndarray | float = 0.0

    @classmethod
    def from_comparisons(cls, comparisons: Sequence[EstimatePair]) -> Self:
        """Score each output on all of `comparisons`."""
        z_scores, gaps = zip(*map(_compare_estimates, comparisons), strict=True)
        all_z_scores = np.concatenate(z_scores)
        comparison_count = np.isfinite(all_z_scores).sum(axis=0)
        log_tail = special.log_ndtr(-np.fmax.reduce(all_z_scores, axis=0))
        log_tail += np.log(comparison_count.clip(1))
        score = np.abs(special.ndtri_exp(np.minimum(log_tail, np.log(0.5))))
        return cls(score, np.nan_to_num(np.concatenate(gaps)).max(axis=0))

    @property
    def changes_results(self) -> bool:
        """Whether the intervals of any output change."""
        return bool(np.any((self.score > EXTENSION_SCORES[0]) | (self.min_row_weight > 0)))

    def pool_estimates(self, pair: EstimatePair) -> Self:
        """Return the check with the `min_row_weight` that the widths of `pair` give each output."""
        intervals = [
            estimate.compute_interval(REFERENCE_CRITICAL_VALUE)
            for estimate in (pair.surrogate, pair.rows)
        ]
        widths = np.array([np.atleast_2d(upper - lower) for _, lower, upper in intervals])
        is_compared = np.isfinite(widths).all(axis=0) & ~np.isnan(pair.max_score)
        norms = np.linalg.norm(np.where(is_compared, widths, 0), axis=1)
        surrogate_power, row_power = norms**POOLING_EXPONENT
        row_weight = surrogate_power / (surrogate_power + row_power + 1e-300)
        return replace(self, min_row_weight=row_weight)

    def reconcile_estimates(
        self, surrogate: IntervalEstimate, rows: IntervalEstimate
    ) -> IntervalEstimate:
        """Return the estimate of the `surrogate`, moved towards that of the `rows`."""
        if not self.changes_results:
            return surrogate
        return IntervalFunction(partial(self._reconcile_at, surrogate, rows))

    def reconcile_all(
        self, surrogate: Mapping[str, IntervalEstimate], rows: Mapping[str, IntervalEstimate]
    ) -> CheckedEstimates:
        """Reconcile each estimate of the `surrogate` with that of the `rows` of the same name."""
        estimates = {name: self.reconcile_estimates(surrogate[name], rows[name]) for name in rows}
        return CheckedEstimates(estimates, self.score)

    def widen_interval(self, interval: Interval, scale: np.ndarray | float = 1.0) -> Interval:
        """Return what the rows say of a quantity with this `scale` that they do not estimate."""
        margin = UNMEASURED_ERROR_MULTIPLE * self.largest_gap * scale
        return Interval(interval.estimate, interval.lower - margin, interval.upper + margin)

    def reconcile_intervals(self, surrogate: Interval, rows: Interval) -> Interval:
        """Move `surrogate` towards `rows`, except in the entries where that is not finite."""
        score = np.nan_to_num(self.score)
        extension = np.maximum(np.interp(score, EXTENSION_SCORES, (0, 1)), self.min_row_weight)
        progress = np.interp(score, SHIFT_SCORES, (0, 1))
        shift = np.maximum(progress, self.min_row_weight)
        release = np.maximum(progress**2, self.min_row_weight)

        def move_towards(start: np.ndarray, end: np.ndarray, fraction: np.ndarray) -> np.ndarray:
            moved = start + fraction * np.nan_to_num(end - start, posinf=0, neginf=0)
            # An event that the surrogate never predicts has indices only in the rows.
            return np.where(np.isnan(start) & (extension > 0), end, moved)

        lower_fraction = np.where(rows.lower < surrogate.lower, extension, release)
        upper_fraction = np.where(rows.upper > surrogate.upper, extension, release)
        return Interval(
            move_towards(surrogate.estimate, rows.estimate, shift),
            move_towards(surrogate.lower, rows.lower, lower_fraction),
            move_towards(surrogate.upper, rows.upper, upper_fraction),
        ).include_estimate()

    def _reconcile_at(
        self, surrogate: IntervalEstimate, rows: IntervalEstimate, critical_value: float
    ) -> Interval:
        return self.reconcile_intervals(
            surrogate.compute_interval(critical_value), rows.compute_interval(critical_value)
        )


class CheckedEstimates(NamedTuple):
    """Named `estimates` after the kernel check, and its `score` for each output."""

    estimates: dict[str, IntervalEstimate]
    score: np.ndarray


def compute_max_score(
    fit: SurrogateFit, relative_mse: np.ndarray, *, compares_distribution: bool = False
) -> np.ndarray:
    """Return the largest z-score that a surrogate with this cross-validated error can cause.

    Beyond it, the rows are unrepresentative by chance, or their smoother is biased. But if the
    rows' estimate `compares_distribution` too, by not using it, an estimated input distribution can
    cause any score. The result is NaN, so that nothing is compared, if the rows are no sample.
    """
    sample_size = RowSample.from_design(fit.design).effective_size or np.nan
    max_score = MAX_ERROR_MULTIPLE * np.sqrt(relative_mse * sample_size)
    return max_score + np.inf if compares_distribution and fit.target.replicates else max_score


def compute_probability_scale(*probabilities: np.ndarray) -> np.ndarray:
    """Return the scale of some estimates of a probability: their largest distance from 0 or 1."""
    return np.fmax.reduce([np.minimum(value, 1 - value) for value in probabilities]) + 1e-12


def _compare_estimates(comparison: EstimatePair) -> tuple[np.ndarray, np.ndarray]:
    """Return the z-scores and the gaps over the scale, each with shape (quantities, outputs)."""
    surrogate = comparison.surrogate.compute_interval(REFERENCE_CRITICAL_VALUE)
    rows = comparison.rows.compute_interval(REFERENCE_CRITICAL_VALUE)
    gap = rows.estimate - surrogate.estimate
    surrogate_margin = np.where(gap > 0, surrogate.upper, surrogate.lower) - surrogate.estimate
    row_margin = np.where(gap > 0, rows.lower, rows.upper) - rows.estimate
    scale = comparison.scale + 1e-300
    margin = np.hypot(np.hypot(surrogate_margin, row_margin), NEGLIGIBLE_DIFFERENCE * scale)
    z_scores = np.minimum(REFERENCE_CRITICAL_VALUE * np.abs(gap) / margin, comparison.max_score)
    output_count = z_scores.shape[-1]
    return z_scores.reshape(-1, output_count), np.abs(gap / scale).reshape(-1, output_count)

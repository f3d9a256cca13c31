"""Estimates that need only the rows: a mean, a frequency and a quantile, with their intervals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from salib_kernel.data.design import Design
from salib_kernel.inference.intervals import Interval

# A mean with a smaller absolute skewness is normal to within rounding.
MIN_SKEWNESS = 1e-4


def weight_design(design: Design) -> Design | None:
    """Return `design` with weights under which its rows follow its distribution, if any exist."""
    if design.is_represented_by_rows:
        return design
    weights = design.importance_weights
    return None if weights is None else replace(design, weights=weights)


@dataclass(frozen=True, eq=False)
class RowSample:
    """The rows, as a sample of the target distribution.

    Attributes
    ----------
    weights
        Shape (rows,), with mean 1. They are all 0 if the rows can stand for no such sample, as in
        an experimental design. Every estimate is then NaN.
    cluster_size
        The number of rows that count as one independent row.
    """

    weights: np.ndarray
    cluster_size: float

    @classmethod
    def from_design(cls, design: Design) -> Self:
        """Weight the rows of `design` to its distribution."""
        weighted = weight_design(design)
        if weighted is None or any(column.design_levels is not None for column in design.columns):
            weights = np.zeros(design.row_count)
        else:
            weights = np.broadcast_to(weighted.get_row_weights(slice(None)), design.row_count)
        return cls(weights, design.effective_row_count / design.effective_sample_size)

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size, over `cluster_size`."""
        sum_of_squares = np.einsum("i,i->", self.weights, self.weights) + 1e-300
        return float(self.weights.sum() ** 2 / sum_of_squares / self.cluster_size)

    def select_rows(self, rows: np.ndarray) -> RowSample:
        """Return the sample of these `rows`."""
        return RowSample(self.weights[rows], self.cluster_size)

    def estimate_mean(self, values: np.ndarray) -> RowMean:
        """Estimate the mean of `values`, of shape (rows, ...). NaN marks a missing value."""
        weights = self.weights.reshape(-1, *[1] * (values.ndim - 1))
        if np.isnan(values.min()):
            weights = weights * np.isfinite(values)
            values = np.nan_to_num(values)
        total_weight = weights.sum(axis=0)
        total_weight = np.where(total_weight > 0, total_weight, np.nan)
        mean = np.einsum("i...,i...->...", weights, values) / total_weight
        influences = (values - mean) * weights
        sum_of_squares = np.einsum("i...,i...->...", influences, influences)
        sum_of_cubes = np.einsum("i...,i...,i...->...", influences, influences, influences)
        return RowMean(
            mean,
            standard_error=np.sqrt(self.cluster_size * sum_of_squares) / total_weight,
            skewness=np.sqrt(self.cluster_size) * sum_of_cubes / (sum_of_squares**1.5 + 1e-300),
        )

    def estimate_frequency(self, is_event: np.ndarray) -> RowFrequency:
        """Estimate the probability of `is_event`, of shape (rows, ...)."""
        mean = self.estimate_mean(is_event * 1.0)
        # The event may lie in the rows with the largest weights, which count as fewer.
        bernoulli_variance = mean.value * (1 - mean.value)
        sample_size = (bernoulli_variance + 1e-12) / (mean.standard_error**2 + 1e-300)
        return RowFrequency(mean.value.clip(0, 1), np.minimum(sample_size, self.effective_size))


@dataclass(frozen=True, eq=False)
class RowMean:
    """A sample mean `value`, with the `standard_error` and the `skewness` of its estimator."""

    value: np.ndarray
    standard_error: np.ndarray
    skewness: np.ndarray

    def compute_interval(self, critical_value: float) -> Interval:
        """Return the interval of a scaled Poisson count with these moments (Garwood, 1936).

        It is the normal interval if the skewness is 0. If k rare values make up the variance, it is
        the exact interval of their count, so it allows for those that the sample lacks.
        """
        count = np.maximum(np.abs(self.skewness), MIN_SKEWNESS) ** -2
        tail_probability = special.ndtr(-critical_value)
        step = self.standard_error / np.sqrt(count)
        long_margin = step * (special.gammainccinv(count + 1, tail_probability) - count)
        short_margin = step * (count - special.gammaincinv(count, tail_probability))
        is_right_skewed = self.skewness > 0
        return Interval(
            self.value,
            self.value - np.where(is_right_skewed, short_margin, long_margin),
            self.value + np.where(is_right_skewed, long_margin, short_margin),
        )


@dataclass(frozen=True, eq=False)
class RowFrequency:
    """A relative frequency `value` in `sample_size` trials, which need not be an integer."""

    value: np.ndarray
    sample_size: np.ndarray | float

    def compute_interval(self, critical_value: float) -> Interval:
        """Return the Clopper-Pearson interval.

        With k successes in n trials, its bounds are quantiles of Beta(k, n - k + 1) and of
        Beta(k + 1, n - k).
        """
        successes = self.value * self.sample_size
        failures = self.sample_size - successes
        tail_probability = special.ndtr(-critical_value)
        lower = special.betaincinv(np.maximum(successes, 1e-300), failures + 1, tail_probability)
        upper = special.betainccinv(successes + 1, np.maximum(failures, 1e-300), tail_probability)
        return Interval(self.value, lower, upper)


@dataclass(frozen=True, eq=False)
class RowQuantile:
    """The quantile at `level` of `values`, of shape (rows,), in a `sample`."""

    sample: RowSample
    values: np.ndarray
    level: float

    def compute_interval(self, critical_value: float) -> Interval:
        """Return the distribution-free interval between two order statistics, as shape (1,).

        A bound is infinite if the rows are too few to give it.
        """
        sample_size = self.sample.effective_size
        if not sample_size:
            return Interval(*np.full((3, 1), np.nan))
        levels = RowFrequency(np.array([self.level]), sample_size).compute_interval(critical_value)
        estimate, lower, upper = np.quantile(
            self.values, levels, weights=self.sample.weights, method="inverted_cdf"
        )
        lower[levels.lower * sample_size < 1] = -np.inf
        upper[(1 - levels.upper) * sample_size < 1] = np.inf
        return Interval(estimate, lower, upper)

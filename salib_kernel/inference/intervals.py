"""The confidence interval of every estimand. See "The interval" in docs/method.md."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from salib_kernel.data.design import Design
from salib_kernel.data.replicates import estimate_pure_error
from salib_kernel.inference.transforms import Transform

# An effect whose variance is below this multiple of (cross-validated MSE / rows) may be fitted as
# 0, or be fitted where there is none.
DETECTION_LIMIT = 4.0
# The probability beyond the outermost nodes of a discretized distribution, which no point reaches.
TRUNCATED_TAIL_MASS = 6e-7


class Interval(NamedTuple):
    """A point estimate and its confidence bounds, as arrays of one shape."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def apply_function(self, function: Callable[[np.ndarray], np.ndarray]) -> Interval:
        """Apply `function`, which must not reverse their order, to the estimate and both bounds."""
        return Interval(function(self.estimate), function(self.lower), function(self.upper))

    def select_entries(self, index: Any) -> Interval:
        """Index the estimate and both bounds with `index`."""
        return self.apply_function(lambda values: values[index])

    def multiply_by(self, factor: np.ndarray | float) -> Interval:
        """Return the interval of `factor` times the estimand. A negative one swaps the bounds."""
        estimate, lower, upper = self.apply_function(lambda values: values * factor)
        is_negative = np.less(factor, 0)
        return Interval(
            estimate, np.where(is_negative, upper, lower), np.where(is_negative, lower, upper)
        )

    def include_estimate(self) -> Interval:
        """Widen the bounds, where necessary, so that they contain the estimate."""
        estimate, lower, upper = self
        return Interval(estimate, np.minimum(lower, estimate), np.maximum(upper, estimate))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Point estimates, and the error terms from which `compute_interval` makes their intervals.

    Every field broadcasts to the shape of `value`, whose last axis runs over the outputs.

    Attributes
    ----------
    value
        The point estimates.
    transform
        The scale on which the sampling error is symmetric.
    surrogate_se, distribution_se
        The standard errors due to the surrogate and to an estimated input distribution, on the
        transformed scale.
    untransformed_se
        The standard error on the original scale: that of the Monte Carlo integration, and that of
        any part of the estimate that comes directly from the rows.
    lower_bias_bound, upper_bias_bound
        How far the true value may lie below and above `value` for reasons that no replicate shows.
    unresolved_variance
        Variance that belongs to no fitted component, and so may add to the estimand.
    min_upper_bound
        No upper bound lies below it. It is ignored where it is 0.
    zero_threshold
        A positive lower bound below this becomes 0.
    """

    value: np.ndarray
    transform: Transform = field(default_factory=Transform)
    surrogate_se: np.ndarray | float = 0.0
    distribution_se: np.ndarray | float = 0.0
    untransformed_se: np.ndarray | float = 0.0
    lower_bias_bound: np.ndarray | float = 0.0
    upper_bias_bound: np.ndarray | float = 0.0
    unresolved_variance: np.ndarray | float = 0.0
    min_upper_bound: np.ndarray | float = 0.0
    zero_threshold: np.ndarray | float = 0.0

    def compute_interval(self, critical_value: float) -> Interval:
        r"""Return the estimate and its confidence bounds.

        The sampling margins :math:`d_-` and :math:`d_+` are the distances from the estimate
        :math:`\theta` to :math:`h^{-1}(h(\theta) \mp t \sqrt{s_{sur}^2 + s_{dist}^2})`, with t
        times `untransformed_se` added in quadrature. With the bias bounds b and the unresolved
        variance U, the interval is

        .. math:: [\theta - d_- - b_-, \quad \theta + \sqrt{d_+^2 + U^2} + b_+]

        Then a positive lower bound below `zero_threshold` becomes 0, and the upper bound is raised
        to `min_upper_bound` (see `SobolIndices.with_detection_limits`).

        Parameters
        ----------
        critical_value
            The Student quantile t. It multiplies the standard errors, but not U or b.

        Returns
        -------
        Interval
            Arrays shaped like `value`, and clipped to the range of the estimand.
        """
        transform = self.transform
        estimate = np.clip(self.value, transform.lower, transform.upper)
        center = transform.apply(estimate)
        half_width = critical_value * np.hypot(self.surrogate_se, self.distribution_se)
        untransformed_margin = critical_value * self.untransformed_se

        def compute_margin(offset: np.ndarray) -> np.ndarray:
            sampling_margin = transform.invert(center + offset) - transform.invert(center)
            return np.hypot(sampling_margin, untransformed_margin)

        lower = estimate - compute_margin(-half_width) - self.lower_bias_bound
        upper = estimate + np.hypot(compute_margin(half_width), self.unresolved_variance)
        upper = upper + self.upper_bias_bound
        # An effect below the detection limit cannot be distinguished from zero.
        lower = np.where((lower > 0) & (lower < self.zero_threshold), 0, lower)
        has_detection_limit = np.greater(self.min_upper_bound, 0)
        upper = np.where(has_detection_limit, np.maximum(upper, self.min_upper_bound), upper)
        interval = Interval(*np.broadcast_arrays(estimate, lower, upper))
        return interval.apply_function(
            lambda values: np.clip(values, transform.lower, transform.upper)
        )

    def add_bias_bounds(
        self, lower: np.ndarray | float = 0.0, upper: np.ndarray | float = 0.0
    ) -> Self:
        """Return the estimate with its interval extended by `lower` below and `upper` above."""
        return replace(
            self,
            lower_bias_bound=self.lower_bias_bound + lower,
            upper_bias_bound=self.upper_bias_bound + upper,
        )

    def select_outputs(self, output_indices: np.ndarray) -> Self:
        """Index the last axis of every array. An axis of length 1 is repeated."""
        arrays: dict[str, Any] = {
            name: values.take(output_indices, axis=-1, mode="clip")
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray)
        }
        return replace(self, **arrays)


def compute_critical_value(design: Design, conf_level: float) -> float:
    """Return the two-sided Student quantile, on the effective sample size less 1."""
    degrees_of_freedom = max(design.effective_sample_size - 1, 1)
    return float(special.stdtrit(degrees_of_freedom, (1 + conf_level) / 2))


def subtract_pure_error(design: Design, y: np.ndarray, mse: np.ndarray) -> np.ndarray:
    """Return the part of `mse` that replicated rows do not show to be noise.

    The pure-error variance may be high by chance, and rows without replicates may have less noise.
    So the amount subtracted is the midpoint of that variance and its lower 95% bound, times the
    fraction of rows that have replicates, and at least that lower bound.

    Parameters
    ----------
    design
        The rows, and which of them are replicates.
    y
        Shape (rows, outputs). The standardized outputs.
    mse
        Shape (outputs,). A mean squared error of `y`.
    """
    pure_error = estimate_pure_error(design, y)
    labels = design.replicate_labels
    if pure_error is None or labels is None:
        return mse
    replicated_fraction = np.mean(np.bincount(labels)[labels] > 1)
    discounted_variance = replicated_fraction * (pure_error.variance + pure_error.lower) / 2
    return np.maximum(mse - np.maximum(discounted_variance, pure_error.lower), 0)

"""Variance-stabilizing transforms: the scales on which confidence intervals are symmetric."""

from dataclasses import dataclass

import numpy as np

# The logarithm is taken of at least this value, and the exponential of at most this one.
MIN_LOG_ARGUMENT = 1e-12
MAX_EXPONENT = 300


@dataclass(frozen=True, eq=False)
class Transform:
    """The identity transform, and the base class of the others.

    Attributes
    ----------
    lower, upper
        The range of the estimand, to which its interval is clipped.
    """

    lower: np.ndarray | float = -np.inf
    upper: np.ndarray | float = np.inf

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Map `values` of the estimand to the transformed scale."""
        return values

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        """Map values on the transformed scale back to the estimand."""
        return transformed

    def transfer_deviations(
        self, value: np.ndarray, replicates: np.ndarray, baseline: np.ndarray
    ) -> np.ndarray:
        """Return `value`, changed as each of `replicates` differs from `baseline`.

        This carries deviations that were integrated cheaply over to an accurate `value`.
        """
        return value + (replicates - baseline)

    def average_replicates(self, replicates: np.ndarray) -> np.ndarray:
        """Return the mean over the last axis, which is kept."""
        return replicates.mean(axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class ArcsineTransform(Transform):
    """arcsin(sqrt(x)), for a fraction of a variance. Where `lower` is infinite, the identity.

    Such a fraction is a sum of squares, so its square root has a nearly constant standard error.
    """

    lower: np.ndarray | float = 0.0
    upper: np.ndarray | float = 1.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isinf(self.lower), values, np.arcsin(np.sqrt(values.clip(0, 1))))

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        fractions = np.sin(transformed.clip(0, np.pi / 2)) ** 2
        return np.where(np.isinf(self.lower), transformed, fractions)


@dataclass(frozen=True, eq=False)
class LogTransform(Transform):
    """log(x), for a variance. Deviations and averages are also taken on the transformed scale."""

    lower: np.ndarray | float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(values, MIN_LOG_ARGUMENT))

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(transformed, MAX_EXPONENT))

    def transfer_deviations(
        self, value: np.ndarray, replicates: np.ndarray, baseline: np.ndarray
    ) -> np.ndarray:
        return self.invert(self.apply(value) + self.apply(replicates) - self.apply(baseline))

    def average_replicates(self, replicates: np.ndarray) -> np.ndarray:
        return self.invert(super().average_replicates(self.apply(replicates)))


@dataclass(frozen=True, eq=False)
class ProbabilityTransform(LogTransform):
    """p^(1/4), for a probability, or -(1 - p)^(1/4) if it `is_near_one`.

    That is close to the log odds, but finite at 0.
    """

    lower: np.ndarray | float = 0.0
    upper: np.ndarray | float = 1.0
    is_near_one: bool = False

    def apply(self, values: np.ndarray) -> np.ndarray:
        values = values.clip(0, 1)
        return -((1 - values) ** 0.25) if self.is_near_one else values**0.25

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        if self.is_near_one:
            return 1 - transformed.clip(-1, 0) ** 4
        return transformed.clip(0, 1) ** 4


@dataclass(frozen=True, eq=False)
class SquareRootTransform(Transform):
    """sqrt(x), for a value of information, whose error is skewed upwards when it is small."""

    lower: np.ndarray | float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(values, 0))

    def invert(self, transformed: np.ndarray) -> np.ndarray:
        return np.maximum(transformed, 0) ** 2

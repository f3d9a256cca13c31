r"""The error of a surrogate where it predicts beyond the observed outputs.

A long tail can hold most of the variance and no row. The held-out residuals of the most extreme
rows show how well the surrogate extrapolates over their span L. If the largest is r, the error at a
distance u beyond the observed range is taken to be

.. math:: \min(2 r (u / L)^2, \ u / 2).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

TAIL_ROW_COUNT = 10  # at either end
# The next term of a series may be twice the last one that was observed.
CONTINUATION_MULTIPLIER = 2.0
MAX_RELATIVE_ERROR = 0.5  # of u


@dataclass(frozen=True)
class OutputTails:
    """The range of an output, from `low` to `high`, and ``2 r / L**2`` at each end."""

    low: float
    high: float
    lower_curvature: float
    upper_curvature: float

    @classmethod
    def from_residuals(
        cls, y: np.ndarray, test_indices: np.ndarray, residuals: np.ndarray, noise_variance: float
    ) -> Self:
        """Measure the tails of `y`, of shape (rows,), by the held-out `residuals` of some rows.

        Only the fraction of their mean square that exceeds `noise_variance` counts.
        """
        lack_of_fit = max(1 - noise_variance / (np.mean(residuals**2) + 1e-300), 0)
        test_y = y[test_indices]
        order = np.argsort(test_y, kind="stable")

        def compute_curvature(rows: np.ndarray) -> float:
            error = np.sqrt(lack_of_fit) * np.abs(residuals[rows]).max()
            return float(CONTINUATION_MULTIPLIER * error / (np.ptp(test_y[rows]) ** 2 + 1e-12))

        return cls(
            low=float(y.min()),
            high=float(y.max()),
            lower_curvature=compute_curvature(order[:TAIL_ROW_COUNT]),
            upper_curvature=compute_curvature(order[-TAIL_ROW_COUNT:]),
        )

    def compute_error(self, predictions: np.ndarray) -> np.ndarray:
        """Return the error of each of `predictions`. It is negative below the observed range."""
        overshoot = predictions - predictions.clip(self.low, self.high)
        fraction = np.maximum(self.upper_curvature * overshoot, -self.lower_curvature * overshoot)
        return overshoot * np.minimum(fraction, MAX_RELATIVE_ERROR)

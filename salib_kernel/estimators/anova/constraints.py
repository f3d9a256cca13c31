"""Restore the identities among Sobol' indices, which estimating and clipping each one breaks."""

import numpy as np

from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.inference.intervals import Interval
from salib_kernel.tolerances import ROUNDING_TOLERANCE


def constrain_independent_indices(interval: Interval, layout: IndexLayout) -> Interval:
    """Return the indices of independent inputs, made consistent with each other.

    Each is a sum of variances, so that:

    - the listed Sobol' indices sum to at most 1, and so do S1 and the unexplained fraction;
    - S1 <= Shapley effect <= ST for each input;
    - the Shapley effects and the unexplained fraction sum to 1.

    The arrays of `interval` have shape (`layout.size`, outputs).
    """
    estimate = interval.estimate.copy()
    upper = interval.upper.copy()
    listed_sum = np.maximum(estimate[layout.S].sum(axis=0), 1)
    estimate[layout.S] /= listed_sum
    estimate[layout.S_closed] /= listed_sum

    first_order = estimate[layout.S1]
    estimate[layout.ST] = np.maximum(estimate[layout.ST], first_order)
    upper[layout.ST] = np.maximum(upper[layout.ST], upper[layout.S1])

    max_unexplained = np.maximum(1 - first_order.sum(axis=0), 0)
    unexplained = np.minimum(estimate[layout.unexplained], max_unexplained)
    shapley = _adjust_to_sum(
        estimate[layout.shapley], first_order, estimate[layout.ST], target_sum=1 - unexplained
    )
    estimate[layout.shapley] = shapley
    # The comparison is False if the Shapley effects are NaN or all 0.
    remainder = np.maximum(1 - shapley.sum(axis=0), 0)
    estimate[layout.unexplained] = np.where(remainder < 1, remainder, unexplained)
    return Interval(estimate, interval.lower, upper).include_estimate()


def constrain_dependent_indices(interval: Interval, layout: IndexLayout) -> Interval:
    """Return the indices of dependent inputs, with Shapley effects that sum to the explained part.

    They are only ever scaled down. The other identities do not hold under dependence.
    """
    estimate = interval.estimate.copy()
    explained = 1 - estimate[layout.unexplained]
    shapley_sum = estimate[layout.shapley].sum(axis=0)
    is_too_large = shapley_sum > explained + ROUNDING_TOLERANCE
    estimate[layout.shapley] *= np.divide(
        explained, shapley_sum, out=np.ones_like(shapley_sum), where=is_too_large
    )
    return interval._replace(estimate=estimate).include_estimate()


def _adjust_to_sum(
    values: np.ndarray, lower: np.ndarray, upper: np.ndarray, target_sum: np.ndarray
) -> np.ndarray:
    """Clip `values` to their limits, and move them until each column sums to `target_sum`.

    Each value moves in proportion to its distance from the limit that it moves towards, and stops
    there. `target_sum` has shape (outputs,), and the other arrays (inputs, outputs).
    """
    values = np.clip(values, lower, upper)
    current_sum = values.sum(axis=0)
    slack = np.where(current_sum < target_sum, upper - values, lower - values)
    step = np.clip((target_sum - current_sum) / (slack.sum(axis=0) + 1e-300), 0, 1)
    return values + slack * step

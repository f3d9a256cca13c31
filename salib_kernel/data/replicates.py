"""The pure-error variance: the variance of an output among rows with identical inputs."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from salib_kernel.binning import sum_squares_within_groups
from salib_kernel.data.design import Design

# The fewest within-group degrees of freedom (rows minus distinct rows) that give an estimate.
MIN_DEGREES_OF_FREEDOM = 3
# A standardized output's sum of squares up to this size is rounding error.
SUM_OF_SQUARES_TOLERANCE = 1e-20


@dataclass(frozen=True, eq=False)
class PureError:
    """The pure-error variance of each output.

    Attributes
    ----------
    variance
        Shape (outputs,). The pooled variance within groups of replicates.
    lower, upper
        Shape (outputs,). Its confidence bounds.
    """

    variance: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def estimate_pure_error(
    design: Design, y: np.ndarray, conf_level: float = 0.95
) -> PureError | None:
    """Estimate the pooled within-replicate variance, with a chi-square confidence interval.

    The interval uses Satterthwaite's degrees of freedom, 2 * variance**2 / Var(variance), which
    fall if the noise is heavy-tailed or heteroscedastic.

    Parameters
    ----------
    design
        The design, whose `replicate_labels` define the groups.
    y
        Shape (rows, outputs). Standardized outputs.
    conf_level
        The confidence level of the interval.

    Returns
    -------
    PureError or None
        None if there are fewer than `MIN_DEGREES_OF_FREEDOM` repeated rows.
    """
    labels = design.replicate_labels
    if labels is None:
        return None
    within_dof = labels.size - labels.max() - 1
    if within_dof < MIN_DEGREES_OF_FREEDOM:
        return None
    sums_of_squares = sum_squares_within_groups(labels, y)
    sums_of_squares *= sums_of_squares > SUM_OF_SQUARES_TOLERANCE
    # Each group counts by its probability, whatever the number of its replicates.
    group_dof = np.bincount(labels) - 1
    row_weights = np.broadcast_to(design.get_row_weights(slice(None)), labels.shape)
    group_weights = np.bincount(labels, row_weights) * (group_dof > 0)
    group_weights /= group_weights.sum() + 1e-300
    group_variances = sums_of_squares / group_dof.clip(1)[:, None]
    variance = group_weights @ group_variances

    sampling_variance = group_weights**2 @ (group_variances - variance) ** 2
    effective_dof = np.clip(2 * variance**2 / (sampling_variance + 1e-300), 1, within_dof)
    # chdtri is the inverse survival function of the chi-square distribution.
    lower = variance * effective_dof / special.chdtri(effective_dof, (1 - conf_level) / 2)
    upper = variance * effective_dof / special.chdtri(effective_dof, (1 + conf_level) / 2)
    return PureError(variance, lower, upper)

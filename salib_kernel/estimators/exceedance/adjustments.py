"""What the replicates of a surrogate cannot show about an event, and its effect on the intervals.

`adjust_event_indices` applies all of these. The event has the probability p and the standardized
threshold t. The output has the cross-validated MSE e, and the effective sample size is n.

=================  ===========  ================================================================
Adjustment         Estimates    Effect
=================  ===========  ================================================================
truncated tails    p            raises the upper bound by the mass that no point reaches
detection limit    p            no upper bound is below L = 4 min(e, 1) / (n max(t^2, 1))
undetected event   indices      with w = max(1 - p / L, 0), lowers the lower bound by w times the
                                index, and raises the upper bound by w
empty event        indices      NaN if p is 0
detection limits   indices      as for any output, but with the MSE of the event's indicator
=================  ===========  ================================================================
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.inference.intervals import (
    DETECTION_LIMIT,
    TRUNCATED_TAIL_MASS,
    Estimate,
    subtract_pure_error,
)
from salib_kernel.surrogates.fit import SurrogateFit


class EventEstimates(NamedTuple):
    """The estimates for an event before any adjustment.

    Attributes
    ----------
    probability
        Shape (1,).
    indices, cumulative
        As `estimate` and `cumulative` of `SobolIndices`, for one output.
    """

    probability: Estimate
    indices: Estimate
    cumulative: Estimate


def adjust_event_indices(
    estimates: EventEstimates,
    fit: SurrogateFit,
    output: int,
    *,
    layout: IndexLayout,
    threshold: float,
    event_mse: np.ndarray,
) -> SobolIndices:
    """Return the indices of an event, with every adjustment applied.

    Parameters
    ----------
    estimates
        What the surrogate and its replicates give.
    fit, output
        The surrogate, and which of its outputs defines the event.
    layout
        The position of each index.
    threshold
        On the scale of the standardized output.
    event_mse
        Shape (1,). The cross-validated MSE of the event's indicator, over its variance.
    """
    detection_limit = _compute_probability_detection_limit(fit, output, threshold)
    # To this extent the event may be one that the fit has missed, whose indices could be anything.
    undetected_fraction = np.maximum(
        1 - estimates.probability.value / (detection_limit + 1e-300), 0
    )
    undetected_decrease = undetected_fraction * np.abs(estimates.indices.value)

    # The adjustments of the probability.
    probability = replace(
        estimates.probability.add_bias_bounds(upper=TRUNCATED_TAIL_MASS),
        min_upper_bound=detection_limit,
    )

    # The adjustments of the indices.
    indices = estimates.indices
    has_event = probability.value[0] > 0
    indices = replace(
        indices,
        value=indices.value if has_event else indices.value * np.nan,
        lower_bias_bound=indices.lower_bias_bound + undetected_decrease,
        upper_bias_bound=indices.upper_bias_bound + undetected_fraction,
    )

    # The fractions of noise and of unresolved variance in the MSE are taken from the output.
    mse = np.maximum(event_mse, indices.value[layout.unexplained])
    output_mse = fit.cv_mse[[output]] + 1e-300
    output_unresolved = subtract_pure_error(
        fit.design, fit.ensemble.y[:, [output]], fit.unresolved_variance[[output]]
    )
    return SobolIndices(
        layout,
        fit.design,
        estimate=indices,
        variance=replace(probability, value=probability.value * (1 - probability.value)),
        mean=probability,
        cumulative=estimates.cumulative,
        irreducible_fraction=np.minimum(fit.irreducible_variance[[output]] / output_mse, 1),
    ).with_detection_limits(mse, mse * output_unresolved / output_mse)


def _compute_probability_detection_limit(fit: SurrogateFit, output: int, threshold: float) -> float:
    """Return the probability L that an effect too small to be detected could give the event.

    By Chebyshev's inequality, an effect of variance v reaches the distance t with a probability of
    at most v / t^2.
    """
    sample_size = fit.design.effective_sample_size
    undetected_variance = DETECTION_LIMIT * min(fit.cv_mse[output], 1) / sample_size
    return undetected_variance / max(threshold**2, 1)

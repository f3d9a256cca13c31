"""The probability of an event as a function of an input, with its error terms."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.estimators.exceedance.event import ExceedanceEvent
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_conditional_mean
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.estimates import (
    ReplicateValues,
    build_estimates,
    evaluate_distribution_replicates,
)
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.transforms import ProbabilityTransform
from salib_kernel.surrogates.fit import SurrogateFit

# The other inputs are averaged over this many points for the point estimate.
HIGH_RESOLUTION_POINT_COUNT = 4096
# A replicate's difference from the point estimate needs fewer points than the value does.
LOW_RESOLUTION_POINT_COUNT = 256
# The low resolution has 16 times fewer points, so 4 times the error at the Monte Carlo rate.
INTEGRATION_ERROR_RATIO = 4


def estimate_risk_curve(
    fit: SurrogateFit,
    output: int,
    threshold: float,
    side: float,
    fixed_values: Mapping[int, np.ndarray],
) -> Estimate:
    """Estimate ``P(side * (Y - threshold) > 0 | X_u = x)`` at each case x, by importance sampling.

    Parameters
    ----------
    fit, output
        The surrogate, and which of its outputs is Y.
    threshold, side
        The event, on the standardized scale. `side` is 1 or -1.
    fixed_values
        The values of the inputs u, of shape (cases,), by input index.

    Returns
    -------
    Estimate
        Shape (cases, 1).
    """
    simulator, replicates, _ = OutputSimulator.from_fit_and_replicates(fit, output)
    event = ExceedanceEvent(simulator, threshold, side)
    distribution = fit.target.select_blocks({*replicates.input_indices, *fixed_values})
    proposal = event.fit_conditional_proposal(distribution, fixed_values)

    def integrate_event(
        event: ExceedanceEvent,
        joint_distribution: JointDistribution,
        point_count: int = LOW_RESOLUTION_POINT_COUNT,
    ) -> ReplicateValues:
        blocks = joint_distribution.select_blocks(distribution.input_indices)
        curves = compute_conditional_mean(event, blocks, fixed_values, point_count, proposal)
        return {"probability": np.nan_to_num(curves.T)[:, None]}

    replicate_values = integrate_event(replace(event, simulator=replicates), distribution)
    point_values = integrate_event(event, distribution, HIGH_RESOLUTION_POINT_COUNT)
    distribution_values = list(
        evaluate_distribution_replicates(fit, lambda replicate: integrate_event(event, replicate))
    )
    estimates = build_estimates(
        {"probability": ProbabilityTransform()},
        replicate_values,
        distribution_values,
        iter([point_values]),
    )
    difference = (point_values["probability"] - replicate_values["probability"])[..., 0]
    integration_se = np.abs(difference) / INTEGRATION_ERROR_RATIO
    return replace(estimates["probability"], untransformed_se=integration_se)

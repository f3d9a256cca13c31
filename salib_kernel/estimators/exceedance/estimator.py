r"""The probability that an output exceeds a threshold, and the Sobol' indices of that event.

With the threshold t and the side s, which is 1 or -1, the event is :math:`s (Y - t) > 0`. The
surrogate f is fitted to Y itself, which is far more informative than the event's indicator. With
the fitted noise :math:`\epsilon`, it gives the conditional probability and the probability

.. math:: \pi(x) = P(s (f(x) + \epsilon - t) > 0 | X = x), \qquad p = E \pi(X)

The indices are those of the indicator, whose variance is :math:`p (1 - p)`. The closed index of
the inputs u, the total index of the input j and the unexplained fraction are

.. math::

    \frac{Var E[\pi(X) | X_u]}{p (1 - p)}, \qquad
    \frac{E Var[\pi(X) | X_{-j}]}{p (1 - p)}, \qquad
    \frac{E[\pi(X) (1 - \pi(X))]}{p (1 - p)}

They are integrated by pick-freeze sampling, with the first point of each pair drawn from the event.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.anova.indices import SobolIndices, build_index_transform
from salib_kernel.estimators.exceedance.adjustments import EventEstimates, adjust_event_indices
from salib_kernel.estimators.exceedance.event import INNER_POINT_COUNT, ExceedanceEvent
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_conditional_mean
from salib_kernel.estimators.monte_carlo.directions import correlate_main_effects
from salib_kernel.estimators.monte_carlo.importance import PILOT_SAMPLE_SIZE, EventSampler, Proposal
from salib_kernel.estimators.monte_carlo.pick_freeze import Integrand
from salib_kernel.estimators.monte_carlo.quadrature import (
    LOW_RESOLUTION_BUDGET,
    IndexRequest,
    Quadrature,
)
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.estimates import (
    ReplicateValues,
    build_estimates,
    evaluate_distribution_replicates,
)
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.transforms import ArcsineTransform, ProbabilityTransform
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BasisCache
from salib_kernel.surrogates.target_distribution import DISTRIBUTION_REPLICATE_COUNT

# Where the probability is 0, this multiple of the margin still ranks the values of an input.
MARGIN_TIE_BREAK = 1e-12


def estimate_event_indices(
    fit: SurrogateFit, output: int, threshold: float, side: float, request: IndexRequest
) -> SobolIndices:
    """Estimate the probability and the indices of an event, as the module's docstring defines them.

    Parameters
    ----------
    fit, output
        The surrogate, and which of its outputs is Y.
    threshold, side
        The event is ``side * (Y - threshold) > 0``, on the standardized scale.
    request
        The indices to compute.

    Returns
    -------
    SobolIndices
        Those of the event's indicator, whose `mean` is p and whose `variance` is p (1 - p).
    """
    simulator, replicates, distribution = OutputSimulator.from_fit_and_replicates(fit, output)
    # An event and its complement have the same indices, and the rarer is the cheaper to sample.
    pilot_points = next(iter_sobol_points(len(distribution.input_indices), PILOT_SAMPLE_SIZE))
    pilot_columns = distribution.transform_uniform(pilot_points).columns
    pilot_score = ExceedanceEvent(simulator, threshold, side).score_points(pilot_columns)
    is_complemented = pilot_score.probability.mean() > 0.5
    event = ExceedanceEvent(simulator, threshold, -side if is_complemented else side)
    replicate_event = replace(event, simulator=replicates)

    def build_quadrature(event: ExceedanceEvent, sampler: EventSampler) -> Quadrature:
        cost = event.simulator.cost
        integrand = Integrand(event, cost, fit.training.group_indices, fit.design.group_count)
        return Quadrature(request, None, integrand, distribution, sampler)

    sampler = event.fit_sampler(distribution)
    estimates = _integrate_event(
        fit,
        request,
        distribution,
        build_quadrature(event, sampler),
        build_quadrature(replicate_event, replicate_event.fit_sampler(distribution)),
    )
    indices = adjust_event_indices(
        estimates,
        fit,
        output,
        layout=request.effective_layout,
        threshold=threshold,
        event_mse=_estimate_event_mse(fit, output, event, distribution, sampler.proposal),
    )
    directions = _compute_directions(
        fit, event, distribution, sampler.proposal, indices.find_significant_effects()
    )
    if is_complemented:
        probability = _complement_probability(indices.mean)
        return replace(indices, mean=probability, details={"direction": -directions})
    return replace(indices, details={"direction": directions})


def _integrate_event(
    fit: SurrogateFit,
    request: IndexRequest,
    distribution: JointDistribution,
    point_quadrature: Quadrature,
    replicate_quadrature: Quadrature,
) -> EventEstimates:
    """Integrate the event on the surrogate, on its replicates and under those of `distribution`."""
    layout = request.effective_layout
    without_shapley = replace(point_quadrature, request=replace(request, shapley=False))

    def integrate_under(replicate_distribution: JointDistribution) -> ReplicateValues:
        components = without_shapley.integrate_low_resolution(
            replicate_distribution.select_blocks(distribution.input_indices),
            LOW_RESOLUTION_BUDGET / DISTRIBUTION_REPLICATE_COUNT,
        )
        return components.compute_indices(layout, 1)

    transforms = {
        "indices": build_index_transform(layout, fit.design),
        "cumulative": ArcsineTransform(),
        "mean": ProbabilityTransform(),
    }
    replicate_values = replicate_quadrature.integrate_low_resolution().compute_indices(layout, 1)
    estimates = build_estimates(
        transforms,
        _impute_undefined_indices(replicate_values),
        list(evaluate_distribution_replicates(fit, integrate_under)),
        (batch.compute_indices(layout, 1) for batch in point_quadrature.iter_high_resolution()),
        # The replicates have too few points to correct the point estimates of these.
        plug_in_names=("indices", "cumulative"),
    )
    return EventEstimates(estimates["mean"], estimates["indices"], estimates["cumulative"])


def _impute_undefined_indices(values: ReplicateValues) -> ReplicateValues:
    """Give each replicate in which the event has probability 0 the mean indices of the others."""
    has_event = values["mean"] > 0
    imputed = dict(values)
    for name in ("indices", "cumulative"):
        total = (values[name] * has_event).sum(axis=-1, keepdims=True)
        imputed[name] = np.where(has_event, values[name], total / max(has_event.sum(), 1))
    return imputed


def _estimate_event_mse(
    fit: SurrogateFit,
    output: int,
    event: ExceedanceEvent,
    distribution: JointDistribution,
    proposal: Proposal,
) -> np.ndarray:
    """Estimate the cross-validated MSE of the indicator, over its variance, with shape (1,).

    Let q(x) be the fraction of the cross-validation residuals r for which f(x) + r is in the event.
    The result is E[q (1 - q)] / (E q (1 - E q)), at most 1, with points drawn from `proposal`.
    """
    points = next(iter_sobol_points(len(distribution.input_indices) + 1, PILOT_SAMPLE_SIZE))
    uniform_samples, weights = proposal.transform_uniform(points)
    margins = event.score_points(distribution.transform_uniform(uniform_samples).columns).margin
    residuals = np.sort(-event.side * fit.ensemble.cv_residuals[:, output])
    q = np.searchsorted(residuals, margins) / residuals.size
    probability = weights @ q / PILOT_SAMPLE_SIZE
    conditional_variance = weights @ (q * (1 - q)) / PILOT_SAMPLE_SIZE
    total_variance = probability * (1 - probability) + 1e-300
    return np.array([min(conditional_variance / total_variance, 1)])


def _compute_directions(
    fit: SurrogateFit,
    event: ExceedanceEvent,
    distribution: JointDistribution,
    proposal: Proposal,
    is_significant: np.ndarray,
) -> np.ndarray:
    """Return the rank correlation of each input X_j with P(event | X_j), as (inputs, 1)."""

    def evaluate_probability(columns: Sequence[np.ndarray], _: BasisCache) -> np.ndarray:
        probability, margin = event.score_points(columns)
        return (probability + MARGIN_TIE_BREAK * margin)[None]

    def compute_main_effect(input_index: int, x: np.ndarray) -> np.ndarray | None:
        if input_index not in distribution.input_indices:
            return None
        return compute_conditional_mean(
            evaluate_probability, distribution, {input_index: x}, INNER_POINT_COUNT // 2, proposal
        )

    return correlate_main_effects(fit, compute_main_effect, is_significant)


def _complement_probability(probability: Estimate) -> Estimate:
    """Return the estimate of 1 - p. The detection limit of p joins its lower bias bound."""
    return replace(
        probability,
        value=1 - probability.value,
        transform=ProbabilityTransform(is_near_one=True),
        lower_bias_bound=probability.upper_bias_bound + probability.min_upper_bound,
        upper_bias_bound=probability.lower_bias_bound,
        min_upper_bound=0.0,
    )

"""From an estimand's values on the replicates to its point estimate and its error terms.

Integration is by quasi-Monte Carlo, at two resolutions. All replicates are integrated on the same
few points, so their differences are accurate though their values are not. Only the point estimate
is integrated at high resolution, and the differences are transferred to it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.replicates import (
    BOOTSTRAP_REPLICATES,
    EXTRAPOLATION_REPLICATES,
    POSTERIOR_REPLICATES,
)
from salib_kernel.inference.transforms import Transform
from salib_kernel.surrogates.fit import SurrogateFit

# Integration stops when its standard error is below this fraction of the statistical one. The
# fraction grows as the fourth root of the number of batches that have been used.
RELATIVE_TOLERANCE = 0.08
# In that rule the error of the input distribution counts double: unlike the surrogate's, it is
# seldom overstated.
DISTRIBUTION_ERROR_WEIGHT = 2.0
# No index needs a smaller integration error than this.
ABSOLUTE_TOLERANCE = 3e-4
MIN_BATCH_COUNT = 4
# Batches of one Sobol' sequence are negatively correlated, so the error of their mean falls faster
# than at the Monte Carlo rate of 0.5.
QUASI_MONTE_CARLO_RATE = 0.7
# The correction of the plug-in value rests on the prior, so this fraction is a standard error.
# On the tuning tables it costs 0.7% of the width, and adds 0.4 points of coverage.
RELATIVE_CORRECTION_SE = 0.5

type ReplicateValues = dict[str, np.ndarray]
"""Named quantities, each with shape (..., outputs, replicates)."""


@dataclass(frozen=True, eq=False)
class DistributionReplicateValues:
    """An estimand's values under the replicates of the input distribution, for one source of error.

    The root mean square difference of `replicates` from `baseline`, times `scale`, is a standard
    error. If the source `is_one_sided`, the differences give bias bounds instead.
    """

    replicates: ReplicateValues
    baseline: ReplicateValues
    scale: float = 1.0
    is_one_sided: bool = False


def evaluate_distribution_replicates(
    fit: SurrogateFit, evaluate: Callable[[JointDistribution], ReplicateValues]
) -> Iterator[DistributionReplicateValues]:
    """Yield the estimand's values under each source of error in the target distribution.

    `evaluate` returns the estimand under a given distribution, with shape (..., outputs, 1).
    """
    if not fit.target.replicates:
        return
    point_values = evaluate(fit.distribution)
    for source in fit.target.replicates:
        replicates = concatenate_replicates(map(evaluate, source.distributions))
        baseline = point_values
        if source.is_centered:
            baseline = {
                name: values.mean(axis=-1, keepdims=True) for name, values in replicates.items()
            }
        yield DistributionReplicateValues(replicates, baseline, source.scale, source.is_one_sided)


def concatenate_replicates(batches: Iterable[ReplicateValues]) -> ReplicateValues:
    """Concatenate each named quantity of `batches` along its last axis."""
    batch_list = list(batches)
    return {
        name: np.concatenate([batch[name] for batch in batch_list], axis=-1)
        for name in batch_list[0]
    }


def build_estimates(
    transforms: Mapping[str, Transform],
    replicates: ReplicateValues,
    distribution_values: Sequence[DistributionReplicateValues],
    batches: Iterator[ReplicateValues] | None = None,
    plug_in_names: Collection[str] = (),
) -> dict[str, Estimate]:
    """Return the point estimate and the error terms of each quantity in `transforms`.

    A posterior mean is smoother than the true function, so its plug-in indices are biased. The
    point estimate is therefore the mean of the values on the posterior draws.

    Parameters
    ----------
    transforms
        The variance-stabilizing transform of each quantity. The first is the primary quantity,
        which determines when the integration stops.
    replicates
        The values on the surrogate's replicates, in the order of `SurrogateReplicates`.
    distribution_values
        The values under the replicates of the input distribution.
    batches
        High-resolution values of the point estimate, each with shape (..., outputs, 1). None if
        `replicates` are accurate enough.
    plug_in_names
        The quantities that keep the plug-in value of the posterior mean.

    Returns
    -------
    dict of Estimate
        Each with shape (..., outputs).
    """
    primary_name = next(iter(transforms))

    def build_estimate(name: str, plug_in_value: np.ndarray) -> Estimate:
        transform = transforms[name]
        values = replicates[name]
        point_estimate = plug_in_value
        if name not in plug_in_names:
            center = transform.average_replicates(values[..., POSTERIOR_REPLICATES])
            point_estimate = transform.transfer_deviations(plug_in_value, center, values[..., :1])
        estimate = _compute_error_terms(
            name, transform, point_estimate, values, distribution_values
        )
        correction = transform.apply(estimate.value) - transform.apply(plug_in_value[..., 0])
        surrogate_se = np.hypot(estimate.surrogate_se, RELATIVE_CORRECTION_SE * correction)
        return replace(estimate, surrogate_se=surrogate_se)

    if batches is None:
        return {name: build_estimate(name, replicates[name][..., :1]) for name in transforms}

    pilot_estimate = build_estimate(primary_name, replicates[primary_name][..., :1])
    batch_values = _integrate_to_tolerance(batches, primary_name, pilot_estimate)
    estimates = {}
    for name in transforms:
        estimate = build_estimate(name, batch_values[name].mean(axis=-1, keepdims=True))
        integration_se = _compute_integration_se(batch_values[name])
        estimates[name] = replace(estimate, untransformed_se=integration_se)
    return estimates


def _compute_error_terms(
    name: str,
    transform: Transform,
    point_estimate: np.ndarray,
    replicates: np.ndarray,
    distribution_values: Sequence[DistributionReplicateValues],
) -> Estimate:
    """Return the `point_estimate` of the quantity `name`, with its standard errors and bias bounds.

    The surrogate's variance is the larger of those over the posterior draws and the wild bootstrap.
    The variances of the sources of error in the distribution add. The bias bounds are the largest
    decrease and increase over the extrapolation replicates, plus the root sums of squares of the
    decreases and of the increases over each one-sided source.

    `point_estimate` has shape (..., outputs, 1), and `replicates` (..., outputs, replicates).
    """
    # The range of the estimand needs an axis for the replicates too.
    replicate_transform = replace(transform, lower=np.expand_dims(transform.lower, -1))

    def compute_variance(values: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        shifted = transform.transfer_deviations(point_estimate, values, baseline)
        deviations = replicate_transform.apply(shifted) - replicate_transform.apply(point_estimate)
        return np.mean(deviations**2, axis=-1)

    posterior = replicates[..., POSTERIOR_REPLICATES]
    bootstrap = replicates[..., BOOTSTRAP_REPLICATES]
    posterior_variance = compute_variance(posterior, transform.average_replicates(posterior))
    bootstrap_variance = compute_variance(bootstrap, transform.average_replicates(bootstrap))
    distribution_variance = sum(
        compute_variance(source.replicates[name], source.baseline[name]) * source.scale**2
        for source in distribution_values
        if not source.is_one_sided
    )
    extrapolated = transform.transfer_deviations(
        point_estimate, replicates[..., EXTRAPOLATION_REPLICATES], replicates[..., :1]
    )
    extrapolation_changes = extrapolated - point_estimate
    estimate = Estimate(
        value=point_estimate[..., 0],
        transform=transform,
        surrogate_se=np.sqrt(np.maximum(posterior_variance, bootstrap_variance)),
        distribution_se=np.sqrt(distribution_variance),
        lower_bias_bound=-extrapolation_changes.min(axis=-1, initial=0),
        upper_bias_bound=extrapolation_changes.max(axis=-1, initial=0),
    )
    for source in distribution_values:
        if source.is_one_sided:
            alternatives = transform.transfer_deviations(
                point_estimate, source.replicates[name], source.baseline[name]
            )
            changes = alternatives - point_estimate
            estimate = estimate.add_bias_bounds(
                lower=np.linalg.norm(changes.clip(max=0), axis=-1),
                upper=np.linalg.norm(changes.clip(min=0), axis=-1),
            )
    return estimate


def _integrate_to_tolerance(
    batches: Iterator[ReplicateValues], name: str, pilot_estimate: Estimate
) -> ReplicateValues:
    """Consume `batches` until the integration error of `name` is small beside its standard error.

    Returns the values of the batches that were used, with shape (..., outputs, batches).
    """
    sampling_error_only = replace(
        pilot_estimate,
        lower_bias_bound=0.0,
        distribution_se=DISTRIBUTION_ERROR_WEIGHT * pilot_estimate.distribution_se,
    )
    interval = sampling_error_only.compute_interval(critical_value=1.0)
    output_count = interval.estimate.shape[-1]
    standard_errors = np.nan_to_num(interval.estimate - interval.lower)
    max_standard_error = standard_errors.reshape(-1, output_count).max(axis=0)

    used_batches = []
    for batch_count, batch in enumerate(batches, start=1):
        used_batches.append(batch)
        # Sobol' points are balanced only in powers of two: 16 batches err 0.7 times as much as 14.
        if batch_count < MIN_BATCH_COUNT or batch_count.bit_count() != 1:
            continue
        integration_se = _compute_integration_se(concatenate_replicates(used_batches)[name])
        max_integration_se = integration_se.reshape(-1, output_count).max(axis=0)
        tolerance = RELATIVE_TOLERANCE * max_standard_error * batch_count**0.25
        if np.mean(max_integration_se / np.maximum(tolerance, ABSOLUTE_TOLERANCE)) < 1:
            break
    return concatenate_replicates(used_batches)


def _compute_integration_se(batch_values: np.ndarray) -> np.ndarray:
    """Return the standard error of the mean over the last axis. It is 0 for a single batch."""
    batch_count = batch_values.shape[-1]
    standard_deviation = batch_values.std(axis=-1, ddof=int(batch_count > 1))
    return np.nan_to_num(standard_deviation) / batch_count**QUASI_MONTE_CARLO_RATE

"""Variance components as an exact part plus a sampled part, within a budget of operations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, repeat
from typing import Self

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.anova.components import VarianceComponents
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.estimators.monte_carlo.decomposition import (
    MAX_ENUMERATED_GROUPS,
    estimate_components,
    estimate_mean_and_variance,
    estimate_total_effects,
    select_leading_groups,
)
from salib_kernel.estimators.monte_carlo.importance import EventSampler, TailSampler
from salib_kernel.estimators.monte_carlo.pick_freeze import Integrand, PickFreezeSample
from salib_kernel.inference.estimates import MIN_BATCH_COUNT

# The points in one batch. The difference between replicates needs fewer than the value itself.
MAX_HIGH_RESOLUTION_POINTS = 4096
MAX_LOW_RESOLUTION_POINTS = 1024
MIN_BATCH_POINTS = 128
MAX_BATCH_COUNT = 128
# Sobol' points usually beat the Monte Carlo rate, so the batches at high resolution are small
# enough for this many to make up the number of points that would suffice at that rate.
SUFFICIENT_BATCH_COUNT = 64
# Arithmetic operations: about a second for the first `MIN_BATCH_COUNT` batches at high resolution,
# and a fifth of a second for the one batch at low resolution.
HIGH_RESOLUTION_BUDGET = 2e9
LOW_RESOLUTION_BUDGET = 4e8
# The budget grows up to this factor while integration is still a large part of the whole error.
MAX_BUDGET_MULTIPLIER = 4
# The operations for each point of each frozen set, besides the integrand's and one for each input.
SAMPLING_COST = 30
# The limits on the number of groups among which interactions are sampled. In the remainder of a
# projection only a few rough interactions exceed their sampling error.
MAX_LEADING_GROUPS = 16
MAX_LEADING_REMAINDER_GROUPS = 6


@dataclass(frozen=True)
class IndexRequest:
    """The indices to estimate.

    Attributes
    ----------
    layout
        The reported indices, or None for only the mean and the variance.
    shapley
        Whether to sample permutations for the Shapley effects, where they are not enumerated.
    """

    layout: IndexLayout | None
    shapley: bool = False

    @cached_property
    def effective_layout(self) -> IndexLayout:
        """The `layout`, or without one that of a single input, which has all of the variance."""
        return self.layout or IndexLayout(1, 1)


@dataclass(frozen=True, eq=False)
class Quadrature:
    """The sum of exact variance components and pick-freeze estimates. Either may be absent.

    Attributes
    ----------
    request
        The indices to estimate.
    exact_components
        The components that need no sampling.
    integrand
        The functions whose components are sampled.
    distribution
        The joint distribution of the sampled inputs.
    importance_sampler
        If given, it draws the first point of each pair where the integrand is large.
    tolerance
        An error in an index that is negligible. With 0, only the budgets limit the points.
    sampled_variance
        The variance of the integrand, over that of the output.
    is_remainder
        Whether the integrand is what a projection on the main effects and the larger interactions
        leaves.
    samples_only_totals
        Whether all variance of the integrand counts as unlisted.
    max_point_count
        A further limit on the points at low resolution.
    """

    request: IndexRequest
    exact_components: VarianceComponents | None
    integrand: Integrand | None
    distribution: JointDistribution
    importance_sampler: EventSampler | TailSampler | None = None
    tolerance: float = 0.0
    sampled_variance: float = 1.0
    is_remainder: bool = False
    samples_only_totals: bool = False
    max_point_count: float = math.inf

    @property
    def _needs_high_resolution(self) -> bool:
        """Whether `integrate_low_resolution` has an error that is not negligible."""
        if self.integrand is None:
            return False
        point_count = self._choose_point_count(LOW_RESOLUTION_BUDGET, self._max_low_resolution)
        return point_count < self._sufficient_point_count

    def restrict_to_differences(self, sample_size: float) -> Self:
        """Return a rule that suffices for the differences between replicates.

        A remainder's main effects and pairs hardly differ between them. Sampling those would add
        only noise, which widened the first-order intervals by up to a half. Its totals need about
        as many points as the `sample_size` of the table, which determines how much they differ.
        """
        # With two groups, the totals determine all components.
        if self.is_remainder and self.request.effective_layout.input_count > 2:
            return replace(self, samples_only_totals=True, max_point_count=2 * sample_size)
        return self

    def integrate_low_resolution(
        self, distribution: JointDistribution | None = None, budget: float = LOW_RESOLUTION_BUDGET
    ) -> VarianceComponents:
        """Estimate the components from one small batch, on the same Sobol' points at every call.

        Parameters
        ----------
        distribution
            A replicate of the distribution of the sampled inputs, to use in its place.
        budget
            The approximate number of arithmetic operations to spend.
        """
        if self.integrand is None:
            return self._requested_exact_components
        point_count = self._choose_point_count(budget, self._max_low_resolution)
        if distribution is None and point_count == MIN_BATCH_POINTS:
            return self._integrate_sample(self._pilot_sample)
        samples = self._iter_samples(distribution or self.distribution, point_count)
        return self._integrate_sample(next(samples))

    def iter_high_resolution(self) -> Iterator[VarianceComponents]:
        """Return the estimates from consecutive batches, lazily, as many as the budget allows."""
        if not self._needs_high_resolution:
            return repeat(self.integrate_low_resolution(), MIN_BATCH_COUNT)
        sufficient_batch_size = self._sufficient_point_count / SUFFICIENT_BATCH_COUNT
        max_point_count = min(sufficient_batch_size, MAX_HIGH_RESOLUTION_POINTS)
        batch_budget = HIGH_RESOLUTION_BUDGET / MIN_BATCH_COUNT
        point_count = self._choose_point_count(batch_budget, max_point_count)
        max_budget = MAX_BUDGET_MULTIPLIER * HIGH_RESOLUTION_BUDGET
        max_batch_count = min(max_budget / point_count / self._cost_per_point, MAX_BATCH_COUNT)
        batch_count = _round_down_to_power_of_two(max_batch_count, MIN_BATCH_COUNT)
        samples = islice(self._iter_samples(self.distribution, point_count), batch_count)
        return map(self._integrate_sample, samples)

    def _iter_samples(
        self, distribution: JointDistribution, point_count: int
    ) -> Iterator[PickFreezeSample]:
        """Yield consecutive batches of `point_count` pairs, without end."""
        assert self.integrand is not None
        if self.importance_sampler is not None:
            yield from self.importance_sampler.iter_samples(
                self.integrand, distribution, point_count
            )
            return
        batches = iter_sobol_points(2 * len(distribution.input_indices), point_count)
        for batch_index, sobol_points in enumerate(batches):
            uniform_samples = np.array([sobol_points[::2], sobol_points[1::2]])
            yield PickFreezeSample(self.integrand, distribution, uniform_samples, batch_index)

    def _integrate_sample(self, sample: PickFreezeSample) -> VarianceComponents:
        """Return the components that `sample` estimates, plus the exact ones."""
        layout = self.request.layout
        if layout is None:
            components = estimate_mean_and_variance(sample)
        elif self.samples_only_totals:
            components = estimate_total_effects(sample)
        else:
            components = estimate_components(
                sample, layout.max_order, self._leading_groups, shapley=self.request.shapley
            )
        if self.importance_sampler is not None:
            components = self.importance_sampler.add_residual_variance(components, sample)
        if self.exact_components is not None:
            components = components + self._requested_exact_components
        return components

    @property
    def _sufficient_point_count(self) -> float:
        """The number of random points at which the standard error falls to the `tolerance`."""
        return 1 + (self.sampled_variance / self.tolerance) ** 2 if self.tolerance else math.inf

    @cached_property
    def _pilot_sample(self) -> PickFreezeSample:
        """The smallest batch. It keeps its evaluations, so they can serve twice."""
        return next(self._iter_samples(self.distribution, MIN_BATCH_POINTS))

    @property
    def _max_low_resolution(self) -> float:
        """The limit on the points at low resolution. Rounding it down leaves sufficiently many."""
        return min(
            2 * self._sufficient_point_count, self.max_point_count, MAX_LOW_RESOLUTION_POINTS
        )

    @cached_property
    def _requested_exact_components(self) -> VarianceComponents:
        """The exact components, pooled into one if no index is requested."""
        assert self.exact_components is not None
        if self.request.layout is None:
            return self.exact_components.pool_components()
        return self.exact_components

    @cached_property
    def _leading_groups(self) -> list[int]:
        """The groups among which interactions are sampled, from a pilot sample, if it is needed."""
        is_enumerated = len(self.distribution.input_indices) <= MAX_ENUMERATED_GROUPS
        if is_enumerated or self.request.effective_layout.max_order < 2:
            return []
        output_variance = self._pilot_sample.estimate_variance().sum(axis=0)
        if self.exact_components is not None:
            output_variance = output_variance + self.exact_components.variances.sum(axis=0)
        max_count = MAX_LEADING_REMAINDER_GROUPS if self.is_remainder else MAX_LEADING_GROUPS
        return select_leading_groups(
            self._pilot_sample, output_variance + 1e-300, self.tolerance, max_count
        )

    @cached_property
    def _cost_per_point(self) -> float:
        """The approximate number of operations for one point, over all of its frozen sets."""
        assert self.integrand is not None
        input_count = len(self.distribution.input_indices)
        return self._count_evaluations() * (self.integrand.cost + SAMPLING_COST + input_count)

    def _count_evaluations(self) -> int:
        """Return the approximate number of evaluations of the integrand for each point."""
        layout = self.request.layout
        input_count = len(self.distribution.input_indices)
        if layout is None:
            return 2
        if self.samples_only_totals:
            return 2 + input_count
        if input_count <= MAX_ENUMERATED_GROUPS:
            return 2**input_count
        # A permutation and its reverse take two more evaluations for each input.
        evaluations_per_input = 5 if self.request.shapley else 3
        orders = range(2, layout.max_order + 1)
        interaction_count = sum(math.comb(len(self._leading_groups), order) for order in orders)
        return evaluations_per_input * input_count + interaction_count

    def _choose_point_count(self, budget: float, max_point_count: float) -> int:
        """Return the size of a batch that costs at most `budget`, if the limits allow it."""
        point_count = min(budget / self._cost_per_point, max_point_count)
        return _round_down_to_power_of_two(point_count, MIN_BATCH_POINTS)


def _round_down_to_power_of_two(value: float, minimum: int) -> int:
    """Return the largest power of two that is at most `value`, or `minimum` if that is more."""
    return max(2 ** math.floor(math.log2(value)), minimum)

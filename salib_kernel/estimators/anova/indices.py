"""Sobol' indices with their error terms, whichever estimator computed them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.estimators.anova.constraints import (
    constrain_dependent_indices,
    constrain_independent_indices,
)
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.inference.intervals import DETECTION_LIMIT, Estimate, Interval
from salib_kernel.inference.transforms import ArcsineTransform, Transform
from salib_kernel.tolerances import NEGLIGIBLE_VARIANCE_FRACTION

# Total indices that differ by less are tied in the ranking behind `ST_cumulative`.
TIE_TOLERANCE = 1e-6


def build_index_transform(layout: IndexLayout, design: Design) -> Transform:
    """Return a transform with the range of each index of `layout`.

    The range is [0, 1], except that an interaction of dependent inputs is unbounded.
    """
    lower = np.zeros((layout.size, 1))
    if not design.has_independent_groups:
        dependent_inputs = {
            design.group_indices[column]
            for block in design.dependence_blocks
            for column in block.column_indices
        }
        is_unbounded = [len(dependent_inputs.intersection(term)) > 1 for term in layout.terms]
        lower[layout.S][is_unbounded] = -np.inf
    return ArcsineTransform(lower, np.where(lower < 0, np.inf, 1.0))


@dataclass(frozen=True, eq=False)
class SobolIndices:
    """The variance decomposition of some standardized outputs. Arrays end in the outputs.

    Attributes
    ----------
    layout
        The position of each index in `estimate`.
    design
        The rows, and the distribution to which the indices refer.
    estimate
        Shape (`layout.size`, outputs). All the indices.
    variance, mean
        Shape (outputs,). The moments of each output.
    cumulative
        Shape (inputs, outputs). Row k is the joint total index of the k + 1 inputs with the
        smallest totals.
    irreducible_fraction
        Shape (outputs,). The fraction of the cross-validated MSE that is noise. None without a
        surrogate.
    details
        Further variables of the result, by name.
    relative_mse
        Shape (outputs,). The mean squared error of the fit, over the output's variance.
    reconcile
        Moves the intervals of all the indices towards the rows', if the kernel check says so.
    """

    layout: IndexLayout
    design: Design
    estimate: Estimate
    variance: Estimate
    mean: Estimate
    cumulative: Estimate | None = None
    irreducible_fraction: np.ndarray | None = None
    details: dict[str, np.ndarray] = field(default_factory=dict)
    relative_mse: np.ndarray = field(default_factory=lambda: np.zeros(1))
    reconcile: Callable[[Interval], Interval] | None = None

    def select_outputs(self, output_indices: np.ndarray) -> Self:
        """Return the indices of the outputs `output_indices`, which may repeat."""
        fraction = self.irreducible_fraction
        return replace(
            self,
            estimate=self.estimate.select_outputs(output_indices),
            variance=self.variance.select_outputs(output_indices),
            mean=self.mean.select_outputs(output_indices),
            cumulative=self.cumulative and self.cumulative.select_outputs(output_indices),
            irreducible_fraction=None if fraction is None else fraction[output_indices],
            details={name: values[..., output_indices] for name, values in self.details.items()},
            relative_mse=self.relative_mse.take(output_indices, mode="clip"),
        )

    def with_detection_limits(self, mse: np.ndarray, unresolved_variance: np.ndarray) -> Self:
        """Return the indices with the bounds for effects that the fit cannot see.

        The unresolved variance U could belong to any total index, or to the first-order index of a
        group of columns. A Shapley effect would get half of a missed pair. The lack of fit could
        also be the rough part of the interactions that were fitted. The detection limit is
        L = `DETECTION_LIMIT` e / n: no upper bound is below min(L, U), and a lower bound below L
        becomes 0.

        Parameters
        ----------
        mse
            Shape (outputs,). The mean squared error e of the fit, over the output's variance.
        unresolved_variance
            Shape (outputs,). U, on the same scale.
        """
        layout = self.layout
        sample_size = self.design.effective_sample_size
        column_counts = np.bincount(self.design.group_indices, minlength=layout.input_count)
        can_be_positive = _mark_varying_indices(layout, column_counts)
        detection_limit = DETECTION_LIMIT * mse / sample_size
        zero_threshold = can_be_positive * detection_limit
        unresolved = _allocate_unresolved(layout, column_counts) * unresolved_variance
        if self.irreducible_fraction is not None:
            lack_of_fit = mse * (1 - self.irreducible_fraction)
            shares = _compute_interaction_shares(layout, self.estimate.value)
            unresolved = np.maximum(unresolved, shares * lack_of_fit)
            # The estimation error of the surrogate may put an even share of it in any total.
            spurious_total = lack_of_fit / layout.input_count
            zero_threshold[layout.ST] = np.maximum(zero_threshold[layout.ST], spurious_total)
        estimate = replace(
            self.estimate,
            unresolved_variance=unresolved,
            min_upper_bound=can_be_positive * np.minimum(detection_limit, unresolved_variance),
            zero_threshold=zero_threshold,
        )
        cumulative = self.cumulative
        if cumulative is not None:
            # Constant inputs come first in the ranking.
            has_varying_input = np.sort(column_counts)[:, None] > 0
            cumulative = replace(
                cumulative, unresolved_variance=has_varying_input * unresolved_variance
            )
        return replace(self, estimate=estimate, cumulative=cumulative, relative_mse=mse)

    def compute_intervals(self, critical_value: float) -> dict[str, Interval]:
        """Return the interval of each reported variable, such as "ST", by name."""
        layout = self.layout
        interval = self._compute_interval(self.estimate, critical_value)
        if self.design.has_independent_groups:
            interval = constrain_independent_indices(interval, layout)
        else:
            interval = constrain_dependent_indices(interval, layout)
        intervals = {
            "S": interval.select_entries(layout.S),
            "S1": interval.select_entries(layout.S1),
            "S_closed": interval.select_entries(layout.S_closed),
            "ST": interval.select_entries(layout.ST),
            "shapley": interval.select_entries(layout.shapley),
            "unexplained": interval.select_entries(layout.unexplained),
        }
        if self.cumulative is not None:
            cumulative = self.cumulative.compute_interval(critical_value)
            intervals["ST_cumulative"] = _assign_cumulative_totals(cumulative, intervals["ST"])
        return intervals

    def find_significant_effects(self) -> np.ndarray:
        """Return whether each first-order index stands out from its error, as (inputs, outputs).

        It does if a quarter of it is left one standard error below the estimate. The bias
        bounds do not count, since they mostly concern other distributions than the one in use.
        """
        unbiased = replace(self.estimate, lower_bias_bound=0.0)
        first_order = unbiased.compute_interval(1.0).select_entries(self.layout.S1)
        is_large_enough = first_order.estimate > NEGLIGIBLE_VARIANCE_FRACTION
        return is_large_enough & (first_order.lower > first_order.estimate / 4)

    def forecast_widths(self, critical_value: float) -> dict[str, np.ndarray]:
        """Return the widest first-order or total interval: now, with more runs, with replicates.

        The forecast assumes that the squared errors from the noise and from the input distribution
        fall as 1 / n. The lack of fit falls as 1 / n too, so the squared error that it causes falls
        as 1 / n^2. Without a surrogate there is no forecast.
        """
        noise_fraction = self.irreducible_fraction
        if noise_fraction is None:
            return {}
        estimate = self.estimate

        def forecast_width(run_ratio: int, point_ratio: int, is_noise_known: bool) -> np.ndarray:
            """Return the width with these multiples of the runs and of the distinct points."""
            lack_of_fit = (1 - noise_fraction) / point_ratio
            variance_ratio = noise_fraction / run_ratio + lack_of_fit / point_ratio
            unresolved_ratio = lack_of_fit if is_noise_known else noise_fraction + lack_of_fit
            forecast = replace(
                estimate,
                surrogate_se=estimate.surrogate_se * np.sqrt(variance_ratio),
                distribution_se=estimate.distribution_se / np.sqrt(point_ratio),
                lower_bias_bound=estimate.lower_bias_bound / point_ratio,
                upper_bias_bound=estimate.upper_bias_bound / point_ratio,
                min_upper_bound=estimate.min_upper_bound / run_ratio,
                zero_threshold=estimate.zero_threshold / run_ratio,
                unresolved_variance=estimate.unresolved_variance * unresolved_ratio,
            )
            interval = self._compute_interval(forecast, critical_value)
            widths = interval.upper - interval.lower
            return np.fmax(widths[self.layout.S1], widths[self.layout.ST]).max(axis=0)

        return {
            "width": forecast_width(1, 1, is_noise_known=False),
            "width_twice": forecast_width(2, 2, is_noise_known=False),
            "width_fourfold": forecast_width(4, 4, is_noise_known=False),
            "width_replicated": forecast_width(2, 1, is_noise_known=True),
        }

    def _compute_interval(self, estimate: Estimate, critical_value: float) -> Interval:
        interval = estimate.compute_interval(critical_value)
        return interval if self.reconcile is None else self.reconcile(interval)


def _mark_varying_indices(layout: IndexLayout, column_counts: np.ndarray) -> np.ndarray:
    """Return 1 for each index that constant inputs do not force to 0, with shape (indices, 1).

    `column_counts` holds the number of varying columns of each reported input.
    """
    marks = np.zeros((layout.size, 1))
    marks[layout.S, 0] = [column_counts[list(term)].all() for term in layout.terms]
    marks[layout.S_closed, 0] = [column_counts[list(term)].any() for term in layout.terms]
    marks[layout.ST, 0] = column_counts > 0
    marks[layout.shapley, 0] = column_counts > 0
    return marks


def _allocate_unresolved(layout: IndexLayout, column_counts: np.ndarray) -> np.ndarray:
    """Return the fraction of a missed interaction that each index could gain, as (indices, 1)."""
    fractions = np.zeros((layout.size, 1))
    fractions[layout.S1, 0] = column_counts > 1
    fractions[layout.S_closed] = layout.containment @ fractions[layout.S] > 0
    fractions[layout.ST, 0] = column_counts > 0
    fractions[layout.shapley, 0] = np.minimum(column_counts / 2, 1)
    return fractions


def _compute_interaction_shares(layout: IndexLayout, values: np.ndarray) -> np.ndarray:
    """Return the share of the listed interactions in each Sobol' index and each closed index.

    `values` are the indices, and like the result have shape (indices, outputs).
    """
    interactions = np.nan_to_num(values[layout.S]).clip(min=0)
    interactions[layout.S1] = 0
    shares = np.zeros(values.shape)
    shares[layout.S] = interactions / (interactions.sum(axis=0) + 1e-300)
    shares[layout.S_closed] = layout.containment @ shares[layout.S]
    return shares


def _assign_cumulative_totals(cumulative: Interval, totals: Interval) -> Interval:
    """Give each input the joint total of itself and all inputs whose own total is no larger.

    Both have shape (inputs, outputs). `cumulative` is in order of rank, and `totals` by input.
    """
    ranks = np.array(
        [(totals.estimate <= total + TIE_TOLERANCE).sum(axis=0) - 1 for total in totals.estimate]
    )
    joint_totals = cumulative.apply_function(lambda values: np.take_along_axis(values, ranks, 0))
    return Interval(*map(np.maximum, joint_totals, totals, strict=True))

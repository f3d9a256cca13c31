"""The kernel check of a variance decomposition, against the kernel ANOVA and the rows' mean."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.standardization import StandardizedOutputs
from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.estimand import ResultValues
from salib_kernel.estimators.kernel_anova.estimator import iter_first_order_indices
from salib_kernel.estimators.sobol.moments import compare_means, reconcile_moments
from salib_kernel.estimators.summaries import name_interval
from salib_kernel.inference.intervals import Interval, compute_critical_value
from salib_kernel.inference.kernel_check import (
    REFERENCE_CRITICAL_VALUE,
    EstimatePair,
    IntervalEstimate,
    IntervalFunction,
    KernelCheck,
    compute_max_score,
)
from salib_kernel.inference.row_estimates import RowSample
from salib_kernel.surrogates.fit import SurrogateFit


@dataclass(frozen=True, eq=False)
class KernelFirstOrder:
    """The first-order indices of the kernel ANOVA. Each array has shape (inputs, outputs).

    They are NaN for a constant output, and if the rows cannot be weighted to the distribution.

    Attributes
    ----------
    reported, reference
        The intervals at the user's confidence level, and at `REFERENCE_CRITICAL_VALUE`.
    bandwidth
        That of each input's smoother.
    """

    reported: Interval
    reference: Interval
    bandwidth: np.ndarray

    @classmethod
    def estimate(
        cls, design: Design, y: StandardizedOutputs, output_indices: np.ndarray, conf_level: float
    ) -> Self:
        """Estimate the columns `output_indices` of `y`, and leave others NaN."""
        Y = y.values
        shape = (design.group_count, Y.shape[1])
        reported = np.full((3, *shape), np.nan)
        reference = np.full((3, *shape), np.nan)
        bandwidth = np.full(shape, np.nan)
        batches = iter_first_order_indices(design, Y, output_indices) if output_indices.size else ()
        for batch, indices in batches:
            critical_value = compute_critical_value(indices.design, conf_level)
            reported[..., batch] = indices.compute_intervals(critical_value)["S1"]
            reference[..., batch] = _compute_reference_interval(indices)
            bandwidth[:, batch] = indices.details["bandwidth"]
        return cls(Interval(*reported), Interval(*reference), bandwidth)

    def select_outputs(self, output_indices: np.ndarray) -> KernelFirstOrder:
        """Return the indices of `output_indices`."""
        selection = np.s_[:, output_indices]
        return KernelFirstOrder(
            self.reported.select_entries(selection),
            self.reference.select_entries(selection),
            self.bandwidth[selection],
        )

    def report_variables(self) -> ResultValues:
        """Return `S1_kernel` with its bounds, and `bandwidth`."""
        return name_interval("S1_kernel", self.reported) | {"bandwidth": self.bandwidth}


def _compute_reference_interval(indices: SobolIndices) -> Interval:
    """Return the interval of the first-order `indices` that the check compares.

    An estimate near 0 has a standard error near 0, and would refute any larger index. So the
    interval includes the score interval, in which sqrt(S) has the variance u / n. Here u is the
    residual fraction of the variance.
    """
    interval = indices.compute_intervals(REFERENCE_CRITICAL_VALUE)["S1"]
    variance = np.minimum(indices.relative_mse, 1) / indices.design.effective_sample_size
    margin = REFERENCE_CRITICAL_VALUE * np.sqrt(variance)
    score_upper = (np.sqrt(interval.estimate.clip(0)) + margin) ** 2
    return interval._replace(upper=np.maximum(interval.upper, score_upper))


class CheckedIndices(NamedTuple):
    """The `indices` and the moments after the kernel check, and its `score` for each output."""

    indices: SobolIndices
    mean: IntervalEstimate
    variance: IntervalEstimate
    score: np.ndarray

    @classmethod
    def from_rows(cls, indices: SobolIndices) -> Self:
        """Wrap `indices` that used no surrogate, and so need no check."""
        return cls(indices, indices.mean, indices.variance, np.array(np.nan))


def check_indices(
    indices: SobolIndices,
    kernel_indices: KernelFirstOrder,
    fit: SurrogateFit,
    sample: RowSample,
    y: np.ndarray,
    *,
    has_selection_error: bool = False,
) -> CheckedIndices:
    """Compare the `indices` of a surrogate with the rows, and reconcile the two.

    `y` holds the outputs or the events' indicators in `sample`, with shape (rows, outputs), on the
    scale of `indices.mean`. A probability is pooled with the frequency of its event, whose
    interval is exact. If the surrogate `has_selection_error`, the indices are pooled with the
    kernel ANOVA too, which cuts the error of a mixture's by 13%.
    """
    layout = indices.layout
    max_score = compute_max_score(fit, indices.relative_mse)
    first_order = IntervalFunction(
        lambda critical_value: indices.estimate.compute_interval(critical_value).select_entries(
            layout.S1
        )
    )
    kernel_reference = IntervalFunction(lambda _: kernel_indices.reference)
    mean_comparison = compare_means(indices.mean, fit, sample, y, indices.relative_mse)
    index_comparison = EstimatePair(first_order, kernel_reference, max_score=max_score)
    check = KernelCheck.from_comparisons([index_comparison, mean_comparison])
    mean_check = check.pool_estimates(mean_comparison) if y.dtype == bool else check
    mean, variance = reconcile_moments(mean_check, mean_comparison, indices.variance, sample, y)
    if has_selection_error:
        check = check.pool_estimates(index_comparison)
    if not check.changes_results:
        return CheckedIndices(indices, mean, variance, check.score)

    def reconcile_indices(interval: Interval) -> Interval:
        row_interval = _extend_first_order(indices, interval, kernel_indices.reported, check)
        return check.reconcile_intervals(interval, row_interval)

    return CheckedIndices(
        replace(indices, reconcile=reconcile_indices), mean, variance, check.score
    )


def _extend_first_order(
    indices: SobolIndices, interval: Interval, first_order: Interval, check: KernelCheck
) -> Interval:
    """Return what the rows say of all indices, given their `first_order` indices.

    Each index moves with the first-order indices that it contains, and is widened. For independent
    inputs, it holds at least those, and at most all the variance that the others leave.
    """
    layout = indices.layout
    aggregation = layout.build_aggregation_matrix([(index,) for index in range(layout.input_count)])
    shifts = np.nan_to_num(first_order.estimate - interval.estimate[layout.S1])
    shifts = aggregation @ np.vstack([shifts, -shifts.sum(axis=0)])
    moved = check.widen_interval(interval.apply_function(lambda values: values + shifts))

    transform = indices.estimate.transform
    floor = transform.lower
    ceiling = transform.upper
    if indices.design.has_independent_groups:
        proven = np.nan_to_num(first_order.lower)
        floor = aggregation[:, :-1] @ proven
        ceiling = floor + (1 - proven.sum(axis=0)).clip(0)
    moved = moved.apply_function(lambda values: np.clip(values, floor, ceiling))
    for values, row_values in zip(moved, first_order, strict=True):
        np.copyto(values[layout.S1], row_values, where=np.isfinite(row_values))
    return moved

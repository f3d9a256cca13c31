"""The kernel check of a decision, against the means and the frequencies of the rows."""

from collections.abc import Mapping

import numpy as np

from salib_kernel.estimators.value_of_information.estimator import compute_gain_scales
from salib_kernel.estimators.value_of_information.model import FittedBenefits
from salib_kernel.inference.intervals import Estimate, Interval
from salib_kernel.inference.kernel_check import (
    CheckedEstimates,
    EstimatePair,
    IntervalEstimate,
    IntervalFunction,
    KernelCheck,
    compute_max_score,
)
from salib_kernel.inference.row_estimates import RowSample

# The limit on the benefits that are averaged: the rows times the cases times the options.
MAX_VALUE_COUNT = 1 << 21


def check_decision_values(
    estimates: Mapping[str, Estimate], model: FittedBenefits, sign: float
) -> CheckedEstimates:
    """Reconcile the `estimates` of `estimate_decision_values` with the rows of `model`.

    The gains are `sign` times the benefits. The rows estimate all the quantities but EVPPI. Their
    EVPI is the mean regret of the option that is best on average.
    """
    benefits = model.benefits
    rows = benefits.target.data.ordering.row_order[: MAX_VALUE_COUNT // model.observed[0].size + 1]
    sample = RowSample.from_design(model.design).select_rows(rows)
    gains = sign * model.observed[rows].transpose(0, 2, 1)  # shape (rows, options, cases)
    if model.unbalanced_columns:  # the runs of an option are then no sample of the distribution
        gains = gains * np.nan
    mean_gains = sample.estimate_mean(gains)
    cases = np.arange(gains.shape[-1])
    reference_gains = gains[:, estimates["expected"].value.argmax(axis=0), cases]
    best_gains = gains.max(axis=1)
    best_option_gains = gains[:, mean_gains.value.argmax(axis=0), cases]
    is_best = gains == best_gains[:, None]
    # Options that tie in a row share it, and a row that lacks an option is left out.
    best_counts = np.where(np.isnan(best_gains), np.nan, is_best.sum(axis=1))
    row_estimates: dict[str, IntervalEstimate] = {
        "expected": mean_gains,
        "shortfall": sample.estimate_mean(reference_gains[:, None] - gains),
        "chance_best": sample.estimate_frequency(is_best / best_counts[:, None]),
    }
    row_evpi = sample.estimate_mean(best_gains - best_option_gains)

    def select_evpi(critical_value: float) -> Interval:
        return estimates["information_value"].compute_interval(critical_value).select_entries(-1)

    scales = compute_gain_scales(benefits.components)
    relative_mse = np.array([max(part.fit.cv_mse[part.column] for part in benefits.components)])
    max_score = compute_max_score(
        benefits.components[0].fit, relative_mse, compares_distribution=True
    )
    comparisons = [
        EstimatePair(estimates[name], row_estimate, scales[name], max_score)
        for name, row_estimate in row_estimates.items()
    ]
    evpi_scale = scales["information_value"]
    comparisons.append(EstimatePair(IntervalFunction(select_evpi), row_evpi, evpi_scale, max_score))
    check = KernelCheck.from_comparisons(comparisons)

    def estimate_information_values(critical_value: float) -> Interval:
        evpi = row_evpi.compute_interval(critical_value)
        interval = estimates["information_value"].compute_interval(critical_value)
        widened = check.widen_interval(interval, evpi_scale)
        values = Interval(*map(np.fmin, widened, evpi, strict=True))
        for array, evpi_array in zip(values, evpi, strict=True):
            np.copyto(array[-1], evpi_array, where=np.isfinite(evpi_array))
        return values.apply_function(lambda array: array.clip(0))

    row_estimates["information_value"] = IntervalFunction(estimate_information_values)
    return check.reconcile_all(estimates, row_estimates)

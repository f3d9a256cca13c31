"""The kernel check of the boxes' measures, against the relative frequencies among the runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from salib_kernel.estimators.regions.boxes import Box
from salib_kernel.estimators.regions.event_model import EventModel
from salib_kernel.inference.intervals import Estimate, Interval
from salib_kernel.inference.kernel_check import (
    CheckedEstimates,
    EstimatePair,
    IntervalEstimate,
    IntervalFunction,
    KernelCheck,
    compute_max_score,
    compute_probability_scale,
)
from salib_kernel.inference.row_estimates import RowFrequency, RowSample


def add_selection_bias(
    estimates: Mapping[str, Estimate],
    model: EventModel,
    boxes: Sequence[Box],
    is_inside: np.ndarray,
    is_event: np.ndarray,
) -> dict[str, Estimate]:
    """Lower the lower bounds by one run for each bound that was fitted to an empirical block.

    The points of such a block are copies of the rows, so a box fits the gaps between them. On
    compositional inputs this raises the coverage of the intervals from 83% to 98%.

    `is_inside` and `is_event` are as in `check_estimates`.
    """
    bound_counts = [
        sum(
            max(np.isfinite([restriction.lower, restriction.upper]).sum(), 1)
            for index, restriction in box.items()
            if model.distribution.get_marginal(index) is None
        )
        for box in boxes
    ]
    run_errors = np.array([*bound_counts, sum(bound_counts)])[:, None]
    inside_counts = is_inside.sum(axis=1, keepdims=True).clip(1)
    return {
        **estimates,
        "density": estimates["density"].add_bias_bounds(lower=run_errors / inside_counts),
        "coverage": estimates["coverage"].add_bias_bounds(lower=run_errors / is_event.sum()),
    }


def check_estimates(
    estimates: Mapping[str, Estimate],
    model: EventModel,
    is_inside: np.ndarray,
    is_event: np.ndarray,
) -> CheckedEstimates:
    """Reconcile `estimates` with the runs.

    Parameters
    ----------
    estimates
        `density` and `coverage`, of shape (boxes + 1, 1) with the union last, and `probability`.
    model
        The event's model, which gave them.
    is_inside
        Shape (boxes + 1, rows). Whether each run is in each box, and in their union.
    is_event
        Shape (rows,). Whether each run is in the event.
    """
    fit = model.fit
    sample = RowSample.from_design(fit.design)
    frequencies = {
        "density": _estimate_frequencies(sample, [(is_event, rows) for rows in is_inside]),
        "coverage": _estimate_frequencies(sample, [(rows, is_event) for rows in is_inside]),
        "probability": sample.estimate_frequency(is_event[:, None]),
    }
    # A surrogate misclassifies the runs that lie within its root mean squared error of a threshold.
    indicator_mse = np.sqrt(fit.cv_mse[[model.column]]).clip(max=1)
    max_score = compute_max_score(fit, indicator_mse, compares_distribution=True)
    pairs = {
        name: EstimatePair(
            estimates[name],
            frequency,
            compute_probability_scale(estimates[name].value, frequency.value),
            max_score,
        )
        for name, frequency in frequencies.items()
    }
    check = KernelCheck.from_comparisons(list(pairs.values()))
    # The boxes were fitted to these runs, so only the probability is pooled with its frequency.
    pooled_check = check.pool_estimates(pairs["probability"])
    probability = pooled_check.reconcile_estimates(
        estimates["probability"], frequencies["probability"]
    )
    checked = {"probability": probability}
    for name in ("density", "coverage"):
        reconciled = check.reconcile_estimates(estimates[name], frequencies[name])
        checked[name] = IntervalFunction(
            partial(_include_frequency, reconciled, frequencies[name], indicator_mse)
        )
    return CheckedEstimates(checked, check.score)


def _include_frequency(
    estimate: IntervalEstimate,
    frequency: RowFrequency,
    max_error: np.ndarray,
    critical_value: float,
) -> Interval:
    """Extend the interval of `estimate` to `frequency`, but no farther than `max_error` from it.

    A smooth surrogate takes the corners of an event for noise, and so do all its replicates.
    """
    value, lower, upper = estimate.compute_interval(critical_value)
    observed = frequency.value.clip(value - max_error, value + max_error)
    return Interval(value, np.fmin(lower, observed), np.fmax(upper, observed))


def _estimate_frequencies(
    sample: RowSample, mask_pairs: Sequence[tuple[np.ndarray, np.ndarray]]
) -> RowFrequency:
    """Estimate P(A | B) for each pair (A, B) of masks of the rows, with shape (pairs, 1)."""
    frequencies = [
        replace(sample, weights=sample.weights * is_given).estimate_frequency(is_counted[:, None])
        for is_counted, is_given in mask_pairs
    ]
    return RowFrequency(
        np.array([frequency.value for frequency in frequencies]),
        np.array([frequency.sample_size for frequency in frequencies]),
    )

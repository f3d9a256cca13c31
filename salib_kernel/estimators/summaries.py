"""The variables that several estimands report, converted to the units of the outputs."""

from collections.abc import Iterator

import numpy as np

from salib_kernel.data.leakage import detect_target_leakage
from salib_kernel.data.replicates import estimate_pure_error
from salib_kernel.estimators.estimand import ResultValues
from salib_kernel.estimators.variables import BOUND_SUFFIXES, SURROGATE_NAMES
from salib_kernel.inference.intervals import Estimate, Interval, compute_critical_value
from salib_kernel.inference.kernel_check import IntervalEstimate
from salib_kernel.runtime import track_progress
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.outputs import FittedOutputs

ZERO_INTERVAL = Interval(np.zeros(()), np.zeros(()), np.zeros(()))


def name_interval(name: str, interval: Interval) -> ResultValues:
    """Return `interval` as the variables `name`, `name_low` and `name_high`."""
    return {name + suffix: values for suffix, values in zip(BOUND_SUFFIXES, interval, strict=True)}


def report_fit(fit: SurrogateFit, relative_cv_mse: np.ndarray) -> ResultValues:
    """Return the variables `surrogate` and `held_out_error`."""
    surrogate_code = SURROGATE_NAMES.index(fit.ensemble.leading_model.name)
    return {"surrogate": surrogate_code, "held_out_error": relative_cv_mse}


def report_mean(
    outputs: FittedOutputs,
    output_indices: np.ndarray | slice,
    mean: IntervalEstimate,
    conf_level: float,
) -> ResultValues:
    """Return `output_mean` and its bounds, from the standardized `mean` of `output_indices`."""
    y = outputs.standardized
    interval = mean.compute_interval(compute_critical_value(outputs.design, conf_level))
    interval = interval.multiply_by(y.sign[output_indices]).apply_function(
        lambda values: y.mean[output_indices] + y.scale[output_indices] * values
    )
    return name_interval("output_mean", interval)


def report_variance(
    outputs: FittedOutputs,
    output_indices: np.ndarray,
    variance: IntervalEstimate,
    conf_level: float,
) -> ResultValues:
    """Return `variance` and its bounds, from the standardized `variance` of `output_indices`."""
    critical_value = compute_critical_value(outputs.design, conf_level)
    with np.errstate(over="ignore"):  # the variance of a finite output may overflow
        squared_scale = outputs.standardized.scale[output_indices] ** 2
        interval = variance.compute_interval(critical_value).multiply_by(squared_scale)
    return name_interval("variance", interval)


def summarize_rows(outputs: FittedOutputs, conf_level: float) -> ResultValues:
    """Return the variables of all `outputs` that need no estimator.

    The mean is the sample mean and the variance is 0, which is right for a constant output. The
    estimators replace both for the other outputs.
    """
    design = outputs.design
    y = outputs.standardized
    sample_mean = Estimate(0 * y.mean, untransformed_se=design.effective_sample_size**-0.5)
    return {
        **report_mean(outputs, slice(None), sample_mean, conf_level),
        **name_interval("variance", ZERO_INTERVAL),
        **_report_pure_error(outputs, conf_level),
        "tail_share": y.tail_fraction,
        "copies_output": detect_target_leakage(design, y.values),
    }


def iter_output_fits(outputs: FittedOutputs) -> Iterator[tuple[int, SurrogateFit, int]]:
    """Yield the index of each fitted output, with its fit and its column in that fit."""
    for output_indices, fit_columns, fit in outputs.iter_fits():
        pairs = list(zip(output_indices.tolist(), fit_columns.tolist(), strict=True))
        for output, column in track_progress(pairs, "Outputs"):
            yield output, fit, column


def _report_pure_error(outputs: FittedOutputs, conf_level: float) -> ResultValues:
    """Return `noise`, the pure-error variance over the total, if the table has replicates."""
    design = outputs.design
    y = outputs.standardized
    pure_error = estimate_pure_error(design, y.values, conf_level)
    if pure_error is None:
        return {}
    # The total variance in the denominator has a sampling error too, from fewer independent rows.
    signal_fraction = 1 - pure_error.variance.clip(0, 1)
    log_se = signal_fraction * np.sqrt(y.kurtosis / design.effective_sample_size)
    factor = np.exp(compute_critical_value(design, conf_level) * log_se)
    interval = Interval(pure_error.variance, pure_error.lower / factor, pure_error.upper * factor)
    return name_interval(
        "noise",
        interval.apply_function(lambda values: np.where(y.scale > 0, values.clip(0, 1), np.nan)),
    )

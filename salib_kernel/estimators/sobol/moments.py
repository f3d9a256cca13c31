"""The mean and the variance of a fitted output, and their check against the rows."""

import numpy as np

from salib_kernel.estimators.estimand import ResultValues
from salib_kernel.estimators.sobol.estimator import estimate_moments
from salib_kernel.estimators.summaries import report_fit, report_mean, report_variance
from salib_kernel.inference.intervals import Estimate, Interval
from salib_kernel.inference.kernel_check import (
    EstimatePair,
    IntervalEstimate,
    IntervalFunction,
    KernelCheck,
    compute_max_score,
    compute_probability_scale,
)
from salib_kernel.inference.row_estimates import RowSample
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.outputs import FittedOutputs


def report_moments(
    outputs: FittedOutputs, output: int, fit: SurrogateFit, column: int, conf_level: float
) -> ResultValues:
    """Return the moments and the fit error of `output`, which is this `column` of `fit`.

    The variable `kernel_check` is the score of the mean alone.
    """
    columns = slice(column, column + 1)
    output_indices = np.array([output])
    moments = estimate_moments(fit, columns)
    y = outputs.standardized.values[:, output_indices]
    sample = RowSample.from_design(outputs.design)
    comparison = compare_means(moments.mean, fit, sample, y, fit.cv_mse[columns])
    check = KernelCheck.from_comparisons([comparison])
    mean, variance = reconcile_moments(check, comparison, moments.variance, sample, y)
    return {
        **report_mean(outputs, output_indices, mean, conf_level),
        **report_variance(outputs, output_indices, variance, conf_level),
        **report_fit(fit, fit.cv_mse[columns] / moments.variance.value),
        "kernel_check": check.score,
    }


def compare_means(
    mean: Estimate, fit: SurrogateFit, sample: RowSample, y: np.ndarray, relative_mse: np.ndarray
) -> EstimatePair:
    """Pair the `mean` of a surrogate with that of `y`, of shape (rows, outputs), in `sample`.

    `y` is standardized, or else boolean, and `mean` is then a probability. `relative_mse` is the
    surrogate's cross-validated error over the variance of `y`.
    """
    max_score = compute_max_score(fit, relative_mse, compares_distribution=True)
    if y.dtype != bool:
        return EstimatePair(mean, sample.estimate_mean(y), max_score=max_score)
    frequency = sample.estimate_frequency(y)
    scale = compute_probability_scale(mean.value, frequency.value)
    return EstimatePair(mean, frequency, scale, max_score)


def reconcile_moments(
    check: KernelCheck, means: EstimatePair, variance: Estimate, sample: RowSample, y: np.ndarray
) -> tuple[IntervalEstimate, IntervalEstimate]:
    """Return the mean and the `variance`, moved towards those of `y` as far as `check` says."""

    def estimate_row_variance(critical_value: float) -> Interval:
        row_mean = means.rows.compute_interval(critical_value).estimate
        row_variance = sample.estimate_mean((y - row_mean) ** 2)
        return row_variance.compute_interval(critical_value).apply_function(
            lambda values: values.clip(0)
        )

    return (
        check.reconcile_estimates(means.surrogate, means.rows),
        check.reconcile_estimates(variance, IntervalFunction(estimate_row_variance)),
    )

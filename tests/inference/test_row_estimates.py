"""The estimates from the rows alone, against exact intervals and by their coverage."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.inference.row_estimates import RowQuantile, RowSample

CRITICAL_VALUE = stats.norm.ppf(0.975)


def build_sample(row_count):
    return RowSample(np.ones(row_count), cluster_size=1.0)


@pytest.mark.parametrize("event_count", [0, 3, 50])
def test_frequency_has_the_clopper_pearson_interval(event_count):
    is_event = np.arange(50) < event_count
    expected = stats.binomtest(event_count, 50).proportion_ci()

    interval = build_sample(50).estimate_frequency(is_event).compute_interval(CRITICAL_VALUE)

    assert_allclose(interval, [event_count / 50, *expected], atol=1e-6)


def test_mean_of_rare_losses_has_the_exact_interval_of_their_count():
    values = -10.0 * (np.arange(100_000) < 3)
    count_bounds = stats.chi2.ppf([0.975, 0.025], [8, 6]) / 2

    interval = build_sample(values.size).estimate_mean(values).compute_interval(CRITICAL_VALUE)

    assert_allclose(interval, np.r_[3, count_bounds] * -10 / values.size, rtol=1e-3)


def test_mean_of_a_skewed_output_is_covered_more_often_than_by_the_normal_interval(rng):
    values = rng.lognormal(0, 1.2, (100, 2000))

    _, lower, upper = build_sample(100).estimate_mean(values).compute_interval(CRITICAL_VALUE)

    expected = np.exp(1.2**2 / 2)
    normal_coverage = np.mean(
        np.abs(values.mean(axis=0) - expected) < CRITICAL_VALUE * stats.sem(values)
    )
    assert np.mean((lower <= expected) & (expected <= upper)) > normal_coverage + 0.01


def test_mean_uses_the_weights_and_skips_missing_values():
    sample = RowSample(np.array([0.5, 1.5, 1.0]), cluster_size=1.0)

    mean = sample.estimate_mean(np.array([[0, 0], [4, 4], [np.nan, 3]]))

    assert_allclose(mean.value, [3, 3])


def test_rows_that_are_no_sample_give_no_estimate():
    sample = RowSample(np.zeros(20), cluster_size=1.0)
    values = np.arange(20.0)

    estimates = [
        sample.estimate_mean(values),
        sample.estimate_frequency(values > 5),
        RowQuantile(sample, values, 0.5),
    ]

    for estimate in estimates:
        assert np.isnan(estimate.compute_interval(CRITICAL_VALUE)).all()


def test_quantile_is_covered_and_unbounded_beyond_the_rows(rng):
    quantiles = [RowQuantile(build_sample(80), y, 0.8) for y in rng.random((300, 80))]
    extreme = RowQuantile(build_sample(80), rng.random(80), 0.99)

    intervals = np.array([quantile.compute_interval(CRITICAL_VALUE) for quantile in quantiles])

    assert np.mean((intervals[:, 1] <= 0.8) & (intervals[:, 2] >= 0.8)) > 0.93
    assert extreme.compute_interval(CRITICAL_VALUE).upper == np.inf

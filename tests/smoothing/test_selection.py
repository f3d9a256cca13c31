"""Bandwidth selection in `regress`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from salib_kernel.smoothing import amise_bandwidth, regress
from tests.smoothing.helpers import make_mixed_table


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "triangular", "nominal"])
def test_cross_validation_error_is_near_the_minimum_over_a_fine_grid(kernel):
    rng = np.random.default_rng(1)
    is_discrete = kernel in ("triangular", "nominal")
    x = rng.integers(12, size=200) if is_discrete else 12 * rng.random(200)
    y = np.sin(x) + rng.normal(0, 0.7, 200)
    bandwidths = np.geomspace(1e-3, 0.9, 30) if is_discrete else np.geomspace(0.1, 3, 30)

    def compute_cv_mse(bandwidth):
        fit = regress(x, y, kernel=kernel, bandwidth=bandwidth)
        return np.mean((fit.leave_one_out() - y) ** 2)

    min_mse = np.nanmin([compute_cv_mse(bandwidth) for bandwidth in bandwidths])
    assert compute_cv_mse("cv") < 1.005 * min_mse


@pytest.mark.slow
def test_cross_validation_is_robust_to_a_large_heavy_tailed_input(rng):
    x = rng.standard_cauchy(60_000)
    y = np.tanh(x) + rng.normal(0, 0.3, x.size)
    query_points = [-2, 0.3, 1]

    result = regress(x, y, degree=1)

    assert_allclose(result(query_points), np.tanh(query_points), atol=0.04)


def test_plugin_rule_applies_amise_bandwidth_to_the_level_statistics():
    X, y = make_mixed_table(500)
    groups = pd.Series(y).groupby(X.k)
    expected = amise_bandwidth(groups.size(), groups.mean(), groups.var(), arm=2)

    result = regress(X.k, y, bandwidth="plugin", arm=2)

    assert result.kernels["k"].bandwidth == pytest.approx(expected)

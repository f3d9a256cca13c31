"""The one-step variance of a main effect, against identities of quadratic forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.estimators.kernel_anova.main_effects import MainEffectSmoother
from tests.estimators.kernel_anova.helpers import build_design

ROW_COUNT = 60


@pytest.fixture(params=["continuous", "discrete", "categorical"])
def smoother(request, rng):
    if request.param == "continuous":
        design = build_design(rng.random(ROW_COUNT), {"bounds": [[0, 1]]}, law="declared")
    else:
        problem = {"bounds": [[0, 5]], "kinds": [request.param]}
        design = build_design(rng.integers(6, size=ROW_COUNT), problem)
    return MainEffectSmoother(design, 0, SmoothingOptions())


def estimate_variance(smoother, Y, kernel_index, noise_variance=0.0):
    """Return the estimate for each column of `Y`, with one kernel for all."""
    output_count = Y.shape[1]
    noise = np.outer([noise_variance, 0], np.ones(output_count))
    selected = np.full(output_count, kernel_index)
    return smoother.estimate_variance(smoother.sum_rows(Y), selected, np.zeros(output_count), noise)


@pytest.mark.parametrize("kernel_index", [0, 2, 4])
def test_estimate_variance_of_white_noise_has_the_expected_value_0(smoother, kernel_index):
    # The mean of a quadratic form over these outputs is its expectation under unit white noise.
    Y = np.sqrt(ROW_COUNT) * np.eye(ROW_COUNT)

    result = estimate_variance(smoother, Y, kernel_index, noise_variance=1.0)

    assert result.value.mean() == pytest.approx(0, abs=1e-9)
    assert estimate_variance(smoother, Y, kernel_index).value.mean() > 0.005


def test_estimate_variance_has_the_gradient_of_finite_differences(smoother):
    y = np.sin(4 * smoother.cells / smoother.counts.size)[:, None]
    step = 1e-3 * np.eye(ROW_COUNT)
    increased = estimate_variance(smoother, y + step, kernel_index=1).value
    decreased = estimate_variance(smoother, y - step, kernel_index=1).value
    expected = ROW_COUNT * (increased - decreased) / 2e-3

    result = estimate_variance(smoother, y, kernel_index=1).gradient[smoother.cells, 0]

    # The gradient omits the terms that are proportional to the smoothing bias.
    assert_allclose(result, expected, atol=0.15 * np.abs(expected).max())


def test_estimate_variance_integrates_a_line_under_the_declared_distribution():
    levels = np.repeat(np.arange(4), [30, 20, 20, 30])
    design = build_design(levels, {"bounds": [[0, 3]], "kinds": ["discrete"]}, law="declared")
    smoother = MainEffectSmoother(design, 0, SmoothingOptions())

    for kernel_index in range(smoother.candidate_count):
        result = estimate_variance(smoother, levels[:, None] * 1.0, kernel_index)

        assert result.value == pytest.approx(1.25, rel=1e-5)

"""Intervals must allow for effects in regions that the design does not sample."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.inference.helpers import build_problem, is_covered

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_one_at_a_time_design_allows_for_unobserved_interaction():
    X = np.full((31, 3), 0.5)
    for j in range(3):
        X[1 + 10 * j : 11 + 10 * j, j] = np.linspace(0, 1, 10)
    y = X[:, 0] + 6 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5)

    event_result = sk.sobol(X, y, build_problem(3), above=1.1)
    distribution_result = sk.distribution(X, y, build_problem(3))

    assert event_result.probability_high > 0.1
    assert distribution_result.output_quantile_high > 1.3


@pytest.mark.slow
def test_two_level_factorial_allows_for_unobserved_curvature():
    X = np.array(list(itertools.product([0.0, 1.0], repeat=5)))
    y = X.sum(axis=1) + X[:, 1] * (1 - X[:, 1])

    sobol_result = sk.sobol(X, y, build_problem(5))
    distribution_result = sk.distribution(X, y, build_problem(5))

    assert is_covered(sobol_result, "output_mean", 2.5 + 1 / 6)
    # The 0.95 quantile of the Irwin-Hall distribution, that of a sum of five uniform inputs.
    assert distribution_result.output_quantile == pytest.approx(3.566, abs=0.02)


@pytest.mark.slow
def test_box_behnken_design_widens_total_of_inactive_input():
    grid = itertools.product([0, 0.5, 1], repeat=4)
    X = np.array([point for point in grid if point.count(0.5) in (2, 4)])

    result = sk.sobol(X, X[:, 0] + X[:, 1] * X[:, 2], build_problem(4))

    assert "few_levels" in get_caution_codes(result)
    assert result.ST_high[3] > 0.03


def test_noisy_mixed_level_factorial_gives_no_total_to_inactive_inputs():
    X = np.array(list(itertools.product(range(2), range(6), range(6), range(8))))
    y = 2 * X[:, 0] + np.random.default_rng(0).normal(size=len(X))
    expected = [0.5, 0, 0, 0]

    result = sk.sobol(X, y, max_order=1)

    assert_allclose(result.ST, expected, atol=0.07)
    assert is_covered(result, "ST", expected)


@pytest.mark.slow
def test_count_observed_at_two_levels_allows_for_curvature_at_the_third():
    rng = np.random.default_rng(2)
    rate = 0.15
    problem = {"dists": [stats.poisson(rate), stats.uniform(), stats.uniform()]}
    X = np.c_[rng.random(40) < 0.14, rng.random((40, 2))]
    square_variance = rate + 6 * rate**2 + 4 * rate**3  # of the square of a Poisson count
    expected_index = square_variance / (square_variance + 1 / 6)

    emulator = sk.emulate(X, X[:, 0] ** 2 + X[:, 1] + X[:, 2], problem)
    result = emulator.sobol()
    lower, upper = emulator.predict_interval([[2, 0.5, 0.5]])

    assert result.S_high[0] > expected_index - 0.005
    assert -3 < lower[0] < 5 < upper[0] < 10

"""Estimands of outputs whose noise has no single shape, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import salib_kernel as sk
from tests.helpers import get_caution_codes

pytestmark = [
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
    pytest.mark.slow,
]
PROBLEM = {"names": ["a", "b"], "bounds": [[0, 1]] * 2, "dists": ["unif"] * 2}


def assert_covers(result, variable, expected, max_width):
    lower = result[variable + "_low"].values
    upper = result[variable + "_high"].values
    assert np.all(lower <= expected)
    assert np.all(expected <= upper)
    assert np.all(upper - lower <= max_width)


def simulate_two_modes(X, rng):
    """The upper mode has the probability a**2, and b moves the two modes apart."""
    is_upper = rng.random(len(X)) < X[:, 0] ** 2
    return np.where(is_upper, 8 + X[:, 1], -X[:, 1]) + rng.normal(0, 0.25, len(X))


@pytest.fixture(scope="module")
def two_mode_emulator():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    return sk.emulate(X, simulate_two_modes(X, rng), PROBLEM)


def test_event_between_two_modes_depends_only_on_their_probability(two_mode_emulator):
    result = two_mode_emulator.sobol(above=4)

    # Var(a**2) = 4 / 45, and the probability is 1 / 3.
    assert_covers(result, "S1", [4 / 45 / (2 / 9), 0], max_width=0.12)
    assert_covers(result, "probability", 1 / 3, max_width=0.06)
    assert "kernel_check_failed" not in get_caution_codes(result)


def test_delta_of_two_modes_counts_the_shift_within_them(two_mode_emulator):
    grid = np.linspace(-1.5, 2.5, 801)
    conditional = stats.norm.pdf(grid, np.linspace(0.005, 0.995, 100)[:, None], 0.25)
    distances = integrate.trapezoid(np.abs(conditional - conditional.mean(axis=0)), grid) / 2
    delta_a = integrate.quad(lambda a: abs(a**2 - 1 / 3), 0, 1)[0]

    result = two_mode_emulator.distribution()

    assert_allclose(result.delta, [delta_a, distances.mean()], atol=0.03)


def test_prediction_interval_keeps_to_the_only_likely_mode(two_mode_emulator, rng):
    X = rng.random((4000, 2))
    y = simulate_two_modes(X, rng)

    lower, upper = two_mode_emulator.predict_interval(X)

    assert 0.94 < np.mean((lower <= y) & (y <= upper)) < 0.99
    assert upper[X[:, 0] < 0.05].max() < 2
    assert upper[X[:, 0] > 0.4].min() > 7


def test_probability_of_a_rare_count_matches_the_poisson_distribution(rng):
    X = rng.random((3000, 2))
    y = rng.poisson(2 + 10 * X[:, 0])
    expected = integrate.quad(lambda a: stats.poisson.cdf(0, 2 + 10 * a), 0, 1)[0]

    result = sk.sobol(X, y, PROBLEM, below=1)

    assert_covers(result, "probability", expected, max_width=expected)


def test_where_probability_keeps_the_opposite_noise_of_two_outputs(rng):
    X = rng.random((600, 2))
    noise = rng.normal(0, 0.5, 600)
    Y = pd.DataFrame({"y": X[:, 0] + noise, "z": X[:, 0] - noise})
    # Both are positive if |noise| <= a. With independent noise the probability is 0.67.
    expected = integrate.quad(lambda a: 2 * stats.norm.cdf(2 * a) - 1, 0, 1)[0]

    result = sk.sobol(X, Y, PROBLEM, where={"y": (0, None), "z": (0, None)}, shapley=False)

    assert_covers(result, "where_probability", expected, max_width=0.09)


def test_value_of_information_cautions_if_the_inputs_explain_nothing(rng):
    X = rng.random((60, 2))
    benefits = pd.DataFrame({"wait": 0.0, "act": rng.normal(size=60)})

    assert "much_unexplained" in get_caution_codes(sk.value_of_information(X, benefits, PROBLEM))


def test_delta_includes_a_point_mass_that_moves_with_an_input(rng):
    """With probability 0.3 the count is floor(8 a), which it otherwise exceeds whatever a is."""
    X = rng.random((300, 2))
    y = np.where(rng.random(300) < 0.3, 8 * X[:, 0], 8 + rng.lognormal(3, 1.5, 300)) // 1

    result = sk.distribution(X, y, PROBLEM)

    assert_covers(result.isel(input=0), "delta", 0.3 * 7 / 8, max_width=0.4)


def test_chance_best_shares_ties_between_discrete_outcomes(rng):
    X = rng.random((600, 2))
    benefits = pd.DataFrame((rng.random((600, 2)) < X * [0.6, 0.2]) * 1.0, columns=["x", "y"])
    problem = PROBLEM | {"rank_corr": {("a", "b"): 0.4}}  # leaves nothing to the kernel check

    result = sk.value_of_information(X, benefits, problem)

    # With half of the ties, the probability is (1 + P(x = 1) - P(y = 1)) / 2.
    assert_allclose(result.chance_best, [0.6, 0.4], atol=0.03)


def test_noise_variance_follows_a_changed_input_distribution(rng):
    X = rng.random((1500, 2))
    emulator = sk.emulate(X, X[:, 0] + X[:, 1] * rng.normal(size=1500), PROBLEM)

    result = emulator.under({"bounds": {"b": [0, 0.5]}}).sobol()

    assert_covers(result, "variance", 1 / 12 + 1 / 12, max_width=0.07)


def test_noise_fraction_does_not_depend_on_the_numbers_of_replicates(rng):
    X = rng.random((300, 2))
    X = X.repeat(np.where(X[:, 0] > 0.7, 12, 2), axis=0)

    result = sk.sobol(X, rng.poisson(12 * X[:, 0]), PROBLEM)

    assert_covers(result, "noise", 6 / (6 + 12), max_width=0.25)


def test_where_follows_a_noise_correlation_that_depends_on_an_input(rng):
    X = rng.random((600, 2))
    noise = rng.normal(size=600)
    Y = pd.DataFrame({"y": noise, "z": np.sign(X[:, 1] - 0.5) * noise + X[:, 0] / 9, "b": X[:, 1]})

    result = sk.sobol(X, Y, PROBLEM, where={"y": (0.2, None), "z": (0.2, None)}, shapley=False)

    # Both are large only if b > 0.5.
    assert_allclose(result.output_mean.sel(output="b"), 0.75, atol=0.04)

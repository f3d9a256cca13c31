"""The default estimator of `sobol`, on models whose indices are known in closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from SALib.test_functions import Ishigami

import salib_kernel as sk

pytestmark = pytest.mark.slow


def is_covered(result, name, expected):
    """Return whether each interval of the variable `name` contains `expected`, to within 1e-4."""
    is_above_lower = result[f"{name}_low"].values <= np.add(expected, 1e-4)
    is_below_upper = result[f"{name}_high"].values >= np.subtract(expected, 1e-4)
    return is_above_lower & is_below_upper


def test_sobol_recovers_the_ishigami_indices_from_250_rows(X):
    X = np.pi * X[:250]

    result = sk.sobol(X, Ishigami.evaluate(X), {"bounds": [[-np.pi, np.pi]] * 3})

    assert_allclose(result.S, [0.31391, 0.44241, 0, 0, 0.24368, 0], atol=5e-4)


def test_sobol_recovers_the_indices_of_a_nondifferentiable_model(X, uniform_problem):
    """max(a, b) has main effects of 2/5 and an interaction of 1/5."""
    result = sk.sobol(X[:300], X[:300, :2].max(axis=1), uniform_problem)

    assert_allclose(result.S, [0.4, 0.4, 0, 0.2, 0, 0], atol=0.003)
    assert_allclose(result.shapley, [0.5, 0.5, 0], atol=0.003)


@pytest.mark.filterwarnings("ignore:.*unexplained")
def test_sobol_does_not_treat_a_bernoulli_output_as_deterministic(X, uniform_problem, rng):
    y = rng.random(1000) < (X[:, 0] + 1) / 2

    result = sk.sobol(X, y, uniform_problem)

    assert_allclose([*result.ST, result.unexplained], [1 / 3, 0, 0, 2 / 3], atol=0.06)


def test_sobol_totals_include_interactions_above_max_order(rng):
    X = rng.uniform(-1, 1, (800, 5))

    result = sk.sobol(X, X[:, :4].prod(axis=1), max_order=1)

    assert_allclose(result.ST, [1, 1, 1, 1, 0], atol=0.01)


@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_sobol_intervals_cover_on_small_noisy_tables(uniform_problem):
    expected = {"S": [0.2, 0, 0, 0, 0, 0.6], "ST": [0.2, 0.6, 0.6], "unexplained": 0.2}
    coverage = []
    for seed, law in enumerate(["declared", "sample"] * 10):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-1, 1, (200, 3))
        y = X[:, 0] + 3 * X[:, 1] * X[:, 2] + rng.normal(0, 3**-0.5, 200)

        result = sk.sobol(X, y, uniform_problem, law=law, shapley=False)

        coverage.append(np.hstack([is_covered(result, name, expected[name]) for name in expected]))
        assert result.S_high[0] - result.S_low[0] < 0.25
    assert np.mean(coverage, axis=0).min() >= 0.85


def test_sobol_uses_the_rows_outside_the_training_set(rng, uniform_problem):
    """The 6,000 training rows alone would leave an error near 0.005."""
    X = rng.uniform(-1, 1, (200_000, 3))
    y = X[:, 0] + 3 * X[:, 1] * X[:, 2] + rng.normal(0, 3**-0.5, 200_000)

    result = sk.sobol(X, y, uniform_problem)

    assert_allclose([*result.ST, result.unexplained], [0.2, 0.6, 0.6, 0.2], atol=0.002)


def test_sobol_recovers_a_high_frequency_effect_from_the_residuals(rng):
    X = rng.random((30_000, 3))
    y = 12**0.5 * X[:, 0] + 2**0.5 * np.sin(100 * np.pi * X[:, 1])

    result = sk.sobol(X, y)

    assert_allclose(result.ST, [0.5, 0.5, 0], atol=0.02)


def test_sobol_is_invariant_to_scale_offset_and_sign(X):
    y = np.exp(X[:, 0]) + X[:, 1] * X[:, 2]
    transformed_tables = [
        (X * [1e-200, 1, 1e200], -1e200 * y),
        (X + 1e6, y * 1e-200),
        (X, y + 1e8),
    ]
    expected = sk.sobol(X, y)

    for inputs, output in transformed_tables:
        result = sk.sobol(inputs, output)

        assert_allclose(result.S, expected.S, atol=1e-4)

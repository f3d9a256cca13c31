"""Networks for one output, through the public functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.estimators.variables import SURROGATE_NAMES

FORMULAS = {
    "kinks": lambda a, b, c, d, e: np.maximum(a + b - 2 * c, 0) + np.minimum(d, e),
    "diagonal_sine": lambda a, b, c, d, e: np.sin(7 * (a + b - c)) + d,
    "maximum_of_power_laws": lambda a, b, c, d, e: np.maximum(a * b**2, c * d / e),
}


@pytest.mark.slow
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_emulate_recovers_formula_that_needs_few_hidden_units(formula, rng):
    X = rng.uniform(1, 2, (450, 5))
    X_test = rng.uniform(1, 2, (20_000, 5))

    emulator = sk.emulate(X, formula(*X.T), {"bounds": [[1, 2]] * 5})

    expected = formula(*X_test.T)
    assert np.mean((emulator.predict(X_test) - expected) ** 2) < 2e-4 * expected.var()


@pytest.mark.slow
def test_emulate_extrapolates_trend_of_count_input(rng):
    def evaluate_model(X):
        return (1 + X[:, 0]) * np.maximum(X[:, 1] * X[:, 2], 1.5 * X[:, 3])

    distributions = [stats.poisson(3), stats.uniform(1), stats.uniform(1), stats.uniform(1)]
    X = np.transpose([distribution.rvs(450, rng) for distribution in distributions])
    X[:, 0] = X[:, 0].clip(max=8)
    X_test = np.array([[11, 1.8, 1.8, 1.2]])

    result = sk.emulate(X, evaluate_model(X), {"dists": distributions}).predict(X_test)

    assert result == pytest.approx(evaluate_model(X_test), rel=0.1)


@pytest.mark.slow
def test_sobol_with_networks_is_insensitive_to_rounding_error_in_inputs(rng):
    X = rng.random((450, 4))
    y = X.sum(axis=1) > 2
    X_perturbed = X * (1 + 3e-16 * rng.normal(size=X.shape))

    result = sk.sobol(X_perturbed, y)

    expected = sk.sobol(X, y)
    # One point that changes class moves an index by 2e-5, and a different training path by 6e-4.
    assert_allclose(result.S, expected.S, atol=5e-5)


@pytest.mark.slow
def test_network_fit_is_insensitive_to_rounding_errors(rng):
    """Another BLAS kernel perturbs every product by less than these outputs are perturbed."""
    X = rng.random((120, 4))
    y = np.abs(X[:, 0] - X[:, 1] * X[:, 2]) + 0.3 * (X[:, 3] > X[:, 0])
    problem = {"bounds": [[0, 1]] * 4}

    result = sk.sobol(X, y, problem)
    perturbed = sk.sobol(X, y * (1 + 1e-14 * rng.normal(size=y.size)), problem)

    assert SURROGATE_NAMES[int(result.surrogate)] == "network"
    assert_allclose(perturbed.ST, result.ST, atol=1e-4)

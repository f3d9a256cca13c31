"""The forms of the process, on functions that only some of them can fit."""

import warnings

import numpy as np
import pytest

import salib_kernel as sk
from tests.surrogates.gaussian_process.helpers import UNIFORM, fit_process, sample_latin_hypercube

pytestmark = pytest.mark.slow


def compute_test_error(model, input_count, row_count):
    """Return the process's mean squared error on new rows, over the variance of the output."""
    inputs = [UNIFORM] * input_count
    x = sample_latin_hypercube(inputs, row_count)
    x_test = sample_latin_hypercube(inputs, 400, seed=99)
    y = model(x)
    predictions = fit_process(inputs, x, y).predict(x_test) * y.std() + y.mean()
    return np.mean((predictions - model(x_test)) ** 2) / y.var()


def test_fit_learns_a_kink_along_an_oblique_direction():
    weights = np.array([1.0, -0.8, 0.6, 0.5, -0.4, 0.3])

    assert compute_test_error(lambda x: np.abs(weights @ x + 0.7), 6, 70) < 0.005


def test_fit_learns_an_output_that_saturates_at_both_ends():
    def evaluate_model(x):
        return np.tanh(3 * x[0] + 3 * x[1] ** 2 - 2 * x[2] * x[3] - 1)

    assert compute_test_error(evaluate_model, 4, 50) < 0.005


@pytest.mark.parametrize("row_count", [200, 400])
def test_sobol_does_not_hide_rare_outliers_behind_a_link(row_count):
    x = sample_latin_hypercube([UNIFORM] * 3, row_count)
    y = x[0] + 0.05 * np.random.default_rng(0).normal(size=row_count)
    y[-4:] += 50

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(x.T, y, {"bounds": [[-1, 1]] * 3})

    # The outliers hold 99% of the variance.
    assert result.ST.max() < 0.1
    assert result.variance == pytest.approx(y.var(), rel=0.3)


def test_fit_finds_a_fast_oscillation_at_every_small_size():
    def evaluate_model(x):
        return x[0] * x[1] + 0.6 * np.cos(9 * x[2])

    errors = [compute_test_error(evaluate_model, 3, row_count) for row_count in range(32, 46, 2)]

    assert max(errors) < 0.02


def test_fit_refines_the_pilot_forms_on_all_rows():
    def evaluate_model(x):
        return np.sin(3 * x[0] + 2 * x[1] * x[2]) + x[3] * x[4] ** 2

    pilot_error = compute_test_error(evaluate_model, 5, 250)

    assert compute_test_error(evaluate_model, 5, 450) < pilot_error / 3


def test_total_of_an_inert_input_is_not_proved_by_skewed_noise():
    miss_count = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.random((60, 3))
        y = rng.exponential(0.3 + X[:, 0] + X[:, 1] ** 2)

        with warnings.catch_warnings(action="ignore", category=sk.SensitivityWarning):
            result = sk.sobol(X, y, {"bounds": [[0, 1]] * 3}, max_order=1)

        miss_count += bool(result.ST_low[2] > 0)
    assert miss_count == 0

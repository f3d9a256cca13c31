"""Predictions and prediction intervals under extrapolation and heteroscedastic noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_emulator_extrapolates_with_widening_intervals(rng):
    X = rng.uniform(-1, 1, (120, 2))
    linear_emulator = sk.emulate(X, X @ [1, 2])
    quadratic_emulator = sk.emulate(X, X[:, 0] ** 2 + X[:, 1])
    X_new = np.array([[0.5, 0], [1.5, 0], [2.5, 0]])
    expected = X_new[:, 0] ** 2

    linear_predictions = linear_emulator.predict(X_new)
    lower, upper = quadratic_emulator.predict_interval(X_new)

    assert_allclose(linear_predictions, X_new[:, 0], atol=1e-3)
    assert ((lower <= expected) & (expected <= upper)).all()
    assert (np.diff(upper - lower) > 0).all()


@pytest.mark.slow
def test_predict_interval_covers_heteroscedastic_noise(rng):
    X = rng.random((4000, 2))
    y = X[:, 1] + (0.05 + X[:, 0]) * rng.normal(0, 0.3, 4000)
    X_test = X[1000:]
    y_test = y[1000:]

    lower, upper = sk.emulate(X[:1000], y[:1000]).predict_interval(X_test)

    is_covered = (lower <= y_test) & (y_test <= upper)
    has_low_noise = X_test[:, 0] < 0.5
    assert 0.9 < is_covered[has_low_noise].mean() < 0.995
    assert 0.9 < is_covered[~has_low_noise].mean() < 0.995

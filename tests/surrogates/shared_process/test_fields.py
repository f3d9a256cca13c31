"""The shared process on fields of kinked outputs, through the public functions."""

import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.surrogates import multi_output
from salib_kernel.surrogates.projection import regression

pytestmark = pytest.mark.slow

UNIT_CUBE = {"bounds": [[0, 1]] * 3}
X = np.random.default_rng(0).random((100, 3))


def evaluate_hinge_series(X):
    """Return 12 outputs, each with a kink at a different threshold."""
    return np.maximum(X[:, :1] + X[:, 1:2] - X[:, 2:] - np.linspace(0.2, 0.8, 12), 0)


@pytest.fixture(scope="module")
def emulator():
    return sk.emulate(X, evaluate_hinge_series(X), UNIT_CUBE)


def test_emulate_reports_realistic_error_for_kinked_series(emulator, rng):
    X_test = rng.random((5000, 3))

    predictions = pickle.loads(pickle.dumps(emulator)).predict(X_test)

    expected = evaluate_hinge_series(X_test)
    relative_mse = np.mean((predictions - expected) ** 2, axis=0) / expected.var(axis=0)
    assert relative_mse.max() < 1e-4  # an expansion reaches about 1e-2
    assert np.median(relative_mse) < 3 * np.median(emulator.error)


def test_emulate_ignores_order_and_units_and_fits_no_cell_separately(emulator, monkeypatch, rng):
    fit_spy = Mock(wraps=multi_output.fit_surrogate)
    monkeypatch.setattr(multi_output, "fit_surrogate", fit_spy)
    rows = rng.permutation(len(X))
    cells = rng.permutation(12)

    shuffled = sk.emulate(X[rows], 7 - 3 * evaluate_hinge_series(X[rows])[:, cells], UNIT_CUBE)

    assert fit_spy.call_count == 1
    expected = 7 - 3 * np.asarray(emulator.predict(1 - X))[:, cells]
    assert_allclose(shuffled.predict(1 - X), expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore:.*unexplained")
def test_shared_process_does_not_leak_test_rows_into_held_out_error(monkeypatch, rng):
    """The outputs share their noise, so a kernel that had seen its test rows would predict it."""
    monkeypatch.setattr(multi_output, "MAX_UNCOMPARED_MSE", np.inf)
    noise = 0.01 * rng.normal(size=(len(X), 1))
    Y = evaluate_hinge_series(X) + noise

    noisy_emulator = sk.emulate(X, Y, UNIT_CUBE)

    assert noisy_emulator.surrogate == "process"
    assert (noisy_emulator.error > 0.8 * noise.var() / Y.var(axis=0)).all()


def test_sobol_intervals_include_error_of_truncated_projection(emulator, monkeypatch):
    """The fit is nearly exact, so the few points of the projection cause most of the error."""
    serialized = pickle.dumps(emulator)
    expected = pickle.loads(serialized).sobol()
    monkeypatch.setattr(regression, "MAX_OPERATIONS", 0)
    monkeypatch.setattr(regression, "MAX_INITIAL_POINTS", 0)

    result = pickle.loads(serialized).sobol()

    assert ((result.S1_low < expected.S1) & (result.S1_high > expected.S1)).mean() > 0.95

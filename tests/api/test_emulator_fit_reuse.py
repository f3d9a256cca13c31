"""An `Emulator` keeps its fit and a copy of its table."""

from unittest.mock import Mock

import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.surrogates import multi_output
from tests.estimators.linear_model import sample_linear_model

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_emulator_fits_once_and_copies_its_table(rng, monkeypatch):
    frame, series = sample_linear_model(rng)
    X = frame.to_numpy().copy()
    y = series.to_numpy()
    fit_spy = Mock(wraps=multi_output.fit_surrogate)
    monkeypatch.setattr(multi_output, "fit_surrogate", fit_spy)

    emulator = sk.emulate(X, y)
    result = emulator.sobol()
    emulator.sobol(above=1)
    emulator.distribution()

    assert fit_spy.call_count == 1
    assert_allclose(emulator.error**2, result.held_out_error * result["variance"], rtol=0.01)

    X[:, 0] = -X[:, 0]

    assert_allclose(emulator.predict([[1, 0, 0]]), 3, atol=1e-3)
    assert_allclose(sk.emulate(X, y).predict([[1, 0, 0]]), -3, atol=1e-3)

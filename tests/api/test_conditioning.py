"""The fits that `where=` shares between the region and the estimates."""

from unittest.mock import Mock

import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.surrogates import multi_output


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_sobol_fits_the_output_of_a_condition_once(rng, monkeypatch):
    X = pd.DataFrame(rng.random((60, 2)), columns=["a", "b"])
    y = (X.a + X.b).rename("y")
    problem = {"bounds": {"a": [0, 1], "b": [0, 1]}}
    options = {"where": {"y": (0.5, None)}, "max_order": 1, "shapley": False}
    expected = sk.emulate(X, y, problem).sobol(**options)
    fit_spy = Mock(wraps=multi_output.fit_surrogate)
    monkeypatch.setattr(multi_output, "fit_surrogate", fit_spy)

    result = sk.sobol(X, y, problem, **options)

    assert fit_spy.call_count == 1
    xr.testing.assert_equal(result, expected)

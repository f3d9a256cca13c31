"""`check` gives a lazy result the cautions and metadata of the same result in memory."""

import numpy as np
import pytest
import xarray as xr

import salib_kernel as sk
from tests.helpers import get_caution_codes

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]


@pytest.mark.parametrize("code", ["kept_for_output", "failure_depends"])
def test_check_restores_findings_that_depend_on_the_output(rng, code):
    if code == "kept_for_output":
        X = rng.random((300, 8))
        X = X[np.abs(X.sum(axis=1) - 4) < 0.9]
        y = X.sum(axis=1)
    else:
        X = rng.random((300, 2))
        y = np.where(X.sum(axis=1) > 1.2, np.nan, X[:, 0])
    Y = xr.DataArray(y[:, None], dims=("run", "time"))
    options = {"nan_policy": "omit", "max_order": 1, "shapley": False}
    expected = sk.sobol(X, Y, **options)

    result = sk.check(sk.sobol(X, Y.chunk(), **options))

    assert code in get_caution_codes(result)
    assert set(get_caution_codes(result)) == set(get_caution_codes(expected))
    assert result.attrs["blocks"] == expected.attrs["blocks"]
    xr.testing.assert_allclose(result, expected)


@pytest.mark.parametrize("case", ["bounds", "family", "dependence"])
def test_check_replaces_findings_that_the_failed_runs_caused(rng, case):
    """The last 100 runs failed, and only they depart from independent uniform inputs."""
    X = rng.random((300, 2))
    problem = None
    if case == "bounds":
        X[200:, 0] /= 20
        problem = {"bounds": [[0, 1]] * 2}
    elif case == "family":
        X[200:, 0] = rng.lognormal(size=100)
    else:
        X[200:, 0] = X[200:, 1]
    y = np.where(np.arange(len(X)) < 200, X.sum(axis=1), np.nan)
    Y = xr.DataArray(y[:, None], dims=("run", "time"))
    options = {"nan_policy": "omit", "max_order": 1, "shapley": False}
    expected = sk.sobol(X, Y, problem, **options)

    result = sk.check(sk.sobol(X, Y.chunk(), problem, **options))

    assert set(get_caution_codes(result)) == set(get_caution_codes(expected))
    for name in ("blocks", "independent"):
        assert result.attrs[name] == expected.attrs[name]
    xr.testing.assert_allclose(result, expected)

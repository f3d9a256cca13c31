"""Missing inputs and failed runs under each `nan_policy`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore:These inputs depend")


def test_nan_policy_raise_counts_the_missing_values_of_each_column(X):
    inputs = pd.DataFrame(X, columns=list("abc"))
    outputs = pd.DataFrame({"cost": X[:, 0], "risk": X[:, 1]})
    inputs.loc[[9, 12], "b"] = np.nan
    outputs.loc[[4, 5, 6], "risk"] = np.inf
    message = r"2 in input 'b', 3 in output 'risk'.*row 4.*nan_policy"

    with pytest.raises(sk.InputError, match=message):
        sk.sobol(inputs, outputs)


@pytest.mark.slow
def test_nan_policy_omit_drops_rows_separately_for_each_output(X, uniform_problem, rng):
    Y = pd.DataFrame({"complete": X[:, 0], "partial": X[:, 1], "empty": np.nan})
    Y.loc[rng.permutation(1000)[:300], "partial"] = np.nan

    with pytest.warns(sk.SensitivityWarning) as warning_records:
        result = sk.sobol(X, Y, uniform_problem, nan_policy="omit")

    assert list(result.n_used) == [1000, 700, 0]
    assert list(result.n_dropped) == [0, 300, 1000]
    assert result.attrs["independent"] == 1
    assert result.attrs["n_used"] == 700
    assert_allclose(result.ST.T, [[1, 0, 0], [0, 1, 0], [np.nan] * 3], atol=1e-3)
    assert get_caution_codes(result)[-1] == "too_few_rows"
    assert "'empty'" in str(warning_records[-1].message)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*rows were dropped")
@pytest.mark.parametrize(
    ("find_failed_runs", "expected_independent"),
    [
        pytest.param(lambda X: X[:, 0] > 0.9, True, id="one input"),
        pytest.param(lambda X: X[:, 0] * X[:, 1] > 0, False, id="two inputs"),
        pytest.param(lambda X: X.prod(axis=1) > 0, False, id="three inputs"),
    ],
)
def test_nan_policy_omit_reports_failures_that_depend_on_the_inputs(
    X, find_failed_runs, expected_independent
):
    y = np.where(find_failed_runs(X), np.nan, X[:, 2])

    with pytest.warns(sk.SensitivityWarning, match="depends on 'x1'"):
        result = sk.sobol(X, y, nan_policy="omit")

    assert "failure_depends" in get_caution_codes(result)
    assert result.failure_depends == 1
    assert result.attrs["independent"] == expected_independent


def test_nan_policy_omit_raises_if_too_few_rows_remain(X):
    y = np.r_[X[:10, 0], np.full(990, np.nan)]

    with pytest.raises(sk.InputError, match="10 rows"):
        sk.sobol(X, y, nan_policy="omit")

"""The result of an output depends neither on the order nor on the presence of other outputs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]


def assert_same_results(result, other):
    for name in ("S", "ST_high", "S1_kernel", "n_effective"):
        assert_allclose(result[name].sel(output=other.output), other[name], atol=1e-9)


@pytest.fixture(scope="module")
def replicated_runs():
    """Unequal replicates, with outputs that show three different things about the inputs."""
    rng = np.random.default_rng(0)
    a = rng.random(450)
    levels = rng.integers(30, size=a.size)
    rows = np.repeat(np.arange(a.size), np.where(a > 0.8, 4, 1))
    X = pd.DataFrame({"a": a[rows], "code": rng.random(30)[levels[rows]]})
    exact = X.a + X.code
    noisy = exact + 0.5 * rng.normal(size=len(X))
    nominal = X.a + rng.normal(size=30)[levels[rows]]
    Y = pd.DataFrame({"exact": exact, "noisy": noisy, "nominal": nominal})
    return X, Y, sk.sobol(X, Y)


@settings(max_examples=3)
@given(names=st.permutations(["exact", "noisy", "nominal"]), count=st.integers(1, 2))
def test_sobol_ignores_order_and_presence_of_few_outputs(replicated_runs, names, count):
    X, Y, result = replicated_runs

    assert_same_results(result, sk.sobol(X, Y[names[:count]]))


def test_sobol_ignores_order_of_outputs_that_share_a_fit(rng):
    X = rng.random((500, 2))
    Y = pd.DataFrame(X @ rng.random((2, 10)) + rng.normal(size=(500, 10))).add_prefix("y")

    assert_same_results(sk.sobol(X, Y), sk.sobol(X, Y.iloc[:, ::-1]))

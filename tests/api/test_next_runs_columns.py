"""`next_runs` keeps the types, the values and the constraints of the table's columns."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_next_runs_keeps_column_types_and_values(rng):
    X = pd.DataFrame(
        {
            "run": np.arange(40),
            "load": rng.uniform(5, 9, 40),
            "bolts": rng.integers(1, 5, 40),
            "wood": rng.choice(["oak", "ash"], 40),
            "start": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.random(40) * 300, "D"),
            "fixed": "yes",
        }
    )

    result = sk.next_runs(X, X.load * X.bolts + (X.wood == "oak"), runs=24)

    assert list(result) == list(X)[1:]
    assert len(result) == 24
    assert [dtype.kind for dtype in result.dtypes] == [dtype.kind for dtype in X.dtypes[1:]]
    assert set(result.bolts) == {1, 2, 3, 4}
    assert set(result.wood) == {"oak", "ash"}
    assert set(result.fixed) == {"yes"}
    assert result.start.between(X.start.min().floor("s"), X.start.max().ceil("s")).all()
    # The combined table must still be a sample of the input distribution.
    assert stats.ks_2samp(result.load, X.load).pvalue > 0.5


@pytest.mark.slow
def test_next_runs_keeps_sum_of_compositional_inputs(rng):
    X = np.c_[rng.dirichlet(np.ones(3), 60), rng.random(60)]

    result = sk.next_runs(X, X[:, 0] * X[:, 3], runs=20).to_numpy()

    assert_allclose(result[:, :3].sum(axis=1), 1, atol=0.05)


@pytest.mark.slow
def test_next_runs_keeps_whole_days_and_warns_of_estimated_distribution(rng):
    X = pd.DataFrame({"a": rng.random(40)})
    X["day"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 900, 40), "D")

    with pytest.warns(sk.SensitivityWarning, match="copy the distribution"):
        result = sk.next_runs(X, X.a**2, runs=8)

    assert (result.day == result.day.dt.normalize()).all()


@pytest.mark.slow
def test_next_runs_warns_when_every_run_is_a_repeat():
    X = np.array(list(itertools.product(range(3), repeat=3)))

    with pytest.warns(sk.SensitivityWarning, match="repeats one in the table"):
        sk.next_runs(X, X.sum(axis=1), runs=5)

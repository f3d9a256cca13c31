"""The option `by`, which analyzes the rows of each level separately."""

import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.estimators.linear_model import sample_linear_model

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.fixture
def policy_runs(rng):
    X, _ = sample_linear_model(rng)
    X["policy"] = rng.choice(["wall", "dune"], len(X))
    return X, X.a + X.b * (X.policy == "wall")


@pytest.mark.slow
def test_sobol_by_matches_analysis_of_one_level(policy_runs):
    X, y = policy_runs
    is_wall = X.policy == "wall"
    expected = sk.sobol(X[is_wall].drop(columns="policy"), y[is_wall])

    result = sk.sobol(X, y, {"names": None, "bounds": None, "dists": None}, by="policy")

    assert list(result.policy) == ["dune", "wall"]
    assert list(result.input) == list("abc")
    assert_allclose(result.ST.sel(policy="wall"), expected.ST)
    assert "policy" in sk.aggregate(result).dims


def test_sobol_by_rejects_continuous_input(policy_runs):
    with pytest.raises(sk.InputError, match="150 levels"):
        sk.sobol(*policy_runs, by="a")

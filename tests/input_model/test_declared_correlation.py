"""The key `corr` of a problem, and the validation of the other keys."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.estimators.monte_carlo.helpers import build_normal_problem, compute_linear_indices
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
@pytest.mark.parametrize("form", ["matrix", "frame", "pairs"])
def test_sobol_accepts_each_form_of_declared_correlation(rng, form):
    correlation = np.array([[1, 0, -0.6], [0, 1, 0], [-0.6, 0, 1]])
    slopes = np.array([1, 1, 2])
    X = rng.multivariate_normal(np.zeros(3), correlation, 150)
    names = ["x3", "x1"]
    declarations = {
        "matrix": correlation,
        "frame": pd.DataFrame([[1, -0.6], [-0.6, 1]], index=names, columns=names),
        "pairs": {("x3", "x1"): -0.6},
    }
    problem = build_normal_problem(correlation) | {"corr": declarations[form]}

    result = sk.sobol(X, X @ slopes, problem)

    expected = compute_linear_indices(correlation, slopes)
    assert_allclose([result.S[:3], result.ST, result.shapley], expected, atol=0.002)
    assert list(result.law) == ["declared"] * 3
    expected_blocks = [{"columns": ["x1", "x3"], "law": "declared copula"}]
    assert json.loads(result.attrs["blocks"]) == expected_blocks


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "not positive definite"),
        ([[1, 0.5, 0], [0.2, 1, 0], [0, 0, 1]], "must be symmetric"),
        (4 * np.eye(3), "covariance"),
        (np.eye(2), "shape"),
        ({("x1", "X2"): 0.5}, "Did you mean 'x2'"),
        ({"x1": 0.5}, "not a pair of inputs"),
    ],
)
def test_sobol_rejects_invalid_correlation(X, correlation, message):
    with pytest.raises(sk.InputError, match=message):
        sk.sobol(X, X.sum(axis=1), {"corr": correlation})


@pytest.mark.parametrize("key", ["correlation", "dist", "Bounds", "group"])
def test_sobol_rejects_misspelled_problem_key(X, key):
    with pytest.raises(sk.InputError, match="Did you mean"):
        sk.sobol(X, X.sum(axis=1), {key: 1})


def test_sobol_ignores_unrelated_problem_keys(X):
    result = sk.sobol(X[:100], X[:100].sum(axis=1), {"units": 1, "notes": 2}, method="direct")

    assert result.n_used == 100


@pytest.mark.slow
def test_sobol_keeps_declared_correlation_unless_rows_do_not_cover_it(rng):
    problem = build_normal_problem(np.array([[1, 0.7], [0.7, 1]]))
    X_weaker = rng.multivariate_normal([0, 0], [[1, 0.2], [0.2, 1]], 500)
    X_opposite = rng.multivariate_normal([0, 0], [[1, -0.9], [-0.9, 1]], 500)

    result = sk.sobol(X_weaker, X_weaker.sum(axis=1), problem)

    assert "rows_differ_from_correlation" in get_caution_codes(result)
    assert_allclose(result.S[:2], 0.85, atol=0.002)
    with pytest.raises(sk.InputError, match="extrapolation"):
        sk.sobol(X_opposite, X_opposite.sum(axis=1), problem)

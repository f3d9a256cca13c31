"""Sobol' indices under the dependence that is detected or asserted."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.input_model.helpers import ignore_cautions

pytestmark = pytest.mark.filterwarnings("ignore:These inputs depend")


@pytest.mark.slow
def test_sobol_matches_the_closed_form_for_a_correlated_gaussian_pair(rng):
    """Y = x1 + x3 with corr(x1, x2) = 0.8, so x2 alone explains 0.64 of the half due to x1."""
    X = rng.multivariate_normal(np.zeros(3), [[1, 0.8, 0], [0.8, 1, 0], [0, 0, 1]], 5000)
    y = X[:, 0] + X[:, 2]

    with pytest.warns(sk.SensitivityWarning, match="'x1', 'x2'"):
        result = sk.sobol(X, y)
    grouped_result = sk.sobol(X, y, {"groups": ["pair", "pair", "c"]})

    assert get_caution_codes(result) == ["dependent_inputs"]
    assert json.loads(result.attrs["suggested_groups"]) == [["x1", "x2"]]
    assert list(result.dependent) == [1, 1, 0]
    assert_allclose(result.S, [0.5, 0.32, 0.5, -0.32, 0, 0], atol=0.03)
    assert_allclose(result.ST, [0.18, 0, 0.5], atol=0.03)
    assert_allclose(result.shapley, [0.34, 0.16, 0.5], atol=0.03)
    assert_allclose([grouped_result.S[:2], grouped_result.ST], 0.5, atol=0.03)


def test_direct_estimator_needs_all_orders_for_totals_of_dependent_inputs(rng):
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 5000)

    first_order_result = sk.sobol(X, X[:, 0], method="direct", max_order=1)
    result = sk.sobol(X, X[:, 0], method="direct")

    assert first_order_result.ST.isnull().all()
    assert_allclose(result.ST, [0.36, 0], atol=0.03)


@pytest.mark.slow
def test_inputs_that_others_determine_have_a_total_index_of_zero(rng):
    """Twelve shapes determine five columns, whose collinear terms must not displace the others."""
    shape_ids = np.arange(12)
    shapes = np.c_[
        shape_ids, rng.permutation(12), rng.integers(7, size=12), shape_ids // 3, shape_ids // 6
    ]
    factor_levels = list(itertools.product(range(4), repeat=3))
    X = np.array([(*shape, *levels) for shape in shapes for levels in factor_levels])
    y = rng.normal(size=12)[X[:, 0]] * (3 + X[:, 5] / 10) + X[:, 6]
    between_shape_variance = pd.Series(y).groupby(X[:, 0]).transform("mean").var(ddof=0)

    result = sk.sobol(X, y)
    grouped_result = sk.sobol(X, y, {"groups": ["shape"] * 5 + ["a", "b", "c"]})

    assert_allclose(result.ST[:5], 0, atol=0.003)
    assert_allclose(result.ST[6], X[:, 6].var() / y.var(), atol=0.01)
    assert result.unexplained < 0.003
    assert_allclose(grouped_result.S[0], between_shape_variance / y.var(), atol=0.01)


@pytest.mark.slow
def test_option_independent_overrides_the_tests(X):
    dependent_inputs = np.c_[X[:, 0], X[:, 0] + X[:, 1]]

    assert sk.sobol(dependent_inputs, X[:, 0], independent=True).attrs["independent"]
    assert not sk.sobol(X, X[:, 0], independent=False).attrs["independent"]


@pytest.mark.slow
def test_false_assertion_of_independence_gives_a_variance_gap_caution(rng):
    X = rng.normal(size=(500, 1)) + rng.normal(size=(500, 4))

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X, X.sum(axis=1), independent=True)

    assert get_caution_codes(result) == ["variance_gap"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*unexplained")
def test_total_indices_of_dependent_inputs_include_an_interaction_above_max_order():
    """The surrogates that omit one input must not overfit the interaction that they lose."""
    total_indices = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(1000, 16))
        X[:, 1] = 0.8 * X[:, 0] + 0.6 * X[:, 1]
        y = X[:, 0] + X[:, 2] + X[:, 3] * X[:, 4] + X[:, 15] / 2
        total_indices.append(sk.sobol(X[:, :15], y, max_order=1).ST[3:5])

    assert_allclose(np.mean(total_indices), 4 / 13, atol=0.035)


@pytest.mark.slow
@ignore_cautions
def test_inconclusive_correlation_widens_the_interval():
    """The sample correlation is exactly 0.28, with which a true value of 0.35 is compatible."""
    draws = np.random.default_rng(0).normal(size=(100, 3))
    X = np.linalg.qr(stats.zscore(draws)).Q * 10
    X[:, 1] = 0.28 * X[:, 0] + 0.96 * X[:, 1]

    result = sk.sobol(X, X.sum(axis=1), {"dists": [stats.norm()] * 3})

    assert result.attrs["independent"]
    assert result.S_high[0] > 1.35**2 / 3.7
    assert result.S_low[0] == pytest.approx(1 / 3, abs=0.005)  # a negative one is not plausible


@pytest.mark.slow
@ignore_cautions
def test_rows_selected_by_their_output_keep_their_output_variance(rng):
    X = rng.random((300, 12))
    X = X[np.abs(X.sum(axis=1) - 6) < 0.9]
    y = X.sum(axis=1)

    result = sk.sobol(X, y, max_order=1, shapley=False)

    assert_allclose(result.variance, y.var(), rtol=0.1)
    assert "kept_for_output" in get_caution_codes(result)


@pytest.mark.slow
@ignore_cautions
def test_composition_is_reported_as_shares_and_not_as_a_determined_column(rng):
    X = np.c_[100 * rng.dirichlet(np.ones(3), 100), rng.random(100)]

    codes = get_caution_codes(sk.sobol(X, X[:, 0] + X[:, 3], max_order=1))

    assert "shares" in codes
    assert "determined_column" not in codes


@pytest.mark.slow
@ignore_cautions
@pytest.mark.parametrize("is_weighted", [False, True])
def test_fitted_copula_is_invariant_to_row_and_column_order(rng, is_weighted):
    clayton = (1 + rng.exponential(size=(150, 2)) / rng.gamma(0.5, size=(150, 1))) ** -0.5
    X = pd.DataFrame({"a": clayton[:, 0], "b": -clayton[:, 1], "c": rng.random(150)})
    y = X.a * X.b + X.c / 3
    weights = 1 + X.c if is_weighted else None
    permuted_X = X.sample(frac=1, random_state=0)[list("cba")]

    expected = sk.sobol(X, y, weights=weights)
    result = sk.sobol(permuted_X, y, weights=weights)

    for name in ("ST", "ST_high"):
        assert_allclose(result[name].sel(input=list("abc")), expected[name], atol=1e-4)

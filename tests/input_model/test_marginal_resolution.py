"""Whether a declared marginal is kept or discarded if the rows differ from it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.input_model.helpers import UNIT_SQUARE_PROBLEM, ignore_cautions, resolve_inputs


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw_column",
    [
        pytest.param(lambda rng: rng.triangular(0, 0.5, 1, 150), id="triangular"),
        pytest.param(lambda rng: 0.9 * rng.random(150), id="narrower"),
        pytest.param(lambda rng: 1.05 * rng.random(150), id="wider"),
        pytest.param(lambda rng: rng.random(150) * (rng.random(150) < 0.7), id="zero-inflated"),
    ],
)
def test_rejected_bounds_are_replaced_by_an_estimated_distribution(rng, draw_column):
    X = np.c_[draw_column(rng), rng.random(150)]
    y = (X / [X[:, 0].std(), 12**-0.5]).sum(axis=1)

    with pytest.warns(sk.SensitivityWarning, match="'a'"):
        result = sk.sobol(X, y, UNIT_SQUARE_PROBLEM)

    assert get_caution_codes(result) == ["law_not_followed"]
    assert list(result.law) == ["sample", "declared"]
    assert_allclose(result.ST, 0.5, atol=0.02)  # the variance of the first column is an estimate


@pytest.mark.slow
def test_true_bounds_are_rarely_rejected():
    is_rejected = []
    for seed in range(150):
        X = pd.DataFrame(np.random.default_rng(seed).random((60, 2)), columns=["a", "b"])
        diagnostics = resolve_inputs(X, UNIT_SQUARE_PROBLEM).diagnostics
        is_rejected.append(bool(diagnostics.rejected_bounds))

    assert np.mean(is_rejected) <= 0.02


@pytest.mark.slow
def test_all_rows_are_fitted_under_a_narrower_declared_distribution(rng):
    """Ten rows lie within the declared support, and the model is far from linear outside it."""
    X = rng.random((100, 2))
    problem = {"bounds": [[0.45, 0.55], [0, 1]], "dists": ["unif"] * 2}

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X, np.sin(5 * X[:, 0] - 2.5) + X[:, 1], problem)

    assert get_caution_codes(result) == ["rows_differ_from_law"]
    assert_allclose(result.ST, [0.198, 0.802], atol=0.003)
    assert result.n_used == 100


@pytest.mark.slow
def test_law_declared_applies_to_rounded_columns_but_not_to_constant_ones(rng):
    X = rng.normal(size=(2000, 2)).round(1)
    problem = {"dists": ["norm"] * 2, "bounds": [[0, 1], [0, 0.5]]}

    result = sk.sobol(X, X.sum(axis=1), problem, law="declared")

    assert_allclose(result.ST, [0.8, 0.2], atol=0.005)
    with pytest.raises(sk.InputError, match="'x2' has one value"):
        sk.sobol(X * [1, 0], X[:, 0], problem, law="declared")


@pytest.mark.slow
@ignore_cautions
def test_rounded_column_keeps_its_declared_distribution_and_a_mismatch_is_reported(rng):
    X = rng.normal(size=(600, 2)).round()
    problem = {"dists": ["norm"] * 2, "bounds": [[0, 1]] * 2}

    result = sk.sobol(X, X @ [1, 2], problem)
    mismatched_result = sk.sobol(X * [2, 1], X.sum(axis=1), problem)

    assert list(result.kind) == ["discrete"] * 2
    assert list(result.law) == ["declared"] * 2
    assert_allclose(result.ST, [0.2, 0.8], atol=0.003)
    assert "rows_differ_from_law" in get_caution_codes(mismatched_result)
    assert list(mismatched_result.law) == ["reweighted", "declared"]

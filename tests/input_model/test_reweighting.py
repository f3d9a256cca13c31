"""Indices under a declared distribution of which the rows are not a sample."""

import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.input_model.helpers import UNIT_SQUARE_PROBLEM


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "tolerance", "efficiency"),
    # The squared density integrates to 20/11. A surrogate needs no weights, and loses no rows.
    [("auto", 0.002, 1), ("direct", 0.04, 11 / 20)],
)
def test_indices_refer_to_the_declared_distribution(rng, method, tolerance, efficiency):
    """For y = a b, with a ~ beta(5, 2) and b uniform, the first-order indices are 1/8 and 5/6."""
    X = rng.random((5000, 2))
    problem = UNIT_SQUARE_PROBLEM | {"dists": [stats.beta(5, 2), "unif"]}

    result = sk.sobol(X, X.prod(axis=1), problem, law="declared", method=method)

    assert list(result.law) == ["reweighted", "declared"]
    assert_allclose(result.S[:2], [1 / 8, 5 / 6], atol=tolerance)
    assert_allclose(result.n_effective, 5000 * efficiency, rtol=0.08)


def test_direct_estimator_drops_the_rows_outside_the_declared_support(rng):
    X = rng.random((2000, 2))
    problem = {"bounds": [[0, 0.5], [0, 1]]}
    expected_row_count = (X[:, 0] < 0.5).sum()

    with pytest.warns(sk.SensitivityWarning, match=f"{expected_row_count} of 2000"):
        result = sk.sobol(X, X.sum(axis=1), problem, law="declared", method="direct")

    assert "rows_outside_law" in get_caution_codes(result)
    assert_allclose(result.ST, [0.2, 0.8], atol=0.03)

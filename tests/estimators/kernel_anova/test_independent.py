"""The indices of `method="direct"` for independent inputs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore:The listed terms leave")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "gaussian"},
        {"kernel": "epanechnikov"},
        {"kernel": {"k": "nominal"}},
        {"bandwidth": "plugin"},
        {"bandwidth": {"u": 0.02}},
    ],
)
def test_indices_of_mixed_inputs_are_accurate_to_third_order(rng, options):
    row_count = 20_000
    X = pd.DataFrame(
        {
            "u": rng.uniform(-1, 1, row_count),
            "k": rng.integers(-1, 2, row_count),
            "s": rng.choice(["p", "q"], row_count),
        }
    )
    # Each factor has mean 0 and variance 1.
    u = X.u * 3**0.5
    k = X.k * 1.5**0.5
    s = np.where(X.s == "p", 1, -1)

    result = sk.sobol(X, u + k + k * s + u * k * s, method="direct", max_order=3, **options)

    assert_allclose(result.S, [0.25, 0.25, 0, 0, 0, 0.25, 0.25], atol=0.02)
    assert_allclose(result.ST, [0.5, 0.75, 0.5], atol=0.025)


def test_indices_of_a_full_factorial_match_its_anova():
    X = np.array(list(itertools.product(range(5), repeat=4)))
    y = X[:, 0] * X[:, 1] + X[:, 2]
    expected = [pd.Series(y).groupby(column).mean().var(ddof=0) / y.var() for column in X.T]

    result = sk.sobol(X, y, method="direct")

    assert_allclose(result.S[:4], expected, atol=0.01)


def test_totals_are_nan_at_max_order_1(X):
    result = sk.sobol(X, X[:, 0], method="direct", max_order=1)

    assert result.ST.isnull().all()


def test_unlisted_variance_raises_the_upper_bounds_of_the_totals(X):
    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X, X.prod(axis=1), method="direct")

    assert "much_unlisted" in get_caution_codes(result)
    assert (result.ST < 0.15).all()
    assert (result.ST_high > 0.95).all()


def test_order_with_too_few_rows_gets_a_caution_and_a_wide_interval(X):
    with pytest.warns(sk.SensitivityWarning, match="above order 2"):
        result = sk.sobol(X[:200], X[:200].prod(axis=1), method="direct", max_order=3)

    assert "order_unsupported" in get_caution_codes(result)
    assert result.S_low[-1] == 0
    assert result.S_high[-1] > 0.95


def test_grid_with_too_many_cells_raises_input_error(rng):
    X = rng.random((100, 11))

    with pytest.raises(sk.InputError, match="Lower max_order"):
        sk.sobol(X, X[:, 0], {"groups": ["first"] * 6 + ["second"] * 5}, method="direct")


@pytest.mark.slow
def test_group_that_is_too_large_to_smooth_has_the_variance_of_its_main_effects(rng):
    X = rng.random((300, 12))
    problem = {"bounds": [[0, 1]] * 12, "groups": ["large"] * 11 + ["last"]}

    result = sk.sobol(X, X.sum(axis=1), problem, method="direct", max_order=1)

    assert_allclose(result.S1, [11 / 12, 1 / 12], atol=0.003)

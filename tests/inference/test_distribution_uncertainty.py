"""Features of the input distribution that few rows show must reach the intervals or a caution."""

import numpy as np
import pytest
from SALib.sample import morris
from scipy import stats

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.inference.helpers import build_problem, is_covered

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_sobol_keeps_small_distant_mode_or_gives_caution(rng):
    X = rng.normal(size=(300, 2))
    X[:6, 0] += 8
    X = rng.permutation(X)
    y = X.sum(axis=1)
    mixture_variance = 1 + 64 * 0.02 * 0.98
    expected_totals = np.array([mixture_variance, 1]) / (mixture_variance + 1)

    event_result = sk.sobol(X, y, above=5)
    undeclared_result = sk.sobol(X, y)
    declared_result = sk.sobol(X, y, build_problem(2, "norm"))

    assert is_covered(event_result, "probability", 0.02)
    assert is_covered(undeclared_result, "ST", expected_totals)
    assert "rows_differ_from_law" in get_caution_codes(declared_result)


@pytest.mark.slow
def test_sobol_keeps_outlying_rows_of_latin_hypercube():
    X = stats.qmc.LatinHypercube(2, seed=2).random(500)
    X[X[:, 0] > 0.99, 0] += 3
    expected = X[:, 0].var() / X.var(axis=0).sum()

    result = sk.sobol(X, X.sum(axis=1))

    assert result.ST[0] == pytest.approx(expected, abs=0.03)


def test_sobol_keeps_declared_distribution_of_incomplete_morris_design(rng):
    problem = build_problem(3)
    X = rng.permutation(morris.sample(problem, 30, seed=1))[:-15]
    expected = (1 / 12) / (1 / 12 + 16 / 180)

    result = sk.sobol(X, X[:, 0] + 4 * (X[:, 1] - 0.5) ** 2, problem)

    assert result.ST[0] == pytest.approx(expected, abs=0.01)


@pytest.mark.slow
def test_sobol_event_outside_filtered_region_has_small_lower_bound():
    for seed in range(3):
        X = np.random.default_rng(seed).random((150, 2))
        X = X[X.sum(axis=1) < 1]

        result = sk.sobol(X, X.sum(axis=1), above=1)

        assert result.probability_low < 0.04


@pytest.mark.slow
def test_sobol_total_interval_allows_for_inconclusive_correlation():
    correlation = 0.35
    X = np.random.default_rng(7).normal(size=(80, 3))
    X[:, 1] = correlation * X[:, 0] + np.sqrt(1 - correlation**2) * X[:, 1]
    expected = (1 - correlation**2) / (3 + 2 * correlation)

    result = sk.sobol(X, X.sum(axis=1))

    assert is_covered(result.isel(input=0), "ST", expected)


@pytest.mark.slow
def test_sobol_gives_caution_when_weights_leave_few_effective_rows(rng):
    X = rng.random((600, 2))
    weights = X[:, 0] ** 30  # the effective sample size is 61 / 31**2 of the rows

    result = sk.sobol(X, X.sum(axis=1), weights=weights)

    assert "few_effective_rows" in get_caution_codes(result)

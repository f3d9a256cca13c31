"""The test of normal score correlations, on columns with large point masses."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import salib_kernel as sk
from salib_kernel.input_model.score_tests import detect_normal_score_correlations
from tests.input_model.helpers import resolve_inputs


def detect_correlations(X, rows=None):
    columns = resolve_inputs(X, law="sample").design.columns
    rows = np.arange(len(X)) if rows is None else rows
    return detect_normal_score_correlations(columns, rows, rows.size)


def build_indicators(cell_counts):
    """Return two indicators with the counts of (0, 0), (0, 1), (1, 0) and (1, 1)."""
    rows = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], cell_counts, axis=0)
    return np.random.default_rng(0).permutation(rows)


def build_correlated_table(rng, correlation):
    """Return 300 rows of a normal column and an indicator, with this sample `correlation`."""
    is_set = rng.random(300) < 0.3
    noise = rng.normal(size=300)
    noise -= np.polyval(np.polyfit(is_set * 1.0, noise, 1), is_set)
    x = correlation * stats.zscore(is_set * 1.0) + np.sqrt(1 - correlation**2) * stats.zscore(noise)
    return pd.DataFrame({"x": x, "flag": is_set * 1})


def test_indicator_with_a_z_score_above_four_is_joined(rng):
    assert detect_correlations(build_correlated_table(rng, 0.24)).adjacency[0, 1]


def test_allowance_for_two_indicators_is_a_tetrachoric_correlation():
    (pair,) = detect_correlations(build_indicators([87, 63, 63, 87])).inconclusive_correlations

    upper_correlation = np.tanh(np.arctanh(0.16) + 297**-0.5)
    assert pair.correlation == pytest.approx(np.sin(np.pi / 2 * upper_correlation), abs=1e-3)


def test_one_coincidence_of_rare_indicators_is_not_joined():
    # Fisher's z is 5.8, but the exact p-value is 0.03.
    graph = detect_correlations(build_indicators([295, 2, 2, 1]))

    assert not graph.adjacency.any()


def test_repeated_coincidence_of_rare_indicators_is_joined():
    assert detect_correlations(build_indicators([286, 5, 5, 4])).adjacency[0, 1]


def test_indicator_that_is_constant_on_the_tested_rows_is_omitted():
    X = build_indicators([200, 2, 97, 1])

    assert not detect_correlations(X, np.flatnonzero(X[:, 1] == 0)).adjacency.any()


@pytest.mark.slow
def test_independent_columns_with_rare_values_are_not_joined(rng):
    is_nonzero = rng.random((300, 60)) < np.geomspace(0.01, 0.5, 60)
    values = np.where(np.arange(60) % 2, 1, rng.normal(size=(300, 60)))

    assert not detect_correlations(is_nonzero * values).adjacency.any()


@pytest.mark.slow
@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), ("yes", "no")])
def test_allowance_extends_the_interval_in_the_direction_of_the_correlation(rng, labels):
    X = build_correlated_table(rng, 0.17)
    y = X["x"] + 2 * X["flag"]
    expected = X["x"].corr(y) ** 2

    result = sk.sobol(X.assign(flag=np.take(labels, X["flag"])), y)

    assert result.inputs_independent
    assert result.S1[0] + 0.05 < expected < result.S1_high[0]

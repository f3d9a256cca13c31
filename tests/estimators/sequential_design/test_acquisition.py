"""The selection of new runs from a pool of candidates."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from salib_kernel.estimators.sequential_design.acquisition import select_runs
from tests.surrogates.gaussian_process.helpers import (
    CATEGORICAL,
    DISCRETE,
    NORMAL,
    UNIFORM,
    fit_process,
    sample_latin_hypercube,
)


def test_select_runs_matches_naive_greedy_search(rng):
    x = rng.random(40)
    covariance = np.exp(-np.abs(x[:, None] - x) * 5)
    process = SimpleNamespace(compute_covariance=lambda _: covariance, noise_variance=0.1)

    def compute_integrated_variance(rows):
        gram = covariance[np.ix_(rows, rows)] + 0.1 * np.eye(len(rows))
        return np.trace(covariance - covariance[:, rows] @ np.linalg.solve(gram, covariance[rows]))

    result = select_runs([process], [x], 8)

    expected = []
    for _ in range(8):
        remaining = set(range(40)) - set(expected)
        best_row = min(remaining, key=lambda row: compute_integrated_variance([*expected, row]))
        expected.append(best_row)
    assert_array_equal(result, expected)


@pytest.mark.slow
def test_select_runs_prefers_unsampled_region():
    inputs = [UNIFORM] * 2
    x = sample_latin_hypercube(inputs, 20)
    x[0] = -np.abs(x[0])
    process = fit_process(inputs, x, np.sin(3 * x[0]) * (2 + x[1]))
    pool = sample_latin_hypercube(inputs, 400, seed=1)

    result = select_runs([process], pool, 8)

    assert np.mean(pool[0, result] > 0) > 0.7


@pytest.mark.slow
def test_select_runs_samples_near_threshold_of_each_output():
    def evaluate_outputs(x):
        return np.array([np.abs(x[0]) + 2 * x[1], np.abs(x[2]) + x[0] / 2])

    inputs = [NORMAL] * 3
    x = sample_latin_hypercube(inputs, 40)
    pool = sample_latin_hypercube(inputs, 2000, seed=1)
    Y = evaluate_outputs(x)
    processes = [fit_process(inputs, x, y) for y in Y]
    thresholds = np.array([4, 2])
    standardized_thresholds = (thresholds - Y.mean(axis=1)) / Y.std(axis=1)

    result = select_runs(processes, pool, 20, list(standardized_thresholds))

    is_near = np.abs(evaluate_outputs(pool[:, result]) - thresholds[:, None]) < 0.5
    assert is_near.any(axis=0).mean() > 0.7
    assert is_near.sum(axis=1).min() >= 3


@pytest.mark.slow
def test_select_runs_avoids_repeats_until_pool_is_exhausted(rng):
    inputs = [CATEGORICAL, DISCRETE]
    # Three replicates of 6 of the 15 combinations of levels.
    x = np.tile([[0.0, 1, 2, 0, 1, 2], [0, 1, 2, 3, 4, 0]], 3)
    process = fit_process(inputs, x, x.sum(axis=0) + rng.normal(size=18))
    pool = sample_latin_hypercube(inputs, 500)

    result = select_runs([process], pool, 30, taken=x)

    selected_points = list(map(tuple, pool[:, result].T))
    existing_points = set(map(tuple, x.T))
    assert len(set(selected_points[:9]) - existing_points) == 9
    assert len(set(selected_points[:15])) == 15
    assert len(set(selected_points[15:])) == 15


@pytest.mark.slow
def test_select_runs_returns_thousands_of_distinct_runs():
    inputs = [UNIFORM] * 2
    x = sample_latin_hypercube(inputs, 16)
    process = fit_process(inputs, x, x[0] * x[1])
    pool = sample_latin_hypercube(inputs, 4000, seed=1)

    result = select_runs([process], pool, 3000, taken=x)

    assert np.unique(result).size == 3000

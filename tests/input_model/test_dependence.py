"""The power and the false positive rate of the tests of independence."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from salib_kernel.api.loading import load_runs
from salib_kernel.data.scores import subsample_rows
from salib_kernel.input_model.options import Options
from tests.input_model.helpers import resolve_inputs


def compute_diagnostics(X):
    """Resolve `X` with law="sample", which saves the fits of parametric families."""
    table = load_runs(X, np.zeros(len(X)), None, Options(law="sample")).table
    return table.resolve_distribution(table.complete_rows).diagnostics


def draw_tied_columns(rng, row_count):
    """Draw a rare indicator, a zero-inflated column, a rounded skewed column and counts."""
    indicator = rng.random(row_count) < 0.01
    zero_inflated = rng.normal(size=row_count) * (rng.random(row_count) < 0.1)
    rounded = rng.lognormal(0, 2, row_count).round(1)
    counts = rng.poisson(30, row_count)
    return np.c_[indicator, zero_inflated, rounded, counts]


@pytest.mark.parametrize(
    "compute_dependent_column",
    [
        pytest.param(lambda a, b, noise: a**2 + 0.3 * noise, id="quadratic"),
        pytest.param(lambda a, b, noise: np.abs(a) * noise, id="heteroscedastic"),
        pytest.param(lambda a, b, noise: np.sin(12 * a), id="sinusoidal"),
        pytest.param(lambda a, b, noise: (a + b) % 2, id="three-way"),
        pytest.param(lambda a, b, noise: np.where(a + noise > 0, "high", "low"), id="categorical"),
    ],
)
def test_nonlinear_dependence_is_detected(X, rng, compute_dependent_column):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1]})
    frame["c"] = compute_dependent_column(X[:, 0], X[:, 1], rng.normal(size=1000))

    result = compute_diagnostics(frame)

    assert {"a", "c"} <= set(result.dependent_sets[0])


@pytest.mark.slow
def test_composition_of_twenty_parts_is_detected(rng):
    result = compute_diagnostics(rng.dirichlet(np.ones(20), 200))

    assert len(result.dependent_sets[0]) == 20


@pytest.mark.slow
def test_dependence_within_a_sobol_design_is_detected():
    X = qmc.Sobol(10, seed=0).random(512)
    X[:, 1] = X[:, 0] ** 2
    X[:, 3] += X[:, 2]
    X[:, 5] += 0.35 * X[:, 4]

    result = compute_diagnostics(X)

    assert result.dependent_sets == [["x1", "x2"], ["x3", "x4"], ["x5", "x6"]]


@pytest.mark.slow
def test_filtered_sobol_design_is_dependent():
    X = qmc.Sobol(6, seed=1).random(2048) - 0.5
    is_in_disk = np.hypot(X[:, 0], X[:, 1]) < 0.5
    has_equal_signs = X[:, 0] * X[:, 1] > 0

    assert compute_diagnostics(X[is_in_disk]).dependent_sets == [["x1", "x2"]]
    assert compute_diagnostics(X[has_equal_signs]).dependent_sets == [["x1", "x2"]]


@pytest.mark.slow
def test_allowance_for_a_correlation_is_continuous_in_the_sample_correlation(rng):
    draws = rng.normal(size=(300, 2))
    first, second = np.linalg.qr(draws - draws.mean(axis=0)).Q.T
    allowances = []

    for correlation in np.arange(0.1, 0.17, 0.002):
        X = np.c_[first, correlation * first + np.sqrt(1 - correlation**2) * second]
        pairs = resolve_inputs(X, law="sample").design.inconclusive_correlations
        allowances.append(sum(pair.correlation for pair in pairs))

    assert allowances[0] == 0
    assert allowances[-1] == pytest.approx(0.17 + 300**-0.5, abs=0.015)
    assert np.abs(np.diff(allowances)).max() < 0.06


def test_slight_correlation_is_detected_with_many_rows(rng):
    X = rng.normal(size=(300_000, 3))
    X[:, 1] += 0.015 * X[:, 0]

    assert compute_diagnostics(X).dependent_sets == [["x1", "x2"]]


@pytest.mark.slow
def test_many_slight_correlations_are_detected_together(rng):
    common_factor = rng.normal(size=(1000, 1))
    X = 0.05**0.5 * common_factor + 0.95**0.5 * rng.normal(size=(1000, 30))

    assert len(compute_diagnostics(X).dependent_sets[0]) > 25


@pytest.mark.slow
def test_constraint_on_the_sum_of_twenty_inputs_is_detected(rng):
    X = rng.random((2000, 20))

    assert not compute_diagnostics(X[X.sum(axis=1) < 10]).inputs_independent


@pytest.mark.parametrize(("level_count", "factor_count"), [(2, 4), (3, 3)])
def test_generator_of_a_small_fractional_factorial_is_detected(level_count, factor_count):
    X = np.array(list(itertools.product(range(level_count), repeat=factor_count)))
    generated_column = (X[:, 0] + X[:, 1]) % level_count

    result = compute_diagnostics(np.c_[X, generated_column])

    assert result.dependent_sets == [["x1", "x2", f"x{factor_count + 1}"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw_inputs", "replication_count"),
    [
        pytest.param(lambda rng: rng.random((40, 6)), 100, id="few rows"),
        pytest.param(
            lambda rng: np.hstack([draw_tied_columns(rng, 300) for _ in range(4)]), 50, id="ties"
        ),
        pytest.param(lambda rng: qmc.LatinHypercube(200, seed=rng).random(300), 3, id="Latin"),
        pytest.param(lambda rng: qmc.Sobol(100, seed=rng).random(1024)[:600], 2, id="Sobol prefix"),
        pytest.param(lambda rng: qmc.Sobol(50, seed=rng).random(128), 5, id="short Sobol"),
        pytest.param(lambda rng: qmc.Sobol(200, seed=rng).random(1024), 2, id="wide Sobol"),
        pytest.param(
            lambda rng: np.array(list(itertools.product(range(3), repeat=5))), 1, id="factorial"
        ),
    ],
)
def test_independent_inputs_are_rarely_reported_as_dependent(rng, draw_inputs, replication_count):
    results = [compute_diagnostics(draw_inputs(rng)) for _ in range(replication_count)]

    assert not any(result.has_clusters for result in results)
    false_positive_count = sum(bool(result.dependent_sets) for result in results)
    assert false_positive_count <= replication_count // 50


@pytest.mark.slow
def test_few_random_scenarios_crossed_with_policies_are_independent(rng):
    for _ in range(10):
        scenarios = np.repeat(rng.random((22, 4)), 10, axis=0)
        policies = np.tile(np.arange(10), 22)

        assert compute_diagnostics(np.c_[scenarios, policies]).inputs_independent


@pytest.mark.slow
def test_dependence_test_terminates_when_subsample_misses_rare_flag(rng):
    row_count = 100_000
    X = np.zeros((row_count, 3), dtype=int)
    X[:, :2] = rng.random((row_count, 2)) < 0.3
    skipped_rows = np.setdiff1d(np.arange(row_count), subsample_rows(row_count))
    X[skipped_rows[0], 2] = 1

    diagnostics = compute_diagnostics(X)

    assert diagnostics.inputs_independent


def count_inconclusive_correlations(X):
    table = load_runs(X, np.zeros(len(X)), None, Options(law="sample")).table
    return len(table.resolve_distribution(table.complete_rows).design.inconclusive_correlations)


@pytest.mark.parametrize(
    ("is_stratified", "chance_correlation", "expected"),
    [(True, 0.05, 0), (True, 0.0, 1), (False, 0.05, 1)],
    ids=["latin_hypercube", "iman_conover", "random"],
)
def test_weak_correlation_of_stratified_columns_counts_only_if_the_sampler_set_it(
    rng, is_stratified, chance_correlation, expected
):
    correlations = np.eye(4) + chance_correlation * (1 - np.eye(4))
    correlations[[0, 1], [1, 0]] = 0.19
    scores = rng.normal(size=(4, 300))
    scores = np.linalg.solve(np.linalg.cholesky(np.cov(scores)), scores)
    X = (np.linalg.cholesky(correlations) @ scores).T
    if is_stratified:
        X = (X.argsort(axis=0).argsort(axis=0) + rng.random(X.shape)) / len(X)

    assert min(count_inconclusive_correlations(X), 1) == expected

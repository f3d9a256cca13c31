"""Dependence that no single correlation shows: a slight common correlation, or a common scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import salib_kernel as sk
from tests.input_model.helpers import build_unit_cube_problem, ignore_cautions, resolve_inputs

pytestmark = ignore_cautions


def sample_copula(rng, row_count, loadings, degrees_of_freedom=None):
    """Draw from the Gaussian or Student copula of a one-factor model."""
    scores = np.sqrt(1 - loadings**2) * rng.normal(size=(row_count, loadings.size))
    scores += loadings * rng.normal(size=(row_count, 1))
    if degrees_of_freedom is None:
        return special.ndtr(scores)
    scales = np.sqrt(rng.chisquare(degrees_of_freedom, (row_count, 1)) / degrees_of_freedom)
    return special.stdtr(degrees_of_freedom, scores / scales)


def resolve_design(X):
    return resolve_inputs(X, build_unit_cube_problem(X.shape[1])).design


@pytest.mark.parametrize("signs", [np.ones(16), (-1) ** np.arange(16)], ids=["equal", "mixed"])
def test_slight_common_correlation_is_pooled(signs):
    """One sample correlation has a standard error of 0.045."""
    rng = np.random.default_rng(1)
    loadings = np.sqrt(0.08) * signs

    (block,) = resolve_design(sample_copula(rng, 500, loadings)).dependence_blocks

    errors = (block.fitted_copula.correlations - np.outer(loadings, loadings))[
        np.triu_indices(16, 1)
    ]
    assert np.sqrt(np.mean(errors**2)) < 0.025


def test_pooled_correlations_are_invariant_to_column_order(rng):
    X = sample_copula(rng, 300, np.full(10, 0.35))
    order = rng.permutation(10)

    (block,) = resolve_design(X).dependence_blocks
    (permuted_block,) = resolve_design(X[:, order]).dependence_blocks

    expected = block.fitted_copula.correlations[np.ix_(order, order)]
    assert_allclose(permuted_block.fitted_copula.correlations, expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("sample_correlation", [0.035, 0.075], ids=["inconclusive", "established"])
def test_sobol_covers_indices_of_sum_with_common_correlation(rng, sample_correlation):
    input_count = 10
    correlation = 0.055
    centered = rng.normal(size=(150, input_count))
    orthonormal, _ = np.linalg.qr(centered - centered.mean(axis=0))
    matrix = sample_correlation + (1 - sample_correlation) * np.eye(input_count)
    X = np.sqrt(150) * orthonormal @ np.linalg.cholesky(matrix).T
    problem = {"bounds": [[0, 1]] * input_count, "dists": ["norm"] * input_count}

    result = sk.sobol(X, X.sum(axis=1), problem, max_order=1, shapley=False)

    expected = (1 + (input_count - 1) * correlation) / input_count
    assert ((result.S_low <= expected) & (expected <= result.S_high)).mean() >= 0.9


@pytest.mark.parametrize("loading", [0, 0.6])
def test_student_copula_of_four_inputs_is_recognized(rng, loading):
    X = np.c_[sample_copula(rng, 600, np.full(4, loading), 4), rng.random(600)]

    (block,) = resolve_inputs(X).design.dependence_blocks

    assert block.column_indices == (0, 1, 2, 3)
    assert 3 <= block.fitted_copula.degrees_of_freedom <= 5


def test_slight_common_scale_of_declared_ranges_stays_inconclusive(rng):
    X = sample_copula(rng, 240, np.zeros(8), 12)

    design = resolve_design(X)

    assert resolve_inputs(X).design.dependence_blocks
    assert not design.dependence_blocks
    assert {pair.correlation for pair in design.inconclusive_correlations} == {0}
    assert 5 < 1 / design.inconclusive_correlations[0].tail_index < 12


def test_gaussian_copula_keeps_infinite_degrees_of_freedom(rng):
    (block,) = resolve_design(sample_copula(rng, 600, np.full(4, 0.6))).dependence_blocks

    assert np.isinf(block.fitted_copula.degrees_of_freedom)


@pytest.mark.slow
def test_sobol_covers_variance_under_uncorrelated_student_copula(rng):
    def evaluate_model(X):
        return np.prod(X - 0.5, axis=1)

    expected = evaluate_model(sample_copula(rng, 200_000, np.zeros(2), 4)).var()
    covered_count = 0

    for _ in range(3):
        X = sample_copula(rng, 600, np.zeros(2), 4)
        result = sk.sobol(X, evaluate_model(X), build_unit_cube_problem(2), shapley=False)
        covered_count += bool(result.variance_low <= expected <= result.variance_high)

    assert covered_count == 3


@pytest.mark.slow
def test_independent_inputs_have_no_common_factor(rng):
    designs = [resolve_design(rng.random((100, 8))) for _ in range(40)]

    assert not any(design.dependence_blocks for design in designs)
    assert sum(bool(design.inconclusive_correlations) for design in designs) <= 8

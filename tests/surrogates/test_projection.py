"""The projection of black boxes, and the integration of what it leaves."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.api.emulator import list_output_predictors
from salib_kernel.surrogates.functions import BlackBoxFunction
from salib_kernel.surrogates.projection.regression import project_black_boxes


@pytest.mark.slow
def test_cheapest_black_box_corrects_the_projection_of_an_expensive_one(rng):
    """An oblique wave leaves a large remainder, and is orthogonal to every main effect."""
    X = rng.random((60, 6))
    (predictor,) = list_output_predictors(sk.emulate(X, X.sum(axis=1), {"bounds": [[0, 1]] * 6}))
    fit = predictor.fit
    terms = fit.ensemble.reference_expansion.terms
    point_counts = []

    def evaluate_wave(columns, cache):
        return np.sin(2 * np.pi * np.dot([37, 11, 29, 23, 5, 17], columns))[None]

    def evaluate_expensive(columns, cache):
        point_counts.append(len(columns[0]))
        return evaluate_wave(columns, cache) + 1

    inputs = frozenset(range(6))
    expensive = BlackBoxFunction(evaluate_expensive, 1, inputs, cost=1e6)
    cheap = BlackBoxFunction(evaluate_wave, 1, inputs, cost=1)

    result, control = project_black_boxes([expensive, cheap], terms, fit.distribution, 2e-3)

    coefficients = result.expansion.coefficients[:, 0]
    assert sum(point_counts) <= 8192
    assert_allclose(coefficients, np.eye(coefficients.size)[0], atol=6e-3)
    assert_allclose(coefficients[1:], control.expansion.coefficients[1:, 0], atol=1e-4)


@pytest.mark.slow
def test_sobol_recovers_rough_pair_among_many_inputs(rng):
    """A step between two inputs has the variances 1/12 in each input and in their pair."""
    X = rng.random((450, 8))
    y = np.tanh(200 * (X[:, 0] - X[:, 1])) / 2 + 0.3 * X[:, 2:].sum(axis=1)
    pair_variance = 1 / 12 - 1 / 400  # the step's finite slope removes 1/400
    expected = pair_variance / (pair_variance + 1 / 6 + 6 * 0.3**2 / 12)

    result = sk.sobol(X, y, {"bounds": [[0, 1]] * 8}, shapley=False)

    pair_count = len(list(combinations(range(8), 2)))
    assert_allclose(result.S[8:], np.eye(pair_count)[0] * expected, atol=0.01)

"""Tables that can mislead a greedy search for terms, checked through the public functions."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.surrogates.expansion.search import TermSearch
from tests.surrogates.expansion.helpers import build_uniform_inputs

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]


def test_sobol_recovers_a_quadratic_from_a_box_behnken_design():
    grid = itertools.product([-1, 0, 1.0], repeat=4)
    X = np.array([point for point in grid if point.count(0) in (2, 4)])
    y = 2 * X[:, 0] ** 2 + X[:, 1] * X[:, 2] + X[:, 3]

    result = sk.sobol(X, y, {"bounds": [[-1, 1]] * 4, "dists": ["unif"] * 4})

    assert_allclose(result.ST, np.array([16, 5, 5, 15]) / 36, atol=0.002)


def test_fit_exact_quadratic_restores_the_design_effect_when_it_fails(rng):
    bases = [surrogate_input.basis for surrogate_input in build_uniform_inputs(2)]
    columns = rng.uniform(-1, 1, (2, 100))
    clusters = np.arange(100) // 4
    search = TermSearch(bases, ["continuous"] * 2, columns, rng.normal(size=(100, 1)), clusters, 0)

    assert search.fit_exact_quadratic() is None
    assert search.design_effect == 4


def test_sobol_finds_no_interaction_between_rare_additive_indicators():
    rng = np.random.default_rng(3)
    indicators = np.arange(300)[:, None] % [150, 97, 61] == [0, 1, 2]
    X = np.c_[indicators, rng.normal(size=300)]

    result = sk.sobol(X, X @ [9, 8, 5, 1])

    assert result.S[4:].max() < 0.005


def test_sobol_does_not_attribute_heteroscedastic_noise_to_an_input(rng):
    X = rng.normal(size=(300, 2))
    y = X[:, 1] + 2 * np.abs(X[:, 0]) * rng.normal(size=300)

    result = sk.sobol(X, y, {"dists": [stats.norm()] * 2})

    assert_allclose([result.S[0], result.unexplained], [0, 0.8], atol=0.12)


def test_emulate_estimates_its_error_with_more_inputs_than_rows(rng):
    X = rng.random((30, 45))
    X_test = rng.random((1000, 45))

    emulator = sk.emulate(X, X.sum(axis=1), {"bounds": [[0, 1]] * 45})

    test_mse = np.mean((emulator.predict(X_test) - X_test.sum(axis=1)) ** 2)
    assert 0.4 < emulator.error**2 / test_mse < 2.5

"""Detection of exact constraints among columns, and of serial dependence among rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def sample_dummy_variables(rng):
    return np.eye(8)[rng.integers(8, size=120)][:, 1:]


def sample_integer_percentages(rng):
    return rng.multinomial(100, rng.dirichlet(np.ones(6), 120))


def sample_summands_and_total(rng):
    summands = rng.random((120, 9))
    return np.c_[summands, summands.sum(axis=1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "sample_block", [sample_dummy_variables, sample_integer_percentages, sample_summands_and_total]
)
def test_sobol_detects_constraint_that_no_pair_of_columns_shows(rng, sample_block):
    block = sample_block(rng)
    X = np.c_[block, rng.random(120)]

    result = sk.sobol(X, X[:, 0] + X[:, -1], max_order=1, shapley=False)

    assert list(result.dependent) == [1] * block.shape[1] + [0]


@pytest.mark.slow
def test_sobol_reports_input_that_other_inputs_determine(X):
    X = X[:400]
    derived_column = X[:, 0] ** 2 + np.sin(2 * X[:, 1]) + X[:, 2]

    result = sk.sobol(np.c_[X, derived_column], X[:, 0] + X[:, 1])

    assert "determine 'x4'" in result.attrs["notes"]


def test_sobol_flags_input_that_is_transformed_output(X):
    X = X[:400]
    y = X[:, 0] ** 2 + np.sin(2 * X[:, 1]) + X[:, 2]

    result = sk.sobol(np.c_[X, np.exp(y)], y, method="direct", max_order=1)

    assert list(result.copies_output) == [0, 0, 0, 1]


def test_sobol_reduces_effective_sample_size_of_chain_but_not_of_sorted_rows(rng):
    """An autoregression with a correlation of 0.9 has an autocorrelation time of 19."""
    X_chain = rng.normal(size=(3000, 3))
    for row in range(1, 3000):
        X_chain[row] = 0.9 * X_chain[row - 1] + 0.19**0.5 * X_chain[row]
    X_independent = rng.normal(size=(3000, 3))
    X_sorted = X_independent[np.argsort(X_independent.sum(axis=1))]

    chain_result = sk.sobol(X_chain, X_chain.sum(axis=1), method="direct", max_order=1)
    sorted_result = sk.sobol(X_sorted, X_sorted.sum(axis=1), method="direct", max_order=1)

    assert chain_result.attrs["design"] == "chain"
    assert 60 < chain_result.n_effective < 3000 / 19
    assert sorted_result.n_effective == 3000


@pytest.mark.slow
def test_emulator_of_compositional_inputs_pickles_after_sobol(rng):
    X = rng.dirichlet(np.ones(3), 300)
    y = X[:, 0] + X[:, 1] ** 2
    sk.sobol(X, y)
    emulator = sk.emulate(X, y)

    restored = pickle.loads(pickle.dumps(emulator))

    assert_allclose(restored.predict(X), y, atol=0.01)

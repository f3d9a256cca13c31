"""How `next_runs` uses and preserves the input distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_next_runs_batches_do_not_bias_the_exceedance_probability(rng):
    problem = {"bounds": [[0, 1]] * 3}
    X = rng.random((30, 3))
    for _ in range(2):
        batch = sk.next_runs(X, X.sum(axis=1), problem, runs=20, above=2.3)
        X = np.r_[X, batch]
        # The batch spreads over the boundary, whose centroid has equal coordinates.
        assert_allclose(np.mean(batch, axis=0), 2.3 / 3, atol=0.1)

    result = sk.sobol(X, X.sum(axis=1), problem, above=2.3)

    assert_allclose(result.probability, 0.7**3 / 6, rtol=0.03)


def test_next_runs_with_a_threshold_requires_every_distribution_to_be_declared(X):
    with pytest.raises(sk.InputError, match="'x2', 'x3'"):
        sk.next_runs(X, X.sum(axis=1), {"bounds": {"x1": [-1, 1]}}, runs=5, above=1)


@pytest.mark.slow
def test_next_runs_satisfies_the_constraints_of_the_existing_rows(rng):
    square = rng.random((160, 2))
    triangle = square[square.sum(axis=1) < 1]
    X = np.c_[triangle, rng.dirichlet(np.ones(3), len(triangle))]

    batch = sk.next_runs(X, X[:, 0] * X[:, 2], runs=40).to_numpy()

    assert batch[:, :2].sum(axis=1).max() < 1
    assert batch.min() >= 0
    assert_allclose(batch[:, 2:].sum(axis=1), 1)
    assert len(np.unique(batch, axis=0)) == 40

"""Declared distributions that put too much mass where there are no rows."""

import numpy as np
import pytest
from scipy import stats

import salib_kernel as sk
from tests.input_model.helpers import UNIT_SQUARE_PROBLEM, build_unit_cube_problem, resolve_inputs


@pytest.mark.slow
def test_random_spacings_do_not_count_as_uncovered():
    problem = {"dists": ["truncnorm", "unif"], "bounds": [[0, 1, 0.5, 0.05], [0, 1]]}
    for seed in range(20):
        X = np.random.default_rng(seed).random((1000, 2))

        result = sk.sobol(X, X.sum(axis=1), problem, law="declared", method="direct", max_order=1)

        assert result.S[1] > 0.9


def test_uncovered_marginal_distribution_raises(rng):
    X = rng.random((1000, 2))
    X_with_gap = X[np.abs(X[:, 0] - 0.5) > 0.1]
    X_with_counts = np.c_[rng.integers(3, size=1000), X[:, 1]]
    cases = [
        (X, {"bounds": [[0, 1.2], [0, 1]]}),
        (X, {"dists": [stats.norm(0.8, 0.3), "unif"]}),
        (X, {"bounds": [[2, 3], [0, 1]]}),
        (X_with_gap, {}),
        (X_with_counts, {"bounds": [[0, 3], [0, 1]], "kinds": {"a": "discrete"}}),
    ]

    for inputs, overrides in cases:
        with pytest.raises(sk.InputError, match="'a'"):
            sk.sobol(inputs, inputs.sum(axis=1), UNIT_SQUARE_PROBLEM | overrides, law="declared")


def test_uncovered_joint_distribution_raises(rng):
    X = rng.random((1000, 2))

    with pytest.raises(sk.InputError, match="dependent"):
        sk.sobol(np.sort(X, axis=1), X.sum(axis=1), UNIT_SQUARE_PROBLEM, law="declared")


def test_undeclared_constraint_raises_with_both_remedies(rng):
    X = rng.random((400, 2))

    with pytest.raises(sk.InputError, match=r'add runs there.*law="sample"'):
        resolve_inputs(X[X.sum(axis=1) < 1], build_unit_cube_problem(2))

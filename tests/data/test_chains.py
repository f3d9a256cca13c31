"""Markov chains are told apart from other tables whose consecutive rows are similar."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from salib_kernel.data.chains import label_chain_batches


def is_chain(X):
    samples = [SimpleNamespace(values=values, kind="continuous") for values in X.T]
    return label_chain_batches(samples) is not None


def sample_autoregression(rng, coefficient, row_count=400):
    return signal.lfilter([1], [1, -coefficient], rng.normal(size=(row_count, 3)), axis=0)


@pytest.mark.parametrize(("study_count", "study_size"), [(4, 50), (12, 20), (40, 8)])
@pytest.mark.parametrize("is_sorted_within", [False, True])
def test_table_sorted_by_study_is_not_a_chain(rng, study_count, study_size, is_sorted_within):
    deviations = 0.15 * rng.random((study_count, study_size, 3))
    if is_sorted_within:
        deviations[..., 0].sort(axis=1)
    X = rng.random((study_count, 1, 3)) + deviations

    assert not is_chain(X.reshape(-1, 3))


def test_correlated_table_sorted_by_a_column_is_not_a_chain(rng):
    X = rng.normal(size=(100, 1)) + 0.1 * rng.normal(size=(100, 4))

    assert not is_chain(X[np.argsort(X[:, 0])])


def test_zero_inflated_column_is_not_a_chain(rng):
    tables = rng.random((200, 60, 1)) * (rng.random((200, 60, 1)) < 0.1)

    assert not any(is_chain(X) for X in tables)


@pytest.mark.parametrize("coefficient", [0.6, 0.9, 1.0])
def test_autoregression_is_a_chain(rng, coefficient):
    assert is_chain(sample_autoregression(rng, coefficient))


def test_autoregression_with_a_clock_column_is_a_chain(rng):
    assert is_chain(np.c_[sample_autoregression(rng, 0.9), rng.random(400).cumsum()])


@pytest.mark.parametrize("step_size", [0.3, 1.5, 4])
def test_metropolis_sample_is_a_chain(rng, step_size):
    X = np.zeros((800, 2))
    for row in range(1, len(X)):
        current = X[row - 1]
        proposal = current + step_size * rng.normal(size=2)
        is_accepted = 2 * np.log(rng.random()) < current @ current - proposal @ proposal
        X[row] = proposal if is_accepted else current

    assert is_chain(X)

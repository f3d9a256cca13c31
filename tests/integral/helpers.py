"""Integrands whose integral over the unit cube is 1, and helpers for replicated experiments."""

import numpy as np

UNIT_SQUARE = [[0, 1]] * 2


def evaluate_bump(X):
    """Return Portier and Delyon's test integrand, which is 0 outside the unit cube."""
    is_inside = (X >= 0) & (X <= 1)
    return np.prod(2 * np.sin(np.pi * X) ** 2 * is_inside, axis=1)


def evaluate_linear(X):
    """Return a linear integrand, which is not 0 at the faces."""
    return 2 * X.mean(axis=1)


def evaluate_exponential(X):
    """Return an integrand that is largest in the upper corner."""
    return np.prod(np.exp(2 * X) * 2 / np.expm1(2), axis=1)


def create_generators(count):
    """Return random generators with the seeds 0 to `count` - 1."""
    return [np.random.default_rng(seed) for seed in range(count)]


def compute_coverage(results, true_value):
    """Return the fraction of `results` whose 95% interval contains `true_value`."""
    low, high = np.transpose([result.interval() for result in results])
    return np.mean((low <= true_value) & (true_value <= high))

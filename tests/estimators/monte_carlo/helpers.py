"""Closed forms for linear models of correlated standard normal inputs."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np


class LinearIndices(NamedTuple):
    first_order: list[float]
    total: list[float]
    shapley: list[float]


def build_normal_problem(correlation):
    """Return the problem of standard normal inputs with the matrix `correlation`."""
    input_count = len(correlation)
    return {"bounds": [[0, 1]] * input_count, "dists": ["norm"] * input_count, "corr": correlation}


def sample_correlation_matrix(rng, input_count):
    """Return a random positive definite correlation matrix."""
    loadings = rng.normal(size=(input_count, 2 * input_count))
    return np.corrcoef(loadings @ rng.normal(size=(2 * input_count, 50)))


def compute_linear_indices(correlation, slopes):
    """Return the exact indices of ``X @ slopes``, by enumerating the closed indices."""
    input_count = len(slopes)
    inputs = range(input_count)
    output_variance = slopes @ correlation @ slopes

    def compute_closed_index(subset):
        subset = list(subset)
        covariances = (correlation @ slopes)[subset]
        coefficients = np.linalg.solve(correlation[np.ix_(subset, subset)], covariances)
        return covariances @ coefficients / output_variance

    def compute_shapley_effect(index):
        other_inputs = [other for other in inputs if other != index]
        effect = 0
        for size in range(input_count):
            for subset in combinations(other_inputs, size):
                increment = compute_closed_index([*subset, index]) - compute_closed_index(subset)
                effect += increment / input_count / math.comb(input_count - 1, size)
        return effect

    return LinearIndices(
        first_order=[compute_closed_index([index]) for index in inputs],
        total=[1 - compute_closed_index(set(inputs) - {index}) for index in inputs],
        shapley=[compute_shapley_effect(index) for index in inputs],
    )

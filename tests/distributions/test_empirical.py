"""Conditional sampling from an empirical block, against known conditional distributions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.distributions.empirical import EmpiricalJoint
from salib_kernel.distributions.sobol_sequence import iter_sobol_points


def build_block(values, kinds=None, weights=None):
    """Return the block of `values`, of shape (inputs, rows), with no clusters or calibration."""
    input_count, row_count = values.shape
    return EmpiricalJoint(
        input_indices=tuple(range(input_count)),
        kinds=kinds or ["continuous"] * input_count,
        values=values,
        clusters=np.arange(row_count),
        declared_marginals=[None] * input_count,
        weights=weights,
    )


def draw_sample_pair(block, point_count):
    """Return two independent samples from `block`."""
    input_count = len(block.input_indices)
    uniform_samples = next(iter_sobol_points(2 * input_count, point_count))
    sample_a = block.transform_uniform(uniform_samples[:input_count])
    sample_b = block.transform_uniform(uniform_samples[input_count:])
    return sample_a, sample_b


def compute_conditional_means(block, conditions, point_count=512):
    """Return the means, of shape (conditions, inputs), given each `{position: value}` mapping."""
    uniform_samples = next(iter_sobol_points(len(block.input_indices), point_count))
    base_sample = block.transform_uniform(uniform_samples)
    means = []
    for condition in conditions:
        fixed_values = {
            position: np.full(point_count, value) for position, value in condition.items()
        }
        means.append(np.mean(block.sample_conditional(fixed_values, base_sample), axis=1))
    return np.array(means)


def test_sample_conditional_preserves_a_constant_sum_and_varies_smoothly(rng):
    block = build_block(rng.dirichlet([4, 3, 2, 1], 300).T)
    grid = np.linspace(0.15, 0.7, 40)

    means = compute_conditional_means(block, [{0: value} for value in grid])

    assert_allclose(means.sum(axis=1), 1, atol=0.01)
    assert_allclose(means[:, 1], (1 - grid) / 2, atol=0.04)
    total_variation = np.abs(np.diff(means[:, 1])).sum()
    assert total_variation < 1.15 * np.ptp(means[:, 1])


def test_sample_conditional_reproduces_nonlinear_and_categorical_dependence(rng):
    x = rng.uniform(-1, 1, 2000)
    levels = rng.integers(3, size=2000).astype(float)
    kinds = ["continuous", "continuous", "categorical", "categorical"]
    block = build_block(np.array([x, np.sin(6 * x), levels, levels**2]), kinds)
    grid = np.linspace(-0.9, 0.9, 7)

    means_given_x = compute_conditional_means(block, [{0: value} for value in grid])
    means_given_level = compute_conditional_means(block, [{2: 2.0}])
    impossible_means = compute_conditional_means(block, [{2: 2.0, 3: 1.0}, {0: 0.25, 1: -0.9}])

    assert_allclose(means_given_x[:, 1], np.sin(6 * grid), atol=0.08)
    assert means_given_level[0, 3] == 4
    assert np.isnan(impossible_means).all()


@pytest.mark.slow
def test_large_unpickled_block_matches_truncated_normal_conditionals(rng):
    """Given a + b > 0, the normal b is truncated below at -a. The other inputs are independent."""
    normals = rng.normal(size=(6, 60_000))
    block = build_block(normals[:, normals[0] + normals[1] > 0])
    block = pickle.loads(pickle.dumps(block))
    grid = np.array([-1.0, 0, 1])

    means = compute_conditional_means(block, [{0: value} for value in grid], 4096)
    sample_a, sample_b = draw_sample_pair(block, 4096)
    resampled = block.resample_conditional(sample_a, sample_b, (0, 2, 3, 4, 5))

    expected_means = stats.norm.pdf(grid) / stats.norm.cdf(grid)
    assert_allclose(means[:, 1], expected_means, atol=0.05)
    conditional_variance = np.mean((resampled[1] - sample_a.columns[1]) ** 2) / 2
    expected_variance = stats.truncnorm(-sample_a.columns[0], np.inf).var().mean()
    assert conditional_variance == pytest.approx(expected_variance, rel=0.05)


def test_rows_and_donors_are_drawn_in_proportion_to_their_weights(rng):
    """Weighting a uniform input by its value gives Beta(2, 1), whose mean is 2/3."""
    values = rng.random((2, 2000))
    block = build_block(values, weights=values[1])

    sample_a, sample_b = draw_sample_pair(block, 4096)
    resampled = block.resample_conditional(sample_a, sample_b, (0,))

    assert sample_a.columns[1].mean() == pytest.approx(2 / 3, abs=0.015)
    assert resampled[1].mean() == pytest.approx(2 / 3, abs=0.035)

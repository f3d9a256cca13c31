"""The mixture's distribution function, sampler and scores, against closed forms and each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.surrogates.mixture import density

SEEDS = range(8)


def draw_predictors(seed, point_count=1):
    """Return the same random mixture of one to three components at each of `point_count` points."""
    rng = np.random.default_rng(seed)
    predictors = rng.normal(0, 0.7, (density.PREDICTOR_COUNT, 1 + seed % 3, 1))
    return predictors.repeat(point_count, axis=-1)


def test_tail_probability_with_unit_powers_is_that_of_a_normal_mixture():
    predictors = np.zeros((density.PREDICTOR_COUNT, 2, 1))
    predictors[density.LOGIT, 1] = np.log(3)
    predictors[density.MEDIAN, 1] = 2
    predictors[density.LOG_SCALE, 1] = np.log(0.5)
    expected = 0.25 * stats.norm.sf(1.5) + 0.75 * stats.norm.sf(1.5, 2, 0.5)

    assert_allclose(density.compute_tail_probability(predictors, 1.5, 1), expected, atol=5e-4)
    assert_allclose(density.compute_tail_probability(predictors, 1.5, -1), 1 - expected, atol=5e-4)


def test_upper_tail_with_vanishing_power_is_lognormal():
    predictors = np.zeros((density.PREDICTOR_COUNT, 1, 1))
    predictors[density.LOG_UPPER_POWER] = -15

    probability = density.compute_tail_probability(predictors, 19.0, 1)

    assert_allclose(probability, stats.lognorm.sf(20, 1), rtol=0.005)


@pytest.mark.parametrize("seed", SEEDS)
def test_sampled_values_follow_the_distribution_function(seed):
    point_count = 20_000
    uniforms = (np.arange(point_count) + 0.5) / point_count

    values = density.sample_values(draw_predictors(seed, point_count), uniforms)

    for threshold in (-2.0, 0.3, 4.0):
        expected = density.compute_tail_probability(draw_predictors(seed), threshold, 1)
        assert_allclose(np.mean(values > threshold), expected, atol=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_row_probabilities_of_a_partition_sum_to_one(seed):
    edges = np.r_[-1e6, np.linspace(-3, 3, 9), 1e6]
    bounds = np.array([edges[:-1], edges[1:]])

    likelihood = density.compute_row_likelihood(draw_predictors(seed, 10), bounds)

    assert_allclose(np.exp(likelihood.log_probabilities).sum(), 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_scores_match_finite_differences(seed):
    bounds = np.array([[-1e6, -0.7, 0.2, 1.0], [-1.0, -0.69, 0.9, 1e6]])
    predictors = draw_predictors(seed, 4)
    step = 1e-6

    likelihood = density.compute_row_likelihood(predictors, bounds)

    for index in np.ndindex(predictors.shape[:2]):
        moved = predictors.copy()
        moved[index] += step
        moved_likelihood = density.compute_row_likelihood(moved, bounds)
        expected = (moved_likelihood.log_probabilities - likelihood.log_probabilities) / step
        assert_allclose(likelihood.scores[index], expected, rtol=1e-3, atol=1e-4)

"""The fitted Gaussian process, against closed forms and invariances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from salib_kernel.distributions.marginal import DiscretizedDistribution
from tests.surrogates.gaussian_process.helpers import (
    CATEGORICAL,
    DISCRETE,
    NORMAL,
    UNIFORM,
    build_input,
    fit_process,
    sample_latin_hypercube,
    transform_uniform_samples,
)


def estimate_sobol_indices(process, inputs):
    """Return the first-order and the total indices of the prediction, by pick-freeze."""
    uniform_samples = stats.qmc.Sobol(2 * len(inputs), seed=0).random(4096).T
    sample_a, sample_b = np.split(transform_uniform_samples(inputs * 2, uniform_samples), 2)
    y_a = process.predict(sample_a)
    y_b = process.predict(sample_b)
    masks = np.eye(len(inputs), dtype=bool)
    y_mixed = np.array(
        [process.predict(np.where(mask[:, None], sample_b, sample_a)) for mask in masks]
    )
    first_order = ((y_mixed - y_a) * y_b).mean(axis=1) / y_a.var()
    total = ((y_mixed - y_a) ** 2).mean(axis=1) / 2 / y_a.var()
    return first_order, total


@pytest.mark.slow
def test_fit_recovers_indices_of_mixed_input_types():
    inputs = [CATEGORICAL, DISCRETE, UNIFORM, NORMAL]
    x = sample_latin_hypercube(inputs, 50)
    slopes = np.array([1.0, -2, 1])
    y = slopes[x[0].astype(int)] * x[2] + x[1] / 2

    first_order, total = estimate_sobol_indices(fit_process(inputs, x, y), inputs)

    assert_allclose(7 * first_order, [0, 3, 0, 0], atol=0.1)
    assert_allclose(7 * total, [4, 3, 4, 0], atol=0.1)


@pytest.mark.slow
def test_fit_recovers_indices_of_product_from_five_rows_per_input():
    inputs = [NORMAL] * 4
    x = sample_latin_hypercube(inputs, 20)
    slopes = np.array([0.5, 0.4, 0.2, 0])
    y = 7 - np.exp(slopes @ x)

    first_order, _ = estimate_sobol_indices(fit_process(inputs, x, y), inputs)

    expected = np.expm1(slopes**2) / np.expm1(slopes @ slopes)
    assert_allclose(first_order, expected, atol=0.01)


@pytest.mark.slow
def test_fit_recovers_indices_of_binary_output():
    inputs = [UNIFORM] * 3
    x = sample_latin_hypercube(inputs, 80)
    y = (x[0] + x[1] > 0).astype(float)

    first_order, total = estimate_sobol_indices(fit_process(inputs, x, y), inputs)

    assert_allclose(first_order, [1 / 3, 1 / 3, 0], atol=0.1)
    assert_allclose(total, [2 / 3, 2 / 3, 0], atol=0.1)


def test_fit_estimates_noise_from_replicates_and_holds_out_clusters(rng):
    inputs = [UNIFORM] * 2
    x = np.repeat(sample_latin_hypercube(inputs, 20), 5, axis=1)
    y = x[0] + 0.5 * rng.normal(size=100)

    process = fit_process(inputs, x, y, clusters=np.repeat(np.arange(20), 5))

    assert process.noise_variance * y.var() == pytest.approx(0.25, rel=0.3)
    assert np.mean(process.cv_residuals**2) * y.var() == pytest.approx(0.27, rel=0.3)


@pytest.mark.slow
def test_sample_paths_keep_their_spread_when_every_row_is_listed_twice():
    inputs = [UNIFORM] * 3
    x = sample_latin_hypercube(inputs, 30)
    y = np.abs(x[0] - x[1]) * np.exp(x[2])
    x_test = sample_latin_hypercube(inputs, 200, seed=1)

    single = fit_process(inputs, x, y)
    doubled = fit_process(inputs, x.repeat(2, axis=1), y.repeat(2), np.arange(30).repeat(2))

    result, expected = (
        process.evaluate_sample_paths(x_test).std(axis=0).mean() for process in (doubled, single)
    )
    assert expected / 3 < result < 3 * expected


@pytest.mark.slow
def test_fit_retains_active_inputs_when_screening():
    inputs = [UNIFORM] * 70
    x = sample_latin_hypercube(inputs, 60)
    x_test = sample_latin_hypercube(inputs, 200, seed=1)
    y = 2 * x[3] + x[66]

    result = fit_process(inputs, x, y).predict(x_test) * y.std() + y.mean()

    assert_allclose(result, 2 * x_test[3] + x_test[66], atol=0.05)


@pytest.mark.slow
def test_evaluate_sample_paths_is_deterministic_and_invariant_to_units():
    x = sample_latin_hypercube([UNIFORM, NORMAL], 24)
    y = np.abs(x[0]) * np.exp(x[1] / 2)
    rescaled_normal = build_input(DiscretizedDistribution.from_distribution(stats.norm(3, 7)))

    process = fit_process([UNIFORM, NORMAL], x, y)
    rescaled_process = fit_process([UNIFORM, rescaled_normal], [x[0], 3 + 7 * x[1]], 1e4 * y + 3)

    result = process.evaluate_sample_paths([x[0], -x[1]])
    expected = rescaled_process.evaluate_sample_paths([x[0], 3 - 7 * x[1]])
    assert_allclose(result, expected, atol=1e-3)
    assert_array_equal(process.evaluate_sample_paths(-x), process.evaluate_sample_paths(-x))


@pytest.mark.slow
def test_predict_extrapolates_trend_with_growing_uncertainty(rng):
    x = rng.uniform(-1, 1, (2, 20))
    y = x[0] + 0.1 * np.sin(4 * x[1]) + 0.02 * rng.normal(size=20)
    x_test = [np.array([0.0, 1.5, 3.0]), np.zeros(3)]

    process = fit_process([NORMAL] * 2, x, y)

    assert_allclose(process.predict(x_test) * y.std() + y.mean(), x_test[0], atol=0.5)
    posterior_sd = process.evaluate_sample_paths(x_test).std(axis=0)
    assert (np.diff(posterior_sd) > 0).all()


@pytest.mark.slow
def test_paths_deviate_about_as_much_as_the_held_out_error_with_rare_levels():
    """The posterior is far too wide at the combinations of rare levels."""
    site_mass = 1 / np.arange(1, 13)
    site = DiscretizedDistribution(np.arange(12.0), site_mass / site_mass.sum())
    material = DiscretizedDistribution(np.arange(3.0), np.array([0.8, 0.15, 0.05]))
    inputs = [build_input(site, "discrete"), build_input(material, "discrete"), UNIFORM, UNIFORM]
    x = sample_latin_hypercube(inputs, 150)
    slopes = np.random.default_rng(0).normal(size=12)
    y = slopes[x[0].astype(int)] * x[2] + x[1] ** 2 / 2 * x[3]

    process = fit_process(inputs, x, y)

    points = list(sample_latin_hypercube(inputs, 2000, seed=9))
    deviations = process.evaluate_sample_paths(points) - process.predict(points)
    assert np.mean(deviations**2) < 2.5 * np.mean(process.cv_residuals**2)

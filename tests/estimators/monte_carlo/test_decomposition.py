"""Pick-freeze indices of dependent inputs, against closed forms."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.anova.layout import IndexLayout
from salib_kernel.estimators.monte_carlo.decomposition import estimate_components
from salib_kernel.estimators.monte_carlo.pick_freeze import Integrand, PickFreezeSample
from tests.estimators.monte_carlo.helpers import (
    build_normal_problem,
    compute_linear_indices,
    sample_correlation_matrix,
)

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

STANDARD_NORMAL = DiscretizedDistribution.from_distribution(stats.norm())


@pytest.mark.slow
@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(2, 7))
def test_estimate_components_matches_closed_form_for_any_gaussian_copula(seed, input_count):
    rng = np.random.default_rng(seed)
    correlation = sample_correlation_matrix(rng, input_count)
    slopes = rng.normal(size=input_count)
    inputs = tuple(range(input_count))
    block = EllipticalCopula(correlation).build_block(inputs, [STANDARD_NORMAL] * input_count)
    distribution = JointDistribution(input_count, [block])
    integrand = Integrand(
        lambda columns, _: (slopes @ np.array(columns))[None].astype(np.float32),
        cost=input_count,
        group_indices=inputs,
        group_count=input_count,
    )
    layout = IndexLayout(input_count, 2)
    sobol_batches = iter_sobol_points(2 * input_count, 1 << 10)

    batch_indices = []
    for batch_index in range(64):
        uniform_samples = next(sobol_batches).reshape(2, input_count, -1)
        sample = PickFreezeSample(integrand, distribution, uniform_samples, batch_index)
        components = estimate_components(sample, 2, inputs, shapley=True)
        batch_indices.append(components.compute_indices(layout, 1)["indices"][:, 0, 0])
    result = np.mean(batch_indices, axis=0)

    expected = compute_linear_indices(correlation, slopes)
    assert_allclose(result[layout.S1], expected.first_order, atol=0.004)
    assert_allclose(result[layout.ST], expected.total, atol=0.004)
    assert_allclose(result[layout.shapley], expected.shapley, atol=0.02)


@pytest.mark.parametrize("uses_feature_weights", [False, True])
def test_main_effects_of_independent_inputs_are_more_precise_than_a_difference(
    uses_feature_weights,
):
    """For x0 + x1 x2 x3 x4 x5, with normal inputs, only x0 has a main effect, of variance 1."""
    inputs = tuple(range(6))
    blocks = [
        EllipticalCopula(np.eye(1)).build_block((index,), [STANDARD_NORMAL]) for index in inputs
    ]

    def evaluate_features(columns, _):
        features = np.array([columns[0], np.prod(columns[1:], axis=0)], dtype=np.float32)
        return features if uses_feature_weights else features.sum(axis=0, keepdims=True)

    feature_weights = np.ones((1, 2)) if uses_feature_weights else None
    integrand = Integrand(evaluate_features, 6, inputs, 6, feature_weights=feature_weights)

    main_effects = []
    differences = []
    for uniform_samples in np.random.default_rng(0).random((20, 2, 6, 1024)):
        sample = PickFreezeSample(integrand, JointDistribution(6, blocks), uniform_samples)
        main_effects.append([sample.main_effects[index].item() for index in inputs])
        differences.append([sample.estimate_closed_variance([index]).item() for index in inputs])

    assert_allclose(np.mean(main_effects, axis=0), [1, 0, 0, 0, 0, 0], atol=0.03)
    assert np.std(main_effects, axis=0).max() < np.std(differences, axis=0).max() / 3


@pytest.mark.slow
def test_sobol_decomposes_product_of_independent_and_dependent_inputs(rng):
    """For y = x3 + x3 x1 + x4 with corr(x1, x2) = 0.8, the pair x2, x3 has 0.64 of the product."""
    correlation = np.eye(4)
    correlation[[0, 1], [1, 0]] = 0.8
    X = rng.multivariate_normal(np.zeros(4), correlation, 200)
    y = X[:, 2] * (1 + X[:, 0]) + X[:, 3]
    output_variance = 3

    result = sk.sobol(X, y, build_normal_problem(correlation))

    components = output_variance * result.S.sel(term=["x3", "x1:x3", "x2:x3"])
    assert_allclose(components, [1, 1, 0.64], atol=0.01)
    assert_allclose(output_variance * result.ST, [0.36, 0, 2, 1], atol=0.01)
    expected_shapley = [0.5 - 0.64 / 3, 0.32 - 0.64 / 3, 1.5 + 0.32 / 3, 1]
    assert_allclose(output_variance * result.shapley, expected_shapley, atol=0.01)


@pytest.mark.slow
def test_sobol_samples_shapley_effects_of_many_dependent_inputs(rng):
    correlation = sample_correlation_matrix(rng, 8)
    slopes = np.arange(1.0, 9)
    X = rng.multivariate_normal(np.zeros(8), correlation, 200)

    result = sk.sobol(X, X @ slopes, build_normal_problem(correlation))

    expected = compute_linear_indices(correlation, slopes)
    assert_allclose(result.shapley, expected.shapley, atol=0.02)


@pytest.mark.slow
def test_sobol_gives_zero_totals_to_compositional_inputs_only(rng):
    """Fractions that are uniform on the simplex have correlation -1/2 and linear regressions."""
    X = np.c_[rng.dirichlet(np.ones(3), 1500), rng.random(1500)]

    result = sk.sobol(X, X[:, 0] * 18**0.5 + X[:, 3] * 12**0.5)

    assert json.loads(result.attrs["blocks"])[0]["law"] == "rows"
    assert_allclose(result.ST, [0, 0, 0, 0.5], atol=0.025)
    assert_allclose(result.S[:4], [0.5, 0.125, 0.125, 0.5], atol=0.03)


@pytest.mark.slow
def test_sobol_keeps_constraint_of_empirical_block_beyond_training_rows(rng):
    X = rng.dirichlet(np.ones(3), 12_000)

    result = sk.sobol(X, X[:, 0], max_order=1)

    assert_allclose(result.S, [1, 0.25, 0.25], atol=0.03)
    assert_allclose(result.ST, 0, atol=0.002)

"""Power laws, which are linear in logarithmic coordinates, checked against closed forms."""

import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk

pytestmark = pytest.mark.slow


def compute_product_indices(moment_ratios):
    """Return the first-order indices of a product of independent factors.

    `moment_ratios` holds each factor's mean square over its squared mean.
    """
    return (moment_ratios - 1) / (moment_ratios.prod() - 1)


def build_lognormal_problem(sigmas):
    return {"dists": [stats.lognorm(sigma) for sigma in sigmas]}


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (-3, 1e4)])
def test_sobol_recovers_a_product_of_lognormal_inputs(rng, scale, offset):
    sigmas = np.array([1.0, 0.6, 0.6, 0.3])
    X = np.exp(sigmas * rng.normal(size=(60, 4)))
    y = scale * X.prod(axis=1) + offset

    result = sk.sobol(X, y, build_lognormal_problem(sigmas))

    assert_allclose(result.S[:4], compute_product_indices(np.exp(sigmas**2)), atol=0.005)
    expected_variance = scale**2 * np.exp(sigmas @ sigmas) * np.expm1(sigmas @ sigmas)
    assert result.variance == pytest.approx(expected_variance, rel=0.02)


def test_sobol_recovers_a_lognormal_product_with_small_additive_noise(rng):
    sigmas = np.array([1.2, 0.9, 0.4])
    X = np.exp(sigmas * rng.normal(size=(450, 3)))
    y = X.prod(axis=1) + rng.normal(0, 0.3, 450)

    with warnings.catch_warnings(action="ignore"):
        result = sk.sobol(X, y, build_lognormal_problem(sigmas))

    assert_allclose(result.S[:3], compute_product_indices(np.exp(sigmas**2)), atol=0.01)


def test_sobol_recovers_a_power_law_from_five_rows_per_input(rng):
    exponents = np.array([2, 1, 0.5, -1, -2])
    X = rng.uniform(1, 3, (25, 5))

    def compute_moment(exponent):
        return stats.uniform(1, 2).expect(lambda x: x**exponent)

    means = np.array([compute_moment(exponent) for exponent in exponents])
    mean_squares = np.array([compute_moment(2 * exponent) for exponent in exponents])

    result = sk.sobol(X, np.prod(X**exponents, axis=1), {"bounds": [[1, 3]] * 5})

    assert_allclose(result.S[:5], compute_product_indices(mean_squares / means**2), atol=0.002)


@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_sobol_recovers_a_power_law_from_a_three_level_factorial_design():
    X = np.array(list(itertools.product([1.0, 2, 3], repeat=3)))
    y = X[:, 0] * X[:, 1] / X[:, 2]
    moment_ratios = np.array([13 / 12, 13 / 12, 4 / 3 / np.log(3) ** 2])

    result = sk.sobol(X, y, {"dists": [stats.uniform(1, 2)] * 3})

    assert_allclose(result.S[:3], compute_product_indices(moment_ratios), atol=0.01)

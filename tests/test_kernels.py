"""Kernels against exact values and numerical quadrature."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, special

from salib_kernel import kernels
from salib_kernel.errors import InputError
from salib_kernel.kernels import DiscreteTriangular, RadialEpanechnikov, RadialOrder4


@pytest.mark.parametrize(
    ("arm", "bandwidth", "masses", "variance"),
    [
        (1, 0.1, [0.8818855287, 0.0590572357], 0.1181144713),
        (1, 0.5, [0.6306019375, 0.1846990313], 0.3693980625),
        (1, 2, [2 / 5, 3 / 10], 3 / 5),
        (2, 0.5, [0.4520169744, 0.1910448525, 0.0829466603], 1.0456629873),
        (2, 1, [3 / 9, 2 / 9, 1 / 9], 4 / 3),
        (3, 2, [16 / 84, 15 / 84, 12 / 84, 7 / 84], 3),
        (2, 0, [1, 0, 0], 0),
        (0, 1, [1], 0),
        (2, 1e6, [1 / 5] * 3, 2),
    ],
)
def test_triangular_kernel_matches_reference_masses(arm, bandwidth, masses, variance):
    kernel = DiscreteTriangular(arm, bandwidth)

    assert_allclose(kernel(np.arange(arm + 2)), [*masses, 0], atol=1e-10)
    assert_allclose(kernel.modal_probability, masses[0], atol=1e-9)
    assert_allclose(kernel.variance, variance, atol=1e-9)


@pytest.mark.parametrize(
    ("arm", "A", "V"),
    [
        (1, 0.6931471806, 0.6931471806),
        (2, 1.5040773968, 2.7204727211),
        (3, 2.3671236141, 6.7480217354),
    ],
)
def test_triangular_kernel_matches_its_small_bandwidth_expansions(arm, A, V):
    h = 1e-7

    kernel = DiscreteTriangular(arm, h)

    assert_allclose([kernel.A, kernel.V], [A, V], atol=1e-9)
    assert_allclose(1 - kernel.modal_probability, 2 * h * A, rtol=1e-5)
    assert_allclose(kernel.variance, 2 * h * V, rtol=1e-5)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 40), st.floats(0, 1e4))
def test_triangular_kernel_is_a_symmetric_unimodal_distribution(arm, bandwidth):
    masses = DiscreteTriangular(arm, bandwidth)(np.arange(-arm, arm + 1))

    assert masses.sum() == pytest.approx(1)
    assert (masses == masses[::-1]).all()
    assert (np.diff(masses[arm:]) <= 0).all()


@pytest.mark.parametrize(
    ("kernel_class", "unit_variance"), [(kernels.Gaussian, 1), (kernels.Epanechnikov, 0.2)]
)
def test_continuous_kernel_has_unit_mass_zero_mean_and_known_variance(kernel_class, unit_variance):
    offsets = np.linspace(-20, 20, 40_001)

    density = kernel_class(bandwidth=2.0)(offsets)

    moments = [np.trapezoid(offsets**degree * density, offsets) for degree in range(3)]
    assert_allclose(moments, [1, 0, 4 * unit_variance], atol=1e-6)


def integrate_over_unit_ball(profile, d, degree=0):
    """Return the integral of |x|^degree * profile(|x|) over the unit ball in `d` dimensions."""
    sphere_area = 2 * math.pi ** (d / 2) / math.gamma(d / 2)
    value, _ = integrate.quad(lambda r: sphere_area * r ** (d - 1 + degree) * profile(r), 0, 1)
    return value


@pytest.mark.parametrize(
    ("d", "roughness"), [(1, 7 / 6), (2, 1.3130282805), (3, 1.5278874537), (4, 1.8575550334)]
)
def test_radial_kernels_have_the_expected_moments_and_scaling(d, roughness):
    K = RadialOrder4(d, 1.0).evaluate_profile
    epanechnikov_profile = RadialEpanechnikov(d, 1.0).evaluate_profile
    unit_offset = np.full(d, d**-0.5)

    moments = [integrate_over_unit_ball(K, d, degree) for degree in (0, 2, 4)]

    assert_allclose(moments, [1, 0, -d * (d + 1) / ((d + 4) * (d + 5))], atol=1e-10)
    assert integrate_over_unit_ball(lambda r: K(r) ** 2, d) == pytest.approx(roughness)
    assert integrate_over_unit_ball(epanechnikov_profile, d) == pytest.approx(1)
    assert RadialOrder4(d, 2.0)(unit_offset) == pytest.approx(K(0.5) / 2**d)


def test_matern52_matches_its_bessel_form():
    distances = np.linspace(0.1, 5, 20)
    r = math.sqrt(5) * distances / 1.5
    expected = 2**-1.5 / math.gamma(2.5) * r**2.5 * special.kv(2.5, r)

    result = kernels.Matern52(1.5)(-distances)

    assert_allclose(result, expected)


def test_product_of_discrete_kernels_has_unit_mass():
    kernel = kernels.Product((DiscreteTriangular(2, 0.7), kernels.Nominal(4, 0.3)))
    offsets = np.stack(np.meshgrid(np.arange(-2, 3), np.arange(4)), axis=-1)

    assert kernel(offsets).sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DiscreteTriangular(1.5, 1), "arm"),
        (lambda: DiscreteTriangular(1, np.nan), "bandwidth"),
        (lambda: kernels.Gaussian(0), "above 0"),
        (lambda: kernels.Nominal(2, 0.6), "0 to 0.5"),
        (lambda: RadialOrder4(2, 1.0)(np.zeros(3)), "last axis"),
    ],
)
def test_invalid_parameters_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()

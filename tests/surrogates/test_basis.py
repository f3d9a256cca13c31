"""The univariate bases, checked by integration under their distributions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.surrogates.basis import Basis, build_eigenbasis


@pytest.mark.slow
@pytest.mark.parametrize("distribution", [stats.uniform(), stats.lognorm(0.7), stats.triang(0.2)])
def test_build_eigenbasis_is_orthonormal_for_a_continuous_input(distribution):
    point_count = 400_000
    quantiles = distribution.ppf((np.arange(point_count) + 0.5) / point_count)
    discretized = DiscretizedDistribution.from_distribution(distribution)

    basis = build_eigenbasis(discretized, "continuous", size=12)

    values = np.vstack([np.ones(point_count), basis(quantiles)])
    assert_allclose(values @ values.T / point_count, np.eye(13), atol=0.02)


@pytest.mark.parametrize("kind", ["discrete", "categorical"])
def test_build_eigenbasis_is_complete_and_orthonormal_on_levels(kind):
    levels = np.arange(5.0)
    mass = np.array([0.5, 0.2, 0.2, 0.09, 0.01])

    basis = build_eigenbasis(DiscretizedDistribution(levels, mass), kind, size=32)

    values = np.vstack([np.ones(5), basis(levels)])
    assert_allclose(values * mass @ values.T, np.eye(5), atol=1e-10)


@pytest.mark.parametrize("distribution_family", [stats.uniform, stats.norm])
def test_build_eigenbasis_of_a_symmetric_distribution_is_invariant_to_its_scale(
    distribution_family,
):
    knot_values = []
    for scale in (1.0, 0.3, 7.0, 1e-3, 11e3, 0.07):
        distribution = DiscretizedDistribution.from_distribution(distribution_family(0, scale))
        knot_values.append(build_eigenbasis(distribution, "continuous", size=32).knot_values)

    assert np.ptp(knot_values, axis=0).max() < 1e-3


def test_basis_interpolates_between_its_knots_and_extrapolates_along_the_outer_chords():
    knots = np.array([0.0, 0.5, 2.0, 9.5, 10.0])
    basis = Basis(knots, knots[:, None] ** 2)
    x = np.array([0.0, 0.2, 2.0, 7.0, 10.0])
    inner_values = np.interp([1.0, 9.0], knots, knots**2)

    np.testing.assert_allclose(basis(x)[0], np.interp(x, knots, knots**2))
    expected = [-3 * inner_values[0], 100 + 2 * (100 - inner_values[1])]
    np.testing.assert_allclose(basis(np.array([-3.0, 12.0]))[0], expected)

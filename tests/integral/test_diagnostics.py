"""The warnings of `integrate`. They have no codes, so these tests match their text."""

import warnings

import numpy as np
import pytest

from salib_kernel import SensitivityWarning
from salib_kernel.integral import integrate
from tests.integral.helpers import (
    UNIT_SQUARE,
    compute_coverage,
    create_generators,
    evaluate_bump,
    evaluate_exponential,
    evaluate_linear,
)


def test_integrate_warns_when_the_integral_may_be_infinite(rng):
    x = rng.random(1000)

    with pytest.warns(SensitivityWarning, match="may be infinite"):
        integrate(x, 1 / x, [0, 1])


@pytest.mark.slow
@pytest.mark.parametrize(("d", "corrected"), [(6, True), (4, False)])
def test_integrate_warns_where_monte_carlo_converges_faster(rng, d, corrected):
    X = rng.random((1000, d))

    with pytest.warns(SensitivityWarning) as records:
        result = integrate(X, evaluate_bump(X), [[0, 1]] * d, corrected)

    message = str(records[0].message)
    assert "Monte Carlo" in message
    assert message in result.notes


@pytest.mark.slow
@pytest.mark.parametrize("n", [2000, 20_000])
@pytest.mark.parametrize("d", [1, 2])
def test_integrate_warns_when_the_design_is_sparse_inside_its_bounds(n, d):
    X = np.random.default_rng(2).normal(0.5, 0.08, (n, d))

    with pytest.warns(SensitivityWarning, match="almost no points"):
        result = integrate(X, evaluate_linear(X), [[0, 1]] * d)

    low, high = result.interval()
    assert low < 1 < high


def sample_density_vanishing_at_faces(rng):
    return np.column_stack([rng.random(1000), rng.beta(2, 2, 1000)])


@pytest.mark.slow
def test_interval_covers_an_integrand_that_is_large_where_the_density_vanishes():
    designs = [sample_density_vanishing_at_faces(rng) for rng in create_generators(10)]

    with warnings.catch_warnings(action="ignore", category=SensitivityWarning):
        results = [integrate(X, evaluate_exponential(X), UNIT_SQUARE) for X in designs]

    assert compute_coverage(results, 1) >= 0.9


def test_integrate_has_no_notes_if_the_integrand_is_zero_where_the_density_vanishes(rng):
    X = sample_density_vanishing_at_faces(rng)

    result = integrate(X, 4 * evaluate_bump(2 * X - 0.5), UNIT_SQUARE)

    assert result.notes == ()
    assert result.value == pytest.approx(1, abs=0.02)


def test_integrate_warns_when_the_bandwidth_isolates_points(rng):
    X = rng.random((200, 2))

    with pytest.warns(SensitivityWarning, match="too few neighbours"):
        result = integrate(X, evaluate_linear(X), UNIT_SQUARE, bandwidth=0.02)

    assert result.n_unresolved > 150

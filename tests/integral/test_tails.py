"""Integrals of unbounded integrands."""

import numpy as np
import pytest

from salib_kernel.integral import integrate
from salib_kernel.integral.tails import estimate_tail_excess
from tests.integral.helpers import compute_coverage, create_generators


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:A few very large values")
@pytest.mark.parametrize(
    ("d", "integrand", "true_value"),
    [
        (1, lambda X: 30 - X[:, 0] ** -0.5, 28),
        (1, lambda X: np.abs(X[:, 0] - 0.5) ** -0.6, 5 * 0.5**0.4),
        (2, lambda X: 1 / np.hypot(*X.T), 2 * np.arcsinh(1)),
        (3, lambda X: X.prod(axis=1) ** -0.5, 8),
    ],
)
def test_interval_covers_the_integral_of_an_unbounded_integrand(d, integrand, true_value):
    designs = [rng.random((300, d)) for rng in create_generators(40)]

    results = [integrate(X, integrand(X), [[0, 1]] * d) for X in designs]

    assert compute_coverage(results, true_value) >= 0.85
    assert np.median([result.standard_error for result in results]) < 0.5 * true_value


def test_estimate_tail_excess_matches_a_pareto_tail_and_vanishes_for_bounded_terms():
    n = 10**6
    uniform_quantiles = (np.arange(n) + 0.5) / n

    pareto_excess = estimate_tail_excess(uniform_quantiles**-0.5, n)
    bounded_excess = estimate_tail_excess(uniform_quantiles, n)

    # The Pareto quantile at 1 - 1/n is sqrt(n), and so is the mean excess over it.
    assert pareto_excess == pytest.approx(n**0.5, rel=0.15)
    assert bounded_excess < 3 / n

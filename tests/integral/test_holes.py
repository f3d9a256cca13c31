"""Integrals over designs that have a hole."""

import numpy as np
import pytest

from salib_kernel.integral import integrate
from tests.integral.helpers import (
    UNIT_SQUARE,
    compute_coverage,
    create_generators,
    evaluate_bump,
    evaluate_exponential,
    evaluate_linear,
)

# By name: the dimension, the function that selects the rows outside the hole, and the integrand.
HOLES = {
    "gap": (1, lambda X: X[:, 0] < 0.97, evaluate_bump),
    "disc": (2, lambda X: np.hypot(*(X - 0.5).T) > 0.15, evaluate_exponential),
    "corner": (2, lambda X: X.min(axis=1) < 0.85, evaluate_exponential),
    "strip at a face": (2, lambda X: X[:, 0] < 0.97, evaluate_exponential),
    "cube": (3, lambda X: np.abs(X - 0.5).max(axis=1) > 0.14, evaluate_bump),
    "ball": (4, lambda X: np.linalg.norm(X - 0.45, axis=1) > 0.25, evaluate_bump),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize("hole_name", HOLES)
def test_interval_covers_the_integral_despite_a_hole(hole_name):
    d, is_outside_hole, integrand = HOLES[hole_name]
    results = []
    for rng in create_generators(10):
        X = rng.random((1000, d))
        X = X[is_outside_hole(X)]
        results.append(integrate(X, integrand(X), [[0, 1]] * d))

    assert compute_coverage(results, 1) >= 0.8
    assert np.median([result.standard_error for result in results]) < 0.15


@pytest.mark.slow
def test_integrate_fills_a_hole_only_inside_declared_bounds(rng):
    X = rng.random((1000, 2))
    X = X[np.hypot(*(X - 0.5).T) > 0.15]

    with_bounds = integrate(X, evaluate_linear(X), UNIT_SQUARE)
    without_bounds = integrate(X, evaluate_linear(X))

    assert with_bounds.value == pytest.approx(1, abs=1e-3)
    assert "hole" in with_bounds.notes[0]
    assert without_bounds.value < 0.98
    assert without_bounds.interval()[1] > 1

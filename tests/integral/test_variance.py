"""The standard error against the limit variances of the theorems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.integral import integrate, variance_constant
from tests.integral.helpers import evaluate_bump


def test_variance_constant_matches_reference_values():
    result = [variance_constant(d) for d in (1, 2, 3, 4)]

    assert_allclose(result, [0.0643, 0.166, 0.312, 0.521], rtol=3e-3)


@pytest.mark.slow
def test_standard_error_matches_the_limit_variances(rng):
    n = 100_000
    h = 0.01
    V_K = 0.0643
    X = rng.uniform(-0.5, 1.5, (n, 1))  # The density f is 1/2.

    smooth_result = integrate(X, evaluate_bump(X), [-0.5, 1.5], bandwidth=h)
    jump_result = integrate(X, np.abs(X - 0.5) < 0.5, [-0.5, 1.5], bandwidth=h)

    # The integral of phi^2 is 1.5, and 1 / f^2 is 4.
    smooth_variance = 2 * V_K * 1.5 * 4 / (h * n**2)
    assert smooth_result.standard_error == pytest.approx(np.sqrt(smooth_variance), rel=0.15)
    # Two jumps of height 1, each with L_Q = 1/30, plus the smooth term.
    jump_variance = 2 * (2 / 30) * 2 * h / n + 2 * V_K * 4 / (h * n**2)
    assert jump_result.standard_error == pytest.approx(np.sqrt(jump_variance), rel=0.1)

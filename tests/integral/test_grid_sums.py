"""Binned kernel sums against exact ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.integral.grid_sums import GridSums
from salib_kernel.integral.pair_sums import PairSums
from salib_kernel.kernels import RadialOrder4
from tests.integral.helpers import evaluate_linear


def compute_all_sums(kernel_sums, kernel, values):
    """Return the four sums that `kernel_sums` provides, with shape (4, n)."""
    moments = kernel_sums.compute_kernel_moments(kernel)
    return np.array([*moments, *kernel_sums.smooth_values(kernel, values)])


@pytest.mark.parametrize(("d", "h", "tolerance"), [(1, 0.1, 0.01), (2, 0.2, 0.03), (3, 0.4, 0.06)])
@pytest.mark.parametrize("column_bounds", [[0, 1], [0, np.inf]])
def test_grid_sums_approximate_pair_sums(rng, d, h, tolerance, column_bounds):
    X = rng.random((2000, d))
    kernel = RadialOrder4(d, h)
    box = np.array([column_bounds] * d, dtype=float)

    result = compute_all_sums(GridSums(X, box, h), kernel, evaluate_linear(X))

    expected = compute_all_sums(PairSums(X, box, h), kernel, evaluate_linear(X))
    assert (np.abs(result - expected).mean(axis=1) < tolerance * expected.mean(axis=1)).all()
    assert_allclose(result.mean(axis=1), expected.mean(axis=1), rtol=tolerance / 2)

"""The plug-in bandwidth against the exact mean squared error."""

import numpy as np
import pytest

from salib_kernel.kernels import DiscreteTriangular
from salib_kernel.smoothing import amise_bandwidth


@pytest.mark.parametrize("arm", [1, 2])
def test_amise_bandwidth_minimizes_the_exact_error(arm):
    counts = 10_000 * np.array([1, 3, 0, 4, 2, 1])
    means = np.array([0, 1, 0, 2.5, 2, 4])
    variances = np.array([1, 2, 0, 1, 3, 1])
    levels = np.arange(6)
    is_observed = counts > 0

    def compute_exact_error(h):
        weights = DiscreteTriangular(arm, h)(levels[:, None] - levels)[is_observed]
        weights /= (weights @ counts)[:, None]
        biases = weights @ (counts * means) - means[is_observed]
        return biases @ biases + (weights**2 @ (counts * variances)).sum()

    expected = min(np.geomspace(1e-6, 1e-3, 1000), key=compute_exact_error)
    assert amise_bandwidth(counts, means, variances, arm) == pytest.approx(expected, rel=0.01)
    assert amise_bandwidth(counts, means, 0 * variances, arm) == 0

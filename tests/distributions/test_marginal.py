"""The helpers of the discretized marginal distributions."""

import numpy as np
from numpy.testing import assert_array_equal

from salib_kernel.distributions.marginal import locate_bins


def test_locate_bins_matches_a_binary_search(rng):
    edges = np.sort(rng.lognormal(0, 2, 300).round(1))
    values = np.r_[rng.lognormal(0, 3, 5000), edges, -1.0]

    result = locate_bins(edges, values)

    assert_array_equal(result, np.searchsorted(edges, values, side="right"))

"""The bins of the output, against their definition by midranks, and the delta of a table."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from salib_kernel.estimators.moment_independent.contingency import assign_equiprobable_bins
from salib_kernel.estimators.moment_independent.distances import compute_delta


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("point_count", [10, 37, 1024])
def test_assign_equiprobable_bins_matches_midranks(rng, decimals, point_count):
    y = rng.normal(size=(5, point_count)).round(decimals).clip(max=1)

    bins = assign_equiprobable_bins(y, 16)

    assert_array_equal(bins, (stats.rankdata(y, axis=1) - 0.5) * 16 // point_count)


def test_compute_delta_of_many_functions_equals_that_of_each(rng):
    counts = rng.poisson(3, (2, 19, 64, 64)).astype(np.float32)
    bandwidths = (0.0, 0.05)

    expected = [compute_delta(counts[:, [index]], True, bandwidths)[0] for index in range(19)]

    assert_allclose(compute_delta(counts, True, bandwidths), expected, atol=1e-7)

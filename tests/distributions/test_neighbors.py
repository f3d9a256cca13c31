"""The nearest-neighbor search among the rows of an empirical block."""

import numpy as np
import pytest

from salib_kernel.distributions.donors import DonorCache
from salib_kernel.distributions.empirical_rows import EmpiricalRows


@pytest.mark.parametrize("row_count", [9, 200])
def test_find_neighbors_on_a_line_matches_an_exhaustive_search(rng, row_count):
    values = rng.dirichlet(np.ones(7), row_count).T
    rows = EmpiricalRows(["continuous"] * 7, values, np.arange(row_count))
    search = DonorCache(rows).get_pool((0, 1, 2, 3)).search
    (x,) = search.row_coordinates
    row_indices = np.arange(row_count)[::-2]

    neighbors = search.find_neighbors(row_indices, 7)

    expected = np.argsort(np.abs(x - x[row_indices, None]))[:, :7]
    np.testing.assert_array_equal(neighbors, expected)

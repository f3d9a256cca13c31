"""`regress_cells` against a naive Nadaraya-Watson regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.smoothing import regress_cells


# 2 responses use the exhaustive search, and 200 use coordinate descent.
@pytest.mark.parametrize("response_count", [2, 200])
def test_regress_cells_selects_the_best_candidate_and_matches_the_definition(rng, response_count):
    cell_count = 200
    row_count = 400
    cells = rng.integers(cell_count, size=row_count)
    row_weights = rng.random(row_count)
    Y = 5 + np.sin(cells / 12)[:, None] + rng.normal(0, 0.5, (row_count, response_count))

    def build_mirrored_gaussian(query_cells, h):
        images = (cells, -1 - cells, 2 * cell_count - 1 - cells)
        return sum(np.exp(-(((query_cells[:, None] - image) / h) ** 2) / 2) for image in images)

    def compute_leave_one_out_error(h):
        K = build_mirrored_gaussian(cells, h) * (1 - np.eye(row_count))
        return np.sum((Y - K @ Y / K.sum(axis=1, keepdims=True)) ** 2)

    fit, bandwidth = regress_cells(cells, Y, cell_count, weights=row_weights)
    extended_fit, _ = regress_cells(cells, Y, 2 * cell_count, bandwidth=2.0)

    assert bandwidth == min([1, 1.6, 2.5, 4, 6.5, 10, 16], key=compute_leave_one_out_error)
    K = build_mirrored_gaussian(np.arange(cell_count), bandwidth) * row_weights
    assert_allclose(fit, K @ Y / K.sum(axis=1, keepdims=True), atol=1e-5)
    assert np.isnan(extended_fit[cell_count + 20 :]).all()

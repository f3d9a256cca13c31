"""Binning and group sums against NumPy, pandas and naive loops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from salib_kernel.binning import (
    MIN_SPARSE_SUM_ROWS,
    bin_occupied_cells,
    build_group_sum_matrix,
    compute_anova_z_scores,
    flatten_cell_indices,
    sum_by_cell,
    sum_squares_within_groups,
)


@pytest.mark.parametrize("cell_width", [0, 0.05, 10])
def test_bin_occupied_cells_keeps_each_row_within_one_width_of_its_cell_mean(rng, cell_width):
    column = rng.standard_cauchy(500).round(2)

    cell_indices, cell_means = bin_occupied_cells(column, cell_width)

    assert np.abs(cell_means[cell_indices] - column).max() <= cell_width
    assert (np.diff(cell_means) > 0).all()
    assert cell_means.size <= np.unique(column).size
    assert cell_means.size <= np.ptp(column) / max(cell_width, 0.01) + 2


@pytest.mark.parametrize("shape", [(16, 16), (256, 1), (256, 256), (300, 7, 300)])
def test_flatten_cell_indices_does_not_overflow(rng, shape):
    indices = [np.r_[size - 1, rng.integers(size, size=50)].astype(np.uint16) for size in shape]

    result = flatten_cell_indices(indices, shape)

    assert_array_equal(result, np.ravel_multi_index(indices, shape))


@pytest.mark.parametrize("row_count", [100, MIN_SPARSE_SUM_ROWS])
def test_sum_by_cell_matches_pandas_groupby(rng, row_count):
    cell_indices = rng.integers(7, size=row_count)
    strided_column = rng.normal(size=(row_count, 2))[:, 0]

    result = sum_by_cell(cell_indices, [None, strided_column], cell_count=9)

    groups = pd.Series(strided_column).groupby(cell_indices)
    expected = groups.agg(["size", "sum"]).reindex(range(9), fill_value=0)
    assert_allclose(result, expected.T)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("group_count", "expected_group_count"), [(None, 6), (8, 8)])
def test_build_group_sum_matrix_matches_a_loop_over_rows(
    rng, is_weighted, group_count, expected_group_count
):
    labels = rng.choice([0, 1, 3, 5], size=40)  # The other groups are empty.
    values = rng.normal(size=(40, 3))
    weights = rng.random(40) if is_weighted else None
    expected = np.zeros((expected_group_count, 3))
    for row, label in enumerate(labels):
        expected[label] += weights[row] * values[row] if is_weighted else values[row]

    result = build_group_sum_matrix(labels, weights, group_count) @ values

    assert_allclose(result, expected, strict=True)


# With the large offset, the one-pass formula sum(y^2) - sum(y)^2 / n would lose every digit.
@pytest.mark.parametrize("offset", [0, 1e9])
def test_sum_squares_within_groups_matches_a_loop_over_groups(rng, offset):
    group_sizes = [5, 1, 12, 2]
    labels = rng.permutation(np.repeat(range(4), group_sizes))
    values = offset + rng.normal(size=(labels.size, 3))
    expected = [
        size * values[labels == label].var(axis=0) for label, size in enumerate(group_sizes)
    ]

    result = sum_squares_within_groups(labels, values)

    assert_allclose(result, expected, strict=True)


@pytest.mark.parametrize("output_count", [1, 3])
def test_compute_anova_z_scores_standardizes_the_between_cell_sum_of_squares(rng, output_count):
    cells = rng.choice([0, 1, 3, 4], size=40)
    residuals = rng.normal(size=(40, output_count))
    cell_means = np.array([residuals[cells == cell].mean(axis=0) for cell in cells])
    expected = ((cell_means**2).sum(axis=0) / 2.0 - 4) / np.sqrt(2 * 4 * (1 - 4 / 40))

    result = compute_anova_z_scores(
        cells, np.bincount(cells), residuals, np.full(output_count, 2.0)
    )

    assert_allclose(result, expected)

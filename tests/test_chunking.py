"""Evaluation in blocks of rows against evaluation in one call."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from salib_kernel.chunking import evaluate_in_row_blocks, iter_row_slices


@pytest.mark.parametrize(
    ("row_count", "block_size", "expected"),
    [
        (0, 3, []),
        (2, 3, [[0, 1]]),
        (2, 1, [[0], [1]]),
        (4, 2, [[0, 1], [2, 3]]),
        (5, 2, [[0, 1], [2, 3], [4]]),
    ],
)
def test_iter_row_slices_covers_each_row_once_in_order(row_count, block_size, expected):
    rows = list(range(row_count))

    result = [rows[row_slice] for row_slice in iter_row_slices(row_count, block_size)]

    assert result == expected


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize(
    ("row_count", "expected_block_sizes"), [(0, [0]), (3, [3]), (8, [4, 4]), (9, [4, 4, 1])]
)
def test_evaluate_in_row_blocks_matches_one_call(rng, axis, row_count, expected_block_sizes):
    columns = list(rng.random((2, row_count)))
    block_sizes = []

    def compute_sum_and_product(block):
        first, second = block
        block_sizes.append(first.size)
        return np.moveaxis(np.column_stack([first + second, first * second]), 0, axis)

    result = evaluate_in_row_blocks(compute_sum_and_product, columns, block_size=4, axis=axis)

    assert block_sizes == expected_block_sizes
    assert_array_equal(result, compute_sum_and_product(columns), strict=True)

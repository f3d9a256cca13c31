"""Evaluation of long arrays in blocks of rows, which bounds memory and suits the CPU cache."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

# A few columns of this many rows fit in the CPU cache, and so does an array of this many values.
CACHE_BLOCK_ROWS = 1 << 14
CACHE_BLOCK_VALUES = 1 << 17
# The limit on the values in a temporary array: 16 MB.
MAX_ARRAY_VALUES = 1 << 21
# The blocks of rows in one parallel task, so that the work outweighs the overhead of a thread.
BLOCKS_PER_TASK = 16


def iter_row_slices(row_count: int, block_size: int) -> Iterator[slice]:
    """Yield consecutive slices of `block_size` rows that cover `row_count` rows."""
    for start in range(0, row_count, block_size):
        yield slice(start, start + block_size)


def evaluate_in_row_blocks(
    function: Callable[[list[np.ndarray]], np.ndarray],
    columns: Sequence[np.ndarray],
    block_size: int,
    axis: int,
) -> np.ndarray:
    """Apply `function` to blocks of rows, and concatenate the results.

    Parameters
    ----------
    function
        Maps a list of columns to an array whose rows lie along `axis`. With no rows it is called
        once, on empty columns, so that the result has the right shape.
    columns
        One array of shape (rows,) for each input.
    block_size
        The number of rows in each call of `function`.
    axis
        The axis along which to concatenate.
    """
    row_slices = iter_row_slices(max(len(columns[0]), 1), block_size)
    blocks = [function([column[rows] for column in columns]) for rows in row_slices]
    return np.concatenate(blocks, axis=axis)

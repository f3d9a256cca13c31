"""Positions and ticks for an input on an axis: numbers, dates or categorical levels.

A `grid` is the 1-D array of input values at which a curve was evaluated.
"""

from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.plots import style
from salib_kernel.results.regions import parse_numbers

# More numeric levels read as a continuous curve, and more level names are illegible.
MAX_DISCRETE_LEVELS = 25
MAX_TICKED_LEVELS = 8  # up to this many evenly spaced numeric levels get one tick each


def is_categorical(grid: np.ndarray) -> bool:
    """Return whether the values are names, as opposed to numbers, dates or durations."""
    return grid.dtype.kind not in "iufMm"


def is_discrete(grid: np.ndarray) -> bool:
    """Return whether the values are drawn as separate levels."""
    return is_categorical(grid) or grid.size <= MAX_DISCRETE_LEVELS


def get_grid_positions(grid: np.ndarray) -> np.ndarray:
    """Return the axis position of each grid value: its index if categorical, else the value."""
    return np.arange(grid.size) if is_categorical(grid) else grid


def get_run_positions(column: pd.Series, grid: np.ndarray) -> np.ndarray:
    """Return the axis position of each run in `column`, or NaN if its level is not in `grid`."""
    values = column.to_numpy()
    if is_categorical(grid):
        level_indices = pd.Index(grid.astype(str)).get_indexer(values.astype(str))
        return np.where(level_indices < 0, np.nan, level_indices)
    if grid.dtype.kind == "M":
        return pd.to_datetime(values, utc=True).tz_localize(None).to_numpy()
    return parse_numbers(column)


def format_levels(grid: np.ndarray) -> list[str]:
    """Return the tick text of each level."""
    if grid.dtype.kind == "f":
        return [f"{level:g}" for level in grid]
    return list(pd.Index(grid).astype(str))


def set_numeric_ticks(axis: Any, grid: np.ndarray) -> None:
    """Set a few ticks on the Matplotlib `axis` of a numeric or date input."""
    if grid.dtype.kind == "M":
        style.set_date_ticks(axis, max_tick_count=5)
    elif _has_tick_per_level(grid):
        axis.set_ticks(grid)
    else:
        is_integer = bool((grid % 1 == 0).all())
        axis.get_major_locator().set_params(nbins=4, integer=is_integer)


def _has_tick_per_level(grid: np.ndarray) -> bool:
    """Return whether the levels are few, evenly spaced, and have at most two integer digits."""
    if not 1 < grid.size <= MAX_TICKED_LEVELS:
        return False
    return np.ptp(np.diff(grid)) == 0 and np.abs(grid).max() < 100

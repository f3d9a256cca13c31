"""Validation of the arguments of `integrate`, and their conversion to arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from salib_kernel.errors import InputError

# In more dimensions, a ball wide enough to hold any neighbor spans the whole design.
MAX_DIMENSION = 12


@dataclass(frozen=True)
class IntegrandSample:
    """An integrand observed at distinct points.

    Attributes
    ----------
    points
        Shape (n, d).
    values
        Shape (n,). The integrand at each point.
    box
        Shape (d, 2). The lower and upper bound of each column, infinite if it is undeclared.
    names
        The name of each column.
    """

    points: np.ndarray
    values: np.ndarray
    box: np.ndarray
    names: list[str]


def read_sample(X: ArrayLike, phi_values: ArrayLike, bounds: ArrayLike | None) -> IntegrandSample:
    """Validate and convert these arguments of `integrate`, and merge duplicate rows."""
    points = _convert_to_floats(X, "X")
    if points.ndim == 1:
        points = points[:, None]
    if points.ndim != 2 or not 1 <= points.shape[1] <= MAX_DIMENSION:
        raise InputError(
            f"X must have one row per point and 1 to {MAX_DIMENSION} columns, got shape "
            f"{points.shape}."
        )
    default_names = [f"x{index + 1}" for index in range(points.shape[1])]
    names = [str(name) for name in getattr(X, "columns", default_names)]
    for name, column in zip(names, points.T, strict=True):
        _require_finite(column, f"Column {name!r}")
    values = read_row_values(phi_values, X, "phi_values")
    box = _read_box(bounds, points, names)
    points, values = _merge_duplicates(points, values)
    return IntegrandSample(points, values, box, names)


def read_row_values(values: ArrayLike, X: ArrayLike, name: str) -> np.ndarray:
    """Convert the parameter `name` to one finite number per row of `X`, with shape (n,).

    The rows are matched by label if both `values` and `X` have a pandas index.
    """
    value_index: Any = getattr(values, "index", None)
    row_index: Any = getattr(X, "index", None)
    column = _convert_to_floats(values, name)
    row_count = len(np.atleast_1d(X))
    if column.shape not in {(row_count,), (row_count, 1)}:
        raise InputError(
            f"{name} must have one value for each of the {row_count} rows of X, got shape "
            f"{column.shape}."
        )
    # A list has an `index` method too, but only a pandas index has `equals`.
    has_labels = hasattr(value_index, "equals") and hasattr(row_index, "equals")
    if has_labels and not value_index.equals(row_index):
        has_unique_labels = value_index.is_unique and row_index.is_unique
        if not (has_unique_labels and row_index.isin(value_index).all()):
            raise InputError(
                f"X and {name} have different indexes. Align them, or pass arrays to match "
                "rows by position."
            )
        column = column[value_index.get_indexer(row_index)]
    _require_finite(column.ravel(), name)
    return column.ravel()


def _convert_to_floats(data: ArrayLike, name: str) -> np.ndarray:
    """Convert the parameter `name` to an array of floats, with NaN for masked entries."""
    if hasattr(data, "columns"):
        for label, dtype in getattr(data, "dtypes", {}).items():
            if dtype.kind not in "biuf":
                raise InputError(
                    f"Column {label!r} of {name} must hold real numbers, got dtype {dtype}."
                )
    if callable(data):
        raise InputError(f"{name} is a function. Pass its values at the rows of X.")
    try:
        dtype_kind = np.asarray(data).dtype.kind
        # NumPy would cast complex numbers, durations and dates to floats without an error.
        if dtype_kind not in "cmM":
            numbers = np.asarray(data, dtype=float)
            if isinstance(data, np.ma.MaskedArray):
                return np.where(data.mask, np.nan, numbers)
            return numbers
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error}).") from error
    if dtype_kind == "c":
        raise InputError(f"{name} is complex. Integrate the real and imaginary parts separately.")
    raise InputError(f"{name} holds dates or durations. Convert them to numbers in a chosen unit.")


def _require_finite(column: np.ndarray, subject: str) -> None:
    """Raise `InputError`, in a message that starts with `subject`, on NaN or infinite values."""
    invalid_rows = np.flatnonzero(~np.isfinite(column))
    if invalid_rows.size:
        first_row = invalid_rows[0]
        raise InputError(
            f"{subject} has {invalid_rows.size} missing or infinite values (row {first_row} is "
            f"{column[first_row]}). Fill or drop those rows."
        )


def _read_box(bounds: ArrayLike | None, points: np.ndarray, names: list[str]) -> np.ndarray:
    """Convert `bounds` to shape (d, 2), and check that they contain the `points`."""
    d = len(names)
    if bounds is None:
        return np.tile([-np.inf, np.inf], (d, 1))
    box = np.atleast_2d(_convert_to_floats(bounds, "bounds"))
    if box.shape != (d, 2):
        raise InputError(
            f"bounds must have [low, high] for each of {d} columns, got shape {box.shape}."
        )
    for name, column, (low, high) in zip(names, points.T, box, strict=True):
        if not low < high:
            raise InputError(
                f"The bounds of {name!r} must have low < high, got [{low}, {high}]. Use inf for an "
                "unbounded side."
            )
        outside_rows = np.flatnonzero((column < low) | (column > high))
        if outside_rows.size:
            first_row = outside_rows[0]
            raise InputError(
                f"Column {name!r} has {outside_rows.size} values outside its bounds "
                f"[{low}, {high}] (row {first_row} is {column[first_row]}). bounds is the box that "
                "the design fills: to integrate over a part of it, set phi_values to 0 elsewhere."
            )
    return box


def _merge_duplicates(points: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `points`, and the mean of `values` at each.

    A duplicate would remain in the sum when its point is left out.
    """
    is_first_column_distinct = np.diff(np.sort(points[:, 0])).all()
    if is_first_column_distinct:
        return points, values
    points, labels, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    return points, np.bincount(labels, weights=values) / counts

"""The types of input columns that a file may not preserve: their description and restoration."""

import pandas as pd

from salib_kernel.data.dates import SECONDS_PER_DAY
from salib_kernel.data.variables import convert_to_numbers

BOOLEAN_BY_TEXT = frozendict(
    {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
)

type ColumnType = str | list[str]
"""One of "text", "boolean" and "duration", or the levels of an ordered categorical."""


def describe_column_type(column: pd.Series) -> ColumnType | None:
    """Return the type of `column`, or None if its values are read as numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(map(str, column.cat.categories)) if column.cat.ordered else "text"
    if column.dtype.kind in "iuf":
        return None
    if column.dtype.kind == "b":
        return "boolean"
    if pd.api.types.infer_dtype(column) in ("time", "timedelta", "timedelta64"):
        return "duration"
    return "text" if convert_to_numbers(column) is None else None


def restore_column_type(column: pd.Series, column_type: ColumnType) -> pd.Series:
    """Convert a `column` that was read from a file. A value of another type becomes missing.

    A duration is converted from seconds to days.
    """
    if column_type == "duration":
        return pd.to_numeric(column, errors="coerce") / SECONDS_PER_DAY
    text = column.astype(object).map(str, na_action="ignore")
    if column_type == "boolean":
        return text.str.lower().map(dict(BOOLEAN_BY_TEXT)).astype("boolean")
    if isinstance(column_type, list):
        dtype = pd.CategoricalDtype(column_type, ordered=True)
        return text.where(text.isin(column_type)).astype(dtype)
    return text.where(text.notna()).astype("category")

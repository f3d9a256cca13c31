"""Conversion of other libraries' containers to pandas or NumPy, keeping names and masks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy import narwhals
lazy import pyarrow as pa

# The containers that need no conversion.
_NATIVE_TYPES = np.ndarray | pd.DataFrame | pd.Series | xr.DataArray | xr.Dataset | Mapping
# The netCDF attributes that list missing values, and those that limit the valid ones.
_FILL_ATTRIBUTES = frozenset(["_FillValue", "missing_value"])
_RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")
_MASKING_ATTRIBUTES = _FILL_ATTRIBUTES.union(_RANGE_ATTRIBUTES)


def convert_named_table(data: Any) -> Any:
    """Convert a table with named columns to pandas, and return any other `data` unchanged.

    It converts structured arrays, sequences of records, Dask frames, Arrow streams, and the
    frames and series that narwhals supports. A sequence of xarray objects, one for each run, is
    concatenated, so that their scalar coordinates label the rows.
    """
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame({name: data[name] for name in data.dtype.names})
    if isinstance(data, list | tuple):
        if data and all(isinstance(row, xr.DataArray | xr.Dataset) for row in data):
            return _concatenate_runs(data)
        if data and _is_record(data[0]):
            frame = pd.DataFrame(list(data))
            return frame if frame.index.is_unique else frame.reset_index(drop=True)
        return data
    if data is None or isinstance(data, _NATIVE_TYPES):
        return data
    if has_row_index(data) and hasattr(data, "compute"):  # narwhals cannot read a Dask series.
        return data.compute()
    table = narwhals.from_native(data, pass_through=True, allow_series=True)
    if isinstance(table, narwhals.LazyFrame):
        table = table.collect()
    if table is data and hasattr(data, "__arrow_c_stream__"):
        table = narwhals.from_arrow(data, backend="pyarrow")
    return data if table is data else table.to_pandas()


def _concatenate_runs(runs: Sequence[Any]) -> Any:
    """Concatenate xarray objects along a new first dimension, joining their other dimensions."""
    return xr.concat(
        runs,
        "_run",
        data_vars="all",
        coords="different",
        compat="equals",
        join="outer",
        combine_attrs="drop_conflicts",
    )


def convert_arrow_columns(table: Any) -> Any:
    """Convert the index and columns of `table` that have an Arrow type that pandas cannot use."""
    if isinstance(table, pd.DataFrame | pd.Series) and _is_unsupported_arrow_type(
        table.index.dtype
    ):
        table = table.set_axis(pd.Index(convert_arrow_columns(pd.Series(table.index))))
    if isinstance(table, pd.Series) and _is_unsupported_arrow_type(table.dtype):
        return pa.array(table).to_pandas().set_axis(table.index).rename(table.name)
    if isinstance(table, pd.DataFrame) and any(map(_is_unsupported_arrow_type, table.dtypes)):
        return pd.concat([convert_arrow_columns(column) for _, column in table.items()], axis=1)
    return table


def _is_unsupported_arrow_type(dtype: object) -> bool:
    """Return whether `dtype` is a view, a run-end encoding, a list or a struct."""
    if not isinstance(dtype, pd.ArrowDtype):
        return False
    arrow_type = dtype.pyarrow_dtype
    return arrow_type.num_fields > 0 or arrow_type in (pa.string_view(), pa.binary_view())


def _is_record(row: Any) -> bool:
    """Return whether `row` is a mapping, a Series or a named tuple."""
    return isinstance(row, Mapping | pd.Series) or hasattr(row, "_fields")


def has_row_index(data: Any) -> bool:
    """Return whether `data` has or stores a pandas index, or lists rows that are named Series."""
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], pd.Series) and data[0].name is not None
    if hasattr(data, "num_rows"):  # an Arrow table or record batch
        return bool((data.schema.pandas_metadata or {}).get("index_columns"))
    return hasattr(type(data), "index") and hasattr(data, "ndim")


def decode_bytes(value: Any) -> Any:
    """Return `value` as UTF-8 text if it is a byte string, and otherwise unchanged."""
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value


def unwrap_singletons(column: pd.Series) -> pd.Series:
    """Return `column` with each one-element list or array replaced by its element."""
    if column.dtype == object and {list, np.ndarray} & set(map(type, column)):
        return column.map(_unwrap_singleton)
    return column


def _unwrap_singleton(value: Any) -> Any:
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value.item() if isinstance(value, np.ndarray) and value.size == 1 else value


def convert_to_array(data: Any) -> Any:
    """Return `data` as a NumPy or Dask array, with NaN in place of masked values."""
    if hasattr(data, "dask"):
        if isinstance(getattr(data, "_meta", None), np.ma.MaskedArray):
            return data.map_blocks(convert_to_array, meta=np.zeros((0,) * data.ndim))
        return data
    has_masked_rows = isinstance(data, list | tuple) and any(map(np.ma.isMaskedArray, data))
    array = np.ma.stack(data) if has_masked_rows else np.asanyarray(data)
    if isinstance(array, np.ma.MaskedArray):
        dtype = float if array.dtype.kind in "biuf" else object
        return np.ma.filled(array.astype(dtype), np.nan)
    if array.dtype.kind in "US":  # Keep the numbers in a list that mixes numbers and text.
        return np.asarray(data, object)
    return np.asarray(array)


def mask_fill_values(variable: xr.DataArray) -> xr.DataArray:
    """Return `variable` with NaN where its netCDF attributes mark a value as missing.

    This applies the fill values and the valid range. xarray's decoding applies only the former.
    """
    if variable.dtype.kind not in "iuf" or not _MASKING_ATTRIBUTES & variable.attrs.keys():
        return variable
    lower, upper = _compute_valid_range(variable)
    is_valid = (variable >= lower) & (variable <= upper)
    for key in _FILL_ATTRIBUTES & variable.attrs.keys():
        fill_values = np.asarray(variable.attrs[key], variable.dtype).ravel()
        is_valid &= ~variable.isin(fill_values)
    masked = variable.where(is_valid)
    # `where` drops the packing parameters, so a second call would misread the valid range.
    masked.attrs = {
        key: value for key, value in variable.attrs.items() if key not in _MASKING_ATTRIBUTES
    }
    return masked


def describe_range_violations(variable: xr.DataArray) -> str:
    """Describe the values that only the valid range of `variable` masks, or return ""."""
    range_attrs = {key: variable.attrs[key] for key in _RANGE_ATTRIBUTES if key in variable.attrs}
    if not range_attrs or variable.chunks is not None:
        return ""
    unbounded = variable.copy(deep=False)
    unbounded.attrs = {key: variable.attrs[key] for key in variable.attrs.keys() - range_attrs}
    count = int(mask_fill_values(unbounded).count() - mask_fill_values(variable).count())
    if not count:
        return ""
    limits = ", ".join(f"{key}={np.asarray(value).tolist()}" for key, value in range_attrs.items())
    subject = "values" if variable.name is None else f"values of {variable.name!r}"
    return f"{count} {subject} count as missing, since they are outside its attribute {limits}."


def _compute_valid_range(variable: xr.DataArray) -> list[float]:
    """Return [lower, upper] in the units of the values, whether or not xarray unpacked them.

    By the CF conventions (section 8.1), the limits have the type and units of the stored values.
    A file that gives float limits for values stored as integers means the unpacked units.
    """
    attrs = variable.attrs
    packing = variable.encoding | attrs
    stored_dtype = np.dtype(variable.encoding.get("dtype", variable.dtype))
    declared_limits = attrs.get("valid_range", [attrs.get("valid_min"), attrs.get("valid_max")])
    if np.size(declared_limits) != 2:
        declared_limits = []
    # Arithmetic in xarray drops the packing, but keeps the limits of the packed integers.
    may_have_lost_packing = stored_dtype.kind == "f" and "dtype" not in packing

    limits = np.array([-np.inf, np.inf])
    has_float_limit = False
    for index, limit in enumerate(map(np.asarray, declared_limits)):
        if limit.dtype.kind == "f":
            limits[index] = limit
            has_float_limit = True
        elif limit.dtype.kind in "iu":
            if may_have_lost_packing and limit.itemsize < 8:
                continue
            is_unsigned = packing.get("_Unsigned") == "true"
            limits[index] = limit.astype(f"u{stored_dtype.itemsize}") if is_unsigned else limit

    scale = packing.get("scale_factor", 1)
    offset = packing.get("add_offset", 0)
    if stored_dtype.kind in "iu" and (scale, offset) != (1, 0):
        if has_float_limit:
            limits = np.sort((limits - offset) / scale)
        # Widen by half a packed unit, so that rounding excludes no value on a limit.
        limits += [-0.5, 0.5]
    # The packing parameters are in `encoding` only if xarray has applied them to the values.
    applied_scale = variable.encoding.get("scale_factor", 1)
    applied_offset = variable.encoding.get("add_offset", 0)
    return np.sort(applied_scale * limits + applied_offset).tolist()

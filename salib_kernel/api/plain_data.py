"""Conversion of NumPy, pandas and xarray objects to standard-library types, and back.

The pickles of those libraries name private classes, which change between releases. Here an array
is stored in the documented ``.npy`` format, and any other container as a dictionary whose entry
"type" selects its decoder. Saved emulators contain these dictionaries, so a change to one of them
needs a new `persistence.FORMAT_VERSION`.
"""

import datetime
import io
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

# Values of exactly these types are stored unchanged. Subclasses, such as np.float64, are not.
PLAIN_TYPES = frozenset(
    {type(None), bool, int, float, str, bytes, range, Decimal}
    | {datetime.date, datetime.time, datetime.datetime, datetime.timedelta}
)
# The pandas arrays that their elements and the name of their dtype determine.
NULLABLE_ARRAY_TYPES = (
    pd.arrays.BooleanArray,
    pd.arrays.IntegerArray,
    pd.arrays.FloatingArray,
    pd.arrays.StringArray,
    pd.arrays.ArrowStringArray,
)


def encode_value(value: Any, opaque_objects: list[Any]) -> Any:
    """Convert `value` to standard-library types.

    An object that has no such form, such as a user-defined distribution, is appended to
    `opaque_objects` and encoded as its index there.
    """
    if type(value) in PLAIN_TYPES:
        return value
    if type(value) in (list, tuple):
        return type(value)(encode_value(item, opaque_objects) for item in value)
    fields = _decompose(value)
    if fields is None:
        opaque_objects.append(value)
        return {"type": "opaque", "index": len(opaque_objects) - 1}
    return {name: encode_value(field, opaque_objects) for name, field in fields.items()}


def decode_value(data: Any, opaque_objects: Sequence[Any]) -> Any:
    """Reverse `encode_value`, given the `opaque_objects` that it collected."""
    if isinstance(data, list | tuple):
        return type(data)(decode_value(item, opaque_objects) for item in data)
    if not isinstance(data, dict):
        return data
    if data["type"] == "opaque":
        return opaque_objects[data["index"]]
    return _compose({name: decode_value(field, opaque_objects) for name, field in data.items()})


def _decompose(value: Any) -> dict[str, Any] | None:
    """Return the simpler values from which `_compose` builds `value`, or None if there are none."""
    match value:
        case dict():
            return {"type": "dict", "items": list(value.items())}
        case np.ndarray() if value.dtype.hasobject:
            return {"type": "object_array", "shape": value.shape, "items": value.ravel().tolist()}
        case np.ndarray():
            return {"type": "array", "npy": _write_npy(value)}
        case np.generic():
            return {"type": "scalar", "npy": _write_npy(value)}
        case pd.Categorical():
            return {
                "type": "categorical",
                "codes": value.codes,
                "categories": value.categories,
                "ordered": value.ordered,
            }
        case pd.arrays.DatetimeArray() if value.tz is not None:
            utc_values = value.tz_convert(None).to_numpy()
            return {"type": "zoned_datetimes", "utc_values": utc_values, "time_zone": value.tz}
        case _ if isinstance(value, NULLABLE_ARRAY_TYPES):
            items = value.to_numpy(object, na_value=None).tolist()
            return {"type": "nullable_array", "items": items, "dtype": value.dtype.name}
        case pd.RangeIndex():
            labels = range(value.start, value.stop, value.step)
            return {"type": "index", "labels": labels, "name": value.name}
        case pd.MultiIndex():
            levels = [value.get_level_values(level) for level in range(value.nlevels)]
            return {"type": "multi_index", "levels": levels}
        case pd.Index():
            return {"type": "index", "labels": _get_array(value), "name": value.name}
        case pd.DataFrame():
            columns = {name: _get_array(column) for name, column in value.items()}
            return {"type": "frame", "columns": columns, "index": value.index}
        case xr.Variable():
            return {
                "type": "variable",
                "dims": value.dims,
                "values": value.values if isinstance(value.dtype, np.dtype) else value.data,
                "attrs": value.attrs,
                "encoding": value.encoding,
            }
        case xr.DataArray():
            return _decompose_data_array(value)
    return None


def _compose(fields: dict[str, Any]) -> Any:
    """Return the value that `_decompose` split into `fields`."""
    match fields["type"]:
        case "dict":
            return dict(fields["items"])
        case "object_array":
            return np.fromiter(fields["items"], dtype=object).reshape(fields["shape"])
        case "array":
            return np.load(io.BytesIO(fields["npy"]))
        case "scalar":
            return np.load(io.BytesIO(fields["npy"]))[()]
        case "categorical":
            return pd.Categorical.from_codes(
                fields["codes"], fields["categories"], fields["ordered"]
            )
        case "zoned_datetimes":
            utc_index = pd.DatetimeIndex(fields["utc_values"], tz="UTC")
            return utc_index.tz_convert(fields["time_zone"]).array
        case "nullable_array":
            return pd.array(fields["items"], dtype=fields["dtype"])
        case "multi_index":
            return pd.MultiIndex.from_arrays(fields["levels"])
        case "index":
            # Without the dtype, pandas would infer another one for an object array.
            dtype = getattr(fields["labels"], "dtype", None)
            return pd.Index(fields["labels"], dtype=dtype, name=fields["name"], tupleize_cols=False)
        case "frame":
            columns = {
                name: pd.Series(values, dtype=values.dtype)
                for name, values in fields["columns"].items()
            }
            return pd.DataFrame(columns).set_axis(fields["index"])
        case "variable":
            return xr.Variable(
                fields["dims"], fields["values"], fields["attrs"], fields["encoding"]
            )
        case "data_array":
            array = xr.DataArray(fields["variable"], fields["coords"], name=fields["name"])
            return array.set_index(fields["multi_index_levels"])
    raise ValueError(f"The encoded value has the unknown type {fields['type']!r}.")


def _decompose_data_array(array: xr.DataArray) -> dict[str, Any]:
    """Return the fields of `array`. A MultiIndex is stored as the coordinates of its levels."""
    multi_index_levels = {
        dim: list(array.indexes[dim].names)
        for dim in array.dims
        if isinstance(array.indexes.get(dim), pd.MultiIndex)
    }
    coords = {
        name: coordinate.variable
        for name, coordinate in array.coords.items()
        if name not in multi_index_levels
    }
    return {
        "type": "data_array",
        "variable": array.variable,
        "coords": coords,
        "multi_index_levels": multi_index_levels,
        "name": array.name,
    }


def _get_array(values: pd.Series | pd.Index) -> Any:
    """Return the NumPy array or the pandas extension array that holds `values`."""
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _write_npy(values: np.ndarray | np.generic) -> bytes:
    if values.dtype.metadata is not None:
        # An unpickled datetime dtype has empty metadata, about which np.save would warn.
        values = values.view(values.dtype.str)
    buffer = io.BytesIO()
    np.save(buffer, values, allow_pickle=False)
    return buffer.getvalue()

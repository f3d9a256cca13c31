"""Flatten a result to {path: array or scalar}, and compare two such snapshots exactly."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import salib_kernel as sk

Snapshot = dict[str, Any]

EXCEPTION_TYPE_SUFFIX = "<exception type>"
EXCEPTION_MESSAGE_SUFFIX = "<exception message>"
INPUT_ERROR_NAME = "InputError"


@dataclass
class Comparison:
    """The differing paths, and (path, old, new) for each reworded exception message."""

    differing_paths: list[str] = field(default_factory=list)
    reworded_messages: list[tuple[str, str, str]] = field(default_factory=list)
    max_difference: float | None = None


def take_snapshot(value: Any, path: str = "") -> Snapshot:
    """Return the leaves of `value` by path. No leaf refers to a class of the library."""
    return dict(_flatten_value(value, path))


def _flatten_value(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    match value:
        case np.generic():
            yield path, np.asarray(value)
        case None | str() | bytes() | Number():
            yield path, value
        case BaseException():
            is_input_error = isinstance(value, sk.InputError)
            type_name = INPUT_ERROR_NAME if is_input_error else type(value).__name__
            yield path + EXCEPTION_TYPE_SUFFIX, type_name
            yield path + EXCEPTION_MESSAGE_SUFFIX, str(value)
        case np.ma.MaskedArray():
            yield from _flatten_value(value.data, path)
            yield f"{path}.mask", np.ma.getmaskarray(value)
        case np.ndarray() if value.dtype == object:
            yield path, np.frompyfunc(repr, 1, 1)(value.ravel()).astype(str).reshape(value.shape)
        case np.ndarray():
            yield path, np.array(value)
        case xr.Dataset():
            yield f"{path}.data_vars", repr(list(value.data_vars))
            yield f"{path}.coords", repr(sorted(value.coords, key=str))
            for name, variable in value.variables.items():
                yield from _flatten_value(variable, f"{path}/{name}")
            yield from _flatten_attributes(value.attrs, path)
        case xr.DataArray():
            yield f"{path}.name", repr(value.name)
            yield from _flatten_value(value.variable, path)
            for name, coordinate in value.coords.items():
                yield from _flatten_value(coordinate.variable, f"{path}.coords/{name}")
        case xr.Variable():
            yield f"{path}.dims", repr(value.dims)
            yield f"{path}.dtype", str(value.dtype)
            yield from _flatten_value(value.values, path)
            yield from _flatten_attributes(value.attrs, path)
        case pd.DataFrame():
            yield from _flatten_value(value.index, f"{path}.index")
            yield from _flatten_value(value.columns, f"{path}.columns")
            for index, (name, column) in enumerate(value.items()):
                yield from _flatten_column(column, f"{path}/{index}:{name}")
            yield from _flatten_attributes(value.attrs, path)
        case pd.Series():
            yield f"{path}.name", repr(value.name)
            yield from _flatten_value(value.index, f"{path}.index")
            yield from _flatten_column(value, path)
            yield from _flatten_attributes(value.attrs, path)
        case pd.Index():
            yield f"{path}.names", repr(list(value.names))
            yield from _flatten_column(value, path)
        case Mapping():
            yield f"{path}.keys", repr(list(value))
            for key, item in value.items():
                yield from _flatten_value(item, f"{path}[{key!r}]")
        case list() | tuple():
            yield f"{path}.container", "list" if isinstance(value, list) else "tuple"
            for index, item in enumerate(value):
                yield from _flatten_value(item, f"{path}[{index}]")
        case _:
            raise TypeError(f"cannot snapshot type {type(value).__name__} at path {path!r}")


def _flatten_attributes(attributes: Mapping, path: str) -> Iterator[tuple[str, Any]]:
    for name, value in attributes.items():
        yield from _flatten_value(value, f"{path}.attrs[{name!r}]")


def _flatten_column(column: pd.Series | pd.Index, path: str) -> Iterator[tuple[str, Any]]:
    yield f"{path}.dtype", str(column.dtype)
    if isinstance(column.dtype, pd.CategoricalDtype):
        yield f"{path}.ordered", column.dtype.ordered
        yield from _flatten_value(column.dtype.categories, f"{path}.categories")
    yield from _flatten_value(column.to_numpy(), path)


def find_unexpected_exceptions(snapshot: Snapshot) -> list[str]:
    """Describe each exception in `snapshot` that is not an InputError."""
    descriptions = []
    for path, value in snapshot.items():
        if path.endswith(EXCEPTION_TYPE_SUFFIX) and value != INPUT_ERROR_NAME:
            prefix = path.removesuffix(EXCEPTION_TYPE_SUFFIX)
            descriptions.append(f"{prefix}: {value}: {snapshot[prefix + EXCEPTION_MESSAGE_SUFFIX]}")
    return descriptions


def compare_snapshots(expected: Snapshot, actual: Snapshot) -> Comparison:
    """Compare types, dtypes, shapes and values exactly. NaN equals NaN."""
    comparison = Comparison()
    for path in expected | actual:
        if path not in actual:
            comparison.differing_paths.append(f"{path} (removed)")
        elif path not in expected:
            comparison.differing_paths.append(f"{path} (added)")
        elif _is_equal(expected[path], actual[path]):
            continue
        elif path.endswith(EXCEPTION_MESSAGE_SUFFIX):
            comparison.reworded_messages.append((path, expected[path], actual[path]))
        else:
            comparison.differing_paths.append(path)
            difference = _compute_max_difference(expected[path], actual[path])
            if difference is not None:
                comparison.max_difference = max(difference, comparison.max_difference or 0.0)
    return comparison


def _is_equal(expected: Any, actual: Any) -> bool:
    if type(expected) is not type(actual):
        return False
    if isinstance(expected, np.ndarray):
        allows_nan = expected.dtype.kind in "fcmM"
        return expected.dtype == actual.dtype and np.array_equal(expected, actual, allows_nan)
    return expected == actual or (expected != expected and actual != actual)


def _compute_max_difference(expected: Any, actual: Any) -> float | None:
    """Return None unless both are numeric and of one shape. A NaN on one side gives infinity."""
    expected = np.asarray(expected)
    actual = np.asarray(actual)
    if expected.shape != actual.shape or not {expected.dtype.kind, actual.dtype.kind} <= {*"biuf"}:
        return None
    is_equal = (expected == actual) | (np.isnan(expected) & np.isnan(actual))
    differences = np.abs(expected[~is_equal].astype(float) - actual[~is_equal].astype(float))
    return float(np.where(np.isnan(differences), np.inf, differences).max(initial=0.0))

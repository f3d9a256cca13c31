"""Read NumPy and MATLAB files, whose arrays have no axis names."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import xarray as xr

from salib_kernel.errors import InputError
from salib_kernel.io.names import format_name_list
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.table import FileTable
from salib_kernel.io.typed_columns import convert_frame, convert_variables


def read_npy(path: Path, options: ReadOptions) -> FileTable:
    """Read one NumPy array whose first axis indexes the runs."""
    with path.open("rb") as file:
        return _convert_array(np.lib.format.read_array(file, allow_pickle=False), options)


def read_npz(path: Path, options: ReadOptions) -> FileTable:
    """Read an archive of named NumPy arrays."""
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: array.squeeze() for name, array in archive.items()}
    return _convert_named_arrays(arrays, options)


def read_mat(path: Path, options: ReadOptions) -> FileTable:
    """Read the arrays of a MATLAB file, including the fields of its structs."""
    major_version, _ = scipy.io.matlab.matfile_version(path)
    if major_version > 1:
        raise InputError("MATLAB format 7.3 is not supported. Save the file with the option -v7.")
    workspace = scipy.io.loadmat(path, simplify_cells=True)
    return _convert_named_arrays(dict(_iter_struct_arrays(workspace, prefix="")), options)


def _iter_struct_arrays(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each array of a nested MATLAB struct with its dotted name."""
    for name, value in struct.items():
        is_struct_array = isinstance(value, list) and value and isinstance(value[0], dict)
        if is_struct_array:  # It has one struct per run.
            value = pd.DataFrame(value).to_dict("list")
        if isinstance(value, dict):
            yield from _iter_struct_arrays(value, f"{prefix}{name}.")
        elif isinstance(value, scipy.io.matlab.MatlabOpaque):
            raise InputError(
                "The file contains a MATLAB table or object, which is not supported. "
                "Export it with writetable."
            )
        elif isinstance(value, list | np.ndarray) and not name.startswith("__"):
            yield prefix + name, np.asarray(value)


def _convert_array(array: np.ndarray, options: ReadOptions) -> FileTable:
    """Convert a matrix to columns, or an array with three or more axes to one output field."""
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.ndim > 2:
        output_dims = [f"output_{axis}" for axis in range(1, array.ndim)]
        field = xr.DataArray(array, dims=["run", *output_dims])
        return convert_variables({"y1": field}, "run", options)
    table = convert_frame(pd.DataFrame(array), options)
    if array.dtype.names:
        return table
    default_names = [f"x{index + 1}" for index in range(len(table.names))]
    return replace(table.rename_columns(default_names), has_names=False)


def _convert_named_arrays(arrays: dict[str, np.ndarray], options: ReadOptions) -> FileTable:
    """Convert the arrays that have an axis of runs, and note the names of the others."""
    arrays = {name: array for name, array in arrays.items() if array.ndim and array.size}
    if not arrays:
        raise InputError("The file contains no vector or matrix.")
    first_array = next(iter(arrays.values()))
    if len(arrays) == 1 and first_array.ndim > 1:
        return _convert_array(first_array, options)

    run_count = _infer_run_count(arrays.values())
    variables = {}
    for name, array in arrays.items():
        if run_count in array.shape:
            array = np.moveaxis(array, array.shape.index(run_count), 0)
            coords = {
                f"{name}_{axis}": range(1, array.shape[axis] + 1) for axis in range(1, array.ndim)
            }
            variables[name] = xr.DataArray(array, coords, ["run", *coords])
    table = convert_variables(variables, "run", options)
    skipped_names = [name for name in arrays if name not in variables]
    if skipped_names:
        table.add_note(f"Skipped {format_name_list(skipped_names)}: no axis has {run_count} runs.")
    return table


def _infer_run_count(arrays: Collection[np.ndarray]) -> int:
    """Return the axis length that most arrays share. Ties favor first axes, then longer ones."""
    any_axis_votes = Counter(length for array in arrays for length in set(array.shape))
    first_axis_votes = Counter(len(array) for array in arrays)
    return max(
        any_axis_votes,
        key=lambda length: (any_axis_votes[length], first_axis_votes[length], length),
    )

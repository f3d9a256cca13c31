"""Build tables from typed columns: Parquet and Arrow files, data frames and xarray variables."""

from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import xarray as xr

from salib_kernel.data.containers import decode_bytes
from salib_kernel.errors import InputError, require_distinct_names
from salib_kernel.io.cells import normalize_text
from salib_kernel.io.columns import ColumnParser
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.table import FileTable


def read_parquet(path: Path, options: ReadOptions) -> FileTable:
    """Read a Parquet file."""
    return _convert_arrow_table(pyarrow.parquet.read_table(path), options)


def read_arrow(path: Path, options: ReadOptions) -> FileTable:
    """Read Arrow's file format or its stream format, which share their extensions."""
    data = path.read_bytes()
    open_reader = pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream
    return _convert_arrow_table(open_reader(data).read_all(), options)


def convert_frame(
    frame: pd.DataFrame, options: ReadOptions, row_labels: pd.Index | None = None
) -> FileTable:
    """Convert `frame` to a table with rows numbered from 1. A row of NaN is a run too."""
    if not len(frame):
        raise InputError("The file has no rows of data.")
    for _, column in frame.select_dtypes("str").items():
        pa.array(column).validate(full=True)  # a binary file's text may be invalid Unicode
    names = [normalize_text(str(name)) for name in frame]
    require_distinct_names(names, "The file")
    cells = frame.set_axis(names, axis=1).set_axis(np.arange(1, len(frame) + 1))
    return FileTable(
        cells,
        ColumnParser(options.decimal, options.missing, notes=[]),
        row_labels=row_labels,
        has_tentative_names=all(map(str.isdigit, names)),
    )


def convert_variables(
    variables: dict[str, xr.DataArray], run_dim: Hashable, options: ReadOptions
) -> FileTable:
    """Convert the `variables` that have the dimension `run_dim` to a table.

    A vector becomes a column. A variable with more dimensions, or one from another netCDF group
    (named ``group/name``), becomes a field.
    """
    variables = {name: array for name, array in variables.items() if run_dim in array.dims}
    columns = {}
    fields = {}
    for name, array in variables.items():
        if array.ndim == 1 and "/" not in name:
            columns[normalize_text(name)] = array.to_numpy()
        else:
            run_coords = [coord for coord in array.coords if run_dim in array[coord].dims]
            fields[normalize_text(name)] = array.drop_vars(run_coords).transpose(run_dim, ...)
    last_array = list(variables.values())[-1]
    frame = pd.DataFrame(columns, range(last_array.sizes[run_dim]))
    return replace(convert_frame(frame, options, last_array.indexes.get(run_dim)), fields=fields)


def expand_matrix_columns(table: FileTable, name: str) -> tuple[FileTable, list[str]]:
    """Add one column per parameter of the field `name`, such as ``X(run, parameter)``.

    Return the extended table and the names of the new columns.
    """
    matrix = table.fields[name]
    if matrix.ndim > 2:
        raise InputError(f"Input {name!r} must have at most two dimensions, got {matrix.dims}.")
    column_names = [name]
    if matrix.ndim == 2:
        coordinate = matrix[matrix.dims[1]].to_numpy()
        labels = [str(decode_bytes(label)) for label in coordinate]
        if coordinate.dtype.kind in "OUS":
            column_names = [normalize_text(label) for label in labels]
        else:
            column_names = [f"{name}[{label}]" for label in labels]
        require_distinct_names(column_names, f"The dimension {matrix.dims[1]!r}")
    new_columns = pd.DataFrame(matrix.to_numpy(), table.cells.index, column_names)
    other_columns = table.cells.drop(columns=column_names, errors="ignore")
    return replace(table, cells=pd.concat([other_columns, new_columns], axis=1)), column_names


def _convert_arrow_table(table: pa.Table, options: ReadOptions) -> FileTable:
    """Convert `table`. A named pandas index becomes columns, and an unnamed one the row labels."""
    frame = table.to_pandas()
    has_index = bool((table.schema.pandas_metadata or {}).get("index_columns"))
    if any(frame.index.names):
        is_index_duplicated = any(name in frame for name in frame.index.names)
        return convert_frame(frame.reset_index(drop=is_index_duplicated), options)
    return convert_frame(frame, options, frame.index if has_index else None)

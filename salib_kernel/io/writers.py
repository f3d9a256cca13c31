"""Write a result atomically as JSON, CSV or netCDF."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import xarray as xr

from salib_kernel.errors import InputError
from salib_kernel.io.cells import parse_number
from salib_kernel.results.deserialization import TIME_TYPE_ATTRIBUTE, as_dataset, get_estimand_type
from salib_kernel.results.ranking import get_output_dims
from salib_kernel.results.regions import is_region_result

# File extensions under which a result can be saved.
RESULT_SUFFIXES = (".nc", ".json", ".csv")

# CSV columns whose names an output dimension must not take.
_RESERVED_CSV_COLUMNS = ("measure", "estimate", "low", "high")
# A spreadsheet may evaluate a cell that starts with one of these as a formula.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
# The value of `TIME_TYPE_ATTRIBUTE` for each NumPy dtype kind that JSON stores as text.
_TIME_TYPES = frozendict(M="date", m="duration")


@contextmanager
def open_atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces `path` only if the block succeeds.

    A symbolic link is followed, and an existing file keeps its permissions. Any `OSError` is
    raised as an `InputError`.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    # A sibling of the target inherits its directory's permissions, while `tempfile` is private.
    temporary_path = target.with_name(f".salib-kernel-{secrets.token_hex(8)}{target.suffix}")
    try:
        temporary_path.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        try:
            yield temporary_path
            if target.exists():
                shutil.copymode(target, temporary_path)
            os.replace(temporary_path, target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def save_result(result: xr.Dataset, path: str | Path) -> None:
    """Write `result` as netCDF, JSON or CSV, according to the extension of `path`."""
    suffix = validate_result_suffix(path)
    with open_atomic_path(path) as temporary_path:
        if suffix == ".nc":
            try:
                result.to_netcdf(temporary_path, engine="netcdf4")
            except RuntimeError as error:  # netCDF reports a failed system call this way.
                raise OSError(f"{error}. The disk may be full") from error
        elif suffix == ".json":
            temporary_path.write_text(to_json(result), encoding="utf-8")
        else:  # Excel needs the byte-order mark to recognize UTF-8.
            temporary_path.write_text(to_csv(result), encoding="utf-8-sig")


def validate_result_suffix(path: str | Path) -> str:
    """Return the lowercase extension of `path`, which must be one of `RESULT_SUFFIXES`."""
    suffix = Path(path).suffix.lower()
    if suffix not in RESULT_SUFFIXES:
        raise InputError(
            f"Cannot save {path}: the extension must be one of {', '.join(RESULT_SUFFIXES)}."
        )
    return suffix


def to_json(result: xr.Dataset) -> str:
    """Return ``result.to_dict()`` as strict JSON, with null for NaN and infinity."""
    for name, coordinate in result.coords.items():
        time_type = _TIME_TYPES.get(coordinate.dtype.kind)
        if time_type:
            labels = pd.Index(coordinate.values.ravel()).astype(str).to_numpy()
            labels = labels.reshape(coordinate.shape)
            attrs = {TIME_TYPE_ATTRIBUTE: time_type}
            result = result.assign_coords({name: (coordinate.dims, labels, attrs)})
    text = json.dumps(result.to_dict(), default=str)
    return json.dumps(json.loads(text, parse_constant=lambda _: None)) + "\n"


def to_csv(result: xr.Dataset) -> str:
    """Return CSV with one row per output, measure and term: the estimate and its interval."""
    result = as_dataset(result).compute()
    result = result.rename(
        {dim: f"output_{dim}" for dim in result.dims if dim in _RESERVED_CSV_COLUMNS}
    )
    output_dims = get_output_dims(result)
    # A stacked dimension has no index, so the coordinates of its levels are written too.
    unindexed_dims = [(dim,) for dim in output_dims if dim not in result.indexes]
    level_names = [
        name
        for name, coordinate in result.coords.items()
        if coordinate.dims in unindexed_dims and name not in _RESERVED_CSV_COLUMNS
    ]
    label_columns = [*output_dims, *level_names]

    frames = []
    for spec in get_estimand_type(result).variables:
        sources = {"estimate": spec.name, "low": f"{spec.name}_low", "high": f"{spec.name}_high"}
        measure = xr.Dataset(
            {column: result[name] for column, name in sources.items() if name in result}
        )
        measure = measure.drop_vars(set(measure.coords) - {*measure.dims, *label_columns})
        frame = measure.expand_dims(measure=[spec.name]).to_dataframe().reset_index()
        frames.append(frame.rename(columns={spec.dim: "term", "input": "term"}))
    table = pd.concat(frames)
    if is_region_result(result):
        table["region"] = table["region"].astype("Int64")
        label_columns.append("region")
    return format_csv(table[[*label_columns, "measure", "term", "estimate", "low", "high"]])


def format_csv(table: pd.DataFrame) -> str:
    """Return `table` as CSV without its index, with formulas escaped in names and cells."""
    text_columns = table.select_dtypes(exclude=["number", "bool", "datetime", "timedelta"])
    table = table.copy()
    for name, column in text_columns.items():
        table[name] = column.astype("category").map(escape_formula, na_action="ignore")
    return table.rename(columns=escape_formula).to_csv(index=False, lineterminator="\n")


def escape_formula(cell: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula.

    >>> escape_formula("=1+1"), escape_formula("-1")
    ("'=1+1", '-1')
    """
    if not (isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES)):
        return cell
    return f"'{cell}" if parse_number(cell, ".") is None else cell

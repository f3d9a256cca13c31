"""Read netCDF files, including groups, packed values and fill values."""

import warnings
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr
lazy import netCDF4

from salib_kernel.data.containers import describe_range_violations, mask_fill_values
from salib_kernel.data.row_labels import is_counter
from salib_kernel.errors import InputError
from salib_kernel.io.cells import normalize_text
from salib_kernel.io.names import find_names, format_name_list
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.table import FileTable
from salib_kernel.io.typed_columns import convert_frame, convert_variables

# The dimensions that index the draws of an MCMC sampler, as ArviZ names them.
_SAMPLER_DIMS = ("chain", "draw")
# The default resolution of nanoseconds only spans the years 1678 to 2262.
_DATE_CODER = xr.coders.CFDatetimeCoder(time_unit="us")


def read_netcdf(path: Path, options: ReadOptions) -> FileTable:
    """Read runs that are MCMC draws, grid points, or lie along the most common dimension."""
    dataset, notes = _load_groups(path, options.sheet)
    has_sampler_dims = set(_SAMPLER_DIMS) <= set(dataset.dims)
    if has_sampler_dims:
        dataset = dataset.stack(_draw=_SAMPLER_DIMS, create_index=False)
        dataset = dataset.drop_vars(_SAMPLER_DIMS, errors="ignore")
    variables = {
        str(name): dataset[name]
        for name in dataset.variables
        if name not in dataset.dims and dataset[name].ndim
    }
    if not variables:
        raise InputError("The file has no variable with a dimension.")

    dim_sets = {frozenset(variable.dims) for variable in variables.values()}
    is_grid = len(dim_sets) == 1 and len(next(iter(dim_sets))) > 1
    if has_sampler_dims:
        table = convert_variables(variables, "_draw", options)
    elif is_grid:
        table = _convert_grid(dataset, variables, options)
    else:
        table = convert_variables(variables, _infer_run_dim(dataset, variables), options)
    table.parser.notes.extend(notes)
    return table


def _convert_grid(
    dataset: xr.Dataset, variables: dict[str, xr.DataArray], options: ReadOptions
) -> FileTable:
    """Convert `variables` that share all their dimensions to one row per grid point."""
    grid = xr.Dataset({name: array.reset_coords(drop=True) for name, array in variables.items()})
    table = convert_frame(grid.to_dataframe().reset_index(), options)
    # Coordinates that only number their points are not inputs, so some variables must be.
    if all(
        index.dtype.kind in "iu" and is_counter(index) for index in map(grid.get_index, grid.dims)
    ):
        return table
    return replace(table, known_outputs=[normalize_text(str(name)) for name in dataset.data_vars])


def _infer_run_dim(dataset: xr.Dataset, variables: dict[str, xr.DataArray]) -> Hashable:
    """Return the dimension that most data variables of the main group share.

    Coordinates such as ``latitude(cell)`` describe an output, so they only break ties.
    """
    votes: Counter[Hashable] = Counter()
    for name, variable in variables.items():
        if name in dataset.data_vars and "/" not in name:
            votes.update(dict.fromkeys(variable.dims, len(variables)))
    for variable in variables.values():
        votes.update(variable.dims)
    run_dim, _ = votes.most_common(1)[0]
    return run_dim


def _load_groups(path: Path, group_pattern: str | None) -> tuple[xr.Dataset, list[str]]:
    """Load the group of the runs, with the variables of other groups as ``group/name``.

    Return the dataset, and the notes on how it was read.
    """
    with netCDF4.Dataset(path) as file:
        groups = list(file.groups)
        has_root_variables = any(name not in file.dimensions for name in file.variables)
    if not groups or (has_root_variables and not group_pattern):
        return _load_group(path, None)

    if not group_pattern:
        if len(groups) > 1 and "posterior" not in groups:
            raise InputError(
                f"The file has the groups {format_name_list(groups)}. Select the group of the "
                "inputs with --sheet."
            )
        group_pattern = groups[0] if len(groups) == 1 else "posterior"
    main_group = find_names(group_pattern, groups, "group")[0]
    dataset, notes = _load_group(path, main_group)
    for group in groups:
        if group == main_group:
            continue
        with suppress(ValueError):  # The dimensions differ, so the group describes other runs.
            other, other_notes = _load_group(path, group)
            other = other.rename({name: f"{group}/{name}" for name in other.data_vars})
            dataset = xr.merge([dataset, other], join="exact", compat="override")
            notes += other_notes
    return dataset, [f"Read group {main_group!r}. Choose another with --sheet.", *notes]


def _load_group(path: Path, group: str | None) -> tuple[xr.Dataset, list[str]]:
    """Load and unpack one group, with NaN for unwritten, fill and out-of-range values.

    Return the dataset, and one note per variable that has out-of-range values.
    """
    raw_dataset = xr.load_dataset(path, group=group, engine="netcdf4", decode_cf=False)
    for variable in raw_dataset.variables.values():
        dtype = variable.dtype
        if dtype.kind in "iuf" and dtype.itemsize > 1:
            default_fill_value = dtype.type(netCDF4.default_fillvals[dtype.str[1:]])
            if (variable.values == default_fill_value).any():
                variable.attrs.setdefault("_FillValue", default_fill_value)

    notes = []
    with warnings.catch_warnings(action="ignore"):
        dataset = xr.decode_cf(raw_dataset, decode_times=False, decode_timedelta=False)
        for name in list(dataset.variables):
            notes.append(describe_range_violations(dataset[name]))
            dataset[name] = _decode_values(mask_fill_values(dataset[name]).variable)
    return dataset, list(filter(None, notes))


def _decode_values(variable: xr.Variable) -> xr.Variable:
    """Decode bytes as UTF-8, and CF times to datetime64 if their calendar and unit allow."""
    if variable.dtype.kind == "S":
        return variable.copy(data=np.strings.decode(variable.values, "utf-8", "backslashreplace"))
    with suppress(ValueError, OverflowError):
        dates = _DATE_CODER.decode(variable).load()
        if dates.dtype.kind == "M":
            return dates
    return variable

"""Resolution of name conflicts between the outputs' coordinates and those of a result."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.containers import decode_bytes


def build_labeled_dataset(
    variables: Mapping[str, xr.Variable],
    result_coordinates: Mapping[Any, Any],
    output_coordinates: xr.Coordinates,
    attrs: Mapping[str, Any],
) -> xr.Dataset:
    """Build a Dataset that has both sets of coordinates, and can be saved as netCDF.

    If an output dimension has the name of a coordinate that describes the inputs, the latter is
    renamed: `kind` becomes `input_kind`. In any other conflict the outputs' dimension or
    coordinate is renamed: `variance` becomes `output_variance`.

    Parameters
    ----------
    variables, attrs
        The data variables and the attributes of the result.
    result_coordinates
        The coordinates that the analysis defines, such as `input`, `term` and `kind`.
    output_coordinates
        The coordinates of the caller's `Y`, without those along the rows.
    """
    output_labels = xr.Dataset()
    if output_coordinates:
        output_labels = convert_for_netcdf(xr.Dataset(coords=output_coordinates))
    dims = {dim for variable in variables.values() for dim in variable.dims}

    coordinates: dict[Hashable, Any] = {}
    for name, coordinate in result_coordinates.items():
        has_conflict = name in dims and _is_along_inputs(coordinate)
        coordinates[f"input_{name}" if has_conflict else name] = coordinate

    conflicting_dims = dims & variables.keys()
    conflicting_coordinates = output_labels.coords.keys() & {*coordinates, *variables}
    new_names = {name: f"output_{name}" for name in conflicting_dims | conflicting_coordinates}
    for name, variable in output_labels.variables.items():
        coordinates[new_names.get(name, name)] = _rename_dims(variable, new_names)
    data_vars = {name: _rename_dims(variable, new_names) for name, variable in variables.items()}
    return xr.Dataset(data_vars, coordinates, attrs)


def rename_conflicting_labels[T: (xr.Dataset, xr.DataArray)](
    dataset: T, variable_names: Collection[Hashable]
) -> T:
    """Prefix `output_` to each dimension or coordinate that has one of `variable_names`."""
    labels = {*dataset.dims, *dataset.coords}
    return dataset.rename({name: f"output_{name}" for name in variable_names if name in labels})


def get_input_coordinate(dataset: xr.Dataset, name: str) -> xr.DataArray:
    """Return a coordinate of the inputs, such as `kind`, which a conflict may have renamed."""
    renamed = dataset.coords.get(f"input_{name}")
    if renamed is not None and renamed.dims == ("input",):
        return renamed
    return dataset[name]


def _is_along_inputs(coordinate: Any) -> bool:
    """Return whether `coordinate` is a tuple ("input", values)."""
    return isinstance(coordinate, tuple) and coordinate[0] == "input"


def _rename_dims(variable: xr.Variable, new_names: Mapping[Any, str]) -> Any:
    """Return `variable`, or a tuple (dims, data, attrs) if any of its dimensions is renamed."""
    if new_names.keys().isdisjoint(variable.dims):
        return variable
    dims = [new_names.get(dim, dim) for dim in variable.dims]
    return dims, variable.data, variable.attrs


def convert_for_netcdf(labels: xr.Dataset) -> xr.Dataset:
    """Convert MultiIndex levels and the types that netCDF lacks to plain coordinates.

    Times in a time zone become times in UTC, which the attribute `time_zone` records.
    """
    stacked_dims = [
        dim for dim in labels.dims if isinstance(labels.indexes.get(dim), pd.MultiIndex)
    ]
    labels = labels.reset_index(stacked_dims)
    for name, variable in labels.variables.items():
        if isinstance(variable.dtype, np.dtype) and variable.dtype.kind not in "OS":
            continue
        attrs = variable.attrs
        values = pd.Index(variable.to_numpy().ravel().tolist(), tupleize_cols=False)
        if values.inferred_type in ("date", "datetime", "datetime64"):
            if getattr(values[0], "tzinfo", None) is not None:
                attrs = attrs | {"time_zone": "UTC"}
            values = pd.to_datetime(values, utc=True).tz_localize(None)
        elif values.inferred_type in ("bytes", "decimal", "interval", "period", "time"):
            values = values.map(decode_bytes).map(str)
        plain_values = values.to_numpy().reshape(variable.shape)
        labels = labels.assign_coords({name: (variable.dims, plain_values, attrs)})
    return labels

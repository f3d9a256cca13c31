"""Conversion of a container to a table with row labels, and selection of its row dimension."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.containers import (
    convert_arrow_columns,
    convert_named_table,
    convert_to_array,
    has_row_index,
    mask_fill_values,
)
from salib_kernel.data.row_labels import RowLabels, extract_row_labels
from salib_kernel.data.row_matching import match_rows, require_same_order
from salib_kernel.errors import InputError


def find_shared_dimension(X: Any, Y: Any) -> Hashable:
    """Return the first dimension name of `X` that `Y` also has, or None if there is none."""
    output_dimensions = _list_dimensions(Y)
    return next((name for name in _list_dimensions(X) if name in output_dimensions), None)


def find_default_row_dimension(data: xr.DataArray | xr.Dataset) -> Hashable:
    """Return the first dimension of a DataArray, or the first that most variables of a Dataset use.

    The dimensions of a Dataset itself have no order.
    """
    variables = data.values() if isinstance(data, xr.Dataset) else [data]
    dimensions = [dimension for variable in variables for dimension in variable.dims]
    return max(dimensions, key=dimensions.count, default=None)


def convert_container(
    data: Any, source: str, row_dimension: Hashable = None
) -> tuple[Any, RowLabels]:
    """Convert any supported container to pandas or xarray, and extract its row labels.

    Parameters
    ----------
    data
        The container. An array-like is returned unchanged.
    source
        Its name in error messages.
    row_dimension
        The dimension of an xarray object that indexes the runs, or None for its default.
    """
    if isinstance(data, xr.DataTree):
        data = _flatten_tree(data)
    try:
        if isinstance(data, Mapping) and not isinstance(data, xr.Dataset):
            if not any(getattr(values, "dims", ())[1:] for values in data.values()):
                return _convert_columns(data, source)
            return _merge_fields(data, source, row_dimension)
        table = convert_named_table(data)
    except InputError:
        raise
    except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
        raise _build_table_error(source, error) from None
    is_index_optional = table is not data and not has_row_index(data)
    table = convert_arrow_columns(table)
    if isinstance(table, xr.DataArray | xr.Dataset):
        row_dimension = row_dimension or find_default_row_dimension(table)
    labels = extract_row_labels(table, source, row_dimension)
    if is_index_optional and labels.has_default_index:  # The conversion added it.
        labels = replace(labels, index=None)
    return table, labels


def list_data_arrays(data: Any) -> list[xr.DataArray]:
    """Return the DataArrays in the container `data`."""
    if isinstance(data, Mapping):
        return [*list_data_arrays(values) for values in data.values()]
    return [data] if isinstance(data, xr.DataArray) else []


def _flatten_tree(tree: xr.DataTree) -> dict[str, xr.DataArray]:
    """Return the variables of all the nodes of `tree`, with names such as ``group/name``."""
    return {
        f"{path}/{name}".removeprefix("./"): array
        for path, node in tree.subtree_with_keys
        for name, array in node.data_vars.items()
    }


def convert_to_frame(X: Any, row_dimension: Hashable = None) -> pd.DataFrame:
    """Convert `X` to a DataFrame with one row per run, without a copy where possible.

    Parameters
    ----------
    X
        A pandas or xarray object, or an array-like.
    row_dimension
        The dimension of an xarray object that indexes the runs, or None for its default.

    Returns
    -------
    pandas.DataFrame
        Columns that have no names are numbered from 0.
    """
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.DataFrame(X, copy=False)
    if X is None:
        raise InputError(
            "X is missing, but the indices are estimated from the input values of each run. "
            "Pass X, or call set_samples on the ProblemSpec."
        )
    if isinstance(X, xr.Dataset):
        return _convert_dataset(X, row_dimension or find_default_row_dimension(X))
    if isinstance(X, xr.DataArray) and X.ndim in (1, 2):
        table = mask_fill_values(X).transpose(row_dimension or X.dims[0], ...)
        return pd.DataFrame(table.to_pandas(), copy=False)
    try:
        return pd.DataFrame(np.asarray(convert_to_array(X)), copy=False)
    except ValueError as error:
        raise _build_table_error("X", error) from None


def _build_table_error(source: str, cause: Exception) -> InputError:
    return InputError(
        f"{source} is not a table ({cause}). Pass one row per run, and columns of numbers, text "
        "or dates."
    )


def _list_dimensions(data: Any) -> list[Hashable]:
    """Return the dimension names of xarray objects, or the index name of pandas objects."""
    if isinstance(data, xr.DataArray | xr.Dataset):
        return list(data.dims)
    if isinstance(data, Mapping):
        return [*_list_dimensions(values) for values in data.values()]
    if isinstance(data, pd.DataFrame | pd.Series) and data.index.name is not None:
        return [data.index.name]
    return []


def _convert_dataset(X: xr.Dataset, row_dimension: Hashable) -> pd.DataFrame:
    """Return one column for each variable of `X`, which must have only `row_dimension`."""
    for name, variable in X.items():
        if variable.dims != (row_dimension,):
            raise InputError(
                f"Input {name!r} must have the single dimension {row_dimension!r}, got "
                f"{variable.dims}. Stack the runs along one dimension, or drop this variable."
            )
    columns = {name: mask_fill_values(X[name]).to_pandas().array for name in X}
    return pd.DataFrame(columns, index=X.indexes.get(row_dimension))


def _merge_fields(
    fields: Mapping[Hashable, xr.DataArray], source: str, row_dimension: Hashable
) -> tuple[xr.Dataset, RowLabels]:
    """Join `fields` on their indexes. Their other coordinates must agree, or be scalar."""
    arrays = [
        field.drop_vars([name for name in field.coords if not field[name].ndim]).rename(field_name)
        for field_name, field in fields.items()
    ]
    merged = xr.merge(arrays, join="outer", compat="equals", combine_attrs="drop_conflicts")
    row_dimension = row_dimension or find_default_row_dimension(merged)
    labels = extract_row_labels(merged, source, row_dimension)
    indexes = [array.indexes[row_dimension] for array in arrays if row_dimension in array.indexes]
    return merged, replace(labels, is_order_arbitrary=_have_different_orders(indexes))


def _have_different_orders(indexes: Sequence[pd.Index]) -> bool:
    """Return whether two of `indexes` list their common labels in different orders."""
    longest = max(indexes, key=len, default=pd.Index([]))
    return any(
        not index[index.isin(longest)].equals(longest[longest.isin(index)])
        for index in indexes
        if not index.equals(longest)
    )


def _convert_columns(data: Mapping[Hashable, Any], source: str) -> tuple[pd.DataFrame, RowLabels]:
    """Combine a mapping of columns, each of which may have its own row labels.

    pandas joins the indexes. A column with row coordinates is first put in the order of the longest
    such column. A column without labels must be in the order of all the others.
    """
    columns = {}
    labels = {}
    for name, values in data.items():
        if isinstance(values, dict):
            values = pd.Series(values)
        column, labels[name] = convert_container(values, f"{source}[{name!r}]")
        if isinstance(column, xr.DataArray):
            column = mask_fill_values(column).to_pandas()
        if isinstance(column, pd.Series):
            index = labels[name].index
            column = column.array if index is None else column.set_axis(index)
        columns[name] = column

    coordinates = {}
    names_with_coordinates = [name for name in data if labels[name].columns]
    names_with_coordinates.sort(key=lambda name: -len(columns[name]))
    if names_with_coordinates:
        reference, *other_names = names_with_coordinates
        for name in other_names:
            match = match_rows(labels[reference], labels[name])
            if match is None:
                require_same_order(labels[reference], labels[name])
                continue
            values = pd.Series(columns[name]).set_axis(match.input_rows[: len(columns[name])])
            values = values.reindex(range(len(columns[reference]))).array
            index = labels[reference].index
            columns[name] = values if index is None else pd.Series(values, index)
        coordinates = {
            name: pd.Series(values, labels[reference].index)
            for name, values in labels[reference].columns.items()
        }

    frame = convert_arrow_columns(pd.DataFrame(columns, copy=False))
    indexes = [column.index for column in columns.values() if isinstance(column, pd.Series)]
    unlabeled_names = [name for name in data if not hasattr(columns[name], "iloc")]
    if unlabeled_names and not all(map(frame.index.equals, indexes)):
        raise InputError(
            f"{source}[{unlabeled_names[0]!r}] has no row labels, and those of the other columns "
            "are in different orders. Give it the labels of its runs."
        )
    coordinates = {name: values.reindex(frame.index) for name, values in coordinates.items()}
    return frame, RowLabels(
        source,
        frame.index if indexes else None,
        coordinates | dict(frame),
        is_index_inferred=any(entry.is_index_inferred for entry in labels.values()),
        is_order_arbitrary=_have_different_orders(
            [entry.index for entry in labels.values() if entry.index is not None]
        ),
    )

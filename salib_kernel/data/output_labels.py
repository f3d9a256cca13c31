"""Matching of an array over the output dimensions, such as cell areas, to the outputs' labels."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.row_labels import normalize_labels
from salib_kernel.data.row_matching import LabelPair, combine_codes
from salib_kernel.errors import InputError, format_names


def select_output_labels(array: xr.DataArray, outputs: xr.DataArray, source: str) -> xr.DataArray:
    """Select and order `array` like `outputs`, along each dimension that both label.

    The labels of a dimension are its own coordinate or else all other coordinates along it that
    both have, with or without an index. `source` is the name of `array` in error messages.

    Raises
    ------
    InputError
        If `array` lacks or repeats a label, or if a shared coordinate of several dimensions, such
        as the latitude of a curvilinear grid, differs.
    """
    for dim in array.dims:
        labels = _get_labels(array, dim)
        output_labels = _get_labels(outputs, dim)
        names = [name for name in output_labels if name in labels]
        if not names:
            continue
        if dim in names:
            names = [dim]
        key = [_pair_labels(labels[name], output_labels[name]) for name in names]
        codes, output_codes = combine_codes(key)
        if codes.equals(output_codes):
            continue
        missing = np.flatnonzero(~output_codes.isin(codes))
        if missing.size or not codes.is_unique:
            missing_labels = output_labels[names[0]][missing].unique().tolist()
            cause = f"lacks {format_names(missing_labels)}" if missing.size else "repeats a label"
            raise InputError(
                f"{source} {cause} along {dim!r}. Give it each of the outputs' labels along "
                f"{dim!r} exactly once."
            )
        array = array.isel({dim: codes.get_indexer(output_codes)})
    _require_same_grid(array, outputs, source)
    return array


def _get_labels(array: xr.DataArray, dim: Hashable) -> dict[Hashable, pd.Index]:
    """Return each coordinate along only `dim`. A MultiIndex is given by its levels."""
    indexes = {
        name: coordinate.variable.to_index_variable().to_index()
        for name, coordinate in array.coords.items()
        if coordinate.dims == (dim,)
    }
    return {name: index for name, index in indexes.items() if index.nlevels == 1}


def _pair_labels(*labels: pd.Index) -> LabelPair:
    """Convert two sets of `labels` to one type. A result holds its times in UTC, with no zone."""
    if labels[0].dtype == labels[1].dtype:
        return LabelPair(labels[0], labels[1])
    first, second = (
        index.tz_convert(None) if getattr(index, "tz", None) else normalize_labels(index)
        for index in labels
    )
    return LabelPair(first, second)


def _require_same_grid(array: xr.DataArray, outputs: xr.DataArray, source: str) -> None:
    """Raise `InputError` if a shared numeric coordinate of several dimensions differs."""
    for name in array.coords.keys() & outputs.coords.keys():
        grid = array[name].variable
        expected = outputs[name].variable
        if grid.ndim < 2 or grid.sizes != expected.sizes or grid.dtype.kind not in "iuf":
            continue
        if not np.allclose(grid.transpose(*expected.dims), expected, equal_nan=True):
            raise InputError(
                f"The coordinate {name!r} of {source} is not that of the outputs. Put both on the "
                "same grid, in the same order."
            )

"""Masked cells: the outputs of a field that are missing in every run, such as land in an ocean."""

import numpy as np
import xarray as xr

from salib_kernel.data.alignment import DEFAULT_LABELS_ATTRIBUTE, ROW_DIM


def is_field(outputs: xr.DataArray) -> bool:
    """Return whether `outputs` are cells of an array, not one output or a list of named ones."""
    dims = [dim for dim in outputs.dims if dim != ROW_DIM]
    if dims == ["output"]:
        labels = outputs["output"]
        return DEFAULT_LABELS_ATTRIBUTE in labels.attrs or labels.dtype.kind not in "OSU"
    return bool(dims)


def find_empty_outputs(values: np.ndarray) -> np.ndarray:
    """Return whether each output of `values`, of shape (rows, ...), is NaN in every row."""
    is_empty = np.isnan(values[0])
    return np.isnan(values).all(axis=0) if is_empty.any() else is_empty


def find_masked_cells(response: xr.DataArray) -> np.ndarray:
    """Return whether each output of `response`, which has the rows first, is a masked cell.

    A named output with no value is more probably a mistake, and so is a field with none.
    """
    is_empty = find_empty_outputs(response.values)
    return is_empty & (is_field(response) and not is_empty.all())

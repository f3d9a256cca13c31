"""The options `above` and `below`, as one number for each output."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.output_labels import select_output_labels
from salib_kernel.errors import InputError


def broadcast_thresholds(outputs: xr.DataArray, thresholds: Any) -> xr.Variable:
    """Return the threshold of each output, or raise `InputError` if one has none.

    Parameters
    ----------
    outputs
        An array with the dimensions and the coordinates of the outputs, without the rows.
    thresholds
        A number, a mapping by output name, or an array. None gives NaN for every output.
    """
    if thresholds is None:
        return xr.Variable(outputs.dims, np.full(outputs.shape, np.nan))
    values = thresholds
    if isinstance(values, Mapping | pd.Series) and "output" in outputs.coords:
        by_name = dict(values)
        names = list(by_name)
        if outputs["output"].dtype.kind in "OU":  # names of mixed types have become text
            names = [str(name) for name in names]
        values = xr.DataArray(list(by_name.values()), {"output": names})
    try:
        if isinstance(values, xr.DataArray):
            values = select_output_labels(values, outputs, "The threshold")
            values = values.variable.set_dims(outputs.sizes).values
        numbers = np.broadcast_to(np.asarray(values, float), outputs.shape)
    except TypeError, ValueError:
        numbers = np.full(outputs.shape, np.nan)
    if not np.isfinite(numbers).all():
        raise InputError(
            f"The threshold {thresholds!r} does not give a finite number for each output. Give one "
            "number in the output's units, or a mapping with one for each named output."
        )
    return xr.Variable(outputs.dims, numbers)

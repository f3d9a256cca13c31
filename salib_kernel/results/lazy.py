"""Preparation of a lazy result, so that Dask can compute it as one collection."""

import numpy as np
import xarray as xr


def isolate_dask_tasks(result: xr.Dataset) -> xr.Dataset:
    """Append to each lazy variable a copy task on which no other variable depends.

    Otherwise `dask.compute` fuses the final task of a variable into that of a variable derived
    from it, and then fails to find its key.
    """
    if not result.chunks:
        return result
    data = {name: array.data for name, array in result.items()}
    for name, values in data.items():
        if result[name].chunks is not None:
            data[name] = values.map_blocks(np.copy, meta=values)
    return result.copy(data=data)

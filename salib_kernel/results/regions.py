"""Operations on a result of `find_regions`."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.containers import decode_bytes
from salib_kernel.data.variables import convert_to_numbers


def is_region_result(dataset: xr.Dataset) -> bool:
    """Return whether `dataset` is a result of `find_regions`."""
    return dataset.attrs.get("question") == "regions"


def drop_regions(dataset: xr.Dataset, is_dropped: xr.DataArray | bool) -> xr.Dataset:
    """Empty the regions of the outputs `is_dropped`, and remove those that no output then has."""
    empty_values = {"f": np.nan, "i": 0, "U": ""}
    emptied = {
        name: variable.where(np.logical_not(is_dropped), empty_values[variable.dtype.kind])
        for name, variable in dataset.data_vars.items()
        if "region" in variable.dims or str(name).startswith("union_")
    }
    dataset = dataset.assign(emptied)
    return dataset.isel(region=dataset["density"].notnull().any(dataset["n_used"].dims).values)


def restore_infinite_bounds(dataset: xr.Dataset) -> xr.Dataset:
    """Restore the infinite `lower` and `upper` of each region, which JSON stores as null."""
    is_absent = dataset["density"].isnull()
    return dataset.assign(
        lower=dataset["lower"].where(dataset["lower"].notnull() | is_absent, -np.inf),
        upper=dataset["upper"].where(dataset["upper"].notnull() | is_absent, np.inf),
    )


class InputRestriction(NamedTuple):
    """The values of the input `name` in one region.

    Attributes
    ----------
    lower, upper, decimals
        The inclusive bounds, and the decimals with which to print them.
    levels
        The levels of a categorical input, or None.
    lower_time, upper_time
        The bounds of a date, a time or a duration as text, and otherwise "".
    is_date
        Whether the bounds are in days since 1970-01-01 UTC.
    """

    name: str
    lower: float
    upper: float
    decimals: int
    levels: list[Any] | None
    lower_time: str
    upper_time: str
    is_date: bool

    def contains_runs(self, frame: pd.DataFrame) -> np.ndarray:
        """Return whether each row of `frame` satisfies the restriction."""
        column = frame[self.name]
        if self.levels is not None:
            labels = column.astype(object).map(decode_bytes).map(str)
            return labels.isin(map(str, self.levels)).to_numpy()
        values = parse_numbers(column)
        return (self.lower <= values) & (values <= self.upper)


def parse_numbers(column: pd.Series) -> np.ndarray:
    """Return a numeric input in the units of its bounds, even if `column` holds it as text."""
    numbers = convert_to_numbers(column)
    if numbers is None:
        return pd.to_numeric(column.astype(object), errors="coerce").to_numpy(float)
    return numbers


def list_restrictions(region: xr.Dataset) -> list[InputRestriction]:
    """List the restricted inputs of one `region` of one output, in the order of the columns."""
    date_inputs = json.loads(region.attrs["date_inputs"])
    names = ("input", "lower", "upper", "decimals", "levels", "lower_time", "upper_time")
    return [
        InputRestriction(
            name,
            lower,
            upper,
            decimals,
            json.loads(levels or "null"),
            lower_time,
            upper_time,
            name in date_inputs,
        )
        for name, lower, upper, decimals, levels, lower_time, upper_time in zip(
            *(region[name].values.tolist() for name in names), strict=True
        )
        if levels or np.isfinite([lower, upper]).any()
    ]

"""The packed boxes of `FailureRegions`, converted to the table's own columns, units and levels."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.encoding import is_integer_valued
from salib_kernel.api.predictor import OutputPredictor
from salib_kernel.api.subsets import Partition
from salib_kernel.data.containers import decode_bytes
from salib_kernel.data.dates import convert_from_days
from salib_kernel.data.variables import convert_to_numbers
from salib_kernel.estimators.regions.estimand import BOUND_DIM, LEVEL_DIM, REGION_DIM
from salib_kernel.results.labels import rename_conflicting_labels
from salib_kernel.results.metadata import encode_json
from salib_kernel.results.regions import drop_regions

type SubsetPredictors = Sequence[Mapping[int, OutputPredictor]]
"""For each subset of the rows, the predictor of each output by its index."""

# Rounded to its `decimals`, a bound moves by at most about this fraction of the input's values.
MAX_ROUNDING_ERROR = 0.002
# The density of the values at a bound is measured over this fraction of them on either side.
DENSITY_WINDOW = 0.1
# Up to this many more decimals are given, if rounding would move the bound past a run.
MAX_EXTRA_DECIMALS = 2


def count_observed_levels(predictors: SubsetPredictors) -> int:
    """Return the largest number of observed levels of any categorical input, and at least 1."""
    designs = {predictor.outputs.design for subset in predictors for predictor in subset.values()}
    counts = [
        np.unique(column.values).size
        for design in designs
        for column in design.columns
        if column.kind == "categorical"
    ]
    return max(counts, default=1)


def label_regions(
    packed: xr.Dataset, partition: Partition, predictors: SubsetPredictors
) -> xr.Dataset:
    """Give the boxes of `packed` the dimensions `region` and `input`, with groups as columns.

    `packed` is the result of the pipeline for `partition`, whose fits are `predictors`.
    """
    packed = rename_conflicting_labels(packed, ["region", "decimals"])
    groups = partition.subsets[0].input_groups
    names = [name for columns in groups.values() for name in columns]
    shape = (packed.sizes[REGION_DIM], len(names))
    output_sizes = packed["n_used"].sizes
    # The last two axes are the subsets and their outputs.
    lower = packed["lower"].values.reshape(*shape, len(predictors), -1).copy()
    upper = packed["upper"].values.reshape(lower.shape).copy()
    flags = packed["levels"].values.reshape(*shape, -1, *lower.shape[2:])
    levels = np.full(lower.shape, "", object)
    decimals = np.zeros(lower.shape, np.int32)

    is_restricted = np.isfinite(lower) | np.isfinite(upper) | np.isfinite(flags[:, :, 0])
    for entry in map(tuple, np.argwhere(is_restricted)):
        region, position, subset, output = entry
        predictor = predictors[subset][output]
        raw_values = predictor.frame[names[position]]
        column = next(c for c in predictor.outputs.design.columns if c.name == names[position])
        if column.kind == "categorical":
            ranks = np.unique(column.values, return_inverse=True)[1]
            is_inside = flags[region, position, ranks, subset, output] == 1
            inside_levels = raw_values[is_inside].unique().tolist()
            levels[entry] = encode_json(sorted(map(decode_bytes, inside_levels), key=str))
        elif convert_to_numbers(raw_values) is None and raw_values.dtype == "category":
            is_inside = (lower[entry] <= column.values) & (column.values <= upper[entry])
            levels[entry] = encode_json(raw_values[is_inside].sort_values().unique().tolist())
            lower[entry] = -np.inf
            upper[entry] = np.inf
        else:
            if is_integer_valued(column):
                lower[entry] = np.ceil(lower[entry])
                upper[entry] = np.floor(upper[entry])
            bounds = np.array([lower[entry], upper[entry]])
            decimals[entry] = _select_decimals(column.values, bounds[np.isfinite(bounds)])

    group_names = [group for group, columns in groups.items() for _ in columns]
    result = packed.drop_dims([BOUND_DIM, LEVEL_DIM]).rename({REGION_DIM: "region"})
    result = result.sel(input=group_names).assign_coords(input=names)
    arrays = {"lower": lower, "upper": upper, "levels": levels.astype(str), "decimals": decimals}
    arrays["lower_time"] = _format_times(lower, partition.runs.frame[names])
    arrays["upper_time"] = _format_times(upper, partition.runs.frame[names])
    for name, values in arrays.items():
        result[name] = xr.Variable(
            ("region", "input", *output_sizes),
            values.reshape(*shape, *output_sizes.values()),
            packed[name].attrs if name in packed else {},
        )
    settings = json.loads(result.attrs["settings"])
    del settings["box_shape"]
    result.attrs["settings"] = encode_json(settings)
    result.attrs["date_inputs"] = encode_json(_list_date_inputs(partition.runs.frame[names]))
    return drop_regions(result[[*arrays, *result.drop_vars(arrays)]], is_dropped=False)


def _select_decimals(values: np.ndarray, bounds: np.ndarray) -> int:
    """Return the decimals with which to print `bounds`, so that the counts of runs still hold."""
    levels = np.unique(values)
    ranks = np.searchsorted(levels, bounds)[:, None] / levels.size
    windows = np.quantile(levels, np.add(ranks, [-DENSITY_WINDOW, DENSITY_WINDOW]).clip(0, 1))
    # On a logarithmic scale, the values near a bound are far denser than their range suggests.
    scale = np.min(np.diff(windows) / DENSITY_WINDOW, initial=np.ptp(levels))
    decimals = int(np.ceil(-np.log10(2 * MAX_ROUNDING_ERROR * scale)))
    for _ in range(MAX_EXTRA_DECIMALS):
        rounded_sides = np.sign(values[:, None] - bounds.round(decimals))
        if np.array_equal(rounded_sides, np.sign(values[:, None] - bounds)):
            break
        decimals += 1
    return decimals


def _format_times(bounds: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
    """Return the finite `bounds` of the temporal inputs as text, and "" for all the others.

    `bounds` is in days, with shape (regions, columns of `frame`, ...). The text has the calendar,
    the time zone and the resolution of its column.
    """
    texts = np.full(bounds.shape, "", object)
    for position, (_, column) in enumerate(frame.items()):
        is_finite = np.isfinite(bounds[:, position])
        times = convert_from_days(bounds[:, position][is_finite], column)
        if times is not None:
            texts[:, position][is_finite] = [str(time).removesuffix(" 00:00:00") for time in times]
    return texts.astype(str)


def _list_date_inputs(frame: pd.DataFrame) -> list[str]:
    """Return the columns whose bounds are in days since 1970-01-01 UTC."""
    date_types = ("date", "datetime", "datetime64", "period")
    return [name for name in frame if pd.api.types.infer_dtype(frame[name]) in date_types]

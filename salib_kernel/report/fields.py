"""Sentences on a `series` or field, which is a result before aggregation.

An average over the outputs can hide an effect that dominates one of them. So each sentence either
holds for every output, names the output that it is for, or says that it is an average.
"""

from itertools import groupby

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.report.formatting import (
    format_coordinate_range,
    format_percent_interval,
    format_position,
    join_items,
    join_names,
    quote_name,
)
from salib_kernel.report.significance import MIN_IMPORTANT_INDEX
from salib_kernel.results.ranking import (
    get_interval,
    get_output_dims,
    get_ranking_measure,
    has_sobol_terms,
)

# If the top-ranked input of a series has more segments, the outputs of each input are counted.
MAX_LISTED_SEGMENTS = 6
MAX_LISTED_LOCAL_EFFECTS = 3


def describe_leading_inputs(series: xr.Dataset) -> str:
    """State in which outputs of `series` each input has the largest estimate, or return ""."""
    indices = series[get_ranking_measure(series)]
    dim, *other_dims = get_output_dims(series)
    defined_points = np.flatnonzero(indices.notnull().any("input")).tolist()
    top_inputs = series["input"].values[indices.fillna(-1).argmax("input").values.ravel()]
    segments = [
        (name, list(points))
        for name, points in groupby(defined_points, key=lambda point: top_inputs[point])
    ]
    if not segments:
        return ""
    if len(segments) == 1:
        return f"By the estimates, {quote_name(segments[0][0])} leads throughout."
    if other_dims or len(segments) > MAX_LISTED_SEGMENTS:
        counts = pd.Series(top_inputs[defined_points]).value_counts()
        phrases = [f"{quote_name(name)} in {count:,}" for name, count in counts.items()]
        return (
            f"By the estimates, the leading input is {join_items(phrases)} of the "
            f"{len(defined_points):,} outputs."
        )
    phrases = [
        f"{quote_name(name)} where {format_coordinate_range(series[dim], points[0], points[-1])}"
        for name, points in segments
    ]
    return f"By the estimates, the leading input is {'; '.join(phrases)}."


def describe_local_effects(average: xr.Dataset, series: xr.Dataset) -> str:
    """Name the inputs that are unimportant in the `average`, but important in some output."""
    measure = get_ranking_measure(series)
    return " ".join(
        f"The index of {quote_name(peak['input'].item())} is small on average, but {text}."
        for peak, text in _list_local_effects(average, series, measure, "input")
    )


def describe_local_interactions(average: xr.Dataset, series: xr.Dataset) -> str:
    """Name the interactions that are unimportant in the `average`, but not in some output."""
    if not has_sobol_terms(series):
        return ""
    interactions = {"term": series["term_order"].values > 1}
    effects = _list_local_effects(
        average.isel(interactions), series.isel(interactions), "S", "term"
    )
    return " ".join(
        f"The interaction of {join_names(peak['input'].values[peak['involves'].values == 1])} "
        f"{text}."
        for peak, text in effects
    )


def _list_local_effects(
    average: xr.Dataset, series: xr.Dataset, measure: str, dim: str
) -> list[tuple[xr.Dataset, str]]:
    """List the labels of `dim` whose `measure` is important only locally, largest first.

    Each entry is the result at the output with the largest lower bound, and a phrase on it.
    """
    output_dims = get_output_dims(series)
    lower_bounds = series[f"{measure}_low"].fillna(0)
    peak_bounds = lower_bounds.max(output_dims).values
    is_local = (peak_bounds >= MIN_IMPORTANT_INDEX) & (
        average[measure].values < MIN_IMPORTANT_INDEX
    )
    ranked = np.argsort(-peak_bounds, kind="stable")
    effects = []
    for index in ranked[is_local[ranked]][:MAX_LISTED_LOCAL_EFFECTS]:
        position = lower_bounds.isel({dim: index}).argmax(output_dims)
        peak = series.isel({dim: index} | position)
        percent = format_percent_interval(*get_interval(peak, measure))
        effects.append((peak, f"reaches {percent} where {format_position(series, position)}"))
    return effects

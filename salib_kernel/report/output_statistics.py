"""Sentences on the output itself: its mean, standard deviation, quantile and exceedance."""

import math
from collections.abc import Hashable

import numpy as np
import xarray as xr

from salib_kernel.estimators.validation import describe_output_ranges
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report.formatting import (
    Findings,
    format_position,
    format_probability,
    format_quantity,
)
from salib_kernel.results.ranking import get_interval, get_setting, stack_interval
from salib_kernel.results.titles import describe_result_event, format_level, get_title_attribute


def build_findings(dataset: xr.Dataset) -> Findings:
    """Return the findings on one output's distribution. Those that do not apply are ""."""
    return {
        "The cases that count": describe_condition(dataset),
        "The output": _describe_distribution(dataset),
        "The limit": describe_exceedance(dataset),
    }


def describe_condition(dataset: xr.Dataset) -> str:
    """State the condition `where`, and its probability unless that differs by level; or ""."""
    where = get_setting(dataset, "where")
    if not where:
        return ""
    text = f"Only those in which {escape_control_characters(describe_output_ranges(where))}."
    estimates, lower, upper = stack_interval(dataset, "where_probability").reshape(3, -1)
    defined_indices = np.flatnonzero(~np.isnan(estimates))
    if defined_indices.size == 0 or np.ptp(estimates[defined_indices]) > 1e-9:
        return text
    index = defined_indices[0]
    probability_text = format_probability(estimates[index], lower[index], upper[index])
    return f"{text} They have a probability of {probability_text}."


def find_peak_probability(series: xr.Dataset | None) -> tuple[xr.Dataset, str] | None:
    """Find the point of `series` with the highest exceedance probability.

    It represents the series, since an aggregate of outputs has no probability of its own.

    Returns
    -------
    tuple or None
        The result at that point and its location, such as "day is 2". None if there is no
        probability.
    """
    position = find_peak_position(series)
    if series is None or position is None:
        return None
    return series.isel(position), format_position(series, position)


def find_peak_position(series: xr.Dataset | None) -> dict[Hashable, int] | None:
    """Return the indices of the highest exceedance probability in `series`, if it has any."""
    if series is None or "probability" not in series or series["probability"].isnull().all():
        return None
    return {dim: int(index) for dim, index in series["probability"].argmax(...).items()}


def describe_peak_probability(series: xr.Dataset) -> str:
    """State where the exceedance probability of `series` is highest, or return ""."""
    peak = find_peak_probability(series)
    if peak is None:
        return ""
    dataset, location = peak
    return f"The estimated probability is highest where {location}. {describe_exceedance(dataset)}"


def format_output_statistic(dataset: xr.Dataset, name: str) -> str:
    """Format the variable `name`, which has the output's units, or return "" if it is undefined."""
    estimate, lower, upper = get_interval(dataset, name)
    if math.isnan(estimate):
        return ""
    # With a threshold, `variance` is that of the indicator, so the distance to it is the scale.
    scale = abs(get_interval(dataset, "limit").estimate - estimate)
    if math.isnan(scale):
        scale = math.sqrt(get_interval(dataset, "variance").estimate)
    if not math.isfinite(scale):
        scale = abs(estimate)
    return format_quantity(estimate, lower, upper, scale, get_title_attribute(dataset, "units"))


def _describe_distribution(dataset: xr.Dataset) -> str:
    """State the mean, and the standard deviation and the quantile if the result has them."""
    mean_text = format_output_statistic(dataset, "output_mean")
    if not mean_text:
        return ""
    text = f"Its mean is {mean_text}"
    std, std_lower, std_upper = np.sqrt(get_interval(dataset, "variance"))
    if "side" not in dataset.attrs and 0 < std < math.inf:
        units = get_title_attribute(dataset, "units")
        std_text = format_quantity(std, std_lower, std_upper, scale=std, units=units)
        text += f", and its standard deviation is {std_text}"
    quantile_text = format_output_statistic(dataset, "output_quantile")
    if quantile_text:
        level = format_level(dataset, "quantile")
        text += f". Its {level} quantile, which {level} of outcomes do not exceed, "
        text += f"is {quantile_text}"
    return f"{text}."


def describe_exceedance(dataset: xr.Dataset) -> str:
    """State the exceedance probability and the observed count, or return "" without an event."""
    estimate, lower, upper = get_interval(dataset, "probability")
    if math.isnan(estimate):
        return ""
    event = escape_control_characters(describe_result_event(dataset))
    return (
        f"The probability of {event} is {format_probability(estimate, lower, upper)}. "
        f"It occurred in {int(dataset['n_passed']):,} of the {int(dataset['n_used']):,} runs."
    )

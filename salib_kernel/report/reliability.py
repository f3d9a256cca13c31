"""Sentences on the unexplained variance, the interval widths, and the effect of more runs.

`dataset` is the result for one output, and `table` is its `select_varied_inputs`.
"""

import math
from collections.abc import Iterable

import pandas as pd
import xarray as xr

from salib_kernel.report.formatting import (
    PERCENT_RESOLUTION,
    Findings,
    format_percent,
    format_percent_interval,
    format_upper_percent,
    join_nonempty,
)
from salib_kernel.results.output_cautions import MAX_UNEXPLAINED_FRACTION
from salib_kernel.results.ranking import get_interval, list_displayed_measures
from salib_kernel.results.titles import format_level

MAX_NEGLIGIBLE_UNEXPLAINED = 0.01  # a smaller fraction of the variance is reported as negligible
MIN_NOTABLE_UNEXPLAINED = 0.1  # from this fraction of the variance, possible causes are listed
MIN_FORECAST_WIDTH = 0.002  # for a narrower interval, more runs would change no printed figure
# The effective sample size is reported if it is below this fraction of the row count.
MAX_REPORTED_EFFECTIVE_FRACTION = 0.9
# One interval counts as narrower than another if the ratio of their widths is below this.
MAX_NARROWER_RATIO = 0.9


def build_findings(dataset: xr.Dataset, table: pd.DataFrame) -> Findings:
    """Return the findings on reliability."""
    unexplained_text = join_nonempty([_describe_unexplained(dataset), _describe_noise(dataset)])
    return {
        "What is unexplained": unexplained_text,
        "How precise this is": _describe_precision(dataset, table),
        "What more runs would give": _describe_width_forecast(dataset, table),
    }


def format_effective_sample_size(dataset: xr.Dataset) -> str:
    """Format the smallest effective sample size that is clearly below its row count, or ""."""
    row_counts = dataset["n_used"].values.ravel()
    effective_sizes = dataset["n_effective"].values.ravel()
    is_reduced = effective_sizes < MAX_REPORTED_EFFECTIVE_FRACTION * row_counts
    return f"{effective_sizes[is_reduced].min():,.0f}" if is_reduced.any() else ""


def _describe_unexplained(dataset: xr.Dataset) -> str:
    estimate, lower, upper = get_interval(dataset, "unexplained")
    if math.isnan(estimate):
        return ""
    if upper < MAX_NEGLIGIBLE_UNEXPLAINED:
        return f"Next to nothing: at most {format_upper_percent(upper)} of the variance."
    fraction_text = format_percent_interval(estimate, lower, upper, " of the variance")
    text = f"The inputs leave {fraction_text} unexplained."
    has_caution = estimate > MAX_UNEXPLAINED_FRACTION  # which lists the causes
    if upper < MIN_NOTABLE_UNEXPLAINED or has_caution or _has_significant_noise(dataset):
        return text
    return (
        f"{text} It may be noise in the model, the effect of something that is not in the table, "
        "or detail that these runs cannot resolve. Part of it may be due to any input."
    )


def _describe_noise(dataset: xr.Dataset) -> str:
    """State the pure-error variance that replicated runs show, or return "" if there are none."""
    estimate, lower, upper = get_interval(dataset, "noise")
    if math.isnan(estimate):
        return ""
    if not _has_significant_noise(dataset):
        return (
            f"Replicated runs show that noise is at most {format_upper_percent(upper)} of the "
            "output's variance."
        )
    fraction_text = format_percent_interval(estimate, lower, upper, " of the output's variance")
    return (
        f"Replicated runs show that {fraction_text} is noise, which no input in the table can "
        "explain."
    )


def _describe_precision(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    max_width = _compute_max_width(table, list_displayed_measures(dataset))
    if math.isnan(max_width):
        return ""
    width_points = format_upper_percent(max_width).removesuffix("%")
    text = (
        f"No input's {format_level(dataset)} confidence interval is wider than {width_points} "
        "percentage points."
    )
    error_fraction = float(dataset["held_out_error"])
    if "unexplained" in dataset or math.isnan(error_fraction):
        return text
    return (
        f"{text} The surrogate's cross-validated error is {format_upper_percent(error_fraction)} "
        "of the variance."
    )


def _describe_width_forecast(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    """Forecast the widest interval with 2 and 4 times the runs, and with each run replicated."""
    recorded_width = get_interval(dataset, "width").estimate
    if math.isnan(recorded_width) or recorded_width <= MIN_FORECAST_WIDTH:
        return ""
    # An aggregated result records the mean width of its outputs, so only the ratios apply to it.
    current_width = _compute_max_width(table, ("S1", "ST"))
    twice_width, fourfold_width, replicated_width = (
        current_width * float(dataset[name]) / recorded_width
        for name in ("width_twice", "width_fourfold", "width_replicated")
    )
    if math.isnan(twice_width + fourfold_width + replicated_width):
        return ""
    text = (
        "The widest first-order or total interval should span about "
        f"{_format_percentage_points(twice_width)} percentage points with twice the runs, and "
        f"{_format_percentage_points(fourfold_width)} with four times."
    )

    if _has_significant_noise(dataset):
        opening = "Replicating"
    elif replicated_width < MAX_NARROWER_RATIO * current_width:
        opening = "If the model is stochastic, replicating"
    else:
        return text
    if twice_width < MAX_NARROWER_RATIO * replicated_width:
        advice = "new points should help more than replicates"
    elif replicated_width < MAX_NARROWER_RATIO * twice_width:
        advice = "replicates should help more than new points"
    else:
        advice = "replicates and new points should help about equally"
    replicated_points = _format_percentage_points(replicated_width)
    return f"{text} {opening} each run once should give {replicated_points}, so {advice}."


def _compute_max_width(table: pd.DataFrame, measures: Iterable[str]) -> float:
    """Return the largest interval width of any input and measure, ignoring NaN."""
    widths = [table[f"{measure}_high"] - table[f"{measure}_low"] for measure in measures]
    return pd.concat(widths).max()


def _has_significant_noise(dataset: xr.Dataset) -> bool:
    return get_interval(dataset, "noise").lower > 0


def _format_percentage_points(width: float) -> str:
    return format_percent(max(width, PERCENT_RESOLUTION)).removesuffix("%")

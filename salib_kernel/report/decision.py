"""Sentences on a value-of-information analysis: the best option, its uncertainty, and the EVPPI.

A `case` is the result at one point of any further dimensions, such as one price. If there are
several, the details are given for the case with the highest EVPI.
"""

from collections.abc import Hashable
from itertools import groupby

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.report.formatting import (
    MAX_LISTED_PHRASES,
    Findings,
    format_coordinate_range,
    format_position,
    format_probability,
    format_quantity,
    format_upper_percent,
    join_items,
    join_names,
    quote_name,
)
from salib_kernel.report.significance import list_top_candidates
from salib_kernel.results.ranking import (
    get_output_dims,
    rank_by_evppi,
    require_decision,
    stack_interval,
)
from salib_kernel.results.titles import get_title_attribute

MIN_EVPPI_FRACTION = 0.01  # an EVPPI up to this fraction of the EVPI is negligible
# A smaller difference between two probabilities of being best would not show as printed.
MIN_PROBABILITY_DIFFERENCE = 0.01
MAX_UNREPORTED_ERROR = 0.1  # a larger held-out error, as a fraction of the variance, is reported


def build_findings(dataset: xr.Dataset) -> Findings:
    """Return the findings for a result of `value_of_information`."""
    case, location = select_max_evpi_case(dataset)
    recommendation = _describe_best_option(case)
    uncertainty = _describe_decision_uncertainty(case)
    priorities = _describe_evppi(case)
    if location:
        uncertainty = f"Most is at stake where {location}. There, {recommendation} {uncertainty}"
        recommendation = _describe_best_option_by_case(dataset)
        priorities = f"In that case: {priorities}"
    return {
        "The recommendation": recommendation,
        "How sure that is": uncertainty,
        "What to measure next": priorities,
    }


def select_max_evpi_case(dataset: xr.Dataset) -> tuple[xr.Dataset, str]:
    """Return the case with the highest EVPI and its location, which is "" for a single case."""
    require_decision(dataset)
    if dataset["evpi"].size == 1:
        return dataset.squeeze(get_output_dims(dataset)), ""
    position = dataset["evpi"].argmax(...)
    return dataset.isel(position), format_position(dataset, position)


def list_varying_dims(dataset: xr.Dataset) -> list[Hashable]:
    """Return the dimensions along which the result has more than one case."""
    return [dim for dim in get_output_dims(dataset) if dataset.sizes[dim] > 1]


def rank_options(case: xr.Dataset) -> list[int]:
    """Return the indices of the options, from the best expected value to the worst."""
    return np.argsort(case["shortfall"].values, kind="stable").tolist()


def select_significant_evppi(case: xr.Dataset) -> pd.DataFrame:
    """Return the rows of `rank_by_evppi` that are not negligible and whose interval excludes 0."""
    table = rank_by_evppi(case)
    min_evppi = MIN_EVPPI_FRACTION * case["evpi"].item()
    return table[(table["evppi_low"] > 0) & (table["evppi"] > min_evppi)]


def format_value(
    case: xr.Dataset, variable: str, index: int | None = None, *, with_units: bool = True
) -> str:
    """Format `case[variable]`, or its entry at `index`, in the output's units with its interval."""
    interval = stack_interval(case, variable)
    estimate, lower, upper = interval if index is None else interval[:, index]
    units = get_title_attribute(case, "units") if with_units else ""
    return format_quantity(estimate, lower, upper, _compute_value_scale(case), units)


def format_evppi(case: xr.Dataset, name: str, *, with_units: bool = True) -> str:
    """Format the EVPPI of the input or set `name`."""
    return format_value(case, "evppi", case.indexes["learn"].get_loc(name), with_units=with_units)


def format_upper_value(case: xr.Dataset, bound: float) -> str:
    """Format an upper `bound` in the output's units, rounded up."""
    units = get_title_attribute(case, "units")
    return format_quantity(bound, bound, bound, _compute_value_scale(case), units, upper_only=True)


def _compute_value_scale(case: xr.Dataset) -> float:
    """Return the rounding scale: 10 times the EVPI, or the second option's shortfall if larger."""
    return max(10 * case["evpi"].item(), np.sort(case["shortfall"].values)[1])


def _describe_best_option(case: xr.Dataset) -> str:
    """Name the best option, the second best, and any whose shortfall may be 0."""
    options = case["option"].values
    best_index, *other_indices = rank_options(case)
    second_index = other_indices[0]
    criterion = "lowest expected cost" if case.attrs["minimize"] else "highest expected benefit"
    text = (
        f"{quote_name(options[best_index])} has the {criterion}: "
        f"{format_value(case, 'expected', best_index)}. {quote_name(options[second_index])} falls "
        f"short of it by {format_value(case, 'shortfall', second_index)}"
    )
    is_surely_worse = case["shortfall_low"].values > 0
    tied_options = [options[index] for index in other_indices if not is_surely_worse[index]]
    if tied_options:
        tied_text = join_names(tied_options, conjunction="or")
        return f"{text}. These runs leave it open whether {tied_text} is as good."
    if len(other_indices) > 1:
        return f"{text}, and the others by more."
    return f"{text}."


def _describe_decision_uncertainty(case: xr.Dataset) -> str:
    """State the probability that the recommended option is best, the EVPI, and any poor fit."""
    options = case["option"].values
    best_index = rank_options(case)[0]
    estimates, lower, upper = stack_interval(case, "chance_best")
    probability = format_probability(estimates[best_index], lower[best_index], upper[best_index])
    sentences = [
        f"{quote_name(options[best_index])} turns out best with a probability of {probability}."
    ]
    if lower.max() > upper[best_index] + MIN_PROBABILITY_DIFFERENCE:
        sentences.append(f"{quote_name(options[lower.argmax()])} is best more often, but by less.")
    sentences.append(
        f"To know the outcome before choosing would be worth {format_value(case, 'evpi')}, and no "
        "study can be worth more."
    )
    error_fraction = float(case["held_out_error"])
    if error_fraction > MAX_UNREPORTED_ERROR:
        sentences.append(
            "On runs that it had not seen, the fitted model missed "
            f"{format_upper_percent(error_fraction)} of the variance that the choice rests on: "
            "that is noise, or detail that more runs would show."
        )
    return " ".join(sentences)


def _describe_evppi(case: xr.Dataset) -> str:
    """Name the inputs and the sets of inputs that have a significant EVPPI."""
    significant = select_significant_evppi(case)
    significant_inputs = list(significant.index[~significant["is_set"]])
    significant_sets = list(significant.index[significant["is_set"]])
    sentences = [_describe_input_evppi(case, significant_inputs)]
    if significant_sets:
        sets_text = _join_evppi_values(case, significant_sets)
        sentences.append(f"For inputs learned together it is {sets_text}.")
    if not significant.empty:
        sentences.append("A study that costs more than its figure does not pay.")
    return " ".join(sentences)


def _describe_input_evppi(case: xr.Dataset, significant_inputs: list[str]) -> str:
    """Give the EVPPI of the ranked `significant_inputs`, or a bound on all if there are none."""
    table = rank_by_evppi(case)
    input_table = table[~table["is_set"]]
    if not significant_inputs:
        bound = format_upper_value(case, input_table["evppi_high"].max())
        return f"No input is shown to be worth learning alone. None is worth over {bound}."
    candidates = list_top_candidates(input_table, "evppi")
    if len(candidates) == 1:
        text = f"{quote_name(candidates[0])} is the input most worth learning."
    else:
        text = f"These runs do not settle which of {join_names(candidates)} is most worth learning."
    top_input, *other_inputs = significant_inputs
    top_value = format_evppi(case, top_input)
    text += f" To know {quote_name(top_input)} exactly would be worth {top_value}."
    if other_inputs:
        text += f" The same figure is {_join_evppi_values(case, other_inputs)}."
    return text


def _join_evppi_values(case: xr.Dataset, names: list[str]) -> str:
    phrases = [f"{format_evppi(case, name)} for {quote_name(name)}" for name in names]
    return join_items(phrases, MAX_LISTED_PHRASES)


def _describe_best_option_by_case(dataset: xr.Dataset) -> str:
    """State where each option is best along one dimension, or how often if there are several."""
    best_options = dataset["shortfall"].idxmin("option")
    dims = list_varying_dims(dataset)
    if len(dims) > 1:
        phrases = [
            f"{quote_name(option)} in {case_count} of the cases"
            for option, case_count in best_options.to_series().value_counts().items()
        ]
    else:
        phrases = []
        start = 0
        for option, repeats in groupby(best_options.values.ravel()):
            stop = start + len(list(repeats))
            location = format_coordinate_range(dataset[dims[0]], start, stop - 1)
            phrases.append(f"{quote_name(option)} where {location}")
            start = stop
    text = f"By the estimates, the best option is {join_items(phrases)}."
    possibly_best_counts = (dataset["shortfall_low"] <= 0).sum("option")
    tied_count = int((possibly_best_counts > 1).sum())
    if tied_count:
        text += f" In {tied_count} of the {best_options.size} cases, another may be as good."
    return text

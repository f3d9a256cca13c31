"""Sentences on factor fixing: which inputs can be set to a nominal value."""

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report.formatting import (
    MAX_DEFINING_ITEMS,
    MAX_LISTED_ITEMS,
    format_lower_percent,
    format_upper_percent,
    join_names,
    join_nonempty,
)
from salib_kernel.report.significance import MIN_REPORTED_INDEX
from salib_kernel.results.factor_fixing import find_fixable_inputs
from salib_kernel.results.labels import get_input_coordinate
from salib_kernel.results.output_cautions import find_outputs_with_too_few_rows
from salib_kernel.results.ranking import is_aggregated, replace_by_maxima


def describe_fixable_set(dataset: xr.Dataset) -> str:
    """Name the inputs that can be fixed jointly for all outputs and levels, or return "".

    With `by`, also name the inputs that are negligible within each level but may change which
    level is best.
    """
    if "ST" not in dataset or dataset["ST"].isnull().all():
        return ""
    by = dataset.attrs.get("by")
    negligible_inputs, negligible_bound = find_fixable_inputs(dataset)
    if negligible_inputs and is_aggregated(dataset):
        names = _name_input_set(dataset, negligible_inputs)
        return (
            f"An average over outputs does not show that {names} may be fixed, although "
            f"{_describe_bound(negligible_inputs, negligible_bound)} in all. For that, summarize "
            "the result before aggregation."
        )
    unanalyzed_count = int(find_outputs_with_too_few_rows(dataset).sum())
    if negligible_inputs and unanalyzed_count:
        return (
            f"With too few runs in {unanalyzed_count:,} of the outputs, nothing shows that "
            f"{_name_input_set(dataset, negligible_inputs)} may be fixed, although "
            f"{_describe_bound(negligible_inputs, negligible_bound)} of any other."
        )
    fixable_inputs, fixable_bound = find_fixable_inputs(dataset, across_levels=by is not None)

    sentences = []
    if fixable_inputs:
        scope = " of any output" if dataset["n_used"].size > 1 else ""
        sentences.append(
            f"{_name_input_set(dataset, fixable_inputs)} can be fixed at a nominal value within "
            f"the range that was run: {_describe_bound(fixable_inputs, fixable_bound)}{scope}."
        )
    decisive_inputs = [name for name in negligible_inputs if name not in fixable_inputs]
    if decisive_inputs:
        pronoun = "it" if len(decisive_inputs) == 1 else "them"
        sentences.append(
            f"{_name_input_set(dataset, decisive_inputs)} may decide which "
            f"{escape_control_characters(by)} is best, although "
            f"{_describe_bound(decisive_inputs, negligible_bound)} within one. Compare the "
            f"options before fixing {pronoun}."
        )
    return " ".join(sentences)


def describe_factor_fixing(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    """State which inputs can be fixed for all outputs, and why other small ones cannot.

    `table` is the result of `select_varied_inputs` for `dataset`, or for its average.
    """
    table = replace_by_maxima(table, dataset)
    return join_nonempty([_describe_varied_inputs(dataset, table), _describe_constants(dataset)])


def _describe_varied_inputs(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    if table["ST"].isna().all():
        return "That takes total indices, which were not computed."
    fixable_inputs, _ = find_fixable_inputs(dataset)
    other_inputs = table.sort_values(["ST_high", "ST"], kind="stable").drop(fixable_inputs)
    text = join_nonempty([describe_fixable_set(dataset), *_explain_unfixable_inputs(other_inputs)])
    if text:
        return text
    min_lower_bound = table["ST_low"].min(skipna=False)
    if min_lower_bound >= MIN_REPORTED_INDEX:
        min_percent = format_lower_percent(min_lower_bound)
        scope = " of some output" if dataset["n_used"].size > 1 else ""
        return f"None. Every input accounts for at least {min_percent} of the variance{scope}."
    return "None, as far as these runs can show."


def _explain_unfixable_inputs(table: pd.DataFrame) -> list[str]:
    """Give the reasons why the inputs in `table` with a small total index are not fixable."""
    upper_bounds = table["ST_high"]
    is_negligible = upper_bounds < MIN_REPORTED_INDEX
    sentences = []

    independent_bounds = upper_bounds[is_negligible & ~table["is_dependent"]]
    if not independent_bounds.empty:
        sentences.append(
            f"{_name_each_input(independent_bounds.index)} accounts for at most "
            f"{format_upper_percent(independent_bounds.max())}, but such indices may add up to too "
            "much to fix them all."
        )
    dependent_bounds = upper_bounds[is_negligible & table["is_dependent"]]
    if not dependent_bounds.empty:
        sentences.append(
            f"{_name_each_input(dependent_bounds.index)} adds at most "
            f"{format_upper_percent(dependent_bounds.max())} once the other inputs are known. A "
            "dependent input may be a proxy for it, so this does not show that it can be fixed."
        )
    inconclusive_bounds = upper_bounds[~is_negligible & (table["ST"] < MIN_REPORTED_INDEX)]
    if not inconclusive_bounds.empty:
        max_bound = inconclusive_bounds.max(skipna=False)
        if np.isnan(max_bound):
            reason = "There is no interval"
        else:
            reason = f"Up to {format_upper_percent(max_bound)} is possible"
        pronoun = "it" if len(inconclusive_bounds) == 1 else "they"
        sentences.append(
            f"{reason} for {join_names(inconclusive_bounds.index)}, so these runs do not show "
            f"that {pronoun} can be fixed."
        )
    return sentences


def _describe_constants(dataset: xr.Dataset) -> str:
    constant_inputs = dataset["input"].values[get_input_coordinate(dataset, "kind") == "constant"]
    if not constant_inputs.size:
        return ""
    return f"The runs never vary {join_names(constant_inputs)}, and so say nothing either way."


def _describe_bound(names: list[str], upper_bound: float) -> str:
    subject = "it accounts" if len(names) == 1 else "together they account"
    return f"{subject} for at most {format_upper_percent(upper_bound)} of the variance"


def _name_input_set(dataset: xr.Dataset, names: list[str]) -> str:
    """List `names`, or their complement if they are many and it is shorter."""
    complement = [name for name in dataset["input"].values.tolist() if name not in names]
    is_complement_shorter = 0 < len(complement) < min(len(names), MAX_DEFINING_ITEMS)
    if len(names) > MAX_LISTED_ITEMS and is_complement_shorter:
        complement_text = join_names(complement, MAX_DEFINING_ITEMS)
        return f"All {len(names):,} inputs other than {complement_text}"
    return join_names(names, MAX_DEFINING_ITEMS)


def _name_each_input(names: pd.Index) -> str:
    return join_names(names) if len(names) == 1 else f"Each of {join_names(names)}"

"""Tables of a value-of-information analysis. `decision` defines a case."""

import math

import numpy as np
import xarray as xr

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import decision
from salib_kernel.report.formatting import (
    format_coordinate_value,
    format_percent_interval,
    join_names,
)
from salib_kernel.report.tables import MAX_INPUT_ROWS, TextTable, format_interval_header
from salib_kernel.results.ranking import get_output_dims, rank_by_evppi, stack_interval
from salib_kernel.results.titles import format_with_units, get_title_attribute

MAX_CASE_ROWS = 12  # more cases are thinned at a constant stride


def build_tables(dataset: xr.Dataset) -> list[TextTable]:
    """Return the tables of the cases (if there are several), of the options and of the EVPPI."""
    case, location = decision.select_max_evpi_case(dataset)
    title_suffix = f", where {location}" if location else ""
    tables = [_build_option_table(case, title_suffix), _build_evppi_table(case, title_suffix)]
    if location:
        tables.insert(0, _build_case_table(dataset))
    return tables


def build_legend(dataset: xr.Dataset) -> str:
    """Explain the columns of the tables."""
    return (
        "Shortfall: how far the option's mean is from the best. Value: what it would gain, on "
        "average, to learn this exactly before choosing (EVPPI). Ranges in brackets are "
        f"{format_interval_header(dataset)}s."
    )


def _build_option_table(case: xr.Dataset, title_suffix: str) -> TextTable:
    """Tabulate each option's expected value, shortfall and probability of being best."""
    value_title = "Expected cost" if case.attrs["minimize"] else "Expected benefit"
    headers = [
        f"Option{title_suffix}",
        _format_value_header(case, value_title),
        "Shortfall",
        "Probability best",
    ]
    rows = [
        [
            escape_control_characters(case["option"].values[index]),
            decision.format_value(case, "expected", index, with_units=False),
            decision.format_value(case, "shortfall", index, with_units=False),
            _format_probability_best(case, index),
        ]
        for index in decision.rank_options(case)
    ]
    return TextTable(headers, rows, text_column_count=1)


def _build_evppi_table(case: xr.Dataset, title_suffix: str) -> TextTable:
    """Tabulate the EVPI and the ranked EVPPIs. The note gives a bound on the omitted ones."""
    table = rank_by_evppi(case)
    min_evppi = decision.MIN_EVPPI_FRACTION * case["evpi"].item()
    is_listed = (table["evppi"] > min_evppi) | table["is_set"]
    is_listed &= is_listed.cumsum() <= MAX_INPUT_ROWS
    omitted = table[~is_listed]
    note = ""
    if len(omitted) > 1:  # a note on one input would save no space
        bound = decision.format_upper_value(case, omitted["evppi_high"].max())
        names_text = join_names(omitted.index)
        note = f"{len(omitted):,} more, none worth over {bound} alone: {names_text}."
        table = table[is_listed]

    rows = [["Everything (EVPI)", decision.format_value(case, "evpi", with_units=False)]]
    for name, is_set in table["is_set"].items():
        label = escape_control_characters(name) + (" (set)" if is_set else "")
        rows.append([label, decision.format_evppi(case, name, with_units=False)])
    headers = [f"To learn{title_suffix}", _format_value_header(case, "Value")]
    return TextTable(headers, rows, text_column_count=1, note=note)


def _build_case_table(dataset: xr.Dataset) -> TextTable:
    """Tabulate the best option, the input with the highest EVPPI, and the EVPI of each case."""
    dims = get_output_dims(dataset)
    case_indices = list(np.ndindex(dataset["evpi"].shape))
    stride = math.ceil(len(case_indices) / MAX_CASE_ROWS)
    rows = []
    for indices in case_indices[::stride]:
        position = dict(zip(dims, indices, strict=True))
        case = dataset.isel(position)
        best_index = decision.rank_options(case)[0]
        significant = decision.select_significant_evppi(case)
        significant_inputs = significant.index[~significant["is_set"]]
        top_input = "-" if significant_inputs.empty else significant_inputs[0]
        rows.append(
            [
                *(format_coordinate_value(dataset[dim], index) for dim, index in position.items()),
                escape_control_characters(case["option"].values[best_index]),
                escape_control_characters(top_input),
                _format_probability_best(case, best_index),
                decision.format_value(case, "evpi", with_units=False),
            ]
        )
    text_headers = [*map(escape_control_characters, dims), "Best", "Learn first"]
    headers = [*text_headers, "Probability best", "EVPI"]
    note = ""
    if len(rows) < len(case_indices):
        note = f"These are {len(rows)} of the {len(case_indices):,} cases."
    return TextTable(headers, rows, text_column_count=len(text_headers), note=note)


def _format_probability_best(case: xr.Dataset, option_index: int) -> str:
    return format_percent_interval(*stack_interval(case, "chance_best")[:, option_index])


def _format_value_header(case: xr.Dataset, title: str) -> str:
    return escape_control_characters(format_with_units(title, get_title_attribute(case, "units")))

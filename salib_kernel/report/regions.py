"""The findings, the table and the plot of failure regions.

`regions` is a result of `find_regions` for one output.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import xarray as xr

from salib_kernel.api.regions import search_regions
from salib_kernel.api.store import FitStore
from salib_kernel.estimators.regions.estimand import FailureRegions
from salib_kernel.plots import region_boxes
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report.formatting import (
    MAX_DEFINING_ITEMS,
    Findings,
    format_exact,
    format_percent,
    format_percent_interval,
    format_position,
    join_names,
    join_nonempty,
    quote_name,
)
from salib_kernel.report.images import Image, render_grid
from salib_kernel.report.output_statistics import describe_exceedance, find_peak_position
from salib_kernel.report.plot_data import find_level_subset
from salib_kernel.report.sections import MAX_SECTIONS, Section, list_output_indices
from salib_kernel.report.tables import TextTable
from salib_kernel.results.cautions import suppress_warnings
from salib_kernel.results.ranking import get_interval, get_output_dims
from salib_kernel.results.regions import InputRestriction, list_restrictions
from salib_kernel.results.titles import append_units, describe_result_event, get_title_attribute
from salib_kernel.runtime import track_progress

LEGEND = (
    "Density: the probability of the event within the region. Coverage: the fraction of the "
    "event's probability that the region holds. Both are estimated on the surrogate, and checked "
    "against the runs. Regions may overlap."
)


class RegionContent(NamedTuple):
    """What the report of a threshold shows of the regions of one section."""

    text: str
    table: TextTable = TextTable([], [], text_column_count=0)
    images: Sequence[Image] = ()


def build_section_contents(
    dataset: xr.Dataset, sections: Sequence[Section], store: FitStore | None
) -> dict[Section, RegionContent]:
    """Find the regions of the first `sections`, given a threshold and the runs in `store`."""
    if store is None or "side" not in dataset.attrs:
        return {}
    return {
        section: _build_section_content(section, dataset, store)
        for section in track_progress(sections[:MAX_SECTIONS], "Regions")
    }


def list_outputs(result: xr.Dataset) -> list[Section]:
    """Return the first `MAX_SECTIONS` analyzed outputs of a `result` of `find_regions`."""
    dims = get_output_dims(result)
    outputs = []
    for indices in np.argwhere(result["n_used"].values > 0)[:MAX_SECTIONS].tolist():
        position = dict(zip(dims, indices, strict=True))
        name = format_position(result, position) if result["n_used"].size > 1 else None
        outputs.append(Section(name, result.isel(position), position))
    return outputs


def build_findings(result: xr.Dataset) -> Findings:
    """Return a finding for each of the first outputs of a `result` of `find_regions`."""
    outputs = list_outputs(result)
    findings = {
        f"Where {output.name or 'the risk lies'}": join_nonempty(
            [describe_exceedance(output.dataset), _describe_regions(output.dataset)]
        )
        for output in outputs
    }
    omitted_count = int((result["n_used"] > 0).sum()) - len(outputs)
    if omitted_count:
        findings["Other outputs"] = f"{omitted_count:,} more are only in the result."
    return findings


def build_tables(result: xr.Dataset) -> list[TextTable]:
    """Return a table for each of the first outputs of `result` that has a region."""
    tables = [
        _build_table(output.dataset, output.name or "Region") for output in list_outputs(result)
    ]
    return [table for table in tables if table.rows]


def render_images(result: xr.Dataset, store: FitStore | None) -> list[Image]:
    """Render the regions of the first outputs of `result`, if `store` has the runs."""
    if store is None:
        return []
    return [
        *_render_regions(output.dataset, output, result, store) for output in list_outputs(result)
    ]


def _describe_regions(regions: xr.Dataset) -> str:
    """State how much of the event the regions hold, and how likely it is within them."""
    region_count = int(regions["density"].count())
    event = escape_control_characters(describe_result_event(regions))
    if not region_count:
        return f"No box of input values was found in which {event} is concentrated enough."
    coverage = format_percent_interval(*get_interval(regions, "union_coverage"))
    density = format_percent_interval(*get_interval(regions, "union_density"))
    subject = "One region holds" if region_count == 1 else f"{region_count} regions hold"
    text = (
        f"{subject} {coverage} of the probability of {event}. Within "
        f"{'it' if region_count == 1 else 'them'}, that probability is {density}."
    )
    min_density = regions.attrs["min_density"]
    if regions["feasible_density"] < min_density:
        text += f" No region was found in which it reaches {format_percent(min_density)}."
    return text


def _build_table(regions: xr.Dataset, title: str = "Region") -> TextTable:
    """Tabulate the bounds, the density, the coverage and the counts of runs of each region."""
    rows = []
    for index in range(int(regions["density"].count())):
        region = regions.isel(region=index)
        conditions = [_describe_restriction(region, entry) for entry in list_restrictions(region)]
        rows.append(
            [
                str(int(region["region"])),
                " and\n".join(conditions),
                format_percent_interval(*get_interval(region, "density")),
                format_percent_interval(*get_interval(region, "coverage")),
                f"{int(region['n_inside_passed']):,} of {int(region['n_inside']):,}",
            ]
        )
    headers = [title, "Bounds", "Density", "Coverage", "Runs in the event"]
    return TextTable(headers, rows, text_column_count=2)


def _render_regions(
    regions: xr.Dataset, section: Section, full_result: xr.Dataset, store: FitStore
) -> list[Image]:
    """Render any `regions` over the runs of `section`, which is a part of `full_result`."""
    region_count = int(regions["density"].count())
    if not region_count:
        return []
    subset = find_level_subset(section, full_result, store)
    frame = store.runs.frame.iloc[subset.row_indices]
    y = subset.response[(slice(None), *_find_output_position(section, full_result, store))].values
    caption = (
        "Orange diamonds are runs in the event, and grey points are the others. Each panel shows "
        "the two inputs that a region restricts most, and only the runs within its other bounds."
    )
    title = f"Regions of {describe_result_event(regions)}"
    if section.dataset is regions and section.name:
        title += f", where {section.name}"
    draw = partial(region_boxes.regions, regions, frame, y)
    return [render_grid(title, caption, draw, region_count)]


def _build_section_content(
    section: Section, full_result: xr.Dataset, store: FitStore
) -> RegionContent:
    """Find and render the regions of `section` or, for a series, of its likeliest event."""
    prefix = ""
    if section.series is not None:
        peak = find_peak_position(section.series) or dict.fromkeys(
            get_output_dims(section.series), 0
        )
        prefix = f"This is for the output where {format_position(section.series, peak)}. "
        section = Section(section.name, section.series.isel(peak), section.position | peak)
    if not 0 < section.dataset["n_passed"] < section.dataset["n_used"]:
        text = "The runs cannot locate the event, since all lie on one side of the threshold."
        return RegionContent(prefix + text)
    regions = _search_section(section, full_result, store)
    return RegionContent(
        prefix + _describe_regions(regions),
        replace(_build_table(regions), note=LEGEND),
        _render_regions(regions, section, full_result, store),
    )


def _search_section(section: Section, full_result: xr.Dataset, store: FitStore) -> xr.Dataset:
    """Return the regions of the one output and level of `section`, at any feasible density."""
    dataset = section.dataset
    side = dataset.attrs["side"]
    index = _find_output_position(section, full_result, store)
    if store.runs.output_count > MAX_SECTIONS and store.original is None:
        # Fitting one cell is far cheaper than fitting a field.
        runs = store.runs
        store = FitStore(
            replace(
                runs,
                response=runs.response[(slice(None), *index)].reset_coords(drop=True).compute(),
                sentinel_values={},
            )
        )
        index = ()
    # The other outputs get a threshold that no run passes, so that they are not searched.
    unreachable = np.finfo(float).max * (1 if side == "above" else -1)
    thresholds = np.full(store.runs.response.shape[1:], unreachable)
    thresholds[index] = dataset["limit"]
    partition = replace(
        store.get_levels(dataset.attrs.get("by")),
        subsets=[find_level_subset(section, full_result, store)],
    )
    estimand = FailureRegions(conf_level=dataset.attrs["conf_level"], **{side: thresholds})
    with suppress_warnings():
        result = search_regions(partition, estimand)
    position = (0, *index) if partition.by is not None else index
    result = result.isel(dict(zip(get_output_dims(result), position, strict=True)))
    if "output" in dataset.coords:  # it names the event
        result = result.assign_coords(output=dataset["output"].variable)
    return result


def _find_output_position(
    section: Section, full_result: xr.Dataset, store: FitStore
) -> tuple[int, ...]:
    """Return the index of the one output of `section` along each output dimension of `store`."""
    (flat_index,) = list_output_indices(section, full_result)
    return tuple(map(int, np.unravel_index(flat_index, store.runs.response.shape[1:])))


def _describe_restriction(region: xr.Dataset, entry: InputRestriction) -> str:
    """Return the condition on one input, such as '"load" is at least 3.2 kN'."""
    name = quote_name(entry.name)
    if entry.levels is not None:
        return f"{name} is {join_names(entry.levels, MAX_DEFINING_ITEMS, conjunction='or')}"
    units = escape_control_characters(get_title_attribute(region, "units", entry.name))
    lower = entry.lower_time or format_exact(round(entry.lower, entry.decimals))
    upper = entry.upper_time or format_exact(round(entry.upper, entry.decimals))
    if math.isinf(entry.lower):
        bounds = f"at most {upper}"
    elif math.isinf(entry.upper):
        bounds = f"at least {lower}"
    else:
        bounds = lower if lower == upper else f"from {lower} to {upper}"
    return f"{name} is {append_units(bounds, units)}"

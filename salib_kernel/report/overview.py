"""The findings that open a report, across all outputs and levels.

`dataset` is the full result, and `sections` is its `split_into_sections`.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import fixing, narrative, output_statistics, significance
from salib_kernel.report.formatting import (
    MAX_LISTED_PHRASES,
    Findings,
    drop_empty_findings,
    format_probability,
    format_upper_percent,
    join_items,
    quote_name,
)
from salib_kernel.report.sections import Section, group_by_output
from salib_kernel.results.cautions import read_cautions
from salib_kernel.results.ranking import (
    get_interval,
    get_ranking_measure,
    has_sobol_terms,
    select_varied_inputs,
)
from salib_kernel.results.titles import (
    describe_result_event,
    format_level,
    format_with_units,
    get_title_attribute,
)


def build_overview(dataset: xr.Dataset, sections: Sequence[Section]) -> Findings:
    """Return the overview of a result of `sobol` or `distribution`."""
    level_groups = [group for group in group_by_output(sections) if len(group) > 1]
    risk_sentences = []
    if "side" in dataset.attrs and not level_groups:  # otherwise the comparison states the risks
        risk_sentences = [_describe_risk(section) for section in sections]
    ranked_sections = [
        section
        for section in sections
        if section.dataset[get_ranking_measure(section.dataset)].notnull().any()
    ]
    candidates = [significance.find_top_inputs(section.dataset) for section in ranked_sections]
    findings = {
        "The cases that count": output_statistics.describe_condition(dataset),
        "The risk": _join_output_sentences(risk_sentences),
        "How the levels compare": _join_output_sentences(
            [_compare_levels(group) for group in level_groups]
        ),
        "What matters most": _describe_candidates(
            ranked_sections, candidates, empty_text="These runs single out no input"
        ),
    }
    if has_sobol_terms(dataset):
        findings["What to measure next"] = _describe_factor_prioritization(ranked_sections)
        findings["What can be fixed"] = fixing.describe_fixable_set(dataset)
    findings["How sure this is"] = _describe_confidence(dataset)
    return drop_empty_findings(findings)


def _join_output_sentences(sentences: Sequence[str]) -> str:
    """Join the first `MAX_LISTED_PHRASES` nonempty `sentences`, and count the others."""
    sentences = [sentence for sentence in sentences if sentence]
    text = " ".join(sentences[:MAX_LISTED_PHRASES])
    if len(sentences) > MAX_LISTED_PHRASES:
        text += f" The other {len(sentences) - MAX_LISTED_PHRASES:,} are below."
    return text


def _describe_risk(section: Section) -> str:
    """State the exceedance probability of an output, or the highest one of a series."""
    peak = output_statistics.find_peak_probability(section.series)
    dataset, location = peak or (section.dataset, "")
    estimate, lower, upper = get_interval(dataset, "probability")
    if np.isnan(estimate):
        return ""
    prefix = f"highest where {location}, at " if location else ""
    event = escape_control_characters(describe_result_event(dataset))
    return f"The probability of {event} is {prefix}{format_probability(estimate, lower, upper)}."


def _compare_levels(level_sections: Sequence[Section]) -> str:
    """Name the levels of `by` with the lowest and the highest mean or exceedance probability.

    A level is named only if its interval overlaps that of no other level.
    """
    first_dataset = level_sections[0].dataset
    has_threshold = "side" in first_dataset.attrs
    variable = "probability" if has_threshold else "output_mean"
    intervals = np.array([get_interval(section.dataset, variable) for section in level_sections])
    if np.isnan(intervals).any():
        return ""
    if has_threshold:
        statistic = f"probability of {describe_result_event(first_dataset)}"
    else:
        statistic = f"mean of {level_sections[0].name or 'the output'}"
    statistic = escape_control_characters(statistic)
    by = escape_control_characters(first_dataset.attrs["by"])

    estimates, lower, upper = intervals.T
    phrases = []
    for superlative, index in [("lowest", estimates.argmin()), ("highest", estimates.argmax())]:
        is_overlapping = (lower <= upper[index]) & (lower[index] <= upper)  # includes the level
        if is_overlapping.sum() != 1:
            continue
        section = level_sections[int(index)]
        if has_threshold:
            value_text = format_probability(*intervals[index])
        else:
            value_text = output_statistics.format_output_statistic(section.dataset, variable)
        phrases.append(f"{superlative} where {by} is {quote_name(section.level)}, at {value_text}")
    if phrases:
        return f"The {statistic} is {', and '.join(phrases)}."
    return f"The intervals do not show at which {by} the {statistic} is lowest or highest."


def _describe_candidates(
    sections: Sequence[Section], candidates: Sequence[list[str]], empty_text: str
) -> str:
    """Name the inputs in `candidates`, which has one list for each section.

    Sections with the same set of inputs share a sentence. `empty_text` replaces an empty list.
    """
    indices_by_input_set: dict[frozenset[str], list[int]] = {}
    for index, names in enumerate(candidates):
        indices_by_input_set.setdefault(frozenset(names), []).append(index)
    sentences = []
    for indices in indices_by_input_set.values():
        if len(indices_by_input_set) > 1:
            section_names = [escape_control_characters(sections[i].inline_name) for i in indices]
            scope = f" for {join_items(section_names, MAX_LISTED_PHRASES)}"
        else:
            scope = " throughout" if len(sections) > 1 else ""
        if any(sections[index].series is not None for index in indices):
            scope = f"{scope.removesuffix(' throughout')}, on average over the outputs"
        labels = [_format_input(sections[0].dataset, name) for name in candidates[indices[0]]]
        inputs_text = join_items(labels, MAX_LISTED_PHRASES, conjunction="or")
        sentences.append(f"{inputs_text or empty_text}{scope}.")
    return _join_output_sentences(sentences)


def _format_input(dataset: xr.Dataset, name: str) -> str:
    """Quote the input's name, and add any long name in parentheses."""
    long_name = get_title_attribute(dataset, "long_name", name)
    return format_with_units(quote_name(name), escape_control_characters(long_name))


def _describe_factor_prioritization(sections: Sequence[Section]) -> str:
    """Name the inputs that may have the largest first-order index, or return ""."""
    candidates = [significance.find_top_inputs(section.dataset, "S1") for section in sections]
    if not any(candidates):
        return ""
    repeats_ranking = len(sections) > 1 and all(
        set(names) == set(significance.find_top_inputs(section.dataset))
        for section, names in zip(sections, candidates, strict=True)
    )
    if repeats_ranking:
        text = "The same input, in each case."
    else:
        text = _describe_candidates(sections, candidates, empty_text="No one input")

    first_dataset = sections[0].dataset
    text += " Knowing it would remove the most variance"
    if len(sections) == 1 and len(candidates[0]) == 1:
        row = select_varied_inputs(first_dataset).loc[candidates[0][0]]
        text += f": {narrative.format_index(row, 'S1')}"
    text += "."
    by = first_dataset.attrs.get("by")
    if by is not None:
        text += f" That need not help to choose the {escape_control_characters(by)}."
    return text


def _describe_confidence(dataset: xr.Dataset) -> str:
    """State the largest unexplained fraction, the confidence level and the number of cautions.

    The fraction is omitted if a caution states it.
    """
    if has_sobol_terms(dataset):
        variable = "unexplained_high"
        opening = "The inputs leave at most"
    else:
        variable = "held_out_error"
        opening = "In cross-validation, the surrogate left"
    sentences = []
    max_fraction = float(dataset[variable].max())
    cautions = read_cautions(dataset)
    if not np.isnan(max_fraction) and all(
        caution.code != "much_unexplained" for caution in cautions
    ):
        max_percent = format_upper_percent(max_fraction)
        scope = " of any output" if dataset[variable].size > 1 else ""
        sentences.append(f"{opening} {max_percent} of the variance{scope} unexplained.")
    sentences.append(f"Ranges in brackets are {format_level(dataset)} confidence intervals.")
    caution_count = len(cautions)
    if caution_count == 1:
        sentences.append("Read the caution too.")
    elif caution_count > 1:
        sentences.append(f"Read the {caution_count} cautions too.")
    return " ".join(sentences)

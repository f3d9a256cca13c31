"""The findings for one output, as sentences.

Each claim must hold for every value in its confidence interval. So a sentence either quotes the
interval, or uses the bound that is least favorable to the claim.

`dataset` is the result for one output, and `table` is its `select_varied_inputs`.
"""

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import fields, fixing, output_statistics, reliability, significance
from salib_kernel.report.formatting import (
    Findings,
    drop_empty_findings,
    format_percent_interval,
    format_upper_percent,
    insert_findings,
    join_items,
    join_names,
    join_nonempty,
    quote_name,
)
from salib_kernel.report.sections import Section
from salib_kernel.results.ranking import (
    are_independent,
    build_interaction_table,
    get_interval,
    get_ranking_measure,
    has_sobol_terms,
    list_interval_names,
    replace_by_maxima,
    select_single_output,
    select_varied_inputs,
)
from salib_kernel.results.titles import describe_result_event, format_level

MAX_TOTAL_INDEX_SUM = 1.02  # a larger sum of total indices needs an explanation
MAX_LISTED_INPUTS = 6  # in the sentences on the ranking and on the trends
MAX_LISTED_INTERACTIONS = 3  # in a sentence; the table lists more

# The findings on a series that are those of its variance-weighted average.
_AVERAGED_HEADINGS = (
    "What drives it",
    "What drives the quantile",
    "What interacts",
    "What is unexplained",
)
# The interpretation of each measure.
_INDEX_TEMPLATES = frozendict(
    {
        "ST": "By its total index, which includes interactions, {name} accounts for {index}.",
        "shapley": "By its Shapley effect, {name} accounts for {index}.",
        "S1": "Knowing {name} alone explains {index}.",
        "delta": "Knowing {name} moves {index}.",
        "quantile_index": "Knowing {name} removes {index}.",
    }
)


def build_findings(result: xr.Dataset) -> Findings:
    """Return the findings for the one output of a `result` of `sobol` or `distribution`."""
    dataset = select_single_output(result)
    table = select_varied_inputs(dataset)
    findings = output_statistics.build_findings(dataset)
    undefined_reason = _explain_undefined_indices(dataset, table)
    if undefined_reason:
        return drop_empty_findings(findings | {"What drives it": undefined_reason})

    measure = get_ranking_measure(dataset)
    trends = _describe_trends(dataset, table)
    if has_sobol_terms(dataset):
        index_suffix = " of the variance"
        if "side" in dataset.attrs:
            event = escape_control_characters(describe_result_event(dataset, "is"))
            index_suffix += f" in whether {event}"
        findings |= {
            "What drives it": _describe_ranking(table, measure, index_suffix),
            "Which way they push": trends,
            "What can be fixed": fixing.describe_factor_fixing(dataset, table),
            "What interacts": _describe_interactions(dataset, table),
        }
    else:
        index_suffix = (
            f" of the error in predicting the {format_level(dataset, 'quantile')} quantile"
        )
        findings |= {
            "What drives it": _describe_ranking(table, measure, " of the output's distribution"),
            "What drives the quantile": _describe_ranking(table, "quantile_index", index_suffix),
            "Which way they push": trends,
        }
    return drop_empty_findings(findings | reliability.build_findings(dataset, table))


def build_section_findings(section: Section) -> Findings:
    """Return the findings for `section` that the overview does not already state."""
    findings = build_findings(section.dataset)
    findings.pop("The cases that count", None)
    if section.series is None:
        return findings
    return _add_series_findings(findings, section.dataset, section.series)


def _add_series_findings(findings: Findings, average: xr.Dataset, series: xr.Dataset) -> Findings:
    """Correct the `findings` on the `average` of a `series` for its individual outputs."""
    peak_finding = {"The limit": output_statistics.describe_peak_probability(series)}
    findings = drop_empty_findings(peak_finding) | findings
    table = select_varied_inputs(average)
    if _explain_undefined_indices(average, table):
        return findings

    for heading in findings.keys() & _AVERAGED_HEADINGS:
        text = findings[heading]
        findings[heading] = f"Averaged over the outputs, {text[0].lower()}{text[1:]}"
    if "What interacts" in findings:
        local_text = fields.describe_local_interactions(average, series)
        findings["What interacts"] = join_nonempty([findings["What interacts"], local_text])
    if "What can be fixed" in findings:
        findings["What can be fixed"] = fixing.describe_factor_fixing(series, table)
    ranking_sentences = [
        fields.describe_leading_inputs(series),
        fields.describe_local_effects(average, series),
    ]
    additions = {
        "When each input leads": join_nonempty(ranking_sentences),
        "Which way they push": _describe_trends(series, replace_by_maxima(table, series)),
    }
    next_heading = "What can be fixed" if has_sobol_terms(series) else "How precise this is"
    return insert_findings(findings, drop_empty_findings(additions), before=next_heading)


def format_index(row: pd.Series, measure: str, suffix: str = "") -> str:
    """Format the index `measure` in a table `row`, with its interval, as percentages."""
    estimate, lower, upper = row[list_interval_names(measure)]
    return format_percent_interval(estimate, lower, upper, suffix)


def describe_trend_subject(dataset: xr.Dataset) -> str:
    """Name the quantity to which the trends refer: the output, or the event's probability."""
    if "side" in dataset.attrs:
        return f"the probability of {escape_control_characters(describe_result_event(dataset))}"
    return "the output"


def _explain_undefined_indices(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    """State why the inputs cannot be ranked, or return "" if they can."""
    if table.empty:
        return "No input varies in these runs."
    if table[get_ranking_measure(dataset)].notna().any():
        return ""
    if get_interval(dataset, "probability").estimate in (0, 1):
        return "No input was found to take the output across the threshold."
    return "Its indices are undefined. The cautions say why."


def _describe_ranking(table: pd.DataFrame, measure: str, index_suffix: str) -> str:
    """Name the most important inputs by `measure`. `index_suffix` says what it is a fraction of."""
    significant = significance.select_significant_inputs(table, measure)
    if significant.empty:
        text = "These runs single out no input."
        max_upper_bound = table[f"{measure}_high"].max(skipna=False)
        if max_upper_bound < 1:
            max_percent = format_upper_percent(max_upper_bound)
            text += f" None accounts for more than {max_percent}{index_suffix}."
        return text

    candidates = significance.list_top_candidates(table, measure)
    if len(candidates) == 1:
        sentences = [f"{quote_name(candidates[0])} matters most."]
    else:
        sentences = [f"These runs do not settle which of {join_names(candidates)} matters most."]

    ranked = significant.sort_values(measure, ascending=False, kind="stable")
    top_row = ranked.iloc[0]
    top_name = quote_name(ranked.index[0])
    top_index = format_index(top_row, measure, index_suffix)
    sentences.append(_INDEX_TEMPLATES[measure].format(name=top_name, index=top_index))
    if measure != "shapley" and top_row["is_dependent"]:
        sentences.append("That includes the effect of the inputs that depend on it.")
    other_phrases = [
        f"{format_index(row, measure)} for {quote_name(name)}"
        for name, row in ranked.iloc[1:].iterrows()
        if row[measure] >= significance.MIN_IMPORTANT_INDEX
    ]
    if other_phrases:
        sentences.append(f"The same figure is {join_items(other_phrases, MAX_LISTED_INPUTS - 1)}.")
    if measure == "ST":
        sentences.append(f"Alone, {top_name} accounts for {format_index(top_row, 'S1')}.")
    return " ".join(sentences)


def _describe_trends(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    """State whether the output rises or falls with each of the most important inputs."""
    significant = significance.select_significant_inputs(table, get_ranking_measure(dataset))
    trends = significance.classify_trends(dataset, significant.index).iloc[:MAX_LISTED_INPUTS]
    if trends.empty:
        return ""
    phrases = [
        f"{trend} with {join_names(trends.index[trends == trend])}"
        for trend in significance.TRENDS
        if trend in trends.values
    ]
    sentences = []
    if phrases:
        sentences.append(f"On average, {describe_trend_subject(dataset)} {'; it '.join(phrases)}.")
    mixed_inputs = trends.index[trends == significance.MIXED_TREND]
    if not mixed_inputs.empty:
        sentences.append(f"The trend in {join_names(mixed_inputs)} {significance.MIXED_TREND}.")
    dependent_inputs = [name for name in trends.index if table["is_dependent"][name]]
    if dependent_inputs:
        names = join_names(dependent_inputs)
        sentences.append(f"For {names}, that includes the effect of dependent inputs.")
    return " ".join(sentences)


def _describe_interactions(dataset: xr.Dataset, table: pd.DataFrame) -> str:
    """List the largest significant interactions, or give a bound on all of them."""
    if len(table) < 2:
        return ""
    sentences = [_describe_additivity(table)] if are_independent(dataset) else []
    terms = build_interaction_table(dataset)
    listed_terms = significance.select_significant_interactions(terms).head(MAX_LISTED_INTERACTIONS)
    if not listed_terms.empty:
        terms_text = "; ".join(
            f"{join_names(term['members'])}, {format_index(term, 'S')}"
            for _, term in listed_terms.iterrows()
        )
        sentences.append(f"The largest interaction indices are: {terms_text}.")
        interacting_inputs = [name for members in listed_terms["members"] for name in members]
        if any(table["is_dependent"].get(name, False) for name in interacting_inputs):
            sentences.append(
                "These include the overlap of dependent inputs, which can be negative."
            )
    elif terms.empty:
        sentences.append("Interactions were not listed.")
    else:
        max_bound = np.abs(terms[["S_low", "S_high"]].to_numpy()).max()
        text = "No listed interaction is significant"
        if not np.isnan(max_bound):
            text += f", and none is larger than {format_upper_percent(max_bound)}"
        sentences.append(f"{text}.")
    return " ".join(sentences)


def _describe_additivity(table: pd.DataFrame) -> str:
    """State the sum of the first-order indices, with the sums of their bounds as its interval."""
    sums = table[list_interval_names("S1")].sum(skipna=False).clip(0, 1)
    text = f"The first-order indices add up to {format_index(sums, 'S1', ' of the variance')}."
    if table["ST"].sum() > MAX_TOTAL_INDEX_SUM:
        text += (
            " The total indices add up to over 100%, since an interaction counts for each of its "
            "inputs."
        )
    return text

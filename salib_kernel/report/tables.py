"""Tables of one output's indices, as cells of text for both the terminal and the HTML page.

With `plain_headers`, the columns are titled for readers who do not know the field's symbols.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import pandas as pd
import xarray as xr

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report import significance
from salib_kernel.report.formatting import (
    MAX_LISTED_PHRASES,
    format_probability,
    join_items,
    join_names,
)
from salib_kernel.report.narrative import describe_trend_subject
from salib_kernel.report.output_statistics import format_output_statistic
from salib_kernel.report.reliability import format_effective_sample_size
from salib_kernel.report.sections import Section
from salib_kernel.results.cautions import read_cautions
from salib_kernel.results.migration import predates_kernel_indices
from salib_kernel.results.ranking import (
    DECIMALS,
    UNANALYZED_KINDS,
    are_independent,
    build_input_table,
    build_interaction_table,
    get_interval,
    get_ranking_measure,
    has_sobol_terms,
    list_displayed_measures,
    list_interval_names,
    replace_by_maxima,
    select_varied_inputs,
)
from salib_kernel.results.titles import describe_result_event, format_level, get_title_attribute

MAX_INPUT_ROWS = 20  # an abridged table bounds any further inputs in its note
MAX_INTERACTION_ROWS = 10  # the header counts any further terms


class _MeasureColumn(NamedTuple):
    """The technical header, the plain header and the legend text of one measure."""

    header: str
    plain_header: str
    meaning: str


_MEASURE_COLUMNS = frozendict(
    S1=_MeasureColumn("S1", "First-order", "fraction of the variance due to the input alone"),
    ST=_MeasureColumn("ST", "Total", "with all its interactions"),
    shapley=_MeasureColumn(
        "Shapley", "Shapley effect", "with interactions and dependence divided among the inputs"
    ),
    delta=_MeasureColumn(
        "Delta", "Delta", "how far knowing the input moves the output's distribution"
    ),
    pawn=_MeasureColumn(
        "PAWN", "PAWN", "how far it typically moves the cumulative distribution function"
    ),
    quantile_index=_MeasureColumn(
        "Quantile", "Quantile", "how much it improves a prediction of the quantile"
    ),
)


@dataclass(frozen=True)
class TextTable:
    """A table of formatted cells.

    Attributes
    ----------
    headers
        The title of each column.
    rows
        The cells of each row.
    text_column_count
        The number of leading columns that are left-aligned text. The others are numbers.
    note
        Text to print below the table.
    """

    headers: list[str]
    rows: list[list[str]]
    text_column_count: int
    note: str = ""

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[str]], text_column_count: int) -> Self:
        """Build a table from the cells of each column, by header."""
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return cls(list(columns), rows, text_column_count)


def format_number(value: float) -> str:
    """Format an index to `DECIMALS` decimals, or as "n/a"."""
    return "n/a" if math.isnan(value) else f"{value:z.{DECIMALS}f}"


def format_estimate(estimate: float, lower: float, upper: float) -> list[str]:
    """Return the two cells for an estimate and its interval."""
    if math.isnan(upper - lower):
        return [format_number(estimate), ""]
    return [format_number(estimate), f"[{format_number(lower)}, {format_number(upper)}]"]


def format_interval_header(dataset: xr.Dataset) -> str:
    """Return the header of a column of intervals, such as "95% interval"."""
    return f"{format_level(dataset)} interval"


def build_legend(dataset: xr.Dataset, plain_headers: bool = False, with_trend: bool = True) -> str:
    """Explain the columns of `build_index_table`."""
    sentences = []
    if with_trend and dataset["direction"].notnull().any():
        has_several_events = dataset["n_used"].size > 1 and "side" in dataset.attrs
        subject = "the probability" if has_several_events else describe_trend_subject(dataset)
        sentences.append(f"Trend: what {subject} does as the input rises.")
    for measure in list_displayed_measures(dataset):
        header = _get_measure_header(measure, plain_headers)
        sentences.append(f"{header}: {_MEASURE_COLUMNS[measure].meaning}.")
    return " ".join(sentences)


def build_index_table(
    dataset: xr.Dataset,
    plain_headers: bool = False,
    abridge: bool = True,
    series: xr.Dataset | None = None,
) -> TextTable:
    """Tabulate the indices of each input, in rank order.

    Parameters
    ----------
    dataset
        The result for one output.
    plain_headers
        Use the plain headers, and omit the column "Kind".
    abridge
        Omit negligible inputs and those after `MAX_INPUT_ROWS`, and bound them in the note.
    series
        The result that `dataset` aggregates, if it does. The trends, the choice of rows and the
        note then hold for each of its outputs, and a last column gives the largest index.

    Returns
    -------
    TextTable
        It is empty if there are many inputs and none has a defined index.
    """
    table = build_input_table(dataset)
    measures = list_displayed_measures(dataset)
    if len(table) > MAX_INPUT_ROWS and table[measures].isna().all(axis=None):
        return TextTable([], [], text_column_count=0)
    maxima = table if series is None else replace_by_maxima(table, series)
    note = ""
    if abridge:
        maxima, note = _abridge_table(maxima, measures)
        table = table.loc[maxima.index]

    text_table = _build_text_columns(
        dataset if series is None else series, table, with_kind=not plain_headers
    )
    headers = text_table.headers
    rows = text_table.rows
    for measure in measures:
        headers += [_get_measure_header(measure, plain_headers), format_interval_header(dataset)]
        for cells, (_, row) in zip(rows, table.iterrows(), strict=True):
            cells += ["-", ""] if row["kind"] in UNANALYZED_KINDS else _format_cells(row, measure)
    if series is not None:
        measure = get_ranking_measure(dataset)
        headers.append(f"{_get_measure_header(measure, plain_headers)}, maximum")
        for cells, maximum in zip(rows, maxima[measure], strict=True):
            cells.append(format_number(maximum))
    return TextTable(headers, rows, text_table.text_column_count, note)


def build_first_order_table(dataset: xr.Dataset, plain_headers: bool = False) -> TextTable:
    """Tabulate `S1` beside `S1_kernel`, for which `build_index_table` would become too wide.

    The table is empty unless `dataset` has two separate estimates.
    """
    if not has_separate_kernel_indices(dataset):
        return TextTable([], [], text_column_count=0)
    table = select_varied_inputs(dataset)
    for name in list_interval_names("S1_kernel"):
        table[name] = dataset[name].to_series()
    table, _ = _abridge_table(table, [*list_displayed_measures(dataset), "S1_kernel"])

    interval_header = format_interval_header(dataset)
    surrogate_header = "First-order, surrogate" if plain_headers else "S1"
    kernel_header = "First-order, kernel" if plain_headers else "S1_kernel"
    headers = ["Input", surrogate_header, interval_header, kernel_header, interval_header]
    rows = [
        [
            escape_control_characters(name),
            *_format_cells(row, "S1"),
            *_format_cells(row, "S1_kernel"),
        ]
        for name, row in table.iterrows()
    ]
    note = "" if plain_headers else "S1 uses a surrogate of the model, and S1_kernel does not."
    return TextTable(headers, rows, text_column_count=1, note=note)


def has_separate_kernel_indices(dataset: xr.Dataset) -> bool:
    """Return whether `S1_kernel` is defined for any input, and is not a copy of `S1`."""
    return _has_surrogate_indices(dataset) and bool(dataset["S1_kernel"].notnull().any())


def describe_missing_kernel_indices(dataset: xr.Dataset) -> str:
    """State why `S1` has no `S1_kernel` beside it, or return "" if none is missing."""
    if not _has_surrogate_indices(dataset) or has_separate_kernel_indices(dataset):
        return ""
    if predates_kernel_indices(dataset):
        return "The version that saved this result gave no first-order index without a surrogate."
    return "The runs alone cannot give the first-order indices here, so all rely on a surrogate."


def build_term_table(dataset: xr.Dataset, plain_headers: bool = False) -> TextTable:
    """Tabulate the largest significant interaction terms."""
    terms = significance.select_significant_interactions(build_interaction_table(dataset))
    rows = []
    for term in terms.head(MAX_INTERACTION_ROWS).itertuples():
        label = " & ".join(map(escape_control_characters, term.members))
        rows.append([label, *format_estimate(term.S, term.S_low, term.S_high)])
    title = "Interaction" if are_independent(dataset) else "Interaction or overlap"
    if len(terms) > MAX_INTERACTION_ROWS:
        title += f" (top {MAX_INTERACTION_ROWS} of {len(terms)})"
    headers = [title, "Index" if plain_headers else "S", format_interval_header(dataset)]
    return TextTable(headers, rows, text_column_count=1)


def build_level_table(sections: Sequence[Section]) -> TextTable:
    """Compare the `sections` of one output, with one row for each level of `by`."""
    datasets = [section.dataset for section in sections]
    by = escape_control_characters(datasets[0].attrs["by"])
    columns = {
        by: [escape_control_characters(section.level) for section in sections],
        "What may matter most": [_format_top_candidates(dataset) for dataset in datasets],
        "Runs": [f"{int(dataset['n_used']):,}" for dataset in datasets],
        "Mean": [format_output_statistic(dataset, "output_mean") for dataset in datasets],
        "Quantile": [format_output_statistic(dataset, "output_quantile") for dataset in datasets],
    }
    if "side" in datasets[0].attrs:
        event = escape_control_characters(describe_result_event(datasets[0]))
        columns[f"Probability of {event}"] = list(map(_format_event_probability, datasets))
    nonempty_columns = {header: cells for header, cells in columns.items() if any(cells)}
    return TextTable.from_columns(nonempty_columns, text_column_count=2)


def format_unexplained_line(dataset: xr.Dataset) -> str:
    """Format those of the unexplained fraction and the noise fraction that are defined."""
    titles = {"unexplained": "Unexplained fraction", "noise": "Pure error of replicated runs"}
    entries = []
    for variable, title in titles.items():
        estimate, lower, upper = get_interval(dataset, variable)
        if not math.isnan(estimate):
            estimate_text, interval_text = format_estimate(estimate, lower, upper)
            entries.append(f"{title}: {estimate_text} {interval_text}".rstrip())
    return ". ".join(entries)


def format_sample_line(dataset: xr.Dataset) -> str:
    """State the number of runs, whether the inputs are independent, and any direct method."""
    size_text = f"{int(dataset['n_used']):,} runs"
    effective_size = format_effective_sample_size(dataset)
    if effective_size:
        size_text += f", effective sample size {effective_size}"
    phrases = [
        size_text,
        "independent inputs" if are_independent(dataset) else "dependent inputs",
    ]
    if dataset.attrs["method"] == "direct":
        phrases.append(name_direct_estimator(dataset))
    return ", ".join(phrases)


def name_direct_estimator(dataset: xr.Dataset) -> str:
    """Name the estimator of `method="direct"` in the version that computed `dataset`."""
    if predates_kernel_indices(dataset):
        return "kernel smoothing"
    return "backfitted local linear kernel regression"


def list_caution_texts(dataset: xr.Dataset) -> list[str]:
    """Return the text of each caution, with control characters escaped."""
    return [escape_control_characters(caution) for caution in read_cautions(dataset)]


def _has_surrogate_indices(dataset: xr.Dataset) -> bool:
    """Return whether `dataset` has a first-order Sobol' index that a surrogate gave."""
    if not has_sobol_terms(dataset) or dataset.attrs["method"] == "direct":
        return False
    return bool(dataset["S1"].notnull().any())


def _format_cells(row: pd.Series, measure: str) -> list[str]:
    return format_estimate(*(row[name] for name in list_interval_names(measure)))


def _get_measure_header(measure: str, is_plain: bool) -> str:
    column = _MEASURE_COLUMNS[measure]
    return column.plain_header if is_plain else column.header


def _build_text_columns(dataset: xr.Dataset, table: pd.DataFrame, with_kind: bool) -> TextTable:
    """Tabulate the name, long name, kind and trend of each input, without empty columns."""
    columns = {"Input": [escape_control_characters(name) for name in table.index]}
    long_names = [get_title_attribute(dataset, "long_name", name) for name in table.index]
    if any(long_names):
        columns["Meaning"] = list(map(escape_control_characters, long_names))
    if with_kind:
        columns["Kind"] = list(table["kind"])
    trends = significance.classify_trends(dataset, table.index)
    if not trends.empty:
        columns["Trend"] = [trends.get(name, "") for name in table.index]
    return TextTable.from_columns(columns, text_column_count=len(columns))


def _abridge_table(table: pd.DataFrame, measures: list[str]) -> tuple[pd.DataFrame, str]:
    """Return the rows of `table` to list, and a note on the others."""
    is_listed = (table[measures] >= significance.MIN_REPORTED_INDEX).any(axis=1)
    is_listed &= is_listed.cumsum() <= MAX_INPUT_ROWS
    if is_listed.any() and (~is_listed).sum() > 1:  # a note on one input would save no space
        return table[is_listed], _describe_omitted_inputs(table[~is_listed], measures)
    if len(table) > MAX_INPUT_ROWS:
        return table[:MAX_INPUT_ROWS], _describe_omitted_inputs(table[MAX_INPUT_ROWS:], measures)
    return table, ""


def _describe_omitted_inputs(table: pd.DataFrame, measures: list[str]) -> str:
    """Name the inputs in `table`, with the largest upper bound of their indices, rounded up."""
    upper_bounds = table[[f"{measure}_high" for measure in measures]].to_numpy()
    max_bound = upper_bounds[~table["kind"].isin(UNANALYZED_KINDS)].max(initial=0)
    text = f"{len(table):,} more {'input' if len(table) == 1 else 'inputs'}"
    if not math.isnan(max_bound):
        rounded_bound = max(math.ceil(max_bound * 10**DECIMALS), 1) / 10**DECIMALS
        text += f", with no index above {format_number(rounded_bound)}"
    return f"{text}: {join_names(table.index)}."


def _format_top_candidates(dataset: xr.Dataset) -> str:
    candidates = significance.find_top_inputs(dataset)
    if not candidates:
        return "not known"
    names = map(escape_control_characters, candidates)
    return join_items(names, MAX_LISTED_PHRASES)


def _format_event_probability(dataset: xr.Dataset) -> str:
    estimate, lower, upper = get_interval(dataset, "probability")
    return "" if math.isnan(estimate) else format_probability(estimate, lower, upper)

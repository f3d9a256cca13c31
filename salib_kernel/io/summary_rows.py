"""Detect rows of summary statistics below a table, which would be mistaken for extreme runs."""

import re
from itertools import takewhile

import numpy as np
import pandas as pd

from salib_kernel.io.cells import fold_text, format_cell, is_missing, is_number, parse_number

# Statistics are searched for in this many final rows.
MAX_FOOTER_ROWS = 20
# Limits on the rows and the columns that are summarized to recognize a statistic by its value.
MAX_SUMMARIZED_ROWS = 10_000
MAX_SUMMARIZED_COLUMNS = 6
# Columns in which a row must equal a statistic. In fewer, a run may equal the mean by chance.
MIN_MATCHING_COLUMNS = 3
# Tolerance of that comparison, relative to the standard deviation of the column.
RELATIVE_TOLERANCE = 1e-3

_STATISTIC_NAME_PATTERN = re.compile(
    r"((grand |sub)?totals?|sum|count|mean|average|avg|median|m(in|ax)(imum)?|var(iance)?|sd"
    r"|(std?|standard)\.? ?(dev(iation)?|err(or)?)?(\.[sp])?|summary|statistics):?"
)


def count_data_rows(cells: pd.DataFrame, decimal_mark: str | None) -> int:
    """Count the rows above any summary statistics, which are recognized by name or by value."""
    text_columns = (column for _, column in cells.items() if column.dtype.kind == "O")
    row_count = min(map(_find_footer_by_name, text_columns), default=len(cells))
    if row_count > MAX_SUMMARIZED_ROWS:
        return row_count
    return _find_footer_by_value(cells.iloc[:row_count], decimal_mark or ".")


def _find_footer_by_name(column: pd.Series) -> int:
    """Return the index of the first row that `column` names as a statistic, or its length."""
    tail = [format_cell(cell).strip() for cell in column.iloc[1:].tail(MAX_FOOTER_ROWS).fillna("")]
    is_statistic = [bool(_STATISTIC_NAME_PATTERN.fullmatch(fold_text(cell))) for cell in tail]
    is_numeric_column = is_number(format_cell(column.iloc[0]))
    for offset in np.flatnonzero(is_statistic).tolist():
        start = len(column) - len(tail) + offset
        if (column.iloc[:start] == column.iloc[start]).any():
            break  # A repeated word is a level, such as "max" for a type of pooling.
        footer = tail[offset:]
        if is_numeric_column:
            if not any(map(is_number, footer)):
                # Words directly above the footer, such as "P95", are statistics too.
                return start - _count_trailing_words(tail[:offset])
        else:
            # Among names or remarks, one such word is weak evidence unless others follow it.
            are_distinct = len(set(footer) - {""}) == len(footer)
            if are_distinct and np.mean(is_statistic[offset:]) >= 0.5:
                return start
    return len(column)


def _count_trailing_words(cells: list[str]) -> int:
    """Count the consecutive final cells that are neither numbers nor missing."""
    return len(list(takewhile(lambda cell: not (is_missing(cell) or is_number(cell)), cells[::-1])))


def _find_footer_by_value(cells: pd.DataFrame, decimal_mark: str) -> int:
    """Return the index of the first row that summarizes the rows above it, or the row count."""

    def parse_cell(cell: object) -> float | None:
        return parse_number(str(cell), decimal_mark if isinstance(cell, str) else ".")

    numeric_names = [name for name, cell in cells.iloc[0].items() if parse_cell(cell) is not None]
    values = cells[numeric_names[-MAX_SUMMARIZED_COLUMNS:]].map(parse_cell).to_numpy(float)
    if values.shape[1] < MIN_MATCHING_COLUMNS:
        return len(values)
    values = np.where(np.isfinite(values), values, np.nan)
    for start in range(max(len(values) - MAX_FOOTER_ROWS, MAX_FOOTER_ROWS), len(values)):
        if _is_summary(values[start:], values[:start]):
            return start
    return len(values)


def _is_summary(footer: np.ndarray, data: np.ndarray) -> bool:
    """Return whether `footer` starts with a statistic of `data`, and includes a moment of it.

    A row equals a statistic if it does so in all but at most one of its finite cells, and in at
    least `MIN_MATCHING_COLUMNS`.

    Parameters
    ----------
    footer : shape (footer_row_count, column_count)
    data : shape (n, column_count)
    """
    masked = np.ma.masked_invalid(data)
    standard_deviations = masked.std(axis=0, ddof=1).filled(np.nan)
    moments = [masked.sum(axis=0), masked.mean(axis=0), standard_deviations, masked.std(axis=0)]
    # A run may well equal one of these, so they count only above a row of moments.
    order_statistics = [
        masked.count(axis=0),
        masked.min(axis=0),
        np.ma.median(masked, axis=0),
        masked.max(axis=0),
    ]
    statistics = np.ma.stack([*moments, *order_statistics]).filled(np.nan)

    differences = np.abs(footer[:, None] - statistics)  # (row, statistic, column)
    match_counts = (differences < RELATIVE_TOLERANCE * standard_deviations).sum(axis=2)
    finite_counts = np.isfinite(footer).sum(axis=1, keepdims=True)
    equals_statistic = match_counts >= np.maximum(finite_counts - 1, MIN_MATCHING_COLUMNS)

    is_moment_row = equals_statistic[:, : len(moments)].any(axis=1)
    moment_values = footer[is_moment_row].ravel()
    moment_values = moment_values[np.isfinite(moment_values)]
    # The center point of a design also equals the mean, but consists of round numbers.
    unrounded_count = sum(float(f"{value:.3g}") != value for value in moment_values)
    return bool(equals_statistic[0].any() and unrounded_count >= MIN_MATCHING_COLUMNS)

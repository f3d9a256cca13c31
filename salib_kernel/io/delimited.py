"""Read text tables delimited by commas, semicolons, tabs, bars or whitespace."""

import re
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from salib_kernel.errors import InputError
from salib_kernel.io.cells import infer_decimal_mark, is_number
from salib_kernel.io.columns import ColumnParser
from salib_kernel.io.comments import (
    COMMENT_MARKER_PATTERN,
    are_markers_data,
    strip_trailing_comments,
)
from salib_kernel.io.layout import (
    HEAD_ROW_COUNT,
    MAX_EXCERPT_LENGTH,
    find_layout,
    select_modal_width_rows,
)
from salib_kernel.io.options import ReadOptions
from salib_kernel.io.table import FileTable
from salib_kernel.io.text import (
    DELIMITER_NAMES,
    WHITESPACE,
    iter_lines,
    iter_records,
    read_text,
    replace_whitespace_with_tabs,
    split_record,
)
from salib_kernel.io.text_header import split_head_records

# Enough cells to distinguish delimiters and decimal marks, however wide the rows are.
_SAMPLE_CELL_COUNT = 3000
# Limit on the leading comments and blank lines that are scanned in addition to the head rows.
_MAX_PREAMBLE_LINES = 50_000
# Arrow requires one block to hold a whole row.
_BLOCK_BYTES = 1 << 24
# A marked first cell that occurs this often among words is a level, not a comment.
_MIN_LEVEL_COUNT = 3
# Added to the score of a delimiter that splits the rows, so that a table of only words is split.
_MULTIPLE_COLUMN_BONUS = 0.01


def read_delimited(path: Path, options: ReadOptions) -> FileTable:
    """Read a text table. Its format is inferred from the first rows, and Arrow parses the rest."""
    text, notes = read_text(path, options.encoding)
    text = strip_trailing_comments(text.replace("\r\n", "\n").replace("\r", "\n"))

    lines = list(iter_lines(text, _count_preamble_lines(text) + HEAD_ROW_COUNT))
    has_comments = not are_markers_data(lines)

    def is_comment(line: str) -> bool:
        return has_comments and COMMENT_MARKER_PATTERN.match(line) is not None

    data_lines = [line for line in lines if not is_comment(line)]
    delimiter = options.delimiter or _infer_delimiter(data_lines, options.decimal)
    records = list(islice(iter_records(text, delimiter, has_comments=has_comments), len(lines)))
    comment_indices = {index for index, record in enumerate(records) if is_comment(record)}
    rows = split_head_records(records, comment_indices, delimiter)
    if any(len(row) > 1 and row[0] == "[run number]" and is_number(row[1]) for row in rows):
        raise InputError(
            "The file has one column per run. Save BehaviorSpace's table output instead."
        )

    layout = find_layout(rows, options.header_row, options.missing, comment_indices)
    start = layout.data_start
    if start >= len(rows):
        raise InputError("The file has a header but no rows of data.")
    data_cells = (*rows[i] for i in range(start, len(rows)) if i not in comment_indices)
    decimal_mark = options.decimal or infer_decimal_mark(
        islice(data_cells, _SAMPLE_CELL_COUNT), prefer_point=delimiter != ";"
    )
    parser = ColumnParser(decimal_mark, options.missing, notes + layout.notes)

    text = text[sum(map(len, records[:start])) :]
    cells = _parse_body(text, delimiter, len(layout.names), start + 1, parser.notes)
    if has_comments and ("#" in text or "%" in text):
        cells = _drop_comment_rows(cells, text, parser.notes)
    return FileTable.from_cells(
        cells, layout.names, parser, has_tentative_names=layout.has_tentative_names
    )


def _count_preamble_lines(text: str) -> int:
    """Count the blank lines and comments at the start of `text`."""
    lines = iter_lines(text, _MAX_PREAMBLE_LINES)
    return len(
        list(takewhile(lambda line: line == "\n" or COMMENT_MARKER_PATTERN.match(line), lines))
    )


def _infer_delimiter(lines: list[str], decimal_mark: str | None) -> str:
    """Return the delimiter that best splits `lines` into rows of numbers under a header."""
    candidates = list(DELIMITER_NAMES)
    if decimal_mark == "," and not any('"' in line for line in lines):
        candidates.remove(",")
    return max(candidates, key=lambda delimiter: _score_delimiter(lines, delimiter))


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[float, bool]:
    """Return the score of `delimiter` and, to break ties, whether it gives several columns.

    The score is the fraction of rows that have the modal width times the fraction of their cells
    that are numbers. If the first of those rows has no number it is the header, which is left out
    of the cells and doubles the score.
    """
    # Lines are split separately, so that a stray quotation mark affects only one.
    rows = [split_record(line, delimiter) for line in lines]
    body = select_modal_width_rows(rows)
    if not body:
        return 0.0, False
    has_header = not any(map(is_number, body[0]))
    data_rows = body[1:] if has_header and len(body) > 1 else body
    sample = list(
        islice(filter(None, chain.from_iterable(reversed(data_rows))), _SAMPLE_CELL_COUNT)
    )
    regular_fraction = len(body) / sum(map(any, rows))
    numeric_fraction = sum(map(is_number, sample)) / len(sample)
    has_several_columns = len(body[0]) > 1
    if has_several_columns:
        numeric_fraction += _MULTIPLE_COLUMN_BONUS
    score = regular_fraction * numeric_fraction
    if has_header:
        score *= 2
    return score, has_several_columns


def _parse_body(
    body: str, delimiter: str, width: int, first_row_number: int, notes: list[str]
) -> pd.DataFrame:
    """Split the text below the header into a frame of strings, indexed by row number.

    A row without `width` cells raises `InputError`, unless it is blank, a comment or a footer.
    Each footer is recorded in `notes`.
    """
    delimiter_name = DELIMITER_NAMES.get(delimiter, repr(delimiter))
    if delimiter == WHITESPACE:
        records = iter_records(body, delimiter, first_row_number)
        body = "\n".join(map(replace_whitespace_with_tabs, records)) + "\n"
        delimiter = "\t"

    cells, invalid_rows = _read_with_arrow(body, delimiter, width)
    row_count = len(cells) + len(invalid_rows)
    if '"' in body and row_count <= body.count("\n", 0, -1):
        # A quoted cell spans lines. Arrow, unlike `iter_records`, also pairs quotes in comments.
        records = iter_records(body, delimiter, first_row_number)
        if sum(1 for _ in records) != row_count:
            raise InputError("A comment has an unterminated quotation mark. Close or delete it.")
    invalid_indices = [row.number - 1 for row in invalid_rows]
    cells.index = first_row_number + np.delete(np.arange(row_count), invalid_indices)

    for row in invalid_rows:
        row_number = first_row_number + row.number - 1
        text = row.text.strip(f" \t{delimiter}")
        if not text or COMMENT_MARKER_PATTERN.match(text):
            continue
        is_footer = row.number > len(cells) and "\n" not in text and _is_prose(text, delimiter)
        if not is_footer:
            raise InputError(
                f"Row {row_number} has {row.actual_columns} values separated by {delimiter_name}, "
                f"but the other rows have {width}: {row.text[:MAX_EXCERPT_LENGTH]!r}. "
                "Correct or delete the row, or choose another --delimiter."
            )
        excerpt = text[:MAX_EXCERPT_LENGTH]
        notes.append(f"Skipped row {row_number} ({excerpt!r}), below the runs.")
    return cells


def _read_with_arrow(
    body: str, delimiter: str, width: int
) -> tuple[pd.DataFrame, list[pyarrow.csv.InvalidRow]]:
    """Return the rows that have `width` cells as a frame of strings, and a list of the others."""
    invalid_rows: list[pyarrow.csv.InvalidRow] = []

    def skip_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        invalid_rows.append(row)
        return "skip"

    names = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body.encode()),
        # Arrow numbers the rows only when it runs on one thread.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            ignore_empty_lines=False,
            newlines_in_values='"' in body,
            invalid_row_handler=skip_invalid_row,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    pandas_types = {pa.large_string(): pd.StringDtype("pyarrow")}
    return table.to_pandas(types_mapper=pandas_types.get), invalid_rows


def _drop_comment_rows(cells: pd.DataFrame, body: str, notes: list[str]) -> pd.DataFrame:
    """Drop the comments that have as many cells as the data, such as commented-out runs."""
    first_column = cells.iloc[:, 0].str.strip()
    marked_cells = first_column[first_column.str.startswith(("#", "%"))]
    unmarked_cells = first_column.drop(marked_cells.index)
    quoted_cells = {cell.strip() for cell in re.findall(r'\n"([#%][^"]*)', f"\n{body}")}
    is_text_column = not any(map(is_number, unmarked_cells.head(HEAD_ROW_COUNT)))

    def is_comment(cell: str, count: int) -> bool:
        marker = COMMENT_MARKER_PATTERN.match(cell)
        if not marker or cell in quoted_cells:
            return False
        content = cell[marker.end() :].strip()
        may_be_level = is_text_column and content and count >= _MIN_LEVEL_COUNT
        # If the content also occurs without a marker, these are commented-out runs of that level.
        return not may_be_level or (unmarked_cells == content).any()

    counts = marked_cells.value_counts()
    comment_cells = [cell for cell, count in counts.items() if is_comment(cell, count)]
    row_numbers = marked_cells.index[marked_cells.isin(comment_cells)]
    if row_numbers.size:
        excerpt = marked_cells[row_numbers[0]][:MAX_EXCERPT_LENGTH]
        remainder = f" and {row_numbers.size - 1} more" if row_numbers.size > 1 else ""
        notes.append(f"Skipped row {row_numbers[0]} ({excerpt!r}){remainder}, as comments.")
    return cells.drop(row_numbers)


def _is_prose(line: str, delimiter: str) -> bool:
    """Return whether fewer than half of the cells of `line` are numbers."""
    cells = line.split(delimiter)
    return 2 * sum(map(is_number, cells)) < len(cells)

"""Locate the header and the first data row among the first rows of a sheet or text file."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

import numpy as np

from salib_kernel.errors import InputError
from salib_kernel.io.cells import (
    is_missing,
    is_nan,
    is_number,
    normalize_text,
    parse_ungrouped_number,
)
from salib_kernel.io.text import Row

# Rows that are inspected: enough for the data rows to outnumber a long preamble.
HEAD_ROW_COUNT = 300
# Characters of a row that a note or error message quotes.
MAX_EXCERPT_LENGTH = 60
# With fewer rows, a run may be far from the others by chance.
MIN_SUBHEADER_ROW_COUNT = 15
# The further levels that a header may have.
MAX_SUBHEADER_ROW_COUNT = 3
# Fewer numbers such as 0.0 or 0.5 are too often those of a run.
MIN_SUBHEADER_CELL_COUNT = 3

# Any text in brackets, or a common unit symbol.
_UNIT_PATTERN = re.compile(
    r"[\[(].*[\])]|[-%]|°.|[kmcµM]?(m|g|s|N|Pa|W|J|Hz)([/^\d].*)?|K|h|deg|rad"
)


@dataclass(frozen=True)
class TableLayout:
    """The column names of a table, and the position of its data.

    Attributes
    ----------
    names
        One name per column, or "" for a column without one.
    data_start
        Index of the first data row, counted from 0.
    notes
        A note on the skipped rows, if there are any.
    has_tentative_names
        Whether the names come from a comment, or only number the columns.
    """

    names: list[str]
    data_start: int
    notes: list[str]
    has_tentative_names: bool


@dataclass(frozen=True)
class _RowSchema:
    """The `width` of the data rows, and the indices of their `numeric_columns`."""

    width: int
    numeric_columns: list[int]

    def select_numeric_cells(self, row: Row) -> Row:
        """Return the cells of `row` that lie in numeric columns."""
        return [row[index] for index in self.numeric_columns if index < len(row)]

    def count_values(self, row: Row) -> int:
        """Count the numbers and explicit NaNs in the numeric columns of `row`."""
        return sum(is_number(cell) or is_nan(cell) for cell in self.select_numeric_cells(row))

    def is_valid(self, row: Row) -> bool:
        """Return whether `row` has the full width, and no word in a numeric column."""
        return len(row) == self.width and all(
            is_number(cell) or is_missing(cell) for cell in self.select_numeric_cells(row)
        )

    def is_data(self, row: Row) -> bool:
        """Return whether `row` is valid, and has values in most of the numeric columns."""
        return self.is_valid(row) and 2 * self.count_values(row) > len(self.numeric_columns)


def select_modal_width_rows(rows: list[Row]) -> list[Row]:
    """Return the nonblank rows that have the most common number of cells."""
    nonblank_rows = [row for row in rows if any(row)]
    if not nonblank_rows:
        return []
    # Ties favor the later rows, since titles come first.
    width_counts = Counter(len(row) for row in reversed(nonblank_rows))
    modal_width, _ = width_counts.most_common(1)[0]
    return [row for row in nonblank_rows if len(row) == modal_width]


def find_layout(
    rows: list[Row],
    header_row: int | None,
    missing_tokens: Collection[str] = (),
    comment_indices: Collection[int] = (),
) -> TableLayout:
    """Find the header and the first data row, skipping titles, comments and a row of units.

    Parameters
    ----------
    rows
        The stripped cells of the first rows.
    header_row
        Row number of the header, counted from 1. 0 means no header, and None infers it.
    missing_tokens
        Additional cell values that mark a missing value.
    comment_indices
        Indices of the rows that are comments.
    """
    # A working copy of `rows`, in which whatever could be mistaken for names or data is masked.
    masked_rows = _mask_comments_and_missing(rows, comment_indices, missing_tokens)
    body = select_modal_width_rows(masked_rows)
    if not body:
        raise InputError("The file is empty.")
    width = len(body[0])
    numeric_columns = [j for j in range(width) if _is_numeric_column([row[j] for row in body])]
    schema = _RowSchema(width, numeric_columns)
    _mask_unit_rows(masked_rows, schema)

    # At most two of these are discarded below.
    data_indices = list(islice((i for i, row in enumerate(masked_rows) if schema.is_data(row)), 3))
    has_numeric_preamble = _has_numeric_preamble(masked_rows, data_indices, width)
    if has_numeric_preamble:
        preamble_length = data_indices.pop(0) + 1
        masked_rows[:preamble_length] = [[] for _ in range(preamble_length)]
    # A row 1, 2, 3, ... above a row of names is part of the preamble, and not the header.
    has_numbered_header = (
        header_row is None and not has_numeric_preamble and _has_numbered_header(body)
    )
    if has_numbered_header:
        data_indices = [i for i in data_indices if masked_rows[i] is not body[0]]

    header_index: int | None
    if header_row is not None:
        if header_row > len(rows):
            raise InputError(f"--header-row must be at most {len(rows)}, got {header_row}.")
        header_index = header_row - 1 if header_row else None
    elif has_numbered_header or not data_indices:
        header_index = masked_rows.index(body[0])
    else:
        # A comment that is a valid row is a commented-out run, and so not a candidate.
        candidates = {
            i: rows[i]
            for i in range(data_indices[0])
            if masked_rows[i] or (i in comment_indices and not schema.is_valid(rows[i]))
        }
        header_index = _choose_header(candidates, width, comment_indices)

    first_data_index = data_indices[0] if data_indices else 0
    data_start = _find_data_start(
        rows, masked_rows, schema, header_index, first_data_index, comment_indices
    )
    if header_index is None:
        names = [""] * width
    else:
        names = _parse_names(rows[header_index], header_index, masked_rows[data_start:], width)
    if header_index is not None and header_row is None:
        _reject_numeric_subheader(masked_rows[data_start:], data_start, schema)
    is_header_comment = header_row is None and header_index in comment_indices
    return TableLayout(
        names,
        data_start,
        notes=_describe_skipped_rows(rows[:data_start], header_index),
        has_tentative_names=has_numbered_header or is_header_comment,
    )


def _mask_comments_and_missing(
    rows: list[Row], comment_indices: Collection[int], missing_tokens: Collection[str]
) -> list[Row]:
    """Copy `rows`, with comments emptied and `missing_tokens` replaced by "nan"."""
    tokens = {token.casefold() for token in missing_tokens}
    masked_rows = []
    for index, row in enumerate(rows):
        cells = [] if index in comment_indices else row
        masked_rows.append(
            ["nan" if cell and cell.casefold() in tokens else cell for cell in cells]
        )
    return masked_rows


def _mask_unit_rows(rows: list[Row], schema: _RowSchema) -> None:
    """Replace the dimensionless unit 1 with "-" in rows of units below names, in place."""
    for previous_row, row in pairwise(filter(any, rows)):
        is_below_names = _count_words(schema.select_numeric_cells(previous_row)) > 0
        if is_below_names and _are_units(schema.select_numeric_cells(row)):
            row[:] = ["-" if is_number(cell) else cell for cell in row]


def _is_numeric_column(cells: list[str]) -> bool:
    """Return whether at least half of the cells that are not missing are numbers."""
    present_cells = [cell for cell in cells if not is_missing(cell)]
    number_count = sum(map(is_number, present_cells))
    # A column with values in at most a tenth of the rows is an annotation beside the table.
    is_populated = 10 * (number_count + sum(map(is_nan, cells))) > len(cells)
    return 2 * number_count >= len(present_cells) and is_populated


def _is_word(cell: str) -> bool:
    """Return whether `cell` could be a name: it has a letter, and is not a number or NaN."""
    return any(map(str.isalpha, cell)) and not (is_number(cell) or is_nan(cell))


def _count_words(row: Row) -> int:
    """Count the distinct cells that could be names."""
    return len(set(filter(_is_word, row)))


def _are_units(cells: Row) -> bool:
    """Return whether `cells` are units, including the unit 1, and not data with a stray word."""
    if any(cell.strip("[]()") != "1" for cell in cells if is_number(cell)):
        return False
    words = set(filter(_is_word, cells))
    return len(words) > 1 or any(map(_UNIT_PATTERN.fullmatch, words))


def _has_numeric_preamble(rows: list[Row], data_indices: list[int], width: int) -> bool:
    """Return whether a full row of names follows the first row of numbers, as after settings."""
    if len(data_indices) < 2 or width < 2:
        return False
    rows_between = rows[data_indices[0] + 1 : data_indices[1]]
    return any(_count_words(row) == width for row in rows_between)


def _has_numbered_header(body: list[Row]) -> bool:
    """Return whether the first row is the 0, 1, 2, ... or 1, 2, 3, ... of unnamed columns."""
    header = body[0]
    has_blank_corner = not header[0]
    names = header[1:] if has_blank_corner else header
    first_number = 1 if len(names) > 2 and names[0] == "1" else 0
    if len(header) < 2 or names != [str(first_number + j) for j in range(len(names))]:
        return False
    integer_counts = [
        sum(cell.lstrip("-").isdigit() for cell in column) for column in zip(*body, strict=True)
    ]
    has_distinct_labels = len({row[0] for row in body}) == len(body)
    has_index_column = has_blank_corner and has_distinct_labels and integer_counts[0] > 0
    # The first row is not data if it holds the only integer of some column.
    return has_index_column or (len(body) > 2 and 1 in integer_counts)


def _choose_header(
    candidates: dict[int, Row], width: int, comment_indices: Collection[int]
) -> int | None:
    """Return the index of the row that most resembles one distinct name per column, or None.

    `candidates` maps row indices to rows. Among equally good rows, the choice is the first row of
    the last block of nonblank rows or, among comments, the last one.
    """
    max_cell_count = max(
        (sum(map(bool, row)) for index, row in candidates.items() if index not in comment_indices),
        default=0,
    )

    def may_be_header(index: int) -> bool:
        row = candidates[index]
        if not _count_words(row):
            return False
        if index in comment_indices:
            is_setting = row[0].endswith(":") or "=" in row
            return len(row) == width and not is_setting and not is_number(row[0])
        # A row of the wrong length may be a faulty header, which `_parse_names` then rejects.
        has_plausible_width = len(row) == width or (len(row) > 1 and 3 * len(row) > width)
        return has_plausible_width and 2 * sum(map(bool, row)) >= max_cell_count

    def score_header(index: int) -> tuple[bool, bool, bool, int, int, int]:
        row = candidates[index]
        is_comment = index in comment_indices
        is_unit_row = all(_UNIT_PATTERN.fullmatch(cell) for cell in row if cell)
        blank_rows_above = sum(not any(candidates.get(i, [])) for i in range(index))
        return (
            len(row) == width,
            not is_unit_row,
            not is_comment,
            _count_words(row),
            blank_rows_above,
            index if is_comment else -index,
        )

    return max(filter(may_be_header, candidates), key=score_header, default=None)


def _find_data_start(
    rows: list[Row],
    masked_rows: list[Row],
    schema: _RowSchema,
    header_index: int | None,
    first_data_index: int,
    comment_indices: Collection[int],
) -> int:
    """Return the index at which the data start, including incomplete rows before the first run."""
    min_start = 0 if header_index is None else header_index + 1
    start = max(first_data_index, min_start)
    if header_index is not None:
        indices = (i for i in range(min_start, start) if schema.count_values(masked_rows[i]))
        start = next(indices, start)
    # A run with missing values may come first, and a blank row may be a failed run.
    while start > min_start and start - 1 not in comment_indices:
        row = masked_rows[start - 1]
        is_partial_run = schema.is_valid(row) and schema.count_values(row) and not _count_words(row)
        if any(rows[start - 1]) and not is_partial_run:
            break
        start -= 1
    return start


def _parse_names(header: Row, header_index: int, data_rows: list[Row], width: int) -> list[str]:
    """Return `width` names, or raise `InputError` if the header and the data differ in width."""
    names = [normalize_text(cell) for cell in header]
    name_count = _get_trimmed_length(names)
    length_counts = Counter(_get_trimmed_length(row) for row in data_rows if any(row))
    value_count = length_counts.most_common(1)[0][0] if length_counts else name_count
    if name_count < value_count or name_count > width:
        raise InputError(
            f"The header (row {header_index + 1}) has {name_count} names, but the rows below it "
            f"have {value_count} values, so the names cannot be matched to the columns. Check for "
            "a missing name or delimiter, or for decimal commas in a comma-separated file. "
            "Alternatively, pass --header-row 0 to name the columns x1, x2, ..."
        )
    return (names + [""] * width)[:width]


def _reject_numeric_subheader(rows: list[Row], first_index: int, schema: _RowSchema) -> None:
    """Raise `InputError` if one of the first data `rows` may be a further level of the header.

    Such a row holds labels where the others hold fractions, and is far from them: in one column if
    it repeats one number, and otherwise in most. `first_index` is the row index of the first.
    """
    candidates = list(
        takewhile(
            lambda row: schema.is_data(row) and _has_numeric_labels(row),
            rows[:MAX_SUBHEADER_ROW_COUNT],
        )
    )
    table = [row for row in rows[len(candidates) :] if schema.is_data(row)]
    for offset, candidate in enumerate(candidates):
        is_far = []
        for index in schema.numeric_columns:
            label = parse_ungrouped_number(candidate[index])
            numbers = np.array([parse_ungrouped_number(row[index]) for row in table], float)
            numbers = numbers[np.isfinite(numbers)]
            if candidate[index] and numbers.size >= MIN_SUBHEADER_ROW_COUNT and (numbers % 1).any():
                distance = abs(label - (numbers.max() + numbers.min()) / 2)
                is_far.append(distance > np.ptp(numbers))
        is_constant = len(set(filter(None, candidate))) == 1
        if (is_constant and any(is_far)) or 2 * sum(is_far) > len(is_far):
            excerpt = " ".join(candidate)[:MAX_EXCERPT_LENGTH]
            raise InputError(
                f"Row {first_index + offset + 1} ({excerpt!r}) is far from the rows below it, and "
                "may be a second header row. If so, delete it. If it is a run, give the row of the "
                "names with --header-row."
            )


def _has_numeric_labels(row: Row) -> bool:
    """Return whether `row` holds only digits, or several integers, or one number several times."""
    cells = list(filter(None, row))
    if all(cell.isdecimal() for cell in cells):
        return True
    numbers = np.array([parse_ungrouped_number(cell) for cell in cells], float)
    if numbers.size < MIN_SUBHEADER_CELL_COUNT or not (np.isfinite(numbers) & (numbers >= 0)).all():
        return False
    return not (numbers % 1).any() or not np.ptp(numbers)


def _get_trimmed_length(row: Row) -> int:
    """Return the length of `row` without its trailing blank cells."""
    return max((index + 1 for index, cell in enumerate(row) if cell), default=0)


def _describe_skipped_rows(rows: list[Row], header_index: int | None) -> list[str]:
    """Return a note on the nonblank `rows` other than the header, or no note if there are none."""
    skipped_indices = [i for i, row in enumerate(rows) if i != header_index and any(row)]
    if not skipped_indices:
        return []
    first_index, *other_indices = skipped_indices
    excerpt = " ".join(filter(None, rows[first_index]))[:MAX_EXCERPT_LENGTH]
    remainder = f" and {len(other_indices)} more above the runs" if other_indices else ""
    return [f"Skipped row {first_index + 1} ({excerpt!r}){remainder}."]

"""Split the first records of a text table into cells, with special rules for a header.

A header may be a comment, may use another delimiter than the data, may contain spaces in
whitespace-delimited names, and may lack a cell above a column of row names.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from salib_kernel.data.variables import has_identifier_name
from salib_kernel.io.cells import is_number, parse_ungrouped_number
from salib_kernel.io.comments import COMMENT_MARKER_PATTERN
from salib_kernel.io.layout import select_modal_width_rows
from salib_kernel.io.text import DELIMITER_NAMES, FIELD_PATTERN, WHITESPACE, Row, split_record

# A name with an optional unit in brackets, such as "Heat (K)".
_NAME_WITH_UNIT_PATTERN = re.compile(r"\S+(?: [(\[][^)\]]*[)\]])?")


def split_head_records(records: list[str], comment_indices: set[int], delimiter: str) -> list[Row]:
    """Split `records` into cells, so that any header has as many cells as the data if possible.

    Parameters
    ----------
    records
        The first records of the file.
    comment_indices
        Indices of the comments. They lose their marker, since one may contain the names.
    delimiter
        The field separator of the data.

    Returns
    -------
    One row of stripped cells per record.
    """
    rows = [
        [] if index in comment_indices else split_record(record, delimiter)
        for index, record in enumerate(records)
    ]
    body = select_modal_width_rows(rows)
    if not body:
        return rows
    data_record = records[rows.index(body[-1])]
    width = len(body[-1])
    has_run_numbers = len({row[0] for row in body if row[0].isdigit()}) == len(body)

    for index, record in enumerate(records):
        marker = COMMENT_MARKER_PATTERN.match(record) if index in comment_indices else None
        if marker:
            # Spaces replace the marker, to preserve the alignment of the columns.
            line = " " * marker.end() + record[marker.end() :]
        elif delimiter == WHITESPACE and rows[index] and not any(map(is_number, rows[index])):
            line = record
        else:
            continue
        candidates = list(_iter_header_splits(line, delimiter, data_record))
        if has_run_numbers:  # A bare marker may be the name of their column.
            candidates.append(split_record(record, delimiter))
        row = next((row for row in candidates if len(row) == width), candidates[0])
        if marker and row and not row[0]:
            row[0] = marker[0].strip()
        elif marker and len(comment_indices) == 1 and _is_marker_in_name(record, delimiter, body):
            row = split_record(record, delimiter)
        rows[index] = row

    body_start = next((index for index, row in enumerate(rows) if row is body[0]), 0)
    if body_start and body_start - 1 not in comment_indices:
        header = rows[body_start - 1]
        if _lacks_row_name_cell(header, body, data_record):
            header.insert(0, "")
    return rows


def _iter_header_splits(line: str, delimiter: str, data_record: str) -> Iterator[Row]:
    """Yield the possible splits of `line` into names, in order of preference."""
    yield [name.rstrip(",;") for name in split_record(line, delimiter)]
    if delimiter == WHITESPACE:
        yield re.split(r"\s{2,}|\t", line.strip())
        yield _NAME_WITH_UNIT_PATTERN.findall(line)
        # In fixed-width columns, each name starts at the same offset as its values.
        offsets = [match.start() for match in FIELD_PATTERN.finditer(data_record)][1:]
        if all(re.fullmatch(r" \S", line[offset - 1 : offset + 1]) for offset in offsets):
            yield [line[start:stop].strip() for start, stop in pairwise([0, *offsets, None])]
    for other_delimiter in DELIMITER_NAMES:
        yield split_record(line, other_delimiter)


def _is_marker_in_name(record: str, delimiter: str, body: list[Row]) -> bool:
    """Return whether the marker is part of the first name, as in ``# of trees`` or ``% cover``."""
    if delimiter == WHITESPACE:
        return False
    values = [parse_ungrouped_number(row[0]) or 0 for row in body]
    are_percentages = min(values) >= 0 and 1 < max(values) <= 100
    return (record.startswith("% ") and are_percentages) or record.startswith("# of ")


def _lacks_row_name_cell(header: Row, body: list[Row], data_record: str) -> bool:
    """Return whether `header` has no cell above the row names, as in R's ``write.table``."""
    width = len(body[0])
    row_names = [row[0] for row in body]
    if not header or len(header) != width - 1 or not all(header):
        return False
    if len(set(row_names)) < len(row_names):
        return False
    if not any(map(is_number, body[0])) or has_identifier_name(header[0], is_distinct=True):
        return False
    # R quotes row names, but not numbers.
    if data_record.startswith('"') and data_record.count('"') < 2 * width:
        return True
    are_increasing = all(map(str.isdecimal, row_names)) and row_names == sorted(row_names, key=int)
    are_words = not any(map(is_number, row_names))
    return len(header) > 1 and (are_increasing or are_words)

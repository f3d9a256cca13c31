"""Decode a text file, and split it into lines, records and cells."""

import csv
import gzip
import logging
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from bs4 import UnicodeDammit

from salib_kernel.errors import InputError
from salib_kernel.io.cells import is_number
from salib_kernel.io.comments import COMMENT_MARKER_PATTERN

type Row = list[str]

# The delimiter that stands for any run of spaces and tabs.
WHITESPACE = " "
# The delimiters that are detected, in order of preference, with their names for messages.
DELIMITER_NAMES = frozendict(
    {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", WHITESPACE: "spaces"}
)
# One cell of a whitespace-delimited line, which may contain spaces if it is quoted.
FIELD_PATTERN = re.compile(r'(?:"[^"]*")+|[^ \t]+')

# The encodings that spreadsheets write when there is no byte-order mark.
_DEFAULT_ENCODINGS = ("utf-8", "windows-1252")
# Binary formats, and UTF-16 without a byte-order mark, have a NUL within this many characters.
_SIGNATURE_LENGTH = 16
_LINE_PATTERN = re.compile(r"[^\n]*\n|[^\n]+")

# `read_text` reports a decoding failure itself.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_text(path: Path, encoding: str | None = None) -> tuple[str, list[str]]:
    """Decode a text file, which is decompressed first if its name ends in ``.gz``.

    Returns
    -------
    text
        The content.
    notes
        One note if the file was not in `encoding` (by default, a UTF encoding), else none.
    """
    data = path.read_bytes()
    if path.suffix.lower() == ".gz":
        data = gzip.decompress(data)
    declared_encodings = [encoding] if encoding else []
    decoded = UnicodeDammit(data, declared_encodings, user_encodings=list(_DEFAULT_ENCODINGS))
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or "\0" in text[:_SIGNATURE_LENGTH]:
        raise InputError(
            "The file is not text in a known encoding. Pass --encoding, or give the file the "
            "extension of its format (such as .xlsx, .parquet or .nc)."
        )
    detected_encoding = decoded.original_encoding or ""
    if detected_encoding.startswith((encoding or "utf").lower()):
        return text, []
    return text, [
        f"Read {path.name} as {detected_encoding}. If its text looks wrong, name another "
        "--encoding."
    ]


def iter_lines(text: str, max_line_count: int | None = None) -> Iterator[str]:
    """Yield the lines of `text` lazily, with their line feeds."""
    return (match[0] for match in islice(_LINE_PATTERN.finditer(text), max_line_count))


def iter_records(
    text: str, delimiter: str, first_row_number: int = 1, *, has_comments: bool = True
) -> Iterator[str]:
    """Yield the text of each row, which spans several lines if a quoted cell does.

    Parameters
    ----------
    text, delimiter
        The table and its field separator.
    first_row_number
        The number of the first row, for the error that an unterminated quote raises.
    has_comments
        Whether a line that starts with a comment marker is a comment, whose quotes are ignored.
    """
    lines = iter_lines(text)
    record_lines: list[str] = []

    def consume_lines(first_line: str) -> Iterator[str]:
        for line in chain([first_line], lines):
            record_lines.append(line)
            yield line

    for row_number, line in enumerate(lines, first_row_number):
        if '"' not in line or (has_comments and COMMENT_MARKER_PATTERN.match(line)):
            yield line
            continue
        record_lines.clear()
        reader = csv.reader(
            consume_lines(line), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            next(reader)
            is_unterminated = _encloses_data_rows(record_lines, delimiter)
        except csv.Error:
            is_unterminated = len(record_lines) > 1
        if is_unterminated:
            raise InputError(
                f"Row {row_number} has an unterminated quotation mark, which encloses the rows "
                "below it. Close or delete the mark."
            )
        yield "".join(record_lines)


def split_record(record: str, delimiter: str) -> Row:
    """Return the stripped cells of one record."""
    if delimiter == WHITESPACE:
        record = replace_whitespace_with_tabs(record)
        delimiter = "\t"
    (row,) = csv.reader([record], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in row]


def replace_whitespace_with_tabs(record: str) -> str:
    """Convert a whitespace-delimited record to a tab-delimited one."""
    record = record.strip()
    if record.isascii() and '"' not in record:
        return "\t".join(record.split())
    return "\t".join(FIELD_PATTERN.findall(record))


def _encloses_data_rows(record_lines: list[str], delimiter: str) -> bool:
    """Return whether two stray quotation marks have paired up around complete rows of data."""
    delimiter_count = record_lines[0].count(delimiter)
    if not delimiter_count:
        return False
    if any(line.count(delimiter) != delimiter_count for line in record_lines):
        return False
    inner_cells = (*line.split(delimiter) for line in record_lines[1:-1] if '"' not in line)
    return any(map(is_number, inner_cells))

"""Recognize comments in a text table: text after ``#`` or ``%``, as `numpy.loadtxt` skips it."""

import re

from salib_kernel.io.cells import SPREADSHEET_ERRORS

# A spreadsheet error such as #N/A starts with a comment marker, but is a value.
_ERROR_NAMES = "|".join(re.escape(error[1:]) for error in SPREADSHEET_ERRORS)
# The marker that starts a comment line.
COMMENT_MARKER_PATTERN = re.compile(rf"[ \t]*(?:#(?!(?i:{_ERROR_NAMES}))|%)+")
# A marker that follows a digit or whitespace, with the remainder of its line.
_TRAILING_COMMENT_PATTERN = re.compile(rf"[#%](?<=[\d \t].)(?!(?i:{_ERROR_NAMES}))[^\r\n]*")
# A line that contains only numbers and delimiters.
_NUMERIC_ROW_PATTERN = re.compile(r"[-+\d.,;|eE \t]*\d\.?[ \t]*")
# A marker between spaces, followed by text that starts with a letter and contains no delimiter.
_PROSE_COMMENT_PATTERN = re.compile(r'(?<=[ \t])[#%] [^\W\d][^,;|\t"]*')

# If markers are data, at most one line in this many lacks a marker.
_LINES_PER_UNMARKED_LINE = 20
# If markers are data, this many final lines all have a letter or digit directly after the marker.
_TAIL_LINE_COUNT = 20


def are_markers_data(lines: list[str]) -> bool:
    """Return whether nearly every line starts with a marker, as runs named #1, #2, ... do."""
    markers = [COMMENT_MARKER_PATTERN.match(line) for line in lines if line.strip()]
    if markers.count(None) > max(1, len(markers) / _LINES_PER_UNMARKED_LINE):
        return False
    tail_markers = markers[1:][-_TAIL_LINE_COUNT:]
    return bool(tail_markers) and all(map(_is_label_prefix, tail_markers))


def strip_trailing_comments(text: str) -> str:
    """Remove comments that follow the last number of a row. ``12 %`` and ``bay #2`` are values."""
    if "#" not in text and "% " not in text:
        return text

    def replace_comment(match: re.Match[str]) -> str:
        line_start = text.rfind("\n", 0, match.start()) + 1
        row = text[line_start : match.start()]
        if COMMENT_MARKER_PATTERN.match(row) or not row.rstrip()[-1:].isdigit():
            return match[0]
        follows_numbers = match[0].startswith("#") and _NUMERIC_ROW_PATTERN.fullmatch(row)
        if follows_numbers or _PROSE_COMMENT_PATTERN.fullmatch(text, match.start(), match.end()):
            return ""
        return match[0]

    return _TRAILING_COMMENT_PATTERN.sub(replace_comment, text)


def _is_label_prefix(marker: re.Match[str] | None) -> bool:
    """Return whether there is a marker, and a letter or digit directly follows it."""
    return marker is not None and marker.string[marker.end() : marker.end() + 1].isalnum()

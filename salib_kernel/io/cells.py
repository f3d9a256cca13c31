"""Interpret the text of one cell as a number, a missing value or a word."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from salib_kernel.data.containers import decode_bytes
from salib_kernel.errors import InputError

# Error values of English and German spreadsheets. Like the tokens below, they are casefolded.
SPREADSHEET_ERRORS = frozenset(
    ["#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv", "#wert!", "#zahl!"]
)
# Spellings of NaN in program output. The last three come from older Windows programs.
NAN_TOKENS = frozenset(["na", "n/a", "<na>", "nan", "-nan", "-nan(ind)", "-1.#ind", "1.#qnan"])
# Missing values in a numeric column, but possible levels of a categorical one ("NA", "None").
NULL_TOKENS = NAN_TOKENS | {"n.a.", "null", "none", "?", "-", "."}
# Every cell that is missing in a numeric column.
MISSING_TOKENS = SPREADSHEET_ERRORS | NULL_TOKENS | {""}

# The thousands separator that goes with each decimal mark. Spaces and apostrophes go with both.
_THOUSANDS_SEPARATORS = frozendict({".": ",", ",": "."})
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
_TYPOGRAPHIC_MINUS_SIGNS = "\N{MINUS SIGN}\N{EN DASH}"

# A negative number written as (12), as 12-, or with a typographic minus sign.
_NEGATIVE_PATTERN = re.compile(rf"\((.+)\)|(.+)-|[{_TYPOGRAPHIC_MINUS_SIGNS}](.+)")
_INFINITY_PATTERN = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
# The syntax of a number under each decimal mark.
_NUMBER_PATTERNS = frozendict(
    {
        mark: re.compile(
            rf"[+-]?(?=\{mark}?\d)"  # sign, and at least one digit
            rf"([1-9]\d{{0,2}}([{separator} {_APOSTROPHES}]\d{{3}})+|\d*)"  # integer part
            rf"(\{mark}\d*)?"  # fractional part
            r"([eE][+-]?\d+|[dD][+-]\d+)?"  # exponent, which Fortran writes as in 1.0D+03
        )
        for mark, separator in _THOUSANDS_SEPARATORS.items()
    }
)
# Translation tables from the syntax of each decimal mark to that of `float`.
_FLOAT_TRANSLATIONS = frozendict(
    {
        mark: str.maketrans(f"{mark}dD", ".ee", f"{separator} {_APOSTROPHES}")
        for mark, separator in _THOUSANDS_SEPARATORS.items()
    }
)
# Python's repr of an array, list, tuple or NumPy scalar that holds one number.
_SINGLETON_PATTERN = re.compile(
    r"(?:(?:array|tensor|np\.\w+)\(|[\[{]|\((?=.*,\)))\[* *([^\s,()\[\]]+) *,?[\])}]+"
)
_QUANTITY_PATTERN = re.compile(
    r"(?P<currency>[$€£¥]?) ?"
    rf"(?P<number>[-+({_TYPOGRAPHIC_MINUS_SIGNS}]?[\d.,][\d.,' ]*?\)?) ?"
    r"(?P<unit>(?:[^\W\d]|[%°$€£¥])\S*)?"
)


class Quantity(NamedTuple):
    """The text of a cell, split into its `number` and its `unit` or currency."""

    number: str
    unit: str


def normalize_text(text: str) -> str:
    """Compose accents, and collapse whitespace and the NUL padding of fixed-width exports."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\0", " ").split())


def fold_text(text: str) -> str:
    """Return a key that ignores case, character width, underscores and a final period."""
    folded = unicodedata.normalize("NFKC", text).casefold().replace("_", " ")
    return " ".join(folded.split()).removesuffix(".")


def format_cell(cell: object) -> str:
    """Return a typed cell as the text of a name or level, so that 3.0 becomes "3"."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(decode_bytes(cell))


def is_missing(text: str) -> bool:
    """Return whether `text` is a missing value in a numeric column."""
    token = text.strip().casefold()
    return token in MISSING_TOKENS or _unwrap_singleton(token) == "nan"


def is_nan(text: str) -> bool:
    """Return whether `text` denotes a failed result, which a title or a unit never does."""
    token = text.casefold()
    return token in NAN_TOKENS or token in SPREADSHEET_ERRORS


def is_number(text: str) -> bool:
    """Return whether `text` is a number under either decimal mark."""
    return any(parse_number(text, mark) is not None for mark in _NUMBER_PATTERNS)


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Return the value of `text` under `decimal_mark`, or None if it is not a number.

    >>> parse_number("1.234,5", ","), parse_number("(12)", "."), parse_number("1,5", ".")
    (1234.5, -12.0, None)
    """
    text = _unwrap_singleton(unicodedata.normalize("NFKC", text).strip())
    sign = 1.0
    negative_match = _NEGATIVE_PATTERN.fullmatch(text)
    if negative_match:
        sign = -1.0
        text = negative_match[negative_match.lastindex or 0]
    if _NUMBER_PATTERNS[decimal_mark].fullmatch(text):
        return sign * float(text.translate(_FLOAT_TRANSLATIONS[decimal_mark]))
    if _INFINITY_PATTERN.fullmatch(text):
        return sign * float(text)
    return None


def parse_ungrouped_number(text: str) -> float | None:
    """Parse a number without thousands separators, in which either mark is the decimal mark."""
    return parse_number(text.replace(",", "."), ".")


def split_quantity(text: str) -> Quantity | None:
    """Split a number from its unit or currency, or return None if `text` lacks either.

    >>> split_quantity("12 kg")
    Quantity(number='12', unit='kg')
    """
    match = _QUANTITY_PATTERN.fullmatch(text)
    if match is None:
        return None
    unit = match["currency"] + (match["unit"] or "")
    if unit and is_number(match["number"]):
        return Quantity(match["number"], unit)
    return None


def infer_decimal_mark(cells: Iterable[str], *, prefer_point: bool) -> str | None:
    """Infer the decimal mark by a majority vote of the cells that are valid under only one.

    Parameters
    ----------
    cells
        Cell texts. ``1,234`` and ``1.234`` are valid under both marks, and do not vote.
    prefer_point
        Whether a cell such as ``1.234`` implies a decimal point when no cell votes.

    Returns
    -------
    "." or ",", or None if `cells` do not determine the mark.
    """
    votes = dict.fromkeys(_NUMBER_PATTERNS, 0)
    has_ambiguous_point = False
    for cell in cells:
        quantity = split_quantity(cell)
        number = quantity.number if quantity else cell
        valid_marks = [mark for mark in votes if parse_number(number, mark) is not None]
        if len(valid_marks) == 1:
            votes[valid_marks[0]] += 1
        elif len(valid_marks) == 2 and "." in number:
            has_ambiguous_point = True
    if any(votes.values()):
        return max(votes, key=lambda mark: votes[mark])
    return "." if has_ambiguous_point and prefer_point else None


def require_unambiguous_number(cell: str, column_name: object) -> None:
    """Raise `InputError` if the value of `cell` depends on the decimal mark."""
    point_value = parse_number(cell, ".")
    comma_value = parse_number(cell, ",")
    if point_value is not None and comma_value is not None and point_value != comma_value:
        raise InputError(
            f"Column {column_name!r} contains {cell!r}, which may mean {point_value:g} or "
            f"{comma_value:g}, and no other number in the file determines the decimal mark. "
            "Pass --decimal point or --decimal comma."
        )


def _unwrap_singleton(text: str) -> str:
    """Return the element of a one-element container such as ``[12]``, or else `text`."""
    match = _SINGLETON_PATTERN.fullmatch(text)
    return match[1] if match else text

"""Interpret the cells of a column as dates."""

import calendar
import datetime
import re

import pandas as pd

from salib_kernel.errors import InputError
from salib_kernel.io.times import parse_time

# A column with no more distinct cells may hold levels such as 10-20-10, or versions such as 1.2.10.
MAX_CODE_COUNT = 20
# Two-digit years that span more may lie in two centuries, or be the days of a year-first format.
MAX_SHORT_YEAR_SPAN = pd.Timedelta(days=25 * 365)
# Days that fall in this many months are hardly ever consecutive numbers within that span.
MIN_DISTINCT_MONTHS = 4
# A number among dates is a serial number only within this distance of them, unlike -999 or 0.
MAX_SERIAL_DISTANCE = pd.Timedelta(days=366)
# The serial number of a day in the year 2173. Far larger numbers overflow a duration.
MAX_SERIAL_NUMBER = 100_000

# Day 0 of the serial numbers in the 1900 and the 1904 date systems of spreadsheets.
_SERIAL_EPOCHS = pd.to_datetime(["1899-12-30", "1904-01-01"], utc=True)
# Punctuation separates two fields, and so does a change between digits and letters: 01Mar2024.
_SEPARATOR = r"(?:[-/., ]+|(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d))"
# An optional weekday, three fields that are numbers or a month's name, and an optional time.
_DATE_PATTERN = re.compile(
    r"(?:[a-z]{3,9},? )?"
    rf"((?:\d{{1,4}}|[a-z]{{3,9}}){_SEPARATOR}(?:\d\d?|[a-z]{{3,9}}){_SEPARATOR}\d{{1,4}})"
    r"(?:(?:[T:]|,? (?:at )?)(\d.*))?",
    re.IGNORECASE,
)
# The format of ctime and date(1), in which the time precedes the year: Wed Jan 31 07:29:00 2024.
_CTIME_PATTERN = re.compile(r"^([a-z]{3} [a-z]{3} +\d\d?) (\d\d?:.+) (\d{4})$", re.IGNORECASE)
# Other years than 1900 to 2199 suggest codes.
_YEAR = r"((?:19|2[01])\d\d)"
_MONTH = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:], "Sept"])
# Each spelling of a period, and its first day. The year leads, so no two fields can be swapped.
_PERIOD_TEMPLATES = frozendict(
    {
        rf"{_YEAR}[-/](\d\d)": r"\1 \2 1",
        rf"{_YEAR}-?M(\d\d?)": r"\1 \2 1",
        rf"{_YEAR}[-/ ]?({_MONTH})": r"\1 \2 1",
        rf"(\d\d[-/]|(?:{_MONTH})[-/ ]?){_YEAR}": r"\2 \1 1",
        rf"{_YEAR}[- ]?W(\d\d?)": r"\1 W \2 1",
        rf"{_YEAR}-?W(\d\d)-?([1-7])": r"\1 W \2 \3",
    }
)
_SHORT_MONTH_PATTERNS = (
    re.compile(rf"(?P<month>{_MONTH})[-/ ]?(?P<number>\d\d?)", re.IGNORECASE),
    re.compile(rf"(?P<number>\d\d?)[-/ ](?P<month>{_MONTH})", re.IGNORECASE),
)
_QUARTER_MONTHS = frozendict(Q1="Jan", Q2="Apr", Q3="Jul", Q4="Oct")
# Text after a date that starts like this is a time, and not the suffix of a label.
_TIME_PREFIX_PATTERN = re.compile(r"\d\d?[-:.h]\d")
# The orders of the three fields, with four-digit and with two-digit years.
_LONG_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%Y %b %d", "%d %b %Y", "%b %d %Y")
_ISO_WEEK_FORMAT = "%G W %V %u"
_SHORT_FORMATS = ("%d %m %y", "%m %d %y", "%d %b %y", "%b %d %y")


def parse_date_cells(distinct_cells: pd.Index, column_name: object) -> pd.Series:
    """Return the UTC date of each of `distinct_cells` that is one, indexed by cell.

    A cell may be a typed date, text, or a spreadsheet's serial number near the other dates. Raise
    `InputError` if the order of the fields or the century is ambiguous, or a time is invalid.
    """
    typed_cells = [cell for cell in distinct_cells if isinstance(cell, datetime.date)]
    dates = pd.Series(pd.to_datetime(typed_cells, utc=True), pd.Index(typed_cells, object))
    texts = [cell for cell in distinct_cells if isinstance(cell, str)]
    fields = {
        text: match.groups("")
        for text in texts
        if (match := _DATE_PATTERN.fullmatch(_CTIME_PATTERN.sub(r"\1 \3 \2", text)))
    }
    # A period among full dates is a truncated cell, and not the first day of that period.
    if not fields and dates.empty:
        fields = _split_periods(texts) or _split_short_months(texts, column_name)
    if fields:
        table = pd.DataFrame(fields.values(), list(fields), ["day", "time"])
        days = _parse_days(table["day"], column_name)
        table = table[table["day"].isin(days.index)]
        if not table.empty:
            text_dates = table["day"].map(days) + _parse_times(table["time"], column_name)
            dates = pd.concat([dates, text_dates.dropna()])
    if dates.empty:
        return dates
    return pd.concat([dates, _parse_serial_numbers(distinct_cells.drop(dates.index), dates)])


def _split_periods(texts: list[str]) -> dict[str, tuple[str, ...]]:
    """Return the first day and an empty time for each week, month or quarter in `texts`."""
    periods: dict[str, tuple[str, ...]] = {}
    for text in filter(re.compile(_YEAR).search, texts):
        period = re.sub(r"Q[1-4]", lambda match: _QUARTER_MONTHS[match[0]], text.upper())
        for pattern, template in _PERIOD_TEMPLATES.items():
            if match := re.fullmatch(pattern, period, re.IGNORECASE):
                periods[text] = (match.expand(template), "")
    # Seasons and fiscal years, such as 2010-11, end in the next year.
    if all(text[:4].isdigit() and text[5:] == str(int(text[:4]) + 1)[2:] for text in periods):
        return {}
    return periods


def _split_short_months(texts: list[str], column_name: object) -> dict[str, tuple[str, ...]]:
    """Return the first day and an empty time for each month such as Mar-24 in `texts`.

    If the number may be a day instead, raise `InputError`, unless the cells are few enough to be
    levels.
    """
    fields = pd.Series(
        {
            text: f"{match['month'][:3]} {match['number']:0>2}"
            for pattern in _SHORT_MONTH_PATTERNS
            for text in texts
            if (match := pattern.fullmatch(text))
        }
    )
    months = pd.to_datetime(fields, format="%b %y", errors="coerce").dropna()
    if 2 * len(months) <= len(texts):
        return {}
    years = months.dt.year
    is_series = years.nunique() == 1 or (
        years.nunique() == years.max() - years.min() + 1
        and months.dt.month.nunique() >= MIN_DISTINCT_MONTHS
    )
    if is_series and months.max() - months.min() <= MAX_SHORT_YEAR_SPAN:
        return {text: (f"{month:%F}", "") for text, month in zip(months.index, months, strict=True)}
    if len(texts) <= MAX_CODE_COUNT:
        return {}
    raise InputError(
        f"Column {column_name!r} contains dates such as {months.index[0]!r}, in which the number "
        "may be a day or a year of either century. Write them as 2024-03 or 2024-03-24, or omit "
        "the column with --exclude."
    )


def _parse_times(texts: pd.Series, column_name: object) -> pd.Series:
    """Return each of `texts` as a duration from midnight UTC, or NaT if it is a label's suffix."""
    times = {text: parse_time(text or "00:00") for text in texts.unique().tolist()}
    for text, time in times.items():
        if time is None and _TIME_PREFIX_PATTERN.match(text):
            raise InputError(
                f"Column {column_name!r} contains {texts.index[texts == text][0]!r}, whose time "
                "of day or time zone is invalid or ambiguous. Write it as 2024-01-31 13:05+01:00, "
                "pass --kind NAME=categorical if it is a label, or omit the column with --exclude."
            )
    return texts.map(pd.Series(times, dtype="timedelta64[us]"))


def _parse_days(texts: pd.Series, column_name: object) -> pd.Series:
    """Map each distinct text to midnight UTC, in the one format that fits the most of `texts`."""
    short_formats = _SHORT_FORMATS if len(texts) > MAX_CODE_COUNT else ()
    formats = (*_LONG_FORMATS, _ISO_WEEK_FORMAT, *short_formats)
    fields = pd.Series(texts.unique(), texts.unique())
    # One space separates the fields, and a month's name keeps three letters.
    fields = fields.str.findall(r"\d+|(?<![^\W\d])[^\W\d]{1,3}").str.join(" ")
    candidates = {
        date_format: pd.to_datetime(fields, format=date_format, errors="coerce", utc=True).dropna()
        for date_format in formats
    }
    best_format = max(formats, key=lambda date_format: len(candidates[date_format]))
    dates = candidates[best_format]
    if 2 * len(dates) <= len(fields):  # Some codes are valid dates by chance.
        return dates.head(0)
    tied_candidates = (other for other in candidates.values() if len(other) == len(dates))
    if not all(map(dates.equals, tied_candidates)):
        cause = "either the day or the month may come first"
    elif best_format in _SHORT_FORMATS and dates.max() - dates.min() > MAX_SHORT_YEAR_SPAN:
        cause = "the century or the position of the year is ambiguous"
    else:
        return dates
    raise InputError(
        f"Column {column_name!r} contains dates such as {dates.index[0]!r}, in which {cause}. "
        "Write them as 2024-01-31, or omit the column with --exclude."
    )


def _parse_serial_numbers(cells: pd.Index, dates: pd.Series) -> pd.Series:
    """Return the numbers in `cells` as dates, if exactly one date system puts all near `dates`."""
    numbers = pd.to_numeric(pd.Series(cells, cells), errors="coerce")
    offsets = pd.to_timedelta(numbers[numbers.between(0, MAX_SERIAL_NUMBER)], "D").dt.round("s")
    limits = (dates.min() - MAX_SERIAL_DISTANCE, dates.max() + MAX_SERIAL_DISTANCE)
    epochs = [epoch for epoch in _SERIAL_EPOCHS if (epoch + offsets).between(*limits).all()]
    return epochs[0] + offsets if len(epochs) == 1 else dates.head(0)

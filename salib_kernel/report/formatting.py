"""Formatting of numbers and lists in sentences. Intervals and bounds are rounded outward."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import xarray as xr

from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.results.titles import append_units

MAX_LISTED_ITEMS = 8  # a longer list belongs in a table
MAX_LISTED_PHRASES = 4  # in one sentence or table cell
MAX_DEFINING_ITEMS = 40  # the reader acts on a list that defines a set, so it may be long
MAX_DECIMALS = 10  # of a number in fixed-point notation
PERCENT_RESOLUTION = 0.001  # the smallest fraction that one decimal of a percentage shows

# Paragraphs by heading, in display order.
type Findings = dict[str, str]
# `round`, `math.floor` or `math.ceil`.
type RoundingFunction = Callable[[float], int]


def format_percent(
    fraction: float, rounding: RoundingFunction = round, *, resolve_tails: bool = False
) -> str:
    """Format `fraction` as a percentage, with one decimal below 10% and above 99%.

    With `resolve_tails`, its distance from 0 or 1 keeps two significant digits however small.

    >>> [format_percent(fraction) for fraction in (0.624, 0.0312, -1e-5, 0.997)]
    ['62%', '3.1%', '0%', '99.7%']
    >>> format_percent(1.2e-5, resolve_tails=True)
    '0.0012%'
    """
    decimals = 1 if abs(fraction) < 0.0995 or 0.99 < fraction < 1 else 0
    tail_distance = min(fraction, 1 - fraction)
    if resolve_tails and 0 < tail_distance < 0.01:
        decimals = min(-1 - math.floor(math.log10(tail_distance)), MAX_DECIMALS)
    percentage = _round_to_decimals(100 * fraction, decimals, rounding)
    if percentage in (0, 100):
        decimals = 0
    return f"{percentage:z.{decimals}f}%"


def format_upper_percent(upper_bound: float) -> str:
    """Format an upper bound as a percentage, rounded up to at least 0.1%.

    >>> format_upper_percent(0.0431), format_upper_percent(0)
    ('4.4%', '0.1%')
    """
    return format_percent(max(upper_bound, PERCENT_RESOLUTION), math.ceil)


def format_lower_percent(lower_bound: float) -> str:
    """Format a lower bound as a percentage, rounded down to at most 99.9%.

    >>> format_lower_percent(0.648)
    '64%'
    """
    return format_percent(min(lower_bound, 1 - PERCENT_RESOLUTION), math.floor)


def format_percent_interval(
    estimate: float, lower: float, upper: float, suffix: str = "", *, resolve_tails: bool = False
) -> str:
    """Format a fraction and its interval as percentages, with `suffix` after the estimate.

    >>> format_percent_interval(0.5, 0.418, 0.582, " of it")
    '50% of it (41% to 59%)'
    """
    estimate_text = format_percent(estimate, resolve_tails=resolve_tails) + suffix
    if math.isnan(upper - lower):
        return f"an estimated {estimate_text}"
    lower_text = format_percent(lower, math.floor, resolve_tails=resolve_tails)
    upper_text = format_percent(upper, math.ceil, resolve_tails=resolve_tails)
    if lower_text == upper_text:
        return estimate_text
    return f"{estimate_text} ({lower_text} to {upper_text})"


def format_probability(estimate: float, lower: float, upper: float) -> str:
    """Format a probability and its interval, with two significant digits however small it is."""
    return format_percent_interval(estimate, lower, upper, resolve_tails=True)


def format_quantity(
    estimate: float,
    lower: float,
    upper: float,
    scale: float,
    units: str = "",
    *,
    upper_only: bool = False,
) -> str:
    """Format a quantity in the output's units, to two significant digits of its interval width.

    Parameters
    ----------
    estimate, lower, upper
        The quantity and its confidence bounds.
    scale
        The typical variation of the output. An interval narrower than 1% of it adds no digits.
    units
        Omitted if empty or "1".
    upper_only
        Return only the upper bound.

    Examples
    --------
    >>> format_quantity(12345.678, 12301.2, 12390.1, scale=500, units="t")
    '12,346 t (12,301 to 12,391)'
    """
    units = escape_control_characters(units)
    if not math.isfinite(upper - lower):
        return append_units(f"an estimated {estimate:,.4g}", units)
    resolution = max(upper - lower, 1e-2 * scale, 1e-9 * abs(estimate)) or 1
    decimals = 1 - math.floor(math.log10(resolution))
    has_fixed_decimals = 0 < decimals <= MAX_DECIMALS and upper > lower

    def format_rounded(value: float, rounding: RoundingFunction) -> str:
        rounded = _round_to_decimals(value, decimals, rounding)
        return f"{rounded:z,.{decimals}f}" if has_fixed_decimals else format_exact(rounded)

    estimate_text = format_rounded(estimate, round)
    lower_text = format_rounded(lower, math.floor)
    upper_text = format_rounded(upper, math.ceil)
    if upper_only or lower_text == upper_text:
        return append_units(upper_text, units)
    return f"{append_units(estimate_text, units)} ({lower_text} to {upper_text})"


def format_exact(value: float) -> str:
    """Format `value` to 12 significant digits, which hides floating-point error.

    >>> format_exact(1250000.0), format_exact(0.1 + 0.2)
    ('1,250,000', '0.3')
    """
    return f"{value:z,.12g}"


def format_coordinate_value(coordinate: xr.DataArray, index: int) -> str:
    """Format `coordinate[index]`. Integers may be years, so they get no thousands separator."""
    value = coordinate.to_index()[index]
    if isinstance(value, float):
        return f"{value:z.6g}" if abs(value) < 1e4 else format_exact(round(value))
    return escape_control_characters(value).removesuffix(" 00:00:00")


def format_coordinate_range(coordinate: xr.DataArray, first_index: int, last_index: int) -> str:
    """Describe the values of `coordinate` from `first_index` to `last_index` inclusive.

    >>> format_coordinate_range(xr.DataArray([1, 2, 3], {"day": [1, 2, 3]})["day"], 0, 1)
    'day is 1 to 2'
    """
    if coordinate.dtype.kind in "iufMm":
        first_text = format_coordinate_value(coordinate, first_index)
        last_text = format_coordinate_value(coordinate, last_index)
        text = first_text if first_text == last_text else f"{first_text} to {last_text}"
    else:  # names have no order
        indices = range(first_index, last_index + 1)
        names = [format_coordinate_value(coordinate, index) for index in indices]
        text = join_items(names, conjunction="or")
    return f"{escape_control_characters(coordinate.name)} is {text}"


def format_position(dataset: xr.Dataset, position: Mapping[Hashable, Any]) -> str:
    """Describe the output at the indices `position`, as in "lat is 40 and lon is 5"."""
    return join_items(
        format_coordinate_range(dataset[dim], int(index), int(index))
        for dim, index in position.items()
    )


def quote_name(name: object) -> str:
    """Return `name` in double quotes, with control characters escaped.

    >>> print(quote_name("load"))
    "load"
    """
    return f'"{escape_control_characters(name)}"'


def join_items(
    items: Iterable[str], max_count: int = MAX_LISTED_ITEMS, conjunction: str = "and"
) -> str:
    """Join `items` as an English list. If they exceed `max_count`, the last entry counts the rest.

    >>> join_items("abc")
    'a, b and c'
    """
    texts = list(items)
    if len(texts) > max_count:
        omitted_count = len(texts) - max_count + 1
        texts = [*texts[: max_count - 1], f"{omitted_count:,} more"]
    return join_nonempty([", ".join(texts[:-1]), *texts[-1:]], f" {conjunction} ")


def join_names(
    names: Iterable[object], max_count: int = MAX_LISTED_ITEMS, conjunction: str = "and"
) -> str:
    """Quote `names`, and join them with `join_items`.

    >>> print(join_names("abcd", max_count=3))
    "a", "b" and 2 more
    """
    return join_items(map(quote_name, names), max_count, conjunction)


def join_nonempty(texts: Iterable[str | None], separator: str = " ") -> str:
    """Join the `texts` that are neither empty nor None."""
    return separator.join(text for text in texts if text)


def drop_empty_findings(findings: Findings) -> Findings:
    """Return `findings` without the headings that have no text."""
    return {heading: text for heading, text in findings.items() if text}


def insert_findings(findings: Findings, additions: Findings, before: str) -> Findings:
    """Insert `additions` before the heading `before`, or at the end if it is absent."""
    items = list(findings.items())
    index = list(findings).index(before) if before in findings else len(items)
    return dict([*items[:index], *additions.items(), *items[index:]])


def _round_to_decimals(value: float, decimals: int, rounding: RoundingFunction) -> float:
    # The inner rounding keeps `math.ceil` from turning 7.000000000000001 into 8.
    return rounding(round(value * 10.0**decimals, 6)) / 10.0**decimals

"""Parse the time of day of a timestamp. Only the spellings of one grammar are accepted."""

import re
from datetime import timedelta

# Hours east of UTC. Abbreviations that several zones use, such as CST, IST and PST, are absent.
_ZONE_OFFSETS = frozendict(
    Z=0, UTC=0, GMT=0, WET=0, WEST=1, CET=1, CEST=2, EET=2, EEST=3, JST=9, EST=-5, EDT=-4
)
# The spellings 0729, 072900 and 07-29-00. In 07-29, the second field could be a UTC offset.
_COLONLESS_PATTERN = re.compile(r"^(\d\d)(\d\d)(\d\d)?(?!\d)|^(\d\d)-(\d\d)-(\d\d)")
_TIME_PATTERN = re.compile(
    r"""
    (?P<hour>\d\d|\d(?=[:.h]|\ ?[ap]))
    (?:
        (?P<separator>:|[.h](?=\d\d)) (?P<minute>[0-5]?\d)
        (?:(?P=separator) (?P<second>(?:[0-5]?\d|60)(?:[.,]\d+)?))?
    )?
    (?:\ ?(?P<meridiem>[ap])\.?m\.?)?
    (?:
        \ ?(?P<zone>[a-z]+)
        # A zone's name after a numeric offset is redundant.
        | (?(minute)|(?!-)) \ ?(?:UTC|GMT)? (?P<sign>[-+]) (?P<offset_hours>0?\d|1[0-4])
          (?::?(?P<offset_minutes>[0-5]\d))? (?:\ [a-z]+|\ \(.*\))?
    )?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def parse_time(text: str) -> timedelta | None:
    """Return the time `text` in UTC, from midnight of its date, or None if it is not a valid time.

    A time with no zone is in UTC.

    Examples
    --------
    >>> print(parse_time("07.29 PM UTC+2"))
    17:29:00
    """
    text = _COLONLESS_PATTERN.sub(lambda match: ":".join(filter(None, match.groups())), text)
    match = _TIME_PATTERN.fullmatch(text)
    if match is None:
        return None
    hour = int(match["hour"])
    if match["meridiem"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (match["meridiem"].lower() == "p")
    seconds = float((match["second"] or "0").replace(",", "."))
    local_time = timedelta(hours=hour, minutes=int(match["minute"] or 0), seconds=seconds)
    zone = (match["zone"] or "UTC").upper()
    if local_time > timedelta(days=1) or zone not in _ZONE_OFFSETS:
        return None
    if not match["sign"]:
        return local_time - timedelta(hours=_ZONE_OFFSETS[zone])
    offset = timedelta(hours=int(match["offset_hours"]), minutes=int(match["offset_minutes"] or 0))
    return local_time - offset if match["sign"] == "+" else local_time + offset

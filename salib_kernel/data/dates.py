"""Conversion of dates, times of day and durations to days as floats, and back."""

import datetime

import numpy as np
import pandas as pd
lazy import cftime

EPOCH = np.datetime64("1970-01-01")
CF_UNITS = "days since 1970-01-01"
DAY = np.timedelta64(1, "D")
SECONDS_PER_DAY = 86_400
# The resolutions to which decoded values are rounded, from the coarsest.
RESOLUTIONS = ("D", "s", "ms", "us", "ns")
# The relative error of a number of days, which a few float operations have rounded.
RELATIVE_TOLERANCE = 1e-15


def convert_to_days(column: pd.Series) -> np.ndarray | None:
    """Convert a temporal column to days: since 1970-01-01 UTC, since midnight, or of duration.

    Dates of cftime are counted in their own calendar.

    Returns
    -------
    numpy.ndarray or None
        Shape (rows,), with NaN for missing values. None if `column` is not temporal.
    """
    match _infer_temporal_type(column):
        case "cftime":
            days = np.full(len(column), np.nan)
            days[column.notna()] = cftime.date2num(column.dropna().to_numpy(), CF_UNITS)
            return days
        case "period":
            return convert_to_days(pd.Series(pd.PeriodIndex(column).start_time))
        case "time":
            datetimes = column.astype(object).map(_combine_with_epoch, na_action="ignore")
            return convert_to_days(pd.to_datetime(datetimes))
        case "timedelta":
            return pd.TimedeltaIndex(column.to_numpy()).to_numpy() / DAY
        case "date" | "datetime":
            dates = pd.to_datetime(column.to_numpy(), utc=True).tz_localize(None)
            return (dates.to_numpy() - EPOCH) / DAY
    return None


def convert_from_days(days: np.ndarray, column: pd.Series) -> pd.Series | None:
    """Reverse `convert_to_days`, and round `days` to the resolution of the values in `column`.

    Returns
    -------
    pandas.Series or None
        With the dtype, the element type and the time zone of `column`. None if it is not temporal.
    """
    temporal_type = _infer_temporal_type(column)
    if temporal_type is None:
        return None
    example = column.dropna().iloc[0]
    offsets = round_days(days, convert_to_days(column))
    dates = pd.DatetimeIndex(EPOCH + offsets)
    match temporal_type:
        case "cftime":
            microseconds = offsets.astype("m8[us]").astype(np.int64)
            units = CF_UNITS.replace("days", "microseconds")
            values = cftime.num2date(
                microseconds, units, example.calendar, has_year_zero=example.has_year_zero
            )
        case "period":
            values = dates.to_period(example.freq)
        case "time":
            values = [time.replace(tzinfo=example.tzinfo) for time in dates.time]
        case "timedelta":
            durations = pd.TimedeltaIndex(offsets)
            values = durations.to_pytimedelta() if column.dtype == object else durations
        case "date":
            values = dates.date
        case _:
            time_zone = getattr(example, "tzinfo", None)
            if time_zone is not None:
                dates = _convert_to_time_zone(dates, column, time_zone)
            values = dates.to_pydatetime() if column.dtype == object else dates
    return pd.Series(values, dtype=column.dtype)


def round_days(days: np.ndarray, observed_days: np.ndarray | None) -> np.ndarray:
    """Return `days` as timedelta64, in the coarsest of `RESOLUTIONS` that holds `observed_days`."""
    for unit in RESOLUTIONS:
        ticks_per_day = DAY / np.timedelta64(1, unit)
        ticks = np.multiply(observed_days, ticks_per_day)
        if np.allclose(ticks, ticks.round(), rtol=RELATIVE_TOLERANCE, atol=0, equal_nan=True):
            break
    return np.round(np.asarray(days, float) * ticks_per_day).astype(f"m8[{unit}]")


def _infer_temporal_type(column: pd.Series) -> str | None:
    """Return "date", "datetime", "period", "time", "timedelta", "cftime" or None."""
    inferred_type = pd.api.types.infer_dtype(column).removesuffix("64")
    if inferred_type in ("date", "datetime", "period", "time", "timedelta"):
        return inferred_type
    if inferred_type == "mixed" and all(
        isinstance(value, cftime.datetime) for value in column.dropna()
    ):
        return "cftime"
    return None


def _combine_with_epoch(time: datetime.time) -> datetime.datetime:
    """Return `time` on 1970-01-01, ignoring its time zone."""
    return datetime.datetime.combine(EPOCH.item(), time, tzinfo=None)


def _convert_to_time_zone(
    dates: pd.DatetimeIndex, column: pd.Series, time_zone: datetime.tzinfo
) -> pd.DatetimeIndex:
    """Convert the UTC `dates`, to the nearest local midnight if `column` holds only midnights."""
    dates = dates.tz_localize("UTC").tz_convert(time_zone)
    observed = pd.to_datetime(column.dropna().to_numpy(), utc=True).tz_convert(time_zone)
    if not observed.is_normalized:
        return dates
    midnights = dates.tz_localize(None).round("D")
    return midnights.tz_localize(time_zone, ambiguous=True, nonexistent="shift_forward")

"""Dates, times and durations of every type are converted to days and back."""

import datetime

import cftime
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

from salib_kernel.data.dates import convert_from_days, convert_to_days

STEPS = np.array([0, 3, 10, 400])
DATES = pd.Series(np.datetime64("2300-01-01", "s") + STEPS.astype("m8[D]"))
TIMES = pd.Series(np.datetime64("2020-01-01", "us") + STEPS.astype("m8[ms]"))
# Each column, with the length of one of its STEPS in days.
COLUMNS = {
    "after 2262": (DATES, 1),
    "before 1678": (DATES - np.timedelta64(600_000, "D"), 1),
    "milliseconds": (TIMES, 1 / 86_400_000),
    "time zone": (DATES.dt.tz_localize("Asia/Tokyo"), 1),
    "date objects": (DATES.dt.date, 1),
    "datetime objects": (TIMES.dt.tz_localize("UTC").dt.to_pydatetime(), 1 / 86_400_000),
    "time objects": (TIMES.dt.time, 1 / 86_400_000),
    "periods": (DATES.dt.to_period("D"), 1),
    "nanosecond durations": (pd.Series(STEPS.astype("m8[ns]")), 1 / 86_400e9),
    "timedelta objects": (pd.Series(map(datetime.timedelta, STEPS.tolist()), dtype=object), 1),
    "cftime": (pd.Series(cftime.num2date(STEPS, "days since 0001-01-01", "360_day")), 1),
    "arrow dates": (DATES.dt.date.astype(pd.ArrowDtype(pa.date32())), 1),
    "arrow times": (TIMES.astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))), 1 / 86_400_000),
}


@pytest.mark.parametrize(("column", "step_length"), COLUMNS.values(), ids=COLUMNS)
def test_days_are_proportional_to_time_and_convert_back(column, step_length):
    days = convert_to_days(column)

    assert_allclose((days - days[0]) / step_length, STEPS, atol=1e-3)
    assert_series_equal(convert_from_days(days + 0.2 * step_length, column), column)
    assert np.isnan(convert_to_days(column.reindex([0, 9]))).tolist() == [False, True]


def test_convert_from_days_keeps_local_midnights_across_daylight_saving_time():
    column = pd.Series(pd.to_datetime(["2020-01-15", "2020-07-15"]).tz_localize("Europe/Paris"))

    dates = convert_from_days(np.linspace(*convert_to_days(column), 20), column)

    assert (dates.dt.hour == 0).all()

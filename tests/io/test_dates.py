"""Dates are read in any usual spelling, or give an error that names the ambiguity."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, to_excel

from salib_kernel.errors import InputError
from salib_kernel.io import read_table
from tests.io.helpers import read_content

DATES = pd.date_range("2024-05-01", periods=40, freq="3D")


def parse_cells(cells):
    """Return the column that a CSV file with these `cells` gives."""
    content = pd.DataFrame({"sown": cells, "y": 1.5}).to_csv(index=False)
    return read_content(content).parse_inputs(["sown"]).sown


def parse_workbook_cells(cells, epoch):
    """Return the column that a workbook with these `cells` and this date system gives."""
    workbook = Workbook()
    workbook.epoch = epoch
    for row in [("sown", "y"), *((cell, 1.5) for cell in cells)]:
        workbook.active.append(row)
    workbook.save("runs.xlsx")
    return read_table("runs.xlsx").parse_inputs(["sown"]).sown


def count_days(dates):
    return (dates - pd.Timestamp("1970-01-01")) / pd.Timedelta(days=1)


@pytest.mark.parametrize(
    "template",
    [
        "{0:%Y-%m-%d}",
        "{0:%d/%m/%Y}",
        "{0:%m/%d/%Y}",
        "{0:%d.%m.%Y}",
        "{0:%d %b %Y}",
        "{0:%d-%b-%y}",
        "{0:%d%b%Y}",
        "{0:%d%b%y}",
        "{0:%Y%b%d}",
        "{0:%G-W%V-%u}",
        "{0:%GW%V%u}",
        "{0:%d.%m.%y}",
        "{0.month}/{0.day}/{0:%y}",
        "{0.year}/{0.month}/{0.day}",
        "{0:%A, %B} {0.day}, {0.year}",
    ],
)
def test_parse_inputs_converts_dates_to_days(template):
    assert_allclose(parse_cells(DATES.map(template.format)), count_days(DATES))


@pytest.mark.parametrize(
    "date_format",
    ["%m/%d/%y %I:%M %p", "%Y-%m-%dT%H:%M:%S.%fZ", "%d/%m/%Y, %H:%M +0000", "%d.%m.%Y %H.%M"],
)
def test_parse_inputs_keeps_the_time_of_day(date_format):
    times = DATES + pd.Timedelta("13h5min")

    assert_allclose(parse_cells(times.strftime(date_format)), count_days(times), rtol=1e-12)


@pytest.mark.parametrize(
    ("date_format", "utc_time"),
    [
        ("%F 07:29 UTC+2", "05:29:00"),
        ("%F 07:29 GMT-0530", "12:59:00"),
        ("%F 07:29:00 +0100 CET", "06:29:00"),
        ("%F 07:29 CEST", "05:29:00"),
        ("%F 07.29 AM", "07:29:00"),
        ("%F 12.29 a.m.", "00:29:00"),
        ("%F 7 PM", "19:00:00"),
        ("%d%b%Y:07:29:05", "07:29:05"),
        ("%F 07h29", "07:29:00"),
        ("%F 07-29-05", "07:29:05"),
        ("%FT072905Z", "07:29:05"),
        ("%F 07:29:05,25", "07:29:05.25"),
        ("%d-%b-%y 07.29.05.250000 PM", "19:29:05.25"),
        ("%B %d, %Y at 12:29 PM", "12:29:00"),
        ("%a %b %e 07:29:05 %Y", "07:29:05"),
        ("%a %b %e 07:29:05 CET %Y", "06:29:05"),
    ],
)
def test_parse_inputs_converts_times_to_utc(date_format, utc_time):
    expected = count_days(DATES + pd.Timedelta(utc_time))

    assert_allclose(parse_cells(DATES.strftime(date_format)), expected, rtol=1e-12)


@pytest.mark.parametrize("time", ["07:29 CST", "07-05", "7.5", "13:05 PM", "25:00", "07:29.50"])
def test_parse_inputs_rejects_invalid_or_ambiguous_time(time):
    with pytest.raises(InputError, match=f"'sown' contains '2024-05-01 {time}', whose time"):
        parse_cells(DATES.strftime(f"%F {time}"))


@pytest.mark.parametrize(
    "date_format", ["%Y-%m", "%m/%Y", "%b %Y", "%B %Y", "%b%Y", "%YM%m", "%b-%y", "%B %y", "%b%y"]
)
def test_parse_inputs_converts_months_to_their_first_day(date_format):
    months = pd.date_range("2010-01-01", periods=30, freq="MS")

    assert_allclose(parse_cells(months.strftime(date_format)), count_days(months))


@pytest.mark.parametrize("date_format", ["%G-W%V", "%GW%V"])
def test_parse_inputs_converts_iso_weeks_to_their_monday(date_format):
    mondays = pd.date_range("2020-12-07", periods=30, freq="7D")  # includes 2020-W53

    assert_allclose(parse_cells(mondays.strftime(date_format)), count_days(mondays))


@pytest.mark.parametrize("template", ["{0.year}Q{0.quarter}", "Q{0.quarter} {0.year}"])
def test_parse_inputs_converts_quarters_to_their_first_day(template):
    quarters = pd.date_range("2010-01-01", periods=30, freq="QS")

    assert_allclose(parse_cells(quarters.map(template.format)), count_days(quarters))


@pytest.mark.parametrize(
    "dates",
    [DATES, pd.date_range("2024-05-10", "2024-05-31"), pd.date_range("2024-01-01", "2024-12-31")],
)
@pytest.mark.parametrize("template", ["{0:%b-%d}", "{0:%b} {0.day}", "{0.day}-{0:%b}"])
def test_parse_inputs_rejects_days_without_a_year(dates, template):
    with pytest.raises(InputError, match="may be a day or a year"):
        parse_cells(dates.map(template.format))


def test_parse_inputs_rejects_month_among_full_dates():
    with pytest.raises(InputError, match="'2024-04' in row 2, which is not a date"):
        parse_cells(["2024-04", *DATES.strftime("%F")])


@pytest.mark.parametrize(
    "cells",
    [
        DATES.strftime("%y/%m/%d"),
        pd.date_range("1950-01-20", periods=40, freq="400D").strftime("%d/%m/%y"),
    ],
)
def test_parse_inputs_rejects_ambiguous_two_digit_years(cells):
    with pytest.raises(InputError, match="century or the position of the year"):
        parse_cells(cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["10-10-10", "10-20-10"] * 20,
        ["1.2.10", "1.3.11"] * 20,
        ["2009-10", "2010-11"] * 20,
        ["Plan 2030", "Plan 2050"] * 20,
        ["Mar-01", "Mar-15", "Apr-01"] * 20,
        ["Q1", "Q2", "W09"] * 20,
        [f"Junction-{index}" for index in range(10, 40)],
        ["Decay2030", "Marsh2030"] * 20,
        ["2024-01-31 1st", "2024-01-31 2nd"] * 20,
        [f"2024-{week:02}" for week in range(1, 41)],
        [f"{index}-{2 * index}-10" for index in range(1, 41)],
    ],
)
def test_parse_inputs_keeps_codes_that_resemble_dates(cells):
    assert list(parse_cells(cells)) == cells


@pytest.mark.parametrize("epoch", [WINDOWS_EPOCH, MAC_EPOCH])
def test_read_workbook_converts_serial_numbers_and_text_among_dates(epoch):
    times = DATES + pd.Timedelta("6h")
    cells = [to_excel(times[0], epoch), str(times[1]), *times[2:]]

    assert_allclose(parse_workbook_cells(cells, epoch), count_days(times))


@pytest.mark.parametrize("serial_number", [0, -999, 40_000])
def test_read_workbook_rejects_number_that_fits_no_date_system_or_both(serial_number):
    dates = pd.date_range("2000-01-01", periods=40, freq="200D")

    with pytest.raises(InputError, match="in row 2, which is not a date"):
        parse_workbook_cells([serial_number, *dates], MAC_EPOCH)

"""The encoding of arrays and tables as standard-library types."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from salib_kernel.api.plain_data import decode_value, encode_value

COLUMNS = {
    "float32": np.array([0.5, np.nan], np.float32),
    "boolean": [True, False],
    "text": ["coal", None],
    "object_text": pd.Series(["coal", "wind"], dtype=object),
    "mixed": [1, "wind"],
    "nullable_integer": pd.array([1, None], dtype="Int16"),
    "nullable_text": pd.array(["coal", None], dtype="string"),
    "ordered": pd.Categorical(["low", None], ["low", "high"], ordered=True),
    "date": [datetime.date(2020, 1, 1), None],
    "datetime": pd.to_datetime(["2020-01-01", None]),
    "zoned_datetime": pd.date_range("2020-01-01", periods=2, tz="Europe/Paris"),
    "duration": pd.to_timedelta([1, 2], "h"),
    "period": pd.period_range("2020-01", periods=2, freq="M"),
}


def encode_and_decode(value):
    opaque_objects = []
    data = encode_value(value, opaque_objects)
    return decode_value(data, opaque_objects)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_frame_keeps_its_values_and_dtypes(column):
    expected = pd.DataFrame({"x": column})

    result = encode_and_decode(pickle.loads(pickle.dumps(expected)))

    pd.testing.assert_frame_equal(result, expected, check_exact=True)


@pytest.mark.parametrize(
    "index",
    [pd.Index(["a", "a"], name="run"), pd.MultiIndex.from_tuples([(1, "a"), (2, "b")])],
    ids=["duplicates", "multi_index"],
)
def test_frame_keeps_its_index(index):
    expected = pd.DataFrame({"x": [1.0, 2.0]}, index)

    pd.testing.assert_frame_equal(encode_and_decode(expected), expected)


def test_data_array_keeps_its_coordinates_and_attributes(rng):
    time = pd.date_range("2020-01-01", periods=2, tz="Europe/Paris")
    expected = xr.DataArray(
        rng.random((2, 2, 2)),
        coords={"time": time, "x": [1, 2], "y": ["p", "q"], "height": 2.0},
        dims=("time", "x", "y"),
        name="flow",
        attrs={"units": "m3/s", "scale": np.float32(2)},
    ).stack(cell=("x", "y"))

    xr.testing.assert_identical(encode_and_decode(expected), expected)

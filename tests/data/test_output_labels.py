"""Weights, thresholds and test outputs are matched to the outputs by any shared coordinate."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import salib_kernel as sk
from salib_kernel.api.thresholds import broadcast_thresholds
from salib_kernel.data.output_labels import select_output_labels

TIMES = pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo")
GRID = xr.DataArray([[0, 1, 2], [3, 4, 5]], {"lat": [0.1, 0.7], "lon": [0, 10, 20]})


def build_series(**coordinates):
    """Return 0, 1, 2 along the dimension "cell"."""
    coordinates = {name: ("cell", values) for name, values in coordinates.items()}
    return xr.DataArray([0, 1, 2], coordinates, "cell")


@pytest.mark.parametrize(
    ("array", "outputs"),
    [
        (build_series(site=["u", "v", "w"]), build_series(site=["u", "v", "w"])),
        (build_series(cell=[b"u", b"v", b"w"]), build_series(cell=["u", "v", "w"])),
        (build_series(cell=TIMES), build_series(cell=TIMES.tz_convert(None))),
        (GRID.assign_coords(lat=GRID.lat.astype(np.float32)), GRID),
        (GRID.stack(cell=["lon", "lat"]), GRID.stack(cell=["lat", "lon"]).reset_index("cell")),
    ],
    ids=["no index", "bytes", "time zone", "float32", "stacked"],
)
def test_select_output_labels_restores_the_order_of_the_outputs(array, outputs):
    assert_array_equal(select_output_labels(array[::-1], outputs, "weights"), outputs)
    with pytest.raises(sk.InputError, match="weights lacks"):
        select_output_labels(array[1:], outputs, "weights")


def test_select_output_labels_rejects_a_flipped_curvilinear_grid():
    outputs = xr.DataArray(GRID.values, {"lat": (("y", "x"), GRID.values)}, ("y", "x"))

    assert_array_equal(select_output_labels(outputs.T, outputs, "weights"), outputs.T)
    with pytest.raises(sk.InputError, match="coordinate 'lat' of weights"):
        select_output_labels(outputs[::-1], outputs, "weights")


def test_broadcast_thresholds_matches_a_coordinate_without_an_index():
    outputs = build_series(site=["u", "v", "w"])

    assert_array_equal(broadcast_thresholds(outputs, outputs[::-1]), outputs)

"""Coordinates in exported JSON and CSV, and the permissions of a written file."""

import json
import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.io import open_atomic_path, to_csv, to_json

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "times", [pd.date_range("2020-01-01", periods=2), pd.to_timedelta([90, 2000], "min")]
)
def test_to_json_round_trips_times_and_nan(times):
    result = sk.sobol(X, xr.DataArray(np.c_[X.a, 0 * X.a], {"t": times}, ("run", "t")))

    restored = sk.check(json.loads(to_json(result)))

    assert list(restored.indexes["t"]) == list(times)
    np.testing.assert_array_equal(restored.ST, result.ST)
    assert restored.attrs["cautions"] == result.attrs["cautions"]


@pytest.mark.slow
def test_to_csv_keeps_the_levels_of_a_stacked_dimension():
    values = np.outer(X.a, [1, 2])[:, :, None]
    field = xr.DataArray(values, {"z": [5, 6], "t": [9]}, ("run", "z", "t"))
    result = sk.sobol(X, field.stack(cell=["z", "t"]))

    lines = to_csv(result).splitlines()

    assert lines[0].startswith("cell,z,t,measure")
    assert lines[2].startswith("1,6,9,S,a,")


def test_open_atomic_path_uses_the_target_directory_and_default_permissions(tmp_path):
    (tmp_path / "plain").touch()

    with open_atomic_path(tmp_path / "result") as temporary_path:
        assert temporary_path.parent == tmp_path.resolve()

    assert sorted(os.listdir(tmp_path)) == ["plain", "result"]
    assert (tmp_path / "result").stat().st_mode == (tmp_path / "plain").stat().st_mode

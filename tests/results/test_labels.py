"""The outputs' coordinates in a result, after a round trip through netCDF."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.results.labels import build_labeled_dataset

X = np.random.default_rng(0).random((60, 2))


def save_and_load(result, directory):
    path = directory / "result.nc"
    result.to_netcdf(path)
    return xr.load_dataset(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dim", "expected_dim"),
    [
        ("kind", "kind"),
        ("law", "law"),
        ("variance", "output_variance"),
        ("S1", "output_S1"),
        ("S1_kernel", "output_S1_kernel"),
    ],
)
def test_sobol_resolves_name_conflict_with_output_dimension(dim, expected_dim, tmp_path):
    Y = xr.DataArray(X, coords={dim: ["p", "q"]}, dims=("run", dim))

    result = save_and_load(sk.sobol(X, Y), tmp_path)

    assert result.ST.sel({expected_dim: "q"}).values == pytest.approx([0, 1], abs=0.01)
    assert "continuous" in str(sk.summarize(result))


@pytest.mark.slow
def test_sobol_preserves_levels_of_stacked_output_dimension(tmp_path):
    values = np.c_[X, X].reshape(60, 2, 2)
    Y = xr.DataArray(values, coords={"z": [5, 6], "t": [1, 2]}, dims=("run", "z", "t"))

    result = save_and_load(sk.sobol(X, Y.stack(cell=["z", "t"])), tmp_path)

    totals = result.ST.set_index(cell=["z", "t"]).unstack()
    assert totals.sel(z=6, t=2).values == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2000-01-01 09:00", periods=2, tz="Asia/Tokyo"),
        pd.date_range("2000-01-01", periods=2).date,
    ],
)
def test_dates_are_saved_in_utc(labels, tmp_path):
    result = build_labeled_dataset({}, {}, xr.Coordinates({"time": labels}), {})

    saved = save_and_load(result, tmp_path)

    assert saved.indexes["time"].equals(pd.date_range("2000-01-01", periods=2))

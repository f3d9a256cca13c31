"""Reading netCDF grids, matrices, packed values and groups."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from salib_kernel.io import read_table
from salib_kernel.io.typed_columns import expand_matrix_columns
from tests.io.helpers import RUNS, X, assert_are_runs, select_from_flags, y

pytestmark = pytest.mark.usefixtures("input_files")


def test_read_table_gives_one_row_per_grid_point(tmp_path):
    a = xr.DataArray([1.0, 2.0], dims="a")
    b = xr.DataArray([10.0, 20.0, 30.0], dims="b")
    xr.Dataset({"y": a * b}, {"a": a, "b": b}).to_netcdf(tmp_path / "grid.nc")

    result = read_table(tmp_path / "grid.nc").parse_inputs(["a", "b", "y"])

    assert len(result) == 6
    assert_allclose(result.y, result.a * result.b)


def test_select_runs_excludes_other_grid_variables():
    a = xr.DataArray([0.5, 2.0], dims="a")
    b = xr.DataArray([10, 20, 30], dims="b")
    xr.Dataset({"y": a * b, "z": a + b}, {"a": a, "b": b}).to_netcdf("grid.nc")

    assert list(select_from_flags("grid.nc -o y").X) == ["a", "b"]


def test_expand_matrix_columns_names_inputs_by_coordinate(tmp_path, rng):
    inputs = rng.random((8, 2))
    data = {"X": (("run", "parameter"), inputs), "y": (("time", "run"), np.ones((3, 8)))}
    xr.Dataset(data, {"parameter": ["k", "m"]}).to_netcdf(tmp_path / "runs.nc")

    table, names = expand_matrix_columns(read_table(tmp_path / "runs.nc"), "X")

    assert names == ["k", "m"]
    assert_allclose(table.parse_inputs(names), inputs)
    assert table.fields["y"].dims == ("run", "time")


def test_select_runs_decodes_fill_values_packing_and_calendars():
    with netCDF4.Dataset("runs.nc", "w") as file:
        file.createDimension("run", 30)
        file.createDimension("time", 2)
        for name in X:
            file.createVariable(name, "f8", "run")[:] = X[name]
        time = file.createVariable("time", "f8", "time")
        time.units = "months since 1850-01-01"
        time[:] = [0, 1]
        level = file.createVariable("level", "i4", ("run", "time"))
        level.scale_factor = 1e-7
        level.valid_max = np.int32(4e7)
        level[:28] = np.outer(y.mask(y.index == 5, 90), [1, 1])[:28]
        file.createVariable("y", "f4", ("run", "time"))
        file["y"][:] = np.outer(y.mask(y.index == 2, -77.7), [1, 1])

    assert_are_runs(select_from_flags("runs.nc -o level"), failed_rows=[5, 28, 29])
    assert_are_runs(select_from_flags("runs.nc -o y --missing=-77.7"), failed_rows=[2])


def test_select_runs_reads_arviz_groups():
    draws = {name: (("chain", "draw"), RUNS[name].to_numpy().reshape(2, 15)) for name in RUNS}
    samples = xr.Dataset(draws, {"chain": range(2), "draw": range(15)})
    samples.isel(chain=[0]).to_netcdf("trace.nc", group="prior")
    groups = {
        "posterior": samples[list(X)],
        "posterior_predictive": samples[["y"]],
        "observed_data": xr.Dataset({"y": ("site", [1.5, 2.5])}),
    }
    for name, group in groups.items():
        group.to_netcdf("trace.nc", mode="a", group=name)

    runs = select_from_flags("trace.nc -o posterior_predictive/y")

    assert_allclose(runs.X, X)
    assert_allclose(runs.Y["posterior_predictive/y"], y)
    assert_allclose(select_from_flags("trace.nc -o y --sheet prior").X, X[:15])


def test_select_runs_requires_sheet_for_unknown_groups():
    X.to_xarray().to_netcdf("runs.nc", group="settings")
    y.to_xarray().to_netcdf("runs.nc", mode="a", group="results")

    with pytest.raises(InputError, match=r"'settings', 'results'.*--sheet"):
        select_from_flags("runs.nc -o y")
    assert_allclose(select_from_flags("runs.nc -o results/y --sheet settings").Y["results/y"], y)


def test_select_runs_decodes_byte_labels_and_distant_dates():
    names = np.array(["Δt".encode(), b"b", b"c"])
    days = ("run", np.arange(30), {"units": "days since 2400-01-01"})
    variables = {"X": (("run", "p"), X.to_numpy()), "y": ("run", y.to_numpy()), "day": days}
    xr.Dataset(variables, {"p": names}).to_netcdf("runs.nc")

    runs = select_from_flags("runs.nc -o y -i day -i X")

    assert_are_runs(runs, names=["day", "Δt", "b", "c"])
    assert runs.date_columns == {"day"}


def test_select_runs_names_valid_range_of_another_group():
    X.to_xarray().to_netcdf("runs.nc", group="posterior")
    y.to_xarray().assign_attrs(valid_max=2.0).to_netcdf("runs.nc", mode="a", group="results")

    runs = select_from_flags("runs.nc -o results/y")

    assert runs.Y["results/y"].isnull().sum() == (y > 2).sum()
    assert "valid_max=2.0" in runs.notes[-1]

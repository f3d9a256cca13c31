"""Saved results round-trip, and files are written atomically."""

import io
import json
import os

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.errors import InputError
from salib_kernel.io import open_atomic_path, save_result, to_csv, to_json
from salib_kernel.results.deserialization import get_estimand_type


@pytest.fixture(scope="module")
def result():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["=1+1", "é"])
    with pytest.warns(sk.SensitivityWarning):
        return sk.sobol(X, pd.DataFrame({"@y": X @ [1, 2], "flat": 1.0}), method="direct")


def test_to_json_is_strict_and_round_trips(result):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    restored = xr.Dataset.from_dict(json.loads(to_json(result), parse_constant=reject_constant))

    assert result.ST.isnull().any()
    xr.testing.assert_equal(restored.ST.astype(float), result.ST)


@pytest.mark.slow
def test_to_csv_contains_estimates_and_escapes_formulas(result):
    table = pd.read_csv(io.StringIO(to_csv(result)))

    assert list(table) == ["output", "measure", "term", "estimate", "low", "high"]
    totals = table[(table.output == "'@y") & (table.measure == "ST")]
    assert list(totals.term) == ["'=1+1", "é"]
    expected = result.sel(output="@y")
    assert_allclose(
        totals[["estimate", "low", "high"]].T, [expected.ST, expected.ST_low, expected.ST_high]
    )


@pytest.mark.slow
def test_to_csv_renames_dimension_that_collides_with_column(result):
    table = pd.read_csv(io.StringIO(to_csv(result.rename(output="measure"))))

    assert set(table["output_measure"]) == {"'@y", "flat"}


def test_save_result_round_trips_netcdf(result, tmp_path):
    save_result(result, tmp_path / "result.NC")

    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.NC", engine="netcdf4"), result)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize(
    ("function", "options", "measure"),
    [(sk.sobol, {"above": 1.0}, "probability"), (sk.distribution, {}, "output_quantile")],
)
def test_save_result_writes_every_estimand_in_every_format(function, options, measure, tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).random((120, 2)), columns=["a", "b"])
    result = function(X.assign(plan=["=x", "y"] * 60), X.a + X.b, by="plan", **options)

    for suffix in ("nc", "json", "csv"):
        save_result(result, tmp_path / f"result.{suffix}")

    for restored in (
        xr.load_dataset(tmp_path / "result.nc"),
        json.loads((tmp_path / "result.json").read_text("utf-8")),
    ):
        assert str(sk.summarize(restored)) == str(sk.summarize(result))
    table = pd.read_csv(tmp_path / "result.csv")
    assert set(table.measure) == {spec.name for spec in get_estimand_type(result).variables}
    rows = table[table.measure == measure]
    assert list(rows.plan) == ["'=x", "y"]
    assert_allclose(rows[["estimate", "high"]].T, [result[measure], result[f"{measure}_high"]])


def test_open_atomic_path_keeps_old_file_on_failure(tmp_path):
    def write_to_full_disk():
        with open_atomic_path(tmp_path / "audit.html") as temporary_path:
            temporary_path.write_text("half")
            raise OSError(28, "No space left on device")

    (tmp_path / "audit.html").write_text("old")

    with pytest.raises(InputError, match="No space"):
        write_to_full_disk()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("audit.html", "old")]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_open_atomic_path_preserves_symlink_and_permissions(tmp_path):
    target = tmp_path / "target"
    link = tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)

    with open_atomic_path(link) as temporary_path:
        temporary_path.write_text("new")

    assert link.is_symlink()
    assert target.read_text() == "new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_save_result_leaves_no_file_when_netcdf_write_fails(result, tmp_path, monkeypatch):
    def raise_hdf_error(*arguments, **options):
        raise RuntimeError("NetCDF: HDF error")

    monkeypatch.setattr(xr.Dataset, "to_netcdf", raise_hdf_error)

    with pytest.raises(InputError, match=r"Cannot write .*result\.nc.*full"):
        save_result(result, tmp_path / "result.nc")
    assert not list(tmp_path.iterdir())

"""The rows of a file of outputs are matched to the rows of a file of inputs."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from tests.io.helpers import (
    FILE_PAIR,
    RUNS,
    X,
    assert_are_runs,
    insert_line,
    select_from_flags,
    write_text,
    y,
)

pytestmark = pytest.mark.usefixtures("input_files")

JOB_NAMES = pd.Index([f"job{index + 1}" for index in X.index])


@pytest.mark.parametrize("names", [X.index + 100, "r" + X.index.astype(str)])
def test_pair_rows_uses_shared_first_column_of_any_name(names):
    X.set_axis(names.rename("design")).to_csv("X.csv")
    y.set_axis(names.rename("design"))[:0:-1].to_csv("Y.csv")

    assert_are_runs(select_from_flags(FILE_PAIR), failed_rows=[0])


def test_pair_rows_uses_inputs_repeated_in_output_file():
    RUNS[::-1].to_csv("Y.csv", index=False)

    assert_are_runs(select_from_flags(FILE_PAIR))


@pytest.mark.parametrize("index", [True, False])
def test_pair_rows_uses_identifiers_under_different_names(index):
    X.set_axis(JOB_NAMES.rename("name")).reset_index().to_csv("X.csv", index=index)
    y.set_axis(JOB_NAMES.rename("folder")).sort_index().reset_index().to_csv("Y.csv", index=index)

    assert_are_runs(select_from_flags(FILE_PAIR), names=["name", *X])


def test_pair_rows_uses_run_coordinate_of_field():
    X.to_csv("X.csv")
    field = xr.DataArray(np.c_[y, y], {"member": y.index}, ("member", "t"))
    outputs = xr.Dataset({"y": field, "z": field[:, 0]}).drop_sel(member=3)
    outputs.isel(member=slice(None, None, -1)).to_netcdf("Y.nc")

    assert_are_runs(select_from_flags("-X X.csv -Y Y.nc -o y"), failed_rows=[3])


@pytest.mark.parametrize("agents", [range(1, 31), range(30, 0, -1)])
def test_pair_rows_does_not_use_integer_input_as_identifier(agents):
    X.set_axis(pd.Index(agents, name="agents")).to_csv("X.csv")
    y.set_axis(y.index + 1).to_csv("Y.csv")

    assert_are_runs(select_from_flags(FILE_PAIR), names=["agents", *X])


@pytest.mark.parametrize("failed_rows", [[0], [0, 1, 12], [29], [12, 29]])
@pytest.mark.parametrize("cell", ["", '""', "nan", "failed"])
@pytest.mark.parametrize("header", ["", "y\n"])
def test_pair_rows_keeps_row_of_failed_output(failed_rows, cell, header):
    write_text(
        "Y.csv",
        header + "".join(f"{cell if index in failed_rows else y[index]}\n" for index in y.index),
    )

    assert_are_runs(select_from_flags(f"{FILE_PAIR} --missing failed"), failed_rows)


def test_pair_rows_keeps_alignment_with_blank_rows_in_both_files():
    X.mask(X.eq(X.iloc[4])).to_csv("X.csv", index=False)
    y.mask(y.index == 9).to_csv("Y.csv", index=False)

    runs = select_from_flags(FILE_PAIR)
    assert_allclose(runs.X.a, X.a.mask(X.index == 4))
    assert_allclose(runs.Y.y, y.mask(y.index == 9))


def test_pair_rows_ignores_extra_blank_line():
    write_text("Y.csv", insert_line(y.to_csv(index=False), 9, "") + "\n")

    assert_are_runs(select_from_flags(FILE_PAIR))


@pytest.mark.slow
def test_pair_rows_rejects_unmatched_labels():
    X.to_csv("X.csv")
    y.drop(3).to_csv("Y.csv")

    assert_are_runs(select_from_flags(FILE_PAIR), failed_rows=[3])

    y.drop(3).reset_index(drop=True).to_csv("Y.csv")
    with pytest.raises(InputError, match="30 runs"):
        select_from_flags(FILE_PAIR)

    X.rename_axis("run").to_csv("X.csv")
    y.set_axis(pd.Index(y.index + 1, name="run")).to_csv("Y.csv")
    with pytest.raises(InputError, match="the run 30"):
        select_from_flags(FILE_PAIR)


def test_pair_rows_rejects_unsorted_run_numbers_in_first_column():
    y.set_axis(pd.Index(y.index[::-1] + 1, name="folder")).to_csv("Y.csv")

    with pytest.raises(InputError, match="under 'folder' as 30, 29"):
        select_from_flags(FILE_PAIR)


@pytest.mark.parametrize("has_input_names", [True, False])
def test_pair_rows_rejects_unmatched_identifiers_in_different_order(has_input_names):
    X.set_axis(JOB_NAMES.rename("name")).to_csv("X.csv", index=has_input_names)
    outputs = y.set_axis((JOB_NAMES + ".h5").rename("file"))
    outputs.to_csv("Y.csv")

    assert_allclose(select_from_flags(FILE_PAIR).Y.y, y)
    outputs.sort_index().to_csv("Y.csv")
    with pytest.raises(InputError, match=r"'job1\.h5', 'job10\.h5'.*not their order"):
        select_from_flags(FILE_PAIR)


@pytest.mark.parametrize("name", [None, "run"])
def test_pair_rows_rejects_possibly_renumbered_outputs(name):
    numbers = pd.RangeIndex(1, 31, name=name)
    X.set_axis(numbers).to_csv("X.csv")
    y.drop(3).set_axis(numbers[:29]).to_csv("Y.csv")

    with pytest.raises(InputError, match=r"has 29.*renumbered"):
        select_from_flags(FILE_PAIR)


@pytest.mark.parametrize("ensembles", [["prior"] * 30, ["prior"] * 15 + ["posterior"] * 15])
def test_pair_rows_uses_all_shared_columns(ensembles):
    keys = pd.DataFrame({"ENSEMBLE": ensembles})
    keys["REAL"] = keys.groupby("ENSEMBLE").cumcount()
    keys.join(X).to_csv("X.csv", index=False)
    keys.join(y).drop(3).sample(frac=1, random_state=0).to_csv("Y.csv", index=False)

    runs = select_from_flags(FILE_PAIR)

    assert list(runs.Y) == ["y"]
    assert_allclose(runs.Y.y, y.mask(y.index == 3))


def test_pair_rows_rejects_unrelated_names():
    names = pd.Index([first + second for first in "abcde" for second in "uvwxyz"])
    X.set_axis(names.rename("design")).to_csv("X.csv")
    y.set_axis(names.str.upper().rename("directory")).to_csv("Y.csv")

    with pytest.raises(InputError, match="under 'directory'"):
        select_from_flags(FILE_PAIR)


def test_pair_rows_compares_repeated_inputs_as_numbers():
    X.to_csv("X.csv", index=False, sep=";", decimal=",")
    RUNS[::-1].to_csv("Y.csv", index=False, sep=";", decimal=",")

    assert_are_runs(select_from_flags(FILE_PAIR))
    RUNS[::-1].round(3).to_csv("Y.csv", index=False, sep=";", decimal=",")
    with pytest.raises(InputError, match="cannot be matched"):
        select_from_flags(FILE_PAIR)


def test_pair_rows_uses_the_index_that_pandas_stores_in_parquet():
    X.to_parquet("X.parquet")
    y[::-1].to_frame().to_parquet("Y.parquet")

    assert_are_runs(select_from_flags("-X X.parquet -Y Y.parquet"))

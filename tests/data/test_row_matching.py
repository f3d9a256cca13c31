"""Rows are matched by their labels in every container, or the tables are rejected."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.data.alignment import align_runs
from tests.data.tables import build_linear_table

INPUTS, OUTPUT = build_linear_table(24, ["a", "b"])
RUNS = INPUTS.assign(
    y=OUTPUT,
    run_id=np.arange(24) + 100,
    member=np.arange(24),
    REAL=np.arange(24) % 12,
    site=np.repeat(["north", "south"], 12),
    tag=[f"{letter}x" for letter in "abcdefghijklmnopqrstuvwx"],
    day=pd.date_range("2300-01-01", periods=24, unit="s"),
)
SHUFFLED = RUNS.sample(frac=1, random_state=0).reset_index(drop=True)
KEYS = [["run_id"], ["member"], ["site", "REAL"], ["tag"], ["day"]]


def build_dataset(table, key, names):
    """Return the columns `names` as variables, with `key` as coordinates that have no index."""
    variables = {name: ("row", table[name].to_numpy()) for name in [*key, *names]}
    return xr.Dataset(variables).set_coords(key)


CONVERTERS = {
    "columns": lambda table, key, names: table[[*key, *names]],
    "polars": lambda table, key, names: pl.DataFrame(table[[*key, *names]].to_dict("list")),
    "index": lambda table, key, names: table.set_index(key)[names],
    "series mapping": lambda table, key, names: dict(table.set_index(key)[names]),
    "coordinates": build_dataset,
    "variables": lambda *args: build_dataset(*args).reset_coords(),
    "array mapping": lambda *args: dict(build_dataset(*args)),
    "tree": lambda *args: xr.DataTree(build_dataset(*args)),
    "xarray index": lambda table, key, names: build_dataset(table, key, names).set_xindex(key),
}


def assert_rows_are_matched(X, Y):
    """Assert that ``y = a + 2 * b`` is the only output in every row after alignment."""
    inputs, outputs, _ = align_runs(X, Y, ["a", "b"], None)
    assert_allclose(outputs.values.ravel(), inputs.a + 2 * inputs.b)


@pytest.mark.slow
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    key=st.sampled_from(KEYS),
    input_container=st.sampled_from(list(CONVERTERS)),
    output_container=st.sampled_from(list(CONVERTERS)),
    order=st.permutations(range(24)),
)
def test_align_matches_rows_for_any_key_and_containers(
    key, input_container, output_container, order
):
    X = CONVERTERS[input_container](RUNS.iloc[order].reset_index(drop=True), key, ["a", "b"])
    Y = CONVERTERS[output_container](SHUFFLED, key, ["y"])

    assert_rows_are_matched(X, Y)


def test_align_matches_the_columns_of_a_mapping_to_each_other():
    X = {
        "a": build_dataset(RUNS, ["run_id"], ["a"]).a,
        "b": build_dataset(SHUFFLED, ["run_id"], ["b"]).b,
    }

    assert_rows_are_matched(X, RUNS.set_index("run_id").y[::-1])
    with pytest.raises(sk.InputError, match=r"X\['b'\] has no row labels"):
        align_runs({"a": RUNS.a[::-1], "b": RUNS.b.to_numpy(), "c": RUNS.a}, RUNS.y, None, None)


def test_align_matches_fields_in_the_groups_of_a_tree():
    field = xr.DataArray(
        np.c_[SHUFFLED.y, SHUFFLED.y], {"run": SHUFFLED.run_id.values}, ["run", "t"]
    )
    Y = xr.DataTree.from_dict({"ocean": field.T.to_dataset(name="y")})

    inputs, outputs, _ = align_runs(INPUTS.set_axis(RUNS.run_id.rename("run")), Y, None, None)

    assert_allclose(outputs.sel(output="ocean/y", t=0), inputs.a + 2 * inputs.b)


def test_align_prefers_identifiers_to_an_index_that_counts_the_rows():
    X = build_dataset(RUNS, ["run_id"], ["a", "b"]).assign_coords(row=range(24))
    Y = build_dataset(SHUFFLED, ["run_id"], ["y"]).assign_coords(row=range(24))

    assert_rows_are_matched(X, Y)


def test_align_matches_inputs_that_are_coordinates_of_the_outputs():
    assert_rows_are_matched(INPUTS, build_dataset(SHUFFLED, ["a", "b"], ["y"]).y)


def test_align_compares_labels_across_dtypes():
    padded_ids = SHUFFLED.run_id.map("{:05}".format)

    assert_rows_are_matched(RUNS, SHUFFLED.y.set_axis(padded_ids))
    assert_rows_are_matched(RUNS, SHUFFLED.y.set_axis(SHUFFLED.tag.map(str.encode)))
    assert_rows_are_matched(RUNS, SHUFFLED.y.set_axis(SHUFFLED.day.dt.as_unit("us")))


def test_align_keeps_outputs_that_are_named_like_inputs():
    grid = pd.MultiIndex.from_product([range(5)] * 2, names=["a", "b"]).to_frame(index=False)

    inputs, outputs, _ = align_runs(grid, grid.set_axis(["b", "a"], axis=1), None, None)

    assert_allclose(outputs.sel(output="b"), inputs.a)


@pytest.mark.parametrize(
    "Y",
    [
        pytest.param(SHUFFLED[["y"]].assign(run_id=SHUFFLED.run_id + 1000), id="disjoint"),
        pytest.param(SHUFFLED[["y"]].assign(run_id=SHUFFLED.run_id + 1), id="shifted"),
        pytest.param(SHUFFLED[["y"]].assign(job=SHUFFLED.run_id + 1000), id="other numbers"),
        pytest.param(
            build_dataset(SHUFFLED.assign(id=SHUFFLED.tag + "z"), ["id"], ["y"]), id="other names"
        ),
        pytest.param(SHUFFLED[["y", "REAL"]], id="repeated"),
        pytest.param(SHUFFLED[["y", "a"]].round(2), id="rounded input"),
    ],
)
def test_align_rejects_labels_that_cannot_be_matched(Y):
    with pytest.raises(sk.InputError, match="same run identifiers"):
        align_runs(RUNS.drop(columns="y"), Y, ["a", "b"], None)


def test_align_matches_labeled_weights():
    X = build_dataset(RUNS, ["run_id"], ["a", "b"])
    weights = build_dataset(SHUFFLED, ["run_id"], ["a"]).a

    inputs, _, aligned = align_runs(X, RUNS.set_index("run_id").y[::-1], None, None, weights)

    assert_allclose(aligned, inputs.a)
    with pytest.raises(sk.InputError, match="not in weights"):
        align_runs(X, RUNS.y, None, None, weights[1:])


@pytest.mark.parametrize("X", [INPUTS[:0], pl.DataFrame({"a": []}), {"a": []}, np.empty((0, 2))])
@pytest.mark.parametrize("Y", [[], OUTPUT[:0], RUNS[["run_id", "y"]][:0]])
def test_sobol_rejects_an_empty_table(X, Y):
    with pytest.raises(sk.InputError, match="0 rows"):
        sk.sobol(X, Y)


def test_align_keeps_the_index_of_nested_dicts_arrow_tables_and_series_rows():
    reversed_outputs = RUNS[["y"]][::-1]
    inputs = INPUTS.sample(frac=1, random_state=0)

    assert_rows_are_matched(inputs.to_dict(), reversed_outputs.to_dict())
    assert_rows_are_matched(pa.Table.from_pandas(inputs), reversed_outputs)
    assert_rows_are_matched([row for _, row in INPUTS.iterrows()], reversed_outputs)


def test_align_matches_a_coordinate_of_run_numbers_to_an_index():
    y = build_dataset(SHUFFLED, ["member"], ["y"]).y.rename(member="anything")

    assert_rows_are_matched(INPUTS, y)


def test_align_matches_lists_of_xarray_runs_by_their_scalar_coordinates():
    inputs = build_dataset(RUNS, ["tag"], ["a", "b"])
    outputs = build_dataset(SHUFFLED, ["tag"], ["y"]).y
    rows = [inputs.isel(row=row) for row in range(24)]

    assert_rows_are_matched(inputs, list(outputs))
    assert_rows_are_matched(rows, outputs)
    assert_rows_are_matched([row.to_dataarray() for row in rows], list(outputs))


def test_align_keeps_the_default_pandas_index_of_an_arrow_table():
    assert_rows_are_matched(pa.table(INPUTS), pa.table(RUNS[["y"]][::-1]))


def test_align_rejects_an_unnamed_index_that_matches_an_index_and_an_identifier():
    X = SHUFFLED[["member", "a", "b"]]

    assert_rows_are_matched(X, SHUFFLED.y)
    assert_rows_are_matched(X, RUNS.y.rename_axis("member")[::-1])
    with pytest.raises(sk.InputError, match=r"no name.*'member'"):
        align_runs(X, RUNS.y[::-1], None, None)
    with pytest.raises(sk.InputError, match=r"no name.*'member'"):
        align_runs(INPUTS[::-1], SHUFFLED[["member", "y"]], None, None)


def test_align_rejects_unordered_run_numbers_in_a_column_of_only_the_outputs():
    with pytest.raises(sk.InputError, match="under 'run_id'"):
        align_runs(INPUTS, SHUFFLED[["run_id", "y"]], None, None)


def test_align_rejects_a_match_by_position_with_columns_in_different_orders():
    X = {"a": RUNS.a[::-1], "b": RUNS.b}
    field = xr.DataArray(np.c_[RUNS.y, RUNS.y], {"run": range(24)}, ["run", "t"])

    assert_rows_are_matched(X, RUNS.y)
    with pytest.raises(sk.InputError, match="different orders"):
        align_runs(X, RUNS.y.to_numpy(), None, None)
    with pytest.raises(sk.InputError, match="different orders"):
        align_runs(INPUTS.to_numpy(), {"u": field[::-1], "v": field}, None, None)


@pytest.mark.parametrize(
    ("X", "Y", "weights"),
    [
        (RUNS[["run_id", "a"]], RUNS.y, SHUFFLED[["run_id", "a"]]),
        (RUNS[["a"]].to_numpy()[::-1], RUNS.y[::-1], RUNS.a),
    ],
    ids=["key column", "labels of Y"],
)
def test_align_matches_weights_by_a_key_column_or_to_the_outputs(X, Y, weights):
    inputs, _, aligned = align_runs(X, Y, ["a"], None, weights)

    assert_allclose(aligned, inputs.a)

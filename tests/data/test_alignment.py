"""Columns are matched by name and rows by label, whatever the containers of X and Y."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from SALib import ProblemSpec

import salib_kernel as sk
from salib_kernel.data.alignment import align_inputs_and_outputs
from tests.data.tables import build_linear_table

INPUTS, OUTPUT = build_linear_table(60, ["a", "b"])
SWAPPED_INPUTS = INPUTS[["b", "a"]]
TABLES_WITHOUT_ROW_LABELS = {
    "arrow": pa.table(dict(SWAPPED_INPUTS)),
    "arrow batch": pa.RecordBatch.from_pydict(dict(SWAPPED_INPUTS)),
    "polars": pl.from_pandas(SWAPPED_INPUTS),
    "lazy polars": pl.from_pandas(SWAPPED_INPUTS).lazy(),
    "record array": SWAPPED_INPUTS.to_records(index=False),
    "list of mappings": SWAPPED_INPUTS.to_dict("records"),
    "list of named tuples": list(SWAPPED_INPUTS.itertuples(index=False)),
    "mapping of polars columns": pl.from_pandas(SWAPPED_INPUTS).to_dict(),
}


def assert_rows_are_matched(X, Y):
    """Assert that ``y = a + 2 * b`` holds in every row after alignment."""
    inputs, outputs = align_inputs_and_outputs(X, Y, ["a", "b"], None)
    assert_allclose(outputs.values.ravel(), inputs.a + 2 * inputs.b)


@pytest.mark.parametrize("table", TABLES_WITHOUT_ROW_LABELS.values(), ids=TABLES_WITHOUT_ROW_LABELS)
def test_align_keeps_column_names_and_matches_unlabeled_rows_by_position(table):
    assert_rows_are_matched(table, OUTPUT.set_axis(OUTPUT.index + 100))

    _, outputs = align_inputs_and_outputs(INPUTS, table, None, None)

    assert list(outputs.output) == ["b", "a"]


def test_align_does_not_copy_arrays():
    X = INPUTS.to_numpy().copy()
    y = OUTPUT.to_numpy().copy()

    inputs, outputs = align_inputs_and_outputs(X, y, None, None)

    assert np.shares_memory(inputs.x1.to_numpy(), X)
    assert np.shares_memory(outputs.values, y)


def test_align_unwraps_outputs_in_one_element_arrays():
    assert_rows_are_matched(INPUTS, pd.Series([np.array([[value]]) for value in OUTPUT]))


def test_align_matches_multiindex_levels_by_name():
    index = pd.MultiIndex.from_product([range(7), range(7)], names=["site", "year"])
    X = INPUTS[:49].set_axis(index)
    y = OUTPUT[:49].set_axis(index).swaplevel().sort_index()

    assert_rows_are_matched(X, y)


def test_align_joins_on_a_shared_identifier_column():
    X = INPUTS.assign(run_id=INPUTS.index + 5)
    reversed_outputs = OUTPUT.to_frame().assign(run_id=X.run_id)[::-1]

    assert_rows_are_matched(pl.from_pandas(X), pl.from_pandas(reversed_outputs))
    assert_rows_are_matched(X, reversed_outputs.set_index("run_id").y)


def test_align_matches_a_dataarray_to_the_index_of_a_series():
    coords = {"name": ["a", "b"], "run": INPUTS.index}
    X = xr.DataArray(INPUTS.T.to_numpy(), coords=coords, dims=("name", "run"))

    assert_rows_are_matched(X, OUTPUT[::-1].rename_axis("run"))


@pytest.mark.slow
def test_align_matches_dask_rows_by_index():
    dd = pytest.importorskip("dask.dataframe", exc_type=ImportError)
    shuffled_output = OUTPUT.sample(frac=1, random_state=0)
    dask_inputs = dd.from_pandas(INPUTS, 3)
    dask_columns = {name: dd.from_pandas(INPUTS[name], 3) for name in INPUTS}

    assert_rows_are_matched(dask_inputs, shuffled_output)
    assert_rows_are_matched(INPUTS, dd.from_pandas(shuffled_output, 3, sort=False))
    assert_rows_are_matched(dask_columns, shuffled_output)
    # After reset_index, the index of each partition starts at 0.
    assert_rows_are_matched(dask_inputs.reset_index(drop=True), OUTPUT)


def test_align_gives_nan_to_runs_without_an_output():
    inputs, outputs = align_inputs_and_outputs(INPUTS, OUTPUT.drop([3, 50])[::-1], None, None)

    assert sorted(inputs.index[np.isnan(outputs.values)]) == [3, 50]


def test_align_rejects_fewer_outputs_with_a_default_index():
    y = OUTPUT.drop([3, 50]).reset_index(drop=True)

    with pytest.raises(sk.InputError, match="60 rows and Y has 58"):
        align_inputs_and_outputs(INPUTS, y, None, None)


def test_align_rejects_an_output_label_that_the_inputs_lack():
    y = OUTPUT.set_axis(OUTPUT.index + 1)

    with pytest.raises(sk.InputError, match="Y has the run 60"):
        align_inputs_and_outputs(INPUTS, y, None, None)


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("index_name", [None, "run"])
def test_align_rejects_only_outputs_that_may_have_been_renumbered(start, index_name):
    index = pd.RangeIndex(start, 60 + start, name=index_name)
    X = INPUTS.set_axis(index)
    renumbered_output = OUTPUT.drop([3, 50]).set_axis(index[:58])
    output_without_first_run = OUTPUT.set_axis(index)[1:]

    with pytest.raises(sk.InputError, match="60 rows and Y has 58"):
        align_inputs_and_outputs(X, renumbered_output, None, None)
    inputs, _ = align_inputs_and_outputs(X, output_without_first_run, None, None)

    assert len(inputs) == 60


@pytest.mark.slow
def test_problem_spec_matches_outputs_by_name():
    spec = ProblemSpec({"names": ["a", "b"], "bounds": [[0, 1]] * 2, "outputs": ["a", "b"]})
    spec.set_samples(SWAPPED_INPUTS).set_results(SWAPPED_INPUTS[::-1])

    spec.analyze_kernel(num_resamples=10)

    assert_allclose(spec.analysis["a"]["ST"], [1, 0], atol=0.01)
    assert_allclose(sk.aggregate(spec).ST, [0.5, 0.5], atol=0.01)

    spec["outputs"] = ["a", "other"]
    with pytest.raises(sk.InputError, match="same names"):
        spec.analyze_kernel()

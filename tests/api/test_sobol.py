"""The interface of `sobol`: its containers, its labeled result and its validation."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import salib_kernel as sk
from tests.helpers import get_caution_codes


def evaluate_model(X):
    """Return a + 3 b c, which has S1 = (1/4, 0, 0) and S(b:c) = 3/4."""
    return X[:, 0] + 3 * X[:, 1] * X[:, 2]


def test_sobol_variables_match_their_closed_forms(X, uniform_problem):
    result = sk.sobol(X, evaluate_model(X), uniform_problem)

    assert list(result.term) == ["a", "b", "c", "a:b", "a:c", "b:c"]
    assert_allclose(result.S, [0.25, 0, 0, 0, 0, 0.75], atol=1e-3)
    assert_allclose(result.S_closed, [0.25, 0, 0, 0.25, 0.25, 0.75], atol=1e-3)
    assert_allclose(result.ST, [0.25, 0.75, 0.75], atol=1e-3)
    assert_allclose(result.shapley, [0.25, 0.375, 0.375], atol=1e-3)
    assert_allclose(result.S_by_order, [[0.25, 0], [0, 0.75], [0, 0.75]], atol=1e-3)
    assert result.variance_low <= 4 / 3 <= result.variance_high < 1.34
    assert list(result.input[result.involves.sel(term="a:c")]) == ["a", "c"]
    assert result.n_used == 1000
    assert result.n_effective == 1000
    assert result.attrs["notes"] == ""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "direct"])
def test_sobol_result_is_identical_after_a_netcdf_round_trip(X, method, tmp_path):
    table = pd.DataFrame(X, columns=["größe", "b:c", "c"]).assign(c=np.where(X[:, 2] > 0, "p", "q"))
    Y = pd.DataFrame({"y": X[:, 0], "z": X[:, 1]})
    result = sk.sobol(table, Y, method=method)

    result.to_netcdf(tmp_path / "result.nc")

    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)


@pytest.mark.slow
def test_sobol_result_with_timezone_aware_output_labels_can_be_saved(X, tmp_path):
    Y = pd.DataFrame(X[:, :2], columns=pd.date_range("2020", periods=2, tz="UTC"))

    sk.sobol(X, Y).to_netcdf(tmp_path / "result.nc")

    assert xr.load_dataset(tmp_path / "result.nc").sizes["output"] == 2


@pytest.mark.slow
def test_sobol_gives_the_same_indices_for_every_container(X):
    y = evaluate_model(X)
    names = ["x1", "x2", "x3"]
    run_coordinates = {"run": np.arange(1000)}
    labeled_X = xr.DataArray(X.T, {"name": names, **run_coordinates}, ("name", "run"))
    containers = [
        (X.tolist(), y.tolist()),
        (dict(zip(names, X.T, strict=True)), y),
        (np.rec.fromarrays(X.T, names=names), np.ma.masked_array(y)),
        (X.astype(str), y.astype(object)),
        (pd.DataFrame(X), pd.Series(y)[::-1]),
        (labeled_X, xr.DataArray(y, run_coordinates)[::-1]),
        (labeled_X.to_dataset("name"), xr.DataArray(y, dims="run")),
    ]
    expected = sk.sobol(X, y, method="direct")

    for inputs, output in containers:
        result = sk.sobol(inputs, output, method="direct")

        assert_allclose(result.S, expected.S, atol=1e-9)


@pytest.mark.slow
def test_sobol_aligns_a_mapping_by_index_only_if_it_has_one(X):
    table = pd.DataFrame(X, columns=list("abc")).sample(frac=1, random_state=0)

    aligned_by_position = sk.sobol(table, {"y": table.a.to_numpy()})
    aligned_by_index = sk.sobol(dict(table), table.a.sort_index())

    assert aligned_by_position.ST.sel(input="a") > 0.99
    assert aligned_by_index.ST.sel(input="a") > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "direct"])
def test_sobol_does_not_write_to_its_arguments(X, method):
    y = evaluate_model(X)
    X.flags.writeable = False
    y.flags.writeable = False

    result = sk.sobol(X, y, method=method)

    assert result.S[5] > 0.7


@pytest.mark.slow
def test_sobol_keeps_term_labels_distinct_if_names_contain_the_separator(X):
    result = sk.sobol(X, evaluate_model(X), {"names": ["a", "b", "a:b"]})

    assert list(result.term) == ["a", "b", "(a:b)", "a:b", "a:(a:b)", "b:(a:b)"]


@pytest.mark.slow
def test_sobol_intervals_widen_with_conf_level(X):
    narrow = sk.sobol(X, evaluate_model(X), conf_level=0.5)
    wide = sk.sobol(X, evaluate_model(X), conf_level=0.99)

    assert_array_equal(narrow.S, wide.S)
    assert wide.S_low[0] < narrow.S_low[0] < narrow.S_high[0] < wide.S_high[0]


@pytest.mark.slow
def test_sobol_omits_shapley_effects_on_request(X):
    result = sk.sobol(X, evaluate_model(X), shapley=False)

    assert result.shapley.isnull().all()


@pytest.mark.slow
def test_sobol_defaults_to_first_order_above_200_inputs(rng):
    input_count = 201
    active_index = 7
    X = rng.random((150, input_count))

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X, X[:, active_index])

    assert "pairs_not_listed" in get_caution_codes(result)
    assert result.sizes["term"] == input_count
    assert result.ST[active_index] > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "fast"}, "method='fast'"),
        ({"law": "uniform"}, "law='uniform'"),
        ({"nan_policy": "drop"}, "nan_policy='drop'"),
        ({"conf_level": 95}, "0.95"),
        ({"max_order": 0}, "max_order=0 must be at least 1"),
        ({"max_order": 1.5}, "max_order=1.5 must be an integer"),
        ({"bandwidth": 0.1}, 'method="direct"'),
        ({"method": "direct", "kernel": "box"}, "kernel='box'"),
        ({"method": "direct", "kernel": {"x1": "nominal"}}, "'x1' is continuous"),
        ({"method": "direct", "kernel": {"x9": "gaussian"}}, "'x9', which is not an input"),
        ({"method": "direct", "bandwidth": -1}, "bandwidth=-1"),
        ({"method": "direct", "bandwidth": 5}, "probability scale and must be at most 1, got 5"),
        ({"law": "declared"}, "requires a declared distribution"),
        ({"problem": {"names": ["a", "b"]}}, "3 columns, but 2"),
        ({"problem": {"names": ["a", "a", "b"]}}, "'a' 2 times"),
        ({"problem": {"num_vars": 4}}, "num_vars"),
        ({"problem": {"bounds": [[0, 1]]}}, "one entry for each"),
        ({"problem": {"bounds": [[1, 0]] * 3}}, r"'x1'.*\[low, high\]"),
        ({"problem": {"dists": ["beta"] * 3}}, "frozen scipy.stats"),
        ({"problem": {"kinds": {"x1": "integer"}}}, "kind 'integer'"),
        ({"problem": [1, 2]}, r"sobol\(X, Y, problem\)"),
    ],
)
def test_sobol_rejects_invalid_options(X, options, message):
    with pytest.raises(sk.InputError, match=message):
        sk.sobol(X, evaluate_model(X), **options)


def test_sobol_rejects_invalid_tables(X):
    y = evaluate_model(X)
    table = pd.DataFrame(X, columns=["speed", "mass", "drag"])
    table_with_text = table.astype(object)
    table_with_text.loc[41, "mass"] = "error"
    cases = [
        ((X, y[:-1]), "1000 rows and Y has 999"),
        ((X.T, y), "transposing"),
        ((X[:15], y[:15]), "15 rows"),
        ((X.reshape(100, 10, 3), y), "not a table"),
        ((None, y), "X is missing"),
        ((X, 1.0), "not an array"),
        ((X, np.where(y > 0, "pass", "fail")), "holds text"),
        ((X, pd.Series(pd.date_range("2020", periods=1000))), "Convert it to a number"),
        ((X + 0j, y), "complex"),
        ((table, pd.Series(y, np.arange(1000) + 5)), "different row labels"),
        ((table, y, {"names": ["sped", "mass"]}), "Did you mean 'speed'"),
        ((table_with_text, y), "'mass'.*row 41 holds 'error'"),
        ((X, xr.DataArray(np.c_[y, y], dims=("run", "order"))), "'order'"),
    ]

    for arguments, message in cases:
        with pytest.raises(sk.InputError, match=message):
            sk.sobol(*arguments)


def test_sobol_suggests_a_max_order_if_there_are_too_many_terms(rng):
    with pytest.raises(sk.InputError, match="max_order=2"):
        sk.sobol(rng.random((50, 100)), rng.random(50), max_order=100)


def test_importing_the_package_loads_no_lazy_dependency():
    lazy_modules = {"dask.array", "jinja2", "scipy.stats"}
    code = f"import sys, salib_kernel; print({lazy_modules} & set(sys.modules))"

    output = subprocess.check_output([sys.executable, "-c", code], text=True)

    assert output.strip() == "set()"


def test_sobol_rejects_a_table_without_rows():
    with pytest.raises(sk.InputError, match="has 0 rows"):
        sk.sobol(np.zeros((0, 3)), np.zeros(0))


@pytest.mark.slow
def test_summarize_rejects_a_result_without_the_input_dimension(X):
    result = sk.sobol(X, X[:, 0] + X[:, 1])

    with pytest.raises(sk.InputError, match="with a list"):
        sk.summarize(result.sel(input="x1"))

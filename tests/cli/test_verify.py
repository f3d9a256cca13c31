"""``salib-kernel verify`` checks a saved result against its table, and names any difference."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from SALib import ProblemSpec
from scipy import stats

import salib_kernel as sk
from salib_kernel.cli import main
from salib_kernel.io import save_result
from tests.helpers import SAVED_DIRECTORY

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

X = pd.DataFrame(np.random.default_rng(0).random((90, 2)), columns=["a", "b"])
RUNS = X.assign(plan=["dune", "wall"] * 45, w=0.5 + X.a, y=X.a + 2 * X.b, z=2 * X.a + 0.6)
UNIT_BOUNDS = {"bounds": [[0, 1]] * 2}


@pytest.fixture(autouse=True)
def runs_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RUNS.to_csv("runs.csv", index=False)


@pytest.fixture
def assert_verifies(run_cli):
    """A function which asserts that ``verify`` reports agreement for the given arguments."""

    def run_verify(arguments):
        status, stdout, stderr = run_cli(f"verify {arguments}")
        assert status == 0, stdout + stderr
        assert "agrees" in stdout

    return run_verify


@pytest.fixture(scope="module")
def cached_result(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("cached_result")):
        RUNS.to_csv("runs.csv", index=False)
        Path("params.txt").write_text("a 0 1 NA unif\nb 0 1 NA unif\n")
        main(["analyze", "runs.csv", "-oy", "-p", "params.txt", "--above=2.5", "--save=result.nc"])
        return xr.load_dataset("result.nc")


@pytest.fixture
def saved(cached_result):
    save_result(cached_result, "result.nc")
    return cached_result


def test_analyze_records_provenance_as_json(saved):
    record = {key: json.loads(saved.attrs[key]) for key in ("problem", "outputs", "reading")}

    assert record["problem"]["dists"] == {"a": "unif", "b": "unif"}
    assert record["outputs"] == ["y"]
    assert record["reading"]["files"] == ["runs.csv", "params.txt"]


def test_verify_prints_hash_of_report_and_notes_another_version(saved, run_cli):
    save_result(saved.assign_attrs(salib_kernel_version="0.0.1"), "old.nc")
    page = sk.write_report(saved, "audit.html").read_text("utf-8")

    status, stdout, stderr = run_cli("verify old.nc runs.csv")

    assert status == 0
    assert re.search(r"\b[0-9a-f]{64}\b", stdout)[0] in page
    assert "5% of the width of each interval" in stdout
    assert "Version 0.0.1" in stderr


@pytest.mark.parametrize("origin", [{"environment": "other"}, {"salib_kernel_version": "0.0.1"}])
def test_verify_rejects_edit_whatever_origin_is_recorded(saved, run_cli, origin):
    edited = saved.copy(deep=True).assign_attrs(origin)
    edited["ST"] += 0.004
    edited["held_out_error"] += 1e-6
    save_result(edited, "edited.nc")

    status, stdout, stderr = run_cli("verify edited.nc runs.csv")

    assert status == 1
    assert "ST[input=" in stdout
    assert all(value in stderr for value in origin.values())


def test_verify_ignores_format_column_order_and_unused_columns(saved, assert_verifies):
    reordered = RUNS[["y", "b", "a"]].assign(remark=["1", "?", None] * 30)
    reordered.to_csv("reordered.csv", index=False, sep=";", decimal=",")
    reordered.to_parquet("reordered.parquet")
    reordered.to_excel("reordered.xlsx", index=False)
    RUNS.to_csv("short.csv", float_format="%.14g")

    for name in ("runs.csv", "reordered.csv", "reordered.parquet", "reordered.xlsx", "short.csv"):
        assert_verifies(f"result.nc {name}")


@pytest.mark.parametrize(
    ("edited", "expected_text"),
    [
        (RUNS.assign(y=RUNS.y + 1e-5 * (RUNS.index == 7)), "output 'y'"),
        (RUNS.assign(b=RUNS.b.mask(RUNS.index == 7, 0.5)), "input 'b'"),
        (RUNS.assign(b=RUNS.b.mask(RUNS.index == 7)), "missing"),
        (RUNS.rename(columns={"a": "b", "b": "a"}), "input 'a'"),
        (RUNS.drop(columns="b"), "no column 'b'"),
        (RUNS[1:], "89 runs"),
    ],
)
def test_verify_names_changed_column(saved, run_cli, edited, expected_text):
    edited.to_csv("edited.csv", index=False)

    status, stdout, stderr = run_cli("verify result.nc edited.csv")

    output = stdout + stderr
    assert status == 1, output
    assert "edited.csv" in output
    assert expected_text in output


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        (
            lambda result: result.assign(probability=result.probability * 1.001),
            "probability[output=y]",
        ),
        (
            lambda result: result.assign(ST_high=result.ST_high.where(result.input == "a")),
            "ST_high[input=b",
        ),
        (lambda result: result.assign_coords(input=["b", "a"]), "ST["),
        (lambda result: result.assign_coords(law=("input", ["sample"] * 2)), "law[input=a]"),
        (lambda result: result.assign_attrs(conf_level=0.99), "conf_level"),
        (lambda result: result.assign_attrs(notes="All is well."), "notes"),
        (
            lambda result: result.assign_attrs(settings=result.settings.replace("2.5", "2.4")),
            "limit[",
        ),
    ],
)
def test_verify_names_changed_variable_or_attribute(saved, run_cli, edit, expected_text):
    save_result(edit(saved), "edited.nc")

    status, stdout, stderr = run_cli("verify edited.nc runs.csv")

    output = stdout + stderr
    assert status == 1, output
    assert "holds the recorded data" in output
    assert expected_text in output


def test_verify_accepts_difference_within_tolerance(saved, assert_verifies):
    save_result(saved.assign(ST=saved.ST + 0.005), "edited.nc")

    assert_verifies("edited.nc runs.csv --tolerance 0.01")


@pytest.mark.parametrize(
    "flags",
    [
        "-o y,z -i a,b --group g=a,b --conf-level 0.8",
        "-o y -i a,b,plan --by plan --quantile 0.9",
        "-o y -i a,b --weights w --corr a,b=0.05",
        "-o y,z -i a,b --below y=1 --below z=2 --method direct --bandwidth a=0.1",
    ],
)
def test_verify_repeats_recorded_flags(run_cli, assert_verifies, flags):
    assert run_cli(f"analyze runs.csv {flags} --save result.json")[0] == 0

    assert_verifies("result.json runs.csv")


def test_verify_accepts_result_of_decide(run_cli, assert_verifies):
    status, _, _ = run_cli(
        "decide runs.csv -o y,z -i a,b --set all=a,b --minimize --save result.json"
    )

    assert status == 0
    assert_verifies("result.json runs.csv")


def test_verify_checks_column_used_only_in_condition(run_cli, assert_verifies):
    assert run_cli("analyze runs.csv -o y -i a,b --where z>1 --save result.nc")[0] == 0

    assert_verifies("result.nc runs.csv")

    RUNS.assign(z=RUNS.z + 1e-5 * (RUNS.index == 7)).to_csv("runs.csv", index=False)
    status, stdout, stderr = run_cli("verify result.nc runs.csv")

    output = stdout + stderr
    assert status == 1, output
    assert "column 'z'" in output


def test_verify_tries_recorded_and_inferred_read_options(run_cli, assert_verifies):
    table = RUNS.assign(y=RUNS.y.mask(RUNS.index == 3))
    text = table.to_csv(index=False, sep="|", decimal=",", na_rep="crashed")
    Path("cp1251.txt").write_text("Первый|1|2|3|4|5\n" + text, encoding="cp1251")
    flags = "--encoding cp1251 --header-row 2 --decimal comma --missing crashed --nan-policy omit"

    assert run_cli(f"analyze cp1251.txt -o y -i a,b {flags} --save result.nc")[0] == 0
    table.to_csv("runs.csv", index=False)
    assert_verifies("result.nc cp1251.txt")
    assert_verifies("result.nc runs.csv")


def test_verify_accepts_file_pairs_series_and_matrices(run_cli, assert_verifies):
    np.savetxt("X.txt", X)
    np.savetxt("Y.txt", RUNS[["y", "z"]])
    Path("params.txt").write_text("a 0 1\nb 0 1\n")
    long_table = pd.concat([X.assign(run=X.index, step=t, y=X.a + t * X.b) for t in (1, 2)])
    long_table.to_csv("long.csv", index=False)
    np.savez("runs.npz", X=X, y=RUNS.y)

    for table, flags in [
        ("-X X.txt -Y Y.txt", "-p params.txt -c 1"),
        ("-X X.txt -Y Y.txt", ""),
        ("long.csv", "-o y --along step"),
        ("runs.npz", "-o y"),
    ]:
        assert run_cli(f"analyze {table} {flags} --save result.nc")[0] == 0
        assert_verifies(f"result.nc {table}")


def analyze_problem_spec():
    spec = ProblemSpec(UNIT_BOUNDS | {"names": ["a", "b"], "outputs": ["y", "z"]})
    return spec.set_samples(X.values).set_results(RUNS[["y", "z"]].values).analyze_kernel().analysis


def analyze_with_pandas_parser():
    table = pd.read_csv("runs.csv")
    return sk.sobol(table[["a", "b"]], table.y)


LIBRARY_CALLS = {
    "a frozen distribution": lambda: sk.sobol(X, RUNS.y, {"dists": {"a": stats.beta(2, 2)}}),
    "levels": lambda: sk.sobol(
        RUNS[["a", "plan"]], RUNS.z, {"dists": {"plan": {"levels": {"dune": 0.3, "wall": 0.7}}}}
    ),
    "arrays": lambda: sk.sobol(X.to_numpy(), RUNS[["z", "y"]].to_numpy(), UNIT_BOUNDS),
    "an output named after an input": lambda: sk.distribution(X, 2 * X.a + 0.6),
    "an array of weights": lambda: sk.sobol(X, RUNS.y, weights=RUNS.w.to_numpy()),
    "labelled limits": lambda: sk.sobol(X, RUNS[["y", "z"]], above=pd.Series({"z": 2, "y": 1})),
    "a selection": lambda: sk.sobol(X, RUNS[["y", "z"]]).sel(output="z", input=["b"]),
    "a lazy result": lambda: sk.check(sk.sobol(X, RUNS[["y", "z"]].to_xarray().chunk())),
    "SALib's result": lambda: sk.analyze(UNIT_BOUNDS, X, RUNS.y).to_xarray(),
    "one output of a ProblemSpec": lambda: analyze_problem_spec()["z"].to_xarray(),
    "a result that is still lazy": lambda: sk.sobol(X, RUNS[["y"]].to_xarray().chunk()),
    "equal weights": lambda: sk.sobol(X, RUNS.y, weights=np.ones(90)),
    "a condition": lambda: sk.sobol(X, RUNS[["y", "z"]], where={"z": (1, None)}),
    "another distribution": lambda: (
        sk.emulate(X, RUNS.y).under({"bounds": {"b": [0.2, 0.6]}}).sobol()
    ),
    "value of information": lambda: sk.value_of_information(
        X, RUNS[["y", "z"]], sets={"all": ["a", "b"]}
    ),
    "pandas' parser": analyze_with_pandas_parser,
}


@pytest.mark.parametrize("name", LIBRARY_CALLS)
def test_verify_accepts_result_from_library(assert_verifies, name):
    result = LIBRARY_CALLS[name]()

    assert len(result.attrs["settings"]) < 300
    save_result(result, "result.nc")
    assert_verifies("result.nc runs.csv")


def test_verify_restores_types_that_csv_loses(assert_verifies):
    rng = np.random.default_rng(0)
    rng.random(X.shape)  # Skip the draws of X, so that these columns are independent of it.
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    table = X.assign(
        size=pd.Series(rng.choice(sizes.categories, 90), dtype=sizes),
        site=pd.Categorical(rng.integers(1, 4, 90)),
        code=rng.integers(1, 4, 90),
        on=rng.random(90) < 0.5,
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, 90), "D"),
    )
    y = (X.a + table["size"].cat.codes + table.on * X.b).rename("y")
    save_result(sk.sobol(table, y, {"kinds": {"code": "categorical"}}), "result.json")
    table.assign(y=y).to_csv("runs.csv", index=False)
    table.assign(y=y).to_parquet("runs.parquet")

    assert_verifies("result.json runs.csv")
    assert_verifies("result.json runs.parquet")


class LinearDensity(stats.rv_continuous):
    def _cdf(self, x):
        return (x + x**2) / 2

    def _ppf(self, q):
        return (np.sqrt(1 + 8 * q) - 1) / 2


@pytest.mark.parametrize(
    ("build_result", "message"),
    [
        (
            lambda: sk.sobol(X, RUNS.y, {"dists": {"a": LinearDensity(a=0, b=1)()}}),
            "defined by code",
        ),
        (lambda: sk.sobol(X, RUNS.y, weights=1 + X.b.to_numpy()), "Add them to the table"),
        (lambda: sk.aggregate(sk.sobol(X, RUNS[["y", "z"]])), "dimension 'output'"),
        (lambda: sk.sobol(X, RUNS.y).assign_attrs(settings="[]"), "damaged"),
        (lambda: sk.sobol(X, RUNS.y).assign_attrs(question="emulate"), "damaged"),
        (lambda: xr.load_dataset(SAVED_DIRECTORY / "0.2.0-one.nc"), "0.2.0"),
        (lambda: sk.sobol(X, RUNS.y).assign_attrs(cautions="[1]"), "not a complete result"),
        (lambda: RUNS.to_xarray(), "not a complete result"),
    ],
)
def test_verify_exits_with_2_for_incomplete_record(run_cli, build_result, message):
    build_result().to_netcdf("result.nc")

    status, stdout, stderr = run_cli("verify result.nc runs.csv")

    output = stdout + stderr
    assert status == 2, output
    assert message in output


def test_verify_rejects_scipy_name_that_is_not_a_distribution(saved, run_cli):
    problem = json.loads(saved.attrs["problem"]) | {"dists": {"a": {"scipy": "test"}}}
    save_result(saved.assign_attrs(problem=json.dumps(problem)), "edited.nc")

    status, stdout, stderr = run_cli("verify edited.nc runs.csv")

    output = stdout + stderr
    assert status == 2, output
    assert "scipy.stats lacks" in output


@pytest.mark.parametrize(
    "arguments", ["absent.nc runs.csv", "result.nc absent.csv", "runs.csv runs.csv"]
)
def test_verify_exits_with_2_for_missing_or_wrong_file(saved, run_cli, arguments):
    assert run_cli(f"verify {arguments}")[0] == 2


@pytest.mark.parametrize("name", ["one.json", "limit.nc", "direct.nc"])
def test_verify_confirms_data_of_format_3_and_names_its_version(run_cli, name):
    shutil.copy(SAVED_DIRECTORY / "runs-0.3.0.csv", "runs.csv")
    shutil.copy(SAVED_DIRECTORY / f"0.3.0-{name}", name)

    status, stdout, stderr = run_cli(f"verify {name} runs.csv")

    assert status == 1
    assert "holds the recorded data" in stdout
    assert "0.3.0 (format 3) saved the result" in stderr


@pytest.mark.parametrize("name", ["S1", "S1_kernel", "bandwidth"])
def test_verify_reports_missing_values_in_current_format(saved, run_cli, name):
    save_result(saved.assign({name: saved[name] * np.nan}), "edited.nc")

    status, stdout, _ = run_cli("verify edited.nc runs.csv")

    assert status == 1
    assert f"  {name}[" in stdout


@pytest.mark.parametrize("flag", ["triangular:0.1:2", "n=Triangular:0.1:2"])
def test_analyze_and_verify_accept_kernel_with_bandwidth_and_arm(run_cli, assert_verifies, flag):
    inputs = X.assign(n=np.arange(len(X)) % 6)
    y = (RUNS.y + inputs.n**2 / 10).rename("y")
    inputs.assign(y=y).to_csv("runs.csv", index=False)
    kernel = sk.kernels.DiscreteTriangular(arm=2, bandwidth=0.1)
    expected = sk.sobol(inputs, y, method="direct", kernel=kernel)
    save_result(expected, "expected.nc")

    status, _, stderr = run_cli(f"analyze runs.csv -oy -m direct --kernel {flag} --save result.nc")

    assert status == 0, stderr
    result = xr.load_dataset("result.nc").squeeze("output")
    assert result.bandwidth.sel(input="n") == pytest.approx(0.1)
    assert result.S1.values == pytest.approx(expected.S1.values)
    assert_verifies("result.nc runs.csv")
    assert_verifies("expected.nc runs.csv")

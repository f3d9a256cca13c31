"""``salib-kernel analyze``, from the files and flags to what it prints."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.cli import analyze, main
from tests.cli.helpers import DIRECT_METHOD, RUNS, X

pytestmark = pytest.mark.usefixtures("sample_files")


@pytest.fixture
def capture_arguments(monkeypatch):
    """A function that returns the X, Y, problem and options that the flags give to `sobol`."""

    class AnalysisReached(Exception):
        pass

    def raise_arguments(runs, options, *args, **kwargs):
        raise AnalysisReached(runs.X, runs.Y, runs.problem, options)

    def run_until_analysis(flags):
        with pytest.raises(AnalysisReached) as exception_info:
            main(["analyze", *flags.split()])
        return exception_info.value.args

    monkeypatch.setattr(analyze, "_run_analysis", raise_arguments)
    return run_until_analysis


@pytest.mark.slow
def test_analyze_prints_ranked_sobol_indices(run_cli):
    status, stdout, stderr = run_cli("analyze runs.csv -o Y -x z")
    expected = sk.sobol(X, RUNS.y).sel(input="b")

    assert (status, stderr) == (0, "")
    assert re.findall(r"^([abc]) ", stdout, re.MULTILINE) == ["b", "a", "c"] * 2  # both tables
    assert f"[{expected.ST_low:.3f}, {expected.ST_high:.3f}]" in stdout


@pytest.mark.slow
def test_analyze_accepts_salib_delta_flags(run_cli):
    command = "analyze -p params.txt -X X.txt -Y Y.txt -c 1 -r 10 -m all --seed=100 --format json"

    status, stdout, stderr = run_cli(command)
    result = xr.Dataset.from_dict(json.loads(stdout)).squeeze()
    assert status == 0
    assert list(result.input) == ["a", "b", "c"]
    assert_allclose(result.ST, [0.2, 0.8, 0], atol=0.005)
    assert stderr.count("no effect") == 2


@pytest.mark.slow
def test_analyze_reads_single_output_column_with_decimal_commas(capture_arguments):
    X.to_csv("X.txt", sep=";", decimal=",", header=False, index=False)
    np.savetxt("Y.txt", [str(value).replace(".", ",") for value in RUNS.y], "%s")

    _, outputs, _, _ = capture_arguments("-X X.txt -Y Y.txt")

    assert_allclose(outputs.y1, RUNS.y)


def test_analyze_passes_flags_to_sobol(capture_arguments):
    inputs, outputs, problem, options = capture_arguments(
        "runs.csv -o y,z -p params.txt --kind c=Discrete --group g=a,b --max-order 1 -m direct "
        "--law sample --dependent --no-shapley --nan-policy omit --conf-level 0.9 -s 0 "
        "--kernel c=nominal --bandwidth cv --bandwidth a=0.1"
    )

    assert list(inputs) == ["a", "b", "c"]
    assert list(outputs) == ["y", "z"]
    assert problem == {
        "names": ["a", "b", "c"],
        "bounds": {name: [0, 1] for name in "abc"},
        "groups": {"a": "g", "b": "g"},
        "kinds": {"c": "discrete"},
    }
    assert options == {
        "max_order": 1,
        "method": "direct",
        "law": "sample",
        "independent": False,
        "shapley": False,
        "nan_policy": "omit",
        "conf_level": 0.9,
        "seed": 0,
        "where": {},
        "kernel": {"c": "nominal"},
        "bandwidth": {"a": 0.1, "b": "cv", "c": "cv"},
    }


@pytest.mark.parametrize("cell", ["", "NA"])
def test_analyze_drops_empty_column_with_note(capture_arguments, capsys, cell):
    RUNS.assign(remarks=cell).to_csv("runs.csv", index=False)

    inputs, *_ = capture_arguments("runs.csv -o y -o z")

    assert list(inputs) == ["a", "b", "c"]
    assert "'remarks' has no values" in capsys.readouterr().err


@pytest.mark.slow
def test_analyze_reads_and_saves_netcdf_series(analyze_to_dataset):
    time = pd.date_range("2024-01-01", periods=3)
    series = (("time", "run"), np.array([X.a, X.a + X.b, X.b]))
    X.rename_axis("run").to_xarray().assign(time=time, level=series).to_netcdf("runs.nc")

    printed = analyze_to_dataset(f"runs.nc -o level {DIRECT_METHOD} --save result.nc").squeeze()
    saved = xr.load_dataset("result.nc").squeeze()

    assert_allclose(saved.S.sel(term="a"), [1, 0.5, 0], atol=0.1)
    assert_allclose(printed.S, saved.S)
    assert list(pd.to_datetime(printed.time.values)) == list(time)


@pytest.mark.slow
def test_analyze_prints_cautions_to_stderr_for_csv(run_cli):
    status, stdout, stderr = run_cli(
        f"analyze failed.csv -o y -x z --nan-policy omit --format csv {DIRECT_METHOD}"
    )

    assert status == 0
    assert stdout.startswith("output,measure,term,estimate,low,high\n")
    assert "dropped" in stderr
    assert "were dropped" not in stdout


@pytest.mark.slow
def test_analyze_report_records_command_and_file_hash(run_cli, tmp_path):
    command = f"analyze runs.csv -o y -x z {DIRECT_METHOD} --report audit.html"

    assert run_cli(command)[0] == 0
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert f"salib-kernel {command}" in page
    assert "SHA-256 of runs.csv" in page


@pytest.mark.slow
def test_analyze_accepts_threshold_per_output(analyze_to_dataset):
    result = analyze_to_dataset("runs.csv -o y,z -p params.txt --above 1.5 --above Z=0.9")

    assert_allclose(result.limit, [1.5, 0.9])
    assert_allclose(result.probability, [0.5, 0.1], atol=0.01)


@pytest.mark.slow
def test_analyze_computes_quantile_by_level(analyze_to_dataset):
    RUNS.assign(Plan=["p", "q"] * 75, y=X.a + [0, 10] * 75).to_csv("runs.csv", index=False)

    result = analyze_to_dataset("runs.csv -o y -x z --quantile 0.9 --by plan --report audit.html")
    assert_allclose(result.output_quantile.sel(Plan=["p", "q"]).squeeze(), [0.9, 10.9], atol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Give a table"),
        ("absent.csv -o y", "absent.csv: No such file"),
        (". -o y", "Cannot read"),
        ("runs.csv", "--output.*'a', 'b'"),
        ("runs.csv -o yy", "Did you mean 'y'"),
        ("runs.csv -o result.csv", "--save"),
        ("X.txt -o y", "No header"),
        ("runs.csv -o y -i y", "both --input and --output"),
        ("runs.csv -o y -x *", "No column remains"),
        ("runs.csv -o y --kind a", "NAME=VALUE"),
        ("runs.csv -o y --kind a=integer", "continuous, discrete"),
        ("runs.csv -o y --group g=a --group h=a,b", "in both"),
        ("runs.csv -o y --conf-level 95", "--conf-level 95.0 must"),
        ("runs.csv -o y --bandwidth 0.1", "--method direct"),
        ("runs.csv -o y --above high", "must be a finite number"),
        ("runs.csv -o y,z --below y=1", "no limit for 'z'"),
        ("runs.csv -o y --below a=1", "output"),
        ("runs.csv -o y --by a", "--by 'a' has 150 levels"),
        ("runs.csv -o y --by a,b", "one input"),
        ("runs.csv -o y --quantile 95", "--quantile 95.0 must"),
        ("runs.csv -o y --quantile 0.9 --max-order 1", "--max-order is for"),
        ("failed.csv -o y", "--nan-policy omit"),
        ("runs.csv -X X.txt -Y Y.txt", "not both"),
        ("-X X.txt -Y short.txt", "150 runs.* 149"),
        ("-X X.txt -Y Y.txt -c 2", "0 to 1"),
        ("-p params.txt -X Y.txt -Y Y.txt", "3 parameters.* 2 columns"),
        ("runs.csv -o y --save ./runs.csv", "overwritten"),
        ("runs.csv -o y --save failed.csv", "not a result"),
        ("runs.csv -o y --report failed.csv", r"\.html"),
        ("runs.csv -o y --save result.xlsx", r"\.nc"),
        ("runs.csv -o y --report absent/audit.html", "no directory"),
    ],
)
def test_analyze_prints_one_error_line_and_writes_nothing_for_invalid_input(
    run_cli, tmp_path, flags, message
):
    original_contents = {path: path.read_bytes() for path in tmp_path.iterdir()}

    status, stdout, stderr = run_cli(f"analyze {flags}")

    assert (status, stdout) == (2, "")
    assert re.fullmatch(f"error: .*{message}.*\n", stderr)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_contents


@pytest.mark.parametrize("flag", ["--encoding klingon", "--delimiter ;;", "--header-row -1"])
def test_analyze_names_flag_with_invalid_value(run_cli, capsys, flag):
    with pytest.raises(SystemExit):
        run_cli(f"analyze runs.csv -o y {flag}")

    assert f"error: argument {flag.split()[0]}" in capsys.readouterr().err


@pytest.mark.slow
def test_analyze_reports_os_error_without_traceback(run_cli):
    status, _, stderr = run_cli(f"analyze runs.csv -o y {DIRECT_METHOD} --save {'x' * 300}.nc")

    assert status != 0
    assert stderr.startswith("error: ")


@pytest.mark.slow
def test_analyze_overwrites_its_own_result(run_cli):
    command = f"analyze runs.csv -o y -x z {DIRECT_METHOD} --save result.csv"

    assert [run_cli(command)[0], run_cli(command)[0]] == [0, 0]


@pytest.mark.slow
def test_analyze_escapes_control_and_non_ascii_characters():
    RUNS.rename(columns={"a": "\x1b[2J温度"}).to_csv("runs.csv", index=False)

    process = subprocess.run(
        [
            sys.executable,
            "-m",
            "salib_kernel",
            *f"analyze runs.csv -o y -x z {DIRECT_METHOD}".split(),
        ],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )

    assert process.returncode == 0, process.stderr
    assert rb"\x1b[2J\u6e29" in process.stdout


@pytest.mark.slow
def test_analyze_scores_test_runs_by_column_name(run_cli):
    RUNS[:30].iloc[:, ::-1].assign(remark="x").to_parquet("test.parquet")
    RUNS.drop(columns="b").to_csv("other.csv", index=False)

    status, stdout, _ = run_cli("analyze runs.csv -o y -i a,b,c --test-runs test.parquet")
    other_status, _, stderr = run_cli("analyze runs.csv -o y -i a,b,c --test-runs other.csv")

    assert status == 0
    assert "consistent with the 30 test runs" in stdout
    assert other_status == 2
    assert "no column 'b'" in stderr

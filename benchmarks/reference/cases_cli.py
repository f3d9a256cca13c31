"""The subcommands and flags of `salib-kernel`."""

import json
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import xarray as xr
from interface_support import (
    DIRECT,
    DIRECT_FLAGS,
    UNIT_BOUNDS,
    invoke_command,
    invoke_each,
    make_benefits,
    make_mixed_runs,
    make_runs,
    make_series,
    write_text,
)
from scipy import stats

import salib_kernel as sk


def write_runs():
    """Write `runs.csv`, with the outputs `y` and `z`, and `params.txt`; return the table."""
    X, y = make_runs()
    table = X.assign(y=y, z=X["a"] - X["c"])
    table.to_csv("runs.csv", index=False)
    write_text("params.txt", "a 0 1\nb 0 1\nc 0 1\n")
    return table


def verify_result(result, table, flags=""):
    """Save `result` and `table`, and run `verify` on them."""
    result.to_netcdf("result.nc")
    table.to_csv("table.csv", index=False)
    return invoke_command(f"verify result.nc table.csv {flags}")


def run_analyze_flags():
    write_runs()
    return invoke_each(
        "analyze runs.csv",
        [
            "-o y -x z",
            "-o Y,z -p params.txt --format csv --conf-level 0.9 --no-shapley",
            "-o y -i a,b --method delta -r 10 --seed 3 --keep-codes --independent",
            "-o y -x z --group g=a,b --law sample --format json",
            "-o y -p params.txt --corr a,b=0.1",
            "-o y -i a,b --weights c",
            "-o y -i a* -i b -m direct --kernel gaussian --kernel a=epanechnikov --bandwidth b=0.1",
            f"-o y {DIRECT_FLAGS} --format csv",
        ],
    )


def run_analyze_estimands():
    write_runs()
    return invoke_each(
        "analyze runs.csv -p params.txt",
        [
            "-o y,z --above y=2 --above z=0",
            "-o y --quantile 0.9 --format csv",
            "-o y --where=-0.5<z<0.5 --below 2",
        ],
    )


def run_analyze_levels():
    X, y = make_mixed_runs()
    X.assign(y=y, passed=(X["a"] > 0.3) * 1).to_csv("runs.csv", index=False)
    return invoke_each(
        "analyze runs.csv -o y",
        ["-x passed --by policy", f"--where passed>0 {DIRECT_FLAGS}", "--by a,b"],
    )


def run_saved_files():
    write_runs()
    command = f"analyze runs.csv -o y -x z {DIRECT_FLAGS}"
    outcomes = {}
    for name in ("result.nc", "result.json", "result.csv"):
        outcomes[name] = invoke_command(f"{command} --save {name}", name)
        outcomes[f"overwrite {name}"] = invoke_command(f"{command} --save {name}")
        outcomes[f"verify {name}"] = invoke_command(f"verify {name} runs.csv")
    command = "analyze runs.csv -o y -i a,b --report audit.html"
    outcomes["report"] = invoke_command(command, "audit.html")
    outcomes["existing report"] = invoke_command("analyze runs.csv -o q --report audit.html")
    return outcomes


def run_decide():
    X, y = make_mixed_runs(60)
    X[["a", "b"]].join(make_benefits(X)).to_csv("options.csv", index=False)
    X.assign(y=y).to_csv("policies.csv", index=True)
    return invoke_each(
        "decide",
        [
            "options.csv -o keep,build,move --set survey=a,b",
            "policies.csv -o y --by policy --minimize --format csv",
            "options.csv -o keep",
            "options.csv -o keep,build --set survey",
            "options.csv -o keep,build --set s=a --set s=b",
        ],
    )


def run_next():
    write_runs()
    X, y = make_mixed_runs(60)
    days = np.random.default_rng(2).integers(0, 300, 60)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    X.assign(y=y, run=range(60)).replace("keep", "=keep").to_csv("mixed.csv", index=False)
    return invoke_each(
        "next",
        [
            "runs.csv -o y -p params.txt --runs 4 --above 3",
            "mixed.csv -o y --runs 6",
            "runs.csv -o y --runs 0",
        ],
    )


def run_demo():
    command = "demo --rows 200 --seed 1 --runs demo.csv --report demo.html"
    return [invoke_command(command, "demo.csv", "demo.html"), invoke_command(command)]


def run_verify_differences():
    table = write_runs()
    X = table[list("abc")]
    result = sk.sobol(X, table[["y", "z"]], **DIRECT)
    edited = result.map(lambda values: values + 1, keep_attrs=True)
    edited["output_digest"] = result["output_digest"]
    perturbed = result.assign(S=result["S"] + 0.001)
    results = {
        "one_output": result.sel(output="y"),
        "unlabelled_output": result.sel(output="z", drop=True),
        "aggregate": sk.aggregate(result),
        "edited_values": edited,
        "edited_shape": result.assign(S=result["S"].isel(term=0, drop=True)),
        "edited_attribute": result.assign_attrs(design="grid", notes="edited"),
        "added_variable": result.assign(extra=1).assign_attrs(salib_kernel_version="0.0.1"),
        "added_caution": result.assign_attrs(cautions='[{"code": "chain", "finding": "x"}]'),
        "damaged_settings": result.assign_attrs(settings="{"),
        "damaged_types": result.assign_attrs(input_types='{"q": "text"}'),
        "damaged_reading": result.assign_attrs(reading="{"),
        "no_record": result.drop_attrs(deep=False).assign_attrs(
            {key: value for key, value in result.attrs.items() if key != "problem"}
        ),
    }
    outcomes = {name: verify_result(saved, table) for name, saved in results.items()}
    outcomes["fewer_rows"] = verify_result(result, table[1:])
    outcomes["other_values"] = verify_result(result, table.assign(a=X["a"] ** 2, z=X["b"]))
    outcomes["tolerance"] = verify_result(perturbed, table, "--tolerance 0.01")
    for name, outcome in {
        "missing_column": verify_result(result, table.drop(columns="a")),
        "output_count": verify_result(result, table, "-o y"),
    }.items():
        # The output quotes an error message, whose wording is not compared.
        outcomes[name] = outcome | {"stdout": sk.InputError(outcome["stdout"])}
    write_text("other.json", json.dumps({"a": 1}))
    arguments = ["result.nc", "result.nc absent.csv", "absent.nc runs.csv", "other.json runs.csv"]
    return outcomes | invoke_each("verify", arguments)


def run_verify_library_results():
    table = write_runs()
    X = table[list("abc")]
    y = table["y"]
    weights = 1 + X["c"].to_numpy()
    typed = X.assign(
        flag=np.resize([True, False], 60),
        text=np.resize(["p", "q", "r"], 60),
        grade=pd.Categorical(np.resize(list("vwxyz"), 60), list("zyxwv"), ordered=True),
        wait=pd.to_timedelta(np.resize(range(7), 60), unit="h"),
    )
    unnamed = sk.sobol(X.to_numpy(), y.to_numpy(), **DIRECT)
    weighted = sk.sobol(X, y, weights=weights)
    scenario = sk.emulate(X, y, UNIT_BOUNDS).under({"bounds": {"a": [0.2, 0.8]}}).sobol()

    class Uniform(stats.rv_continuous):
        def _cdf(self, x):
            return x

        def _ppf(self, q):
            return q

    custom = sk.sobol(X, y, {"dists": {"a": Uniform(a=0, b=1)()}}, **DIRECT)
    outcomes = {
        "unnamed": verify_result(unnamed, table),
        "types": verify_result(sk.sobol(typed, y, **DIRECT), typed.assign(y=y)),
        "weights": verify_result(weighted, table.assign(w=weights)),
        "absent_weights": verify_result(weighted, table),
        "scenario": verify_result(scenario, table),
        "custom_distribution": verify_result(custom, table),
    }
    outcomes["unnamed_absent"] = verify_result(unnamed, table.drop(columns="a"))["status"]
    return outcomes


def run_verify_series():
    X, _ = make_runs(30, "ab")
    series = make_series(X, pd.date_range("2024-01-01", periods=3))
    long = series.to_dataframe().reset_index().join(X, on="run")
    long.to_csv("long.csv", index=False, sep=";")
    X.rename_axis("run").to_xarray().assign(level=series).to_netcdf("series.nc")
    xr.load_dataset("series.nc").isel(time=[0, 1]).to_netcdf("shorter.nc")
    flags = f"-o level {DIRECT_FLAGS} --format csv"
    return [
        invoke_command(f"analyze long.csv --along time --delimiter ; {flags} --save long.json"),
        invoke_command("verify long.json long.csv"),
        invoke_command(f"analyze series.nc {flags} --save result.nc", "result.nc"),
        invoke_command("verify result.nc series.nc"),
        invoke_command("verify result.nc shorter.nc"),
    ]


def run_usage_errors():
    table = write_runs()
    table.assign(b=np.nan).to_csv("blank.csv", index=False)
    table.assign(y=table["y"].mask(table.index < 3, -9999)).to_csv("codes.csv", index=False)
    Path("directory.nc").mkdir()
    for name in ("other.nc", "other.json", "other.csv", "other.html"):
        write_text(name, "other content")
    flags = """
        -X runs.csv | --kind a=integer | --kind a | --group g | --group g=a --group h=a
        | --corr a=0.5 | --weights a,b | --above high | -o z --above y=1
        | --quantile 0.9 --max-order 1 | --where z | -i y | -i q | -x a,b,c,z | --max-order 0
        | --by q | --kernel gaussian | --save result.txt | --save runs.csv | --save directory.nc
        | --save absent/result.nc | --save other.nc | --save other.json | --save other.csv
        | --report audit.pdf | --report other.html | --seed x | --encoding unknown
        | --delimiter ab | --unknown
    """
    commands = [
        "analyze",
        "analyze runs.csv",
        "analyze runs.csv -o result.csv",
        "analyze runs.csv --where z>0",
        "analyze -X runs.csv -Y runs.csv -o y -c 0",
        "analyze blank.csv -o y -i a,b",
        "analyze codes.csv -o y",
        "verify result.nc runs.csv --tolerance 2",
        "--version",
    ]
    suffixes = [suffix.strip() for suffix in flags.split("|")]
    return invoke_each("analyze runs.csv -o y", suffixes) | invoke_each("", commands)


def run_system_errors():
    write_runs()
    command = f"analyze runs.csv -o y {DIRECT_FLAGS} --save result.nc"
    outcomes = {}
    for error in (MemoryError, KeyboardInterrupt, RuntimeError, OSError):
        with mock.patch.object(xr.Dataset, "to_netcdf", side_effect=error("write failed")):
            outcomes[error.__name__] = invoke_command(command)
    return outcomes | {"files": sorted(path.name for path in Path().iterdir())}

"""Result Datasets: saved files, labels, aggregation, lazy results and the SALib interface."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from interface_support import DIRECT, call_each, make_runs, make_series
from SALib import ProblemSpec

import salib_kernel as sk

SAVED_DIRECTORY = Path(__file__).resolve().parents[2] / "tests" / "saved"
PROBLEM = {"names": ["a", "b", "c"], "bounds": [[0, 1]] * 3}


def make_spec(X, Y, **keys):
    """Return a `ProblemSpec` that holds the runs."""
    spec = ProblemSpec(PROBLEM | keys).set_samples(X.to_numpy())
    return spec if Y is None else spec.set_results(Y)


def run_saved_results():
    outcomes = {}
    for path in sorted(SAVED_DIRECTORY.glob("0.[12].0-*")):
        saved = xr.load_dataset(path) if path.suffix == ".nc" else json.loads(path.read_bytes())
        outcomes[path.name] = sk.check(saved)
        if path.suffix == ".nc":
            outcomes[f"summary of {path.name}"] = repr(sk.summarize(saved))
    edited = xr.load_dataset(SAVED_DIRECTORY / "0.1.0-one.nc")
    edited.attrs |= {"notes": "An unknown note.", "dependence_test": "overridden"}
    return outcomes | {"edited": sk.check(edited)}


def run_output_labels():
    X, _ = make_runs()
    cube = make_series(X, [1, 2]) * xr.DataArray([1, 2], {"site": ["p", "q"]}, "site")
    outputs = {
        "coordinate_name": make_series(X, [1, 2], "kind"),
        "variable_name": make_series(X, [1, 2], "variance"),
        "stacked": cube.stack(cell=["time", "site"]),
        "categorical": make_series(X, pd.CategoricalIndex(["p", "q"])),
        "periods": make_series(X, pd.period_range("2024", periods=2, freq="Y")),
        "cube": cube,
    }
    results = {name: sk.sobol(X, Y) for name, Y in outputs.items()}
    results["aggregate"] = sk.aggregate(results["cube"])
    results["aggregate_time"] = sk.aggregate(results["cube"], "time")
    return results


def run_lazy_results():
    X, _ = make_runs()
    series = make_series(X, [1, 2, 3]).chunk({"run": 30, "time": 2})
    coded = series.where(xr.DataArray(X["c"].to_numpy(), dims="run") > 0.1, -9999)
    return call_each(
        {
            "complete": lambda: sk.check(sk.sobol(X, series)),
            "omitted": lambda: sk.check(sk.sobol(X, coded, nan_policy="omit")),
            "failure_code": lambda: sk.check(sk.sobol(X, coded)),
            "missing": lambda: sk.check(sk.sobol(X, series.where(series > 0.2))),
        }
    )


def run_output_cautions():
    X, y = make_runs()
    sparse = pd.DataFrame({"y": y, "z": y.where(y.index < 10)})
    narrow = {"bounds": {"a": [0, 0.8]}}
    return {
        "too_few_rows": sk.sobol(X, sparse, nan_policy="omit"),
        "copy_of_output": sk.sobol(X.assign(copy=2 * y), y, independent=True, **DIRECT),
        "outside_distribution": sk.sobol(X, y, narrow, law="declared", **DIRECT),
        "uneven_weights": sk.sobol(*make_runs(400), weights=np.resize([100] + [1] * 19, 400)),
        "unlisted": sk.sobol(X, np.sin(300 * X["a"]), method="direct", max_order=3),
    }


def run_salib_interface():
    X, y = make_runs()
    outputs = pd.DataFrame({"y": y, "z": X["a"] - X["c"]})
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        result = sk.analyze(PROBLEM, X, y, above=2, print_to_console=True, num_resamples=10)
        single = make_spec(X, y.to_numpy()).analyze_kernel(print_to_console=True)
    first_order = sk.analyze(PROBLEM, X, y, calc_second_order=False)
    named = make_spec(X, outputs, outputs=["z", "y"]).analyze_kernel()
    numbered = make_spec(X, outputs.to_numpy(), outputs=["p", "q"]).analyze_kernel()
    renamed = make_spec(X, outputs, outputs=["p", "q"]).analyze_kernel()
    return {
        "stdout": stdout.getvalue(),
        "result": [dict(result), result.probability, result.to_df(), result.to_xarray()],
        "first_order": [dict(first_order), hasattr(first_order, "probability")],
        "specs": [sk.to_xarray(spec) for spec in (single, named, numbered, renamed)],
    }


def run_errors():
    X, y = make_runs()
    outputs = pd.DataFrame({"y": y, "z": X["a"] - X["c"]})
    result = sk.sobol(X, outputs)
    misnamed = make_spec(X, outputs)
    misnamed["outputs"] = ["p"]
    calls = {
        "not_a_result": lambda: sk.check(X),
        "no_attributes": lambda: sk.check(result.drop_attrs()),
        "newer_format": lambda: sk.check(result.assign_attrs(format_version=99)),
        "not_analyzed": lambda: sk.to_xarray(make_spec(X, None)),
        "no_results": lambda: make_spec(X, None).analyze_kernel(),
        "output_count": lambda: misnamed.analyze_kernel(),
        "output_names": lambda: make_spec(X, outputs, outputs=["z", "q"]).analyze_kernel(),
        "several_outputs": lambda: sk.analyze(PROBLEM, X, outputs),
        "by": lambda: sk.analyze(PROBLEM, X, y, by="a"),
        "max_order": lambda: sk.analyze(PROBLEM, X, y, calc_second_order=False, max_order=2),
        "unknown_option": lambda: sk.analyze(PROBLEM, X, y, order=2),
        "aggregate_dimension": lambda: sk.aggregate(result, "time"),
        "aggregate_choice": lambda: sk.aggregate(sk.value_of_information(X, outputs)),
    }
    return call_each(calls, (TypeError,))

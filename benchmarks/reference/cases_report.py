"""The HTML report, the summary and the findings."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from interface_support import (
    DIRECT,
    UNIT_BOUNDS,
    call_each,
    make_benefits,
    make_inputs,
    make_mixed_runs,
    make_runs,
    make_series,
    read_output_file,
)
from SALib import ProblemSpec
from scipy import stats

import salib_kernel as sk


def render_report(result, *arguments, **options):
    """Return the normalized text of the HTML report."""
    return read_output_file(sk.write_report(result, "audit.html", *arguments, **options))


def render_summary(result):
    """Return the summary as text and as HTML."""
    summary = sk.summarize(result)
    return [repr(summary), summary._repr_html_()]


def replace_values(result, **values):
    """Return `result` with variables overwritten. A tuple is (estimate, low, high)."""
    result = result.copy(deep=True)
    for name, value in values.items():
        entries = value if isinstance(value, tuple) else (value,)
        for suffix, entry in zip(("", "_low", "_high"), entries, strict=False):
            result[name + suffix].values[...] = entry
    return result


def run_page_variance():
    X, y = make_runs(80)
    y += 4 * X["a"] * X["b"] + 3 * X["a"] * X["c"]
    result = sk.sobol(X, y, UNIT_BOUNDS)
    options = {"title": "A <title>", "notes": ["A note."], "record": {"Model": "bilinear"}}
    return render_report(result, X, y, UNIT_BOUNDS, convergence=True, **options)


def run_page_threshold():
    X, y = make_mixed_runs(150)
    days = np.random.default_rng(2).integers(0, 300, len(X))
    X = X.drop(columns="b").assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    y = 2 * X["a"] + 0.7 * X["count"] + 1.5 * (X["policy"] == "move") + days / 130
    model = sk.emulate(X, y)
    return render_report(model.sobol(above=5.5), model)


def run_page_series():
    X, _ = make_runs(60, "ab")
    X["policy"] = np.resize(["keep", "build"], 60)
    series = make_series(X, pd.date_range("2024-01-01", periods=3)) + 0.1
    series.attrs = {"long_name": "Water level", "units": "m"}
    result = sk.sobol(X, series, by="policy", above=0.7)
    single = result.sel(policy="keep")
    return [render_report(result, X, series), render_summary(result), render_summary(single)]


def run_page_distribution():
    X, y = make_runs()
    problem = UNIT_BOUNDS | {"groups": {"b": "g", "c": "g"}, "corr": {("b", "c"): 0.1}}
    result = sk.distribution(X, y, problem, quantile=0.9)
    return [render_report(result, X, y, problem), render_summary(result)]


def run_page_decision():
    X = make_inputs(60, "abcd")
    benefits = make_benefits(X, [0.0, 0.15, 0.4])
    result = sk.value_of_information(X, benefits, sets={"survey": ["a", "b"]})
    single = result.isel(price=0)
    uncertain = replace_values(
        single,
        evppi_low=0,
        shortfall_low=0,
        held_out_error=0.3,
        chance_best=([0.6, 0.3, 0.1], [0.5, 0.2, 0], [0.7, 0.4, 0.2]),
    )
    grid = sk.value_of_information(X, benefits * xr.DataArray([1, 2], dims="scale"), minimize=True)
    return [
        render_report(result, X, benefits),
        render_summary(uncertain),
        render_summary(grid),
        sk.report.findings(single),
        sk.report.findings(replace_values(single, evppi_high=1)),
    ]


def run_page_inputs():
    distributions = {
        "triangular": stats.triang(0.3),
        "lognormal": stats.lognorm(0.5),
        "normal": stats.norm(10, 2),
        "levels": stats.rv_discrete(values=([1, 2], [0.5, 0.5]))(),
    }
    quantiles = make_inputs(80, distributions)
    X = pd.DataFrame({name: entry.ppf(quantiles[name]) for name, entry in distributions.items()})
    X = X.assign(site=np.resize(list("pqrstuvw"), 80), fixed=1.0)
    declared = {"site": {"levels": dict.fromkeys("pqrstuvw", 0.125)}}
    problem = {"dists": distributions | declared, "bounds": {"fixed": [1, 1]}}
    y = np.zeros(80)
    return render_report(sk.sobol(X, y, problem), X, y, problem)


def run_page_problem_spec():
    X, y = make_runs(60, "ab")
    spec = ProblemSpec({"names": ["a", "b"], "bounds": [[0, 1]] * 2, "outputs": ["cost"]})
    spec.set_samples(X.to_numpy()).set_results(y.to_numpy()).analyze_kernel()
    return render_report(spec)


def run_page_checks():
    X, y = make_runs()
    y[:2] = np.nan
    result = sk.sobol(X, 0 * y, nan_policy="omit", weights=1 + X["c"].to_numpy())
    blocks = json.dumps([{"columns": ["a", "b"], "law": "rows"}])
    flagged = replace_values(result, failure_depends=1, n_outside=3, tail_share=0.99)
    return [
        render_report(result.assign_attrs(dependence_test="not needed"), X, 0 * y),
        render_report(flagged.assign_attrs(dependence_test="overridden", shared_rows=1)),
        render_report(replace_values(result, inputs_independent=0).assign_attrs(blocks=blocks)),
    ]


def run_summaries():
    X, y = make_mixed_runs()
    inputs = make_inputs(120, [f"x{index}" for index in range(24)])
    outputs = pd.DataFrame({"y": y, "z": X["a"] - X["b"], "constant": 1.0})
    results = {
        "outputs": sk.sobol(X, outputs),
        "levels": sk.sobol(X.assign(inert=inputs["x5"]), y, by="policy"),
        "many_inputs": sk.sobol(inputs, inputs["x0"] + inputs["x1"], max_order=1),
        "many_inputs_constant": sk.sobol(inputs, 0 * y, max_order=1),
        "one_input": sk.sobol(X[["a"]], X["a"], **DIRECT),
        "constant_inputs": sk.sobol(0 * X[["a"]], y),
        "unreached_threshold": sk.sobol(X, y, above=100),
        "conditional": sk.sobol(X, outputs[["y", "z"]], where={"z": (0, None)}),
    }
    return {name: render_summary(result) for name, result in results.items()}


def run_series_summaries():
    X = make_inputs(60, "ab")
    result = sk.sobol(X, make_series(X, np.arange(8) / 2))
    return {
        "alternating": render_summary(result.isel(time=[0, 7, 1, 6, 2, 5, 3, 4])),
        "one_leader": render_summary(result.isel(time=[0, 1])),
    }


def run_findings():
    X, y = make_runs(60, "abc")
    result = sk.sobol(X.assign(fixed=1.0), y)
    dependent = sk.sobol(X, y, UNIT_BOUNDS | {"corr": {("a", "b"): 0.3, ("a", "c"): 0.2}})
    widths = {"width": 0.2, "width_twice": 0.1, "width_fourfold": 0.05}
    noisy = {"noise": (0.2, 0.1, 0.3), "unexplained": (0.3, 0.2, 0.4), **widths}
    edits = {
        "overlapping": {"ST": (0.4, 0.1, 0.7), "n_effective": 20},
        "no_leader": {"ST": (0.005, 0, 0.3), "unexplained": (0.3, 0.2, 0.4)},
        "small_totals": {"ST": (0.008, 0.007, 0.009), "ST_cumulative_high": 0.5},
        "wide_intervals": {"ST": (0.1, 0, 0.3), "noise": (0, 0, 0.1)},
        "no_intervals": {"ST": (0.005, np.nan, np.nan), "output_mean": (2, np.nan, np.nan)},
        "new_points": {**noisy, "width_replicated": 0.19},
        "replicates": {**noisy, "width_replicated": 0.05},
        "either": {**noisy, "width_replicated": 0.1},
        "no_forecast": {**noisy, "width_replicated": np.nan},
        "heavy_tail": {"tail_share": 0.99, "held_out_error": 0.2, "variance_gap": 9},
        "poor_fit": {"unexplained": (0.1, 0, 0.7)},
    }
    results = {name: replace_values(result, **values) for name, values in edits.items()}
    results["dependent"] = dependent
    return {
        name: [sk.report.findings(entry), repr(sk.summarize(entry))]
        for name, entry in results.items()
    }


def run_errors():
    X, y = make_runs()
    X["policy"] = np.resize(["keep", "build"], 60)
    result = sk.sobol(X, y)
    model = sk.emulate(X, y)
    levels = model.sobol(by="policy")
    choice = sk.value_of_information(X, make_benefits(X))
    return call_each(
        {
            "argument_order": lambda: sk.write_report(result, X, y),
            "inputs_only": lambda: render_report(result, X),
            "emulator_and_output": lambda: render_report(result, model, y),
            "row_count": lambda: render_report(result, X[1:], y[1:]),
            "other_values": lambda: render_report(result, X.assign(c=y), 2 * y),
            "missing_level_input": lambda: render_report(levels, X[["a", "b"]], y),
            "one_option": lambda: sk.report.findings(choice.isel(option=0)),
            "directory": lambda: sk.write_report(result, "."),
            "missing_directory": lambda: sk.write_report(result, "absent/audit.html"),
        }
    )

"""Containers, column types, missing values and problem declarations that `sobol` accepts."""

import datetime
import itertools
from decimal import Decimal

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa
import xarray as xr
from interface_support import DIRECT, UNIT_BOUNDS, make_inputs, make_runs
from SALib.sample import morris
from scipy import stats

import salib_kernel as sk


def analyze_direct(X, Y, problem=None, **options):
    """Return the first-order indices of the direct estimator."""
    return sk.sobol(X, Y, problem, **DIRECT, **options)


def analyze_tables(tables, **options):
    """Apply `analyze_direct` to each tuple of arguments in `tables`."""
    return {name: analyze_direct(*arguments, **options) for name, arguments in tables.items()}


def run_containers():
    X, y = make_runs(40, "ab")
    dataset = X.rename_axis("run").to_xarray()
    output = y.rename_axis("run").to_xarray()
    pair = np.c_[y, X["a"] - X["b"]]
    return analyze_tables(
        {
            "lists": (X.to_numpy().tolist(), y.tolist()),
            "structured_array": (X.to_records(index=False), pair),
            "records": (X.to_dict("records"), pair, {"outputs": ["p", "q"]}),
            "mappings": ({"a": dataset["a"], "b": X["b"]}, {"y": pa.array(y)}),
            "arrow": (pa.table(X), pa.chunked_array([y])),
            "arrow_stream": (pa.table(X).to_reader(), y),
            "dask_frame": (dask.dataframe.from_pandas(X, 2), y.astype(np.float32)),
            "dask_array": (X, dask.array.from_array(y.to_numpy())),
            "dataset": (dataset, output.to_dataset()),
            "data_array": (dataset.to_dataarray("name"), output.astype(str)),
            "nullable": (X.convert_dtypes(), y.to_frame().convert_dtypes()),
            "boxed": (X, y.map(lambda value: [np.array([value])])),
            "cube": (X, pair[:, :, None]),
            "selected_names": (X.assign(c=1), y, {"names": ["b", "a"]}),
        }
    )


def run_row_alignment():
    X, y = make_runs(40)
    keyed = X.assign(run=np.arange(40) + 100)
    output = y.to_frame().assign(run=keyed["run"])[::-1]
    index = pd.MultiIndex.from_product([range(8), range(5)], names=["i", "j"])
    tables = {
        "reversed": (X, y[::-1]),
        "key_column": (keyed, output),
        "key_index": (keyed, output.set_index("run")),
        "absent_rows": (X, y.drop([3, 17])),
        "level_order": (X.set_axis(index), y.set_axis(index).swaplevel()),
    }
    weights = 1 + X["c"]
    return analyze_tables(tables, nan_policy="omit") | {
        "weights_series": sk.sobol(keyed, output, weights=weights[::-1]),
        "weights_column": sk.sobol(X, y, weights="c"),
        "equal_weights": sk.sobol(X, y, weights=np.ones(40)),
    }


def run_column_types():
    X, y = make_runs(90, "ab")
    codes = np.random.default_rng(1).integers(0, 4, 90)
    columns = {
        "boolean": codes > 1,
        "numeric_category": pd.Categorical(codes),
        "ordered_category": pd.Categorical.from_codes(codes, list("wxyz"), ordered=True),
        "numeric_text": X["b"].to_numpy()[::-1].astype(str),
        "decimal": [Decimal(int(code)) / 4 for code in codes],
        "period": pd.period_range("2024", periods=4, freq="Y")[codes],
        "time": [datetime.time(code) for code in codes],
        "duration": pd.Series([datetime.timedelta(int(code)) for code in codes], dtype=object),
        "identifier": [f"case {index}" for index in range(90)],
        "rare_levels": [*"stuvw", *np.array(list("pqrx"))[codes[5:]]],
    }
    tables = {name: (X.assign(c=column), y) for name, column in columns.items()}
    replicated = pd.concat([X[:30]] * 3, ignore_index=True)
    replicated = replicated.assign(seed=np.repeat(range(3), 30), run=np.tile(range(30), 3))
    tables["replicate_labels"] = (replicated, 3 * replicated["a"] + replicated["b"])
    tables["counter_as_input"] = (X.assign(seed=codes), y)
    return analyze_tables(tables)


def run_missing_values():
    X, y = make_runs(80, "ab")
    failed = X.index % 13 == 0
    mode = np.resize(["on", "off"], 80)
    inapplicable = X.assign(mode=mode, c=make_inputs(80, "c", 3)["c"].where(mode == "on"))
    marked = xr.DataArray(y.mask(failed, -1), attrs={"_FillValue": -1, "valid_max": 3.8})
    packed = xr.DataArray(y, attrs={"valid_range": np.array([10, 380], np.int16)})
    packed.encoding = {"dtype": np.int16, "scale_factor": 0.01}
    tables = {
        "inapplicable": (inapplicable, y),
        "failure_code": (X, y.mask(failed, -9999)),
        "fill_value": (X, y.mask(failed, 1e30)),
        "far_value": (X, y.mask(failed, 500)),
        "input_code": (X.assign(a=X["a"].mask(failed, -999)), y),
        "input_dependent_failure": (X, y.mask(X["a"] > 0.7)),
        "masked": (X, np.ma.masked_array(y, failed)),
        "attributes": (X, marked),
        "packed": (X, packed),
        "only_codes": (X, np.full(80, -9999.0)),
    }
    listed = analyze_direct(X, y.mask(failed, -0.5), failure_codes=[-0.5, -1], nan_policy="omit")
    return analyze_tables(tables, nan_policy="omit") | {"listed_codes": listed}


def run_declared_distributions():
    quantiles = make_inputs(80, "ab")
    declarations = {
        "logunif": ([1, 10], stats.loguniform(1, 10)),
        "triang": ([2, 0.5], stats.triang(0.5, 0, 2)),
        "truncnorm": ([-1, 2, 0, 1], stats.truncnorm(-1, 2)),
        "lognorm": ([0, 0.3], stats.lognorm(0.3)),
        "weibull": ([2, 3], stats.weibull_min(2, scale=3)),
    }
    entries = {
        "unfrozen": (stats.norm, stats.norm),
        "by_name": ({"scipy": "gumbel_r", "loc": 1}, stats.gumbel_r(1)),
        "binomial": (stats.binom(3, 0.5), stats.binom(3, 0.5)),
        "levels": ({"levels": {0: 0.4, 1: 0.6}}, stats.bernoulli(0.6)),
    }
    problems = {
        name: ({"bounds": {"a": bounds}, "dists": {"a": name}}, distribution)
        for name, (bounds, distribution) in declarations.items()
    }
    for name, (entry, distribution) in entries.items():
        problems[name] = ({"dists": [entry, np.nan]}, distribution)
    problems["frame"] = ({"bounds": pd.DataFrame({"b": [0, 1], "a": [0, 1]})}, stats.uniform)
    outcomes = {}
    for name, (problem, distribution) in problems.items():
        X = quantiles.assign(a=distribution.ppf(quantiles["a"]))
        outcomes[name] = analyze_direct(X, X["a"] + X["b"], problem)
    return outcomes


def run_declared_correlations():
    X, y = make_runs()
    matrix = pd.DataFrame([[1, 0.2], [0.2, 1]], ["a", "b"], ["a", "b"])
    model = sk.emulate(X, y, UNIT_BOUNDS | {"corr": xr.DataArray(matrix)})
    return {
        "matrix": sk.sobol(X, y, UNIT_BOUNDS | {"corr": np.eye(3)}),
        "rank": sk.sobol(X, y, UNIT_BOUNDS | {"rank_corr": {"a": {"b": 0.2}}}),
        "overridden": model.under({"corr": {("b", "c"): 0.1}}).sample(5, 0),
    }


def run_input_cautions():
    X, y = make_runs(120)
    fractions = X.div(X.sum(axis=1), axis=0)
    stepped = X.assign(c=(X["c"] * 3).astype(int))
    factorial = pd.DataFrame(itertools.product([-1, 1], repeat=4), columns=list("abcd"))
    factorial["e"] = factorial["a"] * factorial["b"] * factorial["c"]
    problem = {"num_vars": 3, "names": list("abc"), "bounds": [[0, 1]] * 3}
    trajectories = morris.sample(problem, 12, seed=1)
    axial = 0.5 + np.kron(np.eye(3), np.linspace(-0.5, 0.5, 8)[:, None])
    chain = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2))).ewm(alpha=0.1).mean()
    return {
        "rejected_bounds": analyze_direct(X, y, {"bounds": {"a": [0, 5]}}),
        "mismatched": sk.sobol(X, y, {"dists": {"a": stats.beta(4, 4)}}),
        "ignored_bounds": analyze_direct(
            stepped, y, {"bounds": {"a": [0, 1], "c": [0, 2]}}, law="declared"
        ),
        "compositional": analyze_direct(fractions, 3 * fractions["a"] + fractions["b"]),
        "confounded": sk.sobol(factorial, factorial["a"] + factorial["b"]),
        "morris": sk.sobol(trajectories, trajectories @ [3, 1, 0]),
        "morris_declared": sk.sobol(trajectories, trajectories @ [3, 1, 0], problem),
        "one_at_a_time": sk.sobol(axial, axial @ [3, 1, 0]),
        "chain": analyze_direct(chain, chain.sum(axis=1)),
    }

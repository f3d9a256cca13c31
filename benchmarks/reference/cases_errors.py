"""Arguments for which the analysis functions raise `InputError`."""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from interface_support import (
    UNIT_BOUNDS,
    call_each,
    make_benefits,
    make_inputs,
    make_mixed_runs,
    make_runs,
    make_series,
)
from scipy import stats

import salib_kernel as sk


def call_with_options(function, option_sets):
    """Call `function` with each mapping of keyword arguments in `option_sets`."""
    return call_each({name: partial(function, **options) for name, options in option_sets.items()})


def run_tables():
    X, y = make_runs()
    series = make_series(X, [1, 2])
    dataset = X.rename_axis("run").to_xarray()
    tables = {
        "no_inputs": (None, y),
        "no_columns": (X[[]], y),
        "ragged_inputs": ([[1, 2], [3]], y),
        "repeated_names": (X[["a", "a"]], y),
        "name_count": (X.to_numpy(), y, {"names": ["a"]}),
        "unknown_name": (X, y, {"names": ["A"]}),
        "input_dimensions": (dataset.assign(d=series), y),
        "complex_input": (X * 1j, y),
        "list_input": (X.assign(c=[[1, 2]] * 60), y),
        "stray_text": (X.assign(c=["oops", *X["c"][1:]]), y),
        "too_few_rows": (X[:5], y[:5]),
        "too_many_columns": (np.ones((60, 2001)), y),
        "ragged_output": (X, [[1, 2], [3]]),
        "empty_dataset": (X, xr.Dataset()),
        "no_outputs": (X, np.zeros((60, 0))),
        "output_dimensions": (dataset, xr.Dataset({"y": series, "z": 1.0})),
        "reserved_dimension": (X, series.rename(time="term")),
        "complex_output": (X, 1j * y),
        "text_output": (X, ["p"] * 60),
        "row_count": (X, y.to_numpy()[1:]),
        "renumbered": (X.rename_axis("run"), y[:-2].rename_axis("run")),
        "row_labels": (X, y.set_axis(range(100, 160))),
        "missing_input": (X.mask(X < 0.03), y),
        "missing_outputs": (X, X.mask(X < 0.03)),
        "failure_code": (X, y.mask(y < 0.5, -9999)),
        "argument_order": (UNIT_BOUNDS, X, y),
    }
    return call_each({name: partial(sk.sobol, *arguments) for name, arguments in tables.items()})


def run_problems():
    X, y = make_mixed_runs()
    bounds = {"bounds": {"a": [0, 1], "b": [0, 1]}}
    chances = {"keep": 0.3, "build": 0.3, "move": 0.2}
    problems = {
        "misspelled_key": {"bound": [[0, 1]] * 4},
        "num_vars": {"num_vars": 2},
        "entry_count": {"bounds": [[0, 1]]},
        "unknown_input": {"bounds": {"q": [0, 1]}},
        "unknown_kind": {"kinds": {"a": "integer"}},
        "group_name": {"groups": {"a": "b"}},
        "bounds": {"bounds": {"a": [1, 0]}},
        "parameter_count": {"bounds": {"a": [0, 1, 2]}},
        "unknown_distribution": {"dists": {"a": "gauss"}},
        "array_parameters": {"dists": {"a": stats.norm([0, 1])}},
        "unknown_scipy_name": {"dists": {"a": {"scipy": "normal"}}},
        "scipy_parameters": {"dists": {"a": {"scipy": "beta"}}},
        "level_probabilities": {"dists": {"policy": {"levels": "keep"}}},
        "undeclared_level": {"dists": {"policy": {"levels": {"keep": 1}}}},
        "unobserved_level": {"dists": {"policy": {"levels": chances | {"sell": 0.2}}}},
        "numeric_for_text": {"dists": {"policy": stats.poisson(2)}},
        "continuous_for_category": {
            "dists": {"count": stats.norm(2, 1)},
            "kinds": {"count": "categorical"},
        },
        "uncovered_support": {"dists": {"a": stats.uniform(0, 10)}},
        "both_correlations": {"corr": {("a", "b"): 0.2}, "rank_corr": {("a", "b"): 0.2}},
        "singular_correlation": {"corr": {("a", "b"): 1}},
        "correlation_range": {"corr": {("a", "b"): 2}},
        "correlation_text": {"corr": {("a", "b"): "high"}},
        "correlation_name": {"corr": {("a", "q"): 0.2}},
        "correlation_key": {"corr": {"a": 0.2}},
        "correlation_shape": {"corr": np.eye(2)},
        "correlation_labels": {"corr": pd.DataFrame([[1]], ["a"], ["b"])},
        "unordered_correlation": bounds | {"corr": {("a", "policy"): 0.2}},
    }
    return call_each({name: partial(sk.sobol, X, y, entry) for name, entry in problems.items()})


def run_options():
    X, y = make_mixed_runs()
    outputs = pd.DataFrame({"y": y, "constant": 1.0, "sparse": y.where(y.index < 5)})
    direct = {"method": "direct"}
    return call_with_options(
        partial(sk.sobol, X, Y=y),
        {
            "method": {"method": "fast"},
            "law": {"law": "other"},
            "nothing_declared": {"law": "declared"},
            "nan_policy": {"nan_policy": "drop"},
            "independent": {"independent": "yes"},
            "conf_level": {"conf_level": 95},
            "max_order": {"max_order": 0},
            "failure_codes": {"failure_codes": "failed"},
            "both_thresholds": {"above": 1, "below": 2},
            "threshold": {"above": np.nan},
            "threshold_text": {"above": "high"},
            "by_unknown": {"by": "q"},
            "by_continuous": {"by": "a"},
            "by_reserved": {"by": "policy", "Y": make_series(X, [1, 2], "policy")},
            "weights_name": {"weights": "q"},
            "weights_shape": {"weights": [1, 2]},
            "weights_zero": {"weights": np.zeros(120)},
            "weights_negative": {"weights": -np.ones(120)},
            "weights_text": {"weights": "policy"},
            "kernel_without_direct": {"kernel": "gaussian"},
            "kernel": {**direct, "kernel": "box"},
            "kernel_input": {**direct, "kernel": {"q": "gaussian"}},
            "kernel_kind": {**direct, "kernel": {"a": "nominal"}},
            "bandwidth": {**direct, "bandwidth": -1},
            "bandwidth_range": {**direct, "bandwidth": {"a": 2.0}},
            "bandwidth_plugin": {**direct, "bandwidth": {"a": "plugin"}},
            "where_type": {"where": "y>1"},
            "where_range": {"where": {"y": 1}},
            "where_empty": {"where": {"y": (2, 1)}},
            "where_unbounded": {"where": {"y": (None, None)}},
            "where_name": {"where": {"q": (1, None)}},
            "where_unreached": {"where": {"y": (100, None)}},
            "where_direct": {**direct, "where": {"y": (3, None)}},
            "where_constant": {"Y": outputs[["y", "constant"]], "where": {"constant": (0, 2)}},
            "where_sparse": {"Y": outputs, "where": {"sparse": (0, 9)}, "nan_policy": "omit"},
        },
    )


def run_designs():
    X, y = make_runs(200)
    dependent = X.assign(b=X["a"] + 0.02 * X["b"])
    uniform = {"dists": {"a": stats.uniform(), "b": stats.uniform()}}
    grouped = UNIT_BOUNDS | {"groups": {"a": "g", "b": "g"}}
    axial = 0.5 + np.kron(np.eye(3), np.linspace(-0.5, 0.5, 8)[:, None])
    many = pd.DataFrame({"a": np.resize(np.arange(2100), 6300)})
    many_levels = {"dists": {"a": {"levels": dict.fromkeys(range(2100), 1 / 2100)}}}
    wide = make_inputs(60, range(40))
    levels = (make_inputs(600, "abcde") * 60).astype(int).astype(str).astype("category")
    return call_each(
        {
            "constant_declared": lambda: sk.sobol(X.assign(a=0.5), y, uniform),
            "comonotone_group": lambda: sk.sobol(X.assign(b=X["a"]), y, grouped),
            "uncovered_joint": lambda: sk.sobol(dependent, y, uniform | {"corr": np.eye(3)}),
            "direct_dependent": lambda: sk.sobol(
                X, y, UNIT_BOUNDS | {"corr": {("a", "b"): 0.5}}, method="direct"
            ),
            "direct_one_at_a_time": lambda: sk.sobol(axial, axial.sum(1), method="direct"),
            "term_count": lambda: sk.sobol(wide, wide[0], max_order=8),
            "declared_level_count": lambda: sk.sobol(many, np.arange(6300.0), many_levels),
            "cell_count": lambda: sk.sobol(
                levels, np.arange(600.0), method="direct", max_order=5, independent=True
            ),
        }
    )


def run_decisions():
    X, y = make_mixed_runs(60)
    benefits = make_benefits(X)
    priced = make_benefits(X, [0.0, 0.1])
    return call_with_options(
        partial(sk.value_of_information, X, benefits=benefits),
        {
            "no_options": {"benefits": y},
            "one_option": {"benefits": benefits[["keep"]]},
            "reserved_dimension": {"benefits": priced.rename(price="learn")},
            "by_and_options": {"benefits": priced, "by": "policy"},
            "sets_type": {"sets": ["a"]},
            "empty_set": {"sets": {"survey": []}},
            "set_name": {"sets": {"a": ["b"]}},
            "set_member": {"sets": {"survey": ["q"]}},
            "minimize": {"minimize": "yes"},
        },
    )


def run_emulator():
    X, y = make_mixed_runs()
    model = sk.emulate(X, y)
    fractions = make_inputs(120).pipe(lambda table: table.div(table.sum(axis=1), axis=0))
    unseen_probability = {"dists": {"count": stats.binom(4, 0.6)}}
    unseen = {"dists": {"count": {"levels": {1: 0.5, 9: 0.5}}}}
    return call_each(
        {
            "constant_output": lambda: sk.emulate(X, 0 * y),
            "unknown_level": lambda: model.predict(X.assign(policy="sell")),
            "unknown_input": lambda: model.main_effect("q"),
            "same_pair": lambda: model.pair_effect("a", "a"),
            "no_threshold": lambda: model.probability("a"),
            "sample_count": lambda: model.sample(0),
            "changed_kind": lambda: model.under({"kinds": {"a": "discrete"}}),
            "unseen_level": lambda: model.under(unseen).sobol(),
            "unseen_probability": lambda: model.under(unseen_probability).sobol(),
            "bounds_for_levels": lambda: model.under({"bounds": {"policy": [0, 1]}}).sobol(),
            "dependent_input": lambda: sk.emulate(fractions, fractions["a"]).under(
                {"bounds": {"a": [0.2, 0.5]}}
            ),
            "quantile": lambda: sk.distribution(X, y, quantile=2),
            "constant_inputs": lambda: sk.next_runs(0 * X[["a"]], y, runs=3),
            "undeclared_inputs": lambda: sk.next_runs(X, y, runs=3, above=5),
        }
    )

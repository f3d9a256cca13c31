"""Threshold events, conditioning, distribution measures, value of information and next runs."""

import numpy as np
import pandas as pd
import xarray as xr
from cases_sobol import (
    draw_noise,
    evaluate_polynomial,
    make_correlated_inputs,
    make_inputs,
    make_mixed_inputs,
    make_problem,
)
from scipy import stats

import salib_kernel as sk


def make_outputs(X):
    """Return two polynomial outputs, `cost` and `score`."""
    return pd.DataFrame({"cost": evaluate_polynomial(X), "score": X.x1 + X.x2})


def make_benefits(X):
    """Return the polynomial benefits of three options."""
    return pd.DataFrame({"keep": 3 * X.x2, "build": 3 * X.x2 + X.x1 - 0.4, "sell": 1 + X.x3})


def run_threshold():
    X = make_inputs(100)
    y = evaluate_polynomial(X)
    return [sk.sobol(X, y, make_problem(), above=2), sk.sobol(X, y, below=1)]


def run_rare_event():
    X = make_inputs(100)
    y = evaluate_polynomial(X)
    return [sk.sobol(X, y, make_problem(), above=threshold) for threshold in (3.7, 9, -9)]


def run_threshold_dependent():
    X = make_correlated_inputs(200)
    return sk.sobol(X, X.sum(axis=1), above=6)


def run_threshold_by_output():
    X = make_inputs(100)
    Y = make_outputs(X).assign(constant=1.0)
    return sk.sobol(X, Y, make_problem(), above=[2, 1, 0])


def run_distribution():
    X = make_mixed_inputs(150)
    y = evaluate_polynomial(X) + (X.fuel == "gas")
    return [
        sk.distribution(X, y),
        sk.distribution(X, y, {"groups": {"x1": "g", "x2": "g"}}, quantile=0.2),
    ]


def run_distribution_dependent():
    X = make_correlated_inputs(200)
    return sk.distribution(X.assign(fixed=1), pd.DataFrame({"sum": X.sum(axis=1), "constant": 2}))


def run_where():
    X = make_inputs(150)
    Y = make_outputs(X)
    return [
        sk.sobol(X, Y, make_problem(), where={"score": (1, None)}),
        sk.sobol(X, Y, where={"score": (None, 1.2), "cost": (1, 3)}),
    ]


def run_where_rare():
    X = make_inputs(150)
    return sk.sobol(X, make_outputs(X), make_problem(), where={"cost": (3.5, None)})


def run_where_by_level():
    X = make_mixed_inputs(150)
    X["fuel"] = X.fuel.replace("wind", "gas")
    return sk.sobol(X, make_outputs(X), where={"cost": (2, None)}, by="fuel", max_order=1)


def run_where_distribution():
    X = make_correlated_inputs(150)
    return sk.distribution(X, X.sum(axis=1).rename("sum"), where={"sum": (0, None)})


def run_where_noisy():
    X = make_inputs(450)
    y = pd.Series(evaluate_polynomial(X) + draw_noise(450, 0.2), name="cost")
    return sk.sobol(X, y, make_problem(), where={"cost": (1.5, None)})


def run_value_of_information():
    X = make_inputs(100)
    return [
        sk.value_of_information(X, make_benefits(X), make_problem(), sets={"study": ["x1", "x3"]}),
        sk.value_of_information(X, make_benefits(X), minimize=True),
    ]


def run_value_of_information_by_price():
    X = make_correlated_inputs(150)
    effect = xr.DataArray(make_benefits(X), dims=["run", "option"])
    price = xr.DataArray([1.0, 2.0], coords={"price": [1, 2]})
    return sk.value_of_information(X, price * effect - xr.DataArray([0, 1, 2], dims="option"))


def run_value_of_information_noisy():
    X = make_inputs(450)
    benefits = make_benefits(X)[["keep", "build"]] + draw_noise((450, 2), 0.2)
    return sk.value_of_information(X, benefits, make_problem())


def run_value_of_information_by_policy():
    paired = make_inputs(60).merge(pd.DataFrame({"policy": [*"ab"]}), how="cross")
    unpaired = make_inputs(160).assign(policy=[*"ab"] * 80)
    shifted = unpaired.assign(x1=unpaired.x1 + 0.5 * (unpaired.policy == "a"))
    return [
        sk.value_of_information(X, X.x2 + (X.policy == "b") * (X.x1 - 0.5), by="policy")
        for X in (paired, unpaired, shifted)
    ]


def run_next_runs():
    X = make_inputs(30)
    y = np.sin(5 * X.x1) * X.x2
    return [
        sk.next_runs(X, y, make_problem(), runs=8),
        sk.next_runs(X, y, make_problem(), runs=8, above=0.5),
    ]


def run_next_runs_constrained():
    X = make_mixed_inputs(300).query("x1 + x2 < 1")
    return sk.next_runs(X, make_outputs(X), runs=10)


def run_next_runs_large_batch():
    X = make_inputs(60)
    return [
        sk.next_runs(X, evaluate_polynomial(X), make_problem(), runs=500),
        sk.next_runs(X, np.ones(60), make_problem(), runs=5),
    ]


def run_next_runs_binary():
    X = make_correlated_inputs(40)
    problem = {"dists": [stats.norm()] * 3, "corr": {("x1", "x2"): 0.8}}
    return sk.next_runs(X, X.x1 + X.x3 > 0.5, problem, runs=6, above=0.5)


def run_next_runs_exhausted_levels():
    X = np.random.default_rng(0).integers(0, 2, (40, 3))
    return sk.next_runs(X, evaluate_polynomial(X), runs=12)


def run_threshold_by_name():
    X = make_inputs(100)
    return sk.sobol(X, make_outputs(X), make_problem(), above={"score": 1, "cost": 2})


def run_rare_event_many_inputs():
    X = pd.DataFrame(draw_noise((200, 6)))
    return sk.sobol(X, X.sum(axis=1), {"dists": [stats.norm()] * 6}, above=11, max_order=1)


def run_extreme_quantile():
    X = make_inputs(100)
    return sk.distribution(X, evaluate_polynomial(X), make_problem(), quantile=0.999)


def run_where_many_inputs():
    X = make_inputs(150, 5)
    y = X.sum(axis=1).rename("sum")
    return sk.sobol(X, y, make_problem(5), where={"sum": (2.5, None)}, max_order=1)


def run_where_single_input():
    X = make_inputs(100)
    Y = make_outputs(X).assign(score=X.x1, constant=1.0)
    return sk.emulate(X, Y, make_problem()).sobol(where={"score": (0.5, None), "constant": (0, 2)})


def run_value_of_information_nonpolynomial():
    X = make_inputs(450)
    benefits = pd.DataFrame({"keep": X.x3, "build": np.maximum(X.x1 + X.x2 - 1, 0) * 3})
    return sk.value_of_information(X, benefits, make_problem(), sets={"study": ["x1", "x2"]})


def run_value_of_information_many_options():
    X = make_inputs(100, 14)
    return sk.value_of_information(X, X.to_numpy(), make_problem(14))


def run_next_runs_compositional():
    X = pd.DataFrame(np.random.default_rng(0).dirichlet([2, 3, 4], 100), columns=[*"abc"])
    return sk.next_runs(X, X.a + 2 * X.b, runs=6)


def run_levels_of_mixed_types():
    X = make_inputs(120).assign(policy=[1, "none"] * 60)
    Y = make_outputs(X)[["cost"]].add(X.x1 * (X.policy == 1), axis=0)
    return [sk.sobol(X, Y, by="policy"), sk.value_of_information(X, Y, by="policy")]

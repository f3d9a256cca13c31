"""Sobol' indices by surrogate and table size, and the table builders that other cases share."""

import contextlib
import io

import numpy as np
import pandas as pd
from SALib import ProblemSpec

import salib_kernel as sk


def make_inputs(row_count, input_count=3, seed=0):
    """Return independent uniform inputs x1, x2, ... on [0, 1]."""
    values = np.random.default_rng(seed).random((row_count, input_count))
    return pd.DataFrame(values, columns=[f"x{index + 1}" for index in range(input_count)])


def make_problem(input_count=3):
    """Declare the distribution of `make_inputs`."""
    return {
        "names": [f"x{index + 1}" for index in range(input_count)],
        "bounds": [[0, 1]] * input_count,
        "dists": ["unif"] * input_count,
    }


def make_mixed_inputs(row_count, seed=0):
    """Return two continuous inputs, a discrete one and a categorical one."""
    rng = np.random.default_rng(seed + 100)
    return make_inputs(row_count, 2, seed).assign(
        x3=rng.integers(1, 6, row_count), fuel=rng.choice(["coal", "gas", "wind"], row_count)
    )


def make_correlated_inputs(row_count, correlation=0.8, seed=0):
    """Return standard normal inputs, of which x1 and x2 are correlated."""
    x1, residual, x3 = np.random.default_rng(seed).normal(size=(3, row_count))
    x2 = correlation * x1 + np.sqrt(1 - correlation**2) * residual
    return pd.DataFrame({"x1": x1, "x2": x2, "x3": x3})


def draw_noise(shape, scale=1.0, seed=1):
    """Return Gaussian noise with the standard deviation `scale`."""
    return np.random.default_rng(seed).normal(0, scale, shape)


def evaluate_polynomial(X):
    """Evaluate a quadratic in the first three columns, which the expansion fits exactly."""
    x1, x2, x3 = np.asarray(pd.DataFrame(X).iloc[:, :3], float).T
    return x1 + 2 * x2 + x1 * x3


def evaluate_ishigami(X):
    """Evaluate the Ishigami function on the unit cube."""
    x1, x2, x3 = np.pi * (2 * np.asarray(X)[:, :3].T - 1)
    return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)


def run_polynomial():
    X = make_inputs(100)
    y = evaluate_polynomial(X)
    return [
        sk.sobol(X, y),
        sk.sobol(X, y, make_problem(), max_order=3, conf_level=0.8),
        sk.sobol(X.to_numpy(), y, make_problem(), max_order=1, shapley=False),
    ]


def run_groups():
    X = make_inputs(120, 4)
    problem = make_problem(4) | {"groups": ["a", "b", "a", "c"]}
    return sk.sobol(X, evaluate_polynomial(X), problem)


def run_gaussian_process():
    X = make_inputs(60)
    return sk.sobol(X, evaluate_ishigami(X), make_problem())


def run_gaussian_process_few_rows():
    X = make_inputs(20, 8)
    return sk.sobol(X, np.sin(4 * X.x1) + X.x2 * X.x3, make_problem(8))


def run_gaussian_process_mixed_inputs():
    X = make_mixed_inputs(50)
    return sk.sobol(X, np.sin(5 * X.x1 * X.x2) + (X.fuel == "gas") * np.sqrt(X.x3 + X.x1))


def run_network_kink():
    X = make_inputs(450)
    return sk.sobol(X, np.maximum(X.x1 + X.x2, 2 * X.x3), make_problem())


def run_network_jump():
    X = make_inputs(450)
    return sk.sobol(X, (X.x1 + X.x2 > 1) + X.x3 + draw_noise(450, 0.05))


def run_network_wave():
    X = make_inputs(500, 4)
    return sk.sobol(X, np.sin(5 * X.sum(axis=1)), make_problem(4))


def run_logarithmic_model():
    X = np.exp(2 * make_inputs(150, 4))
    y = X.x1**2 * X.x2 / (X.x3 * np.sqrt(X.x4))
    return [sk.sobol(X, y), sk.sobol(X, 3 - y, max_order=1)]


def run_heteroscedastic_noise():
    X = make_inputs(200)
    return sk.sobol(X, evaluate_polynomial(X) + X.x2**2 * draw_noise(200), make_problem())


def run_pure_noise():
    return sk.sobol(make_inputs(40), draw_noise(40))


def run_censored_output():
    X = make_inputs(70)
    return sk.sobol(X, np.clip(evaluate_polynomial(X), 1.3, 2.6), make_problem())


def run_binary_output():
    X = make_inputs(120)
    return sk.sobol(X, evaluate_polynomial(X) > 1.8, make_problem())


def run_noisy_binary_output():
    X = make_inputs(450)
    return sk.sobol(X, evaluate_polynomial(X) + draw_noise(450, 0.7) > 1.8)


def run_heavy_tail():
    X = pd.DataFrame(np.exp(draw_noise((500, 3), 1.3)))
    return sk.sobol(X, X[0] * X[1] + X[2])


def run_many_inputs():
    X = make_inputs(700, 45)
    return sk.sobol(X, evaluate_polynomial(X) + X.x40 * X.x41 * X.x42, make_problem(45))


def run_over_200_inputs():
    X = make_inputs(450, 205)
    return sk.sobol(X, X.x1 + 2 * X.x2)


def run_many_levels():
    rng = np.random.default_rng(2)
    X = make_inputs(3000, 1).assign(site=rng.integers(0, 300, 3000), age=rng.integers(0, 400, 3000))
    y = X.x1 + X.age / 400
    return sk.sobol(X, y, {"kinds": {"site": "categorical", "age": "discrete"}})


def run_large_noisy_table():
    X = make_inputs(9000)
    return sk.sobol(X, evaluate_ishigami(X) + draw_noise(9000))


def run_large_table_network():
    X = make_inputs(9000)
    return sk.sobol(X, np.abs(X.x1 - X.x2) + X.x3, make_problem())


def run_over_100000_rows():
    X = make_mixed_inputs(110_000)
    return sk.sobol(X, evaluate_polynomial(X) + draw_noise(110_000, 0.3))


def run_constant_and_label_columns():
    X = make_inputs(60).assign(fixed=4.0, run=[f"run{index}" for index in range(60)])
    y = evaluate_polynomial(X)
    return [sk.sobol(X, y), sk.sobol(X, 0 * y), sk.sobol(X[["x1"]], X.x1**2)]


def run_output_among_inputs():
    X = make_inputs(120)
    y = evaluate_polynomial(X)
    return [sk.sobol(X.assign(leak=2 * y), y), sk.sobol(X.assign(cost=X.x1 * X.x2 + X.x3), y)]


def run_direct():
    X = make_inputs(400)
    y = evaluate_ishigami(X)
    options = [
        {},
        {"max_order": 1, "kernel": "epanechnikov"},
        {"max_order": 3, "bandwidth": 0.1},
    ]
    return [sk.sobol(X, y, make_problem(), method="direct", **option) for option in options]


def run_direct_mixed_inputs():
    X = make_mixed_inputs(300)
    y = evaluate_polynomial(X) + (X.fuel == "gas") + draw_noise(300, 0.3)
    return [
        sk.sobol(X, y, method="direct"),
        sk.sobol(X, y, method="direct", kernel={"x3": "triangular"}, bandwidth={"x3": "plugin"}),
        sk.sobol(X, y, {"groups": {"x1": "g", "fuel": "g"}}, method="direct"),
        sk.sobol(X, y, method="direct", bandwidth={"fuel": 0.1, "x3": 1.0}, above=4),
    ]


def run_direct_reweighted():
    X = make_inputs(500)
    Y = np.column_stack([evaluate_polynomial(X), X.x1, np.ones(500)])
    problem = {"bounds": [[0.2, 0.8], [0, 1, 0.3], [0, 1]], "dists": ["unif", "triang", "unif"]}
    return [
        sk.sobol(X, Y, problem, method="direct"),
        sk.sobol(X, Y, method="direct", weights=X.x1**2),
    ]


def run_direct_dependent():
    X = make_correlated_inputs(400)
    y = evaluate_polynomial(X)
    return [
        sk.sobol(X, y, method="direct"),
        sk.sobol(X, y, method="direct", max_order=1),
        sk.sobol(X, y, method="direct", max_order=3),
        sk.sobol(X, y, {"groups": {"x1": "g", "x2": "g"}}, method="direct"),
    ]


def run_direct_large_table():
    X = make_inputs(40_000)
    return sk.sobol(X, evaluate_ishigami(X), method="direct")


def run_salib_analyze():
    X = make_inputs(100).to_numpy()
    y = evaluate_polynomial(X)
    result = sk.analyze(make_problem(), X, y, num_resamples=10, print_to_console=False)
    event = sk.analyze(make_problem(), X, y, calc_second_order=False, above=2)
    return [dict(result), result.to_df(), result.to_xarray(), event.probability, dict(event)]


def run_salib_problem_spec():
    X = make_inputs(100).to_numpy()
    Y = np.column_stack([evaluate_polynomial(X), X[:, 0]])
    tables = [({}, Y[:, 0]), ({}, Y), ({"outputs": ["a", "b"]}, pd.DataFrame(Y, columns=[*"ba"]))]
    specs = [
        ProblemSpec(make_problem() | names).set_samples(X).set_results(outputs).analyze_kernel()
        for names, outputs in tables
    ]
    return [(dict(spec.analysis), sk.to_xarray(spec)) for spec in specs]


def run_direct_sampled_intervals():
    X = make_inputs(70_000)
    return sk.sobol(X, evaluate_ishigami(X), method="direct", weights=1 + X.x1)


def run_direct_constant_inputs():
    return sk.sobol(np.ones((40, 2)), draw_noise(40), method="direct")


def run_direct_shared_options():
    X = make_mixed_inputs(300)
    y = evaluate_polynomial(X)
    return sk.sobol(X, y, method="direct", kernel="triangular", bandwidth="plugin")


def run_direct_many_outputs():
    X = make_inputs(3000)
    Y = X.to_numpy() @ draw_noise((3, 40))
    return sk.sobol(X, Y, method="direct")


def run_gaussian_process_many_inputs():
    X = make_inputs(40, 62)
    return sk.sobol(X, np.sin(4 * X.x1) + X.x2**0.5, make_problem(62), max_order=1)


def run_salib_console_output():
    X = make_inputs(60).to_numpy()
    Y = np.column_stack([evaluate_polynomial(X), X[:, 0]])
    spec = ProblemSpec(make_problem() | {"outputs": ["a", "b"]}).set_samples(X).set_results(Y)
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        sk.analyze(make_problem(), X, Y[:, 0], above=2, print_to_console=True)
        spec.analyze_kernel(print_to_console=True)
    return stdout.getvalue()

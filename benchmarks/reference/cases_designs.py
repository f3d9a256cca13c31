"""Experimental designs, clusters, replicates and Markov chains."""

from itertools import product

import numpy as np
import pandas as pd
from cases_sobol import draw_noise, evaluate_polynomial, make_inputs, make_problem
from SALib.sample import fast_sampler, latin, morris, sobol
from scipy import signal, stats

import salib_kernel as sk

SAMPLER_PROBLEM = {"num_vars": 3, "names": ["x1", "x2", "x3"], "bounds": [[0, 1]] * 3}


def analyze_design(X):
    """Return the indices of a polynomial with no declaration, bounds only and distributions."""
    y = evaluate_polynomial(X)
    return [sk.sobol(X, y, problem) for problem in (None, SAMPLER_PROBLEM, make_problem())]


def make_grid(levels, input_count=3):
    """Return the full factorial design on `levels`."""
    return np.array(list(product(levels, repeat=input_count)), float)


def run_latin_hypercube():
    return analyze_design(latin.sample(dict(SAMPLER_PROBLEM), 100, seed=1))


def run_sobol_sequence():
    X = stats.qmc.Sobol(3, seed=0).random(128)
    return [*analyze_design(X), sk.sobol(stats.norm.ppf(X), evaluate_polynomial(stats.norm.ppf(X)))]


def run_saltelli():
    X = sobol.sample(dict(SAMPLER_PROBLEM), 32, seed=1)
    return [*analyze_design(X), sk.sobol(X, evaluate_polynomial(X), method="direct")]


def run_morris():
    return analyze_design(morris.sample(dict(SAMPLER_PROBLEM), 20, num_levels=4, seed=1))


def run_efast():
    return analyze_design(fast_sampler.sample(dict(SAMPLER_PROBLEM), 70, seed=1))


def run_full_factorial():
    X = make_grid(np.linspace(0, 1, 5))
    return [*analyze_design(X), sk.sobol(X, evaluate_polynomial(X), method="direct")]


def run_factorial_nonpolynomial():
    X = make_grid(np.linspace(0, 1, 4))
    return sk.sobol(X, np.exp(X[:, 0] * X[:, 1]) + np.sin(3 * X[:, 2] + X[:, 0]), make_problem())


def run_fractional_factorial():
    X = make_grid([-1, 1], 4)
    X = np.column_stack([X, X[:, :3].prod(axis=1), X[:, 1:].prod(axis=1)])
    return sk.sobol(X, evaluate_polynomial(X))


def run_central_composite():
    axial_points = np.vstack([np.eye(3), -np.eye(3)]) * 1.68
    X = np.vstack([make_grid([-1, 1]), axial_points, np.zeros((4, 3))])
    return analyze_design(0.5 + X / 3.36)


def run_quadrature_grid():
    X = make_grid(np.polynomial.hermite_e.hermegauss(5)[0])
    return sk.sobol(X, evaluate_polynomial(X), {"dists": [stats.norm()] * 3})


def run_sparse_grid():
    rules = [[0.5], *((1 - np.cos(np.linspace(0, np.pi, 2**k + 1))) / 2 for k in (1, 2, 3))]
    points = [
        point
        for levels in product(range(4), repeat=3)
        if sum(levels) <= 3
        for point in product(*(rules[level] for level in levels))
    ]
    return analyze_design(np.unique(np.round(points, 12), axis=0))


def run_one_at_a_time():
    X = np.full((27, 3), 0.5)
    for index in range(3):
        X[9 * index : 9 * index + 9, index] = np.linspace(0, 1, 9)
    return analyze_design(X)


def run_replicates():
    X = make_inputs(40).loc[np.repeat(np.arange(40), 4)].reset_index(drop=True)
    y = evaluate_polynomial(X) + draw_noise(160, 0.3)
    return [sk.sobol(X, y), sk.sobol(X, y, method="direct")]


def run_unequal_replicates():
    X = make_inputs(200).loc[np.repeat(np.arange(200), [1, 2, 3, 6] * 50)].reset_index(drop=True)
    y = evaluate_polynomial(X) + X.x1 * draw_noise(600, 0.5)
    return sk.sobol(X, y, make_problem(), above=2)


def run_scenarios_crossed_with_policies():
    X = make_inputs(60).merge(pd.DataFrame({"policy": [*"abc"]}), how="cross")
    y = evaluate_polynomial(X) + (X.policy == "b") * X.x1
    return [sk.sobol(X, y), sk.sobol(X, y, by="policy")]


def run_scenarios_crossed_with_levels():
    scenarios = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (40, 4)), columns=[*"abcd"])
    X = scenarios.merge(make_inputs(6, 2), how="cross")
    return sk.sobol(X, evaluate_polynomial(X) + X.x1)


def run_common_random_numbers():
    X = make_inputs(480).assign(seed=np.arange(480) % 12)
    return sk.sobol(X, evaluate_polynomial(X) + draw_noise(12, 0.3)[X.seed])


def run_markov_chain():
    X = signal.lfilter([1], [1, -0.9], draw_noise((800, 3)), axis=0)
    repeated = np.repeat(X[::2], np.random.default_rng(0).integers(1, 4, 400), axis=0)
    return [sk.sobol(table, evaluate_polynomial(table)) for table in (X, repeated)]


def run_sorted_rows():
    X = make_inputs(200).sort_values("x1")
    return sk.sobol(X, evaluate_polynomial(X))


def run_adaptive_sampling():
    later_rows = make_inputs(2000, seed=1).query("2.2 < x1 + x2 + x3 < 2.4")
    X = pd.concat([make_inputs(150), later_rows], ignore_index=True)
    return analyze_design(X)


def run_saltelli_rough_model():
    X = sobol.sample(dict(SAMPLER_PROBLEM), 64, seed=1)
    return sk.sobol(X, X[:, 0] + np.sin(900 * X[:, 0] * X[:, 1]), make_problem())


def run_saltelli_large_noisy():
    X = sobol.sample(dict(SAMPLER_PROBLEM), 2048, seed=1)
    return sk.sobol(X, evaluate_polynomial(X) + draw_noise(len(X), 0.5), make_problem())


def run_replicated_grid_with_noise():
    X = np.repeat(make_grid(np.linspace(0, 1, 6)), 2, axis=0)
    return sk.sobol(X, evaluate_polynomial(X) + draw_noise(len(X), 0.5))


def run_two_level_factorial():
    X = make_grid([0.1, 0.9], 5)
    return sk.sobol(X, evaluate_polynomial(X), make_problem(5))


def run_morris_many_inputs():
    problem = make_problem(10) | {"num_vars": 10}
    X = morris.sample(problem, 12, num_levels=4, seed=1)
    return sk.sobol(X, evaluate_polynomial(X), max_order=1)


def run_sobol_sequence_many_inputs():
    X = stats.qmc.Sobol(30, scramble=False).random(128)
    return sk.sobol(X, X[:, 0] + 2 * X[:, 1], max_order=1)


def run_jittered_strata():
    X = stats.norm.ppf(stats.qmc.LatinHypercube(3, seed=0).random(300)) ** 3
    return sk.sobol(X, X.sum(axis=1))

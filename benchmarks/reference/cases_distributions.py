"""Declared, estimated, weighted and dependent input distributions."""

import numpy as np
import pandas as pd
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


def analyze_sum(X, problem=None, **options):
    """Return the indices of a weighted sum of the numeric columns."""
    values = pd.DataFrame(X).select_dtypes("number").to_numpy(float)
    y = (values / values.std(axis=0)) @ np.arange(1, values.shape[1] + 1)
    return sk.sobol(X, y, problem, **options)


def draw_columns(distributions, row_count):
    """Return one independent column for each scipy distribution."""
    rng = np.random.default_rng(0)
    return np.column_stack([marginal.rvs(row_count, rng) for marginal in distributions])


def run_salib_families():
    distributions = [
        stats.loguniform(1, 100),
        stats.triang(0.3),
        stats.norm(1, 2),
        stats.truncnorm(-1, 2),
        stats.lognorm(0.5),
        stats.weibull_min(2),
    ]
    problem = {
        "dists": ["logunif", "triang", "norm", "truncnorm", "lognorm", "weibull"],
        "bounds": [[1, 100], [0, 1, 0.3], [1, 2], [-1, 2, 0, 1], [0, 0.5], [2, 1]],
    }
    return analyze_sum(draw_columns(distributions, 200), problem)


def run_scipy_families_and_levels():
    X = make_mixed_inputs(200)
    X["x1"] = stats.gumbel_r(10, 2).ppf(X.x1)
    X["x2"] = stats.poisson(4).ppf(X.x2)
    distributions = {
        "x1": {"scipy": "gumbel_r", "loc": 10, "scale": 2},
        "x2": stats.poisson(4),
        "x3": {"levels": {1: 0.1, 2: 0.2, 3: 0.3, 4: 0.4}},
        "fuel": {"levels": {"coal": 0.1, "gas": 0.2, "wind": 0.7}},
    }
    y = evaluate_polynomial(X) + (X.fuel == "gas")
    return [
        sk.sobol(X, y, {"dists": distributions}),
        sk.sobol(X, y, {"bounds": {"x3": [1, 5]}, "kinds": {"x3": "discrete"}}),
        sk.sobol(X, y, {"bounds": {"x3": [0, 6], "x1": [5, 16]}}),
    ]


def run_estimated_families():
    distributions = [
        stats.loguniform(1, 100),
        stats.norm(),
        stats.lognorm(0.6),
        stats.truncnorm(-0.5, 9),
        stats.triang(0.2),
        stats.beta(0.6, 2),
        stats.weibull_min(1.5),
        stats.gamma(3),
        stats.expon(),
        stats.gumbel_l(),
        stats.laplace(),
        stats.t(4),
        stats.pareto(5),
    ]
    return analyze_sum(draw_columns(distributions, 600), max_order=1)


def run_irregular_marginals():
    X = make_inputs(500, 4)
    X["x1"] = draw_noise(500) + 7 * (X.x1 < 0.05)
    X["x2"] = np.maximum(X.x2 - 0.3, 0)
    X["x3"] = X.x3 + 3 * (X.x3 > 0.5)
    X["x4"] = np.round(stats.norm.ppf(X.x4), 1)
    return [analyze_sum(X), analyze_sum(X, {"dists": {"x4": stats.norm()}})]


def run_declaration_policies():
    X = make_inputs(150)
    X["x1"] = X.x1**2
    bounds = {"bounds": [[0, 1], [0.25, 0.75], [0, 1]]}
    results = [analyze_sum(X, bounds, law=policy) for policy in ("auto", "declared", "sample")]
    copied_bounds = {"bounds": np.column_stack([X.min(), X.max()]).tolist()}
    return [*results, analyze_sum(X, make_problem()), analyze_sum(X, copied_bounds)]


def run_fixed_input():
    X = make_inputs(100)
    problem = make_problem() | {"bounds": [[0, 1], [0.5, 0.5], [0, 1]]}
    X["x2"] = 0.5
    return sk.sobol(X, evaluate_polynomial(X), problem)


def run_declared_distribution_with_noise():
    X = make_inputs(500)
    problem = make_problem() | {"bounds": [[0.2, 0.7], [0, 1], [0, 1.05]]}
    return sk.sobol(X, evaluate_polynomial(X) + X.x1 * draw_noise(500, 0.3), problem)


def run_weights():
    X = make_mixed_inputs(200)
    y = evaluate_polynomial(X)
    return [
        sk.sobol(X.assign(weight=X.x2), y, weights="weight"),
        sk.sobol(X, y, weights=np.exp(-20 * (X.x1 - X.x2) ** 2)),
        sk.sobol(X, y, {"dists": {"x2": stats.uniform()}}, weights=(X.x1 > 0.3) * X.x3),
    ]


def run_resampled_particles():
    X = make_inputs(150)
    X = X.sample(400, replace=True, weights=X.x1 + 0.2, random_state=0).reset_index(drop=True)
    return sk.sobol(X, evaluate_polynomial(X))


def run_declared_correlations():
    X = make_correlated_inputs(200)
    problem = {"dists": [stats.norm()] * 3}
    y = evaluate_polynomial(X)
    return [
        sk.sobol(X, y, problem | {"corr": {("x1", "x2"): 0.8}}),
        sk.sobol(X, y, problem | {"rank_corr": {"x1": {"x2": 0.9}}}),
        sk.sobol(X, y, {"corr": {("x1", "x2"): 0.8}}, max_order=1),
    ]


def run_gaussian_copula():
    X = make_correlated_inputs(300)
    y = evaluate_polynomial(X)
    return [
        sk.sobol(X, y, max_order=3),
        sk.sobol(X, y, {"groups": {"x1": "g", "x2": "g"}}),
        sk.sobol(X, y, independent=True),
        sk.sobol(X, y, independent=False),
    ]


def run_gaussian_copula_with_noise():
    X = make_correlated_inputs(80)
    return sk.sobol(X, np.sin(X.x1) + X.x2 * X.x3 + draw_noise(80, 0.2))


def run_pair_copulas():
    rng = np.random.default_rng(3)
    clayton = (1 + rng.exponential(size=(600, 2)) / rng.gamma(0.4, size=(600, 1))) ** -0.4
    student = stats.multivariate_t(shape=[[1, 0.6], [0.6, 1]], df=2).rvs(600, rng)
    u, v = rng.random((2, 600))
    frank = -np.log1p(v * np.expm1(-8) / (v + (1 - v) * np.exp(-8 * u))) / 8
    pairs = [clayton, clayton * [1, -1], stats.t(2).cdf(student), np.column_stack([u, frank])]
    return [analyze_sum(pair) for pair in pairs]


def run_many_weak_correlations():
    X = draw_noise((400, 14)) + draw_noise((400, 1), 0.35, seed=2)
    return analyze_sum(X, max_order=1)


def run_inconclusive_correlation():
    return [analyze_sum(make_correlated_inputs(150, value)) for value in (0.2, 0.3)]


def run_correlated_levels():
    X = make_correlated_inputs(400)
    X["x2"] = np.digitize(X.x2, [-1, 0, 1])
    X["fuel"] = np.where(X.x3 + draw_noise(400, 0.5) > 0, "gas", "coal")
    return analyze_sum(X)


def run_compositional_inputs():
    X = pd.DataFrame(np.random.default_rng(0).dirichlet([2, 3, 4], 200), columns=[*"abc"])
    return analyze_sum(X.assign(d=draw_noise(200)))


def run_one_hot_inputs():
    X = pd.get_dummies(make_mixed_inputs(200), dtype=float)
    return analyze_sum(X)


def run_constrained_region():
    X = make_inputs(600).query("x1 + x2 < 1")
    return [analyze_sum(X), analyze_sum(X, {"bounds": [[0, 1]] * 3})]


def run_nonlinear_dependence():
    X = make_inputs(500, 4)
    parabola = X.assign(x2=(X.x1 - 0.5) ** 2 + 0.05 * X.x2)
    triple = X.assign(x3=(X.x1 + X.x2 + 0.1 * X.x3) % 1)
    wave = X.assign(x2=np.sin(25 * X.x1) + X.x2)
    return [analyze_sum(table, max_order=1) for table in (parabola, triple, wave)]


def run_large_dependent_table():
    X = make_inputs(25_000)
    X["x2"] = X.x1 * X.x2
    return sk.sobol(X, evaluate_polynomial(X) + draw_noise(25_000, 0.2))


def run_outcome_dependent_selection():
    X = make_inputs(500, 6)
    y = X.sum(axis=1)
    is_selected = y > y.quantile(0.25)
    return sk.sobol(X[is_selected], y[is_selected], max_order=1)


def run_failed_runs():
    X = make_inputs(300)
    y = evaluate_polynomial(X)
    failure_masks = [X.index % 15 == 0, X.x1 > 0.8, X.x1 + X.x2 > 1.4]
    return [
        sk.sobol(X, np.where(mask, np.nan, y), make_problem(), nan_policy="omit")
        for mask in failure_masks
    ]


def run_failures_by_level():
    X = make_mixed_inputs(300)
    y = np.where((X.fuel == "gas") & (X.x3 > 2), -9999, evaluate_polynomial(X))
    return sk.sobol(X, y, nan_policy="omit")


def run_gumbel_copula():
    rng = np.random.default_rng(4)
    frailty = 1 / rng.normal(size=(800, 1)) ** 2 / 2
    return analyze_sum(np.exp(-np.sqrt(rng.exponential(size=(800, 2)) / frailty)))


def run_declared_correlation_of_levels():
    X = make_correlated_inputs(300)
    X["x2"] = np.digitize(X.x2, [-1, 0, 1])
    return analyze_sum(X, {"corr": {("x1", "x2"): 0.8}})


def run_partly_declared_correlations():
    X = draw_noise((400, 3)) + draw_noise((400, 1), seed=2)
    return analyze_sum(X, {"corr": {("x1", "x2"): 0.5}})


def run_large_dependence_block():
    X = draw_noise((500, 18)) + draw_noise((500, 1), seed=2)
    return sk.sobol(X, X[:, 0] + 2 * X[:, 1], shapley=False)


def run_rounded_inputs():
    return analyze_sum(np.round(draw_noise((600, 2)) * 12) / 10)


def run_missing_inputs():
    X = make_inputs(120)
    return sk.sobol(X.mask(make_inputs(120, seed=1) < 0.03), X.x1 + X.x2, nan_policy="omit")


def run_failures_by_interaction():
    X = make_inputs(600)
    has_failed = ((X.x1 > 0.5) ^ (X.x2 > 0.5)) & (make_inputs(600, seed=1).x1 < 0.7)
    return sk.sobol(X, np.where(has_failed, np.nan, evaluate_polynomial(X)), nan_policy="omit")

"""Scenarios with known true values, for the tests of interval coverage.

Each ``simulate_*`` function draws one table with `rng`, analyzes it, and returns a `Trial`.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

import salib_kernel as sk

UNIFORM_PROBLEM = {"bounds": [[0, 1]] * 3}
NORMAL_PROBLEM = {"bounds": [[0, 1]] * 3, "dists": ["norm"] * 3}  # means and standard deviations
CORRELATION = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
TRUTH_SAMPLE_SIZE = 10**5  # for the true values that have no closed form
FIRST_ORDER = frozendict(max_order=1, shapley=False)  # the options that skip the other indices


class Trial(NamedTuple):
    """The `estimate` and its confidence bounds from one table, and the `expected` true values."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    expected: np.ndarray | float


def build_trial(result, variable, expected, index=...):
    """Return the `Trial` for the entries at `index` of one `variable` of the Dataset `result`."""
    lower = result[f"{variable}_low"].values[index]
    upper = result[f"{variable}_high"].values[index]
    return Trial(result[variable].values[index], lower, upper, expected)


def build_first_order_trial(result, expected):
    """Return the `Trial` for the first-order indices of three inputs."""
    return build_trial(result, "S", expected, index=slice(3))


def evaluate_maximum_model(X):
    return X[:, :2].max(axis=1) + X[:, 2] / 2


def evaluate_hinge_model(X):
    return np.maximum(X[:, 0], 0) + X[:, 2] / 2


def compute_hinge_covariance(r):
    """Return Cov(max(U, 0), max(V, 0)) for standard normal U and V with correlation r.

    This is the arc-cosine kernel of degree 1, less the product of the means.
    """
    return (np.sqrt(1 - r * r) + r * (np.pi - np.arccos(r)) - 1) / (2 * np.pi)


# For uniform inputs the maximum has variance 1/18, and each of its main effects 1/45.
MAXIMUM_MODEL_INDICES = np.array([1 / 45, 1 / 45, 1 / 48]) / (1 / 18 + 1 / 48)
# For normal inputs with `CORRELATION`. Two draws of x1 given x2 have correlation 0.5 ** 2.
HINGE_VARIANCE = compute_hinge_covariance(1)
HINGE_MAIN_EFFECT_VARIANCES = np.array([HINGE_VARIANCE, compute_hinge_covariance(0.25), 0.25])
HINGE_MODEL_INDICES = HINGE_MAIN_EFFECT_VARIANCES / (HINGE_VARIANCE + 0.25)


def sample_latin_hypercube(rng, row_count):
    return stats.qmc.LatinHypercube(3, seed=rng).random(row_count)


def sample_correlated_normals(rng, row_count):
    return rng.multivariate_normal(np.zeros(3), CORRELATION, row_count)


def simulate_small_sample(rng):
    X = sample_latin_hypercube(rng, 24)
    result = sk.sobol(X, evaluate_maximum_model(X), UNIFORM_PROBLEM, **FIRST_ORDER)
    return build_first_order_trial(result, MAXIMUM_MODEL_INDICES)


def simulate_adaptive_sample(rng):
    initial_X = sample_latin_hypercube(rng, 18)
    new_X = sk.next_runs(initial_X, evaluate_maximum_model(initial_X), UNIFORM_PROBLEM, runs=18)
    X = np.vstack([initial_X, new_X])
    result = sk.sobol(X, evaluate_maximum_model(X), UNIFORM_PROBLEM, **FIRST_ORDER)
    return build_first_order_trial(result, MAXIMUM_MODEL_INDICES)


def simulate_network_surrogate(rng):
    X = rng.random((200, 3))
    result = sk.sobol(X, evaluate_maximum_model(X), UNIFORM_PROBLEM, **FIRST_ORDER)
    return build_first_order_trial(result, MAXIMUM_MODEL_INDICES)


def simulate_undeclared_marginals(rng):
    X = rng.random((90, 3))
    result = sk.sobol(X, evaluate_maximum_model(X), **FIRST_ORDER)
    return build_first_order_trial(result, MAXIMUM_MODEL_INDICES)


def simulate_undeclared_latin_hypercube(rng):
    X = sample_latin_hypercube(rng, 90)
    result = sk.sobol(X, evaluate_maximum_model(X), **FIRST_ORDER)
    return build_first_order_trial(result, MAXIMUM_MODEL_INDICES)


def simulate_nearly_parametric_marginals(rng):
    """Each marginal is close to a uniform or a normal distribution, but is neither."""
    marginals = [stats.powerlaw(1.2), stats.skewnorm(1.5), stats.beta(1.3, 1.1)]
    X = np.column_stack([marginal.rvs(300, random_state=rng) for marginal in marginals])
    result = sk.sobol(X, X @ [1 / marginal.std() for marginal in marginals], **FIRST_ORDER)
    return build_first_order_trial(result, 1 / 3)


def simulate_heavy_tails(rng):
    X = rng.lognormal(0, 1.2, (300, 3))
    result = sk.sobol(X, X.sum(axis=1), **FIRST_ORDER)
    return build_first_order_trial(result, 1 / 3)


def simulate_declared_copula(rng):
    X = sample_correlated_normals(rng, 80)
    result = sk.sobol(
        X, evaluate_hinge_model(X), NORMAL_PROBLEM | {"corr": CORRELATION}, **FIRST_ORDER
    )
    return build_first_order_trial(result, HINGE_MODEL_INDICES)


def simulate_fitted_copula(rng):
    X = sample_correlated_normals(rng, 90)
    result = sk.sobol(X, evaluate_hinge_model(X), **FIRST_ORDER)
    return build_first_order_trial(result, HINGE_MODEL_INDICES)


def simulate_compositional_inputs(rng):
    X = rng.dirichlet(np.ones(3), 300)
    result = sk.sobol(X, X[:, 0] - X[:, 1], **FIRST_ORDER)
    return build_first_order_trial(result, np.array([0.75, 0.75, 0]))


def simulate_exceedance(rng):
    X = rng.random((60, 3))
    result = sk.sobol(X, X[:, :2].max(axis=1), UNIFORM_PROBLEM, above=0.9, **FIRST_ORDER)
    probability = 1 - 0.9**2
    first_order_index = (0.9**3 - 0.9**4) / (probability * (1 - probability))
    return Trial(
        estimate=np.append(result.probability, result.S[:2]),
        lower=np.append(result.probability_low, result.S_low[:2]),
        upper=np.append(result.probability_high, result.S_high[:2]),
        expected=np.array([probability, first_order_index, first_order_index]),
    )


def simulate_noisy_quantile_index(rng):
    X = rng.normal(size=(420, 3))
    result = sk.distribution(X, X @ [2, 1, 0] + rng.normal(size=420), NORMAL_PROBLEM)
    first_order_indices = np.array([4, 1, 0]) / 6
    return build_trial(result, "quantile_index", 1 - np.sqrt(1 - first_order_indices))


def simulate_many_outputs(rng):
    """Return a list with one `Trial` for each output, since their noise is independent."""
    X = rng.random((420, 3))
    signal = X @ [1, 2, 0]
    signal_variance = 5 / 12
    Y = signal[:, None] + rng.normal(0, signal_variance**0.5, (420, 9))
    Y[rng.random(Y.shape) < 0.02] = np.nan
    result = sk.sobol(X, Y, UNIFORM_PROBLEM, nan_policy="omit", **FIRST_ORDER)
    return [build_trial(result, "S1", np.array([0.1, 0.4, 0]), np.s_[:, j]) for j in range(9)]


def simulate_exponential_output(rng):
    """The surrogate's error smooths the discontinuity of the noise density at 0."""
    threshold = 0.015
    X = rng.random((450, 3))
    y = rng.exponential(1 + 3 * X[:, 0] + X[:, 1])
    result = sk.sobol(X, y, UNIFORM_PROBLEM, below=threshold, **FIRST_ORDER)
    conditional_means = 1 + rng.random((TRUTH_SAMPLE_SIZE, 2)) @ [3, 1]
    return build_trial(result, "probability", np.mean(-np.expm1(-threshold / conditional_means)))


def simulate_median_of_lognormal_product(rng):
    log_sds = np.array([1.5, 0.8])
    X = np.exp(log_sds * rng.normal(size=(60, 2)))
    problem = {"dists": [stats.lognorm(log_sd) for log_sd in log_sds]}
    result = sk.distribution(X, X.prod(axis=1), problem, quantile=0.5)
    # A lognormal's mean absolute deviation from its median is its mean times 2 Phi(log_sd) - 1.
    conditional_losses = stats.norm.cdf(log_sds[::-1]) - 0.5
    unconditional_loss = stats.norm.cdf(np.hypot(*log_sds)) - 0.5
    return build_trial(result, "quantile_index", 1 - conditional_losses / unconditional_loss)


def simulate_rare_mixture_component(rng):
    X = rng.normal(size=(300, 3))
    is_shifted = rng.random(300) < 0.03
    X[is_shifted, 0] += 6
    result = sk.sobol(X, X[:, :2].sum(axis=1), above=5, **FIRST_ORDER)
    component_probabilities = stats.norm.sf(5, loc=[6, 0], scale=2**0.5)
    return build_trial(result, "probability", np.dot([0.03, 0.97], component_probabilities))


def simulate_poisson_output(rng):
    X = rng.random((1500, 3))
    truth_X = rng.random((TRUTH_SAMPLE_SIZE, 3))
    y = rng.poisson(np.exp(1 + X @ [2, 1, 0]))
    result = sk.sobol(X, y, UNIFORM_PROBLEM, below=1.5, **FIRST_ORDER)
    expected = stats.poisson.cdf(1, np.exp(1 + truth_X @ [2, 1, 0])).mean()
    return build_trial(result, "probability", expected)


def simulate_half_confidence_level(rng):
    slopes = np.array([1, 0.7, 0.5])
    X = rng.normal(size=(450, 3))
    result = sk.sobol(
        X, X @ slopes + rng.normal(size=450), NORMAL_PROBLEM, conf_level=0.5, **FIRST_ORDER
    )
    return build_first_order_trial(result, slopes**2 / (slopes @ slopes + 1))


# Each of the remaining scenarios needs one particular adjustment of the interval.


def simulate_small_value_of_information(rng):
    slope = 0.04
    X = rng.normal(size=(450, 3))
    incremental_benefit = slope * X[:, 0] + rng.normal(size=450)
    benefits = np.column_stack([np.zeros(450), incremental_benefit])
    result = sk.value_of_information(X, benefits, NORMAL_PROBLEM)
    return build_trial(result, "evppi", slope / np.sqrt(2 * np.pi), index=[0])


def simulate_weak_interactions(rng):
    """The output has variance 1: 0.3 from x1, 0.004 from each of four pairs, and noise."""
    X = rng.uniform(-1, 1, (450, 9))
    interactions = 3 * 0.004**0.5 * (X[:, 1::2] * X[:, 2::2]).sum(axis=1)
    y = 0.9**0.5 * X[:, 0] + interactions + 0.684**0.5 * rng.normal(size=450)
    result = sk.sobol(X, y, {"bounds": [[-1, 1]] * 9}, shapley=False)
    return build_trial(result.sel(term=["x2:x3", "x4:x5", "x6:x7", "x8:x9"]), "S", 0.004)


def simulate_effect_in_tail(rng):
    X = rng.normal(size=(450, 3))
    tail_effect = np.maximum(X[:, 0], 0) ** 4
    tail_variance = 105 / 2 - (3 / 2) ** 2  # its mean square, less its squared mean
    result = sk.sobol(X, tail_effect + 7 * X[:, 1], NORMAL_PROBLEM, **FIRST_ORDER)
    return build_trial(result, "ST", tail_variance / (tail_variance + 7**2), index=[0])


def simulate_unobserved_interaction(rng):
    """The design varies one input at a time, so the interaction is 0 in every row."""
    X = np.full((19, 3), 0.5)
    for j in range(3):
        X[1 + 6 * j : 7 + 6 * j, j] = [0, 1, *rng.random(4)]
    y = X[:, 0] + 3 * (X[:, 1] - 0.5) * (X[:, 2] - 0.5)
    result = sk.sobol(X, y, UNIFORM_PROBLEM | {"dists": ["unif"] * 3}, **FIRST_ORDER)
    return build_trial(result, "ST", 3 / 7, index=[1, 2])


def simulate_unresolved_oscillation(rng):
    X = rng.random((450, 3))
    y = X[:, 0] + np.sin(60 * np.pi * (X[:, 1] + X[:, 2])) / 6**0.5
    result = sk.sobol(X, y, UNIFORM_PROBLEM, **FIRST_ORDER)
    return build_trial(result, "ST", 0.5, index=[1, 2])

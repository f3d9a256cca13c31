"""The surrogates that an expert would fit to a simulator's runs.

Each takes the `Simulator`, X and y, and returns a function that predicts y from X, or None if it
does not apply.
"""

from functools import partial

import numpy as np
from case import Case, Marginal
from peers import fit_sparse_chaos
from scipy import linalg, optimize, spatial

MAX_WARM_START_ROWS = 400  # the hyperparameters take only a few more steps on all rows
MAX_CHAOS_ROWS = 400  # on more rows sparse chaos is slow, and trails the Gaussian processes
PREDICTION_BLOCK_ROWS = 128
LOG_LENGTH_PRIOR_VARIANCE = 3.0  # of Hvarfner, Hellsten and Nardi (2024), as in BoTorch


def evaluate_matern(squared_distances):
    """Return the Matern 5/2 correlation, and its derivative in the squared distance."""
    radius = np.sqrt(5 * squared_distances)
    decay = np.exp(-radius)
    return (1 + radius + radius**2 / 3) * decay, -5 / 6 * (1 + radius) * decay


def evaluate_gaussian(squared_distances):
    """Return the Gaussian correlation, and its derivative in the squared distance."""
    correlation = np.exp(-squared_distances / 2)
    return correlation, -correlation / 2


def compute_objective(theta, points, y, evaluate_kernel):
    """Return the negative log posterior, with the variance profiled out, and its gradient.

    `theta` holds the logarithms of the length scales, and then that of the nugget.
    """
    row_count, input_count = points.shape
    scaled = points / np.exp(theta[:-1])
    nugget = np.exp(theta[-1])
    correlation, slope = evaluate_kernel(spatial.distance.cdist(scaled, scaled, "sqeuclidean"))
    factor = linalg.cho_factor(correlation + nugget * np.eye(row_count))
    precision = linalg.cho_solve(factor, np.eye(row_count))
    alpha = precision @ y
    variance = alpha @ y / row_count
    prior_deviations = theta[:-1] - np.sqrt(2) - np.log(input_count) / 2
    prior_gradient = prior_deviations / LOG_LENGTH_PRIOR_VARIANCE
    objective = row_count / 2 * np.log(variance) + np.log(factor[0].diagonal()).sum()

    sensitivity = precision - np.outer(alpha, alpha) / variance
    weights = sensitivity * slope
    cross_terms = np.einsum("ij,ij->j", scaled, weights @ scaled)
    length_gradient = 2 * (cross_terms - weights.sum(axis=1) @ scaled**2) + prior_gradient
    gradient = np.append(length_gradient, nugget * sensitivity.trace() / 2)
    return objective + prior_deviations @ prior_gradient / 2, gradient


def fit_gaussian_process(simulator, X, y, evaluate_kernel=evaluate_matern):
    """Fit an anisotropic Gaussian process, with maximum a posteriori hyperparameters."""
    low, high = np.transpose(simulator.problem["bounds"])
    points = (X - low) / (high - low)
    centered_y = y - y.mean()
    input_count = X.shape[1]
    theta = np.append(np.full(input_count, (np.log(input_count) - 1) / 2), -5)
    stages = [(slice(MAX_WARM_START_ROWS), 60)]
    if y.size > MAX_WARM_START_ROWS:
        stages.append((slice(None), 10))
    for rows, iteration_count in stages:
        theta = optimize.minimize(
            compute_objective,
            theta,
            args=(points[rows], centered_y[rows], evaluate_kernel),
            jac=True,
            bounds=[(-3, 7)] * input_count + [(-18, 1)],
            options={"maxiter": iteration_count},
        ).x
    lengths = np.exp(theta[:-1]) * (high - low)

    def correlate_with_rows(new_X):
        distances = spatial.distance.cdist(new_X / lengths, X / lengths, "sqeuclidean")
        return evaluate_kernel(distances)[0]

    alpha = linalg.solve(correlate_with_rows(X) + np.exp(theta[-1]) * np.eye(y.size), centered_y)

    def predict(new_X):
        blocks = np.array_split(new_X, 1 + len(new_X) // PREDICTION_BLOCK_ROWS)
        return y.mean() + np.concatenate([correlate_with_rows(block) @ alpha for block in blocks])

    return predict


def fit_log_gaussian_process(simulator, X, y):
    """Fit the Matern process to the logarithm of a positive output."""
    if y.min() <= 0:
        return None
    predict_logarithm = fit_gaussian_process(simulator, X, np.log(y))
    return lambda new_X: np.exp(predict_logarithm(new_X))


def fit_chaos(simulator, X, y):
    """Fit OpenTURNS' sparse polynomial chaos."""
    if y.size > MAX_CHAOS_ROWS:
        return None
    marginals = [
        Marginal("int" if column.is_integer else "unif", [column.low, column.high])
        for column in simulator.columns
    ]
    return fit_sparse_chaos(Case(simulator.name, marginals, model=None), X, y)


PEERS = frozendict(
    {
        "Matern process": fit_gaussian_process,
        "Gaussian-kernel process": partial(fit_gaussian_process, evaluate_kernel=evaluate_gaussian),
        "log process": fit_log_gaussian_process,
        "sparse chaos": fit_chaos,
    }
)

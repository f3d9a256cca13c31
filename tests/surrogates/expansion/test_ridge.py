"""Bayesian ridge regression, checked against explicit refits and ordinary least squares."""

import numpy as np
from numpy.testing import assert_allclose

from salib_kernel.surrogates.expansion.ridge import BayesianRidge


def test_leverage_gives_the_leave_one_out_residuals(rng):
    row_count = 30
    features = np.vstack([np.ones(row_count), rng.normal(size=(8, row_count))])
    y = rng.normal(size=(row_count, 1))
    prior_variances = rng.random(8)

    def fit_rows(rows):
        gram = features[:, rows] @ features[:, rows].T
        return BayesianRidge.fit(features[:, rows], gram, prior_variances, noise_variance=0.7)

    expected = []
    for row in range(row_count):
        other_rows = np.arange(row_count) != row
        coefficients = fit_rows(other_rows).solve_coefficients(y[other_rows])
        expected.append(y[row] - features[:, row] @ coefficients)

    ridge = fit_rows(slice(None))
    result = (y - features.T @ ridge.solve_coefficients(y)) / (1 - ridge.leverage[:, None])

    assert_allclose(result, expected)


def test_estimate_noise_variance_gives_duplicates_a_design_effect_of_their_count(rng):
    cluster_count = 200
    cluster_size = 5
    term_count = 40
    clusters = np.repeat(np.arange(cluster_count), cluster_size)
    regressors = rng.normal(size=(term_count, cluster_count))
    features = np.vstack([np.ones(clusters.size), regressors[:, clusters]])
    y = rng.normal(size=(cluster_count, 1))[clusters]
    prior_variances = np.full(term_count, 1e3)
    ridge = BayesianRidge.fit(features, features @ features.T, prior_variances, noise_variance=5.0)
    residuals = y - features.T @ ridge.solve_coefficients(y)

    result = ridge.estimate_noise_variance(residuals, clusters)

    assert_allclose(result.design_effect, cluster_size)
    _, distinct_rss, _, _ = np.linalg.lstsq(features.T[::cluster_size], y[::cluster_size])
    expected_variance = distinct_rss / (cluster_count - term_count - 1)
    assert_allclose(result.variance, expected_variance, rtol=1e-3)

"""The inversion of Mehler's formula."""

import numpy as np
import pytest

from salib_kernel.distributions.latent_scores import (
    compute_hermite_coefficients,
    compute_latent_correlation,
)


@pytest.mark.parametrize("latent_correlation", [-0.8, 0.1, 0.6])
def test_balanced_indicators_follow_the_arcsine_formula(latent_correlation):
    coefficients = compute_hermite_coefficients(np.array([0.0, 1.0]))
    correlation = 2 / np.pi * np.arcsin(latent_correlation)

    result = compute_latent_correlation(correlation, coefficients, coefficients)

    assert result == pytest.approx(latent_correlation, abs=1e-3)


@pytest.mark.parametrize("latent_correlation", [-0.3, 0.7])
def test_latent_correlation_of_skewed_columns_is_recovered(rng, latent_correlation):
    covariance = [[1, latent_correlation], [latent_correlation, 1]]
    scores = rng.multivariate_normal([0, 0], covariance, 200_000).T
    columns = np.array([scores[0] > 1.8, np.maximum(scores[1], 0).round(1)])
    coefficients = [compute_hermite_coefficients(column) for column in columns]

    result = compute_latent_correlation(np.corrcoef(columns)[0, 1], *coefficients)

    assert result == pytest.approx(latent_correlation, abs=0.02)

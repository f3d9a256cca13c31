"""The smoothed bootstrap of the noise of several outputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from salib_kernel.estimators.monte_carlo.noise_copula import NoiseCopula

ROW_COUNT = 1000
POINT_COUNT = 50_000


def sample_normal_scores(copula, position, rng):
    positions = np.full(POINT_COUNT, position)
    return special.ndtri(copula.sample_uniforms(positions, rng.random((3, POINT_COUNT))))


@pytest.mark.parametrize("correlation", [-1, -0.6, 0.3, 0.95])
def test_copula_keeps_the_correlation_and_has_uniform_margins(correlation, rng):
    scores = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], ROW_COUNT)
    copula = NoiseCopula.fit(np.exp(scores), rng.random(ROW_COUNT))

    uniforms = copula.sample_uniforms(rng.random(POINT_COUNT), rng.random((3, POINT_COUNT)))

    levels = [0.005, 0.1, 0.5, 0.995]
    assert_allclose(np.quantile(uniforms, levels, axis=1).T, [levels] * 2, rtol=0.3, atol=0)
    assert_allclose(np.quantile(uniforms, 0.7, axis=1), 0.7, atol=0.01)
    assert_allclose(np.corrcoef(special.ndtri(uniforms))[0, 1], correlation, atol=0.07)


def test_copula_follows_a_dependence_that_changes_with_the_index(rng):
    positions = rng.random(ROW_COUNT)
    noise = rng.normal(size=ROW_COUNT)
    scores = np.column_stack([noise, np.sign(positions - 0.5) * noise])

    copula = NoiseCopula.fit(scores, positions)

    assert copula.is_dependent
    assert np.corrcoef(sample_normal_scores(copula, 0.2, rng))[0, 1] < -0.9
    assert np.corrcoef(sample_normal_scores(copula, 0.8, rng))[0, 1] > 0.9


def test_independent_noise_is_seldom_taken_for_dependent(rng):
    copulas = [NoiseCopula.fit(rng.random((200, 2)), rng.random(200)) for _ in range(100)]

    assert sum(copula.is_dependent for copula in copulas) <= 9

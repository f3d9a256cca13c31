"""The posterior of a bivariate copula, on samples that are generated without the library."""

import numpy as np
import pytest
from scipy import stats

from salib_kernel.distributions.bivariate import BivariateCopulaPosterior
from salib_kernel.distributions.copula_families import CLAYTON


def test_fit_identifies_family_and_rotation_or_rejects_all_families(rng):
    # Clayton's copula with tau = 0.5, from its gamma frailty representation.
    u, v = (1 + rng.exponential(size=(2, 500)) / rng.gamma(0.5, size=500)) ** -0.5
    # A uniform distribution on a triangle has Beta(1, 2) marginals.
    triangle_ranks = stats.beta(1, 2).cdf(rng.dirichlet(np.ones(3), 500).T[:2])
    # No family describes a nonmonotonic dependence.
    x = rng.uniform(-1, 1, 500)
    parabola_ranks = stats.rankdata(x**2 + 0.2 * rng.normal(size=500)) / 501

    clayton = BivariateCopulaPosterior.fit(u, 1 - v, 500).estimate
    triangle = BivariateCopulaPosterior.fit(*triangle_ranks, 500).estimate
    parabola = BivariateCopulaPosterior.fit((x + 1) / 2, parabola_ranks, 500)

    assert clayton.family == CLAYTON
    assert clayton.is_reflected == (False, True)
    assert clayton.tau == pytest.approx(0.5, abs=0.04)
    assert triangle.family == CLAYTON
    assert triangle.is_reflected == (True, True)
    assert triangle.tau == pytest.approx(-1 / 3, abs=0.01)
    assert parabola is None


@pytest.mark.slow
def test_sample_copulas_covers_the_true_correlation(rng):
    correlation = 0.6
    covered_count = 0

    for _ in range(40):
        scores = rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 80).T
        posterior = BivariateCopulaPosterior.fit(*stats.norm.cdf(scores), 80)
        if posterior is None:
            continue
        estimate = posterior.estimate.correlation
        draws = np.array([copula.correlation for copula in posterior.sample_copulas(16, rng)])
        standard_error = np.sqrt(np.mean((draws - estimate) ** 2))
        if abs(estimate - correlation) < 2.1 * standard_error:
            covered_count += 1

    assert covered_count >= 34

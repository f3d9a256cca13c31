"""Conditional means, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.distributions.blocks import IndependentMarginal, JointDistribution
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_conditional_mean
from tests.estimators.monte_carlo.helpers import build_normal_problem

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_main_effect_is_centered_conditional_mean_under_correlation(rng):
    """With corr(x1, x2) = 0.8, E[x2**2 | x1] = 0.64 x1**2 + 0.36."""
    correlation = np.array([[1, 0.8], [0.8, 1]])
    X = rng.multivariate_normal([0, 0], correlation, 300)
    emulator = sk.emulate(X, X[:, 1] ** 2, build_normal_problem(correlation))

    result = emulator.main_effect("x1").sel(x1=slice(-1.8, 1.8))

    assert_allclose(result, 0.64 * (result.x1**2 - 1), atol=0.1)


def test_shifted_points_give_unbiased_and_independent_errors():
    """E[x0 x1**2 | x0] = x0 / 3. Common points would give an error that is proportional to x0."""
    uniform = DiscretizedDistribution.from_distribution(stats.uniform())
    distribution = JointDistribution(2, [IndependentMarginal((i,), uniform) for i in range(2)])
    x = np.linspace(0.5, 1, 4096)

    def evaluate(columns, _):
        return (columns[0] * columns[1] ** 2)[None]

    [means] = compute_conditional_mean(evaluate, distribution, {0: x}, 8, shift_points=True)

    errors = means / x - 1 / 3
    assert abs(errors.mean()) < 3 * errors.std() / np.sqrt(x.size)
    assert errors.std() < np.sqrt(4 / 45 / 8)  # the error of 8 independent points

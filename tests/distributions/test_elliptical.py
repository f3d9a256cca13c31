"""The Student copula against SciPy's multivariate t distribution and its conditional moments."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.marginal import DiscretizedDistribution

CORRELATION = np.array([[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]])
DEGREES_OF_FREEDOM = 6.5


@pytest.fixture(scope="module")
def block():
    marginal = DiscretizedDistribution.from_distribution(stats.t(DEGREES_OF_FREEDOM))
    return EllipticalCopula(CORRELATION, DEGREES_OF_FREEDOM).build_block((0, 1, 2), [marginal] * 3)


@settings(max_examples=10, deadline=None)
@given(st.floats(2.3, 20), st.lists(st.floats(-3, 3), min_size=3, max_size=3))
def test_log_density_matches_scipy(degrees_of_freedom, normal_scores):
    marginal = stats.t(degrees_of_freedom)
    t_scores = marginal.ppf(stats.norm.cdf(normal_scores))
    joint = stats.multivariate_t(shape=CORRELATION, df=degrees_of_freedom)

    copula = EllipticalCopula(CORRELATION, degrees_of_freedom)
    log_density = copula.compute_log_density(np.array(normal_scores)[:, None])

    assert_allclose(
        log_density, joint.logpdf(t_scores) - marginal.logpdf(t_scores).sum(), atol=0.01
    )


@pytest.mark.parametrize("fixed_positions", [(0,), (0, 2)])
def test_conditional_resampling_preserves_the_joint_distribution(rng, block, fixed_positions):
    sample_a, sample_b = (block.transform_uniform(rng.random((3, 20_000))) for _ in range(2))

    values = np.array(block.resample_conditional(sample_a, sample_b, fixed_positions))

    distances = (values * np.linalg.solve(CORRELATION, values)).sum(axis=0)
    assert stats.kstest(distances / 3, stats.f(3, DEGREES_OF_FREEDOM).cdf).statistic < 0.012
    assert_allclose(np.corrcoef(values), CORRELATION, atol=0.03)


def test_conditional_sample_has_the_closed_form_mean_and_variance(rng, block):
    base_sample = block.transform_uniform(rng.random((3, 20_000)))

    values = block.sample_conditional({0: np.full(20_000, 3.0)}, base_sample)[1]

    expected_variance = (DEGREES_OF_FREEDOM + 3**2) / (DEGREES_OF_FREEDOM - 1) * (1 - 0.5**2)
    assert_allclose([values.mean(), values.var()], [1.5, expected_variance], rtol=0.04)

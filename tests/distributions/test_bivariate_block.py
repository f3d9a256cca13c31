"""Bivariate copulas and their blocks, against Kendall's tau and uniform marginals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.distributions.bivariate_block import BivariateCopula, BivariateCopulaBlock
from salib_kernel.distributions.copula_families import CLAYTON, FRANK, GAUSSIAN, GUMBEL, STUDENT
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points

UNIFORM = DiscretizedDistribution.from_distribution(stats.uniform())
COPULAS = st.builds(
    BivariateCopula,
    st.sampled_from([GAUSSIAN, STUDENT, FRANK, CLAYTON, GUMBEL]),
    st.floats(0.05, 0.85),
    st.tuples(st.booleans(), st.booleans()),
)


@pytest.mark.slow
@settings(max_examples=25)
@given(COPULAS)
def test_invert_conditional_cdf_inverts_compute_conditional_cdf(copula):
    uniform_samples = next(iter_sobol_points(4, 2048))
    u = uniform_samples[0]
    expected = uniform_samples[1].clip(0.01, 0.99)

    v = copula.invert_conditional_cdf(1, u, expected)
    result = copula.compute_conditional_cdf(1, u, v)

    assert_allclose(result, expected, atol=2e-3)


@pytest.mark.slow
@settings(max_examples=25)
@given(COPULAS)
def test_resample_conditional_preserves_tau_and_marginals(copula):
    block = BivariateCopulaBlock((0, 1), [UNIFORM] * 2, copula)
    uniform_samples = next(iter_sobol_points(4, 2048))
    expected_tau = copula.tau * (-1) ** sum(copula.is_reflected)

    sample_a = block.transform_uniform(uniform_samples[:2])
    sample_b = block.transform_uniform(uniform_samples[2:])
    first_fixed = block.resample_conditional(sample_a, sample_b, (0,))
    second_fixed = block.resample_conditional(sample_a, sample_b, (1,))

    for u, v in (sample_a.columns, first_fixed, second_fixed):
        assert stats.kendalltau(u, v).statistic == pytest.approx(expected_tau, abs=0.025)
        assert stats.kstest(np.r_[u, v], "uniform").statistic < 0.02

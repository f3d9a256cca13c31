"""Conditional resampling of a joint distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.distributions.bivariate_block import BivariateCopula, BivariateCopulaBlock
from salib_kernel.distributions.blocks import IndependentMarginal, JointDistribution
from salib_kernel.distributions.copula_families import CLAYTON, FRANK, GUMBEL, STUDENT
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points

MARGINALS = [
    DiscretizedDistribution.from_distribution(stats.norm()),
    *(
        DiscretizedDistribution(np.arange(len(mass)), np.array(mass))
        for mass in [[0.5, 0.5], [0.9, 0.1], [0.2, 0.5, 0.3]]
    ),
]


def test_resample_conditional_preserves_distribution_and_fixed_inputs():
    normal = DiscretizedDistribution.from_distribution(stats.norm())
    copula = EllipticalCopula(np.array([[1, 0.7], [0.7, 1]])).build_block((0, 2), [normal] * 2)
    distribution = JointDistribution(3, [copula, IndependentMarginal((1,), normal)])
    uniform_samples = next(iter_sobol_points(6, 1 << 14))
    sample_a = distribution.transform_uniform(uniform_samples[:3])
    sample_b = distribution.transform_uniform(uniform_samples[3:])

    result = distribution.resample_conditional(sample_a, sample_b, {0})

    assert result[0] is sample_a.columns[0]
    expected = [[1, 0.7, 0.7], [0.7, 1, 0.49], [0.7, 0.49, 1]]
    assert_allclose(np.cov([result[0], result[2], sample_a.columns[2]]), expected, atol=0.003)


def assert_conditioned_on_levels(block, fixed_inputs):
    """Compare the draws of input 0 given `fixed_inputs` with its means in the cells of a sample."""
    input_count = len(block.input_indices)
    distribution = JointDistribution(input_count, [block])
    uniform_samples = next(iter_sobol_points(2 * input_count, 1 << 15))
    sample_a = distribution.transform_uniform(uniform_samples[:input_count])
    sample_b = distribution.transform_uniform(uniform_samples[input_count:])
    x = sample_a.columns[0]
    cells = sum(3**index * sample_a.columns[index] for index in fixed_inputs)
    fixed_values = {index: sample_a.columns[index] for index in fixed_inputs}
    expected = np.sum(np.bincount(cells, x) ** 2 / np.bincount(cells).clip(1)) / x.size

    resampled = distribution.resample_conditional(sample_a, sample_b, fixed_inputs)[0]
    sampled = distribution.sample_conditional(fixed_values, sample_b)[0]

    assert np.mean(resampled * x) == pytest.approx(expected, abs=0.01)
    assert resampled.var() == pytest.approx(1, abs=0.015)
    assert np.nanmean(sampled * x) == pytest.approx(expected, abs=0.015)
    assert np.nanvar(sampled) == pytest.approx(1, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("degrees_of_freedom", [3, np.inf])
@pytest.mark.parametrize("fixed_inputs", [[1], [1, 2], [1, 2, 3]])
def test_elliptical_copula_conditions_on_levels(fixed_inputs, degrees_of_freedom):
    copula = EllipticalCopula(0.7 + 0.3 * np.eye(4), degrees_of_freedom)

    assert_conditioned_on_levels(copula.build_block((0, 1, 2, 3), MARGINALS), fixed_inputs)


@pytest.mark.parametrize("family", [STUDENT, FRANK, CLAYTON, GUMBEL])
def test_bivariate_copula_conditions_on_levels(family):
    copula = BivariateCopula(family, 0.5, (False, True))

    assert_conditioned_on_levels(BivariateCopulaBlock((0, 1), MARGINALS[:2], copula), [1])

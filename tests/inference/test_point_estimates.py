"""The point estimate, which is a robust center of the posterior replicates."""

import pytest
from numpy.testing import assert_allclose

from salib_kernel.inference.estimates import build_estimates
from salib_kernel.inference.replicates import EXTRAPOLATION_REPLICATES, POSTERIOR_REPLICATES
from salib_kernel.inference.transforms import ArcsineTransform


def test_build_estimates_averages_the_posterior_draws_and_keeps_the_sum_of_fractions(rng):
    replicate_count = EXTRAPOLATION_REPLICATES.start
    fractions = rng.dirichlet([500, 300, 200], replicate_count).T[:, None]
    fractions[:, 0, POSTERIOR_REPLICATES.start] = [0, 0, 1]

    estimates = build_estimates({"fractions": ArcsineTransform()}, {"fractions": fractions}, [])

    result = estimates["fractions"].value[:, 0]
    assert result.sum() == pytest.approx(1)
    assert_allclose(result, fractions[:, 0, POSTERIOR_REPLICATES].mean(axis=-1))

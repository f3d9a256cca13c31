"""Posterior sample paths, against the exact covariance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.surrogates.gaussian_process.paths import SamplePaths
from tests.surrogates.gaussian_process.helpers import (
    NOISY_FORM,
    UNIFORM,
    build_posterior,
    sample_latin_hypercube,
)


@pytest.mark.slow
@pytest.mark.parametrize("direction_count", [0, 2])
def test_sample_paths_have_the_posterior_covariance(direction_count, rng):
    posterior = build_posterior(NOISY_FORM._replace(direction_count=direction_count))
    points = sample_latin_hypercube([UNIFORM] * 3, 4, seed=1)
    feature_values = posterior.observations.embedding(points)

    draws = [SamplePaths.from_posterior(posterior, 16, rng)(feature_values) for _ in range(250)]

    expected = posterior.compute_output_covariance(feature_values)
    assert_allclose(np.cov(np.vstack(draws).T), expected, atol=0.1 * expected.max())

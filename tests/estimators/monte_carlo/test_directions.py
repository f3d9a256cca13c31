"""The directions of main effects, which `sobol` reports beside the mean and the noise."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_sobol_reports_directions_mean_and_pure_error(rng):
    replicate_count = 6
    X = np.repeat(rng.uniform(-1, 1, (150, 4)), replicate_count, axis=0)
    y = 5 - X[:, 0] ** 3 + np.exp(X[:, 1]) + 2 * X[:, 2] ** 2 + rng.normal(0, 0.5, len(X))
    expected_mean = 5 + np.sinh(1) + 2 / 3
    expected_noise = 0.25 / (0.25 + 1 / 7 + 0.4323 + 16 / 45)

    result = sk.sobol(X, y, {"bounds": [[-1, 1]] * 4})
    unreplicated = sk.sobol(X[::replicate_count], y[::replicate_count], method="direct")

    assert_allclose(result.direction, [-1, 1, 0, np.nan], atol=0.15)
    assert result.output_mean_low < expected_mean < result.output_mean_high
    assert result.noise_low < expected_noise < result.noise_high
    assert unreplicated.noise.isnull()

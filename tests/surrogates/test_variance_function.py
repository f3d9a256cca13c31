"""The model of heteroscedastic noise, checked on noise of a known standard deviation."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.surrogates.variance_function import VarianceFunction
from tests.surrogates.expansion.helpers import build_uniform_inputs


@pytest.mark.parametrize(
    "compute_sd",
    [np.ones_like, lambda fitted: 1 + 0.3 * fitted, lambda fitted: 0.4 + np.abs(fitted)],
    ids=["constant", "linear", "absolute"],
)
def test_fit_recovers_a_standard_deviation_that_depends_on_the_fitted_value(compute_sd, rng):
    row_count = 4000
    X = rng.uniform(-1, 1, (row_count, 3))
    fitted = rng.normal(size=row_count).clip(-2.5, 2.5)
    noise_sd = compute_sd(fitted)
    residuals = noise_sd * rng.normal(size=row_count)
    training = SimpleNamespace(inputs=build_uniform_inputs(3))

    result = VarianceFunction.fit(training, list(X.T), fitted, residuals)

    expected = noise_sd / np.sqrt(np.mean(noise_sd**2))
    assert_allclose(result.relative_sd, expected, atol=0.12)

"""The likelihood and the regressions of the shared process, against naive versions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from salib_kernel.surrogates.shared_process.kernel import TREND_VARIANCE, EmbeddingKernel
from salib_kernel.surrogates.shared_process.readout import fit_readout


@pytest.fixture
def features(rng):
    return rng.uniform(-1, 1, (60, 2))


@pytest.fixture
def kernel():
    """A kernel that is nearly linear in the features, with little noise."""
    return EmbeddingKernel(np.eye(2) / 1000, np.array([1, 1, 0.1, 1e-8]), np.zeros(2))


def test_compute_loss_gradient_matches_finite_differences(features, rng):
    latent = rng.normal(size=(len(features), 3))
    parameters = rng.normal(size=10)

    def compute_loss(parameters):
        kernel = EmbeddingKernel(parameters[:6].reshape(2, 3), np.exp(parameters[6:]), np.ones(2))
        return kernel.compute_loss(features, latent)

    expected = optimize.approx_fprime(parameters, lambda values: compute_loss(values)[0], 1e-6)
    assert_allclose(compute_loss(parameters)[1], expected, atol=1e-3)


@pytest.mark.parametrize(("floor", "ceiling"), [(0.2, np.inf), (-np.inf, -0.3), (-0.4, 0.5)])
def test_fit_readout_recovers_censored_linear_function(kernel, features, floor, ceiling):
    y = features.sum(axis=1, keepdims=True).clip(floor, ceiling)
    sides = 1.0 * (y == ceiling) - (y == floor)

    readout, _ = fit_readout(kernel, features, y, sides)

    expected = -features.sum(axis=1, keepdims=True)
    assert_allclose(readout(-features), expected.clip(floor, ceiling), atol=1e-3)


def test_fit_readout_extrapolates_linear_trend(features):
    kernel = EmbeddingKernel.initialize(np.full(2, TREND_VARIANCE))
    y = features.sum(axis=1, keepdims=True)

    readout, _ = fit_readout(kernel, features, y, np.zeros_like(y))

    assert_allclose(readout(np.array([[2.0, 2.0]])), 4, rtol=0.01)


def test_fit_readout_selects_link_of_each_output(kernel, features):
    y = np.column_stack([features[:, 0], np.exp(2 * features[:, 0]), np.ones(len(features))])

    readout, _ = fit_readout(kernel, features, y, np.zeros_like(y))

    assert_allclose(readout.links.log_slope_ratio[:2], [0, 4], atol=1e-3)
    assert_allclose(readout(features), y, atol=0.01, rtol=0.02)

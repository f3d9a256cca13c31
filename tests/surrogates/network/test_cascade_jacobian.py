"""The Jacobian of a cascade network, checked against central differences."""

from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from salib_kernel.surrogates.network.activations import ACTIVATIONS
from salib_kernel.surrogates.network.growth import NetworkCandidate
from tests.surrogates.expansion.helpers import build_fold_fit


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_forward_jacobian_matches_central_differences(X, rng, activation):
    fold_fit = build_fold_fit(X, X[:, 0] * X[:, 1] + X[:, 2])
    candidate = NetworkCandidate.initialize(fold_fit, logarithmic=False)
    network = replace(candidate.network, activations=(activation, *ACTIVATIONS))
    features = candidate.feature_values.astype(float)
    theta = 0.4 * rng.normal(size=network.build_prior()[0].size)
    step = 1e-6 * rng.normal(size=theta.size)
    expected = (network(theta + step, features).output - network(theta - step, features).output) / 2

    _, compute_jacobian = network.forward(theta, features)

    assert_allclose(step @ compute_jacobian(), expected, atol=1e-4 * expected.std())

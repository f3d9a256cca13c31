"""The weights of the base models in an ensemble."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from salib_kernel.surrogates.selection import _compute_model_weights, compute_weights_from_errors

MODEL_NAMES = ["expansion", "network", "process"]


@pytest.mark.slow
@given(st.lists(st.floats(0.01, 10), min_size=3, max_size=3), st.floats(1, 1e3))
def test_compute_weights_from_errors_is_normalized_scale_invariant_and_monotonic(errors, factor):
    cv_mse = np.array(errors)
    noise_variances = np.full(3, min(errors) / 2)

    weights = compute_weights_from_errors(MODEL_NAMES, cv_mse, noise_variances)
    rescaled = compute_weights_from_errors(MODEL_NAMES, cv_mse * factor, noise_variances * factor)
    first_degraded = compute_weights_from_errors(MODEL_NAMES, cv_mse * [2, 1, 1], noise_variances)

    assert weights.sum() == pytest.approx(1)
    assert_allclose(rescaled, weights, atol=3e-3)
    assert first_degraded[0] <= weights[0] + 1e-12


def test_compute_weights_from_errors_includes_every_nearly_exact_model():
    cv_mse = np.array([4e-6, 1e-7, 4e-6])

    weights = compute_weights_from_errors(MODEL_NAMES, cv_mse, cv_mse / 100)

    assert weights.min() > 0.1


def test_compute_weights_from_errors_favors_a_network_with_small_residual_variance():
    def compute_network_weight(residual_variance):
        cv_mse = np.array([0.01, 0.02])
        residual_variances = np.array([1e-4, residual_variance])
        return compute_weights_from_errors(["process", "network"], cv_mse, residual_variances)[1]

    assert compute_network_weight(residual_variance=0.01) < 0.4
    assert compute_network_weight(residual_variance=1e-6) > 0.8


def test_model_weights_follow_the_precise_rows_under_heteroscedastic_noise():
    """The models have equal MSEs, but the first is five times as accurate on the precise rows."""
    residuals = np.array([[0.1, 1.0], [0.5, np.sqrt(1.01 - 0.25)]])
    models = [
        SimpleNamespace(name="process", cv_residuals=row[:, None], residual_variance=np.zeros(1))
        for row in residuals
    ]

    assert_allclose(_compute_model_weights(models, None), [0.5, 0.5])
    assert_allclose(_compute_model_weights(models, np.array([100.0, 1.0])), [1, 0])

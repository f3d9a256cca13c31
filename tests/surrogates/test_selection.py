"""The choice of the base models that are fitted to a table."""

import numpy as np
import pytest

import salib_kernel as sk


@pytest.mark.slow
def test_process_is_fitted_when_cross_validation_refutes_exact_pilot():
    # An expansion interpolates the 10 distinct rows, and predicts no better than their mean.
    X = np.random.default_rng(1002).random((10, 3)).repeat(4, axis=0)
    y = np.exp(X[:, 0]) * (1 + X[:, 1])

    result = sk.sobol(X, y)

    assert result.held_out_error < 0.3

"""Conditional sampling from the rows of a quasi-random sample."""

import numpy as np
import pytest
from scipy.stats import qmc

import salib_kernel as sk


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_sobol_of_filtered_sobol_sample_matches_closed_form():
    """On the simplex, each coordinate explains a ninth of another's variance."""
    points = qmc.Sobol(3, rng=0).random(8192)
    X = points[points.sum(axis=1) < 1]

    result = sk.sobol(X, X[:, 0], shapley=False, max_order=1)

    assert np.allclose(result.S1, [1, 1 / 9, 1 / 9], atol=0.035)

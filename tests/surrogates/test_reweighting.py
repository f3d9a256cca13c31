"""The density-ratio weights, checked against a moment of the uniform distribution."""

import numpy as np
import pytest

from salib_kernel.surrogates.reweighting import compute_density_ratio_weights


def test_compute_density_ratio_weights_corrects_a_mean_for_oversampling(rng):
    sample = np.r_[rng.random(300), rng.uniform(0.8, 1, 300)]
    uniform_quantiles = (np.arange(1000) + 0.5) / 1000

    weights = compute_density_ratio_weights(sample, uniform_quantiles)

    assert weights.mean() == pytest.approx(1)
    # The unweighted mean is 0.44.
    assert np.mean(weights * sample**4) == pytest.approx(1 / 5, abs=0.02)

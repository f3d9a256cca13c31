"""The choice of a new hidden unit."""

import numpy as np

from salib_kernel.surrogates.network.unit_search import find_best_unit


def test_residuals_that_training_would_remove_do_not_change_the_best_unit(rng):
    sources = rng.normal(size=(3, 200))
    hat_factor = np.linalg.qr(np.c_[np.ones(200), sources.T]).Q.T
    residuals = np.abs(sources[0] - sources[1])

    first, second = (
        find_best_unit(sources, np.ones(3), values, np.random.default_rng(0), hat_factor)
        for values in (residuals, residuals + 5 * sources[2])
    )

    assert np.allclose(first.weights, second.weights)
    assert abs(np.corrcoef(first.weights[1:] @ sources, sources[0] - sources[1])[0, 1]) > 0.95

"""The spread of the posterior draws when the rows are no sample of the target distribution."""

import numpy as np
import pytest

import salib_kernel as sk


@pytest.mark.slow
def test_runs_in_a_noisy_corner_count_by_its_mass(rng):
    corner_rows = 1 - 0.3 * rng.random((100, 3))
    X = np.vstack([rng.random((100, 3)), corner_rows])
    is_in_corner = (X > 0.7).all(axis=1)
    y = X.sum(axis=1) + is_in_corner * rng.normal(0, 0.2, 200)

    result = sk.sobol(X, y, {"bounds": [[0, 1]] * 3}, law="declared", max_order=1)

    # The noise has a variance of 0.001 under the target, and of 0.02 on the rows.
    expected = (1 / 12) / (1 / 4 + 0.3**3 * 0.2**2)
    assert (result.S1_low < expected).all()
    assert (result.S1_high > expected).all()
    assert (result.S1_high - result.S1_low).max() < 0.06  # 0.09 with the error on the rows

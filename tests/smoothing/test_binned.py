"""The search over candidate bandwidths."""

import numpy as np

from salib_kernel.smoothing.binned import minimize_by_coordinate_descent


def test_coordinate_descent_continues_past_equal_errors():
    errors = np.r_[np.ones(12), 0.9, np.arange(2, 16)]

    result = minimize_by_coordinate_descent(lambda indices: errors[list(indices)].sum(), [27, 27])

    assert result == [12, 12]

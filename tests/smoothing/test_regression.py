"""`regress` against weighted least squares and exact answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from salib_kernel.smoothing import regress
from tests.smoothing.helpers import make_mixed_table


def fit_weighted_least_squares(X, y, point, degree):
    """Return the local fit at `point`, for the bandwidths [0.2, 0.5, 0.1] and arm 2."""
    u_offsets = (X.u - point.u).to_numpy()
    k_offsets = (X.k - point.k).to_numpy()
    gaussian_weights = np.exp(-((u_offsets / 0.2) ** 2) / 2)
    triangular_weights = np.maximum(3**0.5 - np.abs(k_offsets) ** 0.5, 0)
    nominal_weights = np.where(X.c == point.c, 0.9, 0.05)
    root_weights = np.sqrt(gaussian_weights * triangular_weights * nominal_weights)
    columns = [np.ones(len(X))]
    if degree == 1:
        columns += [u_offsets, k_offsets]
    design_matrix = np.column_stack(columns) * root_weights[:, None]
    coefficients = np.linalg.lstsq(design_matrix, y * root_weights)[0]
    return coefficients[0]


# 60 rows are summed exactly, so only rounding differs. 4000 rows are binned.
@pytest.mark.parametrize(("row_count", "tolerance"), [(60, 1e-7), (4000, 2e-3)])
@pytest.mark.parametrize("degree", [0, 1])
def test_regress_matches_weighted_least_squares(row_count, tolerance, degree):
    X, y = make_mixed_table(row_count)
    expected = [fit_weighted_least_squares(X, y, X.iloc[i], degree) for i in range(8)]
    expected_leave_one_out = [
        fit_weighted_least_squares(X.drop(i), np.delete(y, i), X.iloc[i], degree) for i in range(8)
    ]

    result = regress(X, y, bandwidth=[0.2, 0.5, 0.1], degree=degree, arm=2)

    assert_allclose(result.fitted()[:8], expected, atol=tolerance)
    assert_allclose(result(X.u[:8], X.k[:8], X.c[:8]), expected, atol=tolerance)
    assert_allclose(result.leave_one_out()[:8], expected_leave_one_out, atol=tolerance)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_binned_leave_one_out_fit_is_independent_of_the_held_out_response(rng, kernel):
    x, y = rng.random((2, 5000))
    original_fit = regress(x, y, kernel=kernel, bandwidth=0.05, degree=1).leave_one_out()
    y[7] += 1000

    perturbed_fit = regress(x, y, kernel=kernel, bandwidth=0.05, degree=1).leave_one_out()

    assert perturbed_fit[7] == pytest.approx(original_fit[7], abs=1e-8)
    assert np.abs(perturbed_fit - original_fit).max() > 0.5


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.sampled_from([50, 3000]), st.floats(-100, 100), st.floats(1e-6, 1e6))
def test_local_linear_fit_reproduces_a_plane(row_count, slope, scale):
    X = np.random.default_rng(0).random((row_count, 2))
    y = 3 + slope * X[:, 0] - X[:, 1]

    result = regress(X * [scale, 1], y, bandwidth=[0.3 * scale, 0.3], degree=1)

    assert_allclose(result.leave_one_out(), y, atol=1e-6)


def test_regress_gives_nan_without_neighbors_and_counts_a_missing_integer_as_a_step():
    result = regress([0, 1, 3, 9], [1.0, 2.0, 4.0, 8.0], kernel="triangular", bandwidth=1.0)

    assert_allclose(result([2, 6]), [3, np.nan])
    assert_allclose(result.leave_one_out(), [2, 1, np.nan, np.nan])

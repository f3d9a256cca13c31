"""The binned local linear smoother, against weighted least squares at each cell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.smoothing.local_linear import DenseKernels, LocalLinearSmoother
from salib_kernel.smoothing.matrices import Convolution


def build_naive_matrix(kernel_matrix, z, counts):
    """Return L, by solving the normal equations of a straight line at each cell."""
    features = np.c_[np.ones(z.size), z]
    rows = []
    for weights, target in zip(kernel_matrix, features, strict=True):
        gram = features.T @ (features * (weights * counts)[:, None])
        rows.append(target @ np.linalg.solve(gram, features.T * weights))
    return np.array(rows)


@pytest.mark.parametrize("cell_count", [12, 150])
@pytest.mark.parametrize("response_count", [1, 3, 20])
@pytest.mark.parametrize("is_dense", [True, False])
def test_local_linear_smoother_matches_weighted_least_squares(
    rng, cell_count, is_dense, response_count
):
    cells = np.arange(cell_count)
    weights = np.exp(-((cells / cell_count / np.array([[0.2], [0.5]])) ** 2))
    kernel_matrices = weights[:, np.abs(cells[:, None] - cells)]
    kernels = DenseKernels(kernel_matrices) if is_dense else Convolution(weights[:, None], False)
    z = np.sort(rng.normal(size=cell_count))
    counts = rng.integers(1, 5, cell_count).astype(float)
    values = rng.normal(size=(response_count, cell_count))
    expected = np.array([build_naive_matrix(matrix, z, counts) for matrix in kernel_matrices])

    smoother = LocalLinearSmoother.from_counts(kernels, z, counts)

    assert_allclose(smoother.apply(values), values @ expected.mT, atol=1e-5)
    assert_allclose(smoother.apply_transposed(values), values @ expected, atol=1e-5)
    assert_allclose(smoother.compute_fit_variances(values), values @ expected.mT**2, atol=1e-5)
    assert_allclose(smoother.diagonal[:, 0], expected.diagonal(axis1=1, axis2=2), atol=1e-5)

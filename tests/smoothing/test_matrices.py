"""Convolutions against their explicit matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.kernels import DiscreteTriangular, Gaussian, Nominal
from salib_kernel.smoothing.matrices import build_convolution, stack_convolutions


def build_explicit_matrix(kernel, cell_count, is_mirrored):
    i, j = np.ogrid[:cell_count, :cell_count]
    offsets = [i - j]
    if is_mirrored:
        offsets += [i + j + 1, 2 * cell_count - 1 - i - j]
    matrix = sum(np.where(abs(offset) < cell_count, kernel(offset), 0) for offset in offsets)
    return matrix / kernel(np.arange(1 - cell_count, cell_count)).sum()


# 9 cells use a matrix product, and 200 use Fourier transforms.
@pytest.mark.parametrize("cell_count", [9, 200])
@pytest.mark.parametrize(
    ("kernel", "is_mirrored"),
    [
        (Gaussian(2.0), True),
        (Gaussian(90.0), True),
        (DiscreteTriangular(3, 1.0), False),
        (Nominal(9, 0.3), False),
    ],
)
def test_convolution_matches_its_explicit_matrix(rng, cell_count, kernel, is_mirrored):
    matrix = build_explicit_matrix(kernel, cell_count, is_mirrored)
    sums = rng.random((2, cell_count))

    convolution = build_convolution(kernel, cell_count, is_mirrored)
    identity = build_convolution(None, cell_count, is_mirrored)
    stacked = stack_convolutions((convolution, identity))

    for result, expected in [(convolution, matrix), (convolution.squared, matrix**2)]:
        assert_allclose(result.apply(sums), sums @ expected, atol=1e-6)
        assert_allclose(result.diagonal, expected.diagonal(), atol=1e-6)
    assert_allclose(stacked.apply(sums[None]), [sums @ matrix, sums], atol=1e-6)

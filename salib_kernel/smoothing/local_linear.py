r"""Local linear regression on binned rows, for several kernels at once.

With a kernel K between cells, a regressor z, and the sums s of the response in each cell, the fit
at cell a is linear in s:

.. math:: m_a = \sum_c L_{ac} s_c, \qquad L_{ac} = K_{ac} (\alpha_a + \beta_a z_c)

Unlike the Nadaraya-Watson fit, it reproduces a straight line at every bandwidth, also at the
boundaries. With a constant z it is the Nadaraya-Watson fit.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from salib_kernel.smoothing.matrices import Convolution

# Added to the local variance of z, so that a window with one occupied cell has the slope 0.
MIN_REGRESSOR_VARIANCE = 1e-7
# For up to this many responses, a vector product for each is up to 4 times as fast as one matrix
# product, which first repacks the matrices.
MAX_VECTOR_PRODUCTS = 4
# For this many responses, storing the matrices L saves more time than it takes.
MIN_STORED_RESPONSES = 16
# The matrices L of up to this many cells are stored. They then take about 1 MB.
MAX_STORED_CELLS = 128


@dataclass(frozen=True, eq=False)
class DenseKernels:
    """Symmetric kernel `matrices`, of shape (kernels, cells, cells), for unevenly spaced cells.

    It has the interface of a result of `stack_convolutions`.
    """

    matrices: np.ndarray

    @cached_property
    def diagonal(self) -> np.ndarray:
        """Shape (kernels, 1, cells). The weight that each cell gives to itself."""
        return self.matrices.diagonal(axis1=1, axis2=2)[:, None]

    @cached_property
    def squared(self) -> DenseKernels:
        """The matrices of squared entries."""
        return DenseKernels(self.matrices**2)

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """Map `sums`, of shape ([kernels,] responses, cells), to (kernels, responses, cells)."""
        if sums.shape[-2] <= MAX_VECTOR_PRODUCTS:
            return np.vecmat(sums, self.matrices[:, None])
        return sums @ self.matrices


type KernelStack = DenseKernels | Convolution


@dataclass(frozen=True, eq=False)
class LocalLinearSmoother:
    """The smoother matrices L of several kernels.

    Every method returns an array of shape (kernels, responses, cells).

    Attributes
    ----------
    kernels
        The matrices K. Every entry is positive.
    z
        Shape (cells,). The regressor, with a variance of about 1, or 0 for unordered cells.
    alpha, beta
        Shape (kernels, 1, cells).
    """

    kernels: KernelStack
    z: np.ndarray
    alpha: np.ndarray
    beta: np.ndarray

    @classmethod
    def from_counts(cls, kernels: KernelStack, z: np.ndarray, counts: np.ndarray) -> Self:
        """Solve the local normal equations, for the weighted number of rows in each cell."""
        moments = kernels.apply(np.array([counts, counts * z, counts * z**2]))
        total_weight, z_sum, z_square_sum = moments.swapaxes(0, 1)[:, :, None]
        z_mean = z_sum / total_weight
        z_variance = np.maximum(z_square_sum / total_weight - z_mean**2, 0)
        beta = (z - z_mean) / (z_variance + MIN_REGRESSOR_VARIANCE) / total_weight
        return cls(kernels, z, 1 / total_weight - beta * z_mean, beta)

    @property
    def diagonal(self) -> np.ndarray:
        """The leverage L_cc of one row in each cell."""
        return self.kernels.diagonal * (self.alpha + self.beta * self.z)

    def apply(self, sums: np.ndarray) -> np.ndarray:
        """Return the fits L s, for `sums` of shape (responses, cells)."""
        if self._prefers_stored_matrices(len(sums)):
            return sums @ self._transposed_matrices
        constant, linear = _apply_together(self.kernels, sums, sums * self.z)
        return self.alpha * constant + self.beta * linear

    def apply_transposed(self, values: np.ndarray) -> np.ndarray:
        """Return the sum over a of L_ac v_a, for `values` v of shape (responses, cells)."""
        if self._prefers_stored_matrices(len(values)):
            return values @ self._transposed_matrices.mT
        constant, linear = _apply_together(self.kernels, self.alpha * values, self.beta * values)
        return constant + self.z * linear

    def compute_fit_variances(self, sum_variances: np.ndarray) -> np.ndarray:
        """Return the sum over c of L_ac^2 v_c, for the variances v of independent sums s."""
        z = self.z
        constant, linear, quadratic = _apply_together(
            self.kernels.squared, sum_variances, sum_variances * z, sum_variances * z**2
        )
        alpha = self.alpha
        return alpha * (alpha * constant + 2 * self.beta * linear) + self.beta**2 * quadratic

    def _prefers_stored_matrices(self, response_count: int) -> bool:
        return response_count >= MIN_STORED_RESPONSES and self.z.size <= MAX_STORED_CELLS

    @cached_property
    def _transposed_matrices(self) -> np.ndarray:
        """The transposes of L, with shape (kernels, cells, cells). They halve a product's time."""
        return self.kernels.apply(np.eye(self.z.size)) * (self.alpha + self.beta * self.z[:, None])


def _apply_together(kernels: KernelStack, *arrays: np.ndarray) -> np.ndarray:
    """Apply `kernels` to `arrays` of one shape, and return (arrays, kernels, responses, cells)."""
    products = kernels.apply(np.concatenate(arrays, axis=-2))
    return products.reshape(len(products), len(arrays), -1, products.shape[-1]).swapaxes(0, 1)

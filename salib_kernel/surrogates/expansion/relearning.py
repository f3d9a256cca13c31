"""A kernel for one input's factors in interactions, learned from the fitted coefficients.

An input often enters its interactions through the same few shapes as its main effect. After the
basis is rotated so that those shapes come first, an interaction needs few terms.
"""

from typing import NamedTuple

import numpy as np

from salib_kernel.surrogates.expansion.prior import DECAY_MEAN
from salib_kernel.surrogates.expansion.terms import UnivariateFunctions

# The trace of the smooth part of the kernel, which keeps shapes that were not fitted possible, is
# this fraction of the trace of the empirical part, plus this many standard errors of a coefficient.
SMOOTH_TRACE_FRACTION = 0.1
SMOOTH_TRACE_STANDARD_ERRORS = 4.0


class BasisRotation(NamedTuple):
    """The eigenfunctions of a learned kernel, by decreasing eigenvalue.

    Attributes
    ----------
    rotation
        Shape (functions, functions). Column k holds eigenfunction k in the original basis.
    roughness
        Shape (functions,). The log degree at which the prior's mean decay gives each eigenvalue,
        relative to the largest.
    """

    rotation: np.ndarray
    roughness: np.ndarray


def learn_basis_rotation(
    univariate: UnivariateFunctions,
    input_index: int,
    terms: np.ndarray,
    coefficients: np.ndarray,
    standard_error: float,
) -> BasisRotation:
    r"""Rotate one input's basis to the principal components of its fitted shapes.

    Group the terms that involve the input by their *cofactor*, the product of their other factors.
    For each cofactor and output, the coefficients form a vector g in the input's basis: the shape
    that multiplies this cofactor. The kernel is

    .. math:: K = \sum_g \frac{g g^T}{\|g\|} + \lambda D,

    where D is diagonal with trace 1 and the prior's mean decay. Dividing by the norm gives the
    weak shapes some weight too.

    Parameters
    ----------
    univariate
        The functions that the terms are products of.
    input_index
        The input whose basis is rotated. At least one term involves it.
    terms
        Shape (terms, MAX_FACTORS), without the constant.
    coefficients
        Shape (terms, outputs).
    standard_error
        The typical standard error of a coefficient.

    Returns
    -------
    BasisRotation
    """
    functions = univariate.get_function_slice(input_index)
    basis_size = functions.stop - functions.start
    term_indices, factor_positions = np.nonzero(univariate.input_index[terms] == input_index)
    basis_indices = terms[term_indices, factor_positions] - functions.start

    cofactors = terms[term_indices]
    cofactors[np.arange(term_indices.size), factor_positions] = 0
    _, cofactor_indices = np.unique(univariate.hash_terms(cofactors), return_inverse=True)

    shapes = np.zeros((basis_size, cofactor_indices.max() + 1, coefficients.shape[1]))
    shapes[basis_indices, cofactor_indices] = coefficients[term_indices]
    shapes = shapes.reshape(basis_size, -1)
    shapes /= np.sqrt(np.linalg.norm(shapes, axis=0) + 1e-12)
    empirical_kernel = shapes @ shapes.T

    decay = np.exp(DECAY_MEAN * univariate.roughness[functions])
    smooth_trace = (
        SMOOTH_TRACE_FRACTION * np.trace(empirical_kernel)
        + SMOOTH_TRACE_STANDARD_ERRORS * standard_error
    )
    smooth_kernel = np.diag(smooth_trace * decay / decay.sum())

    eigenvalues, eigenvectors = np.linalg.eigh(empirical_kernel + smooth_kernel)
    roughness = np.log(eigenvalues[-1] / eigenvalues[::-1]) / -DECAY_MEAN
    return BasisRotation(eigenvectors[:, ::-1], roughness)

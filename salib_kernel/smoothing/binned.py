r"""Nadaraya-Watson regression on binned rows, on which every smoother in the package is built.

With :math:`N` the count and :math:`S` the sum of the responses in each cell, and :math:`K` the
kernel matrix between cells, equation (2) of the paper is :math:`m = KS / KN`. A row's
cross-validation residual is linear in its response, so sums by cell give its square too.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from salib_kernel.smoothing.matrices import (
    Convolution,
    KernelMatrix,
    apply_product_kernel,
    compute_self_weight,
    stack_convolutions,
)
from salib_kernel.tolerances import COMPARISON_DECIMALS

# Cross-validation adds this many rows of response 0 to each cell, so that a cell with no neighbor
# has a fit.
PRIOR_ROW_COUNT = 1e-3
# A difference of kernel sums below this fraction of a row's own weight is rounding error.
RELATIVE_TOLERANCE = 1e-8
# The bandwidth search starts from the best of this many evenly spaced candidates.
START_COUNT = 6
# Up to this many sums on one axis, all candidate kernels are evaluated in one vectorized pass.
MAX_EXHAUSTIVE_SEARCH_SIZE = 2**15

# One kernel for each axis of the grid. None leaves that axis unsmoothed.
type AxisKernels = Sequence[KernelMatrix | None]


class _ResidualCoefficients(NamedTuple):
    """The coefficients, by fold and cell, of a row's cross-validation residual slope * y - offset.

    Attributes
    ----------
    slope
        Broadcasts to (folds, *grid).
    offset
        Shape (responses, folds, *grid).
    training_weight
        Shape (folds, *grid). The total kernel weight of the rows that the fit uses.
    """

    slope: np.ndarray
    offset: np.ndarray
    training_weight: np.ndarray


@dataclass(frozen=True, eq=False)
class BinnedRegression:
    """The sufficient statistics of a kernel regression on a grid of cells.

    Attributes
    ----------
    sums
        Shape (1 + responses, folds, *grid). The counts N, then the sums S of each response.
    training_matrix
        Shape (folds, folds). Entry (a, b) is 1 if fold b is in the training set of fold a. With
        None there is one fold, and cross-validation is leave-one-out.
    split_count
        The number of parts into which the folds split each clustering of the rows.
    """

    sums: np.ndarray
    training_matrix: np.ndarray | None = None
    split_count: int = 0

    def fit(self, kernels: AxisKernels) -> np.ndarray:
        """Return KS / KN over all folds, with shape (responses, *grid), and NaN where KN is 0."""
        smoothed = apply_product_kernel(self.sums.sum(axis=1), kernels)
        return _divide_or_nan(smoothed[1:], smoothed[0], np.finfo(float).tiny)

    def fit_leave_one_out(
        self, kernels: AxisKernels, cell_indices: np.ndarray, Y: np.ndarray
    ) -> np.ndarray:
        """Compute each row's leave-one-out fit, (KS - K_ii y_i) / (KN - K_ii).

        Parameters
        ----------
        kernels
            One kernel for each axis.
        cell_indices
            Shape (rows,). Each row's index in the flattened grid.
        Y
            Shape (responses, rows).

        Returns
        -------
        numpy.ndarray
            Shape (responses, rows). NaN for a row with no neighbor.
        """
        smoothed = apply_product_kernel(self.sums, kernels)
        row_sums = smoothed.reshape(len(self.sums), -1)[:, cell_indices]
        self_weight = compute_self_weight(kernels).ravel()[cell_indices]
        min_weight = np.maximum(RELATIVE_TOLERANCE * self_weight, np.finfo(float).tiny)
        return _divide_or_nan(row_sums[1:] - self_weight * Y, row_sums[0] - self_weight, min_weight)

    def compute_cv_error(self, kernels: AxisKernels, squared_sums: np.ndarray) -> np.ndarray:
        """Compute the sum of squared cross-validation residuals over all rows and responses.

        Within a cell, sum((slope * y - offset)^2) expands into N, S and the sum of y^2.

        Parameters
        ----------
        kernels
            One kernel for each axis.
        squared_sums
            Shape (folds, *grid). The sum of y^2 over each cell's rows and the centered responses.

        Returns
        -------
        numpy.ndarray
            A scalar, or one value per kernel for a result of `stack_convolutions`.
        """
        smoothed = apply_product_kernel(self.sums, kernels)
        slope, offset, _ = self._compute_residual_coefficients(smoothed, kernels)
        counts = self.sums[0]
        response_sums = self.sums[1:]
        offset_terms = (offset * (offset * counts - 2 * slope * response_sums)).sum(axis=0)
        fold_and_grid_axes = tuple(range(-len(kernels) - 1, 0))
        return (offset_terms + slope**2 * squared_sums).sum(axis=fold_and_grid_axes)

    def cross_validate(
        self, candidates: Sequence[Sequence[Convolution]], squared_sums: np.ndarray
    ) -> list[int]:
        """Select the kernels that minimize `compute_cv_error`.

        Parameters
        ----------
        candidates
            For each axis, its kernels from narrow to wide.
        squared_sums
            As in `compute_cv_error`.

        Returns
        -------
        list of int
            The index of the selected candidate on each axis.
        """
        total_squares = squared_sums.sum() + 1e-300
        if len(candidates) == 1 and self.sums.size <= MAX_EXHAUSTIVE_SEARCH_SIZE:
            stacked_kernel = stack_convolutions(tuple(candidates[0]))
            stacked_regression = replace(self, sums=self.sums[:, None])
            errors = stacked_regression.compute_cv_error([stacked_kernel], squared_sums)
            return [int((errors / total_squares).round(COMPARISON_DECIMALS).argmin())]

        def compute_relative_error(indices: tuple[int, ...]) -> float:
            kernels = [options[index] for options, index in zip(candidates, indices, strict=True)]
            return float(self.compute_cv_error(kernels, squared_sums) / total_squares)

        candidate_counts = [len(options) for options in candidates]
        return minimize_by_coordinate_descent(compute_relative_error, candidate_counts)

    def estimate_noise_terms(
        self, kernels: Sequence[Convolution | None]
    ) -> tuple[np.ndarray, float]:
        """Express a row's estimate of the residual variance as a quadratic in its one response.

        The estimate is the squared cross-validation residual, corrected for the variance of the
        fit. For independent rows, that variance is sum(K^2) / sum(K)^2 times the residual
        variance. With folds, it is estimated from the variation between the training folds, which
        is valid for clustered rows too.

        Returns
        -------
        coefficients : numpy.ndarray
            Shape (3, folds, *grid). The coefficients of 1, y and y^2.
        degrees_of_freedom : float
            The sum over the rows of sum(K^2) / sum(K)^2.
        """
        axis_count = len(kernels)
        smoothed = apply_product_kernel(self.sums, kernels)
        slope, offsets, training_weight = self._compute_residual_coefficients(smoothed, kernels)
        (offset,) = offsets
        squared_kernels = [None if kernel is None else kernel.squared for kernel in kernels]
        squared_weight = self._compute_training_weight(
            apply_product_kernel(self.sums[0], squared_kernels),
            compute_self_weight(squared_kernels),
            axis_count,
        )
        variance_ratio = squared_weight / training_weight**2
        fit_variance: np.ndarray | float
        if self.training_matrix is None:
            shrinkage = 1 / (1 + variance_ratio)
            fit_variance = 0.0
        else:
            shrinkage = np.ones(1)
            fit_variance = self._estimate_fit_variance(
                smoothed, offset, training_weight, axis_count
            )
        constant = shrinkage * offset**2 - fit_variance
        linear = -2 * shrinkage * slope * offset
        quadratic = shrinkage * slope**2
        degrees_of_freedom = float((self.sums[0] * variance_ratio).sum())
        return np.array(np.broadcast_arrays(constant, linear, quadratic)), degrees_of_freedom

    def _estimate_fit_variance(
        self, smoothed: np.ndarray, fit: np.ndarray, training_weight: np.ndarray, axis_count: int
    ) -> np.ndarray:
        """Return the cluster-robust variance of `fit`, with the training folds as clusters.

        It is sum((KS - fit * KN)^2) / training_weight^2 over those folds, with Bessel's correction.
        `smoothed` holds KN and KS by fold.
        """
        KN, KS = smoothed
        products = np.array([KS * KS, KS * KN, KN * KN])
        sum_KS_KS, sum_KS_KN, sum_KN_KN = self._sum_training_folds(products, axis_count)
        squared_deviations = sum_KS_KS - fit * (2 * sum_KS_KN - fit * sum_KN_KN)
        training_count = self.split_count - 1
        return squared_deviations / training_weight**2 * training_count / (training_count - 1)

    def _compute_residual_coefficients(
        self, smoothed: np.ndarray, kernels: AxisKernels
    ) -> _ResidualCoefficients:
        """Return the coefficients of the residuals, from `smoothed`, which holds KN and KS."""
        axis_count = len(kernels)
        self_weight = compute_self_weight(kernels)
        data_weight = self._compute_training_weight(smoothed[0], self_weight, axis_count)
        weight = data_weight + PRIOR_ROW_COUNT * self_weight
        if self.training_matrix is None:
            # The residual is y - (KS - K_ii y) / weight.
            return _ResidualCoefficients(1 + self_weight / weight, smoothed[1:] / weight, weight)
        fit = self._sum_training_folds(smoothed[1:], axis_count) / weight
        return _ResidualCoefficients(np.ones(1), fit, weight)

    def _compute_training_weight(
        self, smoothed_counts: np.ndarray, self_weight: np.ndarray, axis_count: int
    ) -> np.ndarray:
        """Return the part of KN that comes from a held-out row's training set."""
        if self.training_matrix is None:
            return np.maximum(smoothed_counts - self_weight, 0)
        return np.maximum(self._sum_training_folds(smoothed_counts, axis_count), 0)

    def _sum_training_folds(self, values: np.ndarray, axis_count: int) -> np.ndarray:
        """Sum `values`, of shape (..., folds, *grid), over each fold's training folds."""
        assert self.training_matrix is not None
        flat_values = values.reshape(*values.shape[:-axis_count], -1)
        return (self.training_matrix @ flat_values).reshape(values.shape)


def minimize_by_coordinate_descent(
    compute_error: Callable[[tuple[int, ...]], float], candidate_counts: Sequence[int]
) -> list[int]:
    """Find a local minimum on a grid of candidates, by searching along one axis at a time.

    Parameters
    ----------
    compute_error
        Maps one candidate index per axis to an error of order 1.
    candidate_counts
        The number of candidates on each axis. They are ordered from narrow to wide.

    Returns
    -------
    list of int
        The index of the selected candidate on each axis.
    """

    @cache
    def compute_rounded_error(indices: tuple[int, ...]) -> float:
        return round(compute_error(indices), COMPARISON_DECIMALS)

    max_count = max(candidate_counts)
    stride = math.ceil(max_count / START_COUNT)
    # In a long list the narrowest kernels cost most, so they are reached only by descent.
    starts = [
        tuple(min(start, count - 1) for count in candidate_counts)
        for start in range(max(stride - 2, 0), max_count, stride)
    ]
    best = min(starts, key=compute_rounded_error)
    previous_best = None
    while best != previous_best:
        previous_best = best
        for axis, count in enumerate(candidate_counts):
            narrower_indices = range(best[axis] - 1, -1, -1)
            wider_indices = range(best[axis] + 1, count)
            for direction in (narrower_indices, wider_indices):
                for index in direction:
                    trial = (*best[:axis], index, *best[axis + 1 :])
                    # Continue past ties: all kernels narrower than the rows' spacing fit equally.
                    if compute_rounded_error(trial) > compute_rounded_error(best):
                        break
                    best = min(best, trial, key=compute_rounded_error)
    return list(best)


def _divide_or_nan(
    numerator: np.ndarray, denominator: np.ndarray, threshold: float | np.ndarray
) -> np.ndarray:
    """Return the ratio, or NaN where `denominator` is at most `threshold`."""
    return numerator / np.where(denominator > threshold, denominator, np.nan)

r"""The residuals at all rows, and the one-step correction by which all rows of a large table count.

A surrogate is fitted to at most a few thousand rows. With its residuals r at all N rows, the
coefficient of each term :math:`\phi_t` is then corrected by

.. math:: \delta_t = \frac1N \sum_k \phi_t(X_k) \, r_k.

If the terms are not orthonormal under the sampling distribution, then :math:`\delta` is multiplied
by the inverse of their penalized Gram matrix per training row, which makes it a Newton step.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.chunking import BLOCKS_PER_TASK
from salib_kernel.runtime import map_in_parallel
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.functions import (
    BLOCK_ROWS,
    BasisCache,
    BasisExpansion,
    Evaluator,
    FunctionBatch,
    evaluate_terms,
)
from salib_kernel.surrogates.inputs import get_input_values


class CorrectedCoefficients(NamedTuple):
    """The result of `ResidualCorrection.correct_coefficients`.

    Attributes
    ----------
    coefficients
        Shape (terms, outputs). The coefficients after the step and the shrinkage.
    variance_fractions
        The factor on each one's posterior variance after the step. It broadcasts to that shape.
    """

    coefficients: np.ndarray
    variance_fractions: np.ndarray


@dataclass(frozen=True, eq=False)
class ResidualCorrection:
    """The residuals of a surrogate, and the correction that they imply.

    Attributes
    ----------
    training
        The inputs and the training rows.
    expansion
        The expansion in whose terms the correction is expressed.
    residuals
        Shape (rows, outputs). The residuals at all rows, before the correction of any but the
        nominal terms. Those of an expansion are leave-one-out at its training rows.
    step
        Shape (terms, outputs). The correction delta, which is 0 if all rows were fitted.
    residual_variance
        Shape (outputs,). The mean square of `residuals`, less the part that the step explains
        beyond chance.
    """

    training: TrainingData
    expansion: Expansion
    residuals: np.ndarray
    step: np.ndarray
    residual_variance: np.ndarray

    @classmethod
    def from_expansion(
        cls,
        training: TrainingData,
        y: np.ndarray,
        expansion: Expansion,
        model: Evaluator | None = None,
    ) -> Self:
        """Compute the residuals and the correction, in one pass over the table.

        Parameters
        ----------
        training
            The inputs and the training rows.
        y
            Shape (rows, outputs). The standardized outputs at all rows.
        expansion
            The expansion in whose terms the correction is expressed.
        model
            The surrogate to correct. By default it is `expansion` itself.
        """
        train_indices = training.train_indices
        step = np.zeros_like(expansion.coefficients)
        if model is None and not training.has_test_set:
            residuals = np.empty(y.shape)
            residuals[train_indices] = expansion.compute_residuals(y[train_indices]).leave_one_out
            return cls(training, expansion, residuals, step, np.mean(residuals**2, axis=0))

        residuals, moments = _compute_residuals_and_moments(training, y, expansion, model)
        if training.has_test_set and training.is_orthonormal:
            step = moments
        elif training.has_test_set:
            step = expansion.ridge.solve_normal_equations(moments) * train_indices.size

        mean_square = np.mean(np.square(residuals), axis=0, dtype=float)
        # On pure noise, each of the terms would explain mean_square / rows.
        chance_reduction = len(step) * mean_square / len(y)
        reduction = (step * moments).sum(axis=0) - chance_reduction
        nominal_groups = expansion.terms.nominal_groups
        if training.has_test_set and nominal_groups:
            # The step of so many terms is large, and would be found again in the residuals.
            indices = np.concatenate([[0], *nominal_groups])
            change = BasisExpansion(expansion.terms.select_terms(indices), step[indices])
            columns = get_input_values(training.inputs, slice(None))
            residuals -= FunctionBatch(change).evaluate(columns).T
        return cls(training, expansion, residuals, step, np.maximum(mean_square - reduction, 0))

    def correct_coefficients(self, coefficients: np.ndarray) -> CorrectedCoefficients:
        """Add the step to `coefficients`, and shrink the results that are within their error.

        Each result b is multiplied by ``max(1 - 2 * v / b**2, 0)`` (the nonnegative garrote), where
        its sampling variance v is `residual_variance` over the number of rows. Otherwise the square
        of its error would count as variance. The intercept is not shrunk, nor is any coefficient
        unless the terms are orthonormal.

        The nominal terms of one ANOVA component are many and alike, so the garrote would bias their
        sum of squares. They share the James-Stein factor ``max(1 - v / mean(b**2), 0)`` instead,
        and their posterior variance is that factor times v.

        Parameters
        ----------
        coefficients
            Shape (terms, outputs).

        Returns
        -------
        CorrectedCoefficients
        """
        updated = coefficients + self.step
        squares = updated**2 + 1e-300
        sampling_variance = self.residual_variance / self.training.design.row_count
        shrinkage_factors = np.ones_like(updated)
        if self.training.is_orthonormal:
            shrinkage_factors[1:] = np.maximum(1 - 2 * sampling_variance / squares[1:], 0)
        variance_fractions = shrinkage_factors.copy()
        for indices in self.expansion.terms.nominal_groups:
            factor = np.maximum(1 - sampling_variance / squares[indices].mean(axis=0), 0)
            shrinkage_factors[indices] = factor
            # The posterior variance of the fit to the training rows has its own shrinkage.
            variance_fractions[indices] = (
                factor / self.expansion.ridge.shrinkage_factors[indices].mean()
            )
        return CorrectedCoefficients(updated * shrinkage_factors, variance_fractions)


def _compute_residuals_and_moments(
    training: TrainingData, y: np.ndarray, expansion: Expansion, model: Evaluator | None
) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate the surrogate at all rows. The parameters are those of `from_expansion`.

    Returns
    -------
    residuals : numpy.ndarray
        Shape (rows, outputs), in single precision.
    moments : numpy.ndarray
        Shape (terms, outputs). The mean over the rows of ``phi * r``.
    """
    design = training.design
    loo_factors = np.ones(design.row_count, np.float32)
    if model is None:
        loo_factors[training.train_indices] = 1 / (1 - expansion.ridge.leverage)
    coefficients = expansion.coefficients.astype(np.float32)
    residuals = np.empty(y.shape, np.float32)

    def process_blocks(row_blocks: Sequence[slice]) -> np.ndarray:
        """Fill `residuals` at these rows, and return their sum of ``phi * r``."""
        total = np.zeros(coefficients.shape)
        for rows in row_blocks:
            columns = get_input_values(training.inputs, rows)
            features = evaluate_terms(expansion.terms, columns, BasisCache())
            fitted = features.T @ coefficients if model is None else model(columns, BasisCache()).T
            residuals[rows] = (y[rows] - fitted) * loo_factors[rows, None]
            total += features @ residuals[rows]
        return total

    tasks = list(batched(design.iter_row_blocks(BLOCK_ROWS), BLOCKS_PER_TASK, strict=False))
    task_sums = map_in_parallel(process_blocks, tasks, "Correcting")
    return residuals, np.sum(task_sums, axis=0) / design.row_count

"""Predictions of a table's own rows, each from a surrogate that was fitted without that row."""

from dataclasses import replace

import numpy as np

from salib_kernel.chunking import evaluate_in_row_blocks
from salib_kernel.data.design import FOLD_COUNT, Design
from salib_kernel.data.standardization import standardize_outputs
from salib_kernel.runtime import limit_blas_threads, track_progress
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BLOCK_ROWS
from salib_kernel.surrogates.multi_output import fit_outputs
from salib_kernel.surrogates.region_rows import select_design_rows


def get_cv_predictions(fit: SurrogateFit) -> np.ndarray:
    """Return the standardized predictions of the rows that `fit` held out, and NaN elsewhere.

    The shape is (rows, outputs).
    """
    ensemble = fit.ensemble
    rows = fit.training.test_indices
    predictions = np.full(ensemble.y.shape, np.nan)
    predictions[rows] = ensemble.y[rows] - (ensemble.cv_residuals - ensemble.cv_residual_margins)
    return predictions


def complete_cv_predictions(fit: SurrogateFit) -> np.ndarray:
    """Return `get_cv_predictions`, with one more fit for each fold that `fit` did not test.

    With two crossed clusterings, a row that is in a different fold of each stays NaN.
    """
    ordering = fit.training.ordering
    predictions = get_cv_predictions(fit)
    rows = np.arange(len(predictions))
    for fold_index in track_progress(range(FOLD_COUNT), "Folds"):
        is_training, is_test = ordering.split_fold(rows, (fold_index,) * len(ordering.folds))
        is_untested = is_test & np.isnan(predictions[:, 0])
        if is_untested.any():
            with limit_blas_threads():
                predictions[is_untested] = _predict_fold(
                    fit.training.design, fit.ensemble.y, is_training, is_untested
                )
    return predictions


def _predict_fold(
    design: Design, y: np.ndarray, is_training: np.ndarray, is_test: np.ndarray
) -> np.ndarray:
    """Fit the rows `is_training` of `y`, and return predictions of shape (test rows, outputs)."""
    fold_design = replace(
        select_design_rows(design, is_training), is_random_sample=design.is_random_sample
    )
    standardized = standardize_outputs(y[is_training], fold_design)
    varying_outputs = np.flatnonzero(standardized.scale)
    values = np.zeros((is_test.sum(), y.shape[1]))
    for indices, columns, fit in fit_outputs(fold_design, standardized.values, varying_outputs):
        points = [
            surrogate_input.encode_values(design.columns[index].values[is_test])
            for surrogate_input, index in zip(
                fit.training.inputs, fit.training.column_order, strict=True
            )
        ]
        predictions = evaluate_in_row_blocks(fit.ensemble.predict, points, BLOCK_ROWS, axis=0)
        values[:, indices] = predictions[:, columns]
    return standardized.mean + standardized.sign * standardized.scale * values

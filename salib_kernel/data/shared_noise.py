"""A test of whether the rows with the same replicate number share their random numbers.

Replicate 3 may use one random stream under every setting of the inputs, or only be the third run
of each setting. The inputs are the same in both cases, so the output must decide.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from salib_kernel.binning import sum_by_cell
from salib_kernel.data.design import Design
from salib_kernel.data.partitions import label_equal_rows
from salib_kernel.data.replicates import SUM_OF_SQUARES_TOLERANCE
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.standardization import standardize_outputs

# The level of the test for a shared shift, and of the tests for a shared slope together. A false
# positive only widens the intervals.
SIGNIFICANCE_LEVEL = 0.01


def find_shared_noise_columns(
    design: Design, identifiers: Sequence[ColumnSample], Y: np.ndarray
) -> list[tuple[str, ...]]:
    """Return, for each output, the names of the `identifiers` whose rows share their noise.

    This is Friedman's test on standardized residuals in place of ranks, with the settings of the
    inputs as blocks. It is repeated with each ordered input as a contrast, to detect shared noise
    whose sign depends on that input.

    Parameters
    ----------
    design
        The design, whose `replicate_labels` define the settings.
    identifiers
        The identifier columns whose values repeat.
    Y
        Shape (rows, outputs).
    """
    if design.replicate_labels is None or not identifiers:
        return [()] * Y.shape[1]
    y = standardize_outputs(Y, design).values
    residuals = _standardize_within_settings(design.replicate_labels, y)
    ordered_columns = [column for column in design.columns if column.kind != "categorical"]
    is_shared = {}
    for identifier in identifiers:
        labels = label_equal_rows([identifier])
        p_values = _compute_p_values(labels, residuals, np.ones(labels.size))
        for column in ordered_columns:
            slope_p_values = _compute_p_values(
                labels, residuals, column.cells - column.cells.mean()
            )
            p_values = np.minimum(p_values, len(ordered_columns) * slope_p_values)
        is_shared[identifier.name] = p_values < SIGNIFICANCE_LEVEL
    return [
        tuple(name for name in sorted(is_shared) if is_shared[name][output])
        for output in range(Y.shape[1])
    ]


def _standardize_within_settings(labels: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `y`, transposed to (outputs, rows), with mean 0 and variance 1 for each label.

    The rows of a setting with no noise are NaN.
    """
    counts = np.bincount(labels)
    residuals = y.T - (sum_by_cell(labels, list(y.T), counts.size) / counts)[:, labels]
    sums_of_squares = sum_by_cell(labels, list(residuals**2), counts.size)
    sums_of_squares[sums_of_squares <= SUM_OF_SQUARES_TOLERANCE] = np.nan
    return residuals / np.sqrt(sums_of_squares / counts)[:, labels]


def _compute_p_values(
    labels: np.ndarray, residuals: np.ndarray, contrast: np.ndarray
) -> np.ndarray:
    """Return the p-value of independent noise for each output.

    With the sums over the noisy rows of each of the K labels,
    (K - 1) / K * sum_k (sum contrast * residual)**2 / (sum contrast**2) is approximately
    chi-square with K - 1 degrees of freedom.

    Parameters
    ----------
    labels, contrast
        Shape (rows,).
    residuals
        Shape (outputs, rows), from `_standardize_within_settings`.
    """
    is_noisy = ~np.isnan(residuals)
    sums = sum_by_cell(labels, list(np.where(is_noisy, residuals * contrast, 0)), labels.max() + 1)
    variances = sum_by_cell(labels, list(is_noisy * contrast**2), labels.max() + 1)
    dof = np.maximum(np.count_nonzero(variances, axis=1) - 1, 1)
    statistics = (sums**2 / np.where(variances > 0, variances, 1)).sum(axis=1) * dof / (dof + 1)
    return special.chdtrc(dof, statistics)

"""Detection of target leakage: input columns that are monotone functions of an output."""

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.scores import subsample_rows

# The size of the subsample on which rank correlations are computed.
MAX_TESTED_ROWS = 512
# A rank correlation above this is leakage. A real input with 99.9% of the variance is very rare.
LEAKAGE_CORRELATION = 0.9995


def detect_target_leakage(design: Design, y: np.ndarray) -> np.ndarray:
    """Flag the inputs whose absolute Spearman correlation with an output is almost 1.

    Only continuous columns with no declared distribution are tested, since a declared column is
    known to be an input. Nothing is flagged in a design with one column, or one that is not a
    random sample.

    Parameters
    ----------
    design
        The inputs.
    y
        Shape (rows, outputs).

    Returns
    -------
    numpy.ndarray
        Boolean, with shape (reported inputs, outputs).
    """
    has_leakage = np.zeros((design.group_count, y.shape[1]), bool)
    tested_indices = [
        index
        for index, column in enumerate(design.columns)
        if column.kind == "continuous" and not column.is_declared
    ]
    if len(design.columns) < 2 or not tested_indices or not design.is_random_sample:
        return has_leakage
    rows = subsample_rows(design.row_count, MAX_TESTED_ROWS)
    input_values = np.array([design.columns[index].values[rows] for index in tested_indices])
    # Different seeds break ties independently. In a sorted table they would otherwise agree.
    input_ranks = _compute_normalized_ranks(input_values, seed=0)
    output_ranks = _compute_normalized_ranks(y[rows].T, seed=1)
    correlations = input_ranks @ output_ranks.T
    groups = np.array(design.group_indices)[tested_indices]
    np.logical_or.at(has_leakage, groups, np.abs(correlations) > LEAKAGE_CORRELATION)
    return has_leakage


def _compute_normalized_ranks(values: np.ndarray, seed: int) -> np.ndarray:
    """Return ranks along axis 1 with mean 0 and norm 1, breaking ties at random."""
    permutation = np.random.default_rng(seed).permutation(values.shape[1])
    ranks = permutation[np.argsort(values[:, permutation], axis=1)].argsort(axis=1)
    centered_ranks = ranks - ranks.mean()
    return centered_ranks / np.linalg.norm(centered_ranks[0])

"""Validation of the user's row weights, and their effective sample size."""

from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.errors import InputError
from salib_kernel.tolerances import ROUNDING_TOLERANCE


def validate_weights(weights: Any, row_index: pd.Index) -> np.ndarray | None:
    """Check that `weights` has one finite, non-negative number for each row, and rescale it.

    Parameters
    ----------
    weights
        An array-like of shape (rows,), or None.
    row_index
        The row labels of X, for error messages.

    Returns
    -------
    numpy.ndarray or None
        Shape (rows,): a copy with maximum 1. None if all rows have equal weight.
    """
    if weights is None:
        return None
    subject = f"The weights {weights.name!r}" if getattr(weights, "name", None) else "The weights"
    try:
        values = np.asarray(weights, float)
    except TypeError, ValueError:
        raise InputError(f"{subject} must be numeric. Pass one number for each row.") from None
    if values.shape != row_index.shape:
        raise InputError(
            f"{subject} have the shape {values.shape}, but X has {row_index.size} rows. Pass one "
            "number for each row, or the name of a column of X."
        )
    invalid_rows = np.flatnonzero(~np.isfinite(values) | (values < 0))
    if invalid_rows.size:
        row = invalid_rows[0]
        raise InputError(
            f"{subject} must be finite and non-negative, got {values[row]} in row "
            f"{row_index[row]}. If they are logarithms, pass their exponentials."
        )
    if not values.any():
        raise InputError(f"{subject} are all 0. At least one weight must be positive.")
    if np.ptp(values) <= ROUNDING_TOLERANCE * values.max():
        return None
    return values / values.max()


def compute_effective_fraction(weights: np.ndarray | None) -> float:
    """Return Kish's effective sample size divided by the row count: mean(w)**2 / mean(w**2)."""
    if weights is None:
        return 1.0
    return float(weights.mean() ** 2 / (np.mean(weights**2) + 1e-300))

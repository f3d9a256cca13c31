"""Importance weights that take the rows to their declared marginals, for the kernel ANOVA."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from salib_kernel.data.samples import ColumnSample
from salib_kernel.errors import InputError
from salib_kernel.input_model.coverage import require_marginal_coverage
from salib_kernel.input_model.goodness_of_fit import find_rows_outside_support
from salib_kernel.input_model.model import InputModel

# The strata of a continuous column: the rows that each should have, and their largest number.
ROWS_PER_STRATUM = 20
MAX_STRATA = 512


def find_positive_weight_rows(samples: Sequence[ColumnSample], model: InputModel) -> np.ndarray:
    """Return the (rows,) mask of rows with a positive sample weight and in the declared support.

    `samples` correspond to `model.columns`.
    """
    weights = model.sample_weights.weights
    if weights is None:
        is_positive = np.ones(model.sample_weights.row_count, dtype=bool)
    else:
        is_positive = weights > 0
    for index, target in model.mismatched_marginals.items():
        is_outside = find_rows_outside_support(samples[index], target)
        if is_outside is not None:
            is_positive &= ~is_outside
    return is_positive


def find_importance_weights(
    samples: Sequence[ColumnSample], model: InputModel
) -> np.ndarray | None:
    """Return the (rows,) weights, with mean 1, under which all rows are a sample of `model`.

    None means that reweighting cannot reach it: the rows were chosen adaptively, have other
    correlations, or leave part of a marginal distribution uncovered.
    """
    if model.random_sample_row_count is not None or model.mismatched_correlations:
        return None
    try:
        for index, target in model.mismatched_marginals.items():
            require_marginal_coverage(samples[index], target, uses_surrogate=False)
    except InputError:
        return None
    has_weight = find_positive_weight_rows(samples, model)
    if not has_weight.any():
        return None
    weights = np.zeros(has_weight.size)
    weights[has_weight] = compute_importance_weights(samples, model, has_weight)
    return weights / weights.mean()


def compute_importance_weights(
    samples: Sequence[ColumnSample], model: InputModel, rows: slice | np.ndarray = slice(None)
) -> np.ndarray:
    """Multiply the sample weights by the density ratio of each mismatched marginal.

    Parameters
    ----------
    samples
        The values of `model.columns`.
    model
        The input model.
    rows
        The rows to weight. All have a positive sample weight and lie in the declared support.

    Returns
    -------
    ndarray of shape (rows,)
        The weights, not normalized.
    """
    sample_weights = model.sample_weights.weights
    if sample_weights is None:
        sample_weights = np.ones(model.sample_weights.row_count)
    weights = sample_weights[rows].copy()
    for index, target in model.mismatched_marginals.items():
        sample = samples[index]
        weights *= _estimate_density_ratio(
            sample.values[rows], sample.kind, target, sample_weights[rows]
        )
    return weights


def _estimate_density_ratio(
    values: np.ndarray, kind: str, target: Any, weights: np.ndarray
) -> np.ndarray:
    """Estimate the ratio of the `target` density to that of `values`, by post-stratification.

    Returns
    -------
    ndarray of shape (rows,)
        The target mass of each row's stratum, divided by the total of `weights` in that stratum.
        The strata are the levels, or runs of consecutive values of a continuous column.
    """
    levels, level_indices = np.unique(values, return_inverse=True)
    level_weights = np.bincount(level_indices, weights=weights)
    if hasattr(target, "pmf"):
        level_masses = target.pmf(levels)
    else:
        # Adjacent values share the mass between them, and the extreme values take the tails.
        gap_masses = np.diff(np.r_[0, target.cdf(levels), 1])
        level_masses = (gap_masses[:-1] + gap_masses[1:]) / 2
        level_masses[[0, -1]] += gap_masses[[0, -1]] / 2

    level_strata = np.arange(levels.size)
    if kind == "continuous":
        stratum_count = np.clip(values.size // ROWS_PER_STRATUM, 2, MAX_STRATA)
        level_strata = level_strata * min(stratum_count, levels.size) // levels.size
    stratum_masses = np.bincount(level_strata, weights=level_masses)
    stratum_weights = np.bincount(level_strata, weights=level_weights)
    return (stratum_masses / stratum_weights)[level_strata][level_indices]

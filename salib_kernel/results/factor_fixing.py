"""Factor fixing: the inputs that can be held constant together, in every output of a result."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from salib_kernel.results.ranking import (
    flag_dependent_inputs,
    flag_unanalyzed_inputs,
    get_level_dim,
)

# A set of inputs is negligible if the upper bound of its joint total index is below this.
MAX_JOINT_TOTAL_INDEX = 0.02
# The largest standard deviation that fixed inputs may cause, as a fraction of the difference
# between the means of two levels of `by`. An effect this small does not reorder the levels.
MAX_LEVEL_GAP_FRACTION = 0.05


class FixableInputs(NamedTuple):
    """A set of inputs that can be fixed together.

    Attributes
    ----------
    names
        In the order of the table's columns.
    upper_bound
        The upper bound of their joint total index, maximized over the outputs. 0 for an empty set.
    """

    names: list[str]
    upper_bound: float


def find_fixable_inputs(dataset: xr.Dataset, across_levels: bool = False) -> FixableInputs:
    """Find the largest set of least influential inputs whose joint total index is negligible.

    The inputs are sorted by their largest total index over the outputs. The set is the longest
    prefix whose upper bound is below `MAX_JOINT_TOTAL_INDEX` for every output that varies.

    Parameters
    ----------
    dataset
        A result with Sobol' indices.
    across_levels
        Whether the effect of the set must also be small relative to the differences between the
        levels of `by`. An input that is negligible at each level may still decide which is best.
    """
    totals = _get_input_matrix(dataset, "ST")
    max_joint_totals = np.full(totals.shape[1], MAX_JOINT_TOTAL_INDEX)
    if across_levels:
        max_joint_totals = np.minimum(max_joint_totals, _compute_level_gap_limits(dataset))

    fixable = FixableInputs([], 0.0)
    has_variance = ~np.isnan(totals).all(axis=0)
    if not has_variance.any():
        return fixable
    totals = totals[:, has_variance]
    max_joint_totals = max_joint_totals[has_variance]
    upper_bounds = _get_input_matrix(dataset, "ST_high")[:, has_variance]
    cumulative_upper_bounds = _get_input_matrix(dataset, "ST_cumulative_high")[:, has_variance]

    # A dependent input may have a small total index only because another input is a proxy for it.
    candidates = np.flatnonzero(~flag_dependent_inputs(dataset) & ~flag_unanalyzed_inputs(dataset))
    max_totals = totals[candidates].max(axis=1, initial=0)
    candidates = candidates[np.argsort(max_totals, kind="stable")]

    output_indices = np.arange(totals.shape[1])
    for count in range(1, candidates.size + 1):
        subset = candidates[:count]
        # The joint total is at most the sum of the totals. It is also at most the cumulative total
        # of the most influential member, which includes all the inputs that rank below it.
        leading_inputs = subset[totals[subset].argmax(axis=0)]
        joint_bounds = np.fmin(
            upper_bounds[subset].sum(axis=0),
            cumulative_upper_bounds[leading_inputs, output_indices],
        )
        if (joint_bounds < max_joint_totals).all():
            names = dataset["input"].values[np.sort(subset)].tolist()
            fixable = FixableInputs(names, float(joint_bounds.max()))
    return fixable


def _get_input_matrix(dataset: xr.Dataset, name: str) -> np.ndarray:
    """Return the variable `name` with shape (inputs, outputs)."""
    return dataset[name].transpose("input", ...).values.reshape(dataset.sizes["input"], -1)


def _compute_level_gap_limits(dataset: xr.Dataset) -> np.ndarray:
    """Compute the largest variance fraction that cannot reorder the levels of `by`.

    It is `(MAX_LEVEL_GAP_FRACTION * gap)**2 / variance_high`. The gap is the distance from the
    interval of a level's mean, or exceedance probability, to the nearest such interval of another.

    Returns
    -------
    np.ndarray
        Shape (outputs,), flattened over all output dimensions. 0 if the levels are no dimension.
    """
    level_dim = get_level_dim(dataset)
    variance = dataset["variance_high"]
    if level_dim not in variance.dims:
        return np.zeros(variance.size)
    statistic = "probability" if "side" in dataset.attrs else "output_mean"
    level_axis = variance.dims.index(level_dim)
    lower = np.moveaxis(dataset[f"{statistic}_low"].values, level_axis, 0)
    upper = np.moveaxis(dataset[f"{statistic}_high"].values, level_axis, 0)

    gaps = np.maximum(lower[:, None] - upper, lower - upper[:, None]).clip(0)
    gaps[np.diag_indices(len(lower))] = np.inf
    nearest_gaps = np.moveaxis(gaps.min(axis=1), 0, level_axis)
    with np.errstate(all="ignore"):
        return ((MAX_LEVEL_GAP_FRACTION * nearest_gaps) ** 2 / variance.values).ravel()

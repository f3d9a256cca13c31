"""Checks that the rows cover a declared distribution, so that no index is an extrapolation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from scipy import ndimage, stats
lazy from scipy.spatial import KDTree

from salib_kernel.data.design import Column
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.scores import subsample_rows
from salib_kernel.distributions.neighbors import detect_distant_points
from salib_kernel.errors import InputError, format_names
from salib_kernel.input_model.copula_fitting import sample_gaussian_copula
from salib_kernel.input_model.declared_marginals import MAX_INTERPOLATED_LEVELS

# The probability mass that may lie where there are no rows. A surrogate extrapolates its trends
# there, whereas reweighting can only omit that mass.
MAX_UNCOVERED_MASS = 0.1
MAX_UNCOVERED_MASS_FOR_REWEIGHTING = 0.01
# The mass that may lie outside the range of a few design levels, between which a surrogate
# interpolates. The two nodes of a Gauss-Legendre rule leave 0.42 outside.
MAX_MASS_OUTSIDE_LEVELS = 0.5
# A further mass of this many rows may be uncovered by sampling variation.
UNCOVERED_ROW_ALLOWANCE = 3
# The number of neighboring spacings whose median gives the local scale of a spacing.
SPACING_WINDOW_SIZE = 21
# The number of draws from a joint distribution, and of rows, whose distances are compared.
JOINT_SAMPLE_SIZE = 2000
# The end of every message about uncovered mass.
EXTRAPOLATION_REMEDY = (
    "so the indices would be an extrapolation. Either add runs there, or analyze the distribution "
    'that was sampled: declare it, or pass law="sample".'
)


def require_marginal_coverage(sample: ColumnSample, target: Any, uses_surrogate: bool) -> None:
    """Raise `InputError` if too much of the mass of `target` lies where a column has no rows.

    Parameters
    ----------
    sample
        The values of the column.
    target
        Its declared distribution, frozen.
    uses_surrogate
        False for the direct estimator, which cannot interpolate or extrapolate.
    """
    values = np.unique(np.r_[sample.edges, sample.value_range])
    max_mass = MAX_UNCOVERED_MASS if uses_surrogate else MAX_UNCOVERED_MASS_FOR_REWEIGHTING
    max_mass += UNCOVERED_ROW_ALLOWANCE / sample.values.size

    if hasattr(target, "pmf") and sample.kind != "continuous":
        if uses_surrogate and sample.kind == "discrete":  # interior levels are interpolated
            uncovered_mass = target.cdf(values[0]) - target.pmf(values[0]) + target.sf(values[-1])
        else:
            uncovered_mass = 1 - target.pmf(values).sum()
        location = "on values with no rows"
    else:
        # The gaps lie between consecutive values, and between the extremes and the support's ends.
        lower, upper = target.support()
        gap_edges = np.r_[min(lower, values[0]), values, max(upper, values[-1])]
        gap_masses = np.diff(np.r_[0, target.cdf(values), 1])
        if uses_surrogate and values.size <= MAX_INTERPOLATED_LEVELS:
            gap_masses[1:-1] = 0
            max_mass = MAX_MASS_OUTSIDE_LEVELS
        else:
            gap_masses *= _find_significant_gaps(np.diff(gap_edges))
        uncovered_mass = gap_masses.sum()
        largest = int(np.argmax(gap_masses))
        location = (
            "where there are no rows, such as between "
            f"{gap_edges[largest]:.6g} and {gap_edges[largest + 1]:.6g}"
        )

    if uncovered_mass > max_mass:
        raise InputError(
            f"The declared distribution of input {sample.name!r} has {uncovered_mass:.0%} of its "
            f"mass {location}, {EXTRAPOLATION_REMEDY}"
        )


def require_joint_coverage(columns: Sequence[Column], correlations: np.ndarray) -> None:
    """Raise `InputError` if too much of a joint distribution lies far from every row.

    Parameters
    ----------
    columns
        The columns, with their marginal distributions.
    correlations
        The (columns, columns) correlation matrix of their Gaussian copula.
    """
    rows = subsample_rows(columns[0].cells.size, JOINT_SAMPLE_SIZE)
    row_values = [column.values[rows] for column in columns]
    draws = sample_gaussian_copula(columns, correlations, JOINT_SAMPLE_SIZE)
    # Use pooled ranks, so that neither a narrow marginal nor a long tail sets the scale.
    points = stats.rankdata(np.hstack([row_values, draws]), axis=1).T
    tree = KDTree(np.unique(points[: rows.size], axis=0))
    uncovered_mass = detect_distant_points(tree, points[rows.size :], rows.size).mean()
    if uncovered_mass > MAX_UNCOVERED_MASS:
        names = format_names([column.name for column in columns])
        raise InputError(
            f"The rows of {names} are dependent in a way that differs from their declared "
            f"distribution, which has {uncovered_mass:.0%} of its mass where there are no rows, "
            f"{EXTRAPOLATION_REMEDY}"
        )


def _find_significant_gaps(widths: np.ndarray) -> np.ndarray:
    """Return a mask of the spacings that are too wide to be sampling variation.

    Spacings are locally exponential, so their mean is the running median over log 2, and the
    largest of m spacings is about log m times the mean.
    """
    local_mean = ndimage.median_filter(widths, SPACING_WINDOW_SIZE, mode="mirror") / np.log(2)
    return widths > 2 * (np.log(widths.size) + 3) * local_mean

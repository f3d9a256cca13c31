"""Detection of holes in the design, by comparison with a piecewise linear estimate.

The kernel estimate omits part of any hole, and its variance does not reflect that. A second
estimate extrapolates linearly from the nearest row, and so covers the whole box. With a hole of any
shape, the two differ by more than their sampling error.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
lazy from scipy.stats import qmc

# The Sobol' points at which the piecewise linear function is evaluated.
SOBOL_POINT_COUNT = 1024
# The random shifts of those points, whose variance gives the integration error.
SHIFT_COUNT = 8
# The k-d tree of this many rows is built in tens of milliseconds.
MAX_TREE_ROWS = 2**17
# The neighbors to which a plane is fitted, for each of its d + 1 coefficients.
NEIGHBORS_PER_COEFFICIENT = 3
# A difference of this many standard errors is added to the error of the integral.
ERROR_CRITICAL_VALUE = 1.5
# A difference of this many standard errors is attributed to a hole.
HOLE_CRITICAL_VALUE = 3.0
# The difference must also exceed this many standard errors of the quasi-Monte Carlo integration,
# which can be a hundred times larger.
INTEGRATION_CRITICAL_VALUE = 4.5


@dataclass(frozen=True)
class HoleEstimate:
    """The effect of holes on an estimated integral.

    Attributes
    ----------
    missing_integral
        The amount that the estimate omits, or 0 if it is not clearly significant.
    standard_error
        The error that holes may cause.
    """

    missing_integral: float = 0.0
    standard_error: float = 0.0


def estimate_hole_effect(
    points: np.ndarray, values: np.ndarray, box: np.ndarray, estimate: float, standard_error: float
) -> HoleEstimate:
    """Compare a kernel estimate with the integral of the piecewise linear extrapolation.

    Parameters
    ----------
    points
        Shape (n, d).
    values
        Shape (n,). The integrand.
    box
        Shape (d, 2). The region of integration.
    estimate, standard_error
        The kernel estimate of the integral over `box`, and its standard error.
    """
    rng = np.random.default_rng(0)
    n, d = points.shape
    rows = slice(None) if n <= MAX_TREE_ROWS else rng.choice(n, MAX_TREE_ROWS, replace=False)
    tree = KDTree(points[rows], balanced_tree=False, compact_nodes=False)
    side_lengths = np.ptp(box, axis=1)
    sobol_points = qmc.Sobol(d, scramble=False).random(SOBOL_POINT_COUNT)
    shifted_points = (sobol_points + rng.random((SHIFT_COUNT, 1, d))) % 1
    probes = box[:, 0] + side_lengths * shifted_points

    # With the box's volume as a factor, a mean over the probes estimates the integral.
    scaled_values = values[rows] * side_lengths.prod()
    nearest_values, linear_terms = _extrapolate_from_nearest_rows(tree, scaled_values, probes)
    predictions = nearest_values + linear_terms
    first_predictions = predictions[..., 0]
    second_predictions = predictions[..., 1]
    estimates_by_shift = first_predictions.mean(axis=1)
    difference = float(estimates_by_shift.mean() - estimate)

    # Each row's Voronoi cell has an independent error, of about half the difference between its
    # plane and the next nearest row's.
    extrapolation_variance = np.mean((first_predictions - second_predictions) ** 2) / (4 * tree.n)
    difference_se = math.sqrt(standard_error**2 + extrapolation_variance)
    integration_margin = (
        INTEGRATION_CRITICAL_VALUE * estimates_by_shift.std(ddof=1) / math.sqrt(SHIFT_COUNT)
    )
    if abs(difference) <= math.hypot(ERROR_CRITICAL_VALUE * difference_se, integration_margin):
        return HoleEstimate()
    is_hole = abs(difference) > math.hypot(HOLE_CRITICAL_VALUE * difference_se, integration_margin)
    # The slopes are uncertain too, so their contribution is part of the error.
    slope_contribution = linear_terms[..., 0].mean()
    return HoleEstimate(
        missing_integral=difference if is_hole else 0.0,
        standard_error=math.hypot(difference, slope_contribution),
    )


def _extrapolate_from_nearest_rows(
    tree: KDTree, values: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Extrapolate linearly to `probes`, of shape (..., d), from each one's two nearest rows.

    Returns
    -------
    nearest_values : numpy.ndarray
        Shape (..., 2). The `values` at those rows.
    linear_terms : numpy.ndarray
        Shape (..., 2). Each row's gradient times the offset from the row to the probe.
    """
    _, nearest_rows = tree.query(probes, k=2)
    distinct_rows, inverse_indices = np.unique(nearest_rows, return_inverse=True)
    gradients = _estimate_gradients(tree, values, distinct_rows)
    nearest_gradients = gradients[inverse_indices.reshape(nearest_rows.shape)]
    offsets = probes[..., None, :] - tree.data[nearest_rows]
    return values[nearest_rows], (nearest_gradients * offsets).sum(axis=-1)


def _estimate_gradients(tree: KDTree, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the least-squares gradient of `values` around each of `rows`, with shape (rows, d).

    Each is multiplied by its plane's adjusted R^2, which shrinks a slope caused by noise or a jump.
    """
    d = tree.m
    neighbor_count = min(NEIGHBORS_PER_COEFFICIENT * (d + 1), tree.n - 1)
    _, neighborhoods = tree.query(tree.data[rows], k=neighbor_count + 1)
    X = tree.data[neighborhoods]
    X = X - X.mean(axis=1, keepdims=True)
    y = values[neighborhoods, None]
    y = y - y.mean(axis=1, keepdims=True)
    gram = X.mT @ X
    cross_products = X.mT @ y
    # A ridge relative to the trace keeps the system solvable for coplanar neighbors.
    gram += 1e-9 * np.einsum("rkk->r", gram)[:, None, None] * np.eye(d)
    slopes = np.linalg.solve(gram, cross_products)
    explained_squares = (slopes * cross_products).sum(axis=(1, 2))
    r_squared = explained_squares / ((y**2).sum(axis=(1, 2)) + 1e-300)
    adjusted_r_squared = 1 - (1 - r_squared) * neighbor_count / (neighbor_count - d)
    return slopes[..., 0] * np.maximum(adjusted_r_squared, 0)[:, None]

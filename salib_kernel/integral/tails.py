"""Extrapolation of an integral beyond the largest observed term.

An unbounded integrand has rare large terms. A sample that lacks them underestimates both the
integral and its variance, so their size is extrapolated from the largest terms that it does have.
"""

import math

import numpy as np
from scipy import special

# The tail has this many times sqrt(n) terms, as in Pareto-smoothed importance sampling.
TAIL_SIZE_FACTOR = 3
# At a shape of 1 the mean is infinite. From k terms the shape is capped at k / (k + this), so that
# a few large values of a bounded integrand are not mistaken for a singularity.
SHAPE_PRIOR_COUNT = 5
# The number of parameter values at which the profile likelihood is evaluated.
PROFILE_GRID_SIZE = 40


def estimate_tail_excess(terms: np.ndarray, n: int) -> float:
    r"""Estimate the expected sum of the excesses of `n` terms over their 1 - 1/n quantile.

    A generalized Pareto distribution of scale :math:`\sigma` and shape :math:`\xi`, fitted to the
    :math:`k` largest terms, gives :math:`\sigma k^\xi / (1 - \xi)`. The fit is Zhang and
    Stephens's: a grid of :math:`\theta = \xi / \sigma`, weighted by the profile likelihood.

    Parameters
    ----------
    terms
        Shape (rows,). The terms of the sum that estimates the integral.
    n
        The number of points.

    Returns
    -------
    float
        The weighted root mean square of the expected sum over the grid. It is negligible if the
        terms are bounded.
    """
    exceedances = _select_exceedances(terms, n)
    k = exceedances.size
    if k < 2:
        return 0.0
    grid = np.sqrt(PROFILE_GRID_SIZE / np.arange(0.5, PROFILE_GRID_SIZE)) - 1
    lower_quartile = exceedances[k // 4]
    thetas = grid / (3 * lower_quartile) - 1 / exceedances[-1]
    thetas = thetas[thetas != 0]
    # The maximum likelihood estimates for each theta.
    shapes = np.log1p(thetas[:, None] * exceedances).mean(axis=1)
    scales = shapes / thetas
    log_likelihoods = k * (np.log(thetas / shapes) - shapes)
    grid_weights = special.softmax(log_likelihoods)

    capped_shapes = np.minimum(shapes, k / (k + SHAPE_PRIOR_COUNT))
    expected_excesses = scales * k**capped_shapes / (1 - capped_shapes)
    return math.sqrt(np.average(expected_excesses**2, weights=grid_weights))


def _select_exceedances(terms: np.ndarray, n: int) -> np.ndarray:
    """Return the excesses of the largest `terms` over the next largest, in increasing order."""
    # The tail holds at most a fifth of the nonzero terms.
    tail_size = int(min(np.count_nonzero(terms) / 5, TAIL_SIZE_FACTOR * math.sqrt(n)))
    threshold_index = -tail_size - 1
    largest_terms = np.sort(np.partition(terms, threshold_index)[threshold_index:])
    exceedances = largest_terms[1:] - largest_terms[0]
    rounding_error = 1e-12 * np.abs(largest_terms).max()
    return exceedances[exceedances > rounding_error]

"""The posterior of one tail of a column, as a generalized Pareto distribution (GPD).

The excess y over a threshold has the survival function S(y) = (1 + shape * y / scale)^(-1 / shape).
The posterior is computed on a grid of the shape and of the expected number of rows beyond the
sample extreme. Together they determine the scale, so that every grid point's support contains the
extreme.

The *depth* of an order statistic is the number of rows that are more extreme than it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from salib_kernel.distributions.departures import resample_systematic

# From the abrupt end of a uniform distribution, at -1, to nearly the limit of finite variance, 0.5.
SHAPE_GRID = np.linspace(-1.1, 0.42, 39)[:, None, None]
# The prior of the shape is a mixture. Its normal component spans the unbounded tails, from that of
# a normal distribution to that of Student's t. Its uniform component allows for a bound.
SHAPE_PRIOR_MEAN = 0.1
SHAPE_PRIOR_SD = 0.2
UNIFORM_SHAPE_PRIOR_WEIGHT = 0.3
# The expected number of rows beyond the sample extreme.
EXCEEDANCE_COUNT_GRID = np.exp(np.linspace(-5, 2, 29))[:, None]
# The largest survival probability at the sample extreme. It keeps the scale positive.
MAX_EXTREME_SURVIVAL = 0.9
# The relative error of the GPD approximation to the mass beyond an order statistic.
APPROXIMATION_ERROR = 0.02
# The prior standard deviation of the log scale, about the value that the column's center implies.
LOG_SCALE_PRIOR_SD = 0.4


@dataclass(frozen=True, eq=False)
class TailPosterior:
    """A grid posterior of the GPD parameters of an upper tail.

    Attributes
    ----------
    threshold_depth
        The depth of the order statistic that is the threshold.
    shapes, scales
        Shape (grid points,): the GPD parameters.
    probabilities
        Shape (grid points,): their posterior probabilities.
    log_evidence
        The log of the prior mean of the product of spacings (see `compute_log_spacing_product`).
    """

    threshold_depth: int
    shapes: np.ndarray
    scales: np.ndarray
    probabilities: np.ndarray
    log_evidence: float

    @classmethod
    def fit(cls, order_statistics: np.ndarray, depths: np.ndarray, jitter: float | None) -> Self:
        """Compute the posterior from some of the largest order statistics.

        Parameters
        ----------
        order_statistics
            Shape (statistics,), decreasing from the sample maximum to the threshold.
        depths
            Shape (statistics,): their depths.
        jitter
            The jitter width of a stratified column, in strata, or None for random draws.
        """
        excesses = order_statistics[:-1] - order_statistics[-1]
        threshold_depth = int(depths[-1])
        tail_row_count = threshold_depth + 0.5
        extreme_survival = np.minimum(EXCEEDANCE_COUNT_GRID / tail_row_count, MAX_EXTREME_SURVIVAL)
        scales = excesses[0] / _compute_standard_excess(SHAPE_GRID, extreme_survival)
        # Shape (shapes, exceedance counts, excesses).
        survival = np.maximum(1 + SHAPE_GRID * excesses / scales, 1e-300) ** (-1 / SHAPE_GRID)

        # The prior is flat in the exceedance count, whose grid is logarithmic.
        shape_z_scores = (SHAPE_GRID[..., 0] - SHAPE_PRIOR_MEAN) / SHAPE_PRIOR_SD
        normal_prior = (1 - UNIFORM_SHAPE_PRIOR_WEIGHT) * special.softmax(-(shape_z_scores**2) / 2)
        shape_log_prior = np.log(normal_prior + UNIFORM_SHAPE_PRIOR_WEIGHT / SHAPE_GRID.size)
        log_prior = np.log(EXCEEDANCE_COUNT_GRID[:, 0]) + shape_log_prior
        # The extreme is omitted, since it has determined the scale.
        log_densities = (1 + SHAPE_GRID) * np.log(survival) - np.log(scales)
        log_posterior = log_prior + log_densities[..., 1:].sum(axis=-1)
        if jitter is None:
            # The rows between consecutive order statistics are interval-censored.
            interval_mass = np.maximum(np.diff(survival, append=1), 1e-300)
            log_posterior += np.log(interval_mass) @ (np.diff(depths) - 1)
        else:
            # Each order statistic lies near the center of its stratum, with a normal error.
            centers = depths[:-1] + 0.5
            jitter_variances = jitter**2 / 12 * (1 + (centers / threshold_depth) ** 2)
            variances = jitter_variances + (APPROXIMATION_ERROR * centers) ** 2
            deviations = tail_row_count * survival - centers
            log_posterior -= (deviations**2 / variances).sum(axis=-1) / 2

        # The prior density of the log scale is taken at its mode.
        log_scale_steps = np.gradient(np.log(scales[..., 0]), axis=1)
        scale_prior = log_scale_steps / (LOG_SCALE_PRIOR_SD * np.sqrt(2 * np.pi))
        log_products = compute_log_spacing_product(survival, depths)
        log_evidence = special.logsumexp(log_products + shape_log_prior, b=scale_prior)

        shapes = np.broadcast_to(SHAPE_GRID, scales.shape)
        probabilities = special.softmax(log_posterior.ravel())
        return cls(threshold_depth, shapes.ravel(), scales.ravel(), probabilities, log_evidence)

    def sample_excesses(self, draw_count: int, exceedance_counts: np.ndarray) -> np.ndarray:
        """Compute tail quantiles under systematic draws from the posterior.

        Parameters
        ----------
        draw_count
            The number of posterior draws.
        exceedance_counts
            Shape (quantiles,): the expected number of rows beyond each quantile.

        Returns
        -------
        ndarray of shape (draw_count, quantiles)
            The excess of each quantile over the threshold.
        """
        grid_indices = resample_systematic(self.probabilities, draw_count)[:, None]
        survival = exceedance_counts / (self.threshold_depth + 0.5)
        standard_excesses = _compute_standard_excess(self.shapes[grid_indices], survival)
        return self.scales[grid_indices] * standard_excesses


def compute_log_spacing_product(survival: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Compute the log product of spacings, a likelihood of a tail that needs no density.

    Parameters
    ----------
    survival
        Shape (..., statistics - 1): the mass beyond each order statistic, from the extreme inward,
        as a fraction of the mass beyond the threshold.
    depths
        Shape (statistics,): their depths, and that of the threshold.

    Returns
    -------
    ndarray of shape (...)
        The sum of the log masses between consecutive order statistics, each times the difference
        of their depths, and of the log mass beyond the extreme.
    """
    spacings = np.maximum(np.diff(survival, prepend=0, append=1), 1e-300)
    return np.log(spacings) @ np.diff(depths, prepend=-1)


def _compute_standard_excess(shape: np.ndarray, survival: np.ndarray) -> np.ndarray:
    """Evaluate the inverse survival function of the GPD with scale 1."""
    return np.expm1(-shape * np.log(survival)) / shape

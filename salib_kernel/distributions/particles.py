"""Importance sampling of the parameters of a parametric family, given a column's order statistics.

The ranks F(x) of two *pivot* order statistics have known beta distributions, whatever F is. Drawing
those two ranks and the shape parameters determines the location and the scale. Each such draw, or
*particle*, is weighted by prior * likelihood / proposal density, with the grouped-data likelihood
of all the selected order statistics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from salib_kernel.distributions.departures import (
    STRONG_TILT_SCALE,
    TILT_DEGREE,
    WEAK_TILT_SCALE,
    compute_laplace_penalty,
    compute_shrinkage_factors,
)
from salib_kernel.distributions.families import Family, StandardDistribution
from salib_kernel.distributions.order_statistics import (
    TAIL_FRACTION,
    TILT_POLYNOMIALS,
    compute_smooth_test_scores,
    compute_squared_stratum_errors,
    select_order_statistic_indices,
)

# The number of particles for a family with 0, 1 and 2 shape parameters.
PARTICLE_COUNTS = (64, 192, 384)
# A family with shape parameters is costly, so from this many rows a pilot sample screens it first.
MIN_SCREENING_ROWS = 200
# The size of that pilot sample.
PILOT_PARTICLE_COUNT = 24
# The family is dropped if its best pilot log weight is this far below that of an earlier family.
MAX_LOG_WEIGHT_DEFICIT = 20.0
# The root of x^5 = x + 1, whose inverse powers generate a Kronecker sequence in four dimensions.
KRONECKER_BASE = 1.1673039782614187
# The width of the bin that approximates the density at a sample extreme, as a fraction of the
# distance to the next order statistic, is 1 over this.
EXTREME_BIN_DIVISOR = 64


def _integrate_tilt_polynomials() -> np.ndarray:
    """Return the integral of each P_k from 0 to u, as coefficients of the powers of 2u - 1."""
    integrals = np.zeros((TILT_DEGREE, TILT_DEGREE + 2))
    for k, legendre_series in enumerate(legendre.legint(TILT_POLYNOMIALS, lbnd=-1).T):
        power_series = legendre.leg2poly(legendre_series)
        integrals[k, : power_series.size] = power_series
    return integrals / 2


# Shape (TILT_DEGREE, TILT_DEGREE + 2). A tilt adds theta @ TILT_INTEGRALS to the cdf.
TILT_INTEGRALS = _integrate_tilt_polynomials()


@dataclass(frozen=True, eq=False)
class Particles:
    """Parameter draws for one family.

    Attributes
    ----------
    family
        The parametric family.
    shape_coordinates
        Shape (2, particles, 1): the `shape` argument of the family's standard distribution.
    locations, scales
        Shape (particles, 1), on the family's transformed scale.
    z_scores
        Shape (particles, TILT_DEGREE): the components of Neyman's smooth test.
    """

    family: Family
    shape_coordinates: np.ndarray
    locations: np.ndarray
    scales: np.ndarray
    z_scores: np.ndarray

    def __len__(self) -> int:
        return len(self.z_scores)

    def compute_ranks(self, particle_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Evaluate the cdf of each of `particle_indices` at `values`, as (particles, values)."""
        with np.errstate(all="ignore"):
            centered = self.family.transform.forward(values) - self.locations[particle_indices]
            standardized = centered / self.scales[particle_indices]
            return self.family.standard.cdf(
                standardized, self.shape_coordinates[:, particle_indices]
            )

    def compute_quantiles(self, particle_indices: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """Evaluate the quantile function of particle `particle_indices[i]` at `ranks[i]`."""
        shape = self.shape_coordinates[:, particle_indices]
        standardized = self.family.standard.ppf(np.clip(ranks, 1e-9, 1 - 1e-9), shape)
        locations = self.locations[particle_indices]
        scales = self.scales[particle_indices]
        return self.family.transform.inverse(locations + scales * standardized)


class FamilyFit(NamedTuple):
    """The weighted particles of one family.

    Attributes
    ----------
    particles
        The parameter draws.
    log_weights
        Shape (3, particles): the log importance weights with no, a weak and a strong tilt. The
        sum of a row is proportional to the family's prior weight times its marginal likelihood.
    """

    particles: Particles
    log_weights: np.ndarray


class _Proposal(NamedTuple):
    """Draws from the proposal distribution, which does not depend on the column's values.

    Attributes
    ----------
    pivot_positions
        Shape (2,): the positions of the lower and the upper pivot among the order statistics.
    standardized_pivots
        Shape (2, particles, 1): the standard distribution's quantiles at the ranks of the pivots.
    shape_coordinates
        Shape (2, particles, 1).
    log_weights
        Shape (particles,): the log of the prior density over that of the proposal.
    """

    pivot_positions: np.ndarray
    standardized_pivots: np.ndarray
    shape_coordinates: np.ndarray
    log_weights: np.ndarray


def fit_families(
    families: Sequence[Family], order_statistics: np.ndarray, row_count: int, jitter: float | None
) -> list[FamilyFit]:
    """Draw weighted particles for each of `families` that is plausible for the column.

    Parameters
    ----------
    families
        The candidates. Those on a transformed scale are skipped unless all values have its sign.
    order_statistics
        Shape (statistics,): the sorted column at `select_order_statistic_indices(row_count)`.
    row_count
        The number of independent rows.
    jitter
        The jitter width of a stratified column, in strata, or None for random draws.
    """
    can_screen = jitter is None and row_count >= MIN_SCREENING_ROWS
    bin_edges = _build_bin_edges(order_statistics)
    fits = []
    best_log_weight = -np.inf
    for family in families:
        sign = family.transform.sign
        if sign and (sign * order_statistics <= 0).any():
            continue
        shape_parameter_count = family.standard.shape_parameter_count
        if can_screen and shape_parameter_count > 0:
            pilot = _fit_family(family, bin_edges, row_count, jitter, PILOT_PARTICLE_COUNT)
            if pilot.log_weights.max() <= best_log_weight - MAX_LOG_WEIGHT_DEFICIT:
                continue
        particle_count = PARTICLE_COUNTS[shape_parameter_count]
        fit = _fit_family(family, bin_edges, row_count, jitter, particle_count)
        fits.append(fit)
        best_log_weight = max(best_log_weight, fit.log_weights.max())
    return fits


def _fit_family(
    family: Family, bin_edges: np.ndarray, row_count: int, jitter: float | None, particle_count: int
) -> FamilyFit:
    """Draw and weight `particle_count` particles, given the result of `_build_bin_edges`."""
    proposal = _sample_proposal(family.standard, row_count, particle_count, jitter)
    shape = proposal.shape_coordinates
    edges = family.transform.forward(bin_edges)
    is_statistic = np.ones(edges.size, bool)
    is_statistic[[1, -2]] = False

    # Solve pivot = location + scale * standardized pivot, at both pivots.
    pivots = edges[is_statistic][proposal.pivot_positions]
    standardized_pivots = proposal.standardized_pivots
    scales = (pivots[1] - pivots[0]) / (standardized_pivots[1] - standardized_pivots[0])
    locations = pivots[0] - scales * standardized_pivots[0]

    # The particles are adjacent in memory, since loops over so few edges would be slow.
    edge_ranks = family.standard.cdf((edges[:, None] - locations.T) / scales.T, shape.mT)
    ranks = edge_ranks[is_statistic].T
    z_scores = compute_smooth_test_scores(ranks, row_count)
    if jitter is None:
        log_likelihoods = _compute_random_log_likelihoods(edge_ranks, z_scores, row_count)
    else:
        log_likelihoods = _compute_stratified_log_likelihoods(edge_ranks, ranks, row_count, jitter)
    log_weights = log_likelihoods + proposal.log_weights + np.log(family.prior_weight)

    particles = Particles(family, shape, locations, scales, z_scores)
    return FamilyFit(particles, np.nan_to_num(log_weights, nan=-1e300))


@lru_cache(maxsize=256)
def _sample_proposal(
    standard: StandardDistribution, row_count: int, particle_count: int, jitter: float | None
) -> _Proposal:
    """Draw the pivot ranks and the shape coordinates from a Kronecker sequence.

    Among n random draws, the mass beyond the a-th most extreme one is Beta(a, b), with
    b = n + 1 - a. In a stratified column it is uniform within `jitter` strata.
    """
    # The pivot is the sample extreme at a bounded end, and a tail quantile at an unbounded one.
    depths = np.where(standard.is_bounded, 0, round(TAIL_FRACTION * row_count))
    pivot_indices = [depths[0], row_count - 1 - depths[1]]
    pivot_positions = np.searchsorted(select_order_statistic_indices(row_count), pivot_indices)

    increments = KRONECKER_BASE ** -np.arange(1.0, 5)
    uniform_samples = (0.5 + np.outer(increments, np.arange(1, particle_count + 1))) % 1
    a = depths[:, None] + 1.0
    if jitter is None:
        b = row_count + 1 - a
        tail_mass = special.betaincinv(a, b, uniform_samples[:2])
        log_kernels = (a - 1) * np.log(tail_mass) + (b - 1) * np.log1p(-tail_mass)
        log_densities = (log_kernels - special.betaln(a, b)).sum(axis=0)
    else:
        tail_mass = np.abs(a - 0.5 + jitter * (uniform_samples[:2] - 0.5)) / row_count
        log_densities = np.zeros(particle_count)
    pivot_ranks = np.array([tail_mass[0], 1 - tail_mass[1]])[..., None]
    shape = uniform_samples[2:, :, None]
    pivots = standard.ppf(pivot_ranks, shape)

    # The prior is flat in the location and the log scale, in units of the distribution's spread.
    # Its density in the pivot ranks needs the slope of the quantile function at both of them.
    steps = 1e-3 * np.minimum(pivot_ranks, 1 - pivot_ranks)
    slopes = (standard.ppf(pivot_ranks + steps, shape) - pivots) / steps
    prior = slopes.prod(axis=0) / (pivots[1] - pivots[0]) ** 2
    log_weights = np.log(prior[:, 0] / particle_count) - log_densities
    return _Proposal(pivot_positions, pivots, shape, log_weights)


def _build_bin_edges(order_statistics: np.ndarray) -> np.ndarray:
    """Insert an edge just inside each sample extreme, so that a narrow bin gives its density."""
    minimum = order_statistics[0]
    maximum = order_statistics[-1]
    above_minimum = minimum + (order_statistics[1] - minimum) / EXTREME_BIN_DIVISOR
    below_maximum = maximum - (maximum - order_statistics[-2]) / EXTREME_BIN_DIVISOR
    return np.r_[minimum, above_minimum, order_statistics[1:-1], below_maximum, maximum]


def _compute_log_bin_mass(edge_ranks: np.ndarray) -> np.ndarray:
    """Map `edge_ranks` of shape (edges, particles) to shape (bins, particles)."""
    return np.log((edge_ranks[1:] - edge_ranks[:-1]).clip(min=1e-300))


def _compute_random_log_likelihoods(
    edge_ranks: np.ndarray, z_scores: np.ndarray, row_count: int
) -> np.ndarray:
    """Compute the multinomial log likelihood of the bin counts, for a column of random draws.

    The coefficients of a tilt are integrated out by Laplace's method.

    Parameters
    ----------
    edge_ranks
        Shape (edges, particles): each particle's cdf at the bin edges.
    z_scores
        Shape (particles, TILT_DEGREE): the components of Neyman's smooth test.
    row_count
        The number of rows.

    Returns
    -------
    ndarray of shape (3, particles)
        The log likelihoods with no, a weak and a strong tilt.
    """
    # Each extreme has its own bin. Any other order statistic counts half in each adjacent bin.
    bin_counts = np.concatenate([[1.0], np.diff(select_order_statistic_indices(row_count)), [1.0]])
    bin_counts[[1, -2]] -= 0.5
    log_likelihoods = [bin_counts @ _compute_log_bin_mass(edge_ranks)]
    centered_ranks = 2 * edge_ranks - 1
    for tilt_scale in (WEAK_TILT_SCALE, STRONG_TILT_SCALE):
        shrinkage = compute_shrinkage_factors(tilt_scale)
        tilt_coefficients = shrinkage * z_scores / np.sqrt(row_count)
        # Horner's method in place, which is three times as fast as `polynomial.polyval`.
        tilted_ranks = np.zeros_like(edge_ranks)
        for coefficients in (TILT_INTEGRALS.T @ tilt_coefficients.T)[::-1]:
            tilted_ranks *= centered_ranks
            tilted_ranks += coefficients
        tilted_ranks += edge_ranks
        tilted_log_likelihood = bin_counts @ _compute_log_bin_mass(tilted_ranks)
        log_likelihoods.append(tilted_log_likelihood - compute_laplace_penalty(z_scores, shrinkage))
    return np.array(log_likelihoods)


def _compute_stratified_log_likelihoods(
    edge_ranks: np.ndarray, ranks: np.ndarray, row_count: int, jitter: float
) -> np.ndarray:
    """Compute the log likelihood of the order statistics of a stratified column.

    The rank of each order statistic is taken as normal about the center of its stratum.

    Parameters
    ----------
    edge_ranks, ranks
        Shapes (edges, particles) and (particles, statistics): each particle's cdf at the bin edges
        and at the order statistics.
    row_count
        The number of rows.
    jitter
        The jitter width, in strata.

    Returns
    -------
    ndarray of shape (3, particles)
        Three equal rows, since tilts are not modeled.
    """
    # The Jacobian is the density at each order statistic, approximated by the adjacent bins.
    log_bin_mass = _compute_log_bin_mass(edge_ranks)
    bin_weights = np.r_[1, 0.5, np.ones(len(log_bin_mass) - 4), 0.5, 1]
    chi_square = compute_squared_stratum_errors(ranks, row_count, jitter).sum(axis=1)
    return np.tile(bin_weights @ log_bin_mass - chi_square / 2, (3, 1))

"""The posterior distribution of a continuous column, by Bayesian model averaging.

The average is over parametric families, their parameters (see `particles`) and the departures from
them (see `departures`). The center of a column says little about its tails, so either tail of a
family may be generalized Pareto instead. If no family fits, the center is empirical.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.polynomial import polynomial
from scipy import special

from salib_kernel.distributions.departures import (
    REJECTION_PENALTY,
    TILT_DEGREE,
    WEAK_TILT_SCALE,
    Departure,
    compute_dirichlet_log_bayes_factor,
    compute_shrinkage_factors,
    resample_systematic,
    select_middle_third,
)
from salib_kernel.distributions.families import Family
from salib_kernel.distributions.marginal import (
    DRAW_COUNT,
    DiscretizedDistribution,
    PosteriorSampler,
)
from salib_kernel.distributions.order_statistics import (
    TAIL_FRACTION,
    compute_squared_stratum_errors,
    select_order_statistic_indices,
)
from salib_kernel.distributions.particles import TILT_INTEGRALS, Particles, fit_families
from salib_kernel.distributions.semiparametric import (
    GRID_RANKS,
    GRID_SCORES,
    SemiparametricPosterior,
)

# Fewer distinct values cannot discriminate between the families.
MIN_DISTINCT_VALUES = 12
# The number of quantile functions whose trimmed mean is the point estimate.
ESTIMATE_DRAW_COUNT = 48
# Above this probability of `Departure.NONPARAMETRIC`, the estimate is the empirical distribution.
MAX_NONPARAMETRIC_PROBABILITY = 0.75
# The number of particles that keep an appreciable weight in a stratified column.
MIN_EFFECTIVE_PARTICLES = 8
# A stratified column follows no family if its mean squared stratum error, whose expectation is 1,
# reaches this value.
MAX_STRATUM_ERROR = 2.0
# The significance level at which the number of rows far out in a tail rejects every family.
OUTLIER_LEVEL = 1e-4

# Shape (TILT_DEGREE, grid). To first order, the tilted quantile at rank u is the untilted quantile
# at u + theta @ _GRID_RANK_SHIFTS.
_GRID_RANK_SHIFTS = -polynomial.polyval(2 * GRID_RANKS - 1, TILT_INTEGRALS.T)


class ContinuousPosterior:
    """The posterior of a continuous column's distribution, under each `Departure`.

    The methods take `departure_probabilities` of shape (4,), this column's row of
    `compute_departure_probabilities`.

    Parameters
    ----------
    order_statistics
        Shape (statistics,): the sorted column at `select_order_statistic_indices(row_count)`.
    row_count
        The effective number of independent rows.
    empirical
        The empirical distribution of the column.
    jitter
        The jitter width of a stratified column, in strata, or None for random draws.
    families
        The candidate families.

    Attributes
    ----------
    particle_sets
        The particles of each family that was fitted.
    family_indices, particle_indices
        Shape (particles,): for each particle of any family, the index of its set in
        `particle_sets` and its index within that set.
    log_weights
        Shape (3, particles): the log importance weights with no, a weak and a strong tilt.
    log_evidence
        Shape (4,): the log marginal likelihood of each `Departure`, up to a constant.
    """

    def __init__(
        self,
        order_statistics: np.ndarray,
        row_count: int,
        empirical: DiscretizedDistribution,
        jitter: float | None,
        families: Sequence[Family],
    ) -> None:
        self.order_statistics = order_statistics
        self.row_count = row_count
        self.empirical = empirical
        self.jitter = jitter
        self.semiparametric = SemiparametricPosterior(
            order_statistics, row_count, empirical, jitter
        )
        with np.errstate(all="ignore"):
            fits = fit_families(families, order_statistics, row_count, jitter)
        self.particle_sets = [fit.particles for fit in fits]
        particle_counts = [len(particles) for particles in self.particle_sets]
        self.family_indices = np.repeat(np.arange(len(fits)), particle_counts)
        self.particle_indices = np.concatenate([np.arange(count) for count in particle_counts])
        self.log_weights = np.hstack([fit.log_weights for fit in fits])
        if jitter is not None:
            self.log_weights = _temper_log_weights(self.log_weights)

        best_index = int(np.argmax(self.log_weights[Departure.EXACT]))
        best_particles = self.particle_sets[self.family_indices[best_index]]
        (best_ranks,) = best_particles.compute_ranks(
            self.particle_indices[[best_index]], order_statistics
        )
        if jitter is None:
            self.log_evidence = _compute_random_evidence(self.log_weights, best_ranks, row_count)
        else:
            self.log_evidence = _compute_stratified_evidence(best_ranks, row_count, jitter)

    def select_family(self, departure_probabilities: np.ndarray) -> str:
        """Return the name of the family that is exact with probability above 0.5, or "none"."""
        weights = special.softmax(self.log_weights[Departure.EXACT])
        particle_probabilities = departure_probabilities[Departure.EXACT] * weights
        family_names = [particles.family.name for particles in self.particle_sets]
        particle_names = np.array(family_names)[self.family_indices]
        for name in family_names:
            if particle_probabilities[particle_names == name].sum() > 0.5:
                return name
        return "none"

    def estimate_distribution(self, departure_probabilities: np.ndarray) -> DiscretizedDistribution:
        """Return the pointwise trimmed mean of the posterior quantile functions.

        Trimming keeps an improbable heavy tail from dominating the mean. A random sample that
        fits no family keeps its empirical distribution.
        """
        nonparametric_probability = departure_probabilities[Departure.NONPARAMETRIC]
        if nonparametric_probability > MAX_NONPARAMETRIC_PROBABILITY and self.jitter is None:
            return self.empirical
        quantiles = self._sample_quantiles(departure_probabilities, ESTIMATE_DRAW_COUNT, None)
        central_quantiles = np.sort(quantiles, axis=0)[select_middle_third(ESTIMATE_DRAW_COUNT)]
        return DiscretizedDistribution.from_quantiles(GRID_SCORES, central_quantiles.mean(axis=0))

    def build_sampler(self, departure_probabilities: np.ndarray) -> PosteriorSampler:
        """Return a picklable function that draws distributions from the posterior."""
        return partial(self._sample_distributions, departure_probabilities)

    def _weigh_tails(self, particles: Particles, particle_indices: np.ndarray) -> np.ndarray:
        """Return the probability that each tail is generalized Pareto, and not the particle's own.

        The shape is (2, `particle_indices`), with the lower tail first.
        """
        family = particles.family
        ranks = particles.compute_ranks(particle_indices, self.order_statistics)
        probabilities = np.zeros((2, particle_indices.size))
        for index, tail in enumerate(self.semiparametric.tails):
            # Unlike a family with a flexible shape, this cannot mistake a long tail for a bound.
            is_bounded = family.standard.is_bounded[index]
            is_bounded &= family.standard.shape_parameter_count == 0
            ends_at_zero = tail.sign == -family.transform.sign and tail.is_near_zero
            if not (is_bounded or ends_at_zero):
                with np.errstate(all="ignore"):
                    probabilities[index] = tail.compute_pareto_probabilities(ranks)
        return probabilities

    def _sample_distributions(
        self, departure_probabilities: np.ndarray, rng: np.random.Generator, _level_order: object
    ) -> list[DiscretizedDistribution]:
        quantiles = self._sample_quantiles(departure_probabilities, DRAW_COUNT, rng)
        draws = rng.permutation(quantiles)
        return [DiscretizedDistribution.from_quantiles(GRID_SCORES, draw) for draw in draws]

    def _sample_quantiles(
        self, departure_probabilities: np.ndarray, draw_count: int, rng: np.random.Generator | None
    ) -> np.ndarray:
        """Draw quantile functions by systematic resampling of the departures and the particles.

        A strong tilt, like the nonparametric hypothesis, gives a semiparametric draw.

        Parameters
        ----------
        departure_probabilities
            Shape (4,).
        draw_count
            The number of quantile functions.
        rng
            If None, tilts and the empirical center are at their posterior means, and each family
            keeps its own tails. Pareto tails would raise the error of a rare event's indices by
            20% to 40% where the family is right.

        Returns
        -------
        ndarray of shape (draw_count, grid)
            The quantiles at `GRID_RANKS`, increasing along each row.
        """
        parametric = slice(None, Departure.STRONG_TILT)
        semiparametric = slice(Departure.STRONG_TILT, None)
        conditional_weights = special.softmax(self.log_weights[parametric], axis=1)
        joint_weights = departure_probabilities[parametric, None] * conditional_weights
        # One weight for each departure and particle, then one for all semiparametric draws.
        weights = np.r_[joint_weights.ravel(), departure_probabilities[semiparametric].sum()]
        draws = resample_systematic(weights, draw_count)
        departures, pooled_indices = np.divmod(draws, self.family_indices.size)
        is_parametric = departures < Departure.STRONG_TILT

        quantiles = np.empty((draw_count, GRID_SCORES.size))
        semiparametric_count = draw_count - int(is_parametric.sum())
        if semiparametric_count:
            quantiles[~is_parametric] = self.semiparametric.sample_quantiles(
                semiparametric_count, rng
            )
        family_indices = self.family_indices[pooled_indices]
        pareto_probabilities = np.zeros((2, draw_count))
        for family_index in np.unique(family_indices[is_parametric]):
            draw_indices = np.flatnonzero((family_indices == family_index) & is_parametric)
            particles = self.particle_sets[family_index]
            particle_indices = self.particle_indices[pooled_indices[draw_indices]]
            quantiles[draw_indices] = self._sample_parametric(
                particles, particle_indices, departures[draw_indices], rng
            )
            if rng is not None:
                pareto_probabilities[:, draw_indices] = self._weigh_tails(
                    particles, particle_indices
                )
        if rng is not None:
            tails = self.semiparametric.tails
            for tail, probabilities in zip(tails, pareto_probabilities, strict=True):
                # Systematic sampling selects each draw with its probability.
                is_replaced = np.diff(np.round(np.cumsum(probabilities)), prepend=0) > 0
                selected = quantiles[is_replaced]
                quantiles[is_replaced] = tail.replace_quantiles(selected, GRID_RANKS, rng)
        return np.sort(quantiles, axis=1)

    def _sample_parametric(
        self,
        particles: Particles,
        particle_indices: np.ndarray,
        departures: np.ndarray,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        """Return the quantiles, shape (draws, grid), of particles that are exact or weakly tilted.

        `particle_indices` and `departures` have shape (draws,).
        """
        shrinkage = compute_shrinkage_factors(WEAK_TILT_SCALE)
        z_scores = shrinkage * particles.z_scores[particle_indices]
        if rng is not None:
            z_scores += np.sqrt(shrinkage) * rng.normal(size=(particle_indices.size, TILT_DEGREE))
        tilt_coefficients = z_scores / np.sqrt(self.row_count)
        tilt_coefficients[departures == Departure.EXACT] = 0
        ranks = GRID_RANKS + tilt_coefficients @ _GRID_RANK_SHIFTS
        return particles.compute_quantiles(particle_indices, ranks)


def _temper_log_weights(log_weights: np.ndarray) -> np.ndarray:
    """Flatten `log_weights` until the best `MIN_EFFECTIVE_PARTICLES` are within 2 of the maximum.

    A stratified column determines its distribution more finely than the particles resolve it. One
    particle would take all the weight, and the posterior would have no spread.
    """
    exact = log_weights[Departure.EXACT]
    cutoff = np.partition(exact, -MIN_EFFECTIVE_PARTICLES)[-MIN_EFFECTIVE_PARTICLES]
    temperature = max((exact.max() - cutoff) / 2, 1)
    return log_weights / temperature


def _compute_random_evidence(
    log_weights: np.ndarray, best_ranks: np.ndarray, row_count: int
) -> np.ndarray:
    """Compute the log evidence of each `Departure` for a column of random draws.

    The nonparametric hypothesis is a Dirichlet prior on the masses between the order statistics,
    centered on the best particle.

    Parameters
    ----------
    log_weights
        Shape (3, particles): the log importance weights.
    best_ranks
        Shape (statistics,): the best particle's cdf at the order statistics.
    row_count
        The number of rows.

    Returns
    -------
    ndarray of shape (4,)
    """
    parametric = special.logsumexp(log_weights, axis=1)
    bin_counts = np.diff(select_order_statistic_indices(row_count))
    bin_mass = np.maximum(np.diff(best_ranks), 1e-300)
    log_bayes_factor = compute_dirichlet_log_bayes_factor(bin_counts, bin_mass, row_count / 2)
    nonparametric = parametric[Departure.EXACT] + log_bayes_factor
    if _has_outliers(best_ranks, row_count):
        parametric = np.full(parametric.size, nonparametric - REJECTION_PENALTY)
    return np.r_[parametric, nonparametric]


def _compute_stratified_evidence(
    best_ranks: np.ndarray, row_count: int, jitter: float
) -> np.ndarray:
    """Return log evidence, shape (4,), that accepts either an exact family or no family.

    Strata determine the ranks so closely that they would reveal any tilt.
    """
    mean_error = compute_squared_stratum_errors(best_ranks, row_count, jitter).mean()
    accepted = Departure.EXACT if mean_error < MAX_STRATUM_ERROR else Departure.NONPARAMETRIC
    log_evidence = np.full(len(Departure), -REJECTION_PENALTY)
    log_evidence[accepted] = 0
    return log_evidence


def _has_outliers(ranks: np.ndarray, row_count: int) -> bool:
    """Test whether too many rows lie far out in a tail, given a fitted cdf's `ranks`.

    The likelihood of the other rows can outweigh a few such rows, so each tail order statistic
    other than the extreme has its own one-sided binomial test.
    """
    indices = select_order_statistic_indices(row_count)
    depths = np.minimum(indices, row_count - 1 - indices)
    is_lower_half = depths == indices
    tail_mass = np.clip(np.where(is_lower_half, ranks, 1 - ranks), 0, 1)
    is_tested = (depths > 0) & (depths < TAIL_FRACTION * row_count)
    p_values = special.bdtrc(depths[is_tested], row_count, tail_mass[is_tested])
    return bool((p_values < OUTLIER_LEVEL).any())

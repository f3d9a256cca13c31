"""The posterior distribution of a discrete or categorical column.

The only parametric family is the uniform distribution on the observed levels.
"""

from functools import partial

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from salib_kernel.distributions.departures import (
    REJECTION_PENALTY,
    TILT_DEGREE,
    WEAK_TILT_SCALE,
    Departure,
    compute_dirichlet_log_bayes_factor,
    compute_laplace_penalty,
    compute_shrinkage_factors,
    resample_systematic,
    select_middle_third,
)
from salib_kernel.distributions.marginal import (
    DRAW_COUNT,
    DiscretizedDistribution,
    PosteriorSampler,
)

# The smallest mass of a level after a tilt, relative to equal masses. It keeps masses positive.
MIN_RELATIVE_MASS = 0.01
# The family-wise level at which the frequencies reject equal masses. The test uses an upper bound
# of its p-value, so its actual level is several times lower.
FREQUENCY_TEST_ALPHA = 0.01


class DiscretePosterior:
    """The posterior of the level probabilities, under each `Departure` from equal probabilities.

    The methods take `departure_probabilities` of shape (4,), this column's row of
    `compute_departure_probabilities`.

    Attributes
    ----------
    empirical
        The empirical distribution of the column.
    sample_size
        The effective number of independent observations.
    is_ordered
        Whether the levels have an order, along which a tilt is smooth.
    log_evidence
        Shape (4,): the log Bayes factor of each `Departure` against equal probabilities.
    """

    def __init__(
        self, empirical: DiscretizedDistribution, sample_size: float, is_ordered: bool
    ) -> None:
        self.empirical = empirical
        self.sample_size = sample_size
        self.is_ordered = is_ordered
        self.log_evidence = self._compute_log_evidence()

    def select_family(self, departure_probabilities: np.ndarray) -> str:
        """Return "equal levels" if its posterior probability exceeds 0.5, and otherwise "none"."""
        return "equal levels" if departure_probabilities[Departure.EXACT] > 0.5 else "none"

    def estimate_distribution(self, departure_probabilities: np.ndarray) -> DiscretizedDistribution:
        """Return the posterior mean over the middle third of `departure_probabilities`."""
        departure_draws = resample_systematic(departure_probabilities, DRAW_COUNT)
        central_draws = departure_draws[select_middle_third(DRAW_COUNT)]
        departures, counts = np.unique(central_draws, return_counts=True)
        masses = [self._compute_mass(self.empirical, departure, None) for departure in departures]
        mean_mass = np.average(masses, axis=0, weights=counts)
        return DiscretizedDistribution(self.empirical.nodes, mean_mass)

    def build_sampler(self, departure_probabilities: np.ndarray) -> PosteriorSampler:
        """Return a picklable function that draws distributions from the posterior."""
        return partial(self._sample_distributions, departure_probabilities)

    def _sample_distributions(
        self,
        departure_probabilities: np.ndarray,
        rng: np.random.Generator,
        level_order: np.ndarray | None,
    ) -> list[DiscretizedDistribution]:
        empirical = self.empirical.reorder_levels(level_order)
        departures = rng.permutation(resample_systematic(departure_probabilities, DRAW_COUNT))
        return [
            DiscretizedDistribution(empirical.nodes, self._compute_mass(empirical, departure, rng))
            for departure in departures
        ]

    def _compute_log_evidence(self) -> np.ndarray:
        """Return the log Bayes factor of each `Departure`, shape (4,).

        The weak tilt uses Laplace's method with the multinomial likelihood, as a continuous column
        does. A normal likelihood would grow with the chi-squared statistic, which for skewed counts
        exceeds the likelihood ratio of any distribution. The strong tilt and the nonparametric
        hypothesis are Dirichlet priors centered on equal probabilities.
        """
        mass = self.empirical.mass
        counts = self.sample_size * mass
        contrasts, shrinkage = self._build_contrasts()
        z_scores = np.sqrt(self.sample_size) * mass @ contrasts
        tilted_mass = self._compute_mass(self.empirical, Departure.WEAK_TILT, None)
        log_likelihood_ratio = counts @ np.log(mass.size * tilted_mass)
        weak_tilt = log_likelihood_ratio - compute_laplace_penalty(z_scores, shrinkage)

        equal_mass = np.full(mass.size, 1 / mass.size)
        strong_tilt = compute_dirichlet_log_bayes_factor(counts, equal_mass, self.sample_size / 4)
        nonparametric = compute_dirichlet_log_bayes_factor(counts, equal_mass, mass.size)
        log_evidence = np.array([0.0, weak_tilt, strong_tilt, nonparametric])
        if self._is_uniformity_rejected():
            # A weak tilt would shrink the estimate toward the masses that were rejected.
            log_evidence[: Departure.STRONG_TILT] = nonparametric - REJECTION_PENALTY
        return log_evidence

    def _is_uniformity_rejected(self) -> bool:
        """Test the frequency of each level, and the cumulative frequencies of ordered levels.

        Among many levels, the Dirichlet priors miss an excess at one level or a smooth trend. By
        Chernoff's bound, a binomial tail probability is at most exp(-n KL(observed, expected)).
        """
        mass = self.empirical.mass
        masses = np.array([mass, np.full(mass.size, 1 / mass.size)])
        if self.is_ordered:
            masses = np.c_[masses, np.cumsum(masses, axis=1)[:, 1:-2]]
        observed, expected = masses
        divergences = special.rel_entr([observed, 1 - observed], [expected, 1 - expected]).sum(0)
        p_value_bound = 2 * observed.size * np.exp(-self.sample_size * divergences.max())
        return bool(p_value_bound < FREQUENCY_TEST_ALPHA)

    def _build_contrasts(self) -> tuple[np.ndarray, np.ndarray]:
        """Build the directions of a weak tilt.

        Returns
        -------
        contrasts : ndarray of shape (levels, contrasts)
            Orthonormal under equal probabilities, and orthogonal to the constant.
        shrinkage : ndarray of shape (contrasts,)
            The shrinkage factor of each contrast's coefficient.
        """
        level_count = self.empirical.mass.size
        if self.is_ordered:
            degree = min(TILT_DEGREE, level_count - 1)
            basis = legendre.legvander(np.linspace(-1, 1, level_count), degree)
            shrinkage = compute_shrinkage_factors(WEAK_TILT_SCALE, degree)
        else:
            degree = level_count - 1
            basis = np.c_[np.ones(level_count), np.eye(level_count, degree)]
            # Unordered levels have no smooth direction, so all contrasts are shrunk equally.
            shrinkage = np.full(degree, compute_shrinkage_factors(WEAK_TILT_SCALE, degree).mean())
        contrasts = np.linalg.qr(basis).Q[:, 1:] * np.sqrt(level_count)
        return contrasts, shrinkage

    def _compute_mass(
        self, empirical: DiscretizedDistribution, departure: int, rng: np.random.Generator | None
    ) -> np.ndarray:
        """Return the level probabilities given `departure`: a draw, or without `rng` their mean."""
        level_count = empirical.mass.size
        if departure == Departure.EXACT:
            return np.full(level_count, 1 / level_count)
        if departure != Departure.WEAK_TILT:
            if rng is None:
                return empirical.mass
            return empirical.sample_bayesian_bootstrap(self.sample_size, rng).mass
        contrasts, shrinkage = self._build_contrasts()
        coefficients = shrinkage * (empirical.mass @ contrasts)
        if rng is not None:
            coefficients += np.sqrt(shrinkage / self.sample_size) * rng.normal(size=shrinkage.size)
        relative_mass = np.maximum(1 + contrasts @ coefficients, MIN_RELATIVE_MASS)
        return relative_mass / relative_mass.sum()

"""Quantile functions with generalized Pareto tails, joined to a parametric or empirical center."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from salib_kernel.distributions.marginal import (
    MAX_SCORE,
    MIDPOINT_SCORES,
    BayesianBootstrap,
    DiscretizedDistribution,
)
from salib_kernel.distributions.order_statistics import (
    TAIL_FRACTION,
    select_order_statistic_indices,
)
from salib_kernel.distributions.tails import TailPosterior, compute_log_spacing_product

# A generalized Pareto tail is fitted to at least this many rows beyond its threshold.
MIN_TAIL_ROWS = 7
# In a stratified column, the fitted tail replaces only this many outermost rows, which it locates
# better than their strata do.
STRATIFIED_TAIL_ROWS = 3
# The prior probability that a tail is generalized Pareto although a family describes the center.
# On heavy-tailed inputs, the intervals of a rare event's indices cover 95% with it, and 88% with a
# prior of 0.3.
PARETO_TAIL_PRIOR = 0.5
# The lower tail of a positive column ends at this fraction of its minimum, so that it has a log.
POSITIVE_FLOOR_FRACTION = 0.1

# The grid on which quantile functions are evaluated.
GRID_SCORES = np.linspace(-MAX_SCORE, MAX_SCORE, 257)
GRID_RANKS = special.ndtr(GRID_SCORES)


@dataclass(frozen=True, eq=False)
class ColumnTail:
    """The lower or the upper tail of a column.

    Attributes
    ----------
    order_statistics
        Shape (statistics,): the sorted column at `select_order_statistic_indices(row_count)`.
    row_count
        The effective number of independent rows.
    jitter
        The jitter width of a stratified column, in strata, or None for random draws.
    sign
        1 for the upper tail and -1 for the lower one.
    """

    order_statistics: np.ndarray
    row_count: int
    jitter: float | None
    sign: int

    @property
    def has_point_mass(self) -> bool:
        """Whether any three order statistics of the tail are equal, so that no density fits it."""
        values = self._select_tail(self.order_statistics)
        return bool((values[2:] == values[:-2]).any())

    @property
    def is_near_zero(self) -> bool:
        """Whether the extreme is closer to 0 than to the tail's threshold."""
        values = self._select_tail(self.order_statistics)
        return bool(abs(values[0]) < np.ptp(values))

    def compute_pareto_probabilities(self, ranks: np.ndarray) -> np.ndarray:
        """Weigh the generalized Pareto tail against the tail of each candidate distribution.

        Parameters
        ----------
        ranks
            Shape (candidates, statistics): each candidate's cdf at the order statistics.

        Returns
        -------
        ndarray of shape (candidates,)
            The posterior probability of the generalized Pareto tail, given the rows beyond the
            threshold. It is 0 in a stratified column, whose strata test a candidate's tail.
        """
        if self.jitter is not None or self.has_point_mass:
            return np.zeros(len(ranks))
        tail_mass = self._select_tail(1 - ranks if self.sign > 0 else ranks)
        survival = tail_mass[:, :-1] / tail_mass[:, -1:]
        log_likelihoods = compute_log_spacing_product(survival, self._depths)
        log_odds = special.logit(PARETO_TAIL_PRIOR) + self._posterior.log_evidence - log_likelihoods
        return np.nan_to_num(special.expit(log_odds), nan=1.0)

    def replace_quantiles(
        self, quantiles: np.ndarray, ranks: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        """Return `quantiles` with posterior draws of this tail, which join their centers.

        Parameters
        ----------
        quantiles
            Shape (draws, grid): the quantiles at `ranks`.
        ranks
            Shape (grid,), increasing and symmetric about 1/2.
        rng
            If given, it shuffles the draws, which makes the two tails independent.
        """
        if self.has_point_mass or not len(quantiles):
            return quantiles
        replaced_row_count = self._depths[-1] if self.jitter is None else STRATIFIED_TAIL_ROWS
        exceedance_counts = self.row_count * ranks[::-1]
        start = np.argmax(exceedance_counts < replaced_row_count)
        excesses = self._posterior.sample_excesses(len(quantiles), exceedance_counts[start:])
        if rng is not None:
            excesses = rng.permutation(excesses)

        outward = quantiles[:, :: self.sign].copy()
        tail = outward[:, [start]] + self.sign * (excesses - excesses[:, :1])
        minimum = self.order_statistics[0]
        if minimum >= 0:
            tail = np.maximum(tail, POSITIVE_FLOOR_FRACTION * minimum)
        outward[:, start:] = tail
        return outward[:, :: self.sign]

    @cached_property
    def _depths(self) -> np.ndarray:
        """The number of rows beyond each order statistic, from the extreme to the threshold."""
        indices = select_order_statistic_indices(self.row_count)
        depths = self.row_count - 1 - indices[::-1] if self.sign > 0 else indices
        max_depth = np.clip(TAIL_FRACTION * self.row_count, MIN_TAIL_ROWS, 3 * self.row_count**0.5)
        return depths[depths <= max_depth]

    @cached_property
    def _posterior(self) -> TailPosterior:
        values = self.sign * self._select_tail(self.order_statistics)
        return TailPosterior.fit(values, self._depths, self.jitter)

    def _select_tail(self, values: np.ndarray) -> np.ndarray:
        """Select the entries at `_depths` from `values` of shape (..., statistics)."""
        return values[..., :: -self.sign][..., : self._depths.size]


class SemiparametricPosterior:
    """The `PosteriorSampler` of an empirical center with generalized Pareto tails.

    Parameters
    ----------
    order_statistics, row_count, jitter
        As in `ColumnTail`.
    empirical
        The empirical distribution of the column.

    Attributes
    ----------
    tails
        The lower and the upper tail.
    """

    def __init__(
        self,
        order_statistics: np.ndarray,
        row_count: int,
        empirical: DiscretizedDistribution,
        jitter: float | None,
    ) -> None:
        self.row_count = row_count
        self.empirical = empirical
        self.jitter = jitter
        self.tails = [ColumnTail(order_statistics, row_count, jitter, sign) for sign in (-1, 1)]

    def __call__(
        self, rng: np.random.Generator, _level_order: object
    ) -> list[DiscretizedDistribution]:
        """Draw distributions that keep the point masses of the center, on a grid fine enough."""
        ranks = special.ndtr(MIDPOINT_SCORES)
        centers = BayesianBootstrap(self.empirical, self.row_count)(rng, None)
        quantiles = np.array([center.compute_quantiles(ranks) for center in centers])
        for tail in self.tails:
            quantiles = tail.replace_quantiles(quantiles, ranks, rng)
        return [DiscretizedDistribution.from_quantiles(MIDPOINT_SCORES, draw) for draw in quantiles]

    def sample_quantiles(self, draw_count: int, rng: np.random.Generator | None) -> np.ndarray:
        """Return the quantiles at `GRID_RANKS`, shape (draw_count, grid).

        If `rng` is None, the center has no sampling error.
        """
        quantiles = np.array([self._sample_center(rng) for _ in range(draw_count)])
        for tail in self.tails:
            quantiles = tail.replace_quantiles(quantiles, GRID_RANKS, rng)
        return quantiles

    def _sample_center(self, rng: np.random.Generator | None) -> np.ndarray:
        """Return the empirical quantiles, shape (grid,), with their sampling error if `rng`."""
        empirical = self.empirical
        if rng is None:
            ranks = empirical.ranks
        elif self.jitter is None:
            ranks = empirical.sample_bayesian_bootstrap(self.row_count, rng).ranks
        else:
            offsets = self.jitter * rng.uniform(-0.5, 0.5, empirical.ranks.size) / self.row_count
            ranks = np.sort(empirical.ranks + offsets)
        return np.interp(GRID_RANKS, ranks, empirical.nodes)

"""The posterior of the copula of two inputs, on a grid of families, rotations and Kendall's tau.

The likelihood is multinomial, for a contingency table of the two inputs' ranks.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special
lazy from scipy import stats

from salib_kernel.distributions.bivariate_block import MIN_RANK, BivariateCopula
from salib_kernel.distributions.blocks import Block
from salib_kernel.distributions.copula import BlockLayout
from salib_kernel.distributions.copula_families import (
    CLAYTON,
    FRANK,
    GAUSSIAN,
    GUMBEL,
    STUDENT,
    CopulaFamily,
    build_student_family,
)
from salib_kernel.distributions.correlation import compute_goodness_of_fit_p_value
from salib_kernel.distributions.departures import resample_systematic
from salib_kernel.distributions.marginal import DiscretizedDistribution, locate_bins

# Each family, the sign of its tau before rotation, and its prior weight, which its two rotations
# share equally. Clayton's copula has a dense corner for a positive tau, and an empty one otherwise.
FAMILY_PRIORS = (
    (GAUSSIAN, 1, 0.5),
    (build_student_family(8), 1, 0.07),
    (STUDENT, 1, 0.07),
    (build_student_family(2.5), 1, 0.04),
    (FRANK, 1, 0.04),
    (CLAYTON, 1, 0.16),
    (GUMBEL, 1, 0.1),
    (CLAYTON, -1, 0.06),
)
# At this tau, Clayton's copula is that of a uniform distribution on a triangle, such as a + b < 1.
TRIANGLE_TAU = -1 / 3
# The prior weight of that one copula.
TRIANGLE_PRIOR = 0.1
# The number of values of |tau| on the grid, which spans 4 standard errors around the sample's.
TAU_GRID_SIZE = 21
# The limits of that grid.
MIN_TAU = 1e-3
MAX_TAU = 0.95
# The number of bins of each rank.
BIN_COUNT = 24
# The number of nodes of the midpoint rule that integrates over a bin.
QUADRATURE_NODE_COUNT = 4
# The expected number of rows that are uniform on the unit square, whatever the copula. Estimated
# ranks can cross the boundary of an empty corner, where the likelihood would be 0.
OUTLIER_COUNT = 1.0
# The significance level of the goodness-of-fit test, which replaces the copula by the rows.
GOODNESS_OF_FIT_LEVEL = 0.005
# Longer columns are thinned to this length for that test.
MAX_TEST_ROWS = 20_000

# The bins are evenly spaced in the logit of the rank, and so are narrower in the tails.
_INNER_EDGES = special.expit(np.linspace(-3.8, 3.8, BIN_COUNT - 1))
_BIN_EDGES = np.r_[0, _INNER_EDGES, 1]
_BIN_WIDTHS = np.diff(_BIN_EDGES)


class _CopulaGrid(NamedTuple):
    """The copulas of one family and rotation, and their unnormalized log posterior weights."""

    copulas: list[BivariateCopula]
    log_weights: np.ndarray


@dataclass(frozen=True, eq=False)
class BivariateCopulaPosterior:
    """The `CopulaPosterior` of two inputs.

    Attributes
    ----------
    copulas
        The candidate copulas.
    probabilities
        Shape (copulas,): their posterior probabilities.
    estimate
        The most probable family and rotation, at its posterior mean of tau.
    sample_size
        The effective number of independent observations.
    """

    copulas: Sequence[BivariateCopula]
    probabilities: np.ndarray
    estimate: BivariateCopula
    sample_size: float

    @classmethod
    def fit(cls, u: np.ndarray, v: np.ndarray, sample_size: float) -> Self | None:
        """Compute the posterior, or return None if a goodness-of-fit test rejects the estimate.

        Parameters
        ----------
        u, v
            Shape (rows,): the ranks of the two inputs.
        sample_size
            The effective number of independent rows, to which the counts are scaled.
        """
        cells = locate_bins(_INNER_EDGES, u) * BIN_COUNT + locate_bins(_INNER_EDGES, v)
        row_counts = np.bincount(cells, minlength=BIN_COUNT**2).reshape(BIN_COUNT, BIN_COUNT)
        sample_tau = stats.kendalltau(u, v).statistic
        grids = _evaluate_copula_grids(row_counts * sample_size / u.size, sample_size, sample_tau)
        grids.sort(key=lambda grid: -special.logsumexp(grid.log_weights))

        best_grid = grids[0]
        taus = [copula.tau for copula in best_grid.copulas]
        mean_tau = float(special.softmax(best_grid.log_weights) @ taus)
        estimate = replace(best_grid.copulas[0], tau=mean_tau)
        if _is_rejected(estimate, u, v, sample_size):
            return None
        copulas = [copula for grid in grids for copula in grid.copulas]
        probabilities = special.softmax(np.concatenate([grid.log_weights for grid in grids]))
        return cls(copulas, probabilities, estimate, sample_size)

    @property
    def correlations(self) -> np.ndarray:
        return self.estimate.correlation_matrix

    @property
    def misspecification_probability(self) -> float:
        """0, since the posterior draws already vary the family."""
        return 0.0

    def sample_copulas(self, draw_count: int, rng: np.random.Generator) -> list[BivariateCopula]:
        """Draw copulas by systematic resampling, and return them in random order."""
        indices = rng.permutation(resample_systematic(self.probabilities, draw_count))
        return [self.copulas[index] for index in indices]

    def build_block(
        self, layout: BlockLayout, marginals: Sequence[DiscretizedDistribution]
    ) -> Block:
        return self.estimate.build_block(layout, marginals)

    def sample_blocks(
        self,
        layout: BlockLayout,
        marginal_draws: Sequence[Sequence[DiscretizedDistribution]],
        rng: np.random.Generator,
    ) -> list[Block]:
        copulas = self.sample_copulas(len(marginal_draws), rng)
        return [
            copula.build_block(layout, marginals)
            for copula, marginals in zip(copulas, marginal_draws, strict=True)
        ]


def _is_rejected(copula: BivariateCopula, u: np.ndarray, v: np.ndarray, sample_size: float) -> bool:
    """Test the Rosenblatt transform of the ranks `u` and `v` for independence and uniformity.

    Each variable is conditioned on in turn, with a Bonferroni correction for the two tests.
    """
    stride = math.ceil(u.size / MAX_TEST_ROWS)
    ranks = (u[::stride], v[::stride])
    test_size = min(sample_size, ranks[0].size)
    for position in (0, 1):
        fixed_ranks = ranks[position]
        free_ranks = ranks[1 - position]
        conditional_ranks = copula.compute_conditional_cdf(position, fixed_ranks, free_ranks)
        scores = special.ndtri([fixed_ranks.clip(MIN_RANK, 1 - MIN_RANK), conditional_ranks])
        p_value = compute_goodness_of_fit_p_value(scores, np.eye(2), test_size, fitted=True)
        if p_value < GOODNESS_OF_FIT_LEVEL / 2:
            return True
    return False


def _evaluate_copula_grids(
    counts: np.ndarray, sample_size: float, sample_tau: float
) -> list[_CopulaGrid]:
    """Compute the log posterior weights of each family in each rotation that has the right sign.

    Parameters
    ----------
    counts
        Shape (BIN_COUNT, BIN_COUNT): the contingency table of the ranks.
    sample_size
        The sum of `counts`.
    sample_tau
        Kendall's tau of the ranks.
    """
    candidates = []
    for family, sign, prior_weight in FAMILY_PRIORS:
        # A symmetric family passes through 0, where a Student copula is still dependent.
        min_tau = -MAX_TAU if family.is_radially_symmetric else MIN_TAU
        taus = _build_tau_grid(sample_tau, sample_size, min_tau)
        candidates.append((family, sign * taus, prior_weight * (taus[1] - taus[0])))
    candidates.append((CLAYTON, np.array([TRIANGLE_TAU]), TRIANGLE_PRIOR))
    outlier_mass = OUTLIER_COUNT / sample_size * np.outer(_BIN_WIDTHS, _BIN_WIDTHS)

    grids = []
    for family, taus, prior_mass in candidates:
        log_cell_mass = np.log(_compute_cell_masses(family, taus) + outlier_mass)
        # Reflecting one variable changes the sign of tau, and reflecting both preserves it.
        has_opposite_sign = bool(sample_tau * taus[-1] < 0)
        reflections = [(False, has_opposite_sign)]
        if not family.is_radially_symmetric:
            reflections.append((True, not has_opposite_sign))
        log_prior = np.log(prior_mass / len(reflections))
        for is_reflected in reflections:
            reflected_counts = np.flip(counts, axis=tuple(np.flatnonzero(is_reflected)))
            log_likelihoods = np.tensordot(log_cell_mass, reflected_counts)
            copulas = [BivariateCopula(family, tau, is_reflected) for tau in taus.tolist()]
            grids.append(_CopulaGrid(copulas, log_likelihoods + log_prior))
    return grids


def _build_tau_grid(sample_tau: float, sample_size: float, min_tau: float) -> np.ndarray:
    """Return `TAU_GRID_SIZE` evenly spaced values around the absolute value of `sample_tau`."""
    center = min(abs(sample_tau), MAX_TAU)
    # Four standard errors, of about 0.7 sqrt((1 - tau^2) / n) each, and a minimum width.
    half_width = 4 * 0.7 * np.sqrt((1 - center**2) / sample_size) + 0.01
    lower = max(center - half_width, min_tau)
    upper = min(center + half_width, MAX_TAU)
    return np.linspace(lower, upper, TAU_GRID_SIZE)


def _compute_cell_masses(family: CopulaFamily, taus: np.ndarray) -> np.ndarray:
    """Integrate h(v | u) over the bins of u, for each of `taus`.

    Returns
    -------
    ndarray of shape (taus, BIN_COUNT, BIN_COUNT)
        The probability of each cell, symmetrized because the family is exchangeable.
    """
    widths = _BIN_WIDTHS[:, None]
    node_offsets = widths * (np.arange(QUADRATURE_NODE_COUNT) + 0.5) / QUADRATURE_NODE_COUNT
    u = _BIN_EDGES[:-1, None] + node_offsets
    # Shape (taus, bins of u, nodes, edges of v).
    node_cdf = family.conditional_cdf(taus[:, None, None, None], u[..., None], _INNER_EDGES)
    bin_cdf = node_cdf.mean(axis=2)
    mass = np.maximum(np.diff(bin_cdf, prepend=0, append=1), 0) * widths
    return (mass + mass.swapaxes(1, 2)) / 2

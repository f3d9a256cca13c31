"""A bivariate copula, and the block of two inputs that it joins."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.distributions.blocks import Block, BlockSample, ParametricBlock, sample_ranks
from salib_kernel.distributions.copula import BlockLayout
from salib_kernel.distributions.copula_families import (
    GAUSSIAN,
    CopulaFamily,
    convert_tau_to_correlation,
)
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.marginal import DiscretizedDistribution

# Ranks are kept this far from 0 and 1, where the h-functions are singular.
MIN_RANK = 1e-7
# Two values are jointly impossible if each has a smaller conditional tail probability than this.
MIN_TAIL_PROBABILITY = 1e-4


@dataclass(frozen=True)
class BivariateCopula:
    """A member of a copula family, possibly rotated.

    Attributes
    ----------
    family
        The parametric family.
    tau
        Kendall's tau before any reflection.
    is_reflected
        For each of the two variables, whether its rank u is replaced by 1 - u.
    """

    family: CopulaFamily
    tau: float
    is_reflected: tuple[bool, bool]

    @property
    def correlation(self) -> float:
        """The correlation of the Gaussian copula with the same Kendall's tau after reflection."""
        correlation = float(convert_tau_to_correlation(self.tau))
        return correlation if self.is_reflected[0] == self.is_reflected[1] else -correlation

    @property
    def correlation_matrix(self) -> np.ndarray:
        """The 2 x 2 matrix of `correlation`."""
        return np.array([[1, self.correlation], [self.correlation, 1]])

    def compute_conditional_cdf(
        self, fixed_position: int, u: np.ndarray, v: np.ndarray
    ) -> np.ndarray:
        """Return P(V <= v | U = u), where U is the variable at `fixed_position`, V the other."""
        free_position = 1 - fixed_position
        u = self._reflect_ranks(fixed_position, u)
        v = self._reflect_ranks(free_position, v)
        return self._reflect_ranks(free_position, self.family.conditional_cdf(self.tau, u, v))

    def invert_conditional_cdf(
        self, fixed_position: int, u: np.ndarray, w: np.ndarray
    ) -> np.ndarray:
        """Return the v for which `compute_conditional_cdf(fixed_position, u, v)` equals `w`."""
        free_position = 1 - fixed_position
        u = self._reflect_ranks(fixed_position, u)
        w = self._reflect_ranks(free_position, w)
        return self._reflect_ranks(free_position, self.family.conditional_ppf(self.tau, u, w))

    def build_block(
        self, layout: BlockLayout, marginals: Sequence[DiscretizedDistribution]
    ) -> Block:
        """Join two `marginals`, in the block's order, by this copula.

        Categorical inputs never have a fitted bivariate copula, so `layout.signs` is not used.
        """
        if self.family == GAUSSIAN:
            return EllipticalCopula(self.correlation_matrix).build_block(
                layout.input_indices, marginals
            )
        first, second = layout.variable_order
        copula = replace(self, is_reflected=(self.is_reflected[first], self.is_reflected[second]))
        return BivariateCopulaBlock(layout.input_indices, marginals, copula)

    def _reflect_ranks(self, position: int, ranks: np.ndarray) -> np.ndarray:
        """Reflect `ranks` if the variable at `position` is reflected, and clip them."""
        if self.is_reflected[position]:
            ranks = 1 - ranks
        return np.clip(ranks, MIN_RANK, 1 - MIN_RANK)


class _BivariateState(NamedTuple):
    """For each position, the ranks and their conditional cdf given the other position's ranks."""

    ranks: tuple[np.ndarray, np.ndarray]
    conditional_ranks: tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class BivariateCopulaBlock(ParametricBlock):
    """A `Block` of two `marginals` that are joined by a non-Gaussian `copula`."""

    input_indices: tuple[int, ...]
    marginals: Sequence[DiscretizedDistribution]
    copula: BivariateCopula

    @property
    def gaussian_correlation(self) -> None:
        return None

    def transform_uniform(self, uniform_samples: np.ndarray) -> BlockSample:
        """Apply the inverse Rosenblatt transform: draw u, and then v = h^-1(w | u)."""
        u, w = uniform_samples
        v = self.copula.invert_conditional_cdf(0, u, w)
        columns = [self.marginals[0].compute_quantiles(u), self.marginals[1].compute_quantiles(v)]
        conditional_ranks = (self.copula.compute_conditional_cdf(1, v, u), w)
        return BlockSample(columns, _BivariateState((u, v), conditional_ranks))

    def resample_conditional(
        self, sample_a: BlockSample, sample_b: BlockSample, fixed_positions: tuple[int, ...]
    ) -> list[np.ndarray]:
        position = fixed_positions[0]
        return self.sample_conditional({position: sample_a.columns[position]}, sample_b)

    def sample_conditional(
        self, fixed_values: Mapping[int, np.ndarray], base_sample: BlockSample
    ) -> list[np.ndarray]:
        if len(fixed_values) == 1:
            ((position, values),) = fixed_values.items()
            # The free input keeps its conditional rank, which is independent of the other's rank.
            uniforms = base_sample.state.ranks[position]
            w = base_sample.state.conditional_ranks[1 - position]
            ranks = sample_ranks(self.marginals[position], values, uniforms)
            free_ranks = self.copula.invert_conditional_cdf(position, ranks, w)
            free_values = self.marginals[1 - position].compute_quantiles(free_ranks)
            return [values, free_values] if position == 0 else [free_values, values]
        u = self.marginals[0].compute_ranks(fixed_values[0])
        v = self.marginals[1].compute_ranks(fixed_values[1])
        v_given_u = self.copula.compute_conditional_cdf(0, u, v)
        u_given_v = self.copula.compute_conditional_cdf(1, v, u)
        is_extreme = np.abs(np.array([v_given_u, u_given_v]) - 0.5) > 0.5 - MIN_TAIL_PROBABILITY
        is_impossible = is_extreme.all(axis=0)
        return [np.where(is_impossible, np.nan, fixed_values[position]) for position in (0, 1)]

    def replace_marginals(self, marginals: Sequence[DiscretizedDistribution]) -> Self:
        return replace(self, marginals=marginals)

"""The interface of a fitted copula, from which blocks and their posterior draws are built."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from salib_kernel.distributions.blocks import Block
from salib_kernel.distributions.marginal import DiscretizedDistribution


class BlockLayout(NamedTuple):
    """How the variables of a copula correspond to the inputs of a block.

    Attributes
    ----------
    input_indices
        The block's input indices, in increasing order.
    variable_order
        Shape (block inputs,): the copula's variable at each position of the block.
    signs
        Shape (block inputs,): -1 for a binary input whose two levels were swapped, and otherwise 1.
    """

    input_indices: tuple[int, ...]
    variable_order: np.ndarray
    signs: np.ndarray

    def reorder_matrix(self, matrix: np.ndarray) -> np.ndarray:
        """Permute the rows and columns of `matrix` from the copula's order to the block's."""
        return matrix[np.ix_(self.variable_order, self.variable_order)]

    def apply_signs(self, correlation: np.ndarray) -> np.ndarray:
        """Negate the correlations of the swapped inputs, in a matrix in the block's order."""
        return correlation * np.outer(self.signs, self.signs)

    def convert_correlation(self, correlation: np.ndarray) -> np.ndarray:
        """Convert a correlation matrix of the copula's variables to that of the block's inputs."""
        return self.apply_signs(self.reorder_matrix(correlation))


class CopulaPosterior(Protocol):
    """The posterior distribution of the copula of some dependent inputs."""

    @property
    def sample_size(self) -> float:
        """The effective number of independent observations."""

    @property
    def correlations(self) -> np.ndarray:
        """The correlation matrix of the Gaussian copula that is closest to the point estimate."""

    @property
    def misspecification_probability(self) -> float:
        """From 0 to 1: how close the goodness-of-fit test came to rejecting the copula."""

    def build_block(
        self, layout: BlockLayout, marginals: Sequence[DiscretizedDistribution]
    ) -> Block:
        """Join `marginals`, in the block's order, by the point estimate of the copula."""

    def sample_blocks(
        self,
        layout: BlockLayout,
        marginal_draws: Sequence[Sequence[DiscretizedDistribution]],
        rng: np.random.Generator,
    ) -> list[Block]:
        """Join each set of marginals in `marginal_draws` by one posterior draw of the copula."""

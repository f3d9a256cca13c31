"""The joint input distribution, as a product of mutually independent blocks of inputs.

An *input index* numbers an input among all the inputs. A *position* numbers it within its block.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from salib_kernel.distributions.marginal import DiscretizedDistribution


@dataclass(frozen=True, eq=False)
class BlockSample:
    """Points drawn from one block.

    Attributes
    ----------
    columns
        For each position, the values, of shape (points,).
    state
        The latent variables that the block needs for conditional sampling.
    """

    columns: list[np.ndarray]
    state: Any = None


class Block(Protocol):
    """The joint distribution of some inputs that are independent of all the others.

    A *parametric* block has marginals and a copula. An *empirical* block is defined by rows.
    """

    @property
    def input_indices(self) -> tuple[int, ...]:
        """The input index at each position, in increasing order."""

    @property
    def marginals(self) -> Sequence[DiscretizedDistribution] | None:
        """The marginal distribution at each position, or None for an empirical block."""

    @property
    def gaussian_correlation(self) -> np.ndarray | None:
        """The correlation matrix of the normal scores, or None if the copula is not Gaussian."""

    @property
    def clusters(self) -> np.ndarray | None:
        """The cluster label of each row, or None for a parametric block."""

    def transform_uniform(self, uniform_samples: np.ndarray, /) -> BlockSample:
        """Map `uniform_samples` of shape (block inputs, points) to draws from the block."""

    def resample_conditional(
        self, sample_a: BlockSample, sample_b: BlockSample, fixed_positions: tuple[int, ...], /
    ) -> list[np.ndarray]:
        """Keep some inputs of `sample_a`, and redraw the others given them, as in pick-freeze.

        Parameters
        ----------
        sample_a
            The sample that supplies the fixed inputs.
        sample_b
            An independent sample of the same size, which supplies the randomness.
        fixed_positions
            The positions to keep, in increasing order.

        Returns
        -------
        list of ndarray of shape (points,)
            One column for each position.
        """

    def sample_conditional(
        self, fixed_values: Mapping[int, np.ndarray], base_sample: BlockSample, /
    ) -> list[np.ndarray]:
        """Draw the other inputs given arbitrary values of some of them.

        Parameters
        ----------
        fixed_values
            The values to condition on, of shape (points,), by position.
        base_sample
            Supplies the randomness. For one sample, the result varies smoothly with `fixed_values`.

        Returns
        -------
        list of ndarray of shape (points,)
            One column for each position. A point is NaN if its fixed values are jointly impossible.
        """

    def sample_new_points(
        self, sample_a: BlockSample, sample_b: BlockSample, /
    ) -> list[np.ndarray]:
        """Turn two independent samples into one whose points are not copies of the block's rows."""

    def replace_marginals(self, marginals: Sequence[DiscretizedDistribution], /) -> Block:
        """Return a block with the same copula and other `marginals`. It must be parametric."""

    def select_rows(self, row_indices: np.ndarray, /) -> Block:
        """Return the block of only these rows. A parametric block returns itself."""

    def downweight_other_rows(self, is_selected: np.ndarray, /) -> Block:
        """Give unselected rows a negligible weight. A parametric block returns itself."""


class ParametricBlock:
    """The row operations of `Block`, for a block that has no rows."""

    @property
    def clusters(self) -> None:
        return None

    def sample_new_points(self, sample_a: BlockSample, sample_b: BlockSample) -> list[np.ndarray]:
        return sample_a.columns

    def select_rows(self, row_indices: np.ndarray) -> Self:
        return self

    def downweight_other_rows(self, is_selected: np.ndarray) -> Self:
        return self


@dataclass(frozen=True, eq=False)
class IndependentMarginal(ParametricBlock):
    """A `Block` of one input, which has the marginal `distribution`."""

    input_indices: tuple[int, ...]
    distribution: DiscretizedDistribution

    @property
    def marginals(self) -> list[DiscretizedDistribution]:
        return [self.distribution]

    @property
    def gaussian_correlation(self) -> np.ndarray:
        return np.eye(1)

    def transform_uniform(self, uniform_samples: np.ndarray) -> BlockSample:
        return BlockSample([self.distribution.compute_quantiles(uniform_samples[0])])

    def resample_conditional(
        self, sample_a: BlockSample, sample_b: BlockSample, fixed_positions: tuple[int, ...]
    ) -> list[np.ndarray]:
        return sample_a.columns if fixed_positions else sample_b.columns

    def sample_conditional(
        self, fixed_values: Mapping[int, np.ndarray], base_sample: BlockSample
    ) -> list[np.ndarray]:
        return [fixed_values[0]]

    def replace_marginals(self, marginals: Sequence[DiscretizedDistribution]) -> Self:
        return replace(self, distribution=marginals[0])


def sample_ranks(
    marginal: DiscretizedDistribution, values: np.ndarray, uniform_samples: np.ndarray
) -> np.ndarray:
    """Draw the rank of each of `values` uniformly within its mass: the distributional transform."""
    node_indices = np.searchsorted(marginal.nodes, values).clip(max=marginal.nodes.size - 1)
    return marginal.compute_ranks(values) + (uniform_samples - 0.5) * marginal.mass[node_indices]


def mask_impossible_points(
    columns: list[np.ndarray], is_impossible: np.ndarray
) -> list[np.ndarray]:
    """Return `columns` with NaN where `is_impossible`. They are copied only if necessary."""
    if not is_impossible.any():
        return columns
    return [np.where(is_impossible, np.nan, column) for column in columns]


@dataclass(frozen=True, eq=False)
class JointSample:
    """Points drawn from a `JointDistribution`.

    Attributes
    ----------
    columns
        For each input index, the values, of shape (points,). An input in no block is all zeros.
    block_samples
        The sample of each block.
    """

    columns: list[np.ndarray]
    block_samples: list[BlockSample]


@dataclass(frozen=True, eq=False)
class JointDistribution:
    """A product of independent blocks.

    Attributes
    ----------
    input_count
        The number of inputs, including any that are in none of `blocks`.
    blocks
        Blocks with disjoint inputs.
    """

    input_count: int
    blocks: Sequence[Block]

    @property
    def input_indices(self) -> list[int]:
        """The indices of the inputs that are in a block, in increasing order."""
        return sorted(index for block in self.blocks for index in block.input_indices)

    @property
    def independent_marginals(self) -> dict[int, DiscretizedDistribution]:
        """The marginal distribution of each input that forms a block alone, by input index."""
        return {
            block.input_indices[0]: block.marginals[0]
            for block in self.blocks
            if len(block.input_indices) == 1 and block.marginals is not None
        }

    def select_blocks(self, input_indices: Collection[int]) -> JointDistribution:
        """Marginalize to the blocks that contain any of `input_indices`."""
        blocks = [
            block
            for block in self.blocks
            if any(index in input_indices for index in block.input_indices)
        ]
        return replace(self, blocks=blocks)

    def get_marginal(self, input_index: int) -> DiscretizedDistribution | None:
        """Return the marginal distribution of one input, or None if its block is empirical."""
        block = self.select_blocks([input_index]).blocks[0]
        if block.marginals is None:
            return None
        return block.marginals[block.input_indices.index(input_index)]

    def transform_uniform(self, uniform_samples: np.ndarray) -> JointSample:
        """Map uniform samples to draws from the distribution.

        Parameters
        ----------
        uniform_samples
            Shape (inputs, points), with one row for each of `input_indices`. An input uses the same
            row whichever block it is in, so distributions are compared on common random numbers.
        """
        row_by_input = {index: row for row, index in enumerate(self.input_indices)}
        block_samples = []
        for block in self.blocks:
            rows = [row_by_input[index] for index in block.input_indices]
            block_samples.append(block.transform_uniform(uniform_samples[rows]))
        block_columns = [sample.columns for sample in block_samples]
        columns = self._assemble_columns(block_columns, uniform_samples.shape[1])
        return JointSample(columns, block_samples)

    def resample_conditional(
        self, sample_a: JointSample, sample_b: JointSample, fixed_inputs: Collection[int]
    ) -> list[np.ndarray]:
        """Keep the `fixed_inputs` of `sample_a`, and redraw the others given them.

        See `Block.resample_conditional`. The result has one column for each input index. A column
        that is taken from either sample is the same array object, so callers can cache by identity.
        """
        block_columns = []
        samples = zip(self.blocks, sample_a.block_samples, sample_b.block_samples, strict=True)
        for block, block_a, block_b in samples:
            fixed_positions = tuple(
                position
                for position, index in enumerate(block.input_indices)
                if index in fixed_inputs
            )
            if len(fixed_positions) == len(block.input_indices):
                block_columns.append(block_a.columns)
            elif fixed_positions:
                block_columns.append(block.resample_conditional(block_a, block_b, fixed_positions))
            else:
                block_columns.append(block_b.columns)
        return self._assemble_columns(block_columns, len(sample_a.columns[0]))

    def sample_conditional(
        self, fixed_values: Mapping[int, np.ndarray], base_sample: JointSample
    ) -> list[np.ndarray]:
        """Draw the other inputs given `fixed_values`, whose keys are input indices.

        See `Block.sample_conditional`. The result has one column for each input index.
        """
        block_columns = []
        for block, block_sample in zip(self.blocks, base_sample.block_samples, strict=True):
            values_by_position = {
                position: fixed_values[index]
                for position, index in enumerate(block.input_indices)
                if index in fixed_values
            }
            if values_by_position:
                block_columns.append(block.sample_conditional(values_by_position, block_sample))
            else:
                block_columns.append(block_sample.columns)
        return self._assemble_columns(block_columns, len(base_sample.columns[0]))

    def sample_new_points(self, sample_a: JointSample, sample_b: JointSample) -> list[np.ndarray]:
        """Apply `Block.sample_new_points` to each block, and return one column for each input."""
        samples = zip(self.blocks, sample_a.block_samples, sample_b.block_samples, strict=True)
        block_columns = [
            block.sample_new_points(block_a, block_b) for block, block_a, block_b in samples
        ]
        return self._assemble_columns(block_columns, len(sample_a.columns[0]))

    def _assemble_columns(
        self, block_columns: Sequence[Sequence[np.ndarray]], point_count: int
    ) -> list[np.ndarray]:
        """Arrange the columns of all blocks by input index, with zeros for the other inputs."""
        columns = [np.zeros(point_count)] * self.input_count
        for block, columns_by_position in zip(self.blocks, block_columns, strict=True):
            for index, column in zip(block.input_indices, columns_by_position, strict=True):
                columns[index] = column
        return columns

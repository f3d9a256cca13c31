"""A joint distribution restricted to a region, and represented by points that lie inside it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from salib_kernel.distributions.blocks import BlockSample
from salib_kernel.distributions.donors import NEIGHBOR_COUNT, DonorPool
from salib_kernel.distributions.empirical import EmpiricalJoint

# Given at most this many inputs, the nearest of thousands of points is as good as an exact draw.
MAX_NEIGHBOR_CONDITIONING_INPUTS = 2
# Rejection sampling stops after this many rounds, or at a lower acceptance rate than this.
MAX_REJECTION_ROUNDS = 12
MIN_ACCEPTANCE_RATE = 0.05

type ProposalFunction = Callable[
    [np.ndarray, list[int], np.random.Generator], tuple[np.ndarray, np.ndarray]
]
"""Takes points of shape (inputs, points) and the inputs to hold fixed. Returns the points with the
other inputs redrawn from the unrestricted distribution, and whether each lies in the region."""


class RegionReplicates(NamedTuple):
    """Samples of the replicates of a region, for one source of error.

    The spread of an estimate over `samples`, times `scale`, is a standard error. Each sample has
    shape (inputs, points).
    """

    scale: float
    samples: Sequence[np.ndarray]


@dataclass(frozen=True, eq=False)
class AcceptedSamples:
    """The outcome of rejection sampling from a region of the input space.

    Attributes
    ----------
    input_indices
        The inputs whose distribution the region changes.
    points
        Shape (inputs, points). The accepted points.
    replicates
        Smaller samples of the region under each source of error.
    propose
        Draws further candidates, given some inputs.
    """

    input_indices: Sequence[int]
    points: np.ndarray
    replicates: Sequence[RegionReplicates]
    propose: ProposalFunction


@dataclass(frozen=True, eq=False, kw_only=True)
class TruncatedJoint(EmpiricalJoint):
    """The empirical distribution of `accepted` points, with exact conditional draws.

    Given several inputs no accepted point is near, so the others are drawn by rejection sampling.
    So are those of a nested sample, which repeats each point more often than it has donors. Only
    the points for which that fails take the values of a neighbor.
    """

    accepted: AcceptedSamples

    def resample_conditional(
        self, sample_a: BlockSample, sample_b: BlockSample, conditioning_inputs: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Return `sample_a` with all but the positions `conditioning_inputs` redrawn given them."""
        point_indices = sample_a.state[0]
        is_nested = point_indices.size > NEIGHBOR_COUNT * np.unique(point_indices).size
        if len(conditioning_inputs) <= MAX_NEIGHBOR_CONDITIONING_INPUTS and not is_nested:
            return super().resample_conditional(sample_a, sample_b, conditioning_inputs)
        points = self.accepted.points[:, point_indices]
        fixed_inputs = [self.input_indices[position] for position in conditioning_inputs]
        rng = np.random.default_rng(point_indices.size + point_indices[0])
        pending = np.arange(point_indices.size)
        for _ in range(MAX_REJECTION_ROUNDS):
            candidates, is_inside = self.accepted.propose(points[:, pending], fixed_inputs, rng)
            points[:, pending[is_inside]] = candidates[:, is_inside]
            pending = pending[~is_inside]
            if not pending.size or is_inside.mean() < MIN_ACCEPTANCE_RATE:
                break
        if pending.size:
            points[np.array(self.input_indices)[:, None], pending] = super().resample_conditional(
                _select_points(sample_a, pending),
                _select_points(sample_b, pending),
                conditioning_inputs,
            )
        return [
            sample_a.columns[position] if position in conditioning_inputs else points[index]
            for position, index in enumerate(self.input_indices)
        ]

    def _select_donors(
        self, pool: DonorPool, recipients: np.ndarray, uniform_samples: np.ndarray
    ) -> np.ndarray:
        """Exclude each recipient, since the accepted points are only a sample of the region."""
        return pool.select_other_donors(recipients, uniform_samples)


@dataclass(frozen=True, eq=False)
class CoupledEmpiricalJoint(EmpiricalJoint):
    """An empirical distribution that draws its rows by position.

    Replicates that share most of their rows then share most of their draws: common random numbers.
    """

    def transform_uniform(self, uniform_samples: np.ndarray) -> BlockSample:
        """Map `uniform_samples`, of shape (inputs, points), to rows of the block."""
        row_indices = (uniform_samples[0] * self.values.shape[1]).astype(np.intp)
        columns = list(self.values.take(row_indices, axis=1))
        return BlockSample(columns, (row_indices, uniform_samples[0]))


def _select_points(sample: BlockSample, point_indices: np.ndarray) -> BlockSample:
    """Return the points `point_indices` of a sample of an empirical block."""
    return BlockSample(
        [column[point_indices] for column in sample.columns],
        [values[point_indices] for values in sample.state],
    )

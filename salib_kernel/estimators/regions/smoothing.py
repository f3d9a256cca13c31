r"""A smoothed bootstrap of the empirical blocks, so that no box fits the gaps between their rows.

A point x of such a block is a copy of one of n rows. With two random rows :math:`x_j` and
:math:`x_k` among its nearest, its continuous inputs become

.. math:: \mu + c \, (x + h (x_j - x_k) - \mu), \qquad h = 1.8 \, n^{-1/4}

Here :math:`\mu` is their mean, and c restores their total standardized variance. That keeps a
linear constraint, such as a constant sum, and follows a curved one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy import spatial

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.surrogates.conditional_distribution import MAX_NOISE_ROWS
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.inputs import get_input_values

# With these, the density of a box in 80 compositional rows is overstated by a sixth as much. Twice
# the neighbors blur the distribution, and the intervals of the coverage then miss too often.
NEIGHBOR_COUNT = 9  # a point's own row is one of them
BANDWIDTH_FACTOR = 1.8


@dataclass(frozen=True, eq=False)
class BlockSmoother:
    """The smoother of one block.

    Attributes
    ----------
    input_indices, is_continuous
        The inputs of the block, and whether each is smoothed.
    mean, scale
        Shape (inputs,). Their means and standard deviations.
    tree
        The distinct rows, standardized.
    bandwidth, shrinkage
        The factors h and c.
    """

    input_indices: Sequence[int]
    is_continuous: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    tree: spatial.KDTree
    bandwidth: float
    shrinkage: float

    @classmethod
    def from_fit(cls, fit: SurrogateFit, input_indices: Sequence[int]) -> Self:
        """Return the smoother of the block with these `input_indices`, from the rows of `fit`."""
        inputs = [fit.target.inputs[index] for index in input_indices]
        is_continuous = np.array([entry.kind == "continuous" for entry in inputs])
        columns = get_input_values(inputs, fit.training.train_indices[:MAX_NOISE_ROWS])
        rows = np.unique(np.transpose(columns), axis=0)
        mean = rows.mean(axis=0)
        scale = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        tree = spatial.KDTree((rows - mean) / scale)
        bandwidth = BANDWIDTH_FACTOR * fit.design.effective_sample_size**-0.25
        local_variances = tree.data[_find_neighbors(tree, tree.data)].var(axis=1)
        added_variance = 2 * bandwidth**2 * local_variances[:, is_continuous].mean()
        shrinkage = (1 + added_variance) ** -0.5
        return cls(input_indices, is_continuous, mean, scale, tree, bandwidth, shrinkage)

    def smooth_points(
        self, columns: Sequence[np.ndarray], rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return `columns` with the block smoothed. A step ends at the edge of the rows' range."""
        values = np.transpose([columns[index] for index in self.input_indices])
        points = (values - self.mean) / self.scale
        distinct_points, inverse = np.unique(points, axis=0, return_inverse=True)
        neighbors = _find_neighbors(self.tree, distinct_points)
        choices = rng.integers(neighbors.shape[1], size=(2, len(points)))
        first, second = self.tree.data[neighbors[inverse, choices]]
        steps = self.shrinkage * (points + self.bandwidth * (first - second)) - points
        steps *= self.is_continuous
        distances = np.where(steps > 0, self.tree.maxes - points, points - self.tree.mins)
        overshoots = np.abs(steps) / distances.clip(1e-12)
        values = values + self.scale * steps / overshoots.max(axis=1, keepdims=True, initial=1)
        smoothed = dict(zip(self.input_indices, values.T, strict=True))
        return [smoothed.get(index, column) for index, column in enumerate(columns)]


def list_block_smoothers(fit: SurrogateFit, distribution: JointDistribution) -> list[BlockSmoother]:
    """Return a smoother for each empirical block of `distribution` that has a continuous input."""
    return [
        BlockSmoother.from_fit(fit, block.input_indices)
        for block in distribution.blocks
        if block.clusters is not None
        and any(fit.target.inputs[index].kind == "continuous" for index in block.input_indices)
    ]


def _find_neighbors(tree: spatial.KDTree, points: np.ndarray) -> np.ndarray:
    """Return the indices of the nearest rows to each of `points`, as (points, neighbors)."""
    return tree.query(points, k=range(1, min(NEIGHBOR_COUNT, tree.n) + 1))[1]

"""Axis-aligned boxes, and the binned sample of the input distribution on which they are sought."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

# The bins of a numeric input. Half are quantiles of the event, so a bound is within 0.8% of it.
MAX_BIN_COUNT = 256


class Restriction(NamedTuple):
    """The values of one input in a box: a closed range, and the codes of any `levels`."""

    lower: float = -np.inf
    upper: float = np.inf
    levels: np.ndarray | None = None

    def contains_values(self, values: np.ndarray) -> np.ndarray:
        """Return whether each of `values` is in the box."""
        if self.levels is not None:
            return np.isin(values, self.levels)
        return (self.lower <= values) & (values <= self.upper)


type Box = Mapping[int, Restriction]
"""The restriction of each restricted input, by input index."""

type BinnedBox = dict[int, np.ndarray]
"""For each restricted input, whether each of its bins is in the box."""


def find_points_in_boxes(boxes: Sequence[Box], columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return whether each point is in each box and then in their union, as (boxes + 1, points)."""
    is_inside = np.ones((len(boxes), len(columns[0])), bool)
    for position, box in enumerate(boxes):
        for index, restriction in box.items():
            is_inside[position] &= restriction.contains_values(columns[index])
    return np.vstack([is_inside, is_inside.any(axis=0)])


@dataclass(frozen=True, eq=False)
class BinnedInput:
    """The `values` of one input at the points of a sample, and their `bins`. Both are (points,)."""

    values: np.ndarray
    bins: np.ndarray
    bin_count: int
    is_categorical: bool

    @classmethod
    def from_values(cls, values: np.ndarray, weights: np.ndarray, is_categorical: bool) -> Self:
        """Give each level a bin, or else bin `values` at their quantiles under `weights`."""
        edges = np.unique(values)
        if not is_categorical and edges.size > MAX_BIN_COUNT:
            levels = np.arange(MAX_BIN_COUNT) / MAX_BIN_COUNT
            edges = np.unique(np.quantile(values, levels, weights=weights, method="inverted_cdf"))
        return cls(values, np.searchsorted(edges[1:], values, "right"), edges.size, is_categorical)

    def sum_by_bin(self, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Sum the `weights` of the `points`, which are indices, in each bin."""
        return np.bincount(self.bins[points], weights[points], self.bin_count)

    def count_bounds(self, is_allowed: np.ndarray) -> int:
        """Return the number of finite bounds of the bins `is_allowed`. A set of levels has one."""
        if self.is_categorical:
            return int(not is_allowed.all())
        return int(not is_allowed[0]) + int(not is_allowed[-1])

    def to_restriction(self, is_allowed: np.ndarray) -> Restriction:
        """Return the values of the bins `is_allowed`, unbounded where they include an end bin."""
        values = self.values[is_allowed[self.bins]]
        if self.is_categorical:
            return Restriction(levels=np.unique(values))
        return Restriction(
            lower=-np.inf if is_allowed[0] else float(values.min()),
            upper=np.inf if is_allowed[-1] else float(values.max()),
        )


@dataclass(frozen=True, eq=False)
class BinnedSample:
    """Weighted points of the input distribution.

    Attributes
    ----------
    inputs
        The inputs that a box may restrict, by input index.
    weights
        Shape (points,). The probability mass of each point.
    event_weights
        Shape (points,). That times the conditional probability of the event.
    """

    inputs: Mapping[int, BinnedInput]
    weights: np.ndarray
    event_weights: np.ndarray

    def count_violations(self, box: BinnedBox) -> np.ndarray:
        """Return the number of inputs in which each point is outside `box`, as (points,)."""
        counts = np.zeros(self.weights.size, np.int16)
        for index, is_allowed in box.items():
            counts += ~is_allowed[self.inputs[index].bins]
        return counts

    def compute_masses(self, box: BinnedBox) -> tuple[float, float]:
        """Return the probability of `box`, and that of the event and `box`."""
        is_inside = self.count_violations(box) == 0
        return float(self.weights @ is_inside), float(self.event_weights @ is_inside)

    def remove_points(self, box: BinnedBox) -> BinnedSample:
        """Return the sample in which the points of `box` have no weight."""
        is_outside = self.count_violations(box) > 0
        return BinnedSample(self.inputs, self.weights * is_outside, self.event_weights * is_outside)

    def to_box(self, box: BinnedBox) -> Box:
        """Convert the bins of `box` to values."""
        return {index: self.inputs[index].to_restriction(bins) for index, bins in box.items()}

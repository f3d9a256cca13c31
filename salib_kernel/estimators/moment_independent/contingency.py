"""Simulated contingency tables of each input by the output, from which delta and PAWN follow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.marginal import locate_bins
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.moment_independent.distances import BIN_AXIS, CELL_AXIS
from salib_kernel.estimators.moment_independent.output_block import Simulation
from salib_kernel.estimators.monte_carlo.importance import PILOT_SAMPLE_SIZE
from salib_kernel.surrogates.fit import SurrogateFit

# Each half of a table is limited to this many values: its points times the inputs.
MAX_VALUE_COUNT = 1 << 21
# That limit never reduces a half to fewer points than this.
MIN_POINT_COUNT = 1 << 12


class TableSize(NamedTuple):
    """The resolution of a contingency table.

    Attributes
    ----------
    point_count
        The largest number of points in each half. A power of two.
    cell_count
        The number of equiprobable cells of a continuous input.
    bin_count
        The number of equiprobable bins of the output.
    """

    point_count: int
    cell_count: int
    bin_count: int


@dataclass(frozen=True, eq=False)
class ContingencyTable:
    """Counts of simulated points, by the cell of an input and the bin of the output.

    Attributes
    ----------
    counts
        Shape (2 halves, functions, cells, bins). The halves are independent.
    input_kind
        The kind of the input. A group of inputs counts as "categorical".
    """

    counts: np.ndarray
    input_kind: str

    @property
    def is_ordered(self) -> bool:
        """Whether adjacent cells hold adjacent values of the input."""
        return self.input_kind != "categorical"

    def halve_resolution(self) -> ContingencyTable:
        """Merge adjacent pairs of bins, and also of cells if the input is continuous."""
        counts = _merge_adjacent_pairs(self.counts, BIN_AXIS)
        if self.input_kind == "continuous":
            counts = _merge_adjacent_pairs(counts, CELL_AXIS)
        return ContingencyTable(counts, self.input_kind)


def iter_contingency_tables(
    fit: SurrogateFit,
    simulate: Simulation,
    distribution: JointDistribution,
    inputs_by_group: Mapping[int, list[int]],
    size: TableSize,
) -> Iterator[tuple[int, ContingencyTable]]:
    """Simulate the output, and yield the index and the table of each reported input.

    A continuous input has equiprobable cells, and any other has one cell for each of its values.
    All single inputs share one sample. A group of inputs has no axis to divide, so each of its
    cells is one point of the group, given which the other inputs are resampled.

    Parameters
    ----------
    fit
        The fit, which holds the inputs.
    simulate
        Gives the outputs.
    distribution
        The joint distribution of the inputs.
    inputs_by_group
        The input indices of each reported input.
    size
        The resolution of the tables.
    """
    input_count = len(distribution.input_indices)
    point_count = size.point_count
    while point_count * input_count > MAX_VALUE_COUNT and point_count > MIN_POINT_COUNT:
        point_count //= 2
    # Each half is a separately scrambled Sobol' sequence, whose last coordinate draws the noise.
    halves = [next(iter_sobol_points(input_count + 1, point_count, seed)) for seed in (0, 1)]
    uniform_samples = np.hstack(halves)
    sample = distribution.transform_uniform(uniform_samples[:-1])

    def simulate_bins(columns: list[np.ndarray]) -> np.ndarray:
        return assign_equiprobable_bins(simulate(columns, uniform_samples[-1]), size.bin_count)

    shared_bins = simulate_bins(sample.columns)
    for group, input_indices in inputs_by_group.items():
        if len(input_indices) > 1:
            kind = "categorical"
            cell_count = 1 << size.cell_count.bit_length()  # the next power of two
            cells = np.tile(np.arange(point_count) * cell_count // point_count, 2)
            cell_points = next(iter_sobol_points(input_count, cell_count, seed=2))
            fixed_sample = distribution.transform_uniform(cell_points[:, cells])
            columns = distribution.resample_conditional(fixed_sample, sample, input_indices)
            bins = simulate_bins(columns)
        else:
            surrogate_input = fit.target.inputs[input_indices[0]]
            kind = surrogate_input.kind
            x = sample.columns[input_indices[0]]
            if kind == "continuous":
                levels = np.arange(1, size.cell_count) / size.cell_count
                edges = np.quantile(x[:PILOT_SAMPLE_SIZE], levels)
            else:
                edges = surrogate_input.distribution.nodes[1:]
            cells = locate_bins(edges, x)
            bins = shared_bins
        yield group, ContingencyTable(count_points(cells, bins, size.bin_count), kind)


def assign_equiprobable_bins(y: np.ndarray, bin_count: int) -> np.ndarray:
    """Bin each row of `y`, of shape (functions, points), by its midranks.

    Tied values share a bin, so a value with a large point mass gets a bin to itself.
    """
    bins = np.empty(y.shape, np.int16)
    boundary_ranks = np.arange(1, bin_count) * y.shape[1] / bin_count
    for values, sorted_values, row in zip(y, np.sort(y, axis=1), bins, strict=True):
        # The value at a boundary, with its ties, starts the next bin if their midrank reaches it.
        edges = sorted_values[boundary_ranks.astype(np.intp)]
        rank_sums = sorted_values.searchsorted(edges) + sorted_values.searchsorted(edges, "right")
        edges = np.where(rank_sums >= 2 * boundary_ranks, edges, np.nextafter(edges, np.inf))
        row[:] = locate_bins(edges.astype(float), values, np.int16)
    return bins


def count_points(cells: np.ndarray, bins: np.ndarray, bin_count: int) -> np.ndarray:
    """Cross-tabulate the first and the second half of the points.

    Parameters
    ----------
    cells
        Shape (points,). The input's cell at each point.
    bins
        Shape (functions, points). The output's bin, below `bin_count`.

    Returns
    -------
    numpy.ndarray
        Shape (2, functions, cells, bins).
    """
    cell_count = int(cells.max()) + 1
    half_indices = np.arange(cells.size) * 2 // cells.size
    offsets = (half_indices * cell_count + cells) * bin_count
    counts = np.empty((2, len(bins), cell_count, bin_count), np.float32)
    for index, function_bins in enumerate(bins):
        flat_counts = np.bincount(offsets + function_bins, minlength=2 * cell_count * bin_count)
        counts[:, index] = flat_counts.reshape(2, cell_count, bin_count)
    return counts


def _merge_adjacent_pairs(counts: np.ndarray, axis: int) -> np.ndarray:
    """Sum each pair of adjacent entries along `axis`. `np.add.reduceat` is ten times slower."""
    entries = counts.swapaxes(axis, -1)
    merged = entries[..., ::2].copy(order="K")
    merged[..., : entries.shape[-1] // 2] += entries[..., 1::2]
    return merged.swapaxes(axis, -1)

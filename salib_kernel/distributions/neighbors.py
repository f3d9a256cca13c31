"""Nearest-neighbor search among the rows of an empirical block, by their fixed inputs."""

from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from salib_kernel.distributions.empirical_rows import label_distinct_points
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.regression import MAX_FIT_ROWS, ConditionalRegression

# Up to this many continuous fixed inputs, the search uses all their coordinates.
MAX_UNPROJECTED_INPUTS = 3
# With more, no row is near in all of them. The regression then accounts for most of the dependence,
# and the search uses this many principal components.
COMPONENT_COUNT = 1
# The same if only one input is free. Total indices depend on that case, so its search is finer.
SINGLE_FREE_COMPONENT_COUNT = 6
# The number of rows on which distances and correlations between neighbors are estimated.
PROBE_ROW_COUNT = 512
# A point is outside the support if its distance to the rows exceeds this multiple of the 99th
# percentile of the rows' nearest-neighbor distances.
MAX_DISTANCE_RATIO = 1.5


def detect_distant_points(tree: Any, points: np.ndarray, probe_count: int) -> np.ndarray:
    """Return whether each of `points`, of shape (points, dimensions), is outside the support.

    The support is that of the rows in the `KDTree`, whose spacing the first `probe_count` measure.
    """
    # The nearest point to a row is the row itself, so take the second nearest.
    row_distances = tree.query(tree.data[:probe_count], k=2)[0][:, 1]
    return tree.query(points)[0] > MAX_DISTANCE_RATIO * np.quantile(row_distances, 0.99) + 1e-9


class NeighborSearch:
    """The rows of a block, as points in a metric space of their fixed inputs.

    Attributes
    ----------
    regression
        The regression of the free inputs on the fixed ones.
    rows, fixed_positions, free_positions
        Those of `regression`.
    """

    def __init__(self, regression: ConditionalRegression) -> None:
        self.regression = regression
        self.rows = regression.rows
        self.fixed_positions = regression.fixed_positions
        self.free_positions = regression.free_positions

    @cached_property
    def row_coordinates(self) -> np.ndarray:
        """Shape (dimensions, rows): the rows in the search space."""
        embeddings = [self.rows.embeddings[position] for position in self.fixed_positions]
        return self._project_embeddings(embeddings, self.regression.fitted_values)

    def find_neighbors(self, row_indices: np.ndarray, count: int) -> np.ndarray:
        """Return the approximate `count` nearest rows of each of `row_indices`, itself included.

        The result has shape (row_indices, count), with the nearest row first.
        """
        if len(self.row_coordinates) > 1:
            return self._tree.query(self._tree.data[row_indices], k=count, eps=0.5)[1]
        # On a line they lie in a window of the sorted rows, which is three times as fast to search.
        (x,) = self.row_coordinates
        order, ranks = self._line_order
        width = min(2 * count - 1, x.size)
        starts = (ranks[row_indices] - count + 1).clip(0, x.size - width)
        windows = order[starts[:, None] + np.arange(width)]
        distances = np.abs(x[windows] - x[row_indices, None])
        return np.take_along_axis(windows, np.argsort(distances, kind="stable")[:, :count], axis=1)

    def select_nearest_candidates(
        self,
        fixed_values: np.ndarray,
        uniform_samples: np.ndarray,
        candidate_count: int,
        row_mass: np.ndarray,
    ) -> np.ndarray:
        """Draw a few candidate rows for each point, and select the nearest one.

        The candidates are drawn among the rows that match the point in every fixed input that is
        not continuous, or among all rows if none matches.

        Parameters
        ----------
        fixed_values
            Shape (fixed inputs, points).
        uniform_samples
            Shape (points,): the start of each point's golden-ratio sequence of candidates.
        candidate_count
            The number of candidates for each point.
        row_mass
            Shape (rows,): the probability of each row.

        Returns
        -------
        ndarray of shape (points,)
            Row indices.
        """
        is_discrete = [self.rows.kinds[index] != "continuous" for index in self.fixed_positions]
        row_levels = self.rows.values[self.fixed_positions][is_discrete]
        cells = label_distinct_points(np.c_[row_levels, fixed_values[is_discrete]])
        row_cells = cells[: row_mass.size]
        point_cells = cells[row_mass.size :]

        # With the rows sorted by cell, each cell is an interval of the probability scale.
        row_order = np.argsort(row_cells, kind="stable")
        row_distribution = DiscretizedDistribution(row_order, row_mass[row_order])
        cell_mass = np.bincount(row_cells, weights=row_mass, minlength=cells.max() + 1)
        interval_widths = np.where(cell_mass, cell_mass, 1)[point_cells]
        interval_starts = np.where(cell_mass, np.cumsum(cell_mass) - cell_mass, 0)[point_cells]

        point_coordinates = self._compute_coordinates(fixed_values)
        nearest_rows = np.zeros(uniform_samples.size, np.intp)
        min_distances = np.full(uniform_samples.size, np.inf)
        for offset in (5**0.5 - 1) / 2 * np.arange(candidate_count):
            ranks = interval_starts + interval_widths * ((uniform_samples + offset) % 1)
            candidates = row_distribution.compute_quantiles(ranks)
            differences = self.row_coordinates.take(candidates, axis=1) - point_coordinates
            squared_distances = (differences**2).sum(axis=0)
            nearest_rows = np.where(squared_distances < min_distances, candidates, nearest_rows)
            min_distances = np.minimum(squared_distances, min_distances)
        return nearest_rows

    def detect_unsupported_points(self, fixed_values: np.ndarray) -> np.ndarray:
        """Find the points that are far from every row. Any value of a single input is accepted.

        Parameters
        ----------
        fixed_values
            Shape (fixed inputs, points).

        Returns
        -------
        ndarray of shape (points,)
            Whether each point is outside the support.
        """
        if len(self.fixed_positions) < 2 or not fixed_values.size:
            return np.zeros(fixed_values.shape[1], bool)
        labels = label_distinct_points(fixed_values)
        _, distinct_indices, inverse = np.unique(labels, return_index=True, return_inverse=True)
        points = self._compute_coordinates(fixed_values[:, distinct_indices]).T
        return detect_distant_points(self._tree, points, PROBE_ROW_COUNT)[inverse]

    @cached_property
    def _line_order(self) -> tuple[np.ndarray, np.ndarray]:
        """The row indices sorted by their first coordinate, and the inverse permutation."""
        order = np.argsort(self.row_coordinates[0], kind="stable")
        return order, np.argsort(order)

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self.row_coordinates.T, leafsize=24, compact_nodes=False, balanced_tree=False)

    def _compute_coordinates(self, fixed_values: np.ndarray) -> np.ndarray:
        """Map `fixed_values` of shape (fixed inputs, points) to shape (dimensions, points)."""
        embeddings = [
            self.rows.embed_values(position, values)
            for position, values in zip(self.fixed_positions, fixed_values, strict=True)
        ]
        return self._project_embeddings(embeddings, self.regression.predict_responses(fixed_values))

    def _project_embeddings(
        self, embeddings: list[np.ndarray], predictions: np.ndarray
    ) -> np.ndarray:
        """Stack the `embeddings`, and apply `_projection` to them and the `predictions`, if any."""
        coordinates = np.concatenate(embeddings)
        if self._projection is None:
            return coordinates
        return self._projection @ np.vstack([coordinates, predictions])

    @cached_property
    def _projection(self) -> np.ndarray | None:
        """The principal components of the embeddings and the regression's predictions.

        The predictions have a large weight, so that the components favor the directions on which
        the free inputs depend. The shape is (dimensions, coordinates + free inputs). It is None if
        the search uses all the coordinates.
        """
        rows = self.rows
        free_count = len(self.free_positions)
        component_count = COMPONENT_COUNT if free_count > 1 else SINGLE_FREE_COMPONENT_COUNT
        fixed_kinds = [rows.kinds[position] for position in self.fixed_positions]
        continuous_count = fixed_kinds.count("continuous")
        if not free_count or continuous_count <= max(component_count, MAX_UNPROJECTED_INPUTS):
            return None

        embeddings = [rows.embeddings[index][:, :MAX_FIT_ROWS] for index in self.fixed_positions]
        features = np.concatenate([*embeddings, self.regression.fitted_values[:, :MAX_FIT_ROWS]])
        coordinate_count = len(features) - free_count
        # A prediction's unit is a third of the residual standard deviation, with a floor that keeps
        # the weight of an exact fit finite.
        residual_sd = self.regression.residuals[:, :MAX_FIT_ROWS].std(axis=1)
        prediction_scales = residual_sd + 0.1 * rows.standard_deviations[self.free_positions]
        weights = np.concatenate([np.ones(coordinate_count), 3 / prediction_scales])
        features = (features - features.mean(axis=1, keepdims=True)) * weights[:, None]
        # Each coordinate of an input that is not continuous adds a component.
        component_count += coordinate_count - continuous_count
        eigenvectors = np.linalg.eigh(features @ features.T).eigenvectors
        return eigenvectors[:, -component_count:].T * weights

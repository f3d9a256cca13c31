"""Exact kernel sums over the pairs of neighbors that a k-d tree finds."""

import numpy as np
from scipy.spatial import KDTree

from salib_kernel.kernels import Radial


class PairSums:
    """Kernel sums over each point's neighbors, with reflection in the faces of a box.

    K_ij is the kernel summed over point j and all of its mirror images. Time and memory are
    proportional to the number of pairs within `max_bandwidth`. `GridSums` has the same methods.

    Parameters
    ----------
    points
        Shape (n, d).
    box
        Shape (d, 2). The points are reflected in its finite faces.
    max_bandwidth
        The largest bandwidth of any kernel that will be summed.

    Attributes
    ----------
    min_bandwidth
        The smallest usable bandwidth, which is 0 for exact sums.
    """

    min_bandwidth = 0.0

    def __init__(self, points: np.ndarray, box: np.ndarray, max_bandwidth: float) -> None:
        self._point_count = len(points)
        neighbor_pairs = KDTree(points).query_pairs(max_bandwidth, output_type="ndarray")
        # The first n pairs join each point to itself, so that its own images are found too.
        point_indices = np.arange(self._point_count)
        first = np.concatenate([point_indices, neighbor_pairs[:, 0]])
        second = np.concatenate([point_indices, neighbor_pairs[:, 1]])
        self._first_points = first[self._point_count :]
        self._second_points = second[self._point_count :]
        self._distances, self._pair_indices = _compute_image_distances(
            points, box, first, second, max_bandwidth
        )

    def compute_kernel_moments(self, kernel: Radial) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of K_ij and of K_ij^2 over j != i, each with shape (n,)."""
        _, pair_weights = self._evaluate_kernel(kernel)
        squared_weights = pair_weights * pair_weights
        kernel_sum = self._sum_by_point(pair_weights, pair_weights)
        squared_sum = self._sum_by_point(squared_weights, squared_weights)
        return kernel_sum, squared_sum

    def smooth_values(self, kernel: Radial, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the sum of K_ij * values[j] over j != i, and the term j = i; shapes (n,)."""
        self_weights, pair_weights = self._evaluate_kernel(kernel)
        neighbor_sum = self._sum_by_point(
            pair_weights * values[self._second_points], pair_weights * values[self._first_points]
        )
        return neighbor_sum, self_weights * values

    def compute_binning_correction(self, kernel: Radial) -> np.ndarray:
        """Return ones, since the sums are evaluated at the points themselves."""
        return np.ones(self._point_count)

    def _evaluate_kernel(self, kernel: Radial) -> tuple[np.ndarray, np.ndarray]:
        """Return K_ii for each point, and K_ij for each pair of distinct points."""
        in_support = np.flatnonzero(self._distances < kernel.bandwidth)
        image_weights = np.polyval(kernel.coefficients[::-1], self._distances[in_support])
        pair_count = self._point_count + self._first_points.size
        weights = np.bincount(self._pair_indices[in_support], image_weights, minlength=pair_count)
        return weights[: self._point_count], weights[self._point_count :]

    def _sum_by_point(self, first_terms: np.ndarray, second_terms: np.ndarray) -> np.ndarray:
        """Add each pair's `first_terms` to its first point, and `second_terms` to its second."""
        first_sums = np.bincount(self._first_points, first_terms, minlength=self._point_count)
        second_sums = np.bincount(self._second_points, second_terms, minlength=self._point_count)
        # np.bincount returns integers if there is no pair.
        return (first_sums + second_sums).astype(float, copy=False)


def _compute_image_distances(
    points: np.ndarray, box: np.ndarray, first: np.ndarray, second: np.ndarray, max_distance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the distance from each pair's first point to its second and to that one's images.

    Parameters
    ----------
    points, box
        As in `PairSums`.
    first, second
        Shape (pairs,). The indices of the two points of each pair.
    max_distance
        More distant images are omitted.

    Returns
    -------
    distances, pair_indices : numpy.ndarray
        Shape (images,). Each distance, and the pair that it belongs to.
    """
    squared_distances = np.asarray(
        sum((column[first] - column[second]) ** 2 for column in points.T)
    )
    pair_indices = np.arange(first.size)
    # Each axis also reflects the images from earlier axes, which gives the images in the corners.
    for column, faces in zip(points.T, box, strict=True):
        distance_blocks = [squared_distances]
        index_blocks = [pair_indices]
        for face in faces[np.isfinite(faces)]:
            # For points at distances a and b from the face, reflection turns (a - b)^2 into
            # (a + b)^2, and so adds 4ab.
            face_distances = np.abs(column - face)
            increments = 4 * face_distances[first] * face_distances[second]
            reflected = squared_distances + increments[pair_indices]
            is_in_range = reflected < max_distance**2
            distance_blocks.append(reflected[is_in_range])
            index_blocks.append(pair_indices[is_in_range])
        squared_distances = np.concatenate(distance_blocks)
        pair_indices = np.concatenate(index_blocks)
    return np.sqrt(squared_distances), pair_indices

r"""The nominal part of the kernel of an input whose values repeat.

The effects of such levels, site codes for example, may be unrelated to their order. So the fit
moves from the smooth fit m toward the mean of each level:

.. math:: m + w \, (\text{level mean} - m), \qquad w = \max(1 - z_0^2 / z^2, 0)

Here z is the z-score of the F test of m against the level means. The weight w rises continuously
from 0, and so fast that the variance which the fit leaves is small beside its standard error.
"""

import numpy as np

from salib_kernel.data.design import CELLS_PER_INPUT, Column, Design

# The levels have a nominal part if their means take at most this fraction of the degrees of
# freedom, and so leave enough to estimate the noise.
MAX_LEVEL_DOF_FRACTION = 0.6
# The z-score z_0.
MIN_NOMINAL_Z_SCORE = 2.0
# The kernel matrices of a continuous input with this many levels take 35 MB.
MAX_CONTINUOUS_LEVELS = 600
# Fewer levels are too coarse a grid on which to integrate a declared continuous distribution.
MIN_DECLARED_LEVELS = 32


def list_noise_clusterings(design: Design) -> list[tuple[np.ndarray, ...]]:
    """Return, for each column, the clusterings whose shared residual is noise to its main effect.

    If a column is the only one whose levels identify the clusters, what they share is its effect.
    """
    clusterings: list[tuple[np.ndarray, ...]] = [()] * len(design.columns)
    for labels in design.clusterings:
        is_identifying = [_identifies_clusters(column, labels) for column in design.columns]
        is_unique = sum(is_identifying) == 1
        for index in range(len(design.columns)):
            if not (is_unique and is_identifying[index]):
                clusterings[index] += (labels,)
    return clusterings


def compute_noise_counts(
    cells: np.ndarray, cell_count: int, weights: np.ndarray | None, labels: np.ndarray
) -> np.ndarray:
    """Return the variance of each cell's sum of unit noise that the clusters `labels` share."""
    keys, key_indices = np.unique(labels.astype(np.int64) * cell_count + cells, return_inverse=True)
    totals = np.bincount(key_indices, weights)
    return np.bincount(keys % cell_count, totals**2, cell_count)


def has_repeated_levels(column: Column, clusterings: tuple[np.ndarray, ...]) -> bool:
    """Return whether most values of `column` recur, in rows whose noise is independent."""
    counts = column.counts[column.counts > 0]
    max_dof = MAX_LEVEL_DOF_FRACTION * column.cells.size
    if counts.size > max_dof or np.mean(counts > 1) < 0.5:
        return False
    if column.kind == "continuous":
        min_level_count = MIN_DECLARED_LEVELS if column.is_declared else 0
        if not min_level_count <= counts.size <= MAX_CONTINUOUS_LEVELS:
            return False
        # Distinct values may share a cell.
        if np.unique(column.values).size > min(2 * counts.size, max_dof):
            return False
    for labels in clusterings:
        noise_counts = compute_noise_counts(column.cells, column.mass.size, None, labels)
        if np.sum(noise_counts / np.maximum(column.counts, 1)) > max_dof:
            return False
    return True


def find_level_edges(column: Column) -> np.ndarray:
    """Return the boundaries, as indices of the cells of `column`, that give each level one cell."""
    occupied_cells = np.flatnonzero(column.counts)
    return np.r_[0, (occupied_cells[:-1] + occupied_cells[1:]) // 2 + 1, column.mass.size]


def compute_nominal_weight(
    variance_ratio: np.ndarray, between_dof: np.ndarray, within_dof: np.ndarray
) -> np.ndarray:
    """Return w, given the F statistic `variance_ratio` and its degrees of freedom."""
    z_scores = (variance_ratio - 1) / np.sqrt(2 / between_dof + 2 / within_dof)
    return 1 - (MIN_NOMINAL_Z_SCORE / np.maximum(z_scores, MIN_NOMINAL_Z_SCORE)) ** 2


def blend_quadratic_forms(
    smooth: np.ndarray, nominal: np.ndarray, nominal_weight: np.ndarray
) -> np.ndarray:
    """Return a variance or its degrees of freedom at `nominal_weight`, from those at 0 and at 1.

    The fit leaves 1 - w of each level's deviation, and so (1 - w)^2 of their variance.
    """
    return nominal + (1 - nominal_weight) ** 2 * (smooth - nominal)


def _identifies_clusters(column: Column, labels: np.ndarray) -> bool:
    """Return whether `column` is constant in each cluster, and differs between most of them."""
    cell_by_cluster = np.zeros(labels.max() + 1, column.cells.dtype)
    cell_by_cluster[labels] = column.cells
    is_constant = np.array_equal(cell_by_cluster[labels], column.cells)
    distinguishable_count = min(cell_by_cluster.size, CELLS_PER_INPUT)
    return is_constant and 2 * int(np.count_nonzero(column.counts)) > distinguishable_count

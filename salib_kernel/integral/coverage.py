"""Nearest-neighbor diagnostics of how the design covers its box, made before any smoothing.

A "probe" is a uniform random point in the box. It is in a "void" if it is farther from the nearest
row than that row is from its `NEIGHBOR_COUNT`-th neighbor.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from salib_kernel.errors import InputError
from salib_kernel.integral.bandwidth import compute_pilot_bandwidth
from salib_kernel.integral.standardization import StandardizedSample, find_outermost_rows
from salib_kernel.kernels import RadialEpanechnikov

# This many rows and probes measure a void of a few percent of the box, in milliseconds.
MAX_SUBSAMPLE_ROWS = 4096
PROBE_COUNT = 2048
# Where the design fills the box, a ball as wide as a row's 8 nearest neighbors is rarely empty.
NEIGHBOR_COUNT = 8
# The box is filled if voids take at most this fraction of it. Sampling alone gives about 0.001.
MAX_VOID_VOLUME_FRACTION = 0.01
# The fraction of the integral of |phi| that may lie in voids. Sampling alone gives 0.01 to 0.02.
MAX_VOID_INTEGRAL_FRACTION = 0.05
# A row that represents this multiple of the median row's volume is in a tail. A denser row next to
# a void is at a discontinuity of the density.
MIN_TAIL_SPARSITY = 5
# A design has tails if this fraction of its box is nearest to such rows. A hole's edge gives less.
MIN_TAIL_VOLUME_FRACTION = 0.2
# One row in a tail may carry this fraction of the integral,
MAX_TAIL_ROW_FRACTION = 0.005
# or as much as this many average rows, whichever is more.
MAX_TAIL_ROW_RATIO = 5
# A probe with fewer rows than this within the pilot bandwidth is uncovered.
MIN_COVERING_ROWS = 2
# exp(entropy) of a uniform variable of unit variance, the lowest among common unimodal families.
UNIFORM_WIDTH = math.sqrt(12)


@dataclass(frozen=True)
class DesignCoverage:
    """The result of `assess_coverage`. The defaults make no adjustment to the estimate.

    Attributes
    ----------
    spread
        exp(entropy / d) of the design relative to a uniform design, and at most 1. It is 1 for a
        unimodal design and less for a clustered one.
    baseline
        The integrand's median, weighted toward sparse regions, or 0 if the box is not filled.
    uncovered_integral
        The integral of |phi| over the regions that have almost no rows.
    relative_typical_value
        If the design has tails, the typical size of phi divided by its maximum. Otherwise None.
    has_hole
        Whether the design has no tails and yet leaves part of its box empty.
    """

    spread: float = 1.0
    baseline: float = 0.0
    uncovered_integral: float = 0.0
    relative_typical_value: float | None = None
    has_hole: bool = False

    @property
    def has_tails(self) -> bool:
        """Whether the design's density decays gradually toward a face of the box."""
        return self.relative_typical_value is not None


def assess_coverage(sample: StandardizedSample) -> DesignCoverage:
    """Measure the clustering, the tails and the voids of a design whose box is finite.

    Raises
    ------
    InputError
        If the integrand is large in a tail, or at a discontinuity next to a void.
    """
    rng = np.random.default_rng(0)
    n, d = sample.points.shape
    row_count = min(n, MAX_SUBSAMPLE_ROWS)
    rows = rng.choice(n, row_count, replace=False)
    points = sample.points[rows]
    values = sample.values[rows]

    # The k-nearest-neighbor estimate of the volume that a row represents, 1 / (rows * density).
    tree = KDTree(points)
    neighbor_distances, _ = tree.query(points, k=[NEIGHBOR_COUNT + 1])
    radii = neighbor_distances[:, 0]
    unit_ball_volume = RadialEpanechnikov(d, bandwidth=1.0).volume
    row_volumes = unit_ball_volume * radii**d / NEIGHBOR_COUNT
    entropy = np.log(row_volumes * row_count).mean()
    spread = min(math.exp(entropy / d) / UNIFORM_WIDTH, 1.0)
    absolute_integral = np.abs(values) @ row_volumes
    if absolute_integral == 0:
        return DesignCoverage(spread)

    # Tails: inferred faces whose outermost rows are sparse.
    sparsity = row_volumes / np.median(row_volumes)
    outermost_rows = find_outermost_rows(points)
    is_sparse_face = sparsity[outermost_rows].mean(axis=2) > MIN_TAIL_SPARSITY
    is_tail_face = sample.is_face_inferred & is_sparse_face
    outer_terms = (np.abs(values) * row_volumes)[outermost_rows[..., :NEIGHBOR_COUNT]]
    outer_fractions = outer_terms.mean(axis=2) / absolute_integral
    _require_small_tail_terms(np.where(is_tail_face, outer_fractions, 0.0), row_count, sample.names)

    # Voids. An inferred face is moved to the subsample's range, since its tails are shorter.
    subsample_box = np.column_stack([points.min(axis=0), points.max(axis=0)])
    low, high = np.where(sample.is_face_inferred, subsample_box, sample.box).T
    probes = rng.uniform(low, high, (PROBE_COUNT, d))
    probe_volume = np.prod(high - low) / PROBE_COUNT
    probe_distances, nearest_rows = tree.query(probes)
    is_in_void = probe_distances > radii[nearest_rows]
    void_probe_counts = np.bincount(nearest_rows[is_in_void], minlength=row_count)
    void_volumes = np.where(sparsity < MIN_TAIL_SPARSITY, void_probe_counts, 0) * probe_volume
    # The integral of phi^2 divided by that of |phi|.
    typical_value = values**2 @ row_volumes / absolute_integral
    void_integrals = extrapolate_magnitudes(values, typical_value) * void_volumes
    _require_small_void_integral(void_integrals, absolute_integral, d)

    uncovered_sum = _sum_over_uncovered_probes(tree, values, probes, spread, typical_value)
    if uncovered_sum and n > row_count:
        full_tree = KDTree(sample.points, balanced_tree=False, compact_nodes=False)
        uncovered_sum = _sum_over_uncovered_probes(
            full_tree, sample.values, probes, spread, typical_value
        )
    coverage = DesignCoverage(spread, uncovered_integral=uncovered_sum * probe_volume)

    if not is_tail_face.any() and is_in_void.mean() <= MAX_VOID_VOLUME_FRACTION:
        # The weights' bias is proportional to 1 / density^2, and a probe's distance^d to
        # 1 / density.
        bias_weights = probe_distances ** (2 * d)
        median = np.quantile(values[nearest_rows], 0.5, weights=bias_weights, method="inverted_cdf")
        return replace(coverage, baseline=float(median))
    tail_volume_fraction = np.mean(sparsity[nearest_rows] > MIN_TAIL_SPARSITY)
    if is_tail_face.any() or tail_volume_fraction > MIN_TAIL_VOLUME_FRACTION:
        return replace(coverage, relative_typical_value=typical_value / np.abs(sample.values).max())
    return replace(coverage, has_hole=True)


def extrapolate_magnitudes(values: np.ndarray, typical_value: float) -> np.ndarray:
    """Return the assumed |phi| in the empty region next to each row.

    It is |phi| * min(|phi| / `typical_value`, 1): a small value is assumed to be decaying.
    """
    magnitudes = np.abs(values)
    return magnitudes * np.minimum(magnitudes / typical_value, 1.0)


def _sum_over_uncovered_probes(
    tree: KDTree, values: np.ndarray, probes: np.ndarray, spread: float, typical_value: float
) -> float:
    """Sum |phi|, extrapolated from the nearest row of `tree`, over the uncovered `probes`."""
    distances, nearest_rows = tree.query(probes, k=[1, MIN_COVERING_ROWS])
    is_uncovered = distances[:, 1] > spread * compute_pilot_bandwidth(tree.n, tree.m)
    nearest_values = values[nearest_rows[is_uncovered, 0]]
    return float(extrapolate_magnitudes(nearest_values, typical_value).sum())


def _require_small_tail_terms(tail_fractions: np.ndarray, row_count: int, names: list[str]) -> None:
    """Raise `InputError` if one row in a tail carries too much of the integral.

    `tail_fractions`, of shape (d, 2), is the mean fraction that such a row carries at each face.
    """
    if tail_fractions.max() > max(MAX_TAIL_ROW_FRACTION, MAX_TAIL_ROW_RATIO / row_count):
        column_index, face_index = np.unravel_index(tail_fractions.argmax(), tail_fractions.shape)
        side = "lower" if face_index == 0 else "upper"
        raise InputError(
            f"The integrand is large in the {side} tail of column {names[column_index]!r}, where "
            "the design has too few points. Set phi_values to 0 outside a region that the design "
            "covers, or pass bounds if the design ends there."
        )


def _require_small_void_integral(
    void_integrals: np.ndarray, absolute_integral: float, d: int
) -> None:
    """Raise `InputError` if voids hold too large a fraction of `absolute_integral`.

    `void_integrals`, of shape (rows,), is the integral of |phi| over the void next to each row.
    """
    # Sampling alone puts a few rows next to a void, and more of them in more dimensions.
    ignored_count = 2 * (d - 1)
    void_integral = np.sort(void_integrals)[::-1][ignored_count:].sum()
    max_fraction = max(MAX_VOID_INTEGRAL_FRACTION, NEIGHBOR_COUNT / void_integrals.size)
    if void_integral > absolute_integral * max_fraction:
        raise InputError(
            "The design leaves part of its box empty, and the integrand is not 0 next to that "
            "part. Points can be reflected only in the faces of a box: pass bounds that the design "
            "fills, or set phi_values to 0 outside a region well inside the design."
        )

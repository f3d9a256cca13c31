"""The estimate of an integral, and its variance, at a given bandwidth."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from salib_kernel.errors import InputError
from salib_kernel.integral.grid_sums import TARGET_CELLS_PER_BANDWIDTH, GridSums
from salib_kernel.integral.pair_sums import PairSums
from salib_kernel.integral.validation import IntegrandSample
from salib_kernel.integral.variance import influence_variance, pair_variance
from salib_kernel.integral.weights import leave_one_out_density, printed_weights, stable_weights
from salib_kernel.kernels import Radial, RadialEpanechnikov, RadialOrder4

# By dimension, the number of pairs at which exact sums cost as much as the grid.
BREAK_EVEN_PAIR_COUNTS = frozendict({1: 5e5, 2: 5e5, 3: 1e6, 4: 3e6, 5: 5e6})
# The limit on exact sums where no grid is fine enough. They then take about 1 GB.
MAX_PAIRS = 1e7
# The size of the subsample from which the number of pairs is estimated.
PAIR_COUNT_SAMPLE_SIZE = 1000
# A value below this fraction of the largest cannot change the sum, and would only widen the grid.
MIN_RELATIVE_VALUE = 1e-12


@dataclass(frozen=True)
class DensityFit:
    """The leave-one-out density estimate at one bandwidth. Each array has shape (rows,).

    Attributes
    ----------
    kernel
        The kernel, which holds the bandwidth.
    density
        The paper's f_i.
    density_variance
        The paper's v_i.
    weights
        The estimates of 1 / density that multiply the integrand.
    """

    kernel: RadialOrder4
    density: np.ndarray
    density_variance: np.ndarray
    weights: np.ndarray

    @property
    def relative_variance(self) -> np.ndarray:
        """v / (f^2 + v), or 1 where f <= 0. The weights are unbiased to first order in it."""
        return 1 - self.density * stable_weights(self.density, self.density_variance)


class IntegralEstimator:
    """The estimator (1/n) sum_i phi(X_i) w_i on one sample.

    Parameters
    ----------
    sample
        The points, the integrand's values, and the box in whose faces the points are reflected.
    max_bandwidth
        The largest bandwidth that will be passed to `fit_density`.
    margin
        Points farther than this from the bounding box of the integrand's support are omitted from
        the kernel sums. They still count in `n`.
    corrected, as_printed
        As in `integrate`.

    Attributes
    ----------
    n, dimension
        The shape of `sample.points`.
    box
        Shape (d, 2). The part of the sample's box within `margin` of the support.
    row_indices
        Shape (rows,). The points in `box`.
    values
        Shape (rows,). The integrand at those points, corrected for binning.
    kernel_sums
        The exact or binned sums over those points.
    """

    def __init__(
        self,
        sample: IntegrandSample,
        *,
        max_bandwidth: float,
        margin: float,
        corrected: bool,
        as_printed: bool,
    ) -> None:
        points = sample.points
        self.n, self.dimension = points.shape
        self._is_corrected = corrected
        self._uses_printed_weights = as_printed

        magnitudes = np.abs(sample.values)
        support_points = points[magnitudes >= MIN_RELATIVE_VALUE * magnitudes.max()]
        low = np.maximum(sample.box[:, 0], support_points.min(axis=0) - margin)
        high = np.minimum(sample.box[:, 1], support_points.max(axis=0) + margin)
        self.box = np.column_stack([low, high])
        self.row_indices = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
        self.kernel_sums = _build_kernel_sums(points[self.row_indices], self.box, max_bandwidth)

        correction_bandwidth = max(max_bandwidth / 2, self.kernel_sums.min_bandwidth)
        correction_kernel = RadialEpanechnikov(self.dimension, correction_bandwidth)
        binning_correction = self.kernel_sums.compute_binning_correction(correction_kernel)
        self.values = sample.values[self.row_indices] * binning_correction

    def fit_density(self, bandwidth: float) -> DensityFit:
        """Estimate the leave-one-out density and the weight at every row."""
        kernel = RadialOrder4(self.dimension, bandwidth)
        kernel_sum, squared_sum = self.kernel_sums.compute_kernel_moments(kernel)
        density, density_variance = leave_one_out_density(kernel_sum, squared_sum, self.n)
        # With v = 0, either formula gives the weights 1 / f of the paper's uncorrected estimator.
        correction = density_variance if self._is_corrected else np.zeros_like(density_variance)
        if self._uses_printed_weights:
            weights = printed_weights(density, correction)
        else:
            weights = self._cap_weights(stable_weights(density, correction), kernel)
        return DensityFit(kernel, density, density_variance, weights)

    def compute_corrected_weights(self, fit: DensityFit) -> np.ndarray:
        """Return the capped stable weights of `fit`, whatever `corrected` and `as_printed` are."""
        return self._cap_weights(stable_weights(fit.density, fit.density_variance), fit.kernel)

    def estimate_integral(self, fit: DensityFit, values: np.ndarray) -> float:
        """Return (1/n) sum_i values_i w_i, for `values` of shape (rows,)."""
        return float(values @ fit.weights / self.n)

    def estimate_variance(self, fit: DensityFit, values: np.ndarray) -> float:
        r"""Estimate the sampling variance of `estimate_integral`, from each point's influence.

        A point adds its own term, and lowers its neighbors' terms by raising their density:

        .. math:: \phi_i w_i - \frac{1}{n - 1} \sum_{j \ne i} K_{ij} \phi_j w_j^2
        """
        weights = self.compute_corrected_weights(fit)
        neighbor_effects, _ = self.kernel_sums.smooth_values(fit.kernel, values * weights**2)
        influence = values * weights - neighbor_effects / (self.n - 1)
        smooth_limit_variance = pair_variance(values, weights, fit.kernel, self.n)
        return influence_variance(influence, smooth_limit_variance, self.n)

    def _cap_weights(self, weights: np.ndarray, kernel: Radial) -> np.ndarray:
        """Limit the volume w_i / n that a point represents to half of the kernel's support.

        A single neighbor at the distance where the kernel crosses 0 makes both f and v tiny.
        """
        return np.minimum(weights, self.n * kernel.volume / 2)


def _build_kernel_sums(
    points: np.ndarray, box: np.ndarray, max_bandwidth: float
) -> PairSums | GridSums:
    """Return binned sums if they are cheaper and fine enough, and exact sums otherwise."""
    d = points.shape[1]
    pair_count = _estimate_pair_count(points, max_bandwidth)
    if d in TARGET_CELLS_PER_BANDWIDTH and pair_count > BREAK_EVEN_PAIR_COUNTS[d]:
        grid_sums = GridSums(points, box, max_bandwidth)
        # The grid must resolve a range of bandwidths below the largest.
        if grid_sums.min_bandwidth < max_bandwidth * 0.8:
            return grid_sums
    if pair_count > MAX_PAIRS:
        # A subsample gets a wider bandwidth, so its pairs fall more slowly than n^2.
        suggested_percentage = 80 * (MAX_PAIRS / pair_count) ** 0.7
        raise InputError(
            f"X has about {pair_count:.1e} pairs of neighbors in {d} dimensions, which exceeds the "
            f"limit of {MAX_PAIRS:.0e}, and no grid is fine enough. Pass a random "
            f"{suggested_percentage:.2g}% of the rows, or a smaller bandwidth."
        )
    return PairSums(points, box, max_bandwidth)


def _estimate_pair_count(points: np.ndarray, max_distance: float) -> float:
    """Estimate the number of unordered pairs within `max_distance`, from a subsample."""
    n = len(points)
    rows = np.random.default_rng(0).choice(n, min(n, PAIR_COUNT_SAMPLE_SIZE), replace=False)
    tree = KDTree(points[rows])
    subsample_pair_count = (tree.count_neighbors(tree, max_distance) - tree.n) / 2
    return subsample_pair_count * (n / tree.n) ** 2

r"""Bandwidth selection by Portier and Delyon's simulation-validation.

With :math:`E` the Epanechnikov kernel at a pilot bandwidth and :math:`g_i` its leave-one-out
density estimate, the test function

.. math:: \tilde\phi(x) = \frac{1}{n} \sum_i \frac{\phi(X_i)}{g_i} E(x - X_i)

resembles the integrand and has the known integral :math:`n^{-1} \sum_i \phi(X_i) / g_i`. The
selected bandwidth is the one that estimates this integral best. The pilot kernel, the pilot
bandwidth and the candidates are our choices, since the slides do not specify them.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from salib_kernel.errors import InputError
from salib_kernel.integral.estimator import DensityFit, IntegralEstimator
from salib_kernel.integral.validation import IntegrandSample
from salib_kernel.kernels import RadialEpanechnikov

# The candidates, as multiples of the pilot bandwidth. The criterion is not smooth and has several
# zeros, so it is searched on a grid.
CANDIDATE_MULTIPLIERS = np.geomspace(0.5, 1.5, 16)
# The estimates at two bandwidths differ significantly beyond this many standard errors.
DRIFT_CRITICAL_VALUE = 3.0
# An evenly spaced design inflates the estimate by (K(0) / R(K) - 1) v / f^2, where R(K) is the
# integral of K^2. This bounds the first factor in up to 5 dimensions.
MAX_EVEN_DESIGN_BIAS = 0.7
# Too few neighbors deflate the estimate by up to this multiple of (v / f^2)^2.
MAX_SPARSITY_BIAS = 2.0
# If v / f^2 exceeds this at half the pilot bandwidth, the points resolve no finer structure.
MAX_RELATIVE_VARIANCE = 0.25
# The search ends at structure that is 1000 times finer than the design's spread.
MAX_HALVINGS = 10


@dataclass(frozen=True)
class BandwidthSelection:
    """A bandwidth, and the estimate that it gives.

    Attributes
    ----------
    estimator
        The estimator on the sample.
    fit
        The density estimate at the bandwidth.
    variance
        The sampling variance of the estimate, plus the squares of any estimated biases.
    bias_correction
        The amount to subtract from the estimate.
    """

    estimator: IntegralEstimator
    fit: DensityFit
    variance: float
    bias_correction: float = 0.0

    @property
    def estimate(self) -> float:
        """The estimated integral, after the bias correction."""
        uncorrected = self.estimator.estimate_integral(self.fit, self.estimator.values)
        return uncorrected - self.bias_correction


class _BandwidthDrift(NamedTuple):
    """The change in an estimate when the bandwidth is halved, and whether it is within error."""

    change: float
    is_within_error: bool


def compute_pilot_bandwidth(n: int, d: int) -> float:
    r"""Return the normal reference bandwidth of the radial Epanechnikov kernel, at unit variance.

    .. math:: h_0 = \left( 8 (d + 4) 2^d \Gamma(d/2 + 1) / n \right)^{1 / (d + 4)}
    """
    return float((8 * (d + 4) * 2**d * math.gamma(d / 2 + 1) / n) ** (1 / (d + 4)))


def choose_bandwidth(
    frame: IntegrandSample, spread: float, *, corrected: bool, as_printed: bool
) -> BandwidthSelection:
    """Halve the pilot bandwidth until the estimate is stable, then run simulation-validation.

    Parameters
    ----------
    frame
        The sample, in standardized coordinates.
    spread
        The multiplier of the normal reference bandwidth: 1, or less for a clustered design.
    corrected, as_printed
        As in `integrate`. With `as_printed`, the pilot bandwidth is never halved.

    Raises
    ------
    InputError
        If the estimate is still unstable after `MAX_HALVINGS` halvings.
    """
    n, d = frame.points.shape
    max_multiplier = CANDIDATE_MULTIPLIERS[-1]
    # Reflection requires that no bandwidth exceed a side of the box.
    shortest_side = float(np.ptp(frame.box, axis=1).min())
    pilot_bandwidth = min(spread * compute_pilot_bandwidth(n, d), shortest_side / max_multiplier)
    for halving_count in range(MAX_HALVINGS + 1):
        max_bandwidth = pilot_bandwidth * max_multiplier
        estimator = IntegralEstimator(
            frame,
            max_bandwidth=max_bandwidth,
            margin=pilot_bandwidth + max_bandwidth,
            corrected=corrected,
            as_printed=as_printed,
        )
        if as_printed:
            return replace(_validate_by_simulation(estimator, pilot_bandwidth), bias_correction=0.0)
        drift = _measure_drift(estimator, pilot_bandwidth)
        if drift.is_within_error:
            selection = _validate_by_simulation(estimator, pilot_bandwidth)
            if not corrected:
                selection = replace(selection, bias_correction=0.0)
            if halving_count > 0:
                selection = replace(selection, variance=selection.variance + drift.change**2)
            return selection
        pilot_bandwidth /= 2
    raise InputError(
        "The estimate does not converge as the bandwidth decreases, so the design's density has a "
        "discontinuity or a spike where the integrand is not 0. Pass bounds that the design fills, "
        "or change variables so that the points are spread more evenly."
    )


def _measure_drift(estimator: IntegralEstimator, pilot_bandwidth: float) -> _BandwidthDrift:
    """Test whether halving `pilot_bandwidth` changes the estimated integral of |phi|.

    A change beyond the sampling error and the expected bias of the narrower kernel shows that the
    density has structure finer than `pilot_bandwidth`.
    """
    min_bandwidth = estimator.kernel_sums.min_bandwidth
    if pilot_bandwidth <= min_bandwidth:
        return _BandwidthDrift(0.0, is_within_error=True)
    magnitudes = np.abs(estimator.values)
    pilot_fit = estimator.fit_density(pilot_bandwidth)
    narrow_fit = estimator.fit_density(max(pilot_bandwidth / 2, min_bandwidth))
    pilot_terms = magnitudes * estimator.compute_corrected_weights(pilot_fit) / estimator.n
    narrow_terms = magnitudes * estimator.compute_corrected_weights(narrow_fit) / estimator.n
    change = float(narrow_terms.sum() - pilot_terms.sum())

    relative_variance = narrow_fit.relative_variance
    if pilot_terms @ relative_variance >= MAX_RELATIVE_VARIANCE * pilot_terms.sum():
        return _BandwidthDrift(change, is_within_error=True)
    if change > 0:
        bias_bound = pilot_terms @ (MAX_EVEN_DESIGN_BIAS * relative_variance)
    else:
        bias_bound = pilot_terms @ (MAX_SPARSITY_BIAS * relative_variance**2)
    standard_error = math.sqrt(estimator.estimate_variance(narrow_fit, magnitudes))
    tolerance = DRIFT_CRITICAL_VALUE * standard_error + bias_bound
    return _BandwidthDrift(change, is_within_error=bool(abs(change) <= tolerance))


def _build_test_function(
    estimator: IntegralEstimator, pilot_bandwidth: float
) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate the test function of the module's docstring.

    Returns
    -------
    test_values : numpy.ndarray
        Shape (rows,). The test function at each point, including that point's own term.
    coefficients : numpy.ndarray
        Shape (rows,). phi(X_i) / g_i, whose sum divided by n is the test function's integral.
    """
    n = estimator.n
    kernel_sums = estimator.kernel_sums
    kernel = RadialEpanechnikov(
        estimator.dimension, max(pilot_bandwidth, kernel_sums.min_bandwidth)
    )
    kernel_sum, _ = kernel_sums.smooth_values(kernel, np.ones(estimator.row_indices.size))
    # The lower limit is the density of one point in the kernel's support.
    pilot_density = np.maximum(kernel_sum / (n - 1), 1 / (n * kernel.volume))
    coefficients = estimator.values / pilot_density
    neighbor_terms, self_terms = kernel_sums.smooth_values(kernel, coefficients)
    return (neighbor_terms + self_terms) / n, coefficients


def _validate_by_simulation(
    estimator: IntegralEstimator, pilot_bandwidth: float
) -> BandwidthSelection:
    """Select the candidate with the smallest absolute error on the test function.

    The integrand is the test function plus a residual. The error on the first is observed. That on
    the second is estimated from its sampling variance and two bias terms.
    """
    test_values, coefficients = _build_test_function(estimator, pilot_bandwidth)
    test_integral = coefficients.sum() / estimator.n
    residuals = estimator.values - test_values

    bandwidths = pilot_bandwidth * CANDIDATE_MULTIPLIERS
    bandwidths = bandwidths[bandwidths >= estimator.kernel_sums.min_bandwidth]
    test_errors = np.full(bandwidths.size, np.inf)
    residual_integrals = np.full(bandwidths.size, np.inf)
    for index, bandwidth in enumerate(bandwidths):
        fit = estimator.fit_density(float(bandwidth))
        residual_integrals[index] = estimator.estimate_integral(fit, residuals)
        test_errors[index] = estimator.estimate_integral(fit, test_values) - test_integral
        if np.abs(test_errors).argmin() == index:
            best_fit = fit
            best_error = float(test_errors[index])

    # A test function that extends into a region without points can only lose mass. So an
    # overestimate at every bandwidth is caused by the design, and affects the integrand too.
    is_always_overestimated = (test_errors * coefficients.sum() > 0).all()
    bias_correction = best_error if is_always_overestimated else 0.0

    # The smoothing bias is proportional to h^4. Fit it on the wider candidates.
    wider_candidates = slice(bandwidths.size // 2 - 1, None)
    relative_bandwidths = bandwidths[wider_candidates] / best_fit.kernel.bandwidth
    smoothing_bias, _ = np.polyfit(
        relative_bandwidths**4, residual_integrals[wider_candidates], deg=1
    )
    # Too few neighbors leave a bias of second order in the density's relative variance.
    sparsity_bias = coefficients @ best_fit.relative_variance**2 / estimator.n
    sampling_variance = estimator.estimate_variance(best_fit, residuals)
    variance = sampling_variance + best_error**2 + smoothing_bias**2 + sparsity_bias**2
    return BandwidthSelection(estimator, best_fit, variance, bias_correction)

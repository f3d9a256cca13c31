"""The public functions `integrate` and `regression_functional`, and their result."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from salib_kernel.errors import InputError, SensitivityWarning
from salib_kernel.integral import diagnostics
from salib_kernel.integral.bandwidth import BandwidthSelection, choose_bandwidth
from salib_kernel.integral.coverage import DesignCoverage, assess_coverage, extrapolate_magnitudes
from salib_kernel.integral.estimator import IntegralEstimator
from salib_kernel.integral.holes import HoleEstimate, estimate_hole_effect
from salib_kernel.integral.standardization import (
    StandardizedSample,
    find_outermost_rows,
    infer_box_faces,
    scale_to_unit_bandwidth,
    standardize_sample,
)
from salib_kernel.integral.tails import estimate_tail_excess
from salib_kernel.integral.validation import read_row_values, read_sample

# With fewer points, neither the faces of the box nor a bandwidth can be estimated.
MIN_ROWS = 20
# The error at an inferred face of a design with tails, in terms of its outermost rows. The integral
# beyond the face is omitted, and the outermost row's weight is too low as well.
TAIL_FACE_ERROR_FACTOR = 2
# The relative rounding error of the baseline's integral, which is otherwise exact.
BASELINE_RELATIVE_ERROR = 1e-14


@dataclass(frozen=True)
class Integral:
    """An estimated integral.

    Attributes
    ----------
    value, standard_error : float
        The estimate, and its error from sampling, the bandwidth and gaps in the design.
    bandwidth : ndarray, shape (d,)
        The kernel's radius along each column, in that column's units.
    n_used : int
        The number of distinct points.
    n_unresolved : int
        Points with a non-zero integrand whose density is within one standard error of 0.
    notes : tuple of str
        What was assumed about the design, and every warning given.
    """

    value: float
    standard_error: float
    bandwidth: np.ndarray
    n_used: int
    n_unresolved: int
    notes: tuple[str, ...]

    def interval(self, conf_level: float = 0.95) -> tuple[float, float]:
        """Return the normal confidence interval, as (low, high)."""
        if not 0 < conf_level < 1:
            raise InputError(f"conf_level must be between 0 and 1, got {conf_level}.")
        half_width = float(special.ndtri((1 + conf_level) / 2)) * self.standard_error
        return self.value - half_width, self.value + half_width


def integrate(
    X: ArrayLike,
    phi_values: ArrayLike,
    bounds: ArrayLike | None = None,
    corrected: bool = True,
    bandwidth: ArrayLike | None = None,
    *,
    as_printed: bool = False,
) -> Integral:
    r"""Integrate a function known only at random points, whose density is unknown.

    .. math::
        \int \phi(x) dx \approx \frac{1}{n} \sum_i \phi(X_i) \frac{f_i}{f_i^2 + v_i}

    Here :math:`f_i` is the kernel density at :math:`X_i` estimated from the other points, and
    :math:`v_i` that estimate's variance (Portier and Delyon, 2014). In few dimensions the
    error falls faster than Monte Carlo's, even when Monte Carlo knows the true density.

    Parameters
    ----------
    X : array_like, shape (n, d) or (n,)
        The design: continuous columns, on any scales. Repeated rows count once.
    phi_values : array_like, shape (n,)
        The integrand at each row; 0 outside the region of integration.
    bounds : array_like, shape (d, 2), optional
        The box that the design fills, in whose faces it is mirrored. A face that is
        infinite or not given is put where the sample ends.
    corrected : bool
        False sets :math:`v_i = 0`, which gives the uncorrected estimator.
    bandwidth : float or array_like of shape (d,), optional
        The kernel's radius, in the columns' units. By default, simulation-validation selects it.
    as_printed : bool
        For comparison only: use the authors' weights :math:`(1 - v_i / f_i^2) / f_i`, mirror
        only at `bounds`, and neither check nor adapt to the shape of the design.

    Returns
    -------
    Integral
        The estimate and its standard error.

    Raises
    ------
    InputError
        If rows lie outside `bounds`, or the integrand is large where the design has no points.

    Warns
    -----
    SensitivityWarning
        Past 5 dimensions (3 if not `corrected`), or if the points are too sparse, everywhere
        or in a part of the box, or if a few very large values carry the integral.

    Examples
    --------
    >>> x = np.random.default_rng(0).random(1000)
    >>> result = integrate(x, 3 * x**2, bounds=[0, 1])
    >>> round(result.value, 2), result.standard_error < 0.002
    (1.0, True)
    """
    original_sample = read_sample(X, phi_values, bounds)
    n = len(original_sample.points)
    if n < MIN_ROWS:
        raise InputError(f"X must have at least {MIN_ROWS} distinct rows, got {n}.")
    sample = standardize_sample(original_sample, adapt=bandwidth is None and not as_printed)
    # The variance squares the values, so scale them to prevent overflow and underflow.
    value_scale = float(np.abs(sample.values).max()) or 1.0
    sample = replace(sample, values=sample.values / value_scale)

    coverage = DesignCoverage()
    if not as_printed:
        sample = infer_box_faces(sample)
        coverage = assess_coverage(sample)

    baseline = 0.0
    if bandwidth is None:
        # A constant is a control variate: its integral over the box is known.
        baseline = coverage.baseline if corrected else 0.0
        centered_sample = replace(sample, values=sample.values - baseline)
        selection = choose_bandwidth(
            centered_sample, coverage.spread, corrected=corrected, as_printed=as_printed
        )
    else:
        sample = scale_to_unit_bandwidth(sample, bandwidth)
        selection = _fit_unit_bandwidth(sample, corrected=corrected, as_printed=as_printed)

    result, warning_messages = _assemble_integral(
        sample, coverage, selection, baseline, corrected=corrected, as_printed=as_printed
    )
    for message in warning_messages:
        warnings.warn(message, SensitivityWarning, stacklevel=2)
    return replace(
        result, value=value_scale * result.value, standard_error=value_scale * result.standard_error
    )


def regression_functional(
    X: ArrayLike,
    Y: ArrayLike,
    psi_values: ArrayLike,
    bounds: ArrayLike | None = None,
    bandwidth: ArrayLike | None = None,
) -> Integral:
    r"""Integrate a regression function :math:`g` against :math:`\psi`, without fitting it.

    .. math::
        \int g \psi \approx \frac{1}{n} \sum_i Y_i \psi(X_i) \frac{f_i}{f_i^2 + v_i},
        \qquad Y_i = g(X_i) + \sigma(X_i) e_i

    The variance tends to :math:`n^{-1} \int \sigma^2 \psi^2 / f`, and the standard error
    includes it. This is Portier and Delyon's :math:`\hat c`, with corrected weights.

    Parameters
    ----------
    X, bounds, bandwidth
        As in `integrate`.
    Y : array_like, shape (n,)
        The noisy observations of :math:`g`.
    psi_values : array_like, shape (n,)
        The function :math:`\psi` at each row.

    Returns
    -------
    Integral
        The estimate and its standard error.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.random(2000)
    >>> low, high = regression_functional(x, x + rng.normal(0, 0.1, 2000), 3 * x, [0, 1]).interval()
    >>> 0.98 < low < 1 < high < 1.02
    True
    """
    phi_values = read_row_values(Y, X, "Y") * read_row_values(psi_values, X, "psi_values")
    return integrate(X, phi_values, bounds, bandwidth=bandwidth)


def _fit_unit_bandwidth(
    sample: StandardizedSample, *, corrected: bool, as_printed: bool
) -> BandwidthSelection:
    """Fit the estimator at bandwidth 1, to a result of `scale_to_unit_bandwidth`."""
    estimator = IntegralEstimator(
        sample, max_bandwidth=1.0, margin=1.0, corrected=corrected, as_printed=as_printed
    )
    fit = estimator.fit_density(1.0)
    return BandwidthSelection(estimator, fit, estimator.estimate_variance(fit, estimator.values))


def _assemble_integral(
    sample: StandardizedSample,
    coverage: DesignCoverage,
    selection: BandwidthSelection,
    baseline: float,
    *,
    corrected: bool,
    as_printed: bool,
) -> tuple[Integral, list[str]]:
    """Add the baseline and any hole to the kernel estimate, and sum the sources of error.

    "What the standard error includes" in docs/kernels.md lists those sources.

    Parameters
    ----------
    sample, coverage
        The sample, and the diagnostics of its design.
    selection
        The estimate for the integrand minus `baseline`.
    baseline
        The constant that is integrated exactly.
    corrected, as_printed
        As in `integrate`.

    Returns
    -------
    result : Integral
        On the scale of `sample.values`.
    warning_messages : list of str
        The warnings to issue, which are also the last of `result.notes`.
    """
    n, d = sample.points.shape
    estimator = selection.estimator
    fit = selection.fit
    values = sample.values[estimator.row_indices]
    absolute_terms = np.zeros(n)
    absolute_terms[estimator.row_indices] = np.abs(values * fit.weights / n)
    outer_terms = absolute_terms[find_outermost_rows(sample.points)]

    tail_excess = 0.0
    hole = HoleEstimate()
    if not as_printed:
        tail_excess = _estimate_two_sided_tail_excess(selection)
        hole = _check_for_holes(sample, coverage, selection, baseline)
    missing_integral = hole.missing_integral if coverage.has_hole else 0.0
    # Without declared bounds, an empty part of the box may be outside the region of integration.
    has_declared_bounds = not sample.is_face_inferred.any()
    hole_correction = missing_integral if corrected and has_declared_bounds else 0.0
    baseline_integral = baseline * np.ptp(sample.box, axis=1).prod() if baseline else 0.0
    value = baseline_integral + selection.estimate + hole_correction

    # An inferred face is off by about one spacing, and so the integral by one outer row's term.
    face_errors = outer_terms.max(axis=2)[sample.is_face_inferred]
    if coverage.has_tails:
        face_errors *= TAIL_FACE_ERROR_FACTOR
    variance = selection.variance + face_errors @ face_errors
    variance += (
        coverage.uncovered_integral**2
        + tail_excess**2
        + hole.standard_error**2
        + (BASELINE_RELATIVE_ERROR * baseline_integral) ** 2
    )

    is_unresolved = diagnostics.find_unresolved_points(values, fit)
    warning_messages = diagnostics.list_dimension_warnings(d, corrected)
    warning_messages += diagnostics.list_sparsity_warnings(estimator.values, values, is_unresolved)
    if not as_printed:
        uncovered_integral = max(coverage.uncovered_integral, abs(missing_integral))
        warning_messages += diagnostics.list_extrapolation_warnings(
            absolute_terms.sum(), uncovered_integral, tail_excess
        )
    notes = [*sample.notes, *diagnostics.list_face_notes(sample, absolute_terms, outer_terms)]
    if hole_correction:
        notes.append(diagnostics.FILLED_HOLE_NOTE)
    result = Integral(
        value=float(value),
        standard_error=math.sqrt(variance),
        bandwidth=fit.kernel.bandwidth * sample.column_scales,
        n_used=n,
        n_unresolved=int(is_unresolved.sum()),
        notes=(*notes, *warning_messages),
    )
    return result, warning_messages


def _estimate_two_sided_tail_excess(selection: BandwidthSelection) -> float:
    """Return the root sum of squares of the excesses beyond the largest and the smallest term."""
    n = selection.estimator.n
    terms = selection.estimator.values * selection.fit.weights / n
    return math.hypot(estimate_tail_excess(terms, n), estimate_tail_excess(-terms, n))


def _check_for_holes(
    sample: StandardizedSample,
    coverage: DesignCoverage,
    selection: BandwidthSelection,
    baseline: float,
) -> HoleEstimate:
    """Run `estimate_hole_effect` on `selection`, which integrates the values minus `baseline`."""
    estimator = selection.estimator
    if coverage.relative_typical_value is None:
        values = sample.values - baseline
        estimate = selection.estimate
    else:
        # A small value in a tail must not be extrapolated over all the space beyond it.
        typical_value = coverage.relative_typical_value * np.abs(sample.values).max()
        values = extrapolate_magnitudes(sample.values, typical_value)
        row_values = extrapolate_magnitudes(estimator.values, typical_value)
        estimate = estimator.estimate_integral(selection.fit, row_values)
    standard_error = math.sqrt(selection.variance)
    return estimate_hole_effect(sample.points, values, estimator.box, estimate, standard_error)

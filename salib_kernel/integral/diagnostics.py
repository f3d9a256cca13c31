"""The warnings and notes of `integrate`, and the conditions under which they are given."""

import numpy as np

from salib_kernel.integral.estimator import DensityFit
from salib_kernel.integral.standardization import StandardizedSample

# The largest dimension in which the corrected estimator converges faster than Monte Carlo.
MAX_CORRECTED_DIMENSION = 5
# The same for the uncorrected estimator.
MAX_UNCORRECTED_DIMENSION = 3
# The fraction of the sum of |phi| that may lie on unresolved points without a warning.
MAX_UNRESOLVED_FRACTION = 0.25
# The fraction of the integral of |phi| that may lie in uncovered regions without a warning. The
# standard error includes it in any case.
MAX_UNCOVERED_FRACTION = 0.05
# The same for the part extrapolated beyond the largest term, relative to the observed part.
MAX_TAIL_EXCESS_RATIO = 0.5
# The integrand reaches a face if the outermost rows' mean term exceeds this fraction of the
# overall mean term.
MIN_FACE_TERM_RATIO = 0.1

FILLED_HOLE_NOTE = "The design has a hole, across which the integrand was carried on from its rim."


def find_unresolved_points(values: np.ndarray, fit: DensityFit) -> np.ndarray:
    """Return a mask of the nonzero `values` whose density is at most its own standard error."""
    return (values != 0) & (fit.density <= np.sqrt(fit.density_variance))


def list_dimension_warnings(dimension: int, corrected: bool) -> list[str]:
    """Return a warning if Monte Carlo converges faster in this `dimension`."""
    max_dimension = MAX_CORRECTED_DIMENSION if corrected else MAX_UNCORRECTED_DIMENSION
    if dimension > max_dimension:
        return [
            f"In {dimension} dimensions this estimator converges more slowly than Monte Carlo, "
            f"which it beats up to {max_dimension}, and its bias can exceed the standard "
            "error. If the design's density is known, average phi / density instead."
        ]
    return []


def list_sparsity_warnings(
    integrated_values: np.ndarray, values: np.ndarray, is_unresolved: np.ndarray
) -> list[str]:
    """Return a warning if unresolved points carry too much of the integrand.

    Parameters
    ----------
    integrated_values
        Shape (rows,). The values that the weights multiply: the integrand minus its baseline.
    values
        Shape (rows,). The integrand.
    is_unresolved
        Shape (rows,). The result of `find_unresolved_points`.
    """
    unresolved_sum = np.abs(integrated_values) @ is_unresolved
    if unresolved_sum > MAX_UNRESOLVED_FRACTION * np.abs(values).sum():
        return [
            f"{is_unresolved.sum()} points with a non-zero integrand have too few neighbours for a "
            "density, so the integral is probably biased. Add points or widen the bandwidth."
        ]
    return []


def list_extrapolation_warnings(
    observed_integral: float, uncovered_integral: float, tail_excess: float
) -> list[str]:
    """Return a warning if too much of the integral is extrapolated.

    Parameters
    ----------
    observed_integral
        The estimated integral of |phi|.
    uncovered_integral
        The part in regions that have almost no points.
    tail_excess
        The part beyond the largest term.
    """
    total_integral = observed_integral + uncovered_integral
    if uncovered_integral > MAX_UNCOVERED_FRACTION * total_integral:
        return [
            f"About {uncovered_integral / total_integral:.0%} of the integral lies where the "
            "design has almost no points, so that part is a guess. Add points there, or set "
            "phi_values to 0 outside a region that the design covers."
        ]
    if tail_excess > MAX_TAIL_EXCESS_RATIO * observed_integral:
        return [
            "A few very large values carry much of the integral, which may be infinite. The "
            "standard error extrapolates from them. Add points where the integrand is large."
        ]
    return []


def list_face_notes(
    sample: StandardizedSample, absolute_terms: np.ndarray, outer_terms: np.ndarray
) -> list[str]:
    """Return a note for each column in which the integrand reaches an inferred face.

    Parameters
    ----------
    sample
        The sample, which says which faces are inferred.
    absolute_terms
        Shape (n,). The absolute value of each point's term in the estimate.
    outer_terms
        Shape (d, 2, rows). Those of the outermost rows at each face.
    """
    is_face_reached = outer_terms.mean(axis=2) > MIN_FACE_TERM_RATIO * absolute_terms.mean()
    column_indices = np.flatnonzero((is_face_reached & sample.is_face_inferred).any(axis=1))
    return [
        f"The integrand reaches an undeclared edge of column {sample.names[index]!r}, so the "
        "integral stops where the sample does. Pass bounds to place that edge exactly."
        for index in column_indices
    ]

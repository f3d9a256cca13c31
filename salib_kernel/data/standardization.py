"""Standardization of outputs, which makes results invariant to their units, offsets and signs."""

from dataclasses import dataclass

import numpy as np

from salib_kernel.data.canonical import SORT_KEY_DECIMALS
from salib_kernel.data.design import Design
from salib_kernel.tolerances import ROUNDING_TOLERANCE

# An output whose range is at most this many machine epsilons of its magnitude is constant up to
# rounding. Long sums accumulate hundreds in double precision, but in single precision that many
# may be a real effect.
MAX_FLOAT64_ROUNDING_EPSILONS = 256
MAX_FLOAT32_ROUNDING_EPSILONS = 8
# The cancellation of equal numbers leaves values that are tiny and have few significant bits.
MAX_CANCELLATION_MAGNITUDE = 1e-9
MAX_CANCELLATION_BITS = 12
# Standardized values are rounded to multiples of this, since sums over another row order differ
# in their last bits.
QUANTIZATION_STEP = 2.0**-30
# The tail is this fraction of the rows, those farthest from the mean, but at least MIN_TAIL_ROWS.
TAIL_ROW_FRACTION = 0.01
MIN_TAIL_ROWS = 3


@dataclass(frozen=True, eq=False)
class StandardizedOutputs:
    """Outputs in the form ``Y = mean + sign * scale * values``.

    Attributes
    ----------
    values
        Shape (rows, outputs), with weighted mean 0, variance 1 and non-negative skewness.
    mean
        Shape (outputs,). The weighted mean.
    scale
        Shape (outputs,). The weighted standard deviation, or 0 for a constant output.
    sign
        Shape (outputs,). -1 for an output with negative skewness, and otherwise 1.
    kurtosis
        Shape (outputs,). The mean of ``1 + (values**2 - 1)**2`` under the squared weights, which is
        the kurtosis if they are equal. The weighted variance has the squared standard error
        (kurtosis - 1) / n, where n is Kish's effective sample size.
    tail_fraction
        Shape (outputs,). The fraction of the variance that the most extreme rows contribute, or
        NaN for a constant output.
    """

    values: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    sign: np.ndarray
    kurtosis: np.ndarray
    tail_fraction: np.ndarray


def standardize_outputs(Y: np.ndarray, design: Design) -> StandardizedOutputs:
    """Transform each output to weighted mean 0, variance 1 and non-negative skewness.

    Parameters
    ----------
    Y
        Shape (rows, outputs), with finite values.
    design
        The design that gives the row weights.

    Returns
    -------
    StandardizedOutputs
    """
    row_count = design.row_count
    values = np.array(Y.T, float, order="C")

    # Map to [-1, 1] first, so that no power overflows. Halving keeps the range itself finite.
    half_minimum = values.min(axis=1) / 2
    half_maximum = values.max(axis=1) / 2
    is_varying = _find_varying_outputs(
        values, half_minimum, half_maximum, is_float32=Y.dtype == np.float32
    )
    midrange = half_minimum + half_maximum
    half_range = np.where(is_varying, half_maximum - half_minimum, 1.0)
    values -= midrange[:, None]
    values /= half_range[:, None]

    mean = np.average(values, axis=1, weights=design.weights)
    values -= mean[:, None]
    squares = values**2 if design.weights is None else values**2 * design.weights
    std = np.where(is_varying, np.sqrt(squares.mean(axis=1)), 1.0)
    skewness = np.einsum("ij,ij->i", squares, values) / row_count / std**3
    sign = np.where(skewness < -ROUNDING_TOLERANCE, -1.0, 1.0)
    values *= (sign / std / QUANTIZATION_STEP)[:, None]
    np.rint(values, out=values)
    values *= QUANTIZATION_STEP

    squared_weights = None if design.weights is None else design.weights**2
    kurtosis = 1 + np.average((values**2 - 1) ** 2, axis=1, weights=squared_weights)
    tail_row_count = max(MIN_TAIL_ROWS, int(TAIL_ROW_FRACTION * row_count))
    squares.partition(-tail_row_count, axis=1)
    tail_fraction = squares[:, -tail_row_count:].sum(axis=1) / row_count / std**2
    return StandardizedOutputs(
        values=values.T,
        mean=midrange + mean * half_range,
        scale=np.where(is_varying, std * half_range, 0.0),
        sign=sign,
        kurtosis=kurtosis,
        tail_fraction=np.where(is_varying, tail_fraction, np.nan),
    )


def sort_outputs(y: np.ndarray) -> np.ndarray:
    """Return an order of the standardized outputs `y` that ignores that of the rows and columns.

    The keys are the skewness and the mean absolute value of each column, and then its covariance
    with the sum of all columns, which separates outputs that are permutations of each other.
    """
    keys = [y.sum(axis=1) @ y / len(y), np.abs(y).mean(axis=0), np.mean(y * y * y, axis=0)]
    return np.lexsort(np.round(keys, SORT_KEY_DECIMALS))


def _find_varying_outputs(
    values: np.ndarray, half_minimum: np.ndarray, half_maximum: np.ndarray, *, is_float32: bool
) -> np.ndarray:
    """Find the outputs that vary by more than floating-point rounding explains.

    Parameters
    ----------
    values
        Shape (outputs, rows).
    half_minimum, half_maximum
        Shape (outputs,). Half of each output's minimum and maximum.
    is_float32
        Whether the outputs were given in single precision.

    Returns
    -------
    numpy.ndarray
        Boolean, with shape (outputs,).
    """
    half_magnitude = np.maximum(np.abs(half_minimum), np.abs(half_maximum))
    half_range = half_maximum - half_minimum
    float32 = np.finfo(np.float32)
    is_varying = half_range > MAX_FLOAT64_ROUNDING_EPSILONS * np.finfo(float).eps * half_magnitude

    float32_tolerance = MAX_FLOAT32_ROUNDING_EPSILONS * float32.eps * half_magnitude
    for index in np.flatnonzero(is_varying & (half_range <= float32_tolerance)):
        # Single precision is evident in non-integer values even after a cast to float64.
        has_fractions = (values[index] % 1).any()
        was_float32 = has_fractions and _is_representable(values[index], float32.nmant + 1)
        is_varying[index] = not (is_float32 or was_float32)

    for index in np.flatnonzero(is_varying & (half_magnitude < MAX_CANCELLATION_MAGNITUDE)):
        is_varying[index] = not _is_representable(values[index], MAX_CANCELLATION_BITS)
    return is_varying


def _is_representable(values: np.ndarray, significand_bits: int) -> bool:
    """Return whether every value has at most `significand_bits` significant bits."""
    significands, _ = np.frexp(values)
    return not (np.ldexp(significands, significand_bits) % 1).any()

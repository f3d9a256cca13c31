"""Failure codes: sentinel values, such as -9999, that a simulator writes in place of a result.

Values are often halved before they are subtracted, so that no difference overflows.
"""

from typing import Any, NamedTuple

import numpy as np

from salib_kernel.data.variables import MAX_IRREGULAR_LEVELS
from salib_kernel.errors import InputError

# An extreme value is reported as a possible sentinel only if it occurs this many times,
MIN_SENTINEL_COUNT = 3
# and only if the output has this many other distinct values.
MIN_OTHER_VALUES = 5
# From this magnitude up, any round number is a fill value or a penalty.
MIN_FILL_MAGNITUDE = 1e20
# Integer codes below this magnitude are exact in float64, and are matched and printed exactly.
MAX_EXACT_INTEGER = 1e15
# Other codes match to seven digits, which single precision and `format_failure_code` preserve.
CODE_RELATIVE_TOLERANCE = 5e-7


def _list_conventional_codes() -> np.ndarray:
    """Return the conventional failure codes, each also rounded to single precision."""
    nines = [10.0**digit_count - 1 for digit_count in range(3, 13)]
    decimal_nines = [
        integer + fraction for integer in [99, *nines[:4]] for fraction in (0.9, 0.99, 0.999)
    ]
    integer_limits = [2.0**bits - offset for bits in (15, 16, 31, 32, 63) for offset in (0, 1, 2)]
    magnitudes = [*nines, *decimal_nines, 999.25, *integer_limits]
    codes = np.array([-99, -1e10, *magnitudes, *np.negative(magnitudes)])  # PEST++ writes -1e10.
    return np.union1d(codes, codes.astype(np.float32))


CONVENTIONAL_CODES = _list_conventional_codes()
# The default fill value of netCDF, and the largest float32 and float64.
FILL_MAGNITUDES = np.array([9.969209968386869e36, np.finfo(np.float32).max, np.finfo(float).max])


class MaskedOutputs(NamedTuple):
    """Outputs with their failure codes masked.

    Attributes
    ----------
    values
        Shape (rows, ...). The outputs, with NaN in place of each failure code.
    failure_code
        Shape (...). The smallest code that was masked in each output, or NaN.
    suspected_sentinel
        Shape (...). A repeated outlying value that was not masked, or NaN.
    """

    values: np.ndarray
    failure_code: np.ndarray
    suspected_sentinel: np.ndarray


def validate_failure_codes(codes: Any) -> tuple[float, ...] | None:
    """Return the `failure_codes` option as floats. None selects the conventional codes."""
    if codes is None:
        return None
    try:
        return tuple(map(float, np.ravel(codes)))
    except TypeError, ValueError:
        raise InputError(
            f"failure_codes must be numeric, got {codes!r}. Pass numbers, such as [-1], or [] to "
            "keep every value."
        ) from None


def format_failure_code(code: float) -> str:
    """Return `code` as an exact integer, or else to seven significant digits."""
    return f"{code:.0f}" if _is_exact_integer(code) else f"{code:.7g}"


def mask_failure_codes(Y: np.ndarray, codes: tuple[float, ...] | None) -> MaskedOutputs:
    """Replace the failure codes in each output with NaN.

    Parameters
    ----------
    Y
        Shape (rows, ...). It is not modified, and is copied only if it contains a code.
    codes
        The codes to mask. None masks each conventional code that is far from the other values
        of its output, and an empty tuple disables all checks.

    Returns
    -------
    MaskedOutputs
    """
    columns = Y.reshape(len(Y), -1)
    output_count = columns.shape[1]
    if codes == () or Y.dtype.kind == "b":
        output_indices = np.arange(0)
    elif codes is None:
        output_indices = _screen_outputs(columns)
    else:
        output_indices = np.arange(output_count)

    failure_code = np.full(output_count, np.nan)
    suspected_sentinel = np.full(output_count, np.nan)
    masked_columns = None
    for index in output_indices:
        values = columns[:, index].astype(float)
        is_code = _find_outlying_codes(values) if codes is None else _match_codes(values, codes)
        if is_code.any():
            if masked_columns is None:
                masked_columns = columns.astype(Y.dtype if Y.dtype.kind == "f" else float)
            masked_columns[is_code, index] = np.nan
            failure_code[index] = values[is_code].min()
        suspected_sentinel[index] = _find_suspected_sentinel(values[~is_code & np.isfinite(values)])
    return MaskedOutputs(
        values=Y if masked_columns is None else masked_columns.reshape(Y.shape),
        failure_code=failure_code.reshape(Y.shape[1:]),
        suspected_sentinel=suspected_sentinel.reshape(Y.shape[1:]),
    )


def find_input_missing_codes(values: np.ndarray) -> np.ndarray | None:
    """Find the rows in which a measured input holds a conventional code.

    Parameters
    ----------
    values
        Shape (rows,). The values of one input.

    Returns
    -------
    numpy.ndarray or None
        A mask of shape (rows,). None if there is no code, or if the input has at most
        `MAX_IRREGULAR_LEVELS` other values.
    """
    if not values.size:
        return None
    extremes = np.r_[np.fmin.reduce(values), np.fmax.reduce(values)]
    if not _is_conventional_code(extremes).any():
        return None
    is_code = _find_outlying_codes(values)
    # An input with few distinct values is a setting, and 9999 may be one of its levels.
    if is_code.any() and np.unique(values[~is_code]).size > MAX_IRREGULAR_LEVELS:
        return is_code
    return None


def _is_exact_integer(code: float) -> bool:
    return abs(code) < MAX_EXACT_INTEGER and code % 1 == 0


def _screen_outputs(columns: np.ndarray) -> np.ndarray:
    """Return the indices of the columns with a repeated, infinite or conventional extreme.

    Only these can contain a sentinel, so the others need not be sorted.
    """
    if not len(columns):
        return np.arange(0)
    is_candidate = np.zeros(columns.shape[1], bool)
    for extremes in (np.fmin.reduce(columns), np.fmax.reduce(columns)):
        is_repeated = np.count_nonzero(columns == extremes, axis=0) >= MIN_SENTINEL_COUNT
        is_conventional = _is_conventional_code(extremes.astype(float))
        is_candidate |= is_repeated | np.isinf(extremes) | is_conventional
    return np.flatnonzero(is_candidate)


def _match_codes(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    """Return a mask of the `values` that match one of the user's `codes`."""
    integer_codes = [code for code in codes if _is_exact_integer(code)]
    is_code = np.isin(values, integer_codes)
    for code in set(codes).difference(integer_codes):
        is_code |= np.abs(values / 2 - code / 2) <= CODE_RELATIVE_TOLERANCE * abs(code / 2)
    return is_code


def _is_conventional_code(values: np.ndarray) -> np.ndarray:
    """Return a mask of the `values` that are conventional codes, fill values or huge and round."""
    is_code = np.isin(values, CONVENTIONAL_CODES)
    # The tolerances below allow for rounding to single precision.
    is_huge = np.isfinite(values) & (np.abs(values) >= MIN_FILL_MAGNITUDE * (1 - 1e-6))
    magnitudes = np.abs(values[is_huge])
    # A round number has two significant digits, as 1.1e30 does, or is like 9.99e30.
    leading_digits = 10 * (magnitudes / 10 ** np.floor(np.log10(magnitudes)))
    is_round = (np.abs(leading_digits - np.rint(leading_digits)) < 1e-5) | (leading_digits > 99.8)
    fill_distances = np.abs(magnitudes[:, None] / 2 - FILL_MAGNITUDES / 2)
    is_fill_value = (fill_distances < 1e-5 * FILL_MAGNITUDES).any(axis=1)
    is_code[is_huge] = is_round | is_fill_value
    return is_code


def _find_outlying_codes(values: np.ndarray) -> np.ndarray:
    """Return a mask of the conventional codes that lie far outside the range of the other values.

    A single extreme value may equal 999 by chance, so it must lie 3 ranges outside. A repeated
    code need only lie half a range outside, and a negative code among non-negative values always
    qualifies.
    """
    is_conventional = _is_conventional_code(values)
    other_values = values[~is_conventional & np.isfinite(values)]
    if not other_values.size:
        return np.zeros(values.size, bool)
    half_minimum = other_values.min() / 2
    half_maximum = other_values.max() / 2
    codes, counts = np.unique(values[is_conventional], return_counts=True)
    half_distances = np.maximum(half_minimum - codes / 2, codes / 2 - half_maximum)
    range_multiples = np.where(counts > 1, 0.5, 3)
    is_outlying = half_distances / range_multiples > half_maximum - half_minimum
    is_outlying |= (codes < 0) & (half_minimum >= 0)
    return np.isin(values, codes[is_outlying])


def _find_suspected_sentinel(values: np.ndarray) -> float:
    """Return a repeated minimum or maximum whose gap to the other values exceeds their range.

    The result is NaN if there is none. Where all values repeat, as in a factorial design,
    repetition is no evidence, and the gap must exceed 4 times the range.
    """
    half_levels, counts = np.unique(values / 2, return_counts=True)
    if half_levels.size <= MIN_OTHER_VALUES:
        return np.nan
    for extreme, nearest, farthest in ((0, 1, -1), (-1, -2, 0)):
        if counts[extreme] < MIN_SENTINEL_COUNT:
            continue
        is_unusually_frequent = counts[extreme] >= MIN_SENTINEL_COUNT * np.median(counts)
        range_multiple = 1 if is_unusually_frequent else 4
        half_gap = abs(half_levels[extreme] - half_levels[nearest])
        half_range = abs(half_levels[nearest] - half_levels[farthest])
        if half_gap / range_multiple > half_range:
            return float(2 * half_levels[extreme])
    return np.nan

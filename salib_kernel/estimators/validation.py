"""Validation of the options that several estimands share."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from salib_kernel.errors import InputError

type OutputRanges = Mapping[str, tuple[float | None, float | None]]
"""The lower and the upper bound of each named output. None means unbounded."""

WHERE_USAGE = 'Map each output to its lower and upper bound, as in where={"score": (0.5, None)}.'


def validate_probability(name: str, value: object) -> float:
    """Return `value` as a float in (0, 1), or raise `InputError` that names the parameter."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(f"{name}={value!r} must lie between 0 and 1: use 0.95 for 95%.")
    return float(value)


def validate_positive_int(name: str, value: object, maximum: int | None = None) -> int:
    """Return `value` as an int, or raise `InputError` that names the parameter `name`."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise InputError(f"{name}={value!r} must be an integer, not a {type(value).__name__}.")
    number = int(value)
    if number < 1:
        raise InputError(f"{name}={value!r} must be at least 1.")
    if maximum is not None and number > maximum:
        raise InputError(f"{name}={value!r} must be at most {maximum:,}.")
    return number


def validate_output_ranges(where: Any) -> OutputRanges | None:
    """Return the option `where` with float or None bounds, or None if it names no output."""
    if not isinstance(where, Mapping | None):
        raise InputError(f"where={where!r} must be a mapping. {WHERE_USAGE}")
    if not where:
        return None
    return {str(name): _validate_range(name, bounds) for name, bounds in where.items()}


def describe_output_ranges(where: OutputRanges) -> str:
    """Return the conditions of `where` as a clause.

    >>> print(describe_output_ranges({"score": (0.5, None), "flow": (1, 2)}))
    "score" is at least 0.5 and "flow" is from 1 to 2
    """
    return " and ".join(f'"{name}" is {_describe_range(*bounds)}' for name, bounds in where.items())


def _validate_range(name: object, bounds: Any) -> tuple[float | None, float | None]:
    """Return the `bounds` of the output `name`, with None for an infinite one."""
    is_sequence = isinstance(bounds, tuple | list | np.ndarray) and np.ndim(bounds) > 0
    if not (is_sequence and len(bounds) == 2 and all(map(_is_bound, bounds))):
        raise InputError(
            f"where[{name!r}] must be a pair of numbers or None, got {bounds!r}. {WHERE_USAGE}"
        )
    lower = -math.inf if bounds[0] is None else float(bounds[0])
    upper = math.inf if bounds[1] is None else float(bounds[1])
    if lower > upper or lower == math.inf or upper == -math.inf:
        raise InputError(
            f"The range of {name!r} is empty: no value is at least {lower:g} and at most "
            f"{upper:g}. Give the lower bound first."
        )
    if math.isinf(lower) and math.isinf(upper):
        raise InputError(
            f"The range of {name!r} has no finite bound, so it excludes nothing. {WHERE_USAGE}"
        )
    return (lower if math.isfinite(lower) else None, upper if math.isfinite(upper) else None)


def _is_bound(value: object) -> bool:
    return value is None or (isinstance(value, Real) and not math.isnan(value))


def _describe_range(lower: float | None, upper: float | None) -> str:
    if lower is None:
        return f"at most {upper:z,.12g}"
    if upper is None:
        return f"at least {lower:z,.12g}"
    if lower == upper:
        return f"{lower:z,.12g}"
    return f"from {lower:z,.12g} to {upper:z,.12g}"

"""Convert ``--where`` conditions, such as ``nse>0.5`` or ``1<flow<2``, to closed ranges."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.errors import InputError
from salib_kernel.io.names import find_names

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_CONDITION_PATTERN = re.compile(
    rf"\s*(?:(?P<left_value>{_NUMBER})\s*(?P<left_operator><=?|>=?))?"
    r"\s*(?P<pattern>.+?)"
    rf"\s*(?P<operator><=?|>=?|==?)\s*(?P<value>{_NUMBER})\s*"
)
# Turns the operator of ``1 < x`` into that of ``x > 1``.
_REVERSED_OPERATORS = str.maketrans("<>", "><")


class WhereClause(NamedTuple):
    """The condition ``column operator value`` on each output column that matches `pattern`."""

    pattern: str
    operator: str
    value: float


def parse_condition(text: str) -> list[WhereClause]:
    """Parse a condition to one comparison, or to two if it is a chain.

    >>> [tuple(comparison) for comparison in parse_condition("1 < peak flow <= 2")]
    [('peak flow', '<=', 2.0), ('peak flow', '>', 1.0)]
    """
    match = _CONDITION_PATTERN.fullmatch(text)
    if match is None:
        raise InputError(
            f"--where {text!r} is not a condition. Write it as in 'nse>0.5' or '1<flow<2', with "
            "the quotes, since a shell treats > and < as redirections."
        )
    comparisons = [WhereClause(match["pattern"], match["operator"], float(match["value"]))]
    if match["left_value"] is not None:
        operator = match["left_operator"].translate(_REVERSED_OPERATORS)
        comparisons.append(WhereClause(match["pattern"], operator, float(match["left_value"])))
    return comparisons


def build_ranges(
    comparisons: list[WhereClause], Y: pd.DataFrame | xr.Dataset
) -> dict[str, list[float]]:
    """Intersect `comparisons` to one closed range ``[lower, upper]`` per output, for ``where=``."""
    output_names = [str(name) for name in Y]
    ranges: dict[str, list[float]] = {}
    for comparison in comparisons:
        for name in find_names(comparison.pattern, output_names, "output"):
            lower, upper = ranges.get(name, (-math.inf, math.inf))
            bound = _find_inclusive_bound(comparison, np.asarray(Y[name]))
            if "<" not in comparison.operator:
                lower = max(lower, bound)
            if ">" not in comparison.operator:
                upper = min(upper, bound)
            ranges[name] = [lower, upper]
    return ranges


def _find_inclusive_bound(comparison: WhereClause, values: np.ndarray) -> float:
    """Move a strict bound that occurs in `values` to the next value, so that n>0 becomes n>=1."""
    pattern, operator, bound = comparison
    if operator not in ("<", ">") or not (values == bound).any():
        return bound
    accepted_values = values[values > bound] if operator == ">" else values[values < bound]
    if not accepted_values.size:
        raise InputError(f"No run has {pattern} {operator} {bound:g}. Widen the range of --where.")
    return float(accepted_values[np.abs(accepted_values - bound).argmin()])

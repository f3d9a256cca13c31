"""The scales on which a mixture may be fitted: the output's own, and a shifted logarithm.

An output that spans orders of magnitude, such as the size of an outbreak, has multiplicative
effects, which the linear predictors of a mixture describe only on a logarithmic scale. The
likelihood is that of intervals, so the evidence on two scales is comparable without a Jacobian.
"""

from dataclasses import dataclass

import numpy as np

# The logarithm is tried if one tail is this many times as long as the other.
MIN_TAIL_RATIO = 8.0
# Those lengths are measured from the median to this quantile and its complement.
TAIL_LEVEL = 0.02
# The origin of the logarithm lies beyond the short end, by this fraction of the median distance.
RELATIVE_OFFSET = 0.3
KNOT_COUNT = 33
# Beyond the rows the scale continues linearly, for this many knot spacings, so that it makes no
# tail heavier there.
EXTRAPOLATION_STEPS = 1e6


@dataclass(frozen=True, eq=False)
class OutputScale:
    """An increasing, piecewise linear map of `knots` to `scaled_knots`, or else the identity."""

    knots: np.ndarray | None = None
    scaled_knots: np.ndarray | None = None

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Map `values` of the output to this scale."""
        return _interpolate(values, self.knots, self.scaled_knots)

    def invert(self, scaled_values: np.ndarray) -> np.ndarray:
        """Map `scaled_values` back to the output."""
        return _interpolate(scaled_values, self.scaled_knots, self.knots)


def list_output_scales(y: np.ndarray) -> list[OutputScale]:
    """Return the identity and, if `y` is very skewed, a logarithm that gives it variance 1."""
    lower_length, upper_length = np.diff(np.quantile(y, [TAIL_LEVEL, 0.5, 1 - TAIL_LEVEL]))
    if max(lower_length, upper_length) <= MIN_TAIL_RATIO * min(lower_length, upper_length):
        return [OutputScale()]
    sign = 1 if upper_length > lower_length else -1
    short_end = (sign * y).min()
    distances = sign * y - short_end
    offset = RELATIVE_OFFSET * np.median(distances[distances > 0])
    logarithms = np.log1p(distances / offset)

    log_knots = np.linspace(0, logarithms.max(), KNOT_COUNT)
    knots = _extend_knots(short_end + offset * np.expm1(log_knots))
    scaled_knots = _extend_knots((log_knots - logarithms.mean()) / logarithms.std())
    return [OutputScale(), OutputScale(sign * knots[::sign], sign * scaled_knots[::sign])]


def _extend_knots(knots: np.ndarray) -> np.ndarray:
    """Add a knot at each end, `EXTRAPOLATION_STEPS` times the spacing there away."""
    first_step, last_step = EXTRAPOLATION_STEPS * np.diff(knots)[[0, -1]]
    return np.r_[knots[0] - first_step, knots, knots[-1] + last_step]


def _interpolate(
    values: np.ndarray, knots: np.ndarray | None, images: np.ndarray | None
) -> np.ndarray:
    if knots is None:
        return values
    return np.interp(values, knots, images).astype(values.dtype)

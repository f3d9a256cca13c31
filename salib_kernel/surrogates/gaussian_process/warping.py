"""The links between the output and the latent variable that the Gaussian process models.

Reference: Snelson, Rasmussen and Ghahramani (2004), Warped Gaussian processes, NIPS.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np
from scipy import special

from salib_kernel.surrogates.output_tails import CONTINUATION_MULTIPLIER

MIN_PARAMETER = 1e-9  # replaces b = 0, at which the formula is 0 / 0
# Less latent noise moves the mean of the output too little to be worth a second evaluation.
MIN_AVERAGED_NOISE_VARIANCE = 1e-3
# Gauss-Hermite nodes that average over that noise. A censoring limit is a kink, and needs more.
SMOOTH_NODE_COUNT = 2
CENSORED_NODE_COUNT = 12


def compute_capped_expm1(exponent: np.ndarray, max_exponent: np.ndarray | float) -> np.ndarray:
    """Return ``exp(exponent) - 1``, continued along its tangent beyond `max_exponent`."""
    capped_exponent = np.minimum(exponent, max_exponent)
    values = np.expm1(capped_exponent)
    return values + (1 + values) * (exponent - capped_exponent)


@dataclass(frozen=True)
class WarpedLink:
    r"""A monotone map of the output y, with one parameter for its skewness and one for its tails.

    .. math::

        v = \frac{y - \text{low}}{\text{span}}, \qquad
        q = \frac{2}{b} \log(1 + (e^b - 1) v) - 1, \qquad
        t = \frac{\operatorname{artanh}(k q) / k - \text{center}}{\text{scale}},

    where :math:`k^2 = 1 - e^{-c}`. The first step is an affine function of log|y - y_0| for some
    shift, on which a product of effects becomes a sum. The second is a logit if c > 0, for an
    output that saturates at both ends. If c < 0, k is imaginary, and it is an arctangent that draws
    in both tails. With b = c = 0 the map is linear.

    Attributes
    ----------
    low, span
        The minimum and the range of the observed outputs, so that q runs from -1 to 1.
    skew, saturation
        b and c. The slope dq/dv is e^b times as large at `low` as at the other end, and dt/dq is
        e^c times as large at either end as in the middle.
    center, scale
        The mean and the standard deviation that standardize t.
    noise_variance
        The variance of the normal noise in t.
    floor, ceiling
        The censoring limits of the output.
    max_log_growth
        Beyond the observed outputs, the inverse grows by this many factors of e, and then along its
        tangent.
    """

    low: float
    span: float
    skew: float = 0.0
    saturation: float = 0.0
    center: float = 0.0
    scale: float = 1.0
    noise_variance: float = 0.0
    floor: float = -np.inf
    ceiling: float = np.inf
    max_log_growth: float = 4.0

    def apply(self, y: np.ndarray) -> np.ndarray:
        """Return t for outputs `y` within the observed range."""
        q = self._apply_logarithm(y)
        k = math.sqrt(abs(self._squared_curvature))
        if k:
            q = (np.arctanh(k * q) if self.saturation > 0 else np.arctan(k * q)) / k
        return (q - self.center) / self.scale

    def compute_log_slope(self, y: np.ndarray) -> np.ndarray:
        """Return log(dt/dy), the Jacobian term of the likelihood, at each of `y`."""
        b = self.skew or MIN_PARAMETER
        q = self._apply_logarithm(y)
        log_slope_at_low = math.log(2 * math.expm1(b) / (b * self.span * self.scale))
        return log_slope_at_low - b * (q + 1) / 2 - np.log1p(-self._squared_curvature * q**2)

    def invert(self, latent: np.ndarray) -> np.ndarray:
        """Return the mean of the output, over the latent noise, at each `latent` value."""
        if self.noise_variance < MIN_AVERAGED_NOISE_VARIANCE:
            return self._invert_noiseless(latent)
        terms = (weight * self._invert_noiseless(latent + noise) for noise, weight in self._nodes)
        return reduce(add, terms)

    def limit_extrapolation(self, latent_mse: float) -> Self:
        """Set `max_log_growth` to ``-log10(latent_mse)``, the fit's correct digits, from 0 to 8."""
        return replace(self, max_log_growth=max(-math.log10(latent_mse + 1e-8), 0))

    def compute_continuation_error(self, latent: np.ndarray) -> np.ndarray:
        r"""Return how far each `latent` value may be off, since the link is extrapolated to it.

        The inverse of an arctangent is continued linearly. At a distance u beyond the rows, that
        omits a second-order term, which is the fraction :math:`-k^2 u` of the first-order one. The
        error is u times a multiple of that fraction, and at most u.
        """
        lower, upper = self.apply(np.array([self.low, self.low + self.span])).tolist()
        overshoot = latent - latent.clip(lower, upper)
        fraction = max(-self._squared_curvature, 0) * self.scale * np.abs(overshoot)
        return overshoot * np.minimum(CONTINUATION_MULTIPLIER * fraction, 1)

    @cached_property
    def _nodes(self) -> list[tuple[float, float]]:
        """The values of the latent noise in its quadrature rule, each with its weight."""
        is_censored = math.isfinite(self.floor) or math.isfinite(self.ceiling)
        node_count = CENSORED_NODE_COUNT if is_censored else SMOOTH_NODE_COUNT
        scores, weights = special.roots_hermitenorm(node_count)
        noises = math.sqrt(self.noise_variance) * scores
        return list(zip(noises.tolist(), (weights / weights.sum()).tolist(), strict=True))

    @property
    def _squared_curvature(self) -> float:
        """k^2, which has the sign of c."""
        return -math.expm1(-self.saturation)

    def _apply_logarithm(self, y: np.ndarray) -> np.ndarray:
        b = self.skew or MIN_PARAMETER
        return 2 / b * np.log1p(math.expm1(b) / self.span * (y - self.low)) - 1

    def _invert_noiseless(self, latent: np.ndarray) -> np.ndarray:
        q = self.center + self.scale * latent
        k = math.sqrt(abs(self._squared_curvature))
        if self.saturation > 0:
            q = np.tanh(k * q) / k
        elif k:
            # The tangent has a pole, so the inverse is linear beyond the observed outputs.
            observed_part = q.clip(-math.atan(k) / k, math.atan(k) / k)
            q = np.tan(k * observed_part) / k + (q - observed_part) * (1 + k**2)
        b = self.skew or MIN_PARAMETER
        growth = compute_capped_expm1(b / 2 * (q + 1), max(b, 0) + self.max_log_growth)
        return np.clip(self.low + self.span / math.expm1(b) * growth, self.floor, self.ceiling)


@dataclass(frozen=True)
class ProbitLink:
    """The link of a binary output, which is `high` if the latent value plus noise is positive.

    Attributes
    ----------
    low, high
        The two values of the output.
    noise_scale
        The standard deviation of the normal latent noise.
    """

    low: float
    high: float
    noise_scale: float | np.ndarray

    def invert(self, latent: np.ndarray) -> np.ndarray:
        """Return the mean of the output at each `latent` value."""
        return self.low + (self.high - self.low) * special.ndtr(latent / self.noise_scale)

    def limit_extrapolation(self, latent_mse: float) -> Self:
        """Return the link unchanged, since its values are bounded."""
        return self

    def compute_continuation_error(self, latent: np.ndarray) -> np.ndarray:
        """Return zeros, since the link is exact."""
        return np.zeros_like(latent)

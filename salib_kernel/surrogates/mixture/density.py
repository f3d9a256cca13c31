r"""A finite mixture of skewed components: its distribution function, quantiles and likelihood.

A component has the median m, the scale s, and a Box-Cox power p on each side of the median:

.. math:: F(y) = \Phi\left(sign(z) \frac{(1 + |z|)^p - 1}{p}\right), \qquad z = \frac{y - m}{s}

So p = 1 gives a normal tail, p = 0 a lognormal one, and p > 1 a short one. Powers that sum to 2 are
the transformation of Yeo and Johnson (2000). The weights of the components are a softmax.

An array of `predictors` has shape (PREDICTOR_COUNT, components, ...). In order, it holds the logit
of the weight, m, log s, and log p below and above the median.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

PREDICTOR_COUNT = 5
LOGIT, MEDIAN, LOG_SCALE, LOG_LOWER_POWER, LOG_UPPER_POWER = range(PREDICTOR_COUNT)

# The normal distribution function is tabulated up to this score, in this many steps.
MAX_SCORE = 8.0
_TABLE_STEPS = 1 << 13
_NORMAL_CDF_TABLE = special.ndtr(np.linspace(-MAX_SCORE, MAX_SCORE, _TABLE_STEPS + 1))
_NORMAL_CDF_TABLE = np.r_[0, _NORMAL_CDF_TABLE[1:]].astype(np.float32)
# Keeps the powers of a distant value within single precision.
_MAX_EXPONENT = 20.0
# The floor on a row's probability, so that one outlier cannot make the likelihood infinite.
MIN_ROW_PROBABILITY = 1e-30


class RowLikelihood(NamedTuple):
    """The likelihood of some rows.

    Attributes
    ----------
    log_probabilities
        Shape (rows,).
    scores
        Shape (PREDICTOR_COUNT, components, rows). Their derivatives by the predictors.
    memberships
        Shape (components, rows). The posterior probability of each component.
    """

    log_probabilities: np.ndarray
    scores: np.ndarray
    memberships: np.ndarray


class _Standardized(NamedTuple):
    """The terms of F at some values y: z, log(1 + |z|), the power p, and the normal score."""

    z: np.ndarray
    log_distance: np.ndarray
    power: np.ndarray
    normal_score: np.ndarray


def compute_weights(predictors: np.ndarray) -> np.ndarray:
    """Return the weight of each component, with shape (components, ...)."""
    odds = np.exp(predictors[LOGIT] - predictors[LOGIT].max(axis=0))
    return odds / odds.sum(axis=0)


def compute_normal_scores(predictors: np.ndarray, y: np.ndarray | float) -> np.ndarray:
    """Return the normal score of `y` in each component, with shape (components, ...)."""
    return _standardize_values(predictors, y).normal_score


def compute_tail_probability(
    predictors: np.ndarray, threshold: np.ndarray | float, side: float
) -> np.ndarray:
    """Return the probability that ``side * (Y - threshold) > 0``, where `side` is 1 or -1."""
    scores = compute_normal_scores(predictors, threshold).clip(-MAX_SCORE, MAX_SCORE)
    # The offset is the index of the score 0, plus one half so that the truncation rounds.
    positions = scores * float(-side * _TABLE_STEPS / 2 / MAX_SCORE) + (_TABLE_STEPS + 1) / 2
    probabilities = _NORMAL_CDF_TABLE.take(positions.astype(np.intp))
    return (compute_weights(predictors) * probabilities).sum(axis=0)


def sample_values(predictors: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Transform `uniforms` to draws from the mixture, with the shape ``predictors.shape[2:]``.

    A uniform number selects the component in whose part of [0, 1] it lies, and its relative
    position within that part selects the quantile.
    """
    weights = compute_weights(predictors)
    upper_ends = weights.cumsum(axis=0, dtype=float)
    component = (upper_ends[:-1] < uniforms).sum(axis=0)[None]
    weight = np.take_along_axis(weights, component, axis=0)
    upper_end = np.take_along_axis(upper_ends, component, axis=0)
    levels = 1 - (upper_end - uniforms) / np.maximum(weight, 1e-30)
    scores = special.ndtri(levels[0].clip(1e-9, 1 - 1e-9)).astype(predictors.dtype)

    selected = np.take_along_axis(predictors, component[None], axis=1)[:, 0]
    power = np.exp(np.where(scores < 0, selected[LOG_LOWER_POWER], selected[LOG_UPPER_POWER]))
    z = np.sign(scores) * np.expm1(np.log1p(power * np.abs(scores)) / power)
    return selected[MEDIAN] + np.exp(selected[LOG_SCALE]) * z


def compute_row_likelihood(predictors: np.ndarray, bounds: np.ndarray) -> RowLikelihood:
    """Return the likelihood that the output of each row lies in an interval.

    Parameters
    ----------
    predictors
        Shape (PREDICTOR_COUNT, components, rows).
    bounds
        Shape (2, rows). The finite lower and upper end of each row's interval.
    """
    z, log_distance, power, normal_score = _standardize_values(predictors, bounds[:, None])
    # Above the median, the difference of the upper tail probabilities has the better precision.
    orientation = np.where(normal_score[0] > 0, -1.0, 1.0)
    tail_probabilities = special.ndtr(orientation * normal_score)
    weights = compute_weights(predictors)
    joint = weights * orientation * (tail_probabilities[1] - tail_probabilities[0])
    probabilities = joint.sum(axis=0) + MIN_ROW_PROBABILITY

    # The derivative of the log probability by the normal score of each bound.
    slopes = np.exp(-(normal_score**2) / 2) * (weights / probabilities / np.sqrt(2 * np.pi))
    slopes[0] *= -1
    growth = 1 + power * np.abs(normal_score)
    z_slopes = slopes * growth / (1 + np.abs(z))
    power_slopes = slopes * (np.sign(z) * growth * log_distance - normal_score)
    is_below = z < 0
    scores = [
        (joint - weights * joint.sum(axis=0)) / probabilities,
        -z_slopes.sum(axis=0) * np.exp(-predictors[LOG_SCALE]),
        -(z_slopes * z).sum(axis=0),
        (power_slopes * is_below).sum(axis=0),
        (power_slopes * ~is_below).sum(axis=0),
    ]
    return RowLikelihood(np.log(probabilities), np.array(scores), joint / probabilities)


def _standardize_values(predictors: np.ndarray, y: np.ndarray | float) -> _Standardized:
    z = (y - predictors[MEDIAN]) * np.exp(-predictors[LOG_SCALE])
    log_distance = np.log1p(np.abs(z))
    power = np.exp(np.where(z < 0, predictors[LOG_LOWER_POWER], predictors[LOG_UPPER_POWER]))
    magnitude = np.expm1(np.minimum(power * log_distance, _MAX_EXPONENT)) / power
    return _Standardized(z, log_distance, power, np.copysign(magnitude, z))

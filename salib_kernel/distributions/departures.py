"""Hypotheses on how a column departs from a parametric family, and their posterior probabilities.

A *tilt* multiplies the family's density by 1 + sum_k theta_k P_k(F(x)), where P_k are the
orthonormal Legendre polynomials of Neyman's smooth test and the theta_k have independent normal
priors with mean 0.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from scipy import special


class Departure(IntEnum):
    """The hypotheses, in the order of every array of log evidence or of probabilities."""

    EXACT = 0
    WEAK_TILT = 1
    STRONG_TILT = 2
    NONPARAMETRIC = 3


# The number of polynomials in a tilt.
TILT_DEGREE = 4
# The prior standard deviation of theta_1, in standard errors; that of theta_k is 1/k of it. A test
# misses a weak tilt half of the time, so that is the size that intervals must allow for.
WEAK_TILT_SCALE = 2.5
STRONG_TILT_SCALE = 10.0
# The prior probabilities of the other three hypotheses, given that the family is not exact.
INEXACT_PRIOR = np.array([0.6, 0.2, 0.2])
# The log evidence that a rejected hypothesis loses.
REJECTION_PENALTY = 50

# The values and the hyperprior of the fraction of columns that follow a family exactly. The columns
# of a table mostly come from one sampler, so the fraction is mostly near 0 or 1.
EXACT_FRACTIONS = np.array([0.01, 0.3, 0.7, 0.99])
EXACT_FRACTION_PRIOR = np.array([0.25, 0.1, 0.1, 0.55])


def compute_shrinkage_factors(tilt_scale: float, degree: int = TILT_DEGREE) -> np.ndarray:
    """Return the ratio of the posterior mean of each theta_k to its unshrunk estimate.

    Parameters
    ----------
    tilt_scale
        The prior standard deviation of theta_1, in standard errors.
    degree
        The number of coefficients.

    Returns
    -------
    ndarray of shape (degree,)
        v_k / (1 + v_k), with v_k = (tilt_scale / k)^2. This is also the posterior variance of
        theta_k, in squared standard errors.
    """
    prior_variances = (tilt_scale / np.arange(1, degree + 1)) ** 2
    return prior_variances / (1 + prior_variances)


def compute_laplace_penalty(z_scores: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
    """Return a tilt's log likelihood at its posterior mode minus its log marginal likelihood.

    By Laplace's method, this is the negative log prior at the mode plus half a log determinant.

    Parameters
    ----------
    z_scores
        Shape (..., coefficients): the unshrunk estimates of the theta_k, in standard errors.
    shrinkage
        Shape (coefficients,): their shrinkage factors s_k.

    Returns
    -------
    ndarray of shape (...)
        sum_k (z_k^2 s_k (1 - s_k) - log(1 - s_k)) / 2.
    """
    return (z_scores**2 @ (shrinkage * (1 - shrinkage)) - np.log1p(-shrinkage).sum()) / 2


def compute_dirichlet_log_bayes_factor(
    counts: np.ndarray, mass: np.ndarray, concentration: float
) -> float:
    """Compare a Dirichlet-multinomial model of `counts` with the multinomial that is its mean.

    Parameters
    ----------
    counts
        Shape (cells,): the observed counts.
    mass
        Shape (cells,): the cell probabilities under the null hypothesis.
    concentration
        Under the alternative, the cell probabilities are Dirichlet(concentration * mass).

    Returns
    -------
    float
        The log Bayes factor in favor of the alternative.
    """
    alpha = concentration * mass
    cell_terms = special.gammaln(alpha + counts) - special.gammaln(alpha) - counts * np.log(mass)
    normalization = special.gammaln(concentration) - special.gammaln(concentration + counts.sum())
    return float(cell_terms.sum() + normalization)


def compute_departure_probabilities(log_evidence: Sequence[np.ndarray]) -> np.ndarray:
    """Compute the posterior of each column's `Departure` in a hierarchical model.

    The columns share one unknown prior probability of `Departure.EXACT`, which is summed out.

    Parameters
    ----------
    log_evidence
        For each column, shape (4,): the log marginal likelihood of each hypothesis, up to a
        constant.

    Returns
    -------
    ndarray of shape (columns, 4)
        The posterior probabilities.
    """
    log_likelihoods = np.array(log_evidence)
    log_likelihoods -= log_likelihoods.max(axis=1, keepdims=True)
    priors = np.c_[EXACT_FRACTIONS, np.outer(1 - EXACT_FRACTIONS, INEXACT_PRIOR)]
    joint = priors[:, None] * np.exp(log_likelihoods)  # (fractions, columns, departures)
    column_evidence = joint.sum(axis=2, keepdims=True)
    fraction_log_evidence = np.log(column_evidence).sum(axis=(1, 2))
    fraction_posterior = special.softmax(np.log(EXACT_FRACTION_PRIOR) + fraction_log_evidence)
    return np.tensordot(fraction_posterior, joint / column_evidence, axes=1)


def select_middle_third(count: int) -> slice:
    """Return the slice of `count` sorted draws that a trimmed posterior mean averages.

    Trimming a third from each end makes the estimate equal a hypothesis that is probable enough.
    """
    return slice(count // 3, count - count // 3)


def resample_systematic(weights: np.ndarray, count: int) -> np.ndarray:
    """Select indices in proportion to `weights`, by systematic resampling with the offset 1/2.

    Parameters
    ----------
    weights
        Shape (items,): nonnegative, with any sum.
    count
        The number of indices.

    Returns
    -------
    ndarray of shape (count,)
        Indices into `weights`, in increasing order. They have no random error.
    """
    cumulative_weights = np.cumsum(weights)
    targets = (np.arange(count) + 0.5) / count * cumulative_weights[-1]
    return np.searchsorted(cumulative_weights, targets)

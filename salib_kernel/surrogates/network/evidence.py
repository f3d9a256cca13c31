"""Empirical Bayes estimation of a network's prior variances and noise variance.

Parameter theta_p has the prior N(0, v_p). The variances v_p follow a regularized form of MacKay's
evidence updates for automatic relevance determination (ARD). Each is shrunk toward a scale that its
group shares, and tends to 0 if the data do not need the parameter. The updates use::

    Sigma   = (J W J' / (kappa * sigma^2) + diag(1 / v))^-1      the Laplace posterior covariance
    gamma_p = 1 - Sigma_pp / v_p                                 how well the data determine theta_p

in the notation of `regression`. The sum of gamma is the effective number of parameters.

Reference: D. J. C. MacKay (1992), Bayesian interpolation, Neural Computation 4(3), 415-447.
"""

from typing import NamedTuple

import numpy as np

MIN_NOISE_VARIANCE = 1e-6  # an error that changes no index in its third decimal
MIN_RESIDUAL_DOF_FRACTION = 0.05  # lower bound on the residual degrees of freedom, per row
MIN_PRIOR_VARIANCE = 1e-10
MAX_PRIOR_VARIANCE = 1e4
# A group's scale is a power mean with this exponent. That is nearly a geometric mean, so a few
# large parameters do not dominate it.
POWER_MEAN_EXPONENT = 0.15
SPARSITY_FACTOR = 3.0  # with 1, a third of the parameters that only fit noise would remain
GROUP_STRENGTH = 0.3  # the weight of the group's scale, in pseudo-observations


class ParameterPrior(NamedTuple):
    """The fixed part of the parameters' prior.

    Attributes
    ----------
    base_variances
        Shape (parameters,). The initial variances s, which are also the units of a group's scale.
    groups
        Shape (parameters,). The index of each parameter's group, with no index unused.
    """

    base_variances: np.ndarray
    groups: np.ndarray


def compute_determined_fractions(
    covariance_factor: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Return ``gamma = 1 - diag(Sigma) / variances``, given a factor R with Sigma = R R'."""
    posterior_variances = np.einsum("ij,ij->i", covariance_factor, covariance_factor)
    return np.clip(1 - posterior_variances / variances, 1e-6, 1)


def update_prior_variances(
    prior: ParameterPrior, theta: np.ndarray, gamma: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Apply one ARD update to the prior variances.

    With s the base variances, nu = `GROUP_STRENGTH` and rho = `SPARSITY_FACTOR`::

        m_p = (theta_p^2 + (1 - gamma_p) * v_p) / s_p       the posterior second moment, over s_p
        M_G = the power mean of m_p over the group G of p
        v_p = s_p * (theta_p^2 / s_p + nu * M_G) / (rho * gamma_p + nu)

    With nu = 0 and rho = 1 this is MacKay's update, v_p = theta_p^2 / gamma_p.

    Parameters
    ----------
    prior
        The base variances and the groups.
    theta, gamma, variances
        Shape (parameters,). The posterior mode, its determined fractions and the current v.

    Returns
    -------
    np.ndarray
        Shape (parameters,). The new v, within `MIN_PRIOR_VARIANCE` and `MAX_PRIOR_VARIANCE`.
    """
    squares = theta**2 / prior.base_variances
    second_moments = squares + (1 - gamma) * variances / prior.base_variances
    power_sums = np.bincount(prior.groups, weights=second_moments**POWER_MEAN_EXPONENT)
    group_scales = (power_sums / np.bincount(prior.groups)) ** (1 / POWER_MEAN_EXPONENT)
    pooled_squares = squares + GROUP_STRENGTH * group_scales[prior.groups]
    relative_variances = pooled_squares / (SPARSITY_FACTOR * gamma + GROUP_STRENGTH)
    new_variances = relative_variances * prior.base_variances
    return np.clip(new_variances, MIN_PRIOR_VARIANCE, MAX_PRIOR_VARIANCE)


def estimate_noise_variance(
    residuals: np.ndarray, gamma: np.ndarray, design_effect: float
) -> float:
    """Return the residual sum of squares over ``rows - design_effect * sum(gamma)``, bounded."""
    row_count = residuals.size
    residual_dof = row_count - design_effect * gamma.sum()
    residual_dof = max(residual_dof, MIN_RESIDUAL_DOF_FRACTION * row_count)
    return max(float(residuals @ residuals) / residual_dof, MIN_NOISE_VARIANCE)

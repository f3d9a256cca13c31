"""The distribution of a surrogate's residuals."""

from dataclasses import replace

import numpy as np
from scipy import special

from salib_kernel.distributions.continuous import MIN_DISTINCT_VALUES, ContinuousPosterior
from salib_kernel.distributions.departures import compute_departure_probabilities
from salib_kernel.distributions.families import FAMILIES, IDENTITY, Family, StandardDistribution
from salib_kernel.distributions.marginal import BayesianBootstrap, DiscretizedDistribution
from salib_kernel.distributions.order_statistics import select_order_statistic_indices

# The prior weights of the families for noise, which is mostly a sum of many small effects, whereas
# an input is mostly uniform.
PRIOR_WEIGHTS = frozendict(normal=20.0, Student=1.0, uniform=0.3, exponential=0.3, Gumbel=0.3)
# The prior weight of any other family of `FAMILIES`.
DEFAULT_PRIOR_WEIGHT = 0.1
# The largest log-scale standard deviation of the shifted lognormal. Its skewness is then 1.75.
MAX_SIGMA = 0.5


def _compute_sigma(shape: np.ndarray) -> np.ndarray:
    """Return the shifted lognormal's sigma, which is nonzero and has the sign of the skewness."""
    return MAX_SIGMA * (2 * shape[0] - 1) + 1e-9


def _compute_shifted_lognormal_cdf(z: np.ndarray, shape: np.ndarray) -> np.ndarray:
    sigma = _compute_sigma(shape)
    return special.ndtr(np.log1p(np.maximum(sigma * z, -1)) / sigma)


def _compute_shifted_lognormal_ppf(u: np.ndarray, shape: np.ndarray) -> np.ndarray:
    sigma = _compute_sigma(shape)
    return np.expm1(sigma * special.ndtri(u)) / sigma


# Models the slight skewness of a count, or of noise that is proportional to the output.
SHIFTED_LOGNORMAL = StandardDistribution(
    cdf=_compute_shifted_lognormal_cdf,
    ppf=_compute_shifted_lognormal_ppf,
    shape_parameter_count=1,
)
RESIDUAL_FAMILIES = (
    *(
        replace(family, prior_weight=PRIOR_WEIGHTS.get(family.name, DEFAULT_PRIOR_WEIGHT))
        for family in FAMILIES
        if family.transform is IDENTITY
    ),
    Family("skewed", SHIFTED_LOGNORMAL, IDENTITY, 10.0),
)


def estimate_residual_distribution(
    residuals: np.ndarray,
) -> tuple[DiscretizedDistribution, list[DiscretizedDistribution]]:
    """Estimate the distribution of independent `residuals`, of shape (rows,).

    A very small sample, or one with point masses, fits no continuous family. It keeps its empirical
    distribution, with Bayesian bootstrap draws.

    Returns
    -------
    estimate : DiscretizedDistribution
        The point estimate.
    draws : list of DiscretizedDistribution
        `DRAW_COUNT` posterior draws.

    Examples
    --------
    >>> residuals = np.random.default_rng(0).normal(size=500)
    >>> estimate, draws = estimate_residual_distribution(residuals)
    >>> round(float(estimate.compute_quantiles(0.999))), len(draws)
    (3, 32)
    """
    rng = np.random.default_rng(0)
    sorted_residuals = np.sort(residuals)
    row_count = sorted_residuals.size
    empirical = DiscretizedDistribution.from_sample(sorted_residuals)
    bootstrap = BayesianBootstrap(empirical, row_count)
    if row_count < MIN_DISTINCT_VALUES:
        return empirical, bootstrap(rng, None)
    order_statistics = sorted_residuals[select_order_statistic_indices(row_count)]
    has_ties = not np.diff(order_statistics).all()
    if has_ties:
        return empirical, bootstrap(rng, None)

    posterior = ContinuousPosterior(order_statistics, row_count, empirical, None, RESIDUAL_FAMILIES)
    departure_probabilities = compute_departure_probabilities([posterior.log_evidence])[0]
    estimate = posterior.estimate_distribution(departure_probabilities)
    sampler = posterior.build_sampler(departure_probabilities)
    return estimate, sampler(rng, None)

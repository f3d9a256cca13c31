"""Expectation propagation (EP) for censored and binary outputs.

A censored row shows only on which side of a limit its noisy latent value lies. EP replaces that
step-function likelihood by a Gaussian pseudo-observation, the site, which gives the latent value
the same posterior mean and variance.

Reference: Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, section 3.6.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

UPDATE_WEIGHT = 0.7  # of the new sites; all are updated in parallel, and would overshoot undamped
MIN_VARIANCE_REDUCTION = 1e-4  # keeps the site variance finite for a row far from the limit
MIN_Z_SCORE = -30  # lower bound on the standardized distance of a cavity mean beyond the limit


@dataclass(frozen=True, eq=False)
class Sites:
    """The Gaussian pseudo-observations of the censored rows.

    Attributes
    ----------
    offset
        Shape (censored rows,). The pseudo-observation minus the censoring limit.
    variance
        Shape (censored rows,). Its variance, which is added to the noise variance.
    """

    offset: np.ndarray
    variance: np.ndarray

    def match_moments(
        self, sides: np.ndarray, alpha: np.ndarray, loo_precisions: np.ndarray
    ) -> tuple[Sites, float]:
        """Apply one damped, parallel EP update.

        The cavity distribution N(m, v) of a row is the leave-one-out distribution of its noisy
        latent value, relative to the limit. Truncating it to the observed side s gives::

            z      = s * m / sqrt(v)
            lambda = pdf(z) / cdf(z)              the inverse Mills ratio
            rho    = lambda * (lambda + z)        the relative reduction in variance

            site offset   = m + s * sqrt(v) / (lambda + z)
            site variance = v * (1 - rho) / rho

        The new and the old sites are averaged in their natural parameters.

        Parameters
        ----------
        sides
            Shape (censored rows,). -1 or 1.
        alpha, loo_precisions
            Shape (censored rows,). These rows' entries of K^-1 t and of the diagonal of K^-1, where
            K and t include the current sites.

        Returns
        -------
        sites
            The updated sites.
        log_correction
            The term that turns the Gaussian log marginal likelihood with the current sites into the
            EP approximation: the sum of log cdf(z) minus each site's leave-one-out log density.
        """
        loo_residuals = alpha / loo_precisions
        cavity_mean = self.offset - loo_residuals
        cavity_variance = np.maximum(1 / loo_precisions - self.variance, 1e-9 * self.variance)
        z = np.maximum(sides * cavity_mean / np.sqrt(cavity_variance), MIN_Z_SCORE)
        log_probability = special.log_ndtr(z)
        log_site_density = (np.log(loo_precisions / (2 * np.pi)) - alpha * loo_residuals) / 2
        log_correction = float(np.sum(log_probability - log_site_density))

        inverse_mills_ratio = np.exp(-(z**2) / 2 - log_probability) / np.sqrt(2 * np.pi)
        rho = inverse_mills_ratio * (inverse_mills_ratio + z)
        rho = np.clip(rho, MIN_VARIANCE_REDUCTION, 1 - MIN_VARIANCE_REDUCTION)
        new_offset = cavity_mean + sides * np.sqrt(cavity_variance) / (inverse_mills_ratio + z)

        new_precision = UPDATE_WEIGHT * rho / (cavity_variance * (1 - rho))
        old_precision = (1 - UPDATE_WEIGHT) / self.variance
        precision = new_precision + old_precision
        offset = (new_precision * new_offset + old_precision * self.offset) / precision
        return Sites(offset, 1 / precision), log_correction

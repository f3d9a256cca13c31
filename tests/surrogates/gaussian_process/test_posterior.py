"""The posterior density of the hyperparameters, against closed forms and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.surrogates.gaussian_process.derivatives import differentiate_posterior
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior
from salib_kernel.surrogates.gaussian_process.prior import ProcessForm
from tests.surrogates.gaussian_process.helpers import NOISY_FORM, build_posterior


@pytest.mark.parametrize("lower_limit", [-np.inf, -0.3])
@pytest.mark.parametrize("form", [NOISY_FORM, ProcessForm(False, 0, 1), ProcessForm(True, 2, 2)])
def test_gradient_matches_central_differences(form, lower_limit, rng):
    posterior = build_posterior(form, lower_limit)
    # Steps of 0 run expectation propagation to convergence.
    for _ in range(10):
        posterior = posterior.take_step(np.zeros_like(posterior.theta))

    result = differentiate_posterior(posterior).gradient

    for step in 1e-5 * rng.normal(size=(4, posterior.theta.size)):
        forward = posterior.take_step(step).negative_log_posterior
        backward = posterior.take_step(-step).negative_log_posterior
        assert result @ step == pytest.approx((forward - backward) / 2, rel=0.01)


def test_information_factor_matches_central_differences_of_the_covariance(rng):
    posterior = build_posterior(NOISY_FORM._replace(direction_count=2))
    step = 1e-5 * rng.normal(size=posterior.theta.size)

    result = step @ differentiate_posterior(posterior).information_factor

    forward, backward = (
        shifted.kernel(shifted.feature_values, shifted.feature_values) + np.diag(shifted.nugget)
        for shifted in map(posterior.take_step, (step, -step))
    )
    covariance_change = (forward - backward) / 2
    expected = posterior.inverse_cholesky @ covariance_change @ posterior.alpha / np.sqrt(2)
    assert_allclose(result, expected, atol=1e-9)


def test_negative_log_posterior_matches_multivariate_normal_density():
    posterior = build_posterior(NOISY_FORM)

    y = posterior.observations.y
    feature_values = posterior.feature_values
    covariance = posterior.kernel(feature_values, feature_values) + np.diag(posterior.nugget)
    latent = (y - y.mean()) / y.std()
    log_jacobian = -y.size * np.log(y.std())
    log_likelihood = stats.multivariate_normal(cov=covariance).logpdf(latent) + log_jacobian
    omitted_constant = y.size * np.log(2 * np.pi) / 2
    expected = posterior.theta @ posterior.theta / 2 - log_likelihood - omitted_constant
    assert posterior.negative_log_posterior == pytest.approx(expected)


def test_negative_log_posterior_is_exact_for_one_censored_row():
    uncensored = build_posterior(NOISY_FORM)
    y = uncensored.observations.y
    row = y.argmin()
    observations = uncensored.observations.select_rows(slice(None))
    # Override the cached property, since one row at the minimum is not detected as censored.
    observations.__dict__["censored_sides"] = np.where(np.arange(y.size) == row, -1.0, 0.0)

    censored = GPPosterior(uncensored.prior, observations, uncensored.theta)

    # The row's leave-one-out density is replaced by its leave-one-out probability.
    limit = uncensored.latent[row]
    precision = (uncensored.inverse_cholesky**2).sum(axis=0)[row]
    loo_distribution = stats.norm(limit - uncensored.alpha[row] / precision, precision**-0.5)
    expected = loo_distribution.logcdf(limit) - loo_distribution.logpdf(limit) + np.log(y.std())
    result = uncensored.negative_log_posterior - censored.negative_log_posterior
    assert result == pytest.approx(expected, abs=1e-6)

"""The estimation of marginal distributions that are not declared."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.input_model.table import InputTable
from tests.input_model.helpers import resolve_inputs

DISTRIBUTIONS_BY_FAMILY = {
    "uniform": stats.uniform(3, 2),
    "normal": stats.norm(0, 4),
    "lognormal": stats.lognorm(0.8),
    "log-uniform": stats.loguniform(0.1, 10),
    "Weibull": stats.weibull_min(1.5),
    "equal levels": stats.randint(1, 7),
}


@pytest.mark.slow
def test_sobol_reports_the_family_of_each_column(rng):
    distributions = DISTRIBUTIONS_BY_FAMILY.values()
    X = np.column_stack(
        [distribution.rvs(1000, random_state=rng) for distribution in distributions]
    )
    y = X @ [1 / distribution.std() for distribution in distributions]

    result = sk.sobol(X, y)

    assert list(result.family) == list(DISTRIBUTIONS_BY_FAMILY)
    assert list(result.law) == ["sample"] * 6
    assert ((result.ST_low <= 1 / 6) & (result.ST_high >= 1 / 6)).all()


@pytest.mark.slow
def test_rare_second_mode_is_not_fitted_as_a_heavy_tail():
    expected_probability = 0.023
    ratios = []

    for seed in range(9):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 2))
        X[:, 0] += 6 * (rng.random(300) < 0.03)
        first, second = (column.distribution for column in resolve_inputs(X).design.columns)
        probability = first.mass @ (1 - second.compute_ranks(5 - first.nodes))
        ratios.append(probability / expected_probability)

    assert 0.7 < np.median(ratios) < 1.4


@pytest.mark.slow
def test_column_with_three_modes_or_a_point_mass_keeps_its_empirical_distribution(rng):
    trimodal = rng.normal(size=600) + 6 * rng.binomial(2, 0.4, 600)
    zero_inflated = rng.random(600) * (rng.random(600) < 0.6)
    X = np.c_[trimodal, zero_inflated]

    result = sk.sobol(X, (X / X.std(axis=0)).sum(axis=1))

    assert list(result.family) == ["none"] * 2
    assert_allclose(result.ST, 0.5, atol=0.002)


def compute_variance(marginal):
    return np.cov(marginal.nodes, aweights=marginal.mass, ddof=0)


def compute_first_index(X, law):
    """Return the first input's index for the sum of the inputs, under the resolved distribution."""
    columns = resolve_inputs(X, law=law).design.columns
    variances = [compute_variance(column.distribution) for column in columns]
    return variances[0] / sum(variances)


@pytest.mark.slow
def test_fitted_families_give_smaller_errors_than_the_empirical_distribution():
    fitted_indices = []
    empirical_indices = []
    sample_variance_fractions = []

    for seed in range(8):
        X = np.random.default_rng(seed).random((200, 2))
        fitted_indices.append(compute_first_index(X, "auto"))
        empirical_indices.append(compute_first_index(X, "sample"))
        sample_variance_fractions.append(X[:, 0].var() / X.var(axis=0).sum())

    assert_allclose(empirical_indices, sample_variance_fractions, atol=1e-3)
    assert np.std(fitted_indices) < 0.6 * np.std(empirical_indices)


def compute_log_variances(values):
    """Return the log variance of the estimated distribution, and then of each posterior draw."""
    table = InputTable.from_frame(pd.DataFrame({"x": values}), None, "auto", None)
    design = table.resolve_distribution(table.complete_rows).design
    column = pickle.loads(pickle.dumps(design)).columns[0]
    marginals = [column.distribution, *column.posterior(np.random.default_rng(0), None)]
    return np.log([compute_variance(marginal) for marginal in marginals])


@pytest.mark.slow
@pytest.mark.parametrize("is_stratified", [False, True])
@pytest.mark.parametrize(
    "distribution",
    [stats.gamma(0.3), stats.t(4), stats.laplace(), stats.skewnorm(4)],
    ids=lambda distribution: distribution.dist.name,
)
def test_posterior_draws_cover_the_variance_of_a_long_tailed_distribution(
    rng, distribution, is_stratified
):
    uniform_samples = rng.random((10, 200))
    if is_stratified:
        uniform_samples = (np.arange(200) + uniform_samples) / 200
    samples = [distribution.ppf(rng.permutation(ranks)) for ranks in uniform_samples]

    log_variances = np.array([compute_log_variances(values) for values in samples])

    estimates = log_variances[:, 0]
    draws = log_variances[:, 1:]
    errors = estimates - np.log(distribution.var())
    standard_errors = np.sqrt(np.mean((draws - estimates[:, None]) ** 2, axis=1))
    assert abs(np.median(errors)) < 0.25
    assert np.sum(np.abs(errors) < 2.1 * standard_errors) >= 7

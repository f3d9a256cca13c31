"""Generalized Pareto tails in the posterior of an undeclared marginal distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from salib_kernel.distributions.order_statistics import select_order_statistic_indices
from salib_kernel.distributions.semiparametric import ColumnTail
from tests.input_model.helpers import resolve_inputs


def sample_marginals(values):
    """Return the estimated distribution of `values`, and its posterior draws."""
    column = resolve_inputs(values[:, None]).design.columns[0]
    return column.distribution, column.posterior(np.random.default_rng(0), None)


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "distribution",
    [stats.lomax(5), stats.fisk(5), stats.invgamma(7)],
    ids=lambda distribution: distribution.dist.name,
)
def test_posterior_draws_cover_an_extreme_quantile(rng, distribution, sign):
    probability = np.array(0.5 + sign * 0.499)
    expected = np.log(distribution.ppf(0.999))
    covered_count = 0

    for _ in range(10):
        estimate, draws = sample_marginals(sign * distribution.rvs(400, random_state=rng))
        quantiles = [marginal.compute_quantiles(probability) for marginal in (estimate, *draws)]
        log_quantiles = np.log(np.abs(quantiles))
        standard_error = np.sqrt(np.mean((log_quantiles[1:] - log_quantiles[0]) ** 2))
        covered_count += abs(log_quantiles[0] - expected) < 2 * standard_error

    assert covered_count >= 8


def test_draws_of_zero_inflated_column_keep_the_point_mass_and_extend_the_tail(rng):
    values = rng.pareto(4, 400) * (rng.random(400) < 0.6)

    _, draws = sample_marginals(values)

    assert all(draw.nodes[0] == 0 for draw in draws)
    assert_allclose(np.mean([draw.mass[0] for draw in draws]), np.mean(values == 0), atol=0.015)
    assert all(draw.nodes[-1] > values.max() for draw in draws)


def test_draws_of_uniform_column_keep_its_bounds(rng):
    _, draws = sample_marginals(rng.random(1000))

    assert_allclose(np.median([draw.nodes[[0, -1]] for draw in draws], axis=0), [0, 1], atol=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_pareto_tail_is_probable_only_beside_a_candidate_that_misfits(sign):
    row_count = 2000
    probabilities = (select_order_statistic_indices(row_count) + 1) / (row_count + 1)
    order_statistics = stats.t(4).ppf(probabilities)
    ranks = np.array([probabilities, stats.norm(0, 1.2).cdf(order_statistics)])

    tail = ColumnTail(order_statistics, row_count, None, sign)
    beside_student, beside_normal = tail.compute_pareto_probabilities(ranks)

    assert beside_student < 0.3
    assert beside_normal > 0.99

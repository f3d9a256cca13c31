"""SciPy's random variables, discrete distributions and SALib's padded bounds as declarations."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.distributions.declared import (
    serialize_distribution,
    validate_declared_distribution,
)
from salib_kernel.input_model.problem import parse_declarations
from tests.input_model.helpers import compute_marginal_mean, resolve_inputs


def assert_is_sample_with_mean(values, distribution, expected_mean):
    """Assert that `values` pass as a sample of `distribution`, and that it keeps its mean."""
    (column,) = resolve_inputs({"a": values}, {"dists": [distribution]}).design.columns
    assert column.matches_distribution
    assert_allclose(compute_marginal_mean(column), expected_mean, rtol=2e-3)


@pytest.mark.parametrize(
    ("variable", "expected_mean"),
    [
        (2 * stats.Normal() + 1, 1),
        (stats.exp(stats.Normal()), np.exp(0.5)),
        (stats.Binomial(n=5, p=0.3), 1.5),
        (stats.Mixture([stats.Normal(), stats.Uniform(a=8, b=10)]), 4.5),
    ],
)
def test_random_variable_is_accepted_and_recorded(variable, expected_mean):
    record = serialize_distribution(validate_declared_distribution(variable, "a"))
    values = variable.sample(200, rng=0)

    assert_is_sample_with_mean(values, variable, expected_mean)
    assert_is_sample_with_mean(
        values, json.loads(json.dumps(record, allow_nan=False)), expected_mean
    )


@pytest.mark.parametrize("sigma", [-1, [1, 2]])
def test_invalid_random_variable_is_rejected(sigma):
    with pytest.raises(sk.InputError, match="'a' has an invalid distribution"):
        validate_declared_distribution(stats.Normal(mu=0, sigma=sigma), "a")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "distribution",
    [
        stats.poisson(3, loc=0.1),
        stats.binom(9, 0.5, -1.3),
        stats.rv_discrete(values=([1, 2, 4], [0.2, 0.3, 0.5]))(loc=0.1),
        stats.nbinom(0.5, 0.005),
        stats.nbinom(0.1, 0.004, loc=0.7),
    ],
)
def test_discrete_distribution_keeps_its_mass(distribution, dtype, rng):
    values = distribution.ppf(rng.random(1000)).round(6).astype(dtype)

    assert_is_sample_with_mean(values, distribution, distribution.mean())


@pytest.mark.slow
def test_shifted_discrete_distribution_keeps_the_tail_beyond_its_rows(rng):
    distribution = stats.nbinom(0.5, 0.0005, loc=0.1)
    values = distribution.ppf(rng.random(50))

    emulator = sk.emulate({"a": values}, values, {"dists": {"a": distribution}})

    assert emulator.mean == pytest.approx(distribution.mean(), rel=1e-3)


@pytest.mark.parametrize("padding", [0, None, np.nan])
def test_padded_bounds_are_ignored(padding):
    problem = {
        "dists": ["truncnorm", "unif", "norm", "weibull"],
        "bounds": [[-1, 1, 0, 1], *([2, 4, padding, padding] for _ in range(3))],
    }

    declarations = parse_declarations(problem, list("abcd"))

    means = [declaration.build_distribution().mean() for declaration in declarations]
    assert_allclose(means, [0, 3, 2, 2 * np.sqrt(np.pi)], atol=1e-12)

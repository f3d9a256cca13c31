"""The descriptions in the table of inputs."""

import numpy as np
import pytest
from scipy import stats

import salib_kernel as sk
from salib_kernel.input_model.problem import parse_declarations
from salib_kernel.report.inputs import describe_distribution
from salib_kernel.report.runs import load_fit_store


@pytest.mark.parametrize(
    ("distribution", "expected"),
    [
        (stats.uniform(20, 20), "uniform, from 20 to 40"),
        (stats.norm(1200, 0.5), "normal, mean 1,200, standard deviation 0.5"),
        (stats.lognorm(0.5, scale=2), "lognormal, median 2, 95% between 0.75 and 5.33"),
        (stats.gamma(4, scale=3), "gamma, mean 12, standard deviation 6"),
        (stats.randint(1, 7), "whole numbers, uniform, from 1 to 6"),
        ({"levels": {"coal": 0.1, "wind": 0.9}}, "coal (10%), wind (90%)"),
    ],
)
def test_describe_distribution_gives_support_moments_or_quantiles(distribution, expected):
    (declaration,) = parse_declarations({"dists": [distribution]}, ["a"])

    assert describe_distribution(declaration) == expected


@pytest.mark.slow
def test_load_fit_store_takes_the_distribution_of_the_result_after_under():
    X = np.random.default_rng(0).random((40, 2))
    y = X[:, 0] + 2 * X[:, 1]
    emulator = sk.emulate(X, y, {"bounds": [[0, 1]] * 2})
    narrowed = emulator.under({"bounds": {"x2": [0.25, 0.75]}})
    result = emulator.sobol()
    narrowed_result = narrowed.sobol()

    def get_bounds(result, X, y=None):
        store = load_fit_store(result, X, y, None, max_computed_outputs=1)
        return list(store.runs.table.declarations[1].bounds)

    assert get_bounds(narrowed_result, emulator) == [0.25, 0.75]
    assert get_bounds(narrowed_result, X, y) == [0.25, 0.75]
    assert get_bounds(result, narrowed) == [0, 1]

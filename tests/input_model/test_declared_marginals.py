"""The forms in which a marginal distribution can be declared."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from SALib.sample import latin
from scipy import stats

import salib_kernel as sk
from salib_kernel.cli import main
from tests.input_model.helpers import (
    MIXED_PROBLEM,
    UNIT_SQUARE_PROBLEM,
    ignore_cautions,
    resolve_inputs,
)


@pytest.mark.slow
def test_salib_distribution_names_match_salibs_sampler():
    bounds_by_name = {
        "unif": [2, 5],
        "logunif": [1, 9],
        "triang": [1, 3, 0.2],
        "norm": [5, 2],
        "truncnorm": [0, 3, 1, 1],
        "lognorm": [1, 0.4],
    }
    names = list(bounds_by_name)
    bounds = list(bounds_by_name.values())
    problem = {"num_vars": 6, "names": names, "dists": names, "bounds": bounds}
    X = latin.sample(problem, 300, seed=1)
    standard_deviations = latin.sample(problem, 100_000, seed=2).std(axis=0)

    result = sk.sobol(X, (X / standard_deviations).sum(axis=1), problem)

    assert list(result.law) == ["declared"] * 6
    assert_allclose(result.ST, 1 / 6, atol=1e-3)


@pytest.mark.slow
def test_weibull_accepts_an_optional_location(rng):
    """NumPy is the reference, since SALib samples this family only from version 1.6."""
    X = rng.weibull(2, (300, 2)) * [3, 6] + [0, 10]
    problem = {"dists": ["weibull"] * 2, "bounds": [[2, 3], [2, 6, 10]]}

    result = sk.sobol(X, X.sum(axis=1), problem)

    assert list(result.law) == ["declared"] * 2
    assert_allclose(result.ST, [0.2, 0.8], atol=1e-3)


@pytest.mark.slow
def test_frozen_and_discrete_uniform_distributions_are_used(rng):
    distributions = [stats.gamma(3), stats.poisson(3), stats.randint(1, 7)]
    X = np.column_stack([distribution.rvs(400, random_state=rng) for distribution in distributions])
    problem = {
        "dists": [*distributions[:2], "unif"],
        "bounds": [None, None, [1, 6]],
        "kinds": {"x3": "discrete"},
    }

    result = sk.sobol(X, X.sum(axis=1), problem)

    assert list(result.law) == ["declared"] * 3
    assert_allclose(result.ST, np.array([36, 36, 35]) / 107, atol=2e-3)


@pytest.mark.slow
def test_bounds_alone_declare_nothing_for_an_integer_column(rng):
    X = np.c_[rng.integers(2, size=200), rng.random(200)]

    result = sk.sobol(X, X.sum(axis=1), UNIT_SQUARE_PROBLEM)

    assert list(result.law) == ["sample", "declared"]


@pytest.mark.slow
@ignore_cautions
def test_level_probabilities_determine_the_variances(mixed_inputs):
    y = 2 * (mixed_inputs.grid == "coal") + mixed_inputs.pumps
    variances = np.array([4 * 0.1 * 0.9, 2.29, 0, 0])

    result = sk.sobol(mixed_inputs, y, MIXED_PROBLEM)

    assert_allclose(result.ST, variances / variances.sum(), atol=0.002)


@pytest.mark.slow
@ignore_cautions
@pytest.mark.parametrize("is_constant", [False, True])
def test_equal_bounds_fix_an_input(X, is_constant):
    problem = {"bounds": [[-1, 1], [-1, 1], [0.5, 0.5]]}
    X = np.c_[X[:150, :2], np.full(150, 0.5)] if is_constant else X[:150]

    result = sk.sobol(X, X[:, 0] + 4 * X[:, 1] * X[:, 2], problem)

    assert_allclose(result.ST, [0.2, 0.8, 0], atol=0.002)


@pytest.mark.parametrize(
    ("name", "dist", "message"),
    [
        ("load", {"scipy": "gumbell_r"}, "Did you mean 'gumbel_r'"),
        ("load", {"scipy": "gamma", "scale": 2}, "a, loc, scale"),
        ("load", {"scipy": "norm", "scale": -1}, "do not define"),
        ("load", {"mean": 1}, "Use one of"),
        ("grid", {"levels": {"coal": 0.5, "wind": 0.9}}, "sum to 1"),
        ("grid", {"levels": {"Coal": 0.1, "wind": 0.9}}, "omit 'coal'"),
        ("grid", {"levels": {"coal": 0.1, "wind": 0.8, "sun": 0.1}}, "never run"),
        ("grid", stats.bernoulli(0.9), "holds text"),
        ("pumps", {"levels": {"one": 1}}, "holds numbers"),
    ],
)
def test_invalid_declaration_raises_with_the_input_name(mixed_inputs, name, dist, message):
    with pytest.raises(sk.InputError, match=f"'{name}'.*{message}"):
        resolve_inputs(mixed_inputs, {"dists": {name: dist}})


@pytest.mark.slow
@ignore_cautions
def test_command_line_reads_level_probabilities_and_weights(mixed_inputs, tmp_path, capsys):
    table_path = tmp_path / "runs.csv"
    problem_path = tmp_path / "problem.json"
    weights = (mixed_inputs.width < 0.5).astype(float)
    runs = mixed_inputs.assign(w=weights, y=mixed_inputs.pumps + mixed_inputs.width)
    runs.to_csv(table_path, index=False)
    problem = {"dists": {"pumps": {"levels": {"1": 0.5, "2": 0.3, "5": 0.2}}}}
    problem_path.write_text(json.dumps(problem))
    arguments = ["analyze", str(table_path), "-o", "y", "-p", str(problem_path)]

    exit_code = main([*arguments, "--weights", "w", "--format", "json"])

    assert exit_code == 0
    result = json.loads(capsys.readouterr().out)
    assert result["coords"]["input"]["data"] == list(mixed_inputs)
    assert_allclose(result["data_vars"]["output_mean"]["data"], 2.35, atol=0.02)
    assert_allclose(result["data_vars"]["ST"]["data"], [[0], [0.99], [0], [0.01]], atol=0.004)

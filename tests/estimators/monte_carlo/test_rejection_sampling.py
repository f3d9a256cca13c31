"""`where=`. Given a + b > 0, the standard normal a has mean pi^-1/2 and variance 1 - 1/pi."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

PROBLEM = {"dists": dict.fromkeys("abc", stats.norm())}
X = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 3)), columns=list("abc"))
Y = pd.DataFrame({"score": X.a + X.b, "flow": X.a + X.c})
POSITIVE_SCORE = {"score": (0, None)}


@pytest.fixture(scope="module")
def emulator():
    return sk.emulate(X, Y, PROBLEM)


@pytest.mark.slow
def test_where_conditions_distribution_and_leaves_emulator_unchanged(emulator):
    conditioned = emulator.sobol(where=POSITIVE_SCORE).sel(output="flow")
    unconditioned = emulator.sobol().sel(output="flow")

    expected_indices = np.array([1 - 1 / np.pi, 1]) / (2 - 1 / np.pi)
    assert_allclose(conditioned.S.sel(term=["a", "c"]), expected_indices, atol=0.01)
    assert_allclose(conditioned.output_mean, np.pi**-0.5, atol=0.01)
    assert_allclose(conditioned.where_probability, 0.5, atol=0.01)
    assert conditioned.dependent.values.tolist() == [1, 1, 0]
    assert_allclose(unconditioned.ST, [0.5, 0, 0.5], atol=1e-3)
    assert unconditioned.where_probability.isnull()


@pytest.mark.slow
def test_where_on_function_of_one_input_keeps_inputs_independent():
    result = sk.sobol(X, Y.assign(score=X.a), PROBLEM, where=POSITIVE_SCORE).sel(output="flow")

    assert result.output_mean == pytest.approx((2 / np.pi) ** 0.5, abs=0.003)
    assert result.ST[2] == pytest.approx(1 / (2 - 2 / np.pi), abs=0.005)
    assert result.inputs_independent


@pytest.mark.slow
def test_where_combines_two_conditions(emulator):
    result = emulator.distribution(quantile=0.5, where=POSITIVE_SCORE | {"flow": (0, None)})

    # The probability of an orthant at a correlation of 1/2.
    assert_allclose(result.where_probability, 1 / 3, atol=0.005)


@pytest.mark.slow
def test_where_conditions_exceedance_probability(emulator):
    thresholds = pd.Series({"score": 1, "flow": 0})

    result = emulator.sobol(above=thresholds, where=POSITIVE_SCORE, max_order=1, shapley=False)

    assert result.probability.sel(output="flow") == pytest.approx(2 / 3, abs=0.01)


@pytest.mark.slow
def test_where_gives_totals_in_four_dimensional_ball():
    inputs = np.random.default_rng(1).uniform(-1, 1, (150, 4))
    outputs = pd.DataFrame({"radius": (inputs**2).sum(axis=1), "sum": inputs @ [2, 1, 1, 1]})
    problem = {"bounds": [[-1, 1]] * 4}
    where = {"radius": (None, 1)}

    result = sk.sobol(inputs, outputs, problem, where=where, max_order=1, shapley=False)

    # By symmetry no input changes the mean of another, and the ball fills pi^2 / 32 of the cube.
    assert_allclose(result.ST.sel(output="sum"), np.array([4, 1, 1, 1]) / 7, atol=0.015)
    assert_allclose(result.where_probability, np.pi**2 / 32, atol=0.003)


@pytest.mark.slow
def test_where_reencodes_categorical_levels_between_fits():
    inputs = X[["a"]].assign(soil=["clay", "sand", "rock"] * 50)
    outputs = pd.DataFrame(
        {
            "grip": inputs.soil.map({"clay": 0, "sand": 5, "rock": 10}) + inputs.a / 10,
            "cost": inputs.soil.map({"clay": 9, "sand": 1, "rock": 3}) + inputs.a / 10,
        }
    )

    result = sk.sobol(inputs, outputs, {"dists": {"a": stats.norm()}}, where={"grip": (2, None)})

    assert result.output_mean.sel(output="cost") == pytest.approx(2, abs=0.05)


@pytest.mark.slow
def test_where_gives_probability_per_level_for_eager_and_lazy_outputs():
    inputs = X.assign(policy=["low", "high"] * 75)
    outputs = Y.assign(score=Y.score + (inputs.policy == "high"))
    options = {"where": POSITIVE_SCORE, "by": "policy", "max_order": 1}

    eager_result = sk.sobol(inputs, outputs, PROBLEM, **options)
    lazy_result = sk.sobol(inputs, xr.Dataset(outputs).chunk(), PROBLEM, **options)

    expected = [stats.norm.cdf(0.5**0.5), 0.5]
    assert_allclose(eager_result.where_probability.sel(output="flow"), expected, atol=0.005)
    assert_allclose(sk.check(lazy_result).ST, eager_result.ST, atol=1e-6)


@pytest.mark.slow
def test_where_probability_interval_covers_truth_with_estimated_distributions():
    expected = stats.norm.sf(0.5**0.5)
    is_covered = []
    for seed in range(10):
        inputs = np.random.default_rng(seed).normal(size=(100, 2))
        y = pd.Series(inputs.sum(axis=1), name="sum")

        result = sk.emulate(inputs, y).sobol(where={"sum": (1, None)}, max_order=1, shapley=False)

        is_covered.append(result.where_probability_low < expected < result.where_probability_high)
        assert result.where_probability_high - result.where_probability_low < 0.25
    assert sum(is_covered) >= 8


def test_sample_follows_conditional_distribution_and_is_reproducible(emulator):
    where = POSITIVE_SCORE | {"flow": (None, 9)}

    result = emulator.sample(3000, seed=0, where=where)

    scores = result.a + result.b
    assert len(result.drop_duplicates()) == 3000
    assert scores.min() > -1e-3
    assert stats.kstest(scores, stats.halfnorm(scale=2**0.5).cdf).pvalue > 0.01
    assert result.equals(emulator.sample(3000, seed=0, where=where))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"score": (2, 1)}, "'score' is empty"),
        ({"score": (None, None)}, "no finite bound"),
        ({"score": 0.5}, "must be a pair of numbers"),
        ({"score": (np.nan, 1)}, "must be a pair of numbers"),
        ("score>0", "must be a mapping"),
        ({"scores": (0, 1)}, "Did you mean 'score'"),
        ({"a": (0, 1)}, "It is an input"),
        ({"score": (7, None)}, "almost never.*'score' ran from"),
    ],
)
def test_sobol_rejects_invalid_where(emulator, where, message):
    with pytest.raises(sk.InputError, match=message):
        emulator.sobol(where=where)


def test_sobol_rejects_where_with_direct_method():
    with pytest.raises(sk.InputError, match="direct"):
        sk.sobol(X, Y, where=POSITIVE_SCORE, method="direct")


@pytest.mark.slow
def test_analyze_command_applies_where_and_verify_reproduces_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.concat([X, Y], axis=1).to_csv("runs.csv", index=False)
    (tmp_path / "parameters.txt").write_text("".join(f"{name} 0 1 NA norm\n" for name in "abc"))
    command = "analyze runs.csv -p parameters.txt -o flow --above 0 --where 0<score<99"

    exit_code = main([*command.split(), "--save", "result.json", "--report", "report.html"])

    assert exit_code == 0
    assert '"score" is from 0 to 99' in capsys.readouterr().out
    result = sk.check(json.loads((tmp_path / "result.json").read_text()))
    assert result.output.values.tolist() == ["flow"]
    assert result.probability.item() == pytest.approx(2 / 3, abs=0.01)
    assert main(["verify", "result.json", "runs.csv"]) == 0


def test_analyze_command_rejects_where_without_comparison(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.concat([X, Y], axis=1).to_csv("runs.csv", index=False)

    exit_code = main(["analyze", "runs.csv", "-o", "flow", "--where", "score"])

    assert exit_code == 2
    assert "is not a condition" in capsys.readouterr().err


@pytest.mark.slow
def test_analyze_command_excludes_count_at_strict_bound(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runs = pd.DataFrame({"n": np.arange(120) % 4, "a": X.a[:120]})
    runs.assign(faults=2 * runs.n, y=runs.n + runs.a).to_csv("runs.csv", index=False)

    exit_code = main(["analyze", "runs.csv", "-o", "y", "--where", "faults>0", "--format", "json"])

    assert exit_code == 0
    result = sk.check(json.loads(capsys.readouterr().out))
    assert result.where_probability.item() == pytest.approx(0.75, abs=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize(
    ("evaluate_gauge", "bounds"),
    [
        (lambda a: 10 ** (-16 * a), (None, 1e-8)),
        (lambda a: 1e6 * np.maximum(a - 0.5, 0), (0.01, None)),
    ],
)
def test_where_resolves_a_bound_that_is_tiny_beside_the_spread(rng, evaluate_gauge, bounds):
    """Each condition keeps one half of the range of a, which then has 1/5 of the variance."""
    X = pd.DataFrame(rng.random((120, 2)), columns=["a", "b"])
    Y = pd.DataFrame({"total": X.a + X.b, "gauge": evaluate_gauge(X.a)})

    result = sk.sobol(X, Y, {"bounds": [[0, 1]] * 2}, where={"gauge": bounds}).sel(output="total")

    assert float(result.where_probability) == pytest.approx(0.5, abs=0.015)
    assert_allclose(result.S1, [0.2, 0.8], atol=0.015)


@pytest.fixture(scope="module")
def cube_emulator():
    inputs = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=list("abc"))
    outputs = pd.DataFrame({"sum": inputs.sum(axis=1), "y": inputs @ [1, 2, -1]})
    return sk.emulate(inputs, outputs, {"bounds": [[0, 1]] * 3})


@pytest.mark.slow
def test_where_gives_unbiased_indices_in_simplex(cube_emulator):
    """The inputs are three components of a flat Dirichlet vector of four, and Var y is 1/4."""
    result = cube_emulator.sobol(where={"sum": (None, 1)}).sel(output="y")

    assert_allclose(result.ST, [0.1, 0.4, 0.1], atol=0.01)
    assert_allclose(result.S1, [1 / 15, 0.6, 0.6], atol=0.015)
    assert result.where_probability_low < 1 / 6 < result.where_probability_high


@pytest.mark.slow
def test_where_gives_unbiased_quantile_index_in_simplex(cube_emulator):
    """The sum is Beta(3, 1). Given a, it is a + (1 - a) Beta(2, 1), and the mean of a is 1/4."""
    result = cube_emulator.distribution(quantile=0.5, where={"sum": (None, 1)}).sel(output="sum")

    # The mean absolute deviation of Beta(k, 1) from its median is k / (k + 1) * (1 - 2^(-1/k)).
    expected = 1 - 3 / 4 * (2 / 3 * (1 - 2 ** (-1 / 2))) / (3 / 4 * (1 - 2 ** (-1 / 3)))
    assert_allclose(result.quantile_index, expected, atol=0.012)

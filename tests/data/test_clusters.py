"""Rows that share a random draw must not bias the estimates or narrow the intervals."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from SALib.sample import morris
from SALib.sample import sobol as saltelli

import salib_kernel as sk
from tests.data.tables import build_design
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore:.*unexplained", "ignore:There are too few rows")
parametrize_method = pytest.mark.parametrize("method", ["auto", "direct"])


def get_first_interval_width(result):
    return result.S_high[0] - result.S_low[0]


@pytest.mark.slow
@parametrize_method
def test_sobol_gains_no_precision_from_duplicated_rows(rng, method):
    original_widths = []
    duplicated_widths = []
    # Average over three tables, since one table's width has a relative error of about 1/8.
    for inputs in rng.uniform(-1, 1, (3, 450, 3)):
        y = inputs[:, 0] + rng.normal(0, 0.5, 450)

        original = sk.sobol(inputs, y, method=method)
        duplicated = sk.sobol(np.repeat(inputs, 6, axis=0), np.repeat(y, 6), method=method)

        assert duplicated.n_effective == 450
        assert_allclose(duplicated.ST, original.ST, atol=0.04)
        original_widths.append(get_first_interval_width(original))
        duplicated_widths.append(get_first_interval_width(duplicated))
    assert_allclose(np.mean(original_widths), np.mean(duplicated_widths), rtol=0.25)


@pytest.mark.slow
@parametrize_method
@pytest.mark.parametrize("decimals", [2, 15])
def test_sobol_clusters_scenarios_crossed_with_policies(X, rng, method, decimals):
    """Each scenario has its own noise, to which its inactive inputs could be overfitted."""
    scenarios = np.repeat(X[:150].round(decimals), 8, axis=0)
    policies = np.tile(np.arange(8), 150)
    noise = np.repeat(rng.normal(size=150), 8)
    y = 3**0.5 * scenarios[:, 0] + noise + policies / 5.25**0.5

    result = sk.sobol(np.c_[scenarios, policies], y, method=method)

    assert result.attrs["independent"]
    assert_allclose(result.n_effective, 150, rtol=0.1)
    assert_allclose(result.ST, [1 / 3, 0, 0, 1 / 3], atol=0.09)


@pytest.mark.slow
@parametrize_method
def test_sobol_clusters_two_crossed_samples(X, rng, method):
    inputs = np.c_[np.repeat(X[:60, :2], 50, axis=0), np.tile(X[60:110, :2], (60, 1))]
    noise = np.repeat(rng.normal(size=60), 50) + np.tile(rng.normal(size=50), 60)
    y = 3 * (inputs[:, 0] + inputs[:, 2]) + noise

    result = sk.sobol(inputs, y, method=method)

    assert result.n_effective == 50
    assert (result.S[[1, 3]] < 0.06).all()
    assert (result.S_low[[0, 2]] < 3 / 8).all()
    assert (result.S_high[[0, 2]] > 3 / 8).all()


@pytest.mark.slow
@parametrize_method
@pytest.mark.parametrize("second_order", [True, False])
def test_sobol_clusters_saltelli_blocks(uniform_problem, method, second_order):
    inputs = saltelli.sample(uniform_problem, 512, calc_second_order=second_order, seed=1)

    result = sk.sobol(inputs, inputs[:, 0] + 2 * inputs[:, 1], uniform_problem, method=method)

    assert result.n_effective == 512
    assert_allclose(result.S[:3], [0.2, 0.8, 0], atol=0.02)


@pytest.mark.slow
def test_sobol_clusters_morris_trajectories():
    problem = {"num_vars": 10, "names": list("abcdefghij"), "bounds": [[0, 1]] * 10}
    inputs = morris.sample(problem, 40, seed=1)

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(inputs, inputs[:, 0], problem)

    assert get_caution_codes(result) == ["few_levels"]
    assert result.attrs["independent"]
    assert 20 <= result.n_effective <= 40


@pytest.mark.slow
def test_sobol_does_not_cluster_a_replicated_factorial(rng):
    inputs = np.array(list(itertools.product(range(3), repeat=3)) * 5)

    result = sk.sobol(inputs, inputs[:, 0] + rng.normal(0, 0.1, 135))

    assert result.n_effective == 135


@pytest.mark.slow
def test_sobol_reports_the_aliased_pairs_of_a_fractional_factorial():
    factorial = np.array(list(itertools.product([-1, 1], repeat=5)))
    inputs = np.c_[factorial, factorial[:, :3].prod(axis=1)]

    with pytest.warns(sk.SensitivityWarning, match="3 pairs"):
        result = sk.sobol(inputs, inputs[:, 0] + inputs[:, 0] * inputs[:, 1])

    assert get_caution_codes(result) == ["confounded"]
    # The main effect is not attributed to its third-order alias.
    assert_allclose(result.S[0], 0.5, atol=1e-3)


def test_rows_with_permuted_values_are_not_replicates():
    frame = pd.DataFrame(itertools.product([0.0, 1.0], repeat=5), columns=list("abcde"))

    design = build_design(frame)

    assert design.replicate_labels is None


@pytest.mark.slow
@pytest.mark.parametrize("continuous_input_count", [0, 1])
def test_sobol_clusters_discrete_scenarios_with_lost_rows(rng, continuous_input_count):
    scenarios = np.repeat(rng.integers(5, size=(150, 4)), 10, axis=0)
    inputs = np.c_[scenarios, rng.random((1500, continuous_input_count))]
    inputs = inputs[rng.random(1500) < 0.9]
    y = (inputs[:, :2] / inputs[:, :2].std(axis=0)) @ [1, 2]

    result = sk.sobol(inputs, y, law="sample")

    assert result.attrs["independent"]
    assert_allclose(result.ST[:2], [0.2, 0.8], atol=0.002)


@pytest.mark.parametrize("policy_column_count", [1, 3])
def test_integer_scenarios_crossed_with_policies_are_independent_clusters(rng, policy_column_count):
    policy_draws = rng.integers(20 // policy_column_count, size=(20, policy_column_count))
    policies = pd.DataFrame(np.unique(policy_draws, axis=0)).add_prefix("p")
    scenarios = pd.DataFrame(rng.integers(5, size=(40, 4)))

    design = build_design(scenarios.merge(policies, how="cross"))

    assert all(min(block.column_indices) >= 4 for block in design.dependence_blocks)
    assert design.effective_sample_size <= 40


def test_few_repeated_scenarios_are_reclassified_as_continuous(rng):
    scenarios = pd.DataFrame(rng.normal(size=(15, 3)))
    policies = pd.DataFrame({"policy": list("abcdefgh")})

    design = build_design(scenarios.merge(policies, how="cross"))

    assert design.effective_sample_size == 15
    for column in design.columns[:3]:
        assert column.kind == "continuous"
        assert column.posterior is not None


def test_common_seeds_cluster_the_noise_but_do_not_change_the_distribution(rng):
    points = pd.DataFrame(np.repeat(rng.random((30, 2)), 10, axis=0))

    common_seeds = build_design(points.assign(seed=np.arange(300) % 10))
    distinct_seeds = build_design(points.assign(seed=np.arange(300)))

    assert common_seeds.effective_sample_size == 10
    assert distinct_seeds.effective_sample_size == 30
    assert common_seeds.columns[0].distribution.equals(distinct_seeds.columns[0].distribution)


def test_latin_hypercube_with_discrete_inputs_is_not_detected_as_a_grid(rng):
    strata = np.argsort(rng.random((120, 3)), axis=0)
    hypercube = (strata + rng.random((120, 3))) / 120
    levels = (4 * hypercube[:, :2]).astype(int)

    design = build_design(pd.DataFrame(np.c_[levels, hypercube[:, 2]]))

    assert design.design_name is None

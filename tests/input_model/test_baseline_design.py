"""Columns that are varied separately from a baseline, whatever else the table holds."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.input_model.helpers import compute_marginal_mean, ignore_cautions, resolve_inputs

pytestmark = ignore_cautions

PROBLEM = {"bounds": {name: [-1, 1] for name in "abc"}}
LEVELS = np.linspace(-1, 1, 7)


def build_star(baseline=(0, 0, 0), levels=LEVELS):
    rows = [np.where(axis, level, baseline) for axis in np.eye(len(baseline)) for level in levels]
    return pd.DataFrame([baseline, *rows], columns=list("abcdefgh")[: len(baseline)])


def cross_with(X, **columns):
    return X.merge(pd.DataFrame(columns), how="cross")


def append_random_rows(X, row_count, rng):
    rows = pd.DataFrame(rng.uniform(-1, 1, (row_count, X.shape[1])), columns=X.columns)
    return pd.concat([X, rows], ignore_index=True)


def build_campaigns(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (60, 4)), columns=list("abcd"))
    X.loc[:29, ["c", "d"]] = 0
    X.loc[30:, ["a", "b"]] = 0
    return X


SEPARATE_DESIGNS = {
    "seed": lambda rng: cross_with(build_star(), seed=[11, 7, 42]),
    "text": lambda rng: cross_with(build_star(), scenario=["dry", "wet"]),
    "continuous": lambda rng: cross_with(build_star(), t=rng.random(4)),
    "random column": lambda rng: cross_with(build_star(), t=[0, 0]).assign(t=rng.random(44)),
    "random rows": lambda rng: append_random_rows(build_star(), 2, rng),
    "jitter": lambda rng: 0.99 * build_star() + rng.uniform(-0.005, 0.005, (22, 3)),
    "off-center": lambda rng: cross_with(build_star((0.3, -0.6, 0.5)), seed=[1, 2]),
    "corner": lambda rng: cross_with(build_star((-1, -1, -1), [0, 1]), seed=[1, 2, 3]),
    "campaigns": build_campaigns,
}
OTHER_DESIGNS = {
    "random": lambda rng: rng.random((40, 3)),
    "full factorial": lambda rng: np.array(list(itertools.product([-1.0, 0, 1], repeat=3))),
    "many random rows": lambda rng: append_random_rows(build_star(), 40, rng),
    "zero-inflated": lambda rng: rng.normal(size=(100, 6)) * (rng.random((100, 6)) < 0.1),
    "indicators": lambda rng: np.eye(4)[rng.integers(4, size=100), 1:],
    "gain and loss": lambda rng: np.c_[
        np.outer(rng.normal(size=100), [1, -1]).clip(min=0), rng.random(100)
    ],
}


@pytest.mark.parametrize("name", SEPARATE_DESIGNS)
def test_separately_varied_columns_are_detected(rng, name):
    design = resolve_inputs(SEPARATE_DESIGNS[name](rng)).design

    assert design.design_name == "one at a time"
    assert design.has_independent_columns


@pytest.mark.parametrize("name", OTHER_DESIGNS)
def test_other_tables_are_not_one_at_a_time(rng, name):
    assert resolve_inputs(OTHER_DESIGNS[name](rng)).design.design_name != "one at a time"


@pytest.mark.parametrize("has_inner_draws", [False, True])
def test_replicated_random_draws_are_not_one_at_a_time(rng, has_inner_draws):
    """The outliers of skewed columns lie in different rows, and each is repeated equally often."""
    X = rng.lognormal(0, 1, (60, 4)).repeat(5, axis=0)
    if has_inner_draws:
        X[:, 0] = rng.random(len(X))

    assert resolve_inputs(X).design.design_name is None


def test_few_scenarios_that_cross_a_factor_are_not_one_at_a_time(rng):
    """Two columns cluster near a center, and by chance leave it in different scenarios."""
    scenarios = np.round(rng.normal(0, 0.05, (20, 2)), 2)
    scenarios[:6, 0] = [-2, 2, -3, 1, 4, -2]
    scenarios[6:12, 1] = [-1, 3, -3, 2, 2, -4]
    X = np.column_stack([scenarios.repeat(12, axis=0), np.tile(np.arange(12) / 10, 20)])

    assert resolve_inputs(X).design.design_name != "one at a time"


def test_random_columns_that_cross_the_design_keep_their_distribution(rng):
    t = rng.normal(size=60)
    count = rng.poisson(1, 60)
    X = cross_with(build_star(levels=[-1, 1]), t=t, u=t + 0.3 * rng.normal(size=60), count=count)

    design = resolve_inputs(X).design

    assert design.design_name == "one at a time"
    assert [block.column_indices for block in design.dependence_blocks] == [(3, 4)]
    assert compute_marginal_mean(design.columns[5]) == pytest.approx(count.mean(), abs=0.1)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(input_count=st.integers(3, 8), seed=st.integers(0, 1000))
def test_detection_is_invariant_to_order_and_units(input_count, seed):
    rng = np.random.default_rng(seed)
    X = cross_with(build_star(rng.uniform(-0.5, 0.5, input_count)), t=rng.random(3)).to_numpy()
    X = X * rng.normal(size=X.shape[1]) + rng.normal(size=X.shape[1])

    design = resolve_inputs(rng.permutation(rng.permutation(X), axis=1)).design

    assert design.design_name == "one at a time"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["text", "jitter", "campaigns"])
def test_intervals_allow_for_an_interaction_that_no_row_shows(rng, name):
    X = SEPARATE_DESIGNS[name](rng)
    y = X.a + 2 * X.b + 6 * X.b * X.c + rng.normal(0, 0.02, len(X))
    expected = np.array([1, 4 + 12, 12]) / 17

    result = sk.sobol(X, y, PROBLEM).sel(input=list("abc"), term="b:c")

    assert "one_at_a_time" in get_caution_codes(result)
    assert (result.ST_low <= expected).all()
    assert (expected <= result.ST_high).all()
    assert result.S_high >= 12 / 17


@pytest.mark.slow
def test_probability_allows_for_an_interaction_that_no_row_shows(rng):
    X = SEPARATE_DESIGNS["seed"](rng)
    a, b, c = rng.uniform(-1, 1, (3, 100_000))

    result = sk.sobol(X, X.a + 2 * X.b + 6 * X.b * X.c, PROBLEM, above=4, max_order=1)

    assert result.probability_high > np.mean(a + 2 * b + 6 * b * c > 4)


def test_random_draws_that_repeat_the_whole_design_have_a_sampling_error(rng):
    rain = pd.DataFrame({"rain": rng.gamma(4, 0.25, 40)})
    X = build_star(levels=[-1, -0.5, 0.5, 1]).merge(rain, how="cross")

    design = resolve_inputs(X).design

    assert design.design_name == "one at a time"
    assert design.columns[-1].posterior is not None
    assert design.effective_sample_size <= 40


@pytest.mark.slow
def test_undeclared_random_column_gives_no_design_without_law_caution(rng):
    X = cross_with(build_star(levels=[-1, 1]), rain=rng.gamma(4, 0.25, 20))

    result = sk.sobol(X, X.a + X.rain, PROBLEM, max_order=1, shapley=False)

    assert "one_at_a_time" in get_caution_codes(result)
    assert "design_without_law" not in get_caution_codes(result)

"""EVPPI, EVPI and the probability of being best, against the closed forms for normal gains."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.estimators.value_of_information.helpers import (
    GAIN,
    GAIN_SCALE,
    NORMAL_PROBLEM,
    X,
    compute_exact_value,
)
from tests.inference.helpers import is_covered

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_value_of_information_ignores_input_that_options_share(decision_result):
    result = decision_result
    expected_evpi = compute_exact_value(GAIN_SCALE)
    expected_evppi = [compute_exact_value(1), compute_exact_value(2), 0, expected_evpi]

    assert_allclose(result.evppi, expected_evppi, atol=2e-3)
    assert result.evpi == pytest.approx(expected_evpi, abs=2e-3)
    assert_allclose(result.chance_best, stats.norm.cdf([-0.5, 0.5], scale=GAIN_SCALE), atol=2e-3)
    assert_allclose(result.expected, [0, 0.5], atol=2e-3)
    assert_allclose(result.shortfall, [0.5, 0], atol=2e-3)


@pytest.mark.slow
def test_value_of_information_of_three_independent_options():
    result = sk.value_of_information(X, X, NORMAL_PROBLEM)

    # EVPI is the expected maximum of three standard normal variables.
    assert result.evpi == pytest.approx(1.5 / np.pi**0.5, abs=2e-3)
    assert_allclose(result.evppi, compute_exact_value(1, mean=0), atol=2e-3)
    assert_allclose(result.chance_best, 1 / 3, atol=3e-3)


@pytest.mark.slow
def test_chance_best_is_divided_among_tied_options():
    result = sk.value_of_information(X, np.c_[X.a, X.a, X.a - 1], NORMAL_PROBLEM)

    assert_allclose(result.chance_best, [0.5, 0.5, 0])
    assert result.evpi_high < 1e-6


@pytest.mark.slow
def test_chance_best_keeps_point_mass_of_count_at_zero(rng):
    inputs = rng.random((450, 3))
    counts = rng.poisson(np.exp(2 * inputs[:, 0] + inputs[:, 1]) / 4)
    rates = np.exp(rng.random((10**5, 2)) @ [2, 1]) / 4
    zero_probability = np.mean(np.exp(-rates))

    result = sk.value_of_information(
        inputs, np.c_[counts - 0.01, 0 * counts], {"bounds": [[0, 1]] * 3}
    )

    assert result.chance_best_low[1] < zero_probability < result.chance_best_high[1]


@pytest.mark.slow
def test_evppi_of_categorical_input_group_and_set():
    runs = X.assign(soil=["clay", "sand", "sand"] * 40)
    soil_distribution = {"soil": {"levels": {"clay": 0.25, "sand": 0.75}}}
    problem = {
        "dists": NORMAL_PROBLEM["dists"] | soil_distribution,
        "groups": {"a": "ab", "b": "ab"},
    }
    gain = 1 + X.a + X.b - 3 * (runs.soil == "clay")
    expected = {
        "ab": compute_exact_value(2**0.5, mean=0.25),
        "c": 0,
        "soil": 0.5,
        "one": compute_exact_value(1, mean=0.25),
    }

    result = sk.value_of_information(runs, np.c_[0 * gain, gain], problem, sets={"one": "a"})

    assert result.evppi.to_series().to_dict() == pytest.approx(expected, abs=2e-3)


@pytest.mark.slow
def test_evppi_includes_information_about_correlated_input():
    runs = X.assign(c=0.6 * X.b + 0.8 * X.c)
    problem = NORMAL_PROBLEM | {"corr": {("b", "c"): 0.6}}

    result = sk.value_of_information(runs, np.c_[0 * GAIN, GAIN], problem)

    assert_allclose(result.evppi, compute_exact_value(np.array([1, 2, 1.2])), atol=5e-3)


@pytest.mark.slow
def test_value_of_information_needs_two_fits_for_many_prices(fit_spy):
    price = xr.DataArray(np.linspace(1, 4, 20), dims="price")
    effect = xr.DataArray(np.c_[0 * X.a, 1 + X.a / 2], dims=("run", "option"))
    cost = xr.DataArray(np.c_[0 * X.a, 2 + X.b], dims=("run", "option"))
    expected_evppi = compute_exact_value(price / 2, mean=price - 2)
    expected_evpi = compute_exact_value(np.hypot(price / 2, 1), mean=price - 2)

    result = sk.value_of_information(X, price * effect - cost, NORMAL_PROBLEM)

    assert fit_spy.call_count == 2
    assert_allclose(result.evppi.sel(learn="a"), expected_evppi, atol=2e-3)
    assert_allclose(result.evpi, expected_evpi, atol=2e-3)


@pytest.mark.slow
def test_value_of_information_needs_one_fit_for_many_options(fit_spy):
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    gains = np.outer(X.a, np.cos(angles)) + np.outer(X.b, np.sin(angles))
    # The mean radius, times the mean cosine of the angle to the nearest option.
    expected = (np.pi / 2) ** 0.5 * np.sinc(1 / 16)

    result = sk.value_of_information(X, gains, NORMAL_PROBLEM)

    assert fit_spy.call_count == 1
    assert result.evpi == pytest.approx(expected, abs=3e-3)


@pytest.mark.slow
def test_evpi_counts_noise_that_options_share_once():
    draws = np.random.default_rng(1).normal(size=(5, 1500))
    runs = pd.DataFrame(draws[:3].T, columns=list("abc"))
    shared_gain = draws[0] + 0.5 + 2 * draws[3]
    gains = np.c_[0 * shared_gain, shared_gain, shared_gain + draws[1] - 0.2, 0.5 * shared_gain]
    reference_draws = np.random.default_rng(2).normal(size=(2, 400_000))
    reference_gain = 0.5 + 5**0.5 * reference_draws[0]
    reference_gains = [
        0 * reference_gain,
        reference_gain,
        reference_gain + reference_draws[1] - 0.2,
    ]
    expected = np.max(reference_gains, axis=0).mean() - 0.5

    result = sk.value_of_information(runs, gains, NORMAL_PROBLEM)

    assert result.evpi == pytest.approx(expected, abs=0.06)
    assert result.chance_best[3] < 0.03  # half of a gain never exceeds both that gain and 0


@pytest.mark.slow
@pytest.mark.parametrize(("noise_scale", "problem"), [(1.0, NORMAL_PROBLEM), (0.0, None)])
def test_value_of_information_intervals_cover_without_excess_width(noise_scale, problem):
    total_scale = (5 + noise_scale**2) ** 0.5
    expected = {
        "evppi": [compute_exact_value(1), compute_exact_value(2), 0],
        "evpi": compute_exact_value(total_scale),
        "shortfall": [0.5, 0],
        "chance_best": stats.norm.cdf([-0.5, 0.5], scale=total_scale),
    }
    coverage = []
    errors = []
    half_widths = []

    for seed in range(14):
        a, b, c, noise = np.random.default_rng(seed).normal(size=(4, 500))
        gains = np.c_[0 * a, 0.5 + a + 2 * b + noise_scale * noise]
        result = sk.value_of_information({"a": a, "b": b, "c": c}, gains, problem)
        coverage.append([is_covered(result, name, value) for name, value in expected.items()])
        errors.append(result.evppi[1] - expected["evppi"][1])
        half_widths.append((result.evppi_high - result.evppi_low)[1] / 2)

    assert np.mean(coverage, axis=0).min() > 0.75
    assert np.mean(coverage) > 0.85
    assert np.mean(half_widths) < 3.5 * np.sqrt(np.mean(np.square(errors)))


@pytest.mark.slow
@settings(max_examples=8)
@given(
    st.lists(st.integers(-3, 3), min_size=9, max_size=9).filter(lambda w: any(w[:6])),
    st.sampled_from([1e-6, 1.0, 1e9]),
    st.permutations(range(3)),
)
def test_value_of_information_is_invariant_to_order_units_and_sign(weights, scale, order):
    gains = np.c_[X.a, X.b * X.c, np.ones(len(X))] @ np.reshape(weights, (3, 3))
    costs = scale * (7 - gains[:, order])
    sets = {"ab": ["a", "b"]}

    gain_result = sk.value_of_information(X, gains, NORMAL_PROBLEM, sets=sets)
    cost_result = sk.value_of_information(X, costs, NORMAL_PROBLEM, sets=sets, minimize=True)

    assert_allclose(cost_result.evppi / scale, gain_result.evppi, atol=5e-3)
    assert_allclose(7 - cost_result.expected / scale, gain_result.expected[list(order)], atol=5e-3)
    assert gain_result.chance_best.sum() == pytest.approx(1)
    assert gain_result.evppi[:2].max() <= gain_result.evppi[3] <= gain_result.evpi
    for name in ("expected", "shortfall", "chance_best", "evpi", "evppi"):
        assert is_covered(cost_result, name, cost_result[name])

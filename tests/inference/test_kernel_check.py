"""The rule of the kernel check, and its effect on results whose surrogate is wrong."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.estimators.sobol import estimand
from salib_kernel.estimators.sobol.estimator import estimate_sobol_indices
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.kernel_check import EstimatePair, KernelCheck
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.location_scale import LocationScaleNoise
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
PROBLEM = {"names": ["a", "b"], "bounds": [[0, 1]] * 2, "dists": ["unif"] * 2}


def reconcile_normal_estimates(gaps, max_score=np.inf):
    """Return the score and the interval of 0 +- 0.6 against each of `gaps` +- 0.8."""
    surrogate = Estimate(np.zeros(gaps.size), untransformed_se=0.6)
    rows = Estimate(gaps, untransformed_se=0.8)
    check = KernelCheck.from_comparisons([EstimatePair(surrogate, rows, 0.0, max_score)])
    return check.score, check.reconcile_estimates(surrogate, rows).compute_interval(2.0)


def test_score_of_one_normal_comparison_is_its_z_score():
    score, _ = reconcile_normal_estimates(np.array([-3.0, 0.5, 50.0]))

    assert_allclose(score, [3, 0.5, 50])


def test_score_has_a_bonferroni_correction_and_ignores_missing_estimates():
    surrogate = Estimate(np.zeros((5, 2)))
    rows = Estimate(np.array([[4, 1, 0, -1, np.nan], [np.nan] * 5]).T, untransformed_se=1.0)

    check = KernelCheck.from_comparisons([EstimatePair(surrogate, rows, scale=0.0)])

    assert_allclose(check.score, [stats.norm.isf(4 * stats.norm.sf(4)), np.nan])


def test_interval_is_unchanged_in_agreement_and_the_rows_in_clear_conflict():
    _, interval = reconcile_normal_estimates(np.array([1.9, -8.0]))

    assert_allclose(interval, [[0, -8], [-1.2, -9.6], [1.2, -6.4]])


def test_interval_is_continuous_in_the_gap():
    _, interval = reconcile_normal_estimates(np.arange(-6, 6, 0.001))

    assert np.abs(np.diff(interval)).max() < 0.01


def test_gap_that_the_surrogate_cannot_cause_changes_nothing():
    _, interval = reconcile_normal_estimates(np.array([9.0]), max_score=0.1)

    assert_allclose(interval, [[0], [-1.2], [1.2]])


def test_pooled_interval_is_never_much_wider_than_the_narrower_one():
    standard_errors = np.geomspace(0.01, 100, 41)
    pair = EstimatePair(
        Estimate(np.zeros(41), untransformed_se=standard_errors),
        Estimate(np.full(41, 0.01), untransformed_se=1.0),
    )
    check = KernelCheck.from_comparisons([pair]).pool_estimates(pair)

    estimate, lower, upper = check.reconcile_estimates(*pair[:2]).compute_interval(0.5)

    assert_allclose(estimate[[0, 20, 40]], [0, 0.005, 0.01], atol=1e-9)
    assert (upper - lower < 1.1 * np.minimum(standard_errors, 1)).all()


@pytest.fixture
def noisy_table(rng):
    """Each input has the first-order index 0.4."""
    X = rng.random((800, 2))
    return X, X.sum(axis=1) + rng.normal(0, 24**-0.5, 800)


@pytest.fixture
def inflated_noise(monkeypatch):
    """Give every conditional distribution three times the true standard deviation."""

    def fit_inflated_noise(fit, output):
        scales = 3 * np.sqrt(fit.irreducible_variance[[output]])
        return LocationScaleNoise(scales, np.zeros(1, int), np.zeros(0))

    monkeypatch.setattr(SurrogateFit, "get_conditional_distribution", fit_inflated_noise)


@pytest.mark.slow
def test_sound_surrogate_is_left_unchanged(noisy_table):
    result = sk.sobol(*noisy_table, PROBLEM)

    assert result.kernel_check < 2
    assert "kernel_check_failed" not in get_caution_codes(result)


@pytest.mark.slow
def test_indices_of_a_wrong_surrogate_move_to_the_rows(noisy_table, monkeypatch):
    def estimate_halved_indices(*arguments):
        indices = estimate_sobol_indices(*arguments)
        halved = dataclasses.replace(indices.estimate, value=indices.estimate.value / 2)
        return dataclasses.replace(indices, estimate=halved)

    monkeypatch.setattr(estimand, "estimate_sobol_indices", estimate_halved_indices)

    result = sk.sobol(*noisy_table, PROBLEM)

    assert "kernel_check_failed" in get_caution_codes(result)
    assert_allclose(result.S1, result.S1_kernel)
    for name in ("S1", "ST", "shapley"):
        assert (result[name + "_low"] < 0.4).all()
        assert (result[name + "_high"] > 0.4).all()


@pytest.mark.slow
@pytest.mark.usefixtures("inflated_noise")
def test_refuted_probability_becomes_the_frequency_at_each_confidence_level(noisy_table):
    X, y = noisy_table
    emulator = sk.emulate(X, y, PROBLEM)

    for conf_level in (0.5, 0.99):
        result = emulator.sobol(above=1.6, conf_level=conf_level)

        expected = stats.binomtest(int(np.sum(y > 1.6)), y.size).proportion_ci(conf_level)
        assert "kernel_check_failed" in get_caution_codes(result)
        assert_allclose([result.probability_low, result.probability_high], expected, rtol=0.002)


@pytest.mark.slow
@pytest.mark.usefixtures("inflated_noise")
def test_refuted_distribution_indices_move_to_the_rows(noisy_table):
    X, y = noisy_table

    result = sk.distribution(X, y, PROBLEM)

    assert "kernel_check_failed" in get_caution_codes(result)
    assert_allclose(result.output_quantile, np.quantile(y, 0.95), atol=0.02)
    # By quadrature, delta is 0.256 for each input.
    assert (result.delta_low < 0.256).all()
    assert (result.delta_high > 0.256).all()


@pytest.mark.slow
@pytest.mark.usefixtures("inflated_noise")
def test_refuted_value_of_information_moves_to_the_rows(noisy_table):
    X, y = noisy_table
    benefits = pd.DataFrame({"wait": 1.2, "act": y})

    result = sk.value_of_information(X, benefits, PROBLEM)

    assert "kernel_check_failed" in get_caution_codes(result)
    assert_allclose(result.evpi, np.maximum(y - 1.2, 0).mean(), rtol=1e-6)
    assert_allclose(result.chance_best.sel(option="act"), np.mean(y > 1.2))
    assert (result.evppi <= result.evpi).all()

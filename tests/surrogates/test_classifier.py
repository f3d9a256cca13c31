"""Binary outputs, against the closed forms for a half-space of normal inputs."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk

SLOPES = np.array([0.8, 0.5, 0.33, 0.0])
NORMAL_PROBLEM = {"dists": [stats.norm()] * 4}

ignore_cautions = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def compute_exact_indices(noise_scale):
    """Return S1 and ST of the event ``X @ SLOPES + noise > 0``, by Sheppard's formula."""
    fractions = SLOPES**2 / (SLOPES @ SLOPES + noise_scale**2)
    first_order = np.arcsin(fractions) * 2 / np.pi
    totals = (np.arcsin(fractions.sum()) - np.arcsin(fractions.sum() - fractions)) * 2 / np.pi
    return first_order, totals


def sample_rare_noisy_event(rng, row_count):
    """Return X, and the indicator of an event whose probability is about 0.04."""
    X = rng.normal(size=(row_count, 4))
    is_event = X @ SLOPES + 0.5 * rng.normal(size=row_count) > 2
    return X, is_event.astype(float)


@pytest.mark.slow
@ignore_cautions
@pytest.mark.parametrize(("noise_scale", "tolerance"), [(0.0, 0.015), (0.6, 0.05)])
def test_sobol_of_binary_output_matches_closed_form(noise_scale, tolerance):
    first_order, totals = compute_exact_indices(noise_scale)
    errors = []
    is_covered = []

    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(900, 4))
        y = X @ SLOPES + noise_scale * rng.normal(size=900) > 0
        result = sk.sobol(X, y, NORMAL_PROBLEM, max_order=1)
        errors.append(np.r_[result.S - first_order, result.ST - totals])
        is_covered.append((result.ST_low <= totals) & (totals <= result.ST_high))
        # This holds even if no held-out row is misclassified.
        assert (result.S_high - result.S_low)[0] > 0.005

    assert np.sqrt(np.mean(np.square(errors))) < tolerance
    assert np.mean(is_covered) > 0.85


@pytest.mark.slow
def test_predict_returns_only_the_two_levels_of_noise_free_output(rng):
    X, X_test = rng.normal(size=(2, 600, 4))
    emulator = sk.emulate(X, np.where(X @ SLOPES > 0.3, 7.0, -2.0), NORMAL_PROBLEM)
    midpoint = 2.5

    predictions = np.asarray(emulator.predict(X_test))

    assert_allclose(np.abs(predictions - midpoint), 4.5)
    assert np.mean((predictions > midpoint) != (X_test @ SLOPES > 0.3)) < 0.02
    validation = emulator.validate_fit()
    assert_allclose(np.abs(validation.predicted - midpoint), 4.5)
    assert 0 < np.mean(np.abs(validation.predicted - validation.observed) > 1) < 0.03


@pytest.mark.slow
@ignore_cautions
def test_where_probability_of_binary_output_matches_its_frequency(rng):
    X, y = sample_rare_noisy_event(rng, 2000)
    Y = pd.DataFrame({"f": y, "z": X[:, 0]})

    result = sk.sobol(X, Y, NORMAL_PROBLEM, where={"f": (1, 1)}, max_order=1)

    assert_allclose(result.where_probability, y.mean(), rtol=0.25)


@pytest.mark.slow
@ignore_cautions
def test_predict_interval_stays_between_the_two_levels(rng):
    emulator = sk.emulate(*sample_rare_noisy_event(rng, 600), NORMAL_PROBLEM)

    bounds = np.array(emulator.predict_interval(rng.normal(size=(500, 4))))

    assert_allclose([bounds.min(), bounds.max()], [0, 1], atol=1e-9)


@pytest.mark.slow
@ignore_cautions
def test_sobol_lower_bound_allows_for_noise_with_a_dozen_events():
    # Jansen's estimator of the first input's total index, on the exact conditional probability.
    sample_a, sample_b = np.random.default_rng(0).normal(size=(2, 200_000, 4))
    sample_b[:, 1:] = sample_a[:, 1:]
    probability_a = stats.norm.sf(2, sample_a @ SLOPES, 0.5)
    probability_b = stats.norm.sf(2, sample_b @ SLOPES, 0.5)
    variance = probability_a.mean() * (1 - probability_a.mean())
    expected_total = np.mean((probability_a - probability_b) ** 2) / 2 / variance

    for seed in range(6):
        X, y = sample_rare_noisy_event(np.random.default_rng(seed), 300)
        result = sk.sobol(X, y, NORMAL_PROBLEM, max_order=1)
        assert result.ST_low[0] < expected_total

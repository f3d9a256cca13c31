"""Numeric codes and sums of flags, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

LEVEL_COUNT = 50
CODES = np.sort(np.random.default_rng(1).choice(9000, LEVEL_COUNT, replace=False)) * 2
EFFECTS = 0.3 * stats.zscore(np.random.default_rng(2).normal(size=LEVEL_COUNT))


@pytest.fixture(scope="module")
def emulator():
    a = np.random.default_rng(3).random(10 * LEVEL_COUNT)
    X = pd.DataFrame({"a": a, "code": np.repeat(CODES, 10)})
    return sk.emulate(X, a + np.repeat(EFFECTS, 10), {"bounds": {"a": [0, 1]}})


def test_sobol_index_of_numeric_code_matches_closed_form(emulator):
    result = emulator.sobol()

    assert result.S.sel(term="code") == pytest.approx(0.09 / (0.09 + 1 / 12), abs=0.002)
    assert result.kind.sel(input="code") == "discrete"


def test_event_index_of_numeric_code_matches_closed_form(emulator):
    probabilities = (EFFECTS + 0.3).clip(0, 1)
    expected = probabilities.var() / (probabilities.mean() * (1 - probabilities.mean()))

    assert emulator.sobol(above=0.7).S.sel(term="code") == pytest.approx(expected, abs=0.01)


def test_predict_reproduces_the_effect_of_each_code(emulator):
    predictions = emulator.predict(pd.DataFrame({"a": 0.5, "code": CODES}))

    assert_allclose(predictions, 0.5 + EFFECTS, atol=1e-3)


def test_predict_interval_of_unseen_code_covers_typical_effects(emulator):
    lower, upper = emulator.predict_interval(pd.DataFrame({"a": 0.5, "code": CODES + 1}))

    other_outputs = 0.5 + EFFECTS[::-1]
    assert np.mean((lower < other_outputs) & (other_outputs < upper)) > 0.85


@pytest.mark.parametrize(("row_count", "probability"), [(40, 0.4), (500, 0.05)])
def test_predict_sum_of_flags_exceeds_observed_values(rng, row_count, probability):
    X = (rng.random((row_count, 7)) < probability) * 1

    predictions = sk.emulate(X, X.sum(axis=1)).predict(np.ones((1, 7), int))

    assert_allclose(predictions, 7, atol=1e-3)


def test_sobol_index_of_weak_code_is_unbiased_on_large_table(rng):
    levels = rng.integers(200, size=20_000)
    y = 0.15 * stats.zscore(rng.normal(size=200))[levels] + rng.normal(size=levels.size)

    result = sk.sobol(pd.DataFrame({"code": levels}), y)

    assert result.S.item() == pytest.approx(0.15**2 / (0.15**2 + 1), abs=0.004)

"""Fitting the options from a table with one row for each policy, and reusing the fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.estimators.value_of_information.helpers import (
    BENEFITS,
    GAIN_SCALE,
    NORMAL_PROBLEM,
    X,
    build_long_table,
    compute_exact_value,
)
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_value_of_information_pairs_shared_scenarios_in_any_order(decision_result):
    runs, y = build_long_table(X)
    order = np.random.default_rng(1).permutation(len(runs))
    shuffled_runs = runs.assign(run_id=np.arange(240)).iloc[order]

    result = sk.value_of_information(shuffled_runs, y.iloc[order], NORMAL_PROBLEM, by="policy")

    assert_allclose(result.evppi.sel(learn=list("abc")), decision_result.evppi[:3], atol=1e-4)
    assert "options_unpaired" not in get_caution_codes(result)
    assert result.n_used == 240
    assert result.n_effective == 120


@pytest.mark.slow
def test_value_of_information_compares_unpaired_options_under_one_distribution():
    scenarios = pd.DataFrame(np.random.default_rng(1).normal(size=(90, 3)), columns=list("abc"))

    result = sk.value_of_information(*build_long_table(scenarios), by="policy").sel(option="keep")

    assert set(get_caution_codes(result)) == {"options_unpaired"}
    # The sample mean of 50 c under each policy would be off by about 5.
    assert result.shortfall_low < 0.5 < result.shortfall_high < 1.2


@pytest.mark.slow
def test_value_of_information_names_input_that_differs_by_policy():
    shifted_scenarios = X.assign(a=X.a[::-1].values + 2)

    result = sk.value_of_information(*build_long_table(shifted_scenarios), by="policy")

    assert "options_apart" in get_caution_codes(result)
    assert "different values of 'a'" in result.attrs["notes"]


@pytest.mark.slow
def test_value_of_information_omits_whole_scenario_of_failed_run():
    runs, y = build_long_table(X)
    y_with_failures = y.mask(y.index < 3)

    result = sk.value_of_information(
        runs, y_with_failures, NORMAL_PROBLEM, by="policy", nan_policy="omit"
    )

    assert result.n_used == 234
    assert result.n_dropped == 6
    assert result.evpi == pytest.approx(compute_exact_value(GAIN_SCALE), abs=2e-3)


@pytest.mark.slow
def test_emulator_compares_policies_under_another_distribution():
    emulator = sk.emulate(*build_long_table(X), NORMAL_PROBLEM)

    result = emulator.under({"dists": {"b": stats.norm(0, 0.5)}}).value_of_information(by="policy")

    assert_allclose(result.evppi[:2], compute_exact_value(1), atol=3e-3)


@pytest.mark.slow
def test_emulator_reuses_option_fits_under_another_distribution(decision_result, fit_spy):
    emulator = sk.emulate(X, BENEFITS, NORMAL_PROBLEM)
    original_result = emulator.value_of_information(sets={"survey": ["a", "b"]})
    fit_count = fit_spy.call_count
    restored_emulator = pickle.loads(pickle.dumps(emulator))
    expected = compute_exact_value(1, mean=0.7)

    result = restored_emulator.under({"dists": {"b": stats.norm(0.1, 0.5)}}).value_of_information()

    xr.testing.assert_allclose(original_result, decision_result)
    assert_allclose(result.evppi, [expected, expected, 0], atol=3e-3)
    assert fit_spy.call_count == fit_count

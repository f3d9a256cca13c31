"""The forecast of interval widths, against the widths that more runs give."""

import pytest

import salib_kernel as sk
from tests.estimators.linear_model import NORMAL_PROBLEM

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_forecast_widths_predicts_width_with_fourfold_runs(rng):
    X = rng.normal(size=(1200, 3))
    y = X @ [3, 4, 0] + rng.normal(0, 1, 1200)

    small_result = sk.sobol(X[:300], y[:300], NORMAL_PROBLEM)
    large_result = sk.sobol(X, y, NORMAL_PROBLEM)

    assert 0.5 < small_result.width_fourfold / large_result.width < 2
    assert small_result.width_replicated < small_result.width_twice < small_result.width

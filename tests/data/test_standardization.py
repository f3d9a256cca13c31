"""Constant outputs, outputs that vary only by rounding, and outputs with extreme rows."""

import numpy as np
import pytest

import salib_kernel as sk
from salib_kernel.data.design import Design
from salib_kernel.data.standardization import standardize_outputs
from tests.data.tables import build_linear_table
from tests.helpers import get_caution_codes

INPUTS, OUTPUT = build_linear_table(100, ["a", "b", "c"])
FLOAT32_VALUES = INPUTS.a.to_numpy(np.float32)
FLOAT32_ONES = np.sin(FLOAT32_VALUES) ** 2 + np.cos(FLOAT32_VALUES) ** 2


@pytest.mark.parametrize(
    "y",
    [np.zeros(1000), np.full(1000, 0.1), (np.arange(1000) + 0.1) / (np.arange(1000) + 0.1) * 0.3],
    ids=["zero", "nonzero", "computed"],
)
def test_sobol_gives_nan_for_a_constant_output(X, y):
    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X, y)

    assert get_caution_codes(result) == ["no_variance"]
    assert result.S.isnull().all()
    assert result.ST_high.isnull().all()
    assert result["variance"] == 0


@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize(
    "y",
    [
        sum([INPUTS.a / 300] * 300) / INPUTS.a,
        FLOAT32_ONES,
        FLOAT32_ONES.astype(float),
        (INPUTS.a * 3.1 + INPUTS.b) - INPUTS.b - INPUTS.a * 3.1,
    ],
    ids=["long sum", "float32", "float32 cast to float64", "cancellation"],
)
def test_sobol_treats_rounding_error_as_a_constant_output(y):
    assert np.ptp(y) > 0

    result = sk.sobol(INPUTS, y)

    assert result.ST.isnull().all()
    assert get_caution_codes(result) == ["no_variance"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize(
    "y",
    [1e10 + OUTPUT, 1e-20 * OUTPUT, 1e7 + (INPUTS.b > 0.5), 1e-15 * (INPUTS.b > 0.5)],
    ids=["large offset", "small scale", "step with large offset", "step with small scale"],
)
def test_sobol_distinguishes_a_small_effect_from_rounding_error(y):
    result = sk.sobol(INPUTS, y, method="direct")

    assert result.ST.sel(input="b") > 0.7


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:On rows that it had not seen", "ignore:.*unexplained")
def test_sobol_warns_when_extreme_rows_dominate_the_variance(X):
    y = X[:200, 0].copy()
    y[7] = 1e3

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(X[:200], y)

    assert get_caution_codes(result) == ["heavy_tail", "much_unexplained"]
    assert result.tail_share > 0.99


def test_weights_that_are_unrelated_to_the_output_leave_its_kurtosis_unchanged(rng):
    weights = rng.exponential(size=50_000)
    design = Design(weights.size, (), (), 0, weights=weights / weights.mean())

    outputs = standardize_outputs(rng.random((weights.size, 1)), design)

    assert outputs.kurtosis == pytest.approx(1.8, abs=0.03)

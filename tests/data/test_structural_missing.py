"""Missing values that another input determines are imputed, and all others stay missing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.data.structural_missing import impute_inapplicable_values
from tests.data.tables import build_failure_mask, build_linear_table
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

INPUTS, OUTPUT = build_linear_table(100, ["a", "b", "c"])
IS_FAILED = build_failure_mask(100)
INPUTS_WITHOUT_CONTROLLER = {
    "at random": INPUTS.assign(c=INPUTS.c.mask(IS_FAILED)),
    "two columns together": INPUTS.assign(b=INPUTS.b.mask(IS_FAILED), c=INPUTS.c.mask(IS_FAILED)),
    "truncated log": INPUTS.assign(hour=np.arange(100), c=INPUTS.c.mask(INPUTS.index > 80)),
    "inexact threshold": INPUTS.assign(c=INPUTS.c.mask((INPUTS.a > 0.5) | IS_FAILED)),
}


def sample_hyperparameters(rng, row_count):
    """Return a network's hyperparameters: `third` needs 3 layers, and `slope` a leaky `third`."""
    depth = rng.integers(1, 5, row_count)
    frame = pd.DataFrame({"depth": depth, "rate": rng.random(row_count)})
    frame["third"] = pd.Series(rng.choice(["relu", "leaky"], row_count)).where(depth >= 3)
    frame["slope"] = pd.Series(rng.random(row_count)).where(frame.third == "leaky")
    return frame


@pytest.mark.slow
def test_sobol_keeps_rows_with_inapplicable_inputs(rng):
    inputs = sample_hyperparameters(rng, 400)
    original_inputs = inputs.copy()
    y = inputs.rate + 4 * (inputs.slope - 0.5).fillna(0)

    result = sk.sobol(inputs, y)

    assert result.n_used == 400
    assert get_caution_codes(result) == ["inapplicable_blanks"]
    assert "'third' by 'depth', 'slope' by 'third'" in result.attrs["notes"]
    # The slope applies in a quarter of the runs, so it gives 16 / 12 / 4 of a variance of 5 / 12.
    assert_allclose(result.ST.sel(input=["rate", "slope"]), [0.2, 0.8], atol=0.06)
    assert inputs.equals(original_inputs)


@pytest.mark.slow
def test_sobol_ignores_failed_runs_when_it_detects_controllers(rng):
    inputs = sample_hyperparameters(rng, 100)
    inputs.loc[IS_FAILED, "third"] = None

    result = sk.sobol(inputs, inputs.rate.mask(IS_FAILED), nan_policy="omit")

    assert result.n_used == 90


def test_fill_inapplicable_is_invariant_to_row_order(rng):
    inputs = sample_hyperparameters(rng, 80)

    filled, _ = impute_inapplicable_values(inputs, ["third", "slope"])
    filled_in_reverse, _ = impute_inapplicable_values(inputs[::-1], ["third", "slope"])

    assert filled.equals(filled_in_reverse[::-1])
    assert filled.notna().all(axis=None)


@pytest.mark.parametrize(
    "inputs", INPUTS_WITHOUT_CONTROLLER.values(), ids=INPUTS_WITHOUT_CONTROLLER
)
def test_sobol_rejects_missing_values_that_no_input_determines(inputs):
    with pytest.raises(sk.InputError, match="missing"):
        sk.sobol(inputs, OUTPUT)

"""Sentinel values that mark failed runs are masked, and real values are kept."""

import json

import dask
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import salib_kernel as sk
from salib_kernel.data.failure_codes import mask_failure_codes
from tests.data.tables import build_failure_mask, build_linear_table
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

INPUTS, OUTPUT = build_linear_table(100, ["a", "b", "c"])
IS_FAILED = build_failure_mask(100)
CODED_OUTPUT = np.where(IS_FAILED, -9999, OUTPUT)
OUTPUTS_WITHOUT_CODES = {
    "censored at 999": np.minimum(OUTPUT.to_numpy() * 400, 999),
    "range that ends at 999": np.arange(-999, 1000.0),
    "single 999": np.r_[np.arange(500.0), 999],
    "censored at 0": np.maximum(OUTPUT.to_numpy() - 1, 0),
    "binary": np.repeat([0.0, 1.0], 50),
    "geometric levels": np.repeat(2.0 ** np.arange(8), 10),
    "large scale": 1e25 * OUTPUT.to_numpy(),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "code", [-99, -999.9, 9999, -99999, -32768, 1e20, -1.1e30, 9.96921e36, -3.4028234e38]
)
def test_mask_failure_codes_masks_a_conventional_code_in_a_copy(code, dtype):
    y = np.where(IS_FAILED, code, OUTPUT).astype(dtype)

    result = mask_failure_codes(y, None)

    assert_array_equal(np.isnan(result.values), IS_FAILED)
    assert result.failure_code == dtype(code)
    assert np.isnan(result.suspected_sentinel)
    assert not np.isnan(y).any()


@pytest.mark.parametrize("y", OUTPUTS_WITHOUT_CODES.values(), ids=OUTPUTS_WITHOUT_CODES)
def test_mask_failure_codes_keeps_real_values(y):
    result = mask_failure_codes(y, None)

    assert result.values is y
    assert np.isnan(result.failure_code)
    assert np.isnan(result.suspected_sentinel)


def test_sobol_rejects_a_failure_code_by_default():
    with pytest.raises(sk.InputError, match=r"10 in Y.* -9999 .*failure_codes=\[\]"):
        sk.sobol(INPUTS, CODED_OUTPUT)


@pytest.mark.slow
def test_sobol_drops_a_failure_code_with_nan_policy_omit():
    result = sk.sobol(INPUTS, CODED_OUTPUT, nan_policy="omit")

    assert result.n_used == 90
    assert result.failure_code == -9999
    assert get_caution_codes(result) == ["failure_code", "rows_dropped"]


@pytest.mark.slow
def test_sobol_keeps_every_value_with_empty_failure_codes():
    result = sk.sobol(INPUTS, CODED_OUTPUT, failure_codes=[], method="direct")

    assert result.n_used == 100


@pytest.mark.slow
def test_sobol_reports_a_suspected_sentinel_with_a_working_remedy():
    y = np.where(IS_FAILED, -1, 5 + 0.1 * OUTPUT)

    default_result = sk.sobol(INPUTS, y, method="direct")
    remedied_result = sk.sobol(INPUTS, y, failure_codes=[-1], nan_policy="omit", method="direct")

    caution = json.loads(default_result.attrs["cautions"])[0]
    assert caution["code"] == "far_value"
    assert "value -1 is repeated" in caution["finding"]
    assert "failure_codes=[-1]" in caution["remedy"]
    assert remedied_result.n_used == 90


def test_sobol_treats_a_code_in_a_measured_input_as_missing():
    inputs = INPUTS.assign(c=INPUTS.c.mask(IS_FAILED, -999))

    with pytest.raises(sk.InputError, match=r"10 in input 'c'.* -999 "):
        sk.sobol(inputs, OUTPUT.to_numpy())


@pytest.mark.slow
def test_sobol_keeps_9999_as_a_level_of_a_discrete_input(rng):
    inputs = INPUTS.assign(c=rng.choice([2, 5, 9999], 100))

    result = sk.sobol(inputs, OUTPUT, method="direct")

    assert result.n_used == 100


@pytest.mark.slow
def test_lazy_sobol_masks_each_output_and_keeps_its_cautions():
    Y = xr.DataArray(np.c_[OUTPUT, CODED_OUTPUT, OUTPUT], dims=("run", "t")).chunk(run=30)

    lazy_result = sk.sobol(INPUTS, Y, nan_policy="omit")
    (computed_result,) = dask.compute(lazy_result)

    assert_array_equal(computed_result.n_used, [100, 90, 100])
    for result in (lazy_result, computed_result, sk.aggregate(lazy_result)):
        assert "-9999 was taken to mark a failed run" in str(sk.summarize(result))
    with pytest.raises(sk.InputError, match="-9999"):
        sk.check(sk.sobol(INPUTS, Y))

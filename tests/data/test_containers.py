"""Masked arrays and netCDF attributes mark values as missing."""

import re

import dask.array
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

import salib_kernel as sk
from salib_kernel.api.loading import load_runs
from salib_kernel.data.alignment import align_inputs_and_outputs
from salib_kernel.data.containers import mask_fill_values
from salib_kernel.input_model.options import Options
from tests.data.tables import build_failure_mask, build_linear_table

INPUTS, OUTPUT = build_linear_table(100, ["a", "b", "c"])
IS_FAILED = build_failure_mask(100)
FILLED_OUTPUT = np.where(IS_FAILED, 77.0, OUTPUT)
MASKED_OUTPUT = np.ma.array(FILLED_OUTPUT, mask=IS_FAILED)
OUTPUT_CONTAINERS = {
    "masked array": MASKED_OUTPUT,
    "list of scalars": list(MASKED_OUTPUT),
    "list of rows": list(MASKED_OUTPUT[:, None]),
    "mapping": {"y": MASKED_OUTPUT},
    "dask": dask.array.from_array(MASKED_OUTPUT, asarray=False),
    "_FillValue": xr.DataArray(FILLED_OUTPUT, attrs={"_FillValue": 77.0}),
    "missing_value": xr.DataArray(FILLED_OUTPUT, attrs={"missing_value": [77.0, 78.0]}),
    "valid_range": xr.DataArray(FILLED_OUTPUT, attrs={"valid_range": [0, 3]}).to_dataset(name="y"),
    "valid_max": xr.DataArray(FILLED_OUTPUT, attrs={"valid_max": 3.0}),
}

PACKING = {"scale_factor": np.float32(0.01), "add_offset": np.float32(280)}
# Each of these allows the stored integers from -100 to 100.
VALID_RANGE_ATTRIBUTES = {
    "packed": PACKING | {"valid_range": np.int16([-100, 100])},
    "unpacked": PACKING | {"valid_range": np.float32([279, 281])},
    "separate limits": PACKING | {"valid_min": 279.0, "valid_max": 281.0},
    "offset only": {"add_offset": 280.0, "valid_range": [180.0, 380.0]},
    "negative scale": {"scale_factor": -0.5, "valid_range": np.int16([-100, 100])},
    "negative scale, unpacked": {"scale_factor": -0.5, "valid_range": [-50.0, 50.0]},
}


@pytest.mark.parametrize("Y", OUTPUT_CONTAINERS.values(), ids=OUTPUT_CONTAINERS)
def test_align_converts_masked_and_fill_values_to_nan(Y):
    _, outputs = align_inputs_and_outputs(INPUTS, Y, None, None)

    assert_array_equal(np.isnan(outputs.values.ravel()), IS_FAILED)


@pytest.mark.parametrize("is_decoded", [True, False])
@pytest.mark.parametrize("attrs", VALID_RANGE_ATTRIBUTES.values(), ids=VALID_RANGE_ATTRIBUTES)
def test_mask_fill_values_infers_the_units_of_the_valid_range_from_its_dtype(attrs, is_decoded):
    dataset = xr.Dataset({"y": ("run", np.int16([-101, -100, 0, 100, 101]), attrs)})
    if is_decoded:
        dataset = xr.decode_cf(dataset)

    # The second call must not apply the limits again in other units.
    result = mask_fill_values(mask_fill_values(dataset.y))

    assert_array_equal(result.notnull(), [False, True, True, True, False])


def test_mask_fill_values_reads_the_limits_of_unsigned_values():
    attrs = PACKING | {"_Unsigned": "true", "valid_range": np.int16([0, -6])}
    dataset = xr.decode_cf(xr.Dataset({"y": ("run", np.int16([0, -6, -5]), attrs)}))

    result = mask_fill_values(dataset.y)

    assert_array_equal(result.notnull(), [True, True, False])


def test_mask_fill_values_ignores_packed_limits_when_the_packing_is_lost():
    temperatures = xr.DataArray([279.5, 280.5], attrs={"valid_range": np.int16([-100, 100])})

    result = mask_fill_values(temperatures)

    assert result.notnull().all()


def test_a_violated_valid_range_is_named():
    y = xr.DataArray(OUTPUT.to_numpy(), attrs={"valid_range": [0.0, 2.0]})
    finding = rf"{(OUTPUT > 2).sum()} values .* valid_range=\[0.0, 2.0\]"

    with pytest.raises(sk.InputError, match=finding):
        load_runs(INPUTS, y, None, Options())
    (caution,) = load_runs(INPUTS, y, None, Options(nan_policy="omit")).cautions
    assert re.search(finding, caution.finding)


def test_align_converts_arrow_views_to_text():
    labels = pd.arrays.ArrowExtensionArray(pa.array(["low", "high"] * 50, pa.string_view()))

    inputs, _ = align_inputs_and_outputs(INPUTS.assign(c=labels), OUTPUT, None, None)

    assert inputs.c.unique().tolist() == ["low", "high"]

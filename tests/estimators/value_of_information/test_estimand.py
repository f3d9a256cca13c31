"""The validation of the options of `value_of_information`, and the export of its result."""

import json

import numpy as np
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.io import save_result, to_csv, to_json
from tests.estimators.value_of_information.helpers import (
    BENEFITS,
    GAIN,
    GAIN_SCALE,
    NORMAL_PROBLEM,
    X,
    compute_exact_value,
)

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.parametrize(
    ("benefits", "options", "message"),
    [
        (GAIN, {}, "one option.*by='policy'"),
        (BENEFITS[["build"]], {}, "one option, 'build'"),
        (BENEFITS * 0, {}, "constant"),
        (BENEFITS, {"sets": {"s": ["a", "bb"]}}, "'s' names 'bb'.*Did you mean 'b'"),
        (BENEFITS, {"sets": {"s": []}}, "'s' is empty"),
        (BENEFITS, {"sets": {"a": ["b"]}}, "name of an input"),
        (BENEFITS, {"sets": [["a"]]}, "sets must map a name to each set"),
        (BENEFITS, {"minimize": "yes"}, "minimize"),
        (GAIN, {"by": "policy"}, "must name one of"),
        (BENEFITS.assign(keep=np.nan), {"nan_policy": "omit"}, "option 'keep' has 0 rows"),
    ],
)
def test_value_of_information_rejects_invalid_arguments(benefits, options, message):
    with pytest.raises(sk.InputError, match=message):
        sk.value_of_information(X, benefits, NORMAL_PROBLEM, **options)


@pytest.mark.slow
def test_decision_result_round_trips_through_netcdf_and_json(decision_result, tmp_path):
    expected = str(sk.summarize(decision_result))

    save_result(decision_result, tmp_path / "choice.nc")
    netcdf_result = xr.load_dataset(tmp_path / "choice.nc")
    json_result = json.loads(to_json(decision_result))

    assert str(sk.summarize(netcdf_result)) == expected
    assert str(sk.summarize(json_result)) == expected


@pytest.mark.slow
def test_to_csv_lists_evppi_of_a_set(decision_result):
    rows = [line.split(",") for line in to_csv(decision_result).splitlines()]

    [survey_row] = [row for row in rows if row[:2] == ["evppi", "survey"]]
    assert float(survey_row[2]) == pytest.approx(compute_exact_value(GAIN_SCALE), abs=2e-3)

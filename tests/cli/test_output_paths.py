"""Only an earlier result or report may be overwritten."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.cli.output_paths import validate_output_paths
from salib_kernel.errors import InputError
from salib_kernel.io import save_result
from tests.helpers import SAVED_DIRECTORY

UNRELATED_DATASET = xr.Dataset({"level": ("time", [1.5, 2.5])})
UNRELATED_TEXTS = {
    "dataset.json": json.dumps(UNRELATED_DATASET.to_dict()),
    "list.json": '["salib_kernel_version"]',
    "broken.json": '{"coords": {',
    "annotated.csv": "measure,term,estimate,low,high,my remark\nST,a,0.2,0.1,0.3,check\n",
    "notes.csv": "topic\nthe columns are measure,term,estimate,low,high\n",
    "text.nc": "not netCDF",
    "index.html": "<!DOCTYPE html><p>We used <code>salib_kernel 0.2.0</code>.</p>",
}


@pytest.fixture(scope="module")
def result():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["=1+1", "é"])
    with pytest.warns(sk.SensitivityWarning):
        return sk.sobol(X, pd.DataFrame({"@y": X @ [1, 2], "flat": 1.0}), method="direct")


@pytest.mark.slow
def test_validate_output_paths_accepts_results_and_reports_of_any_version(result, tmp_path):
    current_paths = [tmp_path / f"result.{suffix}" for suffix in ("nc", "json", "csv")]
    for path in current_paths:
        save_result(result, path)

    for path in [*current_paths, *SAVED_DIRECTORY.glob("0.*")]:
        validate_output_paths(save=path)
    validate_output_paths(
        report=sk.write_report(result.sel(output="flat"), tmp_path / "audit.html")
    )


@pytest.mark.parametrize("name", [*UNRELATED_TEXTS, "gauge.nc"])
def test_validate_output_paths_rejects_unrelated_files(tmp_path, name):
    path = tmp_path / name
    if name in UNRELATED_TEXTS:
        path.write_text(UNRELATED_TEXTS[name])
    else:
        UNRELATED_DATASET.to_netcdf(path)
    parameter = "report" if name.endswith("html") else "save"

    with pytest.raises(InputError, match="exists and is not a"):
        validate_output_paths(**{parameter: path})

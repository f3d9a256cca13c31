"""The report's section on reproducing the result."""

import html

import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.data.alignment import ROW_DIM
from salib_kernel.results.digests import hash_inputs, hash_outputs
from tests.report.helpers import X, Y

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_write_report_lists_every_setting(render_page):
    result = sk.sobol(X, Y, method="direct", bandwidth=0.1, failure_codes=[7])

    text = html.unescape(render_page(result))

    assert all(f"{name}=" in text for name in sk.sobol.__kwdefaults__.keys() - {"seed"})
    assert "failure_codes=[7], " in text
    assert "kernel=None, bandwidth=0.1" in text


def test_column_digests_depend_on_values_but_not_on_dtypes():
    frame = pd.DataFrame({"n": [1, 2], "s": ["p", "q"]})
    y = xr.DataArray([1.0, 2.0], dims=ROW_DIM)

    assert hash_inputs(frame.astype({"n": float, "s": "category"})) == hash_inputs(frame)
    assert hash_inputs(frame.assign(s=["q", "p"])) != hash_inputs(frame)
    assert hash_outputs(y + 1e-5) != hash_outputs(y)

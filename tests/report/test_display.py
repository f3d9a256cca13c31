"""The summary for a terminal or a notebook."""

import re
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.report import summarize
from tests.report.helpers import PROBLEM, X

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.mark.slow
def test_summarize_names_the_top_input_of_each_segment_of_a_series():
    elapsed_years = xr.DataArray(np.arange(5), {"year": np.arange(2030, 2035)})
    a = xr.DataArray(X.a.values, dims="run")
    b = xr.DataArray(X.b.values, dims="run")
    result = sk.sobol(X, 2.5 * a + b * elapsed_years, PROBLEM)

    text = " ".join(str(summarize(result)).split())

    assert '"a" where year is 2030 to 2032; "b" where year is 2033 to 2034' in text


@pytest.mark.slow
def test_summarize_omits_negligible_inputs_and_names_fitted_families():
    rng = np.random.default_rng(5)
    inputs = np.c_[rng.lognormal(size=300), rng.random((300, 11))]
    result = sk.sobol(inputs, np.log(inputs[:, 0]) + 3 * inputs[:, 1])

    text = str(summarize(result))

    assert re.findall(r"^x\d+", text, re.MULTILINE) == ["x1", "x2"] * 2  # in both tables
    assert "10 more inputs, with no index above 0.00" in text
    assert 'lognormal for "x1"' in text


@pytest.mark.slow
def test_summarize_escapes_names_only_in_html(result):
    summary = summarize(result.assign_coords(input=["<b>", "b", "c"]))

    assert "&lt;b&gt;" in summary._repr_html_()
    assert "<b> & b" in str(summary)


def test_cli_import_loads_neither_matplotlib_nor_jinja():
    code = "import sys, salib_kernel.cli.analyze; print({'matplotlib', 'jinja2'} & {*sys.modules})"

    stdout = subprocess.check_output([sys.executable, "-c", code], text=True)

    assert stdout.strip() == "set()"

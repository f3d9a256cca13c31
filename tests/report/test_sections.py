"""Which outputs get separate sections, and which are aggregated."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import salib_kernel as sk
from salib_kernel.report import page
from salib_kernel.report.sections import split_into_sections

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

X = pd.DataFrame(np.random.default_rng(0).random((60, 2)), columns=["a", "b"])
Y = np.c_[np.outer(X.a, np.arange(1, 13)), 1e6 * X.b]
OUTPUT_NAMES = [f"out{index}" for index in range(13)]


@pytest.mark.slow
def test_split_into_sections_never_aggregates_named_outputs(render_page, monkeypatch):
    outputs = xr.DataArray(Y, {"variance": OUTPUT_NAMES}, ("run", "variance"))
    result = sk.sobol(X, outputs)
    monkeypatch.setattr(page, "MAX_SECTIONS", 1)

    text = render_page(result, X, outputs)

    for named_result in (result, result.rename(output_variance="output")):
        titles = [section.title for section in split_into_sections(named_result)]
        assert titles == OUTPUT_NAMES
    assert text.count("&#34;a&#34; matters most") == 12
    assert text.count("What is unexplained") == 13


@pytest.mark.slow
@pytest.mark.parametrize("outputs", [Y, pd.DataFrame(Y), xr.DataArray(Y, dims=("run", "t"))])
def test_split_into_sections_aggregates_an_unnamed_series(outputs):
    (section,) = split_into_sections(sk.sobol(X, outputs))

    assert "weighted by variance" in section.title

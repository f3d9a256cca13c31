"""The curves of the indices along an output dimension and against the number of rows."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel import plots
from tests.plots.helpers import X1, X2, X, Y, get_texts


@pytest.mark.slow
def test_over_time_matches_each_curve_to_its_legend_entry(ax):
    times = pd.date_range("2024-01-01", periods=3)
    values = np.c_[3 * X1 + X2, X1 + X2, X1 + 3 * X2]
    result = sk.sobol(X, xr.DataArray(values, {"time": times}, ("run", "time")), method="direct")

    plots.over_time(result, measure="S1", ax=ax)

    legend = ax.get_legend()
    handles = dict(zip(get_texts(legend.texts), legend.legend_handles, strict=True))
    (curve,) = (line for line in ax.lines if line.get_color() == handles[" _a:b"].get_color())
    assert_allclose(curve.get_ydata(), result.S.isel(term=1))
    with pytest.raises(sk.InputError, match="3 outputs along 'time'"):
        plots.indices(result)


@pytest.mark.slow
def test_over_time_draws_wide_intervals_as_error_bars(ax):
    inputs = np.random.default_rng(1).random((60, 6))
    series = xr.DataArray(inputs @ np.random.default_rng(2).random((6, 3)), dims=("run", "t"))
    result = sk.sobol(inputs, series, method="direct", max_order=1)

    plots.over_time(result, measure="S1", ax=ax)

    bounds = np.array([bars.get_segments() for bars in ax.collections])[..., 1]
    assert_allclose(bounds, np.stack([result.S_low, result.S_high], axis=-1))
    assert ax.get_ylim()[1] >= result.S_high.max()


@pytest.mark.slow
def test_convergence_ends_at_the_result_for_all_runs(ax):
    expected = sk.sobol(X, Y, method="direct").ST.max()

    plots.convergence(X, Y, method="direct", top=1, ax=ax)

    row_counts, total_indices = ax.lines[0].get_data()
    assert list(row_counts) == [37, 75, 150, 300]
    assert_allclose(total_indices[-1], expected)


@pytest.mark.slow
@pytest.mark.parametrize("is_column", [False, True])
def test_convergence_subsamples_the_weights_with_the_runs(is_column, ax):
    inputs = pd.DataFrame({"a": X1, "b": X2})[:64]
    weights = 2 + inputs.a
    table = inputs.assign(w=weights) if is_column else inputs
    option = "w" if is_column else weights

    plots.convergence(table, X1[:64], weights=option, method="direct", max_order=1, ax=ax)

    assert list(ax.lines[0].get_xdata()) == [32, 64]

"""The histogram and the conditional exceedance probability."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel import plots
from tests.plots.helpers import X1, X2, X, Y


@pytest.mark.slow
@pytest.mark.parametrize(("side", "slope"), [("above", 0.5), ("below", -0.5)])
def test_probability_matches_the_closed_form(side, slope, ax):
    inputs = pd.DataFrame({"a": X1, "b": X2})
    emulator = sk.emulate(inputs, X1 + X2, {"bounds": [[-1, 1]] * 2})

    plots.probability(emulator, "a", inputs, X1 + X2, ax=ax, **{side: 0})

    grid, probabilities = ax.lines[0].get_data()
    assert_allclose(probabilities, 0.5 + slope * grid, atol=0.01)
    bin_medians, frequencies = ax.collections[0].get_offsets().T
    assert_allclose(frequencies, 0.5 + slope * bin_medians, atol=0.25)  # 3 SE for 30 runs
    with pytest.raises(sk.InputError, match="above or below"):
        plots.probability(emulator, "a", ax=ax)


@pytest.mark.slow
def test_probability_of_a_rare_event_has_a_log_axis_and_a_covering_band(ax):
    a, b, noise = np.random.default_rng(1).normal(size=(3, 500))
    emulator = sk.emulate({"a": a, "b": b}, a + b + noise / 4, {"dists": [stats.norm()] * 2})

    plots.probability(emulator, "a", above=4.2, ax=ax)

    assert ax.get_yscale() == "log"
    assert ax.get_ylabel() == "Probability of an\noutput above 4.2"
    vertex_x, vertex_y = ax.collections[0].get_paths()[0].vertices.T
    band = pd.Series(vertex_y).groupby(vertex_x).agg(["min", "max"]).loc[1:]
    expected = stats.norm.sf(4.2 - band.index, scale=1.0625**0.5)
    assert ((band["min"] < expected) & (expected < band["max"])).mean() > 0.8
    assert (band["max"] < 6 * band["min"]).all()


@pytest.mark.filterwarnings("ignore:The listed terms leave:salib_kernel.SensitivityWarning")
def test_histogram_has_a_bin_edge_at_the_threshold(ax):
    plots.histogram(sk.sobol(X, Y, below=-2, method="direct"), Y, ax=ax)

    run_counts, event_counts = (patch.get_data().values for patch in ax.patches[:2])
    assert run_counts.sum() == 300
    assert event_counts.sum() == (Y < -2).sum()
    assert ((event_counts == 0) | (event_counts == run_counts)).all()
    assert ax.lines[1].get_xdata()[0] == -2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_plots_omit_every_failure_code_of_the_analysis(ax):
    inputs = pd.DataFrame({"a": X1, "b": X2})[:60]
    y = np.r_[[77.0, 88.0] * 3, inputs.a[6:]]
    emulator = sk.emulate(inputs, y, failure_codes=[77, 88], nan_policy="omit")
    effect_ax, probability_ax, region_ax = ax.figure.subplots(1, 3)

    plots.histogram(emulator.sobol(), y, ax=ax)
    plots.main_effect(emulator, "a", inputs, y, ax=effect_ax)
    plots.probability(emulator, "a", inputs, y, above=1.5, ax=probability_ax)
    plots.regions(emulator.find_regions(above=0.5), inputs, y, axes=[region_ax])

    assert ax.patches[0].get_data().values.sum() == 54
    assert effect_ax.get_ylim()[1] < 2
    assert not probability_ax.collections[0].get_offsets()[:, 1].any()
    assert region_ax.get_ylim()[1] < 2

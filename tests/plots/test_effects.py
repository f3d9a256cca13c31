"""The plots of main effects and pair effects."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel import plots
from tests.plots.helpers import RANKED_LABELS, X1, X2, X, Y, get_texts


@pytest.fixture(scope="module")
def emulator():
    return sk.emulate(X, Y)


@pytest.mark.slow
def test_main_effect_draws_the_true_slope_and_every_run(emulator, ax):
    plots.main_effect(emulator, "_a:b", X, Y, ax=ax)

    slope, _ = np.polyfit(*ax.lines[0].get_data(), deg=1)
    _, scatter_y = ax.collections[0].get_offsets().T
    assert_allclose(slope, 3, atol=0.05)
    assert_allclose(np.sort(scatter_y), np.sort(Y))


def test_main_effect_aligns_shuffled_runs_with_their_levels(emulator, ax):
    plots.main_effect(emulator, "grade", X, Y.sample(frac=1, random_state=0), ax=ax)

    level_index = get_texts(ax.get_xticklabels()).index("high")
    x, y = ax.collections[0].get_offsets().T
    assert_allclose(np.sort(y[x.round() == level_index]), np.sort(Y[X.grade == "high"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2024-01-01", periods=100, tz="Europe/Paris"),
        pd.date_range("2024-01-01", periods=4).repeat(25),
        pd.to_timedelta(np.arange(100), "h"),
        pd.Categorical([10, 20] * 50),
        pd.array([True, False] * 50, "boolean"),
        [f"site {index % 30}" for index in range(100)],
    ],
    ids=["timestamps", "repeated_dates", "durations", "numeric_categories", "flags", "many_levels"],
)
def test_effect_plots_span_the_runs_for_every_input_type(values, ax):
    inputs = pd.DataFrame({"x": values, "u": X1[:100]})
    y = inputs.x.factorize()[0] + inputs.u
    emulator = sk.emulate(inputs, y)

    plots.main_effect(emulator, "x", inputs, y, ax=ax)
    plots.pair_effect(emulator, "x", "u", ax=ax.figure.add_subplot())

    curve_x = ax.lines[0].get_xydata()[:, 0]
    scatter_x = ax.collections[0].get_offsets()[:, 0]
    assert_allclose(
        [scatter_x.min(), scatter_x.max()],
        [curve_x.min(), curve_x.max()],
        rtol=0,
        atol=0.3 * np.ptp(curve_x),
    )


def test_main_effects_creates_ranked_panels_with_one_y_range(emulator):
    axes = plots.main_effects(emulator, X, Y)
    pyplot.close(axes[0].figure)

    assert [ax.get_xlabel() for ax in axes] == RANKED_LABELS
    assert len({ax.get_ylim() for ax in axes}) == 1


def test_pair_effect_puts_the_first_input_on_the_x_axis(emulator, ax):
    expected = emulator.pair_effect("$x_{1$", "grade").transpose("grade", ...)

    plots.pair_effect(emulator, "$x_{1$", "grade", ax=ax)

    assert_allclose(ax.collections[0].get_array(), expected)
    assert len(ax.get_xticks()) < 8  # a continuous input does not get a tick for each cell


@pytest.mark.slow
def test_pair_effect_masks_combinations_that_dependent_inputs_never_take(ax):
    inputs = pd.DataFrame({"a": X1, "near": X1 + X2 / 4})

    plots.pair_effect(sk.emulate(inputs, X1 * inputs.near), "a", "near", ax=ax)

    mesh = ax.collections[0]
    assert 0.2 < mesh.get_array().mask.mean() < 0.9
    assert np.isfinite(mesh.get_clim()).all()

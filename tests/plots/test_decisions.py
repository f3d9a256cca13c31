"""The plots of a value-of-information analysis."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel import plots
from tests.plots.helpers import RANKED_LABELS, X1, X2, X, get_texts


@pytest.fixture(scope="module")
def decision_result():
    price = xr.DataArray([3.0, 1.0, 2.0], {"price": [3.0, 1.0, 2.0]})
    effect = xr.DataArray(
        np.c_[0 * X1, 1 + X1 + 3 * X2], {"option": ["$no", "_yes"]}, ("run", "option")
    )
    benefits = price * effect - 1.5 * (effect.option == "_yes")
    return sk.value_of_information(X, benefits.transpose("run", ...), sets={"both": list(X)[:2]})


@pytest.mark.slow
def test_evppi_ranks_inputs_and_sets(decision_result, ax):
    case = decision_result.sel(price=2)

    plots.evppi(case, ax=ax)

    input_values, set_values = (bars.datavalues for bars in ax.containers)
    assert get_texts(ax.get_yticklabels()) == ["both", *RANKED_LABELS]
    assert_allclose([*set_values, *input_values], case.evppi[[3, 1, 0, 2]])
    assert ax.lines[0].get_xdata()[0] == case.evpi


def test_acceptability_marks_the_option_with_the_best_expected_value(decision_result, ax):
    expected = decision_result.chance_best.sortby("price")

    plots.acceptability(decision_result, ax=ax)

    assert_allclose([line.get_ydata() for line in ax.lines], expected)
    ring_by_price = dict(ax.collections[-1].get_offsets().tolist())
    assert ring_by_price == {1: expected[0, 0], 2: expected[1, 1], 3: expected[1, 2]}


def test_value_curves_draws_the_evpi_and_the_largest_evppis(decision_result, ax):
    expected = decision_result.sortby("price")

    plots.value_curves(decision_result, top=2, ax=ax)

    curves = [line.get_ydata() for line in ax.lines]
    assert get_texts(ax.get_legend().texts) == ["Everything (EVPI)", "both", RANKED_LABELS[0]]
    assert_allclose(curves, [expected.evpi, *expected.evppi[[3, 1]]])


@pytest.mark.slow
def test_plots_reject_an_unsuitable_result_and_name_the_remedy(decision_result, result, ax):
    for plot, unsuitable_result, message in [
        (plots.indices, decision_result, "plots.evppi"),
        (plots.over_time, decision_result, "plots.value_curves"),
        (plots.evppi, result, "plots.indices"),
        (plots.evppi, decision_result, "3 outputs along 'price'"),
        (plots.acceptability, decision_result.sel(price=1), "plots.evppi"),
    ]:
        with pytest.raises(sk.InputError, match=message):
            plot(unsuitable_result, ax=ax)

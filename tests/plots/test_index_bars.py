"""The bar chart of the indices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel import plots
from tests.plots.helpers import RANKED_LABELS, X, Y, get_texts


def test_indices_stacks_ranked_bars_up_to_the_total_index(result, ax):
    expected = result.sortby("ST", ascending=False)

    returned_ax = plots.indices(result, ax=ax)

    segment_lengths = np.array([bars.datavalues for bars in ax.containers])
    total_bounds = np.array(ax.collections[1].get_segments())[:, :, 0]
    assert returned_ax is ax
    assert get_texts(ax.get_yticklabels()) == RANKED_LABELS
    assert_allclose(segment_lengths[0], expected.S_by_order.sel(order=1))
    assert_allclose(segment_lengths.sum(axis=0), expected.ST, atol=0.002)
    assert_allclose(total_bounds.T, [expected.ST_low, expected.ST_high])


@pytest.mark.slow
def test_indices_does_not_stack_dependent_inputs(result, ax):
    plots.indices(result.assign(inputs_independent=0), top=2, ax=ax)

    assert [bar.get_x() for bars in ax.containers for bar in bars] == [0] * 6
    assert "top 2 of 3" in ax.get_xlabel()


def test_indices_draws_a_message_for_undefined_indices(result, ax):
    plots.indices(result.assign({name: result[name] * np.nan for name in ("S", "S1", "ST")}), ax=ax)

    assert not ax.containers
    assert "undefined" in ax.texts[0].get_text()


@pytest.mark.slow
def test_moment_independent_result_has_three_bars_per_input_and_no_pairs(ax):
    result = sk.distribution(X[100:200], Y[100:200])
    expected = result.sortby("delta", ascending=False)

    plots.indices(result, ax=ax)

    bar_lengths = [bars.datavalues for bars in ax.containers]
    assert_allclose(bar_lengths, [expected.delta, expected.pawn, expected.quantile_index])
    with pytest.raises(sk.InputError, match="no pairs"):
        plots.interactions(result)

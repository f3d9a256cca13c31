"""The heat map of the second-order indices."""

from numpy.testing import assert_allclose

from salib_kernel import plots
from tests.plots.helpers import RANKED_LABELS, get_texts


def test_interactions_puts_each_pair_in_its_cell(result, ax):
    plots.interactions(result, ax=ax)

    assert get_texts(ax.get_xticklabels()) == RANKED_LABELS[:2]
    assert get_texts(ax.get_yticklabels()) == RANKED_LABELS[1:]
    assert_allclose(ax.collections[0].get_array()[0, 0], result.S[3])

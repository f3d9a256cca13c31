"""The kernel ANOVA against exact values for the Ishigami function on {-3, ..., 3}^3."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from salib_kernel.smoothing import anova, plugin_indices

LATTICE = np.array(list(itertools.product(range(-3, 4), repeat=3)))


def evaluate_ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def test_anova_components_sum_to_the_model_and_have_mean_zero():
    y = evaluate_ishigami(LATTICE)
    columns = dict(zip(["x1", "x2", "x3"], LATTICE.T, strict=True))

    result = anova(LATTICE, y, max_order=3, bandwidth=0.0)

    components = [result[term](*(columns[name] for name in term)) for term in result.regressions]
    assert result.mean == pytest.approx(3.10962017)
    assert_allclose(result.mean + sum(components), y, atol=1e-10)
    assert_allclose(np.mean(components, axis=1), 0, atol=1e-10)


@pytest.mark.parametrize("options", [{"bandwidth": 0.0}, {"kernel": "gaussian", "bandwidth": 0.1}])
def test_plugin_indices_are_exact_on_the_whole_lattice(options):
    result = plugin_indices(LATTICE, evaluate_ishigami(LATTICE), **options)

    expected = [0.34652707, 0.37413948, 0, 0, 0.27933345, 0]
    assert_allclose(list(result.S.values()), expected, atol=1e-8)
    assert_allclose([result.S_closed["x1:x3"], result.ST["x1"]], 0.62586052, atol=1e-8)


@pytest.mark.parametrize("labels", [["cost", "mass"], [2030, 2040], None])
def test_plugin_indices_of_several_outputs_equal_those_of_separate_calls(rng, labels):
    X = rng.integers(-3, 4, (60, 3))
    Y = np.column_stack([evaluate_ishigami(X), X[:, 2] + rng.normal(size=60)])

    results = plugin_indices(X, pd.DataFrame(Y, columns=labels) if labels else Y, max_order=1)

    assert list(results) == (labels or ["y1", "y2"])
    for result, y in zip(results.values(), Y.T, strict=True):
        expected = plugin_indices(X, y, max_order=1)
        assert (result.S, result.S_closed, result.ST) == (
            expected.S,
            expected.S_closed,
            expected.ST,
        )


def test_plugin_indices_treat_one_column_as_a_single_output():
    y = evaluate_ishigami(LATTICE)

    result = plugin_indices(LATTICE, y[:, None], bandwidth=0.0)

    assert result.S == plugin_indices(LATTICE, y, bandwidth=0.0).S


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"bandwidth": "plugin"}, {"kernel": "gaussian"}])
def test_plugin_indices_detect_an_input_that_only_interacts(rng, options):
    X = rng.integers(-3, 4, (10_000, 3))

    result = plugin_indices(X, evaluate_ishigami(X), **options)

    assert_allclose(list(result.S.values()), [0.3465, 0.3741, 0, 0, 0.2793, 0], atol=0.025)

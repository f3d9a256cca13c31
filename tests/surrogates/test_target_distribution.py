"""Estimands under a replicate that makes an inactive input depend on an active one."""

import numpy as np
import pytest
from scipy import stats

import salib_kernel as sk

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]

CORRELATION = 0.35
NORMAL_PROBLEM = {"bounds": [[0, 1]] * 3, "dists": ["norm"] * 3}


@pytest.fixture
def X():
    """Normal inputs, of which the first two have a correlation that the test leaves open."""
    X = np.random.default_rng(7).normal(size=(80, 3))
    X[:, 1] = CORRELATION * X[:, 0] + np.sqrt(1 - CORRELATION**2) * X[:, 1]
    return X


def test_rare_event_probability_with_inconclusive_correlation(X):
    result = sk.sobol(X, X[:, 0], NORMAL_PROBLEM, above=2.8)

    assert result.inputs_independent
    assert float(result.probability) == pytest.approx(stats.norm.sf(2.8), rel=0.02)
    assert result.ST.values == pytest.approx([1, 0, 0], abs=0.01)


def test_extreme_quantile_with_inconclusive_correlation(X):
    result = sk.distribution(X, X[:, 0], NORMAL_PROBLEM, quantile=0.995)

    assert float(result.output_quantile) == pytest.approx(stats.norm.ppf(0.995), rel=0.02)
    assert result.quantile_index.values == pytest.approx([1, 0, 0], abs=0.02)

"""The standard errors of `method="direct"`."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.estimators.kernel_anova import influence

pytestmark = pytest.mark.filterwarnings("ignore:The listed terms leave")


@pytest.mark.slow
def test_intervals_are_narrow_and_cover_the_true_indices(uniform_problem):
    expected = np.array([0.25, 0, 0, 0, 0, 0.75])
    is_covered = []
    for seed in range(40):
        X = np.random.default_rng(seed).uniform(-1, 1, (1500, 3))
        y = X[:, 0] + 3 * X[:, 1] * X[:, 2]

        result = sk.sobol(X, y, uniform_problem, method="direct", law="declared")

        is_covered.append((result.S_low.values <= expected) & (expected <= result.S_high.values))
        assert result.S_high[0] - result.S_low[0] < 0.1
    assert np.mean(is_covered, axis=0).min() >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("log_noise_std", [0.1, 1.5])
def test_importance_sample_gives_the_intervals_of_all_rows(
    monkeypatch, rng, uniform_problem, log_noise_std
):
    X = rng.uniform(-1, 1, (100_000, 3))
    X = X[np.argsort(X[:, 0])]
    y = (2 + X[:, 0] + X[:, 1] * X[:, 2]) * rng.lognormal(0, log_noise_std, len(X))

    with warnings.catch_warnings(action="ignore"):
        result = sk.sobol(X, y, uniform_problem, method="direct")
        monkeypatch.setattr(influence, "INFLUENCE_SAMPLE_SIZE", len(X))
        expected = sk.sobol(X, y, uniform_problem, method="direct")

    assert_allclose(result.S, expected.S)
    assert_allclose(result.S_high - result.S, expected.S_high - expected.S, rtol=0.06)


@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_single_event_at_the_edge_of_an_input_proves_no_effect(rng):
    X = rng.lognormal(size=(280, 6))
    y = np.arange(280) == X[:, 0].argsort()[-2]

    result = sk.sobol(X, y, method="direct", max_order=1)

    assert (result.S1_low == 0).all()
    assert (result.S1_high > 0.2).all()

"""The nominal part of the kernel of an input whose values repeat."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.estimators.kernel_anova.main_effects import MainEffectSmoother
from tests.estimators.kernel_anova.helpers import build_design

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def sample_code_table(rng, code_count, rows_per_code, smooth_fraction=0.0, is_consecutive=False):
    """Return X, y and the true first-order indices of a code and a uniform input, with noise."""
    codes = np.sort(rng.choice(90_000, code_count, replace=False)) + 10_000
    if is_consecutive:
        codes = np.arange(code_count)
    effects = (1 - smooth_fraction) ** 0.5 * stats.zscore(rng.normal(size=code_count))
    effects += smooth_fraction**0.5 * stats.zscore(np.sin(4 * codes / np.ptp(codes)))
    row_count = code_count * rows_per_code
    levels = rng.permutation(row_count) % code_count
    u = rng.random(row_count)
    y = effects[levels] + 12**0.5 * u + rng.normal(size=row_count)
    return np.c_[codes[levels], u], y, np.array([effects.var(), 1]) / (effects.var() + 2)


@pytest.mark.slow
@pytest.mark.parametrize("smooth_fraction", [0.0, 0.7, 1.0])
@pytest.mark.parametrize(
    ("code_count", "rows_per_code", "is_consecutive"),
    [(10, 100, False), (60, 17, False), (250, 4, True), (500, 3, False)],
)
def test_first_order_index_of_a_code_includes_effects_unrelated_to_its_order(
    rng, code_count, rows_per_code, is_consecutive, smooth_fraction
):
    X, y, expected = sample_code_table(
        rng, code_count, rows_per_code, smooth_fraction, is_consecutive
    )

    result = sk.sobol(X, y, method="direct", max_order=1)

    assert_allclose(result.S1, expected, atol=0.07)


@pytest.mark.slow
def test_index_of_a_code_is_invariant_to_the_order_of_rows_and_columns(rng):
    X, y, _ = sample_code_table(rng, 80, 4, smooth_fraction=0.8)
    order = rng.permutation(y.size)
    expected = sk.sobol(X, y, method="direct", max_order=1)

    result = sk.sobol(X[order, ::-1], y[order], method="direct", max_order=1)

    assert_allclose(result.S1[::-1], expected.S1, atol=1e-8)
    assert_allclose(result.S1_high[::-1], expected.S1_high, atol=1e-8)


def test_residual_that_repeated_scenarios_share_is_not_the_effect_of_one_of_their_columns(rng):
    scenarios = np.repeat(rng.random((80, 2)), 6, axis=0)
    X = np.c_[scenarios, rng.random(480)]
    y = np.repeat(rng.normal(size=80), 6) + 12**0.5 * X[:, 2]

    result = sk.sobol(X, y, method="direct", max_order=1)

    assert (result.S1[:2] < 0.1).all()


@pytest.mark.parametrize("nominal_weight", [0.0, 0.4, 1.0])
def test_estimate_variance_at_a_nominal_weight_is_the_one_step_estimate_of_that_fit(
    rng, nominal_weight
):
    levels = np.tile(np.arange(12), 40)
    y = rng.normal(size=levels.size)
    y -= y.mean()
    design = build_design(levels, {"bounds": [[0, 11]], "kinds": ["discrete"]})
    smoother = MainEffectSmoother(design, 0, SmoothingOptions())
    sums = smoother.sum_rows(y[:, None])
    smooth_fit = smoother.smoother.apply(sums)[-1, 0]
    fit = (smooth_fit + nominal_weight * (sums[0] / 40 - smooth_fit))[levels]
    expected = np.mean(fit**2 + 2 * fit * (y - fit))

    result = smoother.estimate_variance(
        sums, np.array([smoother.candidate_count - 1]), np.array([nominal_weight]), np.zeros((2, 1))
    )

    assert result.value == pytest.approx(expected, rel=0.01)

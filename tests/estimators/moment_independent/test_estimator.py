"""Delta, PAWN and the quantile-oriented index, against closed forms and numerical integrals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.estimators.linear_model import (
    NORMAL_PROBLEM,
    OUTPUT_SCALE,
    VARIANCE_FRACTIONS,
    sample_linear_model,
)

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def integrate_normal_distances(variance_fraction):
    """Return delta and PAWN of a normal input that explains this fraction of a normal output."""
    x = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)[:, None]
    y, step = np.linspace(-7, 7, 1401, retstep=True)
    conditional = stats.norm(variance_fraction**0.5 * x, (1 - variance_fraction) ** 0.5)
    total_variations = np.abs(conditional.pdf(y) - stats.norm.pdf(y)).sum(axis=1) * step / 2
    slice_cdfs = conditional.cdf(y).reshape(10, 100, -1).mean(axis=1)
    ks_distances = np.abs(slice_cdfs - stats.norm.cdf(y)).max(axis=1)
    return total_variations.mean(), np.median(ks_distances)


@pytest.mark.slow
def test_distribution_matches_integrals_of_normal_output(rng):
    X, y = sample_linear_model(rng)
    distances = [integrate_normal_distances(fraction) for fraction in VARIANCE_FRACTIONS]
    expected_delta, expected_pawn = np.transpose(distances)

    result = sk.distribution(X, -y, NORMAL_PROBLEM, quantile=0.9)

    assert_allclose(result.delta, expected_delta, atol=0.004)
    assert_allclose(result.pawn, expected_pawn, atol=0.004)
    assert_allclose(result.quantile_index, 1 - np.sqrt(1 - VARIANCE_FRACTIONS), atol=0.004)
    assert_allclose(result.output_quantile, OUTPUT_SCALE * stats.norm.ppf(0.9), atol=0.02)
    assert_allclose(result.direction, [-1, -1, np.nan])


@pytest.mark.slow
def test_distribution_quantile_includes_noise(rng):
    X = rng.normal(size=(1500, 3))
    y = 3 * X[:, 0] + rng.normal(0, 4, 1500)

    result = sk.distribution(X, y, NORMAL_PROBLEM, quantile=0.1)

    assert_allclose(result.output_quantile, 5 * stats.norm.ppf(0.1), atol=0.35)
    assert_allclose(result.quantile_index, [0.2, 0, 0], atol=0.03)


@pytest.mark.slow
def test_distribution_conditions_on_all_inputs_of_a_group(rng):
    X, _ = sample_linear_model(rng)

    result = sk.distribution(X, X.sum(axis=1), NORMAL_PROBLEM | {"groups": ["g", "g", "c"]})

    assert_allclose(result.quantile_index, 1 - np.sqrt([1 / 3, 2 / 3]), atol=0.015)


@pytest.mark.slow
def test_distribution_detects_change_in_noise_shape_alone(rng):
    # The first input reflects a skewed noise, which changes neither its mean nor its variance.
    X = np.c_[rng.integers(2, size=3000), rng.random(3000)]
    y = (rng.exponential(size=3000) - 1) * (2 * X[:, 0] - 1)
    grid, step = np.linspace(-12, 12, 24001, retstep=True)
    expected = np.abs(stats.expon.pdf(grid + 1) - stats.expon.pdf(1 - grid)).sum() * step / 4

    result = sk.distribution(X, y)

    assert_allclose(result.delta, [expected, 0], atol=0.06)


@pytest.mark.slow
def test_distribution_quantile_of_counts_exceeds_largest_row():
    X = np.random.default_rng(0).poisson(3, (200, 2))
    problem = {"names": ["a", "b"], "dists": [stats.poisson(3)] * 2}

    result = sk.distribution(X, X.sum(axis=1), problem, quantile=0.9999)

    assert result.output_quantile == pytest.approx(stats.poisson(6).ppf(0.9999), abs=1)


@pytest.mark.slow
def test_distribution_gives_each_output_of_a_shared_fit_its_own_quantile(rng):
    X = rng.random((100, 2))
    slopes = np.linspace(-0.9, 0.9, 10)

    result = sk.distribution(
        X, X[:, :1] + slopes * X[:, 1:], {"bounds": [[0, 1]] * 2}, quantile=0.97
    )

    # The density is a trapezoid, whose upper tail beyond a distance t has the mass t^2 / (2 |b|).
    expected = 1 + slopes.clip(0) - np.sqrt(0.06 * np.abs(slopes))
    np.testing.assert_allclose(result.output_quantile, expected, atol=0.005)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_quantile_index_does_not_overflow_when_replicate_is_constant_at_floor():
    rng = np.random.default_rng(1001)
    X = rng.random((80, 3))
    y = np.maximum(2 * X[:, 0] + X[:, 1] - 1.7 + 0.5 * rng.normal(size=80), 0)

    result = sk.distribution(X, y)

    # The third input is inactive. An infinite standard error would give it the interval [0, 1].
    assert result.quantile_index_high[2] < 0.9


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1004, 1007])
def test_output_quantile_includes_the_noise_of_a_small_table_with_a_floor(seed):
    def simulate_table(row_count):
        X = rng.random((row_count, 3))
        return X, np.maximum(2 * X[:, 0] + X[:, 1] - 1.7 + 0.5 * rng.normal(size=row_count), 0)

    rng = np.random.default_rng(seed)
    X, y = simulate_table(80)

    result = sk.distribution(X, y)

    expected = np.quantile(simulate_table(100_000)[1], 0.95)
    assert result.output_quantile.item() == pytest.approx(expected, abs=0.3)

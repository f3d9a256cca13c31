"""The probability and the indices of an event, against those of a normal output."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from tests.estimators.linear_model import (
    NORMAL_PROBLEM,
    OUTPUT_SCALE,
    VARIANCE_FRACTIONS,
    sample_linear_model,
)
from tests.helpers import get_caution_codes

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


def compute_exact_event_index(variance_fraction, p):
    """Return the first-order index of a normal input, for a tail of a normal output.

    The tail has the probability `p`. Two outputs that share only that input have the correlation
    `variance_fraction`, and the index is the correlation of their indicators.
    """
    covariance = [[1, variance_fraction], [variance_fraction, 1]]
    quantile = stats.norm.ppf(p)
    joint_probability = stats.multivariate_normal.cdf([quantile] * 2, cov=covariance, abseps=1e-10)
    return (joint_probability - p**2) / (p * (1 - p))


@pytest.mark.slow
@pytest.mark.parametrize("p", [0.9, 0.1, 0.002])
def test_sobol_event_matches_closed_form(rng, p):
    X, y = sample_linear_model(rng)
    first_order = [compute_exact_event_index(fraction, p) for fraction in VARIANCE_FRACTIONS]
    totals = [1 - first_order[1], 1 - first_order[0], 0]

    result = sk.sobol(X, y, NORMAL_PROBLEM, above=OUTPUT_SCALE * stats.norm.isf(p))

    assert result.probability_low <= p * 1.001
    assert result.probability_high >= p * 0.999
    assert_allclose(result.probability, p, rtol=0.03)
    assert_allclose(result.S[:3], first_order, atol=0.015)
    assert_allclose(result.ST, totals, atol=0.015)
    assert_allclose(result.direction, [1, 1, np.nan], atol=0.05)
    assert ("limit_extrapolated" in get_caution_codes(result)) == (p < 0.01)


@pytest.mark.slow
def test_sobol_event_includes_noise(rng):
    X = rng.normal(size=(1500, 3))
    y = 3 * X[:, 0] + rng.normal(0, 4, 1500)
    p = stats.norm.cdf(-1)

    result = sk.sobol(X, y, NORMAL_PROBLEM, below=-5)

    assert_allclose(result.probability, p, atol=0.015)
    assert_allclose(result.ST, [compute_exact_event_index(0.36, p), 0, 0], atol=0.04)


@pytest.mark.slow
def test_sobol_event_accepts_integer_output(rng):
    X = rng.random((400, 2))

    result = sk.sobol(X, np.floor(10 * X[:, 0]), {"bounds": [[0, 1]] * 2}, above=6)

    assert_allclose(result.probability, 0.3, atol=0.015)


@pytest.mark.slow
def test_sobol_event_accepts_threshold_at_censoring_limit(rng):
    X = rng.random((120, 2))
    y = np.maximum(X[:, 0] - 0.7, 0) * (1 + X[:, 1])

    result = sk.sobol(X, y, {"bounds": [[0, 1]] * 2}, above=0)

    assert_allclose(result.probability, 0.3, atol=0.04)
    assert_allclose(result.ST[0], 1, atol=0.04)


def label_two_outputs(y):
    """Return the outputs "up", which is `y`, and "down", which is -2 `y`."""
    return xr.DataArray(np.c_[y, -2 * y], {"output": ["up", "down"]}, ("run", "output"))


@pytest.mark.slow
def test_sobol_event_takes_one_threshold_per_output_with_dask(rng, tmp_path):
    X, y = sample_linear_model(rng)
    Y = label_two_outputs(y).chunk(output=1)

    result = sk.check(sk.sobol(X, Y, NORMAL_PROBLEM, above={"down": 0, "up": 5}))
    result.to_netcdf(tmp_path / "event.nc")

    assert_allclose(result.probability, [stats.norm.sf(1), 0.5], atol=0.003)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "event.nc"), result)


def test_sobol_event_rejects_output_without_threshold(rng):
    X, y = sample_linear_model(rng)

    with pytest.raises(sk.InputError, match="each output"):
        sk.sobol(X, label_two_outputs(y), above={"up": 5})


def test_sobol_event_rejects_both_above_and_below(rng):
    X, y = sample_linear_model(rng)

    with pytest.raises(sk.InputError, match="not both"):
        sk.sobol(X, y, above=1, below=0)

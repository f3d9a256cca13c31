"""The logarithmic scale of a mixture, for an output with one very long tail."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import salib_kernel as sk
from salib_kernel.surrogates.mixture.output_scale import list_output_scales


def test_symmetric_output_has_only_the_identity(rng):
    y = rng.standard_t(3, 300)

    (scale,) = list_output_scales(y)

    assert scale.apply(y) is y


@pytest.mark.parametrize("sign", [1, -1])
def test_logarithm_is_invertible_and_invariant_to_units(rng, sign):
    y = sign * rng.lognormal(0, 1.5, 300)
    points = np.linspace(2 * y.min() - y.max(), 2 * y.max() - y.min(), 50)

    _, scale = list_output_scales(y)
    _, converted_scale = list_output_scales(3 - 1e4 * y)

    assert_allclose(scale.invert(scale.apply(points)), points, rtol=1e-6)
    assert_allclose(converted_scale.apply(3 - 1e4 * points), -scale.apply(points), rtol=1e-6)
    assert scale.apply(y).std() == pytest.approx(1, abs=0.01)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_delta_of_censored_lognormal_output_is_that_of_its_logarithm(rng):
    """Most outputs lie within a small fraction of a standard deviation of the limit."""
    X = rng.normal(size=(500, 2))
    y = np.exp(np.maximum(X[:, 0] + rng.normal(size=500), -1.5))
    scores = special.ndtri((np.arange(200) + 0.5) / 200)
    edges = np.r_[-np.inf, np.linspace(-1.5, 7, 200), np.inf]
    masses = np.diff(special.ndtr(edges - scores[:, None]))
    expected = np.abs(masses - masses.mean(axis=0)).sum(axis=1).mean() / 2

    result = sk.distribution(X, y, {"bounds": [[0, 1]] * 2, "dists": ["norm"] * 2})

    assert result.delta_low[0] < expected < result.delta_high[0]
    assert result.delta[0] == pytest.approx(expected, abs=0.06)

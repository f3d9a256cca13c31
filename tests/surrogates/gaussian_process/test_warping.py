"""The link between the observed outputs and the latent values."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

from salib_kernel.surrogates.gaussian_process.warping import WarpedLink

OUTPUTS = np.linspace(2, 5, 13)
LINKS = st.builds(
    WarpedLink,
    low=st.just(2.0),
    span=st.just(3.0),
    skew=st.integers(-8, 8).map(float),
    saturation=st.integers(-4, 4).map(float),
    center=st.floats(-1, 1),
    scale=st.floats(0.2, 2),
)


@given(LINKS)
def test_invert_undoes_apply(link):
    assert_allclose(link.invert(link.apply(OUTPUTS)), OUTPUTS, atol=1e-6)


@given(LINKS)
def test_log_slope_matches_central_differences(link):
    y = OUTPUTS[1:-1]

    expected = np.log((link.apply(y + 1e-5) - link.apply(y - 1e-5)) / 2e-5)

    assert_allclose(link.compute_log_slope(y), expected, atol=1e-5)


@given(LINKS)
def test_invert_is_finite_and_monotone_far_beyond_the_observed_range(link):
    result = link.invert(np.linspace(-50, 50, 201))

    assert np.isfinite(result).all()
    assert (np.diff(result) >= 0).all()


def test_mean_of_a_censored_linear_link_matches_the_truncated_normal():
    link = WarpedLink(low=0.0, span=2.0, center=-1.0, noise_variance=1.0, floor=0.0)
    latent = np.array([-1.5, 0.0, 1.0])

    expected_mean = latent * stats.norm.cdf(latent) + stats.norm.pdf(latent)
    assert_allclose(link.invert(latent), expected_mean, atol=0.02)


@pytest.mark.parametrize(("skew", "saturation"), [(-3.0, 0.0), (3.0, 0.0), (1.0, 2.0)])
def test_invert_averages_over_latent_noise(skew, saturation):
    link = WarpedLink(2.0, 3.0, skew, saturation, scale=0.6)

    result = replace(link, noise_variance=0.09).invert(np.zeros(1))

    expected, _ = integrate.quad(
        lambda z: link.invert(np.array(0.3 * z)) * stats.norm.pdf(z), -8, 8
    )
    assert result == pytest.approx(expected, abs=5e-4)
    assert abs(link.invert(np.zeros(1)) - expected) > 5e-3

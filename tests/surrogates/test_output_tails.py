"""The error of predictions beyond the observed outputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special

import salib_kernel as sk
from salib_kernel.surrogates.output_tails import OutputTails


@given(seed=st.integers(0, 1000), scale=st.floats(0.1, 10), noise_fraction=st.floats(0, 2))
def test_tail_error_is_equivariant_and_zero_within_the_range(seed, scale, noise_fraction):
    rng = np.random.default_rng(seed)
    y = rng.lognormal(size=40)
    residuals = rng.normal(0, 0.1, 40)
    predictions = np.linspace(-5, 30, 50)

    def compute_error(factor):
        noise_variance = noise_fraction * (0.1 * factor) ** 2
        tails = OutputTails.from_residuals(
            factor * y, np.arange(40), factor * residuals, noise_variance
        )
        return tails.compute_error(factor * predictions) / factor

    errors = compute_error(1.0)

    assert_allclose(compute_error(-scale), errors, atol=1e-6)
    overshoot = predictions - predictions.clip(y.min(), y.max())
    assert np.all(np.abs(errors) <= np.abs(overshoot) / 2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
@pytest.mark.parametrize("row_count", [45, 100])
def test_sobol_intervals_cover_totals_of_a_corner_peak_that_no_row_reaches(row_count):
    """Most of the variance lies above the largest run. The totals are by Gauss quadrature."""
    slopes = np.array([9, 6, 4])
    roots, root_weights = special.roots_sh_legendre(60)
    grid = np.stack(np.meshgrid(roots, roots, roots, indexing="ij"), axis=-1)
    weights = np.einsum("i,j,k->ijk", root_weights, root_weights, root_weights)
    values = (1 + grid @ slopes) ** -5
    variances = [
        np.sum(weights * (values - np.average(values, axis, weights, keepdims=True)) ** 2)
        for axis in (0, 1, 2, None)
    ]
    expected = np.divide(variances[:3], variances[3])
    X = np.random.default_rng(3).random((row_count, 3))

    result = sk.sobol(X, (1 + X @ slopes) ** -5, {"bounds": [[0, 1]] * 3})

    assert np.all((result.ST_low <= expected) & (expected <= result.ST_high))

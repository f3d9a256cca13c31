"""The detection of stratified columns, and its effect on intervals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk
from salib_kernel.distributions.strata import compute_spacing_dispersion, detect_stratified_columns


def detect_stratified_normals(uniform_samples):
    """Test the normal quantiles of each column of `uniform_samples`, of shape (rows, columns)."""
    columns = [np.sort(stats.norm.ppf(column)) for column in uniform_samples.T]
    return detect_stratified_columns([compute_spacing_dispersion(column) for column in columns])


@pytest.mark.slow
@pytest.mark.parametrize("row_count", [40, 300])
def test_detect_stratified_columns_separates_latin_hypercube_from_random_draws(rng, row_count):
    latin_hypercube = stats.qmc.LatinHypercube(6, seed=rng).random(row_count)
    random_tables = [rng.random((row_count, 6)) for _ in range(200)]

    is_stratified = detect_stratified_normals(latin_hypercube)
    false_positives = [detect_stratified_normals(table).any() for table in random_tables]

    assert is_stratified.all()
    assert np.mean(false_positives) <= 0.01


@pytest.mark.slow
def test_sobol_intervals_are_narrow_for_a_latin_hypercube():
    X = stats.qmc.LatinHypercube(3, seed=0).random(200)

    result = sk.sobol(X, X @ [1, 2, 0])

    assert_allclose(result.ST, [0.2, 0.8, 0], atol=0.002)
    assert (result.S_high - result.S_low).max() < 0.005

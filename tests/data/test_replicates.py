"""Replicates identify unexplained variance as noise. Without them it may belong to any input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.helpers import get_caution_codes


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*unexplained", "ignore:There are too few rows")
def test_sobol_excludes_pure_error_from_the_upper_bounds(X, rng):
    inputs = np.repeat(X[:200], 10, axis=0)

    result = sk.sobol(inputs, inputs[:, 0] + rng.normal(0, 3**-0.5, 2000))

    assert_allclose(result.unexplained, 0.5, atol=0.06)
    assert result.ST_high[2] < 0.06


@pytest.mark.slow
def test_sobol_includes_unreplicated_noise_only_in_the_upper_bounds(X, rng):
    y = X[:, 0] + rng.normal(0, 3**-0.5, len(X))

    with pytest.warns(sk.SensitivityWarning) as warning_records:
        result = sk.sobol(X, y)

    assert get_caution_codes(result) == ["much_unexplained"]
    assert_allclose(result.ST, [0.5, 0, 0], atol=0.05)
    assert (result.ST_high > 0.45).all()
    assert result.attrs["notes"] == str(warning_records[0].message)
    assert warning_records[0].filename == __file__

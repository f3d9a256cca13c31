"""The binning of a column under its empirical distribution."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from tests.helpers import get_caution_codes


@pytest.mark.slow
def test_sobol_puts_no_mass_between_the_modes_of_a_column(X):
    X[:, 0] += 50 * np.sign(X[:, 0])
    effects = np.c_[np.abs(X[:, 0]), X[:, 1]]
    y = (effects / effects.std(axis=0)).sum(axis=1)

    result = sk.sobol(X, y)

    assert_allclose(result.ST, [0.5, 0.5, 0], atol=0.01)


def test_sobol_warns_when_it_pools_levels(rng):
    sites = rng.integers(3000, size=12_000).astype(str)
    inputs = pd.DataFrame({"site": pd.Categorical(sites), "u": rng.random(12_000)})

    with pytest.warns(sk.SensitivityWarning, match="'site'"):
        result = sk.sobol(inputs, inputs.u, method="direct", max_order=1)

    assert get_caution_codes(result) == ["levels_pooled", "copy_of_output"]

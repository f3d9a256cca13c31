"""The parametric families of a continuous column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.distributions.families import FAMILIES


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_cdf_inverts_ppf(family):
    expected = np.linspace(0.001, 0.999, 50)
    shape = np.array([0.3, 0.6])

    result = family.standard.cdf(family.standard.ppf(expected, shape), shape)

    assert_allclose(result, expected, atol=1e-6)

"""The integration of what an expansion misses, against the closed form for a lognormal loss."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import salib_kernel as sk


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")
def test_evppi_of_sets_matches_closed_form_for_skewed_loss(rng):
    """The loss has mean 1, and can be insured for 1. Given k inputs, its mean is lognormal."""
    names = list("abcdef")
    log_scale = 0.6
    X = pd.DataFrame(rng.normal(size=(80, len(names))), columns=names)
    loss = np.exp(log_scale * X.sum(axis=1) - len(names) * log_scale**2 / 2)
    costs = pd.DataFrame({"insure": 1.0, "retain": loss})
    problem = {"dists": dict.fromkeys(names, stats.norm())}
    sets = {members: list(members) for members in ("ab", "ef", "bcd")}
    expected = 2 * stats.norm.cdf(log_scale * np.sqrt([2, 2, 3]) / 2) - 1

    result = sk.value_of_information(X, costs, problem, sets=sets, minimize=True)

    assert_allclose(result.evppi.sel(learn=list(sets)), expected, rtol=0.03)

"""The inputs that predict missing rows are found, alone or in interactions."""

import numpy as np
import pandas as pd
import pytest

from salib_kernel.data.missingness import MissingnessTest
from tests.data.tables import build_design

X = np.random.default_rng(0).uniform(-1, 1, (600, 5))


@pytest.mark.parametrize("expected", [[3], [0, 2], [1, 2, 4]])
def test_find_predictors_names_the_factors_of_a_product(expected):
    test = MissingnessTest(build_design(pd.DataFrame(X)).columns, len(X))

    assert test.find_predictors(X[:, expected].prod(axis=1) > 0) == expected


def test_find_predictors_finds_none_for_rows_missing_at_random():
    test = MissingnessTest(build_design(pd.DataFrame(X)).columns, len(X))

    assert test.find_predictors(np.random.default_rng(1).random(len(X)) < 0.3) == []

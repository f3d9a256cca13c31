"""The detection of numeric inputs whose levels have effects that are unrelated to their order."""

import numpy as np
import pandas as pd
import pytest

from salib_kernel.data.standardization import standardize_outputs
from salib_kernel.surrogates.nominal_effects import find_nominal_columns
from tests.input_model.helpers import resolve_inputs

pytestmark = pytest.mark.slow

LEVEL_COUNT = 40
ROW_COUNT = 400


def detect_columns(X, y):
    design = resolve_inputs(X).design
    (names,) = find_nominal_columns(design, standardize_outputs(np.c_[y], design).values)
    return names


@pytest.fixture
def table(rng):
    codes = np.sort(rng.random(LEVEL_COUNT))
    return pd.DataFrame({"a": rng.random(ROW_COUNT), "code": np.resize(codes, ROW_COUNT)})


@pytest.mark.parametrize("is_slope", [False, True])
def test_find_nominal_columns_detects_intercepts_and_slopes(table, rng, is_slope):
    effects = np.resize(rng.normal(size=LEVEL_COUNT), ROW_COUNT)

    y = table.a + effects * (table.a - 0.5 if is_slope else 0.2)

    assert detect_columns(table, y) == ("code",)


@pytest.mark.parametrize("effect", [lambda x: x > 0.4, lambda x: np.sin(15 * x)])
def test_find_nominal_columns_ignores_ordered_effects(table, effect):
    assert detect_columns(table, table.a + effect(table.code)) == ()


def test_find_nominal_columns_ignores_scenarios_of_several_inputs(table, rng):
    table["b"] = np.resize(rng.random(LEVEL_COUNT), ROW_COUNT)

    assert detect_columns(table, table.a + np.sin(90 * table.b * table.code)) == ()

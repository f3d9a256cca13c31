"""Invariants of `sobol` that hold for any small table of mixed columns."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

EXAMPLE_COUNT = 40

# Each maps a random generator and a row count to one input column.
COLUMN_GENERATORS = [
    lambda rng, size: rng.random(size),
    lambda rng, size: rng.standard_cauchy(size) * 1e8,
    lambda rng, size: rng.integers(4, size=size),
    lambda rng, size: rng.random(size) < 0.5,
    lambda rng, size: rng.choice(list("pqrs"), size, p=[0.6, 0.3, 0.08, 0.02]),
    lambda rng, size: rng.choice(list("abcdefghijklmnop"), size),
    lambda rng, size: np.array(list("xyz"))[np.arange(size) % 3],
    lambda rng, size: rng.random(size) * (rng.random(size) < 0.15),
    lambda rng, size: np.arange(size) == 3,
    lambda rng, size: np.full(size, 2.5),
    lambda rng, size: np.arange(size) // 2 * 0.37,
    lambda rng, size: np.repeat(rng.random(size), 3)[:size],
    lambda rng, size: np.where(rng.random(size) < 0.1, np.nan, rng.normal(size=size)),
]
# Each maps a random generator and the relative ranks of the inputs to an output.
OUTPUT_GENERATORS = [
    lambda rng, ranks: ranks.sum(axis=1),
    lambda rng, ranks: ranks[:, 0] * ranks[:, -1] + rng.normal(0, 0.1, len(ranks)),
    lambda rng, ranks: ranks.max(axis=1),
    lambda rng, ranks: ranks.mean(axis=1) > 0.5,
    lambda rng, ranks: rng.normal(size=len(ranks)),
    lambda rng, ranks: np.arange(len(ranks)) == 5,
    lambda rng, ranks: np.ones(len(ranks)),
]


class Case(NamedTuple):
    """The arguments of one call of `sobol`."""

    X: pd.DataFrame
    y: np.ndarray
    options: dict


def generate_case(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(12, 91)
    generators = rng.choice(COLUMN_GENERATORS, rng.integers(1, 5))
    X = pd.DataFrame({f"c{j}": generate(rng, row_count) for j, generate in enumerate(generators)})
    y = rng.choice(OUTPUT_GENERATORS)(rng, X.rank(pct=True).fillna(0).to_numpy())
    options = {
        "method": "direct" if seed % 2 else "auto",
        "nan_policy": "omit",
        "max_order": int(rng.integers(1, 4)),
    }
    return Case(X, y, options)


def run_sobol_or_none(case):
    """Return the result for `case`, or None if it raises an `InputError` about the rows."""
    try:
        return sk.sobol(case.X, case.y, **case.options)
    except sk.InputError as error:
        assert "rows" in str(error)  # noqa: PT017
        return None


def assert_consistent_indices(result):
    is_independent = result.attrs["independent"]
    assert result.S.notnull().all() == (result["variance"] > 0)
    for name in ("S", "S_closed", "ST", "shapley", "unexplained"):
        estimate = result[name].values
        lower = result[f"{name}_low"].values
        upper = result[f"{name}_high"].values
        assert not ((lower > estimate) | (estimate > upper)).any()
        assert (np.isnan(lower) == np.isnan(estimate)).all()
        if name != "S" or is_independent:
            assert not ((lower < 0) | (upper > 1 + 1e-12)).any()
    if is_independent:
        first_order = result.S.values[: result.sizes["input"]]
        assert not (first_order > result.ST.values).any()
    if result.shapley.sum() > 0:
        assert_allclose(result.shapley.sum() + result.unexplained, 1)


@pytest.mark.slow
def test_shapley_effects_of_dependent_inputs_sum_to_one_after_clipping():
    rng = np.random.default_rng(2)
    row_count = 56
    levels = np.array(list("xyz"))[np.arange(row_count) % 3]
    X = pd.DataFrame(
        {
            "c0": levels,
            "c1": rng.random(row_count),
            "c2": levels,
            "c3": rng.integers(4, size=row_count),
        }
    )

    result = sk.sobol(X, np.arange(row_count) == 5, nan_policy="omit", max_order=2)

    assert not result.attrs["independent"]
    assert_allclose(result.shapley.sum() + result.unexplained, 1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(EXAMPLE_COUNT))
def test_sobol_is_consistent_and_invariant_to_order_and_level_names(seed):
    case = generate_case(seed)
    expected = run_sobol_or_none(case)
    if expected is None:
        return
    row_count, input_count = case.X.shape
    rng = np.random.default_rng([seed, 1])
    row_order = rng.permutation(row_count)
    column_order = rng.permutation(input_count)
    permuted_X = case.X.iloc[row_order, column_order].reset_index(drop=True)
    is_text = [dtype.kind == "O" for dtype in permuted_X.dtypes]
    for name in permuted_X.columns[is_text]:
        permuted_X[name] = permuted_X[name].map(lambda level: f"{ord(level) * 7 % 26}")

    result = sk.sobol(permuted_X, case.y[row_order], **case.options).sel(input=expected.input)

    assert_consistent_indices(expected)
    # The manual's exceptions: a chain is known by its row order, and equal columns by theirs.
    if "chain" in (expected.design, result.design) or case.X.T.duplicated().any():
        return
    for name in ("S1", "S1_kernel", "S1_kernel_high", "ST", "ST_high"):
        assert_allclose(result[name], expected[name], atol=1e-6, err_msg=name)


def test_direct_totals_of_a_small_clustered_table_are_invariant_to_column_order():
    rng = np.random.default_rng(401)
    row_count = 39
    probabilities = [0.6, 0.3, 0.08, 0.02]
    X = pd.DataFrame(
        {
            "c0": np.repeat(rng.random(row_count), 3)[:row_count],
            "c1": rng.choice(list("pqrs"), row_count, p=probabilities),
            "c2": rng.choice(list("pqrs"), row_count, p=probabilities),
        }
    )
    y = rng.normal(size=row_count)
    expected = sk.sobol(X, y, method="direct", max_order=2)

    result = sk.sobol(X[["c1", "c2", "c0"]], y, method="direct", max_order=2)

    assert_allclose(result.ST.sel(input=expected.input), expected.ST, atol=1e-6)

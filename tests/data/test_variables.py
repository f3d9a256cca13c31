"""The encoding of columns as numbers, and the detection of identifier columns."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import salib_kernel as sk
from salib_kernel.data.variables import convert_to_numbers, encode_column, mark_identifier_columns
from salib_kernel.input_model.problem import parse_declarations
from tests.data.tables import build_linear_table
from tests.helpers import get_caution_codes

INPUTS, OUTPUT = build_linear_table(60, ["a", "b"])


def find_identifier_names(frame):
    """Return the names of the columns that `mark_identifier_columns` marks."""
    declarations = parse_declarations(None, list(frame))
    variables = [
        encode_column(frame[declaration.name], declaration) for declaration in declarations
    ]
    marked_variables = mark_identifier_columns(variables)
    return [variable.name for variable in marked_variables if variable.kind == "identifier"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([Decimal("1.234"), None], [1.234, np.nan]),
        ([datetime.time(6), None, datetime.time(18)], [0.25, np.nan, 0.75]),
        ([datetime.timedelta(hours=36), None], [1.5, np.nan]),
    ],
    ids=["decimal", "time", "timedelta"],
)
def test_as_numbers_converts_python_objects(values, expected):
    result = convert_to_numbers(pd.Series(values, dtype=object))

    assert_allclose(result, expected)


def test_sobol_gives_identifiers_zero_indices_in_a_sorted_table(X):
    y = np.sort(X[:, 0])
    run_numbers = np.arange(len(y))
    run_names = [f"r{number}" for number in run_numbers]
    inputs = pd.DataFrame({"a": y, "Run ID": run_numbers, "name": run_names})

    with pytest.warns(sk.SensitivityWarning, match="'Run ID', 'name'"):
        result = sk.sobol(inputs, y)

    assert "label_column" in get_caution_codes(result)
    assert_allclose(result.ST, [1, 0, 0], atol=1e-3)


@pytest.mark.slow
def test_sobol_distinguishes_run_and_seed_numbers_from_other_integers():
    rng = np.random.default_rng(1)
    integer_columns = {
        "[run number]": INPUTS.index,
        "random-seed": rng.integers(10**9, size=60),
        "price_index": rng.permutation(60),
        "site_id": rng.integers(3, size=60),
    }

    with pytest.warns(sk.SensitivityWarning):
        result = sk.sobol(INPUTS.assign(**integer_columns), OUTPUT)

    assert get_caution_codes(result) == ["label_column"]
    assert_array_equal(result.kind[2:], ["identifier", "identifier", "continuous", "discrete"])


def test_mark_identifier_columns_requires_evidence_beyond_the_name(rng):
    points = INPUTS[:20].assign(replication=rng.integers(1, 6, 20))
    repeated = points.loc[points.index.repeat(6)]
    with_seeds = repeated.assign(seed=np.tile(range(6), 20), id=range(120))
    with_crossed_seeds = repeated.assign(
        seed=np.tile(range(3), 40), rep=np.tile([1, 1, 1, 2, 2, 2], 20)
    )
    with_run_numbers = repeated.assign(run=repeated.index, step=np.tile(range(6), 20))

    assert find_identifier_names(points) == []
    assert find_identifier_names(with_seeds) == ["seed"]
    assert find_identifier_names(with_crossed_seeds) == ["seed", "rep"]
    assert find_identifier_names(with_run_numbers) == ["run"]


@pytest.mark.parametrize("level_count", [2, 8, 30])
def test_mark_identifier_columns_ignores_chance_duplicates(rng, level_count):
    frame = pd.DataFrame(rng.integers(level_count, size=(200, 3)), columns=["a", "b", "c"])
    frame["replication"] = rng.integers(5, size=200)

    assert find_identifier_names(frame) == []

"""Serializing the declarations of a table, and overriding them."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.input_model.table import InputTable
from tests.input_model.helpers import MIXED_PROBLEM, ignore_cautions, resolve_inputs

pytestmark = ignore_cautions


@pytest.fixture
def table(mixed_inputs, rng):
    """A resolved and unpickled table in which `depth` depends on `width`."""
    frame = mixed_inputs.assign(depth=mixed_inputs.width + rng.normal(0, 0.2, 120))
    table = InputTable.from_frame(frame, None, "auto", None)
    table.resolve_distribution(table.complete_rows)
    return pickle.loads(pickle.dumps(table))


def test_input_table_is_frozen(table):
    with pytest.raises(dataclasses.FrozenInstanceError):
        table.law = "sample"


@pytest.mark.slow
def test_resolve_distribution_returns_the_same_object_for_equal_arguments(table):
    usable_rows = table.complete_rows.copy()

    result = table.resolve_distribution(usable_rows)

    assert table.resolve_distribution(usable_rows.copy()) is result
    usable_rows[0] = False
    assert table.resolve_distribution(usable_rows).design.row_count == 119


def test_to_problem_dict_round_trips_through_json(mixed_inputs):
    table = InputTable.from_frame(mixed_inputs, MIXED_PROBLEM, "auto", None)

    restored_problem = json.loads(json.dumps(table.to_problem_dict()))

    assert restored_problem["dists"]["load"] == {"scipy": "gumbel_r", "loc": 10, "scale": 2}
    expected = resolve_inputs(mixed_inputs, MIXED_PROBLEM).design
    result = resolve_inputs(mixed_inputs, restored_problem).design
    for expected_column, column in zip(expected.columns, result.columns, strict=True):
        assert expected_column.distribution.equals(column.distribution)
    correlation = result.dependence_blocks[0].declared_correlation[0, 1]
    assert_allclose(correlation, 2 * np.sin(np.pi * 0.1 / 6))
    restored_table = InputTable.from_frame(mixed_inputs, restored_problem, "auto", None)
    assert restored_table.to_problem_dict() == restored_problem


def test_with_problem_changes_only_the_named_inputs(table):
    problem = {"bounds": {"width": [0.4, 0.6]}, "dists": {"grid": MIXED_PROBLEM["dists"]["grid"]}}

    new_table = table.with_problem(problem)

    before = table.resolve_distribution(table.complete_rows).design
    after = new_table.resolve_distribution(new_table.complete_rows).design
    is_unchanged = [old is new for old, new in zip(before.columns, after.columns, strict=True)]
    assert is_unchanged == [False, True, True, False, True]
    assert sorted(after.columns[0].distribution.mass) == pytest.approx([0.1, 0.9])
    assert after.dependence_blocks == before.dependence_blocks
    assert new_table.to_problem_dict()["bounds"] == {"width": [0.4, 0.6]}


def test_with_problem_replaces_estimated_dependence_by_a_declared_correlation(table):
    new_table = table.with_problem({"corr": {("width", "depth"): 0.7}})

    (block,) = new_table.resolve_distribution(new_table.complete_rows).design.dependence_blocks
    assert block.declared_correlation[0, 1] == 0.7


def test_with_problem_rejects_a_distribution_that_the_rows_do_not_cover(table):
    with pytest.raises(sk.InputError, match="'width'"):
        table.with_problem({"bounds": {"width": [0, 2]}})
    with pytest.raises(sk.InputError, match="'width', 'depth'"):
        table.with_problem({"corr": {("width", "depth"): -0.9}})


@pytest.mark.slow
def test_with_problem_rejects_a_new_marginal_for_one_part_of_a_composition(rng):
    X = pd.DataFrame(rng.dirichlet(np.ones(3), 100), columns=list("abc"))
    emulator = sk.emulate(X, X.a)

    with pytest.raises(sk.InputError, match="'a' is constrained"):
        emulator.under({"bounds": {"a": [0.1, 0.5]}})

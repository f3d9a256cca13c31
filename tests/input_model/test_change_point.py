"""Random samples that are followed by adaptively chosen rows."""

import numpy as np
import pytest

import salib_kernel as sk
from tests.helpers import get_caution_codes
from tests.input_model.helpers import build_unit_cube_problem, ignore_cautions, resolve_inputs

pytestmark = ignore_cautions


@pytest.fixture
def adaptive_inputs(rng):
    """60 random rows, and then 60 rows near the plane on which the inputs sum to 2.2."""
    candidates = rng.random((2000, 3))
    random_rows = rng.random((60, 3))
    chosen_rows = candidates[np.abs(candidates.sum(axis=1) - 2.2) < 0.1][:60]
    return np.r_[random_rows, chosen_rows]


@pytest.mark.parametrize("has_dists", [True, False])
def test_only_the_leading_rows_determine_the_distribution(adaptive_inputs, has_dists):
    result = resolve_inputs(adaptive_inputs, build_unit_cube_problem(3, has_dists))

    assert result.diagnostics.random_sample_row_count == pytest.approx(60, abs=3)
    assert all(column.is_declared for column in result.design.columns)
    assert result.design.has_independent_columns
    assert result.design.row_count == 120
    assert not result.design.is_random_sample


@pytest.mark.slow
def test_named_distribution_is_kept_if_adaptive_rows_are_shuffled(adaptive_inputs, rng):
    X = rng.permutation(adaptive_inputs)

    result = sk.sobol(X, X.sum(axis=1), build_unit_cube_problem(3), above=2)

    assert result.probability_low - 0.002 < 1 / 6 < result.probability_high + 0.002
    assert "rows_differ_from_law" in get_caution_codes(result)


def test_sorted_or_entirely_shifted_rows_have_no_change_point(rng):
    X = rng.random((300, 3))
    problem = build_unit_cube_problem(3)

    sorted_result = resolve_inputs(X[np.argsort(X[:, 0])], problem)
    shifted_result = resolve_inputs(X**2, problem)

    assert sorted_result.diagnostics.random_sample_row_count is None
    assert shifted_result.diagnostics.random_sample_row_count is None

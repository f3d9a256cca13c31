"""The detection of binary, discrete and censored outputs."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from salib_kernel.surrogates.output_type import MAX_SUPPORT_ROWS
from tests.helpers import build_output_type

VALUES = np.arange(8.0)


def test_censored_sides_detects_point_mass_at_minimum():
    output_type = build_output_type([VALUES], np.maximum(VALUES, 3))

    assert_array_equal(output_type.censored_sides, [-1] * 4 + [0] * 4)


def test_censored_sides_censors_every_row_of_binary_output():
    output_type = build_output_type([VALUES], (VALUES > 4).astype(float))

    assert output_type.classes == (0, 1)
    assert_array_equal(output_type.censored_sides, [-1] * 5 + [1] * 3)


def test_censored_sides_ignores_equally_frequent_levels():
    output_type = build_output_type([VALUES], VALUES // 3)

    assert not output_type.censored_sides.any()


def test_censored_sides_counts_replicates_once():
    replicated = np.maximum(VALUES, 3)

    output_type = build_output_type([replicated], replicated)

    assert not output_type.censored_sides.any()


def test_support_of_continuous_output_is_unbounded(rng):
    x = rng.random(200)

    output_type = build_output_type([x], x)

    assert not output_type.has_point_mass
    assert_array_equal(output_type.support.limits, [-np.inf, np.inf])


def test_support_of_censored_output_has_limit_with_its_mass(rng):
    x = rng.random(200)

    support = build_output_type([x], np.minimum(x, 0.7)).support

    assert support.levels is None
    assert_array_equal(support.limits, [-np.inf, 0.7])
    assert_array_equal(support.limit_masses, [0, np.mean(x >= 0.7)])


def test_support_of_count_continues_past_largest_observed_value(rng):
    counts = np.concatenate([rng.geometric(0.3, 500) - 1.0, np.arange(10)])

    support = build_output_type([rng.random(counts.size)], counts).support

    assert_array_equal(support.limits, [0, np.inf])
    assert support.levels[-1] > counts.max()


def test_support_of_long_binary_output_includes_single_event():
    y = np.zeros(2 * MAX_SUPPORT_ROWS)
    y[1] = 1

    output_type = build_output_type([np.arange(y.size)], y)

    assert_array_equal(output_type.support.levels, [0, 1])


@pytest.mark.parametrize(
    ("threshold", "side", "expected"), [(2, 1, 2.5), (2, -1, 1.5), (4, 1, None), (0, -1, None)]
)
def test_adjust_threshold_applies_continuity_correction(threshold, side, expected):
    y = np.arange(50.0) % 5

    output_type = build_output_type([np.arange(50.0)], y)

    assert output_type.adjust_threshold(threshold, side) == expected


def test_support_continues_past_rare_extreme_of_few_levels():
    y = np.repeat(np.arange(5.0), [30, 30, 15, 6, 2])

    support = build_output_type([np.arange(y.size)], y).support

    assert_array_equal(support.limits, [0, np.inf])


def test_count_with_many_levels_has_a_continuity_correction(rng):
    counts = rng.geometric(0.01, 150) * 1.0
    output_type = build_output_type([rng.random(150)], counts)

    assert output_type.support.levels is None
    assert output_type.adjust_threshold(40, 1) == pytest.approx(40.5)
    assert output_type.adjust_threshold(40, -1) == pytest.approx(39.5)
    assert output_type.adjust_threshold(40.2, -1) == pytest.approx(40.5)
    assert output_type.snap_to_support(np.array([[40.3, 40.7]]), np.zeros(2)).tolist() == [[40, 41]]


def test_continuous_output_with_ties_has_no_lattice(rng):
    y = rng.normal(size=100).repeat(2)

    assert build_output_type([rng.random(200)], y).step is None

"""The search for boxes, on known conditional probabilities of uniform inputs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.regions.boxes import BinnedInput, BinnedSample, find_points_in_boxes
from salib_kernel.estimators.regions.search import MAX_RESTRICTED_INPUTS, search_boxes

POINTS = next(iter_sobol_points(7, 4096))


def find_boxes(probabilities, min_density=0.8, columns=POINTS, categorical_index=None):
    weights = np.ones(POINTS.shape[1])
    inputs = {
        index: BinnedInput.from_values(values, weights, index == categorical_index)
        for index, values in enumerate(columns)
    }
    sample = BinnedSample(inputs, weights, weights * probabilities)
    return [sample.to_box(box) for box in search_boxes(sample, 3, min_density)]


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(0.1, 0.5), st.floats(0.2, 0.4), st.floats(0.2, 0.8))
def test_search_boxes_recovers_a_box_without_padding_it(lower, width, upper):
    (box,) = find_boxes((abs(POINTS[1] - lower - width / 2) < width / 2) & (POINTS[4] < upper))

    assert sorted(box) == [1, 4]
    assert_allclose(box[1][:2], [lower, lower + width], atol=0.01)
    assert_allclose(box[4][:2], [-np.inf, upper], atol=0.01)


def test_search_boxes_separates_two_boxes_that_have_no_main_effect():
    is_event = (POINTS[5] > 0.5) ^ (POINTS[6] > 0.5)

    boxes = find_boxes(is_event)

    assert [sorted(box) for box in boxes] == [[5, 6], [5, 6]]
    assert np.mean(find_points_in_boxes(boxes, POINTS)[-1] == is_event) > 0.99


def test_search_boxes_selects_levels_that_are_not_adjacent():
    levels = np.floor(5 * POINTS[0])
    is_event = np.isin(levels, [0, 3]) & (POINTS[1] > 0.4)

    (box,) = find_boxes(is_event, columns=[levels, POINTS[1]], categorical_index=0)

    assert box[0].levels.tolist() == [0, 3]


@pytest.mark.parametrize("min_density", [0.7, 0.9])
def test_search_boxes_reaches_the_required_density_of_a_noisy_event(min_density):
    boxes = find_boxes(POINTS[0], min_density)

    density = (1 + boxes[0][0].lower) / 2
    assert min_density <= density <= max(min_density + 0.05, 0.76)


def test_search_boxes_limits_the_number_of_inputs():
    boxes = find_boxes(POINTS.sum(axis=0) > 4, min_density=0.6)

    assert 0 < max(map(len, boxes)) <= MAX_RESTRICTED_INPUTS


@pytest.mark.parametrize("probability", [0.0, 0.3, 0.9, 1.0])
def test_search_boxes_finds_none_for_a_constant_probability(probability):
    assert not find_boxes(probability)

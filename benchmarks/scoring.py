"""The error and the interval coverage of estimates, relative to the true values."""

from typing import NamedTuple

import numpy as np
from harness import load_or_compute

import salib_kernel as sk

MIN_ERROR = 2e-3  # smaller errors have no practical importance, and are raised to this
LOG2_TRUTH_POINT_COUNT = 17
TRUTH_TOLERANCE = 1e-3  # the integration error of pick-freeze on that many Sobol' points
MIN_SCORED_VALUE = 0.01  # coverage counts only the true values above this
LARGE_MISS_DISTANCE = 0.05  # a true index this far outside its interval is "far off"


class Interval(NamedTuple):
    """Point estimates and their confidence bounds, as three arrays of one shape."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class StudyScore(NamedTuple):
    """The performance of `salib_kernel.sobol` on the first-order and total indices of one study.

    Attributes
    ----------
    error
        The Euclidean distance from the true indices, and at least `MIN_ERROR`.
    width
        The Euclidean norm of the intervals' widths, and at least `MIN_ERROR`.
    coverage
        The fraction of the true indices above `MIN_SCORED_VALUE` that their intervals contain.
    has_large_miss
        Whether any true index is more than `LARGE_MISS_DISTANCE` outside its interval.
    """

    error: float
    width: float
    coverage: float
    has_large_miss: bool


def compute_rms_norm(vectors):
    """Return the root mean square Euclidean norm of the rows of `vectors`, or one vector's norm."""
    squared_norms = (np.atleast_2d(vectors) ** 2).sum(axis=1)
    return float(np.sqrt(squared_norms.mean()))


def load_true_indices(case):
    """Return the true "S1" and "ST" of `case`, which are cached since they are slow to compute."""
    return load_or_compute(case.name, lambda: case.compute_sobol_indices(LOG2_TRUTH_POINT_COUNT))


def concatenate_indices(indices):
    """Return ``indices["S1"]`` followed by ``indices["ST"]``, of shape (2 * inputs,)."""
    return np.concatenate([indices["S1"], indices["ST"]])


def extract_intervals(results, measure):
    """Return the `Interval` of `measure` in the Datasets `results`, of shape (results, values)."""

    def stack_values(name):
        return np.array([np.ravel(result[name]) for result in results])

    return Interval(
        stack_values(measure), stack_values(f"{measure}_low"), stack_values(f"{measure}_high")
    )


def check_coverage(intervals, true_values, tolerance):
    """Return whether each of `intervals` comes within `tolerance` of its true value.

    `intervals` has shape (results, values), and `true_values` (values,). The boolean array that is
    returned is flat, and omits the true values up to `MIN_SCORED_VALUE`.
    """
    is_covered = _compute_miss_distances(intervals, true_values) <= tolerance
    return is_covered[:, true_values > MIN_SCORED_VALUE].ravel()


def score_study(study, problem):
    """Run `salib_kernel.sobol` on the table of `study` with `problem`, and return its score."""
    X, y = study.sample_table()
    result = sk.sobol(X, y, problem, max_order=1)
    return score_result(result, concatenate_indices(load_true_indices(study.case)))


def score_result(result, true_indices):
    """Return the `StudyScore` of the Dataset `result`. `true_indices` holds S1 and then ST."""
    first_order = extract_intervals([result], "S1")
    total = extract_intervals([result], "ST")
    intervals = Interval(*np.concatenate([first_order, total], axis=-1))
    return StudyScore(
        error=max(compute_rms_norm(intervals.estimate - true_indices), MIN_ERROR),
        width=max(compute_rms_norm(intervals.upper - intervals.lower), MIN_ERROR),
        coverage=check_coverage(intervals, true_indices, TRUTH_TOLERANCE).mean(),
        has_large_miss=_compute_miss_distances(intervals, true_indices).max() > LARGE_MISS_DISTANCE,
    )


def _compute_miss_distances(intervals, true_values):
    """Return how far each true value is outside its interval. Inside it, the result is negative."""
    return np.maximum(intervals.lower - true_values, true_values - intervals.upper)

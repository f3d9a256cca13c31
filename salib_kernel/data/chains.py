"""Detection of serial correlation between rows, as from a Markov chain or an optimizer."""

from collections.abc import Sequence

import numpy as np

from salib_kernel.data.design import FOLD_COUNT
from salib_kernel.data.samples import ColumnSample

# This many rows and columns suffice to estimate the autocorrelation time of a chain.
MAX_TESTED_ROWS = 1 << 16
MAX_TESTED_COLUMNS = 24
# The number of leading rows on which the lag-1 autocorrelation is screened.
SCREENING_ROW_COUNT = 1000
# A weaker lag-1 autocorrelation costs less than about half of the effective sample size.
MIN_AUTOCORRELATION = 0.4
# The fewest batches into which a chain is divided: two for each fold.
MIN_BATCH_COUNT = 2 * FOLD_COUNT
# The length of a batch in autocorrelation times, which makes batches nearly independent.
AUTOCORRELATION_TIMES_PER_BATCH = 1.5
# A chain steps up about as often as down. A column with this fraction of its steps in one direction
# was sorted, in the whole table or within its segments.
MIN_SORTED_FRACTION = 0.8
# A column with this rank correlation with the row index follows a sort key, such as the output.
MIN_SORTED_CORRELATION = 0.9
# The fraction of steps that reverse direction is 2/3 for independent rows, and 1/2 for a random
# walk. It has this value in an autoregression with the coefficient 0.55.
MIN_INDEPENDENT_TURNING_FRACTION = 0.57
# The order of the autoregression that stands for a chain, which may mix at more than one rate.
AUTOREGRESSION_ORDER = 4


def label_chain_batches(samples: Sequence[ColumnSample]) -> np.ndarray | None:
    """Divide serially correlated rows into nearly independent batches, as for batch means.

    The rows are a chain if most continuous inputs are autocorrelated, and the order of the rows has
    no other explanation. Sorting leaves rows several apart as similar as consecutive ones, whereas
    the autocorrelation of a chain decays. Concatenating studies gives segments of independent rows.

    Parameters
    ----------
    samples
        The inputs, with rows in their original order.

    Returns
    -------
    numpy.ndarray or None
        Shape (rows,): non-decreasing batch labels. None if the rows are not a chain.
    """
    columns = [sample.values[:MAX_TESTED_ROWS] for sample in samples if sample.kind == "continuous"]
    columns = columns[:MAX_TESTED_COLUMNS]
    if not columns:
        return None
    ranks = np.array([compute_doubled_ranks(values[:SCREENING_ROW_COUNT]) for values in columns])
    mean_squared_steps = np.mean(np.diff(ranks) ** 2, axis=1)
    lag_one_correlations = 1 - mean_squared_steps / 2 / np.maximum(ranks.var(axis=1), 1e-300)
    # In a short table the threshold is four standard errors.
    threshold = max(MIN_AUTOCORRELATION, 4 / np.sqrt(columns[0].size))
    if np.mean(lag_one_correlations > threshold) <= 0.5 or _is_sorted_table(ranks):
        return None
    times = np.array([_estimate_autocorrelation_time(values) for values in columns])
    if np.mean(times > 1) <= 0.5 or _has_independent_segments(ranks.T):
        return None
    row_count = samples[0].values.size
    batch_length = min(
        AUTOCORRELATION_TIMES_PER_BATCH * np.quantile(times, 0.75), row_count / MIN_BATCH_COUNT
    )
    return (np.arange(row_count) / batch_length).astype(np.intp)


def compute_doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Return twice the mid-rank of each of `values`, an integer that is equal for tied values."""
    _, level_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (2 * np.cumsum(counts) - counts)[level_indices]


def _is_sorted_table(ranks: np.ndarray) -> bool:
    """Return whether the rows have a sort key, and otherwise vary independently about a trend.

    The second condition keeps a chain that has a clock or a cooling schedule among its columns.
    `ranks` has shape (columns, rows).
    """
    has_sort_key = False
    turning_fractions = []
    for values in ranks:
        steps = np.diff(values)
        is_increasing = steps[steps != 0] > 0
        if is_increasing.size < 2:
            continue
        if max(is_increasing.mean(), 1 - is_increasing.mean()) > MIN_SORTED_FRACTION:
            has_sort_key = True
        else:
            turning_fractions.append(np.diff(is_increasing).mean())
            trend = np.corrcoef(values, np.arange(values.size))[0, 1]
            has_sort_key |= bool(abs(trend) > MIN_SORTED_CORRELATION)
    if not turning_fractions:
        return has_sort_key
    return has_sort_key and bool(np.mean(turning_fractions) > MIN_INDEPENDENT_TURNING_FRACTION)


def _has_independent_segments(ranks: np.ndarray) -> bool:
    """Compare segments of independent rows with an autoregression, by Schwarz's criterion.

    `ranks` has shape (rows, columns). Each segment has its own mean in every column.
    """
    # A rejected Metropolis proposal repeats a row, which would count as a perfect segment.
    ranks = ranks[np.r_[True, np.diff(ranks, axis=0).any(axis=1)]]
    row_count = len(ranks)
    if row_count <= 4 * AUTOREGRESSION_ORDER:
        return False
    # Whiten by the steps, so that independent rows have uncorrelated columns of variance 1.
    steps = np.diff(ranks, axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh(steps.T @ steps / 2 / len(steps))
    is_kept = eigenvalues > 1e-9 * eigenvalues[-1]
    values = (ranks - ranks.mean(axis=0)) @ eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
    column_count = values.shape[1]

    segment_penalty = (column_count + 1) * np.log(row_count)
    segments = np.split(values, _find_change_points(values, segment_penalty))
    segment_variances = sum(len(segment) * segment.var(axis=0) for segment in segments) / row_count
    innovation_variances = [_estimate_innovation_variance(column) for column in values.T]
    variance_ratios = np.maximum(innovation_variances, 1e-9) / np.maximum(segment_variances, 1e-9)
    penalty = (len(segments) - 1) * segment_penalty
    return bool(len(segments) > 1 and row_count * np.log(variance_ratios).sum() > penalty)


def _find_change_points(values: np.ndarray, segment_penalty: float) -> list[int]:
    """Minimize the sum of squares within segments plus their penalties, by optimal partitioning.

    Returns the index of the first row of each segment but the first, for `values` of shape
    (rows, columns).
    """
    row_count = len(values)
    sums = np.cumulative_sum(values, axis=0, include_initial=True)
    costs = np.zeros(row_count + 1)
    last_starts = np.zeros(row_count + 1, dtype=int)
    for end in range(1, row_count + 1):
        explained = np.sum((sums[end] - sums[:end]) ** 2, axis=1) / np.arange(end, 0, -1)
        candidate_costs = costs[:end] - explained + segment_penalty
        last_starts[end] = np.argmin(candidate_costs)
        costs[end] = candidate_costs.min()
    change_points: list[int] = []
    start = last_starts[row_count]
    while start > 0:
        change_points.insert(0, start)
        start = last_starts[start]
    return change_points


def _estimate_innovation_variance(values: np.ndarray) -> float:
    """Return the residual variance of a least-squares autoregression of centered `values`."""
    windows = np.lib.stride_tricks.sliding_window_view(values, AUTOREGRESSION_ORDER + 1)
    coefficients = np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]
    residuals = windows[:, -1] - windows[:, :-1] @ coefficients
    return float(residuals @ residuals / (residuals.size - AUTOREGRESSION_ORDER))


def _estimate_autocorrelation_time(values: np.ndarray) -> float:
    """Return the integrated autocorrelation time of the ranks of `values`, shape (rows,).

    It is 1 + 2 * sum(autocorrelations), summed from lag 1 until the first negative term. It is 1
    if the order of the rows is due to sorting or replication.
    """
    row_count = values.size
    steps = np.diff(values)
    is_sorted = max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.99
    if is_sorted or _has_fixed_run_length(steps):
        return 1.0
    ranks = compute_doubled_ranks(values).astype(float)
    short_lag_variogram = _compute_variogram(ranks, lag=1)
    long_lag_variogram = _compute_variogram(ranks, lag=min(8, row_count // 4))
    if short_lag_variogram > 0.75 * long_lag_variogram:  # The similarity does not decay.
        return 1.0
    power_spectrum = np.abs(np.fft.rfft(ranks - ranks.mean(), 2 * row_count)) ** 2
    autocovariance = np.fft.irfft(power_spectrum)[:row_count]
    first_negative_lag = np.argmax(autocovariance < 0)
    return float(2 * autocovariance[:first_negative_lag].sum() / autocovariance[0] - 1)


def _compute_variogram(values: np.ndarray, lag: int) -> float:
    """Return the mean squared difference between values that are `lag` rows apart."""
    return float(np.mean((values[lag:] - values[:-lag]) ** 2))


def _has_fixed_run_length(steps: np.ndarray) -> bool:
    """Return whether most runs of equal values have one length above 1, as replicates do."""
    run_lengths = np.diff(np.flatnonzero(steps))
    if not run_lengths.size:
        return False
    median_length = np.median(run_lengths)
    return bool(median_length > 1 and np.mean(run_lengths == median_length) > 0.6)

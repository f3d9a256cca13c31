"""Detection of a random sample that is followed by adaptively chosen rows."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from salib_kernel.data.design import Column
from salib_kernel.data.scores import subsample_rows
from salib_kernel.input_model.goodness_of_fit import compute_legendre_scores

MIN_RANDOM_SAMPLE_ROWS = 10  # the earliest change point
MAX_CANDIDATE_SPLITS = 512  # evenly spaced change points that are compared
MAX_COVARIANCE_ROWS = 1024  # rows from which the covariance of the scores is estimated
# Significance levels for a departure from the declared distributions: of all rows, of the rows
# before the split, and of the rows after it. The last is strict, as the split is the best of many.
ALL_ROWS_ALPHA = 0.02
EARLY_ROWS_ALPHA = 0.01
LATE_ROWS_ALPHA = 2e-5
# Twice the log likelihood ratio of a change at the split against a departure of all rows.
MIN_LIKELIHOOD_RATIO_STATISTIC = 10.0


def find_random_sample_row_count(
    columns: Sequence[Column], effective_sample_size: float
) -> int | None:
    """Find how many leading rows were drawn from the declared distributions.

    The count is a change point in the means of the first two Legendre scores of each column, which
    are 0 under its declared distribution. It is accepted if the whole table departs from those
    distributions, the rows after it depart, the rows before it do not, and a change explains the
    departure better than a shift of all rows does.

    Parameters
    ----------
    columns
        The columns, binned under their declared distributions.
    effective_sample_size
        The number of independent draws to which the rows are equivalent.

    Returns
    -------
    int or None
        The number of rows before the change point, or None if there is no change point.
    """
    n = columns[0].cells.size
    score_tables = [(column, compute_legendre_scores(column)[:, :2]) for column in columns]
    total_sums = np.concatenate([column.counts @ table for column, table in score_tables])
    if n < 2 * MIN_RANDOM_SAMPLE_ROWS:
        return None
    total_squares = total_sums**2 / n
    if _compute_p_value(total_squares * effective_sample_size / n, 1) > ALL_ROWS_ALPHA:
        return None

    # Choose the split after which the rows depart most. The arrays are (splits, scores).
    splits = np.unique(np.linspace(MIN_RANDOM_SAMPLE_ROWS, n - 2, MAX_CANDIDATE_SPLITS).astype(int))
    segment_starts = np.r_[0, splits]
    segment_sums = [
        np.add.reduceat(table[column.cells], segment_starts)[:-1] for column, table in score_tables
    ]
    early_sums = np.cumsum(np.hstack(segment_sums), axis=0)
    early_squares = early_sums**2 / splits[:, None]
    late_squares = (total_sums - early_sums) ** 2 / (n - splits)[:, None]
    best = int(np.argmax(late_squares.sum(axis=1)))

    rows = subsample_rows(n, MAX_COVARIANCE_ROWS)
    scores = np.hstack([table[column.cells[rows]] for column, table in score_tables])
    score_std = np.maximum(scores.std(axis=0), 1)
    scale = _estimate_satterthwaite_scale((scores - scores.mean(axis=0)) / score_std)

    early_p_value = _compute_p_value(early_squares[best] * effective_sample_size / n, scale)
    late_p_value = _compute_p_value(late_squares[best] * effective_sample_size / n, scale)
    improvement = np.sum((late_squares[best] - total_squares) / score_std**2)
    likelihood_ratio_statistic = improvement * effective_sample_size / n / scale
    is_change_point = (
        early_p_value > EARLY_ROWS_ALPHA
        and late_p_value < LATE_ROWS_ALPHA
        and likelihood_ratio_statistic > MIN_LIKELIHOOD_RATIO_STATISTIC
    )
    return int(splits[best]) if is_change_point else None


def _estimate_satterthwaite_scale(scores: np.ndarray) -> float:
    """Estimate tr(C^2) / p, at least 1, for standardized (rows, p) `scores` with covariance C.

    The term p / rows corrects the bias of the sample covariance.
    """
    row_count, score_count = scores.shape
    covariance = scores.T @ scores / row_count
    return max(np.sum(covariance**2) / score_count - score_count / row_count, 1)


def _compute_p_value(squared_z_scores: np.ndarray, scale: float) -> float:
    """Return the smaller p-value of the sum and of the maximum of `squared_z_scores`.

    The sum is referred to `scale` times a chi-squared variable (Satterthwaite's approximation), and
    the maximum has a Bonferroni correction.
    """
    score_count = squared_z_scores.size
    sum_p_value = special.chdtrc(score_count / scale, squared_z_scores.sum() / scale)
    max_p_value = score_count * special.chdtrc(1, squared_z_scores.max())
    return float(min(sum_p_value, max_p_value))

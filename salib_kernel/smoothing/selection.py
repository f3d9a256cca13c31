"""Selection of the bandwidth of every input in one regression."""

from collections.abc import Sequence

import numpy as np

from salib_kernel.errors import InputError
from salib_kernel.kernels import Kernel
from salib_kernel.smoothing.amise import compute_amise_bandwidth_from_levels
from salib_kernel.smoothing.binned import minimize_by_coordinate_descent
from salib_kernel.smoothing.inputs import CONTINUOUS_FAMILIES, Predictor
from salib_kernel.smoothing.local_fit import fit_local_polynomial

# The optimal triangular bandwidth is of order 1/n. At 10 the kernel is flat.
TRIANGULAR_BANDWIDTHS = np.concatenate([[0.0], np.geomspace(1e-4, 10, 21)])
# The nominal bandwidths, as fractions of the one that pools all levels.
NOMINAL_FRACTIONS = np.concatenate([[0.0], np.geomspace(1e-4, 1, 17)])
# Multiples of the normal reference bandwidth, 26% apart, since the error is flat near its minimum.
# The largest removes the input from the regression.
CONTINUOUS_MULTIPLIERS = np.concatenate([np.geomspace(1 / 32, 8, 25), [32, 1000]])
# The Epanechnikov half-width that smooths as much as a Gaussian of standard deviation 1.
EPANECHNIKOV_RATIO = 2.214
# The rows on which a regression with 1, 2, or more continuous inputs is cross-validated.
MAX_CV_ROWS = (20_000, 5000, 1500)
# The smallest candidate, as a fraction of the column's central 90% range. It bounds the grid size.
MIN_RELATIVE_BANDWIDTH = 1 / 256
# Rows more than this many interquartile ranges from the midhinge (Tukey's outer fence) are not
# scored. Otherwise the bandwidth would grow until it reached the last outlier.
OUTLIER_DISTANCE = 3.5


def select_kernels(
    predictors: Sequence[Predictor],
    X: np.ndarray,
    y: np.ndarray,
    bandwidth_rules: Sequence[float | str],
    degree: int,
) -> tuple[Kernel, ...]:
    """Select the kernel of each input.

    With q > 0 continuous inputs, a large table is cross-validated on a subsample. The bandwidths
    are then rescaled to the whole table, at the rate n^(-1 / (4 + q)) for a continuous input and
    1/n for a discrete one.

    Parameters
    ----------
    predictors, X, y
        The result of `read_regression_data`.
    bandwidth_rules
        For each input, a bandwidth, "plugin" or "cv".
    degree
        The degree of the local polynomial, 0 or 1.
    """
    n = len(y)
    is_continuous = np.array([predictor.family in CONTINUOUS_FAMILIES for predictor in predictors])
    continuous_count = int(is_continuous.sum())
    cv_row_count = n
    if continuous_count > 0:
        cv_row_count = min(n, MAX_CV_ROWS[min(continuous_count, len(MAX_CV_ROWS)) - 1])
    rate_exponent = 1 / (4 + continuous_count)

    candidates = []
    for index, (predictor, rule) in enumerate(zip(predictors, bandwidth_rules, strict=True)):
        if rule == "cv":
            rate = cv_row_count**-rate_exponent
            candidates.append(_list_bandwidths(predictor, X[:, index], rate))
        elif rule == "plugin":
            bandwidth = _compute_plugin_bandwidth(predictor, X, y, index, ~is_continuous)
            candidates.append(np.array([bandwidth]))
        elif isinstance(rule, str):
            raise InputError(
                f"Input {predictor.name!r}: bandwidth must be a number, 'cv' or 'plugin', got "
                f"{rule!r}."
            )
        else:
            candidates.append(np.array([rule], dtype=float))

    rows = np.sort(np.random.default_rng(0).choice(n, cv_row_count, replace=False))
    is_scored = _find_inliers(X[rows][:, is_continuous])
    best_indices = _cross_validate(predictors, X[rows], y[rows], is_scored, candidates, degree)

    sampled_fraction = cv_row_count / n
    rescalings = np.where(is_continuous, sampled_fraction**rate_exponent, sampled_fraction)
    kernels = []
    for predictor, bandwidths, best_index, rescaling in zip(
        predictors, candidates, best_indices, rescalings, strict=True
    ):
        bandwidth = bandwidths[best_index]
        # The last candidate is not rescaled: it is the only one, or it smooths the input away.
        if best_index < bandwidths.size - 1:
            bandwidth = bandwidth * rescaling
        kernels.append(predictor.build_kernel(float(bandwidth)))
    return tuple(kernels)


def _list_bandwidths(predictor: Predictor, column: np.ndarray, rate: float) -> np.ndarray:
    """Return the increasing candidate bandwidths of one input; `rate` is n^(-1 / (4 + q))."""
    if predictor.family == "triangular":
        return TRIANGULAR_BANDWIDTHS
    if predictor.family == "nominal":
        return NOMINAL_FRACTIONS * (1 - 1 / np.unique(column).size)
    quantile_pairs = np.quantile(column, [[0.25, 0.75], [0.05, 0.95]])
    interquartile_range, central_range = np.ptp(quantile_pairs, axis=1)
    # Ties can make the interquartile range 0, and a constant column the standard deviation too.
    scale = min(column.std(), interquartile_range) or column.std() or 1.0
    min_bandwidth = min(MIN_RELATIVE_BANDWIDTH * central_range, scale * rate)
    bandwidths = np.unique(np.maximum(CONTINUOUS_MULTIPLIERS * scale * rate, min_bandwidth))
    return bandwidths if predictor.family == "gaussian" else bandwidths * EPANECHNIKOV_RATIO


def _find_inliers(X: np.ndarray) -> np.ndarray:
    """Return a mask of the rows within the outer fences of each column whose quartiles differ."""
    lower_quartiles, upper_quartiles = np.quantile(X, [0.25, 0.75], axis=0)
    midhinges = (lower_quartiles + upper_quartiles) / 2
    is_within_fences = np.abs(X - midhinges) <= OUTLIER_DISTANCE * (
        upper_quartiles - lower_quartiles
    )
    return (is_within_fences | (lower_quartiles == upper_quartiles)).all(axis=1)


def _cross_validate(
    predictors: Sequence[Predictor],
    X: np.ndarray,
    y: np.ndarray,
    is_scored: np.ndarray,
    candidates: list[np.ndarray],
    degree: int,
) -> list[int]:
    """Return the index in each input's `candidates` that minimizes the leave-one-out error.

    All rows enter the fits, but the squared residuals are summed only where `is_scored`.
    """
    if all(bandwidths.size == 1 for bandwidths in candidates):
        return [0] * len(candidates)
    scaled_y = (y - y.mean()) / (np.ptp(y) or 1.0)

    def compute_error(indices: tuple[int, ...]) -> float:
        kernels = [
            predictor.build_kernel(bandwidths[index])
            for predictor, bandwidths, index in zip(predictors, candidates, indices, strict=True)
        ]
        fit = fit_local_polynomial(X, scaled_y, kernels, degree, query_points=None, coarse=True)
        # A row with no neighbor is predicted by the mean, 0. Omitting it would reward kernels that
        # isolate rows.
        residuals = scaled_y - np.nan_to_num(fit)
        return float(np.sum(residuals[is_scored] ** 2))

    candidate_counts = [bandwidths.size for bandwidths in candidates]
    return minimize_by_coordinate_descent(compute_error, candidate_counts)


def _compute_plugin_bandwidth(
    predictor: Predictor, X: np.ndarray, y: np.ndarray, column_index: int, is_discrete: np.ndarray
) -> float:
    """Minimize the AMISE along one column, summed over the strata of the other discrete columns.

    The marginal AMISE would smooth away an input that acts only through interactions.

    Parameters
    ----------
    predictor, column_index
        The input, and its column in `X`.
    X, y
        Shapes (n, d) and (n,). The encoded inputs and the response.
    is_discrete
        Shape (d,). True for the columns with a triangular or nominal kernel.
    """
    if predictor.family != "triangular":
        raise InputError(
            f"Input {predictor.name!r} has a {predictor.family} kernel, and bandwidth='plugin' "
            "requires the triangular one. Use 'cv' or a number."
        )
    column = X[:, column_index]
    stratum_columns = X[:, is_discrete & (np.arange(X.shape[1]) != column_index)]
    order = np.lexsort([column, *stratum_columns.T])
    # Concatenate the strata on one axis of levels, with gaps wider than the kernel's arm.
    gap = predictor.arm + 1
    steps = np.minimum(np.diff(column[order]), gap)
    is_new_stratum = np.diff(stratum_columns[order], axis=0).any(axis=1)
    steps[is_new_stratum] = gap
    levels = np.concatenate([[0], np.cumsum(steps)]).astype(np.intp)
    return compute_amise_bandwidth_from_levels(levels, y[order], predictor.arm)

"""Greedy selection of runs that minimize the integrated variance of Gaussian processes.

The criterion is known as active learning Cohn (ALC), or integrated mean squared prediction error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from salib_kernel.surrogates.gaussian_process.model import GaussianProcess

# The most candidates, whose full covariance matrix is stored.
MAX_CANDIDATES = 1536
# With thresholds, the candidates are the points whose side is least certain, and there are at least
# this many. That restriction reduces the number of misclassified points by a seventh.
MIN_THRESHOLD_CANDIDATES = 400
# The most runs that are selected greedily. A process that was fitted before so many runs is
# uninformative about the next one.
MAX_GREEDY_RUNS = 400
# The band around a threshold holds at least this many points of the pool. Otherwise, for a nearly
# exact fit, the nearest point would have all the weight, and the whole batch would surround it.
MIN_BOUNDARY_POINTS = 16
# The nugget, as a fraction of the mean posterior variance. It keeps the updates stable.
RELATIVE_NUGGET = 1e-6


class _DistinctPoints(NamedTuple):
    """The distinct points of a pool.

    Attributes
    ----------
    new_indices, existing_indices
        The index of the first occurrence of each point that is not, and that is, an existing run.
    multiplicities
        Shape (pool points,): how often each point occurs in the pool.
    """

    new_indices: np.ndarray
    existing_indices: np.ndarray
    multiplicities: np.ndarray


def select_runs(
    processes: Sequence[GaussianProcess],
    pool: Sequence[np.ndarray],
    run_count: int,
    thresholds: Sequence[float] | None = None,
    taken: Sequence[np.ndarray] | None = None,
) -> np.ndarray:
    """Select the points of `pool` that most reduce the integrated posterior variance.

    Parameters
    ----------
    processes
        One fitted process for each output.
    pool
        For each input, shape (pool points,): a sample from the input distribution. It supplies both
        the candidates and the integration points.
    run_count
        The number of points to select.
    thresholds
        One standardized threshold for each output. If given, the variance is weighted toward the
        points at which the output may be on either side of it.
    taken
        For each input, the values of the existing runs.

    Returns
    -------
    ndarray of shape (run_count,)
        Indices into the pool, with the most useful first. An existing or already selected point is
        repeated only if the pool has no other.
    """
    distinct = _find_distinct_points(pool, taken)
    new_count = distinct.new_indices.size
    pool_indices = np.r_[distinct.new_indices, distinct.existing_indices]
    weights = np.tile(distinct.multiplicities[pool_indices].astype(float), (len(processes), 1))
    candidate_count = MAX_CANDIDATES
    if thresholds is not None:
        candidate_count = int(np.clip(2 * run_count, MIN_THRESHOLD_CANDIDATES, MAX_CANDIDATES))
        points = [column[pool_indices] for column in pool]
        weights *= [
            _compute_threshold_weights(process, points, threshold)
            for process, threshold in zip(processes, thresholds, strict=True)
        ]
        # Sort the new points by decreasing weight.
        order = np.argsort(-weights[:, :new_count].sum(axis=0), kind="stable")
        pool_indices[:new_count] = distinct.new_indices[order]
        weights[:, :new_count] = weights[:, order]

    candidates = [column[pool_indices[:candidate_count]] for column in pool]
    criteria = [
        _IntegratedVariance(process, candidates, output_weights[:candidate_count])
        for process, output_weights in zip(processes, weights, strict=True)
    ]
    selectable_count = min(new_count, candidate_count)
    selected: list[int] = []
    for _ in range(min(run_count, selectable_count, MAX_GREEDY_RUNS)):
        reductions = np.sum([criterion.compute_reductions() for criterion in criteria], axis=0)
        reductions[selected] = -np.inf
        best_index = int(np.argmax(reductions[:selectable_count]))
        selected.append(best_index)
        for criterion in criteria:
            criterion.add_observation(best_index)
    ranking = np.r_[pool_indices[selected], np.delete(pool_indices, selected)]
    return np.resize(ranking, run_count)


def _find_distinct_points(
    pool: Sequence[np.ndarray], existing_runs: Sequence[np.ndarray] | None
) -> _DistinctPoints:
    """Deduplicate `pool`, and find which of its points are among `existing_runs`."""
    points = np.column_stack(list(pool))
    pool_size = len(points)
    if existing_runs is not None:
        points = np.vstack([points, np.column_stack(list(existing_runs))])
    _, first_indices, labels = np.unique(points, axis=0, return_index=True, return_inverse=True)
    pool_labels = labels.ravel()[:pool_size]
    existing_labels = labels.ravel()[pool_size:]
    distinct_indices = np.sort(first_indices[first_indices < pool_size])
    is_existing = np.isin(pool_labels[distinct_indices], existing_labels)
    return _DistinctPoints(
        new_indices=distinct_indices[~is_existing],
        existing_indices=distinct_indices[is_existing],
        multiplicities=np.bincount(pool_labels)[pool_labels],
    )


def _compute_threshold_weights(
    process: GaussianProcess, points: Sequence[np.ndarray], threshold: float
) -> np.ndarray:
    """Weight `points` by the uncertainty about which side of `threshold` the output is on.

    With m and s^2 the mean and the variance of the sample paths, the weight is proportional to
    t_4((m - threshold) / s) / s^2. The Student density t_4 has heavy tails, so that some points
    always have an appreciable weight.

    Returns
    -------
    ndarray of shape (points,)
        The weights, with the maximum 1.
    """
    paths = process.evaluate_sample_paths(points)
    squared_distances = (paths.mean(axis=0) - threshold) ** 2
    min_variance = np.sort(squared_distances)[:MIN_BOUNDARY_POINTS].max() + 1e-12
    variances = np.maximum(paths.var(axis=0), min_variance)
    squared_z_scores = squared_distances / variances
    weights = (1 + squared_z_scores / 4) ** -2.5 / variances
    return weights / weights.max()


class _IntegratedVariance:
    """The weighted sum of one process's posterior variances, as observations are added.

    The current covariance matrix of the candidates is C = C_0 - L^T L, where each observation adds
    a row to the partial Cholesky factor L.

    Attributes
    ----------
    initial_covariance
        Shape (candidates, candidates): C_0.
    weights
        Shape (candidates,): the integration weights w.
    variances
        Shape (candidates,): the diagonal of C.
    noise_variance
        The variance of an observation's noise, with the nugget.
    squared_covariances
        Shape (candidates,): sum_i w_i C_ij^2 for each candidate j.
    initial_integral
        The weighted sum of the diagonal of C_0.
    cholesky_factor
        Shape (observations, candidates): L.
    """

    def __init__(
        self, process: GaussianProcess, candidates: Sequence[np.ndarray], weights: np.ndarray
    ) -> None:
        self.initial_covariance = process.compute_covariance(candidates)
        self.weights = weights
        self.variances = self.initial_covariance.diagonal().copy()
        nugget = RELATIVE_NUGGET * self.variances.mean()
        self.noise_variance = process.noise_variance + nugget + 1e-300
        self.squared_covariances = weights @ self.initial_covariance**2
        self.initial_integral = weights @ self.variances + 1e-300
        self.cholesky_factor = np.empty((0, weights.size))

    def compute_reductions(self) -> np.ndarray:
        """Return the fraction of `initial_integral` that observing each candidate would remove."""
        observation_variances = np.maximum(self.variances, 0) + self.noise_variance
        return self.squared_covariances / observation_variances / self.initial_integral

    def add_observation(self, index: int) -> None:
        """Condition on a run at candidate `index`, by the rank-one update C -= f f^T."""
        factor = self.cholesky_factor
        f = self.initial_covariance[index] - factor[:, index] @ factor
        f /= np.sqrt(max(self.variances[index], 0) + self.noise_variance)
        # The Cauchy-Schwarz bound. For a nearly exact fit, rounding makes C_0 indefinite, and the
        # updates would diverge without it.
        standard_deviations = np.sqrt(np.maximum(self.variances, 0))
        f = f.clip(-standard_deviations, standard_deviations)
        weighted_f = self.weights * f
        # The product C (w * f), without forming C.
        cross_terms = self.initial_covariance @ weighted_f - (factor @ weighted_f) @ factor
        self.squared_covariances += f * (f * (weighted_f @ f) - 2 * cross_terms)
        self.variances -= f**2
        self.cholesky_factor = np.vstack([factor, f])

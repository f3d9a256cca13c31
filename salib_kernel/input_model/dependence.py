"""Detection of dependence among the input columns. See "Dependence" in docs/method.md."""

from collections.abc import Sequence

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.data.scores import (
    MAX_TRIPLE_INPUTS,
    ScoreFunctions,
    compute_normal_scores,
    subsample_rows,
)
from salib_kernel.distributions import strata
from salib_kernel.distributions.replicates import InconclusiveCorrelation
from salib_kernel.input_model.common_factors import detect_common_factors
from salib_kernel.input_model.constraint_detection import (
    detect_exclusive_indicators,
    detect_factorial_generators,
    detect_multicollinearity,
)
from salib_kernel.input_model.dependence_graph import (
    DependenceGraph,
    build_empty_adjacency,
    label_connected_components,
)
from salib_kernel.input_model.quasi_random import is_digital_net_artifact, is_low_discrepancy
from salib_kernel.input_model.score_tests import (
    detect_diffuse_correlations,
    detect_normal_score_correlations,
    detect_pairwise_dependence,
    detect_three_way_dependence,
)

# The lowest-order score functions, which measure location and spread, are tested on all rows.
LOW_ORDER_SCORE_COUNT = 2
# A stronger rank correlation confounds two inputs, however small the effective sample size is.
MAX_SEPARABLE_CORRELATION = 0.98
# The R^2 of an input on all others above which it is collinear with them. The threshold for a
# quasi-random design is above what the artifacts of such a design reach.
MIN_COLLINEAR_R_SQUARED = 0.3
MIN_QUASI_RANDOM_COLLINEAR_R_SQUARED = 0.95
# Stratified columns come from a sampler, so they are correlated only on purpose, and then by about
# 0.25 or more. This is the alternative value of such a correlation, a standard error further out.
MIN_DESIGNED_CORRELATION = 0.3
# A sampler that sets the correlations, as Iman and Conover's does, leaves none to chance. The
# median of their squared z-scores is then below this. For random pairings it is 0.45.
MAX_CONTROLLED_SQUARED_Z = 0.1


def detect_dependence(columns: Sequence[Column], effective_sample_size: float) -> DependenceGraph:
    """Run all tests of independence, and join the columns that any of them finds dependent.

    Parameters
    ----------
    columns
        The columns, on rows of equal weight.
    effective_sample_size
        The number of independent draws to which the rows are equivalent.

    Returns
    -------
    DependenceGraph
        Indexed by position in `columns`.
    """
    column_count = len(columns)
    if column_count < 2:
        return DependenceGraph(build_empty_adjacency(column_count))
    row_count = columns[0].cells.size
    rows = subsample_rows(row_count)
    subsample_size = min(effective_sample_size, float(rows.size))
    is_subsampled = rows.size < row_count

    # Correlate the score functions: all of them on the subsample, and the lowest on all rows.
    score_count = _choose_score_count(column_count)
    scores = ScoreFunctions(columns, score_count)
    correlations = scores.compute_correlations(rows, score_count)
    if is_subsampled:
        low_order_correlations = scores.compute_correlations(None, LOW_ORDER_SCORE_COUNT)
    else:
        low_order_correlations = correlations[:, :LOW_ORDER_SCORE_COUNT, :, :LOW_ORDER_SCORE_COUNT]

    # Test each pair.
    adjacency = detect_pairwise_dependence(correlations, scores, subsample_size)
    has_trend = detect_pairwise_dependence(low_order_correlations, scores, effective_sample_size)
    if is_subsampled:
        adjacency |= has_trend
    correlation_graph = detect_normal_score_correlations(columns, rows, subsample_size)
    adjacency |= correlation_graph.adjacency

    # The null distributions assume random rows, so a quasi-random design needs different rules.
    is_quasi_random = is_low_discrepancy(columns, low_order_correlations, effective_sample_size)
    if is_quasi_random:
        has_trend |= correlation_graph.adjacency
        adjacency = _remove_net_artifacts(columns, adjacency, has_trend, effective_sample_size)
    else:
        is_confounded = np.abs(low_order_correlations[:, 0, :, 0]) > MAX_SEPARABLE_CORRELATION
        adjacency |= is_confounded & ~np.eye(column_count, dtype=bool)
        # This test tells the members of a set from other columns better than the next one does.
        factor_graph = detect_common_factors(columns, rows, subsample_size, adjacency)
        adjacency = factor_graph.adjacency
        for k in range(LOW_ORDER_SCORE_COUNT):  # inputs may rise together, or be extreme together
            adjacency |= detect_diffuse_correlations(
                low_order_correlations[:, k, :, k],
                scores.bounds[:, k],
                effective_sample_size,
                adjacency,
            )

    # Test for relations among three or more columns.
    min_r_squared = (
        MIN_QUASI_RANDOM_COLLINEAR_R_SQUARED if is_quasi_random else MIN_COLLINEAR_R_SQUARED
    )
    adjacency |= detect_multicollinearity(columns, rows, subsample_size, min_r_squared)
    adjacency |= detect_exclusive_indicators(columns, rows, subsample_size)
    if not is_quasi_random and 3 <= column_count <= MAX_TRIPLE_INPUTS:
        adjacency |= detect_three_way_dependence(scores, rows, subsample_size)
        adjacency |= detect_factorial_generators(columns, effective_sample_size)
    adjacency |= adjacency.T

    if is_quasi_random:
        return DependenceGraph(adjacency)
    labels = label_connected_components(adjacency)
    inconclusive_correlations = [
        pair
        for graph in (correlation_graph, factor_graph)
        for pair in graph.inconclusive_correlations
        if labels[pair.indices[0]] != labels[pair.indices[1]]
    ]
    return DependenceGraph(
        adjacency, _drop_chance_correlations_of_design(columns, rows, inconclusive_correlations)
    )


def _drop_chance_correlations_of_design(
    columns: Sequence[Column], rows: np.ndarray, pairs: list[InconclusiveCorrelation]
) -> list[InconclusiveCorrelation]:
    """Drop the `pairs` of stratified columns that are below `MIN_DESIGNED_CORRELATION`.

    One in five Latin hypercubes has such a pair by chance. None is dropped unless the other pairs,
    on the subsample `rows`, show that the sampler left the correlations to chance.
    """
    ordered_columns = [column for column in columns if column.kind != "categorical"]
    if not pairs or len(ordered_columns) < 3:
        return pairs
    correlations = np.corrcoef([compute_normal_scores(column, rows) for column in ordered_columns])
    squared_z_scores = rows.size * correlations[np.triu_indices(len(correlations), k=1)] ** 2
    if not np.median(squared_z_scores) > MAX_CONTROLLED_SQUARED_Z:
        return pairs
    dispersions = [
        strata.compute_spacing_dispersion(np.sort(column.values))
        if column.kind == "continuous"
        else strata.compute_count_dispersion(column.counts / column.cells.size, column.cells.size)
        for column in columns
    ]
    is_stratified = strata.detect_stratified_columns(dispersions)
    return [
        pair
        for pair in pairs
        if abs(pair.correlation) >= MIN_DESIGNED_CORRELATION
        or not is_stratified[list(pair.indices)].all()
    ]


def _choose_score_count(column_count: int) -> int:
    """Return the number of score functions per column, which is smaller for a wider table."""
    if column_count <= 12:
        return 16
    if column_count <= 50:
        return 8
    if column_count <= 400:
        return 4
    return 2


def _remove_net_artifacts(
    columns: Sequence[Column],
    adjacency: np.ndarray,
    has_trend: np.ndarray,
    effective_sample_size: float,
) -> np.ndarray:
    """Return `adjacency` without the edges that are artifacts of a quasi-random design.

    `has_trend` marks the pairs with low-order dependence. Only a design with many inputs for its
    number of rows has artifacts as coarse as that.
    """
    has_coarse_artifacts = 2 * len(columns) ** 2 > effective_sample_size
    is_suspect = adjacency if has_coarse_artifacts else adjacency & ~has_trend
    adjacency = adjacency.copy()
    for i, j in np.argwhere(np.triu(is_suspect)).tolist():
        is_dependent = not is_digital_net_artifact(columns[i], columns[j], has_trend[i, j])
        adjacency[i, j] = is_dependent
        adjacency[j, i] = is_dependent
    return adjacency

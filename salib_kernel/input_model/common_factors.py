"""Detection of a factor that a set of columns has in common, although no single pair shows it.

A common shift correlates the normal scores of the columns. A common scale, as in a Student copula,
correlates their absolute values. Either way the score statistic is the sum of those correlations
over the pairs in the set, whose power grows with the number of pairs.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from salib_kernel.data.design import Column
from salib_kernel.data.scores import compute_normal_scores
from salib_kernel.distributions.common_correlation import MIN_POOLED_INPUTS
from salib_kernel.distributions.correlation import DEGREES_OF_FREEDOM_GRID
from salib_kernel.distributions.replicates import InconclusiveCorrelation
from salib_kernel.input_model.dependence_graph import (
    DependenceGraph,
    compute_allowance_weights,
    label_connected_components,
)

# The significance level at which the input model includes a factor. The correction for the search
# over sets makes it conservative.
ESTABLISHED_FACTOR_ALPHA = 1e-3
# The levels at which the intervals allow for one in full. That of a scale is lower, since few
# models are sensitive to it.
FULL_SHIFT_ALLOWANCE_ALPHA = 0.04
FULL_SCALE_ALLOWANCE_ALPHA = 0.01
# Under an uncorrelated Student copula, the correlation of the absolute normal scores is about this
# number over the degrees of freedom.
SCALE_CORRELATION_PER_TAIL_INDEX = 0.87
MAX_TAIL_INDEX = 1 / min(DEGREES_OF_FREEDOM_GRID)
# The scores of a column with a larger fraction of its rows at one value are too skewed to test.
MAX_POINT_MASS_FOR_SHIFT = 0.9
MAX_POINT_MASS_FOR_SCALE = 0.2


class _FactorTest(NamedTuple):
    """One kind of common factor.

    Attributes
    ----------
    is_scale
        Whether the factor is a scale and not a shift.
    has_free_signs
        Whether a column may load on it negatively.
    """

    is_scale: bool
    has_free_signs: bool


class _Factor(NamedTuple):
    """The set of columns with the most evidence of a common factor.

    Attributes
    ----------
    signs
        Shape (columns,): the sign of each loading, which is 0 outside the set.
    log_p_value
        With a Bonferroni correction for the search over sets.
    upper_correlation
        The mean correlation of its pairs, plus two standard errors.
    """

    signs: np.ndarray
    log_p_value: float
    upper_correlation: float


FACTOR_TESTS = (
    _FactorTest(is_scale=False, has_free_signs=False),
    _FactorTest(is_scale=False, has_free_signs=True),
    _FactorTest(is_scale=True, has_free_signs=False),
)


def detect_common_factors(
    columns: Sequence[Column], rows: np.ndarray, sample_size: float, adjacency: np.ndarray
) -> DependenceGraph:
    """Join the components of `adjacency` that have a factor in common.

    Parameters
    ----------
    columns
        The columns, on rows of equal weight.
    rows
        The indices of the rows to use.
    sample_size
        The effective size of those rows.
    adjacency
        The dependence that is already known.

    Returns
    -------
    DependenceGraph
        With the edges of `adjacency`. The pairs of an inconclusive shift have correlations of equal
        magnitude, and those of an inconclusive scale have equal tail indices.
    """
    adjacency = adjacency.copy()
    inconclusive_correlations = []
    for test in FACTOR_TESTS:
        max_mass = MAX_POINT_MASS_FOR_SCALE if test.is_scale else MAX_POINT_MASS_FOR_SHIFT
        indices = np.flatnonzero(
            [
                column.kind != "categorical" and column.counts.max() < max_mass * column.cells.size
                for column in columns
            ]
        )
        if indices.size < 2:
            continue
        scores = np.array([compute_normal_scores(columns[index], rows) for index in indices])
        correlations = np.corrcoef(np.abs(scores) if test.is_scale else scores)
        # Each established factor joins at least two components, so this loop ends.
        while True:
            labels = label_connected_components(adjacency)[indices]
            factor = _search_column_sets(correlations, labels, sample_size, test)
            members = np.flatnonzero(factor.signs)
            if factor.log_p_value >= np.log(ESTABLISHED_FACTOR_ALPHA):
                break
            if test.is_scale and all(_has_declared_range(columns[i]) for i in indices[members]):
                break
            adjacency[np.ix_(indices[members], indices[members])] = True
        alpha = FULL_SCALE_ALLOWANCE_ALPHA if test.is_scale else FULL_SHIFT_ALLOWANCE_ALPHA
        weight = compute_allowance_weights(np.log(alpha) - factor.log_p_value)
        if weight == 0:
            continue
        magnitude = float(weight * factor.upper_correlation)
        for i, j in combinations(members, 2):
            pair = (int(indices[i]), int(indices[j]))
            if test.is_scale:
                tail_index = min(magnitude / SCALE_CORRELATION_PER_TAIL_INDEX, MAX_TAIL_INDEX)
                inconclusive_correlations.append(InconclusiveCorrelation(pair, 0.0, tail_index))
            else:
                correlation = magnitude * float(factor.signs[i] * factor.signs[j])
                inconclusive_correlations.append(InconclusiveCorrelation(pair, correlation))
    np.fill_diagonal(adjacency, False)
    return DependenceGraph(adjacency, inconclusive_correlations)


def _has_declared_range(column: Column) -> bool:
    """Return whether `column` is declared to lie in a range, with no long tail.

    Optimized space-filling designs, such as maximin Latin hypercubes, make such inputs extreme
    together although they stand for independent ones. A common scale then stays inconclusive.
    """
    return column.is_declared and not column.distribution.has_long_tail


def _search_column_sets(
    correlations: np.ndarray, labels: np.ndarray, sample_size: float, test: _FactorTest
) -> _Factor:
    """Grow a set by forward selection from the strongest pair, and return its best stage.

    The statistic is the sum of the signed `correlations` between columns whose component `labels`
    differ. If the components are independent, its variance is the sum of V_c V_d / `sample_size`
    over their pairs, where V_c is the variance of the signed sum of the members in component c.
    """
    column_count = labels.size
    best = _Factor(np.zeros(column_count), 0.0, 0.0)
    is_between = labels[:, None] != labels
    between = correlations * is_between
    within = correlations * ~is_between
    strengths = np.abs(between) if test.has_free_signs else between
    if strengths.max() <= 0:
        return best

    # A pair or a triple with a shift is left to the tests of single correlations.
    min_size = 2 if test.is_scale else MIN_POOLED_INPUTS
    signs = np.zeros(column_count)
    signs[np.argmax(strengths.max(axis=1))] = 1
    variances = np.bincount(labels, weights=signs)
    gains = between @ signs
    statistic = 0.0
    for size in range(2, column_count + 1):
        scores = np.abs(gains) if test.has_free_signs else gains
        added = np.argmax(np.where(signs == 0, scores, -np.inf))
        sign = -1 if test.has_free_signs and gains[added] < 0 else 1
        statistic += sign * gains[added]
        variances[labels[added]] += 1 + 2 * sign * within[added] @ signs
        signs[added] = sign
        gains += sign * between[added]
        if size < min_size:
            continue

        variance = (variances.sum() ** 2 - variances @ variances) / 2 / sample_size
        z_score = statistic / np.sqrt(max(variance, 1e-12))
        log_p_value = _compute_log_p_value(z_score, size, column_count, sample_size)
        if test.has_free_signs:
            log_p_value += size * np.log(2)
        if log_p_value < best.log_p_value:
            pair_count = (size**2 - np.sum(np.bincount(labels[signs != 0]) ** 2)) / 2
            upper_correlation = (statistic + 2 * np.sqrt(variance)) / pair_count
            best = _Factor(signs.copy(), log_p_value, min(upper_correlation, 1.0))
    return best


def _compute_log_p_value(z_score: float, size: int, column_count: int, sample_size: float) -> float:
    """Return the one-sided log p-value of a set of `size` columns, corrected for the search.

    The statistic is skewed like a sample variance, which the Wilson-Hilferty transform removes.
    Half of the significance level goes to the full set, and the rest mostly to small sets.
    """
    skewness = 3 * (size - 1) / size / np.sqrt(sample_size)
    normal_score = 6 / skewness * (np.cbrt(1 + skewness * z_score / 2) - 1) + skewness / 6
    level_fraction = (1 / (size * (size - 1)) + (size == column_count)) / 2
    log_set_count = -np.log1p(column_count) - special.betaln(size + 1, column_count - size + 1)
    return float(special.log_ndtr(-normal_score) + log_set_count - np.log(level_fraction))

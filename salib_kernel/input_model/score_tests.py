"""Tests of independence that are based on functions of the ranks of the columns."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from salib_kernel.data.design import Column
from salib_kernel.data.scores import (
    FALSE_POSITIVE_RATE,
    ScoreFunctions,
    compute_critical_value,
    compute_normal_scores,
    compute_squared_z_scores,
)
from salib_kernel.distributions.correlation import compute_correlation_log_bayes_factor
from salib_kernel.distributions.latent_scores import (
    compute_hermite_coefficients,
    compute_latent_correlation,
)
from salib_kernel.distributions.replicates import InconclusiveCorrelation
from salib_kernel.input_model.dependence_graph import (
    DependenceGraph,
    build_empty_adjacency,
    compute_allowance_weights,
    label_connected_components,
)

# The significance level of the test for many slight correlations. A false positive is costly, as it
# joins every input, and such correlations matter only when they are far beyond chance.
DIFFUSE_CORRELATION_ALPHA = 1e-5
# The prior odds that a table has a correlated pair. Each pair that is detected adds as much again.
CORRELATION_PRIOR_ODDS = 0.16
# The posterior probabilities of a correlation above which the input model includes it, and above
# which the intervals allow for it in full. A table of independent inputs exceeds the first about 1
# time in 500, and the second 1 time in 15.
MIN_ESTABLISHED_PROBABILITY = 0.7
FULL_ALLOWANCE_PROBABILITY = 0.1


def detect_pairwise_dependence(
    correlations: np.ndarray, scores: ScoreFunctions, effective_sample_size: float
) -> np.ndarray:
    """Test each pair of columns by chi-squared tests on the correlations of their score functions.

    The tests use nested square blocks of the lowest orders, so that simple dependence is not
    diluted, and the first function of one column against all of the other. They have a Bonferroni
    correction over blocks and pairs.

    Parameters
    ----------
    correlations
        Of shape (columns, functions, columns, functions).
    scores
        The score functions.
    effective_sample_size
        That of the rows from which `correlations` was computed.

    Returns
    -------
    ndarray of shape (columns, columns)
        A symmetric adjacency matrix.
    """
    column_count, score_count = correlations.shape[:2]
    bounds = scores.bounds[:, :score_count]
    product_bounds = np.multiply.outer(bounds, bounds)
    squared_z_scores = compute_squared_z_scores(correlations, product_bounds, effective_sample_size)

    square_shapes = [(2**k, 2**k) for k in range(score_count.bit_length())]
    block_shapes = [*square_shapes, (1, score_count), (score_count, 1)]
    pair_count = column_count * (column_count - 1) / 2
    alpha = FALSE_POSITIVE_RATE / 2 / len(block_shapes) / pair_count

    adjacency = build_empty_adjacency(column_count)
    for height, width in block_shapes:
        # A column with few levels has fewer functions. The missing ones have a bound of 0.
        degrees_of_freedom = np.outer(
            (bounds[:, :height] > 0).sum(axis=1), (bounds[:, :width] > 0).sum(axis=1)
        )
        critical_value_table = compute_critical_value(np.arange(height * width + 1), alpha)
        critical_values = critical_value_table[degrees_of_freedom]
        if height * width > 1:
            # One row in which two rare ranges coincide changes all terms of a block at once.
            leverage = np.outer(scores.leverage[:, height - 1], scores.leverage[:, width - 1])
            critical_values -= np.log(alpha) * leverage / effective_sample_size / 2
        statistics = squared_z_scores[:, :height, :, :width].sum(axis=(1, 3))
        adjacency |= statistics > critical_values
    np.fill_diagonal(adjacency, False)
    return adjacency | adjacency.T


def detect_normal_score_correlations(
    columns: Sequence[Column], rows: np.ndarray, effective_sample_size: float
) -> DependenceGraph:
    """Test the correlations of the normal scores by the Bayes factor of Fisher's z statistic.

    This is the most powerful test for the most common kind of dependence. It omits categorical
    columns with more than two levels, which have no order.

    Parameters
    ----------
    columns
        The columns.
    rows
        The indices of the rows to use.
    effective_sample_size
        That of those rows.

    Returns
    -------
    DependenceGraph
        The established correlations as edges. Each inconclusive correlation lies one standard
        error beyond its estimate, which selection has already inflated. It is converted to the
        correlation of a Gaussian copula, and multiplied by its allowance weight.
    """
    adjacency = build_empty_adjacency(len(columns))
    scores_by_index = {
        index: compute_normal_scores(column, rows)
        for index, column in enumerate(columns)
        if column.kind != "categorical" or column.mass.size == 2
    }
    # A rare level may be absent from `rows`.
    tested_indices = [index for index, scores in scores_by_index.items() if np.ptp(scores) > 0]
    if len(tested_indices) < 2:
        return DependenceGraph(adjacency)

    normal_scores = [scores_by_index[index] for index in tested_indices]
    correlations = np.corrcoef(normal_scores).clip(-0.999, 0.999)
    inverse_standard_error = np.sqrt(max(effective_sample_size - 3, 1))
    jump_sizes = _compute_jump_sizes(normal_scores, np.sign(correlations))
    reduced_correlations = np.sqrt(compute_squared_z_scores(correlations, jump_sizes, 1))
    z_scores = np.arctanh(reduced_correlations) * inverse_standard_error
    log_bayes_factors = compute_correlation_log_bayes_factor(z_scores, effective_sample_size)

    # The second pass raises the prior odds by the number of pairs that the first established.
    pair_count = special.comb(max(len(tested_indices), 3), 2)
    is_established = build_empty_adjacency(len(tested_indices))
    for _ in range(2):
        log_prior_odds = np.log(CORRELATION_PRIOR_ODDS * (1 + is_established.sum()) / pair_count)
        log_odds = log_bayes_factors + log_prior_odds
        is_established = np.triu(log_odds > special.logit(MIN_ESTABLISHED_PROBABILITY), k=1)
    adjacency[np.ix_(tested_indices, tested_indices)] = is_established

    weights = compute_allowance_weights(log_odds - special.logit(FULL_ALLOWANCE_PROBABILITY))
    is_inconclusive = np.triu(weights > 0, k=1) & ~is_established
    upper_fisher_z = np.arctanh(correlations) + np.sign(correlations) / inverse_standard_error
    coefficients = {
        position: compute_hermite_coefficients(normal_scores[position])
        for position in np.unique(np.argwhere(is_inconclusive)).tolist()
    }
    inconclusive_correlations = []
    for i, j in np.argwhere(is_inconclusive).tolist():
        correlation = compute_latent_correlation(
            np.tanh(upper_fisher_z[i, j]), coefficients[i], coefficients[j]
        )
        pair = (tested_indices[i], tested_indices[j])
        inconclusive_correlations.append(
            InconclusiveCorrelation(pair, float(weights[i, j] * correlation))
        )
    return DependenceGraph(adjacency | adjacency.T, inconclusive_correlations)


def _compute_jump_sizes(scores: Sequence[np.ndarray], signs: np.ndarray) -> np.ndarray:
    """Match the null distribution of each correlation by a scaled Poisson distribution.

    Rare values make that distribution skewed or heavy-tailed. Under permutation of the rows, the
    skewness and the excess kurtosis of a term are about the products of those of the two columns.
    A Poisson process of unit variance with jumps of size b has the cumulants b and b^2, and
    Bennett's bound with this b is its deviance. For two rare indicators that is the G-test.

    Parameters
    ----------
    scores
        For each column, shape (rows,).
    signs
        Shape (columns, columns): the tail of each correlation that is tested, as 1 or -1.

    Returns
    -------
    ndarray of shape (columns, columns)
        The larger b of the two cumulants. It is 0 if either column has normal scores with no ties.
    """
    skewness = np.empty(len(scores))
    excess_kurtosis = np.empty(len(scores))
    for index, column_scores in enumerate(scores):
        standardized = (column_scores - column_scores.mean()) / column_scores.std()
        squares = standardized**2
        skewness[index] = np.mean(squares * standardized)
        excess_kurtosis[index] = max(np.mean(squares**2) - 3, 0)
    return np.maximum(
        signs * np.outer(skewness, skewness), np.sqrt(np.outer(excess_kurtosis, excess_kurtosis))
    )


def detect_diffuse_correlations(
    correlations: np.ndarray,
    bounds: np.ndarray,
    effective_sample_size: float,
    adjacency: np.ndarray,
) -> np.ndarray:
    """Test the sum of the squared correlations between components, of which none is large alone.

    Parameters
    ----------
    correlations
        The (columns, columns) correlations of one score function.
    bounds
        The (columns,) maximum absolute values of that function.
    effective_sample_size
        That of the rows from which `correlations` was computed.
    adjacency
        The dependence that is already known, which defines the components.

    Returns
    -------
    ndarray of shape (columns, columns)
        If the test rejects, the edges among the columns whose squared z-scores exceed 1 on average.
    """
    column_count = len(adjacency)
    component_labels = label_connected_components(adjacency)
    is_between_components: np.ndarray = component_labels[:, None] != component_labels

    # The columns of a component are similar, so each pair of components has a total weight of 1.
    component_sizes = np.bincount(component_labels)[component_labels]
    size_products = np.outer(component_sizes, component_sizes)
    pair_weights = is_between_components / size_products
    squared_z_scores = compute_squared_z_scores(
        correlations, np.outer(bounds, bounds), effective_sample_size
    )
    weighted_squares = squared_z_scores * is_between_components / size_products

    # The sums count each pair twice.
    degrees_of_freedom = round(pair_weights.sum() / 2)
    if degrees_of_freedom < 3:
        return build_empty_adjacency(column_count)
    critical_value = compute_critical_value(degrees_of_freedom, DIFFUSE_CORRELATION_ALPHA)
    if weighted_squares.sum() / 2 <= critical_value:
        return build_empty_adjacency(column_count)
    is_involved = weighted_squares.sum(axis=1) > pair_weights.sum(axis=1)
    return np.outer(is_involved, is_involved) & (weighted_squares > 0)


def detect_three_way_dependence(
    scores: ScoreFunctions, rows: np.ndarray, effective_sample_size: float
) -> np.ndarray:
    """Test the mean of each product of three columns' first or second score functions.

    This detects dependence that no pair shows, such as an input that is the parity of two others.

    Parameters
    ----------
    scores
        The score functions.
    rows
        The indices of the rows to use.
    effective_sample_size
        That of those rows.

    Returns
    -------
    ndarray of shape (columns, columns)
        An upper triangular adjacency matrix, with edges from the first column of each dependent
        triple to the other two.
    """
    values = scores.evaluate_rows(rows, 2)  # (rows, columns, 2)
    bounds = scores.bounds[:, :2]
    column_count = values.shape[1]
    # A Bonferroni correction over the triples, and the 2^3 products of each.
    alpha = FALSE_POSITIVE_RATE / 4 / special.comb(column_count, 3) / 8
    critical_value = compute_critical_value(1, alpha)
    # The product of a dependent pair has a variance above 1, which inflates the statistic.
    squares = values.reshape(rows.size, -1) ** 2
    pair_variances = np.maximum(squares.T @ squares / rows.size, 1)

    adjacency = build_empty_adjacency(column_count)
    for i in range(column_count - 2):
        # The two functions of every later column, flattened to one axis.
        later = slice(2 * (i + 1), None)
        later_values = values[:, i + 1 :].reshape(rows.size, -1)
        later_bounds = bounds[i + 1 :].ravel()
        for order in range(2):
            means = (later_values * values[:, i, order, None]).T @ later_values / rows.size
            if effective_sample_size * np.abs(means).max() ** 2 < critical_value:
                continue
            variances_with_first = pair_variances[2 * i + order, later]
            variance_inflation = np.maximum(
                np.maximum.outer(variances_with_first, variances_with_first),
                pair_variances[later, later],
            )
            product_bounds = bounds[i, order] * np.outer(later_bounds, later_bounds)
            statistics = compute_squared_z_scores(means, product_bounds, effective_sample_size)
            is_significant = statistics > critical_value * variance_inflation
            for j, k in i + 1 + np.argwhere(is_significant) // 2:
                if j != k:
                    adjacency[i, [j, k]] = True
    return adjacency

r"""Standard errors of the kernel estimates, from their influence functions.

To first order, an index is a linear combination :math:`a \cdot S` of variance terms. With
:math:`\psi_k` the vector of their influence functions at row k, its variance over n rows is

.. math:: \frac{1}{n^2} \sum_k \big(a \cdot (\psi_k - \bar\psi)\big)^2

For clustered rows, the centered influence is summed within each cluster before it is squared. This
is the cluster-robust (sandwich) variance.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from salib_kernel.binning import build_group_sum_matrix
from salib_kernel.chunking import MAX_ARRAY_VALUES, iter_row_slices
from salib_kernel.data.design import Design
from salib_kernel.estimators.kernel_anova.terms import RowSelection, VarianceTerm
from salib_kernel.runtime import map_in_parallel, track_progress

# With more terms, their Gram matrix costs more than it saves.
MAX_GRAM_TERMS = 600
# Clusters are merged into this many batches, which bounds memory and keeps them independent.
MAX_CLUSTER_BATCHES = 2048
# The smallest block of rows, however many terms there are.
MIN_BLOCK_ROWS = 1024
# This many rows give a standard error to a few percent, and save 30% of the time at a million rows.
INFLUENCE_SAMPLE_SIZE = 2**15


class RatioGradients(NamedTuple):
    """The gradients of indices S = A V / T by the terms V and by the total variance T, times T.

    Attributes
    ----------
    coefficients
        Shape (indices, terms). The matrix A, which is the gradient by V.
    values
        Shape (indices, outputs). The indices S. The gradient by T is -S.
    """

    coefficients: sparse.csr_array
    values: np.ndarray


class _SampledRows(NamedTuple):
    """Row indices drawn by importance sampling, and their weights, which have mean near 1."""

    rows: np.ndarray
    weights: np.ndarray


def compute_standard_errors(
    design: Design,
    terms: Sequence[VarianceTerm],
    gradients: RatioGradients,
    y: np.ndarray | None = None,
) -> np.ndarray:
    """Compute the standard errors of linear combinations of `terms`.

    Parameters
    ----------
    design
        The rows, and their clusters.
    terms
        The estimated terms, and last the total variance.
    gradients
        The combinations.
    y
        Shape (rows,). A single standardized output. With it, a large table without clusters is
        represented by an importance sample of `INFLUENCE_SAMPLE_SIZE` rows.

    Returns
    -------
    numpy.ndarray
        Shape (combinations, outputs).
    """
    output_count = gradients.values.shape[1]
    block_size = max(MAX_ARRAY_VALUES // (len(terms) * output_count), MIN_BLOCK_ROWS)
    if design.clusterings:
        variance = _compute_cluster_robust_variance(design, terms, gradients, block_size)
        return np.sqrt(variance)
    if y is None or design.row_count <= 2 * INFLUENCE_SAMPLE_SIZE:
        blocks = (_evaluate_influence(terms, rows) for rows in _track_blocks(design, block_size))
    else:
        samples = track_progress(_sample_row_blocks(design, y, block_size), "Intervals")
        blocks = (_evaluate_sampled_influence(terms, sample) for sample in samples)
    return np.sqrt(_compute_unclustered_variance(blocks, gradients, design.row_count))


def _track_blocks(design: Design, block_size: int) -> Iterator[slice]:
    """Yield consecutive slices of `block_size` rows, and report the progress."""
    yield from track_progress(list(design.iter_row_blocks(block_size)), "Intervals")


def _evaluate_influence(terms: Sequence[VarianceTerm], rows: RowSelection) -> np.ndarray:
    """Return the influence of each term at `rows`, with shape (outputs, terms, rows)."""
    return np.stack([term.compute_influence(rows).T for term in terms], axis=1)


def _compute_unclustered_variance(
    blocks: Iterable[np.ndarray], gradients: RatioGradients, row_count: int
) -> np.ndarray:
    """Return the variance of each combination's influence over `blocks`, divided by `row_count`.

    Each block has shape (outputs, terms, rows). Together they cover all rows, or a sample of them.
    """
    squares = _SumOfSquares(gradients)
    influence_sum = np.zeros(1)
    sample_size = 0
    for influence in blocks:
        squares.add_columns(influence)
        influence_sum = influence_sum + influence.sum(axis=2, keepdims=True)
        sample_size += influence.shape[2]
    squared_sum = _SumOfSquares(gradients)
    squared_sum.add_columns(influence_sum)
    centered_squares = squares.compute_totals() - squared_sum.compute_totals() / sample_size
    return np.maximum(centered_squares, 0) / (sample_size * row_count)


def _compute_cluster_robust_variance(
    design: Design, terms: Sequence[VarianceTerm], gradients: RatioGradients, block_size: int
) -> np.ndarray:
    """Return the cluster-robust variance of each combination of `terms`.

    With two crossed clusterings the two variances are added, which is conservative.
    """
    batch_counts = [min(MAX_CLUSTER_BATCHES, labels.max() + 1) for labels in design.clusterings]
    # For each clustering, the influence summed within each batch, as (outputs, terms, batches).
    batch_sums: list[np.ndarray | float] = [0.0] * len(design.clusterings)
    influence_sum = np.zeros(1)
    for rows in _track_blocks(design, block_size):
        influence = _evaluate_influence(terms, rows)
        influence_sum = influence_sum + influence.sum(axis=2, keepdims=True)
        for index, labels in enumerate(design.clusterings):
            batches = labels[rows] % MAX_CLUSTER_BATCHES
            group_sum = build_group_sum_matrix(batches, group_count=batch_counts[index])
            flat_sums = influence.reshape(-1, batches.size) @ group_sum.T
            batch_sums[index] = batch_sums[index] + flat_sums.reshape(*influence.shape[:2], -1)

    squares = _SumOfSquares(gradients)
    for labels, sums, count in zip(design.clusterings, batch_sums, batch_counts, strict=True):
        batch_sizes = np.bincount(labels % MAX_CLUSTER_BATCHES, minlength=count)
        squares.add_columns(sums - influence_sum * batch_sizes / design.row_count)
    return squares.compute_totals() / design.row_count**2


def _sample_row_blocks(design: Design, y: np.ndarray, block_size: int) -> list[_SampledRows]:
    """Draw `INFLUENCE_SAMPLE_SIZE` rows by stratified importance sampling, and split them up.

    A squared influence grows as y^4, so a row's probability is proportional to 1 + y^4, times its
    squared weight. The few rows that dominate a heavy tail are then all drawn.
    """
    importance = np.square(y, dtype=np.float32)
    importance *= importance
    importance += 1
    if design.weights is not None:
        importance *= design.weights**2
    cumulative_importance = importance.astype(float).cumsum()
    total_importance = cumulative_importance[-1]

    offsets = np.random.default_rng(0).random(INFLUENCE_SAMPLE_SIZE)
    quantiles = (np.arange(INFLUENCE_SAMPLE_SIZE) + offsets) / INFLUENCE_SAMPLE_SIZE
    rows = np.searchsorted(cumulative_importance, quantiles * total_importance)
    weights = total_importance / design.row_count / importance[rows]

    # The blocks are interleaved, so that each is a sample of the whole table.
    block_count = math.ceil(INFLUENCE_SAMPLE_SIZE / block_size)
    return [
        _SampledRows(rows[start::block_count], weights[start::block_count])
        for start in range(block_count)
    ]


def _evaluate_sampled_influence(terms: Sequence[VarianceTerm], sample: _SampledRows) -> np.ndarray:
    """Return the centered influence at the sampled rows, scaled to have the weighted variance."""
    by_term = map_in_parallel(lambda term: term.compute_influence(sample.rows).T, terms, "Terms")
    influence = np.stack(by_term, axis=1)
    weighted_means = influence @ sample.weights / sample.weights.sum()
    influence -= weighted_means[..., None]
    # Alternating signs leave the squares unchanged, and keep the mean near 0 after the scaling.
    signs = np.resize([1, -1], sample.rows.size)
    influence *= np.sqrt(sample.weights) * signs
    return influence


class _SumOfSquares:
    """An accumulator of the sum of (A x - S t)^2 over the influences x of the terms and t of T.

    For up to `MAX_GRAM_TERMS` terms it accumulates each output's Gram matrix of (x, t). For more it
    accumulates the squares directly.
    """

    def __init__(self, gradients: RatioGradients) -> None:
        self._coefficients, self._values = gradients
        self._uses_gram_matrix = self._coefficients.shape[1] <= MAX_GRAM_TERMS
        self._sums = np.zeros(1 if self._uses_gram_matrix else self._values.shape)

    def add_columns(self, columns: np.ndarray) -> None:
        """Add the vectors (x, t) in `columns`, which has shape (outputs, terms + 1, vectors)."""
        if self._uses_gram_matrix:
            self._sums = self._sums + columns @ columns.mT
            return
        block_size = max(MAX_ARRAY_VALUES // len(self._values), 1)
        for output, vectors in enumerate(columns):
            for block in iter_row_slices(vectors.shape[1], block_size):
                combinations = self._coefficients @ vectors[:-1, block]
                combinations -= np.outer(self._values[:, output], vectors[-1, block])
                self._sums[:, output] += np.einsum("ik,ik->i", combinations, combinations)

    def compute_totals(self) -> np.ndarray:
        """Return the sum of squares for each index, with shape (indices, outputs)."""
        if not self._uses_gram_matrix:
            return self._sums
        matrix = self._coefficients
        index_count, term_count = matrix.shape
        # Shape (terms + 1, terms + 1, outputs).
        gram = self._sums.transpose(1, 2, 0)
        products = (matrix @ gram[:-1].reshape(term_count, -1)).reshape(-1, *gram.shape[1:])
        # The diagonal of A G A' needs A G only at the stored entries of A.
        entry_rows = np.repeat(np.arange(index_count), np.diff(matrix.indptr))
        entry_sum = build_group_sum_matrix(entry_rows, matrix.data, index_count)
        of_terms = entry_sum @ products[entry_rows, matrix.indices]
        of_total = self._values * (self._values * gram[-1, -1] - 2 * products[:, -1])
        return np.maximum(of_terms + of_total, 0)

"""The joint distribution of each set of dependent columns.

A block has the declared Gaussian copula, a fitted copula, or the empirical joint distribution of
its rows (the kind "rows").
"""

from collections.abc import Collection, Sequence

import numpy as np

from salib_kernel.data.design import Column, DependenceBlock
from salib_kernel.data.scores import subsample_rows
from salib_kernel.distributions.correlation import CorrelationPosterior, make_positive_definite
from salib_kernel.input_model.copula_fitting import fit_copula, is_sample_of_gaussian_copula
from salib_kernel.input_model.correlations import get_named_mask
from salib_kernel.input_model.dependence_graph import find_connected_components

# The negligible correlation that marks two columns of an empirical block as dependent.
PLACEHOLDER_CORRELATION = 1e-9
# The parts of a composition: the smallest coefficient in the regression of 1 on the columns (each
# scaled to a maximum of 1), and the standard deviation of their sum relative to the largest part's.
MIN_PART_COEFFICIENT = 0.01
MAX_RELATIVE_TOTAL_STD = 0.05


def fit_dependence_blocks(
    columns: Sequence[Column],
    adjacency: np.ndarray,
    effective_sample_size: float,
    selection_indices: Collection[int],
) -> list[DependenceBlock]:
    """Make a block of each connected component, with a fitted copula where one fits.

    Parameters
    ----------
    columns
        The columns, on rows of equal weight.
    adjacency
        The (columns, columns) adjacency matrix of the dependence graph.
    effective_sample_size
        The number of independent draws to which the rows are equivalent.
    selection_indices
        The columns on which the selection of the rows depended. No copula describes the rows that
        remain, so their blocks are empirical.

    Returns
    -------
    list of DependenceBlock
    """
    blocks = []
    for indices in find_connected_components(adjacency):
        if any(index in selection_indices for index in indices):
            blocks.append(DependenceBlock(indices))
        else:
            copula = fit_copula([columns[index] for index in indices], effective_sample_size)
            blocks.append(DependenceBlock(indices, fitted_copula=copula))
    return blocks


def apply_declared_correlations(
    blocks: Sequence[DependenceBlock], declared: np.ndarray
) -> list[DependenceBlock]:
    """Replace the dependence among the columns that `declared` names by the declared correlations.

    An empirical block loses its named columns. A copula block that has a named column is merged
    with the declaration: its other correlations are estimated with the declared ones held fixed.

    Parameters
    ----------
    blocks
        The current blocks.
    declared
        The (columns, columns) declared correlation matrix, with NaN for the unnamed columns.

    Returns
    -------
    list of DependenceBlock
        Sorted by column indices. A block with no named column is the same object.
    """
    is_named = get_named_mask(declared)
    new_blocks = []
    merged_blocks = []
    for block in blocks:
        unnamed_indices = tuple(index for index in block.column_indices if not is_named[index])
        if len(unnamed_indices) == len(block.column_indices):
            new_blocks.append(block)
        elif block.kind != "rows":
            merged_blocks.append(block)
        elif len(unnamed_indices) > 1:
            new_blocks.append(DependenceBlock(unnamed_indices))

    block_correlations = assemble_correlation_matrix(merged_blocks, len(declared))
    correlations = np.where(np.isnan(declared), block_correlations, declared)
    for indices in find_connected_components(correlations != np.eye(len(declared))):
        submatrix = np.ix_(indices, indices)
        fitted_copulas = [
            block.fitted_copula
            for block in merged_blocks
            if block.fitted_copula is not None and not set(block.column_indices).isdisjoint(indices)
        ]
        if is_named[list(indices)].all() or not fitted_copulas:
            matrix = make_positive_definite(correlations[submatrix])
            new_blocks.append(DependenceBlock(indices, declared_correlation=matrix))
        else:
            sample_size = fitted_copulas[0].sample_size
            copula = CorrelationPosterior(correlations[submatrix], sample_size, declared[submatrix])
            new_blocks.append(DependenceBlock(indices, fitted_copula=copula))
    return sorted(new_blocks, key=lambda block: block.column_indices)


def assemble_correlation_matrix(blocks: Sequence[DependenceBlock], column_count: int) -> np.ndarray:
    """Return the (columns, columns) matrix of the Gaussian copula that approximates `blocks`.

    An empirical block has no such matrix, and its pairs get `PLACEHOLDER_CORRELATION`.
    """
    correlations = np.eye(column_count)
    for block in blocks:
        submatrix = np.ix_(block.column_indices, block.column_indices)
        if block.fitted_copula is not None:
            correlations[submatrix] = block.fitted_copula.correlations
        elif block.declared_correlation is not None:
            correlations[submatrix] = block.declared_correlation
        else:
            correlations[submatrix] = np.maximum(correlations[submatrix], PLACEHOLDER_CORRELATION)
    return correlations


def list_empirical_block_columns(blocks: Sequence[DependenceBlock]) -> list[int]:
    """Return the indices of the columns in blocks that use the empirical joint distribution."""
    return [index for block in blocks if block.kind == "rows" for index in block.column_indices]


def find_mismatched_correlations(
    columns: Sequence[Column],
    blocks: Sequence[DependenceBlock],
    adjacency: np.ndarray,
    effective_sample_size: float,
) -> list[int]:
    """Find the columns whose dependence in the rows differs from that of `blocks`.

    Parameters
    ----------
    columns
        The columns, on rows of equal weight.
    blocks
        The blocks of the input model.
    adjacency
        The (columns, columns) adjacency matrix of the dependence that was detected in the rows.
    effective_sample_size
        The number of independent draws to which the rows are equivalent.

    Returns
    -------
    list of int
        The columns whose declared copula is rejected, or that depend on a column of another block.
    """
    is_unmodeled_edge = adjacency.copy()
    is_rejected = np.zeros(len(columns), dtype=bool)
    for block in blocks:
        indices = list(block.column_indices)
        is_unmodeled_edge[np.ix_(indices, indices)] = False
        if block.declared_correlation is not None:
            block_columns = [columns[index] for index in indices]
            is_rejected[indices] = not is_sample_of_gaussian_copula(
                block_columns, block.declared_correlation, effective_sample_size
            )
    return np.flatnonzero(is_rejected | is_unmodeled_edge.any(axis=1)).tolist()


def find_compositional_columns(columns: Sequence[Column], block: DependenceBlock) -> list[int]:
    """Find the columns of an empirical block that are nonnegative and have a constant sum.

    Parameters
    ----------
    columns
        All columns of the design.
    block
        One block. Its binary and categorical columns are not considered.

    Returns
    -------
    list of int
        Indices into `columns` of the parts of the composition. Empty if there is none.
    """
    if block.kind != "rows":
        return []
    candidate_indices = [
        index
        for index in block.column_indices
        if np.count_nonzero(columns[index].counts) > 2
        and columns[index].kind != "categorical"
        and columns[index].value_range[0] >= 0
    ]
    if len(candidate_indices) < 2:
        return []

    rows = subsample_rows(columns[0].cells.size)
    values = np.array([columns[index].values[rows] for index in candidate_indices]).T
    coefficients = np.linalg.lstsq(values / values.max(axis=0), np.ones(rows.size))[0]
    is_part = coefficients > MIN_PART_COEFFICIENT
    if is_part.sum() < 2:
        return []
    parts = values[:, is_part]
    has_constant_sum = parts.sum(axis=1).std() < MAX_RELATIVE_TOTAL_STD * parts.std(axis=0).max()
    return np.array(candidate_indices)[is_part].tolist() if has_constant_sum else []

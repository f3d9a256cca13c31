"""The decision on the dependence blocks, from the detected and the declared dependence."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from salib_kernel.data.design import Column, DependenceBlock
from salib_kernel.distributions.replicates import InconclusiveCorrelation
from salib_kernel.errors import InputError, format_names
from salib_kernel.input_model.copula_fitting import (
    MIN_VALUE_EIGENVALUE,
    compute_min_value_eigenvalue,
    has_few_ties,
)
from salib_kernel.input_model.correlations import add_named_inputs, get_named_mask
from salib_kernel.input_model.coverage import require_joint_coverage
from salib_kernel.input_model.dependence import detect_dependence
from salib_kernel.input_model.dependence_blocks import (
    apply_declared_correlations,
    assemble_correlation_matrix,
    find_mismatched_correlations,
    fit_dependence_blocks,
    list_empirical_block_columns,
)
from salib_kernel.input_model.dependence_graph import (
    DependenceGraph,
    build_empty_adjacency,
    find_connected_components,
)
from salib_kernel.input_model.model import InputModel, ResolutionSettings


def resolve_dependence(model: InputModel, settings: ResolutionSettings) -> InputModel:
    """Fit blocks to the dependence in the rows, and then apply the declared correlations.

    Parameters
    ----------
    model
        The input model with its marginal distributions.
    settings
        The user's options, and what is known about how the rows were generated.

    Returns
    -------
    InputModel
        `model` with its dependence blocks, and its inconclusive and mismatched correlations.
    """
    sample_size = model.sample_weights.effective_sample_size
    columns = [column.select_rows(model.sample_weights.resampled_rows) for column in model.columns]
    graph = _build_dependence_graph(columns, model, settings)

    # With law="declared", a declared input has no dependence except what is declared.
    declared = _build_declared_matrix(columns, settings)
    if settings.law == "declared":
        is_estimated = ~get_named_mask(declared)
    else:
        is_estimated = np.ones(len(columns), dtype=bool)
    adjacency = graph.adjacency & np.outer(is_estimated, is_estimated)
    blocks = fit_dependence_blocks(columns, adjacency, sample_size, settings.selection_indices)

    if settings.independent is None:
        # Rows that are not a sample of an input's distribution establish its dependence only if a
        # copula describes them. Otherwise the input is treated as declared to be independent.
        empirical_indices = list_empirical_block_columns(blocks)
        detached_indices = [i for i in empirical_indices if i in model.mismatched_marginals]
        declared = add_named_inputs(declared, detached_indices)
    blocks = apply_declared_correlations(blocks, declared)

    mismatched_correlations = find_mismatched_correlations(
        columns, blocks, graph.adjacency, sample_size
    )
    mismatched_indices = {*mismatched_correlations, *model.mismatched_marginals}
    _require_block_coverage(
        model.columns, blocks, graph.adjacency, mismatched_indices, settings.uses_surrogate
    )

    candidates = [
        *graph.inconclusive_correlations,
        *_list_possibly_spurious_correlations(blocks, model.mismatched_marginals),
    ]
    inconclusive_correlations = [
        pair
        for pair in candidates
        if is_estimated[list(pair.indices)].all() and np.isnan(declared[pair.indices])
    ]
    return replace(
        model,
        dependence_blocks=blocks,
        inconclusive_correlations=inconclusive_correlations,
        mismatched_correlations=mismatched_correlations,
    )


def override_dependence(
    model: InputModel, changed_indices: Collection[int], declared: np.ndarray | None
) -> InputModel:
    """Check that the blocks allow new marginals, and impose new declared correlations.

    Parameters
    ----------
    model
        The input model with its new marginals and its old blocks.
    changed_indices
        The columns whose marginals are new.
    declared
        The (columns, columns) declared correlation matrix, or None if it has not changed.

    Returns
    -------
    InputModel
        In which every column that `declared` names counts as having mismatched correlations.
    """
    blocks = list(model.dependence_blocks)
    for block in blocks:
        _require_unconstrained_marginals(model.columns, block, changed_indices)
    named_indices = []
    if declared is not None:
        blocks = apply_declared_correlations(blocks, declared)
        named_indices = np.flatnonzero(get_named_mask(declared)).tolist()

    column_count = len(model.columns)
    old_correlations = assemble_correlation_matrix(model.dependence_blocks, column_count)
    old_adjacency = old_correlations != np.eye(column_count)
    mismatched_indices = {*changed_indices, *named_indices}
    _require_block_coverage(
        model.columns, blocks, old_adjacency, mismatched_indices, uses_surrogate=True
    )

    inconclusive_correlations = [
        pair for pair in model.inconclusive_correlations if set(pair.indices) - set(named_indices)
    ]
    return replace(
        model,
        dependence_blocks=blocks,
        inconclusive_correlations=inconclusive_correlations,
        mismatched_correlations=[*model.mismatched_correlations, *named_indices],
    )


def _build_dependence_graph(
    columns: Sequence[Column], model: InputModel, settings: ResolutionSettings
) -> DependenceGraph:
    """Return the graph that the option `independent` asserts, or else the one that tests detect.

    Columns whose values a design set are not tested. The columns on which the selection of the rows
    depended are all joined.
    """
    adjacency = build_empty_adjacency(len(columns))
    if settings.independent is False:
        return DependenceGraph(~np.eye(len(columns), dtype=bool))
    if settings.independent is not None:
        return DependenceGraph(adjacency)

    design = settings.experimental_design
    untested_names = frozenset() if design is None or design.is_sample else design.factor_names
    tested_indices = [
        index
        for index, column in enumerate(columns)
        if column.name not in untested_names
        and (
            column.matches_distribution
            or (index in model.mismatched_marginals and column.design_levels is None)
        )
    ]
    tested_columns = [columns[index] for index in tested_indices]
    subgraph = detect_dependence(tested_columns, model.sample_weights.effective_sample_size)

    adjacency[np.ix_(tested_indices, tested_indices)] = subgraph.adjacency
    adjacency[np.ix_(settings.selection_indices, settings.selection_indices)] = True
    np.fill_diagonal(adjacency, False)
    inconclusive_correlations = [
        pair.renumber_inputs(tested_indices) for pair in subgraph.inconclusive_correlations
    ]
    return DependenceGraph(adjacency, inconclusive_correlations)


def _build_declared_matrix(columns: Sequence[Column], settings: ResolutionSettings) -> np.ndarray:
    """Return the declared correlation matrix, which is all NaN if nothing is declared.

    With law="declared" and no option `independent`, it also names every declared column.
    """
    declared = settings.declared_correlations
    if declared is None:
        declared = np.full((len(columns), len(columns)), np.nan)
    if settings.law == "declared" and settings.independent is None:
        declared_indices = [index for index, column in enumerate(columns) if column.is_declared]
        declared = add_named_inputs(declared, declared_indices)
    return declared


def _list_possibly_spurious_correlations(
    blocks: Sequence[DependenceBlock], mismatched_indices: Collection[int]
) -> list[InconclusiveCorrelation]:
    """List the fitted correlations of the columns with mismatched marginals, with 0 as alternative.

    Such a correlation may result from the way in which the rows were chosen.
    """
    return [
        InconclusiveCorrelation((i, j), 0.0)
        for block in blocks
        if block.fitted_copula is not None
        for i, j in combinations(block.column_indices, 2)
        if i in mismatched_indices or j in mismatched_indices
    ]


def _require_block_coverage(
    columns: Sequence[Column],
    blocks: Sequence[DependenceBlock],
    observed_adjacency: np.ndarray,
    mismatched_indices: Collection[int],
    uses_surrogate: bool,
) -> None:
    """Raise `InputError` unless the rows cover each dependent set that has a mismatched column.

    A set is dependent if `observed_adjacency` or `blocks` connects it. The direct estimator cannot
    reweight such a set at all.
    """
    correlations = assemble_correlation_matrix(blocks, len(columns))
    modeled_adjacency = correlations != np.eye(len(columns))
    for indices in find_connected_components(observed_adjacency | modeled_adjacency):
        if not any(index in mismatched_indices for index in indices):
            continue
        dependent_columns = [columns[index] for index in indices]
        if not uses_surrogate:
            names = [column.name for column in dependent_columns]
            raise InputError(
                f'method="direct" reweights each input separately, but {names} are dependent, in '
                'the rows or in the declared distribution. Use method="auto", or law="sample".'
            )
        require_joint_coverage(dependent_columns, correlations[np.ix_(indices, indices)])


def _require_unconstrained_marginals(
    columns: Sequence[Column], block: DependenceBlock, changed_indices: Collection[int]
) -> None:
    """Raise `InputError` if a changed column of an empirical block cannot change alone.

    It cannot if the block has a linear constraint, or if the column has many ties.
    """
    if block.kind != "rows":
        return
    block_columns = [columns[index] for index in block.column_indices]
    for index in block.column_indices:
        if index not in changed_indices:
            continue
        is_collinear = compute_min_value_eigenvalue(block_columns) < MIN_VALUE_EIGENVALUE
        if is_collinear or not has_few_ties(columns[index]):
            names = format_names([column.name for column in block_columns])
            raise InputError(
                f"Input {columns[index].name!r} is constrained by the other inputs among {names}, "
                "so its distribution cannot change alone. Give the rows weights for the new "
                "distribution, or add runs in which it varies independently."
            )

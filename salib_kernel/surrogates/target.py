"""The joint distribution of a design and its replicates, in terms of the surrogate's inputs.

A design numbers its columns as the table does. The surrogate's inputs are in a canonical order, and
their categorical levels are renumbered.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from salib_kernel.data.design import FOLD_COUNT, DependenceBlock
from salib_kernel.distributions.blocks import (
    Block,
    IndependentMarginal,
    JointDistribution,
)
from salib_kernel.distributions.copula import BlockLayout, CopulaPosterior
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.empirical import EmpiricalJoint
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.replicates import (
    DistributionReplicates,
    build_correlation_replicates,
    build_half_sample_replicates,
)
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.inputs import get_input_values

# The most rows in an empirical block. More would exceed the number of points drawn from it.
MAX_EMPIRICAL_ROWS = 1 << 15


def build_joint_distribution(training: TrainingData) -> JointDistribution:
    """Build the point estimate of the distribution of `training.design`."""
    blocks = [
        _build_dependent_block(training, dependence)
        for dependence in training.design.dependence_blocks
    ]
    dependent_inputs = {index for block in blocks for index in block.input_indices}
    for index, surrogate_input in enumerate(training.inputs):
        if index not in dependent_inputs:
            blocks.append(IndependentMarginal((index,), surrogate_input.distribution))
    blocks.sort(key=lambda block: block.input_indices)
    return JointDistribution(len(training.inputs), blocks)


def iter_distribution_replicates(
    training: TrainingData, distribution: JointDistribution, draw_count: int
) -> Iterator[DistributionReplicates]:
    """Yield replicates for each independent source of error in the input distribution.

    Parameters
    ----------
    training
        The inputs and the design.
    distribution
        The result of `build_joint_distribution(training)`.
    draw_count
        The number of posterior draws, at most `DRAW_COUNT`.

    Yields
    ------
    DistributionReplicates
        Those of the following that apply: posterior draws of the estimated marginals and copulas,
        half-samples of the empirical blocks, and the inconclusive correlations.
    """
    posterior_draws = _sample_posterior_replicates(training, distribution, draw_count)
    if posterior_draws is not None:
        yield posterior_draws

    half_samples = build_half_sample_replicates(distribution, min_cluster_count=2 * FOLD_COUNT)
    if half_samples is not None:
        yield half_samples

    input_by_column = np.argsort(training.column_order).tolist()
    correlations = []
    for column_pair in training.design.inconclusive_correlations:
        pair = column_pair.renumber_inputs(input_by_column)
        sign = _compute_level_signs(training, pair.indices).prod()
        correlations.append(pair._replace(correlation=float(sign * pair.correlation)))
    correlated = build_correlation_replicates(distribution, correlations)
    if correlated is not None:
        yield correlated


def build_block_layout(training: TrainingData, dependence: DependenceBlock) -> BlockLayout:
    """Map the design columns of `dependence` to the surrogate's inputs."""
    unsorted_indices = np.argsort(training.column_order)[list(dependence.column_indices)]
    input_indices = tuple(sorted(unsorted_indices.tolist()))
    signs = _compute_level_signs(training, input_indices)
    return BlockLayout(input_indices, np.argsort(unsorted_indices), signs)


def _compute_level_signs(training: TrainingData, input_indices: tuple[int, ...]) -> np.ndarray:
    """Return -1 for each binary input whose two levels the surrogate swaps, and otherwise 1."""
    signs = []
    for index in input_indices:
        level_codes = training.inputs[index].level_codes
        is_swapped = level_codes is not None and level_codes[0] != 0
        signs.append(-1 if is_swapped else 1)
    return np.array(signs)


def _build_dependent_block(training: TrainingData, dependence: DependenceBlock) -> Block:
    """Build a block from its fitted copula, or else its declared correlation, or else its rows."""
    layout = build_block_layout(training, dependence)
    marginals = [training.inputs[index].distribution for index in layout.input_indices]
    if dependence.fitted_copula is not None:
        return dependence.fitted_copula.build_block(layout, marginals)
    if dependence.declared_correlation is not None:
        correlation = layout.convert_correlation(dependence.declared_correlation)
        return EllipticalCopula(correlation).build_block(layout.input_indices, marginals)
    return _build_empirical_block(training, layout.input_indices)


def _build_empirical_block(
    training: TrainingData, input_indices: tuple[int, ...]
) -> EmpiricalJoint:
    """Build a block from the first `MAX_EMPIRICAL_ROWS` rows that have a positive weight."""
    design = training.design
    inputs = [training.inputs[index] for index in input_indices]
    row_indices = training.ordering.row_order
    if design.sample_weights is not None:
        row_indices = row_indices[design.sample_weights[row_indices] > 0]
    row_indices = row_indices[:MAX_EMPIRICAL_ROWS]
    weights = None if design.sample_weights is None else design.sample_weights[row_indices]

    values = np.array(get_input_values(inputs, row_indices), float)
    declared_marginals = []
    for position, surrogate_input in enumerate(inputs):
        marginal = surrogate_input.distribution
        if not surrogate_input.column.matches_distribution:
            values[position] = _map_quantiles(values[position], weights, marginal)
        declared_marginals.append(marginal if surrogate_input.column.is_declared else None)

    if design.clusterings:
        clusters, _ = pd.factorize(design.clusterings[0][row_indices])
    else:
        clusters = np.arange(row_indices.size)
    kinds = [surrogate_input.kind for surrogate_input in inputs]
    return EmpiricalJoint(input_indices, kinds, values, clusters, declared_marginals, weights)


def _map_quantiles(
    values: np.ndarray, weights: np.ndarray | None, marginal: DiscretizedDistribution
) -> np.ndarray:
    """Replace `values` by the quantiles of `marginal` at their weighted ranks."""
    order = np.argsort(values, kind="stable")
    sorted_weights = np.ones(values.size) if weights is None else weights[order]
    ranks = (np.cumsum(sorted_weights) - sorted_weights / 2) / sorted_weights.sum()
    quantiles = np.empty(values.size)
    quantiles[order] = marginal.compute_quantiles(ranks)
    return quantiles


def _sample_posterior_replicates(
    training: TrainingData, distribution: JointDistribution, draw_count: int
) -> DistributionReplicates | None:
    """Draw all estimated marginals and copulas jointly, or return None if there are none."""
    copulas: dict[tuple[int, ...], tuple[CopulaPosterior, BlockLayout]] = {}
    for dependence in training.design.dependence_blocks:
        if dependence.fitted_copula is not None:
            layout = build_block_layout(training, dependence)
            copulas[layout.input_indices] = (dependence.fitted_copula, layout)

    draws_by_block = []
    has_posterior = False
    for block in distribution.blocks:
        block_draws = _sample_block(training, block, copulas.get(block.input_indices), draw_count)
        if block_draws is None:
            block_draws = [block] * draw_count
        else:
            has_posterior = True
        draws_by_block.append(block_draws)
    if not has_posterior:
        return None
    return DistributionReplicates(
        [replace(distribution, blocks=blocks) for blocks in zip(*draws_by_block, strict=True)]
    )


def _sample_block(
    training: TrainingData,
    block: Block,
    fitted_copula: tuple[CopulaPosterior, BlockLayout] | None,
    draw_count: int,
) -> list[Block] | None:
    """Draw the marginals and the copula of one block from their posteriors.

    Parameters
    ----------
    training
        The inputs and the design.
    block
        The point estimate of the block.
    fitted_copula
        The posterior of its copula and its layout, or None if the copula is known.
    draw_count
        The number of draws.

    Returns
    -------
    list of Block, or None
        None if the block is empirical, is not an input of the surrogate, or is fully known.
    """
    if block.marginals is None or block.input_indices[0] >= len(training.inputs):
        return None
    draws_by_input = [
        training.inputs[index].sample_distributions(index) for index in block.input_indices
    ]
    if fitted_copula is None and not any(draws_by_input):
        return None
    marginal_draws = [
        [
            estimate if draws is None else draws[draw_index]
            for estimate, draws in zip(block.marginals, draws_by_input, strict=True)
        ]
        for draw_index in range(draw_count)
    ]
    if fitted_copula is None:
        return [block.replace_marginals(marginals) for marginals in marginal_draws]

    posterior, layout = fitted_copula
    rng = np.random.default_rng(block.input_indices)
    block_draws = posterior.sample_blocks(layout, marginal_draws, rng)
    # If the copula only just passed its test, up to half of the draws are the empirical block.
    empirical_count = int(draw_count * posterior.misspecification_probability / 2)
    if empirical_count:
        empirical_block = _build_empirical_block(training, block.input_indices)
        block_draws[-empirical_count:] = [empirical_block] * empirical_count
    return block_draws

"""Perturbations of a joint distribution, which measure the error from estimating it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.correlation import make_positive_definite
from salib_kernel.distributions.elliptical import EllipticalCopula
from salib_kernel.distributions.marginal import DiscretizedDistribution

# The number of half-samples. Each costs a nearest-neighbor search for every set of inputs.
HALF_SAMPLE_COUNT = 10
# Half-samples are taken from about this many rows. With more, their differences would be lost in
# the Monte Carlo error of the few points that are drawn from them.
SUBSAMPLE_ROW_COUNT = 160
# The most inconclusive correlations that are tried. Each costs one replicate.
MAX_INCONCLUSIVE_CORRELATIONS = 8
# The effect of an inconclusive correlation is worth this many standard errors.
CRITICAL_VALUE = 2.0


class InconclusiveCorrelation(NamedTuple):
    """A dependence that is neither established nor ruled out, for which intervals must allow.

    Pairs of independent inputs whose values have the same magnitudes are one hypothesis.

    Attributes
    ----------
    indices
        Those of the two inputs.
    correlation
        The plausible correlation of their normal scores that is farthest from the modeled one.
    tail_index
        The reciprocal of the degrees of freedom of their Student copula: 0 for the Gaussian one.
    """

    indices: tuple[int, int]
    correlation: float
    tail_index: float = 0.0

    def renumber_inputs(self, new_indices: Sequence[int]) -> Self:
        """Replace each index i by `new_indices[i]`, and put the smaller one first."""
        first_index, second_index = sorted(new_indices[index] for index in self.indices)
        return self._replace(indices=(first_index, second_index))


@dataclass(frozen=True, eq=False)
class DistributionReplicates:
    """Replicates of the input distribution, for one source of error.

    The standard error of an estimate is `scale` times its root mean square deviation over
    `distributions`.

    Attributes
    ----------
    distributions
        The replicates. A block that the source does not affect is the same object in all of them.
    scale
        The factor that converts the deviation to a standard error.
    is_centered
        Whether deviations are from the mean over the replicates, or else from the estimate.
    is_one_sided
        Whether each replicate is a separate alternative, which can cause an error only in its own
        direction. `scale` then serves where a standard error is required.
    """

    distributions: list[JointDistribution]
    scale: float = 1.0
    is_centered: bool = False
    is_one_sided: bool = False


def build_half_sample_replicates(
    distribution: JointDistribution, min_cluster_count: int
) -> DistributionReplicates | None:
    """Replicate the empirical blocks on random halves of their clusters.

    A long block is first subsampled. The scale then converts the subsample's standard error to that
    of all the clusters.

    Parameters
    ----------
    distribution
        A distribution whose empirical blocks all have the same rows.
    min_cluster_count
        The smallest number of clusters in the subsample.

    Returns
    -------
    DistributionReplicates or None
        None if no block is empirical.
    """
    blocks = distribution.blocks
    clusters = next((block.clusters for block in blocks if block.clusters is not None), None)
    if clusters is None:
        return None
    labels = np.unique(clusters)
    cluster_count = max(round(labels.size * SUBSAMPLE_ROW_COUNT / clusters.size), min_cluster_count)
    subsample_labels = labels[:cluster_count]
    row_indices = np.flatnonzero(np.isin(clusters, subsample_labels))
    if subsample_labels.size < labels.size:
        blocks = [block.select_rows(row_indices) for block in blocks]

    rng = np.random.default_rng(0)
    replicates = []
    for _ in range(HALF_SAMPLE_COUNT):
        selected_labels = rng.permutation(subsample_labels)[: subsample_labels.size // 2]
        is_selected = np.isin(clusters[row_indices], selected_labels)
        half_blocks = [block.downweight_other_rows(is_selected) for block in blocks]
        replicates.append(replace(distribution, blocks=half_blocks))
    scale = (subsample_labels.size / labels.size) ** 0.5
    return DistributionReplicates(replicates, scale, is_centered=True)


def build_correlation_replicates(
    distribution: JointDistribution, inconclusive_correlations: Iterable[InconclusiveCorrelation]
) -> DistributionReplicates | None:
    """Build one replicate for each of the strongest correlations that the rows leave inconclusive.

    The scale makes the standard error the root sum of squares of their effects, divided by
    `CRITICAL_VALUE`.

    Parameters
    ----------
    distribution
        The point estimate of the distribution.
    inconclusive_correlations
        The alternatives, by input index.

    Returns
    -------
    DistributionReplicates or None
        None if no correlation can be set.
    """
    # Rounding lets the input indices, and not rounding error, break ties.
    pairs = sorted(
        inconclusive_correlations,
        key=lambda pair: (-round(abs(pair.correlation), 9), pair.indices),
    )
    block_by_input = {
        index: block for block in distribution.blocks for index in block.input_indices
    }
    hypotheses: dict[tuple[bool, float, float], list[InconclusiveCorrelation]] = {}
    for pair in pairs:
        i, j = pair.indices
        is_modeled = block_by_input.get(i) is block_by_input.get(j)
        key = (True, i, j) if is_modeled else (False, abs(pair.correlation), pair.tail_index)
        hypotheses.setdefault(key, []).append(pair)
    replicates = []
    for hypothesis in list(hypotheses.values())[:MAX_INCONCLUSIVE_CORRELATIONS]:
        replicate = replace_correlations(distribution, hypothesis)
        if replicate is not None:
            replicates.append(replicate)
    if not replicates:
        return None
    scale = len(replicates) ** 0.5 / CRITICAL_VALUE
    return DistributionReplicates(replicates, scale, is_one_sided=True)


def replace_correlations(
    distribution: JointDistribution, pairs: Sequence[InconclusiveCorrelation]
) -> JointDistribution | None:
    """Merge the blocks of some inputs into one Student or Gaussian copula with new correlations.

    If the inputs are in one block with a non-Gaussian copula, that copula is replaced. A pair is
    skipped if either input is in no block, in an empirical block, or in any other such block.

    Parameters
    ----------
    distribution
        The point estimate of the distribution.
    pairs
        The new correlations, which all have the same tail index.

    Returns
    -------
    JointDistribution or None
        None if every pair is skipped.
    """
    blocks = distribution.select_blocks({*pair.indices for pair in pairs}).blocks
    usable_inputs = {
        *block.input_indices
        for block in blocks
        if block.gaussian_correlation is not None
        or (block.marginals is not None and len(blocks) == 1 and len(block.input_indices) == 2)
    }
    pairs = [pair for pair in pairs if usable_inputs.issuperset(pair.indices)]
    if not pairs:
        return None
    merged_blocks = distribution.select_blocks({*pair.indices for pair in pairs}).blocks
    input_indices: list[int] = []
    marginals: list[DiscretizedDistribution] = []
    matrices = []
    for block in merged_blocks:
        correlation = block.gaussian_correlation
        matrices.append(np.eye(2) if correlation is None else correlation)
        input_indices.extend(block.input_indices)
        marginals.extend(block.marginals or ())

    matrix = linalg.block_diag(*matrices)
    position_by_input = {index: position for position, index in enumerate(input_indices)}
    for pair in pairs:
        positions = [position_by_input[index] for index in pair.indices]
        matrix[positions, positions[::-1]] = pair.correlation
    degrees_of_freedom = 1 / pairs[0].tail_index if pairs[0].tail_index else np.inf
    order = np.argsort(input_indices)
    copula = EllipticalCopula(
        make_positive_definite(matrix[np.ix_(order, order)]), degrees_of_freedom
    )
    new_block = copula.build_block(
        tuple(sorted(input_indices)), [marginals[position] for position in order]
    )
    blocks = [block for block in distribution.blocks if block not in merged_blocks]
    blocks.append(new_block)
    return replace(distribution, blocks=sorted(blocks, key=lambda block: block.input_indices))

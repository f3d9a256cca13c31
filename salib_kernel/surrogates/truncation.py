"""A fit under its input distribution restricted to a region, as `where=` requests."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from salib_kernel.data.design import DependenceBlock, Design
from salib_kernel.data.standardization import StandardizedOutputs, standardize_outputs
from salib_kernel.data.weights import compute_effective_fraction
from salib_kernel.distributions.blocks import Block, IndependentMarginal, JointDistribution
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.distributions.replicates import DistributionReplicates
from salib_kernel.distributions.truncated import (
    AcceptedSamples,
    CoupledEmpiricalJoint,
    RegionReplicates,
    TruncatedJoint,
)
from salib_kernel.input_model.table import MIN_ROW_COUNT
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.inputs import SurrogateInput
from salib_kernel.surrogates.region_rows import RegionRows, select_design_rows
from salib_kernel.surrogates.target_distribution import TargetDistribution

# The spread over a few small subsamples gives the Monte Carlo error of all the accepted points.
SUBSAMPLE_COUNT = 6
MAX_SUBSAMPLE_SIZE = 128
# Replicates that change a smaller fraction of the points add too little error to be worth the time.
MIN_CHANGED_FRACTION = 0.002


@dataclass(frozen=True, eq=False)
class Truncation:
    """The restriction of a design's distribution to a region.

    Attributes
    ----------
    original_design
        The design with the unrestricted distribution.
    truncated_design
        The result of `truncate_design`.
    rows
        Where the rows of the design lie.
    get_accepted_samples
        Returns points of the region, in the order and encoding of the inputs that it is given.
    """

    original_design: Design
    truncated_design: Design
    rows: RegionRows
    get_accepted_samples: Callable[[Sequence[SurrogateInput]], AcceptedSamples]

    def apply(self, fit: SurrogateFit, row_mask: np.ndarray | None = None) -> SurrogateFit:
        """Return `fit`, whose target is the original distribution, under the truncated one.

        `row_mask` selects the rows of `fit`, if it does not have them all.
        """
        design = self.truncated_design
        data = replace(fit.target.data, design=design)
        accepted = self.get_accepted_samples(data.inputs)
        weights = design.importance_weights
        if weights is not None and row_mask is not None:
            weights = weights[row_mask] / weights[row_mask].mean()
        design = replace(select_design_rows(design, row_mask), importance_weights=weights)
        return fit.with_target(TruncatedTarget(replace(data, design=design), fit.target, accepted))

    def select_sample(self, y: StandardizedOutputs) -> tuple[Design, StandardizedOutputs]:
        """Return the rows that are a weighted sample of the region, and `y` standardized on them.

        If there is no such sample, they are all the rows, with no weights that would make them one.
        """
        weights = self.truncated_design.importance_weights
        if weights is None:
            return self.truncated_design, y
        design = select_design_rows(replace(self.truncated_design, weights=weights), weights > 0)
        design = replace(design, is_represented_by_rows=True)
        return design, standardize_outputs(y.values[weights > 0], design)


@dataclass(frozen=True, eq=False)
class TruncatedTarget(TargetDistribution):
    """The distribution `original`, with the restricted inputs drawn from `accepted` instead."""

    original: TargetDistribution
    accepted: AcceptedSamples

    @cached_property
    def joint(self) -> JointDistribution:
        """The point estimate of the truncated distribution."""
        block_type = partial(TruncatedJoint, accepted=self.accepted)
        block = self._build_block(block_type, self.accepted.points)
        return _substitute_block(self.original.joint, block)

    @cached_property
    def replicates(self) -> list[DistributionReplicates]:
        """Replicates of the unrestricted blocks, and then those of the region."""
        return [*self._list_unrestricted_replicates(), *self._list_region_replicates()]

    def _list_unrestricted_replicates(self) -> list[DistributionReplicates]:
        """Return the original replicates, each with the truncated block put in."""
        (block,) = self.joint.select_blocks(self.accepted.input_indices).blocks
        restricted_inputs = list(block.input_indices)
        sources = []
        for source in self.original.replicates:
            # A replicate with an inconclusive correlation may join a restricted input to another.
            distributions = [
                _substitute_block(distribution, block)
                for distribution in source.distributions
                if distribution.select_blocks(restricted_inputs).input_indices == restricted_inputs
            ]
            if distributions:
                sources.append(replace(source, distributions=distributions))
        return sources

    def _list_region_replicates(self) -> list[DistributionReplicates]:
        """Return the replicates for the Monte Carlo error, and for the error of the region."""
        points = self.accepted.points
        subsample_size = min(MAX_SUBSAMPLE_SIZE, points.shape[1] // SUBSAMPLE_COUNT)
        subsamples = RegionReplicates(
            scale=(subsample_size / points.shape[1]) ** 0.5,
            samples=np.split(
                points[:, : SUBSAMPLE_COUNT * subsample_size], SUBSAMPLE_COUNT, axis=1
            ),
        )
        sources = []
        for scale, samples in [subsamples, *self.accepted.replicates]:
            changed_fractions = np.mean([sample != samples[0] for sample in samples], axis=(0, 2))
            if changed_fractions[list(self.accepted.input_indices)].max() <= MIN_CHANGED_FRACTION:
                continue
            distributions = [
                _substitute_block(self.joint, self._build_block(CoupledEmpiricalJoint, sample))
                for sample in samples
            ]
            sources.append(DistributionReplicates(distributions, scale, is_centered=True))
        return sources

    def _build_block(self, block_type: Callable[..., Block], points: np.ndarray) -> Block:
        """Return the empirical distribution of the restricted inputs among `points`."""
        input_indices = sorted(self.accepted.input_indices)
        values = points[input_indices]
        if len(input_indices) == 1:
            levels, counts = np.unique(values, return_counts=True)
            marginal = DiscretizedDistribution.from_masses(levels, counts)
            return IndependentMarginal(tuple(input_indices), marginal)
        kinds = [self.inputs[index].kind for index in input_indices]
        cluster_labels = np.arange(points.shape[1])
        declared_marginals: Sequence[None] = [None] * len(input_indices)
        return block_type(tuple(input_indices), kinds, values, cluster_labels, declared_marginals)


def truncate_design(
    design: Design, column_names: Collection[str], acceptance: np.ndarray
) -> Design:
    """Return `design` with the columns `column_names` in one dependence block, which is the last.

    The block also takes in every column that depends on one of those. `acceptance`, of shape
    (rows,), is the probability that each row is in the region. It weights the rows to the truncated
    distribution, so that the kernel check can use them.
    """
    restricted_columns = {
        index for index, column in enumerate(design.columns) if column.name in column_names
    }
    other_blocks = []
    for block in design.dependence_blocks:
        if restricted_columns.isdisjoint(block.column_indices):
            other_blocks.append(block)
        else:
            restricted_columns.update(block.column_indices)
    truncated_block = DependenceBlock(tuple(sorted(restricted_columns)))
    return replace(
        design,
        dependence_blocks=(*other_blocks, truncated_block),
        is_random_sample=False,
        is_represented_by_rows=False,
        importance_weights=_weight_rows(design, acceptance),
    )


def _weight_rows(design: Design, acceptance: np.ndarray) -> np.ndarray | None:
    """Multiply the weights of the rows by `acceptance`, or return None if too few rows remain."""
    if design.is_represented_by_rows:
        weights = design.get_row_weights(slice(None)) * acceptance
    elif design.importance_weights is not None:
        weights = design.importance_weights * acceptance
    else:
        return None
    effective_row_count = compute_effective_fraction(weights) * weights.size
    return weights / weights.mean() if effective_row_count >= MIN_ROW_COUNT else None


def _substitute_block(distribution: JointDistribution, block: Block) -> JointDistribution:
    """Return `distribution` with `block` in place of the blocks that hold its inputs."""
    other_blocks = [
        other for other in distribution.blocks if other.input_indices[0] not in block.input_indices
    ]
    blocks = sorted([block, *other_blocks], key=lambda entry: entry.input_indices)
    return replace(distribution, blocks=blocks)

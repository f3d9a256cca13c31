"""The input distribution under which a surrogate is integrated, and its sampling error."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from salib_kernel.data.design import Design
from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.replicates import DistributionReplicates
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.inputs import SurrogateInput
from salib_kernel.surrogates.target import build_joint_distribution, iter_distribution_replicates

# Posterior draws of an estimated input distribution. Each costs one low-resolution integration.
DISTRIBUTION_REPLICATE_COUNT = 16


@dataclass(frozen=True, eq=False)
class TargetDistribution:
    """The joint distribution of a design, with its inputs in the surrogate's order.

    Attributes
    ----------
    data
        The surrogate's training data, with the design that holds this distribution. It is the
        training data itself unless the distribution has changed since the fit.
    """

    data: TrainingData

    @property
    def design(self) -> Design:
        """The columns, with their marginal distributions and dependence blocks."""
        return self.data.design

    @property
    def inputs(self) -> list[SurrogateInput]:
        """The inputs in the surrogate's order, each with its marginal distribution."""
        return self.data.inputs

    @cached_property
    def joint(self) -> JointDistribution:
        """The point estimate of the distribution."""
        return build_joint_distribution(self.data)

    @cached_property
    def replicates(self) -> list[DistributionReplicates]:
        """One set of replicates for each source of error. Empty for a declared distribution."""
        return list(
            iter_distribution_replicates(self.data, self.joint, DISTRIBUTION_REPLICATE_COUNT)
        )

    def select_blocks(self, input_indices: Collection[int]) -> JointDistribution:
        """Marginalize to `input_indices`, and the inputs that depend on them in any replicate.

        Every replicate then marginalizes to the same inputs, so that it can be integrated on the
        same points and with the same importance sampler.
        """
        distributions = [self.joint]
        for source in self.replicates:
            distributions.extend(source.distributions)
        selected_inputs = set(input_indices)
        while True:
            dependent_inputs = {
                *distribution.select_blocks(selected_inputs).input_indices
                for distribution in distributions
            }
            if dependent_inputs <= selected_inputs:
                return self.joint.select_blocks(selected_inputs)
            selected_inputs |= dependent_inputs

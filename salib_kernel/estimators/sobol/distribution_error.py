"""How Sobol' indices change over the replicates of an estimated input distribution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.estimators.anova.components import VarianceComponents
from salib_kernel.estimators.monte_carlo.quadrature import (
    LOW_RESOLUTION_BUDGET,
    IndexRequest,
    Quadrature,
)
from salib_kernel.estimators.sobol.marginal_uncertainty import compute_components_under_draws
from salib_kernel.estimators.sobol.separation import build_quadrature
from salib_kernel.inference.estimates import (
    DistributionReplicateValues,
    ReplicateValues,
    evaluate_distribution_replicates,
)
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import FunctionBatch
from salib_kernel.surrogates.target_distribution import DISTRIBUTION_REPLICATE_COUNT

# The replicates of the distribution share the budget of one low-resolution integration.
BUDGET_PER_REPLICATE = LOW_RESOLUTION_BUDGET / DISTRIBUTION_REPLICATE_COUNT


def iter_distribution_replicates(
    fit: SurrogateFit,
    mean_functions: FunctionBatch,
    projection: FunctionBatch,
    request: IndexRequest,
    to_values: Callable[[VarianceComponents], ReplicateValues],
) -> Iterator[DistributionReplicateValues]:
    """Yield the values of the indices under each source of error in the target distribution.

    The effect of an independent input's marginal has a closed form. That of any other block is
    integrated with common random numbers.

    Parameters
    ----------
    fit
        The surrogate and its target distribution.
    mean_functions, projection
        The surrogate's prediction, and its projection on the orthonormal basis.
    request
        The indices to compute.
    to_values
        Converts variance components to indices and moments.
    """
    estimated_inputs = {
        index
        for index in fit.orthonormal_inputs
        if fit.target.inputs[index].column.posterior is not None
    }
    if estimated_inputs:
        components = compute_components_under_draws(
            fit.target.data, projection.expansion, estimated_inputs
        )
        values = to_values(components.pool_components() if request.layout is None else components)
        yield DistributionReplicateValues(
            replicates={name: array[..., 1:] for name, array in values.items()},
            baseline={name: array[..., :1] for name, array in values.items()},
        )

    integrator = _ChangeIntegrator(fit, mean_functions, projection, request, to_values)
    for changes in evaluate_distribution_replicates(fit, integrator.compute_changes):
        if any(array.any() for array in changes.replicates.values()):
            yield replace(
                changes,
                replicates=integrator.add_baseline(changes.replicates),
                baseline=integrator.add_baseline(changes.baseline),
            )


@dataclass(frozen=True, eq=False)
class _ChangeIntegrator:
    """Integrates the change of the indices when some blocks of the distribution are replaced.

    Only the replaced blocks are sampled, on the same points with and without the replacement. The
    fields are the parameters of `iter_distribution_replicates`.
    """

    fit: SurrogateFit
    mean_functions: FunctionBatch
    projection: FunctionBatch
    request: IndexRequest
    to_values: Callable[[VarianceComponents], ReplicateValues]
    # For each set of replaced inputs: its quadrature, and the values under the point estimate.
    _baselines: dict[frozenset[int], tuple[Quadrature, ReplicateValues]] = field(
        default_factory=dict
    )

    def compute_changes(self, distribution: JointDistribution) -> ReplicateValues:
        """Return the values under `distribution`, less those under the point estimate."""
        point_blocks = self.fit.distribution.blocks
        # The closed form has covered the marginals of these blocks.
        orthonormal_blocks = {
            block.input_indices: block
            for block in point_blocks
            if block.input_indices[0] in self.fit.orthonormal_inputs
        }
        blocks = [
            orthonormal_blocks.get(block.input_indices, block) for block in distribution.blocks
        ]
        replaced_inputs = frozenset(
            index for block in blocks if block not in point_blocks for index in block.input_indices
        )
        if replaced_inputs.isdisjoint(self.projection.input_indices):
            return self._zero_changes
        quadrature, baseline = self._get_baseline(replaced_inputs)
        sampled_inputs = quadrature.distribution.input_indices
        sampled = replace(distribution, blocks=blocks).select_blocks(sampled_inputs)
        values = self.to_values(quadrature.integrate_low_resolution(sampled, BUDGET_PER_REPLICATE))
        return {name: values[name] - baseline[name] for name in values}

    def add_baseline(self, changes: ReplicateValues) -> ReplicateValues:
        """Convert `changes` to values, which a nonlinear transform needs. Any baseline will do."""
        _, baseline = next(iter(self._baselines.values()))
        return {name: baseline[name] + changes[name] for name in changes}

    def _get_baseline(self, replaced_inputs: frozenset[int]) -> tuple[Quadrature, ReplicateValues]:
        if replaced_inputs not in self._baselines:
            request = replace(self.request, shapley=False)
            quadrature = build_quadrature(self.fit, self.projection, request, replaced_inputs)
            is_projection_slower = self.mean_functions.cost < self.projection.cost
            if quadrature.exact_components is None and is_projection_slower:
                quadrature = build_quadrature(
                    self.fit, self.mean_functions, request, replaced_inputs
                )
            components = quadrature.integrate_low_resolution(None, BUDGET_PER_REPLICATE)
            self._baselines[replaced_inputs] = (quadrature, self.to_values(components))
        return self._baselines[replaced_inputs]

    @cached_property
    def _zero_changes(self) -> ReplicateValues:
        """Zeros in the shapes of the values."""
        quadrature = build_quadrature(self.fit, self.projection * 0, self.request)
        values = self.to_values(quadrature.integrate_low_resolution())
        return {name: 0 * array for name, array in values.items()}

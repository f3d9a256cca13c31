"""The expected gains, EVPPI and EVPI under one input distribution, by nested integration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.monte_carlo.averaging import ExpansionAverager
from salib_kernel.estimators.monte_carlo.joint_noise import JointNoise
from salib_kernel.estimators.value_of_information.components import ComponentSimulator
from salib_kernel.estimators.value_of_information.gains import RelativeGains
from salib_kernel.inference.estimates import ReplicateValues

# The limit on the number of points over which the unobserved inputs are averaged.
MAX_INNER_POINT_COUNT = 256
# The number of operations that it takes to draw one input of a point.
SAMPLING_COST_PER_INPUT = 30


class SampleBudget(NamedTuple):
    """The resolution of the integration.

    Attributes
    ----------
    node_count
        The most values that a single observed input takes.
    point_count
        The number of points that a set of several observed inputs takes.
    outcome_count
        The number of points for the expected gains, and of simulated outcomes.
    operation_count
        The operations for averaging over the unobserved inputs. Half of them go to the single
        inputs, and half to the sets of several.
    min_inner_count
        The least number of points in that average, whatever they cost.
    """

    node_count: int
    point_count: int
    outcome_count: int
    operation_count: float
    min_inner_count: int = 8


class _ObservationSample(NamedTuple):
    """A sample of the components' expected values, given what is observed.

    Attributes
    ----------
    deviations
        Shape (components, replicates, points). The differences from the unconditional means.
    mass
        Shape (points,). The probability of each point.
    includes_interactions
        Whether more than a single input is observed.
    """

    deviations: np.ndarray
    mass: np.ndarray
    includes_interactions: bool


@dataclass(frozen=True, eq=False)
class DecisionIntegrator:
    """Integrates the quantities of `estimate_decision_values` for some replicates of the fits.

    Attributes
    ----------
    offset
        Shape (cases, options). The constant term of the gains.
    sign
        The gains are `sign` times the benefits.
    input_sets
        The input indices that are observed for each EVPPI.
    noise
        That of the components that differ between the options.
    reference_options
        Shape (cases,). The option from which shortfalls are measured. By default it is the best
        one in the first replicate.
    """

    offset: np.ndarray
    sign: float
    input_sets: Sequence[Sequence[int]]
    noise: JointNoise
    reference_options: np.ndarray | None = None

    def integrate_values(
        self,
        simulators: Sequence[ComponentSimulator],
        distribution: JointDistribution,
        budget: SampleBudget,
        *,
        includes_undetected: bool = False,
    ) -> ReplicateValues:
        """Integrate every quantity under `distribution`.

        Parameters
        ----------
        simulators
            One for each component, with equally many replicates.
        distribution
            The joint distribution of the inputs.
        budget
            The resolution.
        includes_undetected
            Whether to compute "undetected_value", which is otherwise 0.

        Returns
        -------
        dict
            "expected", "shortfall" and "chance_best" have shape (options, cases, replicates).
            "information_value" has shape (sets + 1, cases, replicates), with EVPI in its last row.
            "undetected_value" is its increase by effects that the fits may have missed.
        """
        averager = ExpansionAverager(distribution)
        component_means = np.array(
            [
                simulator.compute_conditional_mean(averager, {}, budget.outcome_count)[:, 0]
                for simulator in simulators
            ]
        )
        weights = self.sign * np.array([simulator.component.weights for simulator in simulators])
        expected = self.offset.T[..., None] + np.einsum("kco,kr->ocr", weights, component_means)

        # A component that adds equally to every option has no bearing on the decision.
        has_contrast = [simulator.component.contrast.any() for simulator in simulators]
        simulators = list(compress(simulators, has_contrast))
        contrasts = self.sign * np.array([simulator.component.contrast for simulator in simulators])
        gains = RelativeGains(
            means=expected - expected.max(axis=0),
            contrasts=contrasts.reshape(-1, *self.offset.shape),
        )

        shape = (len(self.input_sets) + 1, *expected.shape[1:])
        information_values = np.zeros(shape)
        undetected_values = np.zeros(shape)

        def store_information_value(row: int, sample: _ObservationSample) -> None:
            deviations, mass, includes_interactions = sample
            information_values[row] = gains.compute_information_value(deviations, mass)
            if includes_undetected:
                scales = [
                    simulator.estimate_undetected_scale(includes_interactions)
                    for simulator in simulators
                ]
                perturbed_value = gains.compute_perturbed_value(deviations, mass, np.array(scales))
                undetected_values[row] = perturbed_value - information_values[row]

        for row, input_indices in enumerate(self.input_sets):
            if simulators and input_indices:
                sample = self._sample_conditional_means(simulators, averager, input_indices, budget)
                store_information_value(row, sample)
        outcomes = _sample_outcomes(
            simulators,
            self.noise,
            component_means[has_contrast],
            distribution,
            budget.outcome_count,
        )
        store_information_value(-1, outcomes)
        return {
            "expected": expected,
            "shortfall": self._compute_shortfalls(expected),
            "chance_best": gains.compute_best_probabilities(outcomes.deviations),
            "information_value": information_values,
            "undetected_value": undetected_values.clip(0),
        }

    def _compute_shortfalls(self, expected: np.ndarray) -> np.ndarray:
        """Subtract `expected`, of shape (options, cases, replicates), from the reference's."""
        reference_options = self.reference_options
        if reference_options is None:
            reference_options = expected[..., 0].argmax(axis=0)
        return expected[reference_options, np.arange(len(self.offset))] - expected

    def _sample_conditional_means(
        self,
        simulators: Sequence[ComponentSimulator],
        averager: ExpansionAverager,
        input_indices: Sequence[int],
        budget: SampleBudget,
    ) -> _ObservationSample:
        """Sample the inputs `input_indices`, and compute the components' means given them."""
        distribution = averager.distribution
        fixed_values, mass = _sample_observed_inputs(distribution, input_indices, budget)

        # The inner points are the largest power of two that this set's part of the budget allows.
        has_several_inputs = len(input_indices) > 1
        sharing_set_count = sum((len(other) > 1) == has_several_inputs for other in self.input_sets)
        function_cost = sum(simulator.simulator.functions.cost for simulator in simulators)
        point_cost = function_cost + SAMPLING_COST_PER_INPUT * distribution.input_count
        affordable_count = budget.operation_count / 2 / sharing_set_count / mass.size / point_cost
        power_of_two = 2 ** np.floor(np.log2(affordable_count))
        inner_count = int(np.clip(power_of_two, budget.min_inner_count, MAX_INNER_POINT_COUNT))

        conditional_means = [
            simulator.compute_conditional_mean(averager, fixed_values, inner_count)
            for simulator in simulators
        ]
        deviations = _center_sample(np.array(conditional_means), mass)
        return _ObservationSample(deviations, mass, includes_interactions=has_several_inputs)


def _sample_observed_inputs(
    distribution: JointDistribution, input_indices: Sequence[int], budget: SampleBudget
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Return the quadrature rule of the outer expectation, over the inputs `input_indices`.

    Returns
    -------
    values : dict of numpy.ndarray
        Shape (points,), by input index.
    mass : numpy.ndarray
        Shape (points,), with sum 1.
    """
    is_single_input = len(input_indices) == 1
    marginal = distribution.get_marginal(input_indices[0]) if is_single_input else None
    if marginal is not None:
        # Merge runs of the marginal's nodes, whose masses are small in the tails. That is where a
        # clear decision is reversed. The run length is odd, so that each run has a middle node.
        run_length = math.ceil(marginal.mass.size / budget.node_count) | 1
        mass = np.add.reduceat(marginal.mass, np.arange(0, marginal.mass.size, run_length))
        return {input_indices[0]: marginal.compute_quantiles(np.cumsum(mass) - mass / 2)}, mass

    blocks = distribution.select_blocks(input_indices)
    point_count = budget.node_count if is_single_input else budget.point_count
    points = next(iter_sobol_points(len(blocks.input_indices), point_count, seed=1))
    columns = blocks.transform_uniform(points).columns
    values = {index: columns[index] for index in input_indices}
    return values, np.full(point_count, 1 / point_count)


def _sample_outcomes(
    simulators: Sequence[ComponentSimulator],
    noise: JointNoise,
    means: np.ndarray,
    distribution: JointDistribution,
    point_count: int,
) -> _ObservationSample:
    """Simulate the components with their noise. `means` has shape (components, replicates)."""
    active_inputs = {*simulator.simulator.input_indices for simulator in simulators}
    blocks = distribution.select_blocks(active_inputs)
    # The last coordinates draw the noise.
    points = next(iter_sobol_points(len(blocks.input_indices) + noise.dimension, point_count))
    columns = blocks.transform_uniform(points).columns
    noise_uniforms = noise.sample_uniforms([columns] * len(simulators), points)
    draws = [
        simulator.simulate_outcomes(columns, uniforms)
        for simulator, uniforms in zip(simulators, noise_uniforms, strict=True)
    ]
    outcomes = np.reshape(draws, (*means.shape, point_count))  # also if there is no component

    mass = np.full(point_count, 1 / point_count)
    deviations = _center_sample(outcomes, mass)
    for index, simulator in enumerate(simulators):
        if simulator.simulator.output_type.has_point_mass:
            # Centering on the sample mean would shift the point mass.
            deviations[index] = outcomes[index] - means[index, :, None]
    return _ObservationSample(deviations, mass, includes_interactions=True)


def _center_sample(values: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """Subtract the weighted mean over the last axis, since the true mean is known more accurately.

    NaN in `values` marks a point of probability 0. It is left out of the mean, and becomes 0.
    """
    is_finite = np.isfinite(values)
    values = np.where(is_finite, values, 0)
    sample_means = (values @ mass) / (is_finite @ mass)
    return is_finite * (values - sample_means[..., None])

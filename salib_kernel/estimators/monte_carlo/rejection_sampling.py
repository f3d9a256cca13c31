r"""Rejection sampling of the inputs, given that some outputs lie in their ranges.

Draw candidates :math:`x_k` from the input distribution, simulate each output :math:`Y_c` there with
its noise, and accept the candidates that meet all conditions:

.. math:: A_k = \prod_c 1\{l_c \le Y_c(x_k) \le u_c\}, \qquad \hat P = \frac{1}{N} \sum_k A_k .

The accepted points are a sample of the conditional distribution, and :math:`\hat P` estimates the
probability of the region. Replicates of the surrogate and of the input distribution are applied to
the same Sobol' points (common random numbers).
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.distributions.truncated import AcceptedSamples, RegionReplicates
from salib_kernel.estimators.monte_carlo.candidates import (
    PILOT_SAMPLE_SIZE,
    RejectionSample,
    couple_samples,
)
from salib_kernel.estimators.monte_carlo.joint_noise import JointNoise, NoiseSource
from salib_kernel.estimators.monte_carlo.simulation import (
    OutputSimulator,
    OutputSimulators,
    align_replicates,
)
from salib_kernel.inference.estimates import (
    DistributionReplicateValues,
    build_estimates,
    concatenate_replicates,
    evaluate_distribution_replicates,
)
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.replicates import BOOTSTRAP_REPLICATES
from salib_kernel.inference.transforms import ProbabilityTransform
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.inputs import get_input_values

# The candidates that are tested at a time.
BATCH_SIZE = 1 << 12
# The accepted points that represent the region, and the limit on the batches that are tried.
MAIN_SAMPLE_SIZE = 1 << 14
MAX_MAIN_BATCHES = 1 << 10
# That limit for the pilot sample.
MAX_PILOT_BATCHES = 1 << 7
# The independent scramblings in the main sample. Sobol' points that are close in some inputs are
# far apart in the others, so nearest-neighbor donors from one sequence inflate a conditional
# variance by 14%. That bias is 1.5% with 8 scramblings, and at most about 0.5% with 32.
SCRAMBLING_COUNT = 32
# The replicates of the region for each source of error. Each needs a new nearest-neighbor search.
REGION_REPLICATE_COUNT = 10
# At this probability, a replicate still has a hundred points.
MIN_REGION_PROBABILITY = 2e-4
# A block keeps its own distribution if redrawing it rejects a smaller fraction of accepted points.
MIN_REJECTION_RATE = 0.005
# In standard deviations. An output that equals a bound, up to rounding, is within the range.
BOUND_TOLERANCE = 1e-6
# Smoothing a copula can hide this much of its effect on the probability, relative to what it shows.
MAX_DEPENDENCE_ATTENUATION = 0.25
# The most runs that are simulated at one row, and at all rows. Each row gets at least two.
MAX_RUNS_PER_ROW = 32
MAX_ROW_RUNS = 1 << 17

type Columns = list[np.ndarray]
type AcceptanceTest = Callable[[Columns, np.ndarray], np.ndarray]
"""Maps points and their uniform numbers to whether each is accepted, as (functions, points)."""


@dataclass(frozen=True, eq=False)
class OutputCondition:
    """The condition that one output lies in a closed range.

    Attributes
    ----------
    fit, column
        The output's surrogate, and its column in that.
    bounds
        Shape (2,). The lower and the upper bound on the standardized output.
    reencode
        Converts points from the encoding of the region's fit to that of `fit`.
    row_labels
        Shape (rows,). The label of the run in each row of `fit`.
    boundary_error
        The standard error of the boundary's position that the replicates of `fit` lack, as a change
        in the ranks of the inputs.
    """

    fit: SurrogateFit
    column: int
    bounds: np.ndarray
    reencode: Callable[[Columns], Columns]
    row_labels: np.ndarray
    boundary_error: float

    def get_simulator(self, *, replicates: bool) -> OutputSimulator:
        """Return the simulator of the output's `replicates`, or else of its point estimate."""
        return self._simulators.replicates if replicates else self._simulators.point_estimate

    def evaluate(
        self, columns: Columns, noise_uniforms: np.ndarray, *, replicates: bool
    ) -> np.ndarray:
        """Return whether each simulated output is in the range, with shape (functions, points).

        `columns` are in the encoding of `fit`.
        """
        simulator = self.get_simulator(replicates=replicates)
        y = simulator.simulate_outputs(columns, noise_uniforms)
        lower, upper = self.bounds
        return (lower - BOUND_TOLERANCE <= y) & (y <= upper + BOUND_TOLERANCE)

    @cached_property
    def _simulators(self) -> OutputSimulators:
        return OutputSimulator.from_fit_and_replicates(self.fit, self.column)


@dataclass(frozen=True, eq=False)
class ConditionedRegion:
    """The input distribution, conditioned on several outputs at once.

    A candidate takes one uniform number for each input, and then those of the conditions' joint
    noise.

    Attributes
    ----------
    fit
        Gives the unconditional distribution, its replicates, and the encoding of the points.
    conditions
        The conditions, which must all hold.
    """

    fit: SurrogateFit
    conditions: Sequence[OutputCondition]

    @cached_property
    def pilot_probability(self) -> float:
        """A cheap estimate of the probability of the region."""
        return self._pilot_sample.candidate_indices.size / self._pilot_sample.candidate_count

    def estimate_probability(self) -> Estimate:
        """Return the probability of the region and its error terms, with shape (1,)."""
        distribution_values = list(
            evaluate_distribution_replicates(
                self.fit, lambda distribution: self._repeat_pilot(distribution).acceptance_rates
            )
        )
        pilot_rate = self._pilot_sample.acceptance_rates
        for samples in self._perturbed_samples:
            rates = concatenate_replicates(sample.acceptance_rates for sample in samples)
            distribution_values.append(DistributionReplicateValues(rates, pilot_rate))
        attenuation = np.zeros(1)
        if self._joint_noise.copulas:
            independent_sample = self._retest_pilot(
                partial(self._evaluate_conditions, noise=self._joint_noise.to_independent())
            )
            independent_rate = independent_sample.acceptance_rates
            dependence_effect = pilot_rate["probability"] - independent_rate["probability"]
            attenuation = MAX_DEPENDENCE_ATTENUATION * dependence_effect[0]
        estimates = build_estimates(
            {"probability": ProbabilityTransform(is_near_one=self.pilot_probability > 0.5)},
            self._replicate_sample.acceptance_rates,
            distribution_values,
            iter([self._main_sample.acceptance_rates]),
        )
        estimate = estimates["probability"].add_bias_bounds(
            (-attenuation).clip(0), attenuation.clip(0)
        )
        sequence_indices = self._main_sample.candidate_indices % SCRAMBLING_COUNT
        accepted_counts = np.bincount(sequence_indices, minlength=SCRAMBLING_COUNT)
        count_se = np.sqrt(SCRAMBLING_COUNT * accepted_counts.var(ddof=1, keepdims=True))
        return replace(estimate, untransformed_se=count_se / self._main_sample.candidate_count)

    def simulate_rows(self) -> np.ndarray:
        """Return whether new runs at the rows of `fit` are accepted, with shape (runs, rows)."""
        rows = self.fit.training.ordering.row_order
        run_count = np.clip(MAX_ROW_RUNS // rows.size, 2, MAX_RUNS_PER_ROW)
        columns = get_input_values(self.fit.target.inputs, np.tile(rows, run_count))
        shape = (self._joint_noise.dimension, run_count * rows.size)
        is_accepted = self._evaluate_conditions(columns, np.random.default_rng(0).random(shape))
        return is_accepted.reshape(run_count, -1)[:, np.argsort(rows)]

    def sample_inputs(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `count` random points of the region, with shape (inputs, `count`)."""
        batches = (rng.random((self._dimensions, BATCH_SIZE)) for _ in itertools.count())
        return self._sample_region(self.fit.distribution, batches, count).points[:, :count]

    @cached_property
    def accepted_samples(self) -> AcceptedSamples:
        """A large sample of the region, and small coupled samples of its replicates."""
        pilot = self._pilot_sample
        # Evenly spaced over the posterior draws and the bootstrap replicates.
        function_indices = np.linspace(1, BOOTSTRAP_REPLICATES.stop - 1, REGION_REPLICATE_COUNT)
        surrogate_samples = [
            couple_samples(pilot, self._replicate_sample, function_index)
            for function_index in function_indices.astype(int)
        ]
        replicates = [RegionReplicates(1.0, surrogate_samples)]
        for source in self.fit.target.replicates:
            distribution_samples = [
                couple_samples(pilot, self._repeat_pilot(distribution), function_index=0)
                for distribution in source.distributions[:REGION_REPLICATE_COUNT]
            ]
            replicates.append(RegionReplicates(source.scale, distribution_samples))
        for samples in self._perturbed_samples:
            coupled = [couple_samples(pilot, sample, function_index=0) for sample in samples]
            replicates.append(RegionReplicates(1.0, coupled))

        points = self._main_sample.points
        permutation = np.random.default_rng(0).permutation(points.shape[1])
        return AcceptedSamples(
            input_indices=self._find_restricted_inputs(),
            points=points[:, permutation],
            replicates=replicates,
            propose=self._propose_points,
        )

    @property
    def _dimensions(self) -> int:
        """The number of uniform numbers for one candidate."""
        return self.fit.distribution.input_count + self._joint_noise.dimension

    @cached_property
    def _joint_noise(self) -> JointNoise:
        return JointNoise.fit(
            [NoiseSource(entry.fit, entry.column, entry.row_labels) for entry in self.conditions]
        )

    def _retest_pilot(self, test: AcceptanceTest) -> RejectionSample:
        """Return the sample that another `test` accepts from the pilot's candidates."""
        return self._sample_region(self.fit.distribution, self._iter_pilot_batches(), test=test)

    @cached_property
    def _perturbed_samples(self) -> list[list[RejectionSample]]:
        """Replicates of the pilot for the noise's dependence, and for the boundary's position."""
        rng = np.random.default_rng(0)
        sources: list[Iterable[AcceptanceTest]] = []
        if self._joint_noise.copulas:
            sources.append(
                partial(self._evaluate_conditions, noise=self._joint_noise.resample_rows(rng))
                for _ in range(REGION_REPLICATE_COUNT)
            )
        boundary_error = max(condition.boundary_error for condition in self.conditions)
        if boundary_error:
            shape = (REGION_REPLICATE_COUNT, self.fit.distribution.input_count, 2)
            coefficients = rng.choice([-boundary_error, boundary_error], shape)
            sources.append(partial(self._evaluate_displaced, entry) for entry in coefficients)
        return [list(map(self._retest_pilot, tests)) for tests in sources]

    def _evaluate_displaced(
        self, coefficients: np.ndarray, columns: Columns, uniform_samples: np.ndarray
    ) -> np.ndarray:
        """Evaluate the conditions with the rank u of each continuous input moved by a + b (2u - 1).

        That shifts and stretches the region. `coefficients` holds a and b, with shape (inputs, 2).
        """
        displaced = list(columns)
        for index, surrogate_input in enumerate(self.fit.target.inputs):
            if surrogate_input.kind == "continuous":
                marginal = surrogate_input.distribution
                shift, stretch = coefficients[index]
                ranks = marginal.compute_ranks(columns[index])
                ranks += shift + stretch * (2 * ranks - 1)
                displaced[index] = np.interp(ranks, marginal.ranks, marginal.nodes)
        return self._evaluate_conditions(displaced, uniform_samples)

    @cached_property
    def _main_sample(self) -> RejectionSample:
        """The sample of the point estimate. Candidate k has the seed k % `SCRAMBLING_COUNT`."""
        sequences = [
            iter_sobol_points(self._dimensions, BATCH_SIZE // SCRAMBLING_COUNT, seed)
            for seed in range(SCRAMBLING_COUNT)
        ]
        batches = (
            np.stack([next(sequence) for sequence in sequences], axis=-1).reshape(-1, BATCH_SIZE)
            for _ in range(MAX_MAIN_BATCHES)
        )
        return self._sample_region(self.fit.distribution, batches, MAIN_SAMPLE_SIZE)

    @cached_property
    def _pilot_sample(self) -> RejectionSample:
        batches = self._iter_sobol_batches(MAX_PILOT_BATCHES)
        return self._sample_region(self.fit.distribution, batches, PILOT_SAMPLE_SIZE)

    @cached_property
    def _replicate_sample(self) -> RejectionSample:
        """The pilot's candidates, as the replicates of the surrogates accept them."""
        return self._retest_pilot(partial(self._evaluate_conditions, replicates=True))

    @cached_property
    def _pilots_by_distribution(self) -> dict[JointDistribution, RejectionSample]:
        return {self.fit.distribution: self._pilot_sample}

    def _repeat_pilot(self, distribution: JointDistribution) -> RejectionSample:
        """Return the sample that the pilot's uniform numbers give under `distribution`."""
        pilots = self._pilots_by_distribution
        if distribution not in pilots:
            pilots[distribution] = self._sample_region(distribution, self._iter_pilot_batches())
        return pilots[distribution]

    def _iter_sobol_batches(self, batch_count: int) -> Iterator[np.ndarray]:
        """Return the first batches of uniform numbers, each of shape (dimensions, `BATCH_SIZE`)."""
        return itertools.islice(iter_sobol_points(self._dimensions, BATCH_SIZE), batch_count)

    def _iter_pilot_batches(self) -> Iterator[np.ndarray]:
        """Return the batches of uniform numbers that the pilot sample used."""
        return self._iter_sobol_batches(self._pilot_sample.candidate_count // BATCH_SIZE)

    def _sample_region(
        self,
        distribution: JointDistribution,
        batches: Iterable[np.ndarray],
        target_size: float = np.inf,
        *,
        test: AcceptanceTest | None = None,
    ) -> RejectionSample:
        """Test whole `batches` of candidates, until at least `target_size` are accepted.

        The default `test` is that of the point estimate.
        """
        candidate_count = 0
        accepted_count = 0
        candidate_indices = []
        points = []
        acceptance_masks = []
        for uniform_samples in batches:
            columns = distribution.transform_uniform(uniform_samples).columns
            is_accepted = (test or self._evaluate_conditions)(columns, uniform_samples)
            accepted = np.flatnonzero(is_accepted.any(axis=0))
            candidate_indices.append(candidate_count + accepted)
            points.append(np.array(columns)[:, accepted])
            acceptance_masks.append(is_accepted[:, accepted])
            candidate_count += BATCH_SIZE
            accepted_count += accepted.size
            if accepted_count >= target_size:
                break
        return RejectionSample(
            candidate_count=candidate_count,
            candidate_indices=np.hstack(candidate_indices),
            points=np.hstack(points),
            is_accepted=np.hstack(acceptance_masks),
        )

    def _evaluate_conditions(
        self,
        columns: Columns,
        uniform_samples: np.ndarray,
        *,
        replicates: bool = False,
        noise: JointNoise | None = None,
    ) -> np.ndarray:
        """Return whether each point meets all conditions, with shape (functions, points).

        `noise` replaces the estimate of the joint noise.
        """
        alignments = align_replicates(
            [condition.get_simulator(replicates=replicates) for condition in self.conditions]
        )
        is_accepted = np.ones((1, uniform_samples.shape[1]), bool)
        encoded = [condition.reencode(columns) for condition in self.conditions]
        noise_uniforms = (noise or self._joint_noise).sample_uniforms(encoded, uniform_samples)
        for index, condition in enumerate(self.conditions):
            is_in_range = condition.evaluate(
                encoded[index], noise_uniforms[index], replicates=replicates
            )
            is_accepted = is_accepted & is_in_range[alignments[index]]
        return is_accepted

    def _propose_points(
        self, points: np.ndarray, fixed_inputs: list[int], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Redraw all but `fixed_inputs`, and test the result. See `truncated.ProposalFunction`."""
        distribution = self.fit.distribution
        uniform_samples = rng.random((self._dimensions, points.shape[1]))
        fixed_values = {index: points[index] for index in fixed_inputs}
        base_sample = distribution.transform_uniform(uniform_samples)
        candidates = np.array(distribution.sample_conditional(fixed_values, base_sample))
        is_possible = np.isfinite(candidates).all(axis=0)
        candidates = np.where(is_possible, candidates, points)
        is_accepted = self._evaluate_conditions(list(candidates), uniform_samples)[0]
        return candidates, is_possible & is_accepted

    def _find_restricted_inputs(self) -> list[int]:
        """Return the inputs of the blocks that the conditions depend on.

        Each block in turn is redrawn at the pilot's accepted points, with the noise held fixed. It
        counts if that changes the outcome at more than `MIN_REJECTION_RATE` of them.
        """
        distribution = self.fit.distribution
        batch_indices, offsets = np.divmod(self._pilot_sample.candidate_indices, BATCH_SIZE)
        uniform_samples = np.hstack(
            [
                batch[:, offsets[batch_indices == batch_index]]
                for batch_index, batch in enumerate(self._iter_pilot_batches())
            ]
        )
        rng = np.random.default_rng(0)
        sample_a = distribution.transform_uniform(uniform_samples)
        sample_b = distribution.transform_uniform(rng.random(uniform_samples.shape))
        was_accepted = self._evaluate_conditions(sample_a.columns, uniform_samples)

        restricted_inputs: list[int] = []
        for block in distribution.blocks:
            other_inputs = set(distribution.input_indices) - set(block.input_indices)
            columns = distribution.resample_conditional(sample_a, sample_b, other_inputs)
            is_accepted = self._evaluate_conditions(columns, uniform_samples)
            if np.mean(is_accepted != was_accepted) > MIN_REJECTION_RATE:
                restricted_inputs += block.input_indices
        return restricted_inputs

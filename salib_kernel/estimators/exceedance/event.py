"""The conditional probability of an exceedance event, given the inputs or some of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_conditional_mean
from salib_kernel.estimators.monte_carlo.importance import PILOT_SAMPLE_SIZE, EventSampler, Proposal
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.replicates import EXTRAPOLATION_REPLICATES
from salib_kernel.surrogates.functions import BasisCache, evaluate_in_blocks

# A conditional probability averages the other inputs over this many points.
INNER_POINT_COUNT = 1024
# The proposal for a curve of conditional probabilities is fitted at this many of its cases.
PROPOSAL_CASE_COUNT = 5


class EventScore(NamedTuple):
    """How close some points are to an event. Both arrays have shape (points,).

    Attributes
    ----------
    probability
        The conditional probability of the event, averaged over the functions f.
    margin
        The largest ``side * (f - threshold)`` of any function, which ranks points outside it.
    """

    probability: np.ndarray
    margin: np.ndarray


@dataclass(frozen=True, eq=False)
class ExceedanceEvent:
    """The event ``side * (Y - threshold) > 0``, for each function of a simulator.

    Attributes
    ----------
    simulator
        The surrogate or its replicates, with the noise.
    threshold
        On the scale of the standardized output.
    side
        1 or -1.
    """

    simulator: OutputSimulator
    threshold: float
    side: float

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the conditional probability at each point, with shape (functions, points)."""
        values = self.simulator.functions(columns, cache)
        return self._compute_probabilities(columns, cache, values)

    def score_points(self, columns: Sequence[np.ndarray]) -> EventScore:
        """Score the points `columns`, on all functions but the extrapolation replicates."""
        included = slice(EXTRAPOLATION_REPLICATES.start)

        def score_block(block: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
            values = self.simulator.functions(block, cache)
            probabilities = self._compute_probabilities(block, cache, values)[included]
            margins = -self.side * (np.float32(self.threshold) - values[included])
            return np.array([probabilities.mean(axis=0), margins.max(axis=0)])

        return EventScore(*evaluate_in_blocks(score_block, columns).astype(float))

    def fit_sampler(self, distribution: JointDistribution) -> EventSampler:
        """Fit an importance sampler of the event under `distribution`."""

        def score_uniform(uniform_samples: np.ndarray, _: np.ndarray) -> EventScore:
            return self.score_points(distribution.transform_uniform(uniform_samples).columns)

        # An extrapolation replicate may have its event anywhere, so it needs a defensive mixture.
        is_defensive = self.simulator.functions.count > EXTRAPOLATION_REPLICATES.start
        return EventSampler.fit(score_uniform, len(distribution.input_indices), is_defensive)

    def compute_conditional_probability(
        self, distribution: JointDistribution, fixed_values: Mapping[int, np.ndarray]
    ) -> np.ndarray:
        """Compute the probability of the event given some inputs, by importance sampling.

        Parameters
        ----------
        distribution
            The joint distribution of the inputs.
        fixed_values
            The values to condition on, of shape (cases,), by input index.

        Returns
        -------
        numpy.ndarray
            Shape (cases,), for the simulator's first function.
        """
        proposal = self.fit_conditional_proposal(distribution, fixed_values)
        probabilities = compute_conditional_mean(
            self, distribution, fixed_values, INNER_POINT_COUNT, proposal
        )
        return probabilities[0]

    def fit_conditional_proposal(
        self, distribution: JointDistribution, fixed_values: Mapping[int, np.ndarray]
    ) -> Proposal:
        """Fit a proposal for the other inputs that reaches the event at all `fixed_values`.

        It is a defensive mixture of the cross-entropy proposals at `PROPOSAL_CASE_COUNT` evenly
        spaced cases. The parameters are those of `compute_conditional_probability`.
        """

        def score_uniform(
            case_values: Mapping[int, np.ndarray], uniform_samples: np.ndarray, _: np.ndarray
        ) -> EventScore:
            sample = distribution.transform_uniform(uniform_samples)
            columns = distribution.sample_conditional(case_values, sample)
            return self.score_points([np.nan_to_num(column) for column in columns])

        dimension = len(distribution.input_indices)
        proposal = Proposal()
        for fraction in np.linspace(0, 1, PROPOSAL_CASE_COUNT):
            case_values = {
                index: np.full(PILOT_SAMPLE_SIZE, x[round(fraction * (x.size - 1))])
                for index, x in fixed_values.items()
            }
            proposal |= Proposal.fit_to_event(partial(score_uniform, case_values), dimension)
        return proposal.add_defensive_component()

    def _compute_probabilities(
        self, columns: Sequence[np.ndarray], cache: BasisCache, values: np.ndarray
    ) -> np.ndarray:
        """Return the probability that the functions' `values` plus noise lie in the event."""
        return self.simulator.noise.compute_exceedance_probability(
            columns, cache, values, self.threshold, self.side
        )

"""Importance sampling for rare events and long tails.

A joint distribution maps independent uniform numbers to inputs. The proposal acts on the normal
scores of those numbers, so one proposal serves any distribution and all of its replicates.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special
from scipy.cluster.vq import kmeans2

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.anova.components import VarianceComponents
from salib_kernel.estimators.monte_carlo.pick_freeze import Integrand, PickFreezeSample
from salib_kernel.surrogates.functions import ArrayMap, FunctionBatch, evaluate_in_blocks

# The points from which a proposal is fitted.
PILOT_SAMPLE_SIZE = 4096
# An event that this fraction of plain points reach needs no importance sampling.
MIN_PLAIN_SAMPLING_PROBABILITY = 0.02
# The cross-entropy method refits the proposal to this fraction of the points in each iteration.
ELITE_FRACTION = 0.1
MAX_CROSS_ENTROPY_ITERATIONS = 10
# The limit on the mixture components that are fitted to one sample.
MAX_CENTER_COUNT = 6
# A coordinate is shifted only if its moments differ from a standard normal's by this many standard
# errors. Shifting an input that plays no part makes the weights erratic.
MIN_SHIFT_Z_SCORE = 3.0

# The limit on the candidate points for one batch of an event.
MAX_CANDIDATE_COUNT = 1 << 18
# Points are thinned where the event's probability is below this fraction of its typical value
# within the event.
THINNING_RATIO = 0.1

# Plain sampling suffices if, in effect, this fraction of its points carry the variance. That
# corresponds to a kurtosis of about 30.
MIN_PLAIN_EFFECTIVE_FRACTION = 0.04
# The number of times that the proposal for a long tail is refitted.
TAIL_ITERATIONS = 3
# This fraction of the variance is added to the squared function, so that pairs also start near the
# mean.
TAIL_IMPORTANCE_OFFSET = 0.1

type EventScore = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Takes the two fields of a `WeightedSample`. Returns two arrays of shape (points,): the event's
probability at each point, and a performance function that increases towards the event."""


class WeightedSample(NamedTuple):
    """Points of a `Proposal`, whose weighted mean estimates a mean under the uniform distribution.

    Attributes
    ----------
    uniform_samples
        Shape (dimensions, points). The points, in the unit hypercube.
    importance_weights
        Shape (points,). The uniform density over that of the proposal. Its expectation is 1.
    """

    uniform_samples: np.ndarray
    importance_weights: np.ndarray


@dataclass(frozen=True, eq=False)
class Proposal:
    r"""An equally weighted mixture of K unit normal distributions of the normal scores z.

    With :math:`\varphi` the standard normal density, the mixture and its importance weight are

    .. math::

        q(z) = \frac{1}{K} \sum_k \varphi(z - c_k), \qquad
        w(z) = \frac{\varphi(z)}{q(z)} = \frac{K}{\sum_k \exp(c_k^T z - |c_k|^2 / 2)} .

    Attributes
    ----------
    centers
        Shape (K, dimensions). The means c, or None for plain sampling, where w = 1.
    """

    centers: np.ndarray | None = None

    @classmethod
    def fit_to_event(cls, score: EventScore, dimensions: int) -> Self:
        """Fit a proposal to a rare event by the multilevel cross-entropy method.

        Each iteration samples the current proposal. The elite points are the `ELITE_FRACTION` with
        the highest performance, and the new centers are fitted to them, weighted by w. Once that
        fraction of the points reach the event, a last fit weights every point by w times the
        event's probability there, which is the zero-variance density for an indicator.

        Parameters
        ----------
        score
            Defines the event.
        dimensions
            The number of uniform numbers that `score` takes for each point.

        Returns
        -------
        Proposal
            Plain sampling, if the event is common enough for it.
        """
        proposal = cls()
        pilot_points = _generate_pilot_points(dimensions, seed=1)
        for _ in range(MAX_CROSS_ENTROPY_ITERATIONS):
            uniform_samples, importance_weights = proposal.transform_uniform(pilot_points)
            probabilities, performance = score(uniform_samples, importance_weights)
            # Kish's effective sample size. For an indicator, it counts the points in the event.
            effective_size = probabilities.sum() ** 2 / (probabilities @ probabilities + 1e-300)
            hit_fraction = effective_size / PILOT_SAMPLE_SIZE
            if proposal.centers is None and hit_fraction >= MIN_PLAIN_SAMPLING_PROBABILITY:
                break
            has_reached_event = hit_fraction >= ELITE_FRACTION
            if has_reached_event:
                target = probabilities
            else:
                target = performance >= np.quantile(performance, 1 - ELITE_FRACTION)
            weights = target * importance_weights / (target @ importance_weights)
            proposal = cls(_fit_centers(uniform_samples, weights))
            if has_reached_event:
                break
        return proposal

    @classmethod
    def fit_to_quantile(cls, function: ArrayMap, dimensions: int, tail_probability: float) -> Self:
        """Fit a proposal to the event that `function` is in its upper tail.

        Parameters
        ----------
        function
            Maps uniform samples of shape (`dimensions`, points) to values of shape (points,).
        dimensions
            The number of uniform numbers for each point.
        tail_probability
            The probability of the tail. Each iteration estimates its quantile from weighted points.
        """

        def score_tail(
            uniform_samples: np.ndarray, importance_weights: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray]:
            values = function(uniform_samples)
            descending_order = np.argsort(-values)
            cumulative_weights = np.cumsum(importance_weights[descending_order])
            tail_indicator = np.zeros(values.size)
            tail_indicator[descending_order] = cumulative_weights <= tail_probability * values.size
            return tail_indicator, values

        return cls.fit_to_event(score_tail, dimensions)

    def transform_uniform(self, uniform_samples: np.ndarray) -> WeightedSample:
        """Map `uniform_samples`, of shape (dimensions + 1, points), to points of the proposal.

        The last row selects the mixture component.
        """
        centers = self.centers
        if centers is None:
            return WeightedSample(uniform_samples[:-1], np.ones(uniform_samples.shape[1]))
        component_indices = (uniform_samples[-1] * len(centers)).astype(np.intp)
        normal_scores = special.ndtri(uniform_samples[:-1]) + centers[component_indices].T
        log_ratios = centers @ normal_scores - (centers**2).sum(axis=1, keepdims=True) / 2
        max_log_ratios = log_ratios.max(axis=0)
        scaled_ratios = np.exp(log_ratios - max_log_ratios)
        importance_weights = np.exp(-max_log_ratios) / scaled_ratios.mean(axis=0)
        shifted_samples = special.ndtr(normal_scores).clip(1e-15, 1 - 1e-15)
        return WeightedSample(shifted_samples, importance_weights)

    def add_defensive_component(self) -> Proposal:
        """Return the mixture in which half of the points are plain, so that w is at most 2."""
        if self.centers is None:
            return self
        return self | Proposal(0 * self.centers)

    def __or__(self, other: Proposal) -> Proposal:
        """Return the mixture with the centers of both. Plain sampling contributes none."""
        centers = [proposal.centers for proposal in (self, other) if proposal.centers is not None]
        return Proposal(np.vstack(centers) if centers else None)


@dataclass(frozen=True, eq=False)
class EventSampler:
    """Pick-freeze sampling for functions that are the conditional probability p(x) of an event.

    A pair contributes nothing if p is 0 at both points, so pairs start only where it is not. A
    candidate from the `proposal` is accepted with the probability

        a(x) = min(1, p(x) / `thinning_threshold`),

    for the largest p of the functions, and its weight is divided by a(x). `PickFreezeSample`
    accounts for the pairs that would start outside the event and end inside it.

    Attributes
    ----------
    proposal
        The distribution of the candidates.
    thinning_threshold
        The value of p from which every candidate is accepted.
    acceptance_rate
        The mean of a(x) over a pilot sample of candidates.
    """

    proposal: Proposal
    thinning_threshold: float
    acceptance_rate: float

    @classmethod
    def fit(cls, score: EventScore, dimensions: int, defensive: bool = False) -> Self:
        """Fit the sampler to an event.

        Parameters
        ----------
        score, dimensions
            As in `Proposal.fit_to_event`.
        defensive
            Whether half of the candidates are plain, for events that `score` does not describe.
        """
        proposal = Proposal.fit_to_event(score, dimensions)
        if defensive:
            proposal = proposal.add_defensive_component()
        pilot_points = _generate_pilot_points(dimensions, seed=2)
        uniform_samples, weights = proposal.transform_uniform(pilot_points)
        probabilities, _ = score(uniform_samples, weights)
        probabilities = probabilities.astype(float)
        # The mean of p given the event is E[p**2] / E[p].
        second_moment = weights @ probabilities**2
        first_moment = weights @ probabilities
        threshold = THINNING_RATIO * second_moment / (first_moment + 1e-300) + 1e-30
        acceptance_rate = float(np.minimum(probabilities / threshold, 1).mean())
        return cls(proposal, threshold, acceptance_rate)

    def compute_importance(self, probabilities: np.ndarray) -> np.ndarray:
        """Return a(x), of shape (points,), from p(x), of shape (functions, points)."""
        return np.minimum(probabilities.max(axis=0) / np.float32(self.thinning_threshold), 1)

    def iter_samples(
        self, integrand: Integrand, distribution: JointDistribution, point_count: int
    ) -> Iterator[PickFreezeSample]:
        """Yield consecutive batches of about `point_count` accepted pairs, without end."""
        dimensions = len(distribution.input_indices)
        required_count = point_count / (self.acceptance_rate or 1)
        candidate_count = min(2 ** round(np.log2(required_count)), MAX_CANDIDATE_COUNT)
        batches = iter_sobol_points(2 * dimensions + 2, candidate_count)
        for batch_index, sobol_points in enumerate(batches):
            uniform_a, weights = self.proposal.transform_uniform(sobol_points[: dimensions + 1])
            uniform_b = sobol_points[dimensions + 1 : -1]
            columns = distribution.transform_uniform(uniform_a).columns
            acceptance = self.compute_importance(evaluate_in_blocks(integrand.features, columns))
            accepted = np.flatnonzero(sobol_points[-1] < acceptance)
            if accepted.size:
                weights = weights[accepted] / acceptance[accepted] / candidate_count
            else:
                # A sample cannot be empty, so it has one point of weight 0.
                accepted = np.zeros(1, np.intp)
                weights = np.zeros(1)
            yield PickFreezeSample(
                integrand,
                distribution,
                np.array([uniform_a[:, accepted], uniform_b[:, accepted]]),
                batch_index,
                importance_weights=weights,
                importance_function=self.compute_importance,
            )

    def add_residual_variance(
        self, components: VarianceComponents, sample: PickFreezeSample
    ) -> VarianceComponents:
        """Return `components` with the Bernoulli variance of the indicator, E[p (1 - p)]."""
        probabilities = sample.feature_values
        bernoulli_variance = (probabilities * (1 - probabilities)) @ sample.weights
        return replace(components, residual_variance=bernoulli_variance)


@dataclass(frozen=True, eq=False)
class TailSampler:
    """Pick-freeze sampling for standardized functions f whose variance lies in a long tail.

    Pairs start from a `proposal` that approximates the input density times

        a(x) = f(x)**2 + `TAIL_IMPORTANCE_OFFSET`,

    where the square is averaged over the functions.
    """

    proposal: Proposal

    @classmethod
    def fit(cls, functions: FunctionBatch, distribution: JointDistribution) -> Self | None:
        """Fit the proposal by the cross-entropy method. Return None if plain sampling suffices."""
        proposal = Proposal()
        pilot_points = _generate_pilot_points(len(distribution.input_indices), seed=1)
        for iteration in range(TAIL_ITERATIONS):
            uniform_samples, importance_weights = proposal.transform_uniform(pilot_points)
            values = functions.evaluate(distribution.transform_uniform(uniform_samples).columns)
            weights = cls.compute_importance(values) * importance_weights
            # Kish's effective fraction of the points is mean(weights)**2 / mean(weights**2).
            min_squared_mean = MIN_PLAIN_EFFECTIVE_FRACTION * np.mean(weights**2)
            if iteration == 0 and weights.mean() ** 2 >= min_squared_mean:
                return None
            centers = _fit_centers(uniform_samples, weights / weights.sum())
            proposal = Proposal(centers).add_defensive_component()
        return cls(proposal)

    @staticmethod
    def compute_importance(values: np.ndarray) -> np.ndarray:
        """Return a(x), of shape (points,), from f(x), of shape (functions, points)."""
        return np.mean(values**2, axis=0) + np.float32(TAIL_IMPORTANCE_OFFSET)

    def iter_samples(
        self, integrand: Integrand, distribution: JointDistribution, point_count: int
    ) -> Iterator[PickFreezeSample]:
        """Yield consecutive batches of `point_count` pairs, without end."""
        dimensions = len(distribution.input_indices)
        batches = iter_sobol_points(2 * dimensions + 1, point_count)
        for batch_index, sobol_points in enumerate(batches):
            uniform_a, weights = self.proposal.transform_uniform(sobol_points[: dimensions + 1])
            uniform_b = sobol_points[dimensions + 1 :]
            yield PickFreezeSample(
                integrand,
                distribution,
                np.array([uniform_a, uniform_b]),
                batch_index,
                importance_weights=weights / point_count,
                importance_function=self.compute_importance,
            )

    def add_residual_variance(
        self, components: VarianceComponents, sample: PickFreezeSample
    ) -> VarianceComponents:
        """Return `components` unchanged: a regression function does not determine its noise."""
        return components


def _generate_pilot_points(dimensions: int, seed: int) -> np.ndarray:
    """Return Sobol' points for a proposal, of shape (`dimensions` + 1, `PILOT_SAMPLE_SIZE`)."""
    return next(iter_sobol_points(dimensions + 1, PILOT_SAMPLE_SIZE, seed=seed))


def _fit_centers(uniform_samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit mixture centers to weighted points, by resampling and k-means on their normal scores.

    Parameters
    ----------
    uniform_samples
        Shape (dimensions, points).
    weights
        Shape (points,). They sum to 1.

    Returns
    -------
    ndarray of shape (centers, dimensions)
        It is 0 in each coordinate whose mean is not significantly different from 0, and whose mean
        square is not significantly above 1.
    """
    resample_size = weights.size // 4
    resampled_indices = np.random.default_rng(0).choice(weights.size, resample_size, p=weights)
    normal_scores = special.ndtri(uniform_samples[:, resampled_indices].T)

    # The variance of a mean has a term for the weights, and a term for the resampling.
    tolerance = MIN_SHIFT_Z_SCORE * np.sqrt(weights @ weights + 1 / resample_size)
    is_shifted = np.abs(normal_scores.mean(axis=0)) > tolerance
    is_dispersed = np.mean(normal_scores**2, axis=0) > 1 + 2 * tolerance
    active_scores = normal_scores * (is_shifted | is_dispersed)

    center_count = min(MAX_CENTER_COUNT, len(np.unique(active_scores, axis=0)))
    centers, _ = kmeans2(active_scores, center_count, minit="++", seed=0, missing="warn")
    return centers

r"""The boxes of an event, with their density and coverage.

With the conditional probability :math:`\pi(x)` of the event, a box B has the density and coverage

.. math:: \frac{E[1_B(X) \pi(X)]}{E[1_B(X)]}, \qquad \frac{E[1_B(X) \pi(X)]}{E[\pi(X)]}

Boxes are sought on the mean of :math:`\pi` over the surrogate's replicates, so that they avoid the
parts of the input space where the runs leave the event in doubt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.exceedance.event import EventScore
from salib_kernel.estimators.monte_carlo.importance import Proposal
from salib_kernel.estimators.regions.boxes import (
    BinnedInput,
    BinnedSample,
    Box,
    find_points_in_boxes,
)
from salib_kernel.estimators.regions.event_model import EventModel
from salib_kernel.estimators.regions.row_evidence import add_selection_bias, check_estimates
from salib_kernel.estimators.regions.search import search_boxes
from salib_kernel.estimators.regions.smoothing import BlockSmoother, list_block_smoothers
from salib_kernel.inference.estimates import (
    ReplicateValues,
    build_estimates,
    evaluate_distribution_replicates,
)
from salib_kernel.inference.intervals import Estimate
from salib_kernel.inference.kernel_check import CheckedEstimates
from salib_kernel.inference.replicates import EXTRAPOLATION_REPLICATES
from salib_kernel.inference.transforms import ArcsineTransform, ProbabilityTransform
from salib_kernel.surrogates.functions import evaluate_in_blocks
from salib_kernel.surrogates.inputs import get_input_values

# The points of the search. An event that is sampled plainly has at least 2% of them, or 330.
SEARCH_POINT_COUNT = 1 << 14
# The points of each batch of the point estimate, and of each replicate of the distribution.
BATCH_POINT_COUNT = 1 << 12
MAX_BATCH_COUNT = 32
# The densities that are tried in turn if no box has the required one, until the boxes have
# `SUFFICIENT_COVERAGE`.
FALLBACK_DENSITIES = (0.8, 0.6, 0.4, 0.2, 0.1, 0.05, 0.02, 0.01)
SUFFICIENT_COVERAGE = 0.5
# A box is kept if its density is above the event's probability by this many standard errors, and is
# not as far below the required density.
SELECTION_CRITICAL_VALUE = 2.0


class Regions(NamedTuple):
    """The boxes of one event.

    Attributes
    ----------
    boxes
        In the order of discovery.
    min_density
        The density that was required of them, or NaN if there are none.
    checked
        `density` and `coverage`, of shape (boxes + 1, 1) with the union last, and `probability`.
    is_inside
        Shape (boxes + 1, rows). Whether each run is in each box, and in their union.
    """

    boxes: Sequence[Box]
    min_density: float
    checked: CheckedEstimates
    is_inside: np.ndarray


class _EvaluatedPoints(NamedTuple):
    """Points with their importance `weights`, and the event's `probabilities` by function."""

    columns: list[np.ndarray]
    weights: np.ndarray
    probabilities: np.ndarray

    def integrate_boxes(self, boxes: Sequence[Box]) -> ReplicateValues:
        """Return `density`, `coverage` and `probability`, each as (..., 1, functions)."""
        box_weights = find_points_in_boxes(boxes, self.columns) * self.weights
        box_event_masses = box_weights @ self.probabilities.T
        event_masses = self.weights @ self.probabilities.T
        values = {
            "density": box_event_masses / (box_weights.sum(axis=1, keepdims=True) + 1e-300),
            "coverage": box_event_masses / (event_masses + 1e-300),
            "probability": event_masses / self.weights.sum(),
        }
        return {name: value[..., None, :] for name, value in values.items()}


@dataclass(frozen=True, eq=False)
class _EventIntegrator:
    """An event's `model`, the `proposal` that samples it, and the `smoothers` of its blocks."""

    model: EventModel
    proposal: Proposal
    smoothers: Sequence[BlockSmoother]

    @classmethod
    def from_model(cls, model: EventModel) -> Self:
        """Fit an importance sampler, if the event is rare."""
        distribution = model.distribution
        dimensions = len(distribution.input_indices)

        def score_uniform(uniform_samples: np.ndarray, _: np.ndarray) -> EventScore:
            columns = distribution.transform_uniform(uniform_samples).columns
            return model.point_estimate.score_points(columns)

        proposal = Proposal.fit_to_event(score_uniform, dimensions).add_defensive_component()
        return cls(model, proposal, list_block_smoothers(model.fit, distribution))

    @cached_property
    def points(self) -> _EvaluatedPoints:
        """The points of the search, with the probabilities of all the replicates."""
        batches = self._iter_points(self.model.distribution, SEARCH_POINT_COUNT, seed=0)
        columns, weights = next(batches)
        probabilities = evaluate_in_blocks(self.model.replicates, columns).astype(float)
        return _EvaluatedPoints(columns, weights, probabilities)

    def bin_points(self) -> BinnedSample:
        """Return the points, with the mean probability over the posterior and the bootstrap."""
        columns, weights, probabilities = self.points
        event_weights = weights * probabilities[: EXTRAPOLATION_REPLICATES.start].mean(axis=0)
        bin_weights = weights / weights.sum() + event_weights / (event_weights.sum() + 1e-300)
        inputs = {
            index: BinnedInput.from_values(
                columns[index],
                bin_weights,
                self.model.fit.target.inputs[index].kind == "categorical",
            )
            for index in sorted(self.model.input_indices)
        }
        return BinnedSample(inputs, weights, event_weights)

    def estimate_boxes(self, boxes: Sequence[Box]) -> dict[str, Estimate]:
        """Estimate `density`, `coverage` and `probability`, on other points than the search's."""
        distribution = self.model.distribution

        def integrate_under(replicate: JointDistribution) -> ReplicateValues:
            blocks = replicate.select_blocks(distribution.input_indices)
            return next(self._iter_batches(boxes, blocks))

        transforms = {
            "density": ArcsineTransform(),
            "coverage": ArcsineTransform(),
            "probability": ProbabilityTransform(),
        }
        return build_estimates(
            transforms,
            self.points.integrate_boxes(boxes),
            list(evaluate_distribution_replicates(self.model.fit, integrate_under)),
            islice(self._iter_batches(boxes, distribution), MAX_BATCH_COUNT),
        )

    def _iter_batches(
        self, boxes: Sequence[Box], distribution: JointDistribution
    ) -> Iterator[ReplicateValues]:
        """Yield the point estimates under `distribution`, on consecutive batches of points."""
        for columns, weights in self._iter_points(distribution, BATCH_POINT_COUNT, seed=3):
            probabilities = evaluate_in_blocks(self.model.point_estimate, columns)
            yield _EvaluatedPoints(columns, weights, probabilities).integrate_boxes(boxes)

    def _iter_points(
        self, distribution: JointDistribution, count: int, seed: int
    ) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
        """Yield batches of `count` smoothed points of `distribution`, with importance weights."""
        rng = np.random.default_rng(seed)
        for sobol_points in iter_sobol_points(len(distribution.input_indices) + 1, count, seed):
            uniform_samples, weights = self.proposal.transform_uniform(sobol_points)
            columns = distribution.transform_uniform(uniform_samples).columns
            for smoother in self.smoothers:
                columns = smoother.smooth_points(columns, rng)
            yield columns, weights


def estimate_regions(
    model: EventModel, is_event: np.ndarray, max_regions: int, min_density: float
) -> Regions:
    """Find the boxes of an event, estimate their measures, and check those against the runs.

    Parameters
    ----------
    model
        The conditional probability of the event.
    is_event
        Shape (rows,). Whether each run is in the event.
    max_regions, min_density
        As in `salib_kernel.find_regions`. If no box has `min_density`, the result holds those of
        one of `FALLBACK_DENSITIES`.
    """
    integrator = _EventIntegrator.from_model(model)
    sample = integrator.bin_points()
    boxes, min_density = _search_with_fallback(sample, max_regions, min_density)
    run_columns = get_input_values(model.fit.target.inputs, slice(None))
    score = np.array([np.nan])  # it includes the conflicts for which boxes are dropped
    while True:
        is_inside = find_points_in_boxes(boxes, run_columns)
        unchecked = add_selection_bias(
            integrator.estimate_boxes(boxes), model, boxes, is_inside, is_event
        )
        estimates, check_score = check_estimates(unchecked, model, is_inside, is_event)
        score = np.fmax(score, check_score)
        density = estimates["density"].compute_interval(SELECTION_CRITICAL_VALUE)
        probability = estimates["probability"].compute_interval(SELECTION_CRITICAL_VALUE).estimate
        is_supported = ((density.lower > probability) & (density.upper >= min_density))[:-1, 0]
        if is_supported.all():
            checked = CheckedEstimates(estimates, score)
            return Regions(boxes, min_density if boxes else np.nan, checked, is_inside)
        boxes = [boxes[position] for position in np.flatnonzero(is_supported)]


def _search_with_fallback(
    sample: BinnedSample, max_regions: int, min_density: float
) -> tuple[list[Box], float]:
    """Return the boxes of `min_density` or else of a lower density, and that density."""
    boxes = search_boxes(sample, max_regions, min_density)
    if boxes:
        return [sample.to_box(box) for box in boxes], min_density
    sufficient_mass = SUFFICIENT_COVERAGE * sample.event_weights.sum()
    for density in [value for value in FALLBACK_DENSITIES if value < min_density]:
        candidates = search_boxes(sample, max_regions, density)
        if not candidates:
            continue
        boxes = candidates
        min_density = density
        is_covered = np.any([sample.count_violations(box) == 0 for box in boxes], axis=0)
        if sample.event_weights @ is_covered >= sufficient_mass:
            break
    return [sample.to_box(box) for box in boxes], min_density

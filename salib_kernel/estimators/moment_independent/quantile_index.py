r"""The quantile-oriented sensitivity index, by nested quasi-Monte Carlo integration.

The quantile at the level :math:`\alpha` minimizes the expected pinball loss
:math:`\rho(r) = r (\alpha - 1[r < 0])`, as the mean minimizes the squared error. The index of the
inputs u is the fraction of that minimum which knowing them removes:

.. math:: Q_u = 1 - \frac{E \min_q E[\rho(Y - q) | X_u]}{\min_q E \rho(Y - q)}

The outer expectation is over a few values of :math:`X_u`, and at each of them the other inputs and
the noise are resampled. The denominator is averaged over the same inner samples without
conditioning, so that the errors of the two losses cancel.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from salib_kernel.distributions.blocks import JointDistribution, JointSample
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.moment_independent.output_block import Simulation
from salib_kernel.estimators.monte_carlo.importance import (
    MIN_PLAIN_SAMPLING_PROBABILITY,
    PILOT_SAMPLE_SIZE,
    Proposal,
)
from salib_kernel.inference.estimates import ReplicateValues

# The normal score of an input that is conditioned on is drawn with this standard deviation, since
# a few plain points would miss a long tail. Each of d inputs takes its d-th root.
OUTER_PROPOSAL_SCALE = 2.0


class NestedSampleSize(NamedTuple):
    """A batch has `outer_count` values of an input, and `inner_count` points at each of them."""

    outer_count: int
    inner_count: int


class _PinballMinimum(NamedTuple):
    """The quantile, and the expected pinball loss there. Each has shape (functions, samples)."""

    quantile: np.ndarray
    loss: np.ndarray


class _InnerSample(NamedTuple):
    """The points of one batch, drawn from a proposal without conditioning.

    Attributes
    ----------
    inputs
        The points.
    noise_uniforms, weights
        Shape (points,). The uniform number that draws the noise, and the importance weight.
    y
        Shape (functions, points). The simulated outputs.
    loss
        Shape (functions,). The minimum pinball loss, averaged over the inner samples.
    """

    inputs: JointSample
    noise_uniforms: np.ndarray
    weights: np.ndarray
    y: np.ndarray
    loss: np.ndarray


@dataclass(frozen=True, eq=False)
class QuantileIndexIntegrator:
    """Integrates a quantile of an output, and the quantile-oriented index of each reported input.

    Attributes
    ----------
    point_simulation, point_distribution
        The point estimates of the surrogate and of the input distribution. The proposals are
        fitted to the first output of these, and serve for every replicate.
    inputs_by_group
        The input indices of each reported input that the output may depend on.
    group_count
        The number of reported inputs.
    level
        The level of the quantile.
    """

    point_simulation: Simulation
    point_distribution: JointDistribution
    inputs_by_group: Mapping[int, list[int]]
    group_count: int
    level: float
    _outer_samples: dict[tuple[int, NestedSampleSize], tuple[JointSample, np.ndarray]] = field(
        default_factory=dict, repr=False
    )

    def iter_batches(
        self, simulate: Simulation, distribution: JointDistribution, size: NestedSampleSize
    ) -> Iterator[ReplicateValues]:
        """Yield the estimates from consecutive batches of points, without end.

        Yields
        ------
        dict
            "quantile_index", of shape (reported inputs, 1, functions), and "quantile", of shape
            (1, functions).
        """
        # One further coordinate draws the noise, and one selects the proposal's component.
        dimension = len(distribution.input_indices) + 2
        batches = iter_sobol_points(dimension, size.outer_count * size.inner_count)
        for batch_index, points in enumerate(batches):
            yield self._integrate_batch(simulate, distribution, size, points, batch_index)

    def _integrate_batch(
        self,
        simulate: Simulation,
        distribution: JointDistribution,
        size: NestedSampleSize,
        points: np.ndarray,
        batch_index: int,
    ) -> ReplicateValues:
        """Return one batch of `iter_batches`, from uniform `points` as (dimension, points)."""
        nested_shape = (-1, *size)
        # Without importance sampling every proposal has the centers None, so one sample serves all.
        samples_by_centers_id: dict[int, _InnerSample] = {}

        def draw_inner_sample(proposal: Proposal) -> _InnerSample:
            key = id(proposal.centers)
            if key not in samples_by_centers_id:
                uniform_samples, weights = proposal.transform_uniform(points)
                inputs = distribution.transform_uniform(uniform_samples[:-1])
                noise_uniforms = uniform_samples[-1]
                y = simulate(inputs.columns, noise_uniforms)
                losses = _minimize_pinball_loss(y.reshape(nested_shape), weights, self.level).loss
                loss = losses.mean(axis=1)
                samples_by_centers_id[key] = _InnerSample(inputs, noise_uniforms, weights, y, loss)
            return samples_by_centers_id[key]

        # The quantile itself takes all the points as one sample.
        pooled = draw_inner_sample(self._marginal_proposal)
        quantile = _minimize_pinball_loss(pooled.y[:, None], pooled.weights, self.level).quantile

        indices = np.zeros((self.group_count, 1, len(pooled.y)))
        for group, fixed_inputs in self.inputs_by_group.items():
            inner = draw_inner_sample(self._group_proposals[group])
            # The replicates of every output start with the same batch.
            is_repeated = batch_index == 0 and distribution is self.point_distribution
            outer_samples = self._outer_samples if is_repeated else {}
            if (group, size) not in outer_samples:
                outer_samples[group, size] = _draw_outer_sample(
                    distribution, fixed_inputs, size, batch_index
                )
            outer, outer_weights = outer_samples[group, size]
            columns = distribution.resample_conditional(outer, inner.inputs, fixed_inputs)
            y = simulate(columns, inner.noise_uniforms)
            losses = _minimize_pinball_loss(y.reshape(nested_shape), inner.weights, self.level).loss
            conditional_loss = losses @ outer_weights
            # Only integration error makes the conditional loss the larger one. Dividing by that
            # bounds the index of a replicate that is constant at the unconditional points.
            larger_loss = np.maximum(inner.loss, conditional_loss)
            indices[group] = (inner.loss - conditional_loss) / (larger_loss + 1e-300)
        return {"quantile_index": indices, "quantile": quantile.T}

    @cached_property
    def _marginal_proposal(self) -> Proposal:
        """The proposal for the tail of the output's marginal distribution."""
        return self._fit_tail_proposal([])

    @cached_property
    def _group_proposals(self) -> dict[int, Proposal]:
        """By reported input, a defensive mixture for the marginal and the conditional tail."""
        proposals = {}
        for group, fixed_inputs in self.inputs_by_group.items():
            mixture = self._marginal_proposal | self._fit_tail_proposal(fixed_inputs)
            proposals[group] = mixture.add_defensive_component()
        return proposals

    def _fit_tail_proposal(self, fixed_inputs: list[int]) -> Proposal:
        """Fit a proposal for the tail beyond the quantile, with `fixed_inputs` at their medians.

        It is the input distribution itself, unless the tail is too rare for plain sampling.
        """
        tail_probability = min(self.level, 1 - self.level)
        if tail_probability >= MIN_PLAIN_SAMPLING_PROBABILITY:
            return Proposal()
        distribution = self.point_distribution
        input_count = len(distribution.input_indices)
        medians = distribution.transform_uniform(np.full((input_count, PILOT_SAMPLE_SIZE), 0.5))

        def simulate_tail_score(uniform_samples: np.ndarray) -> np.ndarray:
            sample = distribution.transform_uniform(uniform_samples[:-1])
            columns = distribution.resample_conditional(medians, sample, fixed_inputs)
            y = self.point_simulation(columns, uniform_samples[-1])[0]
            return y if self.level > 0.5 else -y

        return Proposal.fit_to_quantile(simulate_tail_score, input_count + 1, tail_probability)


def _draw_outer_sample(
    distribution: JointDistribution,
    fixed_inputs: list[int],
    size: NestedSampleSize,
    batch_index: int,
) -> tuple[JointSample, np.ndarray]:
    """Draw the values of `fixed_inputs` to condition on, by importance sampling.

    The normal scores z of their dependence blocks are multiplied by a scale s, so a point has a
    weight proportional to exp((1 - s^2) |z|^2 / 2).

    Returns
    -------
    sample : JointSample
        `size.outer_count` points, each repeated `size.inner_count` times.
    weights : numpy.ndarray
        Shape (`size.outer_count`,), with sum 1.
    """
    input_indices = distribution.input_indices
    # The seed differs from that of the inner points.
    points = next(iter_sobol_points(len(input_indices), size.outer_count, seed=2 + batch_index))
    block_inputs = distribution.select_blocks(fixed_inputs).input_indices
    rows = [input_indices.index(index) for index in block_inputs]
    scores = special.ndtri(points[rows])
    scale = OUTER_PROPOSAL_SCALE ** (1 / len(rows))
    points[rows] = special.ndtr(scale * scores).clip(1e-12, 1 - 1e-12)
    weights = special.softmax((1 - scale**2) / 2 * (scores**2).sum(axis=0))
    outer_indices = np.arange(size.outer_count).repeat(size.inner_count)
    return distribution.transform_uniform(points[:, outer_indices]), weights


def _minimize_pinball_loss(y: np.ndarray, weights: np.ndarray, level: float) -> _PinballMinimum:
    """Compute the weighted quantile q of each sample, and the expected pinball loss at q.

    Let a be the probability of the smaller tail, and g the signed distance of Y from q, positive
    in that tail. The loss is E max(g, 0) - a E g. Only E g is normalized by the sum of the weights.

    Parameters
    ----------
    y
        Shape (functions, samples, points).
    weights
        Shape (samples * points,). The importance weights, whose expectation is 1.
    level
        The level of the quantile.
    """
    side = 1 if level > 0.5 else -1
    tail_probability = min(level, 1 - level)
    _, sample_count, point_count = y.shape
    mass = weights.reshape(sample_count, point_count) / point_count

    # The quantile is the first point, from the tail inwards, that completes the tail's mass.
    depths = -side * y
    if np.ptp(weights):
        order = np.argsort(depths, axis=-1)
        sorted_depths = np.take_along_axis(depths, order, axis=-1)
        sorted_mass = mass[np.arange(sample_count)[:, None], order]
    else:  # Sorting the values alone is several times as fast.
        sorted_depths = np.sort(depths, axis=-1)
        sorted_mass = mass[None]
    is_in_tail = sorted_mass.cumsum(axis=-1) < tail_probability
    quantile_indices = is_in_tail[..., :-1].sum(axis=-1, keepdims=True)
    quantile_depth = np.take_along_axis(sorted_depths, quantile_indices, axis=-1)

    distances = (quantile_depth - sorted_depths).astype(float)
    mean_distance = np.vecdot(sorted_mass, distances) / sorted_mass.sum(axis=-1)
    mean_excess = np.vecdot(sorted_mass, np.maximum(distances, 0))
    quantile = -side * quantile_depth[..., 0].astype(float)
    return _PinballMinimum(quantile, mean_excess - tail_probability * mean_distance)

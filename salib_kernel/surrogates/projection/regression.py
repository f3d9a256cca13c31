r"""The coefficients of black-box functions on given orthonormal terms.

Those of a function g minimize :math:`E[(g(X) - \beta^T \phi(X))^2]`, which is estimated by
weighted least squares at Sobol' points.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.runtime import map_in_parallel
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.functions import (
    BasisCache,
    BasisExpansion,
    BlackBoxFunction,
    evaluate_terms,
)

# The points of the first fit, if the tolerance is small. Half as many can alias an interaction of
# three inputs among twenty. With a large tolerance there are only enough to resolve a term that has
# ALIASING_FRACTION of the variance.
MAX_INITIAL_POINTS = 8192
ALIASING_FRACTION = 0.1
# The points in one block. The terms at this many points stay in the CPU cache.
BLOCK_POINTS = 2048
# The limit on the arithmetic operations, which bounds the number of further points.
MAX_OPERATIONS = 2e8
# The ridge penalty for each point. Some terms are concentrated in the tails, where points are few.
RIDGE_PENALTY = 0.01
# The factor on the normal score of a long-tailed input in the importance sampler.
PROPOSAL_SCALE = 2.0


class Projection(NamedTuple):
    """The result of `project_black_boxes` for one black box.

    Attributes
    ----------
    expansion
        The projection of each function.
    residual_mse
        The mean square of the remainder, over the functions and the points of the first fit.
    excess_variance
        Shape (functions,). The error variance of a coefficient beyond the squared tolerance. It is
        positive where `MAX_OPERATIONS` allowed too few points.
    """

    expansion: BasisExpansion
    residual_mse: float
    excess_variance: np.ndarray


class _WeightedPoints(NamedTuple):
    """A block of points, and the square roots of their importance weights."""

    columns: list[np.ndarray]
    root_weights: np.ndarray


class _RegressionBlock(NamedTuple):
    """The terms and the functions at a block of points, both multiplied by the root weights.

    The shapes are (terms, points) and (black boxes, functions, points).
    """

    features: np.ndarray
    values: np.ndarray


class _NormalEquations(NamedTuple):
    """The products ``features @ features.T`` and ``features @ residuals.T`` of one block."""

    gram: np.ndarray
    moments: np.ndarray


def project_black_boxes(
    black_boxes: Sequence[BlackBoxFunction],
    terms: TermSet,
    distribution: JointDistribution,
    tolerance: float,
) -> list[Projection]:
    """Project the functions of `black_boxes` on `terms`.

    The residuals of a first fit are regressed on the same terms again, with
    about ``residual_mse / tolerance**2`` points in all, as far as `MAX_OPERATIONS` allows.

    Several black boxes must approximate the same functions. They share the points of the first
    fit, so its error is nearly the same for all, and only the cheapest is evaluated to correct it.

    Parameters
    ----------
    black_boxes
        The functions to project.
    terms
        The terms, of which the first is the constant.
    distribution
        The distribution of the inputs, which defines the inner product.
    tolerance
        The target standard error of a coefficient.
    """
    cheapest = min(black_boxes, key=lambda black_box: black_box.cost)
    input_indices = frozenset(terms.factor_bases).union(*(box.input_indices for box in black_boxes))
    point_blocks = _iter_weighted_points(distribution.select_blocks(input_indices), BLOCK_POINTS)

    def map_next_points[T](function: Callable[[_WeightedPoints], T], point_count: int) -> list[T]:
        next_blocks = list(islice(point_blocks, point_count // BLOCK_POINTS))
        return map_in_parallel(function, next_blocks, "Projecting")

    evaluate_all = partial(_evaluate_block, black_boxes, terms)
    blocks = map_next_points(evaluate_all, BLOCK_POINTS)
    aliasing_variance = ALIASING_FRACTION * blocks[0].values.var(axis=-1).max()
    initial_count = BLOCK_POINTS
    while initial_count < min(aliasing_variance / tolerance**2, MAX_INITIAL_POINTS):
        initial_count *= 2
    blocks += map_next_points(evaluate_all, initial_count - BLOCK_POINTS)

    # Coefficients have shape (black boxes, terms, functions).
    gram = np.sum([block.features @ block.features.T for block in blocks], axis=0, dtype=float)
    mean_block_gram = gram / len(blocks)
    value_moments = np.sum([block.features @ block.values.mT for block in blocks], axis=0)
    initial_coefficients = solve_iterated_ridge(gram, value_moments, initial_count)
    float32_coefficients = initial_coefficients.mT.astype(np.float32)
    residuals = [block.values - float32_coefficients @ block.features for block in blocks]
    mse = np.mean(np.square(residuals), axis=(0, -1), dtype=float)
    moments_by_block = [
        block.features @ block_residuals.mT
        for block, block_residuals in zip(blocks, residuals, strict=True)
    ]
    cheapest_index = black_boxes.index(cheapest)
    residual_moments = np.sum(moments_by_block, axis=0, dtype=float)

    def compute_normal_equations(points: _WeightedPoints) -> _NormalEquations:
        features, (values,) = _evaluate_block([cheapest], terms, points)
        # Further points change the Gram matrix much only in the tails, where they are weighted.
        is_weighted = np.ptp(points.root_weights) != 0
        block_gram = features @ features.T if is_weighted else mean_block_gram
        block_residuals = values - float32_coefficients[cheapest_index] @ features
        return _NormalEquations(block_gram, features @ block_residuals.T)

    point_cost = cheapest.cost + 10 * len(gram)  # About 10 operations for each term.
    useful_count = min(mse[cheapest_index].mean() / tolerance**2, MAX_OPERATIONS / point_cost)
    point_count = initial_count * max(int(useful_count / initial_count), 1)
    for equations in map_next_points(compute_normal_equations, point_count - initial_count):
        gram = gram + equations.gram
        residual_moments += equations.moments
    coefficients = initial_coefficients + solve_iterated_ridge(gram, residual_moments, point_count)
    excess_variances = np.maximum(mse / point_count - tolerance**2, 0)
    return [
        Projection(BasisExpansion(terms, values), float(box_mse.mean()), excess_variance)
        for values, box_mse, excess_variance in zip(
            coefficients, mse, excess_variances, strict=True
        )
    ]


def _evaluate_block(
    black_boxes: Sequence[BlackBoxFunction], terms: TermSet, points: _WeightedPoints
) -> _RegressionBlock:
    """Evaluate `terms` and `black_boxes` at `points`."""
    features = evaluate_terms(terms, points.columns, BasisCache())
    features *= points.root_weights
    values = [black_box.evaluate(points.columns, BasisCache()) for black_box in black_boxes]
    return _RegressionBlock(features, np.array(values, np.float32) * points.root_weights)


def _iter_weighted_points(
    distribution: JointDistribution, block_size: int
) -> Iterator[_WeightedPoints]:
    r"""Yield blocks of Sobol' points from a defensive mixture, with their importance weights.

    The rougher basis functions of a long-tailed input are concentrated in its tails. So in half of
    the points, the normal score z of one of the m such inputs is multiplied by s, which is
    `PROPOSAL_SCALE`. The weight is the density of `distribution` over that of this mixture:

    .. math:: w = 2 \Big/ \left(1 + \frac1m \sum_j \frac1s \exp(z_j^2 (1 - s^{-2}) / 2) \right).
    """
    marginals = [distribution.get_marginal(index) for index in distribution.input_indices]
    long_tailed = np.flatnonzero(
        [marginal is not None and marginal.has_long_tail for marginal in marginals]
    )
    # The extra, last coordinate selects the component of the mixture.
    for uniforms in iter_sobol_points(len(marginals) + 1, block_size, seed=1):
        weights = np.ones(block_size)
        if long_tailed.size:
            components = (2 * long_tailed.size * uniforms[-1]).astype(int)
            is_scaled = components == np.arange(long_tailed.size)[:, None]
            scores = special.ndtri(uniforms[long_tailed])
            scores[is_scaled] *= PROPOSAL_SCALE
            exponents = scores**2 * (1 - PROPOSAL_SCALE**-2) / 2
            weights = 2 / (1 + np.exp(exponents).mean(axis=0) / PROPOSAL_SCALE)
            uniforms[long_tailed] = special.ndtr(scores).clip(1e-15, 1 - 1e-15)
        columns = distribution.transform_uniform(uniforms[:-1]).columns
        yield _WeightedPoints(columns, np.sqrt(weights, dtype=np.float32))


def solve_iterated_ridge(gram: np.ndarray, moments: np.ndarray, point_count: int) -> np.ndarray:
    """Solve the normal equations by two steps of iterated Tikhonov regularization.

    The second step shrinks toward the first solution instead of 0. That removes most of the
    ridge's bias wherever the points determine a coefficient.

    Parameters
    ----------
    gram
        Shape (terms, terms).
    moments
        Shape (..., terms, functions).
    point_count
        The number of points that `gram` and `moments` sum over.

    Returns
    -------
    numpy.ndarray
        The shape of `moments`.
    """
    penalty = RIDGE_PENALTY * point_count
    factor = linalg.cho_factor(gram + penalty * np.eye(len(gram)))
    ridge_solution = linalg.cho_solve(factor, moments)
    return linalg.cho_solve(factor, moments + penalty * ridge_solution)

"""The next batch of runs: a pool of feasible candidates, and the selection from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.estimators.sequential_design.acquisition import select_runs
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.gaussian_process.model import GaussianProcess
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.surrogates.target import build_block_layout, build_joint_distribution

# The smallest number of points in the pool.
MIN_POOL_SIZE = 1 << 11
# The same with thresholds, since few points of the distribution lie near a threshold.
MIN_THRESHOLD_POOL_SIZE = 1 << 14
# The most rows to which a Gaussian process is fitted.
MAX_FIT_ROWS = 400
# The most outputs that get a Gaussian process.
MAX_OUTPUTS = 4
# A standardized output needs no process if the selected ones leave no more than this mean square.
RESIDUAL_TOLERANCE = 1e-3
# The number of random directions that approximate a convex hull, and the most pairs of inputs whose
# sums and differences are added to them.
HULL_DIRECTION_COUNT = 256


def propose_batch(
    training: TrainingData,
    design: Design,
    y: np.ndarray,
    run_count: int,
    thresholds: np.ndarray | None,
) -> list[np.ndarray]:
    """Propose the input values of the next runs.

    Parameters
    ----------
    training
        The inputs of the existing runs.
    design
        The design whose distribution the new runs are drawn from.
    y
        Shape (rows, outputs): the standardized outputs. With no outputs, the batch is a
        quasi-random sample.
    run_count
        The number of new runs.
    thresholds
        Shape (outputs,): standardized thresholds near which the runs should lie, or None.

    Returns
    -------
    list of ndarray of shape (run_count,)
        One column for each input of the surrogate.
    """
    inputs = training.inputs
    distribution = build_joint_distribution(replace(training, design=design))
    min_pool_size = MIN_POOL_SIZE if thresholds is None else MIN_THRESHOLD_POOL_SIZE
    # A power of two, to suit Sobol' points, that is at least twice `run_count`.
    pool_size = max(min_pool_size, 1 << (2 * run_count - 1).bit_length())
    existing_runs = get_input_values(inputs, training.train_indices)
    pool = _sample_pool(training, distribution, pool_size)
    pool = _select_feasible_points(training, pool, existing_runs, run_count)
    if not y.shape[1]:
        return [column[:run_count] for column in pool]

    fit_rows = training.train_indices[:MAX_FIT_ROWS]
    fit_columns = get_input_values(inputs, fit_rows)
    clusters = None if training.clusters is None else training.clusters[:MAX_FIT_ROWS]
    output_indices = _select_columns_by_pivoted_gram_schmidt(y[fit_rows])
    processes = []
    for output in y.T[output_indices]:
        censored_sides = OutputType(output, training.design).censored_sides[fit_rows]
        processes.append(
            GaussianProcess.fit(inputs, fit_columns, output[fit_rows], censored_sides, clusters)
        )
    process_thresholds = None if thresholds is None else thresholds[output_indices].tolist()
    pool_indices = select_runs(processes, pool, run_count, process_thresholds, existing_runs)
    batch = [column[pool_indices] for column in pool]
    if thresholds is None:
        return _restore_estimated_distributions(training, distribution, batch, pool)
    return batch


def _sample_pool(
    training: TrainingData, distribution: JointDistribution, pool_size: int
) -> list[np.ndarray]:
    """Draw `pool_size` quasi-random points from `distribution`, as one column for each input.

    A numeric input with no declared distribution is clipped to its observed range, since the tails
    of a fitted family may hold values at which the model cannot be run.
    """
    dimensions = 2 * len(distribution.input_indices)
    uniform_samples = next(iter_sobol_points(dimensions, pool_size, training.design.row_count))
    sample_a = distribution.transform_uniform(uniform_samples[::2])
    sample_b = distribution.transform_uniform(uniform_samples[1::2])
    pool = distribution.sample_new_points(sample_a, sample_b)
    for index, surrogate_input in enumerate(training.inputs):
        if not surrogate_input.column.is_declared and surrogate_input.level_codes is None:
            pool[index] = np.clip(pool[index], *surrogate_input.column.value_range)
    return pool


def _find_estimated_dependence(training: TrainingData) -> list[tuple[int, ...]]:
    """Return the input indices of each block whose dependence is estimated and not declared."""
    return [
        build_block_layout(training, dependence).input_indices
        for dependence in training.design.dependence_blocks
        if dependence.declared_correlation is None
    ]


def _select_feasible_points(
    training: TrainingData,
    pool: Sequence[np.ndarray],
    existing_runs: Sequence[np.ndarray],
    min_count: int,
) -> list[np.ndarray]:
    """Keep the points of `pool` that lie in the convex hull of `existing_runs` in each block.

    This applies to the blocks with estimated dependence, which may be a constraint that the model
    requires. If no point is feasible, all are kept. Points are repeated to reach `min_count`.
    """
    is_feasible = np.ones(pool[0].size, bool)
    for block_inputs in _find_estimated_dependence(training):
        numeric = [index for index in block_inputs if training.inputs[index].kind != "categorical"]
        if numeric:
            observations = np.array([existing_runs[index] for index in numeric], float)
            points = np.array([pool[index] for index in numeric], float)
            is_feasible &= _is_in_approximate_hull(observations, points)
    indices = np.flatnonzero(is_feasible) if is_feasible.any() else np.arange(is_feasible.size)
    indices = np.resize(indices, max(indices.size, min_count))
    return [column[indices] for column in pool]


def _is_in_approximate_hull(observations: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Test `points` against supporting hyperplanes of the convex hull of `observations`.

    For a few inputs, the region between the hyperplanes is nearly the convex hull.

    Parameters
    ----------
    observations
        Shape (inputs, rows).
    points
        Shape (inputs, points).

    Returns
    -------
    ndarray of shape (points,)
        Whether each point is within the range of the observations along every direction.
    """
    means = observations.mean(axis=1, keepdims=True)
    observations = observations - means
    points = points - means
    standard_deviations = observations.std(axis=1)
    is_inside = np.ones(points.shape[1], bool)
    for direction in _build_hull_directions(observations):
        observed_projections = direction @ observations
        tolerance = (1e-9 * np.abs(direction)) @ standard_deviations
        lower = observed_projections.min() - tolerance
        upper = observed_projections.max() + tolerance
        projections = direction @ points
        is_inside &= (lower <= projections) & (projections <= upper)
    return is_inside


def _build_hull_directions(observations: np.ndarray) -> np.ndarray:
    """Build the normals of the supporting hyperplanes of `observations`, shape (inputs, rows).

    Returns
    -------
    ndarray of shape (directions, inputs)
        The sum of all inputs, each input, sums and differences of pairs, the principal axes, and
        directions that are random after whitening.
    """
    input_count = len(observations)
    axes = np.eye(input_count)
    first_indices, second_indices = np.triu_indices(input_count, k=1)
    first_axes = axes[first_indices[:HULL_DIRECTION_COUNT]]
    second_axes = axes[second_indices[:HULL_DIRECTION_COUNT]]
    pair_sums = first_axes + second_axes
    pair_differences = first_axes - second_axes

    correlation = np.corrcoef(observations).reshape(input_count, input_count)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation)
    scaled_eigenvectors = eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-12))
    whitening = scaled_eigenvectors.T / observations.std(axis=1)
    rng = np.random.default_rng(0)
    random_directions = rng.normal(size=(HULL_DIRECTION_COUNT, input_count)) @ whitening
    return np.vstack(
        [np.ones(input_count), axes, pair_sums, pair_differences, whitening, random_directions]
    )


def _restore_estimated_distributions(
    training: TrainingData,
    distribution: JointDistribution,
    batch: Sequence[np.ndarray],
    pool: Sequence[np.ndarray],
) -> list[np.ndarray]:
    """Make `batch` a representative sample of each block that is not fully declared.

    The distribution of such a block is estimated from the rows, so selected rows would bias it. A
    single input takes a stratified sample of the pool, with the ranks that it has in `batch`. A
    block of several inputs takes the first points of the pool.
    """
    run_count = len(batch[0])
    estimated_dependence = _find_estimated_dependence(training)
    columns = list(batch)
    for block in distribution.blocks:
        input_indices = block.input_indices
        is_declared = all(training.inputs[index].column.is_declared for index in input_indices)
        if is_declared and input_indices not in estimated_dependence:
            continue
        for index in input_indices:
            if len(input_indices) > 1:
                columns[index] = pool[index][:run_count]
            else:
                columns[index] = _sample_stratified(pool[index], batch[index], seed=index)
    return columns


def _sample_stratified(population: np.ndarray, reference: np.ndarray, seed: int) -> np.ndarray:
    """Draw a stratified sample of `population` that has the size and the ranks of `reference`."""
    count = len(reference)
    probabilities = (np.arange(count) + np.random.default_rng(seed).random(count)) / count
    quantiles = np.sort(population)[(probabilities * population.size).astype(np.intp)]
    reference_ranks = np.argsort(np.argsort(reference, kind="stable"))
    return quantiles[reference_ranks]


def _select_columns_by_pivoted_gram_schmidt(y: np.ndarray) -> list[int]:
    """Select outputs greedily, by Gram-Schmidt orthogonalization with column pivoting.

    Each step selects the column with the largest residual, and projects it out of all columns.

    Parameters
    ----------
    y
        Shape (rows, outputs): the standardized outputs.

    Returns
    -------
    list of int
        Up to `MAX_OUTPUTS` column indices, in the order of selection.
    """
    pivots: list[int] = []
    residuals = y.copy()
    for _ in range(MAX_OUTPUTS):
        mean_squares = np.mean(residuals**2, axis=0)
        if not mean_squares.max() > RESIDUAL_TOLERANCE:
            break
        # Rounding lets the column order, and not rounding error, break ties.
        pivot = int(np.argmax(np.round(mean_squares, 6)))
        pivots.append(pivot)
        slopes = residuals[:, pivot] @ residuals / len(y) / mean_squares.max()
        residuals -= np.outer(residuals[:, pivot], slopes)
    return pivots

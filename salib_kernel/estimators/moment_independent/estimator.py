r"""How knowing an input changes the output's whole distribution, and one of its quantiles.

With the density f and the distribution function F of the output, slices I of the input, and the
pinball loss :math:`\rho`, the indices of an input X are

.. math::

    \delta &= \frac12 E \int |f_{Y | X}(y) - f_Y(y)| dy \\
    PAWN &= median_I \max_y |F_{Y | X \in I}(y) - F_Y(y)| \\
    Q &= 1 - E \min_q E[\rho(Y - q) | X] / \min_q E \rho(Y - q)

Y is simulated from the surrogate and its noise. The modules `contingency` and `distances` compute
the first two, and `quantile_index` the third. This one gives them their error terms.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, tee

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.estimators.moment_independent.contingency import (
    ContingencyTable,
    TableSize,
    iter_contingency_tables,
)
from salib_kernel.estimators.moment_independent.distances import compute_delta, compute_pawn
from salib_kernel.estimators.moment_independent.output_block import OutputBlock, Simulation
from salib_kernel.estimators.moment_independent.quantile_index import (
    NestedSampleSize,
    QuantileIndexIntegrator,
)
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.estimates import (
    ReplicateValues,
    build_estimates,
    evaluate_distribution_replicates,
)
from salib_kernel.inference.intervals import DETECTION_LIMIT, TRUNCATED_TAIL_MASS, Estimate
from salib_kernel.inference.transforms import Transform
from salib_kernel.surrogates.fit import SurrogateFit

# The resolution of the point estimate. The bandwidths are those of `compute_delta`.
POINT_TABLE_SIZE = TableSize(point_count=1 << 17, cell_count=160, bin_count=256)
POINT_BANDWIDTHS = (0.0, 0.005, 0.015, 0.04, 0.1)
POINT_SAMPLE_SIZE = NestedSampleSize(outer_count=32, inner_count=512)
# The most batches of that size that the quantile and its index take.
MAX_BATCH_COUNT = 8

# The resolution of the replicates, of which only the differences are used.
REPLICATE_TABLE_SIZE = TableSize(point_count=1 << 12, cell_count=20, bin_count=32)
REPLICATE_BANDWIDTHS = (0.03,)
REPLICATE_SAMPLE_SIZE = NestedSampleSize(outer_count=16, inner_count=64)

DISTANCE_NAMES = ("delta", "pawn")
TRANSFORMS = frozendict(
    dict.fromkeys(("quantile_index", *DISTANCE_NAMES), Transform(0.0, 1.0)), quantile=Transform()
)


def iter_distribution_indices(
    fit: SurrogateFit, fit_columns: np.ndarray, signs: np.ndarray, level: float
) -> Iterator[dict[str, Estimate]]:
    """Estimate Borgonovo's delta, PAWN, the quantile-oriented index and the quantile.

    The outputs are simulated together, at the same points.

    Parameters
    ----------
    fit, fit_columns
        The surrogate, and the outputs to analyze, in increasing order. There must be only one if
        the tail beyond the quantile needs importance sampling.
    signs
        Shape (outputs,), each 1 or -1. Y is that times the standardized output.
    level
        The level of the quantile.

    Yields
    ------
    dict of Estimate
        For each output "delta", "pawn" and "quantile_index", of shape (reported inputs, 1), and
        "quantile", of shape (1,).
    """
    block = OutputBlock.from_fit(fit, fit_columns, signs)
    replicate_simulators = [
        OutputSimulator.from_fit_and_replicates(fit, column).replicates
        for column in fit_columns.tolist()
    ]
    distribution = fit.target.select_blocks(
        frozenset({*simulator.input_indices for simulator in replicate_simulators})
    )
    group_count = fit.design.group_count
    inputs_by_group: dict[int, list[int]] = {}
    for input_index in distribution.input_indices:
        inputs_by_group.setdefault(fit.training.group_indices[input_index], []).append(input_index)
    quantile_integrator = QuantileIndexIntegrator(
        block, distribution, inputs_by_group, group_count, level
    )

    def integrate_replicates(simulate: Simulation, blocks: JointDistribution) -> ReplicateValues:
        values = next(quantile_integrator.iter_batches(simulate, blocks, REPLICATE_SAMPLE_SIZE))
        distances = _allocate_distances(*values["quantile_index"].shape[::2])
        for group, table in iter_contingency_tables(
            fit, simulate, blocks, inputs_by_group, REPLICATE_TABLE_SIZE
        ):
            _store_distances(distances, group, table, REPLICATE_BANDWIDTHS)
        return distances | values

    point_distances = _allocate_distances(group_count, signs.size)
    coarse_distances = _allocate_distances(group_count, signs.size)
    for group, table in iter_contingency_tables(
        fit, block, distribution, inputs_by_group, POINT_TABLE_SIZE
    ):
        _store_distances(point_distances, group, table, POINT_BANDWIDTHS)
        _store_distances(coarse_distances, group, table.halve_resolution(), POINT_BANDWIDTHS)
    point_batches = quantile_integrator.iter_batches(block, distribution, POINT_SAMPLE_SIZE)
    # Each output consumes as many of the batches as it needs.
    batches_by_output = tee(islice(point_batches, MAX_BATCH_COUNT), signs.size)
    distribution_values = list(
        evaluate_distribution_replicates(
            fit,
            lambda joint: _move_functions_to_outputs(
                integrate_replicates(block, joint.select_blocks(distribution.input_indices))
            ),
        )
    )

    for position, (column, sign) in enumerate(zip(fit_columns, signs.tolist(), strict=True)):
        select_output = partial(_select_output, position)
        simulate_replicates = partial(_simulate_with_sign, replicate_simulators[position], sign)
        estimates = build_estimates(
            TRANSFORMS,
            integrate_replicates(simulate_replicates, distribution),
            [
                replace(
                    source,
                    replicates=select_output(source.replicates),
                    baseline=select_output(source.baseline),
                )
                for source in distribution_values
            ],
            (
                _select_output(position, _move_functions_to_outputs(point_distances | batch))
                for batch in batches_by_output[position]
            ),
        )
        discretization_errors = {
            name: np.abs(point_distances[name] - coarse_distances[name])[..., position]
            for name in DISTANCE_NAMES
        }
        yield _adjust_estimates(estimates, discretization_errors, fit, column, level)


def _simulate_with_sign(
    simulator: OutputSimulator,
    sign: float,
    columns: Sequence[np.ndarray],
    noise_uniforms: np.ndarray,
) -> np.ndarray:
    """Return `sign` times the outputs of `simulator`, with shape (functions, points)."""
    return sign * simulator.simulate_outputs(columns, noise_uniforms)


def _move_functions_to_outputs(values: ReplicateValues) -> ReplicateValues:
    """Turn the `values` of a block, of shape (..., 1, outputs), to shape (..., outputs, 1)."""
    return {name: array.swapaxes(-1, -2) for name, array in values.items()}


def _select_output(position: int, values: ReplicateValues) -> ReplicateValues:
    """Keep one output of `values`, which have shape (..., outputs, replicates)."""
    return {name: array[..., [position], :] for name, array in values.items()}


def _allocate_distances(group_count: int, function_count: int) -> ReplicateValues:
    """Return zeros for delta and for PAWN, each of shape (reported inputs, 1, functions)."""
    return {name: np.zeros((group_count, 1, function_count)) for name in DISTANCE_NAMES}


def _store_distances(
    distances: ReplicateValues, group: int, table: ContingencyTable, bandwidths: Sequence[float]
) -> None:
    """Compute delta and PAWN from `table`, and write them to the row `group` of `distances`."""
    distances["delta"][group, 0] = compute_delta(table.counts, table.is_ordered, bandwidths)
    distances["pawn"][group, 0] = compute_pawn(table.counts, table.is_ordered)


def _adjust_estimates(
    estimates: dict[str, Estimate],
    discretization_errors: dict[str, np.ndarray],
    fit: SurrogateFit,
    output: int,
    level: float,
) -> dict[str, Estimate]:
    """Add the errors that no replicate shows to the `estimates` of the three indices.

    - The integration error of delta and PAWN is their change when the table's resolution is halved,
      which `discretization_errors` holds with shape (reported inputs, 1).
    - The quantile-oriented index may be off by the fraction of the tail that no point reaches.
    - The indices scale as the square root of a variance. So with the detection limit L of a Sobol'
      index, sqrt(L) / 4 is added in quadrature to the error for every input that varies.
    """
    design = fit.design
    detection_limit = DETECTION_LIMIT * min(fit.cv_mse[output], 1) / design.effective_sample_size
    is_varying = np.isin(np.arange(design.group_count), design.group_indices)[:, None]
    detection_se = np.where(is_varying, np.sqrt(detection_limit) / 4, 0.0)

    adjusted = dict(estimates)
    for name in DISTANCE_NAMES:
        standard_error = np.hypot(discretization_errors[name], detection_se)
        adjusted[name] = replace(estimates[name], untransformed_se=standard_error)
    quantile_index = estimates["quantile_index"]
    truncation_bound = TRUNCATED_TAIL_MASS / min(level, 1 - level) * quantile_index.value
    adjusted["quantile_index"] = replace(
        quantile_index.add_bias_bounds(truncation_bound, truncation_bound),
        untransformed_se=np.hypot(quantile_index.untransformed_se, detection_se),
    )
    return adjusted

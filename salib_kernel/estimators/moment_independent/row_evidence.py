"""The kernel check of delta, PAWN and the quantile.

Delta and PAWN from a few hundred rows are biased, by an amount that depends on the model. So the
same statistics are also computed from outputs that are simulated at those rows. The rows' estimate
is the surrogate's, plus the amount by which the observed statistic exceeds the simulated ones.

A smooth model of the noise misses fine structure, such as a point mass that moves with an input,
and that lowers both indices. So a G-test compares the observed and the simulated tables of each
input. As far as it finds more dependence in the rows, the indices rise, whatever the check's score.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from salib_kernel.distributions.marginal import locate_bins
from salib_kernel.estimators.moment_independent.contingency import (
    ContingencyTable,
    assign_equiprobable_bins,
    count_points,
)
from salib_kernel.estimators.moment_independent.distances import compute_delta, compute_pawn
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.intervals import Estimate, Interval
from salib_kernel.inference.kernel_check import (
    CheckedEstimates,
    EstimatePair,
    IntervalEstimate,
    IntervalFunction,
    KernelCheck,
    compute_max_score,
)
from salib_kernel.inference.row_estimates import RowQuantile, RowSample
from salib_kernel.surrogates.conditional_distribution import MAX_NOISE_ROWS
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.inputs import get_input_values

# The simulated tables, whose standard deviation then has a relative error of 15%.
SIMULATION_COUNT = 24
# The rows are counted in this many cells of the input and bins of the output, and are smoothed
# over this fraction of each axis.
CELL_COUNT = 10
BIN_COUNT = 16
BANDWIDTH = 0.06
# Over these z-scores of the G-test, an index comes to include the excess of the observed statistic.
LACK_OF_FIT_SCORES = (1.5, 3.0)


class _RowStatistics(NamedTuple):
    """The statistics of the rows' tables. They are NaN for a group of inputs.

    Attributes
    ----------
    distances
        Delta and PAWN of the observed outputs and then of each simulation, by name. Each has shape
        (reported inputs, 1 + SIMULATION_COUNT).
    lack_of_fit_scores
        Shape (reported inputs, 1). The z-scores of `_test_lack_of_fit`.
    """

    distances: dict[str, np.ndarray]
    lack_of_fit_scores: np.ndarray


@dataclass(frozen=True, eq=False)
class _CorrectedEstimate:
    """An `estimate` plus a `correction` with its `standard_error`, each as (inputs, 1)."""

    estimate: Estimate
    correction: np.ndarray
    standard_error: np.ndarray

    def compute_interval(self, critical_value: float) -> Interval:
        """Return the interval. The smoothed statistic may show only half of the correction."""
        value = self.estimate.value + self.correction
        margin = critical_value * self.standard_error
        lower = value - margin + np.minimum(self.correction, 0)
        upper = value + margin + np.maximum(self.correction, 0)
        return Interval(value, lower, upper).apply_function(lambda values: values.clip(0, 1))


def check_distribution_indices(
    estimates: Mapping[str, Estimate], fit: SurrogateFit, output: int, sign: float, level: float
) -> CheckedEstimates:
    """Reconcile the `estimates` of one output of `iter_distribution_indices` with the rows.

    The other parameters are those of that function.
    """
    estimates = dict(estimates)
    row_estimates: dict[str, IntervalEstimate] = {}
    comparisons = []
    distances, lack_of_fit_scores = _compute_row_statistics(fit, output, sign)
    lack_of_fit_weights = np.interp(lack_of_fit_scores, LACK_OF_FIT_SCORES, (0, 1))
    for name, statistics in distances.items():
        observed, simulated = np.split(statistics, [1], axis=1)
        correction = observed - simulated.mean(axis=1, keepdims=True)
        standard_error = simulated.std(axis=1, ddof=1, keepdims=True)
        row_estimates[name] = _CorrectedEstimate(estimates[name], correction, standard_error)
        comparisons.append(EstimatePair(estimates[name], row_estimates[name]))
        increase = np.fmax(lack_of_fit_weights * correction, 0)
        estimates[name] = replace(
            estimates[name].add_bias_bounds(lower=increase), value=estimates[name].value + increase
        )

    y = sign * fit.ensemble.y[:, output]
    row_estimates["quantile"] = RowQuantile(RowSample.from_design(fit.design), y, level)
    max_score = compute_max_score(fit, fit.cv_mse[[output]], compares_distribution=True)
    comparisons.append(EstimatePair(estimates["quantile"], row_estimates["quantile"], 1, max_score))
    check = KernelCheck.from_comparisons(comparisons)

    def widen_quantile_index(critical_value: float) -> Interval:
        interval = estimates["quantile_index"].compute_interval(critical_value)
        return check.widen_interval(interval).apply_function(lambda values: values.clip(0, 1))

    row_estimates["quantile_index"] = IntervalFunction(widen_quantile_index)
    return check.reconcile_all(estimates, row_estimates)


def _compute_row_statistics(fit: SurrogateFit, output: int, sign: float) -> _RowStatistics:
    """Tabulate each input against the observed outputs, and against simulations at their rows."""
    training = fit.training
    rows = training.train_indices[:MAX_NOISE_ROWS]
    columns = get_input_values(training.inputs, rows)
    uniforms = np.random.default_rng(0).random(SIMULATION_COUNT * rows.size)
    repeated_columns = [np.tile(column, SIMULATION_COUNT) for column in columns]
    simulated = OutputSimulator.from_fit(fit, output).simulate_outputs(repeated_columns, uniforms)
    y = np.vstack([fit.ensemble.y[rows, output], simulated.reshape(SIMULATION_COUNT, -1)])
    bins = assign_equiprobable_bins(sign * y, BIN_COUNT)

    shape = (fit.design.group_count, len(y))
    statistics = {"delta": np.full(shape, np.nan), "pawn": np.full(shape, np.nan)}
    scores = np.full((fit.design.group_count, 1), np.nan)
    for surrogate_input, group, x in zip(
        training.inputs, training.group_indices, columns, strict=True
    ):
        if len(fit.design.get_group_columns(group)) > 1:
            continue
        is_ordered = surrogate_input.kind != "categorical"
        edges = np.quantile(x, np.arange(1, CELL_COUNT) / CELL_COUNT) if is_ordered else x
        cells = np.unique(locate_bins(np.unique(edges), x), return_inverse=True)[1]
        counts = count_points(cells, bins, BIN_COUNT)
        statistics["delta"][group] = compute_delta(counts, is_ordered, [BANDWIDTH])
        statistics["pawn"][group] = compute_pawn(counts, is_ordered)
        scores[group] = _test_lack_of_fit(ContingencyTable(counts, surrogate_input.kind))
    return _RowStatistics(statistics, scores)


def _test_lack_of_fit(table: ContingencyTable) -> float:
    """Return the z-score by which the first function's G statistic exceeds those of the others.

    G is 2 sum O log(O / E), for the counts O and their expectations E under independence. It is
    summed over the table and one of half the resolution. Its variance counts as at least that under
    independence, twice the number of cells, since simulations without noise all agree.
    """
    g_statistics = np.zeros(1 + SIMULATION_COUNT)
    for counts in (table.counts.sum(axis=0), table.halve_resolution().counts.sum(axis=0)):
        expected = counts.sum(axis=1, keepdims=True) * counts.sum(axis=2, keepdims=True)
        g_statistics += 2 * special.rel_entr(counts, expected / counts[0].sum()).sum(axis=(1, 2))
    observed, simulated = np.split(g_statistics, [1])
    variance = max(simulated.var(ddof=1), 2 * table.counts[0, 0].size)
    return (observed.item() - simulated.mean()) / np.sqrt(variance)

"""Errors and coverage on stochastic simulators: of events, and of Borgonovo's delta.

python benchmarks/stochastic.py [tuning] [held-out]
"""

import time
import warnings
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from harness import load_or_compute, print_header, print_row, run_selected_benchmarks
from scipy import stats
from stochastic_models import HELD_OUT_SIMULATORS, INPUT_COUNT, TUNING_SIMULATORS

import salib_kernel as sk

ROW_COUNTS = (150, 500, 2000)
REPLICATION_COUNT = 2
# The thresholds are these quantiles of the output.
THRESHOLD_LEVELS = (0.1, 0.5, 0.95)
# The true values come from this many runs, in a table of input cells by output bins.
TRUTH_ROW_COUNT = 2_000_000
CELL_COUNT = 40
BIN_COUNT = 100
# Coverage counts the indices above this, and allows for the error of the true values.
MIN_SCORED_INDEX = 0.01
TRUTH_TOLERANCES = frozendict(probability=0.001, S1=0.002, delta=0.005)


def compute_true_values(simulator):
    """Return the thresholds, their events' probabilities and first-order indices, and delta."""
    X, y = simulator.sample_table(TRUTH_ROW_COUNT, np.random.default_rng(0))
    cells = [assign_equiprobable_bins(x, CELL_COUNT) for x in X.T]
    # A long tail needs finer cells, which the means of an indicator can afford.
    fine_cells = [assign_equiprobable_bins(x, 10 * CELL_COUNT) for x in X.T]
    thresholds = np.quantile(y, THRESHOLD_LEVELS, method="lower")
    events = [y > threshold for threshold in thresholds]
    bins = assign_equiprobable_bins(y, BIN_COUNT)
    return {
        "thresholds": thresholds.tolist(),
        "probability": [event.mean() for event in events],
        "S1": [[compute_first_order(event, labels) for labels in fine_cells] for event in events],
        "delta": [compute_delta(labels, bins) for labels in cells],
    }


def assign_equiprobable_bins(values, bin_count):
    """Return the bin of each value. Tied values share one."""
    return ((stats.rankdata(values) - 0.5) * bin_count / values.size).astype(int)


def compute_first_order(y, cells):
    """Return the correlation ratio of `y` on the equiprobable `cells`, less its sampling bias."""
    counts = np.bincount(cells)
    return (np.bincount(cells, y) / counts).var() / y.var() - counts.size / y.size


def compute_delta(cells, bins):
    """Return delta. One half of the rows gives the signs, so that noise does not inflate it."""
    departures = []
    for half in (slice(0, None, 2), slice(1, None, 2)):
        counts = np.bincount(cells[half] * BIN_COUNT + bins[half], minlength=CELL_COUNT * BIN_COUNT)
        masses = counts.reshape(CELL_COUNT, BIN_COUNT) / counts.sum()
        departures.append(masses - np.outer(masses.sum(axis=1), masses.sum(axis=0)))
    return float((np.sign(departures[::-1]) * departures).sum() / 4)


def score_variable(result, variable, expected):
    """Return the error, the width and the coverage of one variable of `result`."""
    if variable == "S1":
        result = result[["S", "S_low", "S_high"]].isel(term=slice(INPUT_COUNT))
    name = "S" if variable == "S1" else variable
    estimate, lower, upper = (np.ravel(result[name + end]) for end in ("", "_low", "_high"))
    expected = np.ravel(expected)
    is_covered = np.maximum(lower - expected, expected - upper) <= TRUTH_TOLERANCES[variable]
    is_scored = expected > MIN_SCORED_INDEX
    return {
        "variable": variable,
        "error": np.linalg.norm(estimate - expected),
        "width": np.linalg.norm(upper - lower),
        "covered": is_covered[is_scored].sum(),
        "scored": is_scored.sum(),
    }


def score_table(name, simulator, row_count, replication):
    """Yield the scores of the three events and of delta, on one table."""
    truth = load_or_compute(f"stochastic {name}", partial(compute_true_values, simulator))
    rng = np.random.default_rng([row_count, replication])
    start = time.process_time()
    emulator = sk.emulate(*simulator.sample_table(row_count, rng), simulator.problem)
    scores = [score_variable(emulator.distribution(), "delta", truth["delta"])]
    for index, threshold in enumerate(truth["thresholds"]):
        result = emulator.sobol(above=threshold, max_order=1, shapley=False)
        scores += [score_variable(result, key, truth[key][index]) for key in ("probability", "S1")]
    labels = {"simulator": name, "rows": row_count, "seconds": time.process_time() - start}
    for score in scores:
        yield labels | score


def print_scores(simulators):
    """Print the coverage and the root mean square error of each variable, by simulator."""
    tables = product(simulators.items(), ROW_COUNTS, range(REPLICATION_COUNT))
    scores = pd.DataFrame(
        score
        for (name, simulator), row_count, replication in tables
        for score in score_table(name, simulator, row_count, replication)
    )
    print_header("Simulator", *(f"{variable}: covered, error" for variable in TRUTH_TOLERANCES))
    for name, group in [*scores.groupby("simulator", sort=False), ("all", scores)]:
        print_row(name, *(summarize_scores(group, variable) for variable in TRUTH_TOLERANCES))


def summarize_scores(scores, variable):
    """Format the pooled coverage and the root mean square error of `variable`."""
    selected = scores[scores["variable"] == variable]
    coverage = selected["covered"].sum() / selected["scored"].sum()
    return f"{coverage:.0%}, {np.sqrt(np.mean(selected['error'] ** 2)):.3f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", sk.SensitivityWarning)
    benchmarks = {
        "tuning": partial(print_scores, TUNING_SIMULATORS),
        "held-out": partial(print_scores, HELD_OUT_SIMULATORS),
    }
    run_selected_benchmarks(benchmarks, __doc__)

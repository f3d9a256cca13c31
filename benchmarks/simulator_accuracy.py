"""Accuracy, coverage and CPU time on simulators, compared with the best peer on each.

    pip install ".[peers]"
    python benchmarks/simulator_accuracy.py [--simulators held-out] [--sizes 5 10 30 100]

docs/accuracy.md defines the columns. The reference indices and the peers' errors are slow to
compute, so they are cached in build/.
"""

import argparse
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import load_or_compute, print_header, print_row
from scipy.stats import gmean
from scoring import check_coverage, compute_rms_norm, extract_intervals
from simulators import HELD_OUT_SIMULATORS, TUNING_SIMULATORS
from simulators.peers import PEERS, fit_gaussian_process
from threadpoolctl import threadpool_limits

import salib_kernel as sk

TABLE_COUNTS = frozendict({5: 4, 10: 4, 30: 2, 100: 1})  # by the rows per input
MAX_ROWS = 1000
MIN_ERROR = 1e-3  # an error also counts as at least twice the reference's standard error
LOG2_PEER_POINT_COUNT = 13
LOG2_TIMED_POINT_COUNT = 12


def compute_peer_indices(simulator, fit_peer, X, y, log2_point_count=LOG2_PEER_POINT_COUNT):
    """Return the indices of a peer's surrogate, with shape (2, inputs), or NaN if it has none."""
    predict = fit_peer(simulator, X, y)
    if predict is None:
        return np.full((2, X.shape[1]), np.nan)
    return simulator.run_pick_freeze(lambda points, _: predict(points), log2_point_count, seed=0)


def compute_peer_errors(simulator, tables):
    """Return the least error of any peer in S1, and the same in ST.

    A peer's indices are scored as they are, and as fractions of a variance that includes the noise.
    """
    reference = simulator.load_reference_indices().values
    X, y = simulator.sample_table(MAX_ROWS, replication=0)
    noise_variance = np.var(y - simulator.run(X, np.random.default_rng(0))) / 2
    errors = []
    for fit_peer in PEERS.values():
        indices = np.array([compute_peer_indices(simulator, fit_peer, *table) for table in tables])
        for factor in (1, 1 - noise_variance / y.var()):
            deviations = (factor * indices - reference).swapaxes(0, 1)
            errors.append(list(map(compute_rms_norm, deviations)))
    return np.nanmin(errors, axis=0).tolist()


def measure_cpu_seconds(call):
    """Return the result of `call`, and the CPU time that it took."""
    start = time.process_time()
    result = call()
    return result, time.process_time() - start


def score_simulator(simulator, rows_per_input):
    """Return the lead, coverage, relative width, cost and seconds on tables of one size."""
    row_count = rows_per_input * len(simulator.columns)
    replications = range(TABLE_COUNTS[rows_per_input])
    tables = [simulator.sample_table(row_count, replication) for replication in replications]
    results, seconds = measure_cpu_seconds(
        lambda: [sk.sobol(X, y, simulator.problem) for X, y in tables]
    )
    with threadpool_limits(1):
        _, peer_seconds = measure_cpu_seconds(
            partial(
                compute_peer_indices,
                simulator,
                fit_gaussian_process,
                *tables[0],
                LOG2_TIMED_POINT_COUNT,
            )
        )
    peer_errors = load_or_compute(
        f"simulator-{simulator.name}-{row_count}", lambda: compute_peer_errors(simulator, tables)
    )

    reference = simulator.load_reference_indices()
    leads = []
    widths = []
    is_covered = []
    for measure, expected, standard_error, peer_error in zip(
        ("S1", "ST"), *reference, peer_errors, strict=True
    ):
        intervals = extract_intervals(results, measure)
        min_error = max(MIN_ERROR, 2 * standard_error)
        error = max(compute_rms_norm(intervals.estimate - expected), min_error)
        leads.append(max(peer_error, min_error) / error)
        half_width = compute_rms_norm(intervals.upper - intervals.lower) / 2
        widths.append(max(half_width, 2 * min_error) / error)
        is_covered.extend(check_coverage(intervals, expected, standard_error))
    return {
        "simulator": simulator.name,
        "size": rows_per_input,
        "lead": gmean(leads),
        "covered": np.mean(is_covered),
        "width": widths[0],
        "cost": seconds / len(tables) / peer_seconds,
        "seconds": seconds / len(tables),
    }


def print_summary_row(label, scores):
    """Print the averages of `scores`, which holds some rows of the score table."""
    print_row(
        label,
        f"{gmean(scores['lead']):.2f}",
        f"{scores['covered'].mean():.1%}",
        f"{gmean(scores['width']):.1f}",
        f"{gmean(scores['cost']):.1f}",
        f"{gmean(scores['seconds']):.1f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulators", choices=["held-out", "tuning"], default="held-out")
    parser.add_argument("--sizes", type=int, nargs="+", choices=list(TABLE_COUNTS))
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    simulators = TUNING_SIMULATORS if args.simulators == "tuning" else HELD_OUT_SIMULATORS
    scores = pd.DataFrame(
        score_simulator(simulator, size)
        for simulator in simulators
        for size in args.sizes or TABLE_COUNTS
        if size * len(simulator.columns) <= MAX_ROWS
    )
    print_header("Tables", "Lead", "Covered", "Width over error", "Cost", "CPU seconds")
    for name, simulator_scores in scores.groupby("simulator", sort=False):
        print_summary_row(name, simulator_scores)
    for size, size_scores in scores.groupby("size"):
        print_summary_row(f"{size} rows per input", size_scores)
    print_summary_row("all", scores)


if __name__ == "__main__":
    main()

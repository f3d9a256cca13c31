"""Time and memory compared with SALib and simdec, and on tables that those tools do not support.

pip install ".[peers]"
python benchmarks/speed.py [peers] [wide] [scaling]
"""

import subprocess
import sys
import time
import tracemalloc
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from harness import print_header, print_row, run_selected_benchmarks
from SALib import ProblemSpec
lazy from SALib.analyze import delta, rbd_fast
lazy from simdec import sensitivity_indices

import salib_kernel as sk

MAX_REPETITIONS = 3
TIME_BUDGET_SECONDS = 2  # a call is not repeated once it has used this much time
FEATURE_ROW_COUNTS = (100, 2000, 10**6)
# The numbers of rows, inputs and outputs.
SCALING_SHAPES = (
    (10**5, 10, 1),
    (10**7, 10, 1),
    (2000, 100, 1),
    (2000, 1000, 1),
    (10**5, 100, 1),
    (1000, 10, 1000),
    (1000, 10, 10_000),
)


class PeerTiming(NamedTuple):
    label: str
    seconds: float


def measure_seconds(function, *args, **kwargs):
    """Return the median wall time of ``function(*args, **kwargs)``."""
    durations = []
    while len(durations) < MAX_REPETITIONS and sum(durations) < TIME_BUDGET_SECONDS:
        start_time = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # one peer resets the warning filters
            function(*args, **kwargs)
        durations.append(time.perf_counter() - start_time)
    return float(np.median(durations))


def simulate_friedman(X, rng):
    """Return Friedman's function of the first five inputs, plus Gaussian noise."""
    nonlinear_terms = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return nonlinear_terms + X[:, 3:5] @ [10, 5] + rng.normal(0, 2, len(X))


def sample_friedman_table(row_count, input_count=10):
    """Return uniform inputs X, the noisy output y, and the problem."""
    rng = np.random.default_rng(0)
    X = rng.random((row_count, input_count))
    problem = {
        "num_vars": input_count,
        "names": [f"x{j}" for j in range(input_count)],
        "bounds": [[0, 1]] * input_count,
    }
    return X, simulate_friedman(X, rng), problem


def evaluate_time_series(X, output_count):
    """Return a smooth output of shape (rows, output_count)."""
    times = np.linspace(0, 1, output_count)
    return np.sin(3 * X[:, :1] * times + X[:, 1:2]) + X[:, 2:3] * times


def evaluate_kinked_model(X):
    return np.maximum(X[:, :3].sum(axis=1), X[:, 3:6].sum(axis=1))


def benchmark_peers():
    """Print the time of `sobol` relative to a peer's on the same table, and its peak memory."""
    small_X, small_y, problem = sample_friedman_table(1000)
    large_X, large_y, _ = sample_friedman_table(10**6)
    output_count = 1000
    series_Y = evaluate_time_series(small_X, output_count)
    kinked_y = evaluate_kinked_model(small_X)

    small_rbd = PeerTiming(
        "SALib rbd_fast", measure_seconds(rbd_fast.analyze, problem, small_X, small_y)
    )
    large_rbd = PeerTiming(
        "rbd_fast, no bootstrap",
        measure_seconds(rbd_fast.analyze, problem, large_X, large_y, num_resamples=2),
    )
    large_simdec = PeerTiming(
        "simdec", measure_seconds(sensitivity_indices, inputs=large_X, output=large_y)
    )
    small_delta = PeerTiming(
        "SALib delta", measure_seconds(delta.analyze, problem, small_X, small_y)
    )
    looped_rbd = PeerTiming("a loop of rbd_fast", output_count * small_rbd.seconds)

    def compare_with_peer(label, peer, X, Y, **options):
        seconds = measure_seconds(sk.sobol, X, Y, problem, **options)
        print_row(label, f"{seconds:.2g}", peer.label, f"{peer.seconds / seconds:.3g}")

    direct = {"method": "direct"}
    first_order = {"method": "direct", "max_order": 1}
    print_header("Our call", "Seconds", "Beside", "Times faster")
    compare_with_peer("default, 1,000 rows", small_delta, small_X, small_y)
    compare_with_peer("default, 1,000 rows, a kinked model", small_delta, small_X, kinked_y)
    compare_with_peer("direct, first order, 1,000 rows", small_rbd, small_X, small_y, **first_order)
    compare_with_peer("direct, first order, 1e6 rows", large_rbd, large_X, large_y, **first_order)
    compare_with_peer("direct, second order, 1e6 rows", large_simdec, large_X, large_y, **direct)
    compare_with_peer("default, 1e6 rows", large_simdec, large_X, large_y)
    compare_with_peer("default, 1,000 rows x 1,000 outputs", looped_rbd, small_X, series_Y)

    tracemalloc.start()
    sk.sobol(large_X, large_y, problem)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    memory_ratio = peak_bytes / (large_X.nbytes + large_y.nbytes)
    print(f"Peak memory at 1e6 rows: {memory_ratio:.1f} times the table")


def build_feature_calls(row_count):
    """Return one call without arguments for each feature of the library, by label."""
    X, y, problem = sample_friedman_table(row_count)
    rng = np.random.default_rng(1)
    materials = np.array(["steel", "oak", "glass", "stone"])
    frame = pd.DataFrame(X[:, :7]).add_prefix("x")
    for name in "abc":
        frame[name] = materials[rng.integers(materials.size, size=row_count)]
    dependent_X = (X + np.roll(X, 1, axis=1)) / 2
    dependent_y = simulate_friedman(dependent_X, rng)
    incomplete_y = np.where(rng.random(row_count) < 0.1, np.nan, y)
    grouped_problem = problem | {"groups": list("aabbccddee")}
    problem_spec = ProblemSpec(problem).set_samples(X).set_results(y)
    return {
        "declared marginals": partial(sk.sobol, X, y, problem),
        "`analyze`": partial(sk.analyze, problem, X, y),
        "`ProblemSpec.analyze_kernel`": problem_spec.analyze_kernel,
        "undeclared marginals": partial(sk.sobol, X, y),
        "a DataFrame with 3 text columns": partial(sk.sobol, frame, y),
        "groups, `max_order=3`": partial(sk.sobol, X, y, grouped_problem, max_order=3),
        "10% failed runs": partial(sk.sobol, X, incomplete_y, problem, nan_policy="omit"),
        "a kinked model, with networks": partial(sk.sobol, X, evaluate_kinked_model(X), problem),
        "dependent inputs": partial(sk.sobol, dependent_X, dependent_y),
        "a threshold": partial(sk.sobol, X, y, problem, above=22),
        "`distribution`": partial(sk.distribution, X, y, problem),
        "`next_runs`, 50 runs": partial(sk.next_runs, X, y, problem, runs=50),
    }


def benchmark_features():
    """Print the time of each feature at each of `FEATURE_ROW_COUNTS`."""
    columns = []
    for row_count in FEATURE_ROW_COUNTS:
        calls = build_feature_calls(row_count)
        columns.append({label: measure_seconds(call) for label, call in calls.items()})
    print_header("Seconds, 10 inputs", *(f"{row_count:,} rows" for row_count in FEATURE_ROW_COUNTS))
    for label in columns[0]:
        print_row(label, *(f"{column[label]:.2g}" for column in columns))


def benchmark_scaling():
    """Print the time of `sobol` on each of `SCALING_SHAPES`, and the import time."""
    print_header("Rows", "Inputs", "Outputs", "Seconds")
    for row_count, input_count, output_count in SCALING_SHAPES:
        X, y, _ = sample_friedman_table(row_count, input_count)
        Y = y if output_count == 1 else evaluate_time_series(X, output_count)
        seconds = measure_seconds(sk.sobol, X, Y)
        print_row(f"{row_count:,}", f"{input_count:,}", f"{output_count:,}", f"{seconds:.2g}")
    for statement in ("import salib_kernel", "import SALib, xarray"):
        seconds = measure_seconds(subprocess.run, [sys.executable, "-c", statement], check=True)
        print(f"{statement}: {seconds:.2g} s")


BENCHMARKS = frozendict(peers=benchmark_peers, wide=benchmark_features, scaling=benchmark_scaling)

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_selected_benchmarks(BENCHMARKS, __doc__)

"""The error of the indices after `next_runs`, beside that after extending a Sobol' sequence.

    python benchmarks/next_runs.py [--seed 1000] [--tables 2]

Both designs start from the same Sobol' points and double them, and `sobol` analyzes both.
"""

import argparse
import warnings

import numpy as np
from scipy import stats
from simulators import HELD_OUT_SIMULATORS, TUNING_SIMULATORS

import salib_kernel as sk


def compute_errors(simulator, seed):
    """Return the Euclidean error of S1 and ST: with the longer sequence, and with `next_runs`."""
    rng = np.random.default_rng(seed)
    input_count = len(simulator.columns)
    run_count = 32 if input_count < 8 else 64
    points = stats.qmc.Sobol(input_count, rng=seed).random(2 * run_count)
    sequence = simulator.transform_uniform(points)
    first_runs = sequence[:run_count]
    first_outputs = simulator.run(first_runs, rng)
    batch = sk.next_runs(first_runs, first_outputs, simulator.problem, runs=run_count)

    expected = simulator.load_reference_indices().values
    errors = []
    for new_runs in (sequence[run_count:], batch.to_numpy(float)):
        y = np.r_[first_outputs, simulator.run(new_runs, rng)]
        X = np.vstack([first_runs, new_runs])
        result = sk.sobol(X, y, simulator.problem, max_order=1, shapley=False)
        errors.append(np.linalg.norm([result.S1, result.ST] - expected))
    return errors


def print_mean_ratio(title, log_ratios):
    """Print the geometric mean of the simulators' ratios, with its relative standard error."""
    print(
        f"{title}: {np.exp(np.mean(log_ratios)):.2f}, standard error {stats.sem(log_ratios):.0%}, "
        f"below 1 on {np.sum(np.less(log_ratios, 0))} of {len(log_ratios)}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--tables", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore", sk.SensitivityWarning)

    log_ratios = []
    for simulator in HELD_OUT_SIMULATORS + TUNING_SIMULATORS:
        seeds = range(args.seed, args.seed + args.tables)
        errors = stats.gmean([compute_errors(simulator, seed) for seed in seeds])
        log_ratios.append(np.log(errors[1] / errors[0]))
        print(f"{simulator.name}: {errors[0]:.4f} and {errors[1]:.4f}", flush=True)
    print_mean_ratio("Held-out simulators", log_ratios[: len(HELD_OUT_SIMULATORS)])
    print_mean_ratio("All simulators", log_ratios)


if __name__ == "__main__":
    main()

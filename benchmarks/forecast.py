"""The ratio of the forecast interval width to the width that additional runs actually give.

python benchmarks/forecast.py [--family held-out] [--tables 2]
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
from harness import print_header, print_row
from models import CASE_SETS
from scipy.stats import gmean

import salib_kernel as sk

INITIAL_ROW_COUNT = 60
MAX_INPUTS = 10
MIN_WIDTH = 0.002  # smaller widths are raised to this


def compute_width_ratios(case, replication):
    """Return the forecast width over the actual width, by the name of the forecast's variable."""
    X, y = case.sample_table(4 * INITIAL_ROW_COUNT, replication)
    initial_X = X[:INITIAL_ROW_COUNT]
    initial_y = y[:INITIAL_ROW_COUNT]
    extended_tables = {
        "width_twice": (X[: 2 * INITIAL_ROW_COUNT], y[: 2 * INITIAL_ROW_COUNT]),
        "width_fourfold": (X, y),
    }
    if case.noise_sd:
        replicated_y = case.simulate_output(initial_X, np.random.default_rng(replication))
        extended_tables["width_replicated"] = (
            np.vstack([initial_X, initial_X]),
            np.concatenate([initial_y, replicated_y]),
        )

    initial_result = sk.sobol(initial_X, initial_y, case.problem, max_order=1)
    ratios = {}
    for name, (extended_X, extended_y) in extended_tables.items():
        extended_result = sk.sobol(extended_X, extended_y, case.problem, max_order=1)
        forecast_width = max(float(initial_result[name]), MIN_WIDTH)
        actual_width = max(float(extended_result["width"]), MIN_WIDTH)
        ratios[name] = forecast_width / actual_width
    return ratios


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=list(CASE_SETS), default="held-out")
    parser.add_argument("--tables", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    cases = [case for case in CASE_SETS[args.family] if case.input_count <= MAX_INPUTS]
    ratios_by_forecast = defaultdict(list)
    for case in cases:
        for replication in range(args.tables):
            for name, ratio in compute_width_ratios(case, replication).items():
                ratios_by_forecast[name].append(ratio)

    print_header("Forecast", "Tables", "Geometric mean", "Within a factor of 2", "Min", "Max")
    for name, ratios in ratios_by_forecast.items():
        accurate_fraction = np.mean([0.5 < ratio < 2 for ratio in ratios])
        print_row(
            f"`{name}`",
            len(ratios),
            f"{gmean(ratios):.2f}",
            f"{accurate_fraction:.0%}",
            f"{min(ratios):.2f}",
            f"{max(ratios):.1f}",
        )


if __name__ == "__main__":
    main()

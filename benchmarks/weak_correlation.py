"""What the allowance for an inconclusive dependence gains, and what it costs.

The output is the sum of three normal inputs, of which two may be weakly correlated. It is fitted
exactly, so all the error is that of the input distribution. The table is of those two inputs'
first-order indices.

    python benchmarks/weak_correlation.py
"""

import warnings

import numpy as np
from harness import print_header, print_row

import salib_kernel as sk

CORRELATIONS = (0.15, 0.0)
ROW_COUNT = 300
TABLE_COUNT = 100
PROBLEMS = frozendict(declared={"bounds": [[0, 1]] * 3, "dists": ["norm"] * 3}, undeclared=None)


def score_intervals(problem, correlation):
    """Return the coverage, the mean half-width and the mean absolute error."""
    covariance = np.eye(3)
    covariance[[0, 1], [1, 0]] = correlation
    expected = (1 + correlation) ** 2 / covariance.sum()
    intervals = []
    for rng in map(np.random.default_rng, range(TABLE_COUNT)):
        X = rng.multivariate_normal(np.zeros(3), covariance, ROW_COUNT)
        result = sk.sobol(X, X.sum(axis=1), problem, max_order=1, shapley=False)
        intervals.append([result.S1[:2], result.S1_low[:2], result.S1_high[:2]])
    estimates, lower, upper = np.swapaxes(intervals, 0, 1)
    coverage = np.mean((lower <= expected) & (expected <= upper))
    return coverage, np.mean(upper - lower) / 2, np.mean(np.abs(estimates - expected))


if __name__ == "__main__":
    warnings.simplefilter("ignore", sk.SensitivityWarning)
    print_header("Marginals", "Correlation", "Covered", "Half-width", "Error")
    for label, problem in PROBLEMS.items():
        for correlation in CORRELATIONS:
            coverage, half_width, error = score_intervals(problem, correlation)
            print_row(label, correlation, f"{coverage:.0%}", f"{half_width:.4f}", f"{error:.4f}")

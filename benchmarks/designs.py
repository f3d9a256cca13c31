"""Sobol' indices on each of SALib's designs, compared with SALib's analyzer on the same runs.

    python benchmarks/designs.py [--tables 4]

Morris' mu* and the main effects of a factorial design are not fractions of the variance, so their
squares are normalized to sum to 1. That is exact for a linear model whose inputs have equal
variances.
"""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from case import Case
from harness import print_header, print_row
from models import UNIT_UNIFORM
from SALib.analyze import dgsm, fast, ff, morris, rbd_fast, sobol
from SALib.sample import fast_sampler, finite_diff, latin
from SALib.sample import ff as factorial_sampler
from SALib.sample import morris as morris_sampler
from SALib.sample import sobol as sobol_sampler
from scoring import check_coverage, compute_rms_norm, extract_intervals, load_true_indices

import salib_kernel as sk

TRUTH_TOLERANCE = 3e-4  # an interval that comes this close to the true index covers it
MARGINALS = [UNIT_UNIFORM] * 4
CASES = (
    Case("smooth", MARGINALS, lambda X: np.exp(X[:, 0] * X[:, 1]) + X[:, 2] ** 2 / 2),
    Case("kinked", MARGINALS, lambda X: X[:, :2].max(axis=1) + np.abs(X[:, 2] - 0.4)),
    Case("rough", MARGINALS, lambda X: np.sin(X @ [30, 26, 22, 0]) + X[:, 0]),
)


class Method(NamedTuple):
    """One of SALib's designs with its analyzer.

    Attributes
    ----------
    sample
        Maps a problem and a seed to X.
    analyze
        Maps a problem, X and y to SALib's estimate of `measure` for each input.
    measure
        "S1" or "ST": the index on which both libraries are scored.
    """

    sample: Callable
    analyze: Callable
    measure: str = "ST"


def normalize_squares(effects):
    return np.square(effects) / np.square(effects).sum()


def analyze_sobol(problem, X, y):
    return sobol.analyze(problem, y, calc_second_order=False, num_resamples=2)["ST"]


def analyze_fast(problem, X, y):
    return fast.analyze(problem, y, num_resamples=2)["ST"]


def analyze_rbd_fast(problem, X, y):
    return rbd_fast.analyze(problem, X, y, num_resamples=2)["S1"]


def analyze_dgsm(problem, X, y):
    """Return the derivative-based upper bounds on the total indices, clipped at 1."""
    return np.minimum(dgsm.analyze(problem, X, y, num_resamples=2)["dgsm"], 1)


def analyze_morris(problem, X, y):
    return normalize_squares(morris.analyze(problem, X, y, num_resamples=2)["mu_star"])


def analyze_factorial(problem, X, y):
    """Analyze the first of the design's two identical replicates."""
    run_count = len(X) // 2
    return normalize_squares(ff.analyze(problem, X[:run_count], y[:run_count])["ME"])


METHODS = frozendict(
    {
        "sobol": Method(
            lambda problem, seed: sobol_sampler.sample(
                problem, 128, calc_second_order=False, seed=seed
            ),
            analyze_sobol,
        ),
        "fast": Method(
            lambda problem, seed: fast_sampler.sample(problem, 129, seed=seed), analyze_fast
        ),
        "latin, with rbd_fast": Method(
            lambda problem, seed: latin.sample(problem, 500, seed=seed), analyze_rbd_fast, "S1"
        ),
        "finite_diff, with dgsm": Method(
            lambda problem, seed: finite_diff.sample(problem, 100, seed=seed), analyze_dgsm
        ),
        "morris": Method(
            lambda problem, seed: morris_sampler.sample(problem, 40, seed=seed), analyze_morris
        ),
        "ff, run twice": Method(
            lambda problem, seed: np.tile(factorial_sampler.sample(problem), (2, 1)),
            analyze_factorial,
        ),
    }
)


class Comparison(NamedTuple):
    """A design's `run_count`, both libraries' root mean square errors, and our `coverage`."""

    run_count: int
    error: float
    salib_error: float
    coverage: float


def compare_with_salib(method, case, table_count):
    """Run both libraries on `table_count` samples of the design of `method`."""
    results = []
    salib_estimates = []
    for seed in range(1, table_count + 1):
        X = method.sample(case.problem, seed)
        y = case.model(X)
        results.append(sk.sobol(X, y, case.problem, max_order=1))
        salib_estimates.append(method.analyze(case.problem, X, y))
    true_indices = np.array(load_true_indices(case)[method.measure])
    intervals = extract_intervals(results, method.measure)
    return Comparison(
        run_count=len(X),
        error=compute_rms_norm(intervals.estimate - true_indices),
        salib_error=compute_rms_norm(np.array(salib_estimates) - true_indices),
        coverage=check_coverage(intervals, true_indices, TRUTH_TOLERANCE).mean(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=4)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    print("Error x 1000: ours / SALib's (our coverage)\n")
    print_header("Design", "Runs", "Index", *(case.name for case in CASES))
    for name, method in METHODS.items():
        comparisons = [compare_with_salib(method, case, args.tables) for case in CASES]
        cells = [
            f"{1e3 * error:.1f} / {1e3 * salib_error:.0f} ({coverage:.0%})"
            for _, error, salib_error, coverage in comparisons
        ]
        print_row(name, comparisons[0].run_count, method.measure, *cells)


if __name__ == "__main__":
    main()

"""Portier and Delyon's simulations of kernel integration, with rates, coverage and times.

python benchmarks/integrals.py [errors] [rates] [coverage] [holes] [unbounded] [times]
"""

import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from harness import print_header, print_row, run_selected_benchmarks

from salib_kernel import InputError, SensitivityWarning
from salib_kernel.integral import integrate, regression_functional

PAPER_DESIGNS = ("normal", "uniform")
KERNEL_ORDER = 4
REPLICATION_COUNT = 100
RATE_REPLICATION_COUNT = 25
HOLE_REPLICATION_COUNT = 40
RATE_SAMPLE_SIZES = (250, 2000, 16_000, 128_000)
TIMING_SAMPLE_SIZES = (1000, 10_000, 100_000, 1_000_000, 10_000_000)


class Integrand(NamedTuple):
    """A `function` on the unit cube of the given `dimension`, and its exact `integral`."""

    dimension: int
    function: Callable
    integral: float


UNBOUNDED_INTEGRANDS = frozendict(
    {
        "x**-0.25": Integrand(1, lambda X: X[:, 0] ** -0.25, 4 / 3),
        "x**-0.5": Integrand(1, lambda X: X[:, 0] ** -0.5, 2),
        "x**-0.75": Integrand(1, lambda X: X[:, 0] ** -0.75, 4),
        "x**-0.9": Integrand(1, lambda X: X[:, 0] ** -0.9, 10),
        "abs(x - 0.5)**-0.5": Integrand(1, lambda X: np.abs(X[:, 0] - 0.5) ** -0.5, 8**0.5),
        "1 / hypot(x, y)": Integrand(2, lambda X: 1 / np.hypot(*X.T), 2 * np.arcsinh(1)),
        "(x y z)**-0.5": Integrand(3, lambda X: X.prod(axis=1) ** -0.5, 8),
        "x**-0.6": Integrand(4, lambda X: X[:, 0] ** -0.6, 2.5),
    }
)
# The indicator function of each hole in the unit cube, by its shape and volume.
HOLES = frozendict(
    {
        "central cube, 2%": lambda X: np.abs(2 * X - 1).max(axis=1) ** X.shape[1] < 0.02,
        "central cube, 7%": lambda X: np.abs(2 * X - 1).max(axis=1) ** X.shape[1] < 0.07,
        "corner, 3%": lambda X: (1 - X.min(axis=1)) ** X.shape[1] < 0.03,
        "slab, 4%": lambda X: np.abs(X[:, 0] - 0.6) < 0.02,
    }
)


def sample_points(design, row_count, dimension, seed):
    """Return i.i.d. points of shape (row_count, dimension) from the named `design`."""
    rng = np.random.default_rng(seed)
    shape = (row_count, dimension)
    if design == "uniform":
        return rng.random(shape)
    if design == "beta":
        return rng.beta(2, 2, shape)
    return rng.normal(0.5, 0.5, shape)


def get_bounds(design, dimension):
    """Return the support of `design`, or None if it is unbounded."""
    return None if design == "normal" else [[0, 1]] * dimension


def evaluate_bump(X):
    """Return the product of 2 sin(pi x)^2 on the unit cube, and 0 outside. Its integral is 1."""
    is_inside = (X >= 0) & (X <= 1)
    return np.prod(np.where(is_inside, 2 * np.sin(np.pi * X) ** 2, 0.0), axis=1)


def evaluate_box(X):
    """Return the indicator of the central box with side 1/2, scaled so that its integral is 1."""
    return np.prod(np.where(np.abs(X - 0.5) < 0.25, 2.0, 0.0), axis=1)


def evaluate_growth(X):
    """Return exp(2 sum(x)), scaled so that its integral over the unit cube is 1."""
    return np.prod(np.exp(2 * X) * 2 / np.expm1(2), axis=1)


def integrate_by_monte_carlo(design, X):
    """Integrate the bump by importance sampling, with the true normal or uniform density."""
    density = 1
    if design == "normal":
        density = np.prod(np.exp(-2 * (X - 0.5) ** 2) / np.sqrt(np.pi / 2), axis=1)
    return np.mean(evaluate_bump(X) / density)


def compute_bump_rmse(design, row_count, dimension, replication_count, option_sets):
    """Return the RMSE of `integrate` with each of `option_sets`, and lastly of Monte Carlo."""
    bounds = get_bounds(design, dimension)
    estimates = []
    for seed in range(replication_count):
        X = sample_points(design, row_count, dimension, seed)
        values = evaluate_bump(X)
        kernel_estimates = [
            integrate(X, values, bounds, **options).value for options in option_sets
        ]
        estimates.append([*kernel_estimates, integrate_by_monte_carlo(design, X)])
    return np.sqrt(np.mean((np.array(estimates) - 1) ** 2, axis=0))


def is_covered(result, true_value):
    lower, upper = result.interval()
    return lower <= true_value <= upper


def summarize_coverage(function, true_integral, samples):
    """Integrate `function` over the unit cube on each of `samples`, and return a table cell.

    The cell has the coverage and the median relative standard error on the samples that `integrate`
    accepts, and the number of samples for which it raises `InputError`.
    """
    results = []
    rejected_count = 0
    for X in samples:
        try:
            results.append(integrate(X, function(X), [[0, 1]] * X.shape[1]))
        except InputError:
            rejected_count += 1
    if not results:
        return "refused"
    coverage = np.mean([is_covered(result, true_integral) for result in results])
    relative_se = np.median([result.standard_error for result in results]) / true_integral
    cell = f"{coverage:.0%} ({relative_se:.2g})"
    if rejected_count:
        cell += f", {rejected_count} refused"
    return cell


def benchmark_errors():
    """Print the RMSE of three variants of `integrate`, and of Monte Carlo, at 1000 points."""
    option_sets = [{}, {"as_printed": True}, {"corrected": False}]
    estimator_names = ["Default", "`as_printed`", "`corrected=False`", "Monte Carlo"]
    print_header("Design", "d", *estimator_names, "Monte Carlo / default")
    for design in PAPER_DESIGNS:
        for dimension in (1, 2, 4):
            rmse = compute_bump_rmse(design, 1000, dimension, REPLICATION_COUNT, option_sets)
            cells = [f"{value:.2g}" for value in rmse]
            print_row(design, dimension, *cells, f"{rmse[-1] / rmse[0]:.1f}")


def benchmark_rates():
    """Print the RMSE at each sample size, and its slope on logarithmic scales."""
    size_titles = [f"n = {row_count}" for row_count in RATE_SAMPLE_SIZES]
    print_header("Design", "d", *size_titles, "Slope", "Theorem", "Monte Carlo's slope")
    for design in PAPER_DESIGNS:
        for dimension in (1, 2):
            rmse = [
                compute_bump_rmse(design, row_count, dimension, RATE_REPLICATION_COUNT, [{}])
                for row_count in RATE_SAMPLE_SIZES
            ]
            slope, monte_carlo_slope = np.polyfit(np.log(RATE_SAMPLE_SIZES), np.log(rmse), 1)[0]
            theoretical_slope = -KERNEL_ORDER / (KERNEL_ORDER + dimension / 2)
            print_row(
                design,
                dimension,
                *(f"{kernel_rmse:.2g}" for kernel_rmse, _ in rmse),
                *(f"{value:.2f}" for value in (slope, theoretical_slope, monte_carlo_slope)),
            )


def run_coverage_trial(design, dimension, seed):
    """Return whether each of three intervals covers, and whether the first call warned."""
    X = sample_points(design, 500, dimension, seed)
    bounds = get_bounds(design, dimension)
    noisy_y = np.random.default_rng([seed, 1]).normal(1, 0.5, len(X))
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always", SensitivityWarning)
        smooth_result = integrate(X, evaluate_bump(X), bounds)
    jump_result = integrate(X, evaluate_box(X), bounds)
    noisy_result = regression_functional(X, noisy_y, evaluate_bump(X), bounds)
    results = [smooth_result, jump_result, noisy_result]
    return [*(is_covered(result, 1) for result in results), bool(caught_warnings)]


def benchmark_coverage():
    """Print the coverage for a smooth, a discontinuous and a noisy integrand."""
    print_header("Design", "d", "Smooth", "Jump", "Noisy", "Smooth calls that warned")
    for design in (*PAPER_DESIGNS, "beta"):
        for dimension in (1, 2, 4):
            outcomes = [
                run_coverage_trial(design, dimension, seed) for seed in range(REPLICATION_COUNT)
            ]
            print_row(design, dimension, *(f"{rate:.0%}" for rate in np.mean(outcomes, axis=0)))


def benchmark_holes():
    """Print the coverage when the points in a part of the domain are removed."""
    dimensions = (1, 2, 3, 4)
    print_header("Hole", "Integrand", *(f"d = {dimension}" for dimension in dimensions))
    for hole_name, is_in_hole in HOLES.items():
        for function_name, function in {"growth": evaluate_growth, "bump": evaluate_bump}.items():
            cells = []
            for dimension in dimensions:
                full_samples = [
                    sample_points("uniform", 1000, dimension, seed)
                    for seed in range(HOLE_REPLICATION_COUNT)
                ]
                samples = [X[~is_in_hole(X)] for X in full_samples]
                cells.append(summarize_coverage(function, 1, samples))
            print_row(hole_name, function_name, *cells)


def benchmark_unbounded():
    """Print the coverage for integrands with a singularity."""
    sample_sizes = (200, 1000)
    print_header("Integrand", "d", *(f"n = {row_count}" for row_count in sample_sizes))
    for name, integrand in UNBOUNDED_INTEGRANDS.items():
        cells = []
        for row_count in sample_sizes:
            samples = [
                sample_points("uniform", row_count, integrand.dimension, seed)
                for seed in range(REPLICATION_COUNT)
            ]
            cells.append(summarize_coverage(integrand.function, integrand.integral, samples))
        print_row(f"`{name}`", integrand.dimension, *cells)


def benchmark_times():
    """Print the CPU time of `integrate`, including the bandwidth search."""
    size_titles = [f"n = {row_count}" for row_count in TIMING_SAMPLE_SIZES]
    print_header("d", *size_titles, "Error at the largest n")
    for dimension in (1, 2, 3, 4):
        cells = []
        for row_count in TIMING_SAMPLE_SIZES:
            X = sample_points("normal", row_count, dimension, seed=0)
            values = evaluate_bump(X)
            start_time = time.process_time()
            result = integrate(X, values)
            cells.append(f"{time.process_time() - start_time:.2f} s")
        print_row(dimension, *cells, f"{abs(result.value - 1):.2g}")


BENCHMARKS = frozendict(
    errors=benchmark_errors,
    rates=benchmark_rates,
    coverage=benchmark_coverage,
    holes=benchmark_holes,
    unbounded=benchmark_unbounded,
    times=benchmark_times,
)

if __name__ == "__main__":
    warnings.simplefilter("ignore", SensitivityWarning)
    run_selected_benchmarks(BENCHMARKS, __doc__)

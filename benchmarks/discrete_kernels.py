"""Discrete and continuous kernels compared on the Ishigami function with integer inputs.

python benchmarks/discrete_kernels.py [errors] [times]
"""

import itertools
import time
import warnings
from functools import partial

import numpy as np
from harness import print_header, print_row, run_selected_benchmarks

from salib_kernel import SensitivityWarning, sobol
from salib_kernel.smoothing import plugin_indices

REPLICATION_COUNT = 100
TERMS = ["x1", "x2", "x3", "x1:x3"]
PROBLEM = {"names": ["x1", "x2", "x3"], "bounds": [[-3, 3]] * 3, "kinds": ["discrete"] * 3}
INPUT_SD = 2  # of the uniform distribution on the integers from -3 to 3


def evaluate_ishigami(X):
    return np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2


def sample_integer_inputs(rng, row_count):
    return rng.integers(-3, 4, (row_count, 3))


def estimate_by_plugin(X, **options):
    """Return the indices of `TERMS` from `plugin_indices`."""
    indices = plugin_indices(X, evaluate_ishigami(X), **options).S
    return np.array([indices[term] for term in TERMS])


def estimate_by_sobol(X, **options):
    """Return the indices of `TERMS` from `sobol`."""
    return sobol(X, evaluate_ishigami(X), PROBLEM, **options).S.sel(term=TERMS).values


def build_estimators(row_count):
    """Return functions of X, keyed by the labels of the estimator and of its kernel."""
    normal_reference_bandwidth = 1.06 * INPUT_SD * row_count**-0.2
    gaussian_plugin = partial(estimate_by_plugin, kernel="gaussian")
    direct = partial(estimate_by_sobol, method="direct")
    return {
        ("plug-in", "triangular, cross-validated"): estimate_by_plugin,
        ("plug-in", "triangular, AMISE"): partial(estimate_by_plugin, bandwidth="plugin"),
        ("plug-in", "Gaussian, cross-validated"): gaussian_plugin,
        ("plug-in", "Gaussian, normal reference"): partial(
            gaussian_plugin, bandwidth=normal_reference_bandwidth
        ),
        ("plug-in", "none (level means)"): partial(estimate_by_plugin, bandwidth=0.0),
        ("direct", "triangular, cross-validated"): direct,
        ("direct", "Gaussian, cross-validated"): partial(direct, kernel="gaussian"),
        ("auto", ""): estimate_by_sobol,
    }


def benchmark_errors():
    """Print each estimator's root mean squared error."""
    # On the full factorial design the level means give the exact indices.
    full_factorial = np.array(list(itertools.product(range(-3, 4), repeat=3)))
    exact_indices = estimate_by_plugin(full_factorial, bandwidth=0.0)
    print("Root mean squared error; exact indices", exact_indices.round(4))
    print_header("n", "Estimator", "Kernel and bandwidth", *TERMS)
    for row_count in (100, 1000):
        samples = [
            sample_integer_inputs(np.random.default_rng(seed), row_count)
            for seed in range(REPLICATION_COUNT)
        ]
        for labels, estimate_indices in build_estimators(row_count).items():
            errors = np.array([estimate_indices(X) for X in samples]) - exact_indices
            rmse = np.sqrt(np.mean(errors**2, axis=0))
            print_row(row_count, *labels, *(f"{value:.3f}" for value in rmse))


def benchmark_times():
    """Print the CPU time of `plugin_indices`."""
    print_header("n", "Integer inputs", "Continuous inputs")
    for row_count in (1000, 10_000, 100_000):
        rng = np.random.default_rng(0)
        integer_X = sample_integer_inputs(rng, row_count)
        continuous_X = rng.uniform(-np.pi, np.pi, (row_count, 3))
        cells = []
        for X in (integer_X, continuous_X):
            start_time = time.process_time()
            estimate_by_plugin(X)
            cells.append(f"{time.process_time() - start_time:.2f} s")
        print_row(row_count, *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore", SensitivityWarning)
    run_selected_benchmarks({"errors": benchmark_errors, "times": benchmark_times}, __doc__)

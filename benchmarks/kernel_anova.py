"""The kernel ANOVA on the held-out families: against SALib, and with one part switched off.

python benchmarks/kernel_anova.py [peers] [parts] [coverage]
"""

import warnings
from contextlib import nullcontext
from itertools import islice, product
from unittest.mock import patch

import numpy as np
from case import apply_inverse_cdfs
from harness import print_header, print_row, run_selected_benchmarks
from population import HELD_OUT_FAMILIES, iter_studies
from SALib.analyze import delta, rbd_fast
from scipy.stats import gmean, lognorm, norm, zscore
from scoring import compute_rms_norm, load_true_indices

from salib_kernel import InputError, sobol
from salib_kernel.data.grid import Grid
from salib_kernel.estimators.kernel_anova import assembly, backfitting, levels, main_effects

STUDY_COUNT = 25
REPLICATION_COUNT = 3
ROWS_PER_INPUT = (10, 30, 100)
MAX_ROW_COUNT = 1000
# Tilted rows have the ranks u ** 0.7 in their first two inputs, where u is uniform.
TILT_EXPONENT = 0.7
# Coverage counts the indices above this, and allows this much for the error of the true values.
MIN_COUNTED_INDEX = 0.01
TRUTH_TOLERANCE = 0.001
# The number of tables of each hard kind.
HARD_TABLE_COUNT = 100


def sample_tables(case, rows_per_input, is_tilted=False):
    """Return the replications of the table, as pairs of X and y."""
    row_count = min(rows_per_input * case.input_count, MAX_ROW_COUNT)
    tables = []
    for replication in range(REPLICATION_COUNT):
        rng = case.create_rng(row_count, replication)
        ranks = rng.random((row_count, case.input_count))
        if is_tilted:
            ranks[:, :2] **= TILT_EXPONENT
        X = apply_inverse_cdfs(case.marginals, ranks)
        tables.append((X, case.simulate_output(X, rng)))
    return tables


def score_kernel_anova(case, tables):
    """Return the error of S1, the half-width of its intervals, and their coverage."""
    expected = np.array(load_true_indices(case)["S1"])
    results = [
        sobol(X, y, case.problem, method="direct", max_order=1, law="declared", independent=True)
        for X, y in tables
    ]
    estimates, lower, upper = (
        np.array([result[name].values for result in results])
        for name in ("S1", "S1_low", "S1_high")
    )
    is_covered = np.maximum(lower - expected, expected - upper) <= TRUTH_TOLERANCE
    return (
        compute_rms_norm(estimates - expected),
        compute_rms_norm((upper - lower) / 2),
        is_covered[:, expected > MIN_COUNTED_INDEX].mean(),
    )


def compute_best_peer_error(case, tables):
    """Return the least error of S1 among RBD-FAST with 2, 4 and 10 harmonics, and `delta`."""
    expected = np.array(load_true_indices(case)["S1"])
    problem = {key: case.problem[key] for key in ("num_vars", "names")}
    options = {"num_resamples": 2, "seed": 1}
    estimates = [
        [rbd_fast.analyze(problem, X, y, M=harmonics, **options)["S1"] for X, y in tables]
        for harmonics in (2, 4, 10)
        if 4 * harmonics < len(tables[0][1])  # otherwise SALib divides by zero
    ]
    estimates.append(
        [delta.analyze(problem, X, y, method="sobol", **options)["S1"] for X, y in tables]
    )
    return np.nanmin([compute_rms_norm(np.clip(values, 0, 1) - expected) for values in estimates])


def list_cases():
    return [study.case for study in islice(iter_studies(HELD_OUT_FAMILIES), STUDY_COUNT)]


def compare_peers():
    print_header("Rows per input", "Error", "SALib's error / ours", "Covered", "Half-width / error")
    for rows_per_input in ROWS_PER_INPUT:
        scores = []
        for case in list_cases():
            tables = sample_tables(case, rows_per_input)
            scores.append(
                (*score_kernel_anova(case, tables), compute_best_peer_error(case, tables))
            )
        errors, half_widths, coverage, peer_errors = np.transpose(scores)
        print_row(
            rows_per_input,
            f"{gmean(errors):.3f}",
            f"{gmean(peer_errors / errors):.1f}",
            f"{np.nanmean(coverage):.0%}",
            f"{gmean(half_widths / errors):.1f}",
        )


def compare_parts():
    ablations = {
        "whole": nullcontext(),
        "equal weights for Î_c": patch.object(
            Grid, "weights", property(lambda grid: np.ones(grid.shape))
        ),
        "no pair components": patch.object(backfitting, "fit_pair_effects", return_value=None),
    }
    print_header("Rows", *(f"Error, {name}" for name in ablations), "Covered, whole")
    for is_tilted in (False, True):
        scores = []
        for case, rows_per_input in product(list_cases(), ROWS_PER_INPUT[1:]):
            tables = sample_tables(case, rows_per_input, is_tilted)
            try:
                scores.append(
                    [score_with(ablation, case, tables) for ablation in ablations.values()]
                )
            except InputError:  # the tilted rows leave part of a distribution uncovered
                continue
        errors, _, coverage = np.transpose(scores)
        label = f"{'tilted' if is_tilted else 'random'}, {len(scores)} studies"
        error_cells = [f"{error:.4f}" for error in gmean(errors, axis=1)]
        print_row(label, *error_cells, f"{np.nanmean(coverage[0]):.0%}")


def score_with(ablation, case, tables):
    """Call `score_kernel_anova` within the context manager `ablation`."""
    with ablation:
        return score_kernel_anova(case, tables)


def sample_slopes(rng):
    """Return 3 to 6 slopes that fall geometrically, with the norm 1."""
    slopes = rng.uniform(0.5, 0.9) ** np.arange(rng.integers(3, 7))
    return slopes / np.linalg.norm(slopes)


def sample_lognormal_output(rng, row_count):
    """Return X, y, the problem and the true first-order indices, as the next three functions do."""
    slopes = sample_slopes(rng) * rng.uniform(0.6, 1.5)
    X = rng.normal(size=(row_count, slopes.size))
    expected = np.expm1(slopes**2) / np.expm1(slopes @ slopes)
    return X, np.exp(X @ slopes), {"dists": [norm()] * slopes.size}, expected


def sample_lognormal_sum(rng, row_count):
    slopes = sample_slopes(rng)
    marginal = lognorm(rng.uniform(0.5, 1.2))
    X = marginal.rvs((row_count, slopes.size), random_state=rng)
    return X, X @ slopes, {"dists": [marginal] * slopes.size}, slopes**2


def sample_rare_event(rng, row_count):
    probability = rng.uniform(7, 30) / row_count
    exponent = rng.uniform(0.5, 0.8)
    widths = probability ** np.array([exponent, 1 - exponent, 0])
    X = rng.random((row_count, 3))
    expected = probability * (1 / widths - 1) / (1 - probability)
    return X, (widths > X).all(axis=1) * 1.0, {"bounds": [[0, 1]] * 3}, expected


def sample_site_codes(rng, row_count):
    code_count = max(row_count // rng.integers(3, 30), 10)
    codes = rng.choice(90_000, code_count, replace=False)
    effects = zscore(rng.normal(size=code_count))
    code_indices = rng.integers(code_count, size=row_count)
    u = rng.random(row_count)
    y = effects[code_indices] + 12**0.5 * u + rng.normal(size=row_count)
    return np.c_[codes[code_indices], u], y, None, np.full(2, 1 / 3)


def compute_hard_coverage(sample_table):
    """Return the coverage of S1 over tables of 100 to 1,500 rows."""
    is_covered = []
    for seed in range(HARD_TABLE_COUNT):
        rng = np.random.default_rng(seed)
        X, y, problem, expected = sample_table(rng, int(100 * 15 ** rng.random()))
        result = sobol(X, y, problem, method="direct", max_order=1)
        distances = np.maximum(result.S1_low.values - expected, expected - result.S1_high.values)
        is_covered.extend(distances[expected > MIN_COUNTED_INDEX] <= TRUTH_TOLERANCE)
    return np.mean(is_covered)


def compare_coverage():
    ablations = {
        sample_lognormal_output: (assembly, "EXTREME_ROW_ERROR", 0.0),
        sample_rare_event: (assembly, "EXTREME_ROW_ERROR", 0.0),
        sample_lognormal_sum: (main_effects, "TAIL_ERROR_FRACTION", 0.0),
        sample_site_codes: (levels, "MAX_LEVEL_DOF_FRACTION", 0.0),
    }
    print_header("Tables", "Covered", "Constant", "Covered with it at 0")
    for sample_table, (module, name, value) in ablations.items():
        coverage = compute_hard_coverage(sample_table)
        with patch.object(module, name, value):
            ablated_coverage = compute_hard_coverage(sample_table)
        label = sample_table.__name__.removeprefix("sample_")
        print_row(label, f"{coverage:.0%}", name, f"{ablated_coverage:.0%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_selected_benchmarks(
        {"peers": compare_peers, "parts": compare_parts, "coverage": compare_coverage}, __doc__
    )

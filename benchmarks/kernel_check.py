"""How often the kernel check acts on sound tables, and what it costs in width and in time.

python benchmarks/kernel_check.py [--studies 100] [--max-rows 1000]
"""

import argparse
import time
import warnings
from itertools import islice
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import print_header, print_row
from population import HELD_OUT_FAMILIES, MAX_ROWS, iter_studies

import salib_kernel as sk
from salib_kernel.estimators.sobol.row_evidence import KernelFirstOrder
from salib_kernel.inference import kernel_check
from salib_kernel.results.output_cautions import has_row_conflict

# Every second study has no declared distributions. Each is analyzed whole and at this quantile.
THRESHOLD_LEVEL = 0.9


def compute_mean_width(result):
    """Return the mean width of the first-order and total intervals."""
    return float((result.S1_high - result.S1_low + result.ST_high - result.ST_low).mean() / 2)


def score_question(emulator, options):
    """Return the outcome of the check on one call, its width ratio, and its CPU seconds."""
    options = options | {"max_order": 1, "shapley": False}  # pairs and Shapley effects are slow
    estimate = KernelFirstOrder.estimate
    kernel_seconds = []

    def estimate_with_timer(*arguments):
        start = time.process_time()
        indices = estimate(*arguments)
        kernel_seconds.append(time.process_time() - start)
        return indices

    with patch.object(KernelFirstOrder, "estimate", estimate_with_timer):
        result = emulator.sobol(**options)
    is_widened = bool(result.kernel_check > kernel_check.EXTENSION_SCORES[0])
    width_ratio = 1.0
    if is_widened:
        with patch.object(kernel_check.KernelCheck, "changes_results", new=False):
            width_ratio = compute_mean_width(result) / compute_mean_width(emulator.sobol(**options))
    return {
        "widened": is_widened,
        "moved": bool(result.kernel_check > kernel_check.SHIFT_SCORES[0]),
        "caution": bool(has_row_conflict(result)),
        "width ratio": width_ratio,
        "kernel seconds": sum(kernel_seconds),
    }


def score_study(index, study):
    """Yield the scores of the variance decomposition and of an event."""
    X, y = study.sample_table()
    emulator = sk.emulate(X, y, None if index % 2 else study.case.problem)
    yield {"question": "variance"} | score_question(emulator, {})
    yield {"question": "event"} | score_question(
        emulator, {"above": np.quantile(y, THRESHOLD_LEVEL)}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--max-rows", type=int, default=MAX_ROWS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", sk.SensitivityWarning)
    candidates = iter_studies(HELD_OUT_FAMILIES)
    selected = (study for study in candidates if study.row_count <= arguments.max_rows)
    studies = enumerate(islice(selected, arguments.studies))
    scores = pd.DataFrame(score for index, study in studies for score in score_study(index, study))
    print_header("Question", "Results", "Widened", "Moved", "Caution", "Width ratio", "CPU seconds")
    for question, group in scores.groupby("question", sort=False):
        counts = group[["widened", "moved", "caution"]].sum()
        means = group[["width ratio", "kernel seconds"]].mean().round(3)
        print_row(question, len(group), *counts, *means)

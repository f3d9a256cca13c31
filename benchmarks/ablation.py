"""Ablation: the error, width, coverage and CPU time with each mechanism switched off in turn.

    python benchmarks/ablation.py [--tables 36] [mechanism ...]

Both populations are the tuning ones, since the outcome decides what the estimator contains. A patch
of an attribute that does not exist raises `AttributeError`.
"""

import argparse
import time
import warnings
from contextlib import ExitStack
from itertools import cycle, islice
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import print_header, print_row
from population import TUNING_FAMILIES, iter_studies
from scipy.stats import gmean
from scoring import concatenate_indices, load_true_indices, score_result
from simulators import TUNING_SIMULATORS

import salib_kernel as sk
from salib_kernel.estimators.monte_carlo.importance import TailSampler
from salib_kernel.estimators.sobol import adjustments
from salib_kernel.inference import estimates, replicates
from salib_kernel.surrogates import output_tails, selection
from salib_kernel.surrogates.expansion import fold_fits, search
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.gaussian_process import averaging, model

SIMULATOR_SIZES = (5, 10, 30)  # rows per input, in turn
MAX_ROWS = 500


def override_forms(**fields):
    """Return a patch that sets `fields` in every form of the Gaussian process."""
    adapt_forms = averaging._adapt_forms

    def override(forms, observations):
        return adapt_forms([form._replace(**fields) for form in forms], observations)

    return patch.object(averaging, "_adapt_forms", override)


# These change the fit.
FIT_ABLATIONS = frozendict(
    {
        "Gaussian process": patch.multiple(
            selection, MAX_SMALL_TABLE_ROWS=0, MAX_GAUSSIAN_PROCESS_ROWS=0
        ),
        "its directions": override_forms(direction_count=0),
        "its link": override_forms(link_parameter_count=0),
        "its logarithms": override_forms(is_logarithmic=False),
        "its averaging": patch.object(averaging, "TEMPERING_EXPONENT", 10),
        "its noisy forms": patch.object(averaging, "MIN_NOISY_FORM_MSE", np.inf),
        "its calibration": patch.object(model, "_compute_deviation_scale", lambda *_: 1.0),
        "its restarts": patch.object(averaging, "restart_search", lambda mode, _: mode),
        "networks": patch.object(selection, "can_fit_networks", lambda _: False),
        "their overfit reward": patch.object(selection, "MAX_OVERFIT_RATIO", 1),
        "rotated bases": patch.object(search.TermSearch, "_rotate_bases", lambda _: None),
        "heteroscedastic terms": patch.object(
            search, "compute_heteroscedasticity_factors", lambda *_: 1.0
        ),
        "noise floor": patch.object(fold_fits, "MIN_REFIT_MSE", np.inf),
        "output tails": patch.object(output_tails, "MAX_RELATIVE_ERROR", 0),
    }
)
# These change only the estimates and the intervals, so they share one fit.
INTERVAL_ABLATIONS = frozendict(
    {
        "wild bootstrap": patch.object(
            estimates, "BOOTSTRAP_REPLICATES", replicates.POSTERIOR_REPLICATES
        ),
        "posterior draws": patch.object(
            estimates, "POSTERIOR_REPLICATES", replicates.BOOTSTRAP_REPLICATES
        ),
        "extrapolation bounds": patch.object(
            replicates, "_build_extrapolation_perturbations", lambda *_: []
        ),
        "unresolved variance": patch.object(
            SurrogateFit, "unresolved_variance", property(lambda fit: 0 * fit.cv_mse)
        ),
        "residual components": patch.object(
            adjustments,
            "_estimate_residual_correction",
            lambda *_: adjustments._ResidualCorrection(),
        ),
        "tail sampling": patch.object(TailSampler, "fit", lambda *_: None),
    }
)


def iter_simulator_tables():
    """Yield X, y, the problem and the true indices, for each simulator and size in turn."""
    for index, simulator in enumerate(cycle(TUNING_SIMULATORS)):
        repetition = index // len(TUNING_SIMULATORS)
        size = SIMULATOR_SIZES[(index + repetition) % len(SIMULATOR_SIZES)]
        X, y = simulator.sample_table(min(size * len(simulator.columns), MAX_ROWS), repetition)
        yield X, y, simulator.problem, simulator.load_reference_indices().values.ravel()


def iter_formula_tables():
    """Yield the same as `iter_simulator_tables`, for random formulas."""
    for study in iter_studies(TUNING_FAMILIES):
        if study.row_count <= MAX_ROWS:
            true_indices = concatenate_indices(load_true_indices(study.case))
            yield *study.sample_table(), study.case.problem, true_indices


def score_table(X, y, problem, true_indices, names):
    """Yield one record for the whole estimator, named "none", and one for each of `names`."""
    shared_emulator = None
    for name in ["none", *names]:
        with ExitStack() as stack:
            if name != "none":
                stack.enter_context((FIT_ABLATIONS | INTERVAL_ABLATIONS)[name])
            start = time.process_time()
            is_shared = name in INTERVAL_ABLATIONS
            emulator = shared_emulator if is_shared else sk.emulate(X, y, problem)
            score = score_result(emulator.sobol(max_order=1), true_indices)
        shared_emulator = shared_emulator or emulator
        seconds = np.nan if is_shared else time.process_time() - start
        yield {"name": name, "seconds": seconds, **score._asdict()}


def print_ablations(tables, names):
    """Print the error, width and time as ratios to the whole estimator's, and the coverage."""
    scores = pd.DataFrame(record for table in tables for record in score_table(*table, names))
    groups = scores.groupby("name", sort=False)
    means = groups[["error", "width", "seconds"]].agg(gmean)
    ratios = means / means.loc["none"]
    print_header("Without", "Error", "Width", "Time", "Covered")
    for name, coverage in groups["coverage"].mean().items():
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios.loc[name]), f"{coverage:.1%}")


def main():
    all_names = [*FIT_ABLATIONS, *INTERVAL_ABLATIONS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mechanisms", nargs="*", choices=all_names)
    parser.add_argument("--tables", type=int, default=36, help="in each population")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for title, tables in {
        "Simulators": iter_simulator_tables(),
        "Formulas": iter_formula_tables(),
    }.items():
        print(f"\n{title}\n")
        print_ablations(islice(tables, args.tables), args.mechanisms or all_names)


if __name__ == "__main__":
    main()

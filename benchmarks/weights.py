"""Estimate the ensemble's weighting rule on the tuning families, and test it on the others.

    python benchmarks/weights.py [--studies 240]

The loss is the geometric mean over studies of the ensemble's MSE at test points. The base models'
errors are cached in build/.
"""

import argparse
import warnings
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from fitting import RegressionTask
from harness import load_or_compute, print_header, print_row
from population import HELD_OUT_FAMILIES, TUNING_FAMILIES, draw_study
from scipy import optimize

from salib_kernel.runtime import limit_blas_threads
from salib_kernel.surrogates import selection


class WeightingRule(NamedTuple):
    """The parameters of `selection.compute_weights_from_errors` that this script estimates.

    Attributes
    ----------
    error_exponent
        `selection.ERROR_EXPONENT`.
    network_overfit_exponent
        The network's entry in `selection.OVERFIT_EXPONENTS`.
    process_log_odds, network_log_odds
        Two entries in `selection.PRIOR_LOG_ODDS`.
    """

    error_exponent: float = 0.0
    network_overfit_exponent: float = 0.0
    process_log_odds: float = 0.0
    network_log_odds: float = 0.0

    def patch_selection(self):
        """Return a context manager in which `selection` uses this rule."""
        log_odds = {"process": self.process_log_odds, "network": self.network_log_odds}
        overfit_exponents = {"network": self.network_overfit_exponent}
        return patch.multiple(
            selection,
            ERROR_EXPONENT=self.error_exponent,
            OVERFIT_EXPONENTS=selection.OVERFIT_EXPONENTS | overfit_exponents,
            PRIOR_LOG_ODDS=selection.PRIOR_LOG_ODDS | log_odds,
        )


CURRENT_RULE = WeightingRule(
    error_exponent=selection.ERROR_EXPONENT,
    network_overfit_exponent=selection.OVERFIT_EXPONENTS["network"],
    process_log_odds=selection.PRIOR_LOG_ODDS["process"],
    network_log_odds=selection.PRIOR_LOG_ODDS["network"],
)
INITIAL_RULE = WeightingRule(error_exponent=2, network_log_odds=1)
EXPANSION_ONLY_RULE = WeightingRule(process_log_odds=-99, network_log_odds=-99)


def compute_model_errors(study):
    """Fit the base models to `study`, and return what the loss needs as a JSON-serializable dict.

    With C the matrix "error_products" of the mean products of the models' test errors, the test MSE
    of an ensemble with weights w is w' C w.
    """
    task = RegressionTask.from_study(study)
    models = selection.fit_base_models(task.training, task.y, task.output_type).candidates
    predictions = np.array([model.predict(task.test_columns)[:, 0] for model in models])
    test_errors = predictions - task.test_y
    return {
        "names": [model.name for model in models],
        "cv_mse": [float(np.mean(model.cv_residuals**2)) + 1e-15 for model in models],
        "residual_variances": [float(model.residual_variance[0]) for model in models],
        "error_products": (test_errors @ test_errors.T / task.test_y.size).tolist(),
        "mse_offset": task.mse_offset,
    }


def load_model_errors(label, families, study_count):
    """Return `compute_model_errors` for the first `study_count` studies of `families`."""
    return load_or_compute(
        f"base-models-{label}-{study_count}",
        lambda: [compute_model_errors(draw_study(families, seed)) for seed in range(study_count)],
    )


def compute_log_loss(records, rule):
    """Return the mean log test MSE of the ensembles that `rule` forms on the studies' `records`."""
    log_errors = []
    with rule.patch_selection():
        for record in records:
            weights = selection.compute_weights_from_errors(
                record["names"], np.array(record["cv_mse"]), np.array(record["residual_variances"])
            )
            test_mse = weights @ record["error_products"] @ weights
            log_errors.append(np.log(test_mse + record["mse_offset"]))
    return np.mean(log_errors)


def fit_rule(records):
    """Return the rule that minimizes the loss on `records`, rounded to two decimals."""
    result = optimize.minimize(
        lambda parameters: compute_log_loss(records, WeightingRule(*parameters)),
        INITIAL_RULE,
        method="Powell",
    )
    return WeightingRule(*result.x.round(2).tolist())


def compute_relative_mse(records, rule):
    """Return the loss of `rule` as a fraction of that of the expansion alone."""
    return np.exp(compute_log_loss(records, rule) - compute_log_loss(records, EXPANSION_ONLY_RULE))


@limit_blas_threads()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=240)
    args = parser.parse_args()
    warnings.simplefilter("ignore")

    tuning_records = load_model_errors("tuning", TUNING_FAMILIES, args.studies)
    held_out_records = load_model_errors("held-out", HELD_OUT_FAMILIES, args.studies // 3)
    rules = {
        "fitted": fit_rule(tuning_records),
        "current": CURRENT_RULE,
        "no overfit term": WeightingRule(
            CURRENT_RULE.error_exponent, process_log_odds=0.5, network_log_odds=0.5
        ),
        "smallest cross-validated error": WeightingRule(error_exponent=1e3),
        "equal weights": WeightingRule(),
    }
    print("Test MSE, relative to that of the expansion alone\n")
    print_header("Rule", *WeightingRule._fields, "Tuning", "Held out")
    for name, rule in rules.items():
        tuning_mse = compute_relative_mse(tuning_records, rule)
        held_out_mse = compute_relative_mse(held_out_records, rule)
        print_row(name, *rule, f"{tuning_mse:.3f}", f"{held_out_mse:.3f}")


if __name__ == "__main__":
    main()

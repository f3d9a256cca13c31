"""Multi-start training of networks for one output.

Greedy growth can miss the structure of the model, so each fold grows several networks and tests
them on its held-out rows. The best of them continue training on all rows, so the training that
cross-validation needs also serves the final fit.
"""

from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np

from salib_kernel.runtime import map_over_fits
from salib_kernel.surrogates.classifier import compute_minority_fraction
from salib_kernel.surrogates.expansion.fold_fits import FoldFit, FoldFits, compute_cv_residuals
from salib_kernel.surrogates.expansion.surrogate import ExpansionSurrogate
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.network.ensemble import NetworkEnsemble
from salib_kernel.surrogates.network.features import NetworkFeatures
from salib_kernel.surrogates.network.growth import (
    MIN_TARGET_MSE,
    NetworkCandidate,
    select_best_candidates,
)
from salib_kernel.surrogates.network.surrogate import NetworkSurrogate
from salib_kernel.surrogates.network.unit_search import find_best_unit

TOTAL_START_COUNT = 8  # divided among the folds
MIN_STARTS_PER_FOLD = 2  # one on the values of the inputs, and one on their logarithms
MAX_ENSEMBLE_SIZE = 4  # networks that continue to all rows
# Consecutive units without improvement that end a network's growth. One fewer raises its error by
# 5%, and saves a sixth of its time.
MAX_STALLED_STEPS = 4
FINAL_STEPS = 8  # optimizer steps after growth
MAX_GROWTH_ROWS = 2000  # a selected network adds units on no more rows than this

# The expansion's residuals count as noise only within all of these bounds.
MAX_NOISE_KURTOSIS = 4.5  # more indicates localized errors, as along a kink
MIN_NOISE_TO_CV_RATIO = 0.8  # the in-sample noise variance, over the cross-validated MSE
MAX_NOISE_UNIT_GAIN = 30.0  # the sum of squares that one unit explains, in residual variances
MAX_OUTPUT_KURTOSIS = 8.0  # above this, the link matters even if the residuals are noise
MIN_MINORITY_COUNT = 8  # fewer rows in a class cannot locate a decision boundary


def fit_networks(
    reference: ExpansionSurrogate, fold_fits: FoldFits, classes: tuple[float, float] | None
) -> NetworkSurrogate | None:
    """Fit an ensemble of networks to one output.

    Parameters
    ----------
    reference
        The expansion for the same output.
    fold_fits
        The data and the expansion for all training rows, and for each fold.
    classes
        The two values of a binary output, or None.

    Returns
    -------
    NetworkSurrogate or None
        None if no fold has both `classes`.
    """
    full_fit = fold_fits.full
    row_count = len(full_fit.y)
    # A large sample has a test set and no folds, so all its starts use the full fit.
    folds = fold_fits.folds or [full_fit] * MAX_ENSEMBLE_SIZE
    start_count = max(TOTAL_START_COUNT // len(folds), MIN_STARTS_PER_FOLD)
    candidates_by_fold = map_over_fits(
        lambda index: grow_candidates(folds[index], index, start_count, classes),
        range(len(folds)),
        "Networks",
        row_count,
    )
    tested_candidates = _test_candidates(reference, full_fit, candidates_by_fold, classes)
    if not tested_candidates:
        return None

    selected = select_best_candidates(tested_candidates, MAX_ENSEMBLE_SIZE)
    if selected[0].pooled_mse < selected[0].target_mse:
        selected = selected[:1]
    final_candidates = map_over_fits(
        partial(_train_on_all_rows, full_fit), selected, "Networks", row_count
    )
    ensemble = NetworkEnsemble.from_candidates(final_candidates)
    validated_ensembles = [ensemble]
    if fold_fits.folds:
        validated_ensembles = list(map(NetworkEnsemble.from_candidates, candidates_by_fold))
    training = reference.training
    predictors = [validated.predict for validated in validated_ensembles]
    cv_residuals = compute_cv_residuals(training, reference.y, predictors)
    return NetworkSurrogate(training, reference.y, ensemble, full_fit.expansion, cv_residuals)


def estimate_network_mse(full_fit: FoldFit, classes: tuple[float, float] | None) -> float:
    """Return the least leave-one-out MSE of two networks, at a tenth of `fit_networks`' cost."""
    return min(candidate.loo_mse for candidate in grow_candidates(full_fit, 1, classes=classes))


def grow_candidates(
    fold: FoldFit,
    seed: int,
    max_starts: int = MIN_STARTS_PER_FOLD,
    classes: tuple[float, float] | None = None,
) -> list[NetworkCandidate]:
    """Grow up to `max_starts` networks on `fold`, and stop once one reaches its target MSE.

    The starts alternate between the values of the inputs and their logarithms. An odd `seed` begins
    with the logarithms. `classes` are those of a binary output.
    """
    if not np.ptp(fold.y):
        classes = None  # the log odds of a fold with one class are infinite
    candidates: list[NetworkCandidate] = []
    for start in range(max_starts):
        candidate = NetworkCandidate.initialize(
            fold, logarithmic=(seed + start) % 2 == 1, classes=classes
        )
        candidate = candidate.add_hidden_units(max_starts * seed + start, MAX_STALLED_STEPS)
        candidate = candidate.replace_data(fold, MAX_GROWTH_ROWS).optimize(FINAL_STEPS)
        candidates.append(candidate)
        if candidate.loo_mse <= candidate.target_mse:
            break
    return candidates


def _test_candidates(
    reference: ExpansionSurrogate,
    full_fit: FoldFit,
    candidates_by_fold: Sequence[Sequence[NetworkCandidate]],
    classes: tuple[float, float] | None,
) -> list[NetworkCandidate]:
    """Record each network's held-out MSE. Drop those whose fold lacked one of the `classes`."""
    tested_candidates = []
    for candidates, split in zip(candidates_by_fold, cycle(reference.training.splits)):
        columns = get_input_values(full_fit.inputs, split.test_indices)
        y = reference.y[split.test_indices, 0]
        for candidate in candidates:
            if candidate.classes == classes:
                tested_candidates.append(candidate.record_test_mse(columns, y))
    return tested_candidates


def _train_on_all_rows(full_fit: FoldFit, candidate: NetworkCandidate) -> NetworkCandidate:
    """Continue the growth and the training of a fold's network on the rows of `full_fit`."""
    candidate = candidate.replace_data(full_fit, MAX_GROWTH_ROWS).optimize(FINAL_STEPS // 2)
    candidate = candidate.add_hidden_units(seed=0, max_stalled_steps=1, target_mse=MIN_TARGET_MSE)
    return candidate.replace_data(full_fit).optimize(FINAL_STEPS)


def has_structured_residuals(
    reference: ExpansionSurrogate, full_fit: FoldFit, is_binary: bool
) -> bool:
    """Test whether the residuals of `reference` have structure that another model could fit.

    A binary output needs only `MIN_MINORITY_COUNT` rows in each class.
    """
    y = full_fit.y[:, 0]
    if is_binary:
        return compute_minority_fraction(y) * y.size >= MIN_MINORITY_COUNT
    cv_mse = np.mean(reference.cv_residuals**2)
    if np.mean(reference.cv_residuals**4) > MAX_NOISE_KURTOSIS * cv_mse**2:
        return True
    if np.mean(full_fit.y**4) > MAX_OUTPUT_KURTOSIS:
        return True
    if reference.in_sample_noise_variance < MIN_NOISE_TO_CV_RATIO * cv_mse:
        return True
    max_noise_gain = MAX_NOISE_UNIT_GAIN * full_fit.expansion.design_effect
    is_noise = _compute_single_unit_gain(full_fit, cv_mse) < max_noise_gain
    return not is_noise


def _compute_single_unit_gain(full_fit: FoldFit, cv_mse: float) -> float:
    """Return the gain of the best unit on the expansion's leave-one-out residuals, over cv_mse."""
    expansion = full_fit.expansion
    features = NetworkFeatures.from_expansion(full_fit.inputs, expansion, is_logarithmic=False)
    feature_values = features([column[:MAX_GROWTH_ROWS] for column in full_fit.columns])
    sources = feature_values[features.primary_indices]
    _, loo_residuals = expansion.compute_residuals(full_fit.y)
    residuals = loo_residuals[:MAX_GROWTH_ROWS, 0] / np.sqrt(cv_mse)
    rng = np.random.default_rng(0)
    return find_best_unit(sources, features.importance, residuals, rng, hat_factor=sources[:0]).gain

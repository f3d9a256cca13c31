"""Cross-validation of the expansion.

Each fold repeats the whole search, because the leave-one-out residuals of a fit whose terms and
prior were tuned on the same rows are far too small.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.chunking import iter_row_slices
from salib_kernel.runtime import map_over_fits
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.expansion.surrogate import ExpansionSurrogate
from salib_kernel.surrogates.functions import BLOCK_ROWS
from salib_kernel.surrogates.inputs import get_input_values, has_design_levels

# The search can end by fitting noise, and is then repeated with a floor on the noise variance.
# These bound that floor, as a multiple of the cross-validation MSE.
MIN_NOISE_FLOOR_RATIO = 0.4
MAX_NOISE_FLOOR_RATIO = 2
# It is repeated only if the cross-validation MSE exceeds this value,
MIN_REFIT_MSE = 0.05
# and the floor exceeds the noise variance that the search estimated by this factor.
MIN_OVERFIT_RATIO = 1.6
# The second fit is the more conservative, so it is preferred up to this ratio of the two MSEs.
MAX_REFIT_MSE_RATIO = 1.05

type Predictor = Callable[[Sequence[np.ndarray]], np.ndarray]
"""A map from one column for each input to predictions of shape (rows, outputs)."""


class FoldFit:
    """A subset of the training rows, and the expansion that is fitted to it.

    Parameters
    ----------
    training
        The inputs and the training rows.
    y
        Shape (all rows, outputs). The standardized outputs.
    train_mask
        Selects the subset from ``training.train_indices``.
    min_noise_variance
        See `Expansion.fit`.

    Attributes
    ----------
    inputs, columns, y, clusters
        The arguments of `Expansion.fit`, restricted to the subset.
    expansion
        The fit.
    """

    def __init__(
        self,
        training: TrainingData,
        y: np.ndarray,
        train_mask: np.ndarray,
        min_noise_variance: float,
    ) -> None:
        rows = training.train_indices[train_mask]
        self.inputs = training.inputs
        self.columns = get_input_values(self.inputs, rows)
        self.y = y[rows]
        self.clusters = None if training.clusters is None else training.clusters[train_mask]
        self.expansion = Expansion.fit(
            self.inputs, self.columns, self.y, self.clusters, min_noise_variance
        )


class FoldFits(NamedTuple):
    """The fit to all training rows, and that of each fold. A large table has no `folds`."""

    full: FoldFit
    folds: list[FoldFit]


class CrossValidatedExpansion(NamedTuple):
    """The result of `fit_expansion`.

    Attributes
    ----------
    surrogate
        The expansion on all training rows, with its cross-validation residuals.
    fold_fits
        The data and the expansion of each fit.
    """

    surrogate: ExpansionSurrogate
    fold_fits: FoldFits


def fit_pilot_expansion(training: TrainingData, y: np.ndarray) -> CrossValidatedExpansion:
    """Fit an expansion to all rows of a table that has no test set, and to no fold.

    Its leave-one-out residuals take the place of the cross-validation residuals. They are
    optimistic, and serve only to decide whether the folds are worth fitting.
    """
    full_fit = FoldFit(training, y, np.ones(training.train_indices.size, bool), 0.0)
    residuals = np.zeros(y.shape)
    _, residuals[training.train_indices] = full_fit.expansion.compute_residuals(full_fit.y)
    surrogate = ExpansionSurrogate(
        training, y, full_fit.expansion, residuals[training.test_indices]
    )
    return CrossValidatedExpansion(surrogate, FoldFits(full_fit, []))


def fit_expansion(
    training: TrainingData, y: np.ndarray, full_fit: FoldFit | None = None
) -> CrossValidatedExpansion:
    """Fit and cross-validate an expansion, and repeat that with a noise floor if it overfits.

    Parameters
    ----------
    training
        The inputs, the training rows and the validation splits.
    y
        Shape (rows, outputs). The standardized outputs at all rows.
    full_fit
        That of `fit_pilot_expansion`, which is then not fitted again.

    Returns
    -------
    CrossValidatedExpansion
    """
    initial = _cross_validate(training, y, min_noise_variance=0.0, full_fit=full_fit)
    surrogate = initial.surrogate
    if surrogate.is_exact:
        if has_design_levels(training.inputs):
            # A fold can lack runs that the design depends on, so its error says nothing of the fit.
            exact = replace(surrogate, cv_residuals=np.zeros_like(surrogate.cv_residuals))
            return CrossValidatedExpansion(exact, initial.fold_fits)
        return initial

    cv_mse = _compute_cv_mse(surrogate)
    noise_floor = cv_mse * _compute_noise_floor_ratio(surrogate)
    if (
        cv_mse > MIN_REFIT_MSE
        and noise_floor > MIN_OVERFIT_RATIO * surrogate.in_sample_noise_variance.mean()
    ):
        conservative = _cross_validate(training, y, min_noise_variance=noise_floor)
        if _compute_cv_mse(conservative.surrogate) < MAX_REFIT_MSE_RATIO * cv_mse:
            return conservative
    return initial


def _cross_validate(
    training: TrainingData,
    y: np.ndarray,
    *,
    min_noise_variance: float,
    full_fit: FoldFit | None = None,
) -> CrossValidatedExpansion:
    """Run the search on each fold and, unless `full_fit` is given, on all training rows."""
    masks = [split.train_mask for split in training.splits if split.train_mask is not None]
    if full_fit is None:
        masks.insert(0, np.ones(training.train_indices.size, bool))
    folds = map_over_fits(
        lambda mask: FoldFit(training, y, mask, min_noise_variance), masks, "Fitting", len(y)
    )
    if full_fit is None:
        full_fit = folds.pop(0)
    # Without folds there is a separate test set, which validates the full fit itself.
    validated_fits = folds or [full_fit]
    cv_residuals = compute_cv_residuals(training, y, [fit.expansion for fit in validated_fits])
    surrogate = ExpansionSurrogate(training, y, full_fit.expansion, cv_residuals)
    return CrossValidatedExpansion(surrogate, FoldFits(full_fit, folds))


def _compute_cv_mse(surrogate: ExpansionSurrogate) -> float:
    return float(np.mean(surrogate.cv_residuals**2))


def _compute_noise_floor_ratio(surrogate: ExpansionSurrogate) -> float:
    """Return ``2 * (1 - slope)``, within its bounds, for the calibration slope.

    That is the slope of the regression of the held-out observations on their predictions, through
    the origin. It falls below 1 when a model overfits.
    """
    observed = surrogate.y[surrogate.training.test_indices]
    predicted = observed - surrogate.cv_residuals
    slope = np.sum(observed * predicted) / (np.sum(predicted**2) + 1e-300)
    return float(np.clip(2 * (1 - slope), MIN_NOISE_FLOOR_RATIO, MAX_NOISE_FLOOR_RATIO))


def compute_cv_residuals(
    training: TrainingData, y: np.ndarray, predictors: Sequence[Predictor]
) -> np.ndarray:
    """Compute the cross-validation residuals.

    Parameters
    ----------
    training
        The inputs and the validation splits.
    y
        Shape (rows, outputs). The outputs at all rows.
    predictors
        For each of ``training.splits``, a model that was fitted without its test rows.

    Returns
    -------
    numpy.ndarray
        Shape (test rows, outputs), in the order of ``training.test_indices``.
    """
    residuals = []
    for predict, split in zip(predictors, training.splits, strict=True):
        for block in iter_row_slices(split.test_indices.size, BLOCK_ROWS):
            rows = split.test_indices[block]
            residuals.append(y[rows] - predict(get_input_values(training.inputs, rows)))
    return np.vstack(residuals)

"""Fit the base models that suit a table, and weight them by their cross-validated errors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from salib_kernel.surrogates.classifier import (
    HardClassifier,
    compute_noise_free_probability,
)
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.ensemble import SurrogateEnsemble, WeightedModel
from salib_kernel.surrogates.expansion.fold_fits import (
    FoldFit,
    FoldFits,
    fit_expansion,
    fit_pilot_expansion,
)
from salib_kernel.surrogates.expansion.surrogate import ExpansionSurrogate
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.gaussian_process.surrogate import GaussianProcessSurrogate
from salib_kernel.surrogates.inputs import has_design_levels
from salib_kernel.surrogates.network.growth import MAX_TARGET_MSE
from salib_kernel.surrogates.network.multi_start import (
    estimate_network_mse,
    fit_networks,
    has_structured_residuals,
)
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.surrogates.protocol import Surrogate

# Below this cross-validated MSE no other model could improve the indices.
NEARLY_EXACT_MSE = 1e-5
# On fewer independent, distinct rows networks are not tried: the Gaussian process does as well.
MIN_NETWORK_ROWS = 50
# On pure noise, selection bias lets a network reduce the cross-validated MSE by this fraction.
NETWORK_SELECTION_BIAS = 0.2
# Up to this many rows the Gaussian process is fitted first, since it usually suffices.
MAX_SMALL_TABLE_ROWS = 400
# Up to this many it is fitted if the expansion leaves more than noise. Its cost is cubic in them.
MAX_GAUSSIAN_PROCESS_ROWS = 1024
# The full search for networks runs if their pilot's error, over that of the process, is below the
# rows over this number, up to a limit: more rows make the pilot less optimistic, while the full
# search has more to gain on it.
NETWORK_PILOT_ROWS = 100
MAX_NETWORK_PILOT_RATIO = 2.0
# The expansion is cross-validated if its pilot's error, which is optimistic, is below this fraction
# of that of the process. With 1 the error is the same, and a small table takes a fifth longer.
MAX_EXPANSION_PILOT_RATIO = 0.5
# Subtracted from every weight: a model with less costs more time than it saves error.
WEIGHT_SHRINKAGE = 0.1

# Parameters of `compute_weights_from_errors`, which benchmarks/weights.py estimates.
ERROR_EXPONENT = 1.2
SHARED_NOISE_FRACTION = 0.9
MAX_OVERFIT_RATIO = 1e3
PRIOR_LOG_ODDS = frozendict(expansion=0.0, process=0.3, network=0.3)
# A network whose training error is far below its cross-validated error has probably found the
# functional form, which some folds missed. Rewarding that cuts the error of the indices by 3%.
OVERFIT_EXPONENTS = frozendict(expansion=0.0, process=0.0, network=0.5)


class BaseModels(NamedTuple):
    """The plain expansion, and the `candidates` for the ensemble, which may not include it.

    The candidates are compared with the weights `row_precisions`, of shape (test rows,), or None.
    """

    reference: ExpansionSurrogate
    candidates: list[Surrogate]
    row_precisions: np.ndarray | None = None


def fit_surrogate(training: TrainingData, y: np.ndarray) -> SurrogateFit:
    """Fit the surrogate ensemble.

    Parameters
    ----------
    training
        The inputs and the cross-validation splits.
    y
        Shape (rows, outputs). The standardized outputs. Several outputs share one expansion, and
        get no other base model.

    Returns
    -------
    SurrogateFit
        The ensemble, under the distribution of `training`.
    """
    output_types = [OutputType(column, training.design) for column in y.T]
    reference, candidates, row_precisions = fit_base_models(training, y, output_types[0])
    weights = _compute_model_weights(candidates, row_precisions).tolist()
    weighted_models = _select_positive_weights(weights, candidates)
    ensemble = SurrogateEnsemble(training, y, output_types, reference.expansion, weighted_models)
    fit = SurrogateFit.from_ensemble(ensemble)
    if y.shape[1] > 1 or reference.is_exact:
        return fit
    classes = output_types[0].classes
    return fit if classes is None else _add_hard_classifier(fit, classes)


def fit_base_models(training: TrainingData, y: np.ndarray, output_type: OutputType) -> BaseModels:
    """Fit the models that suit the table, and skip those that cheap pilot fits rule out.

    `y` has shape (rows, outputs). `output_type` is that of its first column, and matters only if
    there is no other.
    """
    row_count = training.design.row_count
    is_designed = has_design_levels(training.inputs)
    is_small = row_count <= MAX_SMALL_TABLE_ROWS
    full_fit = None
    if y.shape[1] == 1 and is_small and not is_designed:
        pilot, (full_fit, _) = fit_pilot_expansion(training, y)
        if not _is_nearly_exact(pilot):
            return _fit_small_table(pilot, full_fit, output_type)

    reference, fold_fits = fit_expansion(training, y, full_fit)
    candidates: list[Surrogate] = [reference]
    if y.shape[1] > 1 or _is_nearly_exact(reference):
        return BaseModels(reference, candidates)
    is_affordable = row_count <= MAX_GAUSSIAN_PROCESS_ROWS
    if is_designed and is_affordable:
        # No test row lies between the levels, where only the process has a sound prior.
        return BaseModels(reference, [GaussianProcessSurrogate.fit(reference, output_type)])
    has_structure = has_structured_residuals(reference, fold_fits.full, output_type.is_binary)
    if has_structure and can_fit_networks(training):
        candidates += _fit_significant_networks(reference, fold_fits, output_type)
    is_resolved = min(map(_compute_cv_mse, candidates)) < MAX_TARGET_MSE
    # A small table gets here only if cross-validation refuted its nearly exact pilot.
    if is_small or (has_structure and is_affordable and not is_resolved):
        process = GaussianProcessSurrogate.fit(reference, output_type)
        return BaseModels(reference, [*candidates, process], process.row_precisions)
    return BaseModels(reference, candidates)


def _fit_small_table(
    pilot: ExpansionSurrogate, full_fit: FoldFit, output_type: OutputType
) -> BaseModels:
    """Fit the Gaussian process, and any other model whose pilot fit compares well with it."""
    training = pilot.training
    process = GaussianProcessSurrogate.fit(pilot, output_type)
    process_mse = _compute_cv_mse(process)
    if process_mse < NEARLY_EXACT_MSE:
        return BaseModels(pilot, [process])

    expansion_ratio = _compute_excess_error_ratio(_compute_cv_mse(pilot), process)
    has_promising_expansion = expansion_ratio < MAX_EXPANSION_PILOT_RATIO
    has_promising_network = can_fit_networks(training) and _is_network_promising(
        estimate_network_mse(full_fit, output_type.classes), process
    )
    if not (has_promising_network or has_promising_expansion):
        return BaseModels(pilot, [process])

    reference, fold_fits = fit_expansion(training, pilot.y, full_fit)
    process = replace(process, reference_terms=reference.expansion.terms)
    candidates: list[Surrogate] = [reference, process]
    if has_promising_network:
        candidates += _fit_significant_networks(reference, fold_fits, output_type)
    return BaseModels(reference, candidates, process.row_precisions)


def _is_network_promising(pilot_mse: float, process: GaussianProcessSurrogate) -> bool:
    """Compare the networks' `pilot_mse` with the error of `process`."""
    row_count = process.training.design.row_count
    max_ratio = min(row_count / NETWORK_PILOT_ROWS, MAX_NETWORK_PILOT_RATIO)
    return _compute_excess_error_ratio(pilot_mse, process) < max_ratio


def _compute_excess_error_ratio(mse: float, process: GaussianProcessSurrogate) -> float:
    """Return the ratio of `mse` to the error of `process`, both in excess of the noise."""
    noise_variance = SHARED_NOISE_FRACTION * float(process.residual_variance[0])
    return (mse - noise_variance) / (_compute_cv_mse(process) - noise_variance)


def _fit_significant_networks(
    reference: ExpansionSurrogate, fold_fits: FoldFits, output_type: OutputType
) -> list[Surrogate]:
    """Return the network surrogate, unless selection bias explains its gain on `reference`."""
    networks = fit_networks(reference, fold_fits, output_type.classes)
    reference_mse = _compute_cv_mse(reference)
    max_mse = reference_mse * (1 - NETWORK_SELECTION_BIAS * min(reference_mse, 1))
    return [networks] if networks and _compute_cv_mse(networks) < max_mse else []


def _is_nearly_exact(expansion: ExpansionSurrogate) -> bool:
    return expansion.is_exact or _compute_cv_mse(expansion) < NEARLY_EXACT_MSE


def can_fit_networks(training: TrainingData) -> bool:
    """Return whether the table has enough independent rows and distinct points for a network."""
    distinct_point_count = math.prod(
        min(surrogate_input.distribution.nodes.size, MIN_NETWORK_ROWS)
        for surrogate_input in training.inputs
    )
    row_count = min(training.design.effective_sample_size, distinct_point_count)
    return row_count >= MIN_NETWORK_ROWS and not has_design_levels(training.inputs)


def compute_weights_from_errors(
    names: Sequence[str], cv_mse: np.ndarray, residual_variances: np.ndarray
) -> np.ndarray:
    r"""Return the ensemble weights of some base models.

    Before `WEIGHT_SHRINKAGE`, and up to a constant,

    .. math:: \log w_m = a_m - 1.2 \log (e_m - 0.9 \sigma^2) + c_m \log (e_m / \sigma_m^2)

    where a is `PRIOR_LOG_ODDS`, c is `OVERFIT_EXPONENTS`, and :math:`\sigma^2` is the residual
    variance of the best model. Noise adds equally to every error, and would hide their ratios.

    Parameters
    ----------
    names
        The family of each model.
    cv_mse
        Shape (models,). The cross-validated mean squared errors e.
    residual_variances
        Shape (models,). Each model's own estimate of the noise variance.

    Returns
    -------
    numpy.ndarray
        Shape (models,). Weights that sum to 1, of which some may be 0.
    """
    noise_variance = np.minimum(residual_variances, cv_mse)[np.argmin(cv_mse)]
    # Nearly exact models differ only in extrapolation, which cross-validation cannot judge.
    cv_mse = cv_mse + NEARLY_EXACT_MSE
    residual_variances = residual_variances + NEARLY_EXACT_MSE
    excess_mse = cv_mse - SHARED_NOISE_FRACTION * noise_variance
    overfit_ratios = np.clip(cv_mse / residual_variances, 1, MAX_OVERFIT_RATIO)
    prior_log_odds = np.array([PRIOR_LOG_ODDS[name] for name in names])
    overfit_exponents = np.array([OVERFIT_EXPONENTS[name] for name in names])
    log_weights = prior_log_odds - ERROR_EXPONENT * np.log(excess_mse)
    log_weights += overfit_exponents * np.log(overfit_ratios)
    return _prune_small_weights(special.softmax(log_weights))


def _compute_model_weights(
    models: Sequence[Surrogate], row_precisions: np.ndarray | None
) -> np.ndarray:
    """Return the ensemble weight of each of `models`.

    Under heteroscedastic noise a few rows dominate the MSE, and hide which model is better. So each
    model's errors are multiplied by the ratio of its precision-weighted MSE to its plain one.
    That cuts the error by 11% on 27 strongly heteroscedastic tables, and adds 2% on 32 other noisy
    ones.
    """
    cv_mse = np.array([_compute_cv_mse(model) for model in models])
    residual_variances = np.array([model.residual_variance.mean() for model in models])
    if row_precisions is not None:
        squared_residuals = np.array([model.cv_residuals[:, 0] ** 2 for model in models])
        ratios = (np.average(squared_residuals, axis=1, weights=row_precisions) + 1e-15) / cv_mse
        cv_mse *= ratios
        residual_variances *= ratios
    return compute_weights_from_errors([model.name for model in models], cv_mse, residual_variances)


def _add_hard_classifier(fit: SurrogateFit, classes: tuple[float, float]) -> SurrogateFit:
    """Add the rounded leading model, weighted by the probability that the output has no noise."""
    ensemble = fit.ensemble
    probability = compute_noise_free_probability(
        ensemble.training, ensemble.y[:, 0], float(fit.residual_variance[0])
    )
    hard_weight, soft_weight = _prune_small_weights(
        np.array([probability, 1 - probability])
    ).tolist()
    classifier = HardClassifier(
        ensemble.y, classes, ensemble.leading_model, ensemble.reference_expansion.terms
    )
    soft_weights = [soft_weight * entry.weight for entry in ensemble.weighted_models]
    weighted_models = _select_positive_weights(
        [*soft_weights, hard_weight], [*ensemble.models, classifier]
    )
    margins = classifier.compute_cv_residual_margins(ensemble.training.test_indices)
    ensemble = replace(
        ensemble,
        weighted_models=weighted_models,
        is_smoothed=hard_weight <= max(soft_weights),
        cv_residual_margins=hard_weight * margins,
    )
    return SurrogateFit.from_ensemble(ensemble)


def _select_positive_weights(
    weights: Sequence[float], models: Sequence[Surrogate]
) -> list[WeightedModel]:
    """Pair `models` with their `weights`, and drop those whose weight is 0."""
    pairs = zip(weights, models, strict=True)
    return [WeightedModel(weight, model) for weight, model in pairs if weight]


def _prune_small_weights(weights: np.ndarray) -> np.ndarray:
    """Soft-threshold `weights` at `WEIGHT_SHRINKAGE`, and rescale them to sum to 1."""
    shrunken_weights = np.maximum(weights - WEIGHT_SHRINKAGE, 0)
    return shrunken_weights / shrunken_weights.sum()


def _compute_cv_mse(model: Surrogate) -> float:
    """Return the mean squared cross-validated residual over all outputs, which is never 0."""
    return float(np.mean(model.cv_residuals**2)) + 1e-15

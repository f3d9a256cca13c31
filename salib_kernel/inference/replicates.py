"""Replicates of a surrogate: other regression functions that are consistent with the rows.

An estimator evaluates its estimand on every replicate. The spread of those values gives the
standard error and the bias bounds: see `salib_kernel.inference.estimates`.
"""

from dataclasses import dataclass

import numpy as np

from salib_kernel.distributions.marginal import DRAW_COUNT
from salib_kernel.inference.extrapolation import build_gap_perturbations, build_tail_perturbations
from salib_kernel.surrogates.ensemble import SurrogateEnsemble
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import FunctionBatch
from salib_kernel.surrogates.protocol import Surrogate

# Positions among the replicates of one output. Position 0 is the point estimate.
POSTERIOR_REPLICATES = slice(1, 1 + DRAW_COUNT)
BOOTSTRAP_REPLICATES = slice(1 + DRAW_COUNT, 1 + 2 * DRAW_COUNT)
EXTRAPOLATION_REPLICATES = slice(BOOTSTRAP_REPLICATES.stop, None)


@dataclass(frozen=True, eq=False)
class SurrogateReplicates:
    """The point estimate and the replicates of some outputs.

    Attributes
    ----------
    functions
        The regression functions. Those of one output are adjacent, in the order: the point
        estimate, `POSTERIOR_REPLICATES`, `BOOTSTRAP_REPLICATES`, `EXTRAPOLATION_REPLICATES`.
    residual_variance
        Shape (outputs, replicates). The noise variance that goes with each function.
    """

    functions: FunctionBatch
    residual_variance: np.ndarray


def build_replicates(fit: SurrogateFit, outputs: slice) -> SurrogateReplicates:
    """Build the posterior, wild-bootstrap and extrapolation replicates of `outputs`."""
    mean_functions = fit.get_mean_functions(outputs)
    allocation = _allocate_posterior_pairs(fit.ensemble)
    posterior_draws = [
        _sample_posterior(fit, outputs, model, pair_count) for model, pair_count in allocation
    ]
    bootstrap_changes = fit.ensemble.coefficient_perturbations.sample_wild_bootstrap(outputs)
    bootstrap_draws = mean_functions.repeat_each(DRAW_COUNT) + bootstrap_changes
    extrapolations = [
        mean_functions + perturbation * sign
        for perturbation in _build_extrapolation_perturbations(fit, outputs, mean_functions)
        for sign in (1, -1)
    ]
    functions = FunctionBatch.concatenate(
        [mean_functions, *posterior_draws, bootstrap_draws, *extrapolations], mean_functions.count
    )
    replicate_count = functions.count // mean_functions.count
    variances = _sample_residual_variances(fit, outputs, allocation, replicate_count)
    return SurrogateReplicates(functions, variances)


def _allocate_posterior_pairs(ensemble: SurrogateEnsemble) -> list[tuple[Surrogate, int]]:
    """Divide the antithetic pairs of draws among the base models, in proportion to the weights."""
    cumulative_weights = np.cumsum([0, *(entry.weight for entry in ensemble.weighted_models)])
    pair_counts = np.diff(np.round(cumulative_weights * DRAW_COUNT / 2)).astype(int).tolist()
    return [
        (model, pair_count)
        for model, pair_count in zip(ensemble.models, pair_counts, strict=True)
        if pair_count
    ]


def _sample_posterior(
    fit: SurrogateFit, outputs: slice, model: Surrogate, pair_count: int
) -> FunctionBatch:
    """Return posterior draws of one base model, for the size of its error under the target.

    The posterior takes the error on the rows to hold everywhere. If the rows crowd into a region
    where it is large, that overstates the error under the target by `covariate_shift_factor`.
    """
    draws = model.sample_posterior(outputs, pair_count)
    scales = np.sqrt(fit.covariate_shift_factor[outputs].clip(max=1)).repeat(2 * pair_count)
    if np.allclose(scales, 1):
        return draws
    means = model.get_mean_functions(outputs).repeat_each(2 * pair_count)
    return draws.apply_linear_map(lambda values: values * scales) + means.apply_linear_map(
        lambda values: values * (1 - scales)
    )


def _build_extrapolation_perturbations(
    fit: SurrogateFit, outputs: slice, mean_functions: FunctionBatch
) -> list[FunctionBatch]:
    """Return functions that are near 0 on the rows, but not everywhere under the target."""
    design = fit.design
    expansion = fit.project_on_expansion(mean_functions).expansion
    perturbations = build_tail_perturbations(fit.training, fit.distribution, expansion)
    is_weighted_sample = (
        design.sample_weights is not None
        and fit.has_training_distribution
        and not design.design_name
    )
    if not (design.is_random_sample or is_weighted_sample):
        # Cross-validation then says nothing about the space between the rows.
        perturbations += build_gap_perturbations(
            fit.training, fit.distribution, expansion, fit.cv_mse[outputs]
        )
    return perturbations


def _sample_residual_variances(
    fit: SurrogateFit, outputs: slice, allocation: list[tuple[Surrogate, int]], replicate_count: int
) -> np.ndarray:
    """Return the noise variance of each replicate, with shape (outputs, `replicate_count`).

    A bootstrap replicate multiplies it by the exponential of a wild bootstrap of the relative
    squared residuals. A posterior draw takes the variance of its own base model, moved up or down
    by one standard deviation of that bootstrap.
    """
    variances = np.repeat(fit.residual_variance[outputs, None], replicate_count, axis=1)
    variances[:, POSTERIOR_REPLICATES] = np.transpose(
        [
            (model.residual_variance * fit.covariate_shift_factor)[outputs]
            for model, pair_count in allocation
            for _ in range(2 * pair_count)
        ]
    )
    relative_squares = fit.ensemble.cv_residuals[:, outputs] ** 2 + 1e-300
    relative_squares /= relative_squares.mean(axis=0)
    test_count = len(relative_squares)
    influences = (relative_squares - 1) / np.sqrt(test_count * fit.design.row_count)
    # The variance comes from all rows, but its shift to the target from the test rows alone.
    weights = np.broadcast_to(fit.residual_weights, fit.ensemble.cv_residuals.shape)[:, outputs]
    weighted_influences = weights * (relative_squares / fit.covariate_shift_factor[outputs] - 1)
    influences += (weighted_influences - (relative_squares - 1)) / test_count
    log_factors = influences.T @ fit.training.bootstrap_signs
    variances[:, BOOTSTRAP_REPLICATES] *= np.exp(log_factors)
    # The signs alternate, so that the variance is uncorrelated with the function that was drawn.
    signed_deviations = log_factors.std(axis=1, keepdims=True) * [1, -1]
    variances[:, POSTERIOR_REPLICATES] *= np.exp(np.tile(signed_deviations, DRAW_COUNT // 2))
    return variances

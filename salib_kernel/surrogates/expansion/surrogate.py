"""The expansion as an implementation of the `Surrogate` protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.expansion.perturbations import CoefficientPerturbations
from salib_kernel.surrogates.expansion.search import EXACT_FIT_MSE
from salib_kernel.surrogates.functions import BasisExpansion, FunctionBatch
from salib_kernel.surrogates.inputs import has_design_levels
from salib_kernel.surrogates.residual import CorrectedCoefficients, ResidualCorrection

# A larger change of a group of nominal coefficients would raise their mean square noticeably.
MAX_RELATIVE_CHANGE = 0.7


@dataclass(frozen=True, eq=False)
class ExpansionSurrogate:
    """A cross-validated expansion.

    If the table has more rows than were fitted, all rows correct the coefficients (see `residual`).

    Attributes
    ----------
    training
        The inputs, the training rows and the validation splits.
    y
        Shape (rows, outputs). The standardized outputs at all rows.
    expansion
        The fit to the training rows.
    cv_residuals
        Shape (test rows, outputs). The cross-validation residuals.
    name
        The name of this kind of surrogate in results.
    """

    training: TrainingData
    y: np.ndarray
    expansion: Expansion
    cv_residuals: np.ndarray
    name: str = "expansion"

    @cached_property
    def in_sample_noise_variance(self) -> np.ndarray:
        """Shape (outputs,). The noise variance, estimated from the in-sample residuals."""
        expansion = self.expansion
        residuals = expansion.compute_residuals(self.y[self.training.train_indices]).in_sample
        return expansion.ridge.estimate_noise_variance(residuals, expansion.clusters).variance

    @property
    def is_exact(self) -> bool:
        """Whether a parsimonious model interpolates the training rows.

        That is one with fewer degrees of freedom than half the effective sample size. On a design
        with few levels many such models interpolate, so only a quadratic counts there.
        """
        if has_design_levels(self.training.inputs):
            terms = self.expansion.terms
            total_degrees = terms.univariate.degree[terms.factors].sum(axis=1)
            is_parsimonious = total_degrees.max() <= 2
        else:
            sample_size = self.training.design.effective_sample_size
            is_parsimonious = 2 * self.expansion.ridge.degrees_of_freedom < sample_size
        return bool(is_parsimonious and self.in_sample_noise_variance.max() < EXACT_FIT_MSE)

    @property
    def residual_variance(self) -> np.ndarray:
        """Shape (outputs,). The variance that the fit attributes to noise."""
        if self.training.has_test_set:
            return self._correction.residual_variance
        return self.in_sample_noise_variance

    @property
    def residuals(self) -> np.ndarray:
        """Shape (rows, outputs). The residuals at all rows, leave-one-out at the training rows."""
        return self._correction.residuals

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predictions, of shape (rows, outputs), in double precision."""
        coefficients, _ = self._corrected_coefficients
        return self.expansion.terms(columns).T @ coefficients

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the posterior mean of each of `outputs`."""
        coefficients, _ = self._corrected_coefficients
        return FunctionBatch(BasisExpansion(self.expansion.terms, coefficients[:, outputs]))

    def sample_posterior(self, outputs: slice, pair_count: int) -> FunctionBatch:
        """Return `pair_count` antithetic pairs of posterior draws for each of `outputs`."""
        _, variance_fractions = self._corrected_coefficients
        perturbations = self._perturbations.sample_posterior(
            outputs, pair_count, variance_fractions[:, outputs]
        )
        return self._sample_nominal_weights(outputs, pair_count) + perturbations

    def _sample_nominal_weights(self, outputs: slice, pair_count: int) -> FunctionBatch:
        r"""Return antithetic copies of the posterior mean, with its nominal groups rescaled.

        The posterior takes the group's prior variance as known. For m terms with the shrinkage
        factor :math:`\kappa`, its sum of squares then varies only :math:`\kappa` times as much as
        its estimate does. A relative change of the coefficients by
        :math:`\pm (1 - \kappa^2) / (\kappa^2 \sqrt{2 m})` restores the rest.
        """
        coefficients, variance_fractions = self._corrected_coefficients
        draws = np.repeat(coefficients[:, outputs, None], 2 * pair_count, axis=2)
        fractions = np.broadcast_to(variance_fractions, coefficients.shape)[:, outputs]
        rng = np.random.default_rng(2)
        for indices in self.expansion.terms.nominal_groups:
            kappa = fractions[indices].mean(axis=0)
            kappa = kappa * self.expansion.ridge.shrinkage_factors[indices].mean() + 1e-9
            changes = (1 - kappa**2) / (kappa**2 * np.sqrt(2 * indices.size))
            signs = rng.choice([-1, 1], pair_count)
            draws[indices] *= 1 + np.outer(
                changes.clip(0, MAX_RELATIVE_CHANGE), np.r_[signs, -signs]
            )
        return FunctionBatch(BasisExpansion(self.expansion.terms, draws.reshape(len(draws), -1)))

    @cached_property
    def _perturbations(self) -> CoefficientPerturbations:
        return CoefficientPerturbations.from_expansion(
            self.training, self.expansion, self.cv_residuals
        )

    @cached_property
    def _correction(self) -> ResidualCorrection:
        return ResidualCorrection.from_expansion(self.training, self.y, self.expansion)

    @cached_property
    def _corrected_coefficients(self) -> CorrectedCoefficients:
        coefficients = self.expansion.coefficients
        if self.training.has_test_set:
            return self._correction.correct_coefficients(coefficients)
        return CorrectedCoefficients(coefficients, np.ones((1, coefficients.shape[1])))

r"""The estimation error of any surrogate, as perturbations of an expansion's coefficients.

With the features :math:`\Phi` and the ridge's unscaled posterior covariance :math:`A = R^T R` (see
`ridge`), there are two kinds of perturbation:

- posterior: :math:`c \, \sigma R^T z`, where z holds random signs, and :math:`\sigma^2` is the
  cross-validation MSE times the design effect;
- wild bootstrap: :math:`c \, \sqrt{n / m} \, A \Phi (\xi \odot r)`, which is the linear refit to m
  cross-validation residuals r with random signs :math:`\xi`.

The scale is :math:`c = \sqrt{f n / N}`, for n training rows among N rows in all. The factor
:math:`f = 1 - df / n_{eff}` is there because cross-validation residuals already include the
estimation error of the fit, which a refit would count again.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.functions import BasisExpansion, FunctionBatch
from salib_kernel.surrogates.inputs import get_input_values

# The limit on m, the number of residuals in the wild bootstrap.
MAX_BOOTSTRAP_ROWS = 6000
# The floor on f, so that even an interpolating fit has some estimation error.
MIN_RESIDUAL_DF_FRACTION = 0.1


@dataclass(frozen=True, eq=False)
class CoefficientPerturbations:
    """A sampler of the perturbations. See the module for the notation.

    Attributes
    ----------
    training
        The inputs and the validation splits.
    expansion
        The expansion whose coefficients are perturbed.
    cv_residuals
        Shape (test rows, outputs). The residuals r of the surrogate, which need not be `expansion`.
    covariance_factor
        Shape (terms, terms). The matrix R.
    scale
        The factor c.
    """

    training: TrainingData
    expansion: Expansion
    cv_residuals: np.ndarray
    covariance_factor: np.ndarray
    scale: float

    @classmethod
    def from_expansion(
        cls, training: TrainingData, expansion: Expansion, cv_residuals: np.ndarray
    ) -> Self:
        """Compute R and c for a surrogate that has these `cv_residuals`."""
        ridge = expansion.ridge
        # A nearly interpolating ridge would amplify the residuals without bound, so its noise
        # variance is raised to at least half of the cross-validation MSE.
        min_noise_variance = float(np.mean(cv_residuals**2)) * expansion.design_effect / 2
        if min_noise_variance > ridge.noise_variance:
            ridge = ridge.with_noise_variance(min_noise_variance)

        train_count = training.train_indices.size
        model_df_fraction = ridge.degrees_of_freedom * expansion.design_effect / train_count
        residual_df_fraction = max(1 - model_df_fraction, MIN_RESIDUAL_DF_FRACTION)
        scale = float(np.sqrt(residual_df_fraction * train_count / training.design.row_count))
        return cls(training, expansion, cv_residuals, ridge.covariance_factor, scale)

    def sample_posterior(
        self, outputs: slice, pair_count: int, variance_fractions: np.ndarray
    ) -> FunctionBatch:
        """Draw antithetic pairs of perturbations that have the posterior covariance.

        Parameters
        ----------
        outputs
            The outputs to perturb.
        pair_count
            The number of pairs for each output.
        variance_fractions
            Shape (terms, outputs) or (1, outputs). A factor on the variance of each coefficient.

        Returns
        -------
        FunctionBatch
            For each output, `pair_count` perturbations and then their negatives.
        """
        cv_mse = np.mean(self.cv_residuals[:, outputs] ** 2, axis=0)
        sigma = np.sqrt(cv_mse * self.expansion.design_effect * variance_fractions)
        # Unlike a few normal draws, signs give each whitened coordinate exactly unit variance.
        term_count = len(self.covariance_factor)
        signs = np.random.default_rng(0).choice([-1, 1], (term_count, pair_count))
        draws = self.scale * (self.covariance_factor.T @ signs)
        antithetic_draws = np.c_[draws, -draws]
        return self._build_functions(antithetic_draws[:, None] * sigma[..., None])

    def sample_wild_bootstrap(self, outputs: slice) -> FunctionBatch:
        """Return, for each of `outputs`, a perturbation for each column of the bootstrap signs."""
        training = self.training
        residual_count = min(training.test_indices.size, MAX_BOOTSTRAP_ROWS)
        residuals = self.cv_residuals[:residual_count, outputs, None].astype(np.float32)
        signs = training.bootstrap_signs[:residual_count, None]
        signed_residuals = (residuals * signs).reshape(residual_count, -1)
        return self._build_functions(self._influence_matrix @ signed_residuals)

    @cached_property
    def _influence_matrix(self) -> np.ndarray:
        """Shape (terms, m). The product ``c sqrt(n / m) A Phi`` at the bootstrap's rows."""
        rows = self.training.test_indices[:MAX_BOOTSTRAP_ROWS]
        features = self.expansion.terms(get_input_values(self.training.inputs, rows))
        scale = self.scale * np.sqrt(self.training.train_indices.size / rows.size)
        whitened = self.covariance_factor @ features
        return (scale * self.covariance_factor.T @ whitened).astype(np.float32)

    def _build_functions(self, perturbations: np.ndarray) -> FunctionBatch:
        """Wrap `perturbations`, of shape (terms, ...), as functions."""
        coefficients = perturbations.reshape(len(perturbations), -1)
        return FunctionBatch(BasisExpansion(self.expansion.terms, coefficients))

"""The weighted average of fitted base models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.expansion.perturbations import CoefficientPerturbations
from salib_kernel.surrogates.functions import BasisExpansion, FunctionBatch
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.location_scale import MIN_NOISE_VARIANCE
from salib_kernel.surrogates.noise import estimate_irreducible_variance
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.surrogates.protocol import Surrogate
from salib_kernel.surrogates.variance_function import fit_residual_pattern

# The size of the noise is regressed on the inputs on this many rows, if noise is this fraction of
# the cross-validated MSE.
MAX_PATTERN_ROWS = 4000
MIN_PATTERN_NOISE_FRACTION = 0.5


class WeightedModel(NamedTuple):
    """A base model and its positive weight in the ensemble."""

    weight: float
    model: Surrogate


@dataclass(frozen=True, eq=False)
class SurrogateEnsemble:
    """A weighted average of base models. Its statistics are averages over the rows of the table.

    Attributes
    ----------
    training
        The inputs and the cross-validation splits.
    y
        Shape (rows, outputs). The standardized outputs.
    output_types
        The type of each column of `y`.
    reference_expansion
        The plain orthonormal expansion, whose basis represents the functions of every model.
    weighted_models
        The base models, with weights that sum to 1.
    is_smoothed
        Whether the prediction is a posterior mean, which has less variance than the true function.
        It is False when a hard classifier has the largest weight.
    cv_residual_margins
        The part of `cv_residuals` that is a hard classifier's allowance, and no prediction's error.
    """

    training: TrainingData
    y: np.ndarray
    output_types: Sequence[OutputType]
    reference_expansion: Expansion
    weighted_models: Sequence[WeightedModel]
    is_smoothed: bool = True
    cv_residual_margins: np.ndarray | float = 0.0

    @property
    def models(self) -> list[Surrogate]:
        """The base models, without their weights."""
        return [entry.model for entry in self.weighted_models]

    @property
    def leading_model(self) -> Surrogate:
        """The base model with the largest weight."""
        return max(self.weighted_models, key=lambda entry: entry.weight).model

    @cached_property
    def cv_residuals(self) -> np.ndarray:
        """Shape (test rows, outputs). The cross-validated residuals."""
        return self._average_models([model.cv_residuals for model in self.models])

    @cached_property
    def residual_variance(self) -> np.ndarray:
        """Shape (outputs,). The base models' own estimate of the noise variance."""
        return self._average_models([model.residual_variance for model in self.models])

    @cached_property
    def irreducible_variance(self) -> np.ndarray:
        """Shape (outputs,). The part of `residual_variance` that is noise and not lack of fit."""
        variances = [
            estimate_irreducible_variance(self.training, self.y, model) for model in self.models
        ]
        return self._average_models(variances)

    @cached_property
    def noise_pattern(self) -> BasisExpansion | None:
        """The relative size of the noise as a function of the inputs, or None if it shows none.

        Outputs that share a fit share the pattern. It is sought only if they are mostly noise.
        """
        residuals = self.cv_residuals[:MAX_PATTERN_ROWS]
        mse = np.mean(residuals**2, axis=0) + MIN_NOISE_VARIANCE
        if np.mean(self.irreducible_variance / mse) < MIN_PATTERN_NOISE_FRACTION:
            return None
        columns = get_input_values(
            self.training.inputs, self.training.test_indices[:MAX_PATTERN_ROWS]
        )
        sizes = np.mean(np.abs(residuals) / np.sqrt(mse), axis=1)
        return fit_residual_pattern(self.training, columns, sizes)

    @cached_property
    def coefficient_perturbations(self) -> CoefficientPerturbations:
        """The linear map from residuals to changes of the reference expansion's coefficients."""
        return CoefficientPerturbations.from_expansion(
            self.training, self.reference_expansion, self.cv_residuals
        )

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the prediction at the points `columns`, with shape (points, outputs)."""
        return self._average_models([model.predict(columns) for model in self.models])

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the prediction of each of `outputs`, as functions of the inputs."""
        return self._average_models([model.get_mean_functions(outputs) for model in self.models])

    def _average_models[T: (np.ndarray, FunctionBatch)](self, values: Sequence[T]) -> T:
        """Return the weighted average of `values`, which has one entry for each base model."""
        terms = (
            value if weight == 1 else value * weight
            for value, (weight, _) in zip(values, self.weighted_models, strict=True)
        )
        return reduce(add, terms)

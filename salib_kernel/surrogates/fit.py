"""A surrogate ensemble under a target distribution: its errors there, and its projections.

The residuals have four variances:

======================  ===================================================================
`cv_mse`                the error of prediction on unseen rows: noise plus all lack of fit
`unresolved_variance`   what no fitted component has, and so may belong to any total index
`residual_variance`     the models' own, optimistic, estimate of the noise
`irreducible_variance`  the part of `residual_variance` that more runs would not remove
======================  ===================================================================

None of them is the variable `unexplained` of a result, which `estimators.sobol.adjustments` derives
from `residual_variance` and `cv_mse`.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.surrogates.conditional_distribution import (
    ConditionalDistribution,
    fit_conditional_distribution,
)
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.ensemble import SurrogateEnsemble
from salib_kernel.surrogates.functions import (
    BasisExpansion,
    BlackBoxFunction,
    FunctionBatch,
    evaluate_in_blocks,
)
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.noise import compute_local_error_score
from salib_kernel.surrogates.projection.regression import Projection, project_black_boxes
from salib_kernel.surrogates.projection.term_selection import select_projection_terms
from salib_kernel.surrogates.reweighting import compute_density_ratio_weights
from salib_kernel.surrogates.target_distribution import TargetDistribution

# Points of the target distribution from which the density of the prediction is estimated.
DENSITY_RATIO_POINT_COUNT = 1024
# The quadrature error allowed in a coefficient or an index, over its sampling error.
RELATIVE_TOLERANCE = 0.2
# An error this small in a coefficient changes no index in its third decimal.
ABSOLUTE_TOLERANCE = 2e-4
# A projection may replace a black-box function if its MSE is below this fraction of `cv_mse`.
MAX_SUBSTITUTION_ERROR_RATIO = 0.25


class ProjectedFunctions(NamedTuple):
    """Functions as an orthonormal `expansion` plus a `remainder`, which is None if it is zero.

    `remainder_variance` is about the largest variance among the functions of the remainder.
    """

    expansion: BasisExpansion
    remainder: FunctionBatch | None = None
    remainder_variance: float = 0.0


@dataclass(frozen=True, eq=False)
class SurrogateFit:
    """What every estimator receives: a fitted ensemble and the distribution to integrate it under.

    Variances are those of the standardized outputs, as means under the target distribution.

    Attributes
    ----------
    ensemble
        The fitted models.
    target
        The distribution that results refer to. It differs from that of the training data after
        `Emulator.under` or `where=`, or if some rows lie outside a declared distribution.
    training_fit
        The same ensemble under its training distribution, if that is not this fit. It makes the
        projections, so that they do not depend on which target asks for them first.
    """

    ensemble: SurrogateEnsemble
    target: TargetDistribution
    training_fit: SurrogateFit | None = None
    _projections: dict[BlackBoxFunction, Projection] = field(
        default_factory=dict, init=False, repr=False
    )
    _conditional_distributions: dict[int, ConditionalDistribution] = field(
        default_factory=dict, init=False, repr=False
    )

    @classmethod
    def from_ensemble(cls, ensemble: SurrogateEnsemble) -> Self:
        """Return the `ensemble` under the distribution of its own training data."""
        return cls(ensemble, TargetDistribution(ensemble.training))

    def with_target(self, target: TargetDistribution) -> SurrogateFit:
        """Return the same ensemble under the distribution `target`."""
        return SurrogateFit(self.ensemble, target, self.training_fit or self)

    def with_distribution(self, design: Design) -> SurrogateFit:
        """Return the same ensemble under the distribution of another `design` on its rows."""
        return self.with_target(TargetDistribution(replace(self.training, design=design)))

    @property
    def training(self) -> TrainingData:
        """The data on which the ensemble was fitted."""
        return self.ensemble.training

    @property
    def design(self) -> Design:
        """The design that holds the target distribution."""
        return self.target.design

    @property
    def distribution(self) -> JointDistribution:
        """The target distribution."""
        return self.target.joint

    @property
    def has_training_distribution(self) -> bool:
        """Whether the target is the distribution under which the ensemble was fitted."""
        return self.target.data is self.training

    @cached_property
    def orthonormal_inputs(self) -> frozenset[int]:
        """The independent inputs whose basis is still orthonormal under the target."""
        return frozenset(
            index
            for index, marginal in self.distribution.independent_marginals.items()
            if marginal.equals(self.training.inputs[index].distribution)
        )

    @cached_property
    def cv_mse(self) -> np.ndarray:
        """Shape (outputs,). The cross-validated mean squared error, e in docs/method.md."""
        return np.mean(self.ensemble.cv_residuals**2, axis=0) * self.covariate_shift_factor

    @cached_property
    def residual_variance(self) -> np.ndarray:
        """Shape (outputs,). The models' own estimate of the noise variance."""
        return self.ensemble.residual_variance * self.covariate_shift_factor

    @cached_property
    def irreducible_variance(self) -> np.ndarray:
        """Shape (outputs,). The part of `residual_variance` that more runs would not remove."""
        return self.ensemble.irreducible_variance * self.covariate_shift_factor

    @cached_property
    def unresolved_variance(self) -> np.ndarray:
        """Shape (outputs,). The variance that belongs to no fitted ANOVA component.

        It is the midpoint of `residual_variance`, which is optimistic, and `cv_mse`, which also
        counts the estimation error that the posterior draws restore. They do not restore an error
        that is concentrated in a few rows, so it then rises to `cv_mse`.
        """
        restored_variance = np.maximum(self.cv_mse - self.residual_variance, 0) / 2
        local_error_score = compute_local_error_score(self.ensemble.cv_residuals)
        return self.cv_mse - (1 - local_error_score) * restored_variance

    @cached_property
    def integration_tolerance(self) -> float:
        """An error in a coefficient or an index that is small beside its sampling error."""
        sampling_error = np.sqrt(self.cv_mse.min() / self.design.effective_sample_size)
        return float(RELATIVE_TOLERANCE * sampling_error + ABSOLUTE_TOLERANCE)

    @cached_property
    def covariate_shift_factor(self) -> np.ndarray:
        """Shape (outputs,). The mean squared residual under the target, over that on the rows."""
        squared_residuals = self.ensemble.cv_residuals**2 + 1e-300
        target_mse = np.mean(squared_residuals * self.residual_weights, axis=0)
        return target_mse / squared_residuals.mean(axis=0)

    @cached_property
    def residual_weights(self) -> np.ndarray | float:
        """Shape (test rows, outputs), with mean 1. The weights of the rows under the target.

        They are 1 if the rows are a random sample of it. Otherwise they are a density ratio, that
        under the target over that among the rows, of the function that best predicts the size of a
        residual: the ensemble's `noise_pattern` if there is one, and otherwise the prediction.
        """
        if self.design.is_random_sample and self.design.weights is None:
            return 1.0
        dimension_count = len(self.distribution.input_indices)
        uniform_samples = next(iter_sobol_points(dimension_count, DENSITY_RATIO_POINT_COUNT))
        target_points = self.distribution.transform_uniform(uniform_samples).columns
        test_points = get_input_values(self.training.inputs, self.training.test_indices)
        pattern = self.ensemble.noise_pattern
        if pattern is None:
            values = [self.ensemble.reference_expansion(x).T for x in (test_points, target_points)]
        else:
            values = [evaluate_in_blocks(pattern, x) for x in (test_points, target_points)]
        weights = np.transpose(list(map(compute_density_ratio_weights, *values, strict=True)))
        return weights / weights.mean(axis=0)

    def get_conditional_distribution(self, output: int) -> ConditionalDistribution:
        """Return the distribution of one output given the inputs, which is fitted on first use."""
        if self.training_fit is not None:
            return self.training_fit.get_conditional_distribution(output)
        if output not in self._conditional_distributions:
            mean_function = self.get_mean_functions(slice(output, output + 1))
            self._conditional_distributions[output] = fit_conditional_distribution(
                self.ensemble, output, mean_function
            )
        return self._conditional_distributions[output]

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the ensemble's prediction of `outputs`, in the form that is cheapest to integrate.

        A black-box function is replaced by its projection on the orthonormal basis if the
        projection is accurate and costs under half as much to evaluate.
        """
        functions = self.ensemble.get_mean_functions(outputs)
        for black_box, weights in functions.black_boxes.items():
            expansion, projection_mse, _ = self._project_black_box(black_box)
            weighted_mse = projection_mse * np.max(weights**2)
            is_accurate = weighted_mse < MAX_SUBSTITUTION_ERROR_RATIO * self.cv_mse.min()
            if is_accurate and 2 * expansion.cost < black_box.cost:
                other_boxes = dict(functions.black_boxes)
                del other_boxes[black_box]
                substitute = FunctionBatch(expansion).combine_linearly(weights)
                functions = FunctionBatch(functions.expansion, other_boxes) + substitute
        return functions

    def project_on_expansion(self, functions: FunctionBatch) -> ProjectedFunctions:
        """Split `functions` into an orthonormal expansion and a remainder.

        The remainder is orthogonal to the expansion under the training distribution.
        """
        if not functions.black_boxes:
            return ProjectedFunctions(functions.expansion)
        projections = (
            FunctionBatch(self._project_black_box(black_box).expansion).combine_linearly(weights)
            for black_box, weights in functions.black_boxes.items()
        )
        projection = reduce(add, projections)
        expansion = (FunctionBatch(functions.expansion) + projection).expansion
        remainder = FunctionBatch((projection * -1).expansion, functions.black_boxes)
        remainder_variances = sum(
            self._project_black_box(black_box).residual_mse * np.sum(weights**2, axis=1)
            for black_box, weights in functions.black_boxes.items()
        )
        return ProjectedFunctions(expansion, remainder, float(np.max(remainder_variances)))

    def compute_projection_se(self, functions: FunctionBatch) -> np.ndarray:
        """Shape (functions,). The error of a projected coefficient beyond the tolerance."""
        variance = np.zeros(functions.count)
        for black_box, weights in functions.black_boxes.items():
            variance += weights**2 @ self._project_black_box(black_box).excess_variance
        return np.sqrt(variance)

    def _project_black_box(self, black_box: BlackBoxFunction) -> Projection:
        """Return the least-squares projection of `black_box` under the training distribution."""
        if self.training_fit is not None:
            return self.training_fit._project_black_box(black_box)
        if black_box in self._projections:
            return self._projections[black_box]

        # The predictions of the base models are projected together.
        black_boxes = [black_box]
        predictions = self.ensemble.get_mean_functions(slice(0, 1)).black_boxes
        if black_box in predictions:
            black_boxes = sorted(predictions, key=lambda box: -predictions[box].max())
        tolerance = self.integration_tolerance
        if black_box.center is None:
            reference_terms = self.ensemble.reference_expansion.terms
            terms = select_projection_terms(
                black_boxes[0], reference_terms, self.distribution, tolerance
            )
        else:
            terms = self._project_black_box(black_box.center).expansion.terms
        projections = project_black_boxes(black_boxes, terms, self.distribution, tolerance)
        self._projections.update(zip(black_boxes, projections, strict=True))
        return self._projections[black_box]

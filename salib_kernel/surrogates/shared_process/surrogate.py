"""The fit and the cross-validation of the shared process, as a `Surrogate`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.chunking import evaluate_in_row_blocks
from salib_kernel.runtime import map_in_parallel
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.ensemble import SurrogateEnsemble
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.expansion.fold_fits import compute_cv_residuals
from salib_kernel.surrogates.expansion.perturbations import CoefficientPerturbations
from salib_kernel.surrogates.functions import (
    BLOCK_ROWS,
    BasisCache,
    BasisExpansion,
    BlackBoxFunction,
    FunctionBatch,
)
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.surrogates.residual import ResidualCorrection
from salib_kernel.surrogates.shared_process.kernel import EmbeddingKernel, FeatureMap
from salib_kernel.surrogates.shared_process.readout import Readout, fit_readout

# The kernel is learned from this many of the outputs.
REPRESENTATIVE_COUNT = 24
# Selecting the links and imputing the censored rows alternates this often with optimizing it.
ROUND_COUNT = 2
# It is learned with noise of this relative size, which changes no index. An exact fit would
# otherwise keep every center to resolve its rounding errors.
JITTER_SD = 2e-3
# Each fold learns its own kernel from up to this many rows. If as many are in no test set, one
# kernel from those serves every fold, and can afford `MAX_KERNEL_ROWS`.
FOLD_KERNEL_ROWS = 512
MAX_KERNEL_ROWS = 1536
# The kernel's values at this many points stay in the CPU cache.
BLOCK_POINTS = 128
# The arithmetic operations for one point and one center or output.
KERNEL_COST = 30


class SharedKernels(NamedTuple):
    """The `feature_map`, and the `kernels` for all training rows and then for each fold."""

    feature_map: FeatureMap
    kernels: list[EmbeddingKernel]


def learn_kernels(ensemble: SurrogateEnsemble) -> SharedKernels:
    """Learn the kernel of the outputs of `ensemble`, on all training rows and in each fold.

    A fold's test rows affect its kernel only through the prior scale of each input, which is the
    input's importance in the reference expansion.
    """
    training = ensemble.training
    importance = ensemble.reference_expansion.compute_input_importance()
    feature_map = FeatureMap.from_importance(training.inputs, importance.round(4))
    last_position = len(ensemble.output_types) - 1
    positions = np.unique(np.linspace(0, last_position, REPRESENTATIVE_COUNT).astype(int))
    representatives = [ensemble.output_types[position] for position in positions]

    def learn_kernel(rows: np.ndarray) -> EmbeddingKernel:
        features = feature_map(get_input_values(training.inputs, rows), BasisCache())
        y, censored_sides = _stack_outputs(representatives, rows)
        jitter = np.random.default_rng(0).normal(0, JITTER_SD, y.shape)
        kernel = EmbeddingKernel.initialize(feature_map.trend_variances)
        for _ in range(ROUND_COUNT):
            latent = fit_readout(kernel, features, y, censored_sides).latent
            kernel = kernel.optimize(features, latent + latent.std(axis=0) * jitter)
        return kernel

    row_sets = _list_training_rows(training)
    common_rows = row_sets[0][np.all([np.isin(row_sets[0], rows) for rows in row_sets], axis=0)]
    if common_rows.size >= FOLD_KERNEL_ROWS:
        kernel = learn_kernel(common_rows[:MAX_KERNEL_ROWS])
        return SharedKernels(feature_map, [kernel] * len(row_sets))
    row_sets = [rows[:FOLD_KERNEL_ROWS] for rows in row_sets]
    return SharedKernels(feature_map, map_in_parallel(learn_kernel, row_sets, "Fitting"))


def _list_training_rows(training: TrainingData) -> list[np.ndarray]:
    """Return all training rows, and then those of each fold."""
    masks = [split.train_mask for split in training.splits if split.train_mask is not None]
    return [training.train_indices, *(training.train_indices[mask] for mask in masks)]


def _stack_outputs(
    output_types: Sequence[OutputType], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the censored sides at `rows`, each with shape (rows, outputs).

    The values are rounded, since the optimizer would amplify the rounding errors by which they
    depend on the order of the rows and on their units.
    """
    y = np.column_stack([entry.y[rows] for entry in output_types])
    censored_sides = np.column_stack([entry.censored_sides[rows] for entry in output_types])
    return y.astype(np.float32).astype(float), censored_sides


@dataclass(frozen=True, eq=False)
class _Predictor:
    """A `readout` of the features `feature_map`."""

    feature_map: FeatureMap
    readout: Readout

    def __call__(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predictions, with shape (points, outputs)."""
        return self.evaluate(columns, BasisCache()).T

    def evaluate(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the predictions, with shape (outputs, points)."""
        features = self.feature_map(columns, cache)
        return evaluate_in_row_blocks(
            lambda block: self.readout(*block).T, [features], BLOCK_POINTS, axis=1
        )


@dataclass(frozen=True, eq=False)
class SharedProcessSurrogate:
    """The shared process as an implementation of the `Surrogate` protocol.

    Attributes
    ----------
    training
        The inputs and the cross-validation splits.
    y
        Shape (rows, outputs). The standardized outputs.
    reference_expansion
        The expansion in whose terms the error and, on a large table, the correction are expressed.
    predictor
        The fit to all training rows.
    cv_residuals
        Shape (test rows, outputs).
    name
        The surrogate's name in results.
    """

    training: TrainingData
    y: np.ndarray
    reference_expansion: Expansion
    predictor: _Predictor
    cv_residuals: np.ndarray
    name: str = "process"
    _black_boxes: dict[range, BlackBoxFunction] = field(default_factory=dict, repr=False)

    @classmethod
    def fit(cls, ensemble: SurrogateEnsemble, shared: SharedKernels, outputs: slice) -> Self:
        """Regress the columns `outputs` of `ensemble` on each of the `shared` kernels."""
        training = ensemble.training
        output_types = ensemble.output_types[outputs]
        predictors = []
        for kernel, rows in zip(shared.kernels, _list_training_rows(training), strict=True):
            features = shared.feature_map(get_input_values(training.inputs, rows), BasisCache())
            readout, _ = fit_readout(kernel, features, *_stack_outputs(output_types, rows))
            predictors.append(_Predictor(shared.feature_map, readout))
        y = ensemble.y[:, outputs]
        # Without folds there is a separate test set, which validates the full fit itself.
        cv_residuals = compute_cv_residuals(training, y, predictors[1:] or predictors)
        expansion = ensemble.reference_expansion
        expansion = replace(expansion, coefficients=expansion.coefficients[:, outputs])
        return cls(training, y, expansion, predictors[0], cv_residuals)

    @cached_property
    def residual_variance(self) -> np.ndarray:
        """Shape (outputs,). The geometric mean of the in-sample and the cross-validated MSE.

        For a linear smoother with equal leverages, that is the usual estimate RSS / (n - df).
        """
        if self.training.has_test_set:
            return self._correction.residual_variance
        return np.sqrt(self._in_sample_mse * np.mean(self.cv_residuals**2, axis=0))

    @cached_property
    def residuals(self) -> np.ndarray:
        """Shape (rows, outputs). Cross-validated at the test rows, and as large at the others."""
        residuals = self._correction.residuals.astype(float)
        inflation = np.mean(self.cv_residuals**2, axis=0) / self._in_sample_mse
        residuals[self.training.train_indices] *= np.sqrt(inflation)
        residuals[self.training.test_indices] = self.cv_residuals
        return residuals

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predictions, of shape (points, outputs)."""
        return evaluate_in_row_blocks(self.predictor, columns, BLOCK_ROWS, axis=0)

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the posterior mean of `outputs`, corrected by all rows of a large table."""
        key = range(self.y.shape[1])[outputs]
        if key not in self._black_boxes:
            feature_map = self.predictor.feature_map
            readout = self.predictor.readout.select_outputs(outputs)
            cost = KERNEL_COST * (len(readout.centers) + len(key)) + readout.weights.size / 8
            self._black_boxes[key] = BlackBoxFunction(
                _Predictor(feature_map, readout).evaluate,
                len(key),
                frozenset(feature_map.bases),
                cost,
            )
        terms = self.reference_expansion.terms
        mean = FunctionBatch.from_black_box(self._black_boxes[key], terms)
        if self.training.has_test_set:
            zeros = np.zeros_like(self.reference_expansion.coefficients)
            correction = self._correction.correct_coefficients(zeros).coefficients
            mean += FunctionBatch(BasisExpansion(terms, correction[:, outputs]))
        return mean

    def sample_posterior(self, outputs: slice, pair_count: int) -> FunctionBatch:
        """Return the mean plus antithetic perturbations as large as the cross-validated error."""
        perturbations = self._perturbations.sample_posterior(outputs, pair_count, np.ones((1, 1)))
        return self.get_mean_functions(outputs).repeat_each(2 * pair_count) + perturbations

    @cached_property
    def _in_sample_mse(self) -> np.ndarray:
        residuals = self._correction.residuals[self.training.train_indices]
        return np.mean(np.square(residuals, dtype=float), axis=0) + 1e-30

    @cached_property
    def _perturbations(self) -> CoefficientPerturbations:
        return CoefficientPerturbations.from_expansion(
            self.training, self.reference_expansion, self.cv_residuals
        )

    @cached_property
    def _correction(self) -> ResidualCorrection:
        return ResidualCorrection.from_expansion(
            self.training, self.y, self.reference_expansion, self.predictor.evaluate
        )

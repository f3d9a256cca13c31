"""The Gaussian process's implementation of the `Surrogate` protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.expansion.surrogate import ExpansionSurrogate
from salib_kernel.surrogates.functions import BlackBoxFunction, FunctionBatch
from salib_kernel.surrogates.gaussian_process.model import PATH_COUNT, GaussianProcess
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.output_type import OutputType
from salib_kernel.surrogates.variance_function import VarianceFunction

KERNEL_ENTRY_COST = 30  # operations for one entry of the kernel matrix


@dataclass(frozen=True, eq=False)
class GaussianProcessSurrogate:
    """A surrogate for one output of a sample that is small enough to be fitted in full.

    Attributes
    ----------
    training
        The inputs and the cross-validation splits.
    process
        The fitted process.
    reference_terms
        The terms of the reference expansion, on which the function batches are defined.
    name
        The surrogate's name in results.
    """

    training: TrainingData
    process: GaussianProcess
    reference_terms: TermSet
    name: str = "process"

    @classmethod
    def fit(cls, reference: ExpansionSurrogate, output_type: OutputType) -> Self:
        """Fit a process to the data of `reference`, whose residuals give the variance function."""
        training = reference.training
        rows = training.train_indices
        columns = get_input_values(training.inputs, rows)
        y = reference.y[rows, 0]
        residuals = reference.residuals[rows, 0]
        _, noise_scales = VarianceFunction.fit(training, columns, y - residuals, residuals)
        process = GaussianProcess.fit(
            training.inputs,
            columns,
            y,
            output_type.censored_sides[rows],
            training.clusters,
            noise_scales**2,
        )
        return cls(training, process, reference.expansion.terms)

    @property
    def residual_variance(self) -> np.ndarray:
        """Shape (1,). The variance that the process attributes to noise."""
        return np.array([self.process.noise_variance])

    @property
    def cv_residuals(self) -> np.ndarray:
        """Shape (test rows, 1). The held-out residuals, in the order of the test indices."""
        return self.residuals[self.training.test_indices]

    @property
    def row_precisions(self) -> np.ndarray | None:
        """Shape (test rows,). The relative inverse variances of the noise, or None if binary.

        They differ as far as the forms with heteroscedastic noise are probable.
        """
        process = self.process
        if process.observations.is_binary:
            return None
        probability = sum(entry.probability for entry in process.forms if entry.form.is_noisy)
        variances = np.ones(self.training.design.row_count)
        variances[self.training.train_indices] = process.observations.relative_noise_variances
        return variances[self.training.test_indices] ** -probability

    @cached_property
    def residuals(self) -> np.ndarray:
        """Shape (rows, 1). The held-out residuals, in the order of the table."""
        residuals = np.zeros((self.training.design.row_count, 1))
        residuals[self.training.train_indices, 0] = self.process.cv_residuals
        return residuals

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predictions, of shape (rows, 1)."""
        return self.process.predict(columns)[:, None]

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the fitted function. There is one output, so `outputs` is ignored."""
        return FunctionBatch.from_black_box(self._black_box, self.reference_terms)

    def sample_posterior(self, outputs: slice, pair_count: int) -> FunctionBatch:
        """Return `pair_count` evenly spaced sample paths, and then their antithetic ones."""
        pair_indices = np.arange(pair_count) * (PATH_COUNT // 2) // pair_count
        path_indices = np.r_[2 * pair_indices, 2 * pair_indices + 1]
        deviations = FunctionBatch.from_black_box(self._deviations, self.reference_terms)
        deviations = deviations.apply_linear_map(lambda values: values[:, path_indices])
        return self.get_mean_functions(outputs).repeat_each(2 * pair_count) + deviations

    @cached_property
    def _black_box(self) -> BlackBoxFunction:
        """The prediction, with the inputs that it uses and its cost."""
        cost = KERNEL_ENTRY_COST * self.training.train_indices.size * len(self.process.forms)
        input_indices = frozenset(self.process.embedding.bases)
        return BlackBoxFunction(self.process.evaluate_mean, 1, input_indices, cost)

    @cached_property
    def _deviations(self) -> BlackBoxFunction:
        """The sample paths minus the prediction."""
        evaluate = self.process.evaluate_deviations
        return replace(self._black_box, evaluate=evaluate, count=PATH_COUNT, center=self._black_box)

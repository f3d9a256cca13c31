"""The interface that every base model of the surrogate ensemble implements."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from salib_kernel.surrogates.functions import FunctionBatch


class Surrogate(Protocol):
    """A regression model of standardized outputs.

    Input columns are in the order of `TrainingData.inputs`.
    """

    @property
    def name(self) -> str:
        """The model family that a result reports: "expansion", "network" or "process"."""

    @property
    def residual_variance(self) -> np.ndarray:
        """Shape (outputs,). The model's own estimate of the noise variance."""

    @property
    def cv_residuals(self) -> np.ndarray:
        """Shape (test rows, outputs). Cross-validated residuals at `TrainingData.test_indices`.

        They determine the ensemble's weights, the detection limits and `held_out_error`.

        - An expansion or a network repeats its whole search in each fold, or predicts a separate
          test set.
        - A Gaussian process leaves out one row or cluster at a time, with its hyperparameters
          fixed. With very few rows per input, it refits them in each fold.
        """

    @property
    def residuals(self) -> np.ndarray:
        """Shape (rows, outputs). Residuals at every row, corrected for that row's leverage."""

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the posterior mean in double precision, with shape (points, outputs)."""

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the posterior mean of each of `outputs`, as functions of the inputs."""

    def sample_posterior(self, outputs: slice, pair_count: int, /) -> FunctionBatch:
        """Return `pair_count` antithetic pairs of posterior draws for each of `outputs`."""

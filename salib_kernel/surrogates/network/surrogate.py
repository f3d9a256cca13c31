"""The networks' implementation of the `Surrogate` protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.functions import (
    BasisCache,
    BasisExpansion,
    BlackBoxFunction,
    FunctionBatch,
)
from salib_kernel.surrogates.inputs import get_input_values
from salib_kernel.surrogates.network.ensemble import REPLICATE_COUNT, NetworkEnsemble
from salib_kernel.surrogates.output_tails import OutputTails
from salib_kernel.surrogates.residual import ResidualCorrection
from salib_kernel.surrogates.target import build_joint_distribution

DEVIATION_POINT_COUNT = 1024  # quasi-random points that estimate a replicate's mean square
# A replicate whose mean squared deviation exceeds this multiple of the cross-validated MSE comes
# from an outlying network, and is shrunk to that size.
MAX_DEVIATION_RATIO = 1.0


@dataclass(frozen=True, eq=False)
class NetworkSurrogate:
    """A cross-validated ensemble of networks for one output.

    Attributes
    ----------
    training
        The inputs and the cross-validation splits.
    y
        Shape (rows, 1). The standardized output.
    ensemble
        The networks that were fitted to all training rows.
    reference_expansion
        If the sample is large enough for a test set, the mean is corrected along its terms.
    cv_residuals
        Shape (test rows, 1). The residuals of the fits that did not see those rows.
    name
        The surrogate's name in results.
    """

    training: TrainingData
    y: np.ndarray
    ensemble: NetworkEnsemble
    reference_expansion: Expansion
    cv_residuals: np.ndarray
    name: str = "network"

    @cached_property
    def residual_variance(self) -> np.ndarray:
        """Shape (1,). The variance that the fit attributes to noise."""
        if self.training.has_test_set:
            return self._residual_correction.residual_variance
        rows = self.training.train_indices
        residuals = self.y[rows] - self.predict(get_input_values(self.training.inputs, rows))
        best_network = max(self.ensemble.networks, key=lambda network: network.weight)
        return np.mean(residuals**2, axis=0) * best_network.candidate.optimism_factor + 1e-24

    @property
    def residuals(self) -> np.ndarray:
        """Shape (rows, 1). The residuals at all rows."""
        return self._residual_correction.residuals

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predictions, of shape (rows, 1)."""
        return self.ensemble.predict(columns)

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the fitted function. There is one output, so `outputs` is ignored."""
        return self._mean_functions

    def sample_posterior(self, outputs: slice, pair_count: int) -> FunctionBatch:
        """Return `pair_count` antithetic pairs: the mean plus and minus a bootstrap deviation.

        The deviations are 0 if the error is below the target MSE. They are also 0 for a large
        sample, where the faster residual bootstrap accounts for the error.
        """
        mean = self.get_mean_functions(outputs).repeat_each(2 * pair_count)
        target_mse = self.ensemble.networks[0].candidate.target_mse
        if self.training.has_test_set or self.cv_residuals.var() < target_mse:
            return mean
        replicate_indices = np.arange(pair_count) * REPLICATE_COUNT // pair_count
        selection = np.eye(REPLICATE_COUNT)[replicate_indices]
        return mean + self._deviation_functions.combine_linearly(np.r_[selection, -selection])

    @cached_property
    def _black_box(self) -> BlackBoxFunction:
        """The predictor, with the inputs that it uses and its cost."""
        input_indices = {
            input_index
            for network in self.ensemble.networks
            for input_index in network.candidate.network.features.bases
        }
        return BlackBoxFunction(self._evaluate, 1, frozenset(input_indices), self.ensemble.cost)

    @cached_property
    def _deviation_functions(self) -> FunctionBatch:
        """The replicates' deviations from the mean, plus the error of the output's tails.

        The first part is shrunk to within `MAX_DEVIATION_RATIO`.
        """
        uniform_samples = next(iter_sobol_points(len(self.training.inputs), DEVIATION_POINT_COUNT))
        points = build_joint_distribution(self.training).transform_uniform(uniform_samples)
        _, values = self._evaluate_deviations(points.columns, BasisCache())
        mean_squares = np.mean(values**2, axis=1, dtype=float, keepdims=True) + 1e-300
        max_mean_square = MAX_DEVIATION_RATIO * np.mean(self.cv_residuals**2)
        shrinkage_factors = np.minimum(max_mean_square / mean_squares, 1) ** 0.5
        tails = OutputTails.from_residuals(
            self.y[:, 0],
            self.training.test_indices,
            self.cv_residuals[:, 0],
            self.residual_variance[0],
        )

        def evaluate(columns: Sequence[np.ndarray], basis_cache: BasisCache) -> np.ndarray:
            mean, deviations = self._evaluate_deviations(columns, basis_cache)
            return shrinkage_factors * deviations + tails.compute_error(mean)

        center = self._black_box
        cost = center.cost * (1 + REPLICATE_COUNT / len(self.ensemble.networks))
        black_box = BlackBoxFunction(evaluate, REPLICATE_COUNT, center.input_indices, cost, center)
        return FunctionBatch.from_black_box(black_box, self.reference_expansion.terms)

    @cached_property
    def _mean_functions(self) -> FunctionBatch:
        """The predictor plus, for a large sample, its residual correction."""
        terms = self.reference_expansion.terms
        mean = FunctionBatch.from_black_box(self._black_box, terms)
        if self.training.has_test_set:
            zero_coefficients = np.zeros_like(self.reference_expansion.coefficients)
            correction = self._residual_correction.correct_coefficients(zero_coefficients)[0]
            mean += FunctionBatch(BasisExpansion(terms, correction))
        return mean

    @cached_property
    def _residual_correction(self) -> ResidualCorrection:
        return ResidualCorrection.from_expansion(
            self.training, self.y, self.reference_expansion, self._evaluate
        )

    def _evaluate(self, columns: Sequence[np.ndarray], basis_cache: BasisCache) -> np.ndarray:
        """Return the predictions, of shape (1, rows), in the precision of `basis_cache`."""
        return self.ensemble(lambda features: features(columns, basis_cache))[None]

    def _evaluate_deviations(
        self, columns: Sequence[np.ndarray], basis_cache: BasisCache
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the ensemble's mean, and its replicates minus that: shape (replicates, rows)."""
        evaluate_features = cache(lambda features: features(columns, basis_cache))
        mean = self.ensemble(evaluate_features)
        return mean, self.ensemble.evaluate_replicates(evaluate_features) - mean

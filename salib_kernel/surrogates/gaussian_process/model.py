"""A fitted Gaussian process, averaged over its forms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.data.design import FOLD_COUNT
from salib_kernel.surrogates.functions import BasisCache, evaluate_in_blocks
from salib_kernel.surrogates.gaussian_process.averaging import find_modes
from salib_kernel.surrogates.gaussian_process.cross_validation import (
    compute_latent_residuals,
    predict_leave_one_out,
)
from salib_kernel.surrogates.gaussian_process.features import Embedding
from salib_kernel.surrogates.gaussian_process.observations import Observations
from salib_kernel.surrogates.gaussian_process.paths import SamplePaths
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior
from salib_kernel.surrogates.gaussian_process.prior import Hyperprior, ProcessForm
from salib_kernel.surrogates.inputs import SurrogateInput
from salib_kernel.surrogates.output_tails import OutputTails

PATH_COUNT = 32  # posterior sample paths, in antithetic pairs
MAX_INPUTS = 60  # any further inputs are screened out
# With fewer rows per input, each row influences the hyperparameters so much that cross-validation
# must refit them.
MIN_LOO_ROWS_PER_INPUT = 3
MAX_Z_SCORE = 10.0  # in the calibration, so that a single outlier cannot inflate every path
# This binds for about one form in eight on the tuning tables. With site codes that cross a rare
# category, it cuts the error of that category's total index from 0.38 to 0.06.
MAX_VARIANCE_OVERSTATEMENT = 1.5


class WeightedForm(NamedTuple):
    """One form with its probability, the mode `theta`, and its share of the sample paths."""

    probability: float
    form: ProcessForm
    theta: np.ndarray
    paths: SamplePaths


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The posterior of one standardized output.

    Attributes
    ----------
    observations
        The training rows, and the features of the inputs.
    forms
        The probable forms, whose weighted average is the prediction.
    noise_variance
        The posterior mean of the noise variance, on the output's scale.
    cv_residuals
        Shape (rows,). The residuals with each row, cluster or fold held out.
    """

    observations: Observations
    forms: list[WeightedForm]
    noise_variance: float
    cv_residuals: np.ndarray

    @classmethod
    def fit(
        cls,
        inputs: Sequence[SurrogateInput],
        columns: Sequence[np.ndarray],
        y: np.ndarray,
        censored_sides: np.ndarray,
        clusters: np.ndarray | None = None,
        relative_noise_variances: np.ndarray | float = 1.0,
    ) -> Self:
        """Find the mode of each form, cross-validate it, and sample its paths.

        Parameters
        ----------
        inputs
            The distribution and the basis of each input.
        columns
            One array of shape (rows,) for each input.
        y
            Shape (rows,). The standardized output.
        censored_sides
            Shape (rows,). See `OutputType.censored_sides`.
        clusters
            Shape (rows,). Rows with the same label are held out together.
        relative_noise_variances
            Shape (rows,), or a scalar. The multipliers of the noise variance in the noisy forms.
        """
        embedding = Embedding.from_inputs(inputs, _screen_inputs(inputs, columns, y))
        observations = Observations(
            embedding=embedding,
            feature_values=embedding(columns),
            y=y,
            relative_noise_variances=relative_noise_variances + np.zeros_like(y),
            censored_sides=censored_sides,
            clusters=clusters,
        )
        modes = find_modes(observations)
        cumulative_counts = np.round(PATH_COUNT // 2 * np.cumsum([0, *modes.values()]))
        pair_counts = np.diff(cumulative_counts).astype(int).tolist()

        rng = np.random.default_rng(0)
        forms = []
        noise_variance = 0.0
        cv_predictions = np.zeros(y.size)
        for (mode, probability), pair_count in zip(modes.items(), pair_counts, strict=True):
            posterior = mode.posterior
            residuals = compute_latent_residuals(mode)
            scale = _compute_deviation_scale(posterior, residuals)
            paths = SamplePaths.from_posterior(posterior, pair_count, rng, scale)
            forms.append(WeightedForm(probability, posterior.prior.form, posterior.theta, paths))
            predictions = predict_leave_one_out(posterior, residuals)
            output_mse = float(np.mean((observations.y - predictions) ** 2))
            noise_variance += probability * posterior.compute_output_noise_variance(output_mse)
            cv_predictions += probability * predictions
        if y.size < MIN_LOO_ROWS_PER_INPUT * len(inputs):
            cv_predictions = _predict_by_refitting(observations)
        cv_residuals = observations.y - cv_predictions
        # The held-out error of the average includes the noise, and may be below that of each form.
        noise_variance = min(noise_variance, float(np.mean(cv_residuals**2)))
        return cls(observations, forms, noise_variance, cv_residuals)

    @property
    def embedding(self) -> Embedding:
        return self.observations.embedding

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the model-averaged prediction, of shape (rows,), in double precision."""

        def predict_block(block: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
            return self._average_medians(self.embedding(block))

        return evaluate_in_blocks(predict_block, columns)[0]

    def evaluate_sample_paths(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the sample paths at any number of rows, of shape (PATH_COUNT, rows)."""
        return self.predict(columns) + evaluate_in_blocks(self.evaluate_deviations, columns)

    def evaluate_mean(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the prediction at one block of rows, of shape (1, rows)."""
        return self._average_medians(self.embedding(columns, cache))

    def evaluate_deviations(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the sample paths minus the prediction, of shape (PATH_COUNT, rows).

        They are the same at every call. Rows 2 i and 2 i + 1 are an antithetic pair.
        """
        values = self.embedding(columns, cache)
        results = [form.paths(values) for form in self.forms]
        probabilities = np.array([form.probability for form in self.forms], np.float32)
        prediction = probabilities @ [result[0] for result in results]
        deviations = np.vstack([result[1:] for result in results]) - prediction
        tail_error = self._tails.compute_error(prediction)
        deviations[::2] += tail_error
        deviations[1::2] -= tail_error
        return deviations

    def compute_covariance(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the posterior covariance of the function, of shape (rows, rows).

        By the law of total covariance, it is the mean of the forms' covariances plus the covariance
        of their predictions.
        """
        values = self.embedding(columns)
        mean = self._average_medians(values)[0]
        covariance = np.zeros((mean.size, mean.size))
        for probability, form, theta, paths in self.forms:
            # The factorization is not kept, since its size is quadratic in the rows.
            prior = Hyperprior.from_embedding(self.embedding, form)
            posterior = GPPosterior(prior, self.observations, theta)
            deviation = paths.predict_median(values) - mean
            own_covariance = paths.deviation_scale**2 * posterior.compute_output_covariance(values)
            covariance += probability * (own_covariance + np.outer(deviation, deviation))
        return covariance

    @cached_property
    def _tails(self) -> OutputTails:
        y = self.observations.y
        rows = np.arange(y.size)
        return OutputTails.from_residuals(y, rows, self.cv_residuals, self.noise_variance)

    def _average_medians(self, values: np.ndarray) -> np.ndarray:
        terms = [form.probability * form.paths.predict_median(values) for form in self.forms]
        return np.sum(terms, axis=0, keepdims=True)


def _predict_by_refitting(observations: Observations) -> np.ndarray:
    """Predict each of `FOLD_COUNT` folds by a new fit, hyperparameters included, to the others.

    A cluster lies within one fold. The predictions, of shape (rows,), are on the output's scale.
    """
    row_count = observations.y.size
    labels = np.arange(row_count) if observations.clusters is None else observations.clusters
    folds = labels % FOLD_COUNT
    predictions = np.zeros(row_count)
    rng = np.random.default_rng(0)
    for fold in np.unique(folds):
        is_test = folds == fold
        test_values = observations.feature_values[:, is_test]
        modes = find_modes(observations.select_rows(~is_test))
        for mode, probability in modes.items():
            predictor = SamplePaths.from_posterior(mode.posterior, 0, rng)
            predictions[is_test] += probability * predictor.predict_median(test_values)
    return predictions


def _compute_deviation_scale(posterior: GPPosterior, latent_residuals: np.ndarray) -> float:
    """Return the factor by which the posterior at the mode understates the error.

    That posterior takes the hyperparameters as known. The held-out `latent_residuals` do not, so
    their root mean square z-score calibrates it (Bachoc, 2013). The differences between the forms
    already show part of that error. With the square root of the z-score, the variance of all paths
    equals the squared error on the tuning simulators.

    The posterior can also be far too wide at a few isolated points, such as a rare combination of
    levels, and the paths would then add variance that the function lacks. So their mean variance,
    at the held-out rows or at new points, is at most `MAX_VARIANCE_OVERSTATEMENT` times the
    held-out MSE. The first is too large if a row is isolated, and the second under dependence.
    """
    variances = posterior.held_out.variances
    squared_z_scores = np.minimum(latent_residuals**2 / variances, MAX_Z_SCORE**2)
    scale = max(float(squared_z_scores.mean()) ** 0.25, 1.0)
    max_variance = MAX_VARIANCE_OVERSTATEMENT * np.mean(latent_residuals**2)
    if scale**2 * variances.mean() < max_variance:
        return scale
    mean_variance = min(variances.mean(), posterior.compute_variance_at_shuffled_rows().mean())
    return min(scale, float(np.sqrt(max_variance / mean_variance)))


def _screen_inputs(
    inputs: Sequence[SurrogateInput], columns: Sequence[np.ndarray], y: np.ndarray
) -> list[int]:
    """Return the indices of the `MAX_INPUTS` inputs whose first two basis functions fit y best."""
    if len(inputs) <= MAX_INPUTS:
        return list(range(len(inputs)))
    scores = []
    for surrogate_input, column in zip(inputs, columns, strict=True):
        projections = surrogate_input.basis(column)[:2] @ y
        scores.append(np.sum(projections**2))
    return sorted(np.argsort(scores, kind="stable")[-MAX_INPUTS:].tolist())

"""A hard classifier for a binary output that has no noise.

A base model predicts the probability of the upper class, which is diffuse where the rows leave the
decision boundary uncertain. If the output is deterministic, that would bias every total index
downwards. Rounding the prediction to the nearer class removes the bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.functions import FunctionBatch
from salib_kernel.surrogates.protocol import Surrogate

# Both constants give even odds of noise. With them the error on 300 tuning studies is 5% more than
# if it were known which outputs have noise.
# The residual variance times the fourth root of the rows per input. An uncertain boundary looks
# like noise, but shrinks at about that rate.
EVEN_ODDS_SCALED_VARIANCE = 0.2
# Rows of the minority class per input. Some boundary separates so few rows by chance.
EVEN_ODDS_MINORITY_ROWS = 2.5


def compute_minority_fraction(y: np.ndarray) -> float:
    """Return the fraction of the binary output `y` that lies in its rarer class."""
    return 0.5 - abs(float(np.mean(y == y[0])) - 0.5)


def compute_spurious_separation_odds(training: TrainingData, y: np.ndarray) -> float:
    """Return the odds that the binary output `y` has noise although its classes are separable.

    With d inputs and k rows in the minority class, they are (2.5 d / k)^2.
    """
    rows_per_input = _count_rows_per_input(training)
    return (EVEN_ODDS_MINORITY_ROWS / rows_per_input / compute_minority_fraction(y)) ** 2


def compute_noise_free_probability(
    training: TrainingData, y: np.ndarray, residual_variance: float
) -> float:
    """Return the probability that the binary output `y` is a deterministic function of the inputs.

    `residual_variance` is the base models' noise estimate, as a fraction of the variance of `y`.
    """
    scaled_variance = residual_variance * _count_rows_per_input(training) ** 0.25
    noise_odds = (scaled_variance / EVEN_ODDS_SCALED_VARIANCE) ** 2
    return 1 / (1 + noise_odds + compute_spurious_separation_odds(training, y))


def _count_rows_per_input(training: TrainingData) -> float:
    """Return the number of independent training rows, over the number of inputs."""
    row_count = min(training.design.effective_sample_size, training.train_indices.size)
    return row_count / len(training.inputs)


@dataclass(frozen=True, eq=False)
class HardClassifier:
    """A `Surrogate` that rounds a probabilistic classifier to the nearer class.

    Attributes
    ----------
    y
        Shape (rows, 1). The standardized binary output.
    classes
        The two values of `y`, in increasing order.
    probabilistic_model
        The base model, which predicts the conditional mean of `y`.
    reference_terms
        The terms of the reference expansion, in whose basis functions are represented.
    """

    y: np.ndarray
    classes: tuple[float, float]
    probabilistic_model: Surrogate
    reference_terms: TermSet

    @property
    def name(self) -> str:
        """The family of the base model."""
        return self.probabilistic_model.name

    @property
    def residual_variance(self) -> np.ndarray:
        """Zero, since the classifier stands for a deterministic output."""
        return np.zeros(1)

    @property
    def cv_residuals(self) -> np.ndarray:
        """The base model's residuals, scaled to twice their mean square.

        Rounding at most doubles the squared error. The count of misclassified test rows would
        often be 0, and so understate it.
        """
        return 2**0.5 * self.probabilistic_model.cv_residuals

    def compute_cv_residual_margins(self, test_indices: np.ndarray) -> np.ndarray:
        """Return `cv_residuals` less the residuals of the held-out predictions of the class."""
        y = self.y[test_indices]
        predicted_classes = self._round_to_class(y - self.probabilistic_model.cv_residuals)
        return self.cv_residuals - (y - predicted_classes)

    @cached_property
    def residuals(self) -> np.ndarray:
        """Shape (rows, 1). The output less the predicted class."""
        return self.y - self._round_to_class(self.y - self.probabilistic_model.residuals)

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predicted class at the points `columns`, with shape (points, 1)."""
        return self._round_to_class(self.probabilistic_model.predict(columns))

    def get_mean_functions(self, outputs: slice) -> FunctionBatch:
        """Return the predicted class as a function of the inputs."""
        return self._mean_functions

    def sample_posterior(self, outputs: slice, pair_count: int) -> FunctionBatch:
        """Return the base model's posterior draws, each rounded to the nearer class."""
        draws = self.probabilistic_model.sample_posterior(outputs, pair_count)
        return draws.apply_link(self._round_to_class, self.reference_terms)

    @cached_property
    def _mean_functions(self) -> FunctionBatch:
        # Built once, because projections are cached by the identity of the function.
        functions = self.probabilistic_model.get_mean_functions(slice(None))
        return functions.apply_link(self._round_to_class, self.reference_terms)

    def _round_to_class(self, values: np.ndarray) -> np.ndarray:
        lower, upper = self.classes
        return np.where(values > (lower + upper) / 2, upper, lower)

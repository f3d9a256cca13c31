"""A weighted average of networks. Their errors depend on the start, so they partly cancel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from salib_kernel.distributions.departures import resample_systematic
from salib_kernel.surrogates.network.features import NetworkFeatures
from salib_kernel.surrogates.network.growth import NetworkCandidate
from salib_kernel.surrogates.output_tails import TAIL_ROW_COUNT

MIN_RELATIVE_WEIGHT = 0.2  # of the largest; a weaker network costs more time than it saves error
REPLICATE_COUNT = 8  # bootstrap replicates of an ensemble
MAX_STEP_HALVINGS = 10  # of a bootstrap perturbation
COST_PER_NODE = 12  # operations to evaluate a node, in addition to one for each of its weights
# A network can extrapolate to any value, so its output is clipped. See `from_candidate`.
EXTRAPOLATION_FACTOR = 8.0

# Returns the values of a set of features, of shape (features, rows), at the rows to predict.
type FeatureEvaluator = Callable[[NetworkFeatures], np.ndarray]


@dataclass(frozen=True, eq=False)
class WeightedNetwork:
    """One network of an ensemble.

    Attributes
    ----------
    weight
        Its weight in the average.
    candidate
        The trained network.
    min_output, max_output
        The bounds to which its output is clipped.
    """

    weight: float
    candidate: NetworkCandidate
    min_output: float
    max_output: float

    @classmethod
    def from_candidate(cls, weight: float, candidate: NetworkCandidate) -> Self:
        """Set the output bounds, which are tighter for a network with more parameters or error.

        Each bound lies beyond the extreme fitted value by the margin::

            EXTRAPOLATION_FACTOR * tail_width / (p * sqrt(MSE * p / n))

        Here p is the effective number of parameters, n is the number of rows, and tail_width is the
        distance from the extreme to the fitted value `TAIL_ROW_COUNT` ranks further in.
        """
        dof = max(candidate.state.effective_dof, 1)
        standard_error = np.sqrt(candidate.pooled_mse * dof / candidate.target.size + 1e-9)
        fitted_values = np.sort(candidate.compute_output(candidate.feature_values))
        extremes = fitted_values[[0, -1]]
        signed_tail_widths = extremes - fitted_values[[TAIL_ROW_COUNT, -1 - TAIL_ROW_COUNT]]
        margins = EXTRAPOLATION_FACTOR / (dof * standard_error) * signed_tail_widths
        min_output, max_output = (extremes + margins).tolist()
        return cls(weight, candidate, min_output, max_output)

    def __call__(
        self, evaluate_features: FeatureEvaluator, perturbation: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Return the clipped output, of shape (rows,), with `perturbation` added to theta."""
        feature_values = evaluate_features(self.candidate.network.features)
        output = self.candidate.compute_output(feature_values, perturbation)
        return output.clip(self.min_output, self.max_output)

    def sample_perturbation(self, seed: int) -> np.ndarray:
        """Draw a wild bootstrap perturbation of theta, of shape (parameters,).

        It is halved until the weighted sum of squares of the change in output is less than twice
        its bound under the linearization.
        """
        candidate = self.candidate
        fit = candidate.linearized_fit
        perturbation, linear_squared_norm = fit.sample_wild_bootstrap(np.random.default_rng(seed))
        fitted_values = candidate.compute_output(candidate.feature_values)
        for _ in range(MAX_STEP_HALVINGS):
            perturbed_values = candidate.compute_output(candidate.feature_values, perturbation)
            change = (perturbed_values - fitted_values) * fit.root_weights
            if change @ change < 2 * linear_squared_norm:
                break
            perturbation = perturbation / 2
        return perturbation

    @property
    def cost(self) -> int:
        """The approximate number of operations for one row."""
        # The additive node and the link each count as one node.
        node_count = 2 + self.candidate.network.hidden_unit_count
        return self.candidate.state.parameters.size + COST_PER_NODE * node_count


@dataclass(frozen=True, eq=False)
class NetworkEnsemble:
    """A weighted average of networks for one output.

    Attributes
    ----------
    networks
        The networks, whose weights sum to 1.
    classes
        The two values of a binary output, whose log odds are then averaged. Otherwise None.
    """

    networks: Sequence[WeightedNetwork]
    classes: tuple[float, float] | None

    @classmethod
    def from_candidates(cls, candidates: Sequence[NetworkCandidate]) -> Self:
        """Weight `candidates` by inverse MSE, and drop those below `MIN_RELATIVE_WEIGHT`."""
        errors = np.array([candidate.pooled_mse for candidate in candidates]) + 1e-12
        weights = errors.min() / errors
        weights[weights < MIN_RELATIVE_WEIGHT] = 0
        networks = [
            WeightedNetwork.from_candidate(weight, candidate)
            for weight, candidate in zip(weights / weights.sum(), candidates, strict=True)
            if weight != 0
        ]
        return cls(networks, candidates[0].classes)

    def __call__(self, evaluate_features: FeatureEvaluator) -> np.ndarray:
        """Return the predicted mean, of shape (rows,)."""
        terms = [float(network.weight) * network(evaluate_features) for network in self.networks]
        return self._convert_to_mean(np.sum(terms, axis=0))

    def predict(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predicted mean, of shape (rows, 1), in double precision."""
        return self(lambda features: features(columns))[:, None]

    def evaluate_replicates(self, evaluate_features: FeatureEvaluator) -> np.ndarray:
        """Return the predictions of the bootstrap replicates, of shape (REPLICATE_COUNT, rows)."""
        outputs = [
            network(evaluate_features, perturbation) for network, perturbation in self._replicates
        ]
        return self._convert_to_mean(np.array(outputs))

    @property
    def cost(self) -> float:
        """The approximate number of operations for one row."""
        return sum(network.cost for network in self.networks)

    @cached_property
    def _replicates(self) -> list[tuple[WeightedNetwork, np.ndarray]]:
        """Single networks, resampled by weight, each with a perturbation of its parameters."""
        weights = np.array([network.weight for network in self.networks])
        resampled = [self.networks[i] for i in resample_systematic(weights, REPLICATE_COUNT)]
        return [
            (network, network.sample_perturbation(seed)) for seed, network in enumerate(resampled)
        ]

    def _convert_to_mean(self, output: np.ndarray) -> np.ndarray:
        """Map log odds to the mean of a binary output, and leave any other `output` unchanged."""
        if self.classes is None:
            return output
        lower_class, upper_class = self.classes
        return lower_class + (upper_class - lower_class) * special.expit(output)

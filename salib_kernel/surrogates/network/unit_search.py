"""Random search for the hidden unit that explains most of a network's residuals.

Let h be a candidate unit's centered values, multiplied row by row by the derivative of the
prediction with respect to the network's linear predictor. With r the residuals and P the hat matrix
of the linearized fit, adding the unit reduces the residual sum of squares by about::

    gain = (h' (I - P) r)^2 / h' (I - P) h

as in forward selection. The search takes the candidate with the largest gain, penalized for its
number of sources. Training refines it, so refining the candidates first gains nothing.
"""

from dataclasses import dataclass

import numpy as np

from salib_kernel.surrogates.network.activations import ACTIVATIONS, evaluate_activation

CANDIDATE_COUNT = 256
ACTIVATION_PROBABILITIES = (0.5, 0.25, 0.25)  # ordered as ACTIVATIONS
SOURCE_PENALTY = 0.02  # subtracted from the log gain for each source that a unit uses
GAIN_RIDGE = 0.01  # bounds the gain of a unit that the network can almost represent already
MIN_USED_WEIGHT = 0.05  # a source with a smaller standardized weight counts as unused
HESSIAN_DIRECTION_COUNT = 3  # principal Hessian directions among the candidates
COPIES_PER_DIRECTION = 4  # candidates that start from each data-driven direction


@dataclass(frozen=True, eq=False)
class HiddenUnit:
    """A unit with the value ``sigma(exp(log_sharpness) * weights @ [1, sources])``.

    Attributes
    ----------
    activation
        The code of the function sigma.
    weights
        Shape (1 + sources,). The bias, then the weights of the unstandardized sources.
    log_sharpness
        The logarithm of the multiplier of the weighted sum.
    gain
        The estimated reduction in the residual sum of squares.
    """

    activation: int
    weights: np.ndarray
    log_sharpness: float
    gain: float


def find_best_unit(
    sources: np.ndarray,
    importance: np.ndarray,
    residuals: np.ndarray,
    rng: np.random.Generator,
    hat_factor: np.ndarray,
    output_derivative: np.ndarray | float = 1.0,
    preactivations: np.ndarray | None = None,
) -> HiddenUnit:
    """Search for the hidden unit with the largest penalized gain.

    Parameters
    ----------
    sources
        Shape (sources, rows). The values that can feed the unit: first the inputs, then any other
        nodes of the network.
    importance
        Shape (inputs,). Important inputs enter the random candidates more often.
    residuals
        Shape (rows,). The residuals r to explain.
    rng
        The generator for the candidates.
    hat_factor
        Shape (parameters, rows). The hat matrix P is ``hat_factor.T @ hat_factor``.
    output_derivative
        Shape (rows,), or a scalar. The derivative of the prediction with respect to the unit.
    preactivations
        Shape (units + 1, rows). The weighted sums of the existing network, whose directions seed
        some candidates.
    """
    means = sources.mean(axis=1)
    scales = sources.std(axis=1) + 1e-6
    standardized = (sources - means[:, None]) / scales[:, None]
    # Training stops before it converges. The part of r that it would still remove must not count,
    # or a unit that the network can already represent wins. That would raise the error by 9%.
    residuals = residuals - (hat_factor @ residuals) @ hat_factor
    response = residuals * output_derivative
    weights = _sample_weights(standardized, importance, response, preactivations, rng)
    activations = rng.choice(len(ACTIVATIONS), CANDIDATE_COUNT, p=ACTIVATION_PROBABILITIES)
    biases = rng.normal(0, 0.8, CANDIDATE_COUNT)
    log_sharpness = rng.normal(0.8, 0.6, CANDIDATE_COUNT)

    weights = _normalize_weights(weights, standardized)
    values = weights @ standardized
    values += biases[:, None]
    values *= np.exp(log_sharpness)[:, None]
    for activation in ACTIVATIONS:
        has_activation = activations == activation
        values[has_activation] = evaluate_activation(activation, values[has_activation])
    values -= values.mean(axis=1, keepdims=True)
    values *= output_derivative
    gains = _compute_gains(values, residuals, hat_factor)

    source_counts = (np.abs(weights) > MIN_USED_WEIGHT).sum(axis=1)
    best_index = np.argmax(gains * np.exp(-SOURCE_PENALTY * source_counts))
    best_weights = weights[best_index] / scales
    return HiddenUnit(
        activation=int(activations[best_index]),
        weights=np.r_[biases[best_index] - best_weights @ means, best_weights],
        log_sharpness=log_sharpness[best_index],
        gain=gains[best_index],
    )


def _normalize_weights(weights: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Rescale each row of `weights` so that its sum of the centered `sources` has variance 1."""
    covariance = sources @ sources.T / sources.shape[1]
    variances = np.einsum("ij,ij->i", weights @ covariance, weights)
    # The lower bound applies where collinear sources cancel.
    min_variances = 1e-8 * np.max(weights**2, axis=1) + 1e-18
    return weights / np.sqrt(np.maximum(variances, min_variances))[:, None]


def _compute_gains(
    unit_values: np.ndarray, residuals: np.ndarray, hat_factor: np.ndarray
) -> np.ndarray:
    """Return the gain of each row h of `unit_values`, given the `residuals` (I - P) r."""
    total_squares = np.einsum("ij,ij->i", unit_values, unit_values)
    projections = unit_values @ hat_factor.T
    fitted_squares = np.einsum("ij,ij->i", projections, projections)
    ridge = GAIN_RIDGE * (total_squares + 1)
    orthogonal_squares = (total_squares - fitted_squares).clip(0) + ridge
    return (unit_values @ residuals) ** 2 / orthogonal_squares


def _sample_weights(
    sources: np.ndarray,
    importance: np.ndarray,
    response: np.ndarray,
    preactivations: np.ndarray | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the candidates' weights, of shape (candidates, sources).

    Up to half of the candidates take data-driven directions: the principal Hessian directions of
    `response` and, if `preactivations` is given, each node that is not an input and the
    least-squares direction of each preactivation. The others are sparse and random.
    """
    input_count = importance.size
    node_count = len(sources) - input_count
    weights = _sample_sparse_weights(importance, node_count, rng)

    directions = _find_principal_hessian_directions(sources[:input_count], response)
    directions = np.pad(directions, ((0, 0), (0, node_count)))
    if preactivations is not None:
        node_directions = np.eye(len(sources))[input_count:]
        gram = sources @ sources.T
        existing_directions = np.linalg.lstsq(gram, sources @ preactivations.T, rcond=1e-5)[0].T
        directions = np.vstack([node_directions, directions, existing_directions])
    directions = directions.repeat(COPIES_PER_DIRECTION, axis=0)[: CANDIDATE_COUNT // 2]
    weights[: len(directions)] = directions
    return weights


def _sample_sparse_weights(
    importance: np.ndarray, node_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw normal weights on random subsets of the inputs and of `node_count` other nodes."""
    input_count = importance.size
    # Relative to the most important input, every input gets a further 0.02 and every node 0.3.
    relative_importance = importance / (importance.max() + 1e-9) + 0.02
    propensities = np.sqrt(np.r_[relative_importance, [0.3] * node_count])
    uniforms = rng.random((CANDIDATE_COUNT, input_count + node_count))
    expected_counts = rng.uniform(1, 5, (CANDIDATE_COUNT, 1))
    is_used = uniforms < propensities / propensities.sum() * expected_counts
    may_use_nodes = rng.random((CANDIDATE_COUNT, 1)) < 0.4
    is_used[:, input_count:] &= may_use_nodes
    is_used[:, 0] |= ~is_used.any(axis=1)
    return rng.normal(size=is_used.shape) * is_used


def _find_principal_hessian_directions(inputs: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Return, as rows, the eigenvectors of ``sum_i response_i x_i x_i'`` of largest magnitude."""
    eigenvalues, eigenvectors = np.linalg.eigh((inputs * response) @ inputs.T)
    return eigenvectors.T[np.argsort(-np.abs(eigenvalues))[:HESSIAN_DIRECTION_COUNT]]

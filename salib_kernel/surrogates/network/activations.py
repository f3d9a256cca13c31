"""The activation functions of hidden units, and their derivatives."""

import numpy as np

LOG_COSH = 0  # models a kink
TANH = 1  # models a jump
SINE = 2  # models an oscillation
ACTIVATIONS = (LOG_COSH, TANH, SINE)


def evaluate_activation(activation: int, z: np.ndarray) -> np.ndarray:
    """Return log(cosh(z)), tanh(z) or sin(z), according to `activation`."""
    if activation == LOG_COSH:
        # log cosh z = |z| + log((1 + exp(-2 |z|)) / 2), which does not overflow.
        magnitude = np.abs(z)
        return magnitude + np.log(0.5 + 0.5 * np.exp(-2 * np.minimum(magnitude, 20)))
    if activation == TANH:
        return np.tanh(z)
    return np.sin(z)


def differentiate_activation(activation: int, z: np.ndarray) -> np.ndarray:
    """Return the derivative of the function `activation` at `z`."""
    if activation == LOG_COSH:
        return np.tanh(z)
    if activation == TANH:
        return 1 - np.tanh(z) ** 2
    return np.cos(z)

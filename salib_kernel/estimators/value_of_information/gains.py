"""The value of information and the probability of being best, from a sample of the components."""

from dataclasses import dataclass

import numpy as np

# The number of draws of an undetected effect, in antithetic pairs.
UNDETECTED_DRAW_COUNT = 8
# Gains this close, in standard deviations, tie. They are sums of single-precision components.
TIE_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class RelativeGains:
    r"""The gain of each option o, relative to the largest expected gain.

    .. math:: g_o(z) = d_o + \sum_k c_{ko} z_k

    Here :math:`z_k` is the deviation of the component k from its mean. The methods take a sample
    of z as `deviations`, of shape (components, replicates, points), and the probabilities of its
    points as `mass`, of shape (points,).

    Attributes
    ----------
    means
        Shape (options, cases, replicates). d, which is at most 0, and is 0 for the best option.
    contrasts
        Shape (components, cases, options). c, the coefficients of the components less their mean
        over the options. What all options share changes no decision, and has the expectation 0.
    """

    means: np.ndarray
    contrasts: np.ndarray

    @property
    def case_count(self) -> int:
        """The number of cases, such as prices."""
        return self.means.shape[1]

    def compute_information_value(self, deviations: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return E max_o g_o(z), the value of observing z, with shape (cases, replicates)."""
        values = []
        for case in range(self.case_count):
            best_gains = self._evaluate_gains(case, deviations).max(axis=0)
            values.append(best_gains @ mass)
        return np.array(values)

    def compute_perturbed_value(
        self, deviations: np.ndarray, mass: np.ndarray, scales: np.ndarray
    ) -> np.ndarray:
        """Return the information value if each component had a further, independent effect.

        The effects are antithetic normal draws, rescaled to have exactly the standard deviations
        `scales`, of shape (components,). The result has shape (cases, replicates).
        """
        rng = np.random.default_rng(0)
        draws = rng.normal(size=(UNDETECTED_DRAW_COUNT // 2, scales.size, 1, 1))
        root_mean_squares = np.sqrt(np.mean(draws**2, axis=0))
        effects = (draws * scales[:, None, None] / root_mean_squares).astype(np.float32)
        values = [
            self.compute_information_value(deviations + effect, mass)
            for effect in (*effects, *-effects)
        ]
        return np.mean(values, axis=0)

    def compute_best_probabilities(self, deviations: np.ndarray) -> np.ndarray:
        """Return the probability that each option is best, as (options, cases, replicates).

        The points are equiprobable, and options that tie at a point share it equally.
        """
        probabilities = []
        for case in range(self.case_count):
            gains = self._evaluate_gains(case, deviations)
            tolerance = TIE_TOLERANCE * np.abs(self.contrasts[:, case]).sum(axis=0).max()
            is_best = gains >= gains.max(axis=0) - tolerance
            fractions = is_best / is_best.sum(axis=0, dtype=np.float32)
            probabilities.append(fractions.mean(axis=-1))
        return np.stack(probabilities, axis=1)

    def _evaluate_gains(self, case: int, deviations: np.ndarray) -> np.ndarray:
        """Return g in one `case`, with shape (options, replicates, points)."""
        changes = np.tensordot(self.contrasts[:, case], deviations, axes=(0, 0))
        return self.means[:, case, :, None] + changes

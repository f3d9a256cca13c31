r"""Perturbations of a surrogate by the two-factor interactions that the rows do not identify.

Let :math:`\phi` hold the constant, the first two basis functions of each input, and for each pair
of inputs the product of their first functions. With the values :math:`\Phi` on the rows,
a prior variance V for each coefficient and the noise variance e, the posterior covariance of the
coefficients is

.. math:: V C, \qquad C = (I + \Phi^T \Phi \, V / e)^{-1}.

The function :math:`g_p = \phi^T C_{\cdot p} \sqrt{V / C_{pp}}` moves the coefficient of the pair p
by one posterior standard deviation, and the others so that the rows change least. It is large if
the product is zero on the rows, or is aliased there with other terms, to within the noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from salib_kernel.surrogates.functions import BasisCache
from salib_kernel.surrogates.inputs import SurrogateInput

# The work grows as the fourth power of the number of inputs, so the pairs of more are not tested.
MAX_ALIASED_INPUTS = 40
# The limit on the pairs that are perturbed, which is all the pairs of 12 inputs.
MAX_ALIASED_PAIRS = 66
# The linear terms are scaled up, which makes their prior weak. They must be free to absorb the
# part of a product that is linear on the rows, as it is about an off-center baseline.
LINEAR_TERM_SCALE = 4.0
# The floor on e / V, which keeps the leverages below 1 in double precision.
MIN_NOISE_RATIO = 1e-8
# Up to this e / V, the residuals may be an interaction that the surrogate missed. They would then
# not average out, so e is multiplied by the number of rows.
MAX_LACK_OF_FIT_RATIO = 0.005


@dataclass(frozen=True, eq=False)
class PairErrors:
    """The functions g_p of some pairs of inputs, for V = 1.

    Attributes
    ----------
    inputs
        The inputs.
    coefficients
        Shape (pairs, features). The coefficients of each function.
    loo_mse
        Shape (pairs,). The mean square that leave-one-out validation would see of each function.
    """

    inputs: Sequence[SurrogateInput]
    coefficients: np.ndarray
    loo_mse: np.ndarray

    @classmethod
    def fit(
        cls, inputs: Sequence[SurrogateInput], columns: Sequence[np.ndarray], noise_ratio: float
    ) -> PairErrors:
        """Return the functions of all pairs, for the rows `columns` and e / V = `noise_ratio`."""
        features = _evaluate_features(inputs, columns, BasisCache())
        feature_vectors, singular_values, row_vectors = np.linalg.svd(features, full_matrices=False)
        lack_of_fit_ratio = features.shape[1] * min(noise_ratio, MAX_LACK_OF_FIT_RATIO)
        noise_ratio = max(noise_ratio, lack_of_fit_ratio, MIN_NOISE_RATIO)
        shrinkage = singular_values**2 / (singular_values**2 + noise_ratio)
        covariance = np.eye(len(features)) - (feature_vectors * shrinkage) @ feature_vectors.T

        pairs = np.arange(len(features) - len(inputs) * (len(inputs) - 1) // 2, len(features))
        deviations = np.sqrt(covariance[pairs, pairs].clip(min=1e-15))[:, None]
        # This is C times the features, in a form that has no cancellation.
        residual_factors = singular_values * noise_ratio / (singular_values**2 + noise_ratio)
        residuals = (feature_vectors[pairs] * residual_factors) @ row_vectors / deviations
        leverages = shrinkage @ row_vectors**2
        loo_residuals = residuals / (1 - leverages).clip(min=1e-15)
        return cls(inputs, covariance[pairs] / deviations, np.mean(loo_residuals**2, axis=1))

    def select_largest(self, variances: np.ndarray) -> np.ndarray:
        """Return the indices of at most `MAX_ALIASED_PAIRS` pairs with positive `variances`.

        The largest pair of each input comes first, so that every total index has one.
        """
        first_inputs, second_inputs = np.triu_indices(len(self.inputs), k=1)
        priorities = variances.copy()
        for index in range(len(self.inputs)):
            has_input = (first_inputs == index) | (second_inputs == index)
            priorities[np.argmax(variances * has_input)] += variances.max()
        pairs = np.argsort(-priorities, kind="stable")
        return pairs[variances[pairs] > 0][:MAX_ALIASED_PAIRS]

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the values, with shape (pairs, points)."""
        return self.coefficients @ _evaluate_features(self.inputs, columns, cache)


def _evaluate_features(
    inputs: Sequence[SurrogateInput], columns: Sequence[np.ndarray], cache: BasisCache
) -> np.ndarray:
    """Return phi, with shape (features, points). The products come last."""
    # A simulator appends a column for its noise, which is ignored.
    main_effects = [
        cache(surrogate_input.basis, column)[:2].astype(float)
        for surrogate_input, column in zip(inputs, columns, strict=False)
    ]
    trends = np.array([values[0] for values in main_effects])
    first_inputs, second_inputs = np.triu_indices(len(inputs), k=1)
    products = trends[first_inputs] * trends[second_inputs]
    linear_terms = LINEAR_TERM_SCALE * np.vstack([np.ones(trends.shape[1]), trends])
    return np.vstack([linear_terms, *(values[1:] for values in main_effects), products])

r"""A kernel on a linear embedding of polynomial-like features, learned from many outputs.

With the features :math:`\phi(x)` and the distance :math:`d = \|W^T (\phi(x) - \phi(x'))\|`,

.. math::

    k(x, x') = e^{-d^2 / 4} + \omega (1 + d) e^{-d}
    + \phi(x)^T \operatorname{diag}(\tau + \tau_0) \phi(x') + 1.

The squared exponential part suits analytic outputs, and the Matern 3/2 part those with kinks. Each
output has its own amplitude and shares the rest, as in a parallel partial Gaussian process. The
fixed variances :math:`\tau_0` are a vague prior on a linear trend, as in universal kriging.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack
lazy from scipy import optimize
lazy from scipy.spatial import distance

from salib_kernel.runtime import raise_if_cancelled
from salib_kernel.surrogates.basis import Basis
from salib_kernel.surrogates.functions import BasisCache, evaluate_factors
from salib_kernel.surrogates.inputs import SurrogateInput

# The features with the largest prior scales are kept, among main effects up to `MAX_DEGREE` and
# products of two linear functions. Each further degree multiplies the scale by `DEGREE_DECAY`.
MAX_FEATURE_COUNT = 64
MAX_DEGREE = 4
DEGREE_DECAY = 0.3
# Added to each input's fraction of the variance, since a poor expansion may have missed the input.
MIN_IMPORTANCE = 1e-3
# The variance tau_0 of a linear feature, over its squared prior scale. Without it, predictions
# revert to the mean in the corners, and the peaks of a skewed output are up to 25% too low.
TREND_VARIANCE = 10.0
# The columns of W. With three, the MSE on an oscillator and an epidemic is 3 to 15 times as large.
EMBEDDING_DIMENSION = 6
# Each row w of W has the penalty `SPARSITY_WEIGHT * log(|w|^2 + SPARSITY_OFFSET)`, which removes
# unused features. It about halves the MSE on thresholds and epidemics.
SPARSITY_WEIGHT = 3.0
SPARSITY_OFFSET = 0.01
# The optimizer's unit of W, relative to that of the logarithms of the variances.
EMBEDDING_STEP = 0.2
LOG_VARIANCE_BOUNDS = (-18.0, 6.0)
# Likelihood evaluations in one optimization. Four times as many bring no gain.
MAX_EVALUATIONS = 40
# The rows are divided into blocks that count as independent, since the cost is cubic in their size.
MAX_BLOCK_ROWS = 256


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """The features: products of at most two basis functions, times their prior scales.

    Attributes
    ----------
    bases
        By input index, the basis functions that may be used.
    factors
        Shape (2, features). The two factors, as rows of the result of `evaluate_factors`.
    scales, trend_variances
        Shape (features,). The prior scales, and the variances tau_0.
    """

    bases: Mapping[int, Basis]
    factors: np.ndarray
    scales: np.ndarray
    trend_variances: np.ndarray

    @classmethod
    def from_importance(cls, inputs: Sequence[SurrogateInput], importance: np.ndarray) -> Self:
        """Select the features, linear ones first, given each input's `importance` as a variance."""
        input_scales = np.sqrt((importance + MIN_IMPORTANCE) / (importance.max() + MIN_IMPORTANCE))
        bases = {}
        degrees = [0]
        input_indices = [-1]
        for index in np.sort(np.argsort(-importance, kind="stable")[:MAX_FEATURE_COUNT]).tolist():
            basis = inputs[index].basis
            # The contrasts of a categorical input have no order.
            is_nominal = inputs[index].kind == "categorical"
            count = min(basis.size, MAX_FEATURE_COUNT if is_nominal else MAX_DEGREE)
            bases[index] = basis.combine_functions(np.eye(basis.size, count))
            degrees += [1] * count if is_nominal else range(1, count + 1)
            input_indices += [index] * count

        # Function 0 is the constant, so a product with it is a main effect.
        factors = np.array(np.triu_indices(len(degrees), k=1))
        factor_inputs = np.take(input_indices, factors)
        total_degrees = np.take(degrees, factors).sum(axis=0)
        is_pair = (total_degrees == 2) & (factor_inputs[0] != factor_inputs[1])
        scales = np.append(input_scales, 1)[factor_inputs].prod(axis=0)
        scales *= DEGREE_DECAY ** (total_degrees - 1.0)
        candidates = np.flatnonzero(is_pair | (factors[0] == 0))
        selected = candidates[np.argsort(-scales[candidates], kind="stable")[:MAX_FEATURE_COUNT]]
        selected = selected[np.argsort(total_degrees[selected] > 1, kind="stable")]
        scales = scales[selected].astype(np.float32)
        trend_variances = TREND_VARIANCE * scales**2 * (total_degrees[selected] == 1)
        return cls(bases, factors[:, selected], scales, trend_variances)

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the features at the points `columns`, with shape (points, features)."""
        first, second = evaluate_factors(self.bases, columns, cache)[self.factors]
        return ((first * second).T * self.scales).astype(float)


class _RadialParts(NamedTuple):
    """The two stationary kernels at pairs of points, and exp(-d), which the gradient needs."""

    squared_exponential: np.ndarray
    matern: np.ndarray
    exponential: np.ndarray


@dataclass(frozen=True, eq=False)
class EmbeddingKernel:
    """The kernel of the module docstring, and the variance of the noise relative to it.

    Attributes
    ----------
    embedding
        Shape (features, `EMBEDDING_DIMENSION`). The matrix W.
    variances
        Shape (features + 2,). The variances tau, then omega, and then that of the noise.
    trend_variances
        Shape (features,). The variances tau_0, which are not optimized.
    """

    embedding: np.ndarray
    variances: np.ndarray
    trend_variances: np.ndarray

    @classmethod
    def initialize(cls, trend_variances: np.ndarray) -> Self:
        """Return a smooth kernel in the leading features, from which to optimize."""
        feature_count = trend_variances.size
        log_variances = np.r_[np.full(feature_count, -4.0), -2.0, -5.0]
        embedding = np.eye(feature_count, EMBEDDING_DIMENSION) / 2
        return cls(embedding, np.exp(log_variances), trend_variances)

    @property
    def noise_variance(self) -> float:
        """The variance of the noise, relative to the kernel."""
        return self.variances[-1]

    def __call__(self, features: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """Return k between the rows of `features` and of `centers`, as (points, centers)."""
        return self._sum_parts(self._compute_radial_parts(features, centers), features, centers)

    def optimize(self, features: np.ndarray, latent: np.ndarray) -> EmbeddingKernel:
        """Raise the penalized likelihood of `latent`, of shape (rows, outputs), by L-BFGS."""
        size = self.embedding.size
        blocks = np.array_split(np.arange(len(features)), -(-len(features) // MAX_BLOCK_ROWS))

        def build_kernel(parameters: np.ndarray) -> EmbeddingKernel:
            embedding = EMBEDDING_STEP * parameters[:size].reshape(self.embedding.shape)
            return EmbeddingKernel(embedding, np.exp(parameters[size:]), self.trend_variances)

        def compute_objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            raise_if_cancelled()
            kernel = build_kernel(parameters)
            squared_norms = np.sum(kernel.embedding**2, axis=1, keepdims=True) + SPARSITY_OFFSET
            loss = SPARSITY_WEIGHT * np.log(squared_norms).sum()
            gradient = np.zeros(parameters.size)
            gradient[:size] = (2 * SPARSITY_WEIGHT * kernel.embedding / squared_norms).ravel()
            for rows in blocks:
                block_loss, block_gradient = kernel.compute_loss(features[rows], latent[rows])
                loss += block_loss
                gradient += block_gradient
            gradient[:size] *= EMBEDDING_STEP
            return loss, gradient

        solution = optimize.minimize(
            compute_objective,
            np.r_[self.embedding.ravel() / EMBEDDING_STEP, np.log(self.variances)],
            jac=True,
            method="L-BFGS-B",
            bounds=[(None, None)] * size + [LOG_VARIANCE_BOUNDS] * self.variances.size,
            options={"maxfun": MAX_EVALUATIONS, "maxcor": MAX_EVALUATIONS // 2},
        )
        return build_kernel(solution.x)

    def compute_loss(self, features: np.ndarray, latent: np.ndarray) -> tuple[float, np.ndarray]:
        r"""Return the negative log likelihood for each output, with its amplitude profiled out.

        .. math:: L = \frac{n}{2} \operatorname{mean}_j \log z_j^T K^{-1} z_j + \frac12 \log |K|

        Parameters
        ----------
        features
            Shape (n, features).
        latent
            Shape (n, outputs). The columns z.

        Returns
        -------
        loss : float
        gradient : numpy.ndarray
            With respect to the flattened `embedding`, and then the logarithms of `variances`.
        """
        row_count, output_count = latent.shape
        parts = self._compute_radial_parts(features, features)
        covariance = self._sum_parts(parts, features, features)
        # The relative jitter keeps the matrix positive definite, whatever its largest entries are.
        covariance.flat[:: row_count + 1] += self.noise_variance + 1e-12 * covariance.diagonal()
        cholesky_factor = np.linalg.cholesky(covariance)
        inverse_factor, _ = lapack.dtrtri(cholesky_factor.T)
        precision = inverse_factor @ inverse_factor.T
        weights = precision @ latent
        squared_norms = np.sum(weights * latent, axis=0) + 1e-12
        loss = row_count / 2 * np.log(squared_norms).mean()
        loss += np.log(cholesky_factor.diagonal()).sum()

        weights *= np.sqrt(row_count / output_count / squared_norms)
        covariance_gradient = (precision - weights @ weights.T) / 2
        # This is -4 times the gradient with respect to the squared distances.
        pair_weights = parts.squared_exponential + 2 * self.variances[-2] * parts.exponential
        pair_weights *= covariance_gradient
        points = features @ self.embedding
        point_gradient = pair_weights @ points - pair_weights.sum(axis=1)[:, None] * points
        variance_gradient = np.r_[
            np.sum(covariance_gradient @ features * features, axis=0),
            np.vdot(covariance_gradient, parts.matern),
            np.trace(covariance_gradient),
        ]
        embedding_gradient = features.T @ point_gradient
        return loss, np.r_[embedding_gradient.ravel(), variance_gradient * self.variances]

    def _compute_radial_parts(self, features: np.ndarray, centers: np.ndarray) -> _RadialParts:
        squared_distances = distance.cdist(
            features @ self.embedding, centers @ self.embedding, "sqeuclidean"
        )
        distances = np.sqrt(squared_distances)
        exponential = np.exp(-distances)
        matern = (1 + distances) * exponential
        return _RadialParts(np.exp(squared_distances / -4), matern, exponential)

    def _sum_parts(
        self, parts: _RadialParts, features: np.ndarray, centers: np.ndarray
    ) -> np.ndarray:
        values = features @ (centers * (self.variances[:-2] + self.trend_variances)).T
        values += parts.squared_exponential
        values += self.variances[-2] * parts.matern
        values += 1
        return values

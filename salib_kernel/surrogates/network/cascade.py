"""A cascade network, in which each hidden unit receives the inputs and all earlier units.

With phi the vector of univariate features of one row, the model is::

    t_j = phi_primary(j) + sum of e_f * phi_f over the secondary features f of input j
    n   = (1, t_1, ..., t_m, a . phi, h_1, ..., h_K)       the nodes
    z_k = beta_k * (w_k . n)                               w_k is 0 from node h_k onward
    h_k = log(cosh(z_k)) / beta_k,  tanh(z_k)  or  sin(z_k)
    u   = a . phi + v . h                                  the linear predictor
    g   = c + (exp(b * u) - 1) / b                         the output

So t_j is a learned transformation of input j, and the link from u to g is an inverse Box-Cox
transformation with parameter b. The parameter vector is theta = (c, b, a, e, log beta, w, v).

As the sharpness beta grows, log(cosh(beta * x)) / beta changes from a parabola to |x|. On
logarithms it also represents a sum exactly, since log(p + q) is linear in log p, log q and
log cosh((log p - log q) / 2). So each sum, maximum or minimum in a formula takes one unit, and
products and ratios take none.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from salib_kernel.surrogates.network.activations import (
    LOG_COSH,
    differentiate_activation,
    evaluate_activation,
)
from salib_kernel.surrogates.network.evidence import ParameterPrior
from salib_kernel.surrogates.network.features import FAMILY_VARIANCES, PRIMARY, NetworkFeatures
from salib_kernel.surrogates.network.unit_search import HiddenUnit

# Base variances of the normal priors.
LINK_VARIANCE = 0.1  # of b
ADDITIVE_VARIANCE_RATIO = 0.1  # multiplies the family's variance in a, for a secondary feature
TRANSFORM_VARIANCE_RATIO = 0.007  # multiplies the family's variance in e
LOG_SHARPNESS_VARIANCE = 0.6  # of log beta
INPUT_WEIGHT_VARIANCE = 3.0  # of a unit's weights on t, summed over the inputs
NODE_WEIGHT_VARIANCE = 0.3  # of a unit's weight on a . phi or on an earlier unit

MIN_LOG_SHARPNESS = -3
MAX_LOG_SHARPNESS = 7.0  # a kink is then as sharp as single precision resolves
# Outside these bounds on b * u the link continues along its tangent, so it cannot overflow.
MIN_LINK_EXPONENT = -30
MAX_LINK_EXPONENT = 8.0
MIN_LINK_PARAMETER = 1e-3  # replaces any b of smaller magnitude, since the link divides by b


class Parameters(NamedTuple):
    """The blocks of theta, or of any vector with one entry for each parameter.

    Attributes
    ----------
    link
        Shape (2,). The intercept c and the Box-Cox parameter b.
    additive
        Shape (features,). The coefficients a.
    transform
        Shape (secondary features,). The coefficients e.
    log_sharpness
        Shape (units,). The logarithms of beta.
    weights
        Shape (units + 1, nodes). Row k is w_k, and the last row is v. Absent connections are 0.
    """

    link: np.ndarray
    additive: np.ndarray
    transform: np.ndarray
    log_sharpness: np.ndarray
    weights: np.ndarray

    @property
    def sharpness(self) -> np.ndarray:
        """The multipliers beta, within their bounds."""
        bounded_below = np.maximum(self.log_sharpness, MIN_LOG_SHARPNESS)
        return np.exp(np.minimum(bounded_below, MAX_LOG_SHARPNESS))

    @property
    def link_parameter(self) -> float:
        """The Box-Cox parameter b, bounded away from 0."""
        if abs(self.link[1]) > MIN_LINK_PARAMETER:
            return float(self.link[1])
        return MIN_LINK_PARAMETER


class ForwardPass(NamedTuple):
    """The network's output and intermediate values.

    Attributes
    ----------
    output
        Shape (rows,). The output g.
    nodes
        Shape (nodes, rows). The nodes n.
    preactivations
        Shape (units + 1, rows). Each z_k, and then u.
    link_derivative
        Shape (rows,). The derivative dg/du.
    """

    output: np.ndarray
    nodes: np.ndarray
    preactivations: np.ndarray
    link_derivative: np.ndarray


@dataclass(frozen=True, eq=False)
class CascadeNetwork:
    """The architecture of a network. Its parameters theta are held by the optimizer.

    Attributes
    ----------
    features
        The univariate features phi.
    activations
        The activation of each hidden unit, in the order of evaluation.
    """

    features: NetworkFeatures
    activations: tuple[int, ...] = ()

    @property
    def hidden_unit_count(self) -> int:
        return len(self.activations)

    def __call__(self, theta: np.ndarray, feature_values: np.ndarray) -> ForwardPass:
        """Evaluate the model at `feature_values`, of shape (features, rows), in their dtype."""
        dtype = feature_values.dtype
        row_count = feature_values.shape[1]
        parameters = self._unpack(theta.astype(dtype))
        features = self.features
        additive_node = self._additive_node

        nodes = np.empty((parameters.weights.shape[1], row_count), dtype)
        nodes[0] = 1
        transform_matrix = features.secondary_membership * parameters.transform
        nodes[1:additive_node] = transform_matrix @ feature_values[features.secondary_indices]
        nodes[1:additive_node] += feature_values[features.primary_indices]
        nodes[additive_node] = parameters.additive @ feature_values

        preactivations = np.empty((len(parameters.weights), row_count), dtype)
        for k, beta in enumerate(parameters.sharpness):
            node = self._first_unit_node + k
            preactivations[k] = (beta * parameters.weights[k, :node]) @ nodes[:node]
            nodes[node] = evaluate_activation(self.activations[k], preactivations[k])
            if self.activations[k] == LOG_COSH:
                nodes[node] /= beta
        preactivations[-1] = nodes[additive_node] + parameters.weights[-1] @ nodes

        b = parameters.link_parameter
        exponent = b * preactivations[-1]
        clipped_exponent = np.clip(exponent, MIN_LINK_EXPONENT, MAX_LINK_EXPONENT)
        link_derivative = np.exp(clipped_exponent)
        tangent_term = link_derivative * (exponent - clipped_exponent)
        output = parameters.link[0] + (np.expm1(clipped_exponent) + tangent_term) / b
        return ForwardPass(output, nodes, preactivations, link_derivative)

    def forward(
        self, theta: np.ndarray, feature_values: np.ndarray
    ) -> tuple[np.ndarray, Callable[[], np.ndarray]]:
        """Return the output, and a function that computes its Jacobian from the same pass."""
        forward_pass = self(theta, feature_values)
        compute_jacobian = partial(self._compute_jacobian, theta, feature_values, forward_pass)
        return forward_pass.output, compute_jacobian

    def _compute_jacobian(
        self, theta: np.ndarray, feature_values: np.ndarray, forward_pass: ForwardPass
    ) -> np.ndarray:
        """Return dg/dtheta, of shape (parameters, rows).

        Let W be the weight matrix, whose last row is v, and delta the result of `_backpropagate`::

            dg/dc    = 1
            dg/db    = (u * dg/du - (g - c)) / b
            dg/da_f  = phi_f * (dg/du + sum_k W[k, additive node] * delta_k)
            dg/de_f  = phi_f * sum_k W[k, node t_j] * delta_k,  for the input j of feature f
            dg/dW_ki = delta_k * n_i

        The bounds on b and on log beta are ignored.
        """
        output, nodes, preactivations, link_derivative = forward_pass
        parameters = self._unpack(theta)
        additive_node = self._additive_node
        deltas, d_log_sharpness = self._backpropagate(parameters, forward_pass)

        d_intercept = nodes[:1]
        d_link = link_derivative * preactivations[-1] - output + parameters.link[0]
        d_link = d_link / parameters.link_parameter
        d_additive_node = link_derivative + parameters.weights[:, additive_node] @ deltas
        d_additive = feature_values * d_additive_node
        input_weights = parameters.weights[:, 1:additive_node]
        d_transform = (input_weights @ self.features.secondary_membership).T @ deltas
        d_transform *= feature_values[self.features.secondary_indices]
        receiving_units, source_nodes = self._connection_indices
        d_weights = deltas[receiving_units] * nodes[source_nodes]
        return np.concatenate(
            [d_intercept, d_link[None], d_additive, d_transform, d_log_sharpness, d_weights]
        )

    def _backpropagate(
        self, parameters: Parameters, forward_pass: ForwardPass
    ) -> tuple[np.ndarray, np.ndarray]:
        """Apply the chain rule from the output back through the hidden units.

        Define delta_k = dg/d(w_k . n), and delta_(K+1) = dg/du. For k = K, ..., 1::

            dg/dh_k = sum over l > k of W[l, node h_k] * delta_l
            s_k     = dg/dh_k * sigma_k'(z_k)

                              log cosh                              tanh or sine
            delta_k           s_k                                   s_k * beta_k
            dg/d(log beta_k)  s_k * z_k / beta_k - dg/dh_k * h_k    s_k * z_k

        Returns
        -------
        deltas
            Shape (units + 1, rows).
        d_log_sharpness
            Shape (units, rows).
        """
        _, nodes, z, link_derivative = forward_pass
        deltas = np.empty_like(z)
        d_log_sharpness = np.empty_like(z[1:])
        deltas[-1] = link_derivative
        for k, beta in reversed(list(enumerate(parameters.sharpness))):
            node = self._first_unit_node + k
            d_unit = parameters.weights[k + 1 :, node] @ deltas[k + 1 :]
            s = d_unit * differentiate_activation(self.activations[k], z[k])
            if self.activations[k] == LOG_COSH:
                deltas[k] = s
                d_log_sharpness[k] = s * z[k] / beta - d_unit * nodes[node]
            else:
                deltas[k] = s * beta
                d_log_sharpness[k] = s * z[k]
        return deltas, d_log_sharpness

    def build_prior(self) -> ParameterPrior:
        """Build the base variances of the parameters' normal priors, and their groups.

        The groups are c, b, each feature family within a and within e, log beta, and the four
        types of weight.
        """
        family = self.features.family
        secondary_family = family[self.features.secondary_indices]
        input_count = self.features.primary_indices.size

        # Types of weight: 0 a bias, 1 from an input t, 2 from a later node, 3 into the output.
        weight_types = np.zeros(self._connection_mask.shape, np.intp)
        weight_types[:-1, 1:] = 1
        weight_types[:-1, self._additive_node :] = 2
        weight_types[-1, 1:] = 3
        type_variances = np.array([1, INPUT_WEIGHT_VARIANCE / input_count, NODE_WEIGHT_VARIANCE, 1])

        additive_ratios = np.where(family == PRIMARY, 1, ADDITIVE_VARIANCE_RATIO)
        base_variances = Parameters(
            link=np.array([1, LINK_VARIANCE]),
            additive=FAMILY_VARIANCES[family] * additive_ratios / input_count,
            transform=FAMILY_VARIANCES[secondary_family] * TRANSFORM_VARIANCE_RATIO,
            log_sharpness=np.full(self.hidden_unit_count, LOG_SHARPNESS_VARIANCE),
            weights=type_variances[weight_types],
        )
        # The offsets keep the labels of different blocks distinct.
        group_labels = Parameters(
            link=np.arange(2),
            additive=10 + family,
            transform=20 + secondary_family,
            log_sharpness=np.full(self.hidden_unit_count, 30),
            weights=40 + weight_types,
        )
        _, groups = np.unique(self._pack(group_labels), return_inverse=True)
        return ParameterPrior(self._pack(base_variances), groups)

    def insert_unit(
        self, unit: HiddenUnit, theta: np.ndarray, variances: np.ndarray
    ) -> tuple[CascadeNetwork, np.ndarray, np.ndarray]:
        """Add `unit` with outgoing weights of 0, which leaves the output unchanged.

        A unit that uses no other unit is inserted first, so that all the others can use it.
        Any other unit is appended.

        Parameters
        ----------
        unit
            The new unit, with one weight for each node of this network.
        theta, variances
            Shape (parameters,). The current parameters and their prior variances.

        Returns
        -------
        network
            The enlarged architecture.
        theta, variances
            For `network`. The variances of the new parameters are NaN.
        """
        uses_other_units = unit.weights[self._first_unit_node :].any()
        index = self.hidden_unit_count if uses_other_units else 0
        node = self._first_unit_node + index
        activations = (*self.activations[:index], unit.activation, *self.activations[index:])
        network = replace(self, activations=activations)

        def insert_entries(vector: np.ndarray, fill_value: float) -> Parameters:
            blocks = self._unpack(vector)
            weights = np.insert(blocks.weights, index, fill_value, axis=0)
            weights = np.insert(weights, node, fill_value, axis=1)
            log_sharpness = np.insert(blocks.log_sharpness, index, fill_value)
            return blocks._replace(log_sharpness=log_sharpness, weights=weights)

        parameters = insert_entries(theta, 0.0)
        parameters.log_sharpness[index] = unit.log_sharpness
        parameters.weights[index, :node] = unit.weights[:node]
        return network, network._pack(parameters), network._pack(insert_entries(variances, np.nan))

    def _unpack(self, vector: np.ndarray) -> Parameters:
        """Split a vector of shape (parameters,) into its blocks."""
        link_end, additive_end, transform_end, sharpness_end = self._block_ends
        weights = np.zeros(self._connection_mask.shape, vector.dtype)
        weights[self._connection_mask] = vector[sharpness_end:]
        return Parameters(
            link=vector[:link_end],
            additive=vector[link_end:additive_end],
            transform=vector[additive_end:transform_end],
            log_sharpness=vector[transform_end:sharpness_end],
            weights=weights,
        )

    def _pack(self, parameters: Parameters) -> np.ndarray:
        """Invert `_unpack`."""
        *vector_blocks, weights = parameters
        return np.concatenate([*vector_blocks, weights[self._connection_mask]])

    @cached_property
    def _additive_node(self) -> int:
        """The index of a . phi among the nodes."""
        return 1 + self.features.primary_indices.size

    @cached_property
    def _first_unit_node(self) -> int:
        """The index of h_1 among the nodes."""
        return self._additive_node + 1

    @cached_property
    def _connection_mask(self) -> np.ndarray:
        """Shape (units + 1, nodes). True where the weight matrix has a free parameter."""
        node_count = self._first_unit_node + self.hidden_unit_count
        mask = np.tri(self.hidden_unit_count + 1, node_count, self._additive_node, dtype=bool)
        mask[-1, : self._first_unit_node] = False  # redundant with c and a
        return mask

    @cached_property
    def _connection_indices(self) -> tuple[np.ndarray, ...]:
        return np.nonzero(self._connection_mask)

    @cached_property
    def _block_ends(self) -> list[int]:
        """The end index in theta of each block but the last."""
        features = self.features
        sizes = (2, features.family.size, features.secondary_indices.size, self.hidden_unit_count)
        return np.cumsum(sizes).tolist()

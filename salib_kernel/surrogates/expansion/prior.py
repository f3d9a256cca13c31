r"""An empirical Bayes model of the prior variances of the coefficients.

**Model.** The coefficient of term t has the prior :math:`N(0, \tau_t)`. For a term with the
factors k and the support u,

.. math::

    \log \tau_t = a_{|u|} + s_u
        + \sum_{k \in t} \left[ c_{j(k)} + e_k + (b + b' 1_{|u| > 1} + d_{j(k)}) \, r_k \right],

where j(k) is the input of function k, and :math:`r_k` its roughness (the logarithm of its degree).
So the variance decays as a power of each factor's degree. The nominal functions of a mixed input
share one degree, so its effect d is the weight of its nominal part against its smooth part.

**Hyperprior.** The effects are independent and normal. With p inputs:

======  ==============================  ======================================  ===================
Effect  Meaning                         Mean                                    Standard deviation
======  ==============================  ======================================  ===================
a       order m                         log(0.5 / p) - (m - 1)(2 + log(p) / 2)  `ORDER_SD`
b       decay exponent                  `DECAY_MEAN`                            `DECAY_SD`
b'      its change in interactions      `JOINT_DECAY_MEAN`                      `JOINT_DECAY_SD`
c       input                           0                                       `INPUT_SD`
d       change of the decay, by input   0                                       `INPUT_DECAY_SD`
e       univariate function             0                                       `FUNCTION_SD`
s       support                         0                                       `SUPPORT_SD`
======  ==============================  ======================================  ===================

**Objective.** Each term has an unshrunk estimate :math:`z_t` with sampling variance :math:`v_t`.
The estimates are treated as independent, so that marginally :math:`z_t \sim N(0, \tau_t + v_t)`.
The effects :math:`\theta = (a, b, b', c, d, e)` minimize the negative log posterior

.. math::

    \frac12 \sum_t \left[ \log(\tau_t + v_t) + \frac{z_t^2}{\tau_t + v_t} \right]
    + \frac12 \sum_i \frac{(\theta_i - \text{mean}_i)^2}{\text{sd}_i^2}.

The support effects s are then set to their posterior means, because maximizing over them would
let noise pass for an interaction.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from salib_kernel.binning import build_group_sum_matrix
from salib_kernel.surrogates.expansion.terms import (
    MAX_FACTORS,
    UnivariateFunctions,
    sum_over_factors,
)

# The hyperprior, in units of log variance. See the table above.
ORDER_SD = 3.0
DECAY_MEAN = -3.0  # The variance decays as the cube of the degree.
DECAY_SD = 1.5
JOINT_DECAY_MEAN = -0.5
JOINT_DECAY_SD = 1.0
INPUT_SD = 2.5
INPUT_DECAY_SD = 0.5
# These replace the hyperprior of d for a mixed input. It is purely nominal at d = -b.
MIXED_DECAY_MEAN = 2.0
MIXED_DECAY_SD = 1.5
FUNCTION_SD = 0.35
DISCRETE_FUNCTION_SD = 0.5  # Replaces FUNCTION_SD for the functions of a discrete input.
SUPPORT_SD = 1.25

# The quadrature nodes for the posterior mean of a support effect.
SUPPORT_EFFECT_GRID = np.arange(-4.0, 5.0, 1)
# The bounds on log(tau). The lower one keeps tau positive, and the upper one is ample for a
# standardized output.
MIN_LOG_VARIANCE = -60
MAX_LOG_VARIANCE = 3.0
# L-BFGS iterations in each update. A few suffice, since each update starts from the previous one.
MAX_OPTIMIZER_STEPS = 8
# A term whose squared estimate exceeds its marginal variance by this factor overrides the model.
OUTLIER_RATIO = 30.0


class _NormalPrior(NamedTuple):
    """The hyperprior of one block of effects."""

    mean: np.ndarray
    sd: np.ndarray | float


class TermVariancePrior:
    """The log-linear model of the prior variances. It is mutable: `update` refines the effects.

    The vector of effects holds a, b, b', c, d and e in this order. There are two blocks of e. The
    second is for the factors of interactions, once those have been rotated.

    Attributes
    ----------
    univariate
        The functions that the terms are products of.
    """

    def __init__(self, univariate: UnivariateFunctions) -> None:
        self.univariate = univariate
        hyperprior = _build_hyperprior(univariate)
        self._hyperprior_mean = np.concatenate([block.mean for block in hyperprior])
        self._hyperprior_precision = np.concatenate(
            [np.ones_like(block.mean) / block.sd**2 for block in hyperprior]
        )
        self._effects = self._hyperprior_mean.copy()
        self._support_keys = np.zeros(1, np.int64)
        self._support_effects = np.zeros(1)
        self._factor_design = self._build_factor_design(univariate.roughness, is_rotated=False)

    def set_rotated_roughness(self, roughness: np.ndarray) -> None:
        """Record that interactions now use rotated functions, which have this `roughness`."""
        self._factor_design = self._build_factor_design(roughness, is_rotated=True)

    def predict_variances(self, terms: np.ndarray) -> np.ndarray:
        """Return tau, of shape (terms,), for the multi-indices `terms`."""
        support_effects = self._get_support_effects(self.univariate.hash_supports(terms))
        row_effects = self._factor_design @ self._effects
        linear_predictor = sum_over_factors(row_effects, self._find_design_rows(terms))
        return _to_variance(linear_predictor + support_effects)

    def update(
        self, terms: np.ndarray, squared_estimates: np.ndarray, sampling_variances: np.ndarray
    ) -> np.ndarray:
        """Refit the effects to estimates of the coefficients, and return their prior variances.

        Parameters
        ----------
        terms
            Shape (terms, MAX_FACTORS).
        squared_estimates
            Shape (terms,). The squares of the unshrunk estimates z.
        sampling_variances
            Shape (terms,). Their sampling variances v.

        Returns
        -------
        numpy.ndarray
            Shape (terms,). The model's tau. For an outlier, with ``z**2 > c * (tau + v)`` and c
            equal to `OUTLIER_RATIO`, it is ``max(tau, z**2 - c * v)``.
        """
        support_keys = self.univariate.hash_supports(terms)
        offsets = self._get_support_effects(support_keys)
        design = self._build_term_design(terms)
        self._effects = self._optimize_effects(
            design, offsets, squared_estimates, sampling_variances
        )

        linear_predictor = design @ self._effects
        self._support_keys, support_index = np.unique(support_keys, return_inverse=True)
        self._support_effects = _estimate_support_effects(
            support_index, linear_predictor, squared_estimates, sampling_variances
        )

        tau = _to_variance(linear_predictor + self._support_effects[support_index])
        is_outlier = squared_estimates > OUTLIER_RATIO * (tau + sampling_variances)
        outlier_tau = np.maximum(tau, squared_estimates - OUTLIER_RATIO * sampling_variances)
        return np.where(is_outlier, outlier_tau, tau)

    def _build_factor_design(
        self, interaction_roughness: np.ndarray, *, is_rotated: bool
    ) -> sparse.csr_array:
        """Return the contribution of each factor to a term's row of the design matrix.

        The result has shape (2 * functions + MAX_FACTORS, effects). Row k is for function k as a
        main effect, and row ``functions + k`` for the same function in an interaction. The constant
        adds 0. The last rows add the effect a of each order.
        """
        univariate = self.univariate
        function_count = univariate.function_count
        functions = np.tile(np.arange(1, function_count), 2)
        interaction_indicator = np.repeat([0, 1], function_count - 1)
        rows = functions + function_count * interaction_indicator
        inputs = univariate.input_index[functions]
        roughness = np.r_[univariate.roughness[1:], interaction_roughness[1:]]

        decay_column = MAX_FACTORS
        joint_decay_column = decay_column + 1
        input_start = joint_decay_column + 1
        input_decay_start = input_start + univariate.input_count
        function_start = input_decay_start + univariate.input_count
        # Until the rotation, main effects and interactions share the effect e of a function.
        function_columns = function_start + (rows if is_rotated else functions)

        ones = np.ones(rows.size)
        entries = [
            (np.full(rows.size, decay_column), roughness),  # b
            (np.full(rows.size, joint_decay_column), roughness * interaction_indicator),  # b'
            (input_start + inputs, ones),  # c
            (input_decay_start + inputs, roughness),  # d
            (function_columns, ones),  # e
        ]
        order_columns = np.arange(MAX_FACTORS)
        all_rows = np.concatenate([np.tile(rows, len(entries)), 2 * function_count + order_columns])
        all_columns = np.concatenate([*(columns for columns, _ in entries), order_columns])
        all_values = np.concatenate([*(values for _, values in entries), np.ones(MAX_FACTORS)])
        shape = (2 * function_count + MAX_FACTORS, self._effects.size)
        return sparse.csr_array((all_values, (all_rows, all_columns)), shape)

    def _find_design_rows(self, terms: np.ndarray) -> np.ndarray:
        """Return the rows of the factor design that sum to each term's: (terms, 1 + factors)."""
        function_count = self.univariate.function_count
        is_factor = terms > 0
        factor_rows = terms + function_count * (is_factor & is_factor[:, 1:2])
        order_rows = 2 * function_count - 1 + is_factor @ np.ones(MAX_FACTORS, np.intp)
        return np.column_stack([order_rows, factor_rows])

    def _build_term_design(self, terms: np.ndarray) -> sparse.csr_array:
        """Return the matrix, of shape (terms, effects), that maps the effects to log(tau) - s."""
        rows = self._find_design_rows(terms)
        row_starts = np.arange(0, rows.size + 1, rows.shape[1])
        shape = (len(terms), self._factor_design.shape[0])
        incidence = sparse.csr_array((np.ones(rows.size), rows.ravel(), row_starts), shape)
        return incidence @ self._factor_design

    def _get_support_effects(self, support_keys: np.ndarray) -> np.ndarray:
        """Return s for each key, or 0 for a support that the last update did not include."""
        indices = np.searchsorted(self._support_keys, support_keys)
        indices = indices.clip(max=self._support_keys.size - 1)
        is_known = self._support_keys[indices] == support_keys
        return np.where(is_known, self._support_effects[indices], 0.0)

    def _optimize_effects(
        self,
        design: sparse.csr_array,
        offsets: np.ndarray,
        squared_estimates: np.ndarray,
        sampling_variances: np.ndarray,
    ) -> np.ndarray:
        """Return the effects after a few L-BFGS steps on the objective, with s set to `offsets`."""
        initial_effects = self._effects
        precision = self._hyperprior_precision
        transposed_design = design.T

        # Preconditioning by the diagonal of the Fisher information lets a few steps do the work of
        # a hundred. A term's information about log(tau) is shrinkage**2 / 2. The linear addend
        # damps the steps where that is nearly 0.
        initial_tau = _to_variance(design @ initial_effects + offsets)
        shrinkage = initial_tau / (initial_tau + sampling_variances)
        term_information = shrinkage**2 / 2 + 0.02 * shrinkage
        step_scale = (transposed_design.power(2) @ term_information + precision) ** -0.5

        def compute_loss_and_gradient(step: np.ndarray) -> tuple[float, np.ndarray]:
            effects = initial_effects + step * step_scale
            deviations = effects - self._hyperprior_mean
            tau = _to_variance(design @ effects + offsets)
            marginal_variances = tau + sampling_variances
            squared_z = squared_estimates / marginal_variances
            deviance = (np.log(marginal_variances) + squared_z).sum()
            loss = (deviance + precision @ deviations**2) / 2
            log_tau_gradient = tau / marginal_variances * (1 - squared_z) / 2
            gradient = transposed_design @ log_tau_gradient + precision * deviations
            return loss, gradient * step_scale

        result = optimize.minimize(
            compute_loss_and_gradient,
            np.zeros_like(initial_effects),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": MAX_OPTIMIZER_STEPS},
        )
        return initial_effects + result.x * step_scale


def _build_hyperprior(univariate: UnivariateFunctions) -> list[_NormalPrior]:
    """Return the hyperpriors of the effects a, (b, b'), c, d and e."""
    input_count = univariate.input_count
    decrease_per_order = 2 + np.log(input_count) / 2
    order_means = np.log(0.5 / input_count) - decrease_per_order * np.arange(MAX_FACTORS)
    decay_means = np.array([DECAY_MEAN, JOINT_DECAY_MEAN])
    function_sds = np.where(univariate.kind == "discrete", DISCRETE_FUNCTION_SD, FUNCTION_SD)
    is_mixed = univariate.kind[univariate.offsets[:-1]] == "mixed"
    input_decay_sds = np.where(is_mixed, MIXED_DECAY_SD, INPUT_DECAY_SD)
    return [
        _NormalPrior(order_means, ORDER_SD),
        _NormalPrior(decay_means, np.array([DECAY_SD, JOINT_DECAY_SD])),
        _NormalPrior(np.zeros(input_count), INPUT_SD),
        _NormalPrior(is_mixed * MIXED_DECAY_MEAN, input_decay_sds),
        _NormalPrior(np.zeros(2 * univariate.function_count), np.tile(function_sds, 2)),
    ]


def _estimate_support_effects(
    support_index: np.ndarray,
    linear_predictor: np.ndarray,
    squared_estimates: np.ndarray,
    sampling_variances: np.ndarray,
) -> np.ndarray:
    """Return the posterior mean of each support effect, by quadrature on `SUPPORT_EFFECT_GRID`.

    Parameters
    ----------
    support_index
        Shape (terms,). The support of each term, numbered from 0.
    linear_predictor
        Shape (terms,). The value of log(tau) without the support effect.
    squared_estimates, sampling_variances
        Shape (terms,). The values of z**2 and v.

    Returns
    -------
    numpy.ndarray
        Shape (supports,).
    """
    tau = _to_variance(linear_predictor[:, None] + SUPPORT_EFFECT_GRID)
    marginal_variances = tau + sampling_variances[:, None]
    # The cap limits the influence of a single extreme outlier.
    squared_z = np.minimum(squared_estimates[:, None] / marginal_variances, 1e4)
    deviances = build_group_sum_matrix(support_index) @ (np.log(marginal_variances) + squared_z)
    log_posterior = -(deviances + (SUPPORT_EFFECT_GRID / SUPPORT_SD) ** 2) / 2
    return special.softmax(log_posterior, axis=1) @ SUPPORT_EFFECT_GRID


def _to_variance(log_variance: np.ndarray) -> np.ndarray:
    return np.exp(log_variance.clip(MIN_LOG_VARIANCE, MAX_LOG_VARIANCE))

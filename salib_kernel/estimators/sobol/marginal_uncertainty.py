r"""The variance components of an expansion under posterior draws of its marginal distributions.

Collect the terms of the expansion by their *cofactor* :math:`\psi_s`, which is the product of their
factors in the inputs other than j:

.. math:: g(x) = \sum_s \psi_s(x_{-j}) \, \big(a_s + b_s(x_j)\big)

Under the fitted marginal of input j, each :math:`b_s` has mean 0. Under another marginal, the
component on the inputs of s and j has the variance :math:`\operatorname{Var} b_s`, and the
component on those of s alone has :math:`(a_s + E b_s)^2`. If :math:`\psi_s` is the constant,
:math:`E b_s` shifts the mean of g instead.

This is exact for one input. The changes due to several inputs are added, which is correct to first
order.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from salib_kernel.distributions.marginal import DRAW_COUNT
from salib_kernel.estimators.anova.components import VarianceComponents
from salib_kernel.estimators.sobol.coefficients import CoefficientLookup, MultiIndex
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.functions import BasisExpansion

# The change of a term with a smaller fraction of the variance is negligible beside the others'.
MIN_TERM_VARIANCE = 1e-6


class _Cofactor(NamedTuple):
    """The multi-index of a cofactor, and the index of the support of the terms that have it."""

    support_index: int
    factors: MultiIndex


class _FactorPosition(NamedTuple):
    """The position of one factor in `TermSet.factors`."""

    term_index: int
    factor_index: int


class _BasisMoments(NamedTuple):
    """The moments of one input's basis functions under each draw of its distribution.

    `means` has shape (functions, draws), and `covariances` (functions, functions, draws).
    """

    means: np.ndarray
    covariances: np.ndarray


type _TermsByCofactor = dict[_Cofactor, list[_FactorPosition]]


def compute_components_under_draws(
    training: TrainingData, expansion: BasisExpansion, uncertain_inputs: Collection[int]
) -> VarianceComponents:
    """Decompose `expansion` under the fitted marginals, and under each posterior draw of them.

    Parameters
    ----------
    training
        The inputs, which supply the draws.
    expansion
        One function for each output, orthonormal under the fitted marginals.
    uncertain_inputs
        The independent inputs whose marginals are drawn.

    Returns
    -------
    VarianceComponents
        With 1 + `DRAW_COUNT` functions for each output, the first under the fitted marginals.
    """
    terms = expansion.terms
    supports = terms.supports.input_sets
    support_indices = {support: index for index, support in enumerate(supports)}
    lookup = CoefficientLookup(expansion)
    output_count = expansion.coefficients.shape[1]
    variance_changes = np.zeros((len(supports), output_count, DRAW_COUNT))
    mean_changes = np.zeros((output_count, DRAW_COUNT))

    for input_index, terms_by_cofactor in _group_terms(expansion, uncertain_inputs).items():
        moments = _compute_basis_moments(training, terms, input_index)
        first_table_row = np.argmax(terms.factor_input_index == input_index)
        for cofactor, positions in terms_by_cofactor.items():
            term_indices, factor_indices = np.array(positions).T
            basis_indices = terms.factor_indices[term_indices, factor_indices] - first_table_row
            b_coefficients = expansion.coefficients[term_indices].T
            b_mean, b_variance = _combine_moments(moments, basis_indices, b_coefficients)
            fitted_b_variance = (b_coefficients**2).sum(axis=1)[:, None]
            variance_changes[cofactor.support_index] += b_variance - fitted_b_variance

            if not any(cofactor.factors):
                mean_changes += b_mean
                continue
            support = supports[cofactor.support_index]
            cofactor_support = tuple(index for index in support if index != input_index)
            if cofactor_support not in support_indices:
                continue
            a = lookup.find_coefficients(cofactor.factors)
            if a is not None:
                # This is (a + E b)^2 - a^2.
                change = b_mean * (2 * a[:, None] + b_mean)
                variance_changes[support_indices[cofactor_support]] += change

    fitted = VarianceComponents.from_expansion(training, expansion)
    variances = _apply_changes(fitted.variances, variance_changes)
    means = _apply_changes(fitted.mean, mean_changes)
    return VarianceComponents(
        fitted.supports, variances.reshape(len(supports), means.size), means.ravel()
    )


def _group_terms(
    expansion: BasisExpansion, uncertain_inputs: Collection[int]
) -> dict[int, _TermsByCofactor]:
    """For each uncertain input, group the non-negligible terms that involve it by cofactor."""
    terms = expansion.terms
    groups: dict[int, _TermsByCofactor] = {}
    for support_index, term_indices in enumerate(terms.supports.term_indices):
        term_variances = (expansion.coefficients[term_indices] ** 2).max(axis=1)
        for term_index in term_indices[term_variances > MIN_TERM_VARIANCE]:
            factors = terms.factors[term_index].tolist()
            for factor_index, factor in enumerate(factors):
                input_index = terms.univariate.input_index[factor]
                if factor == 0 or input_index not in uncertain_inputs:
                    continue
                other_factors = (*factors[:factor_index], *factors[factor_index + 1 :], 0)
                cofactor = _Cofactor(support_index, other_factors)
                positions = groups.setdefault(input_index, {}).setdefault(cofactor, [])
                positions.append(_FactorPosition(term_index, factor_index))
    return groups


def _compute_basis_moments(
    training: TrainingData, terms: TermSet, input_index: int
) -> _BasisMoments:
    r"""Integrate the functions of one input that `terms` use, under each draw of its marginal.

    They are linear between the knots, where they have the values v. If a point lies the fraction f
    of the way from knot k to the next, and :math:`\Delta_k = v_{k + 1} - v_k`, their products are

    .. math::

        (1 - f) \, v_k v_k^T + f \, v_{k + 1} v_{k + 1}^T - f (1 - f) \, \Delta_k \Delta_k^T
    """
    basis = terms.factor_bases[input_index]
    distributions = training.inputs[input_index].sample_distributions(input_index) or ()
    # Two more knots cover the range in which the functions are extrapolated.
    extreme_nodes = np.array([distribution.nodes[[0, -1]] for distribution in distributions])
    knots = np.union1d(basis.knots, [extreme_nodes.min(), extreme_nodes.max()])
    values = basis(knots)
    differences = np.diff(values)
    means = []
    covariances = []
    for distribution in distributions:
        positions = np.interp(distribution.nodes, knots, np.arange(knots.size))
        intervals = np.minimum(positions.astype(np.intp), knots.size - 2)
        fractions = positions - intervals
        upper_mass = distribution.mass * fractions
        knot_mass = np.bincount(intervals, distribution.mass - upper_mass, knots.size)
        knot_mass += np.bincount(intervals + 1, upper_mass, knots.size)
        interior_mass = np.bincount(intervals, upper_mass * (1 - fractions), knots.size - 1)
        mean = values @ knot_mass
        products = values * knot_mass @ values.T - differences * interior_mass @ differences.T
        means.append(mean)
        covariances.append(products - np.outer(mean, mean))
    return _BasisMoments(np.stack(means, axis=-1), np.stack(covariances, axis=-1))


def _combine_moments(
    moments: _BasisMoments, basis_indices: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of a linear combination of the functions `basis_indices`.

    `coefficients` has shape (outputs, functions), and each result (outputs, draws).
    """
    mean = coefficients @ moments.means[basis_indices]
    covariances = moments.covariances[basis_indices[:, None], basis_indices]
    covariances_with_sum = np.tensordot(coefficients, covariances, axes=1)
    return mean, np.einsum("ofd,of->od", covariances_with_sum, coefficients)


def _apply_changes(values: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return `values`, then `values` plus each of `changes`, along the last axis of `changes`."""
    no_change = np.zeros_like(changes[..., :1])
    return values[..., None] + np.concatenate([no_change, changes], axis=-1)

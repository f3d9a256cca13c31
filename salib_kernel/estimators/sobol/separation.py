r"""Separate a surrogate into a part that is integrated exactly and a part that must be sampled.

Call an input *analytic* if its basis is orthonormal under the target distribution, and *sampled*
otherwise. An expansion in the analytic inputs a and the sampled inputs s can be written

.. math:: g(a, s) = g_0(a) + \sum_p \phi_p(a) \, h_p(s)

where the *parts* :math:`\phi_p` are distinct orthonormal products, :math:`\phi_0 = 1`, and
:math:`g_0` is orthogonal to all of them. The variance components of :math:`g_0` are sums of squared
coefficients. Those of the sum follow from the :math:`h_p` alone, so Monte Carlo integration is
needed only over s.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from salib_kernel.estimators.anova.components import VarianceComponents
from salib_kernel.estimators.anova.layout import IndexSet
from salib_kernel.estimators.monte_carlo.pick_freeze import Integrand
from salib_kernel.estimators.monte_carlo.quadrature import IndexRequest, Quadrature
from salib_kernel.estimators.sobol.coefficients import CoefficientLookup
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.expansion.terms import multiply_factors, sort_multi_indices
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import (
    BasisCache,
    BasisExpansion,
    FunctionBatch,
    evaluate_factors,
)

# Indices under an empirical block of n rows have a sampling error of the order of 1 / sqrt(n). So
# terms are not sampled if their total variance is below this over n, and below the second limit.
# That is up to three quarters of the terms of a nearly exact fit, and 40% of the time.
MAX_DROPPED_VARIANCE_TIMES_ROWS = 0.0025
MAX_DROPPED_VARIANCE = 1e-5


class _Factorization(NamedTuple):
    """Terms written as a part in the analytic inputs times a feature of the sampled inputs.

    Attributes
    ----------
    terms
        The terms.
    parts
        Shape (parts, MAX_FACTORS). The multi-index of each part. The first is the constant.
    features
        Shape (features, MAX_FACTORS). The factors of each feature, as rows of the factor table of
        `terms`. The first is the constant.
    coefficients
        Shape (parts, functions, features). The coefficient of each feature in h_p.
    """

    terms: TermSet
    parts: np.ndarray
    features: np.ndarray
    coefficients: np.ndarray


def build_quadrature(
    fit: SurrogateFit,
    functions: FunctionBatch,
    request: IndexRequest,
    extra_sampled_inputs: Collection[int] = (),
) -> Quadrature:
    """Plan the integration of `functions` under the target distribution of `fit`.

    There are three cases:

    - No input is sampled. The projection of `functions` on the expansion is integrated exactly,
      and only the remainder of a black box by Monte Carlo.
    - Every input is sampled, or `functions` include a black box. All is done by Monte Carlo.
    - Otherwise the expansion is separated as the module docstring describes.

    Parameters
    ----------
    fit
        The surrogate.
    functions
        The functions whose variance is to be decomposed.
    request
        The indices to compute.
    extra_sampled_inputs
        Inputs to sample even if their basis is orthonormal.
    """
    training = fit.training
    used_inputs = functions.input_indices.union(extra_sampled_inputs)
    distribution = fit.distribution.select_blocks(used_inputs)
    # The inputs of one group are sampled together, or not at all.
    sampled_groups = {
        training.group_indices[index]
        for index in distribution.input_indices
        if index in extra_sampled_inputs or index not in fit.orthonormal_inputs
    }
    sampled_inputs = {
        index for index, group in enumerate(training.group_indices) if group in sampled_groups
    }

    # Both the projection and the sampling err, so the sampling gets half of the tolerance.
    tolerance = fit.integration_tolerance / 2
    if not sampled_inputs:
        expansion, remainder, remainder_variance = fit.project_on_expansion(functions)
        exact_components = VarianceComponents.from_expansion(training, expansion)
        integrand = None
        if remainder is not None and remainder_variance > tolerance:
            integrand = _build_plain_integrand(training, remainder)
        return Quadrature(
            replace(request, shapley=False),
            exact_components,
            integrand,
            distribution,
            tolerance=tolerance,
            sampled_variance=remainder_variance,
            is_remainder=True,
        )
    is_empirical = any(block.clusters is not None for block in distribution.blocks)
    if is_empirical and fit.has_training_distribution:
        expansion = _drop_weak_terms(functions.expansion, fit.design.effective_sample_size)
        functions = replace(functions, expansion=expansion)
    if functions.black_boxes or functions.input_indices <= sampled_inputs:
        integrand = _build_plain_integrand(training, functions)
        return Quadrature(request, None, integrand, distribution, tolerance=tolerance)
    sampled_distribution = fit.distribution.select_blocks(sampled_inputs)
    exact_components, integrand = _separate_expansion(
        training, functions.expansion.pruned, sampled_distribution.input_indices
    )
    return Quadrature(request, exact_components, integrand, sampled_distribution)


def _drop_weak_terms(expansion: BasisExpansion, sample_size: float) -> BasisExpansion:
    """Drop the terms that are negligible in every function, beside an error from `sample_size`."""
    max_variance = min(MAX_DROPPED_VARIANCE_TIMES_ROWS / sample_size, MAX_DROPPED_VARIANCE)
    variances = np.max(expansion.coefficients**2, axis=1)
    variances[0] = np.inf  # the constant
    order = np.argsort(variances, kind="stable")
    return expansion.select_terms(np.sort(order[np.cumsum(variances[order]) >= max_variance]))


def _build_plain_integrand(training: TrainingData, functions: FunctionBatch) -> Integrand:
    """Return the integrand that evaluates `functions` as they are, with no analytic part."""
    return Integrand(functions, functions.cost, training.group_indices, training.design.group_count)


def _separate_expansion(
    training: TrainingData, expansion: BasisExpansion, sampled_inputs: Sequence[int]
) -> tuple[VarianceComponents, Integrand]:
    """Return the exact components of g_0, and the integrand that holds the functions h_p."""
    terms = expansion.terms
    coefficients = expansion.coefficients
    is_sampled_factor = np.isin(terms.factor_inputs, sampled_inputs)
    is_sampled_term = is_sampled_factor.any(axis=1)
    is_sampled_term[0] = True  # The constant term belongs to h_0.
    factorization = _factorize_terms(expansion, is_sampled_term, is_sampled_factor)

    analytic_factors = terms.factors[~is_sampled_term].tolist()
    supports = [_find_support(training, terms, factors) for factors in analytic_factors]
    variances = list(coefficients[~is_sampled_term] ** 2)

    # An analytic term that equals a part is not orthogonal to it. It becomes the constant of that
    # part's h_p, and a negative entry takes its variance out of the exact sum.
    parts = factorization.parts.tolist()
    part_supports = [_find_support(training, terms, factors) for factors in parts]
    lookup = CoefficientLookup(expansion)
    for part_index in range(1, len(parts)):
        constant = lookup.find_coefficients(tuple(parts[part_index]))
        if constant is not None:
            factorization.coefficients[part_index, :, 0] = constant
            supports.append(part_supports[part_index])
            variances.append(-(constant**2))

    exact_components = VarianceComponents(
        supports=supports,
        variances=np.reshape(variances, (-1, coefficients.shape[1])),
        mean=np.zeros_like(coefficients[0]),
    )
    integrand = _build_factorized_integrand(training, factorization, part_supports, sampled_inputs)
    return exact_components, integrand


def _find_support(training: TrainingData, terms: TermSet, factors: Sequence[int]) -> IndexSet:
    """Return the reported inputs on which the product with the multi-index `factors` depends."""
    inputs = tuple(terms.univariate.input_index[factor] for factor in factors if factor)
    return training.to_group_support(inputs)


def _factorize_terms(
    expansion: BasisExpansion, is_sampled_term: np.ndarray, is_sampled_factor: np.ndarray
) -> _Factorization:
    """Split each term that `is_sampled_term` selects into its part and its feature.

    `is_sampled_term` has shape (terms,), and `is_sampled_factor` (terms, MAX_FACTORS).
    """
    terms = expansion.terms.select_terms(is_sampled_term)
    is_sampled = is_sampled_factor[is_sampled_term]
    analytic_factors = sort_multi_indices(np.where(is_sampled, 0, terms.factors))
    sampled_factors = sort_multi_indices(np.where(is_sampled, terms.factor_indices, 0))
    parts, part_indices = np.unique(analytic_factors, axis=0, return_inverse=True)
    features, feature_indices = np.unique(sampled_factors, axis=0, return_inverse=True)

    term_coefficients = expansion.coefficients[is_sampled_term]
    coefficients = np.zeros((len(parts), term_coefficients.shape[1], len(features)))
    coefficients[part_indices.ravel(), :, feature_indices.ravel()] = term_coefficients
    return _Factorization(terms, parts, features, coefficients)


def _build_factorized_integrand(
    training: TrainingData,
    factorization: _Factorization,
    part_supports: Sequence[IndexSet],
    sampled_inputs: Sequence[int],
) -> Integrand:
    """Return the integrand of the functions h_p.

    It evaluates whichever are fewer: the h_p of all functions, or the features, whose coefficients
    are then applied after the integration.
    """
    terms = factorization.terms
    feature_count = len(factorization.features)
    coefficients = factorization.coefficients.reshape(-1, feature_count).astype(np.float32)
    is_combined_first = len(coefficients) <= feature_count

    # Only the rows of the factor table that belong to the constant or a sampled input are needed.
    bases = {index: basis for index, basis in terms.factor_bases.items() if index in sampled_inputs}
    is_needed_row = np.isin(terms.factor_input_index, [-1, *bases])
    feature_factors = np.cumsum(is_needed_row)[factorization.features] - 1

    def evaluate_features(columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        features = multiply_factors(feature_factors, evaluate_factors(bases, columns, cache))
        return coefficients @ features if is_combined_first else features

    # The cost of a point is that of the features, plus that of a matrix product.
    cost = 3 * feature_count + feature_count * min(len(coefficients), feature_count) / 8
    return Integrand(
        evaluate_features,
        cost,
        training.group_indices,
        training.design.group_count,
        part_supports,
        None if is_combined_first else coefficients,
    )

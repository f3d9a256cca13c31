"""The selection of the terms on which black-box functions are projected."""

from dataclasses import replace

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.distributions.sobol_sequence import iter_sobol_points
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.expansion.terms import (
    pad_multi_indices,
    prepend_constant,
    sort_multi_indices,
)
from salib_kernel.surrogates.functions import (
    BasisCache,
    BlackBoxFunction,
    evaluate_in_blocks,
    evaluate_terms,
)
from salib_kernel.surrogates.projection.regression import solve_iterated_ridge

# The terms are selected at separate points. Otherwise the selection would favor those whose
# coefficients the quadrature error happens to inflate.
SELECTION_POINTS = 2048
# The main-effect terms are divided equally among the inputs, but each input has a minimum.
MAX_MAIN_EFFECT_TERMS = 200
MIN_MAIN_EFFECT_TERMS_PER_INPUT = 4
# The limits on the interactions that are generated as candidates, and on those that are selected.
MAX_CANDIDATE_ORDER = 4
MAX_CANDIDATE_DEGREE = 6
MAX_CANDIDATES = 500
MAX_SELECTED_CANDIDATES = 120
# A term whose coefficient is below this fraction of the tolerance is left in the remainder.
MIN_RELATIVE_COEFFICIENT = 0.5


def select_projection_terms(
    black_box: BlackBoxFunction,
    reference_terms: TermSet,
    distribution: JointDistribution,
    tolerance: float,
) -> TermSet:
    """Select the constant, the smoother main effects, and the strongest interactions.

    The candidates are the reference terms and the products of smooth functions of important inputs.
    They are ranked by their squared inner product with the residuals of the main effects. A term
    whose coefficient is far below `tolerance` is dropped.
    """
    univariate = reference_terms.univariate
    input_indices = black_box.input_indices
    distribution = distribution.select_blocks(input_indices)
    is_relevant = np.isin(univariate.input_index, list(input_indices))
    max_degree = max(MAX_MAIN_EFFECT_TERMS // len(input_indices), MIN_MAIN_EFFECT_TERMS_PER_INPUT)
    is_main_effect = is_relevant & (univariate.effective_degree <= max_degree)
    main_factors = prepend_constant(univariate.main_effect_terms[is_main_effect[1:]])
    main_effects = replace(reference_terms, factors=main_factors)

    uniforms = next(iter_sobol_points(len(distribution.input_indices), SELECTION_POINTS))
    columns = distribution.transform_uniform(uniforms).columns
    features = evaluate_terms(main_effects, columns, BasisCache())
    values = evaluate_in_blocks(black_box.evaluate, columns)
    scales = values.std(axis=1, keepdims=True) + 1e-30
    values = (values / scales).astype(np.float32)
    gram = (features @ features.T).astype(float)
    coefficients = solve_iterated_ridge(gram, features @ values.T, SELECTION_POINTS)
    residuals = values - coefficients.T.astype(np.float32) @ features

    input_scores = _score_inputs(main_effects, features, coefficients, residuals)
    function_scores = np.where(
        is_relevant & (univariate.effective_degree <= MAX_CANDIDATE_DEGREE),
        input_scores[univariate.input_index] / univariate.effective_degree**2,
        0,
    )
    products = _generate_products(function_scores, univariate.input_index)
    is_relevant_term = np.isin(reference_terms.factor_inputs, [-1, *input_indices]).all(axis=1)
    factors = np.vstack([reference_terms.factors[is_relevant_term], products])
    candidates = replace(reference_terms, factors=factors[univariate.find_distinct_terms(factors)])

    inner_products = residuals @ evaluate_terms(candidates, columns, BasisCache()).T
    ranking = np.argsort(-np.mean(inner_products**2, axis=0), kind="stable")
    ranking = ranking[:MAX_SELECTED_CANDIDATES]

    def is_detectable(scaled_coefficients: np.ndarray) -> np.ndarray:
        sizes = np.abs(scales * scaled_coefficients).max(axis=0)
        return sizes > MIN_RELATIVE_COEFFICIENT * tolerance

    selected = ranking[is_detectable(inner_products[:, ranking] / SELECTION_POINTS)]
    # The constant and each straight line stay, so that every input has a term.
    is_retained = is_detectable(coefficients.T) | (univariate.degree[main_factors[:, 0]] <= 1)
    main_effects = main_effects.select_terms(is_retained)
    return main_effects.merge_terms([candidates.select_terms(selected)]).terms


def _score_inputs(
    main_effects: TermSet, features: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Score how likely each input is to take part in interactions.

    The score adds two measures, each normalized to sum to 1: the variance of the main effect, and
    the absolute covariance of the input's functions with the squared residuals. The second reveals
    an input that has no main effect.

    Parameters
    ----------
    main_effects
        The constant and the main-effect terms.
    features
        Shape (terms, points). Their values.
    coefficients
        Shape (terms, functions).
    residuals
        Shape (functions, points).

    Returns
    -------
    numpy.ndarray
        Shape (inputs,).
    """

    def compute_input_fractions(term_scores: np.ndarray) -> np.ndarray:
        term_inputs = main_effects.factor_inputs[1:, 0]
        totals = np.bincount(term_inputs, term_scores[1:], main_effects.univariate.input_count)
        return totals / (totals.sum() + 1e-30)

    squared_residuals = np.mean(residuals**2, axis=0)
    variance_scores = np.mean(coefficients**2, axis=1)
    dispersion_scores = np.abs(features @ (squared_residuals - squared_residuals.mean()))
    return compute_input_fractions(variance_scores) + compute_input_fractions(dispersion_scores)


def _generate_products(function_scores: np.ndarray, input_index: np.ndarray) -> np.ndarray:
    """Find the interactions with the largest products of their factors' scores, by beam search.

    Parameters
    ----------
    function_scores
        Shape (functions,). A function with the score 0 is not used.
    input_index
        Shape (functions,). The input of each function.

    Returns
    -------
    numpy.ndarray
        Shape (terms, MAX_FACTORS). At most `MAX_CANDIDATES` multi-indices, by decreasing score.
    """
    functions = np.flatnonzero(function_scores)
    beam = functions[:, None]
    beam_scores = function_scores[functions]
    terms_by_order = []
    scores_by_order = []
    for _ in range(MAX_CANDIDATE_ORDER - 1):
        # Only a later input extends a product, so that each product is generated once.
        is_extension = input_index[beam[:, -1:]] < input_index[functions]
        products = np.outer(beam_scores, function_scores[functions])
        extension_scores = np.where(is_extension, products, 0).ravel()
        extensions = np.flatnonzero(extension_scores)
        ranking = np.argsort(-extension_scores[extensions], kind="stable")
        extensions = extensions[ranking[:MAX_CANDIDATES]]

        beam_indices, function_indices = np.divmod(extensions, functions.size)
        beam = np.column_stack([beam[beam_indices], functions[function_indices]])
        beam_scores = extension_scores[extensions]
        terms_by_order.append(pad_multi_indices(beam))
        scores_by_order.append(beam_scores)
    ranking = np.argsort(-np.concatenate(scores_by_order), kind="stable")
    return sort_multi_indices(np.vstack(terms_by_order)[ranking[:MAX_CANDIDATES]])

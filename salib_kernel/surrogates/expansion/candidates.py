"""The candidate terms of one round of the search, and corrections to their sampling variances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from salib_kernel.surrogates.expansion.ridge import BayesianRidge
from salib_kernel.surrogates.expansion.terms import (
    MAX_FACTORS,
    UnivariateFunctions,
    is_interaction,
    multiply_factors,
    sort_multi_indices,
    sum_over_factors,
)

# The number of terms, by largest coefficient, whose neighbors are scored.
MAX_PARENT_TERMS = 40
# Interactions are sought among at most this many inputs.
MAX_ACTIVE_INPUTS = 40
# An input is screened for an effect on the size of the residuals by its functions to this degree.
MAX_SCREENING_DEGREE = 3
# With more inputs than this, interactions are tried with fewer functions of each input.
MAX_INPUTS_FOR_WIDE_SEARCH = 20

# Variance inflation factors are computed for about this many candidates first. They are computed
# for all only if more than `MAX_COLLINEAR_FRACTION` of those exceed `MAX_NEGLIGIBLE_INFLATION`.
INFLATION_SAMPLE_SIZE = 40
MAX_NEGLIGIBLE_INFLATION = 3.0
MAX_COLLINEAR_FRACTION = 0.1


class DegreeLimits(NamedTuple):
    """The highest degrees of the functions that form candidate interactions.

    Attributes
    ----------
    parent
        For a main effect that is a parent regardless of its coefficient.
    continuous
        For an added factor of a continuous input.
    noncontinuous
        For an added factor of any other input. Every nominal function is within this limit.
    """

    parent: int
    continuous: int
    noncontinuous: int


WIDE_SEARCH_DEGREES = DegreeLimits(parent=2, continuous=10, noncontinuous=16)
NARROW_SEARCH_DEGREES = DegreeLimits(parent=1, continuous=4, noncontinuous=16)


@dataclass(frozen=True, eq=False)
class FunctionValues:
    """The univariate functions at the training rows.

    Attributes
    ----------
    univariate
        The numbering of the functions.
    unrotated
        Shape (functions, rows). The original bases, which main effects use.
    rotated
        Shape (functions, rows). The rotated bases, which interactions use.
    """

    univariate: UnivariateFunctions
    unrotated: np.ndarray
    rotated: np.ndarray

    def evaluate_terms(self, terms: np.ndarray) -> np.ndarray:
        """Return the values, of shape (terms, rows), of the multi-indices `terms`."""
        has_one_factor = ~is_interaction(terms)
        values = multiply_factors(terms, self.rotated)
        values[has_one_factor] = self.unrotated[terms[has_one_factor, 0]]
        return values


class ScoredCandidates(NamedTuple):
    """Candidate terms, with the statistics of the regression of the residuals r on each alone.

    Attributes
    ----------
    terms
        Shape (candidates, MAX_FACTORS). It may hold duplicates.
    squared_moments
        Shape (candidates,). For a candidate with the values phi, ``(phi @ r)**2`` averaged over
        the outputs.
    squared_norms
        Shape (candidates,). The value of ``phi @ phi``.
    """

    terms: np.ndarray
    squared_moments: np.ndarray
    squared_norms: np.ndarray


def find_largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` largest `values`, or of all, in no particular order."""
    if values.size <= count:
        return np.arange(values.size)
    return np.argpartition(-values, count)[:count]


def score_neighbors(
    values: FunctionValues, terms: np.ndarray, coefficients: np.ndarray, residuals: np.ndarray
) -> ScoredCandidates:
    """Score each product of a parent term and one more function against the residuals.

    Parameters
    ----------
    values
        The univariate functions at the rows.
    terms
        Shape (terms, MAX_FACTORS). The terms of the current fit, without the constant.
    coefficients
        Shape (terms, outputs).
    residuals
        Shape (rows, outputs).

    Returns
    -------
    ScoredCandidates
        All are interactions. See `_build_parent_terms` for the parents.
    """
    univariate = values.univariate
    is_wide_search = univariate.input_count <= MAX_INPUTS_FOR_WIDE_SEARCH
    limits = WIDE_SEARCH_DEGREES if is_wide_search else NARROW_SEARCH_DEGREES
    term_strengths = (coefficients**2).sum(axis=1)
    is_active_input = _find_active_inputs(values, terms, term_strengths, residuals)
    is_active = is_active_input[univariate.input_index]

    strongest_terms = terms[find_largest(term_strengths, MAX_PARENT_TERMS)]
    is_parent_function = is_active & (univariate.degree <= limits.parent)
    parents = _build_parent_terms(univariate, strongest_terms, is_parent_function)
    max_degrees = np.where(univariate.kind == "continuous", limits.continuous, limits.noncontinuous)
    added_functions = np.flatnonzero(is_active & (univariate.effective_degree <= max_degrees))

    # Matrix products score all (parent, added function) pairs at once.
    parent_values = multiply_factors(parents, values.rotated)
    added_values = values.rotated[added_functions].T
    squared_moments_by_output = [
        ((parent_values * output_residuals) @ added_values) ** 2 for output_residuals in residuals.T
    ]
    squared_moments = np.mean(squared_moments_by_output, axis=0)
    squared_norms = parent_values**2 @ added_values**2

    # A term has at most one factor of each input. The last column is for the padding.
    parent_has_input = np.zeros((len(parents), univariate.input_count + 1), bool)
    parent_has_input[np.arange(len(parents))[:, None], univariate.input_index[parents]] = True
    is_valid = ~parent_has_input[:, univariate.input_index[added_functions]]
    parent_indices, added_indices = np.nonzero(is_valid)
    neighbors = parents[parent_indices]
    neighbors[:, -1] = added_functions[added_indices]
    return ScoredCandidates(
        sort_multi_indices(neighbors), squared_moments[is_valid], squared_norms[is_valid]
    )


def _build_parent_terms(
    univariate: UnivariateFunctions, strongest_terms: np.ndarray, is_parent_function: np.ndarray
) -> np.ndarray:
    """Return the distinct, nonconstant terms to which one factor can be added.

    They are the `strongest_terms`, the main effects that `is_parent_function` selects, and the
    `strongest_terms` with one factor removed, so that a neighbor can also replace a factor.
    """
    groups = [strongest_terms, univariate.main_effect_terms[is_parent_function[1:]]]
    for position in range(MAX_FACTORS):
        reduced_terms = strongest_terms.copy()
        reduced_terms[:, position] = 0
        groups.append(reduced_terms)
    parents = sort_multi_indices(np.vstack(groups))
    parents = parents[(parents[:, 0] > 0) & (parents[:, -1] == 0)]
    return parents[univariate.find_distinct_terms(parents)]


def _find_active_inputs(
    values: FunctionValues, terms: np.ndarray, term_strengths: np.ndarray, residuals: np.ndarray
) -> np.ndarray:
    """Return a mask of the inputs among which interactions are sought.

    With more than `MAX_ACTIVE_INPUTS` inputs, two screens select half that number each: the
    variance of the fitted terms that involve the input, and its covariance with the absolute
    residuals, which reveals an input that has no main effect.

    The mask has shape (inputs + 1,). Its last entry is False, for the constant's index of -1.
    """
    univariate = values.univariate
    is_active = np.zeros(univariate.input_count + 1, bool)
    if univariate.input_count <= MAX_ACTIVE_INPUTS:
        is_active[:-1] = True
        return is_active

    factor_inputs = univariate.input_index[terms].ravel()
    factor_strengths = np.repeat(term_strengths, MAX_FACTORS)
    variance_scores = np.bincount(factor_inputs + 1, factor_strengths, is_active.size)[1:]

    absolute_residuals = np.abs(residuals).sum(axis=1)
    covariances = values.unrotated[1:] @ (absolute_residuals - absolute_residuals.mean())
    function_scores = np.where(univariate.degree[1:] <= MAX_SCREENING_DEGREE, covariances**2, 0)
    dispersion_scores = np.bincount(univariate.input_index[1:], function_scores)

    for scores in (variance_scores, dispersion_scores):
        is_active[find_largest(scores, MAX_ACTIVE_INPUTS // 2)] = True
    return is_active


def compute_variance_inflation(
    values: FunctionValues,
    ridge: BayesianRidge,
    noise_variance: float,
    candidates: np.ndarray,
    assumed_variances: np.ndarray,
) -> np.ndarray | None:
    r"""Return the factor by which collinearity with the fit inflates each sampling variance.

    Given the fitted terms, with the hat matrix H, the estimate for a candidate :math:`\phi` has the
    variance :math:`\sigma^2 / \phi^T (I - H) \phi`. The search approximates this with the average
    leverage. With dependent inputs or an aliased design, a candidate can lie in the span of the
    fitted terms. Its estimate of 0 would then pass for evidence that such terms are 0.

    Parameters
    ----------
    values
        The univariate functions at the rows.
    ridge
        The current fit.
    noise_variance
        The current estimate of sigma**2.
    candidates
        Shape (candidates, MAX_FACTORS).
    assumed_variances
        Shape (candidates,). The approximate sampling variances.

    Returns
    -------
    numpy.ndarray or None
        Shape (candidates,). The exact variances over `assumed_variances`, or None if a
        subsample of the candidates shows little collinearity.
    """

    def compute_factors(selection: slice) -> np.ndarray:
        phi = values.evaluate_terms(candidates[selection])
        squared_norms = np.einsum("ij,ij->i", phi, phi)
        whitened_moments = ridge.covariance_factor @ (ridge.features @ phi.T)
        explained = np.einsum("ij,ij->j", whitened_moments, whitened_moments)
        # The floor bounds the factor of a term that the fitted ones already span.
        unexplained = np.maximum(squared_norms - explained, 1e-5 * squared_norms + 1e-9)
        return noise_variance / unexplained / assumed_variances[selection]

    stride = len(candidates) // INFLATION_SAMPLE_SIZE + 1
    is_inflated = compute_factors(slice(None, None, stride)) > MAX_NEGLIGIBLE_INFLATION
    if is_inflated.size and np.mean(is_inflated) > MAX_COLLINEAR_FRACTION:
        return compute_factors(slice(None))
    return None


def compute_heteroscedasticity_factors(
    values: FunctionValues, ridge: BayesianRidge, residuals: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    r"""Return the factor by which heteroscedastic noise inflates each term's sampling variance.

    For a univariate function :math:`\psi` and the leave-one-out residuals e, the ratio of the
    sandwich (HC3) variance to the homoscedastic one is

    .. math:: \frac{\sum_i \psi_i^2 e_i^2}{\operatorname{mean}(e^2) \sum_i \psi_i^2}.

    A term's factor is the product of these ratios over its functions, each taken as at least 1.

    Parameters
    ----------
    values
        The univariate functions at the rows.
    ridge
        The current fit.
    residuals
        Shape (rows, outputs). Its in-sample residuals.
    terms
        Shape (terms, MAX_FACTORS).

    Returns
    -------
    numpy.ndarray
        Shape (terms,).
    """
    loo_squares = (residuals**2).mean(axis=1) / (1 - ridge.leverage) ** 2
    relative_squares = loo_squares / (loo_squares.mean() + 1e-300)

    def sum_log_ratios(psi: np.ndarray) -> np.ndarray:
        ratios = np.einsum("ij,ij,j->i", psi, psi, relative_squares)
        ratios /= np.einsum("ij,ij->i", psi, psi) + 1e-12
        return sum_over_factors(np.log(np.maximum(ratios, 1)), terms)

    log_factors = np.where(
        is_interaction(terms), sum_log_ratios(values.rotated), sum_log_ratios(values.unrotated)
    )
    return np.exp(log_factors)

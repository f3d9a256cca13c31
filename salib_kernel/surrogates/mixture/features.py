"""The candidate features of a mixture: functions of the fitted value, and of the inputs.

In order, they are the fitted value g, some polynomials in its rank, and terms of the orthonormal
basis, of which the first is the constant. They form groups, which a predictor takes whole.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.surrogates.expansion.expansion import Expansion, TermSet
from salib_kernel.surrogates.expansion.terms import prepend_constant

# The highest degree of the polynomials in the rank of g.
RANK_DEGREE = 3
FITTED_FEATURE_COUNT = 1 + RANK_DEGREE
FITTED_VALUE = 0
CONSTANT = FITTED_FEATURE_COUNT
# The rank of g is interpolated between this many of its quantiles.
RANK_KNOT_COUNT = 17
# The nonlinear basis functions of an ordered input that form its smooth group.
SMOOTH_GROUP_SIZE = 5
# The basis functions or contrasts of one input, and of all inputs together.
MAX_INPUT_FUNCTIONS = 48
MAX_FUNCTIONS = 160
# The surrogate's largest interactions, and the largest terms of each.
MAX_INTERACTIONS = 8
MAX_TERMS_PER_INTERACTION = 4


class FeatureGroup(NamedTuple):
    """The `indices` of some features, and the relative prior standard deviation of each."""

    indices: np.ndarray
    prior_scales: np.ndarray


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """The candidate features.

    Attributes
    ----------
    rank_knots
        Shape (RANK_KNOT_COUNT,). Evenly spaced quantiles of g at the rows.
    terms
        The functions of the inputs.
    groups
        All the features but the constant. The first group is g.
    """

    rank_knots: np.ndarray
    terms: TermSet
    groups: list[FeatureGroup]

    @classmethod
    def from_expansion(cls, expansion: Expansion, output: int, fitted: np.ndarray) -> Self:
        """Choose the features for the column `output` of `expansion`, with g at the rows."""
        groups = [
            FeatureGroup(np.array([FITTED_VALUE]), np.ones(1)),
            FeatureGroup(np.arange(1, FITTED_FEATURE_COUNT), 1 / np.arange(1, 1 + RANK_DEGREE)),
        ]
        factors = []
        start = CONSTANT + 1
        for group_factors, prior_scales in _iter_term_groups(expansion, output):
            factors.append(group_factors)
            groups.append(FeatureGroup(start + np.arange(prior_scales.size), prior_scales))
            start += prior_scales.size
        basis = expansion.terms
        all_factors = prepend_constant(np.vstack(factors))
        terms = TermSet(basis.bases, basis.rotations, basis.univariate, all_factors)
        return cls(np.quantile(fitted, np.linspace(0, 1, RANK_KNOT_COUNT)), terms, groups)

    def __call__(self, columns: Sequence[np.ndarray], fitted: np.ndarray) -> np.ndarray:
        """Return all features at the points `columns`, with shape (features, points)."""
        return np.vstack([self.transform_fitted_values(fitted), self.terms(columns)])

    def transform_fitted_values(self, fitted: np.ndarray) -> np.ndarray:
        """Return g and the Legendre polynomials of its rank, as (features, *`fitted.shape`)."""
        rank = np.interp(fitted, self.rank_knots, np.linspace(-1, 1, RANK_KNOT_COUNT))
        rank = rank.astype(fitted.dtype)
        square = rank * rank
        quadratic = 5**0.5 * (1.5 * square - 0.5)
        cubic = 7**0.5 * (2.5 * square - 1.5) * rank
        return np.array([fitted, 3**0.5 * rank, quadratic, cubic])


def _iter_term_groups(expansion: Expansion, output: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the multi-indices of each group of terms, and their relative prior scales.

    An ordered input has a linear, a smooth and a rough group, in which rougher terms are smaller.
    """
    terms = expansion.terms
    univariate = terms.univariate
    function_count = np.clip(
        MAX_FUNCTIONS // univariate.input_count, 1 + SMOOTH_GROUP_SIZE, MAX_INPUT_FUNCTIONS
    )
    for input_index in range(univariate.input_count):
        functions = np.arange(univariate.function_count)[univariate.get_function_slice(input_index)]
        functions = functions[:function_count]
        if univariate.kind[functions[0]] == "categorical":
            function_groups = [functions]
        else:
            function_groups = [functions[:1], *np.split(functions[1:], [SMOOTH_GROUP_SIZE])]
        for group in function_groups:
            if group.size:
                degrees = univariate.effective_degree[group]
                yield univariate.main_effect_terms[group - 1], degrees.min() / degrees

    variances = expansion.coefficients[:, output] ** 2
    interactions = [
        term_indices
        for support, term_indices in zip(*terms.supports, strict=True)
        if len(support) > 1
    ]
    interactions.sort(key=lambda term_indices: -variances[term_indices].sum())
    for term_indices in interactions[:MAX_INTERACTIONS]:
        largest = term_indices[np.argsort(-variances[term_indices])[:MAX_TERMS_PER_INTERACTION]]
        yield terms.factors[largest], 1 / np.arange(1, 1 + largest.size)

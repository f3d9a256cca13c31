r"""The kernel estimator for dependent inputs, whose joint distribution is that of the rows.

`KernelDecomposition` estimates closed indices
:math:`c(u) = \operatorname{Var} E[Y | X_u] / \operatorname{Var} Y`. With D the set of the d inputs
that vary, and :math:`c(\emptyset) = 0`, all other indices are linear in them:

.. math::

    S_u &= \sum_{v \subseteq u} (-1)^{|u| - |v|} c(v) \\
    S^T_i &= c(D) - c(D \setminus \{i\}) \\
    \text{Shapley}_i &= \sum_{v \subseteq D \setminus \{i\}}
        \frac{c(v \cup \{i\}) - c(v)}{d \binom{d - 1}{|v|}} \\
    \text{unexplained} &= 1 - c(D)

The last three need c(D), which is estimated only if `max_order` is at least d.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.anova.layout import (
    IndexLayout,
    IndexSet,
    build_sparse_matrix,
    list_subsets,
)
from salib_kernel.estimators.kernel_anova.assembly import (
    assemble_indices,
    can_smooth_jointly,
    combine_terms,
    list_columns,
)
from salib_kernel.estimators.kernel_anova.decomposition import KernelDecomposition
from salib_kernel.estimators.kernel_anova.terms import VarianceTerm
from salib_kernel.inference.intervals import Estimate
from salib_kernel.runtime import map_over_columns
from salib_kernel.tolerances import COMPARISON_DECIMALS


class _Summand(NamedTuple):
    """The index at `position` in the layout includes `coefficient` times c(`inputs`)."""

    position: int
    inputs: IndexSet
    coefficient: float


def estimate_indices(
    decomposition: KernelDecomposition, Y: np.ndarray, layout: IndexLayout
) -> SobolIndices:
    """Estimate the indices in `layout` from the `decomposition` of the standardized outputs `Y`.

    The totals and the Shapley effects are NaN unless `max_order` covers all varying inputs.
    """
    design = decomposition.design
    varying_inputs = tuple(
        group for group in range(layout.input_count) if design.get_group_columns(group)
    )
    has_totals = layout.max_order >= len(varying_inputs)
    summands = list(_iter_term_summands(layout))
    if has_totals:
        summands.extend(_iter_total_summands(layout, varying_inputs))
    supports, coefficients = _build_coefficients(layout, summands, varying_inputs)

    smoothed_supports = {support for support in supports if can_smooth_jointly(design, support)}

    def estimate_closed_variance(support: IndexSet) -> VarianceTerm:
        columns = tuple(sorted(list_columns(design, support)))
        return decomposition.estimate_closed_variance(columns, support in smoothed_supports)

    terms = map_over_columns(estimate_closed_variance, supports, "Smoothing", design.row_count)
    closed_variances = _enforce_monotonicity(dict(zip(supports, terms, strict=True)))

    result = combine_terms(decomposition, Y, list(closed_variances.values()), coefficients)
    if has_totals:
        result.estimate.value[layout.unexplained] += 1
    else:
        result = result._replace(estimate=_omit_totals(result.estimate, layout))
    return assemble_indices(decomposition, Y, layout, result)


def _iter_term_summands(layout: IndexLayout) -> Iterator[_Summand]:
    """Yield the summands of the closed index and the Sobol' index of each listed term."""
    for position, term in enumerate(layout.terms):
        yield _Summand(layout.S_closed.start + position, term, 1)
        for subset in list_subsets(term):
            yield _Summand(position, subset, (-1) ** (len(term) - len(subset)))


def _iter_total_summands(layout: IndexLayout, inputs: IndexSet) -> Iterator[_Summand]:
    """Yield the summands of the unexplained fraction less 1, the totals and the Shapley effects."""
    yield _Summand(layout.unexplained, inputs, -1)
    for index in inputs:
        other_inputs = tuple(other for other in inputs if other != index)
        yield _Summand(layout.ST.start + index, inputs, 1)
        yield _Summand(layout.ST.start + index, other_inputs, -1)

    input_count = len(inputs)
    for subset in list_subsets(inputs):
        for index in inputs:
            if index in subset:
                coefficient = 1 / (input_count * math.comb(input_count - 1, len(subset) - 1))
            else:
                coefficient = -1 / (input_count * math.comb(input_count - 1, len(subset)))
            yield _Summand(layout.shapley.start + index, subset, coefficient)


def _build_coefficients(
    layout: IndexLayout, summands: list[_Summand], varying_inputs: IndexSet
) -> tuple[list[IndexSet], sparse.csr_array]:
    """Collect `summands` into a matrix. Constant inputs are dropped from their sets.

    Returns
    -------
    supports : list of IndexSet
        The sets of inputs whose closed index is needed.
    coefficients : scipy.sparse.csr_array
        Shape (`layout.size`, supports). It maps those closed indices to the reported indices.
    """
    column_by_support: dict[IndexSet, int] = {}
    entries = []
    for summand in summands:
        support = tuple(index for index in summand.inputs if index in varying_inputs)
        if support:
            column = column_by_support.setdefault(support, len(column_by_support))
            entries.append((summand.position, column, summand.coefficient))
    supports = list(column_by_support)
    return supports, build_sparse_matrix(entries, (layout.size, len(supports)))


def _enforce_monotonicity(terms: Mapping[IndexSet, VarianceTerm]) -> dict[IndexSet, VarianceTerm]:
    """Raise each closed index to the largest of its subsets: more inputs cannot explain less.

    Above the first order, the terms have a single output.
    """
    monotone_terms = dict(terms)
    for support in sorted(terms, key=len):
        candidates = [monotone_terms[support]]
        candidates += [
            monotone_terms[subset] for subset in list_subsets(support) if subset in terms
        ]
        monotone_terms[support] = max(
            candidates, key=lambda term: round(term.value.sum(), COMPARISON_DECIMALS)
        )
    return monotone_terms


def _omit_totals(estimate: Estimate, layout: IndexLayout) -> Estimate:
    """Set the totals and the Shapley effects to NaN, and bound the unexplained fraction.

    Without c(D), the largest listed closed index is a lower bound on what the inputs explain. So
    the unexplained fraction is reported as 1 minus that index, with an interval that reaches 0.
    """
    values = estimate.value.copy()
    values[layout.ST] = np.nan
    values[layout.shapley] = np.nan
    values[layout.unexplained] = 1 - values[layout.S_closed].max(axis=0)
    standard_errors = np.array(estimate.untransformed_se)
    standard_errors[layout.unexplained] = standard_errors[layout.S_closed].max(axis=0)
    lower_bounds = np.zeros(values.shape)
    lower_bounds[layout.unexplained] = values[layout.unexplained]
    estimate = replace(estimate, value=values, untransformed_se=standard_errors)
    return estimate.add_bias_bounds(lower=lower_bounds)

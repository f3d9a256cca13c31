r"""The kernel estimator of the Sobol' indices of independent inputs.

The index :math:`S_u` of each listed set of inputs u has the variance of the fitted components on
just those inputs, and of their interaction in the residual. The other indices are sums over the
listed sets:

.. math:: S^c_u = \sum_{v \subseteq u} S_v, \qquad S^T_i = \sum_{u \ni i} S_u, \qquad
          \text{Shapley}_i = \sum_{u \ni i} S_u / |u|

The unexplained fraction is :math:`1 - \sum_u \max(S_u, 0)`. It holds the noise, and the
interactions above `max_order`, which the totals therefore omit.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from salib_kernel.data.design import Design
from salib_kernel.estimators.anova.indices import SobolIndices
from salib_kernel.estimators.anova.layout import IndexLayout, IndexSet
from salib_kernel.estimators.kernel_anova.assembly import (
    assemble_indices,
    can_smooth_jointly,
    combine_terms,
    estimate_standardized_mean,
)
from salib_kernel.estimators.kernel_anova.decomposition import KernelDecomposition
from salib_kernel.estimators.kernel_anova.terms import VarianceTerm, sum_terms
from salib_kernel.inference.intervals import Estimate
from salib_kernel.runtime import map_over_columns


def estimate_indices(
    decomposition: KernelDecomposition, Y: np.ndarray, layout: IndexLayout
) -> SobolIndices:
    """Estimate the indices in `layout` from the `decomposition` of the standardized outputs `Y`.

    The totals and the Shapley effects are NaN if several inputs vary and `max_order` is 1.
    """
    design = decomposition.design
    # A constant input has no columns, and every term that involves it is 0.
    supports = [term for term in layout.terms if all(map(design.get_group_columns, term))]
    smoothed_supports = {support for support in supports if can_smooth_jointly(design, support)}
    components_by_support: dict[IndexSet, list[IndexSet]] = {}
    for columns in decomposition.fitted_supports:
        inputs = tuple(sorted({design.group_indices[column] for column in columns}))
        components_by_support.setdefault(inputs, []).append(columns)

    def estimate_term(support: IndexSet) -> VarianceTerm:
        components = components_by_support.get(support, [])
        parts = [decomposition.estimate_component(columns) for columns in components]
        if support in smoothed_supports:
            blocks = [design.get_group_columns(group) for group in support]
            parts.append(decomposition.estimate_residual_term(blocks, is_clipped=len(support) == 1))
        return sum_terms(parts)

    terms = map_over_columns(estimate_term, supports, "Smoothing", design.row_count)
    result = combine_terms(decomposition, Y, terms, _build_coefficients(layout, supports))
    values = result.estimate.value
    values[layout.unexplained] = 1 - values[layout.S].clip(min=0).sum(axis=0)
    if layout.max_order == 1 and len(supports) > 1:
        values[layout.ST] = np.nan
        values[layout.shapley] = np.nan
    return assemble_indices(decomposition, Y, layout, result)


def build_null_indices(design: Design, layout: IndexLayout) -> SobolIndices:
    """Return the indices for a table in which no input varies: all variance is unexplained."""
    values = np.zeros((layout.size, 1))
    values[layout.unexplained] = 1.0
    return SobolIndices(
        layout=layout,
        design=design,
        estimate=Estimate(values),
        variance=Estimate(np.ones(1)),
        mean=estimate_standardized_mean(design),
    )


def _build_coefficients(layout: IndexLayout, supports: Sequence[IndexSet]) -> sparse.csr_array:
    """Return the matrix that maps the terms to the indices, with shape (`layout.size`, terms).

    The unexplained fraction is 1 minus the sum of the terms, so its coefficients are all -1.
    """
    aggregation = layout.build_aggregation_matrix(supports)
    unexplained_column = aggregation[:, [len(supports)]]
    row_of_ones = sparse.csr_array(np.ones((1, len(supports))))
    return sparse.csr_array(aggregation[:, :-1] - unexplained_column @ row_of_ones)

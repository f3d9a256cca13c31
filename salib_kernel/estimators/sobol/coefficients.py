"""The coefficient that an expansion gives to a product of univariate functions."""

import numpy as np

from salib_kernel.surrogates.functions import BasisExpansion

type MultiIndex = tuple[int, ...]
"""The factors of a term, in descending order and padded with zeros."""


class CoefficientLookup:
    """The coefficients of `expansion`, by multi-index."""

    def __init__(self, expansion: BasisExpansion) -> None:
        self._expansion = expansion
        self._term_indices = {
            tuple(factors): index for index, factors in enumerate(expansion.terms.factors.tolist())
        }

    def find_coefficients(self, factors: MultiIndex) -> np.ndarray | None:
        """Return the coefficient of the product of `factors` in each function of the expansion.

        The factors, of which there is at least one, are taken from an interaction. Interactions
        use a rotated basis, so the coefficient of a single factor is the projection of its input's
        main effect on it.

        Returns
        -------
        numpy.ndarray or None
            Shape (functions,). None if the product is an interaction that is not among the terms.
        """
        expansion = self._expansion
        is_main_effect = factors[1] == 0
        if is_main_effect:
            return expansion.terms.project_main_effect(factors[0], expansion.coefficients)
        term_index = self._term_indices.get(factors)
        return None if term_index is None else expansion.coefficients[term_index]

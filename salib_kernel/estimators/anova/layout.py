"""The reported indices as one vector, and the matrix that sums ANOVA components into it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

type IndexSet = tuple[int, ...]
"""Indices of inputs, in increasing order."""


def list_subsets(elements: Sequence[int], max_size: int | None = None) -> list[IndexSet]:
    """Return the non-empty subsets of `elements`, by size and then in lexicographic order."""
    sizes = range(1, min(len(elements), max_size or len(elements)) + 1)
    return [subset for size in sizes for subset in combinations(elements, size)]


class IndexLayout:
    """The position of each reported index in one vector.

    Attributes
    ----------
    input_count, max_order
        The number of reported inputs, and the size of the largest listed term.
    terms
        The listed subsets of the inputs, the single inputs first.
    term_positions
        The position of each subset in `terms`.
    S, S_closed : slice
        The Sobol' index and the closed index of each term.
    S1, ST, shapley : slice
        The first-order index, the total index and the Shapley effect of each input. `S1` is the
        start of `S`.
    unexplained : int
        The unexplained fraction of the variance, which is the last entry.
    size
        The length of the vector.
    """

    def __init__(self, input_count: int, max_order: int) -> None:
        self.input_count = input_count
        self.max_order = max_order
        self.terms = list_subsets(range(input_count), max_order)
        self.term_positions = {term: position for position, term in enumerate(self.terms)}
        term_count = len(self.terms)
        self.S1 = slice(0, input_count)
        self.S = slice(0, term_count)
        self.S_closed = slice(term_count, 2 * term_count)
        self.ST = slice(self.S_closed.stop, self.S_closed.stop + input_count)
        self.shapley = slice(self.ST.stop, self.ST.stop + input_count)
        self.unexplained = self.shapley.stop
        self.size = self.unexplained + 1
        self._last_matrix: tuple[list[IndexSet], sparse.csr_array] | None = None

    @cached_property
    def containment(self) -> sparse.csr_array:
        """Shape (terms, terms). The entry (u, v) is 1 if term v is a subset of term u."""
        entries = [
            (position, self.term_positions[subset], 1.0)
            for position, term in enumerate(self.terms)
            for subset in list_subsets(term)
        ]
        return build_sparse_matrix(entries, (len(self.terms), len(self.terms)))

    def build_aggregation_matrix(self, supports: Sequence[IndexSet]) -> sparse.csr_array:
        """Return the matrix that maps variances of ANOVA components to the vector of indices.

        A component on the inputs u counts in the Sobol' index of u, in the closed index of every
        superset of u, in the total of each input of u, and equally in their Shapley effects.

        Parameters
        ----------
        supports
            The inputs on which each component depends.

        Returns
        -------
        scipy.sparse.csr_array
            Shape (`size`, components + 1). The last column takes the residual variance.
        """
        # Every batch and replicate asks for the same matrix. Threads may, so it is read only once.
        cached = self._last_matrix
        if cached is None or cached[0] != supports:
            cached = (list(supports), self._assemble_aggregation_matrix(supports))
            self._last_matrix = cached
        return cached[1]

    def _assemble_aggregation_matrix(self, supports: Sequence[IndexSet]) -> sparse.csr_array:
        column_count = len(supports) + 1
        term_entries = [
            (self.term_positions[support], column, 1.0)
            for column, support in enumerate(supports)
            if support in self.term_positions
        ]
        shapley_entries = [
            (index, column, 1 / len(support))
            for column, support in enumerate(supports)
            for index in support
        ]
        sobol = build_sparse_matrix(term_entries, (len(self.terms), column_count))
        closed = self.containment @ sobol
        shapley = build_sparse_matrix(shapley_entries, (self.input_count, column_count))
        total = shapley.sign()
        unexplained = build_sparse_matrix([(0, column_count - 1, 1.0)], (1, column_count))
        return sparse.vstack([sobol, closed, total, shapley, unexplained], format="csr")


def build_sparse_matrix(
    entries: Sequence[tuple[int, int, float]], shape: tuple[int, int]
) -> sparse.csr_array:
    """Return the matrix with the (row, column, value) `entries`. Repeated entries are summed."""
    rows, columns, values = np.array(entries, float).reshape(-1, 3).T
    return sparse.csr_array((values, (rows.astype(np.intp), columns.astype(np.intp))), shape)

r"""A fitted sum of orthonormal terms.

.. math::

    f(x) = \beta_0 + \sum_t \beta_t \phi_t(x), \qquad
    \phi_t(x) = \prod_{k \in t} \psi_k(x_{j(k)}),

where :math:`\psi_k` is a basis function of input j(k). Each input's functions are centered and
orthonormal under its marginal distribution. With independent inputs the terms are then orthonormal
too, and the ANOVA component of a set of inputs u has the variance

.. math:: V_u = \sum_{t : \operatorname{support}(t) = u} \beta_t^2.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from salib_kernel.surrogates.basis import Basis
from salib_kernel.surrogates.expansion.ridge import BayesianRidge
from salib_kernel.surrogates.expansion.search import TermSearch
from salib_kernel.surrogates.expansion.terms import (
    MAX_FACTORS,
    UnivariateFunctions,
    is_interaction,
    multiply_factors,
    prepend_constant,
)
from salib_kernel.surrogates.inputs import SurrogateInput, has_design_levels

# With more outputs than this, the terms are selected on this many principal components.
MAX_SEARCH_OUTPUTS = 4
# This many outputs determine their pooled noise variance. All of them would double the time.
MAX_POOLED_OUTPUTS = 128
# Fewer nominal terms do not determine a common variance.
MIN_NOMINAL_GROUP_SIZE = 10


class TermSupports(NamedTuple):
    """The nonconstant terms, grouped by the set of inputs that they involve.

    Attributes
    ----------
    input_sets
        The distinct supports, each a sorted tuple of input indices.
    term_indices
        For each support, the indices of its terms.
    """

    input_sets: list[tuple[int, ...]]
    term_indices: list[np.ndarray]


class MergedTerms(NamedTuple):
    """The union of several term sets.

    Attributes
    ----------
    terms
        The union.
    term_indices
        For each of the sets, the indices of its terms in the union.
    """

    terms: TermSet
    term_indices: list[np.ndarray]


class Residuals(NamedTuple):
    """The residuals at the training rows, each of shape (rows, outputs).

    Attributes
    ----------
    in_sample
        The observed values minus the fitted ones.
    leave_one_out
        `in_sample` over one minus the leverage. The terms and the prior are held fixed.
    """

    in_sample: np.ndarray
    leave_one_out: np.ndarray


class _UsedFactors(NamedTuple):
    """See `TermSet.factor_indices` and `TermSet.factor_bases`."""

    indices: np.ndarray
    bases: dict[int, Basis]


@dataclass(frozen=True, eq=False)
class TermSet:
    """Products of univariate functions. The first term is the constant.

    Attributes
    ----------
    bases
        The basis of each input, which main effects use.
    rotations
        For each input, an orthogonal matrix. Interactions use the basis times this matrix.
    univariate
        The numbering of the functions of all `bases`.
    factors
        Shape (terms, MAX_FACTORS). The multi-index of each term.
    """

    bases: list[Basis]
    rotations: list[np.ndarray]
    univariate: UnivariateFunctions
    factors: np.ndarray

    def __call__(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the values of the terms, of shape (terms, rows), in double precision."""
        return multiply_factors(self.factor_indices, self.evaluate_factors(columns))

    def evaluate_factors(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the factor table: a row of ones, and a row for each function in `factor_bases`."""
        values = [basis(columns[index]) for index, basis in self.factor_bases.items()]
        return np.vstack([np.ones(len(columns[0])), *values])

    def select_terms(self, selection: np.ndarray) -> Self:
        """Return the terms that `selection`, a mask or an array of indices, selects."""
        return replace(self, factors=self.factors[selection])

    def merge_terms(self, others: Sequence[TermSet]) -> MergedTerms:
        """Return the union of this set and `others`, which have the same bases and rotations."""
        if all(other is self for other in others):
            term_indices = np.arange(len(self.factors))
            return MergedTerms(self, [term_indices] * (1 + len(others)))
        factors_by_set = [term_set.factors for term_set in (self, *others)]
        factors = np.vstack(factors_by_set)
        keys = self.univariate.hash_terms(factors)  # The constant's key is 0, so it stays first.
        _, first_indices, union_indices = np.unique(keys, return_index=True, return_inverse=True)
        stops = np.cumsum([len(set_factors) for set_factors in factors_by_set])
        union = replace(self, factors=factors[first_indices])
        return MergedTerms(union, np.split(union_indices, stops[:-1]))

    @cached_property
    def factor_inputs(self) -> np.ndarray:
        """Shape (terms, MAX_FACTORS). The input of each factor, and -1 for the padding."""
        return self.univariate.input_index[self.factors]

    @cached_property
    def supports(self) -> TermSupports:
        """The sets of inputs that occur, in order of first occurrence, and the terms of each."""
        terms_by_support: dict[tuple[int, ...], list[int]] = {}
        for term_index, inputs in enumerate(self.factor_inputs[1:].tolist(), start=1):
            support = tuple(sorted(index for index in inputs if index >= 0))
            terms_by_support.setdefault(support, []).append(term_index)
        term_indices = [np.array(indices) for indices in terms_by_support.values()]
        return TermSupports(list(terms_by_support), term_indices)

    @cached_property
    def nominal_groups(self) -> list[np.ndarray]:
        """The indices of the terms with a nominal factor, for each support that has many."""
        is_nominal = self.univariate.is_nominal[self.factors].any(axis=1)
        groups = [indices[is_nominal[indices]] for indices in self.supports.term_indices]
        return [indices for indices in groups if indices.size >= MIN_NOMINAL_GROUP_SIZE]

    @cached_property
    def support_sum_matrix(self) -> sparse.csr_array:
        """Shape (supports, terms). Its product with the squared coefficients gives each V_u."""
        term_indices = self.supports.term_indices
        column_indices = np.concatenate([np.empty(0, np.intp), *term_indices])
        row_starts = np.cumsum([0, *map(len, term_indices)])
        shape = (len(term_indices), len(self.factors))
        return sparse.csr_array((np.ones(column_indices.size), column_indices, row_starts), shape)

    @property
    def factor_bases(self) -> dict[int, Basis]:
        """For each input that occurs, only those functions, rotated or not, that the terms use."""
        return self._used_factors.bases

    @property
    def factor_indices(self) -> np.ndarray:
        """Shape (terms, MAX_FACTORS). `factors`, renumbered as rows of the factor table."""
        return self._used_factors.indices

    @cached_property
    def factor_input_index(self) -> np.ndarray:
        """The input of each row of the factor table, and -1 for its row of ones."""
        sizes = [basis.size for basis in self.factor_bases.values()]
        return np.r_[-1, np.repeat(list(self.factor_bases), sizes)].astype(np.intp)

    @cached_property
    def _used_factors(self) -> _UsedFactors:
        # Function k has the code 2k as a main effect, and 2k + 1 when rotated in an interaction.
        is_rotated = (self.factors > 0) & is_interaction(self.factors)[:, None]
        codes = np.where(is_rotated, 2 * self.factors + 1, 2 * self.factors)
        used_codes, table_rows = np.unique(codes, return_inverse=True)
        functions, rotation_flags = np.divmod(used_codes[1:], 2)
        function_inputs = self.univariate.input_index[functions]

        bases = {}
        for input_index in np.unique(function_inputs):
            has_input = function_inputs == input_index
            basis_indices = functions[has_input] - self.univariate.offsets[input_index]
            rotation = self.rotations[input_index]
            identity = np.eye(len(rotation))
            weights = np.where(
                rotation_flags[has_input], rotation[:, basis_indices], identity[:, basis_indices]
            )
            bases[int(input_index)] = self.bases[input_index].combine_functions(weights)
        return _UsedFactors(table_rows.reshape(self.factors.shape), bases)

    def get_main_effect_coefficients(
        self, input_index: int, coefficients: np.ndarray
    ) -> np.ndarray:
        """Return the coefficients of one input's main effect in its unrotated basis.

        Parameters
        ----------
        input_index
            The input.
        coefficients
            Shape (terms, outputs).

        Returns
        -------
        numpy.ndarray
            Shape (basis size, outputs). It is 0 for a function that is not among the terms.
        """
        is_main_effect = (self.factor_inputs[:, 0] == input_index) & ~is_interaction(self.factors)
        basis_indices = self.factors[is_main_effect, 0] - self.univariate.offsets[input_index]
        basis_coefficients = np.zeros((self.bases[input_index].size, coefficients.shape[1]))
        basis_coefficients[basis_indices] = coefficients[is_main_effect]
        return basis_coefficients

    def project_main_effect(self, function_index: int, coefficients: np.ndarray) -> np.ndarray:
        """Return the inner product of a rotated function with the main effect of its input.

        Parameters
        ----------
        function_index
            The number of the function, as a factor of an interaction.
        coefficients
            Shape (terms, outputs).

        Returns
        -------
        numpy.ndarray
            Shape (outputs,).
        """
        input_index = self.univariate.input_index[function_index]
        basis_index = function_index - self.univariate.offsets[input_index]
        direction = self.rotations[input_index][:, basis_index]
        return direction @ self.get_main_effect_coefficients(input_index, coefficients)


@dataclass(frozen=True, eq=False)
class Expansion:
    """An expansion that is fitted to one or more outputs.

    Attributes
    ----------
    terms
        The selected terms, which all outputs share.
    coefficients
        Shape (terms, outputs).
    ridge
        The regression that gave `coefficients`.
    design_effect
        The number of rows that carry the information of one independent row.
    clusters
        Shape (rows,). The cluster of each training row, or None if the rows are independent.
    """

    terms: TermSet
    coefficients: np.ndarray
    ridge: BayesianRidge
    design_effect: float
    clusters: np.ndarray | None

    @classmethod
    def fit(
        cls,
        inputs: Sequence[SurrogateInput],
        columns: Sequence[np.ndarray],
        y: np.ndarray,
        clusters: np.ndarray | None,
        min_noise_variance: float = 0.0,
    ) -> Self:
        """Select the terms (see `search`), and estimate their coefficients (see `ridge`).

        Parameters
        ----------
        inputs
            The inputs, with their bases.
        columns
            For each input, its encoded values, of shape (rows,).
        y
            Shape (rows, outputs). The standardized outputs.
        clusters
            Shape (rows,). The cluster of each row, or None if the rows are independent.
        min_noise_variance
            A floor on the estimated noise variance, which makes the search more conservative.
        """
        bases = [input_.basis for input_ in inputs]
        kinds = [input_.basis_kind for input_ in inputs]
        has_many_outputs = y.shape[1] > MAX_SEARCH_OUTPUTS
        search_y = _compute_principal_components(y) if has_many_outputs else y
        search = TermSearch(bases, kinds, columns, search_y, clusters, min_noise_variance)
        selection = search.fit_exact_quadratic() if has_design_levels(inputs) else None
        if selection is None:
            selection = search.select_terms()

        factors = prepend_constant(selection.terms)
        terms = TermSet(bases, selection.rotations, selection.univariate, factors)
        ridge = selection.ridge
        if not has_many_outputs:
            return cls(terms, ridge.solve_coefficients(y), ridge, selection.design_effect, clusters)

        # The principal components average out the noise of each output, so estimate it again.
        moments = ridge.features @ y
        pooled = np.s_[:, :: -(-y.shape[1] // MAX_POOLED_OUTPUTS)]
        residuals = y[pooled] - ridge.features.T @ ridge.solve_normal_equations(moments[pooled])
        noise = ridge.estimate_noise_variance(residuals, clusters)
        noise_variance, design_effect = noise.pool_outputs(min_noise_variance)
        ridge = ridge.with_noise_variance(noise_variance)
        coefficients = ridge.solve_with_relaxed_shrinkage(moments)
        return cls(terms, coefficients, ridge, design_effect, clusters)

    def __call__(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the predictions, of shape (rows, outputs)."""
        return self.terms(columns).T @ self.coefficients

    def compute_residuals(self, y: np.ndarray) -> Residuals:
        """Return the residuals of `y`, of shape (rows, outputs), at the training rows."""
        in_sample = y - self.ridge.features.T @ self.coefficients
        return Residuals(in_sample, in_sample / (1 - self.ridge.leverage[:, None]))

    def compute_input_importance(self) -> np.ndarray:
        """Return the variance of the terms that involve each input, averaged over the outputs."""
        term_variances = (self.coefficients**2).mean(axis=1)
        # The shift by 1 moves the padding to bin 0, which is dropped.
        totals = np.bincount(
            self.terms.factor_inputs.ravel() + 1,
            weights=np.repeat(term_variances, MAX_FACTORS),
            minlength=self.terms.univariate.input_count + 1,
        )
        return totals[1:]


def _compute_principal_components(y: np.ndarray) -> np.ndarray:
    """Return the scores of the leading principal components, scaled to the mean square of `y`.

    They are approximated by subspace iteration, which is far faster than a full SVD. It starts from
    evenly spaced outputs, three times as many as there are components.

    Parameters
    ----------
    y
        Shape (rows, outputs).

    Returns
    -------
    numpy.ndarray
        Shape (rows, MAX_SEARCH_OUTPUTS).
    """
    initial_outputs = np.linspace(0, y.shape[1] - 1, 3 * MAX_SEARCH_OUTPUTS).astype(int)
    subspace = y.T @ y[:, initial_outputs]
    for _ in range(2):
        subspace = y.T @ (y @ np.linalg.qr(subspace).Q)
    svd = np.linalg.svd(y @ np.linalg.qr(subspace).Q, full_matrices=False)
    scores = svd.U[:, :MAX_SEARCH_OUTPUTS] * svd.S[:MAX_SEARCH_OUTPUTS]
    return scores * np.sqrt(np.mean(y**2) / np.mean(scores**2))

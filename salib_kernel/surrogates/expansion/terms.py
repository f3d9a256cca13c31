"""The numbering of univariate basis functions, and of the terms that are their products.

The basis functions of all inputs are numbered consecutively from 1, and function 0 is the
constant. A term is a product of functions of distinct inputs, which are its *factors*. It is
stored as a multi-index: `MAX_FACTORS` function numbers in descending order, padded with zeros.
So ``[7, 0, 0, 0, 0, 0]`` is a main effect and ``[40, 7, 0, 0, 0, 0]`` a two-way interaction.
A term's *order* is its number of factors, and its *support* is the set of their inputs.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from salib_kernel.surrogates.basis import SMOOTH_FUNCTION_COUNT

# The highest order of a term. A few hundred terms cannot describe much beyond this order.
MAX_FACTORS = 6


class UnivariateFunctions:
    """Metadata of the univariate basis functions of all inputs.

    Parameters
    ----------
    sizes
        The number of basis functions of each input.
    kinds
        The kind of each input: "continuous", "discrete", "mixed" or "categorical".

    Attributes
    ----------
    input_count
        The number of inputs.
    function_count
        The number of functions, the constant included.
    offsets
        Shape (inputs + 1,). Input j has the functions ``offsets[j]:offsets[j + 1]``.
    input_index
        Shape (functions,). The input of each function, and -1 for the constant.
    kind
        Shape (functions,). The kind of that input.
    degree
        Shape (functions,). The rank of each function in its basis, from 1 for the smoothest.
    effective_degree
        Shape (functions,). `degree`, but 1 for the constant and for the contrasts of a
        categorical input, which have no natural order. The nominal functions of a mixed input
        share the degree that follows its smooth ones.
    is_nominal
        Shape (functions,). Whether the function is past the first `SMOOTH_FUNCTION_COUNT` of a
        mixed or categorical input.
    roughness
        Shape (functions,). The logarithm of `effective_degree`.
    leading_function
        Shape (functions,). The first function of the same input, and 0 for the constant.
    main_effect_terms
        Shape (functions - 1, MAX_FACTORS). The multi-index of each nonconstant function.
    """

    def __init__(self, sizes: Sequence[int], kinds: Sequence[str]) -> None:
        self.input_count = len(sizes)
        self.offsets = np.cumsum([1, *sizes])
        self.input_index = np.r_[-1, np.repeat(np.arange(self.input_count), sizes)]
        self.function_count = self.input_index.size
        # The constant's input index of -1 selects the entry that is appended to each lookup table.
        self.kind = np.array([*kinds, ""])[self.input_index]
        self.leading_function = np.r_[self.offsets[:-1], 0][self.input_index]

        self.degree = np.r_[0, np.concatenate([np.arange(1, size + 1) for size in sizes])]
        self.effective_degree = np.where(self.kind == "categorical", 1, self.degree.clip(min=1))
        has_levels = np.isin(self.kind, ("mixed", "categorical"))
        self.is_nominal = has_levels & (self.degree > SMOOTH_FUNCTION_COUNT)
        self.effective_degree[self.is_nominal & (self.kind == "mixed")] = SMOOTH_FUNCTION_COUNT + 1
        self.roughness = np.log(self.effective_degree)

        self.main_effect_terms = np.zeros((self.function_count - 1, MAX_FACTORS), np.intp)
        self.main_effect_terms[:, 0] = np.arange(1, self.function_count)

        # A sum of random keys hashes a set, which is far faster than comparing multi-indices.
        random_keys = np.random.default_rng(0).integers(1, 2**59, self.function_count - 1)
        self._function_keys = np.r_[0, random_keys]
        self._input_keys = self._function_keys[self.leading_function]

    def get_function_slice(self, input_index: int) -> slice:
        """Return the numbers of one input's functions."""
        return slice(self.offsets[input_index], self.offsets[input_index + 1])

    def hash_terms(self, terms: np.ndarray) -> np.ndarray:
        """Return a key for each multi-index that identifies its factors. The constant's is 0."""
        return sum_over_factors(self._function_keys, terms)

    def hash_supports(self, terms: np.ndarray) -> np.ndarray:
        """Return a key for each multi-index that identifies its set of inputs."""
        return sum_over_factors(self._input_keys, terms)

    def find_distinct_terms(self, terms: np.ndarray) -> np.ndarray:
        """Return the ascending indices of the first occurrence of each distinct multi-index."""
        return np.flatnonzero(~pd.Index(self.hash_terms(terms)).duplicated())


def is_interaction(terms: np.ndarray) -> np.ndarray:
    """Return whether each multi-index has at least two factors."""
    return terms[:, 1] > 0


def prepend_constant(terms: np.ndarray) -> np.ndarray:
    """Return the multi-indices `terms` with that of the constant as a new first row."""
    return np.vstack([np.zeros(MAX_FACTORS, np.intp), terms])


def pad_multi_indices(factors: np.ndarray) -> np.ndarray:
    """Pad `factors`, of shape (terms, order), with zeros to shape (terms, MAX_FACTORS)."""
    return np.pad(factors, ((0, 0), (0, MAX_FACTORS - factors.shape[1])))


def sort_multi_indices(terms: np.ndarray) -> np.ndarray:
    """Sort the factors of each term in descending order."""
    return -np.sort(-terms, axis=1)


def sum_over_factors(function_values: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Sum a quantity over the factors of each term.

    Parameters
    ----------
    function_values
        Shape (functions,). The quantity for each function. That of the constant must be 0.
    terms
        Shape (terms, MAX_FACTORS).

    Returns
    -------
    numpy.ndarray
        Shape (terms,).
    """
    total = function_values[terms[:, 0]]
    for factors in terms.T[1:]:
        if factors.any():
            total = total + function_values[factors]
    return total


def multiply_factors(terms: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Evaluate each term as the product of its factors.

    Parameters
    ----------
    terms
        Shape (terms, MAX_FACTORS). Indices into the first axis of `values`.
    values
        Shape (functions, rows). The values of the univariate functions. ``values[0]`` is 1.

    Returns
    -------
    numpy.ndarray
        Shape (terms, rows).
    """
    products = values[terms[:, 0]]
    for factors in terms.T[1:]:
        nonconstant = np.flatnonzero(factors)
        # Both branches give the same result. Indexing is used if few terms have this factor.
        if 3 * nonconstant.size > factors.size:
            products *= values[factors]
        elif nonconstant.size:
            products[nonconstant] *= values[factors[nonconstant]]
    return products


def find_unaliased_terms(gram: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Return a mask that drops each interaction that is an alias of a preferred term.

    Two terms are aliases if they are proportional on the sample. The preferred one has the lower
    order, or else comes first. Splitting a coefficient between two aliases would halve the sum of
    their squared coefficients, which is the variance attributed to them.

    Parameters
    ----------
    gram
        Shape (terms + 1, terms + 1). The Gram matrix of the constant and the terms.
    terms
        Shape (terms, MAX_FACTORS), without the constant.

    Returns
    -------
    numpy.ndarray
        Shape (terms + 1,). True for the constant, the main effects and the interactions to keep.
    """
    order = np.r_[0, (terms > 0).sum(axis=1)]
    norms = np.sqrt(gram.diagonal())
    # Proportional vectors attain equality in the Cauchy-Schwarz inequality.
    is_proportional = np.abs(gram) > np.outer((1 - 1e-9) * norms, norms)
    term, alias = np.divmod(np.flatnonzero(is_proportional), order.size)  # faster than np.nonzero
    rank = order * order.size + np.arange(order.size)
    dropped = term[(rank[term] > rank[alias]) & (order[term] > 1)]
    return np.bincount(dropped, minlength=order.size) == 0

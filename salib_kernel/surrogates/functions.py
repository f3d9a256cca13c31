"""Batches of functions of the inputs that are evaluated together, in single precision.

A batch holds the outputs of one fit, or its posterior and bootstrap replicates. Throughout,
`columns` is one array of shape (rows,) for each input, and values have shape (functions, rows).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.chunking import evaluate_in_row_blocks
from salib_kernel.surrogates.basis import Basis, KnotPositions
from salib_kernel.surrogates.expansion.expansion import TermSet
from salib_kernel.surrogates.expansion.terms import is_interaction, multiply_factors

# The rows in one block. A few hundred terms at this many rows stay in the CPU cache.
BLOCK_ROWS = 4096
# A term with less variance is not evaluated. A few hundred of them are below any other error.
MIN_TERM_VARIANCE = 1e-11
# The arithmetic operations that a link costs, for each function and point.
LINK_COST = 20
# With at most this many functions, each input's main-effect terms are summed before interpolation.
MAX_PRESUMMED_FUNCTIONS = 4


class BasisCache:
    """A cache of basis values at the columns that pick-freeze sampling passes repeatedly.

    At any other column it keeps only the positions among the knots, which the bases of one input
    share, until `release_other_columns` is called.

    Parameters
    ----------
    fixed_columns
        The arrays whose values are cached. They are recognized by identity.
    """

    def __init__(self, fixed_columns: Iterable[np.ndarray] = ()) -> None:
        # The references keep the arrays alive, so that their ids are not reused.
        self._fixed_columns = {id(column): column for column in fixed_columns}
        self._other_arrays: list[np.ndarray] = []
        self._values: dict[tuple[Basis, int], np.ndarray] = {}
        self._positions: dict[tuple[int, int], KnotPositions] = {}
        self._pieces: dict[int, Sequence[np.ndarray]] = {}

    def concatenate_columns(self, pieces: Sequence[np.ndarray]) -> np.ndarray:
        """Concatenate `pieces`. If all are fixed columns, their cached values serve the result."""
        column = np.concatenate(pieces)
        if all(id(piece) in self._fixed_columns for piece in pieces):
            self._other_arrays.append(column)
            self._pieces[id(column)] = pieces
        return column

    def release_other_columns(self) -> None:
        """Free the memory of every column that is not fixed."""
        self._pieces.clear()
        self._positions.clear()
        self._other_arrays.clear()

    def __call__(self, basis: Basis, column: np.ndarray) -> np.ndarray:
        """Return the values of `basis` at `column`, in single precision."""
        if id(column) in self._pieces:
            return np.concatenate(
                [self(basis, piece) for piece in self._pieces[id(column)]], axis=1
            )
        key = (basis, id(column))
        if key in self._values:
            return self._values[key]
        positions_key = (id(basis.knots), id(column))
        if positions_key not in self._positions:
            self._other_arrays += [basis.knots, column]
            self._positions[positions_key] = basis.locate_points(column)
        values = basis.evaluate_float32(column, self._positions[positions_key])
        if id(column) in self._fixed_columns:
            self._values[key] = values
        return values


type Evaluator = Callable[[Sequence[np.ndarray], BasisCache], np.ndarray]
"""A map from columns to values of shape (functions, rows)."""

type ArrayMap = Callable[[np.ndarray], np.ndarray]


def evaluate_in_blocks(evaluate: Evaluator, columns: Sequence[np.ndarray]) -> np.ndarray:
    """Call `evaluate` on `BLOCK_ROWS` rows at a time, and return shape (functions, rows)."""
    return evaluate_in_row_blocks(
        lambda block: evaluate(block, BasisCache()), columns, BLOCK_ROWS, axis=1
    )


def evaluate_factors(
    bases: Mapping[int, Basis], columns: Sequence[np.ndarray], cache: BasisCache
) -> np.ndarray:
    """Return a row of ones, and then the values of `bases`, which are keyed by input index."""
    values = [cache(basis, columns[input_index]) for input_index, basis in bases.items()]
    return np.concatenate([np.ones((1, len(columns[0])), np.float32), *values])


def evaluate_terms(terms: TermSet, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
    """Return the values of `terms`, of shape (terms, rows), in single precision."""
    factor_values = evaluate_factors(terms.factor_bases, columns, cache)
    return multiply_factors(terms.factor_indices, factor_values)


class _EvaluationPlan(NamedTuple):
    """An expansion in the form that is fastest to evaluate.

    Attributes
    ----------
    main_effects
        By input index, the presummed main effect of each function. It may be empty.
    terms
        The remaining terms.
    coefficients
        Shape (functions, terms), in single precision.
    """

    main_effects: dict[int, Basis]
    terms: TermSet
    coefficients: np.ndarray


@dataclass(frozen=True, eq=False)
class BasisExpansion:
    """Linear combinations of one set of terms.

    Attributes
    ----------
    terms
        The terms, of which the first is the constant.
    coefficients
        Shape (terms, functions).
    """

    terms: TermSet
    coefficients: np.ndarray

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the values, of shape (functions, rows)."""
        plan = self._evaluation_plan
        values = plan.coefficients @ evaluate_terms(plan.terms, columns, cache)
        for input_index, main_effect in plan.main_effects.items():
            values += cache(main_effect, columns[input_index])
        return values

    def select_terms(self, selection: np.ndarray) -> BasisExpansion:
        """Keep the terms that `selection`, a mask or an array of indices, selects."""
        return BasisExpansion(self.terms.select_terms(selection), self.coefficients[selection])

    @cached_property
    def pruned(self) -> BasisExpansion:
        """The expansion without the nonconstant terms that are negligible in all functions."""
        term_variances = np.einsum("ij,ij->i", self.coefficients, self.coefficients)
        is_retained = term_variances > MIN_TERM_VARIANCE
        is_retained[0] = True
        return self if is_retained.all() else self.select_terms(is_retained)

    @cached_property
    def input_indices(self) -> frozenset[int]:
        """The inputs that the functions depend on."""
        return frozenset(np.unique(self.pruned.terms.factor_inputs).tolist()) - {-1}

    @property
    def cost(self) -> float:
        """The approximate number of arithmetic operations for each point."""
        plan = self._evaluation_plan
        return len(plan.main_effects) + 3 * len(plan.terms.factors) + plan.coefficients.size / 8

    @cached_property
    def _evaluation_plan(self) -> _EvaluationPlan:
        terms = self.pruned.terms
        coefficients = self.pruned.coefficients
        if coefficients.shape[1] <= MAX_PRESUMMED_FUNCTIONS:
            is_presummed = (terms.factors[:, 0] > 0) & ~is_interaction(terms.factors)
        else:
            is_presummed = np.zeros(len(terms.factors), bool)

        main_effects = {}
        for input_index in np.unique(terms.factor_inputs[is_presummed, 0]).tolist():
            weights = terms.get_main_effect_coefficients(input_index, coefficients)
            main_effects[input_index] = terms.bases[input_index].combine_functions(weights)
        other_coefficients = np.ascontiguousarray(coefficients[~is_presummed].T, np.float32)
        return _EvaluationPlan(main_effects, terms.select_terms(~is_presummed), other_coefficients)


def _align_coefficients(expansions: Sequence[BasisExpansion]) -> tuple[TermSet, list[np.ndarray]]:
    """Return the union of the terms of `expansions`, and the coefficients of each on that union.

    Coefficients that are already on the union are not copied.
    """
    terms, term_indices = expansions[0].terms.merge_terms([other.terms for other in expansions[1:]])
    aligned = []
    for expansion, indices in zip(expansions, term_indices, strict=True):
        coefficients = expansion.coefficients
        if expansion.terms is not terms:
            coefficients = np.zeros((len(terms.factors), coefficients.shape[1]))
            coefficients[indices] = expansion.coefficients
        aligned.append(coefficients)
    return terms, aligned


@dataclass(frozen=True, eq=False)
class BlackBoxFunction:
    """Functions with no known expansion, which can only be evaluated.

    Attributes
    ----------
    evaluate
        Returns their values, of shape (count, rows).
    count
        The number of functions.
    input_indices
        The inputs that they depend on.
    cost
        The approximate number of arithmetic operations for each point.
    center
        The function from which these are small deviations, if any. They are projected on its terms.
    """

    evaluate: Evaluator
    count: int
    input_indices: frozenset[int]
    cost: float
    center: BlackBoxFunction | None = None


@dataclass(frozen=True, eq=False)
class FunctionBatch:
    r"""Functions that are each an expansion plus a linear combination of black boxes.

    .. math:: f(x) = B^T \phi(x) + \sum_g W_g \, g(x)

    Linear operations act on the coefficients B and the weights W, so each black box g is evaluated
    once for the whole batch. All batches of one fit share the univariate functions of its reference
    expansion. If each output has several functions, those of one output are adjacent.

    Attributes
    ----------
    expansion
        The terms and the coefficients B.
    black_boxes
        For each black box, its weights W, of shape (functions, its count).
    """

    expansion: BasisExpansion
    black_boxes: Mapping[BlackBoxFunction, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_black_box(cls, black_box: BlackBoxFunction, reference_terms: TermSet) -> Self:
        """Wrap `black_box`, with a zero expansion on the bases of `reference_terms`."""
        constant_term = reference_terms.select_terms(np.zeros(1, np.intp))
        zero_expansion = BasisExpansion(constant_term, np.zeros((1, black_box.count)))
        return cls(zero_expansion, {black_box: np.eye(black_box.count)})

    @classmethod
    def concatenate(cls, batches: Sequence[FunctionBatch], output_count: int) -> Self:
        """Join batches, and keep the functions of each output adjacent.

        Parameters
        ----------
        batches
            Each has equally many functions for every output.
        output_count
            The number of outputs.

        Returns
        -------
        FunctionBatch
            For each output, its functions in each of `batches` in turn.
        """
        terms, aligned = _align_coefficients([batch.expansion for batch in batches])
        coefficients = np.concatenate(
            [values.reshape(len(values), output_count, -1) for values in aligned], 2, dtype=float
        )
        count_per_output = coefficients.shape[2]
        weights_by_black_box = {
            black_box: np.zeros((output_count, count_per_output, black_box.count))
            for batch in batches
            for black_box in batch.black_boxes
        }

        start = 0
        for batch in batches:
            stop = start + batch.count // output_count
            for black_box, weights in batch.black_boxes.items():
                by_output = weights.reshape(output_count, -1, black_box.count)
                weights_by_black_box[black_box][:, start:stop] = by_output
            start = stop

        black_boxes = {
            black_box: weights.reshape(-1, black_box.count)
            for black_box, weights in weights_by_black_box.items()
        }
        return cls(BasisExpansion(terms, coefficients.reshape(len(coefficients), -1)), black_boxes)

    @property
    def count(self) -> int:
        """The number of functions."""
        return self.expansion.coefficients.shape[1]

    @cached_property
    def input_indices(self) -> frozenset[int]:
        """The inputs that the functions depend on."""
        black_box_inputs = [black_box.input_indices for black_box in self.black_boxes]
        return self.expansion.input_indices.union(*black_box_inputs)

    @property
    def cost(self) -> float:
        """The approximate number of arithmetic operations for each point."""
        return self.expansion.cost + sum(black_box.cost for black_box in self.black_boxes)

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the values, of shape (functions, rows), at one block of rows."""
        total = self.expansion(columns, cache)
        for black_box, weights in self.black_boxes.items():
            values = black_box.evaluate(columns, cache).astype(np.float32, copy=False)
            weights = weights.astype(np.float32)
            total += weights @ values if black_box.count > 1 else weights * values
        return total

    def evaluate(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the values, of shape (functions, rows), at any number of rows."""
        return evaluate_in_blocks(self, columns)

    def apply_linear_map(self, linear_map: ArrayMap) -> FunctionBatch:
        """Apply `linear_map`, which acts on an array whose last axis runs over the functions."""
        expansion = replace(self.expansion, coefficients=linear_map(self.expansion.coefficients))
        black_boxes = {
            black_box: linear_map(weights.T).T for black_box, weights in self.black_boxes.items()
        }
        return FunctionBatch(expansion, black_boxes)

    def combine_linearly(self, matrix: np.ndarray) -> FunctionBatch:
        """Return the functions ``matrix @ f``, for `matrix` of shape (new functions, functions)."""
        return self.apply_linear_map(lambda values: values @ matrix.T)

    def repeat_each(self, count: int) -> FunctionBatch:
        """Repeat each function `count` times consecutively."""
        return self.apply_linear_map(lambda values: values.repeat(count, axis=-1))

    def __mul__(self, factor: float) -> FunctionBatch:
        return self.apply_linear_map(lambda values: factor * values)

    def __add__(self, other: FunctionBatch) -> FunctionBatch:
        terms, (first, second) = _align_coefficients([self.expansion, other.expansion])
        coefficients = np.add(first, second, dtype=float)
        black_boxes = dict(self.black_boxes)
        for black_box, weights in other.black_boxes.items():
            black_boxes[black_box] = black_boxes.get(black_box, 0) + weights
        return FunctionBatch(BasisExpansion(terms, coefficients), black_boxes)

    def apply_link(self, link: ArrayMap, reference_terms: TermSet) -> FunctionBatch:
        """Return ``link(f)``, for an elementwise `link`, as in `from_black_box`."""
        evaluate = partial(self._evaluate_with_link, link)
        cost = self.cost + LINK_COST * self.count
        black_box = BlackBoxFunction(evaluate, self.count, self.input_indices, cost)
        return FunctionBatch.from_black_box(black_box, reference_terms)

    def _evaluate_with_link(
        self, link: ArrayMap, columns: Sequence[np.ndarray], cache: BasisCache
    ) -> np.ndarray:
        return link(self(columns, cache))

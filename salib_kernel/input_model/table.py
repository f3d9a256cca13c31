"""The validated and encoded input table, which is the entry point of this package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from salib_kernel.chunking import CACHE_BLOCK_ROWS, iter_row_slices
from salib_kernel.data.declaration import Declaration
from salib_kernel.data.design import CELLS_PER_INPUT, Design
from salib_kernel.data.variables import Variable, encode_column, mark_identifier_columns
from salib_kernel.data.weights import validate_weights
from salib_kernel.errors import InputError
from salib_kernel.input_model.correlations import (
    get_named_mask,
    override_correlations,
    parse_declared_correlations,
    serialize_correlations,
)
from salib_kernel.input_model.declared_marginals import encode_declared_levels
from salib_kernel.input_model.diagnostics import InputDiagnostics
from salib_kernel.input_model.model import InputModel
from salib_kernel.input_model.problem import (
    override_declarations,
    parse_declarations,
    serialize_declarations,
)
from salib_kernel.runtime import map_over_columns
lazy from salib_kernel.input_model import design_builder  # it imports this module

MIN_ROW_COUNT = 16  # five cross-validation folds need a few rows each
MAX_INPUT_COUNT = 2000  # a wider table is probably transposed, or needs screening first


@dataclass(frozen=True, eq=False)
class ResolvedInputs:
    """The inputs on a subset of a table's rows, with their joint distribution.

    Attributes
    ----------
    design
        The columns and their distribution, in the form that the estimators use.
    row_indices
        The rows of the table that `design` contains.
    diagnostics
        The outcomes of the checks on the inputs.
    input_model
        The model from which `design` was built.
    """

    design: Design
    row_indices: slice | np.ndarray
    diagnostics: InputDiagnostics
    input_model: InputModel


class ProblemOverride(NamedTuple):
    """How a table that `InputTable.with_problem` returned differs from the original.

    Attributes
    ----------
    base_table
        The original table.
    changed_names
        The columns with a new marginal declaration.
    has_new_correlations
        Whether the new problem declares correlations.
    """

    base_table: InputTable
    changed_names: frozenset[str]
    has_new_correlations: bool


class _CachedResolution(NamedTuple):
    """The arguments and the result of a call of `InputTable.resolve_distribution`."""

    usable_rows: np.ndarray
    selection_dependent_columns: Sequence[str]
    result: ResolvedInputs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InputTable:
    """The encoded input columns, with their declarations and the options that apply to them.

    Create one with `from_frame`.

    Attributes
    ----------
    row_count
        The number of rows.
    variables
        The columns as floats, with NaN for missing values. Declared levels are encoded.
    declarations
        What the problem declares about each column, with declared levels as the user gave them.
    declared_correlations
        Of shape (columns, columns), with NaN for the unnamed columns. None if none are declared.
    level_codes
        For each text column, the code of each label.
    missing_counts
        The number of missing values in each column that has any.
    complete_rows
        The (rows,) mask of the rows with no missing input.
    law, independent
        The user's options of these names.
    uses_surrogate
        False for the direct estimator, which can change the distribution only by reweighting rows.
    weights
        The user's (rows,) weights, or None for equal weights.
    output
        One (rows,) output, or None. It shows whether repeated rows are replicates of a noisy run.
    is_subset
        Whether the table came from `select_level`, so that a declared input may be constant in it.
    override
        The relation to the original table, if this one came from `with_problem`.
    """

    row_count: int
    variables: Sequence[Variable]
    declarations: Sequence[Declaration]
    declared_correlations: np.ndarray | None
    level_codes: Mapping[str, Mapping[str, float]]
    missing_counts: dict[str, int]
    complete_rows: np.ndarray
    law: str
    independent: bool | None
    uses_surrogate: bool
    weights: np.ndarray | None
    output: np.ndarray | None
    is_subset: bool = False
    override: ProblemOverride | None = None
    # Not an argument of `__init__`, so `replace` starts every derived table with an empty cache.
    _last_resolution: _CachedResolution | None = field(default=None, init=False)

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        problem: Mapping[str, Any] | None,
        law: str,
        independent: bool | None,
        uses_surrogate: bool = True,
        weights: Any = None,
        output: np.ndarray | None = None,
    ) -> Self:
        """Validate and encode the input columns and their declarations.

        Parameters
        ----------
        frame
            The inputs, with one row per run and strings as column names.
        problem
            SALib's problem dictionary, or None.
        law, independent, uses_surrogate, weights, output
            See the attributes of the class.

        Returns
        -------
        InputTable
        """
        row_count, column_count = frame.shape
        if column_count > MAX_INPUT_COUNT:
            raise InputError(
                f"X has {column_count} columns, but at most {MAX_INPUT_COUNT} are supported. "
                "Check that the runs are its rows, or screen the inputs first."
            )
        require_min_rows(row_count, "The table has")
        declarations = parse_declarations(problem, list(frame.columns))
        declared_correlations = parse_declared_correlations(problem, list(frame.columns))
        weights = validate_weights(weights, frame.index)

        variables = [
            _encode_variable(frame[declaration.name], declaration) for declaration in declarations
        ]
        level_codes = {
            variable.name: _build_level_codes(frame[variable.name], variable)
            for variable in variables
            if not variable.is_numeric
        }
        variables = _attach_declarations(variables, declarations, level_codes)
        variables = mark_identifier_columns(variables)
        missing_counts, complete_rows = _find_missing_values(variables, row_count)
        return cls(
            row_count=row_count,
            variables=variables,
            declarations=declarations,
            declared_correlations=declared_correlations,
            level_codes=level_codes,
            missing_counts=missing_counts,
            complete_rows=complete_rows,
            law=law,
            independent=independent,
            uses_surrogate=uses_surrogate,
            weights=weights,
            output=output,
        )

    @cached_property
    def input_names(self) -> list[str]:
        """The names of the reported inputs: the groups, and the columns that are in no group."""
        return list(dict.fromkeys(variable.declaration.group for variable in self.variables))

    def resolve_distribution(
        self, usable_rows: np.ndarray, selection_dependent_columns: Sequence[str] = ()
    ) -> ResolvedInputs:
        """Resolve the joint distribution of the inputs on some rows, and build their design.

        Parameters
        ----------
        usable_rows
            The (rows,) mask of those `complete_rows` that have an output.
        selection_dependent_columns
            The columns that are known to be dependent because the rows were selected by their
            output.

        Returns
        -------
        ResolvedInputs
            The same object as from the previous call, if the arguments are equal. Later stages use
            the identity of its columns to decide what to recompute.
        """
        cached = self._last_resolution
        if (
            cached is not None
            and cached.selection_dependent_columns == selection_dependent_columns
            and np.array_equal(cached.usable_rows, usable_rows)
        ):
            return cached.result

        if self.override is None:
            result = design_builder.resolve_inputs(self, usable_rows, selection_dependent_columns)
        else:
            base_table = self.override.base_table
            base = base_table.resolve_distribution(usable_rows, selection_dependent_columns)
            result = design_builder.override_inputs(self, self.override, base)
        cached = _CachedResolution(usable_rows.copy(), selection_dependent_columns, result)
        object.__setattr__(self, "_last_resolution", cached)
        return result

    def select_level(self, rows: np.ndarray, column_name: str) -> Self:
        """Return the table on the indices `rows`, without `column_name`, which they share."""
        is_kept = [variable.name != column_name for variable in self.variables]
        variables = [
            replace(variable, values=variable.values[rows])
            for variable in compress(self.variables, is_kept)
        ]
        correlations = self.declared_correlations
        if correlations is not None:
            correlations = correlations[np.ix_(is_kept, is_kept)]
        override = self.override
        if override is not None:
            override = ProblemOverride(
                base_table=override.base_table.select_level(rows, column_name),
                changed_names=override.changed_names - {column_name},
                has_new_correlations=override.has_new_correlations,
            )
        missing_counts, complete_rows = _find_missing_values(variables, rows.size)
        return replace(
            self,
            row_count=rows.size,
            variables=variables,
            declarations=list(compress(self.declarations, is_kept)),
            declared_correlations=correlations,
            missing_counts=missing_counts,
            complete_rows=complete_rows,
            weights=None if self.weights is None else self.weights[rows],
            output=None if self.output is None else self.output[rows],
            is_subset=True,
            override=override,
        )

    def with_problem(self, problem: Mapping[str, Any]) -> Self:
        """Return the same data, with the distributions that `problem` declares for some inputs."""
        names = [variable.name for variable in self.variables]
        declarations = override_declarations(self.declarations, problem)
        new_correlations = parse_declared_correlations(problem, names)
        correlations = override_correlations(self.declared_correlations, new_correlations, names)
        changed_names = frozenset(
            new.name
            for new, old in zip(declarations, self.declarations, strict=True)
            if new is not old
        )
        table = replace(
            self,
            variables=_attach_declarations(self.variables, declarations, self.level_codes),
            declarations=declarations,
            declared_correlations=correlations,
            override=ProblemOverride(self, changed_names, new_correlations is not None),
        )
        cached = self._last_resolution
        if cached is not None:
            # Resolve now, so that a distribution that the rows do not cover raises at once.
            table.resolve_distribution(cached.usable_rows, cached.selection_dependent_columns)
        return table

    def list_unconstrained_columns(self) -> set[str]:
        """Return the names of the columns whose dependence is estimated from the rows."""
        if not self.uses_surrogate or self.law == "declared" or self.independent is not None:
            return set()
        names = [variable.name for variable in self.variables]
        if self.declared_correlations is None:
            return set(names)
        return set(compress(names, ~get_named_mask(self.declared_correlations)))

    def to_problem_dict(self) -> dict[str, Any]:
        """Return the declarations as a JSON-compatible problem dictionary."""
        problem = serialize_declarations(self.declarations)
        if self.declared_correlations is not None:
            problem["corr"] = serialize_correlations(self.declared_correlations, problem["names"])
        return problem


def require_min_rows(count: float, subject: str) -> None:
    """Raise `InputError` if `count` is below `MIN_ROW_COUNT`.

    `subject` begins the message, which continues with the count: "The table has" 12 rows.
    """
    if count < MIN_ROW_COUNT:
        raise InputError(
            f"{subject} {count:.0f} rows, and at least {MIN_ROW_COUNT} are needed. Add runs."
        )


def _encode_variable(column: pd.Series, declaration: Declaration) -> Variable:
    """Encode a column as floats.

    A discrete SciPy distribution would make `encode_column` report a text column as corrupt
    numbers. It is withheld here, so that `encode_declared_levels` reports the actual conflict.
    """
    if column.dtype.kind == "O" and hasattr(declaration.dist, "pmf"):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if numbers.isna().all():
            declaration = replace(declaration, dist=None)
    return encode_column(column, declaration)


def _build_level_codes(column: pd.Series, variable: Variable) -> dict[str, float]:
    """Return the code of each label of a text column, or nothing if it has too many to declare."""
    codes = pd.Series(variable.values).dropna().drop_duplicates()
    if codes.size > CELLS_PER_INPUT:
        return {}
    labels = column.iloc[codes.index]
    return {str(label): code for label, code in zip(labels, codes.tolist(), strict=True)}


def _attach_declarations(
    variables: Sequence[Variable],
    declarations: Sequence[Declaration],
    level_codes: Mapping[str, Mapping[str, float]],
) -> list[Variable]:
    """Give each variable its declaration, with any declared levels encoded."""
    return [
        encode_declared_levels(
            replace(variable, declaration=declaration), level_codes.get(variable.name, {})
        )
        for variable, declaration in zip(variables, declarations, strict=True)
    ]


def _find_missing_values(
    variables: Sequence[Variable], row_count: int
) -> tuple[dict[str, int], np.ndarray]:
    """Find the values that are NaN or infinite.

    Returns
    -------
    missing_counts : dict
        Their number in each column that has any.
    complete_rows : ndarray of shape (rows,)
        The mask of the rows that have none.
    """

    def sum_columns(rows: slice) -> list[float]:
        with np.errstate(all="ignore"):
            return [variable.values[rows].sum() for variable in variables]

    # Screen the columns by their sums. A table is often stored by rows, and a block of rows then
    # stays in the CPU cache.
    row_slices = list(iter_row_slices(row_count, CACHE_BLOCK_ROWS))
    sums_by_block = map_over_columns(sum_columns, row_slices, "Reading", row_count)
    has_nonfinite_sum = [not np.isfinite(sums).all() for sums in zip(*sums_by_block, strict=True)]

    missing_counts = {}
    complete_rows = np.ones(row_count, dtype=bool)
    for variable in compress(variables, has_nonfinite_sum):
        is_finite = np.isfinite(variable.values)
        if not is_finite.all():  # otherwise the sum only overflowed
            missing_counts[variable.name] = int(row_count - is_finite.sum())
            complete_rows &= is_finite
    return missing_counts, complete_rows

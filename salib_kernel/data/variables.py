"""Encoding of raw columns as numeric variables, and detection of those that identify runs."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from salib_kernel.data.dates import convert_to_days
from salib_kernel.data.declaration import Declaration
from salib_kernel.errors import InputError

# Up to this many repeated values are discrete levels, however they are spaced.
MAX_IRREGULAR_LEVELS = 20
# Text with many distinct values, this fraction of them numbers, is a corrupted numeric column.
MIN_NUMERIC_TEXT_FRACTION = 0.8
# A categorical column that is unique in this fraction of the rows is an identifier, not an input.
MIN_IDENTIFIER_UNIQUE_FRACTION = 0.9
# The results of `pandas.api.types.infer_dtype` for objects that are numbers.
NUMBER_TYPES = ("decimal", "integer", "floating", "mixed-integer-float")

_SUFFIX_PATTERN = r"( ?(id|idx|index|no|nr|num|number|name|#))?"
# Names of run, seed and replicate numbers, which may be identifiers even if their values repeat.
REPEATABLE_IDENTIFIER_PATTERN = re.compile(
    r"(run|replicate|replication|rep|repetition|iteration|(random |rng |rand )?seed)"
    + _SUFFIX_PATTERN
)
# Names that often denote a factor, such as a site or a scenario. They are identifiers only if
# their values differ in every row.
UNIQUE_IDENTIFIER_PATTERN = re.compile(
    r"unnamed: \d+|(.* )?(id|idx)|index|number|#|real name|(row|sample|sim|simulation|case|trial"
    r"|eval|evaluation|experiment|job|member|reali[sz]ation|scenario)" + _SUFFIX_PATTERN
)


@dataclass(frozen=True, eq=False)
class Variable:
    """One column of X, encoded as floats.

    Attributes
    ----------
    declaration
        What the problem dictionary declares about the column.
    values
        Shape (rows,), with NaN for missing values.
    kind
        The kind that the declaration or the dtype implies, or None to infer it from the values.
    is_numeric
        False if `values` holds codes, numbered from 0, for text or categories.
    has_shared_noise
        Whether an output shows that the rows with equal `values` share their random numbers.
    """

    declaration: Declaration
    values: np.ndarray
    kind: str | None
    is_numeric: bool = True
    has_shared_noise: bool = False

    @property
    def name(self) -> str:
        """The name of the input."""
        return self.declaration.name


def encode_column(column: pd.Series, declaration: Declaration) -> Variable:
    """Encode a column of any supported dtype as floats.

    Numbers keep their values, dates and durations become days, and text becomes level codes.
    Booleans and unordered categories are categorical unless another kind is declared.

    Parameters
    ----------
    column
        The raw values.
    declaration
        What the problem dictionary declares about the column.

    Returns
    -------
    Variable
    """
    kind = declaration.kind
    if kind is None and hasattr(declaration.dist, "pmf"):
        kind = "discrete"
    if column.dtype == object:
        column = column.infer_objects()
    if isinstance(column.dtype, pd.CategoricalDtype):
        is_ordered = column.cat.ordered or kind in ("discrete", "continuous")
        if column.cat.categories.dtype.kind in "iuf":
            if not is_ordered:
                kind = kind or "categorical"
            return Variable(declaration, column.astype(float).to_numpy(), kind)
        if is_ordered:
            codes = _mask_missing_codes(column.cat.codes.to_numpy())
            return Variable(declaration, codes, kind or "discrete", is_numeric=False)
    if column.dtype.kind == "c":
        raise InputError(
            f"Input {declaration.name!r} is complex. Split it into its real and imaginary parts."
        )
    if column.dtype.kind == "b":
        kind = kind or "categorical"
    numbers = convert_to_numbers(column)
    if numbers is not None:
        return Variable(declaration, numbers, kind)
    return _encode_text(column, declaration)


def convert_to_numbers(column: pd.Series) -> np.ndarray | None:
    """Convert a numeric or temporal column to float64.

    Temporal values become days, as in `convert_to_days`.

    Returns
    -------
    numpy.ndarray or None
        Shape (rows,), with NaN for missing values. None for any other type of column.
    """
    if column.dtype == np.float64:
        return column.to_numpy()
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if pd.api.types.infer_dtype(column) in NUMBER_TYPES:
        return column.astype(object).where(column.notna(), np.nan).to_numpy(float)
    return convert_to_days(column)


def _encode_text(column: pd.Series, declaration: Declaration) -> Variable:
    """Encode text as level codes, or parse it if it is declared or inferred to be numeric."""
    name = declaration.name
    kind = declaration.kind
    try:
        codes, labels = pd.factorize(column)
    except TypeError:
        raise InputError(
            f"Input {name!r} holds lists or arrays. Pass one scalar value per run."
        ) from None
    labels = pd.Series(np.asarray(labels, object))
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float, na_value=np.nan)
    is_number = ~np.isnan(numbers)
    if kind is None:
        is_mostly_numeric = (
            labels.size > MAX_IRREGULAR_LEVELS and is_number.mean() >= MIN_NUMERIC_TEXT_FRACTION
        )
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype) or not is_mostly_numeric
    else:
        is_categorical = kind == "categorical"
    if is_categorical:
        return Variable(declaration, _mask_missing_codes(codes), "categorical", is_numeric=False)

    # A missing value has the code -1, which selects the entry that np.r_ appends.
    if not is_number.all():
        row = np.flatnonzero(np.r_[~is_number, False][codes])[0]
        raise InputError(
            f"Input {name!r} must be numeric, but row {column.index[row]} holds "
            f"{column.iloc[row]!r}. Correct the value or replace it with NaN. If the values are "
            "categories, declare that in problem['kinds']; if they are ordered, use an ordered "
            "pandas Categorical."
        )
    return Variable(declaration, np.r_[numbers, np.nan][codes], kind)


def _mask_missing_codes(codes: np.ndarray) -> np.ndarray:
    """Return pandas level codes as floats, with NaN in place of the missing-value code -1."""
    return np.where(codes < 0, np.nan, codes)


def has_identifier_name(name: object, *, is_distinct: bool = False) -> bool:
    """Return whether a column called `name` may identify runs.

    Parameters
    ----------
    name
        The column name. Case and word separators are ignored.
    is_distinct
        Whether all values of the column differ, in which case more names qualify.

    Examples
    --------
    >>> names = ("[run number]", "eval_id", "price_index")
    >>> [has_identifier_name(name, is_distinct=True) for name in names]
    [True, True, False]
    """
    words = re.sub(r"[\s_.%\[\]-]+", " ", str(name)).strip().casefold()
    if REPEATABLE_IDENTIFIER_PATTERN.fullmatch(words):
        return True
    return bool(is_distinct and UNIQUE_IDENTIFIER_PATTERN.fullmatch(words))


def is_identifier_candidate(variable: Variable, *, is_distinct: bool) -> bool:
    """Return whether `variable` is undeclared, integer-valued and named like an identifier."""
    is_declared = variable.kind is not None or variable.declaration.has_distribution
    if is_declared or not has_identifier_name(variable.name, is_distinct=is_distinct):
        return False
    finite_values = variable.values[np.isfinite(variable.values)]
    return not (finite_values % 1).any()


def mark_identifier_columns(variables: list[Variable]) -> list[Variable]:
    """Return `variables` with the kind "identifier" given to seeds and run numbers.

    A name such as `replication` may also denote a real factor, so it is never sufficient. The
    column must also be nearly unique, distinguish otherwise identical rows, or only number the
    combinations of other inputs.
    """
    candidates = [
        variable for variable in variables if is_identifier_candidate(variable, is_distinct=False)
    ]
    if not candidates:
        return variables
    codes_by_name = {
        variable.name: pd.factorize(variable.values, use_na_sentinel=False)[0]
        for variable in variables
    }
    identifier_names = set()
    for variable in variables:
        if variable.kind == "categorical" or is_identifier_candidate(variable, is_distinct=True):
            distinct_count = codes_by_name[variable.name].max() + 1
            if distinct_count >= MIN_IDENTIFIER_UNIQUE_FRACTION * variable.values.size:
                identifier_names.add(variable.name)

    undecided_names = [
        variable.name for variable in candidates if variable.name not in identifier_names
    ]
    input_codes = [
        codes
        for name, codes in codes_by_name.items()
        if name not in identifier_names and name not in undecided_names
    ]
    for name in undecided_names:
        codes = codes_by_name[name]
        # Seeds may be crossed with replicate numbers. Only both together distinguish the rows.
        other_codes = [codes_by_name[other] for other in undecided_names if other != name]
        if (
            _distinguishes_duplicates(codes, input_codes)
            or _distinguishes_duplicates(codes, [*input_codes, *other_codes])
            or _enumerates_settings(codes, input_codes)
        ):
            identifier_names.add(name)
    return [
        replace(variable, kind="identifier")
        if variable in candidates and variable.name in identifier_names
        else variable
        for variable in variables
    ]


def _distinguishes_duplicates(codes: np.ndarray, other_columns: list[np.ndarray]) -> bool:
    """Return whether rows repeat in `other_columns`, and nearly every repeat differs in `codes`.

    A real factor also separates a few chance duplicates, but it varies in far more rows than
    those. So the separated rows must be at least half as many as the rows off the mode of `codes`.
    """
    distinct_count = _count_distinct_rows(other_columns)
    duplicate_count = codes.size - distinct_count
    separated_count = _count_distinct_rows([*other_columns, codes]) - distinct_count
    non_modal_count = codes.size - np.bincount(codes).max()
    return separated_count >= max(
        MIN_IDENTIFIER_UNIQUE_FRACTION * duplicate_count, non_modal_count / 2, 1
    )


def _enumerates_settings(codes: np.ndarray, other_columns: list[np.ndarray]) -> bool:
    """Return whether `codes` maps one-to-one to the `other_columns` that are constant given it."""
    code_count = codes.max() + 1
    determined_columns = [
        column for column in other_columns if _count_distinct_rows([codes, column]) == code_count
    ]
    return _count_distinct_rows(determined_columns) == code_count


def _count_distinct_rows(columns: list[np.ndarray]) -> int:
    """Return the number of distinct rows in columns of integer codes, or 1 if there is none."""
    row_hashes = np.zeros(1, np.uint64)
    for column in columns:
        row_hashes = pd.util.hash_array(row_hashes + column.astype(np.uint64))
    return pd.unique(row_hashes).size

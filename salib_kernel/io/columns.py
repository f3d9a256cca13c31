"""Parse a column as numbers, dates or categories.

The index of a column holds the row numbers of the file. Only text cells are parsed: a cell that
the file format has typed keeps its value, even in a column that also contains text.
"""

import datetime
import re
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from salib_kernel.data.containers import unwrap_singletons
from salib_kernel.data.dates import convert_to_days
from salib_kernel.data.variables import has_identifier_name
from salib_kernel.errors import InputError
from salib_kernel.io import cells
from salib_kernel.io.dates import parse_date_cells

# Sizes such as 2, 4 and "5+" are categories. More distinct numbers than this are measurements.
MAX_NUMERIC_LEVELS = 20
# A word or spelling in a smaller fraction of the rows is a typo, not a level.
MAX_TYPO_FRACTION = 0.05
# A failing Arrow cast is slow, so this many rows are cast first in order to fail early.
_TRIAL_CAST_ROW_COUNT = 100

# A duration such as 1:30:00 or "2 days, 1:30:00".
_DURATION_PATTERN = re.compile(r"(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?")
_BOOLEAN_VALUES = frozendict({"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0})
# Cells of these types keep their value and are not converted to text.
_VALUE_TYPES = (Real, Decimal, datetime.date, datetime.time, datetime.timedelta)


@dataclass(frozen=True)
class ColumnParser:
    """Parses the columns of one file, and records the assumptions that it makes.

    Attributes
    ----------
    decimal_mark
        "." or ",", or None to infer the mark for each column.
    missing_tokens
        User-supplied cell values that mark a missing value.
    notes
        Assumptions about the file, appended as columns are parsed.
    date_columns
        Names of the columns that were converted from dates to days.
    """

    decimal_mark: str | None
    missing_tokens: tuple[str, ...]
    notes: list[str]
    date_columns: set[str] = field(default_factory=set)

    def parse_values(self, column: pd.Series, kind: str | None = None) -> pd.Series:
        """Parse `column` as numbers, dates or categories. Durations become seconds.

        Parameters
        ----------
        column : shape (n,)
        kind
            The declared kind. "categorical" forces categories, any other kind requires numbers
            or dates, and None infers the type. It has no effect on a typed column.

        Returns
        -------
        Series of shape (n,), with the index of `column`.
        """
        is_untyped = isinstance(column.dtype, pd.StringDtype) or column.dtype == object
        if not is_untyped:
            return self._convert_typed(column)
        if kind != "categorical":
            numbers = self._parse_numeric(column, is_required=kind is not None)
            if numbers is not None:
                return numbers
        return self._parse_categorical(self._normalize_cells(column))

    def parse_input(self, column: pd.Series, kind: str | None = None) -> pd.Series:
        """Parse `column` as `parse_values` does, and convert dates to days since 1970."""
        values = self.parse_values(column, kind)
        if values.dtype.kind != "M":
            return values
        self.date_columns.add(str(column.name))
        self.notes.append(
            f"Column {column.name!r} holds dates, which were read as days since 1970. "
            "Exclude it if it only records when each run was made."
        )
        return pd.Series(convert_to_days(values), values.index, name=values.name)

    def parse_output(self, column: pd.Series) -> pd.Series:
        """Parse `column` as floats. Booleans, and any two words, are encoded as 0 and 1."""
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        values = self.parse_input(column)
        if values.dtype.kind == "c":
            raise InputError(f"Output {column.name!r} is complex. Save its real part or modulus.")
        if not isinstance(values.dtype, pd.CategoricalDtype):
            return values.astype(float)

        levels = [level for level in values.cat.categories if not cells.is_missing(level)]
        if all(cells.fold_text(level) in _BOOLEAN_VALUES for level in levels):
            codes = {level: _BOOLEAN_VALUES[cells.fold_text(level)] for level in levels}
        elif len(levels) == 2 and not any(map(cells.is_number, levels)):
            codes = {levels[0]: 0.0, levels[1]: 1.0}
            self.notes.append(f"Output {column.name!r} counts {levels[1]!r} as 1, else 0.")
        else:
            return self.parse_input(column, "continuous")
        return values.astype(object).map(codes).astype(float)

    def mask_missing_codes(self, values: np.ndarray) -> np.ndarray:
        """Replace the numeric `missing_tokens` with NaN, comparing at the precision of `values`."""
        decimal_mark = self.decimal_mark or "."
        parsed_tokens = [cells.parse_number(token, decimal_mark) for token in self.missing_tokens]
        codes = [code for code in parsed_tokens if code is not None]
        if values.dtype.kind not in "iuf" or not codes:
            return values
        with np.errstate(over="ignore"):
            rounded_codes = np.array(codes, values.dtype if values.dtype.kind == "f" else float)
        return np.where(np.isin(values, rounded_codes), np.nan, values)

    def _convert_typed(self, column: pd.Series) -> pd.Series:
        """Convert durations to seconds, and mask `missing_tokens`, in a column of one type."""
        if column.dtype.kind == "m":
            return column.dt.total_seconds()
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.astype(object).map(cells.format_cell)
            return column.mask(levels.isin(self.missing_tokens))
        if column.dtype.kind in "iuf" and self.missing_tokens:
            numbers = column if isinstance(column.dtype, np.dtype) else column.astype(float)
            masked = self.mask_missing_codes(numbers.to_numpy())
            return pd.Series(masked, column.index, name=column.name)
        return column

    def _parse_numeric(self, column: pd.Series, *, is_required: bool) -> pd.Series | None:
        """Parse `column` as numbers or dates, or return None if it is categorical.

        If `is_required`, a cell that is neither raises `InputError`.
        """
        if column.dtype != object:
            numbers = self._cast_with_arrow(column)
            if numbers is not None:
                return self._convert_typed(numbers)

        column = self._normalize_cells(column)
        counts = column.value_counts(sort=False)
        counts = counts.loc[[not cells.is_missing(str(cell)) for cell in counts.index]]
        if counts.empty:
            # Several distinct null tokens, such as "None" and "NA", are levels.
            if column.nunique() > 1 and not is_required:
                return None
            return pd.Series(np.nan, column.index, name=column.name)
        dates = _parse_dates(column, counts.index)
        if dates is not None:
            return dates

        values, unit = self._parse_distinct_cells(counts.index, column.name)
        word_counts = counts[values.isna()]
        if word_counts.empty:
            if unit:
                self.notes.append(f"Column {column.name!r} was read as numbers in {unit!r}.")
            return self._convert_typed(column.map(values).astype(float))
        if not is_required and has_identifier_name(column.name, is_distinct=counts.max() == 1):
            return None  # Runs may be named 0, 1, 2, ... and "base".

        word_counts.index = word_counts.index.map(str)
        number_count = values.nunique()
        if is_required or _is_numeric_with_typos(word_counts, number_count, counts.sum()):
            raise _build_invalid_cell_error(column, word_counts)
        _reject_mixed_units(word_counts.index, column.name)
        if number_count:
            self.notes.append(
                f"Column {column.name!r} mixes numbers with words such as "
                f"{word_counts.index[0]!r}, and was read as categories. If a word marks a missing "
                "value, name it with --missing."
            )
        return None

    def _cast_with_arrow(self, column: pd.Series) -> pd.Series | None:
        """Parse plainly formatted numbers quickly, or return None if any cell is not one."""
        text = pc.utf8_trim_whitespace(pa.array(column, pa.large_string(), from_pandas=True))
        null_tokens = pa.array(["", "NA", "#N/A", *self.missing_tokens], pa.large_string())
        text = pc.if_else(pc.is_in(text, null_tokens), None, text)
        if self.decimal_mark != "." and pc.any(pc.match_substring(text, ".")).as_py():
            return None
        if self.decimal_mark == ",":
            text = pc.replace_substring(text, ",", ".")
        try:
            text[:_TRIAL_CAST_ROW_COUNT].cast(pa.float64())
            values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        return pd.Series(values, column.index, name=column.name)

    def _parse_distinct_cells(
        self, distinct_cells: pd.Index, column_name: object
    ) -> tuple[pd.Series, str]:
        """Parse each distinct cell of a column as a number.

        Returns
        -------
        values : Series indexed by `distinct_cells`
            NaN where a cell is not a number, or lacks `unit`.
        unit
            The unit that the majority of the cells carry, or "".
        """
        values = np.array([_convert_typed_cell(cell) for cell in distinct_cells], float)
        texts = [str(cell) for cell in distinct_cells[np.isnan(values)]]
        unit = _find_majority_unit(texts, len(distinct_cells))
        if unit:
            values[:] = np.nan
            quantities = [cells.split_quantity(str(cell)) for cell in distinct_cells]
            texts = [
                quantity.number if quantity and quantity.unit == unit else ""
                for quantity in quantities
            ]
        decimal_mark = self.decimal_mark or cells.infer_decimal_mark(texts, prefer_point=False)
        if decimal_mark is None:
            for text in texts:
                cells.require_unambiguous_number(text, column_name)
        values[np.isnan(values)] = [cells.parse_number(text, decimal_mark or ".") for text in texts]
        return pd.Series(values, distinct_cells), unit

    def _normalize_cells(self, column: pd.Series) -> pd.Series:
        """Normalize the text cells, and set those that are missing in any column to None."""
        user_tokens = {token.casefold() for token in self.missing_tokens}
        missing_tokens = cells.SPREADSHEET_ERRORS | user_tokens | {""}
        try:
            codes, levels = unwrap_singletons(column).factorize()
            distinct_cells = levels.tolist()
        except TypeError, pa.ArrowException:
            raise InputError(
                f"Column {column.name!r} contains lists or invalid text. Correct it, or omit it "
                "with --exclude."
            ) from None
        # The extra last element is selected by the code -1, which marks a missing cell.
        normalized = np.full(len(distinct_cells) + 1, None)
        for code, cell in enumerate(distinct_cells):
            if isinstance(cell, _VALUE_TYPES) and not isinstance(cell, bool):
                normalized[code] = cell
                continue
            text = cells.normalize_text(cells.format_cell(cell))
            if text.casefold() not in missing_tokens:
                normalized[code] = text
        return pd.Series(normalized[codes], column.index, object, column.name)

    def _parse_categorical(self, column: pd.Series) -> pd.Series:
        """Convert normalized cells to categories, merging rare spellings into the common one.

        In a column of booleans, all spellings are merged regardless of their frequency.
        """
        column = column.map(cells.format_cell, na_action="ignore")
        counts = column.value_counts()
        is_boolean = all(
            cells.fold_text(level) in _BOOLEAN_VALUES or cells.is_missing(level)
            for level in counts.index
        )
        # `counts` is in descending order, so the first spelling of a key is the most common.
        common_spellings: dict[str, tuple[str, int]] = {}
        replacements = {}
        for level, count in counts.items():
            key = cells.fold_text(level)
            common_level, common_count = common_spellings.setdefault(key, (level, count))
            is_typo = count <= max(1, MAX_TYPO_FRACTION * common_count) < common_count
            is_merged = is_typo or is_boolean
            replacements[level] = common_level if is_merged else level
            if level != common_level:
                outcome = "was read as" if is_merged else "was kept apart from"
                self.notes.append(
                    f"In column {column.name!r}, {level!r} {outcome} {common_level!r}."
                )
            if level.casefold() in cells.NULL_TOKENS - {"none"}:
                self.notes.append(
                    f"In column {column.name!r}, {level!r} was read as a level. "
                    "If it marks a missing value, name it with --missing."
                )
        levels = sorted(set(replacements.values()), key=lambda level: (level.casefold(), level))
        return column.map(replacements).astype(pd.CategoricalDtype(levels))


def _convert_typed_cell(cell: object) -> float | None:
    """Return a typed number, or a time or duration in seconds, or None for any other cell."""
    if isinstance(cell, Real | Decimal):
        return float(cell)
    if isinstance(cell, datetime.time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if isinstance(cell, datetime.timedelta) or _DURATION_PATTERN.fullmatch(str(cell)):
        return float(pd.to_timedelta(cell, errors="coerce").total_seconds())
    return None


def _find_majority_unit(texts: list[str], cell_count: int) -> str:
    """Return the unit of the first text if over half of `cell_count` cells have it, else ""."""
    first_quantity = cells.split_quantity(texts[0]) if texts else None
    if first_quantity is None:
        return ""
    units = [quantity.unit for quantity in map(cells.split_quantity, texts) if quantity]
    return first_quantity.unit if 2 * units.count(first_quantity.unit) > cell_count else ""


def _is_numeric_with_typos(word_counts: pd.Series, number_count: int, cell_count: int) -> bool:
    """Return whether the words in a column are errors among numbers, and not levels.

    Parameters
    ----------
    word_counts
        Frequency of each cell text that did not parse as a number.
    number_count
        Number of distinct numbers in the column.
    cell_count
        Number of cells that are not missing.
    """
    has_many_numbers = number_count > max(MAX_NUMERIC_LEVELS, len(word_counts))
    max_typo_count = max(1, MAX_TYPO_FRACTION * cell_count)
    has_rare_words = number_count > 0 and word_counts.sum() <= max_typo_count
    has_other_decimal_mark = all(map(cells.is_number, word_counts.index))
    return has_many_numbers or has_rare_words or has_other_decimal_mark


def _reject_mixed_units(words: pd.Index, column_name: object) -> None:
    """Raise `InputError` if `words` are all quantities, and too many to be levels."""
    if len(words) <= MAX_NUMERIC_LEVELS:
        return
    example_by_unit = {}
    for word in words:
        quantity = cells.split_quantity(word)
        if quantity is None:
            return
        example_by_unit[quantity.unit] = word
    examples = " and ".join(map(repr, list(example_by_unit.values())[:2]))
    raise InputError(
        f"Column {column_name!r} contains numbers in several units, such as {examples}. "
        "Convert them to one unit."
    )


def _parse_dates(column: pd.Series, distinct_cells: pd.Index) -> pd.Series | None:
    """Parse `column` as UTC dates, or return None if it does not contain dates.

    Raise `InputError` if a few cells are invalid. `distinct_cells` are the distinct cells of
    `column` that are not missing.
    """
    dates = parse_date_cells(distinct_cells, column.name)
    if dates.empty:
        return None
    invalid_cells = distinct_cells[~distinct_cells.isin(dates.index)]
    if invalid_cells.empty:
        return pd.to_datetime(column.map(dates), utc=True)
    max_fraction = 0.5 if len(dates) > MAX_NUMERIC_LEVELS else MAX_TYPO_FRACTION
    if len(invalid_cells) < max_fraction * len(distinct_cells):
        invalid_counts = column[column.isin(invalid_cells)].map(str).value_counts()
        raise _build_invalid_cell_error(column, invalid_counts, "a date like the others")
    return None


def _build_invalid_cell_error(
    column: pd.Series, word_counts: pd.Series, expected: str = "a number"
) -> InputError:
    """Return an error that the first cell in the index of `word_counts` is not as `expected`."""
    row_number = column.index[column.map(str).isin(word_counts.index)][0]
    word = str(column[row_number])
    invalid_count = int(word_counts.sum())
    location = f"Column {column.name!r} contains {word!r} in row {row_number}"
    total = f" ({invalid_count} such cells in all)" if invalid_count > 1 else ""
    if expected == "a number" and cells.is_number(word):
        return InputError(
            f"{location}{total}, whose decimal mark differs from that of the other numbers. "
            "Use one mark throughout, or choose it with --decimal."
        )
    return InputError(
        f"{location}, which is not {expected}{total}. Correct it, or pass it to --missing if it "
        "marks a missing value. If the column is a categorical input, pass --kind NAME=categorical."
    )

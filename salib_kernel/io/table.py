"""The columns of a file, before they are assigned the roles of inputs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.errors import InputError, require_distinct_names
from salib_kernel.io.cells import format_cell, is_missing, parse_ungrouped_number
from salib_kernel.io.columns import ColumnParser
from salib_kernel.io.summary_rows import count_data_rows

# Rows of an unnamed first column that are checked for fractions, which row labels do not have.
_LABEL_SAMPLE_ROW_COUNT = 100


@dataclass(frozen=True, eq=False)
class FileTable:
    """The unparsed content of a file.

    A column is parsed only on request, so an invalid value in an unused column is harmless.

    Attributes
    ----------
    cells
        The columns, indexed by the row numbers of the file.
    parser
        Parses the columns, and collects the notes.
    has_names
        Whether the file names its columns. If not, they are x1, x2, ...
    fields
        Variables that are not columns. Their first dimension indexes the rows.
    row_labels
        Run identifiers that the file stores outside its columns.
    blank_rows
        Row numbers of the empty rows.
    has_tentative_names
        Whether the names come from a comment or are numbers, and so may not be a header.
    known_outputs
        Columns that the file format identifies as outputs.
    """

    cells: pd.DataFrame
    parser: ColumnParser
    has_names: bool = True
    fields: dict[str, xr.DataArray] = field(default_factory=dict)
    row_labels: pd.Index | None = None
    blank_rows: Sequence[int] = ()
    has_tentative_names: bool = False
    known_outputs: Sequence[str] = ()

    @classmethod
    def from_cells(
        cls,
        cells: pd.DataFrame,
        names: Sequence[str],
        parser: ColumnParser,
        *,
        has_tentative_names: bool,
    ) -> Self:
        """Name the columns, and remove blank rows, annotations, statistics and row labels.

        Parameters
        ----------
        cells : shape (n, column_count)
            The rows below the header, indexed by row number.
        names : length column_count
            The header, with "" for a column without a name.
        parser, has_tentative_names
            See the attributes of the class.
        """
        is_filled = pd.DataFrame({j: _is_filled(cells.iloc[:, j]) for j in range(len(names))})
        has_names = any(names)
        if has_names:
            column_indices = [
                j for j, name in enumerate(names) if name or is_filled[j].mean() > 0.5
            ]
        else:
            # Only position identifies these columns, so an empty one is kept unless it is last.
            last_index = max(is_filled.columns[is_filled.any()], default=-1)
            column_indices = list(range(last_index + 1))
        is_row_filled = is_filled[column_indices].any(axis=1)
        cells = cells.iloc[:, column_indices].loc[is_row_filled]
        if cells.empty:
            raise InputError("The file has no rows of data.")

        cells.columns = [names[j] or f"x{number}" for number, j in enumerate(column_indices, 1)]
        require_distinct_names(cells.columns, "The header")

        run_count = count_data_rows(cells, parser.decimal_mark)
        if run_count < len(cells):
            parser.notes.append(
                f"Skipped row {cells.index[run_count]} and any below it, as statistics of the runs."
            )
            cells = cells.iloc[:run_count]

        row_labels = None
        is_first_unnamed = has_names and names[column_indices[0]] in ("", "Unnamed: 0")
        if is_first_unnamed and _are_row_labels(cells.iloc[:, 0]):
            parser.notes.append("The first column has no name and was read as row labels.")
            row_labels = pd.Index(cells.iloc[:, 0]).rename(None)
            cells = cells.iloc[:, 1:]
        return cls(
            cells,
            parser,
            has_names=has_names,
            row_labels=row_labels,
            blank_rows=is_row_filled.index[~is_row_filled].tolist(),
            has_tentative_names=has_tentative_names,
        )

    @property
    def names(self) -> list[str]:
        """The names of the columns, followed by those of the fields."""
        return [*self.cells.columns, *self.fields]

    @property
    def notes(self) -> list[str]:
        """The distinct assumptions about the file, and about the columns parsed so far."""
        return list(dict.fromkeys(self.parser.notes))

    def add_note(self, note: str) -> None:
        """Record an assumption about the file."""
        self.parser.notes.append(note)

    def rename_columns(self, names: Sequence[str]) -> Self:
        """Return a copy whose columns have the given `names`."""
        return replace(self, cells=self.cells.set_axis(names, axis=1))

    def promote_numeric_header(
        self, requested_names: Sequence[str], expected_run_count: int | None = None
    ) -> Self:
        """Use a first row of numbers, such as years or times, as the header if it is one.

        The row must number the columns from 0, or resemble a coordinate while the next row does
        not. It must also contain one of `requested_names`, or be the one row in excess of
        `expected_run_count`. Otherwise the table is returned unchanged.
        """
        if self.has_names or len(self.cells) < 2:
            return self
        first_row = _format_row(self.cells.iloc[0])
        second_row = _format_row(self.cells.iloc[1])
        # The row counts without and with the blank rows.
        row_counts = (len(self.cells), self.cells.index[-1] - self.cells.index[0] + 1)
        has_excess_row = expected_run_count is not None and expected_run_count + 1 in row_counts
        if not (has_excess_row or any(name in first_row for name in requested_names)):
            return self
        is_column_counter = first_row == [str(index) for index in range(len(first_row))]
        if not (
            is_column_counter or (_is_coordinate(first_row) and not _is_coordinate(second_row))
        ):
            return self
        self.add_note(f"The numbers in row {self.cells.index[0]} were read as names.")
        table = self.from_cells(
            self.cells.iloc[1:], first_row, self.parser, has_tentative_names=True
        )
        return replace(table, blank_rows=self.blank_rows)

    def is_column_empty(self, name: str) -> bool:
        """Return whether the column contains only blanks and at most one missing-value token."""
        column = self.cells[name].dropna()
        first_cell = column.iloc[0] if len(column) else ""
        if not (isinstance(first_cell, str) and is_missing(first_cell)):
            return False
        # Two different tokens, such as "None" and "NA", may be levels.
        return column[_is_filled(column)].nunique() <= 1 and all(map(is_missing, column.unique()))

    def parse_inputs(
        self, names: Sequence[str], kinds: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """Parse the named columns as numbers or categories, given their declared `kinds`."""
        kinds = kinds or {}
        return pd.DataFrame(
            {name: self.parser.parse_input(self.cells[name], kinds.get(name)) for name in names}
        )

    def parse_outputs(self, names: Sequence[str]) -> pd.DataFrame:
        """Parse the named columns as floats."""
        return pd.DataFrame({name: self.parser.parse_output(self.cells[name]) for name in names})

    def parse_output_field(self, name: str) -> xr.DataArray:
        """Return the named field, with NaN for the user-supplied missing-value codes."""
        array = self.fields[name]
        return array.copy(data=self.parser.mask_missing_codes(array.values))


def _is_filled(column: pd.Series) -> pd.Series:
    """Return a mask of the cells that are neither null nor blank."""
    if isinstance(column.dtype, pd.StringDtype):
        return (column.str.strip().fillna("") != "").astype(bool)
    return column.notna()


def _format_row(row: pd.Series) -> list[str]:
    """Return the cells of `row` as stripped text, with "" for a null cell."""
    return ["" if pd.isna(cell) else format_cell(cell).strip() for cell in row]


def _is_coordinate(row: list[str]) -> bool:
    """Return whether `row` increases in integers or equal steps. Its first cell may be blank."""
    cells = row if row[0] else row[1:]
    numbers = np.array([parse_ungrouped_number(cell) for cell in cells], float)
    steps = np.diff(numbers)
    is_evenly_spaced = steps.size > 1 and np.allclose(steps, steps[0], atol=0)
    is_increasing = numbers.size > 0 and (steps > 0).all()
    return bool(is_increasing and (is_evenly_spaced or (numbers % 1 == 0).all()))


def _are_row_labels(column: pd.Series) -> bool:
    """Return whether the cells are distinct, and the first ones include no fraction."""
    sample = column.head(_LABEL_SAMPLE_ROW_COUNT).astype(str)
    numbers = pd.to_numeric(sample, errors="coerce").dropna()
    return column.is_unique and bool((numbers % 1 == 0).all())

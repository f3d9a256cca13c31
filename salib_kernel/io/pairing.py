"""Pair the row numbers of a file of outputs with those of a file of inputs."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salib_kernel.data.row_labels import RowLabels, are_run_numbers, has_fractions, normalize_labels
from salib_kernel.data.row_matching import match_rows, require_original_numbers, require_same_order
from salib_kernel.errors import InputError
from salib_kernel.io.columns import ColumnParser
from salib_kernel.io.options import SelectionOptions
from salib_kernel.io.table import FileTable
from salib_kernel.io.tool_formats import PEST_RUN_COLUMN


class PairedRows(NamedTuple):
    """The row numbers of each run in the two files.

    Attributes
    ----------
    input_rows, output_rows : shape (n,)
        A row number that is not in the table marks a failed run.
    key
        The labels of the input table by which the rows were matched. Empty for position.
    """

    input_rows: np.ndarray
    output_rows: np.ndarray
    key: Sequence[pd.Index] = ()


def pair_rows(
    input_table: FileTable,
    output_table: FileTable,
    output_names: Collection[str],
    step_name: str | None,
    options: SelectionOptions,
) -> PairedRows:
    """Pair the rows by their labels if both tables have any, and otherwise by position.

    Parameters
    ----------
    input_table, output_table
        The two tables.
    output_names
        The selected outputs, which are never used as labels.
    step_name
        The column of steps, if `output_table` has several rows per run.
    options
        Supplies the paths of the tables, for error messages.
    """
    inputs = _get_row_labels(input_table, options.input_file)
    outputs = _get_row_labels(output_table, options.output_file, [*output_names, step_name])
    if inputs.index is None and isinstance(outputs.index, pd.RangeIndex):
        outputs = replace(outputs, index=None)  # pandas stores it in every Parquet file.
    shared_names = inputs.columns.keys() & outputs.columns.keys()
    inputs = _parse_measurements(inputs, input_table.parser, shared_names)
    outputs = _parse_measurements(outputs, output_table.parser, shared_names)
    original_ids = outputs.columns.get(PEST_RUN_COLUMN)
    if original_ids is not None:
        name = inputs.identifiers[0].name if inputs.identifiers else None
        outputs = replace(outputs, index=pd.Index(original_ids).rename(name), columns={})

    match = match_rows(inputs, outputs, is_long_format=bool(step_name))
    if match is None:
        rows = _pair_by_position(input_table, output_table, options)
        if outputs.index is None and _has_leading_run_numbers(output_table, output_names):
            outputs = replace(outputs, index=pd.Index(output_table.cells.iloc[:, 0]))
        require_same_order(inputs, outputs)
        return rows
    if original_ids is None:
        require_original_numbers(match, inputs, outputs)
    input_rows = input_table.cells.index[match.input_rows].to_numpy()
    output_rows = np.full(input_rows.size, -1)
    output_rows[: len(output_table.cells)] = output_table.cells.index
    order = np.argsort(input_rows, kind="stable")
    return PairedRows(input_rows[order], output_rows[order], [pair.inputs for pair in match.key])


def find_label_names(table: FileTable) -> list[str]:
    """Return the identifier columns, and a first column of any name that could number the runs."""
    names = [labels.name for labels in _get_row_labels(table).identifiers]
    return names + table.names[:1] if _has_leading_run_numbers(table) else names


def _get_row_labels(
    table: FileTable, path: Path | None = None, excluded_names: Sequence[str | None] = ()
) -> RowLabels:
    """Return the labels of `table`, without the columns `excluded_names`."""
    columns = dict(table.cells.drop(columns=list(excluded_names), errors="ignore"))
    return RowLabels(str(path), table.row_labels, columns, is_file=True)


def _parse_measurements(labels: RowLabels, parser: ColumnParser, names: Iterable[Any]) -> RowLabels:
    """Parse the columns `names` if they hold dates or fractions, whose spelling may differ."""
    columns = dict(labels.columns)
    for name in names:
        with suppress(InputError):
            values = replace(parser, notes=[]).parse_values(columns[name])
            if values.dtype.kind == "M":
                columns[name] = pd.to_datetime(values, utc=True)
            elif has_fractions(pd.Index(values)):
                columns[name] = values
    return replace(labels, columns=columns)


def _has_leading_run_numbers(table: FileTable, excluded_names: Collection[str] = ()) -> bool:
    """Return whether the first of several named columns holds run numbers, and is not excluded."""
    if not (table.has_names and len(table.names) > 1 and len(table.cells.columns)):
        return False
    column = table.cells.iloc[:, 0]
    return column.name not in excluded_names and are_run_numbers(normalize_labels(column))


def _pair_by_position(
    input_table: FileTable, output_table: FileTable, options: SelectionOptions
) -> PairedRows:
    """Match the rows in order. A blank row is a failed run if that makes the files agree."""
    input_rows = input_table.cells.index.to_numpy()
    output_rows = output_table.cells.index.to_numpy()
    all_input_rows = np.union1d(input_rows, input_table.blank_rows).astype(int)
    all_output_rows = np.union1d(output_rows, output_table.blank_rows).astype(int)
    # A span counts the rows, blank or not, up to the last one that is not blank.
    input_span = int(np.searchsorted(all_input_rows, input_rows[-1])) + 1
    output_span = int(np.searchsorted(all_output_rows, output_rows[-1])) + 1
    has_blanks_in_both = input_span > input_rows.size and output_span > output_rows.size
    if input_rows.size == output_rows.size and not has_blanks_in_both:
        return PairedRows(input_rows, output_rows)

    span = max(input_span, output_span)
    if min(all_input_rows.size, all_output_rows.size) >= span:
        all_input_rows = all_input_rows[:span]
        all_output_rows = all_output_rows[:span]
        is_run = np.isin(all_input_rows, input_rows) | np.isin(all_output_rows, output_rows)
        return PairedRows(all_input_rows[is_run], all_output_rows[is_run])

    detail = " Both have blank rows, at different positions." if has_blanks_in_both else ""
    raise InputError(
        f"{options.input_file} has {input_rows.size} runs, but {options.output_file} has "
        f"{output_rows.size}.{detail} Give both files one row per run, with nan for a failed run, "
        "or add run identifiers to both."
    )

"""Read the runs from one table or a pair of tables, and locate the outputs of each run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from salib_kernel.errors import InputError
from salib_kernel.io.formats import read_table
from salib_kernel.io.names import find_all_names, find_names, format_name_list, has_match
from salib_kernel.io.options import SelectionOptions
from salib_kernel.io.pairing import PairedRows, find_label_names, pair_rows
from salib_kernel.io.table import FileTable
from salib_kernel.io.tool_formats import find_metadata_columns
from salib_kernel.io.writers import RESULT_SUFFIXES


@dataclass(frozen=True, eq=False)
class SourceTables:
    """The tables that hold the runs.

    Attributes
    ----------
    input_table, output_table
        The same object if the runs are in one file.
    output_names
        The selected columns or fields of `output_table`.
    step_name
        The column of steps, if `output_table` has one row per run and step.
    rows
        The row numbers of each run in the two tables.
    """

    input_table: FileTable
    output_table: FileTable
    output_names: list[str]
    step_name: str | None
    rows: PairedRows


def read_source_tables(options: SelectionOptions, declared: Mapping[str, Any]) -> SourceTables:
    """Read the files in `options`. The problem `declared` may name the columns of the inputs."""
    table = read_table(options.input_file, options.read_options)
    if options.output_file is not None:
        return _join_output_file(table, options.output_file, options, declared)
    table = table.promote_numeric_header(options.output_patterns)
    table = _apply_default_names(table, "x", [*options.output_patterns, *declared.get("names", [])])
    output_names = _find_outputs(table, options.output_patterns)
    step_name = _find_step_column(table, options.step_pattern, output_names)
    row_numbers = table.cells.index.to_numpy()
    return SourceTables(table, table, output_names, step_name, PairedRows(row_numbers, row_numbers))


def _join_output_file(
    input_table: FileTable, path: Path, options: SelectionOptions, declared: Mapping[str, Any]
) -> SourceTables:
    """Read the outputs from `path`, and match their rows to those of `input_table`."""
    read_options = options.read_options
    # One column with decimal commas resembles two columns, so the inputs decide the mark.
    if input_table.parser.decimal_mark == ",":
        read_options = replace(read_options, decimal=",")
    output_table = read_table(path, read_options)

    output_patterns = options.output_patterns
    output_table = output_table.promote_numeric_header(output_patterns, len(input_table.cells))
    output_table = _apply_default_names(output_table, "y", output_patterns)
    input_patterns = options.input_patterns
    input_table = input_table.promote_numeric_header(input_patterns, len(output_table.cells))
    input_table = _apply_default_names(input_table, "x", declared.get("names", input_patterns))
    input_table = _apply_declared_names(input_table, declared.get("names", []), options)

    output_names = find_all_names(output_patterns, output_table.names)
    step_name = _find_step_column(output_table, options.step_pattern, output_names)
    if not output_names:
        output_names = _find_default_outputs(output_table, input_table, step_name, options)
    rows = pair_rows(input_table, output_table, output_names, step_name, options)
    if rows.key:
        key_names = [labels.name for labels in rows.key]
        description = "their labels" if None in key_names else format_name_list(key_names)
        note = f"The runs were matched by {description}."
        failed_count = (rows.output_rows < 0).sum()
        if failed_count:
            note += f" {path} lacks {failed_count} of them, which count as failed."
        output_table.add_note(note)
    return SourceTables(input_table, output_table, output_names, step_name, rows)


def _apply_default_names(
    table: FileTable, prefix: Literal["x", "y"], patterns: Sequence[str]
) -> FileTable:
    """Name the columns `prefix` + 1, 2, ..., unless the table has usable names.

    Tentative names are kept if one of `patterns` matches them. Names from a comment are also kept
    if nothing contradicts them: a pattern that matches a default name, or one pattern per input.
    """
    if table.fields or (table.has_names and not table.has_tentative_names):
        return table
    if table.has_names and any(has_match(pattern, table.names) for pattern in patterns):
        return table
    default_names = [f"{prefix}{index + 1}" for index in range(len(table.cells.columns))]
    are_names_from_comment = table.has_names and not all(map(str.isdigit, table.names))
    if are_names_from_comment:
        is_positional = prefix == "x" and len(patterns) == len(default_names)
        if not (is_positional or any(has_match(pattern, default_names) for pattern in patterns)):
            return table
        table.add_note(f"The comment {' '.join(table.names)!r} was not taken as names.")
    return replace(table.rename_columns(default_names), has_names=False)


def _apply_declared_names(
    table: FileTable, declared_names: Sequence[str], options: SelectionOptions
) -> FileTable:
    """Give the columns of an input table without a header the `declared_names`, in order."""
    if table.has_names or not declared_names:
        return table
    if len(table.names) != len(declared_names):
        raise InputError(
            f"{options.declaration_source} lists {len(declared_names)} parameters, but "
            f"{options.input_file} has {len(table.names)} columns. Give one for each."
        )
    return table.rename_columns(declared_names)


def _find_outputs(table: FileTable, patterns: Sequence[str]) -> list[str]:
    """Return the names that match `patterns`, or raise `InputError` with the likely cause."""
    hint = ""
    if not table.has_names:
        hint = " ".join([" No header was found, so they are numbered.", *table.notes])
    elif len(table.names) == 1:
        hint = " To get more than one, check the --delimiter and the quotation marks."
    if not patterns:
        raise InputError(
            "Select the output column with --output. "
            f"The columns are {format_name_list(table.names)}.{hint}"
        )
    try:
        return find_all_names(patterns, table.names)
    except InputError as error:
        if any(pattern.lower().endswith((*RESULT_SUFFIXES, ".html")) for pattern in patterns):
            hint += " To write a file, use --save or --report."
        raise InputError(f"{error}{hint}") from None


def _find_step_column(table: FileTable, pattern: str | None, output_names: list[str]) -> str | None:
    """Return the name that `pattern` matches, or None if there is no pattern."""
    if not pattern:
        return None
    step_name = find_names(pattern, table.names)[0]
    if step_name in output_names or table.fields:
        raise InputError(
            "--along must name a column that is not an output, in a table with one row per run "
            f"and step, got {pattern!r}."
        )
    return step_name


def _find_default_outputs(
    output_table: FileTable,
    input_table: FileTable,
    step_name: str | None,
    options: SelectionOptions,
) -> list[str]:
    """Return the name at `options.output_index`, or else the first or all possible outputs."""
    non_outputs = {step_name, *find_metadata_columns(output_table), *find_label_names(output_table)}
    candidates = [name for name in output_table.names if name not in non_outputs]
    if options.output_index is None and candidates:
        names = [name for name in candidates if name not in input_table.names] or candidates
        return names if options.selects_all_outputs else names[:1]

    index = options.output_index or 0
    column_count = len(output_table.names)
    if not -column_count <= index < column_count:
        raise InputError(
            f"-c is {options.output_index}, but the columns of {options.output_file} are numbered "
            f"0 to {column_count - 1}."
        )
    name = output_table.names[index]
    if name not in candidates:
        raise InputError(
            f"Column {index} of {options.output_file} is {name!r}, which labels the runs. Select "
            "the output with --output."
        )
    return [name]

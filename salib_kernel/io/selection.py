"""Select the X, Y and problem of an analysis from files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.row_labels import has_fractions
from salib_kernel.data.structural_missing import fill_unset_options
from salib_kernel.data.variables import has_identifier_name
from salib_kernel.errors import InputError
from salib_kernel.io import tool_formats
from salib_kernel.io.long_format import pivot_long_table
from salib_kernel.io.names import find_all_names, find_names, format_name_list, has_match
from salib_kernel.io.options import SelectionOptions
from salib_kernel.io.parameters import read_parameters
from salib_kernel.io.problem import build_problem
from salib_kernel.io.sources import SourceTables, read_source_tables
from salib_kernel.io.table import FileTable
from salib_kernel.io.typed_columns import expand_matrix_columns
from salib_kernel.runtime import show_progress


@dataclass(frozen=True, eq=False)
class SelectedRuns:
    """The arguments of an analysis, as read from files.

    Attributes
    ----------
    X : shape (n, input_count)
        The inputs, followed by the column of weights if there is one.
    Y
        The outputs: a frame of n rows, or a Dataset of series or fields.
    problem
        The declarations for the inputs.
    notes
        The assumptions that were made in reading the files.
    date_columns
        The columns that were converted from dates to days since 1970.
    """

    X: pd.DataFrame
    Y: pd.DataFrame | xr.Dataset
    problem: dict[str, Any]
    notes: list[str]
    date_columns: set[str]

    @property
    def output_names(self) -> list[str]:
        """The names of the columns or variables of `Y`."""
        return list(map(str, self.Y))


@show_progress()
def select_runs(
    options: SelectionOptions, recorded_problem: Mapping[str, Any] | None = None
) -> SelectedRuns:
    """Read the files, assign the columns their roles, and parse the columns that are used.

    Parameters
    ----------
    options
        The files and the roles of their columns.
    recorded_problem
        The "names" and "kinds" that a saved result records, used instead of a parameter file.
    """
    declared = recorded_problem or {}
    notes: list[str] = []
    if options.parameter_file:
        declared, notes = read_parameters(options.parameter_file, options.read_options.encoding)
    sources = read_source_tables(options, declared)

    non_inputs = _find_non_inputs(sources, options)
    weight_name = find_weight_column(options, sources.input_table.names)
    weight_names = [] if weight_name is None else [weight_name]
    table, input_names, declared = _select_inputs(
        sources.input_table, [*non_inputs, *weight_names], declared, options
    )
    kinds = build_problem(declared, input_names, options).get("kinds")
    X = table.parse_inputs([*input_names, *weight_names], kinds)
    if tool_formats.is_optuna(table):
        X, filled_names = fill_unset_options(X, ~tool_formats.find_failed_rows(table).to_numpy())
        if filled_names:
            notes.append(
                f"Blanks in {format_name_list(filled_names)} are settings that were None, or not "
                "in use."
            )

    X = X.reindex(sources.rows.input_rows)
    Y = _parse_outputs(sources.output_table, sources.output_names, sources.rows.output_rows)
    if isinstance(Y, xr.Dataset):
        # The name of the index tells the analysis which dimension of Y indexes the runs.
        X = X.rename_axis(Y[sources.output_names[0]].dims[0])
    elif sources.step_name:
        X, Y = _pivot_steps(X, Y, sources, options)
    else:
        Y = Y.set_axis(X.index)

    # Pivoting may have dropped inputs, so the problem is built again.
    problem = build_problem(declared, [name for name in X if name != weight_name], options)
    notes = list(dict.fromkeys([*notes, *table.notes, *sources.output_table.notes]))
    return SelectedRuns(X, Y, problem, notes, table.parser.date_columns)


def find_weight_column(options: SelectionOptions, names: Sequence[str]) -> str | None:
    """Return the one name that `options.weights_pattern` matches, or None if it is not given."""
    if not options.weights_pattern:
        return None
    matches = find_names(options.weights_pattern, names)
    if len(matches) > 1 or matches[0] in (*options.input_patterns, *options.output_patterns):
        raise InputError(
            "--weights must name one column that is neither an input nor an output, got "
            f"{options.weights_pattern!r}."
        )
    return matches[0]


def _find_non_inputs(sources: SourceTables, options: SelectionOptions) -> list[str]:
    """Return the columns of the input table that are outputs, steps or run identifiers."""
    if options.output_file is None:
        return list(filter(None, [*sources.output_names, sources.step_name]))
    if options.has_explicit_inputs:
        return []
    input_cells = sources.input_table.cells
    output_cells = sources.output_table.cells
    shared_names = [name for name in input_cells if name in output_cells]
    non_inputs = [
        name
        for name in shared_names
        if name in sources.output_names and input_cells[name].equals(output_cells[name])
    ]
    # The rows may also have been matched by inputs that both files contain.
    key = sources.rows.key
    are_leading = shared_names == sources.input_table.names[: len(shared_names)]
    are_leading_labels = are_leading and not any(map(has_fractions, key))
    return non_inputs + [
        labels.name
        for labels in key
        if has_identifier_name(labels.name, is_distinct=True)
        or (are_leading_labels and labels.name in shared_names and labels.is_unique)
    ]


def _select_inputs(
    table: FileTable, non_inputs: list[str], declared: Mapping[str, Any], options: SelectionOptions
) -> tuple[FileTable, list[str], dict[str, Any]]:
    """Select the inputs: those in `options`, or else the declared ones, or else the default ones.

    Returns
    -------
    table
        `table`, with the selected matrices expanded to columns.
    input_names
        The selected columns.
    declared
        `declared`, with its names spelled as in `table`.
    """
    table, requested_names = _expand_requested_inputs(table, options.input_patterns)
    for name in non_inputs:
        if name in options.input_patterns:
            raise InputError(f"{name!r} is given as both --input and --output. Choose one.")
    if declared:
        table = _expand_declared_matrices(table, declared.get("names", ()), non_inputs)
    declared = _resolve_declared_names(declared, table.names, options)

    excluded_names = {*non_inputs, *find_all_names(options.exclude_patterns, table.names)}
    by_names = []
    if options.by_pattern and has_match(options.by_pattern, table.names):
        by_names = find_names(options.by_pattern, table.names)
    explicit_names = requested_names or declared["names"]
    if not explicit_names:
        table, excluded_names = _apply_default_exclusions(
            table, excluded_names, non_inputs, by_names
        )
    candidates = list(explicit_names or table.cells.columns)
    candidates += [name for name in by_names if name in table.cells]

    input_names = []
    for name in dict.fromkeys(candidates):
        if name in excluded_names:
            continue
        if not table.is_column_empty(name):
            input_names.append(name)
        elif explicit_names:
            raise InputError(f"Input {name!r} has no values. Fill in the column, or omit it.")
        else:
            table.add_note(f"Column {name!r} has no values and was excluded.")
    if not input_names:
        raise InputError(
            "No column remains to use as an input. The columns are "
            f"{format_name_list(table.names)}. Select the inputs with --input, or check the "
            "--delimiter."
        )
    return table, input_names, declared


def _expand_requested_inputs(
    table: FileTable, patterns: Sequence[str]
) -> tuple[FileTable, list[str]]:
    """Expand the fields that match `patterns`. Return the table and all the matching columns."""
    column_names = []
    for name in find_all_names(patterns, table.names):
        if name in table.fields:
            table, expanded_names = expand_matrix_columns(table, name)
            column_names.extend(expanded_names)
        else:
            column_names.append(name)
    return table, column_names


def _expand_declared_matrices(
    table: FileTable, declared_names: Collection[str], non_inputs: Collection[str]
) -> FileTable:
    """Expand each matrix that has a column among `declared_names`."""
    for name, field in table.fields.items():
        if field.ndim <= 2 and name not in non_inputs:
            expanded_table, column_names = expand_matrix_columns(table, name)
            if not set(column_names).isdisjoint(declared_names):
                table = expanded_table
    return table


def _resolve_declared_names(
    declared: Mapping[str, Any], table_names: Sequence[str], options: SelectionOptions
) -> dict[str, Any]:
    """Return a copy of `declared` whose lists of names use the spelling of the table."""
    resolved = dict(declared)
    try:
        for key in ("names", "mentioned_names"):
            resolved[key] = [find_names(name, table_names)[0] for name in declared.get(key, [])]
    except InputError as error:
        raise InputError(
            f"{options.declaration_source} does not match the table. {error}"
        ) from None
    return resolved


def _apply_default_exclusions(
    table: FileTable, excluded_names: set[str], non_inputs: list[str], required_names: list[str]
) -> tuple[FileTable, set[str]]:
    """Exclude metadata, further outputs and matrices, except for `required_names`.

    A single matrix is expanded instead if no other input remains. Return the table and the
    extended `excluded_names`.
    """
    matrix_names = [
        name
        for name, field in table.fields.items()
        if field.ndim == 2 and "/" not in name and name not in excluded_names
    ]
    if len(matrix_names) == 1 and excluded_names.issuperset(table.cells.columns):
        table, _ = expand_matrix_columns(table, matrix_names.pop())
    if tool_formats.has_custom_dakota_responses(table):
        table.add_note(
            "Dakota does not mark its first response. If any precede the output, --exclude them."
        )
    names_by_reason = {
        "record how the runs were made": tool_formats.find_metadata_columns(table),
        "the file shows to be outputs": tool_formats.find_output_columns(table, non_inputs),
        "have several values in each run": matrix_names,
    }
    for reason, names in names_by_reason.items():
        new_names = [
            name
            for name in dict.fromkeys(names)
            if name not in excluded_names and name not in required_names
        ]
        if new_names:
            table.add_note(
                f"Excluded {format_name_list(new_names)}, which {reason}. To choose the inputs "
                "yourself, use --input."
            )
            excluded_names = excluded_names.union(new_names)
    return table, excluded_names


def _parse_outputs(
    table: FileTable, names: list[str], row_numbers: np.ndarray
) -> pd.DataFrame | xr.Dataset:
    """Parse the outputs in `row_numbers`, with NaN for a row that is absent or marked as failed."""
    if any(name in table.fields for name in names):
        return _parse_output_fields(table, names, row_numbers)
    for name in names:
        if table.is_column_empty(name):
            raise InputError(
                f"Output {name!r} has no values. If it contains formulas, open and save the "
                "workbook to compute them."
            )
    is_failed = tool_formats.find_failed_rows(table)
    if is_failed.any():
        table.add_note(f"The table marks {is_failed.sum()} runs as not completed.")
    return table.parse_outputs(names)[~is_failed].reindex(row_numbers)


def _parse_output_fields(table: FileTable, names: list[str], row_numbers: np.ndarray) -> xr.Dataset:
    """Combine fields of one shape into a Dataset, with NaN for a row that is absent."""
    fields = {name: table.parse_output_field(name) for name in names if name in table.fields}
    shapes = {tuple(field.sizes.items()) for field in fields.values()}
    if len(fields) < len(names) or len(shapes) > 1:
        raise InputError(
            f"The outputs {format_name_list(names)} differ in shape. Analyze them separately."
        )
    run_dim = fields[names[0]].dims[0]
    outputs = xr.Dataset(fields, {run_dim: table.cells.index.to_numpy()})
    return outputs.reindex({run_dim: row_numbers}).drop_vars([run_dim])


def _pivot_steps(
    X: pd.DataFrame, Y: pd.DataFrame, sources: SourceTables, options: SelectionOptions
) -> tuple[pd.DataFrame, xr.Dataset]:
    """Convert one row per run and step to one row of inputs and one series per run."""
    table = sources.output_table
    steps = table.parser.parse_values(table.cells[sources.step_name])
    if sources.rows.key:
        identifiers = pd.DataFrame({"run": sources.rows.input_rows})
    else:
        names = [name for name in table.cells if has_identifier_name(name, is_distinct=True)]
        identifiers = table.cells[names].drop(columns=steps.name, errors="ignore")
    inputs, outputs = pivot_long_table(X, Y, steps.reindex(sources.rows.output_rows), identifiers)
    varying_names = [name for name in X if name not in inputs]
    if varying_names:
        if options.has_explicit_inputs:
            raise InputError(f"Input {varying_names[0]!r} changes within a run. Omit it.")
        table.add_note(f"Excluded {format_name_list(varying_names)}, which change within a run.")
    return inputs, outputs

"""``salib-kernel next``: print the inputs of the most informative further runs, as CSV."""

import argparse
import warnings

import pandas as pd

from salib_kernel.api.next_runs import next_runs
from salib_kernel.cli.messages import (
    print_data,
    print_message,
    print_notes,
    replace_options_with_flags,
)
from salib_kernel.cli.options import build_analysis_options, build_selection_options
from salib_kernel.data.dates import EPOCH, round_days
from salib_kernel.data.failure_codes import MAX_EXACT_INTEGER
from salib_kernel.errors import SensitivityWarning, format_names
from salib_kernel.io.selection import select_runs
from salib_kernel.io.writers import escape_formula, format_csv


def run_command(args: argparse.Namespace, argv: list[str]) -> None:
    """Run `next_runs` on the selected runs, and print the new rows."""
    selection = build_selection_options(args)
    runs = select_runs(selection)
    print_notes(runs.notes)
    options = build_analysis_options(args, selection, runs)
    with warnings.catch_warnings(
        record=True, action="always", category=SensitivityWarning
    ) as caught_warnings:
        batch = next_runs(runs.X, runs.Y, runs.problem, runs=args.runs, **options)
    for warning in caught_warnings:
        print_message("caution", replace_options_with_flags(str(warning.message)))

    for name in runs.date_columns.intersection(batch.columns):
        batch[name] = EPOCH + round_days(batch[name].to_numpy(), runs.X[name].to_numpy())
    escaped_texts = _find_escaped_texts(batch)
    if escaped_texts:
        print_message(
            "note",
            f"Prefixed an apostrophe to {format_names(escaped_texts)}, which a spreadsheet would "
            "evaluate as a formula.",
        )
    print_data(format_csv(batch.apply(_downcast_integers)))


def _find_escaped_texts(batch: pd.DataFrame) -> list[object]:
    """Return the column names and levels that `format_csv` prefixes with an apostrophe."""
    text_columns = batch.select_dtypes(exclude=["number", "datetime"])
    texts = [*batch.columns, *pd.unique(text_columns.to_numpy().ravel())]
    return [text for text in texts if escape_formula(text) != text]


def _downcast_integers(column: pd.Series) -> pd.Series:
    """Convert a float column of integers to int64, since a model may reject 3.0 as a count."""
    if column.dtype.kind != "f":
        return column
    # Every huge float is an integer, so it says nothing about the type of its column.
    is_integer = (column % 1 == 0) & (column.abs() < MAX_EXACT_INTEGER)
    return column.astype("int64") if is_integer.all() else column

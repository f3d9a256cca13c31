"""Save, report and print the result of ``analyze`` or ``decide``."""

import argparse
import hashlib
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from salib_kernel.cli.messages import print_data, print_message, replace_options_with_flags
from salib_kernel.cli.reading_flags import record_reading
from salib_kernel.io import save_result, to_csv, to_json
from salib_kernel.io.options import SelectionOptions
from salib_kernel.report import summarize, write_report
from salib_kernel.report.tables import list_caution_texts
from salib_kernel.results.cautions import read_cautions, serialize_cautions


def write_outputs(
    result: xr.Dataset,
    args: argparse.Namespace,
    argv: list[str],
    selection: SelectionOptions,
    *,
    notes: list[str],
    plot_data: tuple[Any, ...],
    title_prefix: str,
    test_runs: tuple[Any, Any] | None = None,
) -> None:
    """Write the files that `args` requests, and print `result` in the format `args.format`.

    Parameters
    ----------
    result
        The result of the analysis.
    args, argv
        The parsed and the raw command line.
    selection, notes
        The files that were read, and the assumptions made in reading them.
    plot_data
        The arguments of `write_report` that supply the runs: an emulator, or X, Y and problem.
    title_prefix
        The title of the report, up to the name of the file.
    test_runs
        The inputs and outputs in the file ``--test-runs``, for the report.
    """
    result = record_reading(result, args, selection, notes)
    # Text for people names flags in its remedies, while saved data keep the Python options.
    cautions = [
        replace(caution, remedy=replace_options_with_flags(caution.remedy))
        for caution in read_cautions(result)
    ]
    displayed_result = result.assign_attrs(serialize_cautions(cautions))

    # Files are written first, so that they exist even if the reader of a pipe closes it early.
    if args.save:
        save_result(result, args.save)
        print_message("saved", str(args.save))
    if args.report:
        record = {"Command": format_command(argv)}
        for path in (*selection.source_files, *([args.test_runs] if test_runs else [])):
            if path.is_file():
                record[f"SHA-256 of {path.name}"] = _hash_file(path)
        title = f"{title_prefix} {(selection.output_file or selection.input_file).name}"
        write_report(
            displayed_result,
            args.report,
            *plot_data,
            title=title,
            notes=notes,
            record=record,
            test_runs=test_runs,
        )
        print_message("saved", str(args.report))

    if args.format == "text":
        print(summarize(displayed_result))
        return
    for text in list_caution_texts(displayed_result):
        print_message("caution", text)
    print_data(to_json(result) if args.format == "json" else to_csv(result))


def format_command(argv: list[str]) -> str:
    """Return the shell command that repeats this invocation."""
    return shlex.join(["salib-kernel", *argv])


def _hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""``salib-kernel analyze``: estimate the sensitivity indices of a table of runs."""

import argparse
import sys
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import xarray as xr

from salib_kernel.api.distribution import distribution
from salib_kernel.api.emulator import create_emulator, get_fit_store
from salib_kernel.api.sobol import sobol
from salib_kernel.cli.arguments import DELTA_FLAGS, DELTA_METHODS
from salib_kernel.cli.messages import print_notes
from salib_kernel.cli.options import build_analysis_options, build_selection_options
from salib_kernel.cli.output import write_outputs
from salib_kernel.cli.output_paths import validate_output_paths
from salib_kernel.cli.where import WhereClause, build_ranges, parse_condition
from salib_kernel.errors import InputError
from salib_kernel.input_model.options import Options
from salib_kernel.io.names import find_all_names
from salib_kernel.io.options import SelectionOptions
from salib_kernel.io.selection import SelectedRuns, select_runs
from salib_kernel.report.display import summarize_test_runs
from salib_kernel.report.page import MAX_PLOTTED_OUTPUTS


def run_command(args: argparse.Namespace, argv: list[str]) -> None:
    """Analyze the selected runs, and write the result."""
    selection = build_selection_options(args)
    sources = [*selection.source_files, *filter(None, [args.test_runs])]
    validate_output_paths(args.save, args.report, sources=sources)
    _print_ignored_flags(args)

    comparisons = [*parse_condition(text) for text in args.where or ()]
    runs = select_runs(_add_condition_outputs(selection, comparisons))
    ranges = build_ranges(comparisons, runs.Y)
    reported_outputs = []
    if ranges:
        reported_outputs = find_all_names(selection.output_patterns, runs.output_names, "output")
        condition_outputs = [name for name in ranges if name not in reported_outputs]
        args = _add_placeholder_thresholds(args, runs, condition_outputs)
    print_notes(runs.notes)

    options = build_analysis_options(args, selection, runs) | {"where": ranges}
    test_runs = _read_test_runs(args.test_runs, selection, runs, options)
    result, plot_data = _run_analysis(
        runs, options, has_report=bool(args.report), has_test_runs=test_runs is not None
    )
    test_summary = ""
    if test_runs is not None:
        test_summary = summarize_test_runs(result, get_fit_store(*plot_data), test_runs)
    if ranges:
        result = result.sel(output=reported_outputs)
    write_outputs(
        result,
        args,
        argv,
        selection,
        notes=runs.notes,
        plot_data=plot_data,
        title_prefix="Sensitivity audit of",
        test_runs=test_runs,
    )
    if test_summary:
        print(f"\n{test_summary}", file=sys.stdout if args.format == "text" else sys.stderr)


def _read_test_runs(
    path: Path | None, selection: SelectionOptions, runs: SelectedRuns, options: dict[str, Any]
) -> tuple[Any, Any] | None:
    """Read the inputs and the outputs of `runs` from the table at `path`, if there is one."""
    if path is None:
        return None
    if options["where"] or not _uses_surrogate(options):
        raise InputError(
            "--test-runs scores the surrogate of all the runs, so it cannot be used with --where, "
            "--method direct, --kernel or --bandwidth."
        )
    inputs = runs.X.drop(columns=options.get("weights", []))
    kinds = [None if dtype.kind in "iufb" else "categorical" for dtype in inputs.dtypes]
    test_selection = SelectionOptions(
        input_file=path,
        read_options=selection.read_options,
        output_patterns=runs.output_names,
        step_pattern=selection.step_pattern,
    )
    try:
        test_runs = select_runs(test_selection, {"names": list(inputs), "kinds": kinds})
    except InputError as error:
        raise InputError(f"--test-runs must have the columns that are analyzed. {error}") from None
    print_notes(f"In {path.name}: {note}" for note in test_runs.notes)
    return test_runs.X, test_runs.Y


def _uses_surrogate(options: dict[str, Any]) -> bool:
    has_kernel_options = "kernel" in options or "bandwidth" in options
    return options.get("method", "auto") == "auto" and not has_kernel_options


def _print_ignored_flags(args: argparse.Namespace) -> None:
    """Print a note for each given flag that only SALib's delta method uses."""
    ignored_flags = [f"--{name}" for name in DELTA_FLAGS if getattr(args, name) is not None]
    if args.method in DELTA_METHODS:
        ignored_flags.append(f"--method {args.method}")
    print_notes(
        f"{flag} belongs to SALib's delta method and has no effect here." for flag in ignored_flags
    )


def _add_condition_outputs(
    selection: SelectionOptions, comparisons: list[WhereClause]
) -> SelectionOptions:
    """Return `selection` with the columns that ``--where`` names as further outputs."""
    if not comparisons:
        return selection
    if not selection.output_patterns:
        raise InputError("--where requires --output, to select the column to analyze.")
    condition_patterns = [comparison.pattern for comparison in comparisons]
    return replace(selection, output_patterns=(*selection.output_patterns, *condition_patterns))


def _add_placeholder_thresholds(
    args: argparse.Namespace, runs: SelectedRuns, condition_outputs: list[str]
) -> argparse.Namespace:
    """Return `args` with the mean of each of `condition_outputs` added to --above or --below.

    Every output needs a threshold, although the result omits those that only state a condition.
    """
    flags = dict(vars(args))
    for name in ("above", "below"):
        if flags[name]:
            means = [f"{output}={float(runs.Y[output].mean())}" for output in condition_outputs]
            flags[name] = [*means, *flags[name]]
    return argparse.Namespace(**flags)


def _run_analysis(
    runs: SelectedRuns, options: dict[str, Any], *, has_report: bool, has_test_runs: bool
) -> tuple[xr.Dataset, tuple[Any, ...]]:
    """Run `distribution` if `options` has a quantile, and otherwise `sobol`.

    A report or a condition needs the fitted surrogates again, so an emulator then retains them,
    unless the method is direct or there are too many outputs. Test runs always need one.

    Returns
    -------
    result
        The result of the analysis.
    plot_data
        The arguments of `write_report` that supply the runs: the emulator, or X, Y and problem.
    """
    has_quantile = "quantile" in options
    output_count = sum(runs.Y[name].size for name in runs.Y) // len(runs.X)
    reuses_fit = has_report or bool(options["where"])
    keeps_fit = reuses_fit and _uses_surrogate(options) and output_count <= MAX_PLOTTED_OUTPUTS
    if not (keeps_fit or has_test_runs):
        analyze = distribution if has_quantile else sobol
        return analyze(runs.X, runs.Y, runs.problem, **options), (runs.X, runs.Y, runs.problem)

    fit_names = {field.name for field in fields(Options)}
    fit_options = {name: value for name, value in options.items() if name in fit_names}
    estimand_options = {name: value for name, value in options.items() if name not in fit_names}
    estimand_options.pop("seed", None)  # The result does not depend on it.
    emulator = create_emulator(runs.X, runs.Y, runs.problem, Options(**fit_options))
    if has_quantile:
        return emulator.distribution(**estimand_options), (emulator,)
    return emulator.sobol(**estimand_options), (emulator,)

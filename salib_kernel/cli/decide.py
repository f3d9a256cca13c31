"""``salib-kernel decide``: compare options, and compute the value of information."""

import argparse
from dataclasses import replace

from salib_kernel.api.value_of_information import value_of_information
from salib_kernel.cli.messages import print_notes
from salib_kernel.cli.options import build_analysis_options, build_selection_options
from salib_kernel.cli.output import write_outputs
from salib_kernel.cli.output_paths import validate_output_paths
from salib_kernel.errors import InputError, require_distinct_names
from salib_kernel.io.names import find_names
from salib_kernel.io.selection import select_runs


def run_command(args: argparse.Namespace, argv: list[str]) -> None:
    """Run `value_of_information` on the selected runs, and write the result."""
    selection = replace(build_selection_options(args), selects_all_outputs=True)
    validate_output_paths(args.save, args.report, sources=selection.source_files)
    runs = select_runs(selection)
    print_notes(runs.notes)
    has_option_dim = "option" in getattr(runs.Y, "dims", ())
    if args.by is None and len(runs.output_names) == 1 and not has_option_dim:
        raise InputError(
            "A decision needs at least two options, but only one column is selected. Select one "
            "column per option, as in --output keep,build. If each row is for one policy, name "
            "that input with --by."
        )

    group_names = [declaration.partition("=")[0] for declaration in selection.groups]
    sets = [_parse_set(declaration, [*runs.X.columns, *group_names]) for declaration in args.set]
    require_distinct_names((name for name, _ in sets), "--set")
    options = build_analysis_options(args, selection, runs)
    result = value_of_information(
        runs.X, runs.Y, runs.problem, sets=dict(sets) or None, minimize=args.minimize, **options
    )
    write_outputs(
        result,
        args,
        argv,
        selection,
        notes=runs.notes,
        plot_data=(runs.X, runs.Y, runs.problem),
        title_prefix="The choice in",
    )


def _parse_set(declaration: str, input_names: list[str]) -> tuple[str, list[str]]:
    """Parse ``SET=NAME,NAME`` to the name of the set and its members."""
    name, _, pattern = declaration.partition("=")
    if not (name and pattern):
        raise InputError(
            f"--set must name a set and its inputs, as in survey=a,b, got {declaration!r}."
        )
    return name, find_names(pattern, input_names, "input")

"""Convert parsed flags to the options of the readers and of the analysis functions."""

import argparse
import math
from typing import Any

from salib_kernel.cli.arguments import DELTA_METHODS
from salib_kernel.cli.messages import format_flag
from salib_kernel.errors import InputError, format_names
from salib_kernel.io.names import find_names
from salib_kernel.io.options import ReadOptions, SelectionOptions
from salib_kernel.io.problem import iter_assignments
from salib_kernel.io.selection import SelectedRuns, find_weight_column

type _Value = float | str

# Flags whose values are passed to the analysis function unchanged.
_FORWARDED_OPTIONS = (
    "max_order",
    "method",
    "law",
    "independent",
    "shapley",
    "nan_policy",
    "conf_level",
    "seed",
    "quantile",
)
# Options of `sobol` that `distribution` does not take.
_SOBOL_ONLY_OPTIONS = ("max_order", "method", "shapley", "kernel", "bandwidth")
_DECIMAL_MARKS = frozendict(point=".", comma=",")


def build_selection_options(args: argparse.Namespace) -> SelectionOptions:
    """Validate and convert the flags that select the files and their columns."""
    file_pair = (args.model_input_file, args.model_output_file)
    if args.table and (any(file_pair) or args.column is not None):
        raise InputError(
            f"Give either a table ({str(args.table)!r}) with --output, or -X, -Y and -c, not both."
        )
    if not args.table and not all(file_pair):
        raise InputError(
            "Give a table of runs, as in 'analyze runs.csv --output cost', or both -X and -Y."
        )
    if args.output and args.column is not None:
        raise InputError("-c and --output both select the output. Give only one of them.")
    read_options = ReadOptions(
        delimiter=args.delimiter,
        decimal=_DECIMAL_MARKS.get(args.decimal),
        encoding=args.encoding,
        sheet=args.sheet,
        header_row=args.header_row,
        missing=tuple(args.missing),
    )
    return SelectionOptions(
        input_file=args.table or args.model_input_file,
        output_file=args.model_output_file,
        parameter_file=args.paramfile,
        read_options=read_options,
        input_patterns=args.input,
        output_patterns=args.output,
        exclude_patterns=args.exclude,
        output_index=args.column,
        step_pattern=args.along,
        by_pattern=getattr(args, "by", None),
        weights_pattern=args.weights,
        kinds=args.kind,
        groups=args.group,
        correlations=args.corr,
    )


def build_analysis_options(
    args: argparse.Namespace, selection: SelectionOptions, runs: SelectedRuns
) -> dict[str, Any]:
    """Return the keyword arguments of the analysis function, with patterns resolved in `runs`.

    Flags that were not given are omitted, so that the function's own defaults apply.
    """
    flags = vars(args)
    input_names = list(runs.X.columns)
    options = {name: flags.get(name) for name in _FORWARDED_OPTIONS}
    if options["method"] in DELTA_METHODS:
        options["method"] = None
    if args.keep_codes:
        options["failure_codes"] = []
    for name in ("kernel", "bandwidth"):
        if flags.get(name):
            options[name] = _parse_per_name(flags[name], format_flag(name), input_names, "input")
    for name in ("above", "below"):
        if flags.get(name):
            options[name] = _parse_thresholds(flags[name], format_flag(name), runs.output_names)
    options["weights"] = find_weight_column(selection, input_names)
    if selection.by_pattern is not None:
        by_names = find_names(selection.by_pattern, input_names, "input")
        if len(by_names) > 1:
            raise InputError(
                f"--by takes one input, but {selection.by_pattern!r} matches {len(by_names)}."
            )
        options["by"] = by_names[0]
    options = {name: value for name, value in options.items() if value is not None}
    return _restrict_to_distribution(options) if "quantile" in options else options


def _parse_per_name(
    arguments: list[str], flag: str, names: list[str], noun: str
) -> _Value | dict[str, _Value]:
    """Parse the ``[NAME=]VALUE`` arguments of `flag` to one value, or to a mapping from `names`.

    The last argument without a name is the value for every name that has none of its own.
    """
    defaults = [_parse_value(argument) for argument in arguments if "=" not in argument]
    assignments = [argument for argument in arguments if "=" in argument]
    values = {
        name: _parse_value(text) for name, text in iter_assignments(assignments, flag, names, noun)
    }
    if not defaults:
        return values
    if not values:
        return defaults[-1]
    return dict.fromkeys(names, defaults[-1]) | values


def _parse_thresholds(
    arguments: list[str], flag: str, output_names: list[str]
) -> _Value | dict[str, _Value]:
    """Parse ``[NAME=]LIMIT`` arguments, which must give every output a finite threshold."""
    thresholds = _parse_per_name(arguments, flag, output_names, "output")
    by_output = (
        thresholds if isinstance(thresholds, dict) else dict.fromkeys(output_names, thresholds)
    )
    for threshold in by_output.values():
        if isinstance(threshold, str) or not math.isfinite(threshold):
            raise InputError(f"{flag} must be a finite number such as 1200.5, got {threshold!r}.")
    missing_names = [name for name in output_names if name not in by_output]
    if missing_names:
        raise InputError(
            f"{flag} gives no limit for {format_names(missing_names)}. Add {flag} NAME=LIMIT."
        )
    return thresholds


def _restrict_to_distribution(options: dict[str, Any]) -> dict[str, Any]:
    """Return the `options` that `distribution` takes, and reject those specific to `sobol`."""
    for name in _SOBOL_ONLY_OPTIONS:
        if options.get(name, "auto") != "auto":
            raise InputError(
                f"{format_flag(name)} is for Sobol' indices, and cannot be used with --quantile."
            )
    return {name: value for name, value in options.items() if name not in ("method", "seed")}


def _parse_value(text: str) -> _Value:
    """Return `text` as a float if possible, and otherwise in lowercase."""
    try:
        return float(text)
    except ValueError:
        return text.lower()

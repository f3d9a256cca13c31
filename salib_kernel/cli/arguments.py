"""The argument parser of the command line."""

import argparse
import codecs
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

# Flags, and values of --method, of `salib analyze delta`. They are accepted and ignored, so that
# an existing command line keeps working.
DELTA_FLAGS = ("resamples", "y_resamples", "bootstrap_savedf", "bins_specs")
DELTA_METHODS = ("all", "delta", "sobol")

type _Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]

_ANALYZE_EXAMPLES = """examples:
  salib-kernel analyze runs.csv --output cost
  salib-kernel analyze runs.xlsx -o cost -o mass --exclude run --report audit.html
  salib-kernel analyze runs.csv -o level --above 3.5 --by policy
  salib-kernel analyze -p params.txt -X X.txt -Y Y.txt -c 0

A NAME may be a pattern such as 'flow_*' or a list such as a,b,c, and its flag may be repeated."""

_DECIDE_EXAMPLES = """examples:
  salib-kernel decide runs.csv --output keep,build --set survey=depth,soil
  salib-kernel decide runs.csv -o cost --by policy --minimize --report choice.html

--output names a column for each option or, with --by, the one column of benefits."""

_NEXT_EXAMPLES = """examples:
  salib-kernel next runs.csv --output cost --runs 60 > more.csv
  salib-kernel next runs.csv -o level -p params.txt --above 3.5 --runs 20

The runs are not a random sample, so declare the distributions with -p, here and in analyze."""


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of ``salib-kernel`` and of all its commands."""
    parser = argparse.ArgumentParser(
        prog="salib-kernel",
        description="Sobol' indices with intervals from any table of model runs.",
    )
    parser.add_argument("--version", action="version", version=version("salib_kernel"))
    commands = parser.add_subparsers(dest="command", required=True)
    _add_analyze_command(commands)
    _add_decide_command(commands)
    _add_next_command(commands)
    _add_verify_command(commands)
    _add_demo_command(commands)
    return parser


def _add_table_command(
    commands: _Subparsers,
    name: str,
    *,
    help: str,
    description: str,
    epilog: str,
    required_usage: str = "",
) -> argparse.ArgumentParser:
    """Add a command that reads a table of runs. `required_usage` lists its required flags."""
    command = commands.add_parser(
        name,
        usage=f"%(prog)s FILE --output NAME {required_usage}[options]\n"
        f"       %(prog)s -p FILE -X FILE -Y FILE {required_usage}[options]",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        help=help,
        description=description,
        epilog=epilog,
    )
    formats = "delimited text, Excel, Parquet, Arrow, netCDF, NumPy or MATLAB"
    command.add_argument("table", nargs="?", type=Path, metavar="FILE", help=formats)
    return command


def _add_analyze_command(commands: _Subparsers) -> None:
    command = _add_table_command(
        commands,
        "analyze",
        help="rank the inputs in a file of runs",
        description="Rank the inputs of a table with one row for each model run.",
        epilog=_ANALYZE_EXAMPLES,
    )
    _add_column_flags(command)
    _add_estimand_flags(command)
    _add_result_flags(command).add_argument(
        "--test-runs",
        type=Path,
        metavar="FILE",
        help="score the surrogate on these other runs, a table with the same columns",
    )
    _add_row_flags(command)
    _add_analysis_flags(command)
    _add_reading_flags(command)
    _add_salib_flags(command)


def _add_decide_command(commands: _Subparsers) -> None:
    command = _add_table_command(
        commands,
        "decide",
        help="compare options, and compute the value of information",
        description="Compare the expected benefits of options, and give the value of information.",
        epilog=_DECIDE_EXAMPLES,
    )
    _add_column_flags(command)
    _add_decision_flags(command)
    _add_result_flags(command)
    _add_row_flags(command)
    _add_reading_flags(command)
    _add_salib_flags(command)


def _add_next_command(commands: _Subparsers) -> None:
    command = _add_table_command(
        commands,
        "next",
        help="choose the runs to make next",
        description="Print, as CSV, the inputs of the most informative further runs.",
        epilog=_NEXT_EXAMPLES,
        required_usage="--runs N ",
    )
    command.add_argument(
        "--runs",
        type=_parse_nonnegative_int,
        required=True,
        metavar="N",
        help="number of runs to choose",
    )
    _add_threshold_flags(
        command.add_mutually_exclusive_group(),
        "sample near the boundary of the event that the output is",
    )
    _add_column_flags(command)
    _add_row_flags(command)
    _add_reading_flags(command)
    _add_salib_flags(command)


def _add_verify_command(commands: _Subparsers) -> None:
    command = commands.add_parser(
        "verify",
        help="check a saved result against its table",
        description="Recompute a saved result from its provenance, and list the differences. "
        "The exit status is 0 if it agrees, 1 if it does not, and 2 if it cannot be checked.",
    )
    command.add_argument(
        "result", type=Path, metavar="RESULT", help="a result that was saved as .nc or .json"
    )
    command.add_argument(
        "table", nargs="?", type=Path, metavar="TABLE", help="its runs, in any format"
    )
    _add_file_pair_flags(command)
    command.add_argument(
        "-o",
        "--output",
        action="append",
        metavar="NAME",
        help="the output's name in TABLE, if it differs",
    )
    command.add_argument(
        "--tolerance",
        type=_parse_tolerance,
        metavar="T",
        help="how far an index may differ, and other values relatively (default: 5%% of each "
        "interval)",
    )
    _add_reading_flags(command)


def _add_demo_command(commands: _Subparsers) -> None:
    command = commands.add_parser(
        "demo",
        help="analyze a built-in model whose true indices are known",
        description="Analyze a built-in model and print the estimates beside the true indices.",
    )
    command.add_argument(
        "--rows",
        type=_parse_nonnegative_int,
        default=1000,
        metavar="N",
        help="number of runs (default: 1000)",
    )
    command.add_argument(
        "-s",
        "--seed",
        type=_parse_nonnegative_int,
        default=0,
        metavar="N",
        help="seed of the sample (default: 0)",
    )
    command.add_argument(
        "--runs", type=Path, metavar="FILE", help="save the runs as CSV, to try analyze on"
    )
    command.add_argument("--report", type=Path, metavar="FILE", help="write an HTML report")


def _add_column_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("columns")

    def add_repeatable_flag(*flags: str, metavar: str = "NAME", help: str) -> None:
        group.add_argument(*flags, action="append", default=[], metavar=metavar, help=help)

    add_repeatable_flag("-o", "--output", help="a column to analyze")
    add_repeatable_flag(
        "-i", "--input", help="a column to use as an input (default: all the others)"
    )
    add_repeatable_flag("-x", "--exclude", help="a column to exclude")
    add_repeatable_flag("--kind", metavar="NAME=KIND", help="continuous, discrete or categorical")
    add_repeatable_flag("--group", metavar="GROUP=NAME,NAME", help="report these inputs as one")
    add_repeatable_flag("--corr", metavar="A,B=R", help="declare the correlation of two inputs")
    group.add_argument(
        "--along", metavar="NAME", help="read one row for each run and step as a series along NAME"
    )


def _add_estimand_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("estimand (default: Sobol' indices of the output)")
    exclusive_group = group.add_mutually_exclusive_group()
    _add_threshold_flags(exclusive_group, "analyze the event that the output is")
    exclusive_group.add_argument(
        "--quantile",
        type=float,
        metavar="Q",
        help="compute moment-independent indices, and those of this quantile, such as 0.95",
    )
    group.add_argument("--by", metavar="NAME", help="one result for each level of this input")
    group.add_argument(
        "--where",
        action="append",
        metavar="'NAME>X'",
        help="only the cases in which this output lies in a range, such as '1<flow<2'",
    )


def _add_decision_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("decision")
    group.add_argument("--by", metavar="NAME", help="the input whose levels are the options")
    group.add_argument("--minimize", action="store_true", help="the values are costs")
    group.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="SET=NAME,NAME",
        help="also give the value of learning these inputs together",
    )


def _add_threshold_flags(group: argparse._MutuallyExclusiveGroup, help_prefix: str) -> None:
    for side in ("above", "below"):
        group.add_argument(
            f"--{side}",
            action="append",
            metavar="[NAME=]LIMIT",
            help=f"{help_prefix} {side} a threshold",
        )


def _add_result_flags(command: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = command.add_argument_group("results")
    group.add_argument(
        "--conf-level", type=float, metavar="P", help="level of the intervals (default: 0.95)"
    )
    group.add_argument(
        "--format", choices=["text", "json", "csv"], default="text", help="what to print"
    )
    group.add_argument(
        "--save", type=Path, metavar="FILE", help="save the result as .nc, .json or .csv"
    )
    group.add_argument(
        "--report", type=Path, metavar="FILE", help="write a self-contained HTML report"
    )
    return group


def _add_row_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("rows and distributions")
    group.add_argument(
        "--nan-policy", choices=["raise", "omit"], help="omit drops rows with a missing value"
    )
    group.add_argument(
        "--keep-codes", action="store_true", help="take values such as -9999 as real results"
    )
    group.add_argument(
        "--law",
        choices=["auto", "declared", "sample"],
        help="whether the indices refer to the distributions in -p or to those in the table",
    )
    group.add_argument("--weights", metavar="NAME", help="a column with the weight of each row")
    exclusive_group = group.add_mutually_exclusive_group()
    for flag, value in (("independent", True), ("dependent", False)):
        exclusive_group.add_argument(
            f"--{flag}",
            dest="independent",
            action="store_const",
            const=value,
            help=f"treat the inputs as {flag}, with no test",
        )


def _add_analysis_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("analysis")
    group.add_argument(
        "--max-order", type=int, metavar="N", help="highest order of interaction (default: 2)"
    )
    group.add_argument(
        "-m",
        "--method",
        choices=["auto", "direct", *DELTA_METHODS],
        metavar="{auto,direct}",
        help="direct uses backfitted local linear kernel regression, with no surrogate",
    )
    group.add_argument(
        "--shapley", action=argparse.BooleanOptionalAction, help="compute the Shapley effects"
    )
    group.add_argument(
        "--kernel",
        action="append",
        metavar="[NAME=]KERNEL",
        help="for direct: gaussian, epanechnikov, triangular or nominal; KERNEL:H fixes the "
        "bandwidth, and triangular:H:ARM also the arm",
    )
    group.add_argument(
        "--bandwidth",
        action="append",
        metavar="[NAME=]H",
        help="for direct: a number, cv or plugin",
    )
    group.add_argument(
        "-s",
        "--seed",
        type=_parse_nonnegative_int,
        metavar="N",
        help="ignored, since the result is deterministic",
    )


def _add_reading_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading (each is inferred unless given)")
    group.add_argument(
        "--delimiter", type=_parse_delimiter, metavar="CHAR", help="one character, tab or space"
    )
    group.add_argument("--decimal", choices=["point", "comma"], help="the decimal mark")
    group.add_argument(
        "--encoding",
        type=_parse_encoding,
        metavar="NAME",
        help="needed unless UTF-8, UTF-16 or Windows-1252",
    )
    group.add_argument(
        "--sheet", metavar="NAME", help="a workbook's sheet, or a netCDF file's group"
    )
    group.add_argument(
        "--header-row",
        type=_parse_nonnegative_int,
        metavar="N",
        help="counted from 1; 0 for no header",
    )
    group.add_argument(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="also marks a missing value, as in --missing failed or --missing=-999",
    )


def _add_salib_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("SALib's files")
    group.add_argument(
        "-p",
        "--paramfile",
        type=Path,
        metavar="FILE",
        help="a SALib parameter file, or a problem as .json",
    )
    _add_file_pair_flags(group)
    group.add_argument(
        "-c", "--column", type=int, metavar="N", help="the column of -Y, from 0 (default: 0)"
    )
    for name in DELTA_FLAGS:
        flags = ["-r", f"--{name}"] if name == "resamples" else [f"--{name}"]
        group.add_argument(*flags, help=argparse.SUPPRESS)


def _add_file_pair_flags(group: argparse._ActionsContainer) -> None:
    for flag, role in (("-X", "input"), ("-Y", "output")):
        group.add_argument(
            flag, f"--model-{role}-file", type=Path, metavar="FILE", help=f"the {role}s of each run"
        )


def _parse_nonnegative_int(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a nonnegative integer, got {text!r}")
    return int(text)


def _parse_tolerance(text: str) -> float:
    """Parse a number in [0, 1)."""
    with suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"must be a number in [0, 1), such as 0.01, got {text!r}")


def _parse_encoding(text: str) -> str:
    """Return the canonical name of an encoding."""
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(
            f"must be an encoding such as cp1251, got {text!r}"
        ) from None


def _parse_delimiter(text: str) -> str:
    """Return the delimiter that `text` is or names."""
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text.lower(), text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(
            f"must be 'tab', 'space' or one ASCII character other than a quote, got {text!r}"
        )
    return character

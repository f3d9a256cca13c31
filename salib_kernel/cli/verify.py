"""``salib-kernel verify``: recompute a saved result from its table, and compare the two."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from salib_kernel.api.replay import replay_call
from salib_kernel.cli import EXIT_FAILURE, EXIT_SUCCESS
from salib_kernel.cli.messages import print_notes, replace_options_with_flags
from salib_kernel.cli.reading_flags import iter_recorded_selections
from salib_kernel.errors import InputError
from salib_kernel.io.formats import UnreadableFileError
from salib_kernel.io.rereading import MissingWeightsError, reread_runs
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report.formatting import format_upper_percent
from salib_kernel.results.cautions import read_cautions
from salib_kernel.results.comparison import DEFAULT_TOLERANCE, Comparison, Tolerance
from salib_kernel.results.deserialization import as_dataset, compute_without_warnings
from salib_kernel.results.digests import hash_recorded_runs
from salib_kernel.results.input_findings import FINDINGS_VARIABLE
from salib_kernel.results.matching import find_data_differences
from salib_kernel.results.migration import (
    get_original_format,
)
from salib_kernel.results.provenance import ProvenanceRecord

# Differences that are printed under one heading.
MAX_PRINTED_DIFFERENCES = 12
_RESULT_FILE_REMEDY = "Give a .nc or .json file that salib_kernel saved, with its attributes."


class _Attempt(NamedTuple):
    """How the table differs from the recorded data, and the `comparison` if it gave a result."""

    data_differences: list[str]
    comparison: Comparison | None = None


def run_command(args: argparse.Namespace, argv: list[str]) -> int:
    """Print the differences between the saved and the recomputed result, and return the status."""
    paths = [path for path in (args.table, args.model_input_file, args.model_output_file) if path]
    expected_path_count = 1 if args.table else 2
    if len(paths) != expected_path_count:
        raise InputError("Give the table, as in 'verify result.nc runs.csv', or both -X and -Y.")
    try:
        saved = _load_result(args.result)
        data_differences, comparison = _repeat_analysis(saved, args)
    except InputError as error:
        raise InputError(f"Cannot verify {args.result}. {error}") from None

    source = " and ".join(map(str, paths))
    differences = [] if comparison is None else comparison.list_differences()
    if data_differences:
        _print_section(f"{args.result} was not made from the data in {source}:", data_differences)
    elif differences:
        _print_section(f"{source} holds the recorded data.")
    else:
        _print_section(f"{args.result} agrees with {source}.")
    if comparison is None:
        return EXIT_FAILURE

    if differences:
        _print_section(f"{args.result} differs when recomputed:", differences)
    _print_section(
        f"SHA-256 of the values in {source}: {hash_recorded_runs(comparison.recomputed)}"
    )
    _print_section(_describe_tolerance(comparison.tolerance))
    if data_differences:
        return EXIT_FAILURE
    print_notes(_list_origin_notes(comparison, has_differences=bool(differences)))
    if differences:
        return EXIT_FAILURE
    _print_scope(comparison)
    return EXIT_SUCCESS


def _load_result(path: Path) -> xr.Dataset:
    """Load a result from netCDF or JSON, or raise `InputError` if the file is not one."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        raise InputError("A CSV result has no provenance record. Save the result as .nc or .json.")
    incomplete_error = InputError(f"The file is not a complete result. {_RESULT_FILE_REMEDY}")
    try:
        if suffix == ".json":
            document = json.loads(path.read_bytes())
            names = {*document["attrs"], *document["data_vars"], *document["coords"]}
        else:
            document = xr.load_dataset(path, engine="netcdf4")
            names = {*document.attrs, *document.variables}
        if not names.issuperset(["salib_kernel_version", "n_used", "input"]):
            raise incomplete_error
        saved = as_dataset(document)
        read_cautions(saved)  # Raises if the attribute is malformed.
    except InputError:  # a subclass of ValueError, with a more specific message
        raise
    except OSError as error:
        raise InputError(f"{error.strerror}. {_RESULT_FILE_REMEDY}") from None
    except AttributeError, KeyError, TypeError, ValueError:
        raise incomplete_error from None
    if FINDINGS_VARIABLE not in saved:
        return saved
    # A result that was saved while it was lazy lacks the cautions on its outputs.
    return compute_without_warnings(saved)


def _repeat_analysis(saved: xr.Dataset, args: argparse.Namespace) -> _Attempt:
    """Repeat the analysis with each recorded way of reading the table, until the data match.

    If they never match, return the first attempt that gave a result. If none did, the last error
    is the difference, unless the file itself is unreadable.
    """
    record = ProvenanceRecord.from_result(saved)
    tolerance = DEFAULT_TOLERANCE if args.tolerance is None else Tolerance(0.0, args.tolerance)
    mismatches = []
    errors = []
    for selection in iter_recorded_selections(saved, args):
        try:
            X, Y = reread_runs(saved, record, selection)
            repeated = compute_without_warnings(replay_call(record, X, Y))
        except MissingWeightsError:
            raise
        except InputError as error:
            errors.append(error)
            continue
        comparison = Comparison(saved, repeated, tolerance)
        attempt = _Attempt(find_data_differences(saved, comparison.recomputed), comparison)
        if not attempt.data_differences:
            return attempt
        mismatches.append(attempt)
    if mismatches:
        return mismatches[0]
    if isinstance(errors[-1], UnreadableFileError):
        raise errors[-1]
    return _Attempt([replace_options_with_flags(str(errors[-1]))])


def _describe_tolerance(tolerance: Tolerance) -> str:
    margin_text = f"{tolerance.margin:g} for an index, or that fraction of any other value"
    if not tolerance.interval_fraction:
        return f"Tolerance: {margin_text}."
    return (
        f"Tolerance: {tolerance.interval_fraction:.0%} of the width of each interval, plus "
        f"{margin_text}."
    )


def _list_origin_notes(comparison: Comparison, has_differences: bool) -> list[str]:
    """Say if the saved result records another version or environment, and what follows."""
    results = (comparison.saved, comparison.repeated)
    saved_version, version = (
        f"{result.attrs['salib_kernel_version']} (format {get_original_format(result)})"
        for result in results
    )
    saved_environment, environment = (result.attrs.get("environment") for result in results)
    notes = []
    if saved_version != version:
        notes.append(f"Version {saved_version} saved the result, and {version} recomputed it.")
    if saved_environment not in (None, environment):
        notes.append(
            f"The result was computed on {saved_environment}, and recomputed on {environment}."
        )
    if notes and has_differences:
        notes.append(
            "That may explain the differences, but so may an edit. To tell which, run verify with "
            "the version and in the environment that the result records."
        )
    return notes


def _print_scope(comparison: Comparison) -> None:
    """Print how closely two agreeing results match, and what the comparison does not cover."""
    name, fraction = comparison.find_largest_difference()
    if fraction:
        percent = format_upper_percent(fraction)
        _print_section(f"The largest difference is {percent} of the tolerance, in {name}.")
    else:
        _print_section("Every value is identical.")
    selections = [
        f"{comparison.recomputed.sizes.get(dim, 1):,} of {size:,} along {dim!r}"
        for dim, size in comparison.repeated.sizes.items()
        if comparison.recomputed.sizes.get(dim, 1) < size
    ]
    if selections:
        _print_section(f"The result is a selection from the analysis: {', '.join(selections)}.")
    unchecked_names = comparison.list_unchecked_names()
    if unchecked_names:
        _print_section("Not checked, since the analysis does not give them:", unchecked_names)


def _print_section(heading: str, differences: Sequence[str] = ()) -> None:
    """Print `heading`, followed by at most `MAX_PRINTED_DIFFERENCES` indented lines."""
    print(escape_control_characters(heading))
    for difference in differences[:MAX_PRINTED_DIFFERENCES]:
        print(escape_control_characters(f"  {difference}"))
    if len(differences) > MAX_PRINTED_DIFFERENCES:
        print(f"  ... and {len(differences) - MAX_PRINTED_DIFFERENCES} more.")

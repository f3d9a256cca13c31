"""Record the library's results, or check that it still reproduces them bit for bit.

    python benchmarks/reference record FILE [PATTERN ...]
    python benchmarks/reference compare FILE [PATTERN ...]

A record is valid for one machine, one set of dependency versions and one BLAS thread count.
FILE is a pickle, so load only files that you recorded.
"""

import argparse
import pickle
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from runner import Case, CaseRecord, collect_cases, execute_case
from snapshot import Comparison, compare_snapshots, find_unexpected_exceptions

MAX_LISTED_PATHS = 4


def is_selected(case_id: str, patterns: list[str]) -> bool:
    """Return whether `case_id` matches a pattern. An empty list selects every case."""
    return not patterns or any(fnmatchcase(case_id, pattern) for pattern in patterns)


def load_records(path: Path) -> dict[str, CaseRecord]:
    """Read the records in `path`, by case id."""
    return pickle.loads(path.read_bytes())


def record_cases(cases: dict[str, Case], path: Path, patterns: list[str], verbose: bool) -> int:
    """Write the records of `cases` to `path`, and return the number of failed cases."""
    previous = load_records(path) if patterns and path.exists() else {}
    records = {key: record for key, record in previous.items() if not is_selected(key, patterns)}
    failure_count = 0
    cpu_seconds = 0.0
    for case_id, function in cases.items():
        record = execute_case(function)
        cpu_seconds += record["cpu_seconds"]
        if descriptions := find_unexpected_exceptions(record["snapshot"]):
            failure_count += 1
            print(f"FAILED {case_id}", *descriptions, record["traceback"], sep="\n")
            continue
        records[case_id] = record
        if verbose:
            note = ", raised InputError" if record["traceback"] else ""
            print(f"{case_id}: {record['cpu_seconds']:.1f} s{note}")
    path.write_bytes(pickle.dumps(records))
    recorded_count = len(cases) - failure_count
    print(f"{recorded_count} recorded, {failure_count} failed, {cpu_seconds:.0f} CPU seconds")
    return failure_count


def format_differences(comparison: Comparison) -> str:
    """List the first differing paths and the largest absolute difference."""
    text = ", ".join(comparison.differing_paths[:MAX_LISTED_PATHS])
    if len(comparison.differing_paths) > MAX_LISTED_PATHS:
        text += f" and {len(comparison.differing_paths) - MAX_LISTED_PATHS} more"
    if comparison.max_difference is not None:
        text += f"; max absolute difference {comparison.max_difference:.3g}"
    return text


def compare_cases(cases: dict[str, Case], path: Path, patterns: list[str], verbose: bool) -> int:
    """Compare `cases` with the records in `path`, and return the number that differ."""
    records = {
        key: value for key, value in load_records(path).items() if is_selected(key, patterns)
    }
    case_ids = list(cases | records)
    differing_count = 0
    reworded_count = 0
    for case_id in case_ids:
        if case_id not in records or case_id not in cases:
            differing_count += 1
            print(f"DIFFERS {case_id}: {'not recorded' if case_id in cases else 'case removed'}")
            continue
        record = execute_case(cases[case_id])
        comparison = compare_snapshots(records[case_id]["snapshot"], record["snapshot"])
        if comparison.differing_paths:
            differing_count += 1
            details = find_unexpected_exceptions(record["snapshot"])[:1]
            print(f"DIFFERS {case_id}: {format_differences(comparison)}", *details, sep="; ")
            if verbose:
                print(record["traceback"], end="")
        if comparison.reworded_messages:
            reworded_count += 1
            if verbose:
                for message_path, old, new in comparison.reworded_messages:
                    print(f"reworded {case_id} {message_path}\n  old: {old}\n  new: {new}")
    print(f"{len(case_ids)} cases, {differing_count} differ, {reworded_count} reworded")
    return differing_count


def main() -> int:
    """Run the command, and return 1 if a case fails or differs."""
    parser = argparse.ArgumentParser(
        prog="python benchmarks/reference",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("patterns", nargs="*", help="fnmatch patterns on case ids")
    parser.add_argument(
        "--verbose", action="store_true", help="print timings, tracebacks and reworded messages"
    )
    arguments = parser.parse_intermixed_args()
    if arguments.command == "compare" and not arguments.file.is_file():
        parser.error(f"file {arguments.file} does not exist")
    all_cases = collect_cases()
    for pattern in arguments.patterns:
        if not any(fnmatchcase(case_id, pattern) for case_id in all_cases):
            parser.error(f"pattern {pattern!r} matches no case")
    cases = {key: case for key, case in all_cases.items() if is_selected(key, arguments.patterns)}
    sys.stdout.reconfigure(line_buffering=True)
    command = record_cases if arguments.command == "record" else compare_cases
    return int(command(cases, arguments.file, arguments.patterns, arguments.verbose) > 0)


if __name__ == "__main__":
    sys.exit(main())

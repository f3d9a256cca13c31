"""Validate the paths of the output files before the analysis starts."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from salib_kernel.errors import InputError
from salib_kernel.io.writers import validate_result_suffix

_HTML_SUFFIXES = (".html", ".htm")
# Signatures that every version has written: the end of the CSV header, and the report's versions.
_CSV_HEADER_PATTERN = re.compile(rb"(\xef\xbb\xbf|.*,)?measure,term,estimate,low,high\s*")
_REPORT_PATTERN = re.compile(rb"<dt>Versions</dt><dd><code>salib_kernel \d")


def validate_output_paths(
    save: Path | None = None,
    report: Path | None = None,
    runs: Path | None = None,
    sources: Iterable[Path] = (),
) -> None:
    """Raise `InputError` unless every output file can be written without destroying data.

    Only an earlier result or report may be replaced, since tables of runs have the same extensions.

    Parameters
    ----------
    save, report, runs
        The paths of the result, of the HTML report, and of the runs that ``demo`` samples.
    sources
        The files that the command reads.
    """
    if save:
        validate_result_suffix(save)
    if report and report.suffix.lower() not in _HTML_SUFFIXES:
        raise InputError(
            f"--report must end in .html, got {str(report)!r}. For a PDF, print the page from a "
            "browser."
        )
    if runs and runs.exists():
        raise InputError(f"{runs} exists and may contain real runs. Choose another name.")

    used_paths = list(sources)
    for target in filter(None, (save, report, runs)):
        if any(_is_same_file(target, path) for path in used_paths):
            raise InputError(
                f"{target} would be overwritten, but the command also uses it. Choose another name."
            )
        _require_writable(target)
        if os.path.isfile(target) and target.stat().st_size and not _is_generated_file(target):
            noun = "report" if target is report else "result"
            raise InputError(
                f"{target} exists and is not a {noun} of salib-kernel. Choose another name, or "
                "delete it."
            )
        used_paths.append(target)


def _require_writable(target: Path) -> None:
    """Raise `InputError` unless a file can be created or replaced at `target`."""
    directory = target.resolve().parent
    if os.path.isdir(target):
        raise InputError(f"Cannot write {target}: it is a directory. Give the path of a file.")
    if not os.path.isdir(directory):
        raise InputError(f"Cannot write {target}: there is no directory {directory}.")
    if not os.access(target if os.path.exists(target) else directory, os.W_OK):
        raise InputError(f"Cannot write {target}: permission denied.")


def _is_generated_file(path: Path) -> bool:
    """Return whether `path` is a result or report that any version of this package wrote."""
    suffix = path.suffix.lower()
    if suffix in _HTML_SUFFIXES:
        return bool(_REPORT_PATTERN.search(path.read_bytes()))
    if suffix == ".csv":
        with path.open("rb") as file:
            return bool(_CSV_HEADER_PATTERN.fullmatch(file.readline()))
    try:
        if suffix == ".json":
            document = json.loads(path.read_bytes())
            return "salib_kernel_version" in document["attrs"] and "n_used" in document["data_vars"]
        with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as dataset:
            return "salib_kernel_version" in dataset.attrs and "n_used" in dataset
    except OSError, ValueError, KeyError, TypeError:
        return False


def _is_same_file(first: Path, second: Path) -> bool:
    """Return whether two paths, which need not exist, refer to the same file."""
    if os.path.exists(first) and os.path.exists(second):
        return first.samefile(second)
    return first.resolve() == second.resolve()

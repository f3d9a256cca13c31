"""Record the flags for reading a file in a result's ``reading`` attribute, and restore them."""

import argparse
import json
from collections.abc import Iterable, Iterator
from typing import Any

import xarray as xr

from salib_kernel.cli.arguments import build_parser
from salib_kernel.cli.messages import format_flag
from salib_kernel.cli.options import build_selection_options
from salib_kernel.errors import InputError
from salib_kernel.io.options import SelectionOptions

# Flags that are specific to one file format.
_FORMAT_FLAGS = ("delimiter", "decimal", "encoding", "sheet", "header_row")
# Flags that still apply after the table is saved in another format.
_CONTENT_FLAGS = ("missing", "along")
# Arguments of ``verify`` that locate the table and its output.
_SOURCE_FLAGS = ("table", "model_input_file", "model_output_file", "output")


def record_reading(
    result: xr.Dataset, args: argparse.Namespace, selection: SelectionOptions, notes: list[str]
) -> xr.Dataset:
    """Return `result` with the file names, the flags for reading and the `notes` recorded."""
    reading = {
        "files": [path.name for path in selection.source_files],
        **_get_given_flags(args, (*_FORMAT_FLAGS, *_CONTENT_FLAGS)),
        "notes": notes,
    }
    return result.assign_attrs(reading=json.dumps(reading, ensure_ascii=False))


def iter_recorded_selections(
    saved: xr.Dataset, args: argparse.Namespace
) -> Iterator[SelectionOptions]:
    """Yield the options with which to try reading the table of a saved result.

    The first has all the recorded flags. The second, for a table in another format, omits the
    recorded `_FORMAT_FLAGS` if there are any. Flags in `args` override the recorded ones.
    """
    try:
        recorded = argparse.Namespace(**json.loads(saved.attrs.get("reading", "{}")))
    except TypeError, ValueError:
        raise InputError("The attribute 'reading' is damaged. Use the original result.") from None
    overrides = _get_given_flags(args, (*_SOURCE_FLAGS, *_FORMAT_FLAGS, *_CONTENT_FLAGS))
    format_flags = _get_given_flags(recorded, _FORMAT_FLAGS)
    content_flags = _get_given_flags(recorded, _CONTENT_FLAGS)
    if format_flags:
        yield _parse_recorded_flags(format_flags | content_flags, overrides)
    yield _parse_recorded_flags(content_flags, overrides)


def _parse_recorded_flags(flags: dict[str, Any], overrides: dict[str, Any]) -> SelectionOptions:
    """Validate the recorded `flags` with the parser of ``analyze``, and apply `overrides`."""
    argv = ["analyze"]
    for name, recorded_value in flags.items():
        values = recorded_value if isinstance(recorded_value, list) else [recorded_value]
        argv.extend(f"{format_flag(name)}={value}" for value in values)
    args = build_parser().parse_args(argv)
    return build_selection_options(argparse.Namespace(**vars(args) | overrides))


def _get_given_flags(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    """Return the values in `args` of those `names` that were given."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value not in (None, [])}

"""Print data and messages, and translate Python option names in messages to flags."""

import io
import re
import sys
from collections.abc import Iterable

from salib_kernel.plots.labels import escape_control_characters

# Phrases of the library's messages, and their equivalents on the command line.
_PHRASE_REPLACEMENTS = frozendict(
    {
        "independent=True": "--independent",
        "independent=False": "--dependent",
        "shapley=True": "--shapley",
        "shapley=False": "--no-shapley",
        "problem['kinds']": "--kind",
        "problem['groups']": "--group",
        "problem['corr']": "--corr",
        "next_runs chooses": "salib-kernel next chooses",
        "by their bounds and dists": "in a parameter file, with -p",
        "totals, ST_high,": "totals' intervals",
    }
)
# Options whose ``name=value`` becomes ``--name value``.
_VALUED_OPTIONS = "max_order|method|law|nan_policy|kernel|bandwidth|conf_level|quantile|runs"
_OPTION_PATTERN = re.compile(
    r"(?P<quoted_name>(?<!\w)'[^']*'(?!\w))"  # Matched first, so that it is left unchanged.
    rf"|\b(?P<option>{_VALUED_OPTIONS})=(?P<quote>[\"']?)(?P<value>[\w.]*\w)(?P=quote)"
    r"|\b(?P<by>by)=(?=['\"])"
    r"|\bfailure_codes=\[(?P<failure_codes>[^]]*)\]"
    r"|\b(?P<bare_option>max_order|nan_policy|conf_level)\b"
)


def print_message(level: str, message: str) -> None:
    """Print ``level: message`` to standard error, with control characters escaped."""
    print(f"{level}: {escape_control_characters(message)}", file=sys.stderr)


def print_notes(notes: Iterable[str]) -> None:
    """Print each of `notes` to standard error."""
    for note in notes:
        print_message("note", note)


def print_data(text: str) -> None:
    """Print machine-readable `text` to standard output, in UTF-8 regardless of the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(text)


def replace_options_with_flags(message: str) -> str:
    """Replace the Python options in `message` with the equivalent flags.

    >>> replace_options_with_flags('Pass nan_policy="omit", or raise max_order.')
    'Pass --nan-policy omit, or raise --max-order.'
    """
    for phrase, replacement in _PHRASE_REPLACEMENTS.items():
        message = message.replace(phrase, replacement)
    return _OPTION_PATTERN.sub(_translate_option, message)


def format_flag(option: str) -> str:
    """Return the flag for a Python option, such as ``--max-order`` for ``max_order``."""
    return "--" + option.replace("_", "-")


def _translate_option(match: re.Match[str]) -> str:
    """Return the replacement for one match of `_OPTION_PATTERN`."""
    if match["quoted_name"]:
        return match["quoted_name"]
    if match["by"]:
        return "--by "
    if match["failure_codes"] is not None:
        codes = filter(None, match["failure_codes"].split(", "))
        return " ".join(f"--missing={code}" for code in codes) or "--keep-codes"
    if match["option"]:
        return f"{format_flag(match['option'])} {match['value']}"
    return format_flag(match["bare_option"])

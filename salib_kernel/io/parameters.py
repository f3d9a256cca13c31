"""Read SALib parameter files, and problem dictionaries in JSON.

Each line of a parameter file is ``name lower upper [group] [dist]``, or ``corr a b 0.5`` to
declare a correlation. SALib's own reader always takes two numbers, and mistakes a third for the
group. This reader takes as many as the distribution has.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from salib_kernel.errors import InputError, require_distinct_names
from salib_kernel.input_model.correlations import parse_declared_correlations
from salib_kernel.input_model.problem import expand_per_input, get_listed_names, parse_declarations
from salib_kernel.io.cells import (
    infer_decimal_mark,
    is_number,
    normalize_text,
    parse_number,
    parse_ungrouped_number,
)
from salib_kernel.io.comments import strip_trailing_comments
from salib_kernel.io.formats import wrap_read_errors
from salib_kernel.io.text import DELIMITER_NAMES, WHITESPACE, Row, read_text, split_record

# The valid numbers of parameters of each of SALib's distributions.
PARAMETER_COUNTS = frozendict(
    unif=(2,),
    logunif=(2,),
    norm=(2,),
    lognorm=(2,),
    triang=(2, 3),
    weibull=(2, 3),
    truncnorm=(4,),
)
# Keys of a problem that have one entry per input.
PER_INPUT_KEYS = ("bounds", "dists", "groups", "kinds")
# Keys of a problem that have one entry per pair of inputs.
_CORRELATION_KEYS = ("corr", "rank_corr")
# Values of the group field for an input that is in no group.
_NO_GROUP_TOKENS = ("", "NA")


class _Declaration(NamedTuple):
    """One line of a parameter file. The `group` of an ungrouped input is its `name`."""

    name: str
    parameters: list[float]
    group: str
    distribution: str | None


def read_parameters(
    path: str | Path, encoding: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    """Read a parameter file or a JSON problem.

    Returns
    -------
    problem
        SALib's problem dictionary, with "corr" as a mapping from pairs of names.
    notes
        Notes on the encoding, and on each line that SALib's own reader interprets differently.
    """
    path = Path(path)
    with wrap_read_errors(path):
        text, notes = read_text(path, encoding)
        if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
            return _parse_json_problem(text), notes
        declarations, correlation_rows = _parse_lines(text)

    for name, parameters, _, distribution in declarations:
        if len(parameters) > 2:
            notes.append(
                f"{name!r} was read as {distribution} with parameters {parameters}. SALib's own "
                "reader takes only the first two, so rows drawn by `salib sample` from this file "
                "follow another distribution."
            )
    return _build_problem(declarations, correlation_rows), notes


def _build_problem(declarations: list[_Declaration], correlation_rows: list[Row]) -> dict[str, Any]:
    """Assemble SALib's problem dictionary, without the keys that the file does not use."""
    names, bounds, groups, distributions = map(list, zip(*declarations, strict=True))
    problem: dict[str, Any] = {"num_vars": len(names), "names": names, "bounds": bounds}
    if groups != names:
        problem["groups"] = groups
    if correlation_rows:
        problem["corr"] = {
            (normalize_text(first), normalize_text(second)): parse_ungrouped_number(value)
            for _, first, second, value in correlation_rows
        }
    if any(distributions):
        problem["dists"] = distributions
    return problem


def _parse_json_problem(text: str) -> dict[str, Any]:
    """Parse and validate a JSON problem, with lists for `PER_INPUT_KEYS` and pairs for "corr".

    A problem without "names" does not select the inputs. The lists then follow the order of the
    key "mentioned_names".
    """
    try:
        document = json.loads(text, object_hook=_normalize_names)
    except json.JSONDecodeError as error:
        raise InputError(f"The file is not valid JSON: {error}.") from None
    if not isinstance(document, dict):
        raise InputError(
            'The file must contain one object, such as {"names": [...], "bounds": [...]}.'
        )
    problem: dict[str, Any] = {}
    names = get_listed_names(document, "names")
    if names:
        problem["names"] = names
    else:
        names = _collect_mentioned_names(document)
        problem["mentioned_names"] = names
    parse_declarations(document, names)  # Raises InputError for an invalid declaration.
    for key in PER_INPUT_KEYS:
        problem[key] = expand_per_input(document.get(key), names, key)
    correlations = parse_declared_correlations(document, names)
    if correlations is not None:
        index_pairs = np.argwhere(np.triu(np.isfinite(correlations), k=1)).tolist()
        problem["corr"] = {(names[i], names[j]): float(correlations[i, j]) for i, j in index_pairs}
    return problem


def _normalize_names(entries: dict[str, Any]) -> dict[str, Any]:
    """Normalize the keys and the "names" of a JSON object, as the text of a table is normalized."""
    if isinstance(entries.get("names"), list):
        entries["names"] = [normalize_text(str(name)) for name in entries["names"]]
    return {normalize_text(key): value for key, value in entries.items()}


def _collect_mentioned_names(document: dict[str, Any]) -> list[str]:
    """Return the distinct input names that are keys in a problem without "names"."""
    names: list[str] = []
    for key in (*PER_INPUT_KEYS, *_CORRELATION_KEYS):
        entries = document.get(key)
        if isinstance(entries, list):
            raise InputError(
                f'"{key}" is a list, but the file has no "names". Add "names", or map each input '
                "name to its entry."
            )
        if not isinstance(entries, dict):
            continue
        names.extend(entries)
        if key in _CORRELATION_KEYS:
            names.extend(name for row in entries.values() if isinstance(row, dict) for name in row)
    return list(dict.fromkeys(names))


def _parse_lines(text: str) -> tuple[list[_Declaration], list[Row]]:
    """Return the input declarations of a parameter file, and the cells of its ``corr`` lines."""
    rows: dict[int, Row] = {}
    correlation_rows = []
    for line_number, line in enumerate(text.replace("\N{NO-BREAK SPACE}", " ").splitlines(), 1):
        if not line.strip(" \t,;") or line.lstrip().startswith("#"):
            continue
        row = _split_line(strip_trailing_comments(line))
        if _is_correlation(row):
            correlation_rows.append(row)
        elif _has_bounds(row) or not row[0].startswith("%"):  # A name may start with "%".
            rows[line_number] = row
    if not rows:
        raise InputError("The file lists no parameters.")

    first_line_number, first_row = next(iter(rows.items()))
    has_header = len(rows) > 1 and len(first_row) >= 3 and not any(map(is_number, first_row))
    if has_header:
        del rows[first_line_number]
    cells = (*row[1:] for row in rows.values())
    decimal_mark = infer_decimal_mark(cells, prefer_point=True) or "."
    declarations = [
        _parse_declaration(row, decimal_mark, line_number) for line_number, row in rows.items()
    ]
    require_distinct_names((declaration.name for declaration in declarations), "The file")
    return declarations, correlation_rows


def _split_line(line: str) -> Row:
    """Split `line` at the first delimiter that gives a valid row, or else into the most cells."""
    for delimiter in DELIMITER_NAMES:
        row = split_record(line.strip().rstrip(",;"), delimiter)
        if _has_bounds(row) or _is_correlation(row):
            return row
    rows = [split_record(line, delimiter) for delimiter in (WHITESPACE, *DELIMITER_NAMES)]
    return max(rows, key=len)


def _has_bounds(row: Row) -> bool:
    """Return whether `row` starts with a name and two numbers."""
    return len(row) >= 3 and row[0] != "%" and is_number(row[1]) and is_number(row[2])


def _is_correlation(row: Row) -> bool:
    """Return whether `row` has the form ``corr a b 0.5``."""
    return len(row) == 4 and row[0] == "corr" and is_number(row[3]) and not _has_bounds(row)


def _parse_declaration(row: Row, decimal_mark: str, line_number: int) -> _Declaration:
    """Parse ``name number... [group] [distribution]``, and reject a line that is ambiguous."""
    name = normalize_text(row[0])
    location = f"Line {line_number} ({name!r})"
    numbers = []
    for cell in row[1:]:
        number = parse_number(cell, decimal_mark)
        if number is None:
            break
        numbers.append(number)
    words = row[1 + len(numbers) :]
    if len(numbers) < 2 or len(words) > 2:
        raise InputError(f"{location} must have the form: name lower upper [group] [distribution].")

    distribution = None
    if words and (len(words) == 2 or len(numbers) > 2 or words[0].lower() in PARAMETER_COUNTS):
        distribution = words.pop().lower()
        if distribution not in PARAMETER_COUNTS:
            raise InputError(
                f"{location} has {len(numbers)} numbers and ends in {row[-1]!r}, where one of "
                f"{', '.join(PARAMETER_COUNTS)} is expected."
            )
    if distribution and not words and len(numbers) == 2:
        raise InputError(
            f"{location} has {distribution!r} in the group field, so SALib reads it as a group of "
            "uniform inputs. If it is the distribution, write NA before it: "
            f"... NA {distribution}"
        )

    valid_counts = PARAMETER_COUNTS[distribution or "unif"]
    group = normalize_text(words[0]) if words else ""
    may_end_in_group = not words and len(numbers) - 1 in valid_counts and numbers[-1].is_integer()
    if may_end_in_group:
        if len(numbers) in valid_counts:
            raise InputError(
                f"{location} has {row[-2]}, which may be a group or a parameter of {distribution}. "
                "Write NA after it if it is a parameter, or give the group a non-numeric name."
            )
        group = row[len(numbers)]
        numbers.pop()
    if len(numbers) not in valid_counts:
        raise InputError(
            f"{location} has {len(numbers)} numbers, but "
            f"{distribution or 'a line with no distribution'} takes "
            f"{' or '.join(map(str, valid_counts))}."
        )
    return _Declaration(name, numbers, name if group in _NO_GROUP_TOKENS else group, distribution)

"""Combine a parameter file and the command-line declarations into a problem dictionary."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from salib_kernel.errors import InputError
from salib_kernel.input_model.problem import KINDS
from salib_kernel.io.cells import parse_ungrouped_number
from salib_kernel.io.names import find_names
from salib_kernel.io.options import SelectionOptions
from salib_kernel.io.parameters import PER_INPUT_KEYS

type Correlations = dict[tuple[str, ...], float]


def build_problem(
    declared: Mapping[str, Any], input_names: list[str], options: SelectionOptions
) -> dict[str, Any]:
    """Return the problem for `input_names`, in which `options` override `declared`.

    Parameters
    ----------
    declared
        The problem from `read_parameters`, with its names spelled as in the table.
    input_names
        The selected inputs. Declarations for other names are dropped.
    options
        Supplies further kinds, groups and correlations.

    Returns
    -------
    A problem whose entries are mappings from names, without the keys that would be empty.
    """
    declared_names = declared["names"] or declared["mentioned_names"]
    problem: dict[str, Any] = {"names": input_names}
    for key in PER_INPUT_KEYS:
        entries = zip(declared_names, declared.get(key, []), strict=False)
        problem[key] = {
            name: entry for name, entry in entries if name in input_names and entry is not None
        }

    problem["kinds"].update(iter_assignments(options.kinds, "--kind", input_names))
    for name, kind in problem["kinds"].items():
        if kind not in KINDS:
            raise InputError(f"--kind of {name!r} must be one of {', '.join(KINDS)}, got {kind!r}.")
    problem["groups"].update(_parse_groups(options.groups, input_names))

    overrides = _parse_correlations(options.correlations, input_names)
    correlations: Correlations = {}
    for patterns, value in declared.get("corr", {}).items():
        pair = tuple(find_names(pattern, declared_names, "parameter")[0] for pattern in patterns)
        is_overridden = pair in overrides or pair[::-1] in overrides
        if set(pair) <= set(input_names) and not is_overridden:
            correlations[pair] = value
    problem["corr"] = correlations | overrides
    return {key: value for key, value in problem.items() if value}


def iter_assignments(
    assignments: Iterable[str], flag: str, names: Sequence[str], noun: str = "input"
) -> Iterator[tuple[str, str]]:
    """Yield each name that a ``PATTERN=VALUE`` matches, with the value in lowercase.

    `flag` and `noun` are used in error messages.
    """
    for assignment in assignments:
        pattern, _, value = assignment.rpartition("=")
        if not pattern or not value:
            raise InputError(f"{flag} must have the form NAME=VALUE, got {assignment!r}.")
        for name in find_names(pattern, names, noun):
            yield name, value.strip().lower()


def _parse_groups(declarations: Iterable[str], input_names: list[str]) -> dict[str, str]:
    """Parse ``GROUP=NAME,NAME`` declarations to a mapping from input name to group."""
    groups: dict[str, str] = {}
    for declaration in declarations:
        group, _, pattern = declaration.partition("=")
        if not group or not pattern:
            raise InputError(f"--group must have the form GROUP=NAME,NAME, got {declaration!r}.")
        for name in find_names(pattern, input_names, "input"):
            if groups.get(name, group) != group:
                raise InputError(
                    f"Input {name!r} is in both {groups[name]!r} and {group!r}. Assign it to one "
                    "--group."
                )
            groups[name] = group
    return groups


def _parse_correlations(declarations: Iterable[str], input_names: list[str]) -> Correlations:
    """Parse ``A,B=R`` declarations. The last declaration of a pair, in either order, is used."""
    correlations: Correlations = {}
    for declaration in declarations:
        pattern, _, text = declaration.rpartition("=")
        pair = tuple(find_names(pattern, input_names, "input")) if pattern else ()
        value = parse_ungrouped_number(text)
        if len(pair) != 2 or pair[0] == pair[1] or value is None or abs(value) > 1:
            raise InputError(
                "--corr must have the form A,B=0.5, with two inputs and a number from -1 to 1, "
                f"got {declaration!r}."
            )
        correlations.pop(pair[::-1], None)
        correlations[pair] = value
    return correlations

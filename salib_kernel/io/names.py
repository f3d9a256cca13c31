"""Resolve user-supplied patterns to the names of columns, sheets or groups."""

import fnmatch
from collections.abc import Iterable, Sequence

from salib_kernel.errors import InputError, suggest_close_match
from salib_kernel.io.cells import fold_text, normalize_text

# Number of names that one message lists.
MAX_LISTED_NAMES = 25


def find_names(pattern: str, names: Sequence[str], noun: str = "column") -> list[str]:
    """Return the `names` that match `pattern`, or raise `InputError` if none does.

    Parameters
    ----------
    pattern
        Tried in this order as an exact name, a name that differs only in case or punctuation,
        a glob with ``*``, and a comma-separated list of patterns.
    names
        The available names.
    noun
        What the names denote, for the error message.

    Examples
    --------
    >>> find_names("Load_kN,t*", ["load kN", "t1", "t2", "cost"])
    ['load kN', 't1', 't2']
    """
    if normalize_text(pattern) in names:
        return [normalize_text(pattern)]

    folded_pattern = fold_text(pattern.lstrip("#%"))
    equivalent_names = [name for name in names if fold_text(name.lstrip("#%")) == folded_pattern]
    if len(equivalent_names) == 1:
        return equivalent_names

    if "*" in pattern:
        # Brackets enclose units far more often than character ranges, so they are escaped.
        glob = pattern.replace("[", "[[]")
        glob_matches = [name for name in names if fnmatch.fnmatchcase(name, glob)]
        if glob_matches:
            return glob_matches

    subpatterns = [subpattern for subpattern in pattern.split(",") if subpattern.strip()]
    if len(subpatterns) > 1:
        return [*find_names(subpattern, names, noun) for subpattern in subpatterns]

    containing_names = [name for name in names if folded_pattern in fold_text(name)]
    suggestion = suggest_close_match(pattern, equivalent_names or names)
    if containing_names and not suggestion:
        suggestion = f" Did you mean {containing_names[0]!r}?"
    raise InputError(
        f"There is no {noun} {pattern!r}.{suggestion} The {noun}s are {format_name_list(names)}."
    )


def find_all_names(
    patterns: Iterable[str], names: Sequence[str], noun: str = "column"
) -> list[str]:
    """Return the distinct `names` that match any of `patterns`, in order of first match."""
    matches = [*find_names(pattern, names, noun) for pattern in patterns]
    return list(dict.fromkeys(matches))


def has_match(pattern: str, names: Sequence[str]) -> bool:
    """Return whether `pattern` matches at least one of `names`."""
    try:
        return bool(find_names(pattern, names))
    except InputError:
        return False


def format_name_list(names: Sequence[str]) -> str:
    """Quote and join `names`, eliding the ones before the last if there are too many."""
    quoted_names = [repr(name) for name in names]
    if len(quoted_names) > MAX_LISTED_NAMES:
        quoted_names[MAX_LISTED_NAMES - 2 : -1] = ["..."]
    return ", ".join(quoted_names)

"""Validation of SALib's problem dictionary, and its conversion to one declaration per input."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.data.declaration import Declaration
from salib_kernel.distributions.declared import (
    serialize_distribution,
    validate_declared_distribution,
)
from salib_kernel.errors import InputError, require_distinct_names, suggest_close_match

# The keys of the problem dictionary that this library reads.
PROBLEM_KEYS = (
    "names",
    "bounds",
    "dists",
    "groups",
    "outputs",
    "num_vars",
    "kinds",
    "corr",
    "rank_corr",
)
# Keys that SALib adds to a problem. They are accepted and ignored.
SALIB_INTERNAL_KEYS = ("sample_scaled",)
# Unknown keys that are probably meant as one of `PROBLEM_KEYS`, and the key that is meant.
KEY_SYNONYMS = frozendict(
    cor="corr",
    correlation="corr",
    correlations="corr",
    corr_matrix="corr",
    corrmat="corr",
    correlation_matrix="corr",
    cov="corr",
    covariance="corr",
    copula="corr",
    spearman="rank_corr",
    rank_correlation="rank_corr",
    rank_correlations="rank_corr",
    distribution="dists",
    distributions="dists",
    laws="dists",
)
# The `difflib` similarity at which an unknown key counts as a misspelling of a known one.
MIN_MISSPELLING_SIMILARITY = 0.85
# The valid entries of problem["kinds"].
KINDS = ("continuous", "discrete", "categorical")


def parse_declarations(
    problem: Mapping[str, Any] | None, names: Sequence[str]
) -> list[Declaration]:
    """Validate `problem`, and return what it declares about each input.

    Parameters
    ----------
    problem
        SALib's problem dictionary. None declares nothing.
    names
        The names of the inputs.

    Returns
    -------
    list of Declaration
        One for each of `names`. An input with no group forms a group with its own name.
    """
    problem = problem or {}
    _reject_misspelled_keys(problem)
    if problem.get("num_vars", len(names)) != len(names):
        raise InputError(
            f"problem['num_vars'] is {problem['num_vars']}, but there are {len(names)} inputs. "
            "Correct it or omit it."
        )
    groups = expand_per_input(problem.get("groups"), names, "problem['groups']")
    kinds = expand_per_input(problem.get("kinds"), names, "problem['kinds']")
    dists = expand_per_input(problem.get("dists"), names, "problem['dists']")
    bounds = expand_per_input(problem.get("bounds"), names, "problem['bounds']")
    dists = [
        validate_declared_distribution(dist, name) for dist, name in zip(dists, names, strict=True)
    ]

    declarations = []
    for index, name in enumerate(names):
        kind = kinds[index]
        if kind is not None and kind not in KINDS:
            raise InputError(f"Input {name!r} has the kind {kind!r}. Use one of {KINDS}.")
        if groups[index] is None and name in groups:
            raise InputError(
                f"{name!r} is the name of both a group and an input outside that group. "
                "Rename one of them."
            )
        group = name if groups[index] is None else str(groups[index])
        declarations.append(
            Declaration(name, group, kind, dists[index], _remove_padding(bounds[index]))
        )
    return declarations


def override_declarations(
    declarations: Sequence[Declaration], problem: Mapping[str, Any]
) -> list[Declaration]:
    """Replace the distributions of the inputs for which `problem` declares one.

    Parameters
    ----------
    declarations
        The current declarations of all inputs.
    problem
        A problem dictionary for some or all of them. It must not change a kind or a group.

    Returns
    -------
    list of Declaration
        In the same order. An unchanged declaration is the same object, so callers can detect
        changes by identity.
    """
    names = [declaration.name for declaration in declarations]
    listed_names = get_listed_names(problem, "names") or names
    require_input_names(listed_names, names, "problem['names']")

    declarations_by_name = dict(zip(names, declarations, strict=True))
    for new in parse_declarations(problem, listed_names):
        old = declarations_by_name[new.name]
        changes_kind = new.kind is not None and new.kind != old.kind
        changes_group = new.group not in (new.name, old.group)
        if changes_kind or changes_group:
            raise InputError(
                f"The new problem changes the kind or the group of input {new.name!r}, which "
                "requires a new fit. Give only bounds, dists, corr and rank_corr."
            )
        if new.has_distribution:
            declarations_by_name[new.name] = _merge_distribution(old, new)
    return list(declarations_by_name.values())


def serialize_declarations(declarations: Sequence[Declaration]) -> dict[str, Any]:
    """Return a JSON-compatible problem dictionary that `parse_declarations` reads back."""
    entries: dict[str, dict[str, Any]] = {"bounds": {}, "dists": {}, "kinds": {}, "groups": {}}
    # A group may be named after one of its members, which must then be listed too.
    group_names = {entry.group for entry in declarations if entry.group != entry.name}
    for declaration in declarations:
        name = declaration.name
        if declaration.bounds is not None:
            entries["bounds"][name] = np.asarray(declaration.bounds).tolist()
        if declaration.dist is not None:
            entries["dists"][name] = serialize_distribution(declaration.dist)
        if declaration.kind is not None:
            entries["kinds"][name] = declaration.kind
        if declaration.group in group_names:
            entries["groups"][name] = declaration.group
    names = [declaration.name for declaration in declarations]
    return {"names": names} | {key: values for key, values in entries.items() if values}


def get_listed_names(problem: Mapping[str, Any] | None, key: str) -> list[str] | None:
    """Return `problem[key]` ("names" or "outputs") as distinct strings, or None if it is empty."""
    if problem is None:
        return None
    if not isinstance(problem, Mapping):
        raise InputError(
            f"problem must be a dictionary, got a {type(problem).__name__}. The argument orders "
            "are sobol(X, Y, problem) and analyze(problem, X, Y)."
        )
    entry = problem.get(key)
    if entry is None or np.size(entry) == 0:
        return None
    names = [entry] if isinstance(entry, str) else [str(name) for name in entry]
    require_distinct_names(names, f"problem[{key!r}]")
    return names


def expand_per_input(values: Any, names: Sequence[str], parameter_name: str) -> list[Any]:
    """Convert a per-input option to a list with one entry for each input.

    Parameters
    ----------
    values
        A sequence with an entry for every input, a mapping from some input names to entries, a
        pandas object of either form, or None.
    names
        The names of the inputs.
    parameter_name
        The name of `values` in error messages.

    Returns
    -------
    list
        In the order of `names`, with None for an input that has no entry.
    """
    is_empty_sequence = isinstance(values, list | tuple | np.ndarray) and len(values) == 0
    if values is None or is_empty_sequence:
        return [None] * len(names)
    if isinstance(values, pd.Series | pd.DataFrame):
        values = _convert_pandas_entries(values, names)
    if isinstance(values, Mapping):
        require_input_names(list(values), names, parameter_name)
        return [values.get(name) for name in names]
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != len(names):
        raise InputError(
            f"{parameter_name} must have one entry for each of the {len(names)} inputs. "
            "Give a list of that length, or a mapping by input name."
        )
    return list(values)


def require_input_names(labels: Sequence[Any], names: Sequence[str], parameter_name: str) -> None:
    """Raise `InputError` if one of `labels` is not among the input `names`."""
    for label in labels:
        if label not in names:
            raise InputError(
                f"{parameter_name} names {label!r}, which is not an input."
                f"{suggest_close_match(label, names)}"
            )


def _remove_padding(bounds: Any) -> Any:
    """Remove the blanks with which a rectangular table pads the `bounds` after the first two."""
    if not isinstance(bounds, list | tuple | np.ndarray) or np.ndim(np.array(bounds, object)) != 1:
        return bounds
    length = len(bounds)
    while length > 2 and pd.isna(bounds[length - 1]):
        length -= 1
    return bounds[:length]


def _reject_misspelled_keys(problem: Mapping[str, Any]) -> None:
    """Raise `InputError` if an unknown key resembles a known key that `problem` lacks."""
    for key in problem.keys() - {*PROBLEM_KEYS, *SALIB_INTERNAL_KEYS}:
        intended_key = _find_intended_key(str(key).casefold().strip())
        if intended_key is not None and problem.get(intended_key) is None:
            raise InputError(
                f"The problem has the unknown key {key!r}, which would be ignored. Did you mean "
                f"{intended_key!r}? Rename it to that, or to a dissimilar name."
            )


def _find_intended_key(key: str) -> str | None:
    """Return the known key of which `key` is a synonym or a misspelling, if there is one."""
    if key in KEY_SYNONYMS:
        return KEY_SYNONYMS[key]
    matches = difflib.get_close_matches(key, PROBLEM_KEYS, n=1, cutoff=MIN_MISSPELLING_SIMILARITY)
    return matches[0] if matches else None


def _merge_distribution(old: Declaration, new: Declaration) -> Declaration:
    """Return `old` with the distribution of `new`.

    In SALib's convention `dist` names a family and `bounds` holds its parameters, so whichever of
    the two `new` omits is inherited from `old`.
    """
    dist = new.dist
    if dist is None and isinstance(old.dist, str):
        dist = old.dist
    bounds = new.bounds
    if bounds is None and isinstance(dist, str):
        bounds = old.bounds
    return replace(old, dist=dist, bounds=bounds)


def _convert_pandas_entries(values: pd.Series | pd.DataFrame, names: Sequence[str]) -> Any:
    """Return the entries as a mapping if they are labeled by strings, and otherwise as a list."""
    if isinstance(values, pd.DataFrame) and values.columns.isin(names).all():
        values = values.T
    entries = values.to_numpy().tolist()
    if values.index.inferred_type == "string":
        return dict(zip(values.index, entries, strict=True))
    return entries

"""Validation of `problem["corr"]` and `problem["rank_corr"]`, and their conversion to a matrix.

A *declared correlation matrix* has the shape (inputs, inputs) and holds the correlations of the
normal scores, which are the parameters of a Gaussian copula. The row and the column of an input
that the declaration does not name are NaN. Between two named inputs the default is 0.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.errors import InputError
from salib_kernel.input_model.problem import require_input_names

# The remedy in every message about a declaration of the wrong form.
ACCEPTED_FORMS = (
    'Give a square matrix, a DataFrame labeled by input, or pairs such as {("a", "b"): 0.5} or '
    '{"a": {"b": 0.5}}.'
)
# The rounding error that is allowed in a declared entry, and the smallest valid eigenvalue.
ROUNDING_TOLERANCE = 1e-6


def parse_declared_correlations(
    problem: Mapping[str, Any] | None, names: Sequence[str]
) -> np.ndarray | None:
    """Validate the correlations in `problem`, and combine them in a declared correlation matrix.

    Spearman's rho in "rank_corr" is converted to the correlation 2 sin(pi rho / 6) of the normal
    scores, which is exact for continuous inputs under a Gaussian copula.

    Parameters
    ----------
    problem
        SALib's problem dictionary, or None.
    names
        The names of the inputs, in the order of the result.

    Returns
    -------
    ndarray of shape (inputs, inputs), or None
        NaN for the inputs that are not named. None if `problem` declares no correlation.
    """
    if not problem:
        return None
    matrices = {
        key: _parse_matrix(problem[key], list(names), f"problem[{key!r}]")
        for key in ("corr", "rank_corr")
        if problem.get(key) is not None
    }
    if not matrices:
        return None
    if "rank_corr" in matrices:
        spearman = matrices["rank_corr"]
        matrices["rank_corr"] = np.where(spearman == 1, 1, 2 * np.sin(np.pi / 6 * spearman))
    if len(matrices) == 2:
        _require_disjoint_pairs(matrices["corr"], matrices["rank_corr"], names)

    diagonals = np.array([matrix.diagonal() for matrix in matrices.values()])
    is_named = ~np.isnan(diagonals).all(axis=0)
    correlations = np.nansum(list(matrices.values()), axis=0)
    np.fill_diagonal(correlations, 1)
    subject = " with ".join(f"problem[{key!r}]" for key in matrices)
    _require_positive_definite(correlations, names, subject)
    return _mask_unnamed_inputs(correlations, is_named)


def build_correlation_matrix(
    problem: Mapping[str, Any] | None, names: Sequence[str]
) -> np.ndarray | None:
    """Return `parse_declared_correlations`, with the unnamed inputs uncorrelated and not NaN."""
    declared = parse_declared_correlations(problem, names)
    return None if declared is None else _fill_with_identity(declared)


def get_named_mask(declared: np.ndarray) -> np.ndarray:
    """Return the (inputs,) mask of the inputs that a declared correlation matrix names."""
    return declared.diagonal() == 1


def add_named_inputs(declared: np.ndarray, indices: Sequence[int]) -> np.ndarray:
    """Return `declared` with the inputs at `indices` named too, with correlations of 0 if new."""
    is_named = get_named_mask(declared) | np.isin(np.arange(len(declared)), indices)
    return _mask_unnamed_inputs(_fill_with_identity(declared), is_named)


def override_correlations(
    old: np.ndarray | None, new: np.ndarray | None, names: Sequence[str]
) -> np.ndarray | None:
    """Combine two declared matrices: `new` among the inputs that it names, and `old` elsewhere."""
    if new is None:
        return old
    if old is None:
        return new
    correlations = _fill_with_identity(np.where(np.isnan(new), old, new))
    _require_positive_definite(
        correlations, names, "Combined with the earlier declaration, the new 'corr'"
    )
    return _mask_unnamed_inputs(correlations, get_named_mask(old) | get_named_mask(new))


def serialize_correlations(
    declared: np.ndarray, names: Sequence[str]
) -> dict[str, dict[str, float]]:
    """Return the nonzero pairs as nested dictionaries, with an outer key for every named input."""
    pairs = {}
    for i in np.flatnonzero(get_named_mask(declared)).tolist():
        correlated_indices = np.flatnonzero(np.abs(declared[i]) > 0).tolist()
        pairs[names[i]] = {names[j]: float(declared[i, j]) for j in correlated_indices if j > i}
    return pairs


def _fill_with_identity(declared: np.ndarray) -> np.ndarray:
    """Replace each NaN by the entry of the identity matrix."""
    return np.where(np.isnan(declared), np.eye(len(declared)), declared)


def _mask_unnamed_inputs(correlations: np.ndarray, is_named: np.ndarray) -> np.ndarray:
    """Replace the rows and columns of the unnamed inputs by NaN."""
    return np.where(np.outer(is_named, is_named), correlations, np.nan)


def _require_disjoint_pairs(corr: np.ndarray, rank_corr: np.ndarray, names: Sequence[str]) -> None:
    """Raise `InputError` if a pair of inputs has a nonzero entry in both matrices."""
    is_declared_twice = np.triu(np.abs(corr * rank_corr) > 0, k=1)
    if is_declared_twice.any():
        i, j = np.argwhere(is_declared_twice)[0].tolist()
        raise InputError(
            f"The problem gives the pair {names[i]!r}, {names[j]!r} both a 'corr' and a "
            "'rank_corr'. Remove one of them."
        )


def _require_positive_definite(
    correlations: np.ndarray, names: Sequence[str], subject: str
) -> None:
    """Raise `InputError` if the smallest eigenvalue is below `ROUNDING_TOLERANCE`."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    if eigenvalues[0] < ROUNDING_TOLERANCE:
        # Name the inputs with a sizable loading on the offending eigenvector.
        involved_indices = np.flatnonzero(np.abs(eigenvectors[:, 0]) > 0.1).tolist()
        involved_names = [names[index] for index in involved_indices]
        raise InputError(
            f"{subject} is invalid for {involved_names}: the matrix is not positive definite. "
            "Weaken those correlations, or remove an input that the others determine."
        )


def _parse_matrix(declaration: Any, names: list[str], parameter_name: str) -> np.ndarray:
    """Convert one declaration to a symmetric matrix with NaN for the inputs that it omits."""
    try:
        matrix, is_named = _read_declaration(declaration, names, parameter_name)
    except InputError:
        raise
    except TypeError, ValueError:
        raise InputError(f"{parameter_name} must contain only numbers. {ACCEPTED_FORMS}") from None

    is_invalid = ~(np.abs(matrix - matrix.T) <= ROUNDING_TOLERANCE)  # asymmetric or NaN
    is_invalid |= np.abs(matrix) > 1 + ROUNDING_TOLERANCE
    is_invalid |= np.diag(np.abs(matrix.diagonal() - 1) > ROUNDING_TOLERANCE)
    if is_invalid.any():
        i, j = np.argwhere(is_invalid)[0].tolist()
        raise InputError(
            f"{parameter_name} has {matrix[i, j]:g} for the pair {names[i]!r}, {names[j]!r}. A "
            "correlation matrix must be symmetric, with entries from -1 to 1 and a diagonal of 1. "
            "Divide a covariance by both standard deviations."
        )
    return _mask_unnamed_inputs((matrix + matrix.T) / 2, is_named)


def _read_declaration(
    declaration: Any, names: list[str], parameter_name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Read correlations in any accepted form, without checking their values.

    Parameters
    ----------
    declaration
        A labeled DataFrame or DataArray, a mapping of pairs, or a square array.
    names
        The names of the inputs.
    parameter_name
        The name of `declaration` in error messages.

    Returns
    -------
    matrix : ndarray of shape (inputs, inputs)
        The identity matrix, overwritten by the declared entries.
    is_named : ndarray of shape (inputs,)
        Whether the declaration names each input.
    """
    matrix = np.eye(len(names))
    is_named = np.zeros(len(names), dtype=bool)

    def find_indices(labels: Iterable[Any]) -> list[int]:
        label_names = [str(label) for label in labels]
        require_input_names(label_names, names, parameter_name)
        return [names.index(name) for name in label_names]

    if hasattr(declaration, "to_pandas"):
        declaration = declaration.to_pandas()
    if isinstance(declaration, pd.DataFrame) and not isinstance(declaration.columns, pd.RangeIndex):
        has_row_labels = not isinstance(declaration.index, pd.RangeIndex)
        row_indices = find_indices(declaration.index if has_row_labels else declaration.columns)
        column_indices = find_indices(declaration.columns)
        if sorted(row_indices) != sorted(column_indices):
            raise InputError(
                f"{parameter_name} must name the same inputs in its rows and its columns. "
                f"{ACCEPTED_FORMS}"
            )
        matrix[np.ix_(row_indices, column_indices)] = declaration.to_numpy(float)
        is_named[column_indices] = True
    elif isinstance(declaration, Mapping):
        # An outer key names its input even if it maps to no pairs.
        outer_keys = [key for key, value in declaration.items() if isinstance(value, Mapping)]
        is_named[find_indices(outer_keys)] = True
        pairs = _flatten_pairs(declaration, parameter_name)
        for pair, value in pairs.items():
            i, j = find_indices(pair)
            matrix[i, j] = value
            matrix[j, i] = pairs.get(pair[::-1], value)
            is_named[[i, j]] = True
    elif np.shape(declaration) == matrix.shape:
        matrix[:] = np.asarray(declaration, dtype=float)
        is_named[:] = True
    else:
        raise InputError(
            f"{parameter_name} has the shape {np.shape(declaration)}, but there are {len(names)} "
            f"inputs. {ACCEPTED_FORMS}"
        )
    return matrix, is_named


def _flatten_pairs(
    declaration: Mapping[Any, Any], parameter_name: str
) -> dict[tuple[Any, ...], Any]:
    """Convert entries of the form {a: {b: value}} to the form {(a, b): value}."""
    pairs: dict[tuple[Any, ...], Any] = {}
    for key, value in declaration.items():
        if isinstance(value, Mapping):
            pairs |= {(key, inner_key): correlation for inner_key, correlation in value.items()}
        elif isinstance(key, tuple) and len(key) == 2:
            pairs[key] = value
        else:
            raise InputError(
                f"{parameter_name} has the key {key!r}, which is not a pair of inputs. "
                f"{ACCEPTED_FORMS}"
            )
    return pairs

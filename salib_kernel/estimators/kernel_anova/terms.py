"""The estimate of one variance, with what its interval needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

type RowSelection = slice | np.ndarray


@dataclass(frozen=True)
class VarianceTerm:
    """An estimated variance, for each of several outputs.

    Attributes
    ----------
    value
        Shape (outputs,). It is not clipped, and so can be negative.
    bias_bound
        Shape (outputs,). How much smoothing may have lowered `value`.
    compute_influence
        Maps a selection of rows to the influence function of `value` at each, up to a constant,
        with shape (rows, outputs). It includes the weights of the rows.
    extrapolation_bound
        Shape (outputs,). How far `value` may err for what the rows cannot show: a long tail beyond
        them, or a correlation that they leave open.
    """

    value: np.ndarray
    bias_bound: np.ndarray
    compute_influence: Callable[[RowSelection], np.ndarray]
    extrapolation_bound: np.ndarray | float = 0.0


def sum_terms(terms: Sequence[VarianceTerm]) -> VarianceTerm:
    """Return the sum of one or more `terms`."""
    if len(terms) == 1:
        return terms[0]
    return VarianceTerm(
        value=np.sum([term.value for term in terms], axis=0),
        bias_bound=np.sum([term.bias_bound for term in terms], axis=0),
        compute_influence=lambda rows: sum(term.compute_influence(rows) for term in terms),
        extrapolation_bound=sum(term.extrapolation_bound for term in terms),
    )


def select_outputs(term: VarianceTerm, is_selected: np.ndarray) -> VarianceTerm:
    """Return `term` with 0 for each output that the mask `is_selected` excludes."""
    if is_selected.all():
        return term
    return VarianceTerm(
        value=term.value * is_selected,
        bias_bound=term.bias_bound * is_selected,
        compute_influence=lambda rows: term.compute_influence(rows) * is_selected,
        extrapolation_bound=term.extrapolation_bound * is_selected,
    )

"""The coordinates of the listed terms, and the sums of their indices by order."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from salib_kernel.estimators.anova.layout import IndexLayout, build_sparse_matrix

TERM_SEPARATOR = ":"


def build_term_coordinates(layout: IndexLayout, input_names: Sequence[str]) -> dict[str, Any]:
    """Return the coordinates `term`, `order`, `term_order` and `involves`."""
    involves = np.zeros((len(layout.terms), len(input_names)), bool)
    for position, term in enumerate(layout.terms):
        involves[position, term] = True
    labels = _join_names(layout, input_names)
    if len(set(labels)) < len(labels):
        # A name that contains the separator has given two terms one label.
        bracketed_names = [f"({name})" if TERM_SEPARATOR in name else name for name in input_names]
        labels = _join_names(layout, bracketed_names)
    return {
        "term": labels,
        "order": np.arange(1, layout.max_order + 1, dtype=np.int32),
        "term_order": ("term", involves.sum(axis=1, dtype=np.int32)),
        "involves": (("term", "input"), involves),
    }


def sum_indices_by_order(indices: xr.Variable, layout: IndexLayout) -> xr.Variable:
    """Return `S_by_order`: for each input and order, the sum of the terms that involve the input.

    `indices` is `S`, with the dimension `term` first. The result is lazy if it is.
    """
    shape = (layout.input_count, layout.max_order)
    entries = [
        (index * layout.max_order + len(term) - 1, position, 1.0)
        for position, term in enumerate(layout.terms)
        for index in term
    ]
    matrix = build_sparse_matrix(entries, (math.prod(shape), len(layout.terms)))
    sum_terms = partial(_multiply_last_axis, matrix=matrix, shape=shape)
    values: Any = np.moveaxis(indices.data, 0, -1)
    if indices.chunks is None:
        sums = sum_terms(values)
    else:
        chunks = (*values.chunks[:-1], (layout.input_count,), (layout.max_order,))
        sums = values.map_blocks(sum_terms, chunks=chunks, new_axis=values.ndim, dtype=float)
    return xr.Variable(
        ("input", "order", *indices.dims[1:]),
        np.moveaxis(sums, (-2, -1), (0, 1)),
        {"long_name": "sum of the terms of one order that involve the input"},
    )


def _join_names(layout: IndexLayout, input_names: Sequence[str]) -> list[str]:
    return [TERM_SEPARATOR.join(input_names[index] for index in term) for term in layout.terms]


def _multiply_last_axis(
    values: np.ndarray, matrix: sparse.csr_array, shape: tuple[int, int]
) -> np.ndarray:
    """Apply `matrix` along the last axis of `values`, and reshape that axis to `shape`."""
    products = matrix @ values.reshape(-1, values.shape[-1]).T
    return products.T.reshape(*values.shape[:-1], *shape)

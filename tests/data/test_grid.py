"""The cache of grids."""

import gc
import weakref

import pandas as pd

from salib_kernel.data.design import Design
from salib_kernel.data.grid import Grid
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.variables import encode_column
from salib_kernel.input_model.problem import parse_declarations


def build_design(values):
    """Return a design with the single continuous column `values`."""
    (declaration,) = parse_declarations(None, ["x"])
    variable = encode_column(pd.Series(values), declaration)
    column = ColumnSample.from_variable(variable, slice(None)).to_column()
    return Design(len(values), (column,), group_indices=(0,), group_count=1)


def test_from_design_returns_the_same_grid_for_the_same_design(X):
    design = build_design(X[:, 0])

    assert Grid.from_design(design, (0,)) is Grid.from_design(design, (0,))


def test_cached_grid_is_freed_with_its_design_without_garbage_collection(X):
    design = build_design(X[:, 0])
    references = [
        weakref.ref(design),
        weakref.ref(design.columns[0]),
        weakref.ref(Grid.from_design(design, (0,))),
    ]

    gc.disable()
    try:
        del design
        assert all(reference() is None for reference in references)
    finally:
        gc.enable()

"""The labels by which the rows of a container or a file can be matched to those of another."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.containers import decode_bytes
from salib_kernel.data.variables import has_identifier_name

# Run numbers span less than this multiple of their count, unlike seeds or results.
MAX_SPAN_RATIO = 1.5
# The rows that are inspected to decide whether a column of text holds names.
SAMPLE_ROW_COUNT = 20
# Text that is a measurement: it has a decimal mark or a time, or is an integer with any unit.
_MEASUREMENT_PATTERN = re.compile(r".*\d[.,:]\d.*|\W*\d[\d ']*([eE][-+]?\d+)?(\s\S+|\D*)")


@dataclass(frozen=True, eq=False)
class RowLabels:
    """Everything that may identify the runs of one table.

    Attributes
    ----------
    source
        The name of the table in error messages: "X", "Y" or a path.
    index
        The index of the table, or None if it has none.
    columns
        The columns and the row coordinates, by name.
    is_file
        Whether the table is a file. Writers add an index 0, 1, 2, ... to any table, so in a file
        that index is no reason to refuse a match by position.
    is_index_inferred
        Whether `index` is a coordinate of run numbers that has no index in xarray. It is then no
        such reason either.
    is_order_arbitrary
        Whether the table was joined from columns in different orders, so that a position in it
        identifies no run.
    """

    source: str
    index: pd.Index | None = None
    columns: Mapping[Hashable, Any] = field(default_factory=dict)
    is_file: bool = False
    is_index_inferred: bool = False
    is_order_arbitrary: bool = False

    @property
    def has_default_index(self) -> bool:
        """Whether `index` is unnamed and counts 0, 1, 2, ..., restarting if concatenated."""
        index = self.index
        if index is None or index.names != [None]:
            return False
        if isinstance(index, pd.RangeIndex):
            return index.start == 0 and index.step == 1
        numbers = normalize_labels(index)
        if numbers.dtype.kind not in "iuf":
            return False
        return bool(((numbers == 0) | (np.diff(numbers, prepend=-1) == 1)).all())

    @cached_property
    def levels(self) -> list[pd.Index]:
        """The levels of `index`."""
        if self.index is None:
            return []
        return [self.index.get_level_values(level) for level in range(self.index.nlevels)]

    @cached_property
    def named_values(self) -> dict[str, Any]:
        """The index levels and the columns that have a name, as opposed to a number."""
        values = {level.name: level for level in self.levels} | dict(self.columns)
        return {
            name: values[name] for name in values if isinstance(name, str) and not name.isdigit()
        }

    @cached_property
    def identifiers(self) -> list[pd.Index]:
        """The named index levels, and the columns whose purpose is to identify the runs.

        Such a column has an identifier's name and no fractions, or consists of distinct names.
        """
        identifiers = [normalize_labels(level) for level in self.levels if level.name is not None]
        for name, column in self.columns.items():
            if has_identifier_name(name, is_distinct=True) or _has_distinct_names(column):
                labels = normalize_labels(column).rename(name)
                if not has_fractions(labels):
                    identifiers.append(labels)
        return identifiers


def extract_row_labels(data: Any, source: str, row_dimension: Hashable = None) -> RowLabels:
    """Return the labels of `data`, which has none unless it is a pandas or an xarray object.

    `row_dimension` is the dimension of an xarray object that indexes the runs.
    """
    if isinstance(data, pd.DataFrame):
        return RowLabels(source, data.index, dict(data.items()))
    if isinstance(data, pd.Series):
        return RowLabels(source, data.index)
    if not isinstance(data, xr.DataArray | xr.Dataset):
        return RowLabels(source)
    index = data.indexes.get(row_dimension)
    indexed_names = () if index is None else (row_dimension, *index.names)
    variables = dict(data.coords)
    if isinstance(data, xr.Dataset):
        for name, variable in data.items():
            # A lazy variable is computed only if it is likely to be a label.
            if variable.chunks is None or has_identifier_name(name, is_distinct=True):
                variables[name] = variable
    columns = {
        name: variable.to_numpy()
        for name, variable in variables.items()
        if variable.dims == (row_dimension,) and name not in indexed_names
    }
    if index is None:
        for name, values in columns.items():
            if name in data.coords and are_run_numbers(normalize_labels(values)):
                index = pd.Index(values, name=name)
                return RowLabels(source, index, columns, is_index_inferred=True)
    return RowLabels(source, index, columns)


def normalize_labels(values: Any) -> pd.Index:
    """Return `values` as numbers if possible, so that 7, 7.0 and "007" are equal, else stripped."""
    labels = pd.Index(values, tupleize_cols=False)
    if labels.dtype.kind in "iufbMm":
        return labels
    if labels.inferred_type != "string":
        labels = pd.Index(
            [decode_bytes(label) for label in labels], object, name=labels.name, tupleize_cols=False
        )
    text = labels.astype(str).str.strip()
    try:
        return pd.to_numeric(text)
    except ValueError:
        return text


def has_fractions(labels: pd.Index) -> bool:
    """Return whether any of the normalized `labels` is a number with a fractional part."""
    return labels.dtype.kind == "f" and bool((labels % 1 > 0).any())


def is_counter(labels: pd.Index) -> bool:
    """Return whether the normalized `labels` are consecutive integers from 0 or 1."""
    if not labels.size or labels.dtype.kind not in "iuf" or labels.hasnans:
        return False
    return labels[0] in (0, 1) and bool((np.diff(labels) == 1).all())


def are_run_numbers(labels: pd.Index) -> bool:
    """Return whether the normalized `labels` are distinct integers with few gaps."""
    if labels.dtype.kind not in "iuf" or labels.hasnans or has_fractions(labels):
        return False
    return labels.is_unique and bool(labels.max() - labels.min() < MAX_SPAN_RATIO * labels.size)


def _has_distinct_names(column: Any) -> bool:
    """Return whether the values of `column` all differ, and are mostly text but no measurements."""
    if column.dtype.kind not in "OSUT":
        return False
    sample = [decode_bytes(value) for value in column[:SAMPLE_ROW_COUNT]]
    names = [
        value
        for value in sample
        if isinstance(value, str) and not _MEASUREMENT_PATTERN.fullmatch(value.strip())
    ]
    return 2 * len(set(names)) > len(sample) and normalize_labels(column).is_unique

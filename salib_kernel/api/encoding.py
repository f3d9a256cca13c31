"""Conversion between a column in the user's own type and the numbers that a surrogate takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

import numpy as np
import pandas as pd

from salib_kernel.data.dates import DAY, EPOCH, convert_from_days
from salib_kernel.data.design import Column
from salib_kernel.data.variables import convert_to_numbers
from salib_kernel.errors import InputError
from salib_kernel.results.regions import parse_numbers
from salib_kernel.surrogates.inputs import SurrogateInput, get_input_values

# The probability that a curve leaves out at each end of a continuous input.
CURVE_TAIL_PROBABILITY = 0.001
# The resolution of a curve over dates. Nanoseconds would only span the years 1678 to 2262.
MICROSECOND = np.timedelta64(1, "us")


@dataclass(frozen=True, eq=False)
class ColumnEncoder:
    """The encoding of one input.

    Attributes
    ----------
    input
        The input as the surrogate sees it.
    raw_values
        Its values in the table.
    level_codes
        The number of each label, if the input is categorical or text. Dates and durations have no
        codes, and are encoded in days.
    """

    input: SurrogateInput
    raw_values: pd.Series
    level_codes: pd.Series | None

    @classmethod
    def from_input(cls, surrogate_input: SurrogateInput, raw_values: pd.Series) -> Self:
        """Return the encoding that maps `raw_values` to the column of `surrogate_input`."""
        kind = surrogate_input.kind
        is_text = convert_to_numbers(raw_values) is None and (
            kind != "continuous" or raw_values.dtype == "category"
        )
        if kind != "categorical" and not is_text:
            return cls(surrogate_input, raw_values, None)
        first_rows = np.flatnonzero(~raw_values.duplicated().to_numpy())
        (codes,) = get_input_values([surrogate_input], first_rows)
        level_codes = pd.Series(codes, raw_values.iloc[first_rows].astype(object).to_numpy())
        if kind == "categorical":
            level_codes = level_codes.sort_index(key=lambda labels: labels.map(str))
        else:
            level_codes = level_codes.sort_values()
        return cls(surrogate_input, raw_values, level_codes)

    @property
    def name(self) -> str:
        """The name of the column."""
        return self.input.column.name

    def encode_values(self, column: pd.Series) -> np.ndarray:
        """Return `column` as the surrogate's numbers. An unknown value raises `InputError`."""
        if self.level_codes is not None:
            values = self.level_codes.reindex(column.astype(object).to_numpy()).to_numpy()
        else:
            values = parse_numbers(column)
        is_known = np.isfinite(values)
        if not is_known.all():
            raise InputError(
                f"Input {self.name!r} has the value {column.iloc[np.argmin(is_known)]!r}, which "
                "the emulator cannot encode. Give finite numbers, or levels that were in its table."
            )
        return values

    def decode_values(self, values: np.ndarray) -> pd.Series:
        """Return the surrogate's `values` in the column's own type."""
        dtype = self.raw_values.dtype
        if self.level_codes is not None:
            codes = self.level_codes.drop_duplicates().sort_values()
            positions = np.searchsorted(codes.to_numpy(), values).clip(max=codes.size - 1)
            return pd.Series(codes.index[positions], dtype=dtype)
        dates = convert_from_days(values, self.raw_values)
        return self._decode_numbers(values) if dates is None else dates

    def build_grid(self, point_count: int) -> np.ndarray:
        """Return the labels of a curve: every level, or `point_count` evenly spaced values."""
        if self.level_codes is not None:
            return np.array(self.level_codes.index.tolist())
        distribution = self.input.distribution
        values = distribution.nodes
        if self.input.kind == "continuous":
            column = self.input.column
            probabilities = np.array([CURVE_TAIL_PROBABILITY, 1 - CURVE_TAIL_PROBABILITY])
            limits = distribution.compute_quantiles(probabilities)
            if not column.is_declared:
                limits = np.clip(limits, column.values.min(), column.values.max())
            values = np.linspace(limits[0], limits[1], point_count)
        if self.raw_values.dtype.kind == "M":
            return EPOCH + np.round(values * (DAY / MICROSECOND)) * MICROSECOND
        return values

    def _decode_numbers(self, values: np.ndarray) -> pd.Series:
        """Return `values` in the numeric type of the column, as integers if it has only those."""
        dtype = self.raw_values.dtype
        example = self.raw_values.dropna().iloc[0]
        if isinstance(example, Decimal):
            exponent = min(value.as_tuple().exponent for value in self.raw_values.dropna())
            return pd.Series([round(Decimal(value), -exponent) for value in values], dtype=dtype)
        if not is_integer_valued(self.input.column):
            return pd.Series(values).astype(float if dtype.kind in "biu" else dtype)
        values = np.round(values)
        if dtype.kind in "iu":
            limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype.type))
            values = values.clip(limits.min, np.nextafter(limits.max + 1.0, 0) // 1)
        elif dtype.kind == "O" and not isinstance(example, float):
            values = values.astype(np.int64)
        return pd.Series(values).astype(dtype)


def is_integer_valued(column: Column) -> bool:
    """Return whether `column` has only integers, and no declared continuous distribution."""
    is_declared_continuous = column.is_declared and column.kind == "continuous"
    return not (is_declared_continuous or (column.values % 1).any())


def build_encoders(inputs: Sequence[SurrogateInput], frame: pd.DataFrame) -> list[ColumnEncoder]:
    """Return the encoder of each of `inputs`, whose values in the table are in `frame`."""
    return [
        ColumnEncoder.from_input(surrogate_input, frame[surrogate_input.column.name])
        for surrogate_input in inputs
    ]


def decode_points(
    encoders: Sequence[ColumnEncoder], columns: Sequence[np.ndarray], frame: pd.DataFrame
) -> pd.DataFrame:
    """Return the points `columns` as rows like those of `frame`.

    The columns of `frame` that have no encoder keep their first value.
    """
    decoded_columns = {
        encoder.name: encoder.decode_values(values)
        for encoder, values in zip(encoders, columns, strict=True)
    }
    first_row_copies = frame.iloc[np.zeros(len(columns[0]), int)].reset_index(drop=True)
    return first_row_copies.assign(**decoded_columns)


def reencode_columns(
    source: Sequence[ColumnEncoder], target: Sequence[ColumnEncoder], columns: list[np.ndarray]
) -> list[np.ndarray]:
    """Convert points from the `source` encoding to the `target` one.

    Each fit has its own order of the inputs, and its own codes for their levels. An input that
    `source` lacks takes its first value in the table.
    """
    source_indices = {encoder.name: index for index, encoder in enumerate(source)}
    target_columns = []
    for encoder in target:
        index = source_indices.get(encoder.name)
        if index is None:
            values = encoder.encode_values(encoder.raw_values.iloc[:1]).repeat(len(columns[0]))
        elif encoder is source[index] or encoder.level_codes is None:
            values = columns[index]
        else:
            values = encoder.encode_values(source[index].decode_values(columns[index]))
        target_columns.append(values)
    return target_columns

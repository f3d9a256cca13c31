"""Validation of the user's table, and its encoding as numeric columns with a kernel family each."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from salib_kernel.errors import InputError
from salib_kernel.kernels import DiscreteTriangular, Epanechnikov, Gaussian, Kernel, Nominal
from salib_kernel.smoothing.candidates import KERNEL_NAME_BY_TYPE

# The names that the option `kernel` accepts.
KERNEL_FAMILIES = tuple(KERNEL_NAME_BY_TYPE.values())
# Those that smooth real numbers.
CONTINUOUS_FAMILIES = ("gaussian", "epanechnikov")
# By default, a numeric column is discrete if it has at most this many distinct values,
MAX_LEVELS = 30
# with at least this many rows per value on average.
MIN_ROWS_PER_LEVEL = 2


@dataclass(frozen=True)
class Predictor:
    """The encoding and the kernel family of one input.

    Attributes
    ----------
    name
        The input's name.
    family
        One of `KERNEL_FAMILIES`.
    arm
        The arm of a triangular kernel.
    levels
        If given, a value is encoded as its index in `levels`. Otherwise it is used as it is.
    default_bandwidth
        The bandwidth rule if the option `bandwidth` gives none: that of a kernel object, or "cv".
    """

    name: str
    family: str
    arm: int
    levels: pd.Index | None
    default_bandwidth: float | str = "cv"

    def encode(self, values: Any) -> np.ndarray:
        """Convert `values` to the numbers whose differences are the kernel's offsets."""
        if self.levels is not None:
            level_indices = self.levels.get_indexer(pd.Index(values))
            is_unknown = level_indices < 0
            if is_unknown.any():
                raise InputError(
                    f"Input {self.name!r} has no level {np.asarray(values)[is_unknown][0]!r}. "
                    f"Use one of {self.levels[:MAX_LEVELS].tolist()}."
                )
            return level_indices.astype(float)
        numbers = _convert_to_finite_floats(values, f"Input {self.name!r}")
        if self.family == "triangular" and (numbers % 1).any():
            raise InputError(
                f"Input {self.name!r} is smoothed on the integers. Evaluate it at integers, or "
                "use kernel='gaussian'."
            )
        return numbers

    def build_kernel(self, bandwidth: float) -> Kernel:
        """Return this input's kernel with the given `bandwidth`."""
        try:
            if self.family == "triangular":
                return DiscreteTriangular(self.arm, bandwidth)
            if self.family == "nominal" and self.levels is not None:
                return Nominal(len(self.levels), bandwidth)
            if self.family == "gaussian":
                return Gaussian(bandwidth)
            return Epanechnikov(bandwidth)
        except InputError as error:
            raise InputError(f"Input {self.name!r}: {error}") from None


class RegressionData(NamedTuple):
    """A validated table.

    Attributes
    ----------
    predictors
        The encoding of each input.
    X
        Shape (n, d). The encoded inputs.
    y
        Shape (n,). The response.
    """

    predictors: list[Predictor]
    X: np.ndarray
    y: np.ndarray


def read_regression_data(X: Any, Y: Any, kernel: Any, arm: int) -> RegressionData:
    """Validate and encode these arguments of `regress`."""
    table = _convert_to_dataframe(X)
    row_count = len(table)
    pandas_types = (pd.DataFrame, pd.Series)
    has_labels = isinstance(X, pandas_types) and isinstance(Y, pandas_types)
    if has_labels and not X.index.equals(Y.index):
        raise InputError(
            "X and Y have different indexes. Align them, or pass arrays to match rows by position."
        )
    if np.shape(Y) not in {(row_count,), (row_count, 1)} or row_count < 3:
        raise InputError(
            f"Y must have one response for each of at least 3 rows, got shape {np.shape(Y)} for "
            f"the {row_count} rows of X."
        )
    kernels = expand_per_input(kernel, list(table), option_name="kernel")
    predictors = [
        _build_predictor(table[name], input_kernel, arm, is_shared=_is_single_value(kernel))
        for name, input_kernel in zip(table, kernels, strict=True)
    ]
    encoded_columns = [predictor.encode(table[predictor.name]) for predictor in predictors]
    y = _convert_to_finite_floats(Y, "Y").flatten()
    return RegressionData(predictors, np.column_stack(encoded_columns), y)


def split_outputs(Y: Any) -> dict[Hashable, Any] | None:
    """Return the validated columns of `Y` by label, or None unless it has several columns.

    A DataFrame keeps its labels and its index. The columns of an array are y1, y2 and so on.
    """
    try:
        shape = np.shape(Y)
    except ValueError:
        raise InputError("Y is ragged. Every output must have one value per run.") from None
    if len(shape) != 2 or shape[1] < 2:
        return None
    outputs: dict[Hashable, Any]
    if isinstance(Y, pd.DataFrame):
        if not Y.columns.is_unique:
            raise InputError(f"Y must have unique column names, got {Y.columns.tolist()}.")
        outputs = dict(Y.items())
    else:
        outputs = {f"y{index + 1}": column for index, column in enumerate(np.asanyarray(Y).T)}
    for label, column in outputs.items():
        _convert_to_finite_floats(column, f"Output {label!r}")
    return outputs


def expand_per_input(option: Any, names: list[str], option_name: str) -> list[Any]:
    """Expand an option to one value per input, with None for an input that a mapping omits.

    Parameters
    ----------
    option
        One value, a sequence of one value per input, or a mapping by input name.
    names
        The names of the inputs.
    option_name
        The option's name in error messages.
    """
    if isinstance(option, Mapping):
        unknown_names = [name for name in option if name not in names]
        if unknown_names:
            raise InputError(
                f"{option_name} has the keys {unknown_names}, which are not inputs; choose from "
                f"{names}."
            )
        return [option.get(name) for name in names]
    if _is_single_value(option):
        return [option] * len(names)
    if len(option) != len(names):
        raise InputError(
            f"{option_name} must have one entry for each of {names}, got {len(option)}."
        )
    return list(option)


def _is_single_value(option: Any) -> bool:
    """Return whether `option` is one value for all inputs, and not a sequence or a mapping."""
    return not isinstance(option, Mapping | list | tuple) and np.ndim(option) == 0


def _convert_to_dataframe(X: Any) -> pd.DataFrame:
    """Return `X` with one row per run. Unnamed columns are called x1, x2 and so on."""
    try:
        shape = np.shape(pd.DataFrame(X) if isinstance(X, dict) else X)
    except ValueError:
        raise InputError("X is ragged. Every input must have one value per run.") from None
    if len(shape) not in (1, 2) or 0 in shape:
        raise InputError(
            f"X must have one row per run and one column per input, got shape {shape}."
        )
    table = pd.DataFrame(X).infer_objects()
    if table.columns.equals(pd.RangeIndex(table.shape[1])):
        names = [f"x{index + 1}" for index in range(table.shape[1])]
    else:
        names = [str(name) for name in table.columns]
    if len(set(names)) < len(names):
        raise InputError(f"X must have unique column names, got {names}.")
    return table.set_axis(names, axis=1)


def _convert_to_finite_floats(values: Any, subject: str) -> np.ndarray:
    """Return `values` as finite floats, or raise `InputError` that starts with `subject`."""
    if np.iscomplexobj(values):
        raise InputError(f"{subject} is complex. Smooth its real and imaginary parts separately.")
    try:
        numbers = np.asarray(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(
            f"{subject} is not numeric. Convert it; an input can also take kernel='nominal'."
        ) from None
    invalid_rows = np.flatnonzero(~np.isfinite(numbers) | np.ma.getmask(values))
    if invalid_rows.size:
        raise InputError(
            f"{subject} has {invalid_rows.size} missing or infinite values (first in row "
            f"{invalid_rows[0]}). Fill or drop those rows."
        )
    return numbers


def _build_predictor(column: pd.Series, kernel: Any, arm: int, is_shared: bool) -> Predictor:
    """Validate `column`, and choose its kernel family and its encoding.

    Parameters
    ----------
    column
        The values of one input.
    kernel
        A family's name, a kernel object, or None for the column's default family.
    arm
        The arm of a triangular kernel, unless `kernel` is an object that has its own.
    is_shared
        Whether `kernel` was given for all inputs. If so, and it requires an order that `column`
        lacks, the column keeps its default.
    """
    name = str(column.name)
    if column.dtype.kind in "cmM":
        raise InputError(f"Input {name!r} holds {column.dtype}. Convert it to real numbers.")
    is_numeric = column.dtype.kind in "iuf"
    # A column of categories is checked through a numeric column with NaN in the same rows.
    checked_values = column if is_numeric else np.where(column.isna(), np.nan, 0)
    _convert_to_finite_floats(checked_values, f"Input {name!r}")
    family = KERNEL_NAME_BY_TYPE.get(type(kernel), kernel)
    if family not in (None, *KERNEL_FAMILIES):
        raise InputError(
            f"Input {name!r} has kernel {kernel!r}; choose from {KERNEL_FAMILIES}, or pass an "
            "object of salib_kernel.kernels for one of them."
        )

    if family is None or (is_shared and not _is_valid_family(family, column)):
        family = _select_default_family(column)
        return Predictor(name, family, arm, _list_levels(column, family))
    if isinstance(kernel, DiscreteTriangular):
        arm = kernel.arm
    default_bandwidth = "cv" if isinstance(kernel, str) else kernel.bandwidth
    return Predictor(name, family, arm, _list_levels(column, family), default_bandwidth)


def _is_ordered(column: pd.Series) -> bool:
    """Return whether `column` holds numbers or ordered categories."""
    return column.dtype.kind in "iuf" or bool(getattr(column.dtype, "ordered", False))


def _is_valid_family(family: str, column: pd.Series) -> bool:
    """Return whether `family` suits `column`. A continuous kernel reads booleans as 0 and 1."""
    if family in CONTINUOUS_FAMILIES and column.dtype.kind == "b":
        return True
    return family == "nominal" or _is_ordered(column)


def _select_default_family(column: pd.Series) -> str:
    """Return the kernel family of a `column` for which none is given."""
    if not _is_ordered(column):
        return "nominal"
    has_few_levels = column.nunique() <= min(MAX_LEVELS, len(column) / MIN_ROWS_PER_LEVEL)
    return "gaussian" if column.dtype.kind in "iuf" and not has_few_levels else "triangular"


def _list_levels(column: pd.Series, family: str) -> pd.Index | None:
    """Return `Predictor.levels` for `column` under a kernel of `family`."""
    levels = pd.Index(column.unique())
    if family == "nominal":
        return levels
    if family in CONTINUOUS_FAMILIES:
        # Ordered categories with text labels have no distances, so they are one step apart.
        has_text = pd.isna(pd.to_numeric(np.asarray(levels), errors="coerce")).any()
        return levels.sort_values() if has_text and _is_ordered(column) else None
    if not _is_ordered(column):
        raise InputError(f"Input {column.name!r} has no order. Use kernel='nominal' for it.")
    levels = levels.sort_values()
    # Consecutive integers keep their values, so that a level with no rows still counts as a step.
    is_integer = column.dtype.kind in "iuf" and not (np.asarray(levels) % 1).any()
    return None if is_integer and (np.diff(levels) == 1).any() else levels

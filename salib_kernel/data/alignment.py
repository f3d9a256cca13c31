"""Alignment of X and Y, from any container, as a DataFrame and a DataArray with matching rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.containers import (
    convert_to_array,
    decode_bytes,
    mask_fill_values,
    unwrap_singletons,
)
from salib_kernel.data.frames import (
    convert_container,
    convert_to_frame,
    find_default_row_dimension,
    find_shared_dimension,
)
from salib_kernel.data.row_labels import RowLabels, has_fractions
from salib_kernel.data.row_matching import (
    RowMatch,
    match_rows,
    require_original_numbers,
    require_same_order,
)
from salib_kernel.data.variables import has_identifier_name
from salib_kernel.errors import InputError, require_distinct_names, suggest_close_match

# The name of the dimension of the aligned outputs that indexes the runs.
ROW_DIM = "_row"
# The dimensions of a result, which Y therefore cannot have.
RESERVED_DIMENSIONS = ("input", "term", "order")
# The attribute that marks the labels y1, y2, ... as generated for an unlabeled matrix.
DEFAULT_LABELS_ATTRIBUTE = "numbered"

_NO_OUTPUTS_MESSAGE = "Y has no outputs. Pass at least one."


class AlignedRuns(NamedTuple):
    """Inputs, outputs and weights with matching rows.

    Attributes
    ----------
    inputs
        Shape (rows, inputs), in the order of `Y`, followed by the runs that `Y` lacks.
    outputs
        Numeric, with `ROW_DIM` as its first dimension. NaN for the runs that `Y` lacks.
    weights
        Not yet validated, or None.
    """

    inputs: pd.DataFrame
    outputs: xr.DataArray
    weights: Any


def align_runs(
    X: Any,
    Y: Any,
    input_names: Sequence[str] | None,
    output_names: Sequence[str] | None,
    weights: Any = None,
) -> AlignedRuns:
    """Convert the inputs and outputs and pair their rows, without a copy where possible.

    Rows are matched as `match_rows` describes if both have labels, and otherwise by position.

    Parameters
    ----------
    X, Y
        The inputs and the outputs, in any supported container.
    input_names
        The names of the inputs, as for `convert_to_input_frame`.
    output_names
        The labels for the columns of an unlabeled matrix `Y`.
    weights
        The name of a column of `X`, or one value for each row of `X`, or None.
    """
    row_dimension = find_shared_dimension(X, Y)
    X, input_labels = convert_container(X, "X", row_dimension)
    Y, output_labels = convert_container(Y, "Y", row_dimension)
    table = convert_to_frame(X, row_dimension)
    inputs = _select_inputs(table, input_names)
    if isinstance(X, xr.DataArray):
        input_labels = replace(input_labels, columns={**input_labels.columns, **table})
    if isinstance(weights, str):
        weights = _get_weight_column(table, weights, input_names)
        inputs = inputs.drop(columns=weights.name, errors="ignore")
    elif weights is not None:
        is_labeled = input_labels.index is not None or input_labels.identifiers
        weights = _align_weights(weights, input_labels if is_labeled else output_labels)

    output_columns = []
    if isinstance(Y, pd.DataFrame | xr.Dataset):
        output_columns = list(Y)
        output_labels = _exclude_outputs(output_labels, Y, input_labels, output_names)
    has_same_index = _have_same_index(input_labels, output_labels)
    is_order_arbitrary = not has_same_index and (
        input_labels.is_order_arbitrary or output_labels.is_order_arbitrary
    )
    if not len(inputs) or has_same_index:
        output_labels = RowLabels("Y")
    is_frame_too_long = isinstance(Y, pd.DataFrame | pd.Series) and len(Y) > len(inputs)
    match = None if is_frame_too_long else match_rows(input_labels, output_labels)
    outputs = _convert_outputs(_drop_key_columns(Y, match), row_dimension, output_names)
    if match is None:
        _require_equal_row_counts(inputs, outputs)
        if is_order_arbitrary:
            raise InputError(
                "The columns of X, or those of Y, list the runs in different orders, so the rows "
                "cannot be matched by position. Give both X and Y the labels of their runs."
            )
        require_same_order(input_labels, output_labels, output_columns)
        return AlignedRuns(inputs, outputs, weights)

    require_original_numbers(match, input_labels, output_labels)
    failed_count = len(inputs) - len(outputs)
    if failed_count:
        dtype = np.float32 if outputs.dtype == np.float32 else float
        outputs = outputs.astype(dtype).pad({ROW_DIM: (0, failed_count)}, keep_attrs=True)
    if (np.diff(match.input_rows) == 1).all():
        return AlignedRuns(inputs, outputs, weights)
    if np.shape(weights) == (len(inputs),):
        weights = pd.Series(weights).iloc[match.input_rows]
    return AlignedRuns(inputs.iloc[match.input_rows], outputs, weights)


def align_inputs_and_outputs(
    X: Any, Y: Any, input_names: Sequence[str] | None, output_names: Sequence[str] | None
) -> tuple[pd.DataFrame, xr.DataArray]:
    """Return the inputs and the outputs of `align_runs`."""
    return align_runs(X, Y, input_names, output_names)[:2]


def convert_to_input_frame(X: Any, names: Sequence[str] | None) -> pd.DataFrame:
    """Convert `X`, in any supported container, to a DataFrame with distinct string column names.

    Named columns are matched to `names` by name, and unnamed ones by position. If `names` is None,
    all columns are kept, and unnamed ones are named x1, x2, ...
    """
    table, _ = convert_container(X, "X")
    return _select_inputs(convert_to_frame(table), names)


def _select_inputs(table: pd.DataFrame, names: Sequence[str] | None) -> pd.DataFrame:
    """Name and select the columns of `table`, as `convert_to_input_frame` describes."""
    frame = table.copy(deep=False)
    column_count = frame.shape[1]
    if not column_count:
        raise InputError("X has no columns. Pass one column per input.")
    if frame.columns.equals(pd.RangeIndex(column_count)):
        if names is not None and len(names) != column_count:
            raise InputError(
                f"X has {column_count} columns, but {len(names)} inputs are named. "
                "Pass one row per run and one column per input."
            )
        frame.columns = pd.Index(names or [f"x{index + 1}" for index in range(column_count)])
        return frame

    column_names = [str(decode_bytes(name)) for name in frame.columns]
    require_distinct_names(column_names, "X")
    frame.columns = pd.Index(column_names)
    if names is None or list(names) == column_names:
        return frame
    for name in names:
        if name not in frame:
            raise InputError(
                f"X has no column {name!r}.{suggest_close_match(name, column_names)} Rename the "
                "column, or pass X.to_numpy() to match the columns by position."
            )
    return frame[list(names)]


def _get_weight_column(
    table: pd.DataFrame, name: str, input_names: Sequence[str] | None
) -> pd.Series:
    """Return the column `name` of `table`, which must not be an input."""
    columns = _select_inputs(table, None)
    if name not in columns or name in (input_names or ()) or columns.shape[1] == 1:
        raise InputError(
            f"weights={name!r} must name a column of X that is not an input."
            f"{suggest_close_match(name, columns.columns)} Or pass an array of weights."
        )
    return columns[name]


def _align_weights(weights: Any, input_labels: RowLabels) -> Any:
    """Return `weights` in the order of the rows of X. Labeled weights may cover further runs."""
    weights, labels = convert_container(weights, "weights")
    index = input_labels.index
    if labels.has_default_index and (index is None or not index.isin(labels.index).all()):
        return weights
    match = match_rows(labels, input_labels)
    if match is None:
        return weights
    rows = match.input_rows[: match.key[0].outputs.size]
    columns = convert_to_frame(_drop_key_columns(weights, match))
    return columns.iloc[rows].squeeze(axis="columns")


def _exclude_outputs(
    labels: RowLabels,
    Y: pd.DataFrame | xr.Dataset,
    input_labels: RowLabels,
    output_names: Sequence[str] | None,
) -> RowLabels:
    """Remove from the `labels` of `Y` the columns that can only be outputs.

    A column that X also has may be a label, unless no other output would remain.
    """
    names = [name for name in Y if not has_identifier_name(name, is_distinct=True)]
    outputs = [name for name in names if name not in input_labels.named_values]
    excluded_names = {*(output_names or ()), *(outputs or names or Y)}
    columns = {
        name: column
        for name, column in labels.columns.items()
        if name not in excluded_names or (outputs and column.dtype.kind == "O")
    }
    return replace(labels, columns=columns)


def _have_same_index(input_labels: RowLabels, output_labels: RowLabels) -> bool:
    """Return whether the only labels of Y are the index of X, so that no join is needed."""
    index = output_labels.index
    if index is None or input_labels.index is None or output_labels.columns:
        return False
    return index.names == input_labels.index.names and index.equals(input_labels.index)


def _drop_key_columns(Y: Any, match: RowMatch | None) -> Any:
    """Remove the columns of `Y` by which the rows were matched, unless they are measurements."""
    if match is None or any(has_fractions(pair.outputs) for pair in match.key):
        return Y
    names = [pair.outputs.name for pair in match.key]
    if isinstance(Y, xr.Dataset):
        return Y.drop_vars([name for name in names if name in Y.data_vars])
    if isinstance(Y, pd.DataFrame):
        return Y.drop(columns=[name for name in Y if name in names])
    return Y


def _require_equal_row_counts(inputs: pd.DataFrame, outputs: xr.DataArray) -> None:
    """Raise `InputError` unless the rows can be matched by position."""
    if len(inputs) != len(outputs):
        may_be_transposed = len(outputs) == inputs.shape[1] or len(inputs) in outputs.shape
        hint = "; one of them may need transposing" if may_be_transposed else ""
        raise InputError(
            f"X has {len(inputs)} rows and Y has {len(outputs)}. Both must have one row per "
            f"run{hint}."
        )


def _convert_outputs(
    Y: Any, row_dimension: Hashable, output_names: Sequence[str] | None
) -> xr.DataArray:
    """Return `Y` as a numeric DataArray with `ROW_DIM` as its first dimension."""
    if isinstance(Y, pd.Series):
        return xr.DataArray(_convert_to_floats(Y, Y.name), dims=ROW_DIM, name=Y.name)
    if isinstance(Y, pd.DataFrame):
        outputs = _convert_frame_outputs(Y)
    elif isinstance(Y, xr.DataArray | xr.Dataset):
        outputs = _convert_xarray_outputs(Y, row_dimension)
    else:
        outputs = _convert_unlabeled_outputs(Y, output_names)
    if 0 in outputs.shape[1:]:
        raise InputError(_NO_OUTPUTS_MESSAGE)
    return _convert_array_to_numbers(outputs)


def _convert_array_to_numbers(outputs: xr.DataArray) -> xr.DataArray:
    """Mask the fill values of numeric `outputs`, and convert any others to floats."""
    if _has_numpy_kind(outputs.dtype, "biuf"):
        return mask_fill_values(outputs)
    flat_values = _convert_to_floats(pd.Series(outputs.values.ravel()), outputs.name)
    return outputs.copy(data=flat_values.reshape(outputs.shape))


def _convert_frame_outputs(Y: pd.DataFrame) -> xr.DataArray:
    """Return the columns of `Y` as floats, along the dimension "output"."""
    # netCDF can store numeric and temporal labels. Any others become strings.
    if _has_numpy_kind(Y.columns.dtype, "iufMm"):
        labels = list(Y.columns)
    else:
        labels = [str(decode_bytes(label)) for label in Y.columns]
    require_distinct_names(labels, "Y")
    if not all(_has_numpy_kind(dtype, "biuf") for dtype in Y.dtypes):
        Y = pd.DataFrame({name: _convert_to_floats(Y[name], name) for name in Y})
    return xr.DataArray(Y.to_numpy(float), coords={"output": labels}, dims=(ROW_DIM, "output"))


def _has_numpy_kind(dtype: object, kinds: str) -> bool:
    """Return whether `dtype` is a NumPy dtype, not a pandas extension, of one of `kinds`."""
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _convert_xarray_outputs(Y: xr.DataArray | xr.Dataset, row_dimension: Hashable) -> xr.DataArray:
    """Rename the row dimension of `Y`, and stack the variables of a Dataset along "output"."""
    if isinstance(Y, xr.Dataset):
        if not Y.data_vars:
            raise InputError(_NO_OUTPUTS_MESSAGE)
        variables = dict(Y.items())
        reserved_dimensions = {*RESERVED_DIMENSIONS, "output"}
    else:
        variables = {Y.name: Y}
        reserved_dimensions = set(RESERVED_DIMENSIONS)
    row_dimension = row_dimension or find_default_row_dimension(Y)
    for name, variable in variables.items():
        if row_dimension not in variable.dims:
            raise InputError(
                f"Output {name!r} must have the row dimension {row_dimension!r}, got "
                f"{variable.dims}. Drop this output."
            )
    for dimension in Y.dims:
        if dimension in reserved_dimensions and dimension != row_dimension:
            raise InputError(
                f"Y has the dimension {dimension!r}, which is reserved for the result. Rename it."
            )
    row_coordinates = [name for name, values in Y.coords.items() if row_dimension in values.dims]
    Y = Y.drop_vars(row_coordinates).rename({row_dimension: ROW_DIM})
    if isinstance(Y, xr.Dataset):
        Y = Y.map(_convert_array_to_numbers).to_dataarray("output")
    return Y.transpose(ROW_DIM, ...)


def _convert_unlabeled_outputs(Y: Any, output_names: Sequence[str] | None) -> xr.DataArray:
    """Name the dimensions of the array-like `Y`, and label its columns if it is a matrix."""
    try:
        values = convert_to_array(Y)
    except ValueError:  # The rows differ in length.
        values = None
    if values is None or values.ndim == 0:
        raise InputError("Y is not an array. Pass one value, or one row of values, per run.")
    if values.ndim != 2:
        output_dimensions = [f"output_{axis}" for axis in range(1, values.ndim)]
        return xr.DataArray(values, dims=(ROW_DIM, *output_dimensions))
    outputs = xr.DataArray(values, dims=(ROW_DIM, "output"))
    output_count = values.shape[1]
    if output_names is not None and len(output_names) == output_count:
        outputs["output"] = output_names
    else:
        default_names = [f"y{index + 1}" for index in range(output_count)]
        outputs["output"] = ("output", default_names, {DEFAULT_LABELS_ATTRIBUTE: 1})
    return outputs


def _convert_to_floats(output: pd.Series, name: Hashable) -> np.ndarray:
    """Return `output` as floats with NaN for missing values, or raise an error that uses `name`."""
    subject = "Y" if name is None else f"Output {name!r}"
    if output.dtype.kind in "Mmc":
        remedy = "its real part or modulus" if output.dtype.kind == "c" else "a count of days"
        raise InputError(f"{subject} has dtype {output.dtype}. Convert it to a number: {remedy}.")
    if output.dtype == np.float32:  # The dtype determines how much variation is rounding error.
        return output.to_numpy()
    if output.dtype.kind not in "biuf":
        output = unwrap_singletons(output.astype(object))
    numbers = pd.to_numeric(output, errors="coerce")
    text_values = output[numbers.isna().to_numpy() & output.notna().to_numpy()]
    if len(text_values):
        raise InputError(
            f"{subject} holds text, such as {text_values.iloc[0]!r}, in {len(text_values)} rows. "
            "If the text marks a failed run, replace it with NaN; if it is a class label, pass a "
            "0/1 indicator column for each class."
        )
    return numbers.to_numpy(float, na_value=np.nan)

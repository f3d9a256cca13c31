"""Runs that an emulator was not fitted on, converted to the columns of its own table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.alignment import (
    DEFAULT_LABELS_ATTRIBUTE,
    align_inputs_and_outputs,
    convert_to_input_frame,
)
from salib_kernel.data.failure_codes import mask_failure_codes, validate_failure_codes
from salib_kernel.data.frames import convert_container, convert_to_frame, find_shared_dimension
from salib_kernel.data.output_labels import select_output_labels
from salib_kernel.errors import InputError
from salib_kernel.input_model.runs import Runs


class RunTable(NamedTuple):
    """The inputs `frame`, and the outputs `values` with shape (rows, outputs) and NaN if missing.

    Both have the columns of the fitted table, in its order. New runs lack its run identifiers.
    """

    frame: pd.DataFrame
    values: np.ndarray

    @classmethod
    def from_runs(cls, runs: Runs) -> RunTable:
        """Return the fitted table itself."""
        return cls(runs.frame, runs.response.values.reshape(len(runs.frame), -1))

    def select_rows(self, rows: slice | np.ndarray) -> RunTable:
        """Return the runs at `rows`."""
        return RunTable(self.frame.iloc[rows], self.values[rows])


def convert_new_inputs(runs: Runs, X: Any) -> pd.DataFrame:
    """Return the new rows `X` with the columns of `runs`, except for its run identifiers."""
    table = convert_to_frame(convert_container(X, "X")[0])
    frame = convert_to_input_frame(table, _list_required_names(runs, table))
    # An input that does not apply cannot matter, so any of its values will do.
    fill_values = {name: runs.frame[name].iloc[0] for name in runs.structurally_missing_columns}
    return frame.drop(columns=runs.identifier_names, errors="ignore").fillna(fill_values)


def _list_required_names(runs: Runs, table: pd.DataFrame) -> list[str]:
    """List the columns of `runs` that `table` must have. Only a full matrix has the identifiers."""
    names = list(runs.frame.columns)
    if table.columns.equals(pd.RangeIndex(len(names))):
        return names
    return [name for name in names if name not in runs.identifier_names]


def load_new_runs(runs: Runs, X: Any, Y: Any) -> RunTable:
    """Align `X` and `Y` with each other and with the columns of `runs`, and mask failed runs."""
    try:
        row_dimension = find_shared_dimension(X, Y)
        table = convert_to_frame(convert_container(X, "X", row_dimension)[0], row_dimension)
        frame, response = align_inputs_and_outputs(X, Y, _list_required_names(runs, table), None)
        response = _match_outputs(response, runs.response)
    except InputError as error:
        raise InputError(f"The test runs do not match the fitted table. {error}") from None
    if not len(frame):
        raise InputError("The test runs have 0 rows. Pass at least one complete run.")
    values = response.values.reshape(len(frame), runs.output_count).astype(float)
    values, _, _ = mask_failure_codes(values, validate_failure_codes(runs.options.failure_codes))
    # A few runs may be too few to show that a value is a code, which the fitted table has shown.
    is_code = values == np.ravel(runs.sentinel_values["failure_code"])
    new_runs = RunTable(convert_new_inputs(runs, frame), np.where(is_code, np.nan, values))
    if not np.isfinite(new_runs.values[new_runs.frame.notna().all(axis=1)]).any():
        raise InputError(
            f"None of the {len(frame)} test runs has all its inputs and an output. Pass at least "
            "one complete run."
        )
    return new_runs


def count_fitted_runs(runs: Runs, frame: pd.DataFrame) -> int:
    """Count the rows of `frame` whose inputs are, to single precision, those of a row of `runs`."""

    def hash_rows(inputs: pd.DataFrame) -> pd.Series:
        dtypes = dict.fromkeys(inputs, "object")
        dtypes |= dict.fromkeys(inputs.select_dtypes("number"), "float32")
        with np.errstate(over="ignore"):
            return pd.util.hash_pandas_object(inputs.astype(dtypes), index=False)

    return int(hash_rows(frame).isin(hash_rows(runs.frame[frame.columns])).sum())


def _match_outputs(response: xr.DataArray, fitted: xr.DataArray) -> xr.DataArray:
    """Order `response` like the `fitted` outputs: by labels if both have any, else by position."""
    labeled_response = _drop_default_labels(response)
    labeled_fitted = _drop_default_labels(fitted)
    names = labeled_response.indexes.get("output", pd.Index([]))
    if fitted.ndim == 1 and fitted.name is not None and names.inferred_type == "string":
        labeled_fitted = fitted.expand_dims(output=[fitted.name], axis=1)
    if set(response.dims) == set(labeled_fitted.dims):
        response = labeled_response.transpose(*labeled_fitted.dims)
        response = select_output_labels(response, labeled_fitted, "Y")
    elif labeled_fitted.indexes and labeled_response.indexes:
        raise InputError(
            f"Y has the output dimensions {response.dims[1:]}, and the fitted outputs have "
            f"{fitted.dims[1:]}. Rename the dimensions, or pass an array."
        )
    shape, fitted_shape = (
        tuple(size for size in array.shape[1:] if size != 1) for array in (response, fitted)
    )
    if shape != fitted_shape:
        raise InputError(
            f"Each run has outputs of shape {response.shape[1:]}, and the fitted outputs have "
            f"{fitted.shape[1:]}. Pass the same outputs."
        )
    return response


def _drop_default_labels(response: xr.DataArray) -> xr.DataArray:
    """Return `response` with only the labels that the user gave."""
    return response.drop_vars(
        [name for name in response.coords if DEFAULT_LABELS_ATTRIBUTE in response[name].attrs]
    )

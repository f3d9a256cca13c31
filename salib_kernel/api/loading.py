"""Stage 1 of the pipeline: validate, align and encode the user's X and Y."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.alignment import ROW_DIM, align_runs
from salib_kernel.data.containers import describe_range_violations
from salib_kernel.data.failure_codes import (
    find_input_missing_codes,
    format_failure_code,
    mask_failure_codes,
    validate_failure_codes,
)
from salib_kernel.data.frames import list_data_arrays
from salib_kernel.data.masks import find_masked_cells
from salib_kernel.data.structural_missing import impute_inapplicable_values
from salib_kernel.errors import (
    MAX_NAMES_SHOWN,
    Caution,
    InputError,
    format_names,
)
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.problem import get_listed_names, parse_declarations
from salib_kernel.input_model.runs import Runs
from salib_kernel.input_model.table import InputTable, require_min_rows
from salib_kernel.results.titles import collect_titles


def load_runs(
    X: Any, Y: Any, problem: Mapping[str, Any] | None, options: Options, copy_data: bool = False
) -> Runs:
    """Validate the table, and apply `nan_policy` to the part of it that is in memory.

    Parameters
    ----------
    X, Y, problem, options
        As in `salib_kernel.sobol`.
    copy_data
        Whether to load and copy the data, for runs that outlive the call. Otherwise they share
        memory with `X` and `Y`, except that the inputs of a lazy `Y` are copied.
    """
    failure_codes = validate_failure_codes(options.failure_codes)
    input_names = get_listed_names(problem, "names")
    output_names = get_listed_names(problem, "outputs")
    frame, response, weights = align_runs(X, Y, input_names, output_names, options.weights)
    if not len(frame):
        require_min_rows(0, "The table has")
    if copy_data or response.chunks is not None:
        frame = frame.copy()
        problem = deepcopy(dict(problem or {}))
        options = deepcopy(options)
    if copy_data:
        response = response.compute().copy()
    is_in_memory = response.chunks is None

    frame, incomplete_columns, missing_codes = _mask_input_codes(frame, problem, failure_codes)
    if is_in_memory:
        values, output_codes, far_values = mask_failure_codes(response.values, failure_codes)
    else:
        values, output_codes, far_values = _mask_output_codes_lazily(
            response, failure_codes, options.nan_policy
        )
    response = response.copy(deep=False, data=values)

    successful_rows: slice | np.ndarray = slice(None)
    if incomplete_columns and is_in_memory:
        successful_rows = np.isfinite(values).reshape(len(frame), -1).any(axis=1)
    frame, cautions = impute_inapplicable_values(frame, incomplete_columns, successful_rows)

    table = InputTable.from_frame(
        frame,
        problem,
        options.law,
        options.independent,
        options.uses_surrogate,
        weights,
    )
    range_cautions = _describe_range_violations(X, Y)
    if options.nan_policy == "raise":
        try:
            _require_no_missing_values(frame, table, response, missing_codes, output_codes)
        except InputError as error:
            raise InputError(" ".join([str(error), *map(str, range_cautions)])) from None
    cautions.extend(range_cautions)
    if table.missing_counts:
        name, count = max(table.missing_counts.items(), key=lambda item: item[1])
        subject = f"Input {name!r} lacks {count} values, and the complete table has"
        require_min_rows(table.complete_rows.sum(), subject)
    if missing_codes:
        cautions.append(_describe_missing_codes(missing_codes))
    return Runs(
        frame=frame,
        table=table,
        response=response,
        options=options,
        sentinel_values={"failure_code": output_codes, "far_value": far_values},
        cautions=cautions,
        structurally_missing_columns=[
            name for name in incomplete_columns if not frame[name].hasnans
        ],
        titles=collect_titles(X, Y),
    )


def build_missing_values_error(
    counts: dict[str, int], first_row: object, failure_codes: Any
) -> InputError:
    """Return the error for `nan_policy="raise"`.

    Parameters
    ----------
    counts
        The number of missing values in each column, by its description.
    first_row
        The label of the first row that has one, or None if that is not known.
    failure_codes
        The values that were taken as missing. NaN entries are ignored.
    """
    descriptions = [f"{count} in {name}" for name, count in counts.items()]
    omitted_count = len(descriptions) - MAX_NAMES_SHOWN
    message = f"There are missing or infinite values: {', '.join(descriptions[:MAX_NAMES_SHOWN])}"
    message += f", and more in {omitted_count} other columns." if omitted_count > 0 else "."
    if first_row is not None:
        message += f" The first is in row {first_row}."
    message += ' Fill them in, or pass nan_policy="omit" to drop those rows.'
    formatted_codes = _format_codes(failure_codes)
    if formatted_codes:
        message += (
            f" The value {formatted_codes} counts as missing, because it is a code for a failed "
            "run. If it is a real value, pass failure_codes=[]."
        )
    return InputError(message)


def _mask_input_codes(
    frame: pd.DataFrame, problem: Mapping[str, Any] | None, failure_codes: tuple[float, ...] | None
) -> tuple[pd.DataFrame, list[str], dict[str, float]]:
    """Replace customary codes such as -9999 by NaN, in numeric inputs of no declared kind.

    Returns the masked frame, the columns with any missing value, and each masked column's code.
    """
    incomplete_columns = []
    missing_codes = {}
    # One pass in memory order is faster than one for each column.
    has_any_missing = frame.isna().to_numpy().any()
    for declaration in parse_declarations(problem, list(frame.columns)):
        name = declaration.name
        column = frame[name]
        if column.dtype.kind in "iuf" and failure_codes != () and declaration.kind is None:
            values = np.ascontiguousarray(column.to_numpy(float, na_value=np.nan))
            is_code = find_input_missing_codes(values)
            if is_code is not None:
                missing_codes[name] = float(values[is_code][0])
                values = np.where(is_code, np.nan, values)
                frame = frame.copy(deep=False)
                frame[name] = values
            is_incomplete = np.isnan(values).any()
        else:
            is_incomplete = has_any_missing and column.hasnans
        if is_incomplete:
            incomplete_columns.append(name)
    return frame, incomplete_columns, missing_codes


def _mask_output_codes_lazily(
    response: xr.DataArray, failure_codes: tuple[float, ...] | None, nan_policy: str
) -> list[Any]:
    """Return the three arrays of `mask_failure_codes` as Dask arrays."""
    if len(response.chunksizes[ROW_DIM]) > 1:  # each task needs whole columns
        response = response.chunk({ROW_DIM: -1} | dict.fromkeys(response.dims[1:], "auto"))
    dtype = response.dtype if response.dtype.kind == "f" else np.dtype(float)
    variables = xr.apply_ufunc(
        _mask_chunk,
        response.variable.astype(dtype),
        kwargs={"failure_codes": failure_codes, "nan_policy": nan_policy},
        input_core_dims=[[ROW_DIM]],
        output_core_dims=[[ROW_DIM], [], []],
        dask="parallelized",
        output_dtypes=[dtype, float, float],
    )
    return [
        variable.transpose(*response.dims, missing_dims="ignore").data for variable in variables
    ]


def _mask_chunk(
    chunk: np.ndarray, failure_codes: tuple[float, ...] | None, nan_policy: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Apply `mask_failure_codes` to a `chunk` of shape (..., rows)."""
    values, codes, far_values = mask_failure_codes(np.moveaxis(chunk, -1, 0), failure_codes)
    if nan_policy == "raise" and not np.isnan(codes).all():
        raise build_missing_values_error({"Y": int((~np.isfinite(values)).sum())}, None, codes)
    return np.moveaxis(values, 0, -1), codes, far_values


def _require_no_missing_values(
    frame: pd.DataFrame,
    table: InputTable,
    response: xr.DataArray,
    input_codes: Mapping[str, float],
    output_codes: Any,
) -> None:
    """Raise `InputError` if an input, or an output that is in memory, has a missing value."""
    counts = {f"input {name!r}": count for name, count in table.missing_counts.items()}
    is_complete = table.complete_rows
    codes = list(input_codes.values())
    if response.chunks is None and not np.isfinite(response.values).all():
        is_missing = ~np.isfinite(response.values) & ~find_masked_cells(response)
        is_complete = is_complete & ~is_missing.reshape(table.row_count, -1).any(axis=1)
        codes.extend(output_codes.ravel())
        if response.dims[1:] == ("output",):
            names = response["output"].values.tolist()
            for name, count in zip(names, is_missing.sum(axis=0), strict=True):
                if count:
                    counts[f"output {name!r}"] = count
        elif is_missing.any():
            counts["Y"] = int(is_missing.sum())
    if counts:
        raise build_missing_values_error(counts, frame.index[np.argmin(is_complete)], codes)


def _describe_range_violations(X: Any, Y: Any) -> list[Caution]:
    """Return a caution if an attribute such as `valid_range` marks values of X or Y as missing."""
    arrays = [*list_data_arrays(X), *list_data_arrays(Y)]
    findings = list(filter(None, map(describe_range_violations, arrays)))
    remedy = "xarray keeps attributes through arithmetic. If it is out of date, delete it."
    return (
        [Caution("missing_code", " ".join(findings[:MAX_NAMES_SHOWN]), remedy)] if findings else []
    )


def _describe_missing_codes(missing_codes: Mapping[str, float]) -> Caution:
    return Caution(
        "missing_code",
        f"The value {_format_codes(list(missing_codes.values()))} was taken to mark a missing "
        f"value in {format_names(list(missing_codes))}.",
        "If it is a real value, pass failure_codes=[].",
    )


def _format_codes(codes: Sequence[float]) -> str:
    distinct_codes = np.unique(codes)
    shown_codes = distinct_codes[~np.isnan(distinct_codes)][:MAX_NAMES_SHOWN]
    return " or ".join(map(format_failure_code, shown_codes))

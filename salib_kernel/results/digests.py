"""SHA-256 digests of a table's values, which do not depend on the table's file format.

Numbers are rounded to 24 significant bits, or seven digits, before hashing. Spreadsheets and some
parsers change the last digits of a float, and a file may hold single precision.
"""

import hashlib
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.chunking import CACHE_BLOCK_ROWS, iter_row_slices
from salib_kernel.data.alignment import ROW_DIM
from salib_kernel.data.variables import convert_to_numbers
from salib_kernel.errors import format_names
from salib_kernel.runtime import map_over_columns

# The digest of an output is truncated to this length, so that a float64 holds it exactly.
OUTPUT_BYTES = 6
# The significand of a float64 has 53 bits, and that of a float32 has 24.
DROPPED_BITS = 53 - 24
# Added before the bits are dropped. It is slightly over half of the last retained bit, since binary
# fractions such as Sobol' points would often lie exactly on the rounding boundary.
ROUNDING_OFFSET = (1 << (DROPPED_BITS - 1)) + 341


def hash_column(column: pd.Series) -> str:
    """Return the hexadecimal digest of the numbers in `column`, or of its codes and levels."""
    numbers = convert_to_numbers(column)
    if numbers is not None:
        return _hash_rounded_values(numbers).hexdigest()
    codes, levels = column.factorize()
    digest = _hash_rounded_values(codes)
    digest.update(json.dumps(list(map(str, levels))).encode())
    return digest.hexdigest()


def hash_inputs(frame: pd.DataFrame) -> dict[str, str]:
    """Return the digest of each column of `frame`, by name."""
    columns = [column for _, column in frame.items()]
    digests = map_over_columns(hash_column, columns, "Hashing", len(frame))
    return dict(zip(frame.columns, digests, strict=True))


def hash_outputs(response: xr.DataArray) -> Any:
    """Return the truncated digest of each output as a float array, lazy if `response` is."""
    return xr.apply_ufunc(
        _hash_output_chunk,
        response.variable,
        input_core_dims=[[ROW_DIM]],
        dask="parallelized",
        output_dtypes=[float],
    ).data


def hash_recorded_runs(result: xr.Dataset) -> str | None:
    """Return the SHA-256 of all the column digests that `result` records, or None if it lacks any.

    Both the report and `salib-kernel verify` show it.
    """
    output_digests = np.unique(result.get("output_digest", np.nan))
    if "input_digests" not in result.attrs or np.isnan(output_digests).any():
        return None
    digests = [json.loads(result.attrs["input_digests"]), output_digests.tolist()]
    return hashlib.sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()


def find_digest_mismatches(
    result: xr.Dataset, frame: pd.DataFrame, response: xr.DataArray
) -> list[str]:
    """Name the parts of a table whose digests differ from those that `result` records.

    Parameters
    ----------
    result
        One that version 0.2.0 saved has no digests, and so no mismatches.
    frame, response
        The inputs and the outputs of the table.

    Returns
    -------
    list of str
        A phrase for the inputs that differ, and one for the outputs.
    """
    if "input_digests" not in result.attrs:
        return []
    mismatches = []
    recorded_digests = json.loads(result.attrs["input_digests"])
    input_digests = hash_inputs(frame)
    changed_inputs = [
        name
        for name in recorded_digests | input_digests
        if recorded_digests.get(name) != input_digests.get(name)
    ]
    if changed_inputs:
        mismatches.append(f"the inputs {format_names(changed_inputs)}")

    output_digests = np.ravel(hash_outputs(response.compute()))
    # With `by`, the result repeats the digests for each level.
    recorded_output_digests = result["output_digest"].values.reshape(-1, output_digests.size)
    if (recorded_output_digests != output_digests).any():
        mismatches.append("the outputs")
    return mismatches


def _hash_output_chunk(chunk: np.ndarray) -> np.ndarray:
    """Map outputs of shape (..., rows) to their truncated digests, as floats of shape (...)."""
    digests = []
    for values in chunk.reshape(-1, chunk.shape[-1]):
        prefix = _hash_rounded_values(values).digest()[:OUTPUT_BYTES]
        digests.append(float(int.from_bytes(prefix)))
    return np.reshape(digests, chunk.shape[:-1])


def _hash_rounded_values(values: np.ndarray) -> Any:
    """Return the `hashlib` SHA-256 object of `values`, rounded to 24 significant bits."""
    digest = hashlib.sha256()
    for rows in iter_row_slices(values.size, CACHE_BLOCK_ROWS):
        # Zero has two bit patterns and NaN has many, so each is mapped to one. -0.0 + 0.0 is 0.0.
        canonical = np.add(values[rows], 0.0, dtype="<f8")
        canonical[np.isnan(canonical)] = np.nan
        bits = canonical.view("<u8")
        bits += ROUNDING_OFFSET
        bits >>= DROPPED_BITS
        digest.update(bits.data)
    return digest

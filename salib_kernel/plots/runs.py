"""Alignment, subsampling and reanalysis of the runs, for the plots that need them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.emulator import Emulator, get_fit_store
from salib_kernel.api.sobol import sobol
from salib_kernel.data.alignment import align_inputs_and_outputs
from salib_kernel.data.failure_codes import mask_failure_codes, validate_failure_codes
from salib_kernel.errors import InputError
from salib_kernel.results.cautions import suppress_warnings
from salib_kernel.results.ranking import select_input_measures

MAX_HALVINGS = 4  # together these subsamples cost about as much as one more full analysis
MIN_SUBSAMPLE_ROWS = 30  # a smaller subsample is not analyzed


class ObservedRuns(NamedTuple):
    """The `inputs`, of shape (row_count, input_count), and one `output`, of shape (row_count,)."""

    inputs: pd.DataFrame
    output: np.ndarray


def load_observed_runs(X: Any, y: Any, names: Sequence[str], failure_codes: Any) -> ObservedRuns:
    """Align the inputs `names` with one output, in which the `failure_codes` become NaN.

    `X`, `y` and `failure_codes` are as in `sobol`.
    """
    if X is None or y is None:
        raise InputError("X and y must be passed together. Pass both, or neither.")
    frame, response = align_inputs_and_outputs(X, y, names, None)
    return ObservedRuns(frame, mask_failed_runs(get_single_output(response), failure_codes))


def load_emulator_runs(model: Emulator, X: Any, y: Any) -> ObservedRuns | None:
    """Return `load_observed_runs` with the options of `model`, or None without `X` and `y`."""
    if X is None and y is None:
        return None
    return load_observed_runs(X, y, model.names, get_fit_store(model).runs.options.failure_codes)


def get_single_output(response: xr.DataArray) -> np.ndarray:
    """Return the values of `response`, or raise `InputError` if it has several outputs."""
    if response.size != len(response):
        raise InputError(
            f"y must have one output, got {response.size // len(response)} outputs. Select one."
        )
    return response.values.ravel().astype(float)


def mask_failed_runs(output: np.ndarray, failure_codes: Any) -> np.ndarray:
    """Return `output` with NaN for the values that the option `failure_codes` marks as failed."""
    return mask_failure_codes(output, validate_failure_codes(failure_codes)).values


def permute_rows(row_count: int) -> np.ndarray:
    """Return a fixed random row order. Files are often sorted, so their first rows are biased."""
    return np.random.default_rng(0).permutation(row_count)


def compute_convergence(
    frame: pd.DataFrame,
    y: np.ndarray,
    problem: Mapping[str, Any] | None,
    full_result: xr.Dataset,
    options: Mapping[str, Any],
    measure: str,
) -> xr.Dataset:
    """Repeat `sobol` on nested random subsamples of 1/2, 1/4, ... of the runs.

    Parameters
    ----------
    frame : DataFrame of shape (row_count, input_count)
    y : ndarray of shape (row_count,)
    problem, options
        Passed to `sobol`. Any `weights` are an array in the order of the rows.
    full_result
        The result for all runs.
    measure
        The index to be plotted. Shapley effects are computed only if it is "shapley".

    Returns
    -------
    xarray.Dataset
        The indices and their bounds, with dimensions `rows` (the sample size, increasing up to
        that of `full_result`) and `input`.
    """
    subsample_options = {
        **options,
        # A small subsample may miss a dependence, which would change the meaning of the index.
        "independent": bool(full_result["inputs_independent"]),
        "shapley": measure == "shapley",
    }
    row_order = permute_rows(len(frame))
    results = [full_result]
    for halving_count in range(1, MAX_HALVINGS + 1):
        rows = np.sort(row_order[: len(frame) // 2**halving_count])
        if rows.size < MIN_SUBSAMPLE_ROWS:
            break
        if options.get("weights") is not None:
            subsample_options["weights"] = options["weights"][rows]
        try:
            with suppress_warnings():
                results.insert(0, sobol(frame.iloc[rows], y[rows], problem, **subsample_options))
        except InputError:  # the full table is valid, so the subsample has too few rows
            break
    indices_by_size = [
        select_input_measures(result)
        .reset_coords(drop=True)
        .expand_dims(rows=[int(result["n_used"])])
        for result in results
    ]
    return xr.concat(indices_by_size, "rows")

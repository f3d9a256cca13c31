"""Pivot a table with one row per run and step to one series per run."""

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.alignment import ROW_DIM
from salib_kernel.errors import InputError, format_names

# Fraction of the runs-by-steps grid that must have a row. Below it, runs were misidentified.
MIN_FILL_FRACTION = 0.1


def pivot_long_table(
    X: pd.DataFrame, Y: pd.DataFrame, steps: pd.Series, identifiers: pd.DataFrame
) -> tuple[pd.DataFrame, xr.Dataset]:
    """Group the rows into runs, and arrange the outputs of each run along the steps.

    Parameters
    ----------
    X : shape (n, input_count)
    Y : shape (n, output_count)
    steps : shape (n,)
    identifiers : shape (n, k)
        Columns that may identify the runs. If they do not, the inputs identify them.

    Returns
    -------
    inputs : shape (run_count, constant_count)
        The columns of `X` that are constant within each run.
    outputs
        One variable of shape (run_count, step_count) per output, NaN at absent steps.
    """
    if Y[steps.isna().to_numpy()].count().any():
        raise InputError(
            f"Column {steps.name!r} has a missing value in a row with an output. "
            "Give every such row a step."
        )
    if isinstance(steps.dtype, pd.DatetimeTZDtype):
        steps = steps.dt.tz_localize(None)
    step_codes, step_labels = pd.factorize(steps, sort=steps.dtype != "category")
    run_codes = _identify_runs(X, identifiers, step_codes)
    run_count = run_codes.max() + 1

    is_constant = X.groupby(run_codes).nunique(dropna=False).max() == 1
    min_row_count = max(MIN_FILL_FRACTION * run_count * len(step_labels), run_count + 1)
    if len(X) < min_row_count or not is_constant.any():
        raise InputError(
            f"The rows do not form runs along {steps.name!r} when grouped by "
            f"{format_names(list(X.columns))}. Omit the columns that change within a run with "
            "--exclude, and give every run the same steps."
        )

    has_step = step_codes >= 0
    values = np.full((Y.shape[1], run_count, len(step_labels)), np.nan)
    values[:, run_codes[has_step], step_codes[has_step]] = Y[has_step].to_numpy().T
    dims = (ROW_DIM, steps.name)
    variables = {name: (dims, series) for name, series in zip(Y, values, strict=True)}
    outputs = xr.Dataset(variables, {steps.name: np.asarray(step_labels)})

    _, first_rows = np.unique(run_codes, return_index=True)
    inputs = X.loc[:, is_constant].iloc[first_rows]
    return inputs.set_axis(pd.RangeIndex(1, run_count + 1, name=ROW_DIM)), outputs


def _identify_runs(
    X: pd.DataFrame, identifiers: pd.DataFrame, step_codes: np.ndarray
) -> np.ndarray:
    """Return the run index of each row, such that no run has the same step twice."""
    run_codes = _factorize_rows(_select_repeating_columns(identifiers))
    run_step_pairs = pd.DataFrame({"run": run_codes, "step": step_codes})[step_codes >= 0]
    if not run_step_pairs.duplicated().any():
        return run_codes
    run_codes = _factorize_rows(_select_repeating_columns(X).assign(**{ROW_DIM: run_codes}))
    # Rows with the same inputs and step belong to successive replicates.
    replicate_codes = pd.Series(step_codes).groupby([run_codes, step_codes]).cumcount()
    return _factorize_rows(pd.DataFrame({"run": run_codes, "replicate": replicate_codes}))


def _select_repeating_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the columns that have fewer distinct values than rows."""
    return frame.loc[:, frame.nunique() < len(frame)]


def _factorize_rows(keys: pd.DataFrame) -> np.ndarray:
    """Number the distinct rows of `keys` in order of appearance, and return each row's number."""
    if not keys.shape[1]:
        return np.zeros(len(keys), int)
    return keys.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup().to_numpy()

"""Conversion of any supported form of a result to a checked Dataset of the current format."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from SALib import ProblemSpec

from salib_kernel.errors import InputError
from salib_kernel.estimators.estimand import Estimand
from salib_kernel.estimators.registry import ESTIMANDS
from salib_kernel.results.cautions import (
    read_cautions,
    serialize_cautions,
    suppress_warnings,
)
from salib_kernel.results.input_findings import apply_findings
from salib_kernel.results.migration import upgrade_format
from salib_kernel.results.output_cautions import add_output_diagnostics
from salib_kernel.results.regions import is_region_result, restore_infinite_bounds
from salib_kernel.runtime import show_progress

# JSON stores dates and durations as text. This attribute of a variable says which of them it holds.
TIME_TYPE_ATTRIBUTE = "time_type"


def as_dataset(result: Any) -> xr.Dataset:
    """Convert `result` to a Dataset of the current format. A lazy result stays lazy.

    Parameters
    ----------
    result
        A Dataset, a SALib result, an analyzed `ProblemSpec`, or a result that was loaded from JSON
        or netCDF.
    """
    if isinstance(result, ProblemSpec):
        if not result.analysis:
            raise InputError("The ProblemSpec has no kernel analysis. Call analyze_kernel() first.")
        result = result.analysis
    if isinstance(result, dict):
        result = _convert_dict(result)
    if (
        not isinstance(result, xr.Dataset)
        or "n_used" not in result.variables
        or "input" not in result.coords
    ):
        raise InputError(
            "Expected the result of sobol, distribution, value_of_information, find_regions or "
            f"analyze, not a {type(result).__name__}. Read a saved result with xarray.load_dataset "
            "or json.load."
        )
    dataset = upgrade_format(_restore_dtypes(result))
    dataset = dataset.transpose(..., *dataset["n_used"].dims)
    return restore_infinite_bounds(dataset) if is_region_result(dataset) else dataset


def get_estimand_type(dataset: xr.Dataset) -> type[Estimand]:
    """Return the class of the estimand that `dataset` holds."""
    return ESTIMANDS[dataset.attrs["question"]]


def check(result: Any) -> xr.Dataset:
    """Compute a lazy result, and add the cautions that depend on the outputs.

    Each new caution becomes a `SensitivityWarning`, a line of ``attrs["notes"]`` and an entry of
    ``attrs["cautions"]``. A result that was never lazy has these cautions already.

    Parameters
    ----------
    result
        A Dataset, a SALib result, an analyzed `ProblemSpec`, or a result that was loaded from JSON
        or netCDF. One that an earlier version saved is upgraded to the current format.

    Returns
    -------
    xarray.Dataset
        The result in memory. The argument is not modified.

    Examples
    --------
    JSON has no NaN and no dates, so a result that was saved as JSON is read back like this:

    >>> import json, salib_kernel as sk
    >>> from salib_kernel.io import to_json
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> text = to_json(sk.sobol(X, X[:, 0] + 2 * X[:, 1], {"bounds": [[0, 1]] * 2}))
    >>> check(json.loads(text)).ST.values.round(2)
    array([0.2, 0.8])
    """
    with show_progress():
        dataset = as_dataset(result).compute()
    if "input" not in dataset.dims:
        raise InputError(
            "The result has lost its dimension 'input'. Select inputs with a list, as in "
            ".sel(input=['x1'])."
        )
    return add_output_diagnostics(apply_findings(dataset))


def compute_without_warnings(result: Any) -> xr.Dataset:
    """Call `check` without its warnings, for a caller that displays the cautions itself."""
    with suppress_warnings():
        return check(result)


def _convert_dict(result: Mapping[str, Any]) -> Any:
    """Convert a SALib result, a dict of them, or parsed JSON. Return any other dict unchanged."""
    if hasattr(result, "dataset"):
        return result.dataset
    if result and all(hasattr(value, "dataset") for value in result.values()):
        return _concatenate_outputs({name: as_dataset(value) for name, value in result.items()})
    if {"coords", "data_vars"} <= result.keys():
        variables = {
            name: _restore_empty_shape(variable, result)
            for name, variable in result["data_vars"].items()
        }
        return xr.Dataset.from_dict({**result, "data_vars": variables})
    return result


def _restore_empty_shape(variable: Mapping[str, Any], result: Mapping[str, Any]) -> Any:
    """Give an empty `variable` of the parsed JSON `result` the shape that its list has lost."""
    if variable["data"] != []:
        return variable
    return {**variable, "data": np.empty([result["dims"][dim] for dim in variable["dims"]])}


def _concatenate_outputs(dataset_by_output: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Concatenate results for single outputs along a last dimension `output`."""
    datasets = list(dataset_by_output.values())
    combined = xr.concat(
        datasets, "output", data_vars="all", coords="minimal", compat="override", join="exact"
    )
    combined = combined.assign_coords(output=list(dataset_by_output)).transpose(..., "output")
    cautions = [caution for dataset in datasets for caution in read_cautions(dataset)]
    return combined.assign_attrs(
        independent=min(dataset.attrs["independent"] for dataset in datasets),
        n_used=min(dataset.attrs["n_used"] for dataset in datasets),
        **serialize_cautions(cautions),
    )


def _restore_dtypes(dataset: xr.Dataset) -> xr.Dataset:
    """Restore what JSON cannot represent: NaN from null, and dates and durations from text."""
    restored: dict[Hashable, Any] = {}
    for name, variable in dataset.variables.items():
        if variable.dtype.kind not in "OU":
            continue
        if TIME_TYPE_ATTRIBUTE in variable.attrs:
            restored[name] = (variable.dims, _parse_times(variable))
        elif name in dataset.data_vars:
            has_text = any(isinstance(value, str) for value in variable.values.flat)
            if not has_text:
                restored[name] = variable.astype(float)
    return dataset.assign(restored) if restored else dataset


def _parse_times(variable: xr.Variable) -> np.ndarray:
    """Parse the text in `variable` as dates or durations, according to `TIME_TYPE_ATTRIBUTE`."""
    texts = variable.values.ravel()
    if variable.attrs[TIME_TYPE_ATTRIBUTE] == "duration":
        return np.reshape(pd.to_timedelta(texts).values, variable.shape)
    return np.reshape(pd.to_datetime(texts).values, variable.shape)

"""Replay of a recorded call through the public functions."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from salib_kernel.api.distribution import distribution
from salib_kernel.api.emulator import emulate
from salib_kernel.api.regions import find_regions
from salib_kernel.api.sobol import sobol
from salib_kernel.api.value_of_information import value_of_information
from salib_kernel.results.cautions import suppress_warnings
from salib_kernel.results.column_types import restore_column_type
from salib_kernel.results.provenance import ProvenanceRecord

# By `Estimand.function_name`, which is also the name of the method of `Emulator`.
PUBLIC_FUNCTIONS: Mapping[str, Callable[..., xr.Dataset]] = frozendict(
    sobol=sobol,
    distribution=distribution,
    value_of_information=value_of_information,
    find_regions=find_regions,
)


def replay_call(
    record: ProvenanceRecord, X: pd.DataFrame, Y: pd.DataFrame | xr.Dataset
) -> xr.Dataset:
    """Repeat the call in `record`, without warnings.

    `X` and `Y` were read from a file, and have the recorded column names.
    """
    restored_columns = {
        name: restore_column_type(X[name], column_type)
        for name, column_type in record.input_types.items()
    }
    inputs = X.assign(**restored_columns)
    outputs = Y[record.outputs] if isinstance(record.outputs, str) else Y
    settings = record.settings
    with suppress_warnings():
        if record.fitted_under is None:
            function = PUBLIC_FUNCTIONS[record.function_name]
            return _call_with_settings(function, settings, inputs, outputs, record.problem)
        emulator = _call_with_settings(emulate, settings, inputs, outputs, record.fitted_under)
        emulator = emulator.under(record.find_problem_changes())
        return _call_with_settings(getattr(emulator, record.function_name), settings)


def _call_with_settings(
    function: Callable[..., Any], settings: Mapping[str, Any], *arguments: Any
) -> Any:
    """Call `function` with `arguments`, and the `settings` that are its keyword-only parameters."""
    keywords = {
        name: settings[name]
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name in settings
    }
    return function(*arguments, **keywords)

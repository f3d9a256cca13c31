"""Recording of a call: its options, its input distribution and the digests of its data."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.input_model.runs import Runs
from salib_kernel.results.column_types import describe_column_type
from salib_kernel.results.digests import hash_column, hash_inputs
from salib_kernel.results.metadata import encode_json
from salib_kernel.results.titles import UNNAMED


def record_call(runs: Runs, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the attributes that describe a call completely enough to repeat it on the same data.

    `settings` are its keyword arguments. Those that are None are not recorded.
    """
    response = runs.response
    has_named_outputs = "output" in response.indexes and response.name is None
    outputs: str | list[str]
    if has_named_outputs:
        outputs = list(map(str, response.indexes["output"]))
    else:
        outputs = _get_column_name(response, runs)
    column_types = {name: describe_column_type(column) for name, column in runs.frame.items()}

    record: dict[str, Any] = {
        "settings": _record_settings(settings, runs),
        "problem": runs.table.to_problem_dict(),
        "outputs": outputs,
        "input_types": {name: kind for name, kind in column_types.items() if kind is not None},
        "input_digests": hash_inputs(runs.frame),
    }
    if runs.original_table is not None:
        record["fitted_under"] = runs.original_table.to_problem_dict()
    if has_named_outputs and settings.get("where") is not None:
        # A selection from the result may omit these outputs, and with them their `output_digest`.
        condition_columns = {
            name: response.isel(output=index).values
            for index, name in enumerate(outputs)
            if name in settings["where"]
        }
        record["condition_digests"] = hash_inputs(pd.DataFrame(condition_columns))
    if runs.titles:
        record["titles"] = runs.titles
    attributes = {name: encode_record(value) for name, value in record.items()}
    if runs.table.weights is not None:
        attributes["weights_digest"] = hash_column(pd.Series(runs.table.weights))
    return attributes


def encode_record(value: Any) -> str:
    """Encode `value` as JSON. It may hold arrays, sets, and mappings with any keys."""
    return encode_json(_convert_to_builtins(value))


def _record_settings(settings: Mapping[str, Any], runs: Runs) -> dict[str, Any]:
    """Return the `settings` that are not None, with an array of weights replaced by its name."""
    recorded = {name: value for name, value in settings.items() if value is not None}
    if "weights" in recorded and not isinstance(recorded["weights"], str):
        if runs.table.weights is None:  # they were all equal
            del recorded["weights"]
        else:
            recorded["weights"] = _get_column_name(recorded["weights"], runs)
    return recorded


def _get_column_name(values: Any, runs: Runs) -> str:
    """Return the name of `values`, or `UNNAMED` if it has none or has that of an input.

    Arithmetic on a column keeps its name, so an input's name does not identify these values.
    """
    name = getattr(values, "name", None)
    return UNNAMED if name is None or str(name) in runs.frame else str(name)


def _convert_to_builtins(value: Any) -> Any:
    """Recursively convert mappings to dicts with string keys, and other collections to lists."""
    if isinstance(value, Mapping):
        return {str(key): _convert_to_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_convert_to_builtins(item) for item in value]
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    return value

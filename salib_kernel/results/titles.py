"""The long names and units of a result's inputs and outputs, from xarray's attributes."""

import json
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

TITLE_ATTRIBUTES = ("long_name", "units")
# The name that a result records for an output that has none.
UNNAMED = "(unnamed)"
# The CF conventions give a dimensionless quantity this unit, which is not displayed.
DIMENSIONLESS_UNIT = "1"


def collect_titles(*containers: Any) -> dict[str, dict[str, str]]:
    """Return the nonempty `TITLE_ATTRIBUTES` of each DataArray in `containers`, by its name.

    A container is a DataArray, a Dataset, a DataTree or a dict. Any other object is ignored.
    """
    arrays: dict[Hashable, Any] = {}
    for container in containers:
        if isinstance(container, xr.DataArray):
            arrays[UNNAMED if container.name is None else container.name] = container
        elif isinstance(container, xr.Dataset | xr.DataTree | dict):
            arrays.update(container.items())
    titles = {
        str(name): {key: str(array.attrs[key]) for key in TITLE_ATTRIBUTES if array.attrs.get(key)}
        for name, array in arrays.items()
        if isinstance(array, xr.DataArray)
    }
    return {name: attributes for name, attributes in titles.items() if attributes}


def get_output_name(dataset: xr.Dataset) -> str | None:
    """Return the name of the single output, or None if it has none or there are several."""
    if "output" in dataset.coords and dataset["output"].size == 1:
        return str(dataset["output"].values.ravel()[0])
    outputs = json.loads(dataset.attrs.get("outputs", "null"))
    if isinstance(outputs, list) and len(outputs) == 1:
        outputs = outputs[0]
    return outputs if isinstance(outputs, str) and outputs != UNNAMED else None


def get_title_attribute(dataset: xr.Dataset, key: str, name: Hashable = None) -> str:
    """Return the "long_name" or the "units" of an input or of the output, or "" if unknown.

    Parameters
    ----------
    dataset
        A result.
    key
        One of `TITLE_ATTRIBUTES`.
    name
        The name of an input, or None for the output. Several outputs, such as the options of a
        decision, give the value that they all share.
    """
    titles = json.loads(dataset.attrs.get("titles", "{}"))

    def get_value(variable_name: str) -> str:
        return titles.get(variable_name, {}).get(key, "")

    if name is None:
        name = get_output_name(dataset)
    if name is not None:
        return get_value(str(name))
    outputs = json.loads(dataset.attrs.get("outputs", "null"))
    if isinstance(outputs, list):
        distinct_values = {get_value(output) for output in outputs}
        if len(distinct_values) == 1:
            return distinct_values.pop()
    return get_value(UNNAMED)


def format_title(dataset: xr.Dataset, name: Hashable = None, units: bool = False) -> str:
    """Return the display name of the input `name`, or of the output, such as "Peak flow (m3/s)"."""
    title = get_title_attribute(dataset, "long_name", name)
    if not title:
        title = str(name or get_output_name(dataset) or "Output")
    if not units:
        return title
    return format_with_units(title, get_title_attribute(dataset, "units", name))


def format_with_units(text: str, units: str) -> str:
    """Append `units` to `text` in parentheses, unless they are empty or dimensionless."""
    return text if units in ("", DIMENSIONLESS_UNIT) else f"{text} ({units})"


def append_units(number: str, units: str) -> str:
    """Append `units` to a formatted `number`, unless they are empty or dimensionless."""
    return number if units in ("", DIMENSIONLESS_UNIT) else f"{number} {units}"


def format_level(dataset: xr.Dataset, attribute: str = "conf_level") -> str:
    """Format the `attribute` "conf_level" or "quantile" of a result as a percentage."""
    return f"{100 * dataset.attrs[attribute]:g}%"


def describe_event(subject: str, side: str, threshold: float, units: str = "") -> str:
    """Describe the event that `subject` is on one `side` of `threshold`.

    `threshold` is NaN for a summary of outputs that have different thresholds.

    Examples
    --------
    >>> describe_event("cost", "above", 1900.0)
    'cost above 1,900'
    >>> describe_event("cost is", "below", float("nan"))
    'cost is below its threshold'
    """
    if math.isnan(threshold):
        return f"{subject} {side} its threshold"
    return append_units(f"{subject} {side} {threshold:z,.12g}", units)


def describe_result_event(dataset: xr.Dataset, verb: str = "") -> str:
    """Describe the event of a result that was computed with `above` or `below`."""
    thresholds = np.unique(dataset["limit"])
    threshold = thresholds.item() if thresholds.size == 1 else math.nan
    name = get_title_attribute(dataset, "long_name") or get_output_name(dataset)
    subject = f"{name or 'the output'} {verb}" if verb else name or "an output"
    units = get_title_attribute(dataset, "units")
    return describe_event(subject, dataset.attrs["side"], threshold, units)

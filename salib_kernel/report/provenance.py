"""The information needed to reproduce a result: settings, versions and a hash of the data."""

import json
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

import salib_kernel
from salib_kernel.input_model.correlations import build_correlation_matrix
from salib_kernel.results import digests
from salib_kernel.results.deserialization import get_estimand_type

REPORTED_PACKAGES = ("SALib", "numpy", "scipy", "pandas", "xarray", "matplotlib")


def read_settings(dataset: xr.Dataset) -> dict[str, Any]:
    """Return the keyword options of the call that gave `dataset`, including the defaults."""
    function = getattr(salib_kernel, get_estimand_type(dataset).function_name)
    defaults = dict(function.__kwdefaults__)
    defaults.pop("seed", None)  # it has no effect
    recorded_settings = json.loads(dataset.attrs["settings"])
    recorded_settings["max_order"] = int(dataset.attrs["max_order"])
    return {name: recorded_settings.get(name, default) for name, default in defaults.items()}


def build_analysis_entries(dataset: xr.Dataset, settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the hash of the runs, the function, the `settings` and the versions, by title."""
    versions = [
        f"salib_kernel {dataset.attrs['salib_kernel_version']}",
        f"Python {platform.python_version()}",
        *(f"{package} {version(package)}" for package in REPORTED_PACKAGES),
    ]
    entries = {
        "SHA-256 of the values": digests.hash_recorded_runs(dataset),
        "Function": f"salib_kernel.{get_estimand_type(dataset).function_name}",
        "Settings": ", ".join(f"{name}={value!r}" for name, value in settings.items()),
        "Computed on": dataset.attrs.get("environment"),
        "Versions": ", ".join(versions),
    }
    return {title: text for title, text in entries.items() if text}


def build_correlation_entry(names: Sequence[str], problem: Mapping[str, Any]) -> dict[str, str]:
    """Return the nonzero correlations that `problem` declares among `names`, under their title."""
    correlations = build_correlation_matrix(problem, names)
    if correlations is None:
        return {}
    pair_texts = [
        f"{names[i]}, {names[j]}: {correlations[i, j]:.10g}"
        for i, j in np.argwhere(np.triu(correlations, k=1))
    ]
    return {"Declared correlations": "; ".join(pair_texts) or "all 0"}

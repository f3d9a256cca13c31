"""Matching of a saved result with the table and the part of the analysis that it came from."""

import json
from collections.abc import Hashable

import numpy as np
import xarray as xr

from salib_kernel.errors import InputError, format_names


def select_matching_subset(recomputed: xr.Dataset, saved: xr.Dataset) -> xr.Dataset:
    """Apply to `recomputed` the selection, such as `.sel`, that gave `saved` from a whole result.

    Raises
    ------
    InputError
        If `saved` lacks a dimension, and neither a label nor a digest identifies its position.
    """
    for dim in recomputed.sizes:
        indexer = _find_indexer(recomputed, saved, dim)
        if indexer is not None:
            recomputed = recomputed.isel({dim: indexer})
    return recomputed


def _find_indexer(
    recomputed: xr.Dataset, saved: xr.Dataset, dim: Hashable
) -> np.ndarray | int | None:
    """Return the positions along `dim` that `saved` holds, or None to select nothing."""
    size = recomputed.sizes[dim]
    are_both_indexed = dim in saved.indexes and dim in recomputed.indexes
    if saved.sizes.get(dim) == size and not are_both_indexed:
        return None
    if dim in saved.coords and dim in recomputed.indexes:
        return _find_label_positions(recomputed[dim], saved[dim])
    if dim in saved.dims:
        return None
    if size == 1:
        return 0

    # An output that was taken from a SALib result has no label, but its digest identifies it.
    if "output_digest" in saved and recomputed["output_digest"].dims == (dim,):
        matches = np.flatnonzero(np.isin(recomputed["output_digest"], saved["output_digest"]))
        if matches.size:
            return int(matches[0])
    if any(dim in recomputed[name].dims for name in saved if name in recomputed):
        raise InputError(
            f"The result is aggregated over the dimension {dim!r}, or is an unlabeled selection "
            "from it. Verify the whole result that it came from."
        )
    return None


def _find_label_positions(labels: xr.DataArray, selected: xr.DataArray) -> np.ndarray | None:
    """Return the position in `labels` of each `selected` label, or None if any is absent."""
    position_by_label = {label: index for index, label in enumerate(format_labels(labels))}
    selected_labels = format_labels(selected)
    if any(label not in position_by_label for label in selected_labels):
        return None
    positions = np.array([position_by_label[label] for label in selected_labels], int)
    return positions.reshape(selected.shape)


def find_data_differences(saved: xr.Dataset, recomputed: xr.Dataset) -> list[str]:
    """Return a message for each part of the table whose size or digest differs."""
    row_count = recomputed.attrs["n_rows"]
    saved_row_count = saved.attrs.get("n_rows")
    if row_count != saved_row_count:
        return [f"There are {row_count} runs, and the result records {saved_row_count}."]

    subjects = []
    for role, attribute in (("input", "input_digests"), ("column", "condition_digests")):
        saved_digests = json.loads(saved.attrs.get(attribute, "{}"))
        for name, digest in json.loads(recomputed.attrs.get(attribute, "{}")).items():
            if saved_digests.get(name) != digest:
                subjects.append(f"{role} {name!r}")
    if saved.attrs.get("weights_digest") != recomputed.attrs.get("weights_digest"):
        subjects.append("the weights")

    if "output_digest" in saved:
        saved_sizes = dict(saved["output_digest"].sizes)
        sizes = dict(recomputed["output_digest"].sizes)
        if saved_sizes != sizes:
            return [f"The outputs have the shape {sizes}, and not {saved_sizes}."]
        is_changed = saved["output_digest"].variable != recomputed["output_digest"].variable
        if is_changed.any():
            subjects.append(_describe_changed_outputs(recomputed, is_changed))
    return [
        f"The values of {subject} are not those that the result records." for subject in subjects
    ]


def _describe_changed_outputs(dataset: xr.Dataset, is_changed: xr.Variable) -> str:
    """Name the outputs for which `is_changed` is true anywhere, if they have names."""
    if "output" not in is_changed.dims:
        return "the output"
    other_dims = [dim for dim in is_changed.dims if dim != "output"]
    names = dataset["output"].values[is_changed.any(other_dims).values].tolist()
    return f"output {format_names(names)}"


def format_labels(labels: xr.DataArray | xr.Variable) -> list[str]:
    """Return `labels` as canonical text, since a file may store 2030 as "2030" or 2030.0."""
    values = labels.values.ravel()
    if values.dtype.kind in "Mm":  # dates and durations, in any resolution
        values = values.astype(f"{values.dtype.kind}8[ns]")
    return [str(value).removesuffix(".0") for value in values]

"""The diagnostics of the inputs that depend on an output, as a variable of a lazy result.

The attributes of a lazy result are written before any output is read, and a Dask task returns only
numbers. So each task encodes its `InputDiagnostics` as one integer for each input, and
`salib_kernel.check` turns these into the cautions and metadata that a result in memory has.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.distributions.families import FAMILIES
from salib_kernel.input_model.diagnostics import InputDiagnostics
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.table import MIN_ROW_COUNT, InputTable
from salib_kernel.results.cautions import add_cautions, read_cautions, serialize_cautions
from salib_kernel.results.input_cautions import COLUMN_CAUTIONS, list_input_cautions
from salib_kernel.results.labels import get_input_coordinate
from salib_kernel.results.metadata import encode_json, merge_column_kinds, summarize_by_group
from salib_kernel.smoothing.candidates import DEFAULT_KERNELS

FINDINGS_VARIABLE = "input_findings"
# The code of an output that had too few rows to be analyzed.
NO_FINDINGS = -1

# The fields that give each column a label, and their labels. The columns of a group may be "mixed".
LABEL_FIELDS = frozendict(
    kinds=("mixed", "continuous", "discrete", "categorical", "constant", "identifier"),
    distribution_sources=("mixed", "sample", "declared", "reweighted"),
    families=("mixed", "none", "equal levels", *sorted({family.name for family in FAMILIES})),
)
BLOCK_KINDS = ("rows", "fitted copula", "declared copula", "where")
# A code is a mixed-radix number with these digits. The blocks are numbered from 1.
RADIXES = frozendict(
    block=2048,
    block_kind=len(BLOCK_KINDS),
    has_chosen_rows=2,
    **{field: len(labels) for field, labels in LABEL_FIELDS.items()},
    **dict.fromkeys(COLUMN_CAUTIONS, 2),
)


def encode_findings(
    diagnostics: InputDiagnostics, input_groups: Mapping[str, Sequence[str]]
) -> np.ndarray:
    """Return the code of each input, whose columns are the values of `input_groups`."""
    codes = []
    for names in map(set, input_groups.values()):
        digits = dict.fromkeys(RADIXES, 0)
        for field in COLUMN_CAUTIONS:
            digits[field] = int(not names.isdisjoint(getattr(diagnostics, field)))
        digits["has_chosen_rows"] = int(diagnostics.random_sample_row_count is not None)
        for field, labels in LABEL_FIELDS.items():
            (label,) = summarize_by_group([names], [getattr(diagnostics, field)])
            digits[field] = labels.index(label)
        blocks = zip(diagnostics.dependent_sets, diagnostics.block_kinds, strict=True)
        for number, (block, kind) in enumerate(blocks, start=1):
            if not names.isdisjoint(block):
                digits["block"] = number
                digits["block_kind"] = BLOCK_KINDS.index(kind)
        codes.append(np.ravel_multi_index(tuple(digits.values()), tuple(RADIXES.values())))
    return np.array(codes)


def apply_findings(dataset: xr.Dataset) -> xr.Dataset:
    """Replace `FINDINGS_VARIABLE` of a computed result, if it has it, by cautions and metadata."""
    if FINDINGS_VARIABLE not in dataset:
        return dataset
    names = dataset["input"].values.tolist()
    codes = dataset[FINDINGS_VARIABLE].transpose(..., "input").values.reshape(-1, len(names))
    codes = np.unique(codes[codes[:, 0] != NO_FINDINGS].astype(np.intp), axis=0)
    dataset = dataset.drop_vars(FINDINGS_VARIABLE)
    if not codes.size:
        return dataset
    # Each digit has the shape (distinct findings, inputs).
    digits = dict(zip(RADIXES, np.unravel_index(codes, tuple(RADIXES.values())), strict=True))
    diagnostics = [
        _build_diagnostics(names, {key: values[index] for key, values in digits.items()})
        for index in range(len(codes))
    ]

    # `add_output_diagnostics` clears `independent` again if any output found a dependence.
    dataset.attrs = dataset.attrs | _list_blocks(dataset.attrs, diagnostics) | {"independent": 1}
    _replace_coordinates(dataset, diagnostics)
    return _replace_cautions(dataset, diagnostics, digits["has_chosen_rows"].any())


def _build_diagnostics(names: Sequence[str], digits: Mapping[str, np.ndarray]) -> InputDiagnostics:
    """Return diagnostics that report what the `digits` of the inputs `names` hold, and no more."""

    def select_names(mask: np.ndarray) -> list[str]:
        return [names[index] for index in np.flatnonzero(mask)]

    masks = [digits["block"] == number for number in np.unique(digits["block"]) if number]
    masks = [mask for mask in masks if mask.sum() > 1]
    fields: dict[str, Any] = {field: select_names(digits[field]) for field in COLUMN_CAUTIONS}
    for field, labels in LABEL_FIELDS.items():
        fields[field] = dict(zip(names, np.take(labels, digits[field]).tolist(), strict=True))
    return InputDiagnostics(
        has_clusters=False,
        is_chain=False,
        design_name=None,
        random_sample_row_count=None,
        confounded_pairs=[],
        dependent_sets=[select_names(mask) for mask in masks],
        block_kinds=[BLOCK_KINDS[digits["block_kind"][mask][0]] for mask in masks],
        **fields,
    )


def _replace_coordinates(dataset: xr.Dataset, diagnostics: Sequence[InputDiagnostics]) -> None:
    """Set the coordinates of the inputs as `build_input_coordinates` would, in place."""
    names = dataset["input"].values.tolist()
    groups = [[name] for name in names]
    dependent_names = [*block for entry in diagnostics for block in entry.dependent_sets]
    old_kinds = get_input_coordinate(dataset, "kind").values
    kinds = np.where(old_kinds == "group", "group", list(merge_column_kinds(diagnostics).values()))
    coordinates = {
        "kind": kinds,
        "law": summarize_by_group(groups, [entry.distribution_sources for entry in diagnostics]),
        "family": summarize_by_group(groups, [entry.families for entry in diagnostics]),
        "kernel": np.where(
            kinds == old_kinds,
            get_input_coordinate(dataset, "kernel"),
            [DEFAULT_KERNELS.get(kind, "none") for kind in kinds],
        ),
        "dependent": np.isin(names, dependent_names).astype(np.int32),
    }
    for name, values in coordinates.items():
        dataset.coords[get_input_coordinate(dataset, name).name] = ("input", values)


def _replace_cautions(
    dataset: xr.Dataset, diagnostics: Sequence[InputDiagnostics], has_chosen_rows: bool
) -> xr.Dataset:
    """Drop the recorded cautions that no output confirms, and add those of `diagnostics`."""
    # The cautions need only the names of the table, whose groups are single inputs here.
    frame = pd.DataFrame(0.0, range(MIN_ROW_COUNT), dataset["input"].values.tolist())
    table = InputTable.from_frame(frame, None, "auto", None)
    options = Options(law=dataset.attrs["law"])
    cautions = list_input_cautions(table, options, diagnostics)

    # A recorded caution names the columns of a group, which the findings cannot. So it is kept.
    has_groups = bool(json.loads(dataset.attrs["groups"]))
    found_codes = {caution.code for caution in cautions if has_groups}
    replaced_codes = {caution.code for caution in COLUMN_CAUTIONS.values()} | {"dependent_inputs"}
    replaced_codes -= found_codes
    if not has_chosen_rows:
        replaced_codes.add("later_rows_chosen")
    dataset.attrs = dataset.attrs | serialize_cautions(
        caution
        for caution in read_cautions(dataset)
        if caution in cautions or caution.code not in replaced_codes
    )
    return add_cautions(dataset, cautions)


def _list_blocks(
    attributes: Mapping[str, Any], diagnostics: Sequence[InputDiagnostics]
) -> dict[str, str]:
    """Return the attributes `blocks` and `suggested_groups` with the blocks of `diagnostics`.

    A recorded block stays if it lies within one input, or if an output confirms it. A new block
    stands for all the columns of its inputs.
    """
    group_by_column = json.loads(attributes["groups"])

    def find_inputs(block: Mapping[str, Any]) -> frozenset[str]:
        return frozenset(group_by_column.get(column, column) for column in block["columns"])

    def list_columns(name: str) -> list[str]:
        return [column for column, group in group_by_column.items() if group == name] or [name]

    new_blocks = {
        (frozenset(names), kind): {"columns": [*list_columns(name) for name in names], "law": kind}
        for entry in diagnostics
        for names, kind in zip(entry.dependent_sets, entry.block_kinds, strict=True)
    }
    blocks = []
    for block in json.loads(attributes["blocks"]):
        is_confirmed = new_blocks.pop((find_inputs(block), block["law"]), None) is not None
        if is_confirmed or len(find_inputs(block)) == 1:
            blocks.append(block)
    blocks += new_blocks.values()
    suggested_groups = [block["columns"] for block in blocks if len(find_inputs(block)) > 1]
    return {"blocks": encode_json(blocks), "suggested_groups": encode_json(suggested_groups)}

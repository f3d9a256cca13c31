"""The coordinates and attributes that describe the inputs and the options of a result.

`diagnostics` always has one entry for each batch of outputs, since batches may use different rows.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from salib_kernel.estimators.estimand import Estimand, InputGroups
from salib_kernel.input_model.diagnostics import InputDiagnostics
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.table import InputTable
from salib_kernel.smoothing.candidates import DEFAULT_KERNELS


def build_input_coordinates(
    table: InputTable,
    input_groups: InputGroups,
    estimand: Estimand,
    diagnostics: Sequence[InputDiagnostics],
) -> dict[str, Any]:
    """Build the coordinates `kind`, `law`, `family`, `kernel` and `dependent`.

    Returns
    -------
    dict
        By name, a tuple ("input", values). An input is a column or a group of columns. Its value
        is "mixed" if the columns of the group, or the batches, disagree.
    """
    groups = list(input_groups.values())
    column_kinds = merge_column_kinds(diagnostics)
    kinds = ["group" if len(columns) > 1 else column_kinds[columns[0]] for columns in groups]
    sources = summarize_by_group(groups, [batch.distribution_sources for batch in diagnostics])
    families = summarize_by_group(groups, [batch.families for batch in diagnostics])
    kernels = summarize_by_group(groups, [_get_column_kernels(column_kinds, estimand)])
    dependent_sets = list_ungrouped_dependent_sets(table, diagnostics)
    dependent_columns = {name for names in dependent_sets for name in names}
    is_dependent = [not dependent_columns.isdisjoint(columns) for columns in groups]
    return {
        "kind": ("input", kinds),
        "law": ("input", sources),
        "family": ("input", families),
        "kernel": ("input", kernels),
        "dependent": ("input", np.array(is_dependent, dtype=np.int32)),
    }


def build_result_attributes(
    table: InputTable,
    options: Options,
    estimand: Estimand,
    level_dim: str | None,
    diagnostics: Sequence[InputDiagnostics],
) -> dict[str, Any]:
    """Build the attributes on the method, the rows and the dependence between the inputs.

    netCDF has no boolean or nested attributes, so flags are integers and structures are JSON.
    `level_dim` is the input that `by` names, if any.
    """
    group_by_column = {
        variable.name: variable.declaration.group
        for variable in table.variables
        if variable.declaration.group != variable.name
    }
    design_names = [
        "chain" if batch.is_chain else (batch.design_name or "sample") for batch in diagnostics
    ]
    attributes = {
        "method": options.method,
        "independent": int(all(batch.inputs_independent for batch in diagnostics)),
        "n_rows": table.row_count,
        "n_used": int(table.complete_rows.sum()),
        "shared_rows": int(any(batch.has_clusters for batch in diagnostics)),
        "design": _get_common_value(design_names),
        "suggested_groups": encode_json(list_ungrouped_dependent_sets(table, diagnostics)),
        "blocks": encode_json(_describe_dependence_blocks(diagnostics)),
        "groups": encode_json(group_by_column),
        **estimand.build_attributes(table.input_names),
        "law": options.law,
        "nan_policy": options.nan_policy,
        "dependence_test": _get_dependence_test_status(table, options),
    }
    if level_dim is not None:
        attributes["by"] = level_dim
    return attributes


def list_ungrouped_dependent_sets(
    table: InputTable, diagnostics: Sequence[InputDiagnostics]
) -> list[tuple[str, ...]]:
    """List the distinct sets of dependent columns that do not lie within one group."""
    group_by_column = {variable.name: variable.declaration.group for variable in table.variables}
    dependent_sets = dict.fromkeys(
        tuple(names) for batch in diagnostics for names in batch.dependent_sets
    )
    return [names for names in dependent_sets if len({group_by_column[name] for name in names}) > 1]


def encode_json(value: Any) -> str:
    """Encode `value` for an attribute. An object that JSON cannot represent becomes its text."""
    return json.dumps(value, ensure_ascii=False, default=str)


def merge_column_kinds(diagnostics: Sequence[InputDiagnostics]) -> dict[str, str]:
    """Return each column's kind in the first batch where it varies, or "discrete" if in any."""
    kinds = dict(diagnostics[0].kinds)
    for batch in diagnostics[1:]:
        for name, kind in kinds.items():
            if kind == "constant" or batch.kinds[name] == "discrete":
                kinds[name] = batch.kinds[name]
    return kinds


def _get_column_kernels(column_kinds: Mapping[str, str], estimand: Estimand) -> dict[str, str]:
    """Return the name of the kernel of each column, or "none" if its kind is not smoothed.

    It is that of the kernel ANOVA if the result has one, and otherwise the surrogate's.
    """
    has_kernel_anova = any(spec.name == "bandwidth" for spec in estimand.variables)
    requested_kernels = estimand.get_requested_kernels(column_kinds)
    kernels = {}
    for name, kind in column_kinds.items():
        if kind not in DEFAULT_KERNELS:
            kernels[name] = "none"
            continue
        kernel = requested_kernels.get(name) or DEFAULT_KERNELS[kind]
        if not has_kernel_anova:
            kernel = kernel.replace("gaussian", "matern52")
        kernels[name] = kernel
    return kernels


def _describe_dependence_blocks(diagnostics: Sequence[InputDiagnostics]) -> list[dict[str, Any]]:
    """Return the columns and the kind of each distinct dependence block."""
    blocks = dict.fromkeys(
        (tuple(names), kind)
        for batch in diagnostics
        for names, kind in zip(batch.dependent_sets, batch.block_kinds, strict=True)
    )
    return [{"columns": names, "law": kind} for names, kind in blocks]


def _get_dependence_test_status(table: InputTable, options: Options) -> str:
    """Return the value of the attribute `dependence_test`."""
    if options.independent is not None:
        return "overridden"
    return "run" if len(table.variables) > 1 else "not needed"


def summarize_by_group(
    groups: Iterable[Iterable[str]], mappings: Sequence[Mapping[str, str]]
) -> list[str]:
    """Return, for each group, the value that all its columns have in all `mappings`, or "mixed"."""
    return [
        _get_common_value(mapping[name] for mapping in mappings for name in columns)
        for columns in groups
    ]


def _get_common_value(values: Iterable[str]) -> str:
    """Return the single distinct element of `values`, or "mixed"."""
    distinct_values = set(values)
    return distinct_values.pop() if len(distinct_values) == 1 else "mixed"

"""Stage 6 of the pipeline: from packed estimates to a Dataset with its cautions and provenance."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.subsets import Partition
from salib_kernel.api.thresholds import broadcast_thresholds
from salib_kernel.errors import Caution
from salib_kernel.estimators.estimand import Estimand
from salib_kernel.input_model.diagnostics import InputDiagnostics
from salib_kernel.input_model.table import require_min_rows
from salib_kernel.results.cautions import add_cautions
from salib_kernel.results.dataset import ResultSchema, build_dataset
from salib_kernel.results.input_cautions import list_input_cautions
from salib_kernel.results.input_findings import FINDINGS_VARIABLE
from salib_kernel.results.lazy import isolate_dask_tasks
from salib_kernel.results.metadata import build_input_coordinates, build_result_attributes
from salib_kernel.results.output_cautions import add_output_diagnostics
from salib_kernel.results.recording import record_call


class SubsetResult(NamedTuple):
    """The estimates on one subset of the rows.

    Attributes
    ----------
    packed
        The dimensions of the outputs, and then `PACKED_DIM`, which holds all the variables. If it
        is lazy, the codes of `results.input_findings` follow them.
    diagnostics
        Those of the inputs, for each batch of outputs that had enough rows.
    cautions
        Those that follow from the fits.
    """

    packed: xr.Variable
    diagnostics: list[InputDiagnostics]
    cautions: list[Caution]


def assemble_dataset(
    partition: Partition,
    schema: ResultSchema,
    subset_results: Sequence[SubsetResult],
    provenance: Mapping[str, Any],
) -> xr.Dataset:
    """Label and join `subset_results`, add the attributes, and warn of each caution."""
    options = partition.runs.options
    table = partition.subsets[0].table
    estimand = schema.estimand
    diagnostics = [entry for result in subset_results for entry in result.diagnostics]
    if not diagnostics:  # no output had enough rows
        position = schema.slices["n_used"].start
        max_row_count = max(float(result.packed[..., position].max()) for result in subset_results)
        require_min_rows(max_row_count, "Once rows with missing values are dropped, there are")

    packed = _join_subsets(partition, subset_results)
    attributes = build_result_attributes(table, options, estimand, partition.level_dim, diagnostics)
    coordinates = build_input_coordinates(
        table, partition.subsets[0].input_groups, estimand, diagnostics
    )
    dataset = build_dataset(
        packed, schema, partition.describe_outputs(), coordinates, {**attributes, **provenance}
    )
    cautions = [
        *partition.runs.cautions,
        *(caution for result in subset_results for caution in result.cautions),
        *estimand.list_cautions(table.input_names),
        *list_input_cautions(table, options, diagnostics),
    ]
    dataset = add_cautions(dataset, cautions)
    if not partition.is_lazy:
        return add_output_diagnostics(dataset)
    # A lazy result gets the cautions on its outputs from `salib_kernel.check`.
    codes = np.moveaxis(packed.data[..., schema.size :], -1, 0).astype(np.int64)
    dataset[FINDINGS_VARIABLE] = (("input", *dataset["n_used"].dims), codes)
    return isolate_dask_tasks(dataset)


def build_provenance(partition: Partition, estimand: Estimand) -> dict[str, Any]:
    """Return the attributes from which `salib-kernel verify` can compute the result again."""
    runs = partition.runs
    settings = vars(runs.options) | vars(estimand) | {"by": partition.by}
    if np.ndim(estimand.thresholds):
        # JSON would lose the labels of an array, so it is recorded in the order of the outputs.
        name = "below" if settings["above"] is None else "above"
        settings[name] = broadcast_thresholds(partition.output_template, estimand.thresholds)
    return {"n_rows": runs.table.row_count} | record_call(runs, settings)


def _join_subsets(partition: Partition, subset_results: Sequence[SubsetResult]) -> xr.DataArray:
    """Return the packed estimates with the outputs' coordinates, stacked along the levels."""
    coordinates = partition.output_template.coords
    arrays = [xr.DataArray(result.packed, coordinates) for result in subset_results]
    if partition.level_dim is None:
        return arrays[0]
    levels = pd.Index([subset.level for subset in partition.subsets], name=partition.level_dim)
    return xr.concat(arrays, levels)

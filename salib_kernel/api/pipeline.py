"""The one path from a validated table to a labeled result.

1. Validate the table: `loading.load_runs`, once for each call or `Emulator`. `subsets` or
   `scenarios` then partitions its rows.
2. Resolve the input distribution: `input_model.table.InputTable.resolve_distribution`.
3. Fit the surrogates: `surrogates.selection.fit_base_models`, which `surrogates.ensemble` combines.
4. Refine the distribution: for outcome-dependent selection, for `Emulator.under`, for `where=`.
5. Estimate: `Estimand.compute`. For `sobol` it calls `estimate_sobol_indices` in
   `estimators.sobol.estimator`, and then `inference.intervals.Estimate.compute_interval`.
6. Assemble the Dataset: `assembly.assemble_dataset`.

Stages 2 to 5 take one batch of outputs at a time, so that memory does not grow with the number of
outputs. For a lazy output they run on the Dask workers.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from salib_kernel.api.assembly import SubsetResult, assemble_dataset, build_provenance
from salib_kernel.api.batches import Batch, FittedModel, OutputGroup
from salib_kernel.api.conditioning import (
    Condition,
    build_condition,
    enable_fit_cache,
    select_condition_outputs,
)
from salib_kernel.api.subsets import Partition, Subset
from salib_kernel.api.thresholds import broadcast_thresholds
from salib_kernel.data.alignment import ROW_DIM
from salib_kernel.estimators.estimand import Estimand
from salib_kernel.input_model.table import MIN_ROW_COUNT
from salib_kernel.results.dataset import PACKED_DIM, ResultSchema
from salib_kernel.results.input_findings import NO_FINDINGS, encode_findings
from salib_kernel.runtime import (
    count_progress,
    limit_blas_threads,
    show_progress,
    submit_background_task,
    track_progress,
)


@show_progress()
def run_pipeline(partition: Partition, estimand: Estimand) -> xr.Dataset:
    """Estimate `estimand` on each subset of a validated table, and return the labeled result."""
    get_provenance = submit_background_task(
        partial(build_provenance, partition, estimand), partition.runs.table.row_count
    )
    schema = ResultSchema(estimand, partition.subsets[0].table.input_names)
    thresholds = broadcast_thresholds(partition.output_template, estimand.thresholds)
    if estimand.where is not None:
        partition = enable_fit_cache(partition)
    conditions = _build_conditions(partition, estimand)
    estimate = _estimate_subset_lazily if partition.is_lazy else _estimate_subset
    tasks = list(zip(partition.subsets, conditions, strict=True))
    subset_results = [
        estimate(subset, schema, thresholds, condition)
        for subset, condition in track_progress(tasks, "Levels")
    ]
    return assemble_dataset(partition, schema, subset_results, get_provenance())  # stage 6


def _estimate_subset(
    subset: Subset,
    schema: ResultSchema,
    thresholds: xr.Variable,
    condition: Condition | None,
    findings: np.ndarray | None = None,
) -> SubsetResult:
    """Run stages 2 to 5 on one subset of the rows.

    Parameters
    ----------
    subset
        The rows, with their inputs and outputs.
    schema
        The estimand, and the position of each of its variables in an output's packed vector.
    thresholds
        The exceedance threshold of each output, or NaN. It has the dimensions of the outputs.
    condition
        The region of `where=`, if there is one.
    findings
        Shape (outputs, inputs). If given, the encoded diagnostics are written to it.
    """
    estimand = schema.estimand
    packed = np.full((thresholds.size, schema.size), np.nan)
    diagnostics = []
    cautions = []
    is_done = np.zeros(thresholds.size, bool)
    with limit_blas_threads(), count_progress("Outputs", thresholds.size) as progress:
        for batch in iter_fitted_batches(subset):  # stages 2 to 4
            output_indices = batch.group.output_indices
            if condition is not None:
                batch = condition.restrict_batch(batch)  # stage 4, for where=
                schema.write_values(packed, output_indices, condition.probability)
            schema.write_values(packed, output_indices, batch.report_rows())
            if batch.fitted is None:
                is_done[output_indices] = True
                continue
            inputs, model = batch.fitted
            diagnostics.append(inputs.diagnostics)
            if findings is not None:
                findings[output_indices] = encode_findings(inputs.diagnostics, subset.input_groups)
            cautions += estimand.list_model_cautions(model)
            batch_thresholds = thresholds.values.ravel()[output_indices]
            stream = estimand.compute(model, subset.input_groups, batch_thresholds)  # stage 5
            for positions, values in stream:
                schema.write_values(packed, output_indices[positions], values)
                # The kernel check is the last step for an output.
                is_done[output_indices[positions]] |= "kernel_check" in values
                progress.completed_count = int(is_done.sum())
            is_done[output_indices] = True
    if condition is not None:
        scores = packed[:, schema.slices["kernel_check"]]
        np.fmax(scores, condition.check_score, out=scores)
    packed = packed.reshape(*thresholds.shape, schema.size)
    return SubsetResult(xr.Variable((*thresholds.dims, PACKED_DIM), packed), diagnostics, cautions)


def iter_fitted_batches(subset: Subset) -> Iterator[Batch]:
    """Yield the outputs of `subset`, fitted and under its distribution: stages 2 to 4.

    If the subset has a cache, as those of an `Emulator` do, it is fitted only once.
    """
    if subset.cache == []:
        subset.cache[:] = list(_fit_groups(subset))
    for batch in subset.cache or _fit_groups(subset):
        yield _apply_changed_distribution(subset, batch)


def _fit_groups(subset: Subset) -> Iterator[Batch]:
    """Yield a batch for each set of outputs that share their usable rows and their evidence."""
    for group in subset.iter_output_groups():
        if group.usable_rows.sum() < MIN_ROW_COUNT:
            yield Batch(group, None)
            continue
        for part in subset.split_by_evidence(group):
            yield _fit_group(subset, part)


def _fit_group(subset: Subset, group: OutputGroup) -> Batch:
    """Resolve the input distribution on the usable rows of `group`, and fit its outputs."""
    resolver = subset.training_resolver
    with limit_blas_threads():
        inputs = resolver.resolve_inputs(group.usable_rows, group.evidence)  # stage 2
        observed = group.get_values(inputs.row_indices)
        model = subset.fit_model(inputs.design, observed)  # stage 3

        # Stage 4. Selection on the output shows only in a fit, which must then be made again.
        dependent_columns = subset.find_selection_dependent_columns(model)
        if dependent_columns:
            evidence = group.evidence._replace(selection_dependent_columns=tuple(dependent_columns))
            group = replace(group, evidence=evidence)
            inputs = resolver.resolve_inputs(group.usable_rows, evidence)
            model = subset.fit_model(inputs.design, observed)
    return Batch(group, FittedModel(inputs, model))


def _apply_changed_distribution(subset: Subset, batch: Batch) -> Batch:
    """Put the fit of `batch` under the distribution that `Emulator.under` has set, if any."""
    if batch.fitted is None or subset.resolver is subset.training_resolver:
        return batch
    inputs = subset.resolver.resolve_inputs(batch.group.usable_rows, batch.group.evidence)
    model = batch.fitted.model.with_distribution(inputs.design)
    return Batch(batch.group, FittedModel(inputs, model))


def _build_conditions(partition: Partition, estimand: Estimand) -> list[Condition | None]:
    """Fit the outputs that `where=` names, and return the region of each subset."""
    if estimand.where is None:
        return [None] * len(partition.subsets)
    source = select_condition_outputs(partition, estimand.where)
    with limit_blas_threads():
        return [
            build_condition(
                source.runs,
                subset,
                iter_fitted_batches(subset),
                estimand.where,
                estimand.conf_level,
            )
            for subset in track_progress(source.subsets, "Levels")
        ]


def _estimate_subset_lazily(
    subset: Subset, schema: ResultSchema, thresholds: xr.Variable, condition: Condition | None
) -> SubsetResult:
    """Return `_estimate_subset` as a Dask graph, with one task for each chunk of outputs."""
    inputs = subset.resolver.resolve_inputs(subset.table.complete_rows)
    # The tasks take their outputs as an argument, so the subset must not carry them too.
    subset_inputs = subset.with_response(np.empty((subset.table.row_count, 0)))
    packed = xr.apply_ufunc(
        partial(_estimate_chunk, subset=subset_inputs, schema=schema, condition=condition),
        subset.response.chunk({ROW_DIM: -1}),
        thresholds,
        input_core_dims=[[ROW_DIM], []],
        output_core_dims=[[PACKED_DIM]],
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": {PACKED_DIM: schema.size + len(schema.input_names)}},
        keep_attrs=False,
    )
    return SubsetResult(packed, [inputs.diagnostics], [])


def _estimate_chunk(
    chunk: np.ndarray,
    thresholds: np.ndarray,
    *,
    subset: Subset,
    schema: ResultSchema,
    condition: Condition | None,
) -> np.ndarray:
    """Map a `chunk` of outputs, of shape (..., rows), to packed results and then findings."""
    output_shape = chunk.shape[:-1]
    chunk_subset = subset.with_response(chunk.reshape(-1, chunk.shape[-1]).T)
    chunk_thresholds = xr.Variable("output", np.broadcast_to(thresholds, output_shape).ravel())
    findings = np.full((chunk_thresholds.size, len(schema.input_names)), NO_FINDINGS)
    result = _estimate_subset(chunk_subset, schema, chunk_thresholds, condition, findings)
    packed = np.c_[result.packed.values, findings]
    return packed.reshape(*output_shape, packed.shape[1])

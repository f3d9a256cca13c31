"""The steps from an `InputTable` and a set of its rows to a `Design` and its diagnostics."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from salib_kernel.data.clusters import Clusters, find_clusters, reclassify_scenario_columns
from salib_kernel.data.design import Design
from salib_kernel.data.missingness import find_missingness_predictors
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.variables import Variable
from salib_kernel.data.weights import compute_effective_fraction
from salib_kernel.input_model.design_detection import (
    ExperimentalDesign,
    detect_experimental_design,
)
from salib_kernel.input_model.diagnostics import build_input_diagnostics
from salib_kernel.input_model.model import InputModel, ResolutionSettings
from salib_kernel.input_model.resolution import (
    override_input_distribution,
    resolve_input_distribution,
)
from salib_kernel.input_model.reweighting import (
    compute_importance_weights,
    find_importance_weights,
    find_positive_weight_rows,
)
from salib_kernel.input_model.sample_weights import (
    SampleWeights,
    compute_replicate_weights,
    hash_rows,
)
from salib_kernel.input_model.table import (
    MIN_ROW_COUNT,
    InputTable,
    ProblemOverride,
    ResolvedInputs,
    require_min_rows,
)
from salib_kernel.input_model.validation import (
    reject_comonotonic_groups,
    require_ordered_levels,
    require_variation,
)
from salib_kernel.runtime import map_over_columns


def resolve_inputs(
    table: InputTable, usable_rows: np.ndarray, selection_dependent_columns: Sequence[str]
) -> ResolvedInputs:
    """Resolve the input distribution on some rows of `table`, and build their design.

    Parameters
    ----------
    table
        The encoded inputs.
    usable_rows, selection_dependent_columns
        See `InputTable.resolve_distribution`.

    Returns
    -------
    ResolvedInputs
        For the direct estimator, without the rows of weight 0.
    """
    # 1. Summarize each column on the usable rows.
    rows: slice | np.ndarray = slice(None) if usable_rows.all() else np.flatnonzero(usable_rows)
    samples = _build_column_samples(table, rows)

    # 2. Find how the rows were generated and selected. Failed runs were part of the design too.
    has_failed_runs = usable_rows.sum() != table.complete_rows.sum()
    run_samples = _build_column_samples(table, table.complete_rows) if has_failed_runs else samples
    experimental_design = detect_experimental_design(_select_varying(run_samples))
    missingness_predictors = find_missingness_predictors(
        table.variables, table.missing_counts, table.complete_rows, usable_rows
    )
    if not table.is_subset and table.law != "sample":
        checked = [sample for sample in run_samples if sample.name not in missingness_predictors]
        require_variation(checked, table.law)

    # 3. Resolve the joint distribution.
    selection_names = [*missingness_predictors, *selection_dependent_columns]
    model = _build_input_model(table, samples, rows, experimental_design, selection_names)

    # 4. Weight the rows. The direct estimator has only weights with which to reach the
    # distribution, so it drops the rows of weight 0 and resolves again on the others.
    if table.uses_surrogate:
        weights = model.sample_weights.weights if model.is_represented_by_rows else None
    else:
        has_weight = find_positive_weight_rows(_select_varying(samples), model)
        if not has_weight.all():
            require_min_rows(has_weight.sum(), "Within the declared distributions there are")
            rows = np.arange(table.row_count)[rows][has_weight]
            samples = _build_column_samples(table, rows)
            model = _build_input_model(
                table, samples, rows, experimental_design, missingness_predictors
            )
        weights = _compute_direct_estimator_weights(_select_varying(samples), model)

    # 5. Assemble the result.
    design = _build_design(table, model, weights, experimental_design)
    if table.uses_surrogate and not model.is_represented_by_rows:
        is_sample = experimental_design is None or experimental_design.is_sample
        design = _add_importance_weights(design, _select_varying(samples), model, is_sample)
    diagnostics = build_input_diagnostics(
        samples, model, design, missingness_predictors, selection_dependent_columns
    )
    if experimental_design is not None:
        diagnostics = replace(diagnostics, factor_names=experimental_design.factor_names)
    return ResolvedInputs(design, rows, diagnostics, model)


def override_inputs(
    table: InputTable, override: ProblemOverride, base: ResolvedInputs
) -> ResolvedInputs:
    """Impose the new declarations of `table` on the inputs that were resolved for its base table.

    Parameters
    ----------
    table
        A table from `InputTable.with_problem`.
    override
        How it differs from its base table.
    base
        The resolved inputs of the base table.

    Returns
    -------
    ResolvedInputs
        On the same rows, and with the same objects for the unchanged columns.
    """
    changed_samples = {
        variable.name: ColumnSample.from_variable(
            variable, base.row_indices, base.diagnostics.kinds[variable.name]
        )
        for variable in table.variables
        if variable.name in override.changed_names
    }
    require_variation(list(changed_samples.values()), law="declared")

    names = [column.name for column in base.design.columns]
    samples_by_index = {
        index: changed_samples[name] for index, name in enumerate(names) if name in changed_samples
    }
    correlations = None
    if override.has_new_correlations:
        correlations = _select_declared_correlations(table, names)
    model = override_input_distribution(base.input_model, samples_by_index, correlations)

    design = _build_design(table, model, weights=None, experimental_design=None)
    design = replace(design, design_name=base.design.design_name, is_random_sample=False)
    samples = _select_varying(_build_column_samples(table, base.row_indices))
    is_sample = base.design.is_represented_by_rows or base.design.importance_weights is not None
    design = _add_importance_weights(design, samples, model, is_sample)
    diagnostics = base.diagnostics.with_distribution(model, design)
    return ResolvedInputs(design, base.row_indices, diagnostics, model)


def _build_column_samples(table: InputTable, rows: slice | np.ndarray) -> list[ColumnSample]:
    """Sort and classify every column of `table` on `rows`."""

    def build_sample(variable: Variable) -> ColumnSample:
        return ColumnSample.from_variable(variable, rows)

    samples = map_over_columns(build_sample, table.variables, "Sorting", table.row_count)
    return reclassify_scenario_columns(samples)


def _select_varying(samples: Sequence[ColumnSample]) -> list[ColumnSample]:
    """Return the columns that are neither constant nor identifiers."""
    return [sample for sample in samples if sample.is_varying]


def _build_input_model(
    table: InputTable,
    samples: Sequence[ColumnSample],
    rows: slice | np.ndarray,
    experimental_design: ExperimentalDesign | None,
    selection_names: Sequence[str],
) -> InputModel:
    """Find the clusters and the sample weights, and call `resolve_input_distribution`.

    Parameters
    ----------
    table
        The encoded inputs.
    samples
        All of its columns on `rows`.
    rows
        The rows of `table` that are used.
    experimental_design
        The design that was detected, if any.
    selection_names
        The columns on which the selection of `rows` depended. With law="declared" they are ignored.

    Returns
    -------
    InputModel
        Of the columns that vary.
    """
    clusters = _find_row_clusters(samples, experimental_design, table.uses_surrogate)
    weights = _compute_sample_weights(table, rows, clusters)
    row_hashes = None if weights is None else hash_rows(samples)
    sample_weights = SampleWeights(samples[0].values.size, clusters, weights, row_hashes)

    varying_samples = _select_varying(samples)
    if table.law != "sample" and table.independent is None:
        reject_comonotonic_groups(varying_samples)

    names = [sample.name for sample in varying_samples]
    selection_indices = []
    if table.law != "declared":
        selection_indices = [index for index, name in enumerate(names) if name in selection_names]
    declared_correlations = None
    if table.law != "sample" and not table.independent:
        declared_correlations = _select_declared_correlations(table, names)
    settings = ResolutionSettings(
        law=table.law,
        independent=table.independent,
        uses_surrogate=table.uses_surrogate,
        declared_correlations=declared_correlations,
        experimental_design=experimental_design,
        selection_indices=selection_indices,
    )
    return resolve_input_distribution(varying_samples, sample_weights, settings)


def _find_row_clusters(
    samples: Sequence[ColumnSample],
    experimental_design: ExperimentalDesign | None,
    uses_surrogate: bool,
) -> Clusters:
    """Find the sets of rows that share a random draw."""
    identifiers = [sample for sample in samples if sample.kind == "identifier"]
    is_fully_designed = experimental_design is not None and experimental_design.name is not None
    clusters = find_clusters(_select_varying(samples), identifiers, is_fully_designed)
    if experimental_design is None:
        return clusters
    experimental_design.require_estimator_support(uses_surrogate)
    return experimental_design.remove_spurious_clusters(clusters)


def _compute_sample_weights(
    table: InputTable, rows: slice | np.ndarray, clusters: Clusters
) -> np.ndarray | None:
    """Multiply the user's weights by the replicate weights. Return None if there are neither."""
    output = None if table.output is None else table.output[rows]
    replicate_weights = compute_replicate_weights(clusters, output)
    if table.weights is None:
        return replicate_weights
    weights = table.weights[rows].copy()
    if replicate_weights is not None:
        weights = weights * replicate_weights
    _require_min_effective_rows(weights, "With these weights, the effective sample size is")
    return weights


def _compute_direct_estimator_weights(
    samples: Sequence[ColumnSample], model: InputModel
) -> np.ndarray | None:
    """Return the weights under which the rows follow `model`, or None for equal weights."""
    if not model.mismatched_marginals:
        return model.sample_weights.weights
    weights = compute_importance_weights(samples, model)
    names = [samples[index].name for index in model.mismatched_marginals]
    _require_min_effective_rows(
        weights, f"After reweighting to the distributions of {names}, the effective sample size is"
    )
    return weights


def _add_importance_weights(
    design: Design, samples: Sequence[ColumnSample], model: InputModel, is_sample: bool
) -> Design:
    """Mark the rows as unrepresentative of `model`, and attach any weights that make up for it.

    The surrogates need no such weights, but the kernel ANOVA beside them does. There are none
    unless the rows are a random sample of some distribution, as `is_sample` says.
    """
    weights = find_importance_weights(samples, model) if is_sample else None
    if weights is not None and compute_effective_fraction(weights) * weights.size < MIN_ROW_COUNT:
        weights = None
    return replace(design, is_represented_by_rows=False, importance_weights=weights)


def _require_min_effective_rows(weights: np.ndarray, subject: str) -> None:
    """Apply `require_min_rows` to Kish's effective sample size of `weights`."""
    require_min_rows(compute_effective_fraction(weights) * weights.size, subject)


def _select_declared_correlations(table: InputTable, names: Sequence[str]) -> np.ndarray | None:
    """Validate the declared correlations, and return their submatrix for the columns `names`."""
    if table.declared_correlations is None:
        return None
    require_ordered_levels(table.variables, table.declared_correlations)
    index_by_name = {variable.name: index for index, variable in enumerate(table.variables)}
    indices = [index_by_name[name] for name in names]
    return table.declared_correlations[np.ix_(indices, indices)]


def _build_design(
    table: InputTable,
    model: InputModel,
    weights: np.ndarray | None,
    experimental_design: ExperimentalDesign | None,
) -> Design:
    """Combine `model` with the groups of `table` and the row `weights`, scaled to a mean of 1."""
    index_by_group = {group: index for index, group in enumerate(table.input_names)}
    group_by_column = {variable.name: variable.declaration.group for variable in table.variables}
    group_indices = [index_by_group[group_by_column[column.name]] for column in model.columns]

    sample_weights = model.sample_weights
    is_random_sample = (
        model.is_represented_by_rows
        and sample_weights.weights is None
        and (experimental_design is None or experimental_design.is_sample)
    )
    return Design(
        row_count=sample_weights.row_count,
        columns=tuple(model.columns),
        group_indices=tuple(group_indices),
        group_count=len(table.input_names),
        dependence_blocks=tuple(model.dependence_blocks),
        clusterings=sample_weights.clusters.noise_clusterings,
        replicate_labels=sample_weights.clusters.replicate_labels,
        weights=None if weights is None else weights / weights.mean(),
        sample_weights=sample_weights.weights,
        inconclusive_correlations=tuple(model.inconclusive_correlations),
        is_random_sample=is_random_sample,
        design_name=None if experimental_design is None else experimental_design.name,
    )

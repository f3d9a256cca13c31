"""The outcomes of the checks on the inputs, from which a result's cautions and metadata come."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from salib_kernel.data.design import CELLS_PER_INPUT, Column, Design
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.scores import MAX_TRIPLE_INPUTS, ScoreFunctions, subsample_rows
from salib_kernel.input_model.constraint_detection import is_binary
from salib_kernel.input_model.dependence_blocks import find_compositional_columns
from salib_kernel.input_model.model import InputModel
from salib_kernel.input_model.validation import is_unexpectedly_constant

# Pooling is reported for a categorical column with more levels than this, if more than this
# fraction of its rows lies in pooled levels.
MAX_UNREPORTED_LEVELS = 256
MAX_UNREPORTED_POOLED_FRACTION = 0.1
# The mean product of two standardized interaction contrasts above which they are confounded.
MIN_CONFOUNDED_CORRELATION = 0.95
# A binary column counts as balanced if its standardized values are smaller than this in magnitude.
MAX_BALANCED_CONTRAST = 1.5


@dataclass(frozen=True, eq=False)
class InputDiagnostics:
    """What the resolution of the input distribution found. Columns are identified by name.

    Attributes
    ----------
    kinds
        The kind of each column, including "constant" and "identifier".
    distribution_sources
        For each column "sample", "declared", or "reweighted" for a mismatched marginal.
    families
        The parametric family that was recognized for each column, or "none".
    has_clusters
        Whether some rows share a random draw.
    is_chain
        Whether the rows are serially correlated, as in a Markov chain.
    design_name
        The name of the experimental design, or None.
    random_sample_row_count
        The number of leading rows that are a random sample, if later rows were chosen adaptively.
    rejected_bounds
        The columns whose declarations the rows contradict, and which were discarded.
    mismatched_marginals
        The columns that keep their declared distributions, but are not samples of them.
    mismatched_correlations
        The columns whose dependence in the rows differs from that of the input model.
    pooled_columns
        The categorical columns with many rows in levels that are pooled.
    missingness_predictors
        The columns that predict which rows were dropped.
    confounded_pairs
        The pairs of two-factor interactions that the design cannot separate.
    few_level_columns
        The continuous inputs that were run at only a few values.
    inputs_independent
        Whether the reported inputs, which may be groups of columns, are independent.
    dependent_sets
        The columns of each dependence block.
    block_kinds
        The kind of each dependence block.
    compositional_sets
        The sets of nonnegative columns with a constant sum.
    determined_columns
        The columns that are functions of other columns.
    selection_dependent_columns
        The columns that are dependent because the rows seem to have been selected by their output.
    factor_names
        The columns whose values the experimental design set.
    """

    kinds: dict[str, str]
    distribution_sources: dict[str, str]
    families: dict[str, str]
    has_clusters: bool
    is_chain: bool
    design_name: str | None
    random_sample_row_count: int | None
    rejected_bounds: list[str]
    mismatched_marginals: list[str]
    mismatched_correlations: list[str]
    pooled_columns: list[str]
    missingness_predictors: list[str]
    confounded_pairs: list[tuple[list[str], list[str]]]
    few_level_columns: list[str]
    inputs_independent: bool = True
    dependent_sets: Sequence[list[str]] = ()
    block_kinds: Sequence[str] = ()
    compositional_sets: Sequence[list[str]] = ()
    determined_columns: Sequence[str] = ()
    selection_dependent_columns: Sequence[str] = ()
    factor_names: frozenset[str] = frozenset()

    def with_distribution(self, model: InputModel, design: Design) -> Self:
        """Return a copy that describes the marginals and blocks of `model`, and of its `design`."""
        columns = design.columns
        blocks = design.dependence_blocks
        declared = {column.name: "declared" for column in columns if column.is_declared}
        reweighted = dict.fromkeys(_get_names(columns, model.mismatched_marginals), "reweighted")
        compositions = [find_compositional_columns(columns, block) for block in blocks]
        return replace(
            self,
            kinds=self.kinds | {column.name: column.kind for column in columns},
            distribution_sources=self.distribution_sources | declared | reweighted,
            families=self.families | {column.name: column.family for column in columns},
            rejected_bounds=[name for name in self.rejected_bounds if name not in declared],
            inputs_independent=design.has_independent_groups,
            dependent_sets=[_get_names(columns, block.column_indices) for block in blocks],
            block_kinds=[block.kind for block in blocks],
            compositional_sets=[_get_names(columns, parts) for parts in compositions if parts],
        )


def build_input_diagnostics(
    samples: Sequence[ColumnSample],
    model: InputModel,
    design: Design,
    missingness_predictors: list[str],
    selection_dependent_columns: Sequence[str],
) -> InputDiagnostics:
    """Collect the diagnostics of a resolved input distribution.

    Parameters
    ----------
    samples
        All columns of the table, including constant ones and identifiers.
    model
        The input model of the columns that vary.
    design
        The design that was built from `model`.
    missingness_predictors, selection_dependent_columns
        See `InputDiagnostics`.

    Returns
    -------
    InputDiagnostics
    """
    columns = design.columns
    kinds = {sample.name: sample.kind for sample in samples}
    constant_names = [
        sample.name
        for sample in samples
        if sample.name not in missingness_predictors and is_unexpectedly_constant(sample)
    ]
    diagnostics = InputDiagnostics(
        kinds=kinds,
        distribution_sources=dict.fromkeys(kinds, "sample"),
        families=dict.fromkeys(kinds, "none"),
        has_clusters=bool(design.clusterings),
        is_chain=model.sample_weights.clusters.is_chain,
        design_name=design.design_name,
        random_sample_row_count=model.random_sample_row_count,
        rejected_bounds=_get_names(columns, model.rejected_bounds) + constant_names,
        mismatched_marginals=_get_names(columns, model.mismatched_marginals),
        mismatched_correlations=_get_names(columns, model.mismatched_correlations),
        pooled_columns=[sample.name for sample in samples if _has_many_pooled_rows(sample)],
        missingness_predictors=missingness_predictors,
        confounded_pairs=_find_confounded_interactions(columns),
        few_level_columns=[column.name for column in columns if column.design_levels is not None],
        selection_dependent_columns=selection_dependent_columns,
    )
    return diagnostics.with_distribution(model, design)


def _get_names(columns: Sequence[Column], indices: Iterable[int]) -> list[str]:
    return [columns[index].name for index in indices]


def _has_many_pooled_rows(sample: ColumnSample) -> bool:
    """Return whether a sizable fraction of a categorical column's rows lies in pooled levels."""
    if sample.kind != "categorical" or sample.levels.size <= MAX_UNREPORTED_LEVELS:
        return False
    # The most frequent levels stay separate, unless they occur only once.
    largest_frequencies = np.sort(sample.distribution.mass)[-CELLS_PER_INPUT:]
    is_repeated = largest_frequencies * sample.values.size > 1.5
    return bool(largest_frequencies[is_repeated].sum() < 1 - MAX_UNREPORTED_POOLED_FRACTION)


def _find_confounded_interactions(columns: Sequence[Column]) -> list[tuple[list[str], list[str]]]:
    """Find two-factor interactions that are aliased, as in a fractional factorial design.

    Returns
    -------
    list of tuple
        The names ([a, b], [c, d]) of four distinct, balanced, binary columns for which the
        contrasts a * b and c * d are nearly equal or opposite.
    """
    binary_columns = [column for column in columns if is_binary(column)]
    if not 4 <= len(binary_columns) <= 2 * MAX_TRIPLE_INPUTS:
        return []
    rows = subsample_rows(columns[0].cells.size)
    contrasts = ScoreFunctions(binary_columns, 1).evaluate_rows(rows)[:, :, 0]
    first, second = np.triu_indices(len(binary_columns), k=1)
    interactions = contrasts[:, first] * contrasts[:, second]  # (rows, pairs)
    mean_products = interactions.T @ interactions / rows.size
    is_confounded = np.triu(np.abs(mean_products) > MIN_CONFOUNDED_CORRELATION, k=1)

    is_balanced = np.abs(contrasts).max(axis=0) < MAX_BALANCED_CONTRAST
    is_balanced_pair = is_balanced[first] & is_balanced[second]
    is_confounded &= np.outer(is_balanced_pair, is_balanced_pair)

    pairs = list(combinations([column.name for column in binary_columns], 2))
    return [
        (list(pairs[i]), list(pairs[j]))
        for i, j in np.argwhere(is_confounded)
        if set(pairs[i]).isdisjoint(pairs[j])
    ]

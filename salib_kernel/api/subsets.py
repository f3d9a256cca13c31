"""The subsets of a table's rows that are analyzed separately: all rows, or each level of `by`."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.batches import Batch, OutputGroup
from salib_kernel.api.evidence import OutputEvidence, find_output_evidence
from salib_kernel.api.missing_outputs import group_outputs
from salib_kernel.api.resolver import DistributionResolver
from salib_kernel.data.alignment import RESERVED_DIMENSIONS, ROW_DIM
from salib_kernel.data.design import Design
from salib_kernel.data.masks import find_empty_outputs, is_field
from salib_kernel.errors import InputError, format_names, suggest_close_match
from salib_kernel.estimators.estimand import InputGroups
from salib_kernel.input_model.runs import Runs
from salib_kernel.input_model.table import MIN_ROW_COUNT, InputTable
from salib_kernel.results.digests import hash_outputs
from salib_kernel.runtime import limit_blas_threads
from salib_kernel.surrogates.multi_output import MAX_SEPARATE_OUTPUTS
from salib_kernel.surrogates.outcome_selection import detect_outcome_selection
from salib_kernel.surrogates.outputs import FitMode, FittedOutputs

MAX_LEVEL_COUNT = 200


@dataclass(frozen=True, eq=False)
class Subset:
    """Some rows of a table, whose outputs are fitted one by one or in sets.

    Attributes
    ----------
    level
        The level of `by`, or None.
    row_indices
        The rows, in the whole table.
    all_outputs
        The outputs on the rows of the whole table, with `ROW_DIM` first.
    nan_policy
        As in `salib_kernel.sobol`.
    resolver
        The inputs on these rows, with the distribution to which results refer.
    training_resolver
        The same with the distribution under which fits are made. It is `resolver` itself, except
        after `Emulator.under`.
    cache
        The fitted batches, or [] before the first fit. With None they are discarded after use.
    is_field
        Whether an output that is missing in every run is a masked cell.
    """

    level: Hashable
    row_indices: slice | np.ndarray
    all_outputs: xr.Variable
    nan_policy: str
    resolver: DistributionResolver
    training_resolver: DistributionResolver
    cache: list[Batch] | None
    is_field: bool

    @property
    def table(self) -> InputTable:
        """The inputs, with the distribution to which results refer."""
        return self.resolver.table

    @property
    def response(self) -> xr.Variable:
        """The outputs on these rows."""
        return self.all_outputs[self.row_indices]

    @cached_property
    def input_groups(self) -> InputGroups:
        """The columns of each reported input."""
        groups: dict[str, list[str]] = {name: [] for name in self.table.input_names}
        for variable in self.table.variables:
            groups[variable.declaration.group].append(variable.name)
        return groups

    def with_response(self, Y: np.ndarray) -> Self:
        """Return the same inputs with the outputs `Y`, of shape (rows of the subset, outputs)."""
        outputs = xr.Variable((ROW_DIM, "output"), Y)
        return replace(self, row_indices=slice(None), all_outputs=outputs, cache=None)

    def iter_output_groups(self) -> Iterator[OutputGroup]:
        """Yield groups of outputs that have the same usable rows."""
        Y = self.response.values
        is_masked = find_empty_outputs(self.all_outputs.values).ravel() & self.is_field
        yield from group_outputs(
            Y.reshape(len(Y), -1), self.training_resolver, self.nan_policy, is_masked
        )

    def split_by_evidence(self, group: OutputGroup) -> Iterator[OutputGroup]:
        """Yield the parts of `group` whose outputs show the same about the inputs."""
        evidence_by_output = self.find_evidence(group.usable_rows, group.get_values(slice(None)))
        for evidence in sorted(set(evidence_by_output), reverse=True):
            is_member = [entry == evidence for entry in evidence_by_output]
            yield group.select_outputs(np.flatnonzero(is_member), evidence)

    def find_evidence(self, usable_rows: np.ndarray, Y: np.ndarray) -> list[OutputEvidence]:
        """Return what each column of `Y`, of shape (rows, outputs), shows on `usable_rows`."""
        inputs = self.training_resolver.resolve_inputs(usable_rows)
        with limit_blas_threads():
            return find_output_evidence(inputs, Y[inputs.row_indices], self.table.uses_surrogate)

    def fit_model(self, design: Design, observed: np.ndarray) -> Any:
        """Fit the outputs `observed`, of shape (rows, outputs), and return `FittedOutputs`."""
        if not self.table.uses_surrogate:
            mode = FitMode.NONE
        elif self.cache is not None or observed.shape[1] <= MAX_SEPARATE_OUTPUTS:
            mode = FitMode.KEEP
        else:
            mode = FitMode.STREAM
        return FittedOutputs.fit(design, observed, mode)

    def find_selection_dependent_columns(self, model: Any) -> list[str]:
        """Return the columns that selection on an output of `model` has made dependent.

        The test needs a few outputs, and rows that were taken for a random sample. It never
        overrides a dependence structure that the user has declared.
        """
        unconstrained_columns = self.training_resolver.table.list_unconstrained_columns()
        output_count = self.all_outputs.size // len(self.all_outputs)
        if (
            output_count > MAX_SEPARATE_OUTPUTS
            or len(unconstrained_columns) < 2
            or not model.design.is_random_sample
        ):
            return []
        columns = {
            name
            for output_fit in model.iter_fits()
            for name in detect_outcome_selection(output_fit.fit)
        }
        is_dependent = len(columns) > 1 and columns.issubset(unconstrained_columns)
        return sorted(columns) if is_dependent else []


@dataclass(frozen=True, eq=False)
class Partition:
    """Validated `runs`, divided into `subsets` by the levels of the input `by`, if it is given."""

    runs: Runs
    by: str | None
    subsets: Sequence[Subset]

    @property
    def is_lazy(self) -> bool:
        """Whether the outputs are a Dask array."""
        return self.subsets[0].all_outputs.chunks is not None

    @property
    def level_dim(self) -> str | None:
        """The dimension of the result along which the subsets lie."""
        return self.by

    @property
    def output_template(self) -> xr.DataArray:
        """An array with the dimensions and the coordinates of the result's outputs."""
        return self.runs.response.isel({ROW_DIM: 0}, drop=True)

    def describe_outputs(self) -> dict[str, Any]:
        """Return the result's variables that describe the outputs on all rows."""
        return self.runs.sentinel_values | {"output_digest": hash_outputs(self.runs.response)}

    def with_distribution(self, runs: Runs) -> Self:
        """Return the same subsets and fits, under the distribution of `runs`."""
        subsets = [
            replace(subset, resolver=build_resolver(runs.table, subset.row_indices, self.by))
            for subset in self.subsets
        ]
        return replace(self, runs=runs, subsets=subsets)


def split_by_level(runs: Runs, by: str | None, *, cache_fits: bool = False) -> Partition:
    """Return one subset for each level of the input `by`, or a single one if `by` is None."""
    rows_by_level: list[tuple[Hashable, slice | np.ndarray]] = [(None, slice(None))]
    if by is not None:
        codes, levels = factorize_levels(runs, by)
        if by in (*RESERVED_DIMENSIONS, "output", *runs.response.dims):
            raise InputError(
                f"by={by!r} names a dimension that the result has already. Rename the input."
            )
        rows_by_level = [
            (level, np.flatnonzero(codes == code)) for code, level in enumerate(levels)
        ]
    subsets = []
    for level, row_indices in rows_by_level:
        resolver = build_resolver(runs.table, row_indices, by)
        subset = Subset(
            level=level,
            row_indices=row_indices,
            all_outputs=runs.response.variable,
            nan_policy=runs.options.nan_policy,
            resolver=resolver,
            training_resolver=resolver,
            cache=[] if cache_fits else None,
            is_field=is_field(runs.response),
        )
        subsets.append(subset)
    return Partition(runs, by, subsets)


def build_resolver(
    table: InputTable, row_indices: slice | np.ndarray, by: str | None
) -> DistributionResolver:
    """Return a resolver for the rows `row_indices` of `table`, without the input `by`."""
    if by is None or isinstance(row_indices, slice):
        return DistributionResolver(table)
    return DistributionResolver(table.select_level(row_indices, by))


def factorize_levels(runs: Runs, by: str) -> tuple[np.ndarray, list[Hashable]]:
    """Return each row's level number in the input `by`, or -1 if missing, and the sorted levels."""
    names = list(runs.frame.columns)
    if not isinstance(by, str) or by not in names or len(names) < 2:
        raise InputError(
            f"by={by!r} must name one of several inputs.{suggest_close_match(by, names)}"
        )
    column = runs.frame[by]
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError:  # levels of mixed types have no order
        codes, levels = pd.factorize(column.astype(str).where(column.notna()), sort=True)
    counts = np.bincount(codes[codes >= 0])
    if levels.size > MAX_LEVEL_COUNT:
        raise InputError(
            f"by={by!r} has {levels.size} levels, and the limit is {MAX_LEVEL_COUNT}. Merge "
            "levels, or bin the input."
        )
    if counts.min() < MIN_ROW_COUNT:
        small_levels = [str(level) for level in np.asarray(levels)[counts < MIN_ROW_COUNT]]
        raise InputError(
            f"by={by!r} has {levels.size} levels, and these have fewer than {MIN_ROW_COUNT} rows: "
            f"{format_names(small_levels)}. Merge levels, or bin the input."
        )
    return codes, np.asarray(levels).tolist()

"""The decision, for each column, whether to use its declared marginal distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.data.samples import ColumnSample
from salib_kernel.errors import InputError
from salib_kernel.input_model.change_point import find_random_sample_row_count
from salib_kernel.input_model.coverage import MAX_MASS_OUTSIDE_LEVELS
from salib_kernel.input_model.declared_marginals import (
    MarginalCandidate,
    add_fitting_distribution,
    build_mismatched_column,
    build_target_distribution,
    list_marginal_candidates,
)
from salib_kernel.input_model.goodness_of_fit import (
    find_rows_outside_support,
    is_sample_of_distribution,
)
from salib_kernel.input_model.model import InputModel, ResolutionSettings
from salib_kernel.input_model.sample_weights import SampleWeights
from salib_kernel.runtime import map_over_columns

# A central composite design has this many levels, and its axial points may lie outside the bounds.
COMPOSITE_DESIGN_LEVEL_COUNT = 5
PROGRESS_LABEL = "Binning the inputs"


class _DeclaredMarginal(NamedTuple):
    """The declared marginal of one column.

    Attributes
    ----------
    candidates
        The ways in which the column may have been drawn from it, in order of preference.
    is_design_factor
        Whether an experimental design set the column's values.
    """

    candidates: list[MarginalCandidate]
    is_design_factor: bool


class _MarginalDecision(NamedTuple):
    """The marginal that is chosen for one column.

    Attributes
    ----------
    column
        The column, under its declared or its empirical distribution.
    rejected_target
        The declared distribution if the goodness-of-fit test rejected it, and otherwise None.
    """

    column: Column
    rejected_target: Any = None


def resolve_declared_marginals(
    samples: Sequence[ColumnSample], sample_weights: SampleWeights, settings: ResolutionSettings
) -> InputModel:
    """Test each declared marginal against its column, and decide whether to keep it.

    Parameters
    ----------
    samples
        The columns that vary, with their declarations.
    sample_weights
        The weights and clusters of the rows.
    settings
        The user's options, and what is known about how the rows were generated.

    Returns
    -------
    InputModel
        With no dependence yet. A column whose declaration is absent or discarded has its unweighted
        empirical distribution. Adaptively chosen rows have a sample weight of 0.
    """
    row_count = sample_weights.row_count
    declarations = _interpret_declarations(samples, row_count, settings)

    random_sample_row_count = _find_change_point(declarations, sample_weights, settings)
    has_adaptive_rows = random_sample_row_count is not None
    if random_sample_row_count is not None:
        is_random_row = np.arange(row_count) < random_sample_row_count
        sample_weights = replace(sample_weights, weights=is_random_row.astype(float))

    def decide_marginal(index: int) -> _MarginalDecision:
        if index not in declarations:
            return _MarginalDecision(samples[index].to_column())
        return _test_declaration(
            samples[index],
            declarations[index],
            sample_weights,
            test_count=len(declarations),
            is_forced=settings.law == "declared",
            affects_selection=index in settings.selection_indices,
        )

    decisions = map_over_columns(decide_marginal, range(len(samples)), PROGRESS_LABEL, row_count)

    columns = []
    mismatched_marginals = {}
    rejected_bounds = []
    for index, (column, rejected_target) in enumerate(decisions):
        if column.is_declared and (has_adaptive_rows or not column.matches_distribution):
            column = add_fitting_distribution(samples[index], column)
        columns.append(column)
        if rejected_target is None:
            continue
        if column.is_declared:
            mismatched_marginals[index] = rejected_target
        elif index not in settings.selection_indices:
            rejected_bounds.append(index)
    return InputModel(
        columns, sample_weights, random_sample_row_count, mismatched_marginals, rejected_bounds
    )


def _interpret_declarations(
    samples: Sequence[ColumnSample], row_count: int, settings: ResolutionSettings
) -> dict[int, _DeclaredMarginal]:
    """Bin each column that has a declared distribution under it, and return them by index."""
    is_forced = settings.law == "declared"
    design = settings.experimental_design
    is_design_factor = [
        design is not None
        and design.is_design_factor(sample.name, settings.uses_surrogate)
        and index not in settings.selection_indices
        for index, sample in enumerate(samples)
    ]
    targets = {}
    if settings.law != "sample":
        for index, sample in enumerate(samples):
            target = build_target_distribution(
                sample, is_forced=is_forced, is_design_factor=is_design_factor[index]
            )
            if target is not None:
                targets[index] = target
    if is_forced and not targets and settings.declared_correlations is None:
        raise InputError(
            'law="declared" requires a declared distribution for at least one input. Give the '
            "problem `bounds` or `dists`, and name discrete inputs in `kinds`."
        )

    def bin_column(index: int) -> _DeclaredMarginal:
        is_factor = is_design_factor[index]
        candidates = list_marginal_candidates(samples[index], targets[index], is_factor)
        return _DeclaredMarginal(candidates, is_factor)

    declarations = map_over_columns(bin_column, list(targets), PROGRESS_LABEL, row_count)
    return dict(zip(targets, declarations, strict=True))


def _find_change_point(
    declarations: Mapping[int, _DeclaredMarginal],
    sample_weights: SampleWeights,
    settings: ResolutionSettings,
) -> int | None:
    """Return the number of rows that precede adaptively chosen ones, or None if there are none.

    Weights, a Markov chain or selection would explain a departure from the declared distributions,
    so no change point is sought in those cases.
    """
    has_weights = sample_weights.weights is not None
    if has_weights or sample_weights.clusters.is_chain or settings.selection_indices:
        return None
    random_columns = [
        declaration.candidates[0].column
        for declaration in declarations.values()
        if not declaration.is_design_factor
    ]
    random_columns = [column for column in random_columns if column.mass.size > 1]
    if not random_columns:
        return None
    return find_random_sample_row_count(random_columns, sample_weights.effective_sample_size)


def _test_declaration(
    sample: ColumnSample,
    declaration: _DeclaredMarginal,
    sample_weights: SampleWeights,
    *,
    test_count: int,
    is_forced: bool,
    affects_selection: bool,
) -> _MarginalDecision:
    """Choose the first candidate that the goodness-of-fit test accepts.

    If it accepts none, an entry in `dists` or a point mass is kept nevertheless, and bounds alone
    are replaced by the empirical distribution.

    Parameters
    ----------
    sample
        The values of the column.
    declaration
        Its declared marginal.
    sample_weights
        The weights and clusters of the rows.
    test_count
        The number of columns that are tested.
    is_forced
        Whether to keep the declaration in every case, as law="declared" does.
    affects_selection
        Whether the selection of the rows depended on this column. If so, a rejected declaration is
        kept only if `is_forced`.

    Returns
    -------
    _MarginalDecision
    """
    fallback = declaration.candidates[-1]
    is_continuous_factor = declaration.is_design_factor and not hasattr(fallback.target, "pmf")
    if is_continuous_factor and _has_representative_levels(sample, fallback.target):
        # Designed levels are not random draws, so there is no hypothesis to test.
        return _MarginalDecision(build_mismatched_column(sample, fallback.column))

    rows = sample_weights.resampled_rows
    resample = sample.select_rows(rows)
    sample_size = sample_weights.effective_sample_size
    for column, target in declaration.candidates:
        resampled_column = column.select_rows(rows)
        if is_sample_of_distribution(resample, resampled_column, target, sample_size, test_count):
            return _MarginalDecision(column)

    is_point_mass = fallback.column.distribution.nodes.size == 1
    is_explicit = sample.variable.declaration.dist is not None or is_point_mass
    if is_forced or (is_explicit and not affects_selection):
        return _MarginalDecision(build_mismatched_column(sample, fallback.column), fallback.target)
    return _MarginalDecision(sample.to_column(), fallback.target)


def _has_representative_levels(sample: ColumnSample, target: Any) -> bool:
    """Return whether a design factor's levels lie in the support and span enough of the mass."""
    may_be_composite = sample.levels.size <= COMPOSITE_DESIGN_LEVEL_COUNT
    if not may_be_composite and find_rows_outside_support(sample, target) is not None:
        return False
    lower_probability, upper_probability = target.cdf(sample.value_range)
    return upper_probability - lower_probability >= 1 - MAX_MASS_OUTSIDE_LEVELS

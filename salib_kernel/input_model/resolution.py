"""The joint input distribution: what the problem declares, and for the rest what the rows show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.data.samples import ColumnSample, discretize_distribution
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.errors import InputError
from salib_kernel.input_model.coverage import (
    MAX_UNCOVERED_MASS_FOR_REWEIGHTING,
    require_marginal_coverage,
)
from salib_kernel.input_model.declared_marginals import (
    EXCLUDED_LEVEL_MASS,
    build_target_distribution,
)
from salib_kernel.input_model.dependence_blocks import list_empirical_block_columns
from salib_kernel.input_model.dependence_resolution import override_dependence, resolve_dependence
from salib_kernel.input_model.estimated_marginals import (
    apply_empirical_distribution,
    estimate_marginals,
)
from salib_kernel.input_model.marginal_resolution import resolve_declared_marginals
from salib_kernel.input_model.model import InputModel, ResolutionSettings
from salib_kernel.input_model.sample_weights import SampleWeights


def resolve_input_distribution(
    samples: Sequence[ColumnSample], sample_weights: SampleWeights, settings: ResolutionSettings
) -> InputModel:
    """Determine the marginal distributions of the inputs, and then their dependence.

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
        With one column for each of `samples`.
    """
    # 1. Test the declared marginals. One that is kept despite a mismatch must be covered by rows.
    model = resolve_declared_marginals(samples, sample_weights, settings)
    for index, target in model.mismatched_marginals.items():
        require_marginal_coverage(samples[index], target, settings.uses_surrogate)

    # 2. Give the other columns their empirical distributions.
    is_factor = [settings.is_one_at_a_time_factor(sample.name) for sample in samples]
    empirical_columns = list(model.columns)
    for index, column in enumerate(model.columns):
        if not column.is_declared:
            empirical_columns[index] = apply_empirical_distribution(
                samples[index], column, model.sample_weights, is_factor[index]
            )

    # 3. Improve those estimates, if a surrogate can be integrated over the result.
    columns = list(empirical_columns)
    random_indices = [index for index in range(len(columns)) if not is_factor[index]]
    if settings.uses_surrogate and random_indices:
        estimated_columns = estimate_marginals(
            [samples[index] for index in random_indices],
            [columns[index] for index in random_indices],
            model.sample_weights,
            fit_families=settings.law != "sample",
        )
        for index, column in zip(random_indices, estimated_columns, strict=True):
            columns[index] = column

    # 4. Group the dependent columns into blocks.
    model = resolve_dependence(replace(model, columns=columns), settings)

    # 5. A block with an empirical joint distribution has empirical marginals too.
    final_columns = list(columns)
    for index in list_empirical_block_columns(model.dependence_blocks):
        final_columns[index] = empirical_columns[index]
    return replace(model, columns=final_columns)


def override_input_distribution(
    model: InputModel,
    changed_samples: Mapping[int, ColumnSample],
    declared_correlations: np.ndarray | None,
) -> InputModel:
    """Impose new declarations on `model`, without testing them against the rows.

    Each column keeps its cells and its level codes, so a surrogate that was fitted under `model`
    still applies. The rows must cover the new distribution.

    Parameters
    ----------
    model
        The model to start from.
    changed_samples
        The columns with a new marginal declaration, by their indices in `model.columns`.
    declared_correlations
        The (columns, columns) declared correlation matrix, or None if it has not changed.

    Returns
    -------
    InputModel
        Its unchanged columns are the same objects as in `model`.
    """
    columns = list(model.columns)
    mismatched_marginals = dict(model.mismatched_marginals)
    for index, sample in changed_samples.items():
        target = _build_new_target(sample)
        require_marginal_coverage(sample, target, uses_surrogate=True)
        columns[index] = _impose_marginal(sample, columns[index], target)
        mismatched_marginals[index] = target

    model = replace(
        model,
        columns=columns,
        mismatched_marginals=mismatched_marginals,
        rejected_bounds=[index for index in model.rejected_bounds if index not in changed_samples],
    )
    return override_dependence(model, changed_samples.keys(), declared_correlations)


def _build_new_target(sample: ColumnSample) -> Any:
    """Return the frozen distribution of a new declaration, which must define one."""
    target = build_target_distribution(
        sample, is_forced=True, is_design_factor=sample.kind == "discrete"
    )
    if target is None:
        raise InputError(
            f"Bounds alone do not define a distribution for the levels of input {sample.name!r}. "
            'Give their probabilities, as in {"levels": {1: 0.3, 2: 0.7}}.'
        )
    return target


def _impose_marginal(sample: ColumnSample, column: Column, target: Any) -> Column:
    """Return `column` with the distribution `target`, on the same cells."""
    if sample.kind == "categorical":
        distribution = _map_to_level_codes(sample, column, target)
    else:
        distribution = discretize_distribution(target)[0]
    return column.with_distribution(
        distribution, is_declared=True, matches_distribution=False, posterior=None, family="none"
    )


def _map_to_level_codes(
    sample: ColumnSample, column: Column, target: Any
) -> DiscretizedDistribution:
    """Express `target` on the level codes of a categorical `column`, which may pool levels."""
    _, first_rows = np.unique(sample.values, return_index=True)
    mass = np.bincount(
        column.cells[first_rows], weights=target.pmf(sample.levels), minlength=column.mass.size
    )
    if mass.sum() < 1 - MAX_UNCOVERED_MASS_FOR_REWEIGHTING:
        raise InputError(
            f"The new distribution of input {sample.name!r} has levels that were never run, so "
            "their effect is unknown. Add runs at those levels, or remove them from the "
            "distribution."
        )
    positive_mass = mass + EXCLUDED_LEVEL_MASS
    return DiscretizedDistribution(column.distribution.nodes, positive_mass / positive_mass.sum())

"""Checks that the rows of a table can support what the problem declares."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.scores import subsample_rows
from salib_kernel.data.variables import Variable
from salib_kernel.errors import InputError

# The number of rows on which the rank orders of a group's columns are compared.
MAX_RANK_COMPARISON_ROWS = 512


def is_unexpectedly_constant(sample: ColumnSample) -> bool:
    """Return whether a column is constant although its declared distribution has other values."""
    declaration = sample.variable.declaration
    if sample.kind != "constant" or not declaration.has_distribution:
        return False
    if not sample.variable.is_numeric and declaration.is_uniform:
        return False  # bounds declare nothing about text
    distribution = declaration.build_distribution()
    is_point_mass = (
        hasattr(distribution, "pmf") and distribution.pmf(distribution.median()) > 1 - 1e-9
    )
    if not is_point_mass:
        return True
    return not np.isclose(distribution.median(), sample.value_range[0], rtol=1e-6, atol=0)


def require_variation(samples: Sequence[ColumnSample], law: str) -> None:
    """Raise `InputError` if a constant column has a binding declaration that it varies.

    An entry in problem["dists"] is always binding. Bounds alone are binding only if the option
    `law` is "declared".
    """
    for sample in samples:
        is_binding = sample.variable.declaration.dist is not None or law == "declared"
        if is_binding and is_unexpectedly_constant(sample):
            raise InputError(
                f"Input {sample.name!r} has one value in the table, so its effect over its "
                "declared distribution cannot be estimated. Either add runs that vary it, or treat "
                'it as fixed: give it equal bounds, remove it, or pass law="sample".'
            )


def require_ordered_levels(
    variables: Sequence[Variable], declared_correlations: np.ndarray
) -> None:
    """Raise `InputError` if a nominal input has a nonzero declared correlation.

    A correlation requires ordered values. Among categorical inputs, only a numeric input with two
    levels has an order.
    """
    nonzero_counts = (np.abs(declared_correlations) > 0).sum(axis=1)  # including the diagonal
    for variable, nonzero_count in zip(variables, nonzero_counts, strict=True):
        if variable.kind != "categorical" or nonzero_count <= 1:
            continue
        values = variable.values[np.isfinite(variable.values)]
        if not variable.is_numeric or np.unique(values).size > 2:
            raise InputError(
                f"The problem declares a correlation for {variable.name!r}, whose levels have no "
                "order. Remove it from 'corr', or order the levels: as numbers of the kind "
                "'discrete', or as an ordered pandas Categorical."
            )


def reject_comonotonic_groups(samples: Sequence[ColumnSample]) -> None:
    """Raise `InputError` if the declared continuous inputs of a group all have the same ranks.

    SALib's Latin hypercube sampler draws one quantile for a group and gives it to every member.
    """
    samples_by_group: dict[str, list[ColumnSample]] = {}
    for sample in samples:
        declaration = sample.variable.declaration
        if sample.kind == "continuous" and declaration.has_distribution:
            samples_by_group.setdefault(declaration.group, []).append(sample)

    for group, group_samples in samples_by_group.items():
        if len(group_samples) < 2:
            continue
        rows = subsample_rows(group_samples[0].values.size, MAX_RANK_COMPARISON_ROWS)
        orders = (np.argsort(sample.values[rows], kind="stable") for sample in group_samples)
        if all(np.array_equal(first, second) for first, second in pairwise(orders)):
            raise InputError(
                f"The inputs of group {group!r} have the same quantile in every row, as SALib's "
                "sample_latin generates them, so their separate effects cannot be estimated. "
                "Sample without groups, and add the groups for the analysis. If the inputs are "
                'perfectly dependent, pass law="sample".'
            )

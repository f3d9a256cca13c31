"""Interpretation of an input's declaration, and binning of its column under that distribution.

A *target* is the frozen SciPy distribution that a declaration means for one column. It is discrete
if it has a `pmf`.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from salib_kernel.data.design import CELLS_PER_INPUT, Column
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.variables import Variable
from salib_kernel.distributions.declared import (
    LevelProbabilities,
    build_discrete_distribution,
    freeze_scipy_distribution,
    list_shifted_levels,
)
from salib_kernel.distributions.marginal import DiscretizedDistribution, locate_bins
from salib_kernel.errors import InputError, format_names, suggest_close_match

# With more distinct values than this, a design factor is treated like any continuous column.
MAX_INTERPOLATED_LEVELS = 12
# A value is at a declared level if it is within this fraction of the largest level, which covers
# single precision. The largest level counts as at most LEVEL_GAP_RATIO times the smallest gap.
LEVEL_TOLERANCE = 1e-6
LEVEL_GAP_RATIO = 1e4
# The mass given to a level of probability 0, so that it keeps its level code.
EXCLUDED_LEVEL_MASS = 1e-12
# The basis functions of a surrogate extend little beyond this tail probability of their
# distribution, so only a small fraction of the rows should lie there.
BASIS_TAIL_PROBABILITY = 1e-4
MAX_TAIL_ROW_FRACTION = 0.01


class MarginalCandidate(NamedTuple):
    """One way in which a column may have been drawn from its declared distribution.

    Attributes
    ----------
    column
        The column, binned under `target`.
    target
        The frozen distribution.
    """

    column: Column
    target: Any


def encode_declared_levels(variable: Variable, level_codes: Mapping[str, float]) -> Variable:
    """Convert a declaration {"levels": {label: probability}} to a distribution of encoded values.

    Parameters
    ----------
    variable
        An encoded column with its declaration.
    level_codes
        The code of each label of a text column. It is not used for a numeric column.

    Returns
    -------
    Variable
        With any declared levels as a frozen discrete distribution.
    """
    declaration = variable.declaration
    name = variable.name
    if not isinstance(declaration.dist, LevelProbabilities):
        if not variable.is_numeric and not declaration.is_uniform:
            raise InputError(
                f"Input {name!r} holds text, but its declared distribution is numeric. Give the "
                'probability of each level, as in {"levels": {"coal": 0.1, "wind": 0.9}}.'
            )
        target = list_shifted_levels(declaration.dist)
        if hasattr(declaration.dist, "pmf") and not hasattr(target, "pmf"):
            # A discrete column would have the target rounded to only its observed levels.
            variable = replace(variable, kind="continuous")
        return _attach_target(variable, target)

    probabilities = {str(label): p for label, p in declaration.dist.probabilities.items()}
    if variable.is_numeric:
        level_codes = {label: _parse_numeric_level(label, name) for label in probabilities}
    else:
        _require_matching_levels(name, probabilities, level_codes)
    target = build_discrete_distribution(
        {level_codes[label]: p for label, p in probabilities.items() if p != 0}
    )
    return _attach_target(replace(variable, kind=variable.kind or "discrete"), target)


def _attach_target(variable: Variable, target: Any) -> Variable:
    """Declare `target` for `variable`, whose values move to any listed level that they round to."""
    if target is variable.declaration.dist and not hasattr(target, "pmf"):
        return variable
    values = variable.values
    levels = getattr(target.dist, "xk", None)
    if levels is not None and variable.is_numeric:
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        scale = min(np.abs(levels).max(), LEVEL_GAP_RATIO * np.diff(np.r_[levels, np.inf]).min())
        values = np.where(np.abs(values - nearest) <= LEVEL_TOLERANCE * scale, nearest, values)
    return replace(variable, declaration=replace(variable.declaration, dist=target), values=values)


def build_target_distribution(
    sample: ColumnSample, *, is_forced: bool, is_design_factor: bool = False
) -> Any:
    """Return the frozen distribution that the declaration of a column means.

    Parameters
    ----------
    sample
        The column's values and declaration.
    is_forced
        Whether bounds are to count even if they equal the sample range.
    is_design_factor
        Whether an experimental design set the column's values.

    Returns
    -------
    frozen distribution or None
        None if the declaration says nothing about the distribution of this column.
    """
    declaration = sample.variable.declaration
    if not declaration.has_distribution:
        return None
    if hasattr(declaration.dist, "pmf"):
        return declaration.dist

    is_categorical = sample.kind == "categorical"
    is_nominal = not sample.variable.is_numeric or (is_categorical and not declaration.is_discrete)
    if is_nominal and declaration.is_uniform:
        # Bounds say nothing about labels, but "unif" makes them equally probable.
        return None if declaration.dist is None else _build_equiprobable_levels(sample)

    target = declaration.build_distribution()
    if is_categorical and not declaration.is_uniform:
        raise InputError(
            f"Input {sample.name!r} is categorical, but its declared distribution is continuous. "
            "Give the probability of each level, or make it continuous in problem['kinds']."
        )
    if not declaration.is_uniform or hasattr(target, "pmf"):
        return target
    if declaration.is_discrete:
        lower, upper = target.support()
        if _has_integer_levels(sample) and np.floor(lower) != np.floor(upper):
            return _build_discrete_uniform(target)
        return _build_equiprobable_levels(sample)
    if declaration.dist is not None:
        return target
    is_uniform = _is_uniform_implied_by_bounds(sample, target, is_forced, is_design_factor)
    return target if is_uniform else None


def list_marginal_candidates(
    sample: ColumnSample, target: Any, is_design_factor: bool
) -> list[MarginalCandidate]:
    """List the ways in which a column may have been drawn from `target`, in order of preference.

    There is more than one only for a discrete column with a continuous target. Its values may be
    rounded draws, or integers drawn uniformly between the bounds. The last candidate is the one to
    use if all are rejected.
    """
    if sample.kind == "categorical":
        return [MarginalCandidate(_build_categorical_column(sample, target), target)]
    if hasattr(target, "pmf") or sample.kind == "continuous" or is_design_factor:
        return [MarginalCandidate(sample.to_declared_column(target), target)]

    candidates = [MarginalCandidate(sample.to_rounded_column(target), target)]
    declaration = sample.variable.declaration
    if declaration.is_uniform and _has_integer_levels(sample) and np.diff(sample.levels).min() == 1:
        target = _build_discrete_uniform(target)
    if not declaration.is_discrete:
        candidates.append(MarginalCandidate(sample.to_declared_column(target), target))
    return candidates


def build_mismatched_column(sample: ColumnSample, column: Column) -> Column:
    """Keep the declared distribution of `column`, although its values are not a sample of it.

    The values are binned by their sample ranks, since one cell of the declared distribution might
    contain most of the rows.
    """
    if sample.kind == "categorical":
        return replace(column, matches_distribution=False)
    if column.kind == "continuous" and sample.kind != "continuous":
        sample = sample.as_continuous()
    has_few_levels = sample.kind == "continuous" and sample.levels.size <= MAX_INTERPOLATED_LEVELS
    return sample.to_column().with_distribution(
        column.distribution,
        is_declared=True,
        matches_distribution=False,
        design_levels=sample.levels if has_few_levels else None,
    )


def add_fitting_distribution(sample: ColumnSample, column: Column) -> Column:
    """Give `column` a wider distribution for fitting, if too many rows lie outside its own.

    The fitting distribution is an equal mixture of the declared and the empirical distribution, so
    that every row informs the surrogate. If the declared one is a point mass, it is the empirical
    distribution alone.
    """
    declared = column.distribution
    row_count = column.cells.size
    if sample.kind == "categorical":
        frequencies = column.counts / row_count
        empirical = DiscretizedDistribution(declared.nodes, frequencies)
        tail_fraction = frequencies @ (declared.mass < BASIS_TAIL_PROBABILITY)
    else:
        probabilities = np.array([BASIS_TAIL_PROBABILITY, 1 - BASIS_TAIL_PROBABILITY])
        lower, upper = declared.compute_quantiles(probabilities)
        empirical = sample.distribution
        tail_fraction = empirical.mass @ ((empirical.nodes < lower) | (empirical.nodes > upper))

    if declared.nodes.size == 1:
        return replace(column, fitting_distribution=empirical)
    if tail_fraction <= MAX_TAIL_ROW_FRACTION + 1 / row_count:
        return column
    if column.design_levels is not None:  # its basis is polynomial, and so is defined everywhere
        return column
    mixture = DiscretizedDistribution.from_masses(
        np.r_[declared.nodes, empirical.nodes], np.r_[declared.mass, empirical.mass]
    )
    return replace(column, fitting_distribution=mixture)


def _parse_numeric_level(label: str, name: str) -> float:
    """Convert a declared level of the numeric input `name` to a float. True is 1 and False is 0."""
    try:
        return float({"true": "1", "false": "0"}.get(label.casefold(), label))
    except ValueError:
        raise InputError(
            f"Input {name!r} holds numbers, but its declared level {label!r} is not a number. Give "
            "the levels as they appear in the table."
        ) from None


def _require_matching_levels(
    name: str, probabilities: Mapping[str, float], level_codes: Mapping[str, float]
) -> None:
    """Raise `InputError` if an observed level is undeclared, or a possible one is unobserved."""
    undeclared = [label for label in level_codes if label not in probabilities]
    if undeclared:
        raise InputError(
            f"The declared levels of input {name!r} omit {format_names(undeclared)}."
            f"{suggest_close_match(undeclared[0], probabilities)} Give every level a probability, "
            "which may be 0."
        )
    unobserved = [
        label for label, p in probabilities.items() if p != 0 and label not in level_codes
    ]
    if unobserved:
        raise InputError(
            f"Input {name!r} was never run at the declared levels {format_names(unobserved)}, so "
            "their effect is unknown. Add runs at those levels, or remove them from the "
            "distribution."
        )


def _is_uniform_implied_by_bounds(
    sample: ColumnSample, uniform: Any, is_forced: bool, is_design_factor: bool
) -> bool:
    """Return whether bounds with no entry in `dists` declare the continuous `uniform`."""
    if sample.kind == "discrete" and _has_integer_levels(sample):
        # Integers are counts, unless they are the levels at which a design set a continuous input.
        is_consecutive = (np.diff(sample.levels) == 1).all()
        is_balanced = np.ptp(sample.distribution.mass) == 0
        return is_design_factor and not (is_consecutive and is_balanced)
    if is_forced or is_design_factor or sample.kind != "continuous":
        return True
    # Bounds that equal the sample range were copied from it, and carry no information.
    support = uniform.support()
    distance = np.abs(np.subtract(sample.value_range, support)).max()
    is_sample_range = distance <= 1e-12 * np.ptp(support)
    return not is_sample_range


def _has_integer_levels(sample: ColumnSample) -> bool:
    return not (sample.levels % 1).any()


def _build_equiprobable_levels(sample: ColumnSample) -> Any:
    """Return the uniform distribution on the observed levels."""
    return build_discrete_distribution(dict.fromkeys(sample.levels, 1))


def _build_discrete_uniform(uniform: Any) -> Any:
    """Return the uniform distribution on the integers in the support of `uniform`."""
    lower, upper = uniform.support()
    return freeze_scipy_distribution("randint", float(np.ceil(lower)), float(np.floor(upper)) + 1)


def _build_categorical_column(sample: ColumnSample, target: Any) -> Column:
    """Encode a categorical column over the union of its declared and its observed levels."""
    declared_levels = sample.to_declared_column(target).distribution.nodes
    levels = np.union1d(declared_levels, sample.levels)
    if levels.size > CELLS_PER_INPUT:
        raise InputError(
            f"Input {sample.name!r} has {levels.size} levels, but a declared distribution can have "
            f"at most {CELLS_PER_INPUT}. Merge levels, or remove its declaration."
        )
    mass = np.maximum(target.pmf(levels), EXCLUDED_LEVEL_MASS)
    distribution = DiscretizedDistribution(np.arange(levels.size, dtype=float), mass / mass.sum())
    codes = locate_bins(levels[1:], sample.values, np.int16).view(np.uint16)
    return Column(
        name=sample.name,
        kind=sample.kind,
        values=codes,
        distribution=distribution,
        is_declared=True,
        cells=codes,
        mass=distribution.mass,
    )

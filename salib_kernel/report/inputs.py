"""The report's table of inputs: their names, units, observed values and distributions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.data.declaration import Declaration
from salib_kernel.distributions.declared import LevelProbabilities
from salib_kernel.input_model.problem import parse_declarations
from salib_kernel.plots.labels import escape_control_characters
from salib_kernel.report.formatting import format_exact
from salib_kernel.report.tables import TextTable
from salib_kernel.results.labels import get_input_coordinate
from salib_kernel.results.titles import get_title_attribute

MAX_LISTED_LEVELS = 6  # more levels are only counted
# Display names, by SciPy's name of the family.
_FAMILY_NAMES = frozendict(
    norm="normal",
    lognorm="lognormal",
    loguniform="log-uniform",
    triang="triangular",
    truncnorm="truncated normal",
    expon="exponential",
    weibull_min="Weibull",
    gumbel_r="Gumbel",
    genextreme="generalised extreme value",
    t="Student's t",
    chi2="chi-squared",
    poisson="Poisson",
    binom="binomial",
    nbinom="negative binomial",
    bernoulli="Bernoulli",
    randint="whole numbers, uniform",
)


def build_input_description_table(
    dataset: xr.Dataset, frame: pd.DataFrame, problem: Mapping[str, Any] | None
) -> TextTable:
    """Describe each input in `frame` in one row, and omit the columns that are empty."""
    declarations = parse_declarations(problem, list(frame.columns))
    names = [declaration.name for declaration in declarations]
    families = get_input_coordinate(dataset, "family").values
    fitted_families = {
        name: family
        for name, family in zip(dataset["input"].values, families, strict=True)
        if family not in ("none", "mixed")
    }
    columns = {
        "Input": names,
        "Meaning": [get_title_attribute(dataset, "long_name", name) for name in names],
        "Unit": [get_title_attribute(dataset, "units", name) for name in names],
        "Values in the table": [_describe_values(frame[name]) for name in names],
        "Declared distribution": list(map(describe_distribution, declarations)),
        "Recognised distribution": [fitted_families.get(name, "") for name in names],
        "Declared kind": [declaration.kind or "" for declaration in declarations],
        "Group": [
            "" if declaration.group == declaration.name else declaration.group
            for declaration in declarations
        ],
    }
    nonempty_columns = {
        header: list(map(escape_control_characters, cells))
        for header, cells in columns.items()
        if any(cells)
    }
    return TextTable.from_columns(nonempty_columns, text_column_count=len(nonempty_columns))


def describe_distribution(declaration: Declaration) -> str:
    """Describe a declared distribution by its support and moments or quantiles, or return "".

    SciPy's parameters would mislead most readers: its uniform(20, 20) has the support [20, 40].

    >>> describe_distribution(Declaration("a", "a", None, "triang", [0, 10, 0.25]))
    'triangular, from 0 to 10, most likely 2.5'
    """
    if not declaration.has_distribution:
        return ""
    if isinstance(declaration.dist, LevelProbabilities):
        return _describe_level_probabilities(declaration.dist.probabilities)
    distribution = declaration.build_distribution()
    if hasattr(distribution.dist, "xk"):  # made by `scipy.stats.rv_discrete(values=(xk, pk))`
        levels = map(_format_parameter, distribution.dist.xk)
        return _describe_level_probabilities(dict(zip(levels, distribution.dist.pk, strict=True)))

    family = distribution.dist.name
    phrases = [_FAMILY_NAMES.get(family, family)]
    lower, upper = distribution.support()
    if np.isfinite(upper - lower):
        phrases.append(f"from {_format_parameter(lower)} to {_format_parameter(upper)}")
    with np.errstate(all="ignore"):
        mean = distribution.mean()
        std = distribution.std()
    if family == "triang":
        mode = 3 * mean - lower - upper
        phrases.append(f"most likely {_format_parameter(mode)}")
    elif family == "lognorm" or not np.isfinite(std):
        median = distribution.median()
        lower_quantile, upper_quantile = distribution.ppf([0.025, 0.975])
        lower_text = _format_statistic(lower_quantile, scale=median - lower_quantile)
        upper_text = _format_statistic(upper_quantile, scale=median - lower_quantile)
        phrases.append(f"median {_format_parameter(median)}")
        phrases.append(f"95% between {lower_text} and {upper_text}")
    elif family not in ("uniform", "loguniform", "randint"):
        phrases.append(f"mean {_format_statistic(mean, scale=std / 10)}")
        phrases.append(f"standard deviation {_format_statistic(std, scale=std / 10)}")
    return ", ".join(phrases)


def _describe_level_probabilities(probabilities: Mapping[Any, float]) -> str:
    if len(probabilities) > MAX_LISTED_LEVELS:
        return f"chances for {len(probabilities):,} levels"
    return ", ".join(
        f"{level} ({100 * probability:.3g}%)" for level, probability in probabilities.items()
    )


def _describe_values(column: pd.Series) -> str:
    """Give the range of a numeric or date `column`, or the levels of any other."""
    if column.dtype.kind in "iu":
        return f"{_format_parameter(column.min())} to {_format_parameter(column.max())}"
    if column.dtype.kind == "f":
        lower = column.min()
        upper = column.max()
        scale = (upper - lower) / 10
        return f"{_format_statistic(lower, scale)} to {_format_statistic(upper, scale)}"
    if column.dtype.kind in "Mm":
        return f"{column.min()} to {column.max()}"
    levels = sorted(map(str, column.dropna().unique()))
    return ", ".join(levels) if len(levels) <= MAX_LISTED_LEVELS else f"{len(levels):,} levels"


def _format_parameter(value: float) -> str:
    """Format a value that the user may have chosen, to 10 significant digits."""
    return format_exact(float(f"{value:.10g}"))


def _format_statistic(value: float, scale: float) -> str:
    """Format a derived `value`, rounded at the third significant digit of `scale`."""
    decimals = 2 - int(np.floor(np.log10(scale))) if 0 < scale < np.inf else 12
    return _format_parameter(round(float(value), decimals))

"""Sentences on the input distribution and the design, on which every index is conditional."""

import json

import pandas as pd
import xarray as xr

from salib_kernel.report.formatting import MAX_LISTED_ITEMS, join_names
from salib_kernel.results.labels import get_input_coordinate
from salib_kernel.results.ranking import flag_unanalyzed_inputs

# By the value of the coordinate `law`.
_DISTRIBUTION_PHRASES = frozendict(
    {
        "declared": "the declared distribution",
        "reweighted": "a declared distribution, which the runs do not follow",
        "sample": "the distribution estimated from the runs",
        "mixed": "a mix of declared distributions and estimated ones",
    }
)
# By the key `law` of an entry of the attribute `blocks`.
_DEPENDENCE_PHRASES = frozendict(
    {
        "declared copula": "by a Gaussian copula with the declared correlations",
        "fitted copula": "by a copula fitted to the runs",
        "rows": "with the empirical joint distribution of the runs",
        "where": "through the condition on the outputs",
    }
)
# By the value of the attribute `design`.
_DESIGN_PHRASES = frozendict(
    {
        "chain": "an autocorrelated chain",
        "Morris": "a Morris design",
        "eFAST": "an eFAST design",
        "grid": "a grid",
        "one at a time": "a one-at-a-time design",
        "mixed": "a different design for different outputs",
    }
)


def describe_distribution_sources(dataset: xr.Dataset) -> str:
    """State for each input whether the indices refer to a declared or an estimated distribution."""
    sources = select_varied_coordinate(dataset, "law")
    return " ".join(
        f"For {_name_inputs(group, len(sources))}, the findings refer to "
        f"{_DISTRIBUTION_PHRASES[source]}."
        for source, group in sources.groupby(sources, sort=False)
    )


def describe_fitted_families(dataset: xr.Dataset) -> str:
    """Name the parametric families that were fitted to undeclared inputs, or return ""."""
    families = select_varied_coordinate(dataset, "family")
    fitted_families = families[~families.isin(["none", "mixed"])]
    phrases = [
        f"{family} for {_name_inputs(group, len(families))}"
        for family, group in fitted_families.groupby(fitted_families, sort=False)
    ]
    return f"Parametric families fitted to the runs: {'; '.join(phrases)}." if phrases else ""


def describe_dependence_blocks(dataset: xr.Dataset) -> str:
    """Name the sets of mutually dependent inputs, or return ""."""
    blocks = [block for block in json.loads(dataset.attrs["blocks"]) if len(block["columns"]) > 1]
    sentences = [
        f"{join_names(block['columns'])} are dependent, {_DEPENDENCE_PHRASES[block['law']]}."
        for block in blocks[:MAX_LISTED_ITEMS]
    ]
    if len(blocks) > MAX_LISTED_ITEMS:
        sentences.append(f"So are {len(blocks) - MAX_LISTED_ITEMS:,} more sets.")
    return " ".join(sentences)


def describe_design(dataset: xr.Dataset) -> str:
    """Name the experimental design, or return "" for an ordinary sample."""
    phrase = _DESIGN_PHRASES.get(dataset.attrs["design"])
    return f"The runs form {phrase}." if phrase else ""


def select_varied_coordinate(dataset: xr.Dataset, name: str) -> pd.Series:
    """Return the coordinate `name`, indexed by input, without constants and identifiers."""
    return get_input_coordinate(dataset, name).to_series()[~flag_unanalyzed_inputs(dataset)]


def _name_inputs(group: pd.Series, input_count: int) -> str:
    return "every input" if len(group) == input_count else join_names(group.index)

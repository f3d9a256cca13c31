"""Accessors and ranked tables of a result, which the plots and the report share."""

import json
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.errors import InputError
from salib_kernel.estimators.variables import BOUND_SUFFIXES
from salib_kernel.results.deserialization import as_dataset, check, get_estimand_type
from salib_kernel.results.labels import get_input_coordinate
from salib_kernel.results.regions import is_region_result

# Indices are printed, and ranked, with this many decimals.
DECIMALS = 3
MEASURE_TITLES = frozendict(
    S1="First-order index",
    ST="Total index",
    shapley="Shapley effect",
    delta="Borgonovo's delta",
    pawn="PAWN index",
    quantile_index="Quantile index",
)
# The runs carry no information on the effect of a column of these kinds.
UNANALYZED_KINDS = ("constant", "identifier")


class ScalarInterval(NamedTuple):
    """A point estimate and its confidence bounds, as floats."""

    estimate: float
    lower: float
    upper: float


def get_output_dims(dataset: xr.Dataset) -> list[Hashable]:
    """Return the dimensions that index the outputs, including that of the levels of `by`."""
    return list(dataset.variables["n_used"].dims)


def get_level_dim(dataset: xr.Dataset) -> str | None:
    """Return the coordinate of the levels of `by`, which a conflict may have renamed, or None."""
    by = dataset.attrs.get("by")
    for name in (f"output_{by}", by):
        if name in dataset.coords:
            return name
    return None


def has_sobol_terms(dataset: xr.Dataset) -> bool:
    """Return whether `dataset` holds a variance decomposition."""
    return "term_order" in dataset.coords


def is_decision_result(dataset: xr.Dataset) -> bool:
    """Return whether `dataset` is a result of `value_of_information`."""
    return "evpi" in dataset


def is_aggregated(dataset: xr.Dataset) -> bool:
    """Return whether `dataset` is a result of `aggregate`."""
    return "aggregated_dims" in dataset.attrs


def are_independent(dataset: xr.Dataset) -> bool:
    """Return whether the inputs were treated as independent for every output."""
    return bool(dataset["inputs_independent"].min() == 1)


def flag_dependent_inputs(dataset: xr.Dataset) -> np.ndarray:
    """Return, for each input, whether it may depend on another.

    If the inputs are not independent but none is marked as `dependent`, all are flagged.
    """
    is_dependent = get_input_coordinate(dataset, "dependent").values.astype(bool)
    if are_independent(dataset):
        return np.zeros_like(is_dependent)
    return is_dependent if is_dependent.any() else np.ones_like(is_dependent)


def flag_unanalyzed_inputs(dataset: xr.Dataset) -> np.ndarray:
    """Return, for each input, whether it is a constant or an identifier."""
    return get_input_coordinate(dataset, "kind").isin(UNANALYZED_KINDS).values


def get_setting(dataset: xr.Dataset, name: str) -> Any:
    """Return the option `name` of the call that gave `dataset`, or None if it was not set."""
    return json.loads(dataset.attrs["settings"]).get(name)


def list_interval_names(name: str) -> list[str]:
    """Return `name`, followed by the names of its lower and its upper bound."""
    return [name + suffix for suffix in BOUND_SUFFIXES]


def get_interval(dataset: xr.Dataset, name: str) -> ScalarInterval:
    """Return the scalar variable `name` and its bounds. Any that `dataset` lacks is NaN."""
    values = [dataset.variables.get(key, np.nan) for key in list_interval_names(name)]
    return ScalarInterval(*map(float, values))


def stack_interval(dataset: xr.Dataset, name: str) -> np.ndarray:
    """Stack the variable `name`, its lower bound and its upper bound, in shape (3, ...)."""
    return np.array([dataset[key].values for key in list_interval_names(name)])


def require_indices(dataset: xr.Dataset) -> None:
    """Raise `InputError` unless `dataset` is a result of `sobol` or of `distribution`."""
    if is_decision_result(dataset):
        raise InputError(
            "A result of value_of_information has no sensitivity indices. Use plots.evppi, "
            "plots.acceptability or plots.value_curves."
        )
    if is_region_result(dataset):
        raise InputError("A result of find_regions has no sensitivity indices. Use plots.regions.")


def require_decision(dataset: xr.Dataset) -> None:
    """Raise `InputError` unless `dataset` is a complete result of `value_of_information`."""
    if not is_decision_result(dataset):
        raise InputError(
            "result must come from value_of_information. Use plots.indices for other results."
        )
    if not {"option", "learn"} <= set(dataset.dims):
        raise InputError(
            "result must have the dimensions 'option' and 'learn'. Do not select along them."
        )


def select_single_output(result: Any) -> xr.Dataset:
    """Return the computed indices in `result`, which must have one output."""
    dataset = as_dataset(result)
    require_indices(dataset)
    return squeeze_outputs(dataset)


def squeeze_outputs(dataset: xr.Dataset, keep: Hashable = None) -> xr.Dataset:
    """Drop every output dimension but `keep`, which must have size 1, and compute the result."""
    squeezed_dims = [dim for dim in get_output_dims(dataset) if dim != keep]
    for dim in squeezed_dims:
        size = dataset.sizes[dim]
        if size > 1:
            remedy = f"Choose one with result.isel({dim}=0) or .sel"
            if dim != get_level_dim(dataset) and "variance" in dataset:
                remedy += ", or summarise them with aggregate(result)"
            raise InputError(f"The result has {size} outputs along {dim!r}. {remedy}.")
    dataset = dataset.squeeze(squeezed_dims)
    return check(dataset) if dataset.chunks else dataset


def list_input_measures(dataset: xr.Dataset) -> tuple[str, ...]:
    """List the sensitivity measures that `dataset` has for each input."""
    return get_estimand_type(dataset).ranking_variables


def get_ranking_measure(dataset: xr.Dataset) -> str:
    """Return the measure by which to rank the inputs.

    For Sobol' indices it is the total index. With dependent inputs it is the Shapley effect, since
    an input that has a close proxy has a small total index. If that measure is undefined, it is S1.
    """
    if not has_sobol_terms(dataset):
        return list_input_measures(dataset)[0]
    measure = "ST" if are_independent(dataset) else "shapley"
    return measure if dataset[measure].notnull().any() else "S1"


def list_displayed_measures(dataset: xr.Dataset) -> list[str]:
    """List the measures to display. Shapley effects add little unless they give the ranking."""
    measures = list_input_measures(dataset)
    if get_ranking_measure(dataset) == "shapley":
        return list(measures)
    return [measure for measure in measures if measure != "shapley"]


def select_input_measures(dataset: xr.Dataset) -> xr.Dataset:
    """Return the measures of `list_input_measures` and their bounds, all along `input`."""
    return dataset[[*list_interval_names(measure) for measure in list_input_measures(dataset)]]


def build_input_table(dataset: xr.Dataset) -> pd.DataFrame:
    """Tabulate the inputs of a result for one output, in decreasing order of importance.

    Returns
    -------
    pd.DataFrame
        One row for each input. The columns are the measures and their bounds, `kind`, `direction`,
        and `is_dependent`, which says whether the input may depend on another.
    """
    columns = {name: array.values for name, array in select_input_measures(dataset).items()}
    columns["kind"] = get_input_coordinate(dataset, "kind").values
    columns["direction"] = dataset["direction"].values
    columns["is_dependent"] = flag_dependent_inputs(dataset)
    table = pd.DataFrame(columns, index=pd.Index(dataset["input"].values, name="input"))

    # Inputs that tie as printed keep the order of the columns, and are not ranked by noise.
    sort_keys = list(dict.fromkeys([get_ranking_measure(dataset), list_input_measures(dataset)[0]]))
    return table.sort_values(
        sort_keys, ascending=False, kind="stable", key=lambda column: column.round(DECIMALS)
    )


def select_varied_inputs(dataset: xr.Dataset) -> pd.DataFrame:
    """Return `build_input_table` without the constant and identifier columns."""
    table = build_input_table(dataset)
    return table[~table["kind"].isin(UNANALYZED_KINDS)]


def replace_by_maxima(table: pd.DataFrame, dataset: xr.Dataset) -> pd.DataFrame:
    """Give each input in `table` its largest measures and bounds over the outputs of `dataset`."""
    maxima = select_input_measures(dataset).max(get_output_dims(dataset))
    return table.assign(**{str(name): values.to_series() for name, values in maxima.items()})


def build_interaction_table(dataset: xr.Dataset) -> pd.DataFrame:
    """Tabulate the interactions of a result for one output, in decreasing order of magnitude.

    Returns
    -------
    pd.DataFrame
        One row for each term of order 2 or more. The columns are `S`, its bounds, and `members`,
        which is the tuple of the names of its inputs.
    """
    index_names = list_interval_names("S")
    if not has_sobol_terms(dataset):
        return pd.DataFrame(columns=[*index_names, "members"], dtype=float)
    input_names = dataset["input"].values
    interactions = dataset.isel(term=np.flatnonzero(dataset["term_order"].values > 1))
    membership = interactions["involves"].transpose("term", "input").values.astype(bool)
    table = pd.DataFrame({name: interactions[name].values for name in index_names})
    table["members"] = [tuple(input_names[is_member].tolist()) for is_member in membership]
    return table.sort_values("S", key=abs, ascending=False, kind="stable")


def rank_by_evppi(dataset: xr.Dataset) -> pd.DataFrame:
    """Tabulate the inputs and sets of inputs of one decision, in decreasing order of EVPPI.

    Returns
    -------
    pd.DataFrame
        The columns are `evppi`, its bounds, and `is_set`. Constant and identifier columns have no
        row.
    """
    input_names = dataset["input"].values
    table = pd.DataFrame({name: dataset[name].to_series() for name in list_interval_names("evppi")})
    table["is_set"] = ~table.index.isin(input_names)
    table = table[~table.index.isin(input_names[flag_unanalyzed_inputs(dataset)])]
    return table.sort_values("evppi", ascending=False, kind="stable")

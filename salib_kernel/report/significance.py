"""The rules that decide which inputs, interactions and trends a report names.

A `table` has one row for each input, as `build_input_table` returns it.
"""

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.results.ranking import (
    get_ranking_measure,
    is_aggregated,
    list_input_measures,
    select_varied_inputs,
)

MIN_REPORTED_INDEX = 0.01  # a smaller index is negligible
MIN_IMPORTANT_INDEX = 0.05  # the customary threshold between important and unimportant inputs
MIN_PRINTED_INDEX = 0.001  # a smaller index in one output of a series has no trend
# Bounds on the absolute rank correlation of an input with its main effect.
MIN_MONOTONIC_CORRELATION = 0.9  # for "rises" or "falls"
MIN_TREND_CORRELATION = 0.5  # for "mostly rises" or "mostly falls"
MIXED_TREND = "differs by output"
# The other values of `classify_trends`, in display order.
TRENDS = ("rises", "mostly rises", "falls", "mostly falls", "rises and falls")


def select_significant_inputs(table: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the rows whose `measure` is not negligible, unless its interval includes 0."""
    includes_zero = table[f"{measure}_low"] <= 0  # false if there is no interval
    return table[(table[measure] >= MIN_REPORTED_INDEX) & ~includes_zero]


def select_significant_interactions(terms: pd.DataFrame) -> pd.DataFrame:
    """Return the terms whose index is not negligible, unless its interval includes 0."""
    includes_zero = terms["S_low"] * terms["S_high"] <= 0  # false if there is no interval
    return terms[(terms["S"].abs() >= MIN_REPORTED_INDEX) & ~includes_zero]


def list_top_candidates(table: pd.DataFrame, measure: str) -> list[str]:
    """Return the inputs that may rank first: no other input's interval is entirely above theirs."""
    ranked = table.sort_values(measure, ascending=False, kind="stable")
    is_dominated = ranked[f"{measure}_high"] < ranked[f"{measure}_low"].max()
    return list(ranked.index[~is_dominated])


def find_top_inputs(dataset: xr.Dataset, measure: str | None = None) -> list[str]:
    """Return `list_top_candidates` for one output, or [] if no input is significant.

    `measure` defaults to the index by which the inputs are ranked.
    """
    table = select_varied_inputs(dataset)
    measure = measure or get_ranking_measure(dataset)
    if select_significant_inputs(table, measure).empty:
        return []
    return list_top_candidates(table, measure)


def classify_trends(dataset: xr.Dataset, names: pd.Index) -> pd.Series:
    """Return the trend of each input in `names` whose marginal effect is significant.

    If `dataset` has several outputs, the trend holds in each in which the input has an effect. An
    aggregate has none, since its mean direction may be wrong for some output.
    """
    if is_aggregated(dataset):
        return pd.Series(dtype=object)
    marginal_measure = list_input_measures(dataset)[0]  # the first-order index, or delta
    has_effect = dataset[f"{marginal_measure}_low"] > 0
    if dataset["n_used"].size > 1:
        has_effect &= dataset[marginal_measure] >= MIN_PRINTED_INDEX
    correlations = dataset["direction"].where(has_effect).values.reshape(len(has_effect), -1)
    values_by_name = dict(zip(dataset["input"].values.tolist(), correlations, strict=True))
    defined = {name: values_by_name[name][~np.isnan(values_by_name[name])] for name in names}
    trends = {name: _classify_trend(values) for name, values in defined.items() if values.size}
    return pd.Series(trends, dtype=object)


def _classify_trend(correlations: np.ndarray) -> str:
    """Return the trend that all the rank `correlations` of one input have."""
    if np.abs(correlations).max() < MIN_TREND_CORRELATION:
        return "rises and falls"
    for direction, strength in [("rises", correlations.min()), ("falls", -correlations.max())]:
        if strength >= MIN_MONOTONIC_CORRELATION:
            return direction
        if strength >= MIN_TREND_CORRELATION:
            return f"mostly {direction}"
    return MIXED_TREND

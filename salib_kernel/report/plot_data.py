"""The runs and the fitted surrogate from which the plots of one section are drawn."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import xarray as xr

from salib_kernel.api.predictor import OutputPredictor
from salib_kernel.api.store import FitStore
from salib_kernel.api.subsets import Subset
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.plots.panels import DEFAULT_PANEL_COUNT
from salib_kernel.plots.runs import ObservedRuns
from salib_kernel.report.sections import Section, list_output_indices
from salib_kernel.report.significance import select_significant_inputs
from salib_kernel.results.ranking import (
    get_ranking_measure,
    select_varied_inputs,
)


@dataclass(frozen=True, eq=False)
class PlotData:
    """The result of one section, with its runs that have an output, and their fit.

    Attributes
    ----------
    dataset
        The section's result.
    runs, predictor
        The observed runs, and the surrogate that was fitted to them.
    problem
        The declared distributions of the section's inputs.
    """

    dataset: xr.Dataset
    runs: ObservedRuns
    predictor: OutputPredictor
    problem: Mapping[str, Any]

    @classmethod
    def from_section(
        cls, section: Section, full_result: xr.Dataset, store: FitStore
    ) -> Self | None:
        """Find the runs and the fit of `section` in `store`, or return None if it has too few."""
        level_subset = find_level_subset(section, full_result, store)
        (output_index,) = list_output_indices(section, full_result)
        predictor = store.build_predictors(level_subset).get(output_index)
        if predictor is None:
            return None
        runs = ObservedRuns(predictor.frame, predictor.observed.astype(float))
        return cls(section.dataset, runs, predictor, level_subset.table.to_problem_dict())

    @cached_property
    def plotted_inputs(self) -> list[str]:
        """The columns that get a panel: those of the highest-ranked significant inputs or groups.

        If no input is significant, all varied inputs are eligible.
        """
        table = select_varied_inputs(self.dataset)
        significant = select_significant_inputs(table, get_ranking_measure(self.dataset))
        ranked_names = table.index if significant.empty else significant.index
        group_by_column = json.loads(self.dataset.attrs["groups"])
        columns = [
            column
            for name in ranked_names[:DEFAULT_PANEL_COUNT]
            for column in self.predictor.frame
            if group_by_column.get(column, column) == name
        ]
        return columns[:DEFAULT_PANEL_COUNT]


def find_level_subset(section: Section, full_result: xr.Dataset, store: FitStore) -> Subset:
    """Return the rows of `store` that have the level of `section`."""
    return next(
        subset
        for subset in store.get_levels(full_result.attrs.get("by")).subsets
        if str(section.level) == str(subset.level) or section.level == subset.level
    )


def build_event(dataset: xr.Dataset) -> Exceedance:
    """Return the event of a result for one output that was computed with a threshold."""
    return Exceedance(**{dataset.attrs["side"]: dataset["limit"].item()})

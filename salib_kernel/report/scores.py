"""The scores of the surrogate behind each section of a report."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.api.new_runs import RunTable, load_new_runs
from salib_kernel.api.predictor import OutputPredictor
from salib_kernel.api.store import FitStore
from salib_kernel.api.validation import OutputValidation, cross_validate, score_new_runs
from salib_kernel.errors import InputError
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.estimators.variables import SURROGATE_NAMES
from salib_kernel.report import regions
from salib_kernel.report.plot_data import build_event, find_level_subset
from salib_kernel.report.sections import (
    MAX_SECTIONS,
    Section,
    list_output_indices,
    split_into_sections,
)
from salib_kernel.results.ranking import get_setting, is_decision_result
from salib_kernel.results.regions import is_region_result
from salib_kernel.runtime import track_progress
from salib_kernel.surrogates.held_out import get_cv_predictions

# The coverage and the plots of a series use this many of its outputs, evenly spaced.
MAX_SAMPLED_OUTPUTS = 12


@dataclass(frozen=True, eq=False)
class PooledScores:
    """The scores of one output, or of all those of a series, on one set of runs."""

    outputs: Sequence[OutputValidation]

    @property
    def run_count(self) -> int:
        """The largest number of runs on which an output is scored."""
        return max(output.observed.size for output in self.outputs)

    @cached_property
    def mse(self) -> float:
        """The mean squared error, averaged over the outputs."""
        return float(np.mean([output.mse for output in self.outputs]))

    @property
    def mse_se(self) -> float:
        """An upper bound on the standard error of `mse`: the mean of those of the outputs."""
        squared_errors = [(output.observed - output.predicted) ** 2 for output in self.outputs]
        return float(np.mean([errors.std() / math.sqrt(errors.size) for errors in squared_errors]))

    @property
    def subsample_size(self) -> int:
        """The largest number of rows to which an output of a longer table was fitted, or 0."""
        fits = [output.predictor.fit for output in self.outputs]
        sizes = [
            fit.training.train_indices.size for fit in fits if fit and fit.training.has_test_set
        ]
        return max(sizes, default=0)

    @cached_property
    def variance(self) -> float:
        """The variance of the observed values, averaged over the outputs."""
        return float(np.mean([output.variance for output in self.outputs]))

    @property
    def r2(self) -> float:
        """The variance-weighted mean R^2, or NaN if every output is constant."""
        return 1 - self.mse / self.variance if self.variance > 0 else math.nan

    @property
    def sampled_outputs(self) -> Sequence[OutputValidation]:
        """At most `MAX_SAMPLED_OUTPUTS` of the outputs."""
        return self.outputs[:: math.ceil(len(self.outputs) / MAX_SAMPLED_OUTPUTS)]

    @property
    def interval_coverage(self) -> float:
        """The mean coverage of the prediction intervals of `sampled_outputs`."""
        return float(np.mean([output.interval_coverage for output in self.sampled_outputs]))

    @property
    def model_weights(self) -> dict[str, float]:
        """The mean weight of each family of base models, in decreasing order."""
        totals: Counter[str] = Counter()
        for output in self.outputs:
            totals.update(output.predictor.model_weights)
        return {name: total / len(self.outputs) for name, total in totals.most_common()}


@dataclass(frozen=True, eq=False)
class SectionScores:
    """What is known about the surrogate of one section.

    Attributes
    ----------
    section
        It records the leading base model and the cross-validated error.
    held_out, test
        The scores in cross-validation and on the test runs, if the fit is available.
    is_indicator
        Whether the surrogate is that of the event's indicator, and not of the output.
    """

    section: Section
    held_out: PooledScores | None = None
    test: PooledScores | None = None
    is_indicator: bool = False

    @property
    def r2(self) -> float:
        """The cross-validated R^2."""
        if self.held_out is not None:
            return self.held_out.r2
        return 1 - float(self.section.dataset["held_out_error"].max())

    @property
    def model_names(self) -> list[str]:
        """The base models or, without the fit, those that lead for some output."""
        if self.held_out is not None:
            return list(self.held_out.model_weights)
        dataset = self.section.dataset if self.section.series is None else self.section.series
        return [SURROGATE_NAMES[code] for code in np.unique(dataset["surrogate"]) if code]


def find_unscored_reason(dataset: xr.Dataset) -> str:
    """State why `dataset` rests on no surrogate of its outputs as they were run, or return ""."""
    if dataset.attrs["method"] == "direct":
        return 'method="direct" fits no surrogate'
    if is_decision_result(dataset):
        return "a decision rests on surrogates of the differences between its options"
    if get_setting(dataset, "where"):
        return "a condition on the outputs may replace the surrogate within its region"
    return ""


def load_test_runs(dataset: xr.Dataset, store: FitStore | None, test_runs: Any) -> RunTable:
    """Validate the argument `test_runs` of `write_report`, for the result `dataset`."""
    if not isinstance(test_runs, tuple | list) or len(test_runs) != 2:
        raise InputError(f"test_runs must be a pair (X, y), got {type(test_runs).__name__}.")
    reason = find_unscored_reason(dataset)
    if reason:
        raise InputError(
            f"The test runs cannot be scored, since {reason}. Omit them, or score the surrogate of "
            "the outputs with Emulator.validate_fit."
        )
    if store is None:
        raise InputError(
            "test_runs needs the surrogate. Pass the Emulator, or the X and Y of the result, with "
            "any weights as a column of X."
        )
    return load_new_runs(store.runs, *test_runs)


def score_sections(
    dataset: xr.Dataset, store: FitStore | None, test_runs: RunTable | None
) -> list[SectionScores]:
    """Return the scores of each section of the full result `dataset`.

    They come from the fits in `store` if these gave the result, and otherwise from its record.
    Without `test_runs`, sections after the first `MAX_SECTIONS` are not worth a fit.
    """
    if is_decision_result(dataset):
        sections = [Section("Differences between the options", dataset, {})]
    elif is_region_result(dataset):
        sections = regions.list_outputs(dataset)
    else:
        sections = split_into_sections(dataset)
    if store is None or find_unscored_reason(dataset):
        return list(map(SectionScores, sections))
    scored_count = MAX_SECTIONS if test_runs is None else len(sections)
    return [
        _score_section(section, dataset, store, test_runs)
        if index < scored_count
        else SectionScores(section)
        for index, section in enumerate(track_progress(sections, "Validating"))
    ]


def _score_section(
    section: Section, full_result: xr.Dataset, store: FitStore, test_runs: RunTable | None
) -> SectionScores:
    """Score the fits of `section` in `store` on their held-out rows, and on any `test_runs`."""
    subset = find_level_subset(section, full_result, store)
    all_predictors = store.build_predictors(subset)
    predictors = {
        index: all_predictors[index]
        for index in list_output_indices(section, full_result)
        if index in all_predictors and all_predictors[index].fit is not None
    }
    if not predictors:
        return SectionScores(section)
    rows = RunTable.from_runs(store.runs).select_rows(subset.row_indices)
    if test_runs is not None and section.level is not None:
        levels = test_runs.frame[full_result.attrs["by"]]
        test_runs = test_runs.select_rows((levels == subset.level).to_numpy(bool, na_value=False))

    event = _find_fitted_event(section, predictors)
    if event is not None:
        predictors = {index: entry.fit_indicator(event) for index, entry in predictors.items()}
        rows = _convert_to_indicators(rows, event)
        test_runs = test_runs and _convert_to_indicators(test_runs, event)
    held_out = cross_validate(predictors, rows, subset.table.weights, get_cv_predictions)
    tested = {} if test_runs is None else score_new_runs(predictors, test_runs)
    scored_outputs = [output for output in tested.values() if output.observed.size]
    return SectionScores(
        section,
        PooledScores(list(held_out.values())),
        PooledScores(scored_outputs) if scored_outputs else None,
        is_indicator=event is not None,
    )


def _find_fitted_event(
    section: Section, predictors: dict[int, OutputPredictor]
) -> Exceedance | None:
    """Return the event of a single output if the result rests on a fit of its indicator."""
    if "side" not in section.dataset.attrs or section.series is not None:
        return None
    event = build_event(section.dataset)
    (predictor,) = predictors.values()
    if predictor.standardize_threshold(event) is not None:
        return None
    return None if predictor.fit_indicator(event).fit is None else event


def _convert_to_indicators(runs: RunTable, event: Exceedance) -> RunTable:
    """Replace each output that is not missing by 1 if it is in `event`, and otherwise by 0."""
    is_event = event.side * runs.values > event.side * event.thresholds
    return runs._replace(values=np.where(np.isfinite(runs.values), is_event, np.nan))

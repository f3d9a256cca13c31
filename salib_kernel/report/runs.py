"""Loading of the runs that are passed to `write_report`, and the check that they fit the result."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.api.emulator import Emulator, get_fit_store
from salib_kernel.api.loading import load_runs
from salib_kernel.api.scenarios import label_options, move_runs_first
from salib_kernel.api.store import FitStore
from salib_kernel.data.alignment import align_inputs_and_outputs
from salib_kernel.errors import InputError
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.problem import get_listed_names
from salib_kernel.input_model.runs import Runs
from salib_kernel.report.provenance import read_settings
from salib_kernel.results import digests
from salib_kernel.results.provenance import ProvenanceRecord
from salib_kernel.results.ranking import get_level_dim, is_decision_result
from salib_kernel.results.recording import encode_record


def load_fit_store(
    dataset: xr.Dataset,
    X: Any,
    Y: Any,
    problem: Mapping[str, Any] | None,
    max_computed_outputs: int,
) -> FitStore | None:
    """Load the runs from which `dataset` was computed. Raise `InputError` if they are others.

    Parameters
    ----------
    dataset
        The full result.
    X, Y, problem
        As in `write_report`.
    max_computed_outputs
        A lazy `Y` with at most this many outputs is computed once, and kept in memory.

    Returns
    -------
    FitStore or None
        The runs under the distribution of `dataset`, with the existing fits if `X` is an
        `Emulator`. None if no runs were passed.
    """
    record = None
    with suppress(InputError):  # the result is old, or has a user-defined distribution
        record = ProvenanceRecord.from_result(dataset)
    if isinstance(X, Emulator):
        if Y is not None or problem is not None:
            raise InputError(
                "Y and problem must be omitted if X is an Emulator, which holds its runs and "
                "its problem."
            )
        store = get_fit_store(X)
    elif (X is None) != (Y is None):
        raise InputError("X and Y must be passed together. Pass both, or neither.")
    elif X is None:
        return None
    else:
        if problem is None and record is not None:
            problem = record.problem if record.fitted_under is None else record.fitted_under
        options = _rebuild_options(dataset, X, Y, problem)
        if is_decision_result(dataset):
            Y = move_runs_first(X, Y)
        runs = load_runs(X, Y, problem, options)
        if runs.output_count <= max_computed_outputs:
            runs = replace(runs, response=runs.response.compute())
        store = FitStore(runs)
    _validate_runs(dataset, store.runs)
    return store if record is None else _apply_recorded_distribution(store, record)


def _apply_recorded_distribution(store: FitStore, record: ProvenanceRecord) -> FitStore:
    """Put `store` under the distribution of the result, if `Emulator.under` has changed either."""
    if json.loads(encode_record(store.runs.table.to_problem_dict())) == record.problem:
        return store
    store = store.original or store
    if record.fitted_under is None:
        return store
    return store.with_problem(record.find_problem_changes())


def _rebuild_options(
    dataset: xr.Dataset, X: Any, Y: Any, problem: Mapping[str, Any] | None
) -> Options:
    """Return the options with which the runs were read when `dataset` was computed."""
    settings = read_settings(dataset)
    weights = settings["weights"]
    if weights:
        frame, _ = align_inputs_and_outputs(X, Y, None, get_listed_names(problem, "outputs"))
        if weights not in frame:
            weights = None  # they were an array, which a result does not record
    return Options(
        nan_policy="omit",
        law=settings["law"],
        independent=settings["independent"],
        failure_codes=settings["failure_codes"],
        weights=weights,
    )


def _validate_runs(dataset: xr.Dataset, runs: Runs) -> None:
    """Raise `InputError` unless `runs` have the shape and the hashes that `dataset` records."""
    settings = read_settings(dataset)
    response = runs.response
    level_count = dataset.sizes.get(get_level_dim(dataset), 1)
    output_count = dataset["n_used"].size // level_count
    if is_decision_result(dataset):
        response = label_options(response, settings["by"])
        if settings["by"] is None:  # each option is a column of Y
            output_count *= dataset.sizes.get("option", 1)
    elif settings.get("where") and "output" in response.dims and "output" in dataset.coords:
        # Y may have outputs that were used only in the condition.
        response = response.isel(output=np.isin(response["output"], dataset["output"]))

    row_count = dataset.attrs["n_rows"]
    if len(runs.frame) != row_count or response[0].size != output_count:
        raise InputError(
            f"Y has the shape {runs.response.shape}, but the result is for {row_count} rows and "
            f"{output_count} outputs. Pass the runs that it was computed from, with the same "
            "outputs selected."
        )
    by = dataset.attrs.get("by")
    if by is not None and by not in runs.frame:
        raise InputError(
            f"X has no input {by!r}, but the result has by={by!r}. Pass the runs that it was "
            "computed from."
        )
    mismatches = digests.find_digest_mismatches(dataset, runs.frame, response)
    if mismatches:
        raise InputError(
            f"X and Y are not the runs of the result: they differ in {', '.join(mismatches)}. Pass "
            "the runs that it was computed from, in the same order."
        )

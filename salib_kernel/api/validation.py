"""Scores of a surrogate's predictions, on held-out rows of its table or on new runs."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.new_runs import RunTable
from salib_kernel.api.predictor import OutputPredictor, PredictionCache
from salib_kernel.errors import InputError
from salib_kernel.estimators.variables import SURROGATE_NAMES
from salib_kernel.results.labels import (
    build_labeled_dataset,
    convert_for_netcdf,
    rename_conflicting_labels,
)
from salib_kernel.runtime import track_progress
from salib_kernel.surrogates.fit import SurrogateFit

# The nominal coverage of the prediction intervals that are scored.
PREDICTION_LEVEL = 0.95
# This many runs determine a coverage of 95% to 0.35 percentage points, and a bound costs about as
# much as a hundred predictions.
MAX_COVERAGE_RUNS = 4000
# A miss by this fraction of the output's standard deviation is rounding error. The intervals of an
# exact fit are narrower than the precision with which a file stores its runs.
ROUNDING_TOLERANCE = 1e-5

_LONG_NAMES = frozendict(
    observed="output of the run",
    predicted="prediction by a surrogate that was not fitted to the run",
    r2="coefficient of determination",
    rmse="root mean squared error",
    interval_coverage=f"fraction of the runs within the {PREDICTION_LEVEL:.0%} prediction interval",
    n_scored="runs with both an output and a prediction",
    model_weight="weight of the base model in the surrogate",
)


@dataclass(frozen=True, eq=False)
class OutputValidation:
    """The observed and the predicted values of one output, on the runs that have both.

    Attributes
    ----------
    predictor
        The surrogate that is validated.
    inputs
        The inputs of all runs, scored or not.
    row_indices
        Shape (scored runs,). Positions in `inputs`.
    observed, predicted, weights
        Shape (scored runs,).
    """

    predictor: OutputPredictor
    inputs: pd.DataFrame
    row_indices: np.ndarray
    observed: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray

    @property
    def mse(self) -> float:
        """The weighted mean squared error."""
        return _compute_mean((self.observed - self.predicted) ** 2, self.weights)

    @property
    def variance(self) -> float:
        """The weighted variance of `observed`, which is exactly 0 if that is constant."""
        shifted = self.observed - self.observed[:1]
        deviations = shifted - _compute_mean(shifted, self.weights)
        return _compute_mean(deviations**2, self.weights)

    @property
    def r2(self) -> float:
        """1 - `mse` / `variance`, or NaN if the observed values are constant."""
        return 1 - self.mse / self.variance if self.variance > 0 else np.nan

    @cached_property
    def interval_coverage(self) -> float:
        """The weighted fraction of `observed` within the prediction interval around `predicted`.

        Of more than `MAX_COVERAGE_RUNS`, it takes runs at evenly spaced ranks of the prediction.
        """
        if not self.observed.size:
            return np.nan
        step = math.ceil(self.observed.size / MAX_COVERAGE_RUNS)
        runs = np.argsort(self.predicted)[::step]
        lower, upper = self.predictor.compute_prediction_bounds(
            self.inputs.iloc[self.row_indices[runs]], self.predicted[runs], PREDICTION_LEVEL
        )
        observed = self.observed[runs]
        misses = np.maximum(lower - observed, observed - upper)
        is_covered = misses <= ROUNDING_TOLERANCE * (self.predictor.scale or np.abs(observed))
        return _compute_mean(is_covered, self.weights[runs])


def cross_validate(
    predictors: Mapping[int, OutputPredictor],
    runs: RunTable,
    weights: np.ndarray | None,
    predict_held_out: Callable[[SurrogateFit], np.ndarray],
) -> dict[int, OutputValidation]:
    """Score each of `predictors` on held-out rows of its own table.

    Parameters
    ----------
    predictors
        By the index of the output.
    runs, weights
        That table, with no imputed values, and the user's weights.
    predict_held_out
        A function of `surrogates.held_out`.
    """
    predict_once = cache(predict_held_out)
    if weights is None:
        weights = np.ones(len(runs.frame))
    validations = {}
    for output_index, predictor in predictors.items():
        predicted = np.full(len(runs.frame), np.nan)
        standardized = 0.0
        if predictor.fit is not None:
            standardized = predict_once(predictor.fit)[:, predictor.column]
        predicted[predictor.frame.index] = predictor.to_output_units(standardized)
        validations[output_index] = _select_scored_runs(
            predictor, runs.frame, runs.values[:, output_index], predicted, weights
        )
    return validations


def score_new_runs(
    predictors: Mapping[int, OutputPredictor], runs: RunTable
) -> dict[int, OutputValidation]:
    """Score each of `predictors`, by the index of its output, on `runs` with equal weights."""
    is_complete = runs.frame.notna().all(axis=1).to_numpy()
    complete_inputs = runs.frame[is_complete]
    weights = np.ones(len(runs.frame))
    prediction_cache: PredictionCache = {}
    validations = {}
    for output_index, predictor in predictors.items():
        predicted = np.full(len(runs.frame), np.nan)
        if is_complete.any():
            try:
                predicted[is_complete] = predictor.predict(complete_inputs, prediction_cache)
            except InputError as error:
                raise InputError(f"The test runs cannot be scored. {error}") from None
        validations[output_index] = _select_scored_runs(
            predictor, runs.frame, runs.values[:, output_index], predicted, weights
        )
    return validations


def build_validation_dataset(
    validations: Mapping[int, OutputValidation], runs: RunTable, outputs: xr.DataArray
) -> xr.Dataset:
    """Label the `validations` of `runs`, as `Emulator.validate_fit` returns them.

    `outputs` has the dimensions and the coordinates of the outputs. One that has no validation is
    NaN.
    """
    model_names = list(SURROGATE_NAMES[1:])
    predicted = np.full(runs.values.shape, np.nan)
    model_weights = np.full((len(model_names), outputs.size), np.nan)
    scores = np.full((3, outputs.size), np.nan)
    scored_counts = np.zeros(outputs.size, np.int32)
    for index, validation in track_progress(list(validations.items()), "Outputs"):
        predicted[validation.row_indices, index] = validation.predicted
        weights = validation.predictor.model_weights
        model_weights[:, index] = [weights.get(name, 0.0) for name in model_names]
        scores[:, index] = (validation.r2, np.sqrt(validation.mse), validation.interval_coverage)
        scored_counts[index] = validation.observed.size

    outputs = rename_conflicting_labels(outputs, {"run", "model", *_LONG_NAMES})
    r2, rmse, coverage = scores
    arrays = {
        "observed": (["run"], runs.values),
        "predicted": (["run"], predicted),
        "r2": ([], r2),
        "rmse": ([], rmse),
        "interval_coverage": ([], coverage),
        "n_scored": ([], scored_counts),
        "model_weight": (["model"], model_weights),
    }
    variables = {
        name: xr.Variable(
            (*dims, *outputs.dims),
            values.reshape(values.shape[:-1] + outputs.shape),
            {"long_name": _LONG_NAMES[name]},
        )
        for name, (dims, values) in arrays.items()
    }
    run_labels = runs.frame.index.to_flat_index()
    if runs.frame.index.nlevels > 1:  # netCDF has no tuples
        run_labels = run_labels.map(str)
    run_coordinate = convert_for_netcdf(xr.Dataset(coords={"run": run_labels.to_numpy()}))["run"]
    coordinates = {"run": run_coordinate.variable, "model": model_names}
    return build_labeled_dataset(variables, coordinates, outputs.coords, {})


def _select_scored_runs(
    predictor: OutputPredictor,
    inputs: pd.DataFrame,
    observed: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
) -> OutputValidation:
    """Return the validation on the runs where `observed` and `predicted` are both finite."""
    rows = np.flatnonzero(np.isfinite(observed) & np.isfinite(predicted))
    return OutputValidation(
        predictor, inputs, rows, observed[rows].astype(float), predicted[rows], weights[rows]
    )


def _compute_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted mean of `values`, or NaN if no value has any weight."""
    return float(np.average(values, weights=weights)) if weights.any() else np.nan

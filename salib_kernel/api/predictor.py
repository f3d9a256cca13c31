"""The fit of one output in the table's own names and units: its predictions and its effects."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from salib_kernel.api.batches import Batch
from salib_kernel.api.encoding import ColumnEncoder, build_encoders
from salib_kernel.api.subsets import Subset
from salib_kernel.chunking import evaluate_in_row_blocks
from salib_kernel.errors import InputError, suggest_close_match
from salib_kernel.estimators.exceedance.estimand import Exceedance, StandardizedThreshold
from salib_kernel.estimators.exceedance.event import ExceedanceEvent
from salib_kernel.estimators.exceedance.risk_curve import estimate_risk_curve
from salib_kernel.estimators.monte_carlo.conditional_mean import compute_surrogate_conditional_mean
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.estimators.sobol.estimator import estimate_moments
from salib_kernel.estimators.summaries import iter_output_fits
from salib_kernel.inference.intervals import compute_critical_value
from salib_kernel.inference.prediction import PredictionInterval
from salib_kernel.input_model.runs import Runs
from salib_kernel.runtime import limit_blas_threads
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BLOCK_ROWS
from salib_kernel.surrogates.nominal_effects import compute_unseen_level_variance
from salib_kernel.surrogates.output_type import PLATEAU_TOLERANCE
from salib_kernel.surrogates.outputs import FittedOutputs
from salib_kernel.surrogates.selection import NEARLY_EXACT_MSE

# Points along a continuous input. Both must exceed 25, or the plots take them for levels.
CURVE_POINT_COUNT = 101
SURFACE_POINT_COUNT = 31
# A confidence band is computed at every fifth point of a curve, and interpolated between them.
BAND_STEP = 5

type Grids = Mapping[str, np.ndarray]
"""For each of some inputs, the labels at which a curve is evaluated."""

type PredictionCache = dict[SurrogateFit, np.ndarray]
"""Predictions at one set of rows, which the outputs of a shared fit reuse."""


@dataclass(frozen=True, eq=False)
class OutputPredictor:
    """The surrogate of one output.

    Attributes
    ----------
    frame
        The inputs on the rows that were fitted, in the user's own types. The index holds their
        positions in the subset.
    outputs, output_index
        The batch that holds the output, and its position there.
    fit, column
        Its surrogate, or None if it is constant, and its column in that.
    """

    frame: pd.DataFrame
    outputs: FittedOutputs
    output_index: int
    fit: SurrogateFit | None = None
    column: int = 0

    @property
    def observed(self) -> np.ndarray:
        """Shape (rows,). The output on the rows of `frame`."""
        return self.outputs.observed[:, self.output_index]

    @cached_property
    def encoders(self) -> list[ColumnEncoder]:
        """The encoding of each input, in the surrogate's order."""
        return [] if self.fit is None else build_encoders(self.fit.target.inputs, self.frame)

    @cached_property
    def mean(self) -> float:
        """The mean of the output under the target distribution."""
        if self.fit is None:
            return float(self.to_output_units(0.0))
        with limit_blas_threads():
            moments = estimate_moments(self.fit, self._columns)
        return float(self.to_output_units(moments.mean.value[0]))

    @property
    def scale(self) -> float:
        """The standard deviation of the output on the rows, or 0 if it is constant."""
        return float(self.outputs.standardized.scale[self.output_index])

    @property
    def is_binary(self) -> bool:
        """Whether the output has two values."""
        return self.outputs.output_types[self.output_index].is_binary

    @property
    def model_weights(self) -> dict[str, float]:
        """The weight of each family of base models in the surrogate, in decreasing order."""
        weights: Counter[str] = Counter()
        if self.fit is not None:
            for weight, model in self.fit.ensemble.weighted_models:
                weights.update({model.name: weight})
        return dict(weights.most_common())

    @property
    def rmse(self) -> float:
        """The cross-validated root mean squared error, in the output's units."""
        if self.fit is None:
            return 0.0
        return self.scale * math.sqrt(self.fit.cv_mse[self.column])

    def predict(self, frame: pd.DataFrame, cache: PredictionCache) -> np.ndarray:
        """Return the predicted output at the rows of `frame`, with shape (rows,)."""
        if self.fit is None:
            return np.full(len(frame), self.mean)
        if self.fit not in cache:
            cache[self.fit] = self._evaluate_rows(self.fit.ensemble.predict, frame)
        return self.to_output_units(cache[self.fit][:, self.column])

    def compute_prediction_bounds(
        self, frame: pd.DataFrame, predictions: np.ndarray, conf_level: float
    ) -> np.ndarray:
        """Return the bounds around the `predictions` at the rows of `frame`, as (2, rows).

        A bound lies within the output's limits, unless the prediction does not. The interval then
        extends to the limit, since the rows cannot show whether it holds there.
        """
        if self.fit is None:
            return np.array([predictions, predictions])
        margins = self._evaluate_rows(partial(self._compute_margins, conf_level), frame)
        lower_margin, upper_margin = self.scale * margins.T
        if self.outputs.standardized.sign[self.output_index] < 0:
            lower_margin, upper_margin = upper_margin, lower_margin
        lower_limit, upper_limit = self._limits
        lower = np.minimum(predictions - lower_margin, upper_limit)
        upper = np.maximum(predictions + upper_margin, lower_limit)
        lower = np.where(predictions < lower_limit, lower, np.maximum(lower, lower_limit))
        upper = np.where(predictions > upper_limit, upper, np.minimum(upper, upper_limit))
        return np.array([lower, upper])

    def build_grids(self, names: Sequence[str], point_count: int) -> Grids:
        """Return the grid of each input in `names`. A constant input has its one value."""
        encoders = {encoder.name: encoder for encoder in self.encoders}
        grids = {}
        for name in names:
            if not isinstance(name, str) or name not in self.frame:
                raise InputError(
                    f"There is no input {name!r}.{suggest_close_match(name, self.frame)}"
                )
            if name in encoders:
                grids[name] = encoders[name].build_grid(point_count)
            else:
                grids[name] = self.frame[name].to_numpy()[:1]
        return grids

    def compute_main_effect(self, name: str, grids: Grids | None = None) -> xr.DataArray:
        """Return E[Y | X_name] - E[Y]."""
        grids = grids or self.build_grids([name], CURVE_POINT_COUNT)
        return (self._compute_conditional_mean(grids) - self._curve_mean).rename("effect")

    def compute_pair_effect(self, a: str, b: str, grids: Grids | None = None) -> xr.DataArray:
        """Return E[Y | X_a, X_b] - E[Y | X_a] - E[Y | X_b] + E[Y]."""
        grids = grids or self.build_grids([a, b], SURFACE_POINT_COUNT)
        mean_given_a = self._compute_conditional_mean({a: grids[a]}).variable
        mean_given_b = self._compute_conditional_mean({b: grids[b]}).variable
        mean_given_both = self._compute_conditional_mean(grids)
        return (mean_given_both - mean_given_a - mean_given_b + self._curve_mean).rename("effect")

    def compute_probability_curve(
        self, name: str, event: Exceedance, grids: Grids | None = None
    ) -> xr.DataArray:
        """Return the probability of `event`, which has one threshold, given the input `name`."""
        grids = grids or self.build_grids([name], CURVE_POINT_COUNT)
        threshold = self.standardize_threshold(event)
        if threshold is None:
            curve = self.fit_indicator(event)._compute_conditional_mean(grids)
        else:
            curve = self._evaluate_grids(partial(self._compute_probability, threshold), grids)
        return curve.clip(0, 1).rename("probability")

    def fit_indicator(self, event: Exceedance) -> OutputPredictor:
        """Return the surrogate of the 0/1 indicator of `event`, which has one threshold."""
        is_event = event.side * self.observed[:, None] > event.side * event.thresholds
        with limit_blas_threads():
            (indicator,) = list_predictors(self.frame, self.outputs.fit_indicators(is_event))
        return indicator

    def compute_probability_band(
        self, curve: xr.DataArray, event: Exceedance, conf_level: float
    ) -> np.ndarray | None:
        """Return the confidence bounds of a probability `curve`, with shape (2, points).

        There is no band if the input is constant, or the indicator of `event` was fitted itself.
        """
        name = str(curve.dims[0])
        input_names = [encoder.name for encoder in self.encoders]
        threshold = self.standardize_threshold(event)
        if self.fit is None or threshold is None or name not in input_names:
            return None
        input_index = input_names.index(name)
        encoder = self.encoders[input_index]
        positions = np.arange(curve.size)
        knots = positions[:: BAND_STEP if encoder.input.kind == "continuous" else 1]
        values = {input_index: encoder.encode_values(pd.Series(curve[name].values[knots]))}
        with limit_blas_threads():
            estimate = estimate_risk_curve(
                self.fit, self.column, threshold.value, threshold.side, values
            )
        interval = estimate.compute_interval(compute_critical_value(self.fit.design, conf_level))

        def interpolate_bound(bound: np.ndarray) -> np.ndarray:
            transform = estimate.transform
            return transform.invert(np.interp(positions, knots, transform.apply(bound[:, 0])))

        lower = np.minimum(interpolate_bound(interval.lower), curve.values)
        upper = np.maximum(interpolate_bound(interval.upper), curve.values)
        return np.array([lower, upper])

    def standardize_threshold(self, event: Exceedance) -> StandardizedThreshold | None:
        """Return the threshold of `event`, or None if its indicator must be fitted instead."""
        if self.fit is None:
            return None
        return event.standardize_threshold(self.outputs, self.output_index, event.thresholds)

    def to_output_units(self, values: np.ndarray | float) -> np.ndarray:
        """Undo the standardization of a mean, and clip it to the limits if they censor the output.

        A surrogate that predicts held-out rows exactly, with no clipping, shows that the extremes
        of a nonbinary output are merely those of its inputs. Only its rounding error is clipped.
        """
        y = self.outputs.standardized
        index = self.output_index
        means = y.mean[index] + y.sign[index] * y.scale[index] * values
        clipped = np.clip(means, *self._limits)
        is_exact = self.fit is not None and self.fit.cv_mse[self.column] < NEARLY_EXACT_MSE
        if not is_exact or self.is_binary:
            return clipped
        tolerance = PLATEAU_TOLERANCE * y.scale[index]
        return np.where(np.abs(means - clipped) > tolerance, means, clipped)

    @property
    def _columns(self) -> slice:
        return slice(self.column, self.column + 1)

    @cached_property
    def _prediction_interval(self) -> PredictionInterval:
        assert self.fit is not None
        return PredictionInterval(self.fit, self.column)

    @cached_property
    def _simulator(self) -> OutputSimulator:
        assert self.fit is not None
        return OutputSimulator.from_fit(self.fit, self.column)

    @property
    def _limits(self) -> np.ndarray:
        """The lower and the upper limit of the output, each infinite if there is none."""
        return self.outputs.output_types[self.output_index].support.limits

    @cached_property
    def _curve_mean(self) -> float:
        """E[Y], if possible on the same points as the curves, so that their errors cancel."""
        if self.outputs.design.has_independent_columns:
            return float(self._compute_conditional_mean({}))
        return self.mean

    def _compute_margins(self, conf_level: float, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Return the standardized margins of the prediction interval, with shape (points, 2)."""
        assert self.fit is not None
        margins = self._prediction_interval.compute_margins(columns, conf_level)
        variances = compute_unseen_level_variance(self.fit, self.column, columns)
        return np.hypot(margins, special.ndtri((1 + conf_level) / 2) * np.sqrt(variances)).T

    def _compute_probability(
        self, threshold: StandardizedThreshold, values: Mapping[int, np.ndarray]
    ) -> np.ndarray:
        """Return the probability of passing `threshold`, given the encoded input `values`."""
        assert self.fit is not None
        event = ExceedanceEvent(self._simulator, threshold.value, threshold.side)
        distribution = self.fit.distribution.select_blocks(
            {*self._simulator.input_indices, *values}
        )
        return event.compute_conditional_probability(distribution, values)

    def _compute_conditional_mean(self, grids: Grids) -> xr.DataArray:
        """Return E[Y | the inputs of `grids`], in the output's units."""

        def compute_mean(values: Mapping[int, np.ndarray]) -> np.ndarray:
            if self.fit is None:
                return self.to_output_units(0.0)
            functions = self.fit.get_mean_functions(self._columns)
            (means,) = compute_surrogate_conditional_mean(self.fit, functions, values)
            return self.to_output_units(means)

        return self._evaluate_grids(compute_mean, grids)

    def _evaluate_rows(
        self, function: Callable[[Sequence[np.ndarray]], np.ndarray], frame: pd.DataFrame
    ) -> np.ndarray:
        """Apply `function` to the encoded columns of `frame`. Its result has the rows first."""
        columns = [encoder.encode_values(frame[encoder.name]) for encoder in self.encoders]
        with limit_blas_threads():
            return evaluate_in_row_blocks(function, columns, BLOCK_ROWS, axis=0)

    def _evaluate_grids(
        self, function: Callable[[Mapping[int, np.ndarray]], np.ndarray], grids: Grids
    ) -> xr.DataArray:
        """Apply `function` to the Cartesian product of `grids`, encoded and by input index."""
        shape = [len(labels) for labels in grids.values()]
        mesh = np.indices(shape).reshape(len(shape), math.prod(shape))
        positions = dict(zip(grids, mesh, strict=True))
        values = {
            index: encoder.encode_values(pd.Series(grids[encoder.name]))[positions[encoder.name]]
            for index, encoder in enumerate(self.encoders)
            if encoder.name in grids
        }
        with limit_blas_threads():
            return xr.DataArray(np.resize(function(values), shape), grids, list(grids))


def list_predictors(frame: pd.DataFrame, outputs: FittedOutputs) -> list[OutputPredictor]:
    """Return the predictor of each of `outputs`, whose inputs are `frame`."""
    predictors = [
        OutputPredictor(frame, outputs, index) for index in range(outputs.observed.shape[1])
    ]
    for index, fit, column in iter_output_fits(outputs):
        predictors[index] = OutputPredictor(frame, outputs, index, fit, column)
    return predictors


def build_predictors(
    runs: Runs, subset: Subset, batches: Iterable[Batch]
) -> dict[int, OutputPredictor]:
    """Return, by its index, the predictor of each output that the `batches` of `subset` fitted."""
    column_names = [variable.name for variable in subset.table.variables]
    frame = runs.frame.iloc[subset.row_indices][column_names].reset_index(drop=True)
    predictors: dict[int, OutputPredictor] = {}
    for batch in batches:
        if batch.fitted is not None:
            inputs, outputs = batch.fitted
            batch_predictors = list_predictors(frame.iloc[inputs.row_indices], outputs)
            predictors.update(
                zip(batch.group.output_indices.tolist(), batch_predictors, strict=True)
            )
    return predictors

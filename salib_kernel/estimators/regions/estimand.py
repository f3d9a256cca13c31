"""The estimand of `find_regions`: boxes in which an output is beyond a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from salib_kernel.estimators.estimand import Estimand, InputGroups, ResultStream, ResultValues
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.estimators.regions.estimator import Regions, estimate_regions
from salib_kernel.estimators.regions.event_model import EventModel
from salib_kernel.estimators.summaries import iter_output_fits, name_interval, report_fit
from salib_kernel.estimators.validation import validate_positive_int, validate_probability
from salib_kernel.estimators.variables import (
    TABLE_VARIABLES,
    VariableSpec,
    define_interval_variable,
)
from salib_kernel.inference.intervals import compute_critical_value
from salib_kernel.surrogates.outputs import FittedOutputs

# Each region adds 5% of the event, so there cannot be more.
MAX_REGION_COUNT = 20
# The dimensions of the packed result. Their names cannot be those of an output's dimensions.
REGION_DIM = "_region"
BOUND_DIM = "_bound"
LEVEL_DIM = "_level"


@dataclass(frozen=True, kw_only=True)
class FailureRegions(Estimand[FittedOutputs]):
    """Up to `max_regions` boxes in which the event has a probability of at least `min_density`.

    The pipeline packs numbers along one dimension for each variable. So `levels` is packed as
    flags of shape (regions, columns, levels), and the bounds with shape (regions, columns), each
    flattened. `api.regions` restores their dimensions and labels.

    Attributes
    ----------
    box_shape
        The number of input columns, and the largest number of observed levels of a categorical one.
    """

    name = "regions"
    function_name = "find_regions"
    ranking_variables = ()
    variables = (
        VariableSpec("lower", "lower bound of the input in the region", dim=BOUND_DIM),
        VariableSpec("upper", "upper bound of the input in the region", dim=BOUND_DIM),
        VariableSpec("levels", "levels of the input in the region, as JSON", dim=LEVEL_DIM),
        define_interval_variable("density", "probability of the event in the region", REGION_DIM),
        define_interval_variable("coverage", "fraction of the event in the region", REGION_DIM),
        VariableSpec("n_inside", "rows in the region", dim=REGION_DIM, integer_fill=0),
        VariableSpec(
            "n_inside_passed",
            "rows in the region that passed the limit",
            dim=REGION_DIM,
            integer_fill=0,
        ),
        define_interval_variable("union_density", "probability of the event in any region"),
        define_interval_variable("union_coverage", "fraction of the event in any region"),
        VariableSpec("feasible_density", "the min_density at which a region was found"),
        *(
            spec
            for spec in Exceedance.variables
            if spec.name in ("probability", "limit", "n_passed", "output_digest")
        ),
        *TABLE_VARIABLES,
    )

    above: Any = None
    below: Any = None
    max_regions: int = 3
    min_density: float = 0.8
    box_shape: tuple[int, int] = (0, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_validated(
            max_regions=validate_positive_int("max_regions", self.max_regions, MAX_REGION_COUNT),
            min_density=validate_probability("min_density", self.min_density),
        )

    @property
    def event(self) -> Exceedance:
        """The event. It raises `InputError` unless exactly one of `above` and `below` is given."""
        return Exceedance(above=self.above, below=self.below)

    @property
    def thresholds(self) -> Any:
        """The value of `above` or of `below`."""
        return self.event.thresholds

    def compute(
        self, model: FittedOutputs, inputs: InputGroups, thresholds: np.ndarray
    ) -> ResultStream:
        """Find the regions of every output of `model` that has runs on both sides."""
        side = self.event.side
        is_event = side * model.observed > side * thresholds
        yield np.arange(thresholds.size), {"limit": thresholds, "n_passed": is_event.sum(axis=0)}

        column_names = [name for names in inputs.values() for name in names]
        for output, fit, column in iter_output_fits(model):
            indicator = is_event[:, output]
            if indicator.all() or not indicator.any():
                continue
            threshold = self.event.standardize_threshold(model, output, thresholds[output])
            if threshold is None:
                event_model = _fit_indicator(model, indicator)
            else:
                event_model = EventModel.from_threshold(fit, column, threshold)
            regions = estimate_regions(event_model, indicator, self.max_regions, self.min_density)
            yield (
                np.array([output]),
                self._report_bounds(regions, event_model, column_names)
                | self._report_measures(regions, event_model, indicator),
            )

    def build_coordinates(self, input_names: Sequence[str]) -> dict[str, Any]:
        column_count, level_count = self.box_shape
        return {
            REGION_DIM: np.arange(1, self.max_regions + 1),
            BOUND_DIM: np.arange(self.max_regions * column_count),
            LEVEL_DIM: np.arange(self.max_regions * column_count * level_count),
        }

    def build_attributes(self, input_names: Sequence[str]) -> dict[str, Any]:
        return super().build_attributes(input_names) | {
            "side": "above" if self.event.side > 0 else "below",
            "min_density": self.min_density,
        }

    def _report_bounds(
        self, regions: Regions, model: EventModel, column_names: list[str]
    ) -> ResultValues:
        """Return `lower`, `upper` and `levels`. They are NaN after the last region."""
        lower = np.full((self.max_regions, len(column_names)), np.nan)
        lower[: len(regions.boxes)] = -np.inf
        upper = -lower
        levels = np.full((self.max_regions, *self.box_shape), np.nan)
        for region, box in enumerate(regions.boxes):
            for index, restriction in box.items():
                surrogate_input = model.fit.target.inputs[index]
                position = (region, column_names.index(surrogate_input.column.name))
                lower[position] = restriction.lower
                upper[position] = restriction.upper
                if restriction.levels is not None:
                    codes = surrogate_input.encode_values(np.unique(surrogate_input.column.values))
                    levels[position][: codes.size] = restriction.contains_values(codes)
        arrays = {"lower": lower, "upper": upper, "levels": levels}
        return {name: values.reshape(-1, 1) for name, values in arrays.items()}

    def _report_measures(
        self, regions: Regions, model: EventModel, is_event: np.ndarray
    ) -> ResultValues:
        """Return the estimates with their bounds, the counts of runs, and the error of the fit."""
        critical_value = compute_critical_value(model.fit.design, self.conf_level)
        intervals = {
            name: estimate.compute_interval(critical_value)
            for name, estimate in regions.checked.estimates.items()
        }
        values_with_union = {
            **name_interval("density", intervals["density"]),
            **name_interval("coverage", intervals["coverage"]),
            "n_inside": regions.is_inside.sum(axis=1, keepdims=True),
            "n_inside_passed": regions.is_inside[:, is_event].sum(axis=1, keepdims=True),
        }
        padding = np.full((self.max_regions - len(regions.boxes), 1), np.nan)
        values = {
            **{name: np.r_[array[:-1], padding] for name, array in values_with_union.items()},
            **name_interval("probability", intervals["probability"]),
            **report_fit(model.fit, model.fit.cv_mse[[model.column]]),
            "feasible_density": regions.min_density,
            "kernel_check": regions.checked.score,
        }
        if regions.boxes:
            for name in ("density", "coverage"):
                values |= name_interval(f"union_{name}", intervals[name].select_entries(-1))
        return values


def _fit_indicator(outputs: FittedOutputs, is_event: np.ndarray) -> EventModel:
    """Fit the indicator `is_event`, of shape (rows,), on the design of `outputs`."""
    indicators = outputs.fit_indicators(is_event[:, None])
    ((_, fit, column),) = iter_output_fits(indicators)
    y = indicators.standardized
    return EventModel.from_indicator(fit, column, y.mean.item(), (y.sign * y.scale).item())

"""The predictors of all of an emulator's outputs, and the shape and labels of what they return."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.api.missing_outputs import is_masked_group
from salib_kernel.api.pipeline import iter_fitted_batches
from salib_kernel.api.predictor import (
    OutputPredictor,
    build_predictors,
)
from salib_kernel.api.store import FitStore
from salib_kernel.data.frames import find_default_row_dimension
from salib_kernel.input_model.table import require_min_rows
from salib_kernel.results.labels import rename_conflicting_labels


@dataclass(frozen=True, eq=False)
class PredictorSet:
    """The outputs of `store`, which are fitted on first use."""

    store: FitStore

    @cached_property
    def by_index(self) -> dict[int, OutputPredictor]:
        """The predictor of each output but the masked ones, by its index.

        An output with too few rows raises `InputError`.
        """
        (subset,) = self.store.get_levels(None).subsets
        batches = list(iter_fitted_batches(subset))
        for batch in batches:
            if not is_masked_group(batch.group):
                row_count = batch.group.usable_rows.sum()
                require_min_rows(row_count, "Once rows with missing values are dropped, there are")
        return dict(sorted(build_predictors(self.store.runs, subset, batches).items()))

    @property
    def reference(self) -> OutputPredictor:
        """The fitted output with the most rows, which defines the inputs' grids and samples."""

        def rank_predictor(predictor: OutputPredictor) -> tuple[object, ...]:
            design = predictor.outputs.design
            evidence = (design.sample_weights is not None, design.nominal_columns)
            return (predictor.fit is not None, len(predictor.frame), *evidence)

        return max(self.by_index.values(), key=rank_predictor)

    @property
    def template(self) -> xr.DataArray:
        """An array with the labels of the outputs. It has no dimension if there is only one."""
        template = self.store.get_levels(None).output_template
        return template.squeeze() if template.size == 1 else template

    def label_predictions(self, values: np.ndarray, X: Any) -> Any:
        """Give `values` the labels of the rows `X` and of the outputs, if `X` is from xarray."""
        if not isinstance(X, xr.DataArray | xr.Dataset):
            return values
        row_dim = find_default_row_dimension(X)
        row_coordinates = X.drop_vars(
            [name for name, labels in X.coords.items() if labels.dims != (row_dim,)]
        ).coords
        outputs = rename_conflicting_labels(self.template, {row_dim, *row_coordinates})
        predictions = xr.DataArray(values, dims=(row_dim, *outputs.dims), name=outputs.name)
        return predictions.assign_coords(outputs.coords).assign_coords(row_coordinates)

    def stack_values(self, function: Callable[[OutputPredictor], Any]) -> Any:
        """Apply `function` to each output, and append the outputs' dimensions, if any."""
        values = [function(predictor) for predictor in self.by_index.values()]
        return values[0] if self.store.runs.output_count == 1 else self._fill_outputs(values)

    def stack_curves(
        self, function: Callable[[int, OutputPredictor], xr.DataArray]
    ) -> xr.DataArray:
        """Apply `function` to each output and its index, and join the curves that it returns."""
        curves = [function(*item) for item in self.by_index.items()]
        first_curve = curves[0]
        if self.store.runs.output_count == 1:
            return first_curve
        outputs = self.template
        return xr.DataArray(
            self._fill_outputs(curves),
            coords={**first_curve.coords, **outputs.coords},
            dims=(*first_curve.dims, *outputs.dims),
            name=first_curve.name,
        )

    def _fill_outputs(self, values: Sequence[Any]) -> np.ndarray:
        """Stack one array for each predictor along the outputs' dimensions, with NaN if masked."""
        runs = self.store.runs
        shape = np.shape(values[0])
        stacked = np.full((*shape, runs.output_count), np.nan)
        stacked[..., list(self.by_index)] = np.stack(values, axis=-1)
        return stacked.reshape(*shape, *runs.response.shape[1:])

"""`emulate`: a fitted surrogate that the user keeps, for predictions and for every estimand."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.conditioning import build_region
from salib_kernel.api.loading import load_runs
from salib_kernel.api.new_runs import RunTable, convert_new_inputs, load_new_runs
from salib_kernel.api.next_runs import propose_runs
from salib_kernel.api.persistence import (
    EmulatorState,
    build_state,
    decode_fits,
    decode_runs,
    read_state,
    require_supported_format,
)
from salib_kernel.api.pipeline import run_pipeline
from salib_kernel.api.predictor import (
    CURVE_POINT_COUNT,
    SURFACE_POINT_COUNT,
    OutputPredictor,
    PredictionCache,
)
from salib_kernel.api.predictor_set import PredictorSet
from salib_kernel.api.regions import estimate_regions
from salib_kernel.api.sampling import sample_inputs
from salib_kernel.api.saved_runs import build_problem, build_runs
from salib_kernel.api.sobol import build_sobol_estimand
from salib_kernel.api.store import FitStore
from salib_kernel.api.thresholds import broadcast_thresholds
from salib_kernel.api.validation import build_validation_dataset, cross_validate, score_new_runs
from salib_kernel.api.value_of_information import compare_options
from salib_kernel.errors import InputError
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.estimators.moment_independent.estimand import MomentIndependent
from salib_kernel.estimators.validation import validate_output_ranges, validate_probability
from salib_kernel.estimators.value_of_information.estimand import ValueOfInformation
from salib_kernel.input_model.options import Options
from salib_kernel.runtime import show_progress
from salib_kernel.surrogates.held_out import complete_cv_predictions

type Predictions = np.ndarray | xr.DataArray


@show_progress()
def emulate(
    X: Any,
    y: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    law: str = "auto",
    independent: bool | None = None,
    nan_policy: str = "raise",
    failure_codes: Sequence[float] | None = None,
    weights: Any = None,
) -> Emulator:
    """Fit one output or several, once for all estimands.

    Parameters
    ----------
    X, y, problem, law, independent, nan_policy, failure_codes, weights
        As in `sobol`.

    Returns
    -------
    Emulator

    Examples
    --------
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> emulator = emulate(X, X[:, 0] * X[:, 1], {"bounds": [[0, 1]] * 2})
    >>> emulator.predict([[0.5, 0.4]]).round(3)
    array([0.2])
    >>> emulator.sobol().ST.values.round(2)
    array([0.57, 0.57])
    """
    options = Options(law, independent, nan_policy, failure_codes, weights)
    emulator = create_emulator(X, y, problem, options)
    if all(predictor.fit is None for predictor in list_output_predictors(emulator)):
        raise InputError("The output or all of the inputs are constant: there is nothing to fit.")
    return emulator


def load_emulator(path: str | os.PathLike[str]) -> Emulator:
    """Load an `Emulator` that version 0.3.0 or any later version pickled.

    If other code wrote the file, the emulator is fitted again from the stored table, problem and
    options. Loading a pickle can execute arbitrary code, so load only files that you trust.

    Parameters
    ----------
    path
        The file to which `pickle.dump` wrote the emulator.

    Returns
    -------
    Emulator

    Raises
    ------
    InputError
        If the file holds no emulator, is truncated, or has a newer format.

    Examples
    --------
    >>> emulator = load_emulator("emulator.pkl")  # doctest: +SKIP
    """
    return restore_emulator(read_state(path))


@show_progress()
def restore_emulator(state: EmulatorState) -> Emulator:
    """Build an emulator from its pickled `state`. It is called by `pickle`, not by users."""
    require_supported_format(state)
    store = decode_fits(state)
    if store is not None:
        return Emulator(store)
    saved_runs = decode_runs(state)
    emulator = Emulator(FitStore(build_runs(saved_runs)))
    list_output_predictors(emulator)
    for override in saved_runs["overrides"]:
        emulator = emulator.under(build_problem(override))
    return emulator


# Every pickled emulator names this function, so it must stay `salib_kernel.restore_emulator`.
restore_emulator.__module__ = "salib_kernel"


def create_emulator(
    X: Any, y: Any, problem: Mapping[str, Any] | None, options: Options
) -> Emulator:
    """Validate and copy a table, and return an emulator that fits it on first use."""
    return Emulator(FitStore(load_runs(X, y, problem, options, copy_data=True)))


def get_fit_store(emulator: Emulator) -> FitStore:
    """Return the runs and the fits of `emulator`, for the report."""
    return emulator._store


def list_output_predictors(emulator: Emulator) -> list[OutputPredictor]:
    """Return the predictor of each unmasked output of `emulator`, fitting them if necessary."""
    return list(emulator._predictors.by_index.values())


class Emulator:
    """A fitted surrogate, from `emulate`. It owns its data, can be pickled, and never changes.

    With several outputs, each array and number below gains their dimensions, last.

    Attributes
    ----------
    names : list of str
        The columns of X.
    mean : float
        The output's mean under the input distribution.
    error : float
        The cross-validated root mean squared error, in the output's units.
    surrogate : str
        The base model with the largest weight: "expansion", "network" or "process".

    Examples
    --------
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> emulator = emulate(X, X[:, 0] + 2 * X[:, 1], {"bounds": [[0, 1]] * 2})
    >>> emulator.names, round(emulator.mean, 2)
    (['x1', 'x2'], 1.5)
    """

    def __init__(self, store: FitStore) -> None:
        self._store = store
        self._predictors = PredictorSet(store)

    def __reduce__(self) -> tuple[Callable[[EmulatorState], Emulator], tuple[EmulatorState]]:
        return restore_emulator, (build_state(self._store),)

    @property
    def names(self) -> list[str]:
        return list(self._store.runs.frame.columns)

    @property
    def mean(self) -> Any:
        return self._predictors.stack_values(lambda predictor: predictor.mean)

    @property
    def error(self) -> Any:
        return self._predictors.stack_values(lambda predictor: predictor.rmse)

    @property
    def surrogate(self) -> str:
        fits = [predictor.fit for predictor in self._predictors.by_index.values()]
        return ", ".join(sorted({fit.ensemble.leading_model.name for fit in fits if fit}))

    def __repr__(self) -> str:
        output_count = self._store.runs.output_count
        if output_count == 1:
            description = f"cross-validated RMSE {self.error:.3g}"
        else:
            description = f"{output_count} outputs"
        return f"<Emulator of {len(self.names)} inputs, {description}>"

    def sobol(
        self,
        *,
        above: Any = None,
        below: Any = None,
        where: Any = None,
        by: str | None = None,
        max_order: int | None = None,
        shapley: bool | None = None,
        conf_level: float = 0.95,
    ) -> xr.Dataset:
        """Return the result of `salib_kernel.sobol`. The levels of `by` are fitted on first use."""
        estimand = build_sobol_estimand(
            above, below, where=where, max_order=max_order, shapley=shapley, conf_level=conf_level
        )
        return run_pipeline(self._store.get_levels(by), estimand)

    def distribution(
        self,
        *,
        quantile: float = 0.95,
        where: Any = None,
        by: str | None = None,
        conf_level: float = 0.95,
    ) -> xr.Dataset:
        """Return the result of `salib_kernel.distribution`."""
        estimand = MomentIndependent(quantile=quantile, where=where, conf_level=conf_level)
        return run_pipeline(self._store.get_levels(by), estimand)

    def value_of_information(
        self,
        *,
        sets: Mapping[str, Sequence[str]] | None = None,
        by: str | None = None,
        minimize: bool = False,
        conf_level: float = 0.95,
    ) -> xr.Dataset:
        """Return the result of `salib_kernel.value_of_information`, with the outputs as benefits.

        Their differences are fitted on first use.
        """
        estimand = ValueOfInformation(sets=sets, minimize=minimize, conf_level=conf_level)
        return compare_options(self._store.get_scenarios(by), estimand)

    def find_regions(
        self,
        *,
        above: Any = None,
        below: Any = None,
        max_regions: int = 3,
        min_density: float = 0.8,
        by: str | None = None,
        conf_level: float = 0.95,
    ) -> xr.Dataset:
        """Return the result of `salib_kernel.find_regions`."""
        return estimate_regions(
            self._store,
            above=above,
            below=below,
            max_regions=max_regions,
            min_density=min_density,
            by=by,
            conf_level=conf_level,
        )

    def next_runs(self, *, runs: int, above: Any = None, below: Any = None) -> pd.DataFrame:
        """Return the result of `salib_kernel.next_runs`."""
        return propose_runs(self._store.get_levels(None), runs, above, below)

    def under(self, problem: Mapping[str, Any]) -> Emulator:
        """Return the same fit under other `dists`, `bounds` or `corr`, for the inputs they name.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> emulator = emulate(X, X[:, 0] + 2 * X[:, 1], {"bounds": [[0, 1]] * 2})
        >>> emulator.under({"bounds": {"x2": [0.25, 0.75]}}).sobol().ST.values.round(2)
        array([0.5, 0.5])
        """
        emulator = Emulator(self._store.with_problem(problem))
        list_output_predictors(emulator)  # so that a distribution far from the rows raises now
        return emulator

    def sample(self, rows: int, seed: Any = None, *, where: Any = None) -> pd.DataFrame:
        """Draw inputs from their joint distribution, in the table's own units and levels.

        With `where`, as in `sobol`, only inputs at which the simulated outputs lie in those ranges
        are kept.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> emulate(X, X.sum(1)).sample(5, seed=0).shape
        (5, 2)
        """
        ranges = validate_output_ranges(where)
        if ranges is None:
            return sample_inputs(self._predictors.reference, rows, seed)
        region, predictor = build_region(
            self._store.runs, self._predictors.by_index, ranges, level=None
        )
        return sample_inputs(predictor, rows, seed, region)

    def predict(self, X: Any) -> Predictions:
        """Predict the output at new rows. Outside the sample range, each effect keeps its trend.

        Returns
        -------
        numpy.ndarray or xarray.DataArray
            Shape (rows, ...). If `X` is an xarray object, a DataArray with the labels of its rows
            and those of the outputs.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> emulate(X, X[:, 0] + 2 * X[:, 1]).predict([[0.5, 0.5], [1.5, 0.5]]).round(2)
        array([1.5, 2.5])
        """
        frame = convert_new_inputs(self._store.runs, X)
        cache: PredictionCache = {}
        predictions = self._predictors.stack_values(
            lambda predictor: predictor.predict(frame, cache)
        )
        return self._predictors.label_predictions(predictions, X)

    def predict_interval(self, X: Any, conf_level: float = 0.95) -> tuple[Predictions, Predictions]:
        """Return the lower and the upper prediction bound at new rows, noise included.

        Each has the type and the shape that `predict` returns.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> low, high = emulate(X, X[:, 0] * X[:, 1]).predict_interval([[0.5, 0.4]])
        >>> low.round(3), high.round(3)
        (array([0.2]), array([0.2]))
        """
        conf_level = validate_probability("conf_level", conf_level)
        frame = convert_new_inputs(self._store.runs, X)
        cache: PredictionCache = {}
        bounds = self._predictors.stack_values(
            lambda predictor: predictor.compute_prediction_bounds(
                frame, predictor.predict(frame, cache), conf_level
            )
        )
        lower, upper = (self._predictors.label_predictions(bound, X) for bound in bounds)
        return lower, upper

    @show_progress()
    def validate_fit(self, X: Any = None, y: Any = None) -> xr.Dataset:
        """Score the surrogate on runs that it was not fitted to.

        Without arguments, each row of the table is predicted by cross-validation, and the scores
        use any `weights`. No fold divides a cluster. Fitting tests only some folds of a table of
        500 rows or more, so the others take up to five more fits here.

        Parameters
        ----------
        X, y : optional
            New runs to score instead, with the inputs and the outputs of the table. A run with a
            missing value or a failure code is not scored.

        Returns
        -------
        xarray.Dataset
            `observed` and `predicted` along `run`; `r2`, `rmse` and the `interval_coverage` of the
            95% prediction intervals, on `n_scored` runs; and `model_weight` along `model`. The
            intervals are calibrated on cross-validated residuals, so only new runs test them
            independently.

        Examples
        --------
        >>> X, X_test = np.random.default_rng(0).random((2, 100, 2))
        >>> emulator = emulate(X, X[:, 0] + 2 * X[:, 1])
        >>> round(emulator.validate_fit().r2.item(), 2)
        1.0
        >>> round(emulator.validate_fit(X_test, X_test[:, 0] + 2 * X_test[:, 1] + 3).rmse.item(), 2)
        3.0
        """
        if (X is None) != (y is None):
            raise InputError("X and y must be passed together. Pass both, or neither.")
        runs = self._store.runs
        predictors = self._predictors.by_index
        if X is None:
            scored_runs = RunTable.from_runs(runs)
            weights = runs.table.weights
            validations = cross_validate(predictors, scored_runs, weights, complete_cv_predictions)
        else:
            scored_runs = load_new_runs(runs, X, y)
            validations = score_new_runs(predictors, scored_runs)
        return build_validation_dataset(validations, scored_runs, self._predictors.template)

    def main_effect(self, name: str) -> xr.DataArray:
        """Return E[Y | the input `name`] minus the mean, over that input's range or levels.

        Inputs that depend on it follow their conditional distribution.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> emulator = emulate(X, X[:, 0] + 2 * X[:, 1], {"bounds": [[0, 1]] * 2})
        >>> emulator.main_effect("x2").interp(x2=[0.25, 0.75]).values.round(2)
        array([-0.5,  0.5])
        """
        grids = self._predictors.reference.build_grids([name], CURVE_POINT_COUNT)
        return self._predictors.stack_curves(
            lambda _, predictor: predictor.compute_main_effect(name, grids)
        )

    def pair_effect(self, a: str, b: str) -> xr.DataArray:
        """Return the pure interaction: E[Y | both inputs] minus the mean and both main effects.

        It is NaN at combinations that dependent inputs never take.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> emulator = emulate(X, X[:, 0] * X[:, 1], {"bounds": [[0, 1]] * 2})
        >>> effect = emulator.pair_effect("x1", "x2")  # (x1 - 1/2) (x2 - 1/2)
        >>> round(float(effect.interp(x1=0.9, x2=0.9)), 2)
        0.16
        """
        if a == b:
            raise InputError(
                f"A pair effect needs two inputs, and both are {a!r}. Use main_effect."
            )
        grids = self._predictors.reference.build_grids([a, b], SURFACE_POINT_COUNT)
        return self._predictors.stack_curves(
            lambda _, predictor: predictor.compute_pair_effect(a, b, grids)
        )

    def probability(self, name: str, *, above: Any = None, below: Any = None) -> xr.DataArray:
        """Return the probability that the output passes a threshold, given the input `name`.

        Examples
        --------
        >>> X = np.random.default_rng(0).random((200, 2))
        >>> emulator = emulate(X, X[:, 0] + X[:, 1], {"bounds": [[0, 1]] * 2})
        >>> emulator.probability("x1", above=1).interp(x1=[0.2, 0.7]).values.round(1)
        array([0.2, 0.7])
        """
        requested = Exceedance(above=above, below=below).thresholds
        grids = self._predictors.reference.build_grids([name], CURVE_POINT_COUNT)
        outputs = self._store.get_levels(None).output_template
        thresholds = broadcast_thresholds(outputs, requested).values.ravel()

        def compute_curve(index: int, predictor: OutputPredictor) -> xr.DataArray:
            event = Exceedance(**{"above" if below is None else "below": thresholds[index]})
            return predictor.compute_probability_curve(name, event, grids)

        return self._predictors.stack_curves(compute_curve)

"""`find_regions`: scenario discovery on the surrogate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.api.loading import load_runs
from salib_kernel.api.pipeline import iter_fitted_batches, run_pipeline
from salib_kernel.api.predictor import build_predictors
from salib_kernel.api.region_labels import count_observed_levels, label_regions
from salib_kernel.api.store import FitStore
from salib_kernel.api.subsets import Partition
from salib_kernel.api.thresholds import broadcast_thresholds
from salib_kernel.errors import Caution, InputError
from salib_kernel.estimators.regions.estimand import FailureRegions
from salib_kernel.input_model.options import Options
from salib_kernel.results.cautions import add_cautions
from salib_kernel.results.regions import drop_regions
from salib_kernel.runtime import show_progress


def find_regions(
    X: Any,
    y: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    above: Any = None,
    below: Any = None,
    max_regions: int = 3,
    min_density: float = 0.8,
    by: str | None = None,
    law: str = "auto",
    independent: bool | None = None,
    nan_policy: str = "raise",
    failure_codes: Sequence[float] | None = None,
    weights: Any = None,
    conf_level: float = 0.95,
) -> xr.Dataset:
    """Find boxes of the input space in which the output is beyond a threshold.

    This is scenario discovery as by PRIM, but on a large sample of the surrogate, with its noise.
    Each box restricts at most five inputs, and adds at least 5% of the event to the earlier ones.
    The estimates are checked against the counts of runs.

    Parameters
    ----------
    X, y, problem, by, law, independent, nan_policy, failure_codes, weights, conf_level
        As in `sobol`.
    above, below : float, or a mapping by output
        The threshold. If `y` is boolean, or only 0 and 1, the default event is that it is 1.
    max_regions : int
        The largest number of boxes.
    min_density : float
        The probability that the event must have in a box.

    Returns
    -------
    xarray.Dataset
        By `region` and `input`: the inclusive bounds `lower` and `upper`, which are infinite where
        unrestricted, and `levels`, a JSON list for a restricted categorical input. A temporal bound
        is in days, and as text in `lower_time` or `upper_time`. By `region`, numbered from 1:
        `density`, the probability of the event in the box, and `coverage`, the fraction of the
        event in it, each with `_low` and `_high`; `n_inside`, the runs in it, and
        `n_inside_passed`, those in the event. Boxes may overlap, so `union_density` and
        `union_coverage` describe them together. There is no region if no box has `min_density`.

    Raises
    ------
    InputError
        If no run is in the event, or every run is.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((100, 3))
    >>> regions = find_regions(X, X[:, 0], {"bounds": [[0, 1]] * 3}, above=0.7)
    >>> regions.lower.values.round(2)
    array([[ 0.7, -inf, -inf]])
    """
    options = Options(law, independent, nan_policy, failure_codes, weights)
    return estimate_regions(
        FitStore(load_runs(X, y, problem, options, copy_data=True)),
        above=above,
        below=below,
        max_regions=max_regions,
        min_density=min_density,
        by=by,
        conf_level=conf_level,
    )


@show_progress()
def estimate_regions(store: FitStore, *, by: str | None, **options: Any) -> xr.Dataset:
    """Return the result of `find_regions` for the runs in `store`, and the `options` of that."""
    estimand = FailureRegions(**options)
    partition = store.get_levels(by)
    values = store.runs.response.values
    is_binary = ((values == 0) | (values == 1) | np.isnan(values)).all()
    if is_binary and estimand.above is None and estimand.below is None:
        estimand = replace(estimand, above=0.5)
    _require_runs_on_both_sides(partition, estimand)

    result = search_regions(partition, estimand)
    is_too_sparse = result["feasible_density"] < estimand.min_density
    if not is_too_sparse.any():
        return result
    feasible_density = float(result["feasible_density"].min())
    scope = ", for some outputs or levels" if is_too_sparse.size > 1 else ""
    caution = Caution(
        "min_density_not_reached",
        f"The event has a probability of {estimand.min_density:g} in no box{scope}.",
        f"It is concentrated in boxes of a lower density: pass min_density={feasible_density:g}.",
    )
    return add_cautions(drop_regions(result, is_too_sparse), [caution])


def search_regions(partition: Partition, estimand: FailureRegions) -> xr.Dataset:
    """Return the labeled regions, including those of a `feasible_density` below `min_density`.

    The subsets of `partition` must cache their fits.
    """
    predictors = [
        build_predictors(partition.runs, subset, iter_fitted_batches(subset))
        for subset in partition.subsets
    ]
    box_shape = (len(partition.subsets[0].table.variables), count_observed_levels(predictors))
    packed = run_pipeline(partition, replace(estimand, box_shape=box_shape))
    return label_regions(packed, partition, predictors)


def _require_runs_on_both_sides(partition: Partition, estimand: FailureRegions) -> None:
    """Raise `InputError` if the event happens in no run of any output, or in all runs of all."""
    thresholds = broadcast_thresholds(partition.output_template, estimand.thresholds).values
    values = partition.runs.response.values.astype(float)
    side = estimand.event.side
    is_finite = np.isfinite(values)
    is_event = (side * values > side * thresholds)[is_finite]
    if is_event.size == 0 or 0 < is_event.mean() < 1:
        return
    side_name = "above" if side > 0 else "below"
    raise InputError(
        f"{'Every' if is_event.all() else 'No'} run has an output {side_name} the threshold "
        f"{estimand.thresholds!r}, so the runs cannot locate the event. The output ranges from "
        f"{values[is_finite].min():.6g} to {values[is_finite].max():.6g}. Set {side_name} within "
        "that range, or add runs near the threshold with next_runs."
    )

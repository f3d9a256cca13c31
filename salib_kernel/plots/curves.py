"""Indices as curves: along a dimension of the output, or against the number of rows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.api.sobol import sobol
from salib_kernel.data.alignment import align_runs
from salib_kernel.errors import InputError
from salib_kernel.input_model.problem import get_listed_names
from salib_kernel.plots import lines, style
from salib_kernel.plots.labels import format_label, format_labels
from salib_kernel.plots.runs import compute_convergence, get_single_output
from salib_kernel.results.deserialization import as_dataset
from salib_kernel.results.ranking import (
    MEASURE_TITLES,
    get_output_dims,
    get_ranking_measure,
    list_input_measures,
    require_indices,
    select_single_output,
    stack_interval,
)
from salib_kernel.results.titles import format_title

DEFAULT_CURVE_COUNT = 6  # more curves cannot be distinguished by color


def over_time(
    result: Any,
    dim: Hashable = None,
    *,
    measure: str | None = None,
    top: int | None = DEFAULT_CURVE_COUNT,
    ax: Axes | None = None,
) -> Axes:
    """Plot each input's index, with its interval, along time or another output dimension.

    The intervals are bands, or error bars at some of the points if bands would hide each other.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
    dim : str, optional
        Needed only if several output dimensions remain.
    measure : {"S1", "ST", "shapley", "delta", "pawn", "quantile_index"}, optional
        By default the total index, the Shapley effect if the inputs are dependent, or delta for a
        result of `distribution`.
    top : int or None
        The number of inputs to show, ranked by their maximum index. None shows all.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> level = xr.DataArray(X @ [[3, 1], [1, 3]], {"year": [2030, 2040]}, ("run", "year"))
    >>> over_time(sk.sobol(X, level)).lines[0].get_ydata().round(1)
    array([0.9, 0.1])
    """
    dataset, coordinate = lines.select_series(as_dataset(result), dim)
    measure = resolve_measure(dataset, measure)
    ax = style.prepare_axes(ax)
    maxima = dataset[measure].fillna(0).max(coordinate.dims)
    _draw_index_curves(ax, coordinate, dataset, measure, top, rank_by=maxima)
    return ax


def convergence(
    X: Any,
    y: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    measure: str | None = None,
    top: int | None = DEFAULT_CURVE_COUNT,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Plot the indices from all, 1/2, 1/4, ... of the runs, to show whether they have converged.

    This calls `sobol` up to five times.

    Parameters
    ----------
    X, y, problem, **options
        Passed to `sobol`. `y` must have one output.
    measure : {"S1", "ST", "shapley"}, optional
        As in `over_time`.
    top : int or None
        The number of inputs to show, ranked by their index from all runs. None shows all.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> X = np.random.default_rng(0).random((120, 2))
    >>> convergence(X, X @ [1, 3], method="direct", max_order=1).lines[0].get_xdata()
    array([ 30,  60, 120])
    """
    names = get_listed_names(problem, "names")
    frame, response, weights = align_runs(X, y, names, None, options.get("weights"))
    output = get_single_output(response)
    options["weights"] = None if weights is None else np.asarray(weights)
    full_result = select_single_output(sobol(frame, output, problem, **options))
    measure = resolve_measure(full_result, measure)
    indices = compute_convergence(frame, output, problem, full_result, options, measure)
    return draw_convergence(indices, measure, top, ax)


def draw_convergence(indices: xr.Dataset, measure: str, top: int | None, ax: Axes | None) -> Axes:
    """Draw `indices`, a result of `compute_convergence`, against the number of rows."""
    ax = style.prepare_axes(ax)
    final_indices = indices[measure].isel(rows=-1)
    _draw_index_curves(ax, indices["rows"], indices, measure, top, rank_by=final_indices)
    row_counts = indices["rows"].values
    ax.set(xscale="log", xlabel="Rows used")
    ax.set_xticks(row_counts, [f"{row_count:,}" for row_count in row_counts])
    ax.minorticks_off()
    return ax


def draw_output_statistic(
    results: Mapping[str, xr.Dataset], statistic: str, y_label: str, ax: Axes
) -> None:
    """Draw a statistic of the output along the output dimension, one line for each result.

    Parameters
    ----------
    results
        Results with the same single output dimension, by legend label.
    statistic
        The variable to draw, such as "output_mean" or "probability".
    y_label
        The title of the y axis.
    ax
        The axes to draw on.
    """
    first_result = next(iter(results.values()))
    coordinate = first_result[get_output_dims(first_result)[0]]
    intervals = [stack_interval(result, statistic) for result in results.values()]
    style.prepare_axes(ax)
    handles = lines.draw_interval_lines(ax, coordinate, intervals)
    ax.set_ylabel(format_label(y_label, line_length=36))
    if statistic == "probability":
        probabilities = np.array([estimate for estimate, _, _ in intervals])
        line_maxima = np.nan_to_num(probabilities).max(axis=1)
        style.scale_probability_axis(
            ax,
            typical_probability=line_maxima[line_maxima > 0].min(initial=1),
            min_probability=probabilities[probabilities > 0].min(initial=1),
        )
    if len(results) > 1:
        style.add_legend(ax, handles, format_labels(results))


def resolve_measure(dataset: xr.Dataset, measure: str | None) -> str:
    """Validate `measure`, which defaults to the index by which the inputs are ranked."""
    require_indices(dataset)
    if measure is None:
        return get_ranking_measure(dataset)
    available_measures = list(list_input_measures(dataset))
    if measure not in available_measures:
        raise InputError(f"measure must be one of {available_measures}, got {measure!r}.")
    return measure


def _draw_index_curves(
    ax: Axes,
    coordinate: xr.DataArray,
    indices: xr.Dataset,
    measure: str,
    top: int | None,
    rank_by: xr.DataArray,
) -> None:
    """Draw `indices[measure]` along `coordinate` for the `top` inputs.

    The inputs are ranked by `rank_by`, of shape (input_count,).
    """
    style.validate_top(top)
    estimates = indices[measure]
    if estimates.isnull().all():
        style.draw_message(ax, f"{MEASURE_TITLES[measure]}: undefined or not computed.")
        return
    ranked_inputs = np.argsort(-rank_by.values, kind="stable")[:top]
    # Colors follow the column order, so that plots of the same inputs can be compared.
    drawn_inputs = np.sort(ranked_inputs)
    intervals = [stack_interval(indices.isel(input=index), measure) for index in drawn_inputs]
    handles = lines.draw_interval_lines(ax, coordinate, intervals)
    ax.set_ylim(min(0.0, float(estimates.min())), None)
    ax.set_ylabel(MEASURE_TITLES[measure])

    handle_by_input = dict(zip(drawn_inputs, handles, strict=True))
    ranked_handles = [handle_by_input[index] for index in ranked_inputs]
    ranked_names = indices["input"].values[ranked_inputs]
    labels = format_labels(format_title(indices, name) for name in ranked_names)
    input_count = indices.sizes["input"]
    legend_title = f"Top {len(labels)} of {input_count}" if len(labels) < input_count else None
    style.add_legend(ax, ranked_handles, labels, legend_title)

"""Plots of a value-of-information analysis: EVPI, EVPPI and acceptability curves."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.plots import lines, style
from salib_kernel.plots.curves import DEFAULT_CURVE_COUNT
from salib_kernel.plots.index_bars import DEFAULT_BAR_COUNT, compute_bar_figure_size, label_bars
from salib_kernel.plots.labels import format_label, format_labels
from salib_kernel.results.deserialization import as_dataset
from salib_kernel.results.ranking import (
    rank_by_evppi,
    require_decision,
    squeeze_outputs,
    stack_interval,
)
from salib_kernel.results.titles import (
    format_level,
    format_title,
    format_with_units,
    get_title_attribute,
)

DEFAULT_EVPPI_CURVE_COUNT = DEFAULT_CURVE_COUNT - 1  # in addition to the curve of EVPI
_INPUT_COLOR = "#5b9fd0"
_SET_COLOR = "#7cc7a9"


def evppi(result: Any, *, top: int | None = DEFAULT_BAR_COUNT, ax: Axes | None = None) -> Axes:
    """Plot the EVPPI of each input and set of inputs as ranked bars, with a line at the EVPI.

    Parameters
    ----------
    result : xarray.Dataset
        From `value_of_information`, for one case.
    top : int or None
        The number of bars. None shows all.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> result = sk.value_of_information(X, X * [1, 3] + [1, 0])
    >>> [label.get_text() for label in evppi(result).get_yticklabels()]
    ['x2', 'x1']
    """
    style.validate_top(top)
    dataset = squeeze_outputs(_load_decision(result))
    full_table = rank_by_evppi(dataset)
    table = full_table.iloc[:top]
    ax = style.prepare_axes(ax, compute_bar_figure_size(len(table)))

    positions = np.arange(len(table))
    is_set = table["is_set"].to_numpy()
    for mask, label, color in [
        (~is_set, "One input", _INPUT_COLOR),
        (is_set, "A set of inputs", _SET_COLOR),
    ]:
        if mask.any():
            ax.barh(positions[mask], table["evppi"][mask], height=0.7, color=color, label=label)
    interval_label = f"{format_level(dataset)} interval"
    ax.hlines(
        positions,
        table["evppi_low"],
        table["evppi_high"],
        style.TEXT_COLOR,
        lw=1,
        label=interval_label,
    )
    evpi, evpi_lower, evpi_upper = stack_interval(dataset, "evpi")
    ax.axvline(evpi, color=style.ORANGE, ls="--", label="Everything (EVPI)")
    ax.axvspan(evpi_lower, evpi_upper, color=style.ORANGE, alpha=0.15, lw=0)

    x_label = _format_value_label(dataset)
    if len(table) < len(full_table):
        x_label += f", top {len(table)} of {len(full_table)}"
    ax.set(xlim=(0, None), xlabel=x_label)
    label_bars(ax, dataset, table.index)
    return ax


def acceptability(result: Any, dim: Hashable = None, *, ax: Axes | None = None) -> Axes:
    """Plot each option's probability of being best along a dimension such as willingness to pay.

    Rings mark the option with the best expected value, which need not be the most probable best.

    Parameters
    ----------
    result : xarray.Dataset
        From `value_of_information`.
    dim : str, optional
        Needed only if several output dimensions remain.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> gains = xr.DataArray(X * [0, 1], dims=("run", "option"))
    >>> price = xr.DataArray([1, 2], {"price": [1, 2]})
    >>> result = sk.value_of_information(X, price * gains - [0, 0.6], {"bounds": [[0, 1]] * 2})
    >>> acceptability(result).lines[1].get_ydata().round(2)
    array([0.4, 0.7])
    """
    dataset, coordinate = lines.select_series(_load_decision(result), dim)
    intervals = stack_interval(dataset.transpose("option", ...), "chance_best")
    probabilities, _, _ = intervals
    ranked_options = np.argsort(-probabilities.max(axis=1), kind="stable")
    drawn_options = np.sort(ranked_options[: len(style.PALETTE)])
    ax = style.prepare_axes(ax)
    handles = lines.draw_interval_lines(
        ax, coordinate, [intervals[:, index] for index in drawn_options]
    )
    best_options = dataset["shortfall"].argmin(["option"])
    rings = ax.scatter(
        lines.get_x_positions(coordinate),
        dataset["chance_best"].isel(best_options),
        s=45,
        c="none",
        edgecolors=style.TEXT_COLOR,
        zorder=3,
    )
    ax.set(ylim=(-0.03, 1.03), ylabel="Probability of being best")
    style.set_percent_ticks(ax)
    labels = format_labels(dataset["option"].values[drawn_options])
    style.add_legend(ax, [*handles, rings], [*labels, "Best on average"])
    return ax


def value_curves(
    result: Any,
    dim: Hashable = None,
    *,
    top: int | None = DEFAULT_EVPPI_CURVE_COUNT,
    ax: Axes | None = None,
) -> Axes:
    """Plot the EVPI and the largest EVPPIs along a dimension such as willingness to pay.

    Parameters
    ----------
    result : xarray.Dataset
        From `value_of_information`.
    dim : str, optional
        Needed only if several output dimensions remain.
    top : int or None
        The number of inputs and sets to show, ranked by their maximum EVPPI. None shows all.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> gains = xr.DataArray(X * [0, 1], dims=("run", "option"))
    >>> price = xr.DataArray([1, 2], {"price": [1, 2]})
    >>> result = sk.value_of_information(X, price * gains - [0, 0.6], {"bounds": [[0, 1]] * 2})
    >>> value_curves(result).lines[0].get_ydata().round(2)
    array([0.08, 0.09])
    """
    style.validate_top(top)
    dataset, coordinate = lines.select_series(_load_decision(result), dim)
    evppi_intervals = stack_interval(dataset.transpose("learn", ...), "evppi")
    evppi_estimates, _, _ = evppi_intervals
    ranked_indices = np.argsort(-evppi_estimates.max(axis=1), kind="stable")[:top]
    intervals = [stack_interval(dataset, "evpi")]
    intervals += [evppi_intervals[:, index] for index in ranked_indices]
    ax = style.prepare_axes(ax)
    handles = lines.draw_interval_lines(ax, coordinate, intervals)
    ax.set(ylim=(0, None), ylabel=_format_value_label(dataset))
    ranked_names = dataset["learn"].values[ranked_indices]
    labels = format_labels(format_title(dataset, name) for name in ranked_names)
    style.add_legend(ax, handles, ["Everything (EVPI)", *labels])
    return ax


def _load_decision(result: Any) -> xr.Dataset:
    dataset = as_dataset(result)
    require_decision(dataset)
    return dataset


def _format_value_label(dataset: xr.Dataset) -> str:
    units = get_title_attribute(dataset, "units")
    return format_label(format_with_units("Value of learning it", units), line_length=60)

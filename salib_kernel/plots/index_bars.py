"""The bar chart of one output's sensitivity indices."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.plots import style
from salib_kernel.plots.labels import format_label, format_labels
from salib_kernel.results.ranking import (
    MEASURE_TITLES,
    are_independent,
    build_input_table,
    has_sobol_terms,
    list_displayed_measures,
    select_single_output,
)
from salib_kernel.results.titles import describe_result_event, format_level, format_title

DEFAULT_BAR_COUNT = 20  # the most that are legible on a page
MIN_SEGMENT_LENGTH = 0.001  # a segment that is shorter in every stacked bar is not drawn
UNDEFINED_MESSAGE = "The indices are undefined for this output."

_BAR_COLORS = ("#5b9fd0", "#f2b55e", "#7cc7a9", "#dba3c4")  # by interaction order, or by measure
_REMAINDER_COLOR = "#d5dae0"


class _BarSegment(NamedTuple):
    """One segment of the stacked bars. `lengths` has one entry for each bar."""

    label: str
    lengths: np.ndarray
    color: str


def indices(result: Any, *, top: int | None = DEFAULT_BAR_COUNT, ax: Axes | None = None) -> Axes:
    """Plot the ranked first-order and total indices, stacked by interaction order.

    The indices of dependent inputs, and those of `distribution`, do not decompose by order, so
    they are drawn as grouped bars.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        For one output.
    top : int or None
        The number of inputs to show. None shows all.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> [label.get_text() for label in indices(sk.sobol(X, X @ [1, 3])).get_yticklabels()]
    ['x2', 'x1']
    """
    style.validate_top(top)
    dataset = select_single_output(result)
    full_table = build_input_table(dataset)
    table = full_table.iloc[:top]
    ax = style.prepare_axes(ax, compute_bar_figure_size(len(table)))
    measures = [name for name in list_displayed_measures(dataset) if table[name].notna().any()]
    if not measures:
        return style.draw_message(ax, UNDEFINED_MESSAGE)

    is_stacked = are_independent(dataset) and has_sobol_terms(dataset)
    if is_stacked:
        _draw_stacked_bars(ax, dataset, table)
        offsets = {"S1": -0.13, "ST": 0.13}
    else:
        offsets = _draw_grouped_bars(ax, table, measures)
    positions = np.arange(len(table))
    for measure, offset in offsets.items():
        if table[measure].notna().any():
            _draw_error_bars(ax, table, measure, positions + offset, has_markers=is_stacked)
    interval_label = f"{format_level(dataset)} interval"
    ax.plot([], [], color=style.TEXT_COLOR, lw=1, label=interval_label)  # only a legend entry

    min_lower_bound = table[[f"{measure}_low" for measure in offsets]].min(axis=None)
    ax.set_xlim(min(0.0, min_lower_bound), None)
    ax.set_xlabel(_format_index_label(dataset) + format_subset_suffix(len(table), len(full_table)))
    label_bars(ax, dataset, table.index)
    return ax


def label_bars(ax: Axes, dataset: xr.Dataset, names: pd.Index) -> None:
    """Title the horizontal bars from the top with the inputs `names`, and add grid and legend."""
    tick_labels = format_labels(format_title(dataset, name) for name in names)
    ax.set_yticks(range(len(names)), tick_labels, fontsize="small")
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=style.GRID_COLOR, lw=0.6)
    style.add_legend(ax, *ax.get_legend_handles_labels())


def compute_bar_figure_size(bar_count: int) -> style.FigureSize:
    """Return the size of a figure with `bar_count` horizontal bars."""
    return style.PAGE_WIDTH, max(2.2, 0.9 + 0.34 * bar_count)


def format_subset_suffix(drawn_count: int, input_count: int) -> str:
    """Return the axis label suffix that says how many inputs are drawn, or "" if all are."""
    return f" (top {drawn_count} of {input_count} inputs)" if drawn_count < input_count else ""


def _draw_stacked_bars(ax: Axes, dataset: xr.Dataset, table: pd.DataFrame) -> None:
    """Draw the total index of each input in `table`, split by interaction order."""
    indices_by_order = dataset["S_by_order"].sel(input=list(table.index)).fillna(0).clip(min=0)
    segments = [_BarSegment("Main effect", indices_by_order.sel(order=1).values, _BAR_COLORS[0])]
    higher_orders = indices_by_order["order"].values[1:]
    for order, color in zip(higher_orders, _BAR_COLORS[1:], strict=False):
        label = f"Interactions of order {order}"
        segments.append(_BarSegment(label, indices_by_order.sel(order=order).values, color))
    listed_total = sum(segment.lengths for segment in segments)
    remainder = (table["ST"].fillna(0) - listed_total).clip(lower=0).to_numpy()
    remainder_label = "Higher orders" if len(segments) > 1 else "Interactions"
    segments.append(_BarSegment(remainder_label, remainder, _REMAINDER_COLOR))

    positions = np.arange(len(table))
    starts = np.zeros(len(table))
    for label, lengths, color in segments:
        if lengths.max() >= MIN_SEGMENT_LENGTH:
            ax.barh(positions, lengths, height=0.7, left=starts, color=color, label=label)
        starts = starts + lengths


def _draw_grouped_bars(ax: Axes, table: pd.DataFrame, measures: Sequence[str]) -> dict[str, float]:
    """Draw one bar for each input and measure, and return the vertical offset of each measure."""
    group_height = 0.8
    bar_height = group_height / len(measures)
    offsets = {
        measure: (index + 0.5) * bar_height - group_height / 2
        for index, measure in enumerate(measures)
    }
    for measure, color in zip(measures, _BAR_COLORS, strict=False):
        positions = np.arange(len(table)) + offsets[measure]
        ax.barh(positions, table[measure], bar_height, color=color, label=MEASURE_TITLES[measure])
    return offsets


def _draw_error_bars(
    ax: Axes, table: pd.DataFrame, measure: str, positions: np.ndarray, *, has_markers: bool
) -> None:
    """Draw the confidence intervals of `measure` and, if `has_markers`, its estimates."""
    ax.hlines(positions, table[f"{measure}_low"], table[f"{measure}_high"], style.TEXT_COLOR, lw=1)
    if has_markers:
        ax.plot(
            table[measure],
            positions,
            "o",
            label=MEASURE_TITLES[measure],
            ms=4,
            color=style.TEXT_COLOR,
            mfc="white" if measure == "S1" else style.TEXT_COLOR,
            clip_on=False,
            zorder=3,
        )


def _format_index_label(dataset: xr.Dataset) -> str:
    """Return the axis label that says what the indices measure."""
    if not has_sobol_terms(dataset):
        return "Influence, from 0 to 1"
    if "side" in dataset.attrs:
        event = describe_result_event(dataset, "is")
        return format_label(f"Fraction of the variance in whether {event}", line_length=60)
    return "Fraction of the output's variance"

"""The heat map of one output's second-order indices."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.errors import InputError
from salib_kernel.plots import style
from salib_kernel.plots.index_bars import UNDEFINED_MESSAGE, format_subset_suffix
from salib_kernel.plots.labels import format_labels
from salib_kernel.results.ranking import (
    are_independent,
    build_input_table,
    build_interaction_table,
    select_single_output,
)

MAX_LEGIBLE_INPUTS = 12  # on a page; a larger map has no numbers in its cells
CONTEXT_INPUT_COUNT = 6  # the highest-ranked inputs are shown even if they do not interact
MIN_PRINTED_INDEX = 0.005  # a smaller index rounds to 0.00
MIN_COLOR_LIMIT = 0.05  # a shorter color scale would magnify the noise of an additive model


def interactions(
    result: Any, *, top: int | None = MAX_LEGIBLE_INPUTS, ax: Axes | None = None
) -> Axes:
    """Plot the second-order indices as a heat map, in bold where the interval excludes 0.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        For one output, with ``max_order`` of 2 or more.
    top : int or None
        The maximum number of inputs, taken from the strongest pairs. None shows all.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    >>> result = sk.sobol(X, X.prod(axis=1), {"bounds": [[-1, 1]] * 2})
    >>> interactions(result).texts[0].get_text()
    '1.00'
    """
    style.validate_top(top)
    dataset = select_single_output(result)
    pairs = _build_pair_table(dataset)
    if pairs.empty:
        raise InputError(
            "The result has no pairs of inputs. Call sobol with at least two inputs and "
            "max_order=2 or more."
        )
    names = select_map_inputs(dataset, top)
    ax = style.prepare_axes(ax, compute_map_figure_size(len(names)))
    if pairs["S"].isna().all():
        return style.draw_message(ax, UNDEFINED_MESSAGE)

    # The lower triangle without its diagonal: rows are names[1:], and columns are names[:-1].
    cell_values = np.full((len(names) - 1, len(names) - 1), np.nan)
    index_by_name = {name: index for index, name in enumerate(names)}
    color_limit = max(pairs["S"].abs().max(), MIN_COLOR_LIMIT)
    is_legible = len(names) <= MAX_LEGIBLE_INPUTS
    for pair in pairs[pairs["members"].map(set(names).issuperset)].itertuples():
        column, second_index = sorted(index_by_name[name] for name in pair.members)
        row = second_index - 1
        cell_values[row, column] = pair.S
        if is_legible and abs(pair.S) >= MIN_PRINTED_INDEX:
            is_dark_cell = abs(pair.S) > 0.6 * color_limit
            ax.text(
                column,
                row,
                f"{pair.S:.2f}",
                ha="center",
                va="center",
                fontsize="x-small" if len(names) > MAX_LEGIBLE_INPUTS / 2 else "medium",
                color="white" if is_dark_cell else style.TEXT_COLOR,
                weight="bold" if pair.S_low > 0 or pair.S_high < 0 else "normal",
            )
    is_signed = not are_independent(dataset)  # the terms of dependent inputs can be negative
    edges = np.arange(len(names)) - 0.5
    mesh = ax.pcolormesh(
        edges,
        edges,
        cell_values,
        cmap="RdBu" if is_signed else "Blues",
        vmin=-color_limit if is_signed else 0,
        vmax=color_limit,
        edgecolors="white",
    )

    font_size = "small" if is_legible else "xx-small"
    tick_labels = format_labels(names, line_count=2 if is_legible else 1)
    ax.set_yticks(range(len(names) - 1), tick_labels[1:], fontsize=font_size)
    style.set_named_ticks(ax.xaxis, names[:-1], len(names), font_size)
    x_label = format_subset_suffix(len(names), dataset.sizes["input"]).strip()
    ax.set(ylim=(edges[-1], edges[0]), xlabel=x_label)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.figure.colorbar(mesh, ax=ax, label="Second-order index", shrink=0.8)
    return ax


def select_map_inputs(dataset: xr.Dataset, top: int | None) -> list[str]:
    """Return the names of at most `top` inputs (but at least 2) for the heat map, in rank order.

    The inputs of the strongest pairs are selected first, and then the highest-ranked inputs.
    """
    ranked_names = list(build_input_table(dataset).index)
    if top is None:
        return ranked_names
    pairs = _build_pair_table(dataset)
    printed_pairs = pairs["members"][pairs["S"].abs() >= MIN_PRINTED_INDEX]
    candidates = [name for pair in printed_pairs for name in pair]
    candidates += ranked_names[:CONTEXT_INPUT_COUNT]
    selected_names = list(dict.fromkeys(candidates))[: max(top, 2)]
    return [name for name in ranked_names if name in selected_names]


def compute_map_figure_size(input_count: int) -> style.FigureSize:
    """Return the size of a heat map of `input_count` inputs."""
    height = min(2.2 + 0.3 * input_count, style.PAGE_WIDTH)
    return min(height + 2, style.PAGE_WIDTH), height


def _build_pair_table(dataset: xr.Dataset) -> pd.DataFrame:
    """Return the rows of `build_interaction_table` that have exactly two inputs."""
    terms = build_interaction_table(dataset)
    return terms[terms["members"].map(len) == 2]

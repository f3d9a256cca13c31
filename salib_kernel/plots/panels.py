"""A grid of panels, with one for each input or region."""

import math
from collections.abc import Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from salib_kernel.plots import style
from salib_kernel.plots.labels import format_labels

DEFAULT_PANEL_COUNT = 6  # two full rows
MAX_PANELS_PER_ROW = 3
PANEL_LINE_LENGTH = 22  # characters that fit along a panel


def prepare_panels(axes: Sequence[Axes] | None, panel_count: int) -> list[Axes]:
    """Return at most `panel_count` of `axes`, or that many on a new figure if it is None."""
    if axes is None:
        return add_panels(style.create_figure(compute_panel_figure_size(panel_count)), panel_count)
    return list(np.ravel(np.asarray(axes, object)))[:panel_count]


def add_panels(figure: Figure, panel_count: int) -> list[Axes]:
    """Add a grid of `panel_count` axes to `figure`."""
    layout = _compute_layout(panel_count)
    return [
        style.prepare_axes(figure.add_subplot(*layout, index + 1)) for index in range(panel_count)
    ]


def align_panels(panels: Sequence[Axes], names: Sequence[str]) -> None:
    """Title the x axes with `names`, and give all `panels` one y range."""
    y_limits = np.array([ax.get_ylim() for ax in panels])
    for ax, label in zip(panels, format_labels(names, PANEL_LINE_LENGTH), strict=True):
        ax.set_xlabel(label)
        ax.set_ylim(y_limits.min(), y_limits.max())
        hide_inner_y_labels(ax)


def hide_inner_y_labels(ax: Axes) -> None:
    """Remove the title and the tick labels of the y axis, unless `ax` is in the first column."""
    subplot_spec = ax.get_subplotspec()
    if subplot_spec is not None and not subplot_spec.is_first_col():
        ax.set_ylabel("")
        ax.tick_params(labelleft=False)


def compute_panel_figure_size(panel_count: int) -> style.FigureSize:
    """Return the size of a figure with `panel_count` panels."""
    row_count, column_count = _compute_layout(panel_count)
    return min(style.PAGE_WIDTH, 4.0 * column_count), 0.2 + 2.5 * row_count


def _compute_layout(panel_count: int) -> tuple[int, int]:
    """Return the numbers of rows and columns of the grid."""
    row_count = max(1, math.ceil(panel_count / MAX_PANELS_PER_ROW))
    return row_count, max(1, math.ceil(panel_count / row_count))

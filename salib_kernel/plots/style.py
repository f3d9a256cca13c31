"""Colors, axes, ticks and legends that the plots share. Matplotlib is imported on first use."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
lazy from matplotlib.figure import Figure

from salib_kernel.errors import InputError
from salib_kernel.plots.labels import format_labels

# Width and height, in inches.
type FigureSize = tuple[float, float]

PAGE_WIDTH = 7.0  # the text width of a printed page, in inches
DEFAULT_FIGURE_SIZE = (PAGE_WIDTH, 3.4)
HEAT_MAP_FIGURE_SIZE = (5.6, 3.5)
POINTS_PER_INCH = 72

TEXT_COLOR = "#1f2933"
RUN_COLOR = "#8793a0"
GRID_COLOR = "#dde2e7"
BLUE = "#0072b2"
ORANGE = "#d55e00"
# Okabe and Ito's palette, which color-blind readers can distinguish.
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")

# A smaller probability is indistinguishable from 0 on a linear axis.
MIN_LINEAR_PROBABILITY = 0.02
# A probability this many times smaller than the typical one adds nothing to the risk.
NEGLIGIBLE_PROBABILITY_FACTOR = 100

MAX_TICK_LABEL_LENGTH = 22  # characters
POINTS_PER_CHARACTER = 8  # for small text, allowing for the space that other labels take
MAX_SLANTED_TICKS = 15  # more tick labels overlap unless they are vertical


def create_figure(size: FigureSize) -> Figure:
    """Create a pyplot figure with a constrained layout."""
    return pyplot.figure(figsize=size, layout="constrained")


def prepare_axes(ax: Axes | None, size: FigureSize = DEFAULT_FIGURE_SIZE) -> Axes:
    """Apply the shared style to `ax`, or to the axes of a new figure of `size` if it is None."""
    if ax is None:
        ax = create_figure(size).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def add_legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str | None = None
) -> None:
    """Add a legend to the right of `ax`."""
    ax.legend(
        handles,
        labels,
        title=title,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
    )


def set_named_ticks(
    axis: Axis, names: Sequence[object], max_tick_count: int, font_size: str = "small"
) -> None:
    """Label the positions 0, 1, ... of `axis` with `names`, thinned to `max_tick_count`.

    On an x axis, they are rotated if they would overlap.
    """
    ax = axis.axes
    positions = range(0, len(names), math.ceil(len(names) / max_tick_count))
    labels = format_labels(
        [names[index] for index in positions], MAX_TICK_LABEL_LENGTH, line_count=1
    )
    axes_pixels = ax.get_position().width * ax.figure.bbox.width
    available_points = axes_pixels * POINTS_PER_INCH / ax.figure.dpi
    required_points = len(labels) * max(map(len, labels)) * POINTS_PER_CHARACTER
    text_options: dict[str, Any] = {}
    if axis is ax.xaxis and required_points > available_points:
        angle = 40 if len(labels) <= MAX_SLANTED_TICKS else 90
        text_options = {"rotation": angle, "rotation_mode": "anchor", "ha": "right", "va": "center"}
    axis.set_ticks(positions, labels, fontsize=font_size, **text_options)


def set_date_ticks(axis: Axis, max_tick_count: int) -> None:
    """Give `axis` concise date labels."""
    locator = AutoDateLocator(minticks=2, maxticks=max_tick_count)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ConciseDateFormatter(locator))


def set_percent_ticks(ax: Axes) -> None:
    """Label the y axis in percent, without trailing zeros."""
    ax.yaxis.set_major_formatter(
        lambda fraction, _: f"{100 * fraction:z.10f}".rstrip("0").rstrip(".") + "%"
    )


def needs_log_axis(probability: float) -> bool:
    """Return whether `probability` is positive but too small to read on a linear axis."""
    return 0 < probability < MIN_LINEAR_PROBABILITY


def scale_probability_axis(
    ax: Axes, typical_probability: float, min_probability: float = 1.0
) -> None:
    """Set the scale, limits and ticks of a y axis on which probabilities are already drawn.

    Parameters
    ----------
    ax
        The axes to modify.
    typical_probability
        Selects a logarithmic axis if it is small.
    min_probability
        The smallest probability to show on a logarithmic axis. The lower limit is clipped to
        between 2 and 4 decades below `typical_probability`.
    """
    max_probability = min(ax.dataLim.y1, 1.0) if ax.dataLim.y1 > 0 else 1.0
    if needs_log_axis(typical_probability):
        lower_limit = np.clip(
            min_probability / 2,
            typical_probability / NEGLIGIBLE_PROBABILITY_FACTOR**2,
            typical_probability / NEGLIGIBLE_PROBABILITY_FACTOR,
        )
        ax.set_yscale("log")
        ax.set_ylim(lower_limit, 1.5 * max_probability)
        ax.minorticks_off()
    else:
        ax.set_ylim(-0.04 * max_probability, 1.06 * max_probability)
    set_percent_ticks(ax)


def draw_message(ax: Axes, message: str) -> Axes:
    """Write `message` in place of a plot, since an empty plot would read as "no influence"."""
    ax.text(0.5, 0.5, message, ha="center", va="center", transform=ax.transAxes, color=TEXT_COLOR)
    ax.set_axis_off()
    return ax


def validate_top(top: int | None) -> None:
    """Raise `InputError` unless `top`, the number of inputs to show, is positive or None."""
    if top is not None and top < 1:
        raise InputError(f"top must be at least 1, or None to show all inputs, got {top}.")

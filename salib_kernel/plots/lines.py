"""Lines with confidence intervals along one dimension of a result."""

from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.lines import Line2D
lazy from matplotlib.transforms import ScaledTranslation

from salib_kernel.errors import InputError
from salib_kernel.plots import style
from salib_kernel.plots.labels import format_label
from salib_kernel.results.ranking import get_level_dim, get_output_dims, squeeze_outputs
from salib_kernel.results.titles import format_with_units

MAX_MARKED_POINTS = 12  # up to this many points each get a marker, an error bar and a tick label
MAX_BAND_AREA_FRACTION = 0.5  # bands that cover more of the plot hide each other
ERROR_BAR_COUNT = 7  # for a line with more than `MAX_MARKED_POINTS` points
ERROR_BAR_SPACING = 2.5  # typographic points between the error bars at one x position
_LINE_STYLES = ("-", "--", ":", "-.")


def select_series(dataset: xr.Dataset, dim: Hashable) -> tuple[xr.Dataset, xr.DataArray]:
    """Reduce a result to the one output dimension along which it is plotted.

    Parameters
    ----------
    dataset
        A result whose other output dimensions have length 1.
    dim
        The dimension to keep. None selects the longest, preferring any to that of `by`.

    Returns
    -------
    dataset : xarray.Dataset
    coordinate : xarray.DataArray
        The coordinate of `dim`.
    """
    output_dims = get_output_dims(dataset)
    if not output_dims:
        raise InputError(
            "The result has no output dimension to plot along. Use plots.indices or plots.evppi."
        )
    if dim is None:
        level_dim = get_level_dim(dataset)
        dim = max(output_dims, key=lambda name: (name != level_dim, dataset.sizes[name]))
    if dim not in output_dims:
        raise InputError(f"dim must be one of the output dimensions {output_dims}, got {dim!r}.")
    dataset = squeeze_outputs(dataset, keep=dim)
    return dataset, dataset[dim]


def get_x_positions(coordinate: xr.DataArray) -> np.ndarray:
    """Return numbers and dates unchanged, durations in hours, and names as their indices."""
    values = coordinate.values
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "h")
    return values if values.dtype.kind in "iufM" else np.arange(values.size)


def draw_interval_lines(
    ax: Axes, coordinate: xr.DataArray, intervals: Sequence[np.ndarray]
) -> list[Line2D]:
    """Draw lines with confidence bands, or with error bars if the bands would hide each other.

    Parameters
    ----------
    ax
        The axes to draw on.
    coordinate : DataArray of shape (point_count,)
        The x values, in any order.
    intervals : sequence of ndarray of shape (3, point_count)
        For each line, the estimates, the lower bounds and the upper bounds.

    Returns
    -------
    list of Line2D
        The legend handle of each line.
    """
    x = get_x_positions(coordinate)
    order = np.argsort(x)
    x = x[order]
    sorted_intervals = np.array(intervals)[..., order]
    has_error_bars = _are_bands_crowded(sorted_intervals)
    is_marked = x.size <= MAX_MARKED_POINTS
    marker = "o" if is_marked else ""
    bar_count = x.size if is_marked else ERROR_BAR_COUNT
    bar_indices = ((np.arange(bar_count) + 0.5) * x.size / bar_count).astype(int)

    handles = []
    for index, (estimate, lower, upper) in enumerate(sorted_intervals):
        palette_cycle, color_index = divmod(index, len(style.PALETTE))
        color = style.PALETTE[color_index]
        line_style = _LINE_STYLES[palette_cycle % len(_LINE_STYLES)]
        handles += ax.plot(x, estimate, line_style + marker, color=color, ms=3.5, lw=1.8)
        if has_error_bars:
            bars = ax.vlines(
                x[bar_indices], lower[bar_indices], upper[bar_indices], color, lw=1.1, alpha=0.6
            )
            offset_points = ERROR_BAR_SPACING * (index - (len(intervals) - 1) / 2)
            offset_inches = offset_points / style.POINTS_PER_INCH
            translation = ScaledTranslation(offset_inches, 0, ax.figure.dpi_scale_trans)
            bars.set_transform(ax.transData + translation)
        else:
            ax.fill_between(x, lower, upper, color=color, alpha=0.15, lw=0)
    label_axis(ax.xaxis, coordinate)
    ax.grid(axis="y", color=style.GRID_COLOR, lw=0.6)
    return handles


def _are_bands_crowded(intervals: np.ndarray) -> bool:
    """Return whether bands would hide each other. The shape is (line_count, 3, point_count)."""
    line_count, _, point_count = intervals.shape
    finite_values = intervals[np.isfinite(intervals)]
    if line_count <= 2 or finite_values.size == 0:
        return False
    _, lower, upper = intervals.swapaxes(0, 1)
    mean_total_width = np.nansum(upper - lower) / point_count
    return mean_total_width > MAX_BAND_AREA_FRACTION * np.ptp(finite_values)


def label_axis(axis: Axis, coordinate: xr.DataArray) -> None:
    """Set the ticks and the title of `axis` from the dtype and attributes of `coordinate`."""
    values = coordinate.values
    if values.dtype.kind == "M":
        style.set_date_ticks(axis, max_tick_count=9)
    elif values.dtype.kind in "iu":
        axis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    elif values.dtype.kind not in "fm":
        style.set_named_ticks(axis, list(values), MAX_MARKED_POINTS)
    units = "hours" if values.dtype.kind == "m" else str(coordinate.attrs.get("units", ""))
    title = format_with_units(coordinate.attrs.get("long_name", coordinate.name), units)
    axis.set_label_text(format_label(title, line_length=60))

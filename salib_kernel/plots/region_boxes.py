"""The boxes of `find_regions`, drawn over the runs."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.patches import Rectangle

from salib_kernel.errors import InputError
from salib_kernel.plots import effects, style
from salib_kernel.plots.input_axis import MAX_DISCRETE_LEVELS
from salib_kernel.plots.labels import format_label
from salib_kernel.plots.panels import PANEL_LINE_LENGTH, prepare_panels
from salib_kernel.plots.runs import ObservedRuns, load_observed_runs, permute_rows
from salib_kernel.plots.thresholds import is_beyond_threshold
from salib_kernel.results.deserialization import as_dataset
from salib_kernel.results.ranking import get_output_dims, get_setting
from salib_kernel.results.regions import (
    InputRestriction,
    is_region_result,
    list_restrictions,
    parse_numbers,
)
from salib_kernel.results.titles import format_title

# Half the width of a level's box, and of the jitter of its runs, as fractions of the level spacing.
LEVEL_HALF_WIDTH = 0.45
JITTER_HALF_WIDTH = 0.3
AXIS_MARGIN = 0.04  # of the range of the runs


class _AxisData(NamedTuple):
    """One axis of a panel: the runs' `positions`, the box's `spans`, and any level `labels`."""

    title: str
    positions: np.ndarray
    spans: Sequence[tuple[float, float]]
    labels: Sequence[str] | None = None
    is_date: bool = False


def regions(result: Any, X: Any, y: Any, *, axes: Sequence[Axes] | None = None) -> list[Axes]:
    """Plot each region over the runs, in the two inputs that it restricts most.

    A panel omits the runs that the region's other inputs exclude. A region in one input is drawn
    against the output.

    Parameters
    ----------
    result : xarray.Dataset
        From `find_regions`, for one output.
    X, y
        The runs, as they were passed to `find_regions`.
    axes : sequence of matplotlib.axes.Axes, optional
        One for each region.

    Returns
    -------
    list of matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> (ax,) = regions(sk.find_regions(X, X[:, 0], above=0.7), X, X[:, 0])
    >>> ax.get_xlabel()
    'x1'
    """
    dataset = as_dataset(result)
    if not is_region_result(dataset) or dataset["n_used"].size > 1:
        raise InputError(
            "result must be that of find_regions for one output. Select one with .sel or .isel."
        )
    dataset = dataset.squeeze(get_output_dims(dataset))
    names = dataset["input"].values.tolist()
    runs = load_observed_runs(X, y, names, get_setting(dataset, "failure_codes"))
    region_count = int(dataset["density"].count())
    panels = prepare_panels(axes, max(region_count, 1))
    if len(panels) < max(region_count, 1):
        raise InputError(f"axes has {len(panels)} entries, but there are {region_count} regions.")
    if not region_count:
        return [style.draw_message(panels[0], "No region was found.")]
    for index in range(region_count):
        draw_region(dataset.isel(region=index), runs, panels[index])
    return panels


def draw_region(region: xr.Dataset, runs: ObservedRuns, ax: Axes) -> None:
    """Draw one `region` of one output on `ax`, with the `runs` colored by the event."""
    restrictions = sorted(
        list_restrictions(region), key=lambda entry: entry.contains_runs(runs.inputs).sum()
    )
    rng = np.random.default_rng(0)
    x_axis, *other_axes = [
        _build_input_axis(region, entry, runs.inputs[entry.name], rng) for entry in restrictions[:2]
    ]
    output_axis = _AxisData(format_title(region, units=True), runs.output, [(-np.inf, np.inf)])
    y_axis = other_axes[0] if other_axes else output_axis

    is_shown = np.isfinite(runs.output + x_axis.positions + y_axis.positions)
    x_limits = _compute_axis_limits(x_axis, is_shown)
    y_limits = _compute_axis_limits(y_axis, is_shown)
    for entry in restrictions[2:]:
        is_shown &= entry.contains_runs(runs.inputs)
    rows = permute_rows(is_shown.size)
    rows = rows[is_shown[rows]][: effects.MAX_SCATTER_POINTS]
    is_event = is_beyond_threshold(runs.output[rows], float(region["limit"]), region.attrs["side"])
    for subset, color, marker in [(~is_event, style.RUN_COLOR, "o"), (is_event, style.ORANGE, "D")]:
        x = x_axis.positions[rows[subset]]
        y = y_axis.positions[rows[subset]]
        ax.scatter(x, y, s=8, c=color, marker=marker, alpha=0.7, linewidths=0, rasterized=True)

    for x_span, y_span in product(x_axis.spans, y_axis.spans):
        left, right = np.clip(x_span, *x_limits)
        bottom, top = np.clip(y_span, *y_limits)
        box = Rectangle((left, bottom), right - left, top - bottom, lw=1.4, clip_on=False)
        box.set(facecolor=(style.BLUE, 0.1), edgecolor=style.BLUE)
        ax.add_patch(box)
    ax.set(xlim=x_limits, ylim=y_limits)
    ax.set_title(f"Region {int(region['region'])}", fontsize="medium")
    _label_axis(ax.xaxis, x_axis)
    _label_axis(ax.yaxis, y_axis)


def _build_input_axis(
    region: xr.Dataset, entry: InputRestriction, column: pd.Series, rng: np.random.Generator
) -> _AxisData:
    """Position the runs and the restriction `entry` along the axis of its input."""
    title = format_title(region, entry.name, units=True)
    # Uniform draws would repeat an input that the user drew with the same seed.
    jitter = rng.permutation(np.linspace(-JITTER_HALF_WIDTH, JITTER_HALF_WIDTH, len(column)))
    if entry.levels is None:
        positions = parse_numbers(column)
        span = (entry.lower, entry.upper)
        if not (positions % 1 > 0).any() and not entry.is_date:  # integers would hide each other
            positions = positions + jitter
            span = (entry.lower - LEVEL_HALF_WIDTH, entry.upper + LEVEL_HALF_WIDTH)
        return _AxisData(title, positions, [span], is_date=entry.is_date)
    is_ordered = column.dtype == "category" and column.cat.ordered
    codes, levels = pd.factorize(column if is_ordered else column.map(str), sort=True)
    inside_codes = np.unique(codes[entry.contains_runs(column.to_frame())])
    spans = [(code - LEVEL_HALF_WIDTH, code + LEVEL_HALF_WIDTH) for code in inside_codes]
    return _AxisData(title, np.where(column.isna(), np.nan, codes + jitter), spans, list(levels))


def _compute_axis_limits(axis: _AxisData, is_shown: np.ndarray) -> tuple[float, float]:
    """Return limits that hold the runs `is_shown`, and every finite bound of the box."""
    values = np.r_[axis.positions[is_shown], np.ravel(axis.spans)]
    values = values[np.isfinite(values)]
    margin = AXIS_MARGIN * np.ptp(values)
    return values.min() - margin, values.max() + margin


def _label_axis(axis: Axis, data: _AxisData) -> None:
    axis.set_label_text(format_label(data.title, PANEL_LINE_LENGTH))
    if data.labels is not None:
        style.set_named_ticks(axis, data.labels, MAX_DISCRETE_LEVELS)
    elif data.is_date:
        style.set_date_ticks(axis, max_tick_count=5)

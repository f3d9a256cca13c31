"""Plots of the output against a threshold: its histogram, and the conditional exceedance risk."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.api.emulator import list_output_predictors
from salib_kernel.errors import InputError
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.plots import effects, input_axis, style
from salib_kernel.plots.labels import format_label
from salib_kernel.plots.runs import ObservedRuns, load_emulator_runs, mask_failed_runs
from salib_kernel.results.ranking import get_interval, get_setting, select_single_output
from salib_kernel.results.titles import describe_event, format_level, format_title

HISTOGRAM_FIGURE_SIZE = (style.PAGE_WIDTH, 2.5)
MAX_HISTOGRAM_BINS = 40  # also the widest range of integers that get one bin each
BAND_CONF_LEVEL = 0.95  # of the band in `probability`
MAX_FREQUENCY_BINS = 10  # quantile bins of an input, in each of which the events are counted
MIN_ROWS_PER_BIN = 15  # the frequency in fewer rows is mostly sampling noise

_RUN_BAR_COLOR = "#b9c3cd"
_EVENT_BAR_COLOR = "#eeb08a"


def histogram(result: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the histogram of the output, with the result's mean and its threshold or quantile.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        For one output.
    y : array_like
        The output of each run. Values that are not finite, and failure codes, are omitted.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((50, 2))
    >>> y = X.sum(axis=1)
    >>> ax = histogram(sk.sobol(X, y, above=1.2), y)
    >>> [text.get_text() for text in ax.get_legend().texts]
    ['Runs', 'Runs above the threshold', 'Mean', 'Threshold']
    """
    dataset = select_single_output(result)
    values = mask_failed_runs(np.asarray(y, float).ravel(), get_setting(dataset, "failure_codes"))
    values = values[np.isfinite(values)]
    if values.size == 0:
        raise InputError("y has no finite values. Pass the output of each run.")

    ax = style.prepare_axes(ax, HISTOGRAM_FIGURE_SIZE)
    threshold, _, _ = get_interval(dataset, "limit")
    edges = _compute_bin_edges(values, threshold)
    run_counts, _ = np.histogram(values, edges)
    ax.stairs(run_counts, edges, fill=True, color=_RUN_BAR_COLOR, label="Runs")
    side = dataset.attrs.get("side")
    if side:
        event_values = values[is_beyond_threshold(values, threshold, side)]
        if event_values.size:
            event_counts, _ = np.histogram(event_values, edges)
            event_label = f"Runs {side} the threshold"
            ax.stairs(event_counts, edges, fill=True, color=_EVENT_BAR_COLOR, label=event_label)

    _draw_vertical_line(ax, dataset, "output_mean", "Mean", style.BLUE, "-")
    _draw_vertical_line(ax, dataset, "limit", "Threshold", style.ORANGE, "--")
    if "quantile" in dataset.attrs:
        quantile_label = f"{format_level(dataset, 'quantile')} quantile"
        _draw_vertical_line(ax, dataset, "output_quantile", quantile_label, style.ORANGE, "--")
    ax.yaxis.get_major_locator().set_params(nbins=4, integer=True)  # type: ignore[call-arg]
    x_label = format_label(_get_output_title(dataset, y), line_length=60)
    ax.set(xlabel=x_label, ylabel="Number of runs")
    style.add_legend(ax, *ax.get_legend_handles_labels())
    return ax


def probability(
    model: Any,
    name: str,
    X: Any = None,
    y: Any = None,
    *,
    above: float | None = None,
    below: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the probability that the output is beyond a threshold given one input, with a 95% band.

    A rare event gets a logarithmic axis.

    Parameters
    ----------
    model : Emulator
        For one output.
    name : str
        The input.
    X, y : optional
        The runs. Gray points then show the observed frequency of the event in bins of the input.
    above, below : float
        The threshold. Pass exactly one of them.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    For two uniform inputs, P(x1 + x2 > 1 | x1) = x1:

    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> ax = probability(sk.emulate(X, X.sum(axis=1)), "x1", above=1)
    >>> x1, probabilities = ax.lines[0].get_data()
    >>> bool(abs(probabilities - x1).max() < 0.1)
    True
    """
    curve = model.probability(name, above=above, below=below)
    if curve.ndim > 1:
        raise InputError("model must have one output, but it has several. Emulate one of them.")
    side = "above" if below is None else "below"
    threshold: Any = above if below is None else below
    runs = load_emulator_runs(model, X, y)

    # The emulator also accepts a threshold for each output, as a mapping or an array.
    if isinstance(threshold, Mapping):
        threshold = list(threshold.values())
    threshold = float(np.ravel(threshold)[0])
    event = Exceedance(**{side: threshold})
    band = list_output_predictors(model)[0].compute_probability_band(curve, event, BAND_CONF_LEVEL)
    output_name = str(getattr(y, "name", None) or "an output")
    event_text = describe_event(output_name, side, threshold)
    ax = style.prepare_axes(ax, effects.CURVE_FIGURE_SIZE)
    return draw_probability(curve, band, runs, event, event_text, ax)


def draw_probability(
    curve: xr.DataArray,
    band: np.ndarray | None,
    runs: ObservedRuns | None,
    event: Exceedance,
    event_text: str,
    ax: Axes,
    overall_probability: float | None = None,
) -> Axes:
    """Draw the conditional probability of an event against one input.

    Parameters
    ----------
    curve : DataArray of shape (point_count,)
        The probability. Its dimension is the name of the input.
    band : ndarray of shape (2, point_count), optional
        The lower and upper confidence bounds.
    runs
        The observed runs, in which the frequency of the event is counted.
    event, event_text
        The event, and its description for the y axis.
    ax
        The axes to draw on.
    overall_probability
        Selects the scale of the y axis. By default, the mean of the central 80% of `curve`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    input_name = curve.dims[0]
    grid = effects.draw_curve(ax, curve, style.ORANGE)
    if runs is not None:
        is_finite = np.isfinite(runs.output)
        is_event = event.side * runs.output[is_finite] > event.side * event.thresholds
        _draw_event_frequencies(ax, runs.inputs[input_name][is_finite], is_event, grid)
    if band is not None:
        lower, upper = band[:, np.isin(curve[input_name].values, grid)]
        if input_axis.is_discrete(grid):
            positions = input_axis.get_grid_positions(grid)
            ax.vlines(positions, lower, upper, style.ORANGE, lw=1.5, alpha=0.6)
        else:
            ax.fill_between(grid, lower, upper, color=style.ORANGE, alpha=0.18, lw=0)
    if overall_probability is None:
        trim_count = curve.size // 10  # most of the input's mass is in the middle of its range
        overall_probability = float(curve[trim_count : curve.size - trim_count].mean())
    style.scale_probability_axis(ax, overall_probability)
    ax.set_ylabel(format_label(f"Probability of {event_text}", line_length=30), fontsize="small")
    return ax


def is_beyond_threshold(values: np.ndarray, threshold: Any, side: str) -> np.ndarray:
    """Return whether each value is strictly on the `side`, "above" or "below", of `threshold`."""
    return values > threshold if side == "above" else values < threshold


def _draw_event_frequencies(
    ax: Axes, column: pd.Series, is_event: np.ndarray, grid: np.ndarray
) -> None:
    """Draw the frequency of the event at each level, or in each quantile bin, of an input."""
    positions = input_axis.get_run_positions(column, grid)
    table = pd.DataFrame({"x": positions, "is_event": is_event}).dropna()
    if input_axis.is_discrete(grid):
        bin_labels = table["x"]
    else:
        bin_count = int(np.clip(len(table) // MIN_ROWS_PER_BIN, 2, MAX_FREQUENCY_BINS))
        bin_labels = table["x"].rank() * bin_count // (len(table) + 1)
    bins = table.groupby(bin_labels.to_numpy()).agg({"x": "median", "is_event": "mean"})
    ax.scatter(bins["x"], bins["is_event"], s=16, c=style.RUN_COLOR, linewidths=0, zorder=3)


def _draw_vertical_line(
    ax: Axes, dataset: xr.Dataset, variable: str, label: str, color: str, line_style: str
) -> None:
    """Draw a line at `dataset[variable]` and a band for its interval, where they are defined."""
    estimate, lower, upper = get_interval(dataset, variable)
    if np.isfinite(estimate):
        ax.axvline(estimate, color=color, ls=line_style, label=label)
    if np.isfinite(upper - lower):
        ax.axvspan(lower, upper, color=color, alpha=0.2, lw=0)


def _get_output_title(dataset: xr.Dataset, y: Any) -> object:
    """Return the output's title in `dataset`, or the name of `y` if it has only the default."""
    title = format_title(dataset, units=True)
    if title == "Output":
        return getattr(y, "name", None) or title
    return title


def _compute_bin_edges(values: np.ndarray, threshold: float) -> np.ndarray:
    """Return one bin for each integer of a short range, or equal bins with an edge at `threshold`.

    The range is divided into 1.5 * sqrt(n) equal bins, and at most `MAX_HISTOGRAM_BINS`.
    """
    min_value = values.min()
    max_value = values.max()
    value_range = max_value - min_value
    if value_range <= MAX_HISTOGRAM_BINS and (values % 1 == 0).all():
        return np.arange(min_value - 0.5, max_value + 1)
    bin_count = min(np.ceil(1.5 * values.size**0.5), MAX_HISTOGRAM_BINS)
    bin_width = (value_range or abs(max_value) or 1.0) / bin_count
    first_edge = min_value
    if min_value < threshold < max_value:
        first_edge = min_value - (min_value - threshold) % bin_width
    edge_count = (max_value - first_edge) // bin_width + 2
    return first_edge + bin_width * np.arange(edge_count)

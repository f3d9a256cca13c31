"""Plots of the main effects and pair effects of a fitted emulator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
lazy from matplotlib.axes import Axes

from salib_kernel.errors import InputError
from salib_kernel.plots import input_axis, style
from salib_kernel.plots.input_axis import MAX_DISCRETE_LEVELS
from salib_kernel.plots.labels import format_label
from salib_kernel.plots.panels import (
    DEFAULT_PANEL_COUNT,
    PANEL_LINE_LENGTH,
    align_panels,
    prepare_panels,
)
from salib_kernel.plots.runs import ObservedRuns, load_emulator_runs, permute_rows

MAX_SCATTER_POINTS = 2000  # more points only darken the scatter plot
CURVE_FIGURE_SIZE = (style.PAGE_WIDTH * 0.7, 3.2)
# The color scale of a pair effect reaches at least this fraction of the larger main effect.
# Otherwise it would magnify noise.
MIN_COLOR_LIMIT_FRACTION = 0.1


def main_effect(
    model: Any, name: str, X: Any = None, y: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the conditional mean of the output given one input, E[Y | X_i = x].

    Parameters
    ----------
    model : Emulator
    name : str
        The input. A discrete or categorical input is drawn level by level.
    X, y : optional
        The runs, as they were passed to `emulate`, to add as a scatter plot.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> y = 3 * X[:, 0] + X[:, 1]
    >>> x, mean = main_effect(sk.emulate(X, y), "x1", X, y).lines[0].get_data()
    >>> float(np.polyfit(x, mean, 1)[0].round(2))
    3.0
    """
    runs = load_emulator_runs(model, X, y)
    conditional_mean = model.mean + model.main_effect(name)
    ax = style.prepare_axes(ax, CURVE_FIGURE_SIZE)
    return draw_main_effect(conditional_mean, runs, getattr(y, "name", None), ax)


def main_effects(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    names: Sequence[str] | None = None,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Plot `main_effect` for several inputs, in panels with a common y scale.

    Parameters
    ----------
    model, X, y
        As in `main_effect`.
    names : sequence of str, optional
        By default the inputs whose main effects have the largest range: six, or one for each
        of `axes`.
    axes : sequence of matplotlib.axes.Axes, optional

    Returns
    -------
    list of matplotlib.axes.Axes
        One for each input.

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> [ax.get_xlabel() for ax in main_effects(sk.emulate(X, X @ [1, 3]))]
    ['x2', 'x1']
    """
    if names is None:
        panel_count = DEFAULT_PANEL_COUNT if axes is None else np.asarray(axes).size
        names = _rank_by_effect_range(model)[:panel_count]
    panels = prepare_panels(axes, len(names))
    if not names or len(panels) < len(names):
        raise InputError(
            "names must have at least one input, and axes must have one entry for each, "
            f"got {len(panels)} axes for {len(names)} inputs."
        )
    for name, ax in zip(names, panels, strict=True):
        main_effect(model, name, X, y, ax=ax)
    align_panels(panels, names)
    return panels


def pair_effect(model: Any, a: str, b: str, *, ax: Axes | None = None) -> Axes:
    """Plot the interaction of two inputs as a heat map.

    It is E[Y | X_a, X_b] - E[Y | X_a] - E[Y | X_b] + E[Y]. Combinations that dependent inputs
    never take are blank.

    Parameters
    ----------
    model : Emulator
    a, b : str
        The inputs on the x axis and on the y axis.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    Four times the product of two uniform inputs adds 1 at two corners:

    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> ax = pair_effect(sk.emulate(X, 4 * X.prod(axis=1)), "x1", "x2")
    >>> round(float(ax.collections[0].get_array().max()), 1)
    1.0
    """
    effect = model.pair_effect(a, b)
    max_main_effect = max(float(abs(model.main_effect(name)).max()) for name in (a, b))
    return draw_pair_effect(effect, max_main_effect, ax)


def draw_main_effect(
    conditional_mean: xr.DataArray, runs: ObservedRuns | None, output_name: object, ax: Axes
) -> Axes:
    """Draw `conditional_mean` against its one input, with a scatter plot of any `runs`."""
    grid = draw_curve(ax, conditional_mean, style.BLUE)
    if runs is not None:
        rows = permute_rows(runs.output.size)[:MAX_SCATTER_POINTS]
        x = input_axis.get_run_positions(runs.inputs[conditional_mean.dims[0]].iloc[rows], grid)
        if input_axis.is_discrete(grid) and grid.dtype.kind != "M":
            x = _add_jitter(x, grid)
        opacity = float(np.clip(150 / x.size, 0.2, 0.7))  # lower for more points, which overlap
        ax.scatter(
            x,
            runs.output[rows],
            s=7,
            c=style.RUN_COLOR,
            alpha=opacity,
            linewidths=0,
            rasterized=True,
        )
    ax.set_ylabel(format_label(output_name or "Output", PANEL_LINE_LENGTH), fontsize="small")
    return ax


def draw_curve(ax: Axes, curve: xr.DataArray, color: str) -> np.ndarray:
    """Draw a 1-D `curve` against its input, and return the input values that are drawn.

    Of too many categorical levels, those are drawn whose values are furthest from the mean.
    """
    input_name = curve.dims[0]
    grid = curve[input_name].values
    values = curve.values
    is_categorical = input_axis.is_categorical(grid)
    if is_categorical and grid.size > MAX_DISCRETE_LEVELS:
        deviations = abs(values - np.nanmean(values))
        drawn_levels = np.sort(np.argsort(-deviations)[:MAX_DISCRETE_LEVELS])
        ax.set_title(f"{drawn_levels.size} of {grid.size} levels", fontsize="small")
        grid = grid[drawn_levels]
        values = values[drawn_levels]
    positions = input_axis.get_grid_positions(grid)
    line_style = "" if is_categorical else "-"
    marker = "o" if input_axis.is_discrete(grid) else ""
    ax.plot(positions, values, line_style + marker, color=color, lw=2)
    if is_categorical:
        style.set_named_ticks(ax.xaxis, list(grid), MAX_DISCRETE_LEVELS)
        ax.set_xlim(-0.5, grid.size - 0.5)
    else:
        input_axis.set_numeric_ticks(ax.xaxis, grid)
    ax.set_xlabel(format_label(input_name, PANEL_LINE_LENGTH))
    return grid


def draw_pair_effect(effect: xr.DataArray, max_main_effect: float, ax: Axes | None) -> Axes:
    """Draw a 2-D `effect` as a heat map, with its first dimension on the x axis.

    `max_main_effect` is the largest absolute main effect of the two inputs. It sets the minimum
    range of the color scale.
    """
    x_name, y_name = effect.dims
    grids = [effect[name].values for name in effect.dims]
    x, y = (np.arange(grid.size) if input_axis.is_discrete(grid) else grid for grid in grids)
    max_effect = float(abs(effect.fillna(0)).max())
    color_limit = max(max_effect, MIN_COLOR_LIMIT_FRACTION * max_main_effect) or 1.0
    ax = style.prepare_axes(ax, style.HEAT_MAP_FIGURE_SIZE)
    mesh = ax.pcolormesh(
        x, y, effect.T.values, cmap="RdBu", vmin=-color_limit, vmax=color_limit, rasterized=True
    )
    for axis, grid in zip((ax.xaxis, ax.yaxis), grids, strict=True):
        if input_axis.is_discrete(grid):
            style.set_named_ticks(axis, input_axis.format_levels(grid), MAX_DISCRETE_LEVELS)
        else:
            input_axis.set_numeric_ticks(axis, grid)
    ax.set(xlabel=format_label(x_name, line_length=40), ylabel=format_label(y_name))
    ax.figure.colorbar(mesh, ax=ax, label="Change in the output")
    return ax


def _rank_by_effect_range(model: Any) -> list[str]:
    """Return the input names in decreasing order of the range of their main effects."""
    ranges = {name: float(np.ptp(model.main_effect(name).values)) for name in model.names}
    return sorted(ranges, key=lambda name: ranges[name], reverse=True)


def _add_jitter(positions: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Add uniform noise of up to a quarter of the smallest spacing between the levels."""
    max_jitter = 0.0
    if grid.size > 1:
        level_spacings = np.diff(np.sort(input_axis.get_grid_positions(grid)))
        max_jitter = 0.25 * level_spacings.min()
    jitter = np.random.default_rng(0).uniform(-max_jitter, max_jitter, positions.size)
    return positions.astype(float) + jitter

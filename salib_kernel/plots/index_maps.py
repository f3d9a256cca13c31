"""Maps of a result over two output dimensions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import QuadMesh

from salib_kernel.errors import InputError
from salib_kernel.plots import lines, style
from salib_kernel.plots.curves import resolve_measure
from salib_kernel.plots.labels import format_label, format_labels
from salib_kernel.plots.panels import DEFAULT_PANEL_COUNT, hide_inner_y_labels, prepare_panels
from salib_kernel.results.deserialization import as_dataset, compute_without_warnings
from salib_kernel.results.ranking import MEASURE_TITLES, get_output_dims
from salib_kernel.results.titles import format_title

# The names, in lower case, of the dimensions that conventionally run horizontally.
HORIZONTAL_DIMS = ("time", "lon", "longitude", "x")
UNDEFINED_COLOR = "#d9d9d9"


def maps(
    result: Any,
    *,
    measure: str | None = None,
    top: int | None = DEFAULT_PANEL_COUNT,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Plot each input's index over two output dimensions, on a common color scale.

    A cell is gray if it is masked or constant.

    Parameters
    ----------
    result : xarray.Dataset
        With two output dimensions. Select or `aggregate` any others.
    measure : str, optional
        As in `over_time`.
    top : int or None
        The number of inputs to show, ranked by their maximum index. None shows all.
    axes : sequence of matplotlib.axes.Axes, optional
        One for each input. If there are fewer, the lowest-ranked inputs are omitted.

    Returns
    -------
    list of matplotlib.axes.Axes

    Examples
    --------
    >>> import salib_kernel as sk
    >>> X = np.random.default_rng(0).random((50, 2))
    >>> field = xr.DataArray((X @ [[1] * 4, [2] * 4]).reshape(50, 2, 2), dims=["run", "y", "x"])
    >>> [ax.get_title() for ax in maps(sk.sobol(X, field))]
    ['x2', 'x1']
    """
    style.validate_top(top)
    dataset = as_dataset(result)
    if dataset.chunks:
        dataset = compute_without_warnings(dataset)
    measure = resolve_measure(dataset, measure)
    dims = get_output_dims(dataset)
    if len(dims) > 2:
        dataset = dataset.squeeze([dim for dim in dims if dataset.sizes[dim] == 1])
    if len(get_output_dims(dataset)) != 2:
        raise InputError(
            f"A map needs two output dimensions, but the result has {dims}. Select or aggregate "
            "any others, or use plots.over_time for one."
        )
    indices = dataset[measure]
    maxima = indices.fillna(0).max(get_output_dims(dataset)).values
    ranked_inputs = np.argsort(-maxima, kind="stable")[:top]
    panels = prepare_panels(axes, ranked_inputs.size)
    names = indices["input"].values[ranked_inputs]
    titles = format_labels([format_title(dataset, name) for name in names])
    for ax, index, title in zip(panels, ranked_inputs, titles, strict=False):
        mesh = draw_map(ax, indices.isel(input=index))
        mesh.set_clim(0, 1)
        ax.set_title(title, fontsize="medium")
        hide_inner_y_labels(ax)
    panels[0].figure.colorbar(mesh, ax=panels, label=MEASURE_TITLES[measure])
    return panels


def draw_statistic_map(values: xr.DataArray, label: str, ax: Axes) -> None:
    """Draw 2-D `values`, such as the mean of a field, with a color bar titled `label`."""
    ax.figure.colorbar(draw_map(ax, values), ax=ax, label=format_label(label, line_length=36))


def draw_map(ax: Axes, values: xr.DataArray) -> QuadMesh:
    """Draw 2-D `values`, with the last dimension on the x axis unless the first is horizontal."""
    if str(values.dims[0]).lower() in HORIZONTAL_DIMS:
        values = values.T
    y_coordinate, x_coordinate = (values[dim] for dim in values.dims)
    x = lines.get_x_positions(x_coordinate)
    y = lines.get_x_positions(y_coordinate)
    mesh = ax.pcolormesh(
        np.sort(x),
        np.sort(y),
        values.values[np.ix_(np.argsort(y), np.argsort(x))],
        cmap=colormaps["viridis"].with_extremes(bad=UNDEFINED_COLOR),
        rasterized=True,
    )
    lines.label_axis(ax.xaxis, x_coordinate)
    lines.label_axis(ax.yaxis, y_coordinate)
    return mesh

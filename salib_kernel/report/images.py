"""Rendering of plots as SVG data URIs, so that the HTML page needs no other file."""

import base64
import io
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass

lazy from matplotlib import style
lazy from matplotlib.figure import Figure

from salib_kernel.plots.panels import add_panels, compute_panel_figure_size
from salib_kernel.plots.style import DEFAULT_FIGURE_SIZE, FigureSize

_RC_PARAMS = frozendict(
    {
        # The browser renders the text, so every script shows, whichever fonts Matplotlib has.
        "svg.fonttype": "none",
        "svg.hashsalt": "salib_kernel",  # makes the element identifiers reproducible
        "font.size": 9.5,
    }
)
_RASTER_DPI = 150  # for scatter plots and heat maps, which are stored as pixels
# Styles and warning filters are process-wide, so one plot is rendered at a time.
_render_lock = threading.Lock()

type DrawFunction = Callable[..., object]


@dataclass(frozen=True)
class Image:
    """A rendered plot.

    Attributes
    ----------
    title, caption
        The text above and below the plot.
    data_uri
        The SVG document, in base64.
    """

    title: str
    caption: str
    data_uri: str


def render_plot(
    title: str, caption: str, draw: DrawFunction, size: FigureSize = DEFAULT_FIGURE_SIZE
) -> Image:
    """Render a figure whose one pair of axes `draw` receives as the keyword `ax`."""
    return render_figure(title, caption, size, lambda figure: draw(ax=figure.add_subplot()))


def render_grid(title: str, caption: str, draw: DrawFunction, panel_count: int) -> Image:
    """Render a figure whose `panel_count` axes `draw` receives as the keyword `axes`."""
    size = compute_panel_figure_size(panel_count)
    return render_figure(
        title, caption, size, lambda figure: draw(axes=add_panels(figure, panel_count))
    )


def render_figure(
    title: str, caption: str, size: FigureSize, draw_figure: Callable[[Figure], object]
) -> Image:
    """Render a figure without reading or changing the state of pyplot or the user's style."""
    buffer = io.BytesIO()
    with _render_lock, style.context(["default", dict(_RC_PARAMS)]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw_figure(figure)
        figure.savefig(buffer, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    encoded_svg = base64.b64encode(buffer.getvalue()).decode()
    return Image(title, caption, f"data:image/svg+xml;base64,{encoded_svg}")

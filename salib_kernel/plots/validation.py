"""Parity, residual and calibration plots of a surrogate's predictions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from salib_kernel.plots import effects, style
from salib_kernel.plots.labels import format_label
from salib_kernel.plots.panels import add_panels
from salib_kernel.plots.runs import permute_rows

FIGURE_SIZE = (style.PAGE_WIDTH, 3.0)
CALIBRATION_BIN_COUNT = 5
MAX_BIN_MARKER_AREA = 90  # in square points, for the bin with the most runs


class Predictions(NamedTuple):
    """The `observed` and `predicted` outputs of the runs that `label` names, each (runs,)."""

    label: str
    observed: np.ndarray
    predicted: np.ndarray


def draw_validation(
    samples: Sequence[Predictions], title: str, threshold: float, is_binary: bool, figure: Figure
) -> None:
    """Draw a parity plot and a residual plot of up to two `samples` of the output `title`.

    The parity plot of a binary output shows the mean outcome in each bin of the predictions. A
    `threshold` that is not NaN is drawn on both of its axes.
    """
    parity_ax, residual_ax = add_panels(figure, 2)
    line_style: dict[str, Any] = {"color": style.TEXT_COLOR, "linewidth": 0.8}
    for sample, color, marker in zip(samples, style.PALETTE, "o^", strict=False):
        runs = permute_rows(sample.observed.size)[: effects.MAX_SCATTER_POINTS]
        observed = sample.observed[runs]
        predicted = sample.predicted[runs]
        point_style: dict[str, Any] = {
            "color": color,
            "marker": marker,
            "linewidths": 0,
            "rasterized": True,
        }
        residual_ax.scatter(predicted, observed - predicted, 12, alpha=0.5, **point_style)
        if is_binary:
            predicted, observed, counts = _average_in_bins(sample)
            sizes = MAX_BIN_MARKER_AREA * np.sqrt(counts / counts.max())
            parity_ax.scatter(
                predicted, observed, sizes, alpha=0.7, label=sample.label, **point_style
            )
        else:
            parity_ax.scatter(predicted, observed, 12, alpha=0.5, label=sample.label, **point_style)

    axis_limits = (*parity_ax.get_xlim(), *parity_ax.get_ylim())
    limits = (min(axis_limits), max(axis_limits))
    parity_ax.plot(limits, limits, **line_style)
    if not np.isnan(threshold):
        parity_ax.axhline(threshold, linestyle=":", **line_style)
        parity_ax.axvline(threshold, linestyle=":", **line_style)
    parity_ax.set(xlim=limits, ylim=limits, ylabel="Mean observed" if is_binary else "Observed")
    parity_ax.legend(loc="upper left", frameon=False, fontsize="small", handletextpad=0.1)
    residual_ax.axhline(0, **line_style)
    residual_ax.set_ylabel("Observed minus predicted")
    for ax in (parity_ax, residual_ax):
        ax.set_xlabel(format_label(f"Predicted {title}"))
        ax.locator_params(nbins=5)


def _average_in_bins(sample: Predictions) -> tuple[pd.Series, pd.Series, pd.Series]:
    """Return the mean prediction, mean outcome and count in each nonempty bin of predictions."""
    table = pd.DataFrame({"predicted": sample.predicted, "observed": sample.observed})
    bins = table.groupby(pd.cut(sample.predicted, CALIBRATION_BIN_COUNT))
    return bins["predicted"].mean(), bins["observed"].mean(), bins.size()

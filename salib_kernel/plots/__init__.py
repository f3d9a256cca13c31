"""Matplotlib plots. Each function draws on the given axes, or on new ones, and returns them."""

from salib_kernel.plots.curves import convergence, over_time
from salib_kernel.plots.decisions import acceptability, evppi, value_curves
from salib_kernel.plots.effects import main_effect, main_effects, pair_effect
from salib_kernel.plots.index_bars import indices
from salib_kernel.plots.index_maps import maps
from salib_kernel.plots.interaction_map import interactions
from salib_kernel.plots.region_boxes import regions
from salib_kernel.plots.thresholds import histogram, probability

__all__ = [
    "acceptability",
    "convergence",
    "evppi",
    "histogram",
    "indices",
    "interactions",
    "main_effect",
    "main_effects",
    "maps",
    "over_time",
    "pair_effect",
    "probability",
    "regions",
    "value_curves",
]

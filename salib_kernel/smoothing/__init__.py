"""Kernel regression over mixed inputs, and the ANOVA decomposition built on it.

The method is that of Senga Kiessé and Andrianandraina, *Discrete and continuous nonparametric
kernel estimations for global sensitivity analysis*, and equation numbers refer to that paper. "The
two papers" in docs/kernels.md lists our corrections and additions.

============================================  ==================================
Step                                          Module
============================================  ==================================
Checks and encoding of the table              `inputs`
Kernel regression, equations (2) and (5)      `regression`, `local_fit`
The same on a column that is already binned   `cell_regression`
Its computation from sums by cell             `binned`, `matrices`
Bandwidth selection                           `selection`, `candidates`, `amise`
ANOVA and indices, equations (1), (3), (4)    `decomposition`
============================================  ==================================
"""

from salib_kernel.smoothing.amise import amise_bandwidth
from salib_kernel.smoothing.cell_regression import regress_cells
from salib_kernel.smoothing.decomposition import (
    Anova,
    Component,
    PluginIndices,
    anova,
    plugin_indices,
)
from salib_kernel.smoothing.regression import Regression, regress

__all__ = [
    "Anova",
    "Component",
    "PluginIndices",
    "Regression",
    "amise_bandwidth",
    "anova",
    "plugin_indices",
    "regress",
    "regress_cells",
]

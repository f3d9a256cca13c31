"""Integrals from function values at random points whose density is unknown.

The method is that of Portier and Delyon, *Integral approximation by kernel smoothing* (2014). "The
two papers" in docs/kernels.md lists our corrections and additions. Throughout this package, n is
the number of points, d their dimension, phi the integrand, and "the design" the set of points.

======================================  ==========================================
Step                                    Module
======================================  ==========================================
The whole procedure                     `api`
Checks and change of variables          `validation`, `standardization`
Kernel sums                             `pair_sums` (exact), `grid_sums` (binned)
Leave-one-out density and weights       `weights`
The estimate at a given bandwidth       `estimator`, `variance`
Simulation-validation                   `bandwidth`
Errors that the theorems exclude        `coverage`, `holes`, `tails`, `diagnostics`
======================================  ==========================================
"""

from salib_kernel.integral.api import Integral, integrate, regression_functional
from salib_kernel.integral.variance import variance_constant
from salib_kernel.integral.weights import (
    leave_one_out_density,
    printed_weights,
    stable_weights,
)

__all__ = [
    "Integral",
    "integrate",
    "leave_one_out_density",
    "printed_weights",
    "regression_functional",
    "stable_weights",
    "variance_constant",
]

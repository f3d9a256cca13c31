"""`distribution`: moment-independent and quantile-oriented sensitivity indices."""

from collections.abc import Mapping, Sequence
from typing import Any

import xarray as xr

from salib_kernel.api.loading import load_runs
from salib_kernel.api.pipeline import run_pipeline
from salib_kernel.api.subsets import split_by_level
from salib_kernel.estimators.moment_independent.estimand import MomentIndependent
from salib_kernel.input_model.options import Options


def distribution(
    X: Any,
    Y: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    quantile: float = 0.95,
    where: Any = None,
    by: str | None = None,
    law: str = "auto",
    independent: bool | None = None,
    nan_policy: str = "raise",
    failure_codes: Sequence[float] | None = None,
    weights: Any = None,
    conf_level: float = 0.95,
) -> xr.Dataset:
    """Estimate indices of the output's whole distribution and of a quantile, with intervals.

    Parameters
    ----------
    X, Y, problem, where, by, law, independent, nan_policy, failure_codes, weights, conf_level
        As in `sobol`.
    quantile : float
        The level of `output_quantile` and `quantile_index`.

    Returns
    -------
    xarray.Dataset
        By input: Borgonovo's `delta`; `pawn`, the median Kolmogorov-Smirnov distance over ten
        slices; and `quantile_index`, the fraction of the pinball loss that knowing the input
        removes. These and `output_quantile` each come with `_low` and `_high`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1]] * 2, "dists": ["norm"] * 2}
    >>> result = distribution(X, 3 * X[:, 0] + 4 * X[:, 1], problem)
    >>> result.quantile_index.values.round(2), result.output_quantile.values.round(1)
    (array([0.2, 0.4]), np.float64(8.2))
    """
    options = Options(law, independent, nan_policy, failure_codes, weights)
    estimand = MomentIndependent(quantile=quantile, where=where, conf_level=conf_level)
    runs = load_runs(X, Y, problem, options)
    return run_pipeline(split_by_level(runs, by), estimand)

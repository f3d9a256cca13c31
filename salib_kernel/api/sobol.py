"""`sobol`: Sobol' indices as a labeled Dataset."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from salib_kernel.api.loading import load_runs
from salib_kernel.api.pipeline import run_pipeline
from salib_kernel.api.subsets import split_by_level
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.estimators.sobol.estimand import Sobol
from salib_kernel.input_model.options import Options
from salib_kernel.kernels import Kernel


def sobol(
    X: Any,
    Y: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    above: Any = None,
    below: Any = None,
    where: Any = None,
    by: str | None = None,
    max_order: int | None = None,
    method: str = "auto",
    law: str = "auto",
    independent: bool | None = None,
    shapley: bool | None = None,
    nan_policy: str = "raise",
    failure_codes: Sequence[float] | None = None,
    weights: Any = None,
    kernel: str | Kernel | Mapping[str, str | Kernel] | None = None,
    bandwidth: float | str | Mapping[str, float | str] | None = None,
    conf_level: float = 0.95,
    seed: int | np.random.Generator | None = None,
) -> xr.Dataset:
    """Estimate Sobol' indices, with confidence intervals, from any table of model runs.

    Parameters
    ----------
    X : array, dataframe or xarray object, shape (rows, inputs)
        Numbers, text, booleans, categories or dates.
    Y : array, Series, DataFrame or xarray object, shape (rows, ...)
        One output or many. If it is chunked with Dask the result is lazy: see `check`.
    problem : dict, optional
        SALib's `names`, `bounds`, `dists`, `groups` and `outputs`; and `kinds` and `corr`.
    above, below : float, or a mapping by output, optional
        Analyze the event that the output passes this threshold, and add its `probability`.
    where : mapping, optional
        A lower and an upper bound, or None, for some outputs. The input distribution is conditioned
        on those outputs lying in their ranges, which has the probability `where_probability`.
    by : str, optional
        An input at each of whose levels to analyze the others, along a dimension of its name.
    max_order : int, optional
        The highest order listed: 2 by default, or 1 with more than 200 inputs.
    method : {"auto", "direct"}
        Surrogates, with the kernel ANOVA beside them as `S1_kernel`, or the kernel ANOVA alone.
    law : {"auto", "declared", "sample"}
        The input distribution to which the indices refer. "auto" takes the declared one, except
        for `bounds` alone that the rows reject. "declared" always takes it, and "sample" never.
    independent : bool, optional
        Overrides the test for dependent inputs.
    shapley : bool, optional
        False skips the Shapley effects.
    nan_policy : {"raise", "omit"}
        "omit" drops the rows with a missing or infinite value, for each output separately.
    failure_codes : sequence of float, optional
        The values of Y that mark a failed run, and so count as missing. By default, customary
        codes such as -9999 that lie far from the other values. ``[]`` keeps every value.
    weights : array or str, optional
        The weight of each row in the input distribution, as from importance sampling, or the name
        of a column of X that holds it.
    kernel, bandwidth : optional
        For ``method="direct"``: one value, or a mapping by input name. Kernels are "gaussian",
        "epanechnikov", "triangular" and "nominal", or their objects in `salib_kernel.kernels`,
        which also set the bandwidth and the arm. A bandwidth is "cv", "plugin" or a number: on the
        probability scale for a continuous input, and otherwise in levels.
    conf_level : float
        The confidence level of the intervals.
    seed : optional
        Accepted as in SALib. The same table always gives the same result.

    Returns
    -------
    xarray.Dataset
        `S` and `S_closed` by term, `ST` and `shapley` by input, and `unexplained`, each with
        its `_low` and `_high`. Cautions are raised as warnings, and kept in ``attrs["notes"]`` as
        text and in ``attrs["cautions"]`` as JSON.

    Examples
    --------
    The second input has twice the slope, so four times the variance:

    >>> X = np.random.default_rng(0).random((200, 2))
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> sobol(X, X[:, 0] + 2 * X[:, 1], problem).ST.values.round(3)
    array([0.2, 0.8])
    """
    options = Options(law, independent, nan_policy, failure_codes, weights, method)
    estimand = build_sobol_estimand(
        above,
        below,
        where=where,
        max_order=max_order,
        shapley=shapley,
        conf_level=conf_level,
        method=options.method,
        kernel=kernel,
        bandwidth=bandwidth,
    )
    runs = load_runs(X, Y, problem, options)
    return run_pipeline(split_by_level(runs, by), estimand)


def build_sobol_estimand(above: Any = None, below: Any = None, **options: Any) -> Sobol:
    """Return the estimand of the output or, given a threshold, of the event that it passes that."""
    if above is None and below is None:
        return Sobol(**options)
    return Exceedance(above=above, below=below, **options)

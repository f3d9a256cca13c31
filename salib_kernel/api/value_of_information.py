"""`value_of_information`: the best option, and the expected value of learning each input first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import xarray as xr

from salib_kernel.api.loading import load_runs
from salib_kernel.api.pipeline import run_pipeline
from salib_kernel.api.scenarios import ScenarioPartition, arrange_scenarios, move_runs_first
from salib_kernel.estimators.value_of_information.estimand import ValueOfInformation
from salib_kernel.input_model.options import Options


def value_of_information(
    X: Any,
    benefits: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    sets: Mapping[str, Sequence[str]] | None = None,
    by: str | None = None,
    minimize: bool = False,
    law: str = "auto",
    independent: bool | None = None,
    nan_policy: str = "raise",
    failure_codes: Sequence[float] | None = None,
    weights: Any = None,
    conf_level: float = 0.95,
) -> xr.Dataset:
    """Compare options, and estimate the expected value of information, with intervals.

    Parameters
    ----------
    X, problem, law, independent, nan_policy, failure_codes, weights, conf_level
        As in `sobol`.
    benefits : DataFrame, array or xarray object
        A column for each option, or a dimension `option` and any others, such as a price.
    sets : mapping, optional
        By name, inputs that one study would measure together.
    by : str, optional
        The input whose levels are the options. `benefits` then has one value for each row.
    minimize : bool
        True if the values are costs.

    Returns
    -------
    xarray.Dataset
        By `option`: the `expected` benefit, its `shortfall` from the best, and `chance_best`.
        `evpi` is the expected value of knowing the outcome before choosing, and `evppi` that of
        each input or set to `learn`. All come with `_low` and `_high`.

    Examples
    --------
    The second input moves both options alike, so it is not worth learning:

    >>> import numpy as np, pandas as pd
    >>> X = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    >>> benefits = pd.DataFrame({"keep": 9 * X.b, "build": 9 * X.b + X.a - 0.4})
    >>> result = value_of_information(X, benefits, {"bounds": [[0, 1]] * 2})
    >>> result.chance_best.values.round(2), result.evppi.values.round(2)
    (array([0.4, 0.6]), array([0.08, 0.  ]))
    """
    options = Options(law, independent, nan_policy, failure_codes, weights)
    estimand = ValueOfInformation(sets=sets, minimize=minimize, conf_level=conf_level)
    runs = load_runs(X, move_runs_first(X, benefits), problem, options)
    return compare_options(arrange_scenarios(runs, by), estimand)


def compare_options(scenarios: ScenarioPartition, estimand: ValueOfInformation) -> xr.Dataset:
    """Run the pipeline for a decision among the options of `scenarios`."""
    estimand.list_observed_columns(scenarios.subsets[0].input_groups)  # fails before any fit
    return run_pipeline(scenarios, replace(estimand, options=scenarios.options))

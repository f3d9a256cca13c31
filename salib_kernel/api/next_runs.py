"""`next_runs`: the batch of runs that would reduce the surrogate's uncertainty most."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from salib_kernel.api.encoding import build_encoders, decode_points
from salib_kernel.api.evidence import merge_evidence
from salib_kernel.api.loading import load_runs
from salib_kernel.api.subsets import Partition, split_by_level
from salib_kernel.api.thresholds import broadcast_thresholds
from salib_kernel.data.standardization import sort_outputs, standardize_outputs
from salib_kernel.errors import InputError, SensitivityWarning, format_names
from salib_kernel.estimators.exceedance.estimand import Exceedance
from salib_kernel.estimators.sequential_design.batch import propose_batch
from salib_kernel.estimators.validation import validate_positive_int
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.table import ResolvedInputs, require_min_rows
from salib_kernel.runtime import limit_blas_threads, show_progress
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.inputs import get_input_values

MAX_RUN_COUNT = 100_000


def next_runs(
    X: Any,
    y: Any,
    problem: Mapping[str, Any] | None = None,
    *,
    runs: int,
    above: Any = None,
    below: Any = None,
    law: str = "auto",
    independent: bool | None = None,
    nan_policy: str = "raise",
    failure_codes: Sequence[float] | None = None,
    weights: Any = None,
) -> pd.DataFrame:
    """Choose a batch of runs to make next.

    The batch minimizes the integrated posterior variance of a Gaussian process. Given a threshold,
    each point is weighted by the uncertainty about the side of it on which the output lies. Append
    the runs to the table, and repeat. They stay within any constraint that every row obeys.

    Parameters
    ----------
    X, y, problem, law, independent, nan_policy, failure_codes, weights
        As in `sobol`.
    runs : int
        The number of runs to choose.
    above, below : float, or a mapping by output, optional
        A threshold near which to place the runs. Every input then needs a declared distribution.
        Without one, an undeclared input is distributed as in X, with a warning: the new runs carry
        no information about that distribution.

    Returns
    -------
    pandas.DataFrame
        Shape (runs, inputs), in the columns, units and levels of X.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((20, 2))
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1]] * 2}
    >>> next_runs(X, np.sin(5 * X[:, 0]) * X[:, 1], problem, runs=10).shape
    (10, 2)
    """
    options = Options(law, independent, nan_policy, failure_codes, weights)
    partition = split_by_level(load_runs(X, y, problem, options), None)
    return propose_runs(partition, runs, above, below)


@show_progress()
def propose_runs(partition: Partition, run_count: int, above: Any, below: Any) -> pd.DataFrame:
    """Choose `run_count` runs for the table in `partition`, which has one subset."""
    run_count = validate_positive_int("runs", run_count, MAX_RUN_COUNT)
    (subset,) = partition.subsets
    has_threshold = above is not None or below is not None
    thresholds = Exceedance(above=above, below=below).thresholds if has_threshold else None
    thresholds = broadcast_thresholds(partition.output_template, thresholds).values.ravel()

    Y = subset.response.values.reshape(subset.table.row_count, -1)
    is_unmasked = ~np.isnan(Y).all(axis=0)
    if is_unmasked.any():
        Y = Y[:, is_unmasked]
        thresholds = thresholds[is_unmasked]
    usable_rows = subset.table.complete_rows & np.isfinite(Y).all(axis=1)
    require_min_rows(usable_rows.sum(), "Once rows with missing values are dropped, there are")
    evidence = merge_evidence(subset.find_evidence(usable_rows, Y))
    inputs = subset.resolver.resolve_inputs(usable_rows, evidence)
    design = inputs.design
    if not design.columns:
        raise InputError("No input varies in the table, so it gives no basis for choosing runs.")
    _check_declared_distributions(inputs, has_threshold)

    y = standardize_outputs(Y[inputs.row_indices], design)
    order = sort_outputs(y.values)
    varying = order[y.scale[order] > 0]
    standardized_thresholds = None
    if has_threshold:
        standardized_thresholds = ((thresholds - y.mean) * y.sign)[varying] / y.scale[varying]
    with limit_blas_threads():
        training = TrainingData.from_design(design.fitting_design, y.values)
        columns = propose_batch(
            training, design, y.values[:, varying], run_count, standardized_thresholds
        )
    _warn_if_all_repeated(training, columns)

    frame = partition.runs.frame.iloc[inputs.row_indices]
    input_names = [name for name in frame if inputs.diagnostics.kinds[name] != "identifier"]
    return decode_points(build_encoders(training.inputs, frame), columns, frame)[input_names]


def _check_declared_distributions(inputs: ResolvedInputs, has_threshold: bool) -> None:
    """Warn of undeclared inputs or, given a threshold, raise `InputError`.

    Chosen runs say nothing about a distribution, and runs near a threshold would bias its estimate.
    """
    undeclared = [column.name for column in inputs.design.columns if not column.is_declared]
    if not undeclared:
        return
    if has_threshold:
        message = (
            "The new runs would concentrate near the threshold, so the joined table would not show "
            f"the distribution of {format_names(undeclared)}."
        )
        rejected = [name for name in undeclared if name in inputs.diagnostics.rejected_bounds]
        if rejected:
            message += f" The rows do not follow the bounds of {format_names(rejected)}."
        raise InputError(f"{message} Declare it in problem['dists'], or give no threshold.")
    message = (
        f"The new runs copy the distribution of {format_names(undeclared)} from the table, errors "
        "and all, so the joined table will seem to know it better than it does. Declare it."
    )
    warnings.warn(message, SensitivityWarning, stacklevel=3)


def _warn_if_all_repeated(training: TrainingData, columns: Sequence[np.ndarray]) -> None:
    """Warn if every proposed point in `columns` is a row of the `training` data."""
    existing_points = set(
        zip(*get_input_values(training.inputs, training.train_indices), strict=True)
    )
    if existing_points.issuperset(zip(*columns, strict=True)):
        message = (
            "Every new run repeats one in the table, as the input distribution has no other "
            "combination. That helps only if the model is random. Declare wider distributions if "
            "others can be run."
        )
        warnings.warn(message, SensitivityWarning, stacklevel=3)

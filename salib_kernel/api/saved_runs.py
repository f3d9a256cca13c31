"""The description of validated `Runs` from which any version can fit the same emulator."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import xarray as xr
lazy from scipy import stats

from salib_kernel.data.declaration import Declaration
from salib_kernel.distributions.declared import LevelProbabilities, serialize_distribution
from salib_kernel.errors import Caution
from salib_kernel.input_model.correlations import serialize_correlations
from salib_kernel.input_model.options import Options
from salib_kernel.input_model.runs import Runs
from salib_kernel.input_model.table import InputTable


class SavedRuns(TypedDict):
    """Validated runs. A change to these keys needs a new `persistence.FORMAT_VERSION`.

    Validation is not repeated on loading: it has already replaced the failure codes and filled the
    structurally missing values, so it would no longer find them. Its findings are stored instead.

    Attributes
    ----------
    inputs, outputs
        `Runs.frame` and `Runs.response`.
    weights
        Shape (rows,), in the order of `inputs`. None for equal weights.
    problem
        The problem under which the fit was made, from `describe_problem`.
    overrides
        The problem of each call of `Emulator.under`, in order, from `describe_override`.
    options
        The options of `emulate`, from `describe_options`.
    cautions
        The code, the finding and the remedy of each of `Runs.cautions`.
    sentinel_values, structurally_missing_columns, titles
        As in `Runs`.
    """

    inputs: pd.DataFrame
    outputs: xr.DataArray
    weights: np.ndarray | None
    problem: dict[str, Any]
    overrides: list[dict[str, Any]]
    options: dict[str, Any]
    cautions: list[dict[str, str]]
    sentinel_values: dict[str, Any]
    structurally_missing_columns: list[str]
    titles: dict[str, dict[str, str]]


def describe_runs(runs: Runs) -> SavedRuns:
    """Return the description of `runs`, including the chain of `Runs.with_problem` calls."""
    table = runs.table
    overrides: list[dict[str, Any]] = []
    while table.override is not None:
        correlations = table.declared_correlations if table.override.has_new_correlations else None
        override = describe_override(table.declarations, table.override.changed_names, correlations)
        overrides.insert(0, override)
        table = table.override.base_table
    return SavedRuns(
        inputs=runs.frame,
        outputs=runs.response,
        weights=table.weights,
        problem=describe_problem(table.declarations, table.declared_correlations),
        overrides=overrides,
        options=describe_options(runs.options),
        cautions=[asdict(caution) for caution in runs.cautions],
        sentinel_values=runs.sentinel_values,
        structurally_missing_columns=runs.structurally_missing_columns,
        titles=runs.titles,
    )


def build_runs(saved: SavedRuns) -> Runs:
    """Return the runs that `saved` describes, without its `overrides`."""
    options = _build_options(saved["options"], saved["weights"])
    table = InputTable.from_frame(
        saved["inputs"],
        build_problem(saved["problem"]),
        options.law,
        options.independent,
        weights=saved["weights"],
    )
    return Runs(
        frame=saved["inputs"],
        table=table,
        response=saved["outputs"],
        options=options,
        sentinel_values=saved["sentinel_values"],
        cautions=[Caution(**caution) for caution in saved["cautions"]],
        structurally_missing_columns=saved["structurally_missing_columns"],
        titles=saved["titles"],
    )


def describe_problem(
    declarations: Sequence[Declaration], correlations: np.ndarray | None
) -> dict[str, Any]:
    """Return the problem dictionary of `declarations` and their matrix of `correlations`.

    Unlike `InputTable.to_problem_dict`, it keeps user-defined distributions and label types.
    """
    names = [declaration.name for declaration in declarations]
    return describe_override(declarations, names, correlations) | {
        "kinds": {declaration.name: declaration.kind for declaration in declarations},
        "groups": {declaration.name: declaration.group for declaration in declarations},
    }


def describe_override(
    declarations: Sequence[Declaration],
    changed_names: Collection[str],
    correlations: np.ndarray | None,
) -> dict[str, Any]:
    """Return the problem dictionary that sets the distributions of some inputs.

    Parameters
    ----------
    declarations
        The declarations of all inputs, after the change.
    changed_names
        The inputs whose marginal distributions are set.
    correlations
        Shape (inputs, inputs). The declared correlation matrix, or None if it is not set.
    """
    problem: dict[str, Any] = {"bounds": {}, "dists": {}}
    for declaration in declarations:
        if declaration.name in changed_names:
            problem["bounds"][declaration.name] = declaration.bounds
            problem["dists"][declaration.name] = _describe_distribution(declaration.dist)
    if correlations is not None:
        names = [declaration.name for declaration in declarations]
        problem["corr"] = serialize_correlations(correlations, names)
    return problem


def build_problem(description: dict[str, Any]) -> dict[str, Any]:
    """Return a result of `describe_problem` or `describe_override` as `emulate` accepts it."""
    dists = {name: _build_distribution(entry) for name, entry in description["dists"].items()}
    return description | {"dists": dists}


def describe_options(options: Options) -> dict[str, Any]:
    """Return `options`. Of the weights it keeps only the name, which results record."""
    is_column_name = isinstance(options.weights, str)
    return {
        "law": options.law,
        "independent": options.independent,
        "nan_policy": options.nan_policy,
        "failure_codes": options.failure_codes,
        "weights_column": options.weights if is_column_name else None,
        "weights_name": getattr(options.weights, "name", None),
    }


def _build_options(description: dict[str, Any], weights: np.ndarray | None) -> Options:
    """Reverse `describe_options`, given the values of the `weights`."""
    weights_option = description["weights_column"]
    if weights_option is None and weights is not None:
        weights_option = pd.Series(weights, name=description["weights_name"])
    return Options(
        law=description["law"],
        independent=description["independent"],
        nan_policy=description["nan_policy"],
        failure_codes=description["failure_codes"],
        weights=weights_option,
    )


def _describe_distribution(distribution: Any) -> Any:
    """Return `Declaration.dist` as a name or a dictionary, or unchanged if it is user-defined."""
    if distribution is None or isinstance(distribution, str):
        return distribution
    if isinstance(distribution, LevelProbabilities):
        return {"levels": dict(distribution.probabilities)}
    family = distribution.dist
    if hasattr(family, "xk"):  # made by stats.rv_discrete(values=...)
        return {
            "rv_discrete": (family.xk, family.pk),
            "args": distribution.args,
            "kwargs": distribution.kwds,
        }
    description = serialize_distribution(distribution)
    return distribution if "unrecorded" in description else description


def _build_distribution(description: Any) -> Any:
    """Return a result of `_describe_distribution` as a valid entry of `problem["dists"]`."""
    if isinstance(description, dict) and "rv_discrete" in description:
        family = stats.rv_discrete(values=description["rv_discrete"])
        return family(*description["args"], **description["kwargs"])
    return description

"""The runs of several options, arranged with one row for each scenario of the other inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from salib_kernel.api.batches import OutputGroup
from salib_kernel.api.evidence import merge_evidence
from salib_kernel.api.missing_outputs import build_masked_group
from salib_kernel.api.subsets import Partition, Subset, build_resolver, factorize_levels
from salib_kernel.data.alignment import ROW_DIM
from salib_kernel.data.design import Design
from salib_kernel.data.masks import find_empty_outputs, is_field
from salib_kernel.errors import InputError
from salib_kernel.estimators.value_of_information.model import FittedBenefits
from salib_kernel.input_model.runs import Runs
from salib_kernel.input_model.table import require_min_rows
from salib_kernel.results.digests import hash_outputs

# If this fraction of each option's scenarios was run for all options, the others are dropped.
MIN_PAIRED_FRACTION = 0.7


@dataclass(frozen=True, eq=False)
class ScenarioSubset(Subset):
    """One row for each scenario. Its outputs are the cases, each with a value for every option.

    Attributes
    ----------
    benefits
        Shape (scenarios, cases, options). NaN where an option was not run.
    usable_rows
        Shape (scenarios,). The scenarios on which the options are compared.
    used_count
        The number of rows of the user's table that belong to those.
    """

    benefits: np.ndarray
    usable_rows: np.ndarray
    used_count: int

    def iter_output_groups(self) -> Iterator[OutputGroup]:
        """Yield all the cases as one group, and then any that are masked."""
        is_masked = _find_masked_cases(self.benefits)
        case_count = np.count_nonzero(~is_masked)
        yield OutputGroup(
            output_indices=np.flatnonzero(~is_masked),
            usable_rows=self.usable_rows,
            all_values=self.benefits,
            observed_counts=np.full(case_count, self.usable_rows.sum()),
            used_counts=np.full(case_count, self.used_count),
            dropped_counts=np.full(case_count, len(self.all_outputs) - self.used_count),
        )
        if is_masked.any():
            yield build_masked_group(self.benefits, is_masked)

    def split_by_evidence(self, group: OutputGroup) -> Iterator[OutputGroup]:
        """Yield `group` whole, since its options share one distribution of the inputs."""
        benefits = group.get_values(slice(None)).reshape(len(self.benefits), -1)
        # The mean stands in for a scenario on which an option was not run.
        benefits = np.where(np.isfinite(benefits), benefits, np.nanmean(benefits, axis=0))
        evidence = merge_evidence(self.find_evidence(group.usable_rows, benefits))
        yield replace(group, evidence=evidence)

    def fit_model(self, design: Design, observed: np.ndarray) -> FittedBenefits:
        """Fit the benefits `observed`, of shape (scenarios, cases, options)."""
        return FittedBenefits.fit(design, observed)

    def find_selection_dependent_columns(self, model: FittedBenefits) -> list[str]:
        """Return no column: the test needs a fit of an output, and these are of differences."""
        return []


@dataclass(frozen=True, eq=False)
class ScenarioPartition(Partition):
    """Runs as one `ScenarioSubset`. `by` names the input whose levels are the `options`, if any."""

    options: list[Any]

    @property
    def is_lazy(self) -> bool:
        """False, since the benefits have been loaded."""
        return False

    @property
    def level_dim(self) -> None:
        """None, since the levels of `by` lie along the dimension `option`."""
        return None

    @property
    def output_template(self) -> xr.DataArray:
        """An array with the dimensions and the coordinates of the cases."""
        response = label_options(self.runs.response, self.by)
        return response.isel({ROW_DIM: 0, "option": 0}, drop=True, missing_dims="ignore")

    def describe_outputs(self) -> dict[str, Any]:
        """Return the digest of each option, and the smallest sentinel value of any option."""
        response = self.runs.response
        shape = (-1, *self.output_template.shape)
        digests = np.asarray(hash_outputs(label_options(response, self.by)))
        variables = {"output_digest": digests.reshape(shape)}
        for name, values in self.runs.sentinel_values.items():
            one_row = xr.DataArray(np.asarray(values)[None], dims=response.dims)
            variables[name] = np.fmin.reduce(label_options(one_row, self.by).values.reshape(shape))
        return variables


def arrange_scenarios(runs: Runs, by: str | None, *, cache_fits: bool = False) -> ScenarioPartition:
    """Return `runs` with one row for each scenario.

    The options are the columns of the outputs or, if `by` is given, the levels of that input.
    """
    response = label_options(runs.response, by).compute()
    row_indices: slice | np.ndarray
    if by is None:
        row_indices = slice(None)
        options = response["option"].values.tolist()
        benefits = response.values.reshape(*response.shape[:2], -1).transpose(0, 2, 1).astype(float)
    else:
        codes, options = factorize_levels(runs, by)
        row_indices, benefits = _pivot_options(runs, by, codes, response.values)
    if len(options) < 2:
        raise InputError(
            f"There is only one option, {options[0]!r}, so there is no decision to make. Add "
            "another, such as a benefit of 0 for doing nothing."
        )
    resolver = build_resolver(runs.table, row_indices, by)
    unmasked_benefits = benefits[:, ~_find_masked_cases(benefits)]
    was_run = np.isfinite(unmasked_benefits).all(axis=1) & resolver.table.complete_rows[:, None]
    usable_rows = _select_scenarios(was_run, options)
    subset = ScenarioSubset(
        level=None,
        row_indices=row_indices,
        all_outputs=response.variable,
        nan_policy=runs.options.nan_policy,
        resolver=resolver,
        training_resolver=resolver,
        cache=[] if cache_fits else None,
        is_field=is_field(response),
        benefits=benefits,
        usable_rows=usable_rows,
        used_count=int(usable_rows.sum() if by is None else was_run[usable_rows].sum()),
    )
    return ScenarioPartition(runs, by, [subset], options)


def move_runs_first(X: Any, benefits: Any) -> Any:
    """Move the dimension of a DataArray `benefits` that is as long as `X` to the front.

    An expression such as ``price * effect - cost`` puts the dimension of the price first.
    """
    if not (isinstance(benefits, xr.DataArray) and hasattr(X, "shape")):
        return benefits
    run_dims = [dim for dim, size in benefits.sizes.items() if (size,) == X.shape[:1]]
    return benefits.transpose(*run_dims, ...)


def label_options(response: xr.DataArray, by: str | None) -> xr.DataArray:
    """Return `response` with the dimension `option` after the rows or, given `by`, without one."""
    if by is None and "option" not in response.dims and "output" in response.dims:
        response = response.rename(output="option")
    if "learn" in response.dims:
        raise InputError("The benefits have a dimension 'learn', which the result uses. Rename it.")
    if by is not None and "option" in response.dims:
        raise InputError(f"Both by={by!r} and a dimension 'option' name the options. Give one.")
    if by is None and "option" not in response.dims:
        raise InputError(
            "The benefits are those of one option, so there is no decision to make. Give a column "
            "for each option, or a dimension 'option'. If each row is for one policy, name that "
            "input, as in by='policy'."
        )
    if by is not None and response.sizes.get("output") == 1:
        response = response.squeeze("output", drop=True)
    return response.transpose(ROW_DIM, "option", ..., missing_dims="ignore")


def _find_masked_cases(benefits: np.ndarray) -> np.ndarray:
    """Return the cases of `benefits` that have no value for any option, unless all are such."""
    is_empty = find_empty_outputs(benefits).all(axis=1)
    return is_empty & ~is_empty.all()


def _pivot_options(
    runs: Runs, by: str, option_codes: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pivot a table that has one row for each scenario and option.

    Parameters
    ----------
    runs, by
        The table, and the input that holds the option.
    option_codes
        Shape (rows,). The number of each row's option, or -1 if it is missing.
    values
        Shape (rows, ...). The benefit of each row, in each case.

    Returns
    -------
    row_indices : numpy.ndarray
        Shape (scenarios,). A row of each scenario, which holds its inputs.
    benefits : numpy.ndarray
        Shape (scenarios, cases, options).
    """
    rows = np.flatnonzero(option_codes >= 0)
    keys = _compute_scenario_keys(runs, by, option_codes)[rows]
    _, first_positions, scenarios = np.unique(keys, return_index=True, return_inverse=True)
    case_values = values[rows].reshape(rows.size, -1)
    benefits = np.full((first_positions.size, case_values.shape[1], option_codes.max() + 1), np.nan)
    benefits[scenarios, :, option_codes[rows]] = case_values
    return rows[first_positions], benefits


def _compute_scenario_keys(runs: Runs, by: str, option_codes: np.ndarray) -> np.ndarray:
    """Return keys that are equal for rows of different options with the same inputs and seed."""
    table = runs.table
    kinds = table.resolve_distribution(table.complete_rows).diagnostics.kinds
    # An identifier that never repeats numbers the rows, and one that repeats is a shared seed.
    key_columns = [
        variable.values
        for variable in table.variables
        if variable.name != by
        and (kinds[variable.name] != "identifier" or pd.Series(variable.values).duplicated().any())
    ]
    frame = pd.DataFrame(dict(enumerate([np.zeros(option_codes.size), *key_columns])))
    input_labels = frame.groupby(list(frame), dropna=False).ngroup()
    repetitions = input_labels.groupby([input_labels, option_codes]).cumcount()
    return (input_labels * option_codes.size + repetitions).to_numpy()


def _select_scenarios(was_run: np.ndarray, options: list[Any]) -> np.ndarray:
    """Return the scenarios that all `options` share or, if those are few, that any was run on.

    `was_run` has shape (scenarios, options), and the result (scenarios,).
    """
    run_counts = was_run.sum(axis=0)
    for option, run_count in zip(options, run_counts, strict=True):
        require_min_rows(run_count, f"Without missing values, the option {option!r} has")
    is_paired = was_run.all(axis=1)
    is_usable = was_run.any(axis=1)
    if is_paired.sum() >= MIN_PAIRED_FRACTION * run_counts.max():
        is_usable = is_paired
    require_min_rows(is_usable.sum(), "The options share")
    return is_usable

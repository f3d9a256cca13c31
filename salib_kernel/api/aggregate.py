"""Aggregation of the indices of many outputs into generalized Sobol' indices."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from salib_kernel.data.output_labels import select_output_labels
from salib_kernel.errors import InputError
from salib_kernel.estimators.variables import VariableSpec
from salib_kernel.results.deserialization import as_dataset, get_estimand_type
from salib_kernel.results.lazy import isolate_dask_tasks
from salib_kernel.results.metadata import encode_json
from salib_kernel.results.ranking import get_level_dim, list_interval_names


def aggregate(
    result: Any,
    dim: Hashable | Sequence[Hashable] | None = None,
    weights: xr.DataArray | None = None,
) -> xr.Dataset:
    r"""Average the indices over output dimensions, with the outputs' variances as weights.

    For the indices :math:`S_k` of outputs with the variances :math:`V_k` and the `weights`
    :math:`a_k`, this gives the generalized Sobol' index

    .. math:: S = \sum_k a_k V_k S_k / \sum_k a_k V_k

    It is a fraction of the summed variance, so the outputs should have the same unit. Constant
    outputs, masked cells and outputs with too few rows have no weight.

    The intervals assume that the errors of all outputs are perfectly correlated, which nearly holds
    for the outputs of one model, and so tend to be conservative. They include the error of the
    weights.

    Parameters
    ----------
    result
        A result of `sobol` or `distribution`. If it is lazy, so is the aggregate.
    dim
        The output dimensions to reduce. The default is all of them except that of `by`.
    weights
        Nonnegative numbers over some of the output dimensions, such as the areas of the cells.
        They are matched by label, and may be NaN at masked cells. The default is 1.

    Returns
    -------
    xarray.Dataset
        The variables of `result`, without the dimensions `dim`. Those that cannot be combined over
        outputs, such as `output_mean`, are NaN. `variance` is the weighted sum.

    Examples
    --------
    >>> import numpy as np, salib_kernel as sk
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> result = sk.sobol(X, X * [1, 2], {"names": ["a", "b"], "bounds": [[0, 1]] * 2})
    >>> aggregate(result).ST.values.round(3)
    array([0.2, 0.8])
    """
    dataset = as_dataset(result)
    if "variance" not in dataset:
        raise InputError(
            f"A result of {get_estimand_type(dataset).function_name} has no indices to average. "
            "Select one case of it with .sel."
        )
    dims = _resolve_dims(dataset, dim)
    attrs_by_name = {name: variable.attrs for name, variable in dataset.items()}
    if weights is not None:
        dataset = _scale_variances(dataset, _align_weights(dataset, weights))
    variance_weights = _VarianceWeights.from_variables(dataset.variables, dims)
    aggregates: dict[str, xr.Variable] = {}
    for spec in get_estimand_type(dataset).variables:
        aggregates |= _aggregate_variable(dataset.variables, spec, variance_weights)
    if "S_by_order" in dataset:
        aggregates["S_by_order"] = variance_weights.compute_mean(dataset.variables["S_by_order"])
    summary = dataset.drop_dims(dims).copy().assign(aggregates)
    for name in summary:  # Arithmetic mixes the attributes of its operands.
        summary[name].attrs = attrs_by_name[name]
    if dims:
        earlier_dims = json.loads(dataset.attrs.get("aggregated_dims", "[]"))
        summary.attrs["aggregated_dims"] = encode_json([*earlier_dims, *dims])
    return isolate_dask_tasks(summary)


def _resolve_dims(dataset: xr.Dataset, dim: Any) -> list[Hashable]:
    """Convert the argument `dim` of `aggregate` to a list of output dimensions."""
    output_dims = dataset["variance"].dims
    if dim is None:
        return [name for name in output_dims if name != get_level_dim(dataset)]
    dims = list(dim) if isinstance(dim, Iterable) and not isinstance(dim, str) else [dim]
    if not all(name in output_dims for name in dims):
        raise InputError(
            f"dim must be among the result's output dimensions {output_dims}, by name, got {dim!r}."
        )
    return list(dict.fromkeys(dims))


def _align_weights(dataset: xr.Dataset, weights: Any) -> xr.Variable:
    """Validate the argument `weights` of `aggregate`, and order it like the outputs."""
    variance = dataset["variance"]
    if not isinstance(weights, xr.DataArray) or weights.dtype.kind not in "biuf":
        raise InputError(
            f"weights must be a numeric xarray.DataArray over the output dimensions {variance.dims}"
            f", got {type(weights).__name__}. Use xr.DataArray(areas, dims=...)."
        )
    weights = select_output_labels(weights, variance, "weights")
    for name, size in weights.sizes.items():
        if name not in variance.dims:
            raise InputError(
                f"weights has the dimension {name!r}, which is not among the result's output "
                f"dimensions {variance.dims}. Rename it, or select one of its values."
            )
        if size != variance.sizes[name]:
            raise InputError(
                f"weights has {size} values along {name!r}, but the result has "
                f"{variance.sizes[name]}. Give one for each."
            )
    values = weights.variable.astype(float).compute()
    # A lazy result cannot be checked here. A missing weight then makes its aggregate NaN.
    is_missing = variance.chunks is None and bool((values.isnull() & (variance.variable > 0)).any())
    if is_missing or (values < 0).any() or np.isinf(values).any() or not (values > 0).any():
        raise InputError(
            "weights must be finite and nonnegative, and not all 0. Only a masked or constant "
            "output may have a missing weight. Fill in the others, with 0 to leave them out."
        )
    return values


def _scale_variances(dataset: xr.Dataset, weights: xr.Variable) -> xr.Dataset:
    """Multiply `variance` and its bounds by `weights`, or by infinity where one is missing."""
    variances = {name: dataset[name].variable for name in list_interval_names("variance")}
    factors = xr.where(variances["variance"] > 0, weights.fillna(np.inf), 1)
    return dataset.assign({name: values * factors for name, values in variances.items()})


@dataclass(frozen=True, eq=False)
class _VarianceWeights:
    """The weights of the outputs in an aggregate.

    They are bare variables, since aligning coordinates costs more than the arithmetic.

    Attributes
    ----------
    dims
        The output dimensions that are reduced.
    has_variance
        Whether the variance of each output is positive.
    fractions
        Each variance over their sum along `dims`. NaN where that sum is 0.
    relative_errors
        Half the width of the confidence interval of each variance, over that variance.
    """

    dims: list[Hashable]
    has_variance: xr.Variable
    fractions: xr.Variable
    relative_errors: xr.Variable

    @classmethod
    def from_variables(
        cls, variables: Mapping[Hashable, xr.Variable], dims: list[Hashable]
    ) -> Self:
        """Compute the weights from the variable `variance`, in which NaN counts as 0."""
        variances = variables["variance"].fillna(0)
        has_variance = variances > 0
        total_variance = variances.sum(dims)
        fractions = variances / total_variance.where(total_variance > 0)
        half_widths = (variables["variance_high"] - variables["variance_low"]) / 2
        relative_errors = half_widths / variances.where(has_variance)
        return cls(dims, has_variance, fractions, relative_errors)

    def compute_mean(self, values: xr.Variable) -> xr.Variable:
        """Return the weighted mean of `values`. A NaN propagates unless its weight is 0."""
        weighted_values = values.where(self.fractions != 0, 0) * self.fractions
        return weighted_values.sum(self.dims, skipna=False)


def _aggregate_variable(
    variables: Mapping[Hashable, xr.Variable], spec: VariableSpec, weights: _VarianceWeights
) -> dict[str, xr.Variable]:
    """Reduce one variable and its bounds, as `spec.aggregation` specifies."""
    name = spec.name
    values = variables[name]
    dims = weights.dims
    match spec.aggregation:
        case "share":
            return _aggregate_index(variables, name, weights)
        case "sum":
            return {variable: variables[variable].sum(dims) for variable in spec.names}
        case "mean" if name == "direction":
            # It is NaN for an output on which the input has no effect, which then has no weight.
            total_weight = weights.compute_mean(values.notnull())
            mean_direction = weights.compute_mean(values.fillna(0))
            return {name: mean_direction / total_weight.where(total_weight > 0)}
        case "mean":
            return {name: weights.compute_mean(values)}
        case "min":
            return {name: values.where(weights.has_variance, values.max(dims)).min(dims)}
        case "least":
            minimum = values.fillna(np.inf).min(dims)
            return {name: minimum.where(np.isfinite(minimum))}
        case "max":
            return {name: values.where(weights.has_variance, 0).max(dims)}
        case "none":
            undefined = values.sum(dims, keep_attrs=False) * np.nan
            return dict.fromkeys(spec.names, undefined)


def _aggregate_index(
    variables: Mapping[Hashable, xr.Variable], name: str, weights: _VarianceWeights
) -> dict[str, xr.Variable]:
    r"""Return the weighted mean S of the index `name`, and its confidence bounds.

    The bounds are averaged like the estimates. With the weights :math:`w_k` and their relative
    errors :math:`r_k`, each margin is then increased, in quadrature, by

    .. math:: \sum_k w_k r_k |S_k - S| / \sqrt{2}
    """
    indices = variables[name]
    estimate = weights.compute_mean(indices)
    mean_lower = weights.compute_mean(variables[f"{name}_low"])
    mean_upper = weights.compute_mean(variables[f"{name}_high"])
    weight_margin = weights.compute_mean(abs(indices - estimate) * weights.relative_errors) / 2**0.5

    # A bound leaves [0, 1] only if the mean of the bounds does, as it may with dependent inputs.
    is_negative = mean_lower < 0
    min_lower = mean_lower.where(is_negative, 0) - weight_margin.where(is_negative, 0)
    max_upper = mean_upper.clip(1)
    lower = estimate - np.hypot(estimate - mean_lower, weight_margin)
    upper = estimate + np.hypot(mean_upper - estimate, weight_margin)
    return {
        name: estimate,
        f"{name}_low": lower.clip(min_lower),
        f"{name}_high": upper.clip(max=max_upper),
    }

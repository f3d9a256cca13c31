"""A result as a tidy DataFrame."""

from typing import Any

import pandas as pd

from salib_kernel.errors import InputError, format_names
from salib_kernel.results.deserialization import check, get_estimand_type
from salib_kernel.results.ranking import get_output_dims, is_decision_result
from salib_kernel.results.regions import is_region_result


def to_dataframe(result: Any, dim: str | None = None) -> pd.DataFrame:
    """Tabulate a result, with one row for each input and output.

    Parameters
    ----------
    result : xarray.Dataset or SALib result
        From any analysis. A lazy result is computed.
    dim : str, optional
        The dimension to list in place of the inputs: "term" for the interactions of `sobol`,
        "option" for the options of `value_of_information`, or "region" for `find_regions`.

    Returns
    -------
    pandas.DataFrame
        Its index has a level for `dim` and one for each dimension of the outputs. It has a column
        for each measure along `dim`, followed by its bounds `_low` and `_high`. For
        `find_regions`, the default table has one row for each region and input, with its bounds.

    Examples
    --------
    >>> import numpy as np, salib_kernel as sk
    >>> X = np.random.default_rng(0).random((100, 2))
    >>> result = sk.sobol(X, X[:, 0] + 2 * X[:, 1], {"bounds": [[0, 1]] * 2})
    >>> to_dataframe(result)[["S1", "ST", "ST_low", "ST_high"]].round(2)
    ... # doctest: +NORMALIZE_WHITESPACE
            S1   ST  ST_low  ST_high
    input
    x1     0.2  0.2     0.2      0.2
    x2     0.8  0.8     0.8      0.8
    """
    dataset = check(result)
    names_by_dim: dict[str, list[str]] = {}
    for spec in get_estimand_type(dataset).variables:
        if spec.dim is not None and spec.has_interval:
            names_by_dim.setdefault(spec.dim, []).extend(spec.names)
    if is_region_result(dataset):
        region_names = [*names_by_dim.popitem()[1], "n_inside", "n_inside_passed"]
        time_names = [name for name in ("lower_time", "upper_time") if (dataset[name] != "").any()]
        names_by_dim = {
            "input": ["lower", "upper", *time_names, "levels", *region_names],
            "region": region_names,
        }
    if dim is None:
        dim = "learn" if is_decision_result(dataset) else "input"
    if dim not in names_by_dim:
        raise InputError(f"dim must be one of {format_names(list(names_by_dim))}, got {dim!r}.")

    measures = dataset[[name for name in names_by_dim[dim] if name in dataset]]
    if dim not in measures.dims:
        measures = measures.expand_dims(dim)
    output_dims = get_output_dims(dataset)
    # The levels of a stacked dimension are its only labels.
    unlabeled_dims = set(output_dims) - set(measures.indexes)
    unused_coordinates = [
        name
        for name, coordinate in measures.coords.items()
        if name not in measures.dims and unlabeled_dims.isdisjoint(coordinate.dims)
    ]
    row_dims = [name for name in measures.dims if name not in output_dims]
    return measures.drop_vars(unused_coordinates).to_dataframe([*row_dims, *output_dims])

"""SALib's interface: `analyze`, its result, and `ProblemSpec.analyze_kernel`.

Importing the package runs this module, so xarray and the estimators are lazy imports.
"""

import math
from collections.abc import Hashable, Mapping
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from SALib import ProblemSpec
from SALib.util import ResultDict
lazy import xarray as xr

from salib_kernel.errors import InputError, format_names
lazy from salib_kernel.api.sobol import sobol
lazy from salib_kernel.data.alignment import align_inputs_and_outputs
lazy from salib_kernel.input_model.problem import get_listed_names
lazy from salib_kernel.results.deserialization import as_dataset, check
lazy from salib_kernel.results.ranking import get_interval, stack_interval

# Options of SALib's own analyses that are accepted and have no effect. The intervals need no
# resampling, and the number of threads is automatic.
IGNORED_OPTIONS = ("num_resamples", "parallel", "n_processors", "nprocs")


class KernelResult(ResultDict):
    """The Sobol' indices of one output, under SALib's keys.

    `S1` and `ST` have shape (inputs,). `S2`, if it was computed, has shape (inputs, inputs) and is
    NaN outside the strict upper triangle. Each `*_conf` is the larger half-width of the interval.
    With ``shapley=True`` there are also `shapley_normalized`, and `shapley` in units of variance.

    Attributes
    ----------
    dataset
        The complete result for this output.
    """

    dataset: xr.Dataset

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, shapley: bool = False) -> Self:
        """Convert a result of `sobol` that has no output dimension, with `shapley` keys or not."""
        result = cls()
        result.dataset = dataset
        result["S1"], result["S1_conf"] = _get_estimates_and_half_widths(dataset, "S1")
        result["ST"], result["ST_conf"] = _get_estimates_and_half_widths(dataset, "ST")
        if dataset.attrs["max_order"] > 1:
            # The terms are the inputs, then their pairs in lexicographic order, then higher orders.
            input_count = dataset.sizes["input"]
            indices, half_widths = _get_estimates_and_half_widths(dataset, "S")
            pair_terms = slice(input_count, input_count + math.comb(input_count, 2))
            result["S2"] = _build_pair_matrix(indices[pair_terms], input_count)
            result["S2_conf"] = _build_pair_matrix(half_widths[pair_terms], input_count)
        if shapley:
            shares, half_widths = _get_estimates_and_half_widths(dataset, "shapley")
            variance, variance_half_width = _get_estimates_and_half_widths(dataset, "variance")
            result["shapley"] = variance * shares
            result["shapley_conf"] = np.hypot(variance * half_widths, variance_half_width * shares)
            result["shapley_normalized"] = shares
            result["shapley_normalized_conf"] = half_widths
        return result

    @property
    def probability(self) -> tuple[float, float, float]:
        """The probability of the event `above` or `below`, and its lower and upper bounds."""
        if "probability" not in self.dataset:
            raise AttributeError("The result has no probability. Pass above or below to analyze.")
        estimate, lower, upper = get_interval(self.dataset, "probability")
        return estimate, lower, upper

    def to_xarray(self) -> xr.Dataset:
        """Return a copy of the complete result, as `sobol` returns it."""
        return self.dataset.copy(deep=True)

    def to_df(self) -> list[pd.DataFrame]:
        """Return tables of the total, the first-order, and any second-order and Shapley indices."""
        names = self.dataset["input"].values.tolist()

        def build_table(key: str, labels: Any, positions: Any = ...) -> pd.DataFrame:
            columns = {column: self[column][positions] for column in (key, f"{key}_conf")}
            return pd.DataFrame(columns, index=labels)

        tables = [build_table("ST", names), build_table("S1", names)]
        if "S2" in self:
            pairs = pd.Index(list(combinations(names, 2)), tupleize_cols=False)
            tables.append(build_table("S2", pairs, np.triu_indices(len(names), 1)))
        if "shapley" in self:
            tables.append(build_table("shapley_normalized", names))
        return tables


def analyze(
    problem: Mapping[str, Any],
    X: Any,
    Y: Any,
    *,
    calc_second_order: bool = True,
    print_to_console: bool = False,
    **options: Any,
) -> KernelResult:
    """Estimate the Sobol' indices of one output, with SALib's signature and result.

    Parameters
    ----------
    problem
        SALib's problem dict, or a `ProblemSpec`.
    X
        The inputs, of shape (rows, inputs).
    Y
        One output, of shape (rows,).
    calc_second_order
        False is equivalent to ``max_order=1``.
    print_to_console
        Whether to print the tables of the indices.
    **options
        Any option of `sobol` except `by`. With `above` or `below`, the indices are those of that
        event, and the result has a `probability`. SALib's `num_resamples` has no effect.

    Returns
    -------
    KernelResult
        A dict with the keys `S1`, `ST` and `S2`, and their `*_conf`. ``shapley=True`` adds those of
        SALib's Shapley analysis.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((200, 2))
    >>> problem = {"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    >>> analyze(problem, X, X[:, 0] + 2 * X[:, 1])["S1"].round(3)
    array([0.2, 0.8])
    """
    response = align_inputs_and_outputs(X, Y, get_listed_names(problem, "names"), None)[1]
    output_count = math.prod(response.shape[1:])
    if output_count > 1:
        raise InputError(
            f"Y holds {output_count} outputs, and analyze takes one. Use sobol(X, Y, problem) or "
            "ProblemSpec.analyze_kernel() for several."
        )
    dataset = _run_sobol(problem, X, Y, calc_second_order, options)
    dataset = dataset.squeeze(dataset["variance"].dims, drop=True)
    result = KernelResult.from_dataset(dataset, options.get("shapley") or False)
    if print_to_console:
        print(*result.to_df(), sep="\n")
        if "probability" in dataset:
            estimate, lower, upper = result.probability
            print(f"Probability: {estimate:.3g} [{lower:.3g}, {upper:.3g}]")
    return result


def analyze_kernel(
    self: ProblemSpec,
    *,
    calc_second_order: bool = True,
    print_to_console: bool = False,
    **options: Any,
) -> ProblemSpec:
    """Analyze all the outputs of a `ProblemSpec` in one call, which shares work between them.

    Importing `salib_kernel` adds this method to SALib's `ProblemSpec`.

    Parameters
    ----------
    calc_second_order, print_to_console, **options
        As for `analyze`.

    Returns
    -------
    ProblemSpec
        `self`. Its `analysis` is a `KernelResult` or, for several outputs, a dict of them by name.

    Examples
    --------
    >>> spec = ProblemSpec({"names": ["a", "b"], "bounds": [[0, 1]] * 2, "outputs": ["y", "z"]})
    >>> spec = spec.sample_latin(100, seed=0).evaluate(lambda X: X @ [[1, 3], [2, 1]])
    >>> spec.analyze_kernel().analysis["z"]["ST"].round(2)
    array([0.9, 0.1])
    """
    if self.results is None:
        raise InputError("The ProblemSpec has no results. Call evaluate or set_results first.")
    dataset = _run_sobol(self, self.samples, self.results, calc_second_order, options)
    if self.get("outputs") is None:
        self["outputs"] = _create_output_names(dataset["variance"].size)
    names = self["outputs"]
    results = {
        name: KernelResult.from_dataset(
            dataset.isel(indexer, drop=True), options.get("shapley") or False
        )
        for name, indexer in zip(names, _locate_outputs(dataset, names), strict=True)
    }
    self._analysis = results if len(results) > 1 else results[names[0]]
    if print_to_console:
        print(self)
    return self


def to_xarray(analysed: ProblemSpec | KernelResult) -> xr.Dataset:
    """Return a copy of the complete Dataset of a SALib result or an analyzed `ProblemSpec`.

    Several outputs lie along the dimension `output`.

    Examples
    --------
    The Dataset has Shapley effects by default:

    >>> X = np.random.default_rng(0).random((200, 2))
    >>> Si = analyze({"names": ["a", "b"], "bounds": [[0, 1]] * 2}, X, X[:, 0] + 2 * X[:, 1])
    >>> to_xarray(Si).shapley.values.round(2)
    array([0.2, 0.8])
    """
    return as_dataset(analysed).copy(deep=True)


def _run_sobol(
    problem: Mapping[str, Any], X: Any, Y: Any, calc_second_order: bool, options: Mapping[str, Any]
) -> xr.Dataset:
    """Translate SALib's `options`, call `sobol`, and compute the result if it is lazy."""
    by = options.get("by")
    if by is not None:
        raise InputError(
            f"by={by!r} gives one result for each level, and SALib's result holds only one. Use "
            f"sobol(X, Y, problem, by={by!r}), where the problem may be a ProblemSpec."
        )
    keywords = {name: value for name, value in options.items() if name not in IGNORED_OPTIONS}
    if not calc_second_order:
        max_order = keywords.setdefault("max_order", 1)
        if max_order != 1:
            raise InputError(
                f"calc_second_order=False contradicts max_order={max_order!r}. Omit one of them."
            )
    valid_names = [*(sobol.__kwdefaults__ or {}), "calc_second_order", "print_to_console"]
    for name in keywords:
        if name not in valid_names:
            raise TypeError(
                f"analyze has no option {name!r}. Its options are {', '.join(valid_names)}."
            )
    dataset = sobol(X, Y, problem, **keywords)
    return check(dataset) if dataset.chunks else dataset


def _create_output_names(output_count: int) -> list[str]:
    """Return SALib's default names: "Y" for one output, and otherwise "Y1", "Y2" and so on."""
    if output_count == 1:
        return ["Y"]
    return [f"Y{index + 1}" for index in range(output_count)]


def _locate_outputs(dataset: xr.Dataset, names: list[Any]) -> list[dict[Hashable, int]]:
    """Return the argument of `dataset.isel` that selects each of the outputs `names`."""
    dims = dataset["variance"].dims
    indexers = [
        dict(zip(dims, position, strict=True)) for position in np.ndindex(dataset["variance"].shape)
    ]
    if len(names) != len(indexers):
        raise InputError(
            f"The problem names {len(names)} outputs, but the results have {len(indexers)} "
            "columns. Name each column in `outputs`."
        )
    if len(dims) == 1 and len(indexers) > 1:
        labels = [str(label) for label in dataset[dims[0]].values]
        return [indexers[index] for index in _match_columns(list(map(str, names)), labels)]
    return indexers


def _match_columns(names: list[str], labels: list[str]) -> list[int]:
    """Return the index in the column `labels` of each of the output `names`.

    They are matched by name if the two sets are equal. Otherwise they are matched by position,
    provided that no name is the label of another position.
    """
    if set(names) == set(labels):
        return [labels.index(name) for name in names]
    for name, label in zip(names, labels, strict=True):
        if name != label and name in labels:
            raise InputError(
                f"The problem names the outputs {format_names(names)}, but the results have the "
                f"columns {format_names(labels)}. Give them the same names."
            )
    return list(range(len(names)))


def _get_estimates_and_half_widths(dataset: xr.Dataset, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy of the variable `name`, and the larger of its distances to its two bounds."""
    estimates, lower, upper = stack_interval(dataset, name)
    return estimates, np.maximum(upper - estimates, estimates - lower)


def _build_pair_matrix(pair_values: np.ndarray, input_count: int) -> np.ndarray:
    """Return a square matrix with `pair_values` in its strict upper triangle, and NaN elsewhere."""
    matrix = np.full((input_count, input_count), np.nan)
    matrix[np.triu_indices(input_count, 1)] = pair_values
    return matrix


ProblemSpec.analyze_kernel = analyze_kernel

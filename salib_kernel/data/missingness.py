"""Score tests of whether the inputs predict which rows have missing values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from salib_kernel.data.clusters import find_clusters
from salib_kernel.data.design import Column, compute_effective_sample_size
from salib_kernel.data.samples import ColumnSample
from salib_kernel.data.scores import (
    FALSE_POSITIVE_RATE,
    MAX_TRIPLE_INPUTS,
    ScoreFunctions,
    compute_critical_value,
    compute_squared_z_scores,
    subsample_rows,
)
from salib_kernel.data.variables import Variable

# The number of score functions of each input in the tests of main effects.
SCORE_FUNCTION_COUNT = 8
# Interactions are tested only up to this number of inputs.
MAX_PAIR_INPUTS = 200


def find_missingness_predictors(
    variables: Sequence[Variable],
    incomplete_names: Collection[str],
    has_complete_inputs: np.ndarray,
    is_usable: np.ndarray,
) -> list[str]:
    """Find the inputs that predict which rows are dropped.

    Missing outputs are tested against every input, on the rows with complete inputs. Missing
    inputs are tested against the inputs that have no missing value, on all rows.

    Parameters
    ----------
    variables
        All inputs.
    incomplete_names
        The names of the inputs that have missing values.
    has_complete_inputs
        Shape (rows,). True where no input is missing.
    is_usable
        Shape (rows,). True where neither an input nor the output is missing.

    Returns
    -------
    list of str
        The distinct names of the predictors.
    """
    complete_variables = [
        variable for variable in variables if variable.name not in incomplete_names
    ]
    names = _find_predictor_names(variables, has_complete_inputs, is_usable)
    names += _find_predictor_names(complete_variables, slice(None), has_complete_inputs)
    return list(dict.fromkeys(names))


def _find_predictor_names(
    variables: Sequence[Variable], rows: slice | np.ndarray, is_observed: np.ndarray
) -> list[str]:
    """Return the names of the `variables` that predict `is_observed` within `rows`."""
    is_missing = ~is_observed[rows]
    if not is_missing.any():
        return []
    all_samples = (ColumnSample.from_variable(variable, rows) for variable in variables)
    samples = [sample for sample in all_samples if sample.is_varying]
    clusterings = find_clusters(samples, [], is_designed=True).input_clusterings
    test = MissingnessTest(
        [sample.to_column() for sample in samples],
        compute_effective_sample_size(is_missing.size, clusterings),
    )
    return [samples[index].name for index in test.find_predictors(is_missing)]


@dataclass(frozen=True, eq=False)
class MissingnessTest:
    """A test of the null hypothesis that rows are missing completely at random.

    A Bonferroni correction gives half of `FALSE_POSITIVE_RATE` to the main effects and half to
    the interactions.

    Attributes
    ----------
    columns
        The candidate predictors.
    effective_sample_size
        The equivalent number of independent rows.
    """

    columns: Sequence[Column]
    effective_sample_size: float

    def find_predictors(self, is_missing: np.ndarray) -> list[int]:
        """Find the inputs that predict `is_missing` alone or, if none does, in pairs or triples.

        Parameters
        ----------
        is_missing
            Boolean, with shape (rows,).

        Returns
        -------
        list of int
            Indices into `columns`.
        """
        missing_rate = is_missing.mean()
        if not self.columns or not 0 < missing_rate < 1:
            return []
        indicator = (is_missing - missing_rate) / np.sqrt(missing_rate * (1 - missing_rate))
        indicator_bound = np.abs(indicator).max()
        is_predictor = self._test_main_effects(indicator, indicator_bound)
        if not is_predictor.any() and 2 <= len(self.columns) <= MAX_PAIR_INPUTS:
            is_predictor = self._test_interactions(indicator, indicator_bound)
        return list(np.flatnonzero(is_predictor))

    def _test_main_effects(self, indicator: np.ndarray, indicator_bound: float) -> np.ndarray:
        """Return a mask of the inputs whose scores correlate with the standardized `indicator`.

        Each input gets three chi-square tests: on its first score, its first two, and all.
        """
        scores = self._score_functions
        input_count = len(self.columns)
        correlations = np.empty((input_count, SCORE_FUNCTION_COUNT))
        for index, (column, table) in enumerate(zip(self.columns, scores.tables, strict=True)):
            cell_sums = np.bincount(column.cells, weights=indicator, minlength=len(table))
            correlations[index] = cell_sums @ table / indicator.size
        squared_z_scores = compute_squared_z_scores(
            correlations, indicator_bound * scores.bounds, self.effective_sample_size
        )
        significance_level = FALSE_POSITIVE_RATE / 6 / input_count
        is_predictor = np.zeros(input_count, bool)
        for function_count in (1, 2, SCORE_FUNCTION_COUNT):
            statistics = squared_z_scores[:, :function_count].sum(axis=1)
            degrees_of_freedom = (scores.bounds[:, :function_count] > 0).sum(axis=1)
            critical_values = compute_critical_value(degrees_of_freedom, significance_level)
            is_predictor |= statistics > critical_values
        return is_predictor

    def _test_interactions(self, indicator: np.ndarray, indicator_bound: float) -> np.ndarray:
        """Return a mask of the inputs in a product of scores that correlates with `indicator`.

        A product has one of the first two scores of each of two inputs. With few inputs it may
        also have the first score of a third input.
        """
        input_count = len(self.columns)
        rows = subsample_rows(indicator.size)
        sample_size = min(self.effective_sample_size, rows.size)
        scores = self._subsample_scores
        bounds = self._score_functions.bounds[:, :2].ravel()

        # The third inputs of a product: none, or each single one.
        third_inputs: list[list[int]] = [[]]
        if input_count <= MAX_TRIPLE_INPUTS:
            third_inputs += [[index] for index in range(input_count)]
        score_pair_count = 2 * input_count**2
        significance_level = FALSE_POSITIVE_RATE / 2 / len(third_inputs) / score_pair_count
        critical_value = compute_critical_value(1, significance_level)

        is_predictor = np.zeros(input_count, bool)
        for third_input in third_inputs:
            response = indicator[rows] * scores[:, ::2][:, third_input].prod(axis=1)
            response_bound = indicator_bound * bounds[::2][third_input].prod()
            means = (scores * response[:, None].astype(np.float32)).T @ scores / rows.size
            product_bounds = response_bound * np.outer(bounds, bounds)
            squared_z_scores = compute_squared_z_scores(means, product_bounds, sample_size)
            for pair in np.argwhere(squared_z_scores > critical_value) // 2:
                input_indices = [*pair, *third_input]
                if len(set(input_indices)) == len(input_indices):
                    is_predictor[input_indices] = True
        return is_predictor

    @cached_property
    def _score_functions(self) -> ScoreFunctions:
        return ScoreFunctions(self.columns, SCORE_FUNCTION_COUNT)

    @cached_property
    def _subsample_scores(self) -> np.ndarray:
        """The first two scores of each input, with shape (subsample rows, 2 * inputs)."""
        rows = subsample_rows(self.columns[0].cells.size)
        return self._score_functions.evaluate_rows(rows, 2).reshape(rows.size, -1)

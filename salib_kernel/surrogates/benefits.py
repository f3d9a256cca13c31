"""Surrogates of the benefits of several options, as a linear combination of a few fitted columns.

What the options share is often most of their variance, and has no bearing on the decision. So if
they were run on the same rows, their differences are fitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.standardization import standardize_outputs
from salib_kernel.runtime import track_progress
from salib_kernel.surrogates.cross_validation import TrainingData
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.region_rows import select_design_rows
from salib_kernel.surrogates.selection import fit_surrogate
from salib_kernel.surrogates.target_distribution import TargetDistribution

# A difference that varies by less than this fraction of the largest benefit is constant.
RELATIVE_ROUNDING_ERROR = 1e-12
# Leaving out this fraction of a column's variance changes its spread by far less than 0.1%.
SPAN_TOLERANCE = 1e-6
# More columns share one expansion, since each separate fit takes seconds.
MAX_SEPARATE_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class FittedContrast:
    """One fitted column, and its coefficients in the benefits.

    Attributes
    ----------
    fit, column
        The surrogate, and which of its outputs this is.
    weights
        Shape (cases, options). The coefficient of the standardized column in each benefit.
    noise_stream
        Equal for columns that come from the same runs, and so may share their noise.
    """

    fit: SurrogateFit
    column: int
    weights: np.ndarray
    noise_stream: int

    @property
    def contrast(self) -> np.ndarray:
        """Shape (cases, options). `weights` less their mean over the options."""
        differences = self.weights - self.weights[:, :1]
        return differences - differences.mean(axis=1, keepdims=True)


class _BenefitTerm(NamedTuple):
    """`values` of shape (rows, cases), and for each option 1 if its benefit includes them."""

    values: np.ndarray
    option_indicator: np.ndarray


@dataclass(frozen=True, eq=False)
class BenefitModel:
    """The benefits as `offset` plus the weighted `components`.

    A case is one combination of any further dimensions of the benefits, such as one price.

    Attributes
    ----------
    target
        The input distribution, which all components share.
    offset
        Shape (cases, options).
    components
        The fitted columns. There are none if the benefits are constant.
    """

    target: TargetDistribution
    offset: np.ndarray
    components: list[FittedContrast]

    @classmethod
    def fit(cls, design: Design, Y: np.ndarray, is_missing_at_random: bool) -> Self:
        """Fit the benefits.

        Parameters
        ----------
        design
            The inputs, with one row for each scenario.
        Y
            Shape (rows, cases, options). NaN where an option was not run on a scenario.
        is_missing_at_random
            Whether the rows of each option are a random subset of all the rows.
        """
        was_run = np.isfinite(Y).all(axis=1)
        # This breaks ties in the canonical row order, and does not depend on the options' order.
        option_spread = np.nan_to_num(Y[:, 0]).std(axis=1)[:, None]
        ordering_key = standardize_outputs(option_spread, design).values
        training = TrainingData.from_design(design.fitting_design, ordering_key)
        if was_run.all():
            streams = [(training, list(_iter_spanning_tree_terms(Y)))]
        else:
            streams = [
                (
                    _select_training_rows(training, was_run[:, option], is_missing_at_random),
                    [_BenefitTerm(Y[was_run[:, option], :, option], indicator)],
                )
                for option, indicator in enumerate(np.eye(Y.shape[2]))
            ]

        target = TargetDistribution(training)
        rounding_error = RELATIVE_ROUNDING_ERROR * np.nanmax(np.abs(Y))
        offset = np.zeros(Y.shape[1:])
        components = []
        for noise_stream, (stream_training, terms) in enumerate(streams):
            columns = []
            weights = []
            for values, option_indicator in terms:
                offset += np.outer(values.mean(axis=0), option_indicator)
                centered = values - values.mean(axis=0)
                selected_cases, coefficients = _select_spanning_columns(centered, rounding_error)
                columns += list(centered.T[selected_cases])
                weights += [np.outer(row, option_indicator) for row in coefficients]
            if not columns:
                continue
            y = standardize_outputs(np.transpose(columns), stream_training.design)
            for index, (fit, column) in enumerate(_fit_columns(stream_training, y.values)):
                offset += y.mean[index] * weights[index]
                scaled_weights = y.sign[index] * y.scale[index] * weights[index]
                components.append(
                    FittedContrast(fit.with_target(target), column, scaled_weights, noise_stream)
                )
        model = cls(target, offset, components)
        return model if training.design is design else model.with_distribution(design)

    def with_distribution(self, design: Design) -> Self:
        """Return the same fits under the distribution of another `design` on the same rows."""
        target = TargetDistribution(replace(self.target.data, design=design))
        components = [
            replace(component, fit=component.fit.with_target(target))
            for component in self.components
        ]
        return replace(self, target=target, components=components)


def _iter_spanning_tree_terms(Y: np.ndarray) -> Iterator[_BenefitTerm]:
    """Yield the benefit of the least variable option, and then differences between options.

    The differences are the edges of the minimum spanning tree (Prim's algorithm) in which the
    distance between two options is the variance of their difference. `Y` has shape (rows, cases,
    options).
    """
    option_count = Y.shape[2]
    options = range(option_count)
    distances = np.array([(Y - Y[..., [option]]).var(axis=0).sum(axis=0) for option in options])
    root = int(Y.var(axis=0).sum(axis=0).argmin())
    paths = {root: [root]}
    increments = {root: Y[..., root]}
    while len(paths) < option_count:
        edges = ((parent, child) for parent in paths for child in options if child not in paths)
        parent, child = min(edges, key=lambda edge: distances[edge])
        paths[child] = [*paths[parent], child]
        increments[child] = Y[..., child] - Y[..., parent]
    for node, values in increments.items():
        yield _BenefitTerm(values, np.array([node in paths[option] for option in options], float))


def _select_spanning_columns(
    centered: np.ndarray, rounding_error: float
) -> tuple[list[int], np.ndarray]:
    """Select columns that span all of `centered`, by Gram-Schmidt with column pivoting.

    A net benefit is linear in a price, so two prices span any number of others.

    Parameters
    ----------
    centered
        Shape (rows, cases). Columns with mean 0.
    rounding_error
        A residual with a smaller root mean square counts as 0.

    Returns
    -------
    selected : list of int
        The selected columns.
    coefficients : numpy.ndarray
        Shape (selected, cases). The least-squares coefficients of every column on those.
    """
    scale = np.abs(centered).max() + 1e-300
    residuals = centered / scale
    mean_squares = np.mean(residuals**2, axis=0)
    tolerances = np.maximum(SPAN_TOLERANCE * mean_squares, min(rounding_error / scale, 1) ** 2)
    selected: list[int] = []
    while (mean_squares > tolerances).any():
        pivot = int(np.argmax(np.where(mean_squares > tolerances, mean_squares, 0)))
        selected.append(pivot)
        slopes = residuals[:, pivot] @ residuals / len(residuals) / mean_squares[pivot]
        residuals = residuals - np.outer(residuals[:, pivot], slopes)
        mean_squares = np.mean(residuals**2, axis=0)
    coefficients = np.linalg.lstsq(centered[:, selected] / scale, centered / scale)[0]
    return selected, coefficients


def _fit_columns(training: TrainingData, y: np.ndarray) -> list[tuple[SurrogateFit, int]]:
    """Return a fit and its column for each column of `y`.

    All use the same `training` data, so that they order their inputs alike.
    """
    columns = range(y.shape[1])
    if len(columns) > MAX_SEPARATE_COLUMNS:
        shared_fit = fit_surrogate(training, y)
        return [(shared_fit, column) for column in columns]
    return [
        (fit_surrogate(training, y[:, [column]]), 0)
        for column in track_progress(columns, "Options")
    ]


def _select_training_rows(
    training: TrainingData, is_selected: np.ndarray, is_random_subset: bool
) -> TrainingData:
    """Return the rows `is_selected` of `training`, with the distribution and order of all rows."""
    subset_design = replace(
        select_design_rows(training.design, is_selected),
        is_random_sample=training.design.is_random_sample and is_random_subset,
    )
    full_order = training.ordering.row_order
    subset_positions = np.cumsum(is_selected) - 1
    row_order = subset_positions[full_order[is_selected[full_order]]]
    ordering = replace(training.ordering, design=subset_design, row_order=row_order)
    return TrainingData(subset_design, ordering)

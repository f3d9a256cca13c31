"""The settings and the result of resolving the input distribution."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from salib_kernel.data.design import Column, DependenceBlock
from salib_kernel.distributions.replicates import InconclusiveCorrelation
from salib_kernel.input_model.design_detection import ONE_AT_A_TIME, ExperimentalDesign
from salib_kernel.input_model.sample_weights import SampleWeights


@dataclass(frozen=True, eq=False)
class ResolutionSettings:
    """What decides the input distribution, besides the columns and their marginal declarations.

    Attributes
    ----------
    law
        The user's option: "auto", "declared" or "sample".
    independent
        The user's option: True or False to assert it, or None to test for dependence.
    uses_surrogate
        False for the direct estimator, which can change the distribution only by reweighting rows.
    declared_correlations
        Of shape (columns, columns), with NaN for the unnamed columns. None if none apply.
    experimental_design
        The design that was detected, if any.
    selection_indices
        The columns on which the selection of the rows depended, for example by causing runs to
        fail. Their distribution is that of the remaining rows.
    """

    law: str
    independent: bool | None
    uses_surrogate: bool
    declared_correlations: np.ndarray | None
    experimental_design: ExperimentalDesign | None
    selection_indices: Sequence[int]

    def is_one_at_a_time_factor(self, column_name: str) -> bool:
        """Return whether a one-at-a-time design set the values of a column."""
        design = self.experimental_design
        if design is None or design.name != ONE_AT_A_TIME:
            return False
        return column_name in design.factor_names


@dataclass(frozen=True, eq=False)
class InputModel:
    """The joint distribution of the inputs, and where the rows disagree with it.

    Every index is a position in `columns`.

    Attributes
    ----------
    columns
        The columns that vary, each with its marginal distribution.
    sample_weights
        The weights of the rows in the estimation of the distribution.
    random_sample_row_count
        The number of leading rows that are a random sample, if the later rows were chosen
        adaptively. Otherwise None.
    mismatched_marginals
        For each column that keeps its declared distribution but is not a sample of it, that frozen
        distribution.
    rejected_bounds
        The columns whose bounds were rejected, and whose distributions are estimated instead.
    dependence_blocks
        The sets of dependent columns. Different blocks are independent.
    inconclusive_correlations
        The correlations about which the rows are inconclusive.
    mismatched_correlations
        The columns whose dependence in the rows differs from that of `dependence_blocks`.
    """

    columns: list[Column]
    sample_weights: SampleWeights
    random_sample_row_count: int | None = None
    mismatched_marginals: Mapping[int, Any] = field(default_factory=dict)
    rejected_bounds: Sequence[int] = ()
    dependence_blocks: Sequence[DependenceBlock] = ()
    inconclusive_correlations: Sequence[InconclusiveCorrelation] = ()
    mismatched_correlations: Sequence[int] = ()

    @property
    def is_represented_by_rows(self) -> bool:
        """Whether all rows, with their sample weights, are a sample of this distribution."""
        return (
            all(column.matches_distribution for column in self.columns)
            and self.random_sample_row_count is None
            and not self.mismatched_correlations
        )

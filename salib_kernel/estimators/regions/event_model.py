"""The conditional probability of an event, from a fit of the output or of the event's indicator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from salib_kernel.distributions.blocks import JointDistribution
from salib_kernel.estimators.exceedance.estimand import StandardizedThreshold
from salib_kernel.estimators.exceedance.event import EventScore, ExceedanceEvent
from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.inference.replicates import build_replicates
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BasisCache, FunctionBatch, evaluate_in_blocks


@dataclass(frozen=True, eq=False)
class IndicatorEvent:
    """An event whose standardized indicator `functions` predict. Its mean is ``mean + scale f``."""

    functions: FunctionBatch
    mean: float
    scale: float

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        """Return the conditional probability at each point, with shape (functions, points)."""
        return np.clip(self.mean + self.scale * self.functions(columns, cache), 0, 1)

    def score_points(self, columns: Sequence[np.ndarray]) -> EventScore:
        """Score the points `columns` on the first function."""
        probabilities = evaluate_in_blocks(self, columns)[0].astype(float)
        return EventScore(probabilities, probabilities)


class EventModel(NamedTuple):
    """The conditional probability of one event.

    Attributes
    ----------
    fit, column
        The surrogate, and which of its outputs gives the event.
    point_estimate, replicates
        The event under the posterior mean, and under the functions of `SurrogateReplicates`.
    input_indices
        The inputs that it depends on.
    """

    fit: SurrogateFit
    column: int
    point_estimate: ExceedanceEvent | IndicatorEvent
    replicates: ExceedanceEvent | IndicatorEvent
    input_indices: frozenset[int]

    @classmethod
    def from_threshold(
        cls, fit: SurrogateFit, column: int, threshold: StandardizedThreshold
    ) -> Self:
        """Apply `threshold` to the surrogate of the output, plus its noise."""
        simulator, replicates, _ = OutputSimulator.from_fit_and_replicates(fit, column)
        event = ExceedanceEvent(simulator, threshold.value, threshold.side)
        replicate_event = replace(event, simulator=replicates)
        return cls(fit, column, event, replicate_event, replicates.input_indices)

    @classmethod
    def from_indicator(cls, fit: SurrogateFit, column: int, mean: float, scale: float) -> Self:
        """Use the surrogate of the indicator, which was standardized by `mean` and `scale`."""
        columns = slice(column, column + 1)
        event = IndicatorEvent(fit.get_mean_functions(columns), mean, scale)
        functions = build_replicates(fit, columns).functions
        return cls(fit, column, event, replace(event, functions=functions), functions.input_indices)

    @property
    def distribution(self) -> JointDistribution:
        """The blocks of the target distribution that the event depends on."""
        return self.fit.target.select_blocks(self.input_indices)

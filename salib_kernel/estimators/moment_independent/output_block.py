"""The simulation of several outputs of one fit at the same points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from salib_kernel.estimators.monte_carlo.simulation import OutputSimulator
from salib_kernel.surrogates.fit import SurrogateFit
from salib_kernel.surrogates.functions import BasisCache, FunctionBatch

type Simulation = Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]
"""Maps input columns, and uniform numbers for the noise, to outputs as (functions, points)."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _GivenMean(FunctionBatch):
    """A regression function whose values are passed in the column `column_index`."""

    column_index: int

    def __call__(self, columns: Sequence[np.ndarray], cache: BasisCache) -> np.ndarray:
        return columns[self.column_index][None]


@dataclass(frozen=True, eq=False)
class OutputBlock:
    """A `Simulation` of several outputs, which evaluates the terms of their surrogate once.

    Attributes
    ----------
    means
        The regression function of each output.
    simulators
        For each output, a simulator that reads its mean from a further column after the inputs.
    signs
        Shape (outputs,). Each output is this sign times the standardized one.
    """

    means: FunctionBatch
    simulators: Sequence[OutputSimulator]
    signs: np.ndarray

    @classmethod
    def from_fit(cls, fit: SurrogateFit, fit_columns: np.ndarray, signs: np.ndarray) -> Self:
        """Return the block of the columns `fit_columns` of `fit`, which are in increasing order."""
        means = fit.get_mean_functions(slice(fit_columns[0], fit_columns[-1] + 1))
        means = means.apply_linear_map(lambda values: values[..., fit_columns - fit_columns[0]])
        simulators = []
        for column in fit_columns.tolist():
            simulator = OutputSimulator.from_fit(fit, column)
            mean = _GivenMean(simulator.functions.expansion, column_index=len(fit.training.inputs))
            simulators.append(replace(simulator, functions=mean))
        return cls(means, simulators, signs)

    def __call__(self, columns: Sequence[np.ndarray], noise_uniforms: np.ndarray) -> np.ndarray:
        """Return the simulated outputs, with shape (outputs, points)."""
        means = self.means.evaluate(columns)
        return np.vstack(
            [
                sign * simulator.simulate_outputs([*columns, mean], noise_uniforms)
                for sign, simulator, mean in zip(
                    self.signs.tolist(), self.simulators, means, strict=True
                )
            ]
        )

"""The benefits of several options on the rows of one design, with their surrogates."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.missingness import MissingnessTest
from salib_kernel.errors import InputError
from salib_kernel.surrogates.benefits import BenefitModel


@dataclass(frozen=True, eq=False)
class FittedBenefits:
    """The fit that the value of information takes, as `FittedOutputs` is for other estimands.

    Attributes
    ----------
    design
        The design that holds the distribution to which results refer.
    observed
        Shape (scenarios, cases, options). NaN where an option was not run on a scenario.
    benefits
        The surrogates.
    unbalanced_columns
        The columns whose values predict which options were run.
    """

    design: Design
    observed: np.ndarray
    benefits: BenefitModel
    unbalanced_columns: list[str]

    @classmethod
    def fit(cls, design: Design, observed: np.ndarray) -> Self:
        """Fit the benefits `observed`, or raise `InputError` if nothing varies."""
        was_run = np.isfinite(observed).all(axis=1)
        test = MissingnessTest(design.columns, design.effective_sample_size)
        predictors = {
            index
            for option_was_run in was_run.T
            if not option_was_run.all()
            for index in test.find_predictors(~option_was_run)
        }
        benefits = None
        if design.columns:
            benefits = BenefitModel.fit(design, observed, is_missing_at_random=not predictors)
        if benefits is None or not benefits.components:
            raise InputError(
                "The benefits or all of the inputs are constant, so there is nothing to learn. "
                "Give runs in which they vary."
            )
        unbalanced_columns = [design.columns[index].name for index in sorted(predictors)]
        return cls(design, observed, benefits, unbalanced_columns)

    @property
    def is_paired(self) -> bool:
        """Whether every option was run on every scenario."""
        return bool(np.isfinite(self.observed).all())

    def with_distribution(self, design: Design) -> Self:
        """Return the same fits under the distribution of another `design` on the same rows."""
        return replace(self, design=design, benefits=self.benefits.with_distribution(design))

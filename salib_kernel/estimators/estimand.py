"""The interface between the pipeline and the estimators."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from salib_kernel.errors import Caution
from salib_kernel.estimators.validation import (
    OutputRanges,
    validate_output_ranges,
    validate_probability,
)
from salib_kernel.estimators.variables import VariableSpec

type ResultValues = dict[str, Any]
"""Variables of the result by name. Each has the outputs on its last axis, or is common to all."""

type ResultStream = Iterator[tuple[np.ndarray, ResultValues]]
"""Output indices and their variables. A later value replaces an earlier one of the same name."""

type InputGroups = Mapping[str, Sequence[str]]
"""The columns of each reported input. An input has several if `problem["groups"]` joins them."""


@dataclass(frozen=True, kw_only=True)
class Estimand[Model](ABC):
    """What is to be estimated, with its validated options. `Model` is the fit that it takes.

    The fields are named like the keywords of the public function, since a result records them and
    `salib-kernel verify` passes them again.

    Attributes
    ----------
    name
        The value of the result's attribute `question`.
    function_name
        The public function that estimates it.
    variables
        The variables of its result.
    ranking_variables
        The indices by which inputs can be ranked. The first measures an input's effect alone.
    """

    name: ClassVar[str]
    function_name: ClassVar[str]
    variables: ClassVar[tuple[VariableSpec, ...]]
    ranking_variables: ClassVar[tuple[str, ...]]

    conf_level: float = 0.95
    where: OutputRanges | None = None

    def __post_init__(self) -> None:
        self._set_validated(conf_level=validate_probability("conf_level", self.conf_level))
        self._set_validated(where=validate_output_ranges(self.where))

    @abstractmethod
    def compute(self, model: Model, inputs: InputGroups, thresholds: np.ndarray) -> ResultStream:
        """Estimate the variables of the result for one batch of outputs.

        Parameters
        ----------
        model
            The outputs and their surrogates, under the target distribution.
        inputs
            The reported inputs.
        thresholds
            Shape (outputs,). The value of `self.thresholds` for each output, or NaN.
        """

    @property
    def thresholds(self) -> Any:
        """The exceedance thresholds as the user gave them, or None."""
        return None

    def build_coordinates(self, input_names: Sequence[str]) -> dict[str, Any]:
        """Return the coordinates of the dimensions of `variables`, other than `input`."""
        return {}

    def build_attributes(self, input_names: Sequence[str]) -> dict[str, Any]:
        """Return the result's attributes that describe the estimand."""
        return {"conf_level": self.conf_level, "max_order": 1}

    def derive_variables(
        self, variables: Mapping[str, Any], input_names: Sequence[str]
    ) -> dict[str, Any]:
        """Return further variables that are functions of the estimated `variables`."""
        return {}

    def list_cautions(self, input_names: Sequence[str]) -> list[Caution]:
        """Return the cautions that follow from the options."""
        return []

    def list_model_cautions(self, model: Model) -> list[Caution]:
        """Return the cautions that follow from how `model` was fitted."""
        return []

    def get_requested_kernels(self, kinds: Mapping[str, str]) -> dict[str, str | None]:
        """Return the kernel that the options set for each column, given the columns' `kinds`."""
        return {}

    def _set_validated(self, **options: Any) -> None:
        """Replace fields of this frozen instance by their validated forms."""
        for name, value in options.items():
            object.__setattr__(self, name, value)

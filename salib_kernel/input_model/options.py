"""The options that determine how a table is validated and fitted, whatever the estimand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from salib_kernel.errors import InputError

OPTION_CHOICES = frozendict(
    method=("auto", "direct"),
    law=("auto", "declared", "sample"),
    nan_policy=("raise", "omit"),
    independent=(None, True, False),
)


@dataclass(frozen=True)
class Options:
    """The keywords of `salib_kernel.sobol` that have these names."""

    law: str = "auto"
    independent: bool | None = None
    nan_policy: str = "raise"
    failure_codes: Sequence[float] | None = None
    weights: Any = None
    method: str = "auto"

    def __post_init__(self) -> None:
        for name, choices in OPTION_CHOICES.items():
            object.__setattr__(self, name, validate_choice(name, getattr(self, name), choices))

    @property
    def uses_surrogate(self) -> bool:
        """Whether the method fits a surrogate."""
        return self.method == "auto"


def validate_choice(name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    """Return the element of `choices` that equals `value`, or raise `InputError`.

    A NumPy boolean or string counts as a Python one, but 1 does not count as True.
    """
    python_value = value.item() if isinstance(value, np.generic) else value
    for choice in choices:
        if isinstance(python_value, type(choice)) and python_value == choice:
            return choice
    raise InputError(f"{name}={value!r} is not a valid option. Use one of {choices}.")

"""What the problem dictionary declares about one input."""

from dataclasses import dataclass
from typing import Any

from salib_kernel.distributions.declared import (
    SALIB_PARAMETERS,
    build_discrete_distribution,
    build_salib_distribution,
)
from salib_kernel.errors import InputError


@dataclass(frozen=True)
class Declaration:
    """The entries of the problem dictionary for one input.

    Attributes
    ----------
    name
        The name of the input.
    group
        The name of the group under which the input is reported.
    kind
        "continuous", "discrete" or "categorical", or None to infer it from the values.
    dist
        The name of a SALib distribution, a frozen SciPy distribution, or None if
        ``problem["dists"]`` has no entry for the input.
    bounds
        The parameters of the SALib distribution, or None.
    """

    name: str
    group: str
    kind: str | None
    dist: Any
    bounds: Any

    @property
    def has_distribution(self) -> bool:
        """Whether `bounds` or `dist` is given."""
        return self.bounds is not None or self.dist is not None

    @property
    def is_uniform(self) -> bool:
        """Whether `dist` is "unif", explicitly or by default."""
        return self.dist is None or (isinstance(self.dist, str) and self.dist == "unif")

    @property
    def is_discrete(self) -> bool:
        """Whether the declared kind is "discrete" or "categorical"."""
        return self.kind in ("discrete", "categorical")

    def build_distribution(self) -> Any:
        """Return the frozen SciPy distribution. Equal uniform bounds give a point mass."""
        if self.dist is not None and not isinstance(self.dist, str):
            return self.dist
        family = self.dist or "unif"
        try:
            bounds = tuple(float(value) for value in self.bounds)
            if family in ("unif", "logunif") and len(bounds) >= 2 and bounds[0] == bounds[1]:
                return build_discrete_distribution({bounds[0]: 1})
            return build_salib_distribution(family, bounds)
        except TypeError, ValueError, ZeroDivisionError:
            raise InputError(
                f"Input {self.name!r} has the bounds {self.bounds}, which do not define a "
                f"{family!r} distribution. Give {SALIB_PARAMETERS[family]}."
            ) from None

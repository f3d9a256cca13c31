"""The inputs of a surrogate: each column with its marginal distribution and univariate basis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from salib_kernel.data.design import Column
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.surrogates.basis import (
    MAX_NOMINAL_LEVELS,
    Basis,
    build_eigenbasis,
    build_interpolation_matrix,
    build_polynomial_basis,
)

# Eigenfunctions per continuous input, keyed by the largest number of inputs for which that many
# are affordable.
BASIS_SIZE_BY_MAX_INPUT_COUNT = frozendict({20: 32, 100: 20, np.inf: 10})


class _BasisKey(NamedTuple):
    kind: str
    size: int


class _DrawKey(NamedTuple):
    seed: int
    level_order: bytes | None


# All outputs that are fitted to one column share its bases and posterior draws. The values hold no
# reference to the column, so an entry is freed together with it.
_BASIS_CACHE: WeakKeyDictionary[Column, dict[_BasisKey, Basis]] = WeakKeyDictionary()
_DRAW_CACHE: WeakKeyDictionary[Column, dict[_DrawKey, list[DiscretizedDistribution]]] = (
    WeakKeyDictionary()
)


@dataclass(frozen=True, eq=False)
class SurrogateInput:
    """One input of a surrogate.

    Attributes
    ----------
    column
        The observed values and their metadata.
    distribution
        The marginal distribution of the encoded values, under which `basis` is orthonormal.
    size
        The number of eigenfunctions of a continuous input.
    level_codes
        Shape (levels,), or None unless the input is categorical. The code of each level in the
        canonical order, so that the fit does not depend on the names of the levels.
    level_order
        Shape (levels,), or None. The column's levels in the canonical order.
    has_nominal_part
        Whether each level of a numeric input has an effect of its own, besides the smooth one.
    """

    column: Column
    distribution: DiscretizedDistribution
    size: int
    level_codes: np.ndarray | None = None
    level_order: np.ndarray | None = None
    has_nominal_part: bool = False

    @classmethod
    def from_column(cls, column: Column, level_order: np.ndarray | None, input_count: int) -> Self:
        """Create one of `input_count` inputs. Only a categorical one has a `level_order`."""
        size = next(
            size
            for max_input_count, size in BASIS_SIZE_BY_MAX_INPUT_COUNT.items()
            if input_count <= max_input_count
        )
        if level_order is None:
            return cls(column, column.distribution, size)
        distribution = _pool_rare_levels(column.distribution.reorder_levels(level_order))
        level_codes = np.minimum(np.argsort(level_order), MAX_NOMINAL_LEVELS - 1).astype(float)
        return cls(column, distribution, size, level_codes, level_order)

    @property
    def kind(self) -> str:
        """One of "continuous", "discrete" and "categorical"."""
        return self.column.kind

    @property
    def basis_kind(self) -> str:
        """`kind`, or "mixed" for an input with a smooth and a nominal part."""
        return "mixed" if self.has_nominal_part else self.kind

    def with_nominal_part(self) -> Self:
        """Return the input with a nominal part, under its empirical distribution if necessary."""
        if self.kind == "discrete" and self.distribution.nodes.size <= MAX_NOMINAL_LEVELS:
            return replace(self, has_nominal_part=True)
        levels, counts = np.unique(self.column.values, return_counts=True)
        distribution = DiscretizedDistribution(levels, counts / counts.sum())
        # A copy of the column has its own entry in the cache of bases.
        return replace(
            self, column=replace(self.column), distribution=distribution, has_nominal_part=True
        )

    @cached_property
    def basis(self) -> Basis:
        """The univariate functions that are centered and orthonormal under `distribution`.

        It is built on first use, because only the distribution of the fit needs a basis. A target
        distribution, which is only integrated over, may admit none.
        """
        design_levels = self.column.design_levels
        if design_levels is not None:
            return build_polynomial_basis(self.distribution, design_levels.size - 1)
        if self.level_codes is not None:
            return build_eigenbasis(self.distribution, self.kind, self.size)
        bases = _BASIS_CACHE.setdefault(self.column, {})
        key = _BasisKey(self.basis_kind, self.size)
        if key not in bases:
            node_range = (
                self._find_observed_node_range() if self.basis_kind != "continuous" else None
            )
            bases[key] = build_eigenbasis(self.distribution, self.basis_kind, self.size, node_range)
        return bases[key]

    @cached_property
    def knot_mass(self) -> np.ndarray:
        """Shape (knots,). The expectation of the hat function of each knot of `basis`."""
        interpolation = build_interpolation_matrix(self.basis.knots, self.distribution.nodes)
        return self.distribution.mass @ interpolation

    def _find_observed_node_range(self) -> tuple[int, int] | None:
        """Return (start, stop) of the nodes that the sample spans, or None if under two nodes.

        The basis is restricted to this range. A function concentrated on unobserved levels could
        fit any data with a huge coefficient, and so with a huge variance.
        """
        nodes = self.distribution.nodes
        first, last = np.searchsorted(nodes, self.column.value_range).tolist()
        if first < min(last, nodes.size - 1):
            return first, last + 1
        return None

    def sample_distributions(self, seed: int) -> list[DiscretizedDistribution] | None:
        """Return posterior draws of the marginal distribution, or None if it is known exactly."""
        if self.column.posterior is None:
            return None
        draws_by_key = _DRAW_CACHE.setdefault(self.column, {})
        key = _DrawKey(seed, None if self.level_order is None else self.level_order.tobytes())
        if key not in draws_by_key:
            draws = self.column.posterior(np.random.default_rng(seed), self.level_order)
            if self.level_codes is not None:
                draws = [_pool_rare_levels(draw) for draw in draws]
            draws_by_key[key] = draws
        return draws_by_key[key]

    def encode_values(self, values: np.ndarray) -> np.ndarray:
        """Convert the column's `values` to the arguments of `basis`."""
        return values if self.level_codes is None else self.level_codes[values.astype(np.intp)]


def _pool_rare_levels(distribution: DiscretizedDistribution) -> DiscretizedDistribution:
    """Merge the last, and rarest, levels into one, so that `MAX_NOMINAL_LEVELS` remain."""
    pooled_nodes = np.minimum(distribution.nodes, MAX_NOMINAL_LEVELS - 1)
    return DiscretizedDistribution.from_masses(pooled_nodes, distribution.mass)


def get_input_values(
    inputs: Sequence[SurrogateInput], rows: slice | np.ndarray
) -> list[np.ndarray]:
    """Return the encoded values of each input at `rows`."""
    return [input_.encode_values(input_.column.values[rows]) for input_ in inputs]


def has_design_levels(inputs: Sequence[SurrogateInput]) -> bool:
    """Return whether an experimental design restricts some continuous input to a few levels."""
    return any(input_.column.design_levels is not None for input_ in inputs)

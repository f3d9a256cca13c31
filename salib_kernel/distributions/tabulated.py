"""Distributions that are given by a table of their quantiles or of their levels.

SciPy's random variables are tabulated, since many of them can be neither pickled nor recorded.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from salib_kernel.distributions.marginal import MIDPOINT_SCORES

# A table ends at this normal score, which leaves a probability of 1.3e-12 in each tail.
MAX_TABLE_SCORE = 7.0
_TAIL_SCORES = np.linspace(MIDPOINT_SCORES[-1], MAX_TABLE_SCORE, 17)[1:]
# The normal scores of the quantiles. They include the nodes of `DiscretizedDistribution`.
TABLE_SCORES = np.r_[-_TAIL_SCORES[::-1], MIDPOINT_SCORES, _TAIL_SCORES]
# SciPy compares each value with every level, so a longer table is stored by its quantiles.
MAX_TABLE_LEVELS = 10_000


class QuantileTable(stats.rv_continuous):
    """The continuous family whose quantile function is piecewise linear in the normal score.

    Attributes
    ----------
    quantiles
        The quantiles at `TABLE_SCORES`.
    """

    quantiles: np.ndarray

    def freeze(self, *args: Any, **kwargs: Any) -> Any:
        """Return the frozen distribution, for which SciPy constructs the family again."""
        frozen = super().freeze(*args, **kwargs)
        frozen.dist.quantiles = self.quantiles
        return frozen

    def _cdf(self, x: np.ndarray) -> np.ndarray:
        return special.ndtr(np.interp(x, self.quantiles, TABLE_SCORES))

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return np.interp(special.ndtri(q), TABLE_SCORES, self.quantiles)

    def _stats(self) -> tuple[float, float, None, None]:
        mass = np.gradient(TABLE_SCORES) * stats.norm.pdf(TABLE_SCORES)
        mean = np.average(self.quantiles, weights=mass)
        return mean, np.average((self.quantiles - mean) ** 2, weights=mass), None, None


def build_quantile_table(name: str, quantiles: Any, support: Any) -> Any:
    """Return the frozen distribution with `quantiles` at `TABLE_SCORES`, and that `support`."""
    family = QuantileTable(name=name, a=float(support[0]), b=float(support[1]))
    family.quantiles = np.array(quantiles, float)
    if family.quantiles.shape != TABLE_SCORES.shape or not (np.diff(quantiles) >= 0).all():
        raise ValueError(f"quantiles must be {TABLE_SCORES.size} increasing numbers.")
    return family.freeze()


def tabulate_distribution(
    name: str,
    ppf: Callable[[np.ndarray], np.ndarray],
    cdf: Callable[[np.ndarray], np.ndarray],
    support: tuple[float, float],
    offset: float = 0.0,
) -> Any:
    """Return a frozen distribution that approximates another, shifted by `offset`.

    Parameters
    ----------
    name
        The name of the result, if it is continuous.
    ppf, cdf, support
        Those of the distribution. It is discrete if its quantiles are all integers.
    offset
        Added to all the values.

    Raises
    ------
    ValueError
        If a quantile is not finite.
    """
    with np.errstate(all="ignore"):
        quantiles = np.maximum.accumulate(ppf(special.ndtr(TABLE_SCORES)))
    if not np.isfinite(quantiles).all():
        raise ValueError(f"The quantiles of {name} are not finite.")
    if (quantiles % 1).any() or np.ptp(quantiles) >= MAX_TABLE_LEVELS:
        return build_quantile_table(name, quantiles + offset, np.add(support, offset))
    levels = np.arange(quantiles[0], quantiles[-1] + 1)
    mass = np.diff(np.r_[0, cdf(levels[:-1]), 1]).clip(min=0)
    return stats.rv_discrete(values=(levels + offset, mass)).freeze()

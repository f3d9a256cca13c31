"""The type of an output: binary, discrete, censored or continuous. No other module tests for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from salib_kernel.data.design import Design
from salib_kernel.data.kinds import MIN_ROWS_PER_LEVEL

# The support is estimated from an evenly spaced subsample of at most this many rows.
MAX_SUPPORT_ROWS = 100_000
# An extreme of a continuous output is a limit of its support if over this fraction of the rows, and
# over this many, lie exactly there.
MIN_LIMIT_FRACTION = 0.02
MIN_LIMIT_COUNT = 2
# The extreme level of a count need not be its last, if there are more levels than this and it has
# at most this fraction of the rows. The support then continues for `EXTRA_LEVEL_COUNT` steps.
MAX_BOUNDED_LEVELS = 8
MAX_TAIL_LEVEL_FRACTION = 0.1
EXTRA_LEVEL_COUNT = 31
# Nor need it be the last unless the next level would have had this many rows, had the counts
# continued their geometric trend. A binomial tail gives it about half as many, and none then has a
# probability of 2%.
MIN_MISSING_ROW_COUNT = 8
# In standard deviations: a smooth surrogate oscillates by this much about a plateau at a limit.
PLATEAU_TOLERANCE = 0.05
# The gaps between the values on a lattice are within this distance of multiples of the smallest.
LATTICE_TOLERANCE = 0.05
# A threshold this many steps short of a point of the lattice lies on it.
LATTICE_ROUNDING_ERROR = 1e-6
# A likelihood treats an extreme value as censored if it is this many times as frequent as any
# interior value.
MIN_CENSORING_RATIO = 3
# In that count, standardized values that round to the same multiple of this are equal.
CENSORING_RESOLUTION = 2.0**-20


class Support(NamedTuple):
    """The values that an output can take.

    Attributes
    ----------
    levels
        Its possible values in increasing order, or None if it is not discrete.
    limits
        Shape (2,). Its lower and its upper limit, infinite where it has none.
    limit_masses
        Shape (2,). The fraction of the rows at each limit.
    standard_deviation
        That of the output.
    """

    levels: np.ndarray | None
    limits: np.ndarray
    limit_masses: np.ndarray
    standard_deviation: float


@dataclass(frozen=True, eq=False)
class OutputType:
    """The type of the output `y`, of shape (rows,), on the rows of `design`.

    Each property is decided once, from all the rows, when it is first needed.
    """

    y: np.ndarray
    design: Design

    @cached_property
    def classes(self) -> tuple[float, float] | None:
        """The two values of a binary output in increasing order, or None for any other."""
        lower = float(self.y.min())
        upper = float(self.y.max())
        is_binary = lower < upper and ((self.y == lower) | (self.y == upper)).all()
        return (lower, upper) if is_binary else None

    @property
    def is_binary(self) -> bool:
        """Whether the output takes exactly two values."""
        return self.classes is not None

    @property
    def has_point_mass(self) -> bool:
        """Whether the output is discrete, or many rows lie at a limit."""
        return self.support.levels is not None or bool(self.support.limit_masses.any())

    @cached_property
    def support(self) -> Support:
        """The values that the output can take, to which simulations and predictions are held."""
        stride = 1 if self.is_binary else -(-self.y.size // MAX_SUPPORT_ROWS)
        y = self.y[::stride].astype(float)
        levels, counts = np.unique(y, return_counts=True)
        extremes = levels[[0, -1]]
        extreme_counts = counts[[0, -1]]
        unbounded = np.array([-np.inf, np.inf])
        if levels.size > 2:
            if any(column.design_levels is not None for column in self.design.columns):
                # Repeated outputs may then only reflect the few values of the inputs.
                return Support(None, unbounded, np.zeros(2), y.std())
            if counts[1:-1].mean() < MIN_ROWS_PER_LEVEL:
                is_limit = extreme_counts > max(MIN_LIMIT_FRACTION * y.size, MIN_LIMIT_COUNT)
                limits = np.where(is_limit, extremes, unbounded)
                return Support(None, limits, is_limit * extreme_counts / y.size, y.std())

        is_limit = extreme_counts > MAX_TAIL_LEVEL_FRACTION * y.size
        is_limit |= levels.size <= MAX_BOUNDED_LEVELS
        if levels.size > 2:
            is_limit &= extreme_counts**2 / counts[[1, -2]] >= MIN_MISSING_ROW_COUNT
        offsets = np.diff(levels).min(initial=np.inf) * np.arange(1, EXTRA_LEVEL_COUNT + 1)
        if not is_limit[0]:
            levels = np.concatenate([extremes[0] - offsets[::-1], levels])
        if not is_limit[1]:
            levels = np.concatenate([levels, extremes[1] + offsets])
        limits = np.where(is_limit, extremes, unbounded)
        return Support(levels, limits, is_limit * extreme_counts / y.size, y.std())

    @cached_property
    def step(self) -> float | None:
        """The spacing of a lattice on which the output lies, as a count does, or None."""
        values = np.unique(self.y[:: -(-self.y.size // MAX_SUPPORT_ROWS)].astype(float))
        gaps = np.diff(values)
        if values.size == self.y.size or gaps.size < MAX_BOUNDED_LEVELS:
            return None
        multiples = gaps / gaps.min()
        if np.abs(multiples - multiples.round()).max() > LATTICE_TOLERANCE:
            return None
        return float(gaps.sum() / multiples.round().sum())

    @cached_property
    def censored_sides(self) -> np.ndarray:
        """Shape (rows,). -1 where a standardized output is censored below, 1 above, and else 0.

        A censored row shows only on which side of a limit a latent value lies. Every row of a
        binary output is censored. Otherwise a limit must hold far more rows than any interior
        value does, with identical runs counted once.
        """
        if self.classes is not None:
            return np.where(self.y == self.classes[0], -1.0, 1.0)
        y = np.round(self.y / CENSORING_RESOLUTION)
        sides = np.zeros(y.size)
        if max(np.sum(y == y.min()), np.sum(y == y.max())) < MIN_CENSORING_RATIO:
            return sides
        runs = pd.DataFrame(
            dict(enumerate([y, *(column.values for column in self.design.columns)]))
        )
        levels, counts = np.unique(y[~runs.duplicated()], return_counts=True)
        min_count = MIN_CENSORING_RATIO * counts[1:-1].max(initial=1)
        if counts[0] >= min_count:
            sides[y == levels[0]] = -1
        if counts[-1] >= min_count:
            sides[y == levels[-1]] = 1
        return sides

    def adjust_threshold(self, threshold: float, side: float) -> float | None:
        """Return the threshold to apply to a smooth surrogate, for the event on this `side` of it.

        A discrete output gets a continuity correction: "above 5" becomes "above 5.5". None means
        that a smooth surrogate cannot decide the event, because the output has at most two values,
        or the threshold lies at or beyond a limit.
        """
        levels, limits, _, standard_deviation = self.support
        if levels is not None:
            if levels.size <= 2:
                return None
            position = np.searchsorted(levels, threshold, "right" if side > 0 else "left")
            if 0 < position < levels.size:
                threshold = levels[position - 1 : position + 1].mean()
        elif self.step is not None:
            steps = np.floor(side * (threshold - self.y[0]) / self.step + LATTICE_ROUNDING_ERROR)
            threshold = self.y[0] + side * (steps + 0.5) * self.step
        margin = PLATEAU_TOLERANCE * standard_deviation
        is_interior = limits[0] + margin < threshold < limits[1] - margin
        return float(threshold) if is_interior else None

    def snap_to_support(self, values: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
        """Round simulated `values` to the nearest level, or move those near a limit onto it.

        The same fraction of points is moved to a limit as there are rows at it, within the
        distances `tolerances`.

        Parameters
        ----------
        values
            Shape (functions, points).
        tolerances
            Shape (2,). A point nearer to a limit than the first is always moved, and one farther
            than the second never is.
        """
        levels, limits, limit_masses, _ = self.support
        if levels is not None:
            return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        for limit, mass, sign in zip(limits, limit_masses, (1, -1), strict=True):
            if mass:  # `sign` turns the upper limit into a lower one
                cutoff = np.quantile(sign * values, mass, axis=-1, keepdims=True)
                cutoff = cutoff.clip(*(sign * limit + tolerances))
                values = np.where(sign * values <= cutoff, limit, values)
        if self.step is None:
            return values
        return self.y[0] + self.step * np.round((values - self.y[0]) / self.step)

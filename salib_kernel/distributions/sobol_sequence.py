"""Scrambled Sobol' points in the unit hypercube."""

from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache

import numpy as np

# scipy.stats takes half a second to import, and most tables need no sampling.
lazy from scipy.stats import qmc

# Half the resolution of the 30-bit sequence. Adding it keeps every coordinate above 0.
_HALF_RESOLUTION = 2.0**-31


def iter_sobol_points(dimensions: int, count: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Yield consecutive batches of one scrambled Sobol' sequence, without end.

    Parameters
    ----------
    dimensions
        The number of coordinates of each point. It may be 0.
    count
        The number of points in each batch.
    seed
        The seed of the scrambling.

    Yields
    ------
    ndarray of shape (dimensions, count)
        Points in the open unit hypercube.
    """
    engine = deepcopy(_build_engine(max(dimensions, 1), seed))
    while True:
        points = engine.random(count).T[:dimensions]
        yield np.ascontiguousarray(points) + _HALF_RESOLUTION


@lru_cache(maxsize=64)
def _build_engine(dimensions: int, seed: int) -> qmc.Sobol:
    """Return an engine to copy. Scrambling it takes five times as long as a copy."""
    return qmc.Sobol(dimensions, seed=seed)

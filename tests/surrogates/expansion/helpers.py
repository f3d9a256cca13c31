"""Inputs and fits for the tests of the expansion and of the models that start from it."""

from types import SimpleNamespace

import numpy as np
from scipy import stats

from salib_kernel.data.design import Column
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.surrogates.expansion.expansion import Expansion
from salib_kernel.surrogates.inputs import SurrogateInput


def build_uniform_inputs(input_count):
    """Return `input_count` surrogate inputs that are uniform on [-1, 1]."""
    distribution = DiscretizedDistribution.from_distribution(stats.uniform(-1, 2))
    column = Column(
        name="x",
        kind="continuous",
        values=distribution.nodes,
        distribution=distribution,
        is_declared=True,
        cells=np.arange(distribution.mass.size),
        mass=distribution.mass,
    )
    return [SurrogateInput.from_column(column, None, input_count)] * input_count


def build_fold_fit(X, y):
    """Return a stub of `FoldFit`, with the expansion of `y` on the uniform inputs `X`."""
    inputs = build_uniform_inputs(X.shape[1])
    columns = list(X.T)
    expansion = Expansion.fit(inputs, columns, y[:, None], clusters=None)
    return SimpleNamespace(inputs=inputs, columns=columns, y=y[:, None], expansion=expansion)

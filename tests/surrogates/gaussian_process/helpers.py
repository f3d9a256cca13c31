"""Inputs, designs and fits for tests of the Gaussian process."""

import numpy as np
from scipy import stats

from salib_kernel.data.design import Column
from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.surrogates.gaussian_process.features import Embedding
from salib_kernel.surrogates.gaussian_process.model import GaussianProcess
from salib_kernel.surrogates.gaussian_process.observations import Observations
from salib_kernel.surrogates.gaussian_process.posterior import GPPosterior
from salib_kernel.surrogates.gaussian_process.prior import Hyperprior, ProcessForm
from salib_kernel.surrogates.inputs import SurrogateInput
from tests.helpers import build_output_type


def build_input(distribution, kind="continuous"):
    """Return a surrogate input with the discretized `distribution`."""
    indices = np.arange(distribution.mass.size)
    column = Column("x", kind, distribution.nodes, distribution, True, indices, distribution.mass)
    return SurrogateInput.from_column(column, None, 5)


UNIFORM = build_input(DiscretizedDistribution.from_distribution(stats.uniform(-1, 2)))
NORMAL = build_input(DiscretizedDistribution.from_distribution(stats.norm()))
DISCRETE = build_input(DiscretizedDistribution(np.arange(5.0), np.full(5, 0.2)), "discrete")
CATEGORICAL = build_input(DiscretizedDistribution(np.arange(3.0), np.full(3, 1 / 3)), "categorical")
NOISY_FORM = ProcessForm(is_noisy=True)


def transform_uniform_samples(inputs, uniform_samples):
    """Map `uniform_samples`, of shape (inputs, rows), to the distributions of `inputs`."""
    columns = [
        surrogate_input.distribution.compute_quantiles(probabilities)
        for surrogate_input, probabilities in zip(inputs, uniform_samples, strict=True)
    ]
    return np.array(columns)


def sample_latin_hypercube(inputs, row_count, seed=0):
    """Return a design of shape (inputs, row_count)."""
    uniform_samples = stats.qmc.LatinHypercube(len(inputs), seed=seed).random(row_count)
    return transform_uniform_samples(inputs, uniform_samples.T)


def fit_process(inputs, columns, y, clusters=None):
    """Fit a process to the standardized `y`."""
    y = (y - y.mean()) / y.std()
    censored_sides = build_output_type(columns, y).censored_sides
    return GaussianProcess.fit(inputs, list(columns), y, censored_sides, clusters)


def build_posterior(form, lower_limit=-np.inf):
    """Return the process at a random theta, for 25 rows of 3 inputs censored at `lower_limit`."""
    inputs = [UNIFORM] * 3
    x = sample_latin_hypercube(inputs, 25)
    y = np.maximum(np.exp(x[0]) * x[1] + x[2], lower_limit)
    embedding = Embedding.from_inputs(inputs, range(3))
    prior = Hyperprior.from_embedding(embedding, form)
    theta = np.random.default_rng(0).normal(size=prior.size) / 2
    observations = Observations(
        embedding, embedding(x), y, 1 + x[0] / 2, build_output_type(x, y).censored_sides
    )
    return GPPosterior(prior, observations, theta)

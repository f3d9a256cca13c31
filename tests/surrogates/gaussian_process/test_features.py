"""The features of the Gaussian process."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.surrogates.gaussian_process.features import Embedding
from tests.surrogates.gaussian_process.helpers import build_input


@pytest.mark.parametrize("probability", [0.5, 0.03])
def test_precision_factor_makes_distance_between_levels_independent_of_rarity(probability):
    levels = np.array([0.0, 1.0])
    distribution = DiscretizedDistribution(levels, np.array([1 - probability, probability]))
    embedding = Embedding.from_inputs([build_input(distribution, "categorical")], [0])

    distances = np.ptp(embedding([levels]), axis=1)

    features = embedding.select_features(is_logarithmic=False, max_degree=1)
    assert_allclose(features.precision_factor * distances**2, 4)

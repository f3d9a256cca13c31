"""The smoothed bootstrap of an empirical block, on compositional inputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import salib_kernel as sk
from salib_kernel.estimators.regions.smoothing import BlockSmoother

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning"),
]
CONCENTRATIONS = [2, 2, 2, 2]


def test_smoothed_points_are_distinct_and_keep_the_sum_and_the_variance(rng, monkeypatch):
    X = rng.dirichlet(CONCENTRATIONS, 80)
    samples = []
    smooth_points = BlockSmoother.smooth_points

    def record_points(*arguments):
        samples.append(smooth_points(*arguments))
        return samples[-1]

    monkeypatch.setattr(BlockSmoother, "smooth_points", record_points)

    sk.find_regions(X, X[:, 0] - X[:, 1], above=0.15)

    points = np.transpose(samples[0])
    assert len(np.unique(points, axis=0)) > 30 * len(X)
    assert_allclose(points.sum(axis=1), 1, atol=1e-9)
    assert points.min() >= X.min() - 1e-9
    assert points.var(axis=0).sum() == pytest.approx(X.var(axis=0).sum(), rel=0.15)


def test_density_of_compositional_inputs_is_not_overstated(rng):
    """Boxes that are fitted to the rows themselves overstate it by about 0.1."""
    population = rng.dirichlet(CONCENTRATIONS, 20_000)
    is_event = population[:, 0] - population[:, 1] > 0.15
    errors = []
    for X in rng.dirichlet(CONCENTRATIONS, (4, 80)):
        result = sk.find_regions(X, X[:, 0] - X[:, 1], above=0.15)

        for lower, upper, density in zip(
            result.lower.values, result.upper.values, result.density.values, strict=True
        ):
            is_inside = ((lower <= population) & (population <= upper)).all(axis=1)
            errors.append(density - is_event[is_inside].mean())
    assert abs(np.mean(errors)) < 0.05

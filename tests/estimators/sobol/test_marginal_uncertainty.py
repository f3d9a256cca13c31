"""The variance components of an expansion under posterior draws of its marginals."""

from types import SimpleNamespace

import numpy as np

from salib_kernel.distributions.marginal import DiscretizedDistribution
from salib_kernel.estimators.sobol.marginal_uncertainty import _compute_basis_moments
from salib_kernel.surrogates.basis import Basis


def test_compute_basis_moments_matches_sums_over_the_nodes(rng):
    basis = Basis(np.sort(rng.normal(size=9)), rng.normal(size=(9, 3)))
    # The second draw reaches far beyond the knots.
    draws = [
        DiscretizedDistribution.from_masses(scale * rng.normal(size=50), rng.random(50))
        for scale in (0.3, 5.0)
    ]
    training = SimpleNamespace(inputs=[SimpleNamespace(sample_distributions=lambda _: draws)])

    moments = _compute_basis_moments(training, SimpleNamespace(factor_bases={0: basis}), 0)

    for index, draw in enumerate(draws):
        values = basis(draw.nodes)
        covariance = np.cov(values, aweights=draw.mass, bias=True)
        np.testing.assert_allclose(moments.means[:, index], values @ draw.mass)
        np.testing.assert_allclose(moments.covariances[..., index], covariance)

"""The predictions of a network ensemble far outside the range of its training rows."""

import numpy as np

from salib_kernel.surrogates.network.ensemble import NetworkEnsemble
from salib_kernel.surrogates.network.growth import NetworkCandidate
from tests.surrogates.expansion.helpers import build_fold_fit


def test_ensemble_of_a_noisy_output_stays_near_its_range_at_extreme_features(X, rng):
    y = np.minimum(X[:, 0] + X[:, 1], X[:, 2]) + 0.3 * rng.normal(size=len(X))
    candidate = NetworkCandidate.initialize(build_fold_fit(X, y), logarithmic=False)
    ensemble = NetworkEnsemble.from_candidates([candidate.add_hidden_units(0, 2)])

    predictions = ensemble(lambda features: rng.normal(0, 30, (features.family.size, 1000)))

    assert np.abs(predictions).max() < 3 * np.abs(y).max()

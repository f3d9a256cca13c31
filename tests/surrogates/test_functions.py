"""The cache of basis values that batches of functions share."""

import weakref

import numpy as np

from salib_kernel.surrogates.basis import Basis
from salib_kernel.surrogates.functions import BasisCache


def test_basis_cache_matches_direct_evaluation_and_releases_other_columns(rng):
    first = Basis(np.linspace(0, 1, 7), rng.normal(size=(7, 3)))
    bases = [first, first.combine_functions(rng.normal(size=(3, 2)))]
    bases.append(Basis(first.knots**2, first.knot_values))
    fixed, other = rng.normal(size=(2, 30))
    cache = BasisCache([fixed])
    columns = [fixed, other, cache.concatenate_columns([fixed, fixed])]

    for basis in bases:
        values = np.hstack([cache(basis, column) for column in columns])
        np.testing.assert_allclose(values, basis(np.hstack(columns)), rtol=1e-5, atol=1e-5)

    concatenation = weakref.ref(columns.pop())
    cache.release_other_columns()
    assert concatenation() is None

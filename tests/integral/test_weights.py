"""Properties of the integration weights."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from salib_kernel.integral import stable_weights

DENSITIES = st.floats(-1e6, 1e6, allow_subnormal=False).map(lambda f: round(f, 9))


@settings(derandomize=True, deadline=None, max_examples=50)
@given(DENSITIES, st.floats(1e-9, 1e6))
def test_stable_weights_are_bounded(f, v):
    result = stable_weights(np.array(f), np.array(v))

    assert 0 <= result <= (1 + 1e-12) / (2 * np.sqrt(v))

"""The model y = 3a + 4b of three standard normal inputs, whose indices have closed forms."""

import numpy as np
import pandas as pd

NORMAL_PROBLEM = {"names": list("abc"), "bounds": [[0, 1]] * 3, "dists": ["norm"] * 3}
VARIANCE_FRACTIONS = np.array([0.36, 0.64, 0])
OUTPUT_SCALE = 5


def sample_linear_model(rng):
    """Return X and y for 150 runs."""
    X = pd.DataFrame(rng.normal(size=(150, 3)), columns=list("abc"))
    return X, 3 * X.a + 4 * X.b

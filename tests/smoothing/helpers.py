"""Data that several test modules of `salib_kernel.smoothing` use."""

import numpy as np
import pandas as pd


def make_mixed_table(row_count):
    """Return a table with a continuous u, an integer k and a categorical c, and a noisy output."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "u": rng.random(row_count),
            "k": rng.integers(5, size=row_count),
            "c": rng.choice(["a", "b", "c"], row_count),
        }
    )
    y = np.sin(4 * X.u) + X.k * (X.c == "a") + rng.normal(0, 0.1, row_count)
    return X, y.to_numpy()

"""Sample runs for the tests of the commands."""

import numpy as np
import pandas as pd

X = pd.DataFrame(np.random.default_rng(0).random((150, 3)), columns=["a", "b", "c"])
RUNS = X.assign(y=X.a + 2 * X.b, z=X.c)
# The fastest analysis, for tests that do not depend on the estimator.
DIRECT_METHOD = "--method direct"

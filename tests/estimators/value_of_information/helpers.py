"""A decision between two options whose difference is normal, so that its values are known."""

import numpy as np
import pandas as pd
from scipy import stats

NORMAL_PROBLEM = {"dists": dict.fromkeys("abc", stats.norm())}
X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("abc"))
# The gain of "build" over "keep". The input c adds equally to both options.
GAIN = 0.5 + X.a + 2 * X.b
GAIN_SCALE = 5**0.5
BENEFITS = pd.DataFrame({"keep": 50 * X.c, "build": 50 * X.c + GAIN})


def compute_exact_value(scale, mean=0.5):
    """Return E max(g, 0) - max(E g, 0), for a normal gain g with this `scale` and `mean`."""
    z = np.abs(mean) / scale
    return scale * (stats.norm.pdf(z) - z * stats.norm.sf(z))


def build_long_table(build_scenarios):
    """Return the runs and benefits of "keep" on `X`, and then of "build" on `build_scenarios`."""
    tables = [X.assign(policy="keep"), build_scenarios.assign(policy="build")]
    runs = pd.concat(tables, ignore_index=True)
    gain = 0.5 + runs.a + 2 * runs.b
    return runs, 50 * runs.c + gain.where(runs.policy == "build", 0)

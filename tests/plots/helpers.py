"""A table of runs whose names Matplotlib would misread as mathtext or omit from a legend."""

import numpy as np
import pandas as pd

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "$x_{1$": _rng.uniform(-1, 1, 300),
        "_a:b": _rng.uniform(-1, 1, 300),
        "grade": _rng.choice(["$low$", "high"], 300),
    }
)
X1 = X["$x_{1$"]
X2 = X["_a:b"]
Y = (X1 + 3 * X2 + 2 * X1 * X2 + (X.grade == "high") / 2).rename("cost")
RANKED_LABELS = [" _a:b", r"\$x_{1\$", "grade"]


def get_texts(artists):
    """Return the string of each Matplotlib `Text`."""
    return [artist.get_text() for artist in artists]

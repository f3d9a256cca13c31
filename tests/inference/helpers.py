"""Functions that the tests of interval coverage share."""

import numpy as np


def build_problem(input_count, distribution="unif"):
    """Return a problem whose inputs all have `distribution`, with the parameters 0 and 1."""
    return {
        "num_vars": input_count,
        "names": [f"x{j}" for j in range(input_count)],
        "bounds": [[0, 1]] * input_count,
        "dists": [distribution] * input_count,
    }


def is_covered(result, name, expected):
    """Return whether every interval of the variable `name` contains its `expected` value."""
    expected = np.asarray(expected)
    is_inside = (result[f"{name}_low"] <= expected) & (expected <= result[f"{name}_high"])
    return bool(is_inside.all())

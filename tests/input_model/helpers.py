"""Problems and shortcuts that the tests of the input model share."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from salib_kernel.input_model.table import InputTable

ignore_cautions = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")

UNIT_SQUARE_PROBLEM = {"names": ["a", "b"], "bounds": [[0, 1]] * 2}

# Declarations of every form, for the fixture `mixed_inputs`.
MIXED_PROBLEM = {
    "dists": {
        "grid": {"levels": {"coal": 0.1, "wind": 0.9}},
        "pumps": stats.rv_discrete(values=([1, 2, 5], [0.5, 0.3, 0.2])),
        "load": stats.gumbel_r(10, scale=2),
    },
    "bounds": {"width": np.array([0, 1])},
    "rank_corr": {("load", "width"): 0.1},
}


def build_unit_cube_problem(input_count, has_dists=True):
    """Return a problem with the bounds [0, 1], and with "unif" in `dists` if `has_dists`."""
    problem = {"bounds": [[0, 1]] * input_count}
    if has_dists:
        problem["dists"] = ["unif"] * input_count
    return problem


def resolve_inputs(X, problem=None, law="auto", weights=None, output=None):
    """Resolve the input distribution on all complete rows of `X`."""
    frame = pd.DataFrame(X).rename(columns=str)
    table = InputTable.from_frame(frame, problem, law, None, weights=weights, output=output)
    return table.resolve_distribution(table.complete_rows)


def compute_marginal_mean(column):
    return column.distribution.mass @ column.distribution.nodes

"""Rows of statistics below a table are dropped, and runs that resemble them are kept."""

import numpy as np
import pandas as pd
import pytest

from tests.io.helpers import read_content


@pytest.mark.parametrize("statistics", [["sum"], ["mean", "max"], ["count", "min", "std"]])
def test_read_table_drops_unnamed_statistics_by_value(statistics):
    runs = pd.DataFrame(np.random.default_rng(1).normal(5, 2, (40, 3)), columns=list("abc"))
    footer = runs.agg(statistics).to_csv(index=False, header=False, float_format="%.4f")

    assert len(read_content(runs.to_csv(index=False) + footer).cells) == 40


def test_read_table_keeps_runs_that_resemble_statistics():
    levels = np.array([np.random.default_rng(seed).permutation(40) for seed in range(3)]).T
    runs = pd.DataFrame([*(levels + 0.5) / 40, [0.5] * 3], columns=list("abc"))
    runs["pooling"] = ["max", "mean"] * 20 + ["max"]
    runs["name"] = [
        *(f"r{index}" for index in range(30)),
        "mean",
        *(f"s{index}" for index in range(10)),
    ]
    runs.loc[35, "remark"] = "average"

    assert len(read_content(runs.to_csv(index=False)).cells) == 41

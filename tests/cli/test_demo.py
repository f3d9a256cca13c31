"""``salib-kernel demo``."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import qmc

from salib_kernel.cli import demo
from tests.cli.helpers import DIRECT_METHOD

pytestmark = pytest.mark.usefixtures("sample_files")


def test_compute_true_indices_matches_jansen_estimates():
    def evaluate_model(uniforms):
        inputs = {
            "load": 2 * uniforms[:, 0],
            "angle": np.pi * (2 * uniforms[:, 1] - 1),
            "bolts": np.floor(6 * uniforms[:, 2]) + 1,
            "material": np.take(list(demo.PRICES), (3 * uniforms[:, 3]).astype(int)),
        }
        return demo.compute_cost(pd.DataFrame(inputs)).to_numpy()

    sample_a, sample_b = np.hsplit(qmc.Sobol(10, seed=0).random(2**14), 2)
    y_a = evaluate_model(sample_a)
    y_b = evaluate_model(sample_b)
    y_mixed = np.array(
        [evaluate_model(np.where(np.arange(5) == j, sample_b, sample_a)) for j in range(5)]
    )
    first_order = 1 - ((y_mixed - y_b) ** 2).mean(axis=1) / 2 / y_a.var()
    total = ((y_mixed - y_a) ** 2).mean(axis=1) / 2 / y_a.var()

    result = demo.compute_true_indices()

    assert_allclose(result, np.column_stack([first_order, total]), atol=0.005)


@pytest.mark.slow
def test_demo_prints_accurate_estimates_and_saves_readable_runs(run_cli, analyze_to_dataset):
    status, stdout, _ = run_cli("demo --rows 400 --runs demo.csv")
    rows = [re.findall(r"\d\.\d{3}", line) for line in stdout.splitlines() if "[0." in line]
    numbers = np.array(rows, float)

    assert status == 0
    assert numbers.shape == (5, 8)
    assert_allclose(numbers[:, [1, 5]], numbers[:, [0, 4]], atol=0.04)
    assert "categorical" in analyze_to_dataset(f"demo.csv -o cost {DIRECT_METHOD}").kind
    assert run_cli("demo --runs runs.csv")[0] == 2

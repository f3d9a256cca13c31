"""``salib-kernel next``."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.cli.helpers import RUNS, X

pytestmark = pytest.mark.usefixtures("sample_files")


@pytest.mark.slow
def test_next_prints_integers_and_escaped_levels(run_cli):
    table = RUNS[:60].assign(c=np.arange(60) % 4 * 1.0, z=["=A1", "oak", "ash"] * 20)
    table.to_csv("runs.csv", index=False)

    status, stdout, stderr = run_cli("next runs.csv -o y --runs 24")
    batch = pd.read_csv(io.StringIO(stdout))
    assert status == 0
    assert list(batch) == ["a", "b", "c", "z"]
    assert len(batch) == 24
    assert batch.c.dtype.kind == "i"
    assert set(batch.c) == {0, 1, 2, 3}
    assert set(batch.z) == {"'=A1", "oak", "ash"}
    assert "apostrophe" in stderr


@pytest.mark.slow
def test_next_prints_dates_in_iso_format(run_cli):
    dates = pd.date_range("2024-03-01", periods=40)
    RUNS[:40].assign(z=dates).to_csv("runs.csv", index=False)

    _, stdout, _ = run_cli("next runs.csv -o y --runs 5")

    batch = pd.read_csv(io.StringIO(stdout))
    assert set(batch.z) <= set(dates.strftime("%Y-%m-%d"))


@pytest.mark.slow
def test_next_concentrates_runs_near_threshold(run_cli):
    RUNS[:30].assign(y=RUNS.y + np.sin(5 * X.a) / 4).to_csv("runs.csv", index=False)

    status, stdout, stderr = run_cli("next runs.csv -o y -p params.txt --below 0.7 --runs 12")
    batch = pd.read_csv(io.StringIO(stdout))
    assert status == 0
    outputs = batch.a + 2 * batch.b + np.sin(5 * batch.a) / 4
    assert abs(outputs - 0.7).median() < 0.3  # Random runs give 0.8.
    assert not stderr
    assert "--runs 0 must" in run_cli("next runs.csv -o y --runs 0")[2]

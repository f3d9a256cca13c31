"""Fixtures for the tests of the commands."""

import json

import numpy as np
import pytest
import xarray as xr

from salib_kernel.cli import main
from tests.cli.helpers import RUNS, X


@pytest.fixture
def sample_files(tmp_path, monkeypatch):
    """Change to a directory that contains `RUNS` in several forms."""
    monkeypatch.chdir(tmp_path)
    RUNS.to_csv("runs.csv", index=False)
    RUNS.assign(y=RUNS.y.mask(RUNS.index == 3)).to_csv("failed.csv", index=False)
    (tmp_path / "params.txt").write_text("a 0 1\nb 0 1\nc 0 1\n")
    np.savetxt("X.txt", X)
    np.savetxt("Y.txt", RUNS[["z", "y"]])
    np.savetxt("short.txt", RUNS.y[1:])


@pytest.fixture
def run_cli(capsys):
    """A function that runs a command, and returns its exit status, stdout and stderr."""

    def run_command(command):
        capsys.readouterr()
        status = main(command.split())
        stdout, stderr = capsys.readouterr()
        return status, stdout, stderr

    return run_command


@pytest.fixture
def analyze_to_dataset(run_cli):
    """A function that runs ``analyze`` with the given flags, and parses its JSON output."""

    def run_analyze(flags):
        status, stdout, stderr = run_cli(f"analyze {flags} --format json")
        assert status == 0, stderr
        return xr.Dataset.from_dict(json.loads(stdout))

    return run_analyze

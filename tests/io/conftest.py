"""Fixtures for the tests of the readers."""

from pathlib import Path

import pytest

from tests.io.helpers import X


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Run each test in its own empty directory."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def input_files(working_directory):
    """Write the inputs `X` to X.csv, and their parameter file to p.txt."""
    X.to_csv("X.csv", index=False)
    Path("p.txt").write_text("a 0 1\nb 0 1\nc 0 1\n")

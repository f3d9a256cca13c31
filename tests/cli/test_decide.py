"""The command `decide`."""

import pytest
import xarray as xr

from salib_kernel.cli import main
from tests.estimators.value_of_information.helpers import (
    X,
    build_long_table,
)

pytestmark = pytest.mark.filterwarnings("ignore::salib_kernel.SensitivityWarning")


@pytest.fixture
def policy_table(tmp_path, monkeypatch):
    """The file runs.csv in the working directory, with the cost of each policy and scenario."""
    monkeypatch.chdir(tmp_path)
    runs, benefits = build_long_table(X)
    runs.assign(cost=-benefits).to_csv("runs.csv", index=False)


@pytest.mark.slow
@pytest.mark.usefixtures("policy_table")
def test_decide_saves_report_and_verifiable_result(tmp_path, capsys):
    command = "decide runs.csv -o cost --by policy --minimize --set survey=a,b"

    exit_code = main([*command.split(), "--save", "choice.nc", "--report", "choice.html"])

    assert exit_code == 0
    assert '"build" has the lowest expected cost' in capsys.readouterr().out
    assert xr.load_dataset("choice.nc").evppi.idxmax() == "survey"
    assert "Plot: What is worth learning" in (tmp_path / "choice.html").read_text("utf-8")
    assert main(["verify", "choice.nc", "runs.csv"]) == 0


@pytest.mark.slow
@pytest.mark.usefixtures("policy_table")
def test_decide_with_one_output_suggests_by(capsys):
    exit_code = main(["decide", "runs.csv", "-o", "cost"])

    assert exit_code == 2
    assert "--by" in capsys.readouterr().err


@pytest.mark.slow
def test_decide_takes_every_column_of_an_output_file_as_an_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = X[["a", "b"]][:40].rename_axis("run")
    inputs.to_csv("X.csv")
    inputs.rename(columns={"a": "keep", "b": "build"})[::-1].to_csv("Y.csv")

    assert main(["decide", "-X", "X.csv", "-Y", "Y.csv", "--save", "choice.nc"]) == 0

    assert xr.load_dataset("choice.nc").option.values.tolist() == ["keep", "build"]
